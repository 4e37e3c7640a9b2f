//! Plays a history on snugheap, under its schedule, and times its pauses.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use snugheap::{AnyHandle, Error, Handle, Heap, Reason, Schedule, Stats};

use super::{
    Allocator, Check, Fault, Pattern, Usage, in_most_room,
    pauses::{self, Cause, Pauses},
};
use crate::{
    clock::Stopwatch,
    history::Moment,
    units::{self, FRAMES_PER_SECOND},
};

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / FRAMES_PER_SECOND);
/// A heap without a budget leaves this much in holes alone.
const NEGLIGIBLE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    budget: Option<u64>,
    compacts: bool,
}

impl Settings {
    pub fn compacting(budget: Option<u64>) -> Self {
        Self { budget, compacts: true }
    }

    pub fn unmoving(budget: Option<u64>) -> Self {
        Self { budget, compacts: false }
    }

    pub fn compacts(self) -> bool {
        self.compacts
    }
}

#[derive(Serialize)]
pub struct HeapSummary {
    pub budget: Option<u64>,
    pub peak_used_bytes: u64,
    pub compactions: u64,
    pub forced_compactions: u64,
    pub pauses: Vec<pauses::Summary>,
    /// The budget, or what stood in for it.
    #[serde(skip)]
    pub capacity: u64,
    #[serde(skip)]
    pub least_available_bytes: u64,
    #[serde(skip)]
    pub pauses_by_length: [u64; 33],
}

pub enum HeapBlock {
    Words(Handle<[u64]>),
    /// For an alignment stricter than a word's.
    Aligned(Handle<[u8]>),
    Table(Handle<[Option<AnyHandle>]>),
}

impl HeapBlock {
    fn any(&self) -> AnyHandle {
        match *self {
            Self::Words(handle) => handle.into(),
            Self::Aligned(handle) => handle.into(),
            Self::Table(handle) => handle.into(),
        }
    }
}

pub struct HeapAllocator {
    heap: Heap,
    settings: Settings,
    schedule: Schedule,
    pauses: Pauses,
    stretch: Stopwatch,
    /// The length of the pauses recorded in this stretch.
    paused: Duration,
    forced_compactions: usize,
    discarded: usize,
    peak_live_bytes: usize,
    least_available_bytes: usize,
}

impl HeapAllocator {
    pub fn new(settings: Settings) -> Result<Self> {
        let build = |budget: u64| {
            let heap =
                Heap::builder().budget(budget as usize).compact_on_failure(settings.compacts).id(1).build();
            heap.with_context(|| format!("cannot make a heap of {}", units::bytes(budget)))
        };
        let heap = settings.budget.map_or_else(|| in_most_room(build), build)?;
        let least_available_bytes = heap.stats().available;
        Ok(Self {
            heap,
            settings,
            schedule: Schedule::default(),
            pauses: Pauses::default(),
            stretch: Stopwatch::start(),
            paused: Duration::ZERO,
            forced_compactions: 0,
            discarded: 0,
            peak_live_bytes: 0,
            least_available_bytes,
        })
    }

    pub fn heap_mut(&mut self) -> &mut Heap {
        &mut self.heap
    }

    pub fn summary(&self) -> HeapSummary {
        let stats = self.heap.stats();
        HeapSummary {
            budget: self.settings.budget,
            peak_used_bytes: stats.peak_used_bytes as u64,
            compactions: stats.compactions as u64,
            forced_compactions: stats.forced_compactions as u64,
            pauses: self.pauses.summaries(),
            capacity: stats.budget as u64,
            least_available_bytes: self.least_available_bytes as u64,
            pauses_by_length: self.pauses.counts_by_length(),
        }
    }

    /// The stopwatch is too slow to read in every frame. So a pause is timed in real time, and the
    /// processor time of its stretch caps that, in case the thread was set aside meanwhile.
    fn record_pause(&mut self, cause: Cause, start: Instant) {
        let took = start.elapsed().min(self.stretch.elapsed().saturating_sub(self.paused));
        self.paused += took;
        self.pauses.record(cause, took);
    }

    fn compact_if_mostly_holes(&mut self, stats: &Stats) {
        if self.settings.budget.is_none() && stats.hole_bytes > self.peak_live_bytes.max(NEGLIGIBLE_BYTES) {
            let start = Stopwatch::start();
            self.heap.compact();
            self.pauses.record(Cause::Waste, start.elapsed());
        }
    }

    #[inline(never)]
    fn alloc_aligned(&mut self, words: usize, align: u16, pattern: Pattern) -> Result<Handle<[u8]>, Error> {
        let handle = self.heap.alloc_bytes_aligned(words.saturating_mul(8), align.into())?;
        for (index, word) in self.heap[handle].as_chunks_mut().0.iter_mut().enumerate() {
            *word = pattern.word(index).to_ne_bytes();
        }
        Ok(handle)
    }
}

impl From<Error> for Fault {
    #[cold]
    fn from(error: Error) -> Self {
        if error.is_out_of_memory() {
            Self::OutOfMemory(error.to_string())
        } else {
            Self::FailedCheck(error.to_string())
        }
    }
}

impl Allocator for HeapAllocator {
    type Block = HeapBlock;

