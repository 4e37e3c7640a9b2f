//! The directory of the handle table: one row for each page of entries.

use core::ptr::NonNull;

use crate::reference::Place;

/// What every access needs of a page.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Where entry zero would be if this page reached back that far.
    pub(super) origin: Place,
    /// The live entries in the low half, and `first_bare` in the high half. Processors forward a whole
    /// word from one change to the next faster than half of one.
    tally: u32,
}

impl Row {
    pub(super) const EMPTY: Self = Self { origin: Place::NONE, tally: 0 };

    #[inline]
    pub(super) fn live(&self) -> u16 {
        self.tally as u16
    }

    #[inline]
    pub(super) fn add_live(&mut self, change: i32) {
        self.tally = self.tally.wrapping_add_signed(change);
    }

    /// One more than the position of the page's first bare entry, or zero.
    #[inline]
    pub(super) fn first_bare(&self) -> u16 {
        (self.tally >> 16) as u16
    }

    #[inline]
    pub(super) fn set_first_bare(&mut self, first_bare: u16) {
        self.tally = u32::from(first_bare) << 16 | u32::from(self.live());
    }
}

/// What is seldom needed of a page.
#[derive(Clone, Copy, Default)]
pub(super) struct RowNotes {
    /// While the page is absent: the age at which its entries come back, so that no handle revives.
    pub(super) floor: u32,
    /// One more than the number of the count page that serves this row, or zero.
    pub(super) count_page: u32,
}

/// A set of row numbers, as bits in the arena, that gives up its lowest member first.
pub(super) struct RowSet {
    words: NonNull<[u64]>,
    /// Every member lies in the words `lowest..end`.
    lowest: usize,
    end: usize,
}

impl RowSet {
    pub(super) fn bytes(rows: usize) -> usize {
        rows.div_ceil(64) * 8
    }

    /// # Safety
    /// `memory` is [`Self::bytes`] zero bytes, aligned, that only this set uses from now on.
    pub(super) unsafe fn new(memory: NonNull<u8>, rows: usize) -> Self {
        Self { words: NonNull::slice_from_raw_parts(memory.cast(), rows.div_ceil(64)), lowest: 0, end: 0 }
    }

    #[inline]
    pub(super) fn contains(&self, row: usize) -> bool {
        // SAFETY: `new` was given these words for good.
        let words = unsafe { self.words.as_ref() };
        words[row / 64] & 1 << (row % 64) != 0
    }

    #[inline]
    pub(super) fn insert(&mut self, row: usize) {
        self.words_mut()[row / 64] |= 1 << (row % 64);
        self.lowest = self.lowest.min(row / 64);
        self.end = self.end.max(row / 64 + 1);
    }

    #[inline]
    pub(super) fn remove(&mut self, row: usize) {
        self.words_mut()[row / 64] &= !(1 << (row % 64));
    }

    #[inline]
    pub(super) fn first(&mut self) -> Option<usize> {
        while self.lowest < self.end {
            let lowest = self.lowest;
            match self.words_mut()[lowest] {
                0 => self.lowest += 1,
                word => return Some(lowest * 64 + word.trailing_zeros() as usize),
            }
        }
        (self.lowest, self.end) = (usize::MAX, 0);
        None
    }

    #[inline]
    fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: `new` was given these words for good.
        unsafe { self.words.as_mut() }
    }
}
