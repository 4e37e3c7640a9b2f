//! `snugheap soak`: one workload, on a heap that compacts, beside allocators that do not.

use std::{cmp::Reverse, ops::ControlFlow, thread};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar};
use serde::Serialize;
use serde_json::json;

use super::{conclude, facts, progress_bar};
use crate::{
    allocator::{
        Fault,
        arena::{Arena, ArenaKind},
        heap::{HeapAllocator, Settings},
    },
    args::{Soak, name_of},
    findings::{Findings, Played, fault_name},
    history::{History, join, trend::Trend, workload::Recipe},
    player::Player,
    trial::Trial,
    units::{FRAMES_PER_HOUR, bytes, counted, exact_bytes, game_time},
};

pub fn recipe(args: &Soak) -> Recipe {
    let frames = args.hours.map(|hours| (hours * FRAMES_PER_HOUR as f64).round().max(1.0) as u64);
    Recipe {
        workload: args.workload,
        seed: args.seed,
        frames: frames.unwrap_or(args.workload.plan().default_frames()),
        leak_bytes_per_hour: args.leak.unwrap_or(0),
    }
}

pub fn run(recipe: Recipe, budget: Option<u64>) -> Result<Findings> {
    let budget = budget.unwrap_or(recipe.workload.plan().default_budget);
    let history = History::Workload(recipe);
    let bars = MultiProgress::new();
    let play = |name, settings| play_on_heap(&history, settings, &bars.add(progress_bar(name)));
    let (played, unmoving, arenas) = thread::scope(|scope| {
        let unmoving = scope.spawn(|| play("without compaction", Settings::unmoving(Some(budget))));
        let arenas =
            scope.spawn(|| try_arenas(&history, budget, &bars.add(progress_bar("other allocators  "))));
        (play("with compaction   ", Settings::compacting(Some(budget))), join(unmoving), join(arenas))
    });
    let (mut played, unmoving, arenas) = (played?, unmoving?, arenas?);
    if let Some(failure) = &played.run.failure {
        // The account has run ahead of the heap. This one ends with the frame that failed.
        let cut = History::Workload(Recipe { frames: recipe.frames.min(failure.frame + 1), ..recipe });
        played.account = cut.play(&progress_bar("accounting"), &mut |_| ControlFlow::Continue(()))?;
    }

    let reproduce = reproduce(recipe, budget);
    let trend = played.account.trend.as_ref().expect("a workload has a trend");
    let mut lines = Vec::from_iter(played.run.failure.as_ref().map(facts::cause));
    lines.extend(arenas.iter().map(|arena| (arena.allocator, describe_arena(arena))));
    lines.push(("Without compaction", describe_unmoving(&unmoving)));
    if played.run.failure.is_none() {
        let objects = counted(played.account.ledger.totals().allocations, "object");
        lines.push(("Contents", format!("intact in all {objects}")));
    }
    lines.push(("Trend", describe_trend(trend, &played)));
    lines.extend(facts::heap(&played));
    if played.run.failure.is_some() {
        lines.push(("At the frame's end", facts::still_live(&played)));
        lines.push(("Reproduce", reproduce.clone()));
    }

    let extra_json = json!({
        "workload": recipe.workload,
        "seed": recipe.seed,
        "frames": played.run.frames,
        "hours": hours(played.run.frames),
        "trend": trend,
        "arenas": arenas,
        "without_compaction": {
            "survived": unmoving.run.failure.is_none(),
            "failure": unmoving.run.failure,
            "peak_used_bytes": unmoving.heap.peak_used_bytes,
        },
    });
    let headline = headline(recipe, budget, &played, trend);
    Ok(Findings { headline, facts: lines, reproduce, extra_json, played, comparison: None })
}

/// Plays until the history ends or the heap fails.
fn play_on_heap(history: &History, settings: Settings, progress: &ProgressBar) -> Result<Played> {
    let mut player = Player::new(HeapAllocator::new(settings)?, history);
    let account = history.play_reading_ahead(progress, &mut |steps| player.play(steps))?;
    Ok(conclude(player, account))
}

/// How a crate that never moves a block fared, in an arena as large as the heap's budget.
#[derive(Default, Serialize)]
struct ArenaOutcome {
    allocator: &'static str,
    /// The frames that it finished.
    frames: u64,
    peak_used_bytes: u64,
    failure: Option<Fault>,
    /// Why it was not tried.
    error: Option<String>,
}

