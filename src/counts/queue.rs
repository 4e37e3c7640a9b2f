//! Reads and rebuilds the order in which released counts will be closed.

use alloc::vec::Vec;

use super::{Counts, RackId};
use crate::reference::{Queue, SLOTS, SlotId};

/// The slots whose last owner is gone, the next to be reclaimed first. Those of the first list have been taken
/// off the shared queue, so a count that is released later comes between the two.
pub(crate) type Released = [Vec<SlotId>; 2];

impl Counts {
    pub(crate) fn list_released(&self, released: &mut Released) {
        let firsts = [self.taken[Queue::Released as usize], self.shared().first_queued(Queue::Released)];
        for (list, first) in released.iter_mut().zip(firsts) {
            // SAFETY: HELD by the heap. Other threads only add to the front of a queue.
            let numbers =
                core::iter::successors(first, |&number| unsafe { self.count(number).next_queued() });
            list.clear();
            list.extend(numbers.map(|it| self.row_of(RackId::at(it / SLOTS as u32)).slot(it % SLOTS as u32)));
        }
    }

    /// Takes what has been released so far off the shared queue, unless some of the last lot is left.
    #[inline]
    pub(crate) fn take_released(&mut self) {
        let taken = self.taken[Queue::Released as usize];
        self.taken[Queue::Released as usize] = taken.or_else(|| self.shared().take_queue(Queue::Released));
    }

    /// The size of a stack that has `racks` in use, and reaches at least as far as each of the `pinned`.
    pub(crate) fn bytes_for(racks: usize, pinned: impl Iterator<Item = RackId>) -> usize {
        Self::EMPTY_BYTES
            + pinned.map(|id| id.position() as usize + 1).fold(racks, usize::max) * Self::RACK_BYTES
    }
}
