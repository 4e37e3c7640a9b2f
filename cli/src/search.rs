//! Finds the smallest size in which an allocator survives a trace, in few trials.
//!
//! A first trial with room to spare tells where the answer probably lies. The rest bisect from there.

use std::ops::RangeInclusive;

use anyhow::Result;
use indicatif::ProgressBar;
use snugheap::Heap;

use crate::{
    allocator::{
        Fault,
        arena::{Arena, ArenaKind},
        heap::Settings,
        memory_ceiling,
    },
    history::decoded::Decoded,
    trial::{HeapRoom, Room, Trial},
    units::bytes,
};

/// A search ends when a size that fails is within one part in this many of one that survives. The heap's
/// waste can be under 1% of its budget, so its search is the finer.
const HEAP_PRECISION: u64 = 5000;
const PEER_PRECISION: u64 = 500;

#[derive(Clone, Copy)]
pub enum Contender {
    Heap,
    UnmovingHeap,
    Arena(ArenaKind),
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "snugheap",
            Self::UnmovingHeap => "without compaction",
            Self::Arena(kind) => kind.name(),
        }
    }
}

/// A budget that is ample for most traces.
pub fn roomy_size(trace: &Decoded) -> u64 {
    (trace.totals.peak_live_bytes + 32 * trace.totals.peak_live_objects) / 2 * 3 + (64 << 10)
}

/// The result has been tried. It is `None` if the trace does not fit in the machine's memory.
pub fn smallest_size(trace: &Decoded, contender: Contender, progress: &ProgressBar) -> Result<Option<u64>> {
    let live = trace.totals.peak_live_bytes;
    // An allocator that cannot move blocks may need far more, and touches only what it needs.
    let roomy = roomy_size(trace) * if matches!(contender, Contender::Heap) { 1 } else { 2 };
    let search =
        |least: u64, precision| Search { least: live.max(least), most: memory_ceiling(), roomy, precision };
    let heap = |precision, settings: fn(Option<u64>) -> Settings| {
        let create = |budget, is_watched| HeapRoom::new(settings(Some(budget)), is_watched);
        search(Heap::MIN_BUDGET as u64, precision).run(trace, progress, create)
    };
    match contender {
        Contender::Heap => heap(HEAP_PRECISION, Settings::compacting),
        Contender::UnmovingHeap => heap(PEER_PRECISION, Settings::unmoving),
        Contender::Arena(kind) => {
            search(1, PEER_PRECISION).run(trace, progress, |size, _| Arena::new(kind, size))
        }
    }
}

struct Search {
    least: u64,
    most: u64,
    /// The size of the first trial.
    roomy: u64,
    precision: u64,
}

impl Search {
    /// `create` is told the size, and whether it will be asked for the likely need.
    fn run<R: Room>(
        &self,
        trace: &Decoded,
        progress: &ProgressBar,
        create: impl Fn(u64, bool) -> Result<R>,
    ) -> Result<Option<u64>> {
        let attempt = |size, is_watched| {
            progress.set_message(bytes(size));
            let mut trial = Trial::new(create(size, is_watched)?);
            let outcome = trace.try_each(|steps| trial.play(steps))?;
            // A failed check counts as room enough, so that the last run reports it.
            anyhow::Ok((!matches!(outcome, Err(Fault::OutOfMemory(_)))).then_some(trial.room))
        };
        if self.least > self.most {
            return Ok(None);
        }
        let (mut fails, mut works) = (self.least - 1, self.roomy.clamp(self.least, self.most));
        let mut likely = loop {
            match attempt(works, true)? {
                Some(mut room) => break room.likely_need(),
                None if works == self.most => return Ok(None),
                None => (fails, works) = (works, (2 * works).min(self.most)),
            }
        };
        // A heap's layout follows its budget, so a second look from close by is more exact.
        let close = self.round(likely.start().midpoint(*likely.end()));
        if likely.end() - likely.start() > self.tolerance(close) && (fails + 1..works).contains(&close) {
            match attempt(close, true)? {
                Some(mut room) => (works, likely) = (close, room.likely_need()),
                None => fails = close,
            }
        }
        self.narrow(fails, works, likely, |size| Ok(attempt(size, false)?.is_some())).map(Some)
    }

    /// Closes in on the need from a size that `fails` and one that `works`. It bisects what is `likely`,
    /// and strides out of that, further each time, if the need is not there.
    fn narrow(
        &self,
        mut fails: u64,
        mut works: u64,
        likely: RangeInclusive<u64>,
        mut survives: impl FnMut(u64) -> Result<bool>,
    ) -> Result<u64> {
        let (start, end) = likely.into_inner();
        let mut low = self.round(start.saturating_sub(self.tolerance(start) / 4));
        let mut high = self.round(end + self.tolerance(end) / 2);
        let mut stride = self.tolerance(start).max((end - start) / 4);
        while works - fails > self.tolerance(works) {
            let (from, to) = (low.max(fails), high.min(works));
            let middle = (to > from + self.tolerance(to)).then(|| self.round(from.midpoint(to)));
            let is_open = |size: &u64| (fails + 1..works).contains(size);
            if let Some(size) = middle.into_iter().chain([high, low]).find(is_open) {
                *(if survives(size)? { &mut works } else { &mut fails }) = size;
            } else if stride < (works - fails) / 2 {
                low = self.round(if high <= fails { fails + stride } else { works - stride });
                (high, stride) = (low, 3 * stride);
            } else {
                (low, high) = (fails, works);
            }
        }
        Ok(works)
    }

    fn tolerance(&self, size: u64) -> u64 {
        (size / self.precision).max(1)
    }

    /// Drops digits that are far below the tolerance, so that the size is short to type.
    fn round(&self, size: u64) -> u64 {
        let unit = 1 << (self.tolerance(size) / 8).max(1).ilog2();
        size / unit * unit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The size that is found, and the count of trials.
    fn find(need: u64, likely: RangeInclusive<u64>) -> (u64, u32) {
        let (search, mut trials) =
            (Search { least: 1, most: 1 << 35, roomy: 1 << 35, precision: HEAP_PRECISION }, 0);
        let found = search.narrow(0, 1 << 35, likely, |size| {
            trials += 1;
            assert!(trials < 100, "the search for {need} does not end");
            Ok(size >= need)
        });
        (found.unwrap(), trials)
    }

    #[test]
    fn the_search_ends_just_above_the_need_from_any_guess() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [need, guess, doubt] = [(); 3].map(|()| (rng.u64(..1 << 34) >> rng.u32(..34)) + 1);
            let (found, _) = find(need, guess..=guess + doubt - 1);
            assert!(found >= need && found - need <= found / HEAP_PRECISION, "{found} for {need}");
        }
    }

    #[test]
    fn a_good_guess_takes_few_trials() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let low = rng.u64(1 << 20..1 << 34);
            assert_eq!(find(low, low..=low).1, 2);
            let likely = low..=low + low / 256;
            let (_, trials) = find(rng.u64(likely.clone()), likely);
            assert!(trials <= 6, "{trials} trials");
        }
    }
}
