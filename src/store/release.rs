//! Drops objects and takes back their slots and bodies: one at a time, or a row at a time.

use core::mem::ManuallyDrop;

use super::found::Away;
use super::groups::charge;
use super::order::RowsOfType;
use super::usage::Totals;
use super::{Found, Lifetimes, Store};
use crate::error::Error;
use crate::hint::ones;
use crate::memory::poison;
use crate::pools::{Cell, Format, State, View, Word};
use crate::reference::{AnyHandle, RowId, SlotId, slots_in};
use crate::reflect::Object;
use crate::table::{Row, RowMut};
use crate::types::{Items, Kind, Roster, Shelf, TypeInfo};

impl Store {
    /// Drops an object that is neither counted nor leased.
    #[inline(always)]
    pub(crate) fn free(&mut self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Result<(), Error> {
        if let Some(info) = expected
            // SAFETY: LIVE held until now, and this is the last use of the items.
            && self.release_quickly(handle, info, |items| unsafe { info.drop(items) }).is_some()
        {
            return Ok(());
        }
        self.free_slowly(handle, expected)
    }

    #[cold]
    #[inline(never)]
    fn free_slowly(&mut self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Result<(), Error> {
        let kind = self.table.row(handle.slot().row()).and_then(Row::kind);
        if let Some(info) = expected.or_else(|| Some(self.types.get(kind?).info()))
            && (self.release_body_quickly(handle, info).is_some()
                || self.types.is(kind, info.id) && !self.is_sweeping() && self.release_home(handle))
        {
            return Ok(());
        }
        self.reach_uncounted(handle, expected)?.release();
        Ok(())
    }

    /// Frees an object of its row's type, which needs no drop, from a body that is not leased.
    #[inline(always)]
    fn release_body_quickly(&mut self, handle: AnyHandle, info: &TypeInfo) -> Option<()> {
        let base = self.base;
        let mut slot = self.plain_slot(handle.slot(), info, false).filter(|_| !info.needs_drop())?;
        // SAFETY: the word names the block.
        let (away, generation) =
            unsafe { Away::labelled(base, &slot.row, slot.cell, slot.cell.word().body()?) };
        if generation != handle.generation() || away.body.lodging().is_some() || slot.would_close_row() {
            return None;
        }
        let (cell, bytes) = (slot.cell, away.body.items().len * info.item_bytes);
        // SAFETY: the object needs no drop and has no count, and only its slot refers to its body.
        unsafe {
            slot.row.pool_mut().set_word_of(cell, Word::DEAD);
            slot.free(bytes);
            poison::vacate(cell.slot(), cell.slot_bytes());
            self.close_arrays();
            self.free_body(away.block, away.body.shape());
        }
        Some(())
    }

    /// Moves out an object that is neither counted nor leased.
    #[inline]
    pub(crate) fn take<T: Object>(&mut self, handle: AnyHandle) -> Result<T, Error> {
        // SAFETY: LIVE puts a `T` there, and the store forgets it.
        let read = |items: Items| unsafe { items.typed::<T>().read() };
        self.release_quickly(handle, TypeInfo::of::<T>(), read).map(Ok).unwrap_or_else(|| {
            let found = self.reach_uncounted(handle, Some(TypeInfo::of::<T>()))?;
            let value = read(found.site.items);
            found.forget();
            Ok(value)
        })
    }

    /// Frees the objects of `group` that are not counted. Returns how many.
    pub(crate) fn release_group(&mut self, group: u16) -> usize {
        self.release_where(|store, row| {
            let Lifetimes { managed, counted, marked, .. } = store.lifetimes(row);
            let condemned = if store.is_sweeping() { managed & !marked } else { 0 };
            store.members(row, group) & !counted & !condemned
        })
    }

    /// Frees every object, and the rows that were kept for their types.
    pub(crate) fn clear(&mut self) {
        self.release_where(|_, row| row.live());
        self.reclaim();
        self.close_spare_rows();
    }

    /// Goes through each type's rows in their own order, so that the type's future follows from its own past.
    fn release_where(&mut self, select: impl Fn(&Self, &Row) -> u64) -> usize {
        // Each header names the next, so the walk would wait for one after the other.
        for row in self.rows().filter_map(|id| self.table.row(id)).filter(|row| row.kind().is_some()) {
            self.pool(row).prefetch_headers();
        }
        let mut released = 0;
        for kind in self.types.kinds() {
            let mut rows = RowsOfType::of(self.types.get(kind).roster());
            while let Some((id, row)) = rows.next(self) {
                let slots = select(self, &row) & row.live();
                if slots != 0 {
                    released += self.release_in_row(id, slots);
                }
            }
        }
        released
    }

    pub(super) fn release_in_row(&mut self, id: RowId, slots: u64) -> usize {
        let row = self.row(id);
        if !row.pool().has_strays() && !self.is_observed() && self.lifetimes(row).counted & slots == 0 {
            // SAFETY: with no strays, each live slot is its object's home.
            unsafe { self.release_homes(id, slots) };
            return ones(slots);
        }
        let mut released = 0;
        for slot in slots_in(slots) {
            if let Some(found) = self.at_mut(id.slot(slot)) {
                released += 1;
                found.release();
            }
        }
        released
    }

    /// Drops an object if it is at home and not counted.
    #[inline]
    fn release_home(&mut self, handle: AnyHandle) -> bool {
        let slot = handle.slot();
        let Some(row) = self.table.row(slot.row()) else { return false };
        let cell = self.pool(row).cell(slot.in_row());
        let is_home = |cell: Cell<'_>| cell.word().state() == State::Home { generation: handle.generation() };
        let may_go = cell.is_some_and(is_home) && !self.is_observed() && self.count_of(slot).is_none();
        if may_go {
            if row.live() == slot.bit() {
                // Objects tend to go in the order in which they came.
                self.prefetch_row_after(self.order(row).later);
            }
            // SAFETY: that has just been checked.
            unsafe { self.release_homes(slot.row(), slot.bit()) };
        }
        may_go
    }

    /// Drops the objects in some slots of a row, the lowest first, and then frees those slots at once.
    ///
    /// # Safety
    /// There is at least one, and each is the home of an object that is not counted.
    #[inline]
    pub(super) unsafe fn release_homes(&mut self, id: RowId, slots: u64) {
        /// Frees the slots whose objects have been dropped, also if the last `Drop` has panicked.
        struct Dropped<'store> {
            store: &'store mut Store,
            id: RowId,
            kind: Kind,
            slots: u64,
            bytes: usize,
        }

        impl Drop for Dropped<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                let (store, objects) = (&mut *self.store, ones(self.slots));
                store.totals.remove_objects(objects, self.bytes);
                store.types.ledger(self.kind).roster.objects -= objects;
                if store.row(self.id).pool().has_cap() {
                    let charge = charge(store.row(self.id).pool().format().slot_bytes(), 0);
                    slots_in(self.slots).for_each(|slot| store.recharge(self.id.slot(slot), charge, 0));
                }
                // SAFETY: the objects are gone, and have neither body nor count.
                unsafe { store.free_slots(self.id, self.slots) };
            }
        }