/// Plays until the history ends or every arena is full. The one that fared best comes first.
fn try_arenas(history: &History, budget: u64, progress: &ProgressBar) -> Result<[ArenaOutcome; 3]> {
    let mut arenas = ArenaKind::ALL.map(|kind| {
        let arena = Arena::new(kind, budget);
        let error = arena.as_ref().err().map(|error| format!("{error:#}"));
        (
            ArenaOutcome { allocator: kind.name(), error, ..ArenaOutcome::default() },
            arena.ok().map(Trial::new),
        )
    });
    history.play(progress, &mut |steps| {
        for (outcome, running) in &mut arenas {
            let Some(trial) = running else { continue };
            outcome.failure = trial.play(steps).err();
            (outcome.frames, outcome.peak_used_bytes) = (trial.frames, trial.room.reached_bytes());
            running.take_if(|_| outcome.failure.is_some());
        }
        let is_over = arenas.iter().all(|(_, running)| running.is_none());
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let mut outcomes = arenas.map(|(outcome, _)| outcome);
    outcomes.sort_by_key(|outcome| (Reverse(outcome.frames), outcome.peak_used_bytes));
    Ok(outcomes)
}

fn hours(frames: u64) -> f64 {
    frames as f64 / FRAMES_PER_HOUR as f64
}

fn headline(recipe: Recipe, budget: u64, played: &Played, trend: &Trend) -> String {
    let time = game_time(played.run.frames);
    let run = format!("{time} of the {} workload in a budget of {}", name_of(recipe.workload), bytes(budget));
    match (&played.run.failure, trend) {
        (Some(failure), _) => format!("{} after {run}.", fault_name(&failure.fault)),
        (None, Trend::Growing { .. }) => format!("Survived {run}, but memory grows steadily."),
        (None, _) => format!("Survived {run}."),
    }
}

fn describe_unmoving(unmoving: &Played) -> String {
    match &unmoving.run.failure {
        None => format!("survived, using {}", bytes(unmoving.heap.peak_used_bytes)),
        Some(failure) => {
            format!(
                "{}, with {} live",
                failed_after(&failure.fault, failure.frame),
                bytes(failure.live_bytes)
            )
        }
    }
}

fn describe_arena(arena: &ArenaOutcome) -> String {
    match (&arena.error, &arena.failure) {
        (Some(error), _) => format!("not tried: {error}"),
        (None, Some(fault)) => format!("{}, in the same budget", failed_after(fault, arena.frames)),
        (None, None) => format!("survived, using {} of the same budget", bytes(arena.peak_used_bytes)),
    }
}

fn failed_after(fault: &Fault, frames: u64) -> String {
    format!("{} after {}", fault_name(fault).to_lowercase(), game_time(frames))
}

fn describe_trend(trend: &Trend, played: &Played) -> String {
    let survived = played.run.failure.is_none();
    match trend {
        Trend::TooShort { frames_needed } if survived => {
            format!("too short to tell; that takes --hours {}", (hours(*frames_needed) * 10.0).ceil() / 10.0)
        }
        Trend::TooShort { frames_needed } => {
            format!("too short to tell; that takes a budget that lasts {}", game_time(*frames_needed))
        }
        Trend::Plateau => "a plateau: nothing grows steadily".into(),
        Trend::Growing { bytes_per_hour, types } => {
            let mut text = format!("grows by {} an hour: {}", bytes(*bytes_per_hour), types.join(", "));
            if survived {
                let frames_left =
                    played.heap.least_available_bytes * FRAMES_PER_HOUR / bytes_per_hour.max(&1);
                text += &format!("; about {} left", game_time(frames_left));
            }
            text
        }
    }
}

fn reproduce(recipe: Recipe, budget: u64) -> String {
    let Recipe { workload, seed, frames, leak_bytes_per_hour } = recipe;
    // Six decimals tell one frame from the next.
    let hours = (hours(frames) * 1e6).round() / 1e6;
    let (workload, budget) = (name_of(workload), exact_bytes(budget));
    let mut command =
        format!("snugheap soak --workload {workload} --budget {budget} --hours {hours} --seed {seed}");
    if leak_bytes_per_hour > 0 {
        command += &format!(" --leak {}", exact_bytes(leak_bytes_per_hour));
    }
    command
}
