//! Asks only whether a history fits, which is several times quicker than playing it: nothing is checked,
//! timed or sampled, and an arena's blocks are not written.

use std::{hint::black_box, ops::RangeInclusive};

use anyhow::Result;
use snugheap_cli::ledger::BlockId;

use crate::{
    allocator::{
        Allocator, Fault,
        arena::Arena,
        contents::{Check, Pattern},
        heap::{HeapAllocator, HeapBlock, Settings},
        peer::RawBlock,
    },
    history::{Moment, Step, words},
};

const LOOK_AHEAD_STEPS: usize = 256;

/// An allocator of a fixed size. Only a `Trial` calls it, so each block goes back where it came from.
pub trait Room {
    type Block;

    fn claim(&mut self, words: usize, align: u16) -> Result<Self::Block, Fault>;

    fn release(&mut self, block: Self::Block) -> Result<(), Fault>;

    fn pause(&mut self, _moment: Moment) {}

    /// Reads what releasing the block will touch.
    fn peek(&self, block: &Self::Block) -> u8;

    /// After a history that fitted: where the smallest size that it fits in probably lies.
    fn likely_need(&mut self) -> RangeInclusive<u64>;
}

pub struct Trial<R: Room> {
    pub room: R,
    /// The frames that it has finished.
    pub frames: u64,
    blocks: Vec<Option<R::Block>>,
}

impl<R: Room> Trial<R> {
    pub fn new(room: R) -> Self {
        Self { room, frames: 0, blocks: Vec::new() }
    }

    pub fn play(&mut self, steps: &[Step]) -> Result<(), Fault> {
        for run in steps.chunks(LOOK_AHEAD_STEPS) {
            // Met one by one, the cache misses of scattered frees would not overlap.
            let freed = run.iter().filter_map(|step| match *step {
                Step::Free(id) => self.blocks.get(id as usize)?.as_ref(),
                _ => None,
            });
            black_box(freed.fold(0, |any, block| any | self.room.peek(block)));
            run.iter().try_for_each(|&step| self.step(step))?;
        }
        Ok(())
    }

    /// Tables count as plain blocks, and garbage is freed by hand.
    #[inline(always)]
    fn step(&mut self, step: Step) -> Result<(), Fault> {
        match step {
            Step::Alloc { block, size, align } => return self.claim(block, words(size), align),
            Step::AllocTable { block, fields } => return self.claim(block, fields as usize, 1),
            Step::Free(id) | Step::Garbage(id) => {
                let block = self.blocks[id as usize].take().expect("a history frees only live blocks");
                return self.room.release(block);
            }
            Step::Pause(moment) => {
                self.frames += u64::from(matches!(moment, Moment::Frame { .. }));
                self.room.pause(moment);
            }
            Step::Store { .. } | Step::Manage(_) | Step::Collect => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn claim(&mut self, id: BlockId, words: usize, align: u16) -> Result<(), Fault> {
        let block = Some(self.room.claim(words, align)?);
        match self.blocks.get_mut(id as usize) {
            Some(slot) => *slot = block,
            // A ledger numbers new blocks in order.
            None => self.blocks.push(block),
        }
        Ok(())
    }
}

impl Room for Arena {
    type Block = RawBlock;

    #[inline(always)]
    fn claim(&mut self, words: usize, align: u16) -> Result<RawBlock, Fault> {
        RawBlock::new(self, words, align)
    }

    #[inline(always)]
    fn release(&mut self, block: RawBlock) -> Result<(), Fault> {
        // SAFETY: OWNED, as `peer` states it.
        unsafe { block.free(self) };
        Ok(())
    }

    #[inline(always)]
    fn peek(&self, block: &RawBlock) -> u8 {
        // SAFETY: by OWNED the block is in this arena, whose mapping starts out zeroed.
        block.ends().into_iter().fold(0, |any, word| any | unsafe { word.cast::<u8>().read() })
    }

    /// These allocators turn to untouched memory last, so they seldom need less than they reached.
    fn likely_need(&mut self) -> RangeInclusive<u64> {
        self.reached_bytes()..=self.reached_bytes()
    }
}

/// Makes the same calls on the heap as a replay does.
pub struct HeapRoom {
    allocator: HeapAllocator,
    compacts: bool,
    /// What `available` leaves out in an empty heap. Requests usually get most of it.
    reserve: u64,
    /// The most of the budget that was ever not available, if that is being watched.
    peak_taken: Option<u64>,
    has_grown: bool,
}

impl HeapRoom {
    /// `likely_need` is of use only if `is_watched`, which costs time.
    pub fn new(settings: Settings, is_watched: bool) -> Result<Self> {
        let (allocator, compacts) = (HeapAllocator::new(settings)?, settings.compacts());
        let peak_taken = (is_watched && compacts).then_some(0);
        let mut room = Self { allocator, compacts, reserve: 0, peak_taken, has_grown: false };
        room.reserve = room.taken();
        Ok(room)
    }

    fn taken(&mut self) -> u64 {
        let stats = self.allocator.heap_mut().stats();
        (stats.budget - stats.available) as u64
    }

    fn note_peak(&mut self) {
        self.has_grown = false;
        self.peak_taken = self.peak_taken.max(Some(self.taken()));
    }
}

impl Room for HeapRoom {
    type Block = HeapBlock;

    #[inline(always)]
    fn claim(&mut self, words: usize, align: u16) -> Result<HeapBlock, Fault> {
        self.has_grown = self.peak_taken.is_some();
        self.allocator.alloc(words, align, Pattern(0))
    }

    #[inline(always)]
    fn release(&mut self, block: HeapBlock) -> Result<(), Fault> {
        if self.has_grown {
            self.note_peak();
        }
        self.allocator.free(block)
    }

    #[inline(always)]
    fn peek(&self, block: &HeapBlock) -> u8 {
        // The answer is of no interest: checking a block looks it up.
        self.allocator.holds(block, 0, Pattern(0), Check::Ends).into()
    }

    fn pause(&mut self, moment: Moment) {
        self.allocator.pause(moment);
    }

    fn likely_need(&mut self) -> RangeInclusive<u64> {
        if !self.compacts {
            let used = self.allocator.heap_mut().stats().peak_used_bytes as u64;
            return used..=used + self.reserve;
        }
        let taken = self.peak_taken.unwrap_or(0).max(self.taken());
        taken.saturating_sub(self.reserve)..=taken
    }
}
