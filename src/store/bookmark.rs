//! Keeps a position among the objects of one type while rows come and go.

use core::num::NonZeroU64;

use super::Store;
use crate::hint::cold;
use crate::pools::{Order, State};
use crate::reference::{AnyHandle, RowId, SlotId};
use crate::table::Row;
use crate::types::{Kind, Roster, TypeInfo};

/// No table reaches this epoch.
const NEVER: u64 = u64::MAX;

/// A row of some type, at a time when it had this serial number.
#[derive(Clone, Copy)]
struct Landmark {
    id: RowId,
    serial: u64,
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
    /// While the table is in this epoch, the row is still there and has no proxy. [`NEVER`] if it may have one.
    good_at: u64,
}

impl Bookmark {
    /// Passes the first of the `pending` slots.
    #[inline(always)]
    fn take(&mut self, pending: NonZeroU64) -> SlotId {
        self.pending = pending.get() & (pending.get() - 1);
        self.row.id.slot(pending.trailing_zeros())
    }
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
            good_at: NEVER,
        };
        self.enter(&mut bookmark, row.id);
        bookmark
    }

    /// The next object that is not leased. A bookmark of another store gives some objects of some type.
    #[inline(always)]
    pub(crate) fn advance(&self, bookmark: &mut Bookmark) -> Option<AnyHandle> {
        loop {
            let slot = match NonZeroU64::new(bookmark.pending) {
                Some(pending) if bookmark.good_at == self.table.epoch() => bookmark.take(pending),
                _ => {
                    cold();
                    // The slow path gets a copy, so that the caller's bookmark can stay in registers.
                    let mut copy = *bookmark;
                    let slot = self.next_slot_slowly(&mut copy);
                    *bookmark = copy;
                    slot?
                }
            };
            // The handle is put together last, so that the caller's access need not wait for its generation.
            let Some(row) = self.table.row(slot.row()) else { continue };
            let cell = self
                .types
                .quick_popcount()
                .and_then(|it| self.pool(row).cell_with_any(slot.in_row(), Some(it)));
            let generation = match cell.map(|cell| cell.word().state()) {
                Some(State::Home { generation }) => generation,
                _ => match self.generation_slowly(slot, bookmark.kind) {
                    Some(generation) => generation,
                    None => continue,
                },
            };
            return Some(AnyHandle::new(slot, generation));
        }
    }

    #[cold]
    #[inline(never)]
    fn generation_slowly(&self, slot: SlotId, kind: Option<Kind>) -> Option<u32> {
        let (handle, _) = self.scan_slot(slot, kind)?;
        (handle.slot() == slot).then(|| handle.generation())
    }

    /// The next slot that may hold an object of the type. For a proxy, that is its lodger's.
    #[inline(never)]
    fn next_slot_slowly(&self, bookmark: &mut Bookmark) -> Option<SlotId> {
        while bookmark.row.serial < bookmark.end {
            let Some(row) = self.row_at(bookmark.row, bookmark.kind) else {
                self.enter(bookmark, self.successor(bookmark));
                continue;
            };
            let Some(pending) = NonZeroU64::new(bookmark.pending) else {
                self.enter(bookmark, self.order(row).later);
                continue;
            };
            let slot = bookmark.take(pending);
            if self.totals.lodgers > 0 && row.pool().format().is_large() {
                bookmark.good_at = NEVER;
                return Some(self.lodger_of(slot).map_or(slot, AnyHandle::slot));
            }
            bookmark.good_at = self.table.epoch();
            return Some(slot);
        }
        None
    }

    fn enter(&self, bookmark: &mut Bookmark, id: RowId) {
        bookmark.row = self.landmark(id);
        bookmark.pending =
            self.table.row(id).filter(|_| bookmark.row.serial < bookmark.end).map_or(0, Row::live);
        let Order { earlier, later, .. } = self.order_of(id);
        bookmark.neighbours = [later, earlier].map(|id| self.landmark(id));
        if let Some(next) = self.table.row(later).map(|row| self.pool(row)) {
            next.prefetch_all();
        }
    }

    /// The first row after one that has closed.
    fn successor(&self, bookmark: &Bookmark) -> RowId {
        let kind = bookmark.kind.filter(|kind| usize::from(kind.number()) <= self.types.len());
        let neighbour = bookmark.neighbours.into_iter().find(|&row| self.row_at(row, kind).is_some());
        let roster = kind.map_or(&Roster::EMPTY, |kind| self.types.get(kind).roster());
        let mut id = match (neighbour, roster.beside_last_closed) {
            (Some(neighbour), _) => neighbour.id,
            (None, RowId::NONE) => roster.first,
            (None, nearby) => nearby,
        };
        let is_passed = |id| self.order_of(id).serial <= bookmark.row.serial;
        while self.order_of(id).earlier != RowId::NONE && !is_passed(self.order_of(id).earlier) {
            id = self.order_of(id).earlier;
        }
        while is_passed(id) {
            id = self.order_of(id).later;
        }
        id
    }

    fn landmark(&self, id: RowId) -> Landmark {
        Landmark { id, serial: self.order_of(id).serial }
    }

    fn order_of(&self, id: RowId) -> Order {
        self.table.row(id).filter(|row| row.kind().is_some()).map_or(Order::NONE, |row| self.order(row))
    }

    fn row_at(&self, landmark: Landmark, kind: Option<Kind>) -> Option<&Row> {
        let row = self.table.row(landmark.id)?;
        (row.kind()? == kind? && self.order(row).serial == landmark.serial).then_some(row)
    }
}