        let kind = self.row(id).kind().expect("the row is in use");
        let (info, pool) = (self.types.get(kind).info(), *self.row(id).pool());
        // SAFETY: the pool is of this arena, and does not change until the guard goes.
        let pool = unsafe { View::new(&pool, self.base) };
        let mut dropped = Dropped { store: self, id, kind, slots: 0, bytes: 0 };
        if !info.is_array && !info.needs_drop() {
            (dropped.slots, dropped.bytes) = (slots, ones(slots) * info.item_bytes);
            return;
        }
        for (slot, cell) in slots_in(slots).filter_map(|slot| Some((slot, pool.cell(slot)?))) {
            // SAFETY: LIVE held until now, and this is the last use of the items.
            unsafe {
                let items = cell.items(info);
                dropped.slots |= 1 << slot;
                dropped.bytes += items.len * info.item_bytes;
                info.drop(items);
            }
        }
    }

    /// Takes back an object of type `info` that is at home in a plain pool, unless that closes its row. Then
    /// shows its items to `last_use`.
    #[inline(always)]
    fn release_quickly<R>(
        &mut self,
        handle: AnyHandle,
        info: &TypeInfo,
        last_use: impl FnOnce(Items) -> R,
    ) -> Option<R> {
        let slot = self.plain_slot(handle.slot(), info, true)?;
        let cell = slot.cell;
        if cell.generation(info) != handle.generation() || slot.would_close_row() {
            return None;
        }
        // SAFETY: LIVE. A dead slot keeps its bytes, so the items are still there for `last_use`.
        unsafe {
            let items = cell.items(info);
            slot.free(items.len * info.item_bytes);
            cell.set_word(Word::DEAD);
            let outcome = last_use(items);
            poison::vacate(cell.slot(), cell.slot_bytes());
            Some(outcome)
        }
    }

    /// A present slot of a plain pool of the type `info`, unless the fast paths are off. A caller that goes on
    /// only if the object `is_at_home` gets a format that is mostly constant.
    #[inline(always)]
    fn plain_slot(&mut self, slot: SlotId, info: &TypeInfo, is_at_home: bool) -> Option<PlainSlot<'_>> {
        let (ledger, popcount) = self.types.quick_ledger(info)?;
        let row = self.table.row_of_kind(slot.row(), ledger.kind)?;
        if !row.pool().is_plain() {
            return None;
        }
        let format = match is_at_home {
            true if info.is_array => Format::with_slots(info, row.pool().format().slot_bytes()),
            true => Format::with_slots(info, info.item_bytes),
            false => row.pool().format(),
        };
        // SAFETY: the pool is of this arena, and an object is at home only in a slot of that size. A type has a
        // shelf for each of its formats, and for a large pool this names one of them too.
        let (cell, shelf) = unsafe {
            let pool = View::new(row.pool(), self.base);
            let cell = pool.cell_of_size(slot.in_row(), format.slot_bytes(), popcount)?.detach();
            (cell, ledger.shelves.get_unchecked_mut(format.shelf(info)))
        };
        let others = popcount.of(row.live()).wrapping_sub(1);
        Some(PlainSlot {
            row,
            shelf,
            roster: ledger.roster,
            totals: &mut self.totals,
            slot,
            cell,
            format,
            others,
        })
    }
}

