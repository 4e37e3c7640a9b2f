//! Drops objects and takes back their entries and storage.

use core::mem::ManuallyDrop;

use super::{Body, EntryIndex, Flags, Housing, SizeClass, Store, TypeInfo};
use crate::memory::poison;
use crate::reference::AnyHandle;

/// Takes an entry's object out of the store when it goes, even if the object's `Drop` has panicked. That
/// `Drop` cannot reach the store, which is borrowed, so nobody sees LIVE broken in between.
struct Departure<'store>(&'store mut Store, EntryIndex);

impl Drop for Departure<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.remove(self.1);
    }
}

impl Store {
    /// Takes back the object that `handle` names, if it is a pooled one of type `info` and nothing has
    /// happened to its entry since it was made. Then shows its items to `last_use`.
    #[inline(always)]
    pub(crate) fn release_quickly<R>(
        &mut self,
        handle: AnyHandle,
        info: &TypeInfo,
        last_use: impl FnOnce(Body) -> R,
    ) -> Option<R> {
        let stamp = self.types.recent_stamp(info.id)?;
        let index = self.table.index(handle.index())?;
        let entry = self.table.entry(index);
        let class = entry.slot_if_stamped(handle.generation(), stamp, info.is_array)?;
        // A constant class spares the processor a wait for the entry.
        let (class, len) = if info.is_array { (class, entry.short_len()) } else { (info.fixed_class()?, 1) };
        Some(self.recycle(handle, class, (len, info.item_bytes), last_use))
    }

    /// Listing a slot does not touch it, so its items are still there for `last_use`.
    #[inline(always)]
    fn recycle<R>(
        &mut self,
        live: AnyHandle,
        class: SizeClass,
        (len, item_bytes): (usize, usize),
        last_use: impl FnOnce(Body) -> R,
    ) -> R {
        let body = Body { first: self.address(self.table.entry(EntryIndex(live.index())).place), len };
        self.free_lists.recycle(&mut self.table, class, live);
        self.live_bytes -= len * item_bytes;
        let outcome = last_use(body);
        // SAFETY: the slot is free now.
        unsafe { poison::vacate(body.first, class.bytes()) };
        outcome
    }

    /// Takes back a live entry's object, and shows its items to `last_use`.
    #[inline(always)]
    fn release_with(&mut self, live: EntryIndex, last_use: impl FnOnce(&TypeInfo, Body)) {
        let entry = self.table.entry(live);
        let info = self.info(entry);
        match entry.plain_slot() {
            Some(class) => {
                self.recycle(self.table.handle(live), class, (entry.short_len(), info.item_bytes), |body| {
                    last_use(info, body)
                })
            }
            None => {
                let body = self.body(entry);
                let departure = Departure(self, live);
                departure.0.report_freed(live);
                last_use(info, body);
            }
        }
    }

    /// Takes back an object that is gone or was never written. Its count, if it had one, is closed.
    pub(crate) fn forget(&mut self, live: EntryIndex) {
        self.release_with(live, |_, _| {});
    }

    /// Drops a live entry's object, which is not lent, and frees the entry unless it is `COUNTED`. A
    /// counted entry is left hollow.
    #[inline]
    pub(crate) fn release(&mut self, live: EntryIndex) {
        let entry = self.table.entry(live);
        match (entry.plain_slot(), self.types.get(entry.kind()).plain_item_bytes) {
            (Some(class), Some(item_bytes)) => {
                self.recycle(self.table.handle(live), class, (entry.short_len(), item_bytes.into()), |_| {})
            }
            _ => self.drop_and_release(live),
        }
    }

    #[inline(never)]
    fn drop_and_release(&mut self, live: EntryIndex) {
        // SAFETY: LIVE held until now, and this is the last use of the items.
        self.release_with(live, |info, body| unsafe { info.drop(body) });
    }

    #[inline(never)]
    fn remove(&mut self, live: EntryIndex) {
        let entry = self.table.entry(live);
        let (housing, place, stays) = (entry.housing(), entry.place, entry.has(Flags::COUNTED));
        let block = self.own_block(entry);
        self.live_bytes -= self.object_bytes(entry);
        if let Housing::Slot(class) = housing {
            // SAFETY: the object is gone.
            unsafe { poison::vacate(self.address(place), class.bytes()) };
            if !stays {
                let handle = self.table.handle(live);
                return self.free_lists.recycle(&mut self.table, class, handle);
            }
            self.free_lists.count_departure(class);
        } else if let Some(block) = block {
            self.block_objects -= 1;
            // SAFETY: by HOUSED the block is this entry's, which lets go of it below.
            unsafe {
                self.object_block_bytes -= self.region.size(block);
                self.free_block(block);
            }
        }
        if stays { self.table.entry_mut(live).hollow_out() } else { self.table.recycle_bare(live) }
    }

    /// Frees a live object whatever holds it. Its owners go stale, and a lease delays its drop.
    #[inline]
    pub(crate) fn evict(&mut self, alive: EntryIndex) {
        if self.table.entry(alive).has(Flags::LEASED) {
            self.evict_leased(alive)
        } else {
            self.release(alive)
        }
    }

    #[cold]
    fn evict_leased(&mut self, alive: EntryIndex) {
        if self.settle_lease(alive) { self.release(alive) } else { self.doom_lent(alive) }
    }

    /// Evicts each alive entry that is `unwanted`, in table order. Returns how many. `spared` is called
    /// on the other live entries.
    #[inline]
    pub(crate) fn evict_where(
        &mut self,
        unwanted: impl Fn(&Self, EntryIndex) -> bool,
        spared: impl Fn(&mut Self, EntryIndex),
    ) -> usize {
        let mut evicted = 0;
        for row in 0..self.table.row_count() {
            if self.table.live_in(row) == 0 {
                continue;
            }
            for index in self.table.indices(row) {
                let entry = self.table.entry(index);
                if entry.is_alive() && unwanted(self, index) {
                    evicted += 1;
                    self.evict(index);
                } else if entry.has(Flags::LIVE) {
                    spared(self, index);
                }
            }
        }
        evicted
    }

    /// Drops every object but the lent ones, which their leases will drop. A panic leaves the rest.
    fn drop_objects(&mut self, next: &mut u32) {
        if !self.types.any_drops && self.counts.leased == 0 {
            return;
        }
        while let Some(index) = self.table.find_from(*next, |entry| {
            entry.holds_object() && (entry.has(Flags::LEASED) || self.info(entry).drop.is_some())
        }) {
            *next = index.get() + 1;
            if self.settle_lease(index) || !self.orphan(index) {
                self.release(index);
            }
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        /// Finishes the job, also when an object's `Drop` panics. A second panic aborts, as in a `Vec`.
        struct Closing<'store>(&'store mut Store, u32);

        impl Drop for Closing<'_> {
            fn drop(&mut self) {
                self.0.drop_objects(&mut self.1);
                // SAFETY: the store is not used again.
                unsafe {
                    let backing = ManuallyDrop::take(&mut self.0.arena).into_backing();
                    self.0.hand_over(backing);
                }
            }
        }

        // The recording ends here: what the heap still holds is what the program never freed.
        let observer = self.observer.take();
        let mut closing = Closing(self, 0);
        drop(observer);
        closing.0.drop_objects(&mut closing.1);
    }
}
