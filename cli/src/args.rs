//! The command line.

use std::{ffi::OsString, path::PathBuf};

use clap::{Parser, Subcommand, ValueEnum};
use serde::{Deserialize, Serialize};
use snugheap::Heap;

use crate::{history::workload::Workload, units};

const MOST_HOURS: f64 = 100_000.0;
const LARGEST_LEAK: u64 = 64 << 30;

/// Soak tests, trace replay and budget sizing for snugheap, the compacting heap.
#[derive(Parser)]
#[command(
    name = "snugheap",
    version,
    after_help = "\
Examples:
  snugheap soak                                  see what compaction is for
  snugheap soak --hours 24 --report night.html   a day of play, with charts
  snugheap replay heaptrack.game.1234.zst        run a real program's allocations
  snugheap fit heaptrack.game.1234.zst           find the budget that it needs

Exit status: 0 survived, 1 out of memory or a failed check, 2 bad input."
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a simulated program, on the heap and on allocators that never move a block
    #[command(after_help = "\
Examples:
  snugheap soak
  snugheap soak --hours 24 --seed 7 --report night.html
  snugheap soak --hours 4 --leak 1M
  snugheap soak --workload cache --budget 108M --against dlmalloc,system")]
    Soak(Soak),

    /// Run a trace of allocations on the heap
    #[command(after_help = "\
Examples:
  snugheap replay game.trace.zst
  snugheap replay heaptrack.game.1234.zst --budget 256M --report game.html
  xzcat mtrace.log.xz | snugheap replay - --json")]
    Replay(Replay),

    /// Find the smallest budget that survives a trace
    #[command(after_help = "\
Examples:
  snugheap fit game.trace.zst
  snugheap fit heaptrack.game.1234.zst --against system --report fit.html")]
    Fit(Fit),

    /// One row of `--against`, in a process of its own
    #[command(hide = true)]
    Measure { job: String },
}

#[derive(clap::Args)]
pub struct Soak {
    /// The program to simulate
    #[arg(long, value_enum, default_value_t = Workload::Levels)]
    pub workload: Workload,

    /// The heap's size, such as 64M or 1.5G [default: a snug one for the workload]
    #[arg(long, value_name = "SIZE", value_parser = parse_budget)]
    pub budget: Option<u64>,

    /// Simulated hours, at 60 frames a second [default: 1 for levels, minutes for the others]
    #[arg(long, value_parser = parse_hours, allow_negative_numbers = true)]
    pub hours: Option<f64>,

    /// The same seed gives the same history
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,

    /// Plant a leak of this much each simulated hour
    #[arg(long, value_name = "SIZE", value_parser = parse_leak)]
    pub leak: Option<u64>,

    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
pub struct Replay {
    /// A snugheap, heaptrack or mtrace file; plain, zstd or gzip; `-` for standard input
    pub trace: OsString,

    /// The heap's size, such as 64M or 1.5G [default: what the trace needs]
    #[arg(long, value_name = "SIZE", value_parser = parse_budget)]
    pub budget: Option<u64>,

    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
pub struct Fit {
    /// A snugheap, heaptrack or mtrace file; plain, zstd or gzip
    pub trace: OsString,

    #[command(flatten)]
    pub output: Output,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print one JSON object instead of text
    #[arg(long)]
    pub json: bool,

    /// Also write a self-contained page with charts and a memory map
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,

    /// Run the same history on these allocators, separated by commas
    #[arg(long, value_name = "ALLOCATORS", value_delimiter = ',', ignore_case = true)]
    pub against: Vec<PeerName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum PeerName {
    Dlmalloc,
    Talc,
    #[value(alias = "tlsf")]
    Rlsf,
    System,
    Mimalloc,
    Jemalloc,
}

/// The word for `value` on the command line.
pub fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is skipped").get_name().into()
}

fn parse_budget(text: &str) -> Result<u64, String> {
    let (smallest, largest) = (Heap::MIN_BUDGET as u64, Heap::MAX_BUDGET as u64);
    match units::parse_bytes(text)? {
        budget if (smallest..=largest).contains(&budget) => Ok(budget),
        budget => Err(format!(
            "that is {}, and a budget is from {} to {}",
            units::bytes(budget),
            units::bytes(smallest),
            units::bytes(largest)
        )),
    }
}

fn parse_leak(text: &str) -> Result<u64, String> {
    match units::parse_bytes(text)? {
        leak @ ..=LARGEST_LEAK => Ok(leak),
        _ => Err(format!("the limit is {} an hour", units::bytes(LARGEST_LEAK))),
    }
}

fn parse_hours(text: &str) -> Result<f64, String> {
    let hours = text.trim().trim_end_matches('h').parse().ok();
    hours.filter(|hours| *hours > 0.0 && *hours <= MOST_HOURS).ok_or_else(|| {
        format!("expected a number of hours above 0 and up to {MOST_HOURS}, such as 24 or 0.5")
    })
}
