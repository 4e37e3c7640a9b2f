//! Makes objects counted or managed, and drops those whose last owner is gone.

use super::blocks::Role;
use super::{Found, Room, Store};
use crate::counts::{Counts, OpenCount};
use crate::error::Error;
use crate::hint::ones;
use crate::pools::{Format, Shape};
use crate::reference::{AnyHandle, Count, RowId, SlotId};
use crate::region::Block;
use crate::step::RELEASE;
use crate::types::{Items, Kind, TypeInfo};

/// What an error reports as requested when a count does not fit.
pub(super) const COUNT_BYTES: usize = Counts::RACK_BYTES;

/// An object that has left its slot, and is yet to be dropped.
#[derive(Clone, Copy)]
pub(super) struct Remains {
    pub(super) block: Block,
    pub(super) shape: Shape,
    pub(super) items: Items,
    pub(super) kind: Kind,
    pub(super) group: u16,
    /// Its lease was out when it was last looked at.
    pub(super) is_lent: bool,
    /// How many of its items have been dropped.
    pub(super) dropped: usize,
}

/// What one piece of reclaiming did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reclaimed {
    pub(crate) objects: usize,
    /// The size of the items of an array that had their `Drop` run.
    pub(crate) dropped_item_bytes: usize,
}

impl Store {
    /// Adds an owner to an object, and makes it counted if it was not.
    pub(crate) fn share(
        &mut self,
        handle: AnyHandle,
        info: &TypeInfo,
        room: &mut dyn Room,
    ) -> Result<Count, Error> {
        loop {
            let count = self.with_room(COUNT_BYTES, room, |store| {
                let found = store.find(handle, Some(info))?;
                if let Some(count) = found.count() {
                    return Ok(count.add_owner());
                }
                if !store.row(handle.slot().row()).pool().has_rack() {
                    store.hold_rack()?;
                }
                Ok(Some(store.open_count(handle.slot())))
            })?;
            match count {
                Some(count) => return Ok(count),
                // A managed object outlives its owners, but its old count has to close first.
                None if self.find(handle, None)?.is_managed() => _ = self.reclaim(),
                None => return Err(Error::Stale),
            }
        }
    }

    #[inline]
    pub(crate) fn manage(&mut self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Result<(), Error> {
        let row = expected.and_then(|info| self.home_row(handle, info));
        let is_plainly_there = row.is_some_and(|row| !row.pool().has_rack());
        if !is_plainly_there && self.find(handle, expected)?.count().is_some() {
            return Err(Error::Counted);
        }
        self.set_managed(handle.slot(), true);
        Ok(())
    }

    /// The count of a slot, if that is open.
    #[inline]
    pub(crate) fn count_of(&self, slot: SlotId) -> Option<OpenCount<'_>> {
        self.counts.get(self.pool(self.table.row(slot.row())?).rack()?, slot)
    }

    /// Whether [`Self::reclaim_next`] has anything to do.
    #[inline]
    pub(crate) fn has_queued(&self) -> bool {
        self.dying.is_some()
            || self.counts.has_released()
            || self.counts.has_returned()
            || self.has_parked_rows()
    }

    /// Whether any of that is, or may be, an object to drop.
    #[inline]
    pub(crate) fn has_objects_to_drop(&self) -> bool {
        self.dying.is_some()
            || self.counts.has_released()
            || (self.doomed_loans > 0 && self.counts.has_returned())
    }

    /// Drops every object whose last owner is gone. Returns how many.
    pub(crate) fn reclaim(&mut self) -> usize {
        core::iter::from_fn(|| self.reclaim_next(usize::MAX)).map(|piece| piece.objects).sum()
    }

    /// Closes one count that has reached zero or a run of them, or drops about `most_bytes` more of a long
    /// array. What is dropped can only add to the queue, so nothing recurses.
    #[inline]
    pub(crate) fn reclaim_next(&mut self, most_bytes: usize) -> Option<Reclaimed> {
        if self.dying.is_some() {
            return Some(self.drop_some_remains(most_bytes));
        }
        if self.close_a_parked_row() {
            return Some(Reclaimed::default());
        }
        let Some(id) = self.counts.next_released_row() else { return self.close_a_loan() };
        if let Some(objects) = self.reclaim_homes(id, most_bytes) {
            return Some(Reclaimed { objects, dropped_item_bytes: 0 });
        }
        let slot = self.close_a_released_count()?;
        let lifetimes = self.lifetimes(self.row(slot.row()));
        let Some(found) = self.at_mut(slot) else {
            // SAFETY: the slot is hollow, and its count has just closed.
            unsafe { self.free_slots(slot.row(), slot.bit()) };
            return Some(Reclaimed::default());
        };
        // A managed object outlives its owners, unless it is condemned.
        let is_kept = !found.store.is_sweeping() || lifetimes.marked & slot.bit() != 0;
        if lifetimes.managed & slot.bit() != 0 && is_kept {
            return Some(Reclaimed::default());
        }
        let dropped = found.release_in_pieces(most_bytes);
        Some(Reclaimed { objects: dropped.iter().len(), dropped_item_bytes: dropped.unwrap_or(0) })
    }

