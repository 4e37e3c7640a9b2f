//! snugheap beside its peers, under criterion or as one table.
//!
//! ```text
//! cargo bench --bench heap -- --scoreboard [FILTER]...   rows whose name contains any FILTER
//! cargo bench --bench heap -- --scoreboard --cpu-time    steadier on a busy machine
//! cargo bench --bench heap -- [criterion's arguments]
//! ```
//!
//! `SNUGHEAP_TRACES` names a directory of `NAME.trace.zst` files, relative to the workspace's root.

mod arrays;
mod calls;
mod case;
mod churn;
mod collection;
mod compaction;
mod full;
mod game;
mod groups;
mod iteration;
mod lifetimes;
mod map;
mod pauses;
mod replay;
mod resident;
mod ring;
mod rollback;
mod scoreboard;
mod shapes;
mod stores;
mod views;
mod whole_heap;

use std::process::ExitCode;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use mimalloc::{MiMalloc, sys};

use crate::case::{Case, Clock};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

fn cases() -> Vec<Case> {
    let topics = [
        churn::cases,
        ring::cases,
        replay::cases,
        compaction::cases,
        full::cases,
        collection::cases,
        lifetimes::cases,
        iteration::cases,
        arrays::cases,
        map::cases,
        game::cases,
        rollback::cases,
        views::cases,
        shapes::cases,
        calls::cases,
        groups::cases,
        whole_heap::cases,
    ];
    topics.iter().flat_map(|cases| cases()).collect()
}

fn run_criterion(cases: &[Case]) {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for case in cases {
        let mut group = criterion.benchmark_group(&case.name);
        group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(case.operations as u64));
        for side in &case.sides {
            // Criterion calls back once a sample, and never for a side that is filtered out.
            let mut prepared = None;
            group.bench_function(side.name, |bencher| {
                let prepared = prepared.get_or_insert_with(|| side.prepare());
                bencher.iter_custom(|rounds| (0..rounds).map(|_| prepared.round(Clock::Wall).time()).sum());
            });
        }
    }
    criterion.final_summary();
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag| arguments.iter().any(|argument| argument == flag);
    // Only `cargo bench` passes this. `cargo test --all-targets` must not fill gigabytes.
    if !has("--bench") {
        return ExitCode::SUCCESS;
    }
    // mimalloc at its fastest: it keeps freed pages, so it meets no page faults once warm.
    // SAFETY: no other thread is running, and -1 is this option's value for "never".
    unsafe { sys::mi_option_set(sys::mi_option_purge_delay, -1) };

    let mut cases = cases();
    if let [_, flag, name, side] = &arguments[..]
        && flag == resident::FLAG
    {
        resident::print_peak(&cases, name, side);
        return ExitCode::SUCCESS;
    }
    if !has("--scoreboard") {
        run_criterion(&cases);
        return ExitCode::SUCCESS;
    }
    let filters: Vec<_> = arguments.iter().filter(|argument| !argument.starts_with("--")).collect();
    let all_means: Vec<_> = cases.iter().filter_map(|case| case.mean).collect();
    cases.retain(|case| filters.is_empty() || filters.iter().any(|&filter| case.name.contains(filter)));
    if cases.is_empty() {
        eprintln!("no row's name contains any of {filters:?}; `--list` shows the names");
        return ExitCode::from(2);
    }
    let clock = if has("--cpu-time") { Clock::Processor } else { Clock::Wall };
    scoreboard::print(&cases, &all_means, clock);
    ExitCode::SUCCESS
}
