//! Turns a trace's IDs and addresses into block numbers, within the limits, and counts the damage.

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
}

impl Blocks {
    /// A block that has no key.
    #[inline]
    pub fn open(&mut self, size: u64, origin: Origin) -> Result<BlockId, Problem> {
        if size > MAX_BLOCK_BYTES {
            return Err(Problem::BlockTooLarge(size));
        }
        Problem::check_room(self.ledger.totals().leaked_objects as usize, "live objects")?;
        Ok(self.ledger.alloc(size, origin))
    }

    /// Frees the block, or counts an unknown free if there is none.
    #[inline]
    pub fn close(&mut self, block: Option<BlockId>) -> Option<Event> {
        match block {
            Some(block) => self.ledger.free(block),
            None => self.damage.unknown_frees += 1,
        }
        block.map(Event::Free)
    }

    #[inline]
    pub fn alloc(
        &mut self,
        key: u64,
        size: u64,
        align: u16,
        origin: Origin,
    ) -> Result<Option<Event>, Problem> {
        let block = self.open(size, origin)?;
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
        Ok(Some(Event::Alloc { block, size, align }))
    }

    #[inline]
    pub fn free(&mut self, key: u64) -> Option<Event> {
        let block = self.forget(key);
        self.close(block)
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
