//! Places a block by best, first or worst fit, at any alignment.
//!
//! A *spot* is a hole or `top`. What alignment skips at the start of a spot becomes a hole.

use core::num::NonZeroU32;
use core::ptr::NonNull;

use super::block::granules;
use super::{AFTER_HOLE, Bin, Block, GRANULE, Region};

/// Which free block a [`FreeList`](crate::fixed::FreeList) picks for a request.
/// [`with_fit`](crate::fixed::FreeList::with_fit) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    /// The smallest hole that fits, give or take a size bin, in constant time. The end of the buffer is
    /// used last.
    #[default]
    Best,
    /// The lowest address that fits, in time linear in the number of holes that are large enough.
    First,
    /// The largest free block, to within a sixteenth, in constant time.
    Worst,
}

impl Region {
    /// A region with no base and no room, for a constant, which cannot know its buffer's alignment.
    pub(crate) const UNPLACED: Self = Self::empty(NonNull::dangling(), Block(NonZeroU32::MIN));

    /// The block whose payload is at this address.
    ///
    /// # Safety
    /// There is one.
    #[inline]
    pub(crate) unsafe fn block_at(&self, payload: NonNull<u8>) -> Block {
        // SAFETY: the caller's promise, and by TILED every block lies above the base.
        unsafe { Block::numbered(granules(payload.addr().get() - self.base.addr().get())) }
    }

    /// The bytes in used blocks.
    #[inline]
    pub(crate) fn used_bytes(&self) -> usize {
        self.top.offset() - self.first.offset() - self.hole_bytes
    }

    /// [`Self::allocate`] for a payload aligned to `align`, a power of two above [`GRANULE`], from a hole
    /// only: the best if it happens to suit, or else one that suits wherever it lies. Constant time.
    #[inline]
    pub(crate) fn allocate_aligned(&mut self, bytes: usize, align: usize) -> Option<Block> {
        // SAFETY: MERGED: `find_head` gives the hole that heads that bin. Either has room for the skip too.
        unsafe {
            let best = self.find_head(bytes)?;
            let suits = self.size(best.1) - bytes >= self.skip_at(best.1, align);
            let (bin, hole) = if suits { best } else { self.find_head(bytes.checked_add(align - GRANULE)?)? };
            let skip = self.skip_at(hole, align);
            self.carve_head(bin, hole, skip + bytes, 0);
            Some(self.split_off_front(hole, skip, bytes))
        }
    }

    /// A used block of `bytes` whose payload is aligned to `align`, a power of two. Fails only if no spot
    /// has room; to be sure of that, it walks the holes that might.
    ///
    /// For [`Fit::Best`] this is what is left to try once the constant-time calls have found no hole.
    pub(crate) fn allocate_by(&mut self, fit: Fit, bytes: usize, align: usize) -> Option<Block> {
        let fits = |&spot: &Block| {
            // SAFETY: each candidate below is `top` or comes from a list, which holds holes by MERGED.
            let room = unsafe { self.room_at(spot) };
            room.checked_sub(bytes).is_some_and(|spare| spare >= self.skip_at(spot, align))
        };
        let top = Some(self.top).filter(fits);
        let holes = || self.holes_from(bytes).filter(fits);
        let spot = match fit {
            Fit::Best => top.or_else(|| holes().next()),
            Fit::First => holes().min().or(top),
            Fit::Worst => {
                let candidates = [self.large_holes().next().filter(fits), top].into_iter().flatten();
                // SAFETY: one is a hole by MERGED, and the other is `top`.
                candidates.max_by_key(|&spot| unsafe { self.room_at(spot) }).or_else(|| holes().next())
            }
        }?;
        let skip = self.skip_at(spot, align);
        // SAFETY: the spot has room for the block and for what its alignment skips, and by MERGED no hole lies
        // before it.
        unsafe {
            let taken = if spot == self.top {
                self.extend(skip + bytes, 0)?
            } else {
                self.carve(spot, skip + bytes, 0)
            };
            Some(self.split_off_front(taken, skip, bytes))
        }
    }

    /// Gives a used block `bytes` and `align` at the lowest place among itself and the free space on both its
    /// sides, if that has room. Its first `kept` bytes go with it.
    ///
    /// # Safety
    /// `used` is used, and its payload holds `kept` bytes, as does one of a block of `bytes`.
    pub(crate) unsafe fn refit(
        &mut self,
        used: Block,
        bytes: usize,
        align: usize,
        kept: usize,
    ) -> Option<Block> {
        // SAFETY: TILED finds the neighbours. Each copy stays within the block as it is at that time.
        unsafe {
            let (start, next) = (self.hole_before(used).unwrap_or(used), self.after(used));
            let behind = if next == self.top || self.tag(next).is_none() { self.room_at(next) } else { 0 };
            let skip = self.skip_at(start, align);
            if skip.checked_add(bytes)? > next.offset() - start.offset() + behind {
                return None;
            }
            if start != used {
                let old = self.payload(used);
                self.slide_down(used, start, self.size(used), |new| old.copy_to(new, kept));
            }
            assert!(self.resize(start, skip + bytes), "the room lies right after the block");
            if skip != 0 {
                self.payload(start).copy_to(self.payload(start).add(skip), kept);
            }
            Some(self.split_off_front(start, skip, bytes))
        }
    }

    /// A few holes with room for `bytes`, the best first. Constant time.
    pub(crate) fn some_holes_for(&self, bytes: usize) -> impl Iterator<Item = Block> {
        // SAFETY: MERGED: the lists hold holes.
        let others = self.holes_from(bytes).take(4).filter(move |&hole| unsafe { self.size(hole) } >= bytes);
        self.find_hole(bytes).into_iter().chain(others)
    }

    /// Every hole that might hold `bytes`, from the lowest bin up.
    fn holes_from(&self, bytes: usize) -> impl Iterator<Item = Block> {
        let lowest = (bytes <= self.hole_bytes).then(|| Bin::of(granules(bytes)));
        let lowest = lowest.and_then(|bin| self.bins.lowest_from(bin));
        core::iter::successors(lowest, |bin| self.bins.lowest_from(bin.above()))
            .flat_map(|bin| self.holes_in(bin))
    }

    unsafe fn room_at(&self, spot: Block) -> usize {
        // SAFETY: a spot that is not `top` is a hole.
        if spot == self.top { self.untouched_bytes() } else { unsafe { self.size(spot) } }
    }

    /// How many bytes at the start of a spot lie before the first payload that has this alignment.
    #[inline]
    fn skip_at(&self, spot: Block, align: usize) -> usize {
        self.payload(spot).addr().get().wrapping_neg() & (align - 1)
    }

    /// Turns the first `skip` bytes of a block just taken from a spot into a hole, leaving `bytes` used.
    #[inline]
    unsafe fn split_off_front(&mut self, used: Block, skip: usize, bytes: usize) -> Block {
        let rest = used.plus(granules(skip));
        if skip != 0 {
            // SAFETY: the two headers cover the block (TILED), and no hole lay before the spot (MERGED).
            unsafe {
                self.write_header(rest, AFTER_HOLE | granules(bytes), 0);
                self.list(used, granules(skip));
            }
        }
        rest
    }
}
