//! Goes through the objects of one type: its rows in the order in which they were opened, and each row's
//! slots from the lowest up.

use super::Store;
use crate::hint::{cold, ones, prefetch};
use crate::pools::{Cell, Header, State};
use crate::reference::{AnyHandle, RowId, SlotId};
use crate::table::Row;
use crate::types::{Items, Kind, TypeInfo};

/// Objects that are at home side by side in one pool.
#[derive(Clone, Copy)]
pub(crate) struct Run<'store> {
    cell: Cell<'store>,
    left: usize,
    row: RowId,
    slots: u64,
}

impl Run<'_> {
    pub(crate) const EMPTY: Self = Self { cell: Cell::DANGLING, left: 0, row: RowId::NONE, slots: 0 };

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.left
    }

    /// # Safety
    /// The run is not empty, and `info` is the type that is being scanned.
    #[inline(always)]
    pub(crate) unsafe fn pop(&mut self, info: &TypeInfo) -> (AnyHandle, Items) {
        // SAFETY: the caller's promise, and LIVE. A sized type's slots are of its size.
        unsafe {
            let cell = if info.is_array { self.cell } else { self.cell.with_slot_bytes(info.item_bytes) };
            let slot = self.row.slot(self.slots.trailing_zeros() % u64::BITS);
            (self.cell, self.left, self.slots) =
                (cell.next(), self.left - 1, self.slots & self.slots.wrapping_sub(1));
            (AnyHandle::new(slot, cell.generation(info)), cell.items(info))
        }
    }
}

pub(crate) enum Piece<'store> {
    /// It is not empty.
    Run(Run<'store>),
    One(AnyHandle, Items),
}

/// The objects of one type that are not leased. None comes twice.
pub(crate) struct Scan<'store> {
    store: &'store Store,
    kind: Option<Kind>,
    id: RowId,
    row: &'store Row,
    /// The slots of that row that are yet to come.
    pending: u64,
    next: RowId,
}

impl<'store> Scan<'store> {
    #[inline(always)]
    pub(crate) fn next_piece(&mut self) -> Option<Piece<'store>> {
        let store = self.store;
        loop {
            while self.pending == 0 {
                (self.row, self.id) = (store.table.row(self.next)?, self.next);
                (self.pending, self.next) = (self.row.live(), store.pool(self.row).header().next);
                if let Some(next) = store.table.row(self.next) {
                    let slots = store.pool(next).slots().as_ptr();
                    [-32, 32, 96].into_iter().for_each(|offset| prefetch(slots.wrapping_offset(offset)));
                }
            }
            let (pool, first) = (store.pool(self.row), self.pending.trailing_zeros());
            if pool.has_strays() {
                cold();
                self.pending &= self.pending - 1;
                match store.scan_slot(self.id.slot(first), self.kind) {
                    Some((handle, items)) => return Some(Piece::One(handle, items)),
                    None => continue,
                }
            }
            let dead_ahead = pool.present() & !self.row.live() & u64::MAX << first;
            let slots = self.pending & dead_ahead.wrapping_sub(1) & !dead_ahead;
            self.pending &= !slots;
            return Some(Piece::Run(Run { cell: pool.cell(first)?, left: ones(slots), row: self.id, slots }));
        }
    }
}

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
    /// The row in hand, and its slots that are yet to come.
    row: Landmark,
    pending: u64,
    /// The rows on either side of it, by which the place is found again if it closes.
    neighbours: [Landmark; 2],
    /// Rows from this serial number on are younger than the bookmark.
    end: u64,
}

impl Store {
    #[inline]
    pub(crate) fn scan(&self, info: &TypeInfo) -> Scan<'_> {
        let kind = self.types.find(info.id);
        let next = kind.map_or(RowId::NONE, |kind| self.types.get(kind).roster().first);
        Scan { store: self, kind, id: RowId::NONE, row: &Row::NONE, pending: 0, next }
    }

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
    pub(crate) fn advance(&self, bookmark: &mut Bookmark, info: &TypeInfo) -> Option<AnyHandle> {
        if let Some(row) = self.row_at(bookmark.row, bookmark.kind)
            && let Some(pending) = core::num::NonZeroU64::new(row.live() & bookmark.pending)
            && !row.pool().has_strays()
        {
            let slot = pending.trailing_zeros();
            bookmark.pending = !1 << slot;
            return Some(AnyHandle::new(
                bookmark.row.id.slot(slot),
                self.pool(row).cell(slot)?.generation(info),
            ));
        }
        self.advance_slowly(bookmark)
    }

    #[inline(never)]
    fn advance_slowly(&self, bookmark: &mut Bookmark) -> Option<AnyHandle> {
        while bookmark.row.serial < bookmark.end {
            let Some(row) = self.row_at(bookmark.row, bookmark.kind) else {
                self.enter(bookmark, self.successor(bookmark));
                continue;
            };
            while let Some(pending) = core::num::NonZeroU64::new(row.live() & bookmark.pending) {
                bookmark.pending = !1 << pending.trailing_zeros();
                if let Some((handle, _)) =
                    self.scan_slot(bookmark.row.id.slot(pending.trailing_zeros()), bookmark.kind)
                {
                    return Some(handle);
                }
            }
            self.enter(bookmark, self.pool(row).header().next);
        }
        None
    }

    fn enter(&self, bookmark: &mut Bookmark, id: RowId) {
        bookmark.row = self.landmark(id);
        bookmark.pending = if bookmark.row.serial < bookmark.end { u64::MAX } else { 0 };
        if let Some(header) = self.header_of(id) {
            bookmark.neighbours = [header.next, header.previous].map(|id| self.landmark(id));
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
        while let Some(header) = self.header_of(id).filter(|header| header.serial <= bookmark.row.serial) {
            id = header.next;
        }
        id
    }

    fn landmark(&self, id: RowId) -> Landmark {
        Landmark { id, serial: self.header_of(id).map_or(u64::MAX, |header| header.serial) }
    }

    fn header_of(&self, id: RowId) -> Option<Header> {
        self.table.row(id).filter(|row| row.kind().is_some()).map(|row| *self.pool(row).header())
    }

    #[inline(always)]
    fn row_at(&self, landmark: Landmark, kind: Option<Kind>) -> Option<&Row> {
        let row = self.table.row(landmark.id)?;
        (row.kind()? == kind? && self.pool(row).header().serial == landmark.serial).then_some(row)
    }

    /// The object of this type that a live slot holds or stands for, unless it is leased.
    #[inline(never)]
    fn scan_slot(&self, slot: SlotId, kind: Option<Kind>) -> Option<(AnyHandle, Items)> {
        let found = self.at(slot).or_else(|| self.at(self.lodger_of(slot)?.slot()))?;
        (Some(found.kind()) == kind && !found.is_lent()).then_some((found.handle(), found.site.items))
    }

    /// The handle that a slot holds, if it is a proxy.
    pub(super) fn lodger_of(&self, slot: SlotId) -> Option<AnyHandle> {
        let cell = self.pool(self.table.row(slot.row())?).cell(slot.in_row())?;
        // SAFETY: LIVE.
        (cell.word().state() == State::Proxy).then(|| unsafe { cell.slot().cast().read() })
    }
}
