//! Where something sits in the arena.

/// A distance from the arena's base in units of 8 bytes, which reaches 32 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Place(u32);

impl Place {
    /// No object sits here: the first block lies higher.
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const UNIT: usize = 8;

    /// The place of the eight bytes that hold `offset`.
    #[inline]
    pub(crate) fn at(offset: usize) -> Self {
        Self((offset / Self::UNIT) as u32)
    }

    #[inline]
    pub(crate) fn offset(self) -> usize {
        self.0 as usize * Self::UNIT
    }

    /// The same place, which the optimiser cannot relate to this one.
    #[inline(always)]
    pub(crate) fn opaque(self) -> Self {
        Self(crate::hint::opaque(self.0))
    }
}
