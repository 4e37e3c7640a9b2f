//! `snugheap replay`: one trace, on one heap.

use std::{ffi::OsStr, ops::ControlFlow};

use anyhow::Result;
use serde_json::{Value, json};

use super::{conclude, facts, progress_bar};
use crate::{
    allocator::heap::{HeapAllocator, Settings},
    findings::{Findings, Played, fault_name},
    history::History,
    player::Player,
    units::{bytes, count, counted},
};

pub fn run(history: &History, trace: &OsStr, budget: Option<u64>) -> Result<Findings> {
    let played = play_whole(history, budget)?;
    let totals = played.account.ledger.totals();
    let reproduce = facts::replay_command(trace, budget);
    let allocations = counted(totals.allocations, "allocation");

    let headline = match (&played.run.failure, budget) {
        (None, Some(budget)) => format!("Survived {allocations} in a budget of {}.", bytes(budget)),
        (None, None) => format!("Survived {allocations}, with no budget set."),
        (Some(failure), _) => format!(
            "{} at event {}, with {} live in a budget of {}.",
            fault_name(&failure.fault),
            count(failure.event),
            bytes(failure.live_bytes),
            bytes(played.heap.capacity)
        ),
    };
    let mut lines = Vec::from_iter(played.run.failure.as_ref().map(facts::cause));
    lines.extend([facts::peak_live(&played), facts::peak_used(&played.heap), never_freed(&played)]);
    lines.push(facts::compactions(&played.heap));
    lines.extend(facts::pauses(&played.heap));
    if played.run.failure.is_some() {
        lines.push(("Reproduce", reproduce.clone()));
    }
    Ok(Findings {
        headline,
        facts: lines,
        reproduce,
        extra_json: trace_json(&played),
        played,
        comparison: None,
    })
}

/// Reads to the end even if the heap fails, so that the totals are those of the whole trace.
fn play_whole(history: &History, budget: Option<u64>) -> Result<Played> {
    let mut player = Player::new(HeapAllocator::new(Settings::compacting(budget))?, history);
    let account = history.play_reading_ahead(&progress_bar("replaying"), &mut |steps| {
        _ = player.play(steps);
        ControlFlow::Continue(())
    })?;
    Ok(conclude(player, account))
}

fn trace_json(played: &Played) -> Value {
    let totals = played.account.ledger.totals();
    json!({
        "format": played.account.format,
        "events": totals.allocations + totals.frees,
        "damage": played.account.damage,
    })
}

fn never_freed(played: &Played) -> facts::Fact {
    let ledger = &played.account.ledger;
    let totals = ledger.totals();
    let largest = ledger.origins()[1..].iter().filter(|of| of.live_bytes > 0).max_by_key(|of| of.live_bytes);
    let largest =
        largest.map(|of| format!("; {} from {}", bytes(of.live_bytes), of.name)).unwrap_or_default();
    let objects = counted(totals.leaked_objects, "object");
    ("Never freed", format!("{} in {objects}{largest}", bytes(totals.leaked_bytes)))
}
