//! Places a block by best, first or worst fit, at any alignment.
//!
//! A *spot* is a hole or `top`. What alignment skips at the start of a spot becomes a hole.

use core::num::NonZeroU32;
use core::ptr::NonNull;

use super::block::granules;
use super::{Bin, Bins, Block, GRANULE, Region};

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
    pub(crate) const UNPLACED: Self = {
        let first = Block(NonZeroU32::MIN);
        let base = NonNull::dangling();
        Self { base, first, top: first, limit: first, high_water: first, hole_bytes: 0, bins: Bins::EMPTY }
    };

    /// The block whose payload is at this address.
    #[inline]
    pub(crate) fn block_at(&self, payload: NonNull<u8>) -> Block {
        Block::at(payload.addr().get() - self.base.addr().get())
    }

    /// The bytes in used blocks.
    #[inline]
    pub(crate) fn used_bytes(&self) -> usize {
        self.top.offset() - self.first.offset() - self.hole_bytes
    }

    /// A used block of `bytes` whose payload is aligned to `align`, a power of two. Fails only if no spot
    /// has room; to be sure of that, it walks the holes that might.
    pub(crate) fn allocate_by(&mut self, fit: Fit, bytes: usize, align: usize) -> Option<Block> {
        let fits = |&spot: &Block| {
            // SAFETY: every candidate below is a spot.
            let room = unsafe { self.room_at(spot) };
            room.checked_sub(bytes).is_some_and(|spare| spare >= self.skip_at(spot, align))
        };
        let top = Some(self.top).filter(fits);
        let holes = || self.holes_from(bytes).filter(fits);
        let spot = match fit {
            Fit::Best => (self.find_hole(bytes).filter(fits))
                .or_else(|| self.find_hole(bytes.checked_add(align.saturating_sub(GRANULE))?))
                .or(top)
                .or_else(|| holes().next()),
            Fit::First => holes().min().or(top),
            Fit::Worst => (self.large_holes().next().filter(fits).into_iter().chain(top))
                // SAFETY: both are spots.
                .max_by_key(|&spot| unsafe { self.room_at(spot) })
                .or_else(|| holes().next()),
        }?;
        // SAFETY: the spot has room for the block and for what its alignment skips.
        unsafe { self.take(spot, self.skip_at(spot, align), bytes) }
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

    fn skip_at(&self, spot: Block, align: usize) -> usize {
        self.payload(spot).addr().get().wrapping_neg() & (align - 1)
    }

    /// Makes a used block of `bytes` that starts `skip` bytes into a spot with room for both.
    unsafe fn take(&mut self, spot: Block, skip: usize, bytes: usize) -> Option<Block> {
        let block = spot.plus(granules(skip));
        // SAFETY: the two headers split one used block in two (TILED), and `free` restores MERGED.
        unsafe {
            if spot == self.top {
                self.extend(skip + bytes, 0)?;
            } else {
                self.carve(spot, skip + bytes, 0);
            }
            if skip != 0 {
                self.write_header(spot, granules(skip), 0);
                self.write_header(block, granules(bytes), 0);
                self.free(spot);
            }
        }
        Some(block)
    }
}