    /// Closes the next counts, which are of this row, if all its objects are at home. Those that need no drop
    /// go together, as far as they fit `most_bytes`. Returns how many objects it has freed.
    #[inline(always)]
    fn reclaim_homes(&mut self, id: RowId, most_bytes: usize) -> Option<usize> {
        let row = self.row(id);
        if row.pool().has_strays() || self.is_observed() || self.is_sweeping() {
            return None;
        }
        let (managed, needs_drop) = (self.managed(row), self.types.get(row.kind()?).info().needs_drop());
        let most = if needs_drop { 1 } else { (most_bytes / RELEASE).max(1) };
        let (closed, keeps_rack) = self.counts.close_released_run(most);
        if !keeps_rack {
            self.forget_rack(id);
        }
        // A managed object outlives its owners.
        let slots = closed & !managed;
        if slots != 0 {
            // SAFETY: with no strays, each live slot is its object's home. Their counts have closed.
            unsafe { self.release_homes(id, slots) };
        }
        Some(ones(slots))
    }

    fn forget_rack(&mut self, id: RowId) {
        self.pool_mut(id).set_rack(None);
        self.update_region_limit();
    }

    /// Returns the slot, which it leaves as it is.
    #[inline]
    pub(super) fn close_a_released_count(&mut self) -> Option<SlotId> {
        let (slot, keeps_rack) = self.counts.close_released()?;
        if !keeps_rack {
            self.forget_rack(slot.row());
        }
        Some(slot)
    }

    /// Drops some items of the dying object, and frees it after the last.
    pub(super) fn drop_some_remains(&mut self, most_bytes: usize) -> Reclaimed {
        let Some(remains) = self.dying else { return Reclaimed::default() };
        let info = self.types.get(remains.kind).info();
        let all = remains.items;
        let most = most_bytes.checked_div(info.item_bytes).unwrap_or(usize::MAX).max(1);
        let piece = all.part(remains.dropped..remains.dropped.saturating_add(most), info.item_bytes);
        // SAFETY: the items count as dropped first, so a panic drops none twice.
        unsafe {
            if piece.len == 0 {
                self.dying = None;
                self.totals.remove_objects(1, all.len * info.item_bytes);
                self.free_body(remains.block, remains.shape);
            } else {
                self.dying = Some(Remains { dropped: remains.dropped + piece.len, ..remains });
                info.drop(piece);
            }
        }
        Reclaimed { objects: 0, dropped_item_bytes: piece.len * info.item_bytes }
    }

    /// The objects that have left their slots and are yet to be dropped: the type, size and group of each.
    pub(crate) fn departing(&self) -> impl Iterator<Item = (Kind, &'static TypeInfo, usize, u16)> {
        self.remains().map(|remains| {
            let (info, bytes) = self.describe_remains(&remains);
            (remains.kind, info, bytes, remains.group)
        })
    }

    pub(super) fn remains(&self) -> impl Iterator<Item = Remains> {
        let loans =
            core::iter::successors(self.counts.loan_after(None), |&id| self.counts.loan_after(Some(id)));
        let doomed = loans.filter_map(|id| {
            let is_lent = self.counts.loan_count(id).owners() > 0;
            Some(Remains { is_lent, ..self.doomed(self.counts.loan(id))? })
        });
        doomed.chain(self.dying)
    }

    /// The type and size of current remains.
    pub(super) fn describe_remains(&self, remains: &Remains) -> (&'static TypeInfo, usize) {
        let info = self.types.get(remains.kind).info();
        (info, remains.items.len * info.item_bytes)
    }

    /// Opens the count of a live slot at one owner. Its row has a rack, or one is held.
    #[inline]
    pub(super) fn open_count(&mut self, slot: SlotId) -> Count {
        let rack = self.pool(self.row(slot.row())).rack().unwrap_or_else(|| {
            let rack = self.counts.assign(self.held_rack.take().expect("a rack is held"), slot.row());
            self.pool_mut(slot.row()).set_rack(Some(rack));
            rack
        });
        self.counts.open(rack, slot)
    }
}

impl Found<&mut Store> {
    /// As [`Self::release`], but an array with over `most_bytes` to drop is left dying, which nothing else may
    /// be. Returns the size of the items that it has dropped, or `None` if the object waits for its lease.
    pub(super) fn release_in_pieces(self, most_bytes: usize) -> Option<usize> {
        let Self { store, site } = self.settle().map_err(Found::doom).ok()?;
        let bytes = if site.info.is_array && site.info.needs_drop() { site.bytes() } else { 0 };
        if bytes <= most_bytes.max(Format::MAX_SLOT_BYTES) {
            Found { store, site }.release();
            return Some(bytes);
        }
        store.dying = Found { store: &mut *store, site }.into_remains();
        store.report_freed(site.slot());
        Some(0)
    }

    /// Frees the slot of an object that has a body, and leaves the object there for the caller to drop.
    pub(super) fn into_remains(self) -> Option<Remains> {
        let (group, Self { store, site }) = (self.group(), self);
        let away = site.away.and_then(|_| Found { store: &mut *store, site }.leave_slot())?;
        // SAFETY: the block is used.
        unsafe { store.region.set_tag(away.block, Role::Remains.tag()) };
        Some(Remains {
            block: away.block,
            shape: away.body.shape(),
            items: site.items,
            kind: site.kind,
            group,
            is_lent: site.loan.is_some(),
            dropped: 0,
        })
    }
}
