//! What a history can be played on: the heap, and the peers that it is compared with.

pub mod arena;
mod ceiling;
pub mod contents;
pub mod heap;
pub mod pauses;
pub mod peer;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::ceiling::{in_most_room, memory_ceiling};
use self::contents::{Check, Pattern};
use crate::{clock::Stopwatch, history::Moment};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", content = "message", rename_all = "kebab-case")]
pub enum Fault {
    OutOfMemory(String),
    FailedCheck(String),
}

impl Fault {
    #[cold]
    pub fn no_room_for(words: usize) -> Self {
        Self::OutOfMemory(format!("no room for {} B", (words as u64).saturating_mul(8)))
    }
}

/// An allocator's own figures, now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub used_bytes: u64,
    pub hole_bytes: u64,
    pub compactions: u64,
    pub forced_compactions: u64,
}

/// Blocks are arrays of 8-byte words. The provided methods suit an allocator that never moves a block
/// and has no collector.
pub trait Allocator {
    /// Owns one block.
    type Block;

    /// Allocates a block and writes every word of it.
    fn alloc(&mut self, words: usize, align: u16, pattern: Pattern) -> Result<Self::Block, Fault>;

    /// Whether the block is still as long as it was, and holds what `alloc` wrote.
    fn holds(&self, block: &Self::Block, words: usize, pattern: Pattern, check: Check) -> bool;

    fn free(&mut self, block: Self::Block) -> Result<(), Fault>;

    fn pause(&mut self, moment: Moment);

    /// Allocates a block of empty references.
    fn alloc_table(&mut self, fields: usize) -> Result<Self::Block, Fault>;

    /// Puts `new` in a field of a table, and returns whether the field held `old`.
    fn store(
        &mut self,
        table: &Self::Block,
        field: usize,
        old: Option<&Self::Block>,
        new: &Self::Block,
    ) -> bool;

    fn manage(&mut self, _block: &Self::Block) -> Result<(), Fault> {
        Ok(())
    }

    /// Gives up a managed block that nothing refers to any more.
    fn discard(&mut self, block: Self::Block) -> Result<(), Fault> {
        self.free(block)
    }

    /// Frees the discarded blocks, if `discard` has not.
    fn collect(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    /// A stretch is the thousand or so steps that are timed together.
    fn start_stretch(&mut self, _start: Stopwatch) {}

    fn end_stretch(&mut self, _took: Duration) {}

    /// Called at points that depend on the history alone.
    fn sample(&mut self) -> Usage {
        Usage::default()
    }

    fn verify(&self) -> Result<(), Fault> {
        Ok(())
    }
}
