//! Runs a command and delivers its findings.

mod against;
mod facts;
mod fit;
mod replay;
mod soak;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    allocator::heap::{HeapAllocator, Settings},
    args::{Command, Output, name_of},
    findings::{Findings, Played},
    history::{Account, History},
    player::Player,
    report::{self, Destination, map::Maps},
};

/// Returns whether the heap survived.
pub fn run(command: Command) -> Result<bool> {
    match command {
        Command::Soak(args) => {
            let recipe = soak::recipe(&args);
            deliver(&History::Workload(recipe), &args.output, |_| soak::run(recipe, args.budget))
        }
        Command::Replay(args) => deliver(&History::Trace(args.trace.clone()), &args.output, |history| {
            replay::run(history, &args.trace, args.budget)
        }),
        Command::Fit(args) => deliver(&History::Trace(args.trace.clone()), &args.output, |history| {
            fit::run(history, &args.trace)
        }),
        Command::Measure { job } => print(&against::measure(&job)?).map(|()| true),
    }
}

fn deliver(
    history: &History,
    output: &Output,
    find: impl FnOnce(&History) -> Result<Findings>,
) -> Result<bool> {
    // Whatever can be refused is refused before a run that may take minutes.
    against::ensure_built_in(&output.against)?;
    let report = output.report.as_deref().map(|path| Destination::new(path, history)).transpose()?;
    if report.is_some() || !output.against.is_empty() {
        history.ensure_repeatable()?;
    }

    let mut findings = find(history)?;
    let budget = findings.played.heap.budget;
    if !output.against.is_empty() {
        findings.comparison = Some(against::compare(history, budget, &output.against)?);
        let names = Vec::from_iter(output.against.iter().copied().map(name_of));
        findings.reproduce += &format!(" --against {}", names.join(","));
    }
    print(&if output.json { findings.json()? + "\n" } else { findings.to_string() })?;

    if let Some(report) = report {
        let maps = map_compaction(history, budget, findings.played.run.most_fragmented_sample)?;
        report.write(&report::render(&findings, history, &maps)?)?;
    }
    Ok(findings.survived())
}

/// Plays up to a sample again and compacts there. Doing so in the first run would change its figures.
fn map_compaction(history: &History, budget: Option<u64>, sample: u64) -> Result<Maps> {
    let mut player =
        Player::new(HeapAllocator::new(Settings::compacting(budget))?, history).until_sample(sample);
    history.play(&progress_bar("mapping"), &mut |steps| player.play(steps))?;
    let at = player.position();
    Ok(Maps::around_compaction(player.allocator.heap_mut(), at))
}

fn conclude(mut player: Player<HeapAllocator>, account: Account) -> Played {
    Played { account, run: player.finish(), heap: player.allocator.summary() }
}

/// Drawn on standard error if that is a terminal, and cleared when dropped.
fn progress_bar(activity: impl Into<String>) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}").expect("it is valid");
    ProgressBar::no_length()
        .with_style(style)
        .with_message(activity.into())
        .with_finish(ProgressFinish::AndClear)
}

/// A reader that has gone, such as `head`, is no error.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
