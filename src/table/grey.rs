//! Remembers which rows have objects that a walk has yet to look inside.

use core::ops::Range;

use super::{Notes, ROWS_PER_PAGE, Table};
use crate::reference::RowId;

impl Table {
    /// The row is in use.
    #[inline]
    pub(crate) fn note_grey(&mut self, id: RowId) {
        let (number, page) = (id.number(), id.number() / ROWS_PER_PAGE);
        if self.page(page).is_some() {
            let notes = self.notes(page);
            self.set_notes(page, Notes { floor: notes.floor | 1 << (number % ROWS_PER_PAGE), ..notes });
            let known = if self.grey.is_empty() { number..number } else { self.grey.clone() };
            self.grey = known.start.min(number)..known.end.max(number + 1);
        }
    }

    pub(crate) fn has_grey(&self) -> bool {
        !self.grey.is_empty()
    }

    /// The numbers between which lie all the rows that have been noted since the last call.
    pub(crate) fn start_lap(&mut self) -> Range<u32> {
        core::mem::take(&mut self.grey)
    }

    /// Moves a lap past its next grey row, which it returns, or else to the end of its page.
    #[inline]
    pub(crate) fn take_grey(&mut self, lap: &mut Range<u32>) -> Option<RowId> {
        let (page, passed) = (lap.start / ROWS_PER_PAGE, lap.start % ROWS_PER_PAGE);
        lap.start = (page + 1) * ROWS_PER_PAGE;
        let notes = self.page(page).map(|_| self.notes(page)).filter(|notes| notes.floor >> passed != 0)?;
        let in_page = passed + (notes.floor >> passed).trailing_zeros();
        self.set_notes(page, Notes { floor: notes.floor & !(1 << in_page), ..notes });
        lap.start = page * ROWS_PER_PAGE + in_page + 1;
        Some(RowId::numbered(lap.start - 1))
    }
}
