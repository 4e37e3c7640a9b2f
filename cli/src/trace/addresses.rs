//! Follows the addresses of a raw heaptrack file, whose threads may log a `realloc` late.
//!
//! heaptrack logs a `realloc` once it is done, as a free with an allocation right after it. By then another
//! thread may have got the old address and logged that. So a block whose address is given out again is set
//! aside, for a free that may still come.

use foldhash::HashMap;

use super::{Blocks, Problem};
use crate::ledger::{BlockId, Origin};

#[derive(Default)]
pub(super) struct Addresses {
    /// Blocks whose address was given out again. They count as missed frees meanwhile.
    displaced: HashMap<u64, Vec<BlockId>>,
    /// A free of an address with displaced blocks. The next event tells whether it is a `realloc`'s.
    undecided: Option<u64>,
}

impl Addresses {
    #[inline]
    pub fn alloc(&mut self, address: u64, size: u64, blocks: &mut Blocks) -> Result<(), Problem> {
        if let Some(freed) = self.undecided.take() {
            self.free_displaced(freed, blocks);
        }
        if let Some(older) = blocks.alloc(address, size, 1, Origin::UNNAMED)? {
            self.displaced.entry(address).or_default().push(older);
        }
        Ok(())
    }

    #[inline]
    pub fn free(&mut self, address: u64, blocks: &mut Blocks) {
        self.settle(blocks);
        if !self.displaced.is_empty() && self.displaced.contains_key(&address) {
            self.undecided = Some(address);
        } else {
            blocks.free(address);
        }
    }

    /// No allocation follows the undecided free, so it is a plain one.
    #[inline]
    pub fn settle(&mut self, blocks: &mut Blocks) {
        let Some(address) = self.undecided.take() else { return };
        match blocks.take_key(address) {
            None => self.free_displaced(address, blocks),
            newest => blocks.close(newest),
        }
    }

    #[cold]
    fn free_displaced(&mut self, address: u64, blocks: &mut Blocks) {
        let waiting = self.displaced.get_mut(&address).expect("an undecided address has displaced blocks");
        blocks.close(waiting.pop());
        blocks.damage.missed_frees -= 1;
        if waiting.is_empty() {
            self.displaced.remove(&address);
        }
    }
}
