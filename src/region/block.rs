//! How a block of the region is named and sized.

use core::hint::select_unpredictable;
use core::num::NonZeroU32;

/// Block sizes are multiples of this, and payloads are aligned to it.
pub(crate) const GRANULE: usize = 16;
/// The bytes of bookkeeping in front of each payload.
pub(crate) const HEADER: usize = 8;

/// A block, used or a hole, named by how many granules its payload lies above the region's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Block(pub(super) NonZeroU32);

impl Block {
    /// The block whose payload starts `offset` bytes above the base.
    #[inline]
    pub(crate) fn at(offset: usize) -> Self {
        debug_assert!(offset.is_multiple_of(GRANULE) && offset > 0);
        Self(NonZeroU32::new((offset / GRANULE) as u32).unwrap_or(NonZeroU32::MAX))
    }

    /// The block's number, which is not zero and below 2^31.
    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0.get()
    }

    /// The inverse of [`Self::number`].
    #[inline]
    pub(crate) fn from_number(number: u32) -> Option<Self> {
        NonZeroU32::new(number).map(Self)
    }

    /// How many bytes above the base the payload starts.
    #[inline]
    pub(crate) fn offset(self) -> usize {
        self.0.get() as usize * GRANULE
    }

    #[inline]
    pub(super) fn plus(self, granules: u32) -> Self {
        // SAFETY: the sum is not zero, because both terms are below 2^31: no region reaches further.
        unsafe { Self::numbered(self.0.get() + granules) }
    }

    /// `at` in granules and without its check, which would lengthen every chain of loads.
    ///
    /// # Safety
    /// `granules` is not zero.
    #[inline]
    pub(super) unsafe fn numbered(granules: u32) -> Self {
        // SAFETY: the caller's contract.
        Self(unsafe { NonZeroU32::new_unchecked(granules) })
    }

    /// `neighbour`, or this block if there is none. Whether a hole has a neighbour on its list is too
    /// random to branch on, so a write meant for a missing one goes to the hole itself.
    #[inline]
    pub(super) fn unless(self, neighbour: Option<Self>) -> Self {
        select_unpredictable(neighbour.is_some(), neighbour, Some(self)).unwrap_or(self)
    }
}

/// The size of the block that holds `payload` bytes, at most `isize::MAX`.
#[inline]
pub(crate) const fn block_bytes(payload: usize) -> usize {
    (payload + HEADER + GRANULE - 1) & !(GRANULE - 1)
}

#[inline]
pub(super) fn granules(bytes: usize) -> u32 {
    (bytes / GRANULE) as u32
}
