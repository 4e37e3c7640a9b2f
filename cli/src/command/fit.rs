//! `snugheap fit`: the smallest budget that survives a trace, beside what other allocators need.

use std::{
    ffi::OsStr,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use anyhow::Result;
use indicatif::{MultiProgress, ProgressStyle};
use snugheap::Heap;

use super::{facts, progress_bar, replay};
use crate::{
    allocator::{arena::ArenaKind, memory_ceiling},
    findings::Findings,
    history::{History, decoded::Decoded},
    search::{Contender, roomy_size, smallest_size},
    units::{bytes, bytes_rounded_up, excess},
};

pub fn run(history: &History, trace: &OsStr) -> Result<Findings> {
    let [dlmalloc, talc, rlsf] = ArenaKind::ALL.map(Contender::Arena);
    let [smallest, unmoving, arenas @ ..] =
        smallest_sizes(history, [Contender::Heap, Contender::UnmovingHeap, dlmalloc, talc, rlsf])?;
    let mut arenas = Vec::from_iter(ArenaKind::ALL.map(ArenaKind::name).into_iter().zip(arenas));
    arenas.sort_by_key(|(_, size)| size.unwrap_or(u64::MAX));

    // If nothing survives, a run in the largest budget shows how it fails.
    let mut findings = replay::run(history, trace, Some(smallest.unwrap_or_else(memory_ceiling)))?;
    findings.extra_json["smallest_budget"] = smallest.into();
    findings.extra_json["smallest_budget_without_compaction"] = unmoving.into();
    findings.extra_json["smallest_arenas"] = arenas.iter().copied().collect();
    if let Some(smallest) = smallest.filter(|_| findings.survived()) {
        let live = findings.played.run.peak_live_bytes;
        let needs = |size: Option<u64>| match size {
            Some(size) => format!("needs {} ({} over live)", bytes_rounded_up(size), excess(size, live)),
            None => format!("does not fit in {}", bytes(memory_ceiling())),
        };
        let remark = match smallest == Heap::MIN_BUDGET as u64 {
            true => "the least that a heap takes".into(),
            false => format!("{} over live", excess(smallest, live)),
        };
        findings.headline = format!("Fits in {} ({remark}).", bytes_rounded_up(smallest));
        findings.facts = vec![facts::peak_live(&findings.played)];
        findings.facts.extend(arenas.iter().map(|&(name, size)| (name, needs(size))));
        findings.facts.extend([
            ("Without compaction", needs(unmoving)),
            facts::compactions(&findings.played.heap),
            ("Check it", findings.reproduce.clone()),
        ]);
    }
    Ok(findings)
}

/// Runs a search for each contender, side by side as far as processors and memory allow.
pub fn smallest_sizes<const N: usize>(
    history: &History,
    contenders: [Contender; N],
) -> Result<[Option<u64>; N]> {
    history.ensure_repeatable()?;
    let trace = Decoded::new(history, memory_ceiling() / 4, &progress_bar("reading"))?;
    let processors = thread::available_parallelism().map_or(1, usize::from);
    let workers = processors.min(N).min((memory_ceiling() / 4 / roomy_size(&trace)) as usize);

    let bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{prefix}: trying {msg}").expect("it is valid");
    let (next, found) = (AtomicUsize::new(0), contenders.map(|_| OnceLock::new()));
    let work = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(&contender) = contenders.get(index)
        {
            let progress = progress_bar("").with_style(style.clone()).with_prefix(contender.name());
            found[index].get_or_init(|| smallest_size(&trace, contender, &bars.add(progress)));
        }
    };
    thread::scope(|scope| {
        (1..workers).for_each(|_| _ = scope.spawn(work));
        work();
    });
    let mut sizes = [None; N];
    for (size, found) in sizes.iter_mut().zip(found) {
        *size = found.into_inner().expect("every search has run")?;
    }
    Ok(sizes)
}
