//! Keeps a position among the objects of one type while rows come and go.

use core::num::NonZeroU64;

use super::Store;
use crate::hint::{cold, ones, prefetch};
use crate::pools::{Header, State};
use crate::reference::{AnyHandle, RowId};
use crate::table::Row;
use crate::types::{Kind, TypeInfo};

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
        // The slot follows from the bookmark alone, so the caller's access need not wait for these checks.
        if let Some(pending) = NonZeroU64::new(bookmark.pending)
            && !self.is_sweeping()
            && let Some(row) = self.row_at(bookmark.row, bookmark.kind)
            && let Some(cell) = self.pool(row).cell(pending.trailing_zeros())
            && let State::Home { generation } = cell.word().state()
        {
            bookmark.pending &= bookmark.pending - 1;
            return Some(AnyHandle::new(bookmark.row.id.slot(pending.trailing_zeros()), generation));
        }
        cold();
        // The slow path gets a copy, so that the caller's bookmark can stay in registers.
        let mut copy = *bookmark;
        let handle = self.advance_slowly(&mut copy);
        *bookmark = copy;
        handle
    }

    #[inline(never)]
    fn advance_slowly(&self, bookmark: &mut Bookmark) -> Option<AnyHandle> {
        while bookmark.row.serial < bookmark.end {
            let Some(row) = self.row_at(bookmark.row, bookmark.kind) else {
                self.enter(bookmark, self.successor(bookmark));
                continue;
            };
            while let Some(pending) = NonZeroU64::new(row.live() & bookmark.pending) {
                bookmark.pending &= !1 << pending.trailing_zeros();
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
        bookmark.pending =
            self.table.row(id).filter(|_| bookmark.row.serial < bookmark.end).map_or(0, Row::live);
        if let Some(header) = self.header_of(id) {
            bookmark.neighbours = [header.next, header.previous].map(|id| self.landmark(id));
            if let Some(next) = self.table.row(header.next).map(|row| self.pool(row)) {
                let bytes = ones(next.present()) * next.format().slot_bytes();
                next.prefetch_words();
                (0..bytes)
                    .step_by(64)
                    .for_each(|offset| prefetch(next.slots().as_ptr().wrapping_add(offset)));
            }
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
}
