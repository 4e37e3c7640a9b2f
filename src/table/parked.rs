//! Takes an empty row off its shelf without closing it, and links it to the next such row.

use super::{Row, RowMut};
use crate::reference::RowId;
use crate::types::Shelf;

impl Row {
    /// A parked row names itself as the one before it, which a row on a list never does.
    pub(crate) fn is_parked(&self, id: RowId) -> bool {
        self.previous == id
    }

    /// The row that was parked after this one, which must be parked too.
    pub(crate) fn next_parked(&self) -> RowId {
        self.next
    }
}

impl RowMut<'_> {
    /// Parks an empty row that is not its shelf's spare, after the row that was parked `last`.
    pub(crate) fn park(mut self, shelf: &mut Shelf, last: RowId) {
        let id = self.id;
        if !self.has_retired() {
            shelf.open = self.table.unlink(shelf.open, id);
        }
        (self.row().previous, self.row().next) = (id, RowId::NONE);
        if last != RowId::NONE {
            self.table.writable(last).next = id;
        }
    }

    /// Puts a parked row back on its shelf, to be closed from there.
    pub(crate) fn unpark(self, shelf: &mut Shelf) {
        if !self.has_retired() {
            shelf.open = self.table.push(shelf.open, self.id);
        }
    }
}
