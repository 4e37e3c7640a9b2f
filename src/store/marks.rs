//! What walks and collections note about objects. None of it needs memory of its own.
//!
//! An object is *marked* once it has been reached, and *grey* while it has yet to be looked inside. A pool
//! has one grey bit for each two slots, so a body also says for itself whether it has been scanned. During a
//! sweep, the unmarked objects that are going to die are *condemned*, and no handle finds them.

use core::ops::Range;

use super::blocks::Role;
use super::{Found, Lifetimes, Store};
use crate::pools::Shape;
use crate::reference::{AnyHandle, RowId, SlotId, slots_in};
use crate::reflect::{Holds, ReferenceKind};
use crate::types::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Idle,
    Marking,
    Sweeping,
}

pub(super) struct Marks {
    pub(super) stage: Stage,
    /// The last few types whose marked objects have all been made grey since the last step.
    written: [Option<Kind>; 8],
    /// The row that the sweep has got to, and its slots that are yet to come.
    pub(super) sweep: (RowId, u64),
    /// How many types it has begun.
    pub(super) swept_kinds: u16,
}

impl Marks {
    pub(super) const NEW: Self =
        Self { stage: Stage::Idle, written: [None; 8], sweep: (RowId::NONE, 0), swept_kinds: 0 };

    pub(super) fn is_first_write_to(&mut self, kind: Kind) -> bool {
        self.written[usize::from(kind.number()) % 8].replace(kind) != Some(kind)
    }

    pub(super) fn forget_writes(&mut self) {
        self.written = Self::NEW.written;
    }
}

impl Store {
    #[inline]
    pub(crate) fn stage(&self) -> Stage {
        self.marks.stage
    }

    /// Turns on what the stage needs of the paths that the program takes between steps.
    pub(crate) fn enter_stage(&mut self, stage: Stage) {
        self.marks = Marks { stage, ..Marks::NEW };
        self.set_group(self.group());
        self.update_barrier();
        self.update_fast_paths();
    }

    #[inline(always)]
    pub(super) fn is_sweeping(&self) -> bool {
        self.marks.stage == Stage::Sweeping
    }

    /// Every row that the table has reached. It does not borrow the store.
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = RowId> + use<> {
        (0..self.table.end()).map(RowId::numbered)
    }

    /// `None` for a free row.
    #[inline]
    pub(crate) fn lifetimes_of(&self, id: RowId) -> Option<Lifetimes> {
        self.table.row(id).filter(|row| row.kind().is_some()).map(|row| self.lifetimes(row))
    }

    /// The objects of a row that only the program can free.
    #[inline]
    pub(crate) fn manual_slots(&self, id: RowId) -> u64 {
        let row = if self.starts_managed { None } else { self.lifetimes_of(id) };
        row.map_or(0, |row| row.live & !row.managed & !row.counted)
    }

    /// Whether a row may have an object whose type passes `test`.
    #[inline]
    pub(crate) fn may_hold(&self, id: RowId, test: impl FnOnce(Holds) -> bool) -> bool {
        let Some((row, kind)) = self.table.row(id).and_then(|row| Some((row, row.kind()?))) else {
            return false;
        };
        row.pool().has_strays() && self.totals.lodgers > 0 || test(self.types.get(kind).holds())
    }

    /// Whether a row may have an object that holds a `Strong`. One that needs no drop has none to give up.
    pub(crate) fn may_hold_owners(&self, id: RowId) -> bool {
        let may_lodge = || self.totals.lodgers > 0 && self.row(id).pool().has_strays();
        let needs_drop = |kind| may_lodge() || self.types.get(kind).info().needs_drop();
        self.may_hold(id, |holds| holds.contains(ReferenceKind::Strong))
            && self.row(id).kind().is_some_and(needs_drop)
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self, slot: SlotId) -> bool {
        self.table.row(slot.row()).is_some_and(|row| row.marked() & slot.bit() != 0)
    }