/// A slot whose pool is plain, and all that freeing it changes.
struct PlainSlot<'store> {
    row: RowMut<'store>,
    shelf: &'store mut Shelf,
    roster: &'store mut Roster,
    totals: &'store mut Totals,
    slot: SlotId,
    cell: Cell<'static>,
    format: Format,
    /// How many other slots of the row are live, if this one is.
    others: usize,
}

impl PlainSlot<'_> {
    #[inline(always)]
    fn would_close_row(&self) -> bool {
        self.others == 0 && self.shelf.spare != self.slot.row()
    }

    /// Frees the slot of an object of so many `bytes`. The caller makes its word dead.
    ///
    /// # Safety
    /// It has an object of its row's type, which the caller gives up, and that does not close the row.
    #[inline(always)]
    unsafe fn free(mut self, bytes: usize) {
        // SAFETY: only the table changes shelves.
        unsafe { self.row.free_slots(self.slot.bit(), self.shelf) };
        self.totals.packed_bytes -= self.format.growth_after(self.others);
        self.totals.remove_objects(1, bytes);
        self.roster.objects -= 1;
    }
}

/// Takes an object out of the store when it goes, even if the object's `Drop` has panicked. That `Drop`
/// cannot reach the store, which is borrowed, so nobody sees LIVE broken in between.
struct Departure<'store>(ManuallyDrop<Found<&'store mut Store>>);

impl Drop for Departure<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it is taken only here.
        let Found { store, site } = unsafe { ManuallyDrop::take(&mut self.0) };
        store.totals.remove_objects(1, site.bytes());
        if let Some(away) = (Found { store: &mut *store, site }).leave_slot() {
            // SAFETY: TAGGED: only the slot referred to the body.
            unsafe { store.free_body(away.block, away.body.shape()) };
        }
    }
}

impl Found<&mut Store> {
    /// Drops the object, whatever holds it. Its owners go stale, and a lease delays the drop.
    #[inline]
    pub(crate) fn release(self) {
        match self.settle() {
            // SAFETY: LIVE held until now, and this is the last use of the items.
            Ok(found) => found.depart(|info, items| unsafe { info.drop(items) }),
            Err(lent) => lent.doom(),
        }
    }

    /// Takes back an object that is not leased, and does not drop it.
    pub(super) fn forget(self) {
        self.depart(|_, _| {});
    }

    #[inline]
    fn depart(self, last_use: impl FnOnce(&TypeInfo, Items)) {
        let site = self.site;
        assert!(site.loan.is_none());
        let mut departure = Departure(ManuallyDrop::new(self));
        departure.0.store.report_freed(site.slot());
        last_use(site.info, site.items);
    }

    /// Makes the object's handle stale and frees its slot, or leaves that hollow if its count is open.
    /// Returns its body, which nothing refers to any more.
    #[inline]
    pub(super) fn leave_slot(self) -> Option<Away> {
        let is_counted = self.count().is_some();
        let Self { store, site } = self;
        store.journal.note_write(site.slot());
        store.types.ledger(site.kind).roster.objects -= 1;
        store.recharge(site.slot(), store.charge_of(&site), 0);
        // SAFETY: the object is given up, and only it referred to its proxy.
        unsafe {
            if let Some(lodging) = site.away.and_then(|away| away.body.lodging()) {
                store.totals.lodgers -= 1;
                store.free_slots(lodging.proxy.row(), lodging.proxy.bit());
            }
            match is_counted {
                true => store.set_word(site.slot(), Word::HOLLOW),
                false => store.free_slots(site.slot().row(), site.slot().bit()),
            }
        }
        site.away
    }
}
