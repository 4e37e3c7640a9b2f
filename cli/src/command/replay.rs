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
    lines.extend(facts::heap(&played));
    if played.run.failure.is_some() {
        lines.extend([
            ("Whole trace", format!("peak live {}", facts::history_peak(&played))),
            ("", format!("never freed {}", facts::still_live(&played))),
            ("Reproduce", reproduce.clone()),
        ]);
    } else {
        lines.push(("Never freed", facts::still_live(&played)));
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
        "recorded_resident_bytes": played.account.peak_resident_bytes,
    })
}
