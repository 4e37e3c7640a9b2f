//! Best fit over bytes: segregated lists of holes that merge with their neighbours.
//!
//! ```text
//! base | ... | block | hole | block | block | untouched ... |
//!            ^ first                        ^ top           ^ limit
//! ```
//!
//! Sizes are in bytes, header included, and come from [`block_bytes`].
//!
//! OWNED: the bytes from `first` to `limit` are writable, and only the region touches those that
//! are not the payload of a used block.
//! TILED: blocks cover `first..top` without a gap, and each has an initialised header.
//! MERGED: no hole touches another hole or `top`. A hole is on the list of its bin and repeats its
//! size in its last four bytes; the block after it has `AFTER_HOLE` set.
//!
//! An `unsafe fn` here needs each `Block` that it is given to be a current block of this region, used
//! or a hole as the argument's name says.

mod bins;
mod block;
mod fit;
mod slide;
mod verify;

use core::ptr::NonNull;

use crate::memory::poison;
use bins::{Bin, Bins};
use block::granules;
pub(crate) use block::{Block, GRANULE, HEADER, block_bytes};
pub use fit::Fit;

/// In a size word: the block below is a hole.
const AFTER_HOLE: u32 = 1 << 31;
/// In a tag word: this block is a hole, and the other bits name the next hole of its list.
const HOLE: u32 = 1 << 31;

/// The words of a block, counted from its payload.
const FOOTER_BELOW: isize = -3;
const SIZE: isize = -2;
const TAG: isize = -1;
const PREVIOUS_HOLE: isize = 0;

pub(crate) struct Region {
    base: NonNull<u8>,
    first: Block,
    top: Block,
    limit: Block,
    /// The highest that `top` has been.
    high_water: Block,
    hole_bytes: usize,
    bins: Bins,
}

impl Region {
    /// The furthest that a region reaches above its base.
    pub(crate) const MAX_END: usize =
        if usize::BITS > 32 { ((1u64 << 35) - 16) as usize } else { usize::MAX / 2 - 15 };

    /// A region with no room, whose first payload will lie `first` bytes above `base`.
    ///
    /// `base` and `first` are multiples of [`GRANULE`], and `first` is not zero.
    pub(crate) fn new(base: NonNull<u8>, first: usize) -> Self {
        Self::empty(base, Block::at(first))
    }

    const fn empty(base: NonNull<u8>, first: Block) -> Self {
        Self { base, first, top: first, limit: first, high_water: first, hole_bytes: 0, bins: Bins::EMPTY }
    }

    /// Lets the region use the bytes up to `end` above its base.
    ///
    /// # Safety
    /// `end` is at least [`Self::end`], and the bytes up to it keep OWNED.
    pub(crate) unsafe fn set_limit(&mut self, end: usize) {
        self.limit = Block::at((end.min(Self::MAX_END) + HEADER).max(self.top.offset()) & !(GRANULE - 1));
    }

    pub(crate) fn first(&self) -> Block {
        self.first
    }

    /// Where the next block from the untouched space would lie.
    #[inline]
    pub(crate) fn top(&self) -> Block {
        self.top
    }

    /// How many bytes above the base the last block ends.
    #[inline]
    pub(crate) fn end(&self) -> usize {
        self.top.offset() - HEADER
    }

    /// The furthest that [`Self::end`] has been.
    #[inline]
    pub(crate) fn high_water(&self) -> usize {
        self.high_water.offset() - HEADER
    }

    /// The bytes between the last block and the limit.
    #[inline]
    pub(crate) fn untouched_bytes(&self) -> usize {
        self.limit.offset() - self.top.offset()
    }

    pub(crate) fn hole_bytes(&self) -> usize {
        self.hole_bytes
    }

    #[inline]
    pub(crate) fn payload(&self, block: Block) -> NonNull<u8> {
        // SAFETY: an offset of at most `MAX_END` from a mapped address does not wrap to null.
        unsafe { NonNull::new_unchecked(self.base.as_ptr().wrapping_add(block.offset())) }
    }

    /// The size of a block, used or a hole.
    #[inline]
    pub(crate) unsafe fn size(&self, block: Block) -> usize {
        // SAFETY: TILED.
        unsafe { self.granules_of(block) as usize * GRANULE }
    }

    /// What the block's user stored with it, below 2^31, or `None` for a hole.
    #[inline]
    pub(crate) unsafe fn tag(&self, block: Block) -> Option<u32> {
        // SAFETY: TILED.
        Some(unsafe { self.word(block, TAG).read() }).filter(|tag| tag & HOLE == 0)
    }

