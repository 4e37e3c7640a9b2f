//! Moves used blocks into the free space beside them.

use super::block::granules;
use super::{AFTER_HOLE, Block, GRANULE, HEADER, Region, SIZE, TAG};
use crate::memory::poison;

impl Region {
    /// Moves a used block down to the start of the hole right before it, with the first `kept` bytes
    /// of its payload. The block is then named `hole`.
    pub(crate) unsafe fn slide_down(&mut self, used: Block, hole: Block, kept: usize) {
        // SAFETY: the two are neighbours, so the copy stays within them (OWNED). They swap order,
        // and freeing the upper one restores MERGED.
        unsafe {
            let (size, gap, tag) =
                (self.granules_of(used), self.granules_of(hole), self.word(used, TAG).read());
            self.unlist(hole);
            self.occupy(hole, size as usize * GRANULE);
            self.occupy(used, size as usize * GRANULE);
            self.payload(used).copy_to(self.payload(hole), kept);
            let vacated = used.max(hole.plus(size));
            poison::vacate(self.payload(vacated), used.plus(size).offset() - vacated.offset() - HEADER);
            self.occupy(hole.plus(size), HEADER);
            self.write_header(hole, size, tag);
            self.write_header(hole.plus(size), gap, 0);
            self.merge_away(hole.plus(size), gap);
        }
    }

    /// Moves the used blocks `first..end` up by `bytes`, leaving a hole where they began. `end` is `top`
    /// or a hole, with at least `bytes` of room either way, and no hole lies before `first`.
    pub(crate) unsafe fn slide_up(&mut self, first: Block, end: Block, bytes: usize) {
        let run = end.offset() - first.offset();
        // SAFETY: the room is taken first, so the copy stays within OWNED. Headers travel with their
        // blocks, and the vacated front becomes a hole between two used blocks.
        unsafe {
            if end == self.top {
                assert!(self.raise_top(bytes), "no room to slide into");
            } else {
                self.take_front(end, granules(bytes));
            }
            self.occupy(first, run);
            let start = self.payload(first).sub(HEADER);
            start.copy_to(start.add(bytes), run);
            poison::vacate(start, bytes);
            *self.word(first.plus(granules(bytes)), SIZE).as_ptr() |= AFTER_HOLE;
            self.list(first, granules(bytes));
        }
    }
}