    #[inline(always)]
    fn alloc(&mut self, words: usize, align: u16, pattern: Pattern) -> Result<HeapBlock, Fault> {
        if usize::from(align) > align_of::<u64>() {
            return Ok(HeapBlock::Aligned(self.alloc_aligned(words, align, pattern)?));
        }
        Ok(HeapBlock::Words(self.heap.alloc_slice_with(words, |index| pattern.word(index))?))
    }

    #[inline(always)]
    fn holds(&self, block: &HeapBlock, words: usize, pattern: Pattern, check: Check) -> bool {
        let contents = match *block {
            HeapBlock::Words(handle) => self.heap.get(handle),
            HeapBlock::Aligned(handle) => {
                self.heap.get(handle).and_then(|bytes| bytemuck::try_cast_slice(bytes).ok())
            }
            HeapBlock::Table(_) => None,
        };
        contents.is_some_and(|contents| contents.len() == words && pattern.is_in(contents, check))
    }

    #[inline]
    fn free(&mut self, block: HeapBlock) -> Result<(), Fault> {
        Ok(match block {
            HeapBlock::Words(handle) => self.heap.free(handle),
            other => self.heap.free(other.any()),
        }?)
    }

    fn pause(&mut self, moment: Moment) {
        if !self.settings.compacts {
            return;
        }
        let start = Instant::now();
        let scheduled = match moment {
            Moment::Frame { had_input } => self.schedule.frame(&mut self.heap, FRAME, had_input),
            Moment::Checkpoint => self.schedule.checkpoint(&mut self.heap),
            Moment::LevelLoad => self.schedule.level_load(&mut self.heap),
            Moment::Compact => {
                self.heap.compact();
                return self.record_pause(Cause::Requested, start);
            }
        };
        let cause = match scheduled.map(|scheduled| scheduled.reason) {
            None => return,
            Some(Reason::LevelLoad) => Cause::LevelLoad,
            Some(Reason::Idle) => Cause::Idle,
            Some(_) if moment == Moment::Checkpoint => Cause::Checkpoint,
            Some(_) => Cause::FrameStep,
        };
        self.record_pause(cause, start);
    }

    fn alloc_table(&mut self, fields: usize) -> Result<HeapBlock, Fault> {
        Ok(HeapBlock::Table(self.heap.alloc_slice_with(fields, |_| None)?))
    }

    fn store(&mut self, table: &HeapBlock, field: usize, old: Option<&HeapBlock>, new: &HeapBlock) -> bool {
        let HeapBlock::Table(table) = *table else { return false };
        let field = self.heap.get_mut(table).and_then(|fields| fields.get_mut(field));
        field.is_some_and(|field| field.replace(new.any()) == old.map(HeapBlock::any))
    }

    fn manage(&mut self, block: &HeapBlock) -> Result<(), Fault> {
        Ok(self.heap.manage(block.any())?)
    }

    fn discard(&mut self, _block: HeapBlock) -> Result<(), Fault> {
        self.discarded += 1;
        Ok(())
    }

    fn collect(&mut self) -> Result<(), Fault> {
        let start = Instant::now();
        let freed = self.heap.collect(|_| {}).freed_objects;
        self.record_pause(Cause::Collection, start);
        match std::mem::take(&mut self.discarded) {
            garbage if garbage == freed => Ok(()),
            garbage => Err(Fault::FailedCheck(format!("the collector freed {freed} objects, not {garbage}"))),
        }
    }

    fn start_stretch(&mut self, start: Stopwatch) {
        self.stretch = start;
    }

    /// A forced compaction happens inside `alloc`, which is too quick to time. So each gets its stretch's time.
    fn end_stretch(&mut self, took: Duration) {
        let unexplained = took.saturating_sub(std::mem::take(&mut self.paused));
        let forced = self.heap.stats().forced_compactions;
        for _ in std::mem::replace(&mut self.forced_compactions, forced)..forced {
            self.pauses.record(Cause::Forced, unexplained);
        }
    }

    fn sample(&mut self) -> Usage {
        let stats = self.heap.stats();
        self.peak_live_bytes = self.peak_live_bytes.max(stats.live_bytes + stats.padding_bytes);
        self.least_available_bytes = self.least_available_bytes.min(stats.available);
        self.compact_if_mostly_holes(&stats);
        Usage {
            used_bytes: stats.used_bytes as u64,
            hole_bytes: stats.hole_bytes as u64,
            compactions: stats.compactions as u64,
            forced_compactions: stats.forced_compactions as u64,
        }
    }

    fn verify(&self) -> Result<(), Fault> {
        Ok(self.heap.verify()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_forced_compaction_of_a_stretch_is_a_pause() {
        let mut heap = HeapAllocator::new(Settings::compacting(Some(256 << 10))).unwrap();
        for _ in 0..5 {
            let pairs = [(); 5].map(|()| [(); 2].map(|()| heap.alloc(2500, 1, Pattern(0)).unwrap()));
            let kept = pairs.map(|[freed, kept]| heap.free(freed).map(|()| kept).unwrap());
            let fits_no_hole = heap.alloc(12_000, 1, Pattern(0)).unwrap();
            kept.into_iter().chain([fits_no_hole]).for_each(|block| heap.free(block).unwrap());
        }
        heap.end_stretch(Duration::from_millis(1));
        let HeapSummary { forced_compactions, pauses, .. } = heap.summary();
        assert!(forced_compactions >= 5);
        assert_eq!((pauses[0].cause, pauses[0].count), (Cause::Forced, forced_compactions));
    }
}