    #[inline]
    pub(crate) unsafe fn set_tag(&mut self, used: Block, tag: u32) {
        debug_assert!(tag & HOLE == 0);
        // SAFETY: TILED.
        unsafe { self.word(used, TAG).write(tag) }
    }

    /// The block after this one, or `top`.
    #[inline]
    pub(crate) unsafe fn after(&self, block: Block) -> Block {
        // SAFETY: TILED.
        block.plus(unsafe { self.granules_of(block) })
    }

    /// The first used block at or after `block`, which may be `top`.
    #[inline]
    pub(crate) unsafe fn used_from(&self, block: Block) -> Option<Block> {
        // SAFETY: TILED below `top`; by MERGED a used block follows each hole.
        (block < self.top)
            .then(|| unsafe { if self.tag(block).is_some() { block } else { self.after(block) } })
    }

    #[inline]
    pub(crate) unsafe fn hole_before(&self, used: Block) -> Option<Block> {
        // SAFETY: by MERGED the footer is there when the flag is set.
        unsafe {
            (self.word(used, SIZE).read() & AFTER_HOLE != 0)
                .then(|| Block::numbered(used.0.get() - self.word(used, FOOTER_BELOW).read()))
        }
    }

    /// Every block from the lowest up, holes too.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block> {
        // SAFETY: by TILED `first` is a block, or `top`.
        unsafe { self.blocks_from(self.first) }
    }

    /// Every block from `start` up, which may be `top`.
    pub(crate) unsafe fn blocks_from(&self, start: Block) -> impl Iterator<Item = Block> {
        let below_top = |block: Block| (block < self.top).then_some(block);
        // SAFETY: TILED leads from one block to the next.
        core::iter::successors(below_top(start), move |&block| below_top(unsafe { self.after(block) }))
    }

    /// A hole that fits `bytes` and is within a bin of the best, in constant time.
    #[inline]
    pub(crate) fn find_hole(&self, bytes: usize) -> Option<Block> {
        self.find_head(bytes).map(|(_, hole)| hole)
    }

    /// [`Self::find_hole`], with the bin that the hole heads.
    #[inline(always)]
    fn find_head(&self, bytes: usize) -> Option<(Bin, Block)> {
        if bytes > self.hole_bytes {
            return None;
        }
        let mut bin = Bin::of(granules(bytes));
        // Only a hole in the request's own bin can be too small, so this runs at most twice.
        loop {
            bin = self.bins.lowest_from(bin)?;
            let head = self.bins.head(bin)?;
            // SAFETY: MERGED: the lists hold holes.
            if unsafe { self.size(head) } >= bytes {
                return Some((bin, head));
            }
            bin = bin.above();
        }
    }

    /// Searches the holes that [`Self::find_hole`] passes over, which are of nearly the same size, and puts
    /// one that fits at the head of its list, where `find_hole` looks. Returns whether there is one.
    pub(crate) fn promote_close_hole(&mut self, bytes: usize) -> bool {
        if bytes > self.hole_bytes {
            return false;
        }
        // SAFETY: MERGED: the lists hold holes, and this one goes back on its own.
        unsafe {
            let found = self.holes_in(Bin::of(granules(bytes))).find(|&hole| self.size(hole) >= bytes);
            let Some(hole) = found else { return false };
            self.unlist(hole);
            self.list(hole, self.granules_of(hole));
        }
        true
    }

    /// One hole from each bin in use, the largest first.
    pub(crate) fn large_holes(&self) -> impl Iterator<Item = Block> {
        self.bins.descending().filter_map(|bin| self.bins.head(bin))
    }

    /// The size of the largest hole, or within a sixteenth of it if more than `most_seen` are of about that size.
    pub(crate) fn largest_hole(&self, most_seen: usize) -> usize {
        let holes = self.bins.descending().take(1).flat_map(|bin| self.holes_in(bin)).take(most_seen);
        // SAFETY: MERGED: the lists hold holes.
        holes.map(|hole| unsafe { self.size(hole) }).max().unwrap_or(0)
    }

    /// A used block of `bytes` from a hole or else from the untouched space, in constant time.
    #[inline]
    pub(crate) fn allocate(&mut self, bytes: usize, tag: u32) -> Option<Block> {
        match self.find_head(bytes) {
            // SAFETY: `find_head` gives the head of that bin, which is a hole by MERGED, and it fits.
            Some((bin, hole)) => Some(unsafe { self.carve_head(bin, hole, bytes, tag) }),
            None => self.extend(bytes, tag),
        }
    }

    /// [`Self::carve`] for a hole that is known to head `bin`.
    #[inline(always)]
    unsafe fn carve_head(&mut self, bin: Bin, hole: Block, bytes: usize, tag: u32) -> Block {
        // SAFETY: the caller's hole fits; `list_rest` restores MERGED for what is left.
        unsafe {
            let size = self.granules_of(hole);
            self.unlist_head(bin, hole);
            self.list_rest(hole, size, granules(bytes));
            self.write_header(hole, granules(bytes), tag);
        }
        hole
    }

    /// Makes the first `bytes` of a hole, which has at least so many, a used block.
    #[inline]
    pub(crate) unsafe fn carve(&mut self, hole: Block, bytes: usize, tag: u32) -> Block {
        // SAFETY: the caller's hole fits; `take_front` restores MERGED for what is left.
        unsafe {
            self.take_front(hole, granules(bytes));
            self.write_header(hole, granules(bytes), tag);
        }
        hole
    }

    /// A used block of `bytes` from the untouched space.
    #[inline]
    pub(crate) fn extend(&mut self, bytes: usize, tag: u32) -> Option<Block> {
        let block = self.top;
        if !self.raise_top(bytes) {
            return None;
        }
        // SAFETY: the header lies in the bytes that `raise_top` just took, below the limit (OWNED).
        unsafe { self.write_header(block, granules(bytes), tag) };
        Some(block)
    }

    /// Turns a used block into a hole or untouched space, in constant time.
    #[inline]
    pub(crate) unsafe fn free(&mut self, used: Block) {
        // SAFETY: the caller gives up the block.
        unsafe { self.free_sized(used, self.size(used)) }
    }

    /// [`Self::free`] for a caller that knows the block's size, so that the next header can be fetched
    /// without waiting for this one.
    #[inline]
    pub(crate) unsafe fn free_sized(&mut self, used: Block, bytes: usize) {
        // SAFETY: the caller gives up the block.
        unsafe {
            debug_assert_eq!(bytes, self.size(used), "a block is freed with the size it has");
            poison::vacate(self.payload(used), bytes - HEADER);
            self.merge_away(used, granules(bytes));
        }
    }

    /// Frees a used block of `size` granules, and merges it with the holes or the untouched space beside it.
    #[inline]
    unsafe fn merge_away(&mut self, used: Block, size: u32) {
        // SAFETY: TILED finds both neighbours; absorbing those that are holes keeps MERGED.
        unsafe {
            let (below, above) = (self.hole_before(used), used.plus(size));
            if above == self.top {
                self.top = below.inspect(|&hole| self.unlist(hole)).unwrap_or(used);
                return;
            }
            let mut end = above;
            if self.tag(above).is_none() {
                end = self.after(above);
                self.unlist(above);
            } else {
                *self.word(above, SIZE).as_ptr() |= AFTER_HOLE;
            }
            let start = below.inspect(|&hole| self.unlist(hole)).unwrap_or(used);
            self.list(start, end.0.get() - start.0.get());
        }
    }

    /// Changes the size of a used block without moving it. Shrinking always succeeds.
    pub(crate) unsafe fn resize(&mut self, used: Block, bytes: usize) -> bool {
        // SAFETY: TILED finds the next block; the header is rewritten to cover exactly what was
        // taken from it, or to leave a tail that becomes a block of its own.
        unsafe {
            let (old, next) = (self.size(used), self.after(used));
            if bytes > old {
                if next == self.top {
                    if !self.raise_top(bytes - old) {
                        return false;
                    }
                } else if self.tag(next).is_none() && self.size(next) >= bytes - old {
                    self.take_front(next, granules(bytes - old));
                } else {
                    return false;
                }
            }
            let size = self.word(used, SIZE);
            size.write(size.read() & AFTER_HOLE | granules(bytes));
            if bytes < old {
                let tail = used.plus(granules(bytes));
                self.write_header(tail, granules(old - bytes), 0);
                self.free(tail);
            }
        }
        true
    }

    #[inline]
    fn raise_top(&mut self, bytes: usize) -> bool {
        if bytes > self.untouched_bytes() {
            return false;
        }
        self.occupy(self.top, bytes);
        self.top = self.top.plus(granules(bytes));
        self.high_water = self.high_water.max(self.top);
        true
    }

    /// Takes `taken` granules off the front of a hole and lists the rest. The caller covers them.
    #[inline]
    unsafe fn take_front(&mut self, hole: Block, taken: u32) {
        // SAFETY: `list_rest` restores MERGED.
        unsafe {
            let size = self.granules_of(hole);
            self.unlist(hole);
            self.list_rest(hole, size, taken);
        }
    }

    /// Lists what is left of an unlisted hole of `size` granules after its first `taken`.
    #[inline(always)]
    unsafe fn list_rest(&mut self, hole: Block, size: u32, taken: u32) {
        // SAFETY: by MERGED a used block follows the hole.
        unsafe {
            self.occupy(hole, taken as usize * GRANULE);
            if taken == size {
                *self.word(hole.plus(size), SIZE).as_ptr() &= !AFTER_HOLE;
            } else {
                self.list(hole.plus(taken), size - taken);
            }
        }
    }

    /// Writes a hole's bookkeeping and puts it on its list.
    #[inline(always)]
    unsafe fn list(&mut self, hole: Block, size: u32) {
        let bin = Bin::of(size);
        let next = self.bins.push(bin, hole);
        self.occupy(hole, GRANULE);
        self.occupy(hole.plus(size - 1), GRANULE);
        // SAFETY: OWNED; one granule holds all four words, and `next` is a hole by MERGED.
        unsafe {
            self.write_header(hole, size, HOLE | next.map_or(0, |next| next.0.get()));
            self.word(hole.plus(size), FOOTER_BELOW).write(size);
            self.word(hole.unless(next), PREVIOUS_HOLE).write(hole.0.get());
            self.word(hole, PREVIOUS_HOLE).write(0);
        }
        self.hole_bytes += size as usize * GRANULE;
    }

    #[inline(always)]
    unsafe fn unlist(&mut self, hole: Block) {
        // SAFETY: MERGED: a hole's neighbours on its list are holes.
        unsafe {
            let (previous, next) = (self.linked(hole, PREVIOUS_HOLE), self.linked(hole, TAG));
            let Some(previous) = previous else {
                return self.unlist_head(Bin::of(self.granules_of(hole)), hole);
            };
            self.hole_bytes -= self.size(hole);
            self.word(previous, TAG).write(self.word(hole, TAG).read());
            self.word(hole.unless(next), PREVIOUS_HOLE).write(previous.0.get());
        }
    }

    #[inline(always)]
    unsafe fn unlist_head(&mut self, bin: Bin, hole: Block) {
        // SAFETY: MERGED: the next on a hole's list is a hole.
        unsafe {
            let next = self.linked(hole, TAG);
            self.hole_bytes -= self.size(hole);
            self.word(hole.unless(next), PREVIOUS_HOLE).write(0);
            self.bins.pop(bin, next);
        }
    }

    fn holes_in(&self, bin: Bin) -> impl Iterator<Item = Block> {
        // SAFETY: MERGED: the lists hold holes.
        core::iter::successors(self.bins.head(bin), |&hole| unsafe { self.linked(hole, TAG) })
    }

    /// A hole's neighbour on its list: the next for [`TAG`], or the one before for [`PREVIOUS_HOLE`].
    #[inline]
    unsafe fn linked(&self, hole: Block, word: isize) -> Option<Block> {
        // SAFETY: MERGED: both of these words of a hole are initialised.
        Block::from_number(unsafe { self.word(hole, word).read() } & !HOLE)
    }

    #[inline]
    unsafe fn granules_of(&self, block: Block) -> u32 {
        // SAFETY: TILED.
        unsafe { self.word(block, SIZE).read() & !AFTER_HOLE }
    }

    #[inline]
    unsafe fn write_header(&mut self, block: Block, size: u32, tag: u32) {
        // SAFETY: OWNED.
        unsafe {
            self.word(block, SIZE).write(size);
            self.word(block, TAG).write(tag);
        }
    }

    #[inline]
    unsafe fn word(&self, block: Block, word: isize) -> NonNull<u32> {
        // SAFETY: OWNED covers the words of every block up to `top`.
        unsafe { self.base.add(block.offset().wrapping_add_signed(word * 4)).cast() }
    }

    /// Tells a memory checker that `bytes` from the block's header on are in use again.
    #[inline]
    fn occupy(&self, block: Block, bytes: usize) {
        poison::occupy(self.payload(block).as_ptr().wrapping_sub(HEADER), bytes);
    }
}
