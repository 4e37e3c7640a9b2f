//! How much an array grows by, and how it finds the room.

use crate::error::Error;
use crate::heap::Heap;
use crate::reference::AnyHandle;
use crate::store::{EntryIndex, Store, TypeInfo};

/// The smallest capacity that an array grows to, in bytes.
const MIN_GROWN_BYTES: usize = 32;

impl Heap {
    /// Returns the array's entry, which is visible and has room for `more` items.
    #[inline(never)]
    pub(super) fn grow(
        &mut self,
        array: AnyHandle,
        info: &TypeInfo,
        more: usize,
    ) -> Result<EntryIndex, Error> {
        let index = self.store.reach_mut(array, Some(info))?;
        let entry = self.store.table.entry(index);
        let (len, capacity) = (self.store.len(entry), self.store.capacity(entry, info.item_bytes));
        if capacity - len >= more {
            return Ok(index);
        }
        let needed =
            len.checked_add(more).ok_or(Error::SizeOverflow { len: more, item_bytes: info.item_bytes })?;
        let requested = self.store.request_for(entry, needed).bytes()? - len * info.item_bytes;
        self.check_faults(requested)?;
        let generous = self.generous_capacity(capacity, needed, info.item_bytes);
        match self.grow_to(array, generous, requested) {
            Err(error) if error.is_out_of_memory() && generous > needed => {
                self.grow_to(array, needed, requested)?;
                self.grow_by_some_of(array, needed, generous - needed, requested)
            }
            outcome => outcome,
        }
    }

    /// Halves `spare` until an array that has room for `needed` items can have so many more. Otherwise, next
    /// to a lease or with compaction off, each push would search the whole heap.
    fn grow_by_some_of(
        &mut self,
        array: AnyHandle,
        needed: usize,
        mut spare: usize,
        requested: usize,
    ) -> Result<EntryIndex, Error> {
        loop {
            spare /= 2;
            let index = self.store.reach_mut(array, None)?;
            let entry = self.store.table.entry(index);
            if needed + spare <= self.store.capacity(entry, self.store.info(entry).item_bytes) {
                return Ok(index);
            }
            if let Ok(index) = self.grow_to(array, needed + spare, requested) {
                return Ok(index);
            }
        }
    }

    /// Twice the capacity, but never so much that the spare items take over half of the heap's free bytes.
    #[inline]
    fn generous_capacity(&self, capacity: usize, needed: usize, item_bytes: usize) -> usize {
        let Some(smallest) = MIN_GROWN_BYTES.checked_div(item_bytes) else { return needed };
        let spare_items = (capacity * 2).max(smallest).saturating_sub(needed);
        let wanted_bytes = (needed - capacity).saturating_add(2 * spare_items).saturating_mul(item_bytes);
        if wanted_bytes <= self.store.room_above_top() {
            return needed + spare_items;
        }
        let free_items = self.store.available_of(self.store.spare_bytes()) / item_bytes;
        needed + spare_items.min(free_items.saturating_sub(needed - capacity) / 2)
    }

    fn grow_to(&mut self, array: AnyHandle, capacity: usize, requested: usize) -> Result<EntryIndex, Error> {
        let attempt = |store: &mut Store, effort| {
            let index = store.reach_mut(array, None)?;
            store.grow(index, capacity, effort).map(|()| index)
        };
        self.with_room(requested, attempt).or_else(|error| {
            // With no room for a copy, the array can still grow where it is, once its neighbours make way.
            let index = self.store.reach_mut(array, None)?;
            match self.store.growth_in_place(index, capacity) {
                Some(bytes) if error.is_out_of_memory() => {
                    self.compactor.open_hole_after(&mut self.store, index, bytes, error)?;
                    self.with_room(requested, attempt)
                }
                _ => Err(error),
            }
        })
    }
}
