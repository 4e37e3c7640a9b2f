//! Pools outside the arena, and copies from one pool to another.

use super::rebuild::runs_from_top;
use super::{Format, Pool, View, Word};
use crate::hint::ones;
use crate::memory::{Buffer, poison};
use crate::reference::slots_in;
use crate::region::{Block, GRANULE};

/// A pool in memory of its own. Its header means nothing.
pub(crate) struct LoosePool {
    pool: Pool,
    memory: Buffer,
}

impl LoosePool {
    pub(crate) const NONE: Self = Self { pool: Pool::NONE, memory: Buffer::EMPTY };

    /// Makes it a pool of dead slots, in the same memory if that is large enough.
    #[inline]
    pub(crate) fn reset(&mut self, format: Format, present: u64) {
        self.memory.reserve(GRANULE + format.block_bytes(ones(present)), GRANULE);
        let block = Block::at(GRANULE);
        // SAFETY: the buffer stands for an arena, and has room for that block.
        self.pool = unsafe { Pool::new(self.memory.start(), block, format.without_notes(), present) };
    }

    #[inline]
    pub(crate) fn view(&self) -> View<&Pool> {
        View { pool: &self.pool, base: self.memory.start() }
    }

    #[inline]
    pub(crate) fn view_mut(&mut self) -> View<&mut Pool> {
        View { pool: &mut self.pool, base: self.memory.start() }
    }
}

impl View<&mut Pool> {
    /// Makes the `live` slots copies of those of `from`, bit for bit, and all the others dead.
    ///
    /// # Safety
    /// The two pools are apart and have one format but for its notes. `live` is the slots of `from` that are
    /// not dead, and they are present here. The caller decides which of the two owns the objects and bodies.
    #[inline]
    pub(crate) unsafe fn copy_from(&mut self, from: View<&Pool>, live: u64) {
        let (slots, format) = (ones(self.present), self.format);
        let bytes = slots * (format.bytes_per_slot() - Format::WORD_BYTES);
        let words = |pool: View<&Pool>| pool.header_at().cast::<Word>();
        poison::occupy(self.slots().as_ptr(), bytes);
        self.pool.strays = from.strays;
        // SAFETY: POOLED, and the caller's promise.
        unsafe {
            if self.present == from.present {
                poison::occupy(from.slots().as_ptr(), bytes);
                words(self.shared()).sub(slots).copy_from_nonoverlapping(words(from).sub(slots), slots);
                self.slots().copy_from_nonoverlapping(from.slots(), bytes);
                return;
            }
            words(self.shared()).sub(slots).write_bytes(0, slots);
            for run in runs_from_top(live) {
                let [from, to] = [from, self.shared()].map(|pool| {
                    let position = ones(pool.present & ((1 << run.start) - 1));
                    (words(pool).sub(position + run.len()), pool.slots().add(position * format.slot_bytes()))
                });
                poison::occupy(from.1.as_ptr(), run.len() * format.slot_bytes());
                to.0.copy_from_nonoverlapping(from.0, run.len());
                to.1.copy_from_nonoverlapping(from.1, run.len() * format.slot_bytes());
            }
        }
        if format.is_grouped() {
            slots_in(live).for_each(|slot| self.set_group(slot, from.group(slot).expect("the slot is live")));
        }
    }

    /// Marks the dead slots as vacant again after a copy, in the builds that mark anything.
    #[inline]
    pub(crate) fn poison_dead_slots(&mut self, live: u64) {
        if cfg!(any(debug_assertions, feature = "asan")) {
            self.kill(self.present & !live);
        }
    }
}
