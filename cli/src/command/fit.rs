//! `snugheap fit`: the smallest budget that survives a trace, found by playing it again and again.

use std::{ffi::OsStr, ops::ControlFlow, ops::RangeInclusive, thread};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar};
use snugheap::Heap;

use super::{facts, progress_bar, replay};
use crate::{
    allocator::{
        Allocator, Fault,
        heap::{HeapAllocator, Settings},
        memory_ceiling,
        peer::{Peer, Tlsf},
    },
    findings::Findings,
    history::{History, join},
    player::Player,
    units::{bytes, bytes_rounded_up, excess},
};

/// The search ends when a size that fails is within one part in this many of one that survives.
const PRECISION: u64 = 200;
/// Only the first guess rests on this.
const TYPICAL_OVERHEAD: u64 = 24;

pub fn run(history: &History, trace: &OsStr) -> Result<Findings> {
    history.ensure_repeatable()?;
    let totals = *history.play(&progress_bar("reading"), &mut |_| ControlFlow::Continue(()))?.ledger.totals();
    let live = totals.peak_live_bytes;
    let guess = live + TYPICAL_OVERHEAD * totals.peak_live_objects;
    let heap_sizes = live.max(Heap::MIN_BUDGET as u64)..=memory_ceiling();

    let bars = MultiProgress::new();
    let search_heap = |name, settings: fn(Option<u64>) -> Settings| {
        let heap = |budget| HeapAllocator::new(settings(Some(budget)));
        search(history, name, &bars, heap_sizes.clone(), guess, heap)
    };
    let search_tlsf = || {
        let tlsf = |arena| Tlsf::new(arena).map(Peer::new);
        search(history, "TLSF", &bars, live.max(1)..=memory_ceiling(), guess, tlsf)
    };
    // Each search holds a whole heap, so large ones take turns.
    let (smallest, (tlsf, unmoving)) = thread::scope(|scope| {
        let others = || (search_tlsf(), search_heap("without compaction", Settings::unmoving));
        let beside = (guess < memory_ceiling() / 8).then(|| scope.spawn(others));
        (search_heap("snugheap", Settings::compacting), beside.map_or_else(others, join))
    });
    let (smallest, tlsf, unmoving) = (smallest?, tlsf?, unmoving?);

    // If nothing survives, a run in the largest budget shows how it fails.
    let mut findings = replay::run(history, trace, Some(smallest.unwrap_or_else(memory_ceiling)))?;
    findings.extra_json["smallest_budget"] = smallest.into();
    findings.extra_json["smallest_tlsf_arena"] = tlsf.into();
    findings.extra_json["smallest_budget_without_compaction"] = unmoving.into();
    if let Some(smallest) = smallest.filter(|_| findings.survived()) {
        let needs = |size: Option<u64>| match size {
            Some(size) => format!("needs {} ({} over live)", bytes_rounded_up(size), excess(size, live)),
            None => format!("does not fit in {}", bytes(memory_ceiling())),
        };
        let remark = match smallest == Heap::MIN_BUDGET as u64 {
            true => "the least that a heap takes".into(),
            false => format!("{} over live", excess(smallest, live)),
        };
        findings.headline = format!("Fits in {} ({remark}).", bytes_rounded_up(smallest));
        findings.facts = vec![
            facts::peak_live(&findings.played),
            ("Without compaction", needs(unmoving)),
            ("TLSF", needs(tlsf)),
            facts::compactions(&findings.played.heap),
            ("Check it", findings.reproduce.clone()),
        ];
    }
    Ok(findings)
}

fn search<A: Allocator>(
    history: &History,
    name: &str,
    bars: &MultiProgress,
    sizes: RangeInclusive<u64>,
    guess: u64,
    create: impl Fn(u64) -> Result<A>,
) -> Result<Option<u64>> {
    let progress = bars.add(progress_bar(name));
    smallest(sizes, guess, |size| {
        progress.set_message(format!("{name} in {}", bytes(size)));
        survives(history, create(size)?, &progress)
    })
}

/// A failed check counts as room enough, so that the last run reports it and no larger size hides it.
fn survives(history: &History, allocator: impl Allocator, progress: &ProgressBar) -> Result<bool> {
    let mut player = Player::new(allocator, history);
    history.play(progress, &mut |steps| player.play(steps))?;
    Ok(!player.finish().failure.is_some_and(|failure| matches!(failure.fault, Fault::OutOfMemory(_))))
}

/// Strides away from `guess` until the answer is bracketed, then bisects. The result has been tried.
fn smallest(
    sizes: RangeInclusive<u64>,
    guess: u64,
    mut survives: impl FnMut(u64) -> Result<bool>,
) -> Result<Option<u64>> {
    let (least, most) = sizes.into_inner();
    if least > most {
        return Ok(None);
    }
    let (mut fails, mut works) = (None, None);
    let mut size = guess.clamp(least, most);
    let mut stride = size / 64 + 1;
    loop {
        size = round(size).clamp(least, most);
        *(if survives(size)? { &mut works } else { &mut fails }) = Some(size);
        size = match (fails, works) {
            (None, Some(works)) if works > least => works.saturating_sub(stride),
            (Some(fails), None) if fails < most => fails + stride,
            (Some(fails), Some(works)) if works - fails > (works / PRECISION).max(1) => fails.midpoint(works),
            _ => return Ok(works),
        };
        stride = stride.saturating_mul(2);
    }
}

/// Drops digits that are far below the precision, so that the size is short to type.
fn round(size: u64) -> u64 {
    let unit = 1 << (size / (4 * PRECISION)).max(1).ilog2();
    size / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_just_above_the_need_from_any_guess() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let [least, need, guess] = [(); 3].map(|()| rng.u64(1..1 << 34) >> rng.u32(..34));
            let (least, most, mut trials) = (least.max(1), 1 << 33, 0);
            let found = smallest(least..=most, guess, |size| {
                trials += 1;
                Ok(size >= need)
            });
            let need = need.max(least);
            match found.unwrap() {
                Some(size) => assert!((need..=need + need / 100).contains(&size), "{size} for {need}"),
                None => assert!(need > most),
            }
            assert!(trials < 80, "{trials} trials");
        }
    }
}