    #[inline]
    pub(crate) fn unmark(&mut self, id: RowId) {
        self.table.row_mut(id).into_iter().for_each(|mut row| row.set_marked(0));
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, id: RowId, slots: u64) {
        if let Some(mut row) = self.table.row_mut(id) {
            row.set_marked(row.marked() | slots & row.live());
        }
    }

    /// Marks objects, and makes them grey unless they hold no references.
    pub(crate) fn shade(&mut self, id: RowId, slots: u64) {
        self.mark(id, slots);
        if slots == 0 || !self.may_hold(id, Holds::references) {
            return;
        }
        self.pool_mut(id).header_mut().grey |= (slots | slots >> 32) as u32;
        self.table.note_grey(id);
        for slot in slots_in(if self.row(id).pool().has_strays() { slots } else { 0 }) {
            self.set_scanned(id.slot(slot), false);
        }
    }

    /// Moves a lap of the grey rows on by a row or a page, and returns any slots there that may be grey.
    /// They no longer are.
    #[inline]
    pub(super) fn take_grey(&mut self, lap: &mut Range<u32>) -> (RowId, u64) {
        if Range::is_empty(lap) {
            *lap = self.table.start_lap();
        }
        let Some(id) = self.table.take_grey(lap).filter(|&id| self.lifetimes_of(id).is_some()) else {
            return (RowId::NONE, 0);
        };
        let grey = u64::from(core::mem::take(&mut self.pool_mut(id).header_mut().grey));
        (id, (grey | grey << 32) & self.row(id).marked())
    }

    /// Whether the object in a slot has a body that had been scanned. It must hold references to have one.
    pub(super) fn set_scanned(&mut self, slot: SlotId, is_scanned: bool) -> bool {
        let away = self.at(slot).filter(|found| found.holds().references()).and_then(|found| found.site.away);
        away.is_some_and(|away| {
            // SAFETY: LIVE, and the store is borrowed mutably. The flag is no part of the body's layout.
            let shape: &mut Shape = unsafe { &mut (*away.label.as_ptr()).shape };
            shape.set_scanned(is_scanned)
        })
    }

    /// Marks the objects that are leased, which hold no references.
    pub(crate) fn mark_leased(&mut self) {
        let mut next = self.counts.loan_after(None);
        while let Some(id) = next {
            next = self.counts.loan_after(Some(id));
            let block = self.counts.loan(id).block.filter(|_| self.counts.loan_count(id).owners() > 0);
            // SAFETY: TAGGED: a loan's block is used until the loan is settled.
            if let Some(Role::Body(slot)) = block.and_then(|block| unsafe { self.role(block) }) {
                self.mark(slot.row(), slot.bit());
            }
        }
    }

    /// Whether the sweep frees the object of this type that is in a slot.
    #[inline(never)]
    fn is_swept_away(&self, slot: SlotId, kind: Kind) -> bool {
        // A counted object that holds no references and is not managed lives for as long as it is owned.
        !self.is_marked(slot) && (self.is_managed(slot) || self.types.get(kind).holds().references())
    }

    pub(crate) fn has_counts(&self) -> bool {
        self.counts.any_open()
    }

    /// The object that a visitor was shown, perhaps by its short handle.
    #[inline]
    pub(crate) fn target(&self, shown: AnyHandle) -> Option<Found<&Self>> {
        self.at(shown.slot())
            .filter(|found| shown.stands_for(found.handle().generation()) && !found.is_condemned())
    }
}

impl Found<&Store> {
    /// A reference that this object has shown, as a whole handle if its target is alive.
    pub(crate) fn widen(&self, shown: AnyHandle) -> AnyHandle {
        self.store.target(shown).map_or(shown, |target| target.handle())
    }

    #[inline(always)]
    pub(crate) fn is_condemned(&self) -> bool {
        self.store.is_sweeping() && self.store.is_swept_away(self.site.slot(), self.site.kind)
    }
}
