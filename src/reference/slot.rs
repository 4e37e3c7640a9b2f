//! The numbers of the handle table's rows and slots.

/// The slots in a row. A set of them is a `u64`.
pub(crate) const SLOTS: usize = 64;

/// A row of the handle table. Any number is safe: the table checks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowId(u32);

impl RowId {
    /// Ends a list. No table reaches this far.
    pub(crate) const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub(crate) const fn numbered(number: u32) -> Self {
        Self(number)
    }

    #[inline(always)]
    pub(crate) fn number(self) -> u32 {
        self.0
    }

    /// The slot with this number in the row, which is below [`SLOTS`].
    #[inline(always)]
    pub(crate) fn slot(self, in_row: u32) -> SlotId {
        SlotId(self.0 << SLOTS.ilog2() | in_row)
    }
}

/// One slot of one row: a handle without its generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SlotId(u32);

impl SlotId {
    #[inline(always)]
    pub(crate) const fn numbered(number: u32) -> Self {
        Self(number)
    }

    #[inline(always)]
    pub(crate) fn number(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(crate) fn row(self) -> RowId {
        RowId(self.0 >> SLOTS.ilog2())
    }

    #[inline(always)]
    pub(crate) fn in_row(self) -> u32 {
        self.0 % SLOTS as u32
    }

    /// The set of just this slot.
    #[inline(always)]
    pub(crate) fn bit(self) -> u64 {
        1 << self.in_row()
    }
}

/// The members of a set of slots, the lowest first.
#[inline(always)]
pub(crate) fn slots_in(mut set: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let slot = core::num::NonZeroU64::new(set)?.trailing_zeros();
        set &= set - 1;
        Some(slot)
    })
}
