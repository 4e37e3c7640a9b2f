//! Turns a trace's IDs and addresses into events with block numbers, within the limits, and counts the damage.

use foldhash::HashMap;

use super::{Damage, Event, MAX_BLOCK_BYTES, Problem};
use crate::ledger::{BlockId, Ledger, Origin};

/// Stands for no block in tables of blocks. The limit on live blocks keeps real numbers below it.
pub(super) const NO_BLOCK: BlockId = BlockId::MAX;

#[derive(Default)]
pub(super) struct Blocks {
    pub ledger: Ledger,
    pub damage: Damage,
    /// Keys that are small beside the count of blocks index this table, which is faster than hashing.
    by_small_key: Vec<BlockId>,
    by_large_key: HashMap<u64, BlockId>,
    /// Frees come in runs. Looked up together, away from the parsing, their cache misses overlap.
    freed_keys: Vec<u64>,
    events: Vec<Event>,
}

impl Blocks {
    /// Call it at a line that only starts a recording.
    pub fn start_recording(&self) -> Result<(), Problem> {
        if self.ledger.totals().allocations == 0 { Ok(()) } else { Err(Problem::SecondRecording) }
    }

    /// Allocates a block that has no key.
    #[inline]
    pub fn open(&mut self, size: u64, align: u16, origin: Origin) -> Result<BlockId, Problem> {
        if size > MAX_BLOCK_BYTES {
            return Err(Problem::BlockTooLarge(size));
        }
        self.settle_frees();
        Problem::check_room(self.ledger.totals().leaked_objects as usize, "live objects")?;
        let block = self.ledger.alloc(size, origin);
        self.events.push(Event::Alloc { block, size, align });
        Ok(block)
    }

    /// Frees the block, or counts an unknown free if there is none.
    #[inline]
    pub fn close(&mut self, block: Option<BlockId>) {
        let Some(block) = block else { return self.damage.unknown_frees += 1 };
        self.ledger.free(block);
        self.events.push(Event::Free(block));
    }

    /// Returns the block that had the key, if it is still live. That counts as a missed free.
    #[inline]
    pub fn alloc(
        &mut self,
        key: u64,
        size: u64,
        align: u16,
        origin: Origin,
    ) -> Result<Option<BlockId>, Problem> {
        let block = self.open(size, align, origin)?;
        let older = if key < 2 * self.ledger.totals().peak_live_objects + 1024 {
            let older = self.forget(key);
            if key as usize >= self.by_small_key.len() {
                self.by_small_key.resize(key as usize + 1, NO_BLOCK);
            }
            self.by_small_key[key as usize] = block;
            older
        } else {
            // The bound only rises, so this key was never small.
            self.by_large_key.insert(key, block)
        };
        self.damage.missed_frees += u64::from(older.is_some());
        Ok(older)
    }

    #[inline]
    pub fn free(&mut self, key: u64) {
        self.freed_keys.push(key);
    }

    /// Takes the key from its block, which stays live.
    pub fn take_key(&mut self, key: u64) -> Option<BlockId> {
        self.settle_frees();
        self.forget(key)
    }

    pub fn compact(&mut self) {
        self.settle_frees();
        self.events.push(Event::Compact);
    }

    /// The events since the last call.
    pub fn take_events(&mut self) -> impl Iterator<Item = Event> {
        self.settle_frees();
        self.events.drain(..)
    }

    #[inline]
    fn settle_frees(&mut self) {
        for index in 0..self.freed_keys.len() {
            let block = self.forget(self.freed_keys[index]);
            self.close(block);
        }
        self.freed_keys.clear();
    }

    #[inline]
    fn forget(&mut self, key: u64) -> Option<BlockId> {
        match usize::try_from(key).ok().and_then(|index| self.by_small_key.get_mut(index)) {
            Some(block) if *block != NO_BLOCK => Some(std::mem::replace(block, NO_BLOCK)),
            _ if self.by_large_key.is_empty() => None,
            _ => self.by_large_key.remove(&key),
        }
    }
}
