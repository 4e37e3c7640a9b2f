//! Keeps the rows of each type on a list, in the order in which they were opened.

use super::Store;
use crate::pools::Order;
use crate::reference::RowId;
use crate::table::Row;
use crate::types::{Kind, Roster};

/// Goes through the rows of one type in their order. It holds no borrow, so the row in hand may be changed or
/// closed.
pub(super) struct RowsOfType(RowId);

impl RowsOfType {
    #[inline]
    pub(super) fn of(roster: &Roster) -> Self {
        Self(roster.first)
    }

    #[inline]
    pub(super) fn next(&mut self, store: &Store) -> Option<(RowId, Row)> {
        let row = store.table.row(self.0)?;
        Some((core::mem::replace(&mut self.0, store.order(row).later), *row))
    }
}

impl Store {
    /// The position of a row that is in use.
    #[inline(always)]
    pub(super) fn order(&self, row: &Row) -> Order {
        self.pool(row).header().order
    }

    /// Asks for the header and the words of the row after `id`, if there are such rows.
    #[inline]
    pub(super) fn prefetch_row_after(&self, id: RowId) {
        if let Some(next) = self.table.row(id).and_then(|row| self.table.row(self.order(row).later)) {
            self.pool(next).prefetch_words();
        }
    }

    /// Makes a new row the last of its type.
    pub(super) fn append_row(&mut self, kind: Kind, id: RowId) {
        let roster = self.types.ledger(kind).roster;
        let order = Order { serial: roster.rows_opened, earlier: roster.last, later: RowId::NONE };
        (roster.rows_opened, roster.last) = (order.serial + 1, id);
        self.pool_mut(id).header_mut().order = order;
        self.set_later(kind, order.earlier, id);
    }

    /// Takes the row in this position off its type's list.
    #[inline]
    pub(super) fn unlist_row(&mut self, kind: Kind, Order { earlier, later, .. }: Order) {
        self.types.ledger(kind).roster.beside_last_closed =
            if later == RowId::NONE { earlier } else { later };
        self.set_later(kind, earlier, later);
        match later {
            RowId::NONE => self.types.ledger(kind).roster.last = earlier,
            _ => self.pool_mut(later).header_mut().order.earlier = earlier,
        }
    }

    #[inline]
    fn set_later(&mut self, kind: Kind, earlier: RowId, later: RowId) {
        match earlier {
            RowId::NONE => self.types.ledger(kind).roster.first = later,
            _ => self.pool_mut(earlier).header_mut().order.later = later,
        }
    }
}
