//! Keeps a position among the objects of one type while rows come and go.

use core::num::NonZeroU64;

use super::Store;
use crate::hint::{cold, ones, prefetch};
use crate::pools::State;
use crate::reference::{AnyHandle, RowId};
use crate::table::{Order, Row};
use crate::types::{Kind, TypeInfo};

/// A row of some type, at a time when it had this serial number.
#[derive(Clone, Copy)]
struct Landmark {
    id: RowId,
    serial: u64,
}

impl Landmark {
    /// Whether the row of this landmark's number is still the same.
    #[inline(always)]
    fn is(self, row: &Row, kind: Option<Kind>) -> bool {
        row.order().serial == self.serial && Kind::number_of(row.kind()) == Kind::number_of(kind)
    }
}

/// A position among the objects of one type that holds no borrow of the store.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark {
    kind: Option<Kind>,
    /// The row in hand, and those of the slots that were live on arrival that are yet to come.
    row: Landmark,
    pending: u64,
    /// The rows on either side of it, by which the place is found again if it closes.
    neighbours: [Landmark; 2],
    /// Rows from this serial number on are younger than the bookmark.
    end: u64,
}

impl Store {
    pub(crate) fn bookmark(&self, info: &TypeInfo) -> Bookmark {
        let kind = self.types.find(info.id);
        let roster = kind.map(|kind| self.types.get(kind).roster());
        let row = self.landmark(roster.map_or(RowId::NONE, |roster| roster.first));
        let mut bookmark = Bookmark {
            kind,
            row,
            pending: 0,
            neighbours: [row; 2],
            end: roster.map_or(0, |it| it.rows_opened),
        };
        self.enter(&mut bookmark, row.id);
        bookmark
    }

    /// The next object that is not leased. A bookmark of another store gives some objects of some type.
    #[inline(always)]
    pub(crate) fn advance(&self, bookmark: &mut Bookmark) -> Option<AnyHandle> {
        // The slot is looked up as an access does it, so that the optimiser can share the work with the
        // caller's.
        loop {
            if let Some(pending) = NonZeroU64::new(bookmark.pending)
                && let slot = bookmark.row.id.slot(pending.trailing_zeros())
                && let Some(row) = self.table.row(slot.row()).filter(|row| bookmark.row.is(row, bookmark.kind))
            {
                bookmark.pending &= bookmark.pending - 1;
                if let Some(popcount) = self.types.quick_popcount()
                    && let Some(cell) = self.pool(row).cell_with_any(slot.in_row(), Some(popcount))
                    && let State::Home { generation } = cell.word().state()
                {
                    return Some(AnyHandle::new(slot, generation));
                }
                cold();
                match self.scan_slot(slot, bookmark.kind) {
                    Some((handle, _)) => return Some(handle),
                    None => continue,
                }
            }
            cold();
            // The slow path gets a copy, so that the caller's bookmark can stay in registers.
            let mut copy = *bookmark;
            let has_more = self.leave_row(&mut copy);
            *bookmark = copy;
            if !has_more {
                return None;
            }
        }
    }

    /// Moves on from a row that is done or has closed. Returns false after the last.
    #[inline(never)]
    fn leave_row(&self, bookmark: &mut Bookmark) -> bool {
        if bookmark.row.serial < bookmark.end {
            let row = self.row_at(bookmark.row, bookmark.kind);
            self.enter(bookmark, row.map_or_else(|| self.successor(bookmark), |row| row.order().later));
        }
        bookmark.row.serial < bookmark.end
    }

    fn enter(&self, bookmark: &mut Bookmark, id: RowId) {
        bookmark.row = self.landmark(id);
        bookmark.pending =
            self.table.row(id).filter(|_| bookmark.row.serial < bookmark.end).map_or(0, Row::live);
        let Order { earlier, later, .. } = self.order_of(id);
        bookmark.neighbours = [later, earlier].map(|id| self.landmark(id));
        if let Some(next) = self.table.row(later).map(|row| self.pool(row)) {
            let bytes = ones(next.present()) * next.format().slot_bytes();
            next.prefetch_words();
            (0..bytes).step_by(64).for_each(|offset| prefetch(next.slots().as_ptr().wrapping_add(offset)));
        }
    }

    /// The first row after one that has closed. Only if both its neighbours have too does it search far.
    fn successor(&self, bookmark: &Bookmark) -> RowId {
        let kind = bookmark.kind.filter(|kind| usize::from(kind.number()) <= self.types.len());
        let neighbour = bookmark.neighbours.into_iter().find(|&row| self.row_at(row, kind).is_some());
        let mut id = neighbour
            .map(|row| row.id)
            .or(kind.map(|kind| self.types.get(kind).roster().first))
            .unwrap_or(RowId::NONE);
        while self.order_of(id).serial <= bookmark.row.serial {
            id = self.order_of(id).later;
        }
        id
    }

    fn landmark(&self, id: RowId) -> Landmark {
        Landmark { id, serial: self.order_of(id).serial }
    }

    fn order_of(&self, id: RowId) -> Order {
        self.table.row(id).map_or(Order::NONE, |row| *row.order())
    }

    fn row_at(&self, landmark: Landmark, kind: Option<Kind>) -> Option<&Row> {
        self.table.row(landmark.id).filter(|row| landmark.is(row, kind))
    }
}
