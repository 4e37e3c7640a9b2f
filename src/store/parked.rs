//! Puts off the closing of empty rows while other threads may be reading the table.
//!
//! A *parked* row stays among its type's rows, but takes no objects. Rows are closed in the order in which
//! they were emptied, and all of them before the next is opened, so no handle shows that one has waited.

use super::Store;
use crate::error::{Error, check, recount};
use crate::reference::RowId;

/// The queue of parked rows.
pub(super) struct Parked {
    first: RowId,
    last: RowId,
    /// Whether a row that empties now has to be parked.
    is_required: bool,
}

impl Parked {
    pub(super) const NONE: Self = Self { first: RowId::NONE, last: RowId::NONE, is_required: false };
}

impl Store {
    /// Runs `release`, which may only free objects, and parks the rows that it empties.
    pub(super) fn parking<R>(&mut self, release: impl FnOnce(&mut Self) -> R) -> R {
        struct Parking<'store>(&'store mut Store);

        impl Drop for Parking<'_> {
            fn drop(&mut self) {
                self.0.parked.is_required = false;
            }
        }

        self.parked.is_required = true;
        release(Parking(self).0)
    }

    #[inline]
    pub(super) fn has_parked_rows(&self) -> bool {
        self.parked.first != RowId::NONE
    }

    /// Whether a row that empties has to wait its turn.
    #[inline]
    pub(super) fn parks_rows(&self) -> bool {
        self.parked.is_required || self.has_parked_rows()
    }

    #[inline(never)]
    pub(super) fn park_row(&mut self, id: RowId) {
        if !self.has_parked_rows() {
            self.parked.first = id;
        }
        let last = core::mem::replace(&mut self.parked.last, id);
        let (row, shelf) = self.row_and_shelf(id);
        row.park(shelf, last);
    }

    /// Closes the row that was parked first, if there is one.
    #[inline]
    pub(super) fn close_a_parked_row(&mut self) -> bool {
        let has_one = self.has_parked_rows();
        if has_one {
            self.close_first_parked_row();
        }
        has_one
    }

    #[inline]
    pub(crate) fn close_parked_rows(&mut self) {
        while self.close_a_parked_row() {}
    }

    #[cold]
    fn close_first_parked_row(&mut self) {
        let id = self.parked.first;
        self.parked.first = self.row(id).next_parked();
        if !self.has_parked_rows() {
            self.parked.last = RowId::NONE;
        }
        let (row, shelf) = self.row_and_shelf(id);
        row.unpark(shelf);
        self.close_row(id);
    }

    pub(super) fn verify_parked(&self) -> Result<(), Error> {
        let is_parked = |id| self.table.row(id).is_some_and(|row| row.kind().is_some() && row.is_parked(id));
        let parked = self.rows().filter(|&id| is_parked(id)).count();
        let (mut id, mut last, mut queued) = (self.parked.first, RowId::NONE, 0);
        while is_parked(id) && queued <= parked {
            check("a parked row is empty", self.row(id).live() == 0)?;
            (last, id, queued) = (id, self.row(id).next_parked(), queued + 1);
        }
        check("the queue of parked rows ends at its last", id == RowId::NONE && last == self.parked.last)?;
        recount("parked rows", queued, parked)
    }
}
