//! Moves used blocks into the free space beside them.

use core::ptr::NonNull;

use super::block::granules;
use super::{AFTER_HOLE, Block, HEADER, Region, SIZE, TAG};
use crate::memory::poison;

impl Region {
    /// Moves a used block down to the start of the hole right before it, where it has `bytes`, at most its
    /// size now. `copy` is given the new payload, which may overlap the old. The block is then named `hole`.
    #[inline]
    pub(crate) unsafe fn slide_down(
        &mut self,
        used: Block,
        hole: Block,
        bytes: usize,
        copy: impl FnOnce(NonNull<u8>),
    ) {
        // SAFETY: the two are neighbours, so the copy stays within them (OWNED). They swap order,
        // and freeing the upper one restores MERGED.
        unsafe {
            let (end, tag) = (self.after(used), self.word(used, TAG).read());
            let rest = hole.plus(granules(bytes));
            self.unlist(hole);
            self.occupy(hole, bytes);
            self.occupy(used, end.offset() - used.offset());
            copy(self.payload(hole));
            let vacated = used.max(rest);
            poison::vacate(self.payload(vacated), end.offset() - vacated.offset() - HEADER);
            self.occupy(rest, HEADER);
            self.write_header(hole, granules(bytes), tag);
            let gap = granules(end.offset() - rest.offset());
            self.write_header(rest, gap, 0);
            self.merge_away(rest, gap);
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
