//! Knows which rows and bodies are still as some snapshot has them.
//!
//! A stamp names one state of a row's pool or of a body, for the whole life of a store. A snapshot gives one to
//! whatever has none, a write takes it away, and a restore brings it back with the contents. So any number
//! of snapshots can each tell what differs from them, also after time has been turned back.
//!
//! Births and deaths cost nothing here. Each birth takes a generation, and any other death a live slot, so
//! a row that still has the same of both has seen neither.
//!
//! STAMPED: whatever else changes an object, its group, its capacity or its slot's word is noted as a write.
//! The places in links do not count, and nor do lifetimes, which every snapshot and restore copies.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::contents::Contents;
use super::install::Change;
use super::position;
use crate::reference::{AnyHandle, RowId, SLOTS, SlotId, slots_in};
use crate::store::Store;
use crate::table::{Row, RowState};
use crate::types::TypeInfo;

#[derive(Clone, Copy)]
pub(super) struct Stamp(u64);

impl Stamp {
    pub(super) const NONE: Self = Self(0);

    /// Whether both name one state.
    #[inline]
    pub(super) fn matches(self, other: Self) -> bool {
        self.0 == other.0 && self.is_some()
    }

    #[inline]
    pub(super) fn is_some(self) -> bool {
        self.0 != 0
    }
}

/// Tells one store from every other, even from one with the same id.
#[derive(Clone, Default)]
pub(super) struct Origin(Arc<()>);

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

struct RowStamps {
    /// The slots that have been written since the stamps were given.
    written: u64,
    /// The row as it was then.
    state: RowState,
    /// Stands for the bodies too.
    whole: Stamp,
    /// None, or one for each slot, with the generation of the object that it was given to.
    bodies: Vec<(Stamp, u32)>,
}

/// The memory that one restore leaves to the next.
#[derive(Default)]
pub(super) struct Scratch {
    pub(super) changes: Vec<Change>,
    /// They hold no objects.
    pub(super) spare: Vec<Contents>,
}

/// It allocates nothing before the first snapshot, and nothing between snapshots and restores.
#[derive(Default)]
pub(in crate::store) struct Journal {
    pub(super) origin: Option<Origin>,
    pub(super) scratch: Scratch,
    rows: Vec<RowStamps>,
    /// For each kind, whether all its objects may have been written.
    written_types: Vec<bool>,
    stamps_given: u64,
}

impl Journal {
    /// Whether there has been a snapshot.
    pub(in crate::store) fn is_kept(&self) -> bool {
        self.origin.is_some()
    }

    #[inline(always)]
    pub(in crate::store) fn note_write(&mut self, slot: SlotId) {
        if let Some(row) = self.rows.get_mut(slot.row().number() as usize) {
            row.written |= slot.bit();
        }
    }

    /// Whether a note of a write to the slot would add nothing.
    pub(in crate::store) fn has_noted(&self, slot: SlotId) -> bool {
        self.rows.get(slot.row().number() as usize).is_none_or(|row| row.written & slot.bit() != 0)
    }

    #[inline]
    pub(super) fn forget(&mut self, id: RowId) {
        if let Some(row) = self.rows.get_mut(id.number() as usize) {
            row.written = u64::MAX;
        }
    }

    /// Forgets the rows that fail `test`. Once time is turned back, a free row gives out old generations again.
    pub(super) fn retain(&mut self, test: impl Fn(RowId) -> bool) {
        (0..self.rows.len() as u32)
            .map(RowId::numbered)
            .filter(|&id| !test(id))
            .for_each(|id| self.forget(id));
    }

    #[inline]
    pub(super) fn of_row(&self, id: RowId, row: &Row) -> Stamp {
        let stamps =
            self.rows.get(id.number() as usize).filter(|it| it.written == 0 && it.state.matches(row));
        stamps.map_or(Stamp::NONE, |stamps| stamps.whole)
    }

    pub(super) fn of_body(&self, handle: AnyHandle) -> Stamp {
        let slot = handle.slot();
        let row = self.rows.get(slot.row().number() as usize).filter(|row| row.written & slot.bit() == 0);
        let body = row.and_then(|row| row.bodies.get(slot.in_row() as usize));
        body.filter(|&&(_, generation)| generation == handle.generation())
            .map_or(Stamp::NONE, |&(stamp, _)| stamp)
    }

    /// `stamp`, or a new one if that is none.
    #[inline]
    pub(super) fn or_new(&mut self, stamp: Stamp) -> Stamp {
        self.stamps_given += 1;
        if stamp.is_some() { stamp } else { Stamp(self.stamps_given) }
    }

    /// Notes that a row is now as `contents` are.
    #[inline]
    pub(super) fn record(&mut self, id: RowId, state: RowState, contents: &Contents) {
        let at = id.number() as usize;
        if self.rows.len() <= at {
            self.rows.resize_with(at + 1, || RowStamps {
                written: 0,
                state,
                whole: Stamp::NONE,
                bodies: Vec::new(),
            });
        }
        let row = &mut self.rows[at];
        (row.written, row.state, row.whole) = (0, state, contents.stamp);
        row.bodies.clear();
        for body in &contents.bodies {
            let handle = body.state.handle;
            row.bodies.resize(SLOTS, (Stamp::NONE, 0));
            row.bodies[handle.slot().in_row() as usize] = (body.stamp, handle.generation());
        }
    }
}

impl Store {
    /// Call before any row is recorded.
    pub(super) fn keep_journal(&mut self) -> Origin {
        let journal = &mut self.journal;
        journal.written_types.resize(journal.written_types.len().max(self.types.len()), false);
        let origin = journal.origin.get_or_insert_default().clone();
        self.update_barrier();
        origin
    }

    /// Notes that every object of a type may be written.
    #[inline]
    pub(in crate::store) fn note_written_type(&mut self, info: &TypeInfo) {
        if !self.journal.written_types.is_empty()
            && let Some(kind) = self.types.find(info.id)
            && let Some(is_written) = self.journal.written_types.get_mut(position(kind))
        {
            *is_written = true;
        }
    }

    /// Turns the notes about types into notes about slots. Call it before any stamp is read.
    pub(super) fn spread_written_types(&mut self) {
        if !self.journal.written_types.contains(&true) {
            return;
        }
        let is_written = |store: &Self, kind| store.journal.written_types.get(position(kind)) == Some(&true);
        for id in self.rows() {
            let Some((row, kind)) = self.table.row(id).and_then(|row| Some((row, row.kind()?))) else {
                continue;
            };
            if is_written(self, kind) {
                self.journal.forget(id);
            } else if self.totals.lodgers > 0 && row.pool().has_strays() {
                for slot in slots_in(row.live()).map(|slot| id.slot(slot)) {
                    if self.site(slot).is_some_and(|site| is_written(self, site.kind)) {
                        self.journal.note_write(slot);
                    }
                }
            }
        }
        self.journal.written_types.fill(false);
    }
}
