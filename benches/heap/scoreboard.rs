//! Runs each case's sides in turn, takes each one's best round, and prints one Markdown table.

use std::time::{Duration, Instant};

use crate::case::{Case, Clock, Figure, Mean, Round, Side, Target};
use crate::resident;

const MIN_ROUNDS: usize = 3;
/// Quick cases go on taking turns for this long.
const TIME_PER_CASE: Duration = Duration::from_millis(500);

/// `all_means` has an item for each case that belongs to a mean, so that a filtered mean is not judged.
pub fn print(cases: &[Case], all_means: &[Mean], clock: Clock) {
    println!("| Work | snugheap | Peer | Ratio | Target | Met |\n|---|--:|---|--:|--:|---|");
    for run in cases.chunk_by(|a, b| a.mean == b.mean) {
        let mut log_sum = 0.0;
        for case in run {
            let figures = measure(case, clock);
            figures.iter().for_each(print_figure);
            log_sum += figures[0].peer.map_or(0.0, |(_, peer)| (figures[0].ours / peer).ln());
        }
        let Some(mean) = run[0].mean else { continue };
        if run.len() == all_means.iter().filter(|&&other| other == mean).count() {
            let verdict = verdict((log_sum / run.len() as f64).exp(), Some(mean.target));
            println!("| **{}, geometric mean of {}** | | | {verdict} |", mean.name, run.len());
        }
    }
}

fn measure(case: &Case, clock: Clock) -> Vec<Figure> {
    let mut sides: Vec<_> = case.sides.iter().map(Side::prepare).collect();
    let mut rounds: Vec<Vec<Round>> = sides.iter().map(|_| Vec::new()).collect();
    let start = Instant::now();
    while rounds[0].len() < MIN_ROUNDS || start.elapsed() < TIME_PER_CASE {
        let turn: Vec<_> = sides.iter_mut().map(|side| side.round(clock)).collect();
        let agree = turn.iter().all(|round| round.outcome == turn[0].outcome);
        assert!(agree || case.analysis.is_some(), "{}: the sides computed different results", case.name);
        rounds.iter_mut().zip(turn).for_each(|(rounds, round)| rounds.push(round));
    }

    let best = |side: usize| {
        let time = rounds[side].iter().map(Round::time).min().expect("there were rounds");
        time.as_nanos() as f64 / case.operations as f64
    };
    let peer = (1..sides.len()).min_by(|&a, &b| best(a).total_cmp(&best(b)));
    let mut figures = vec![Figure {
        name: case.name.clone(),
        ours: best(0),
        peer: peer.map(|peer| (case.sides[peer].name, best(peer))),
        target: case.target,
    }];
    if let Some(analysis) = case.analysis {
        figures.extend(analysis(&case.name, &rounds[0], peer.map_or(&[], |peer| &rounds[peer])));
    }
    figures
        .extend(peer.filter(|_| case.compares_resident_memory).and_then(|peer| resident::figure(case, peer)));
    figures
}

fn print_figure(&Figure { ref name, ours, peer, target }: &Figure) {
    let show = |amount: f64| match (target, amount) {
        (Some(Target::Size(_)), _) => format!("{:.1} MiB", amount / f64::from(1 << 20)),
        (_, ..1e2) => format!("{amount:.2} ns"),
        (_, ..1e4) => format!("{amount:.0} ns"),
        (_, ..1e6) => format!("{:.1} µs", amount / 1e3),
        _ => format!("{:.1} ms", amount / 1e6),
    };
    match peer {
        Some((peer, theirs)) => {
            let verdict = verdict(ours / theirs, target);
            println!("| {name} | {} | {}, `{peer}` | {verdict} |", show(ours), show(theirs));
        }
        None => println!("| {name} | {} | | | | |", show(ours)),
    }
}

/// The last three cells, in the target's own terms. `cost` is snugheap's amount over the peer's.
fn verdict(cost: f64, target: Option<Target>) -> String {
    let rate = cost.recip();
    let met = |is_met| if is_met { "yes" } else { "**no**" };
    match target {
        None if rate < 0.1 => format!("{cost:.0}x time | |"),
        None => format!("{rate:.2}x rate | |"),
        Some(Target::Rate(least)) => format!("{rate:.2}x rate | ≥ {least} | {}", met(rate >= least)),
        Some(Target::Time(most)) => format!("{cost:.2}x time | ≤ {most} | {}", met(cost <= most)),
        Some(Target::Size(most)) => format!("{cost:.3}x size | ≤ {most} | {}", met(cost <= most)),
    }
}
