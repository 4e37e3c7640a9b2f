//! Moves objects between lifetimes: manual, counted, managed and leased.
//!
//! An entry's count is open exactly while it is `COUNTED` or `LEASED`. While it is leased and not counted,
//! the store itself is the count's one owner.

use super::{EntryIndex, Flags, Shortage, Store};
use crate::error::Error;
use crate::memory::Backing;
use crate::reference::{Count, Shared};

impl Store {
    /// Adds an owner to an alive entry's count, and makes the entry counted if it was not.
    #[inline]
    pub(crate) fn share(&mut self, alive: EntryIndex) -> Result<Count, Shortage> {
        let entry = self.table.entry(alive);
        if entry.has(Flags::COUNTED) {
            return Ok(self.upgrade(alive).ok_or(Error::Stale)?);
        }
        let count = if entry.has(Flags::LEASED) { self.count(alive) } else { self.open_count(alive)? };
        let entry = self.table.entry_mut(alive);
        entry.set(Flags::COUNTED);
        entry.unset(Flags::MANAGED);
        Ok(count)
    }

    /// Adds an owner to an alive entry, if it is counted and still has one.
    #[inline]
    pub(crate) fn upgrade(&self, alive: EntryIndex) -> Option<Count> {
        let count = self.table.entry(alive).has(Flags::COUNTED).then(|| self.count(alive))?;
        // SAFETY: HELD by the store.
        unsafe { count.try_add_owner() }.then_some(count)
    }

    /// How many `Strong` owners a live entry has.
    pub(crate) fn owners(&self, live: EntryIndex) -> usize {
        // SAFETY: HELD by the store.
        if self.table.entry(live).has(Flags::COUNTED) { unsafe { self.count(live).owners() } } else { 0 }
    }

    #[inline]
    pub(crate) fn manage(&mut self, alive: EntryIndex) -> Result<(), Error> {
        let entry = self.table.entry_mut(alive);
        if entry.has(Flags::COUNTED) {
            return Err(Error::Counted);
        }
        entry.set(Flags::MANAGED);
        Ok(())
    }

    /// Starts the lease of a visible entry.
    pub(crate) fn lend(&mut self, visible: EntryIndex) -> Result<Count, Shortage> {
        let entry = self.table.entry(visible);
        if self.holds(entry).references() {
            return Err(Error::HoldsReferences { type_name: (self.info(entry).name)() }.into());
        }
        let count = if entry.has(Flags::COUNTED) { self.count(visible) } else { self.open_count(visible)? };
        // SAFETY: HELD by the store. Only a counted object that has lost its last owner is refused.
        if !unsafe { count.try_lease() } {
            return Err(Error::Stale.into());
        }
        let entry = self.table.entry_mut(visible);
        entry.set(Flags::LEASED);
        entry.update_visibility();
        self.counts.leased += 1;
        self.counts.leases_begun = self.counts.leases_begun.wrapping_add(1);
        Ok(count)
    }

    /// Whether a live entry's lease is out right now.
    #[inline]
    pub(crate) fn is_lent(&self, live: EntryIndex) -> bool {
        self.table.entry(live).has(Flags::LEASED) && self.is_lease_out(live)
    }

    #[cold]
    fn is_lease_out(&self, leased: EntryIndex) -> bool {
        // SAFETY: HELD by the store.
        unsafe { self.count(leased).is_leased() }
    }

    /// Clears up after a live entry's lease, if it had one. Returns false if the lease is still out.
    #[inline]
    pub(crate) fn settle_lease(&mut self, live: EntryIndex) -> bool {
        if !self.table.entry(live).has(Flags::LEASED) {
            return true;
        }
        let ended = !self.is_lent(live);
        if ended {
            self.end_lease(live);
        }
        ended
    }

    #[cold]
    fn end_lease(&mut self, live: EntryIndex) {
        self.counts.leased -= 1;
        let entry = self.table.entry_mut(live);
        entry.unset(Flags::LEASED);
        entry.update_visibility();
        if !entry.has(Flags::COUNTED) {
            self.close_count(live);
        }
    }

    /// How many leases are out.
    #[inline]
    pub(crate) fn leases(&self) -> usize {
        // SAFETY: the store keeps its arena mapped.
        unsafe { Shared::leases(self.counts.shared) }
    }

    /// A figure that changes whenever a lease ends.
    pub(crate) fn leases_ended(&self) -> usize {
        self.counts.leases_begun.wrapping_sub(self.leases())
    }

    /// Makes a leased object stale now, and has it queued for release when nobody holds its count.
    #[cold]
    pub(super) fn doom_lent(&mut self, live: EntryIndex) {
        let entry = self.table.entry_mut(live);
        let store_is_owner = !entry.has(Flags::COUNTED);
        entry.set(Flags::COUNTED | Flags::DOOMED);
        entry.unset(Flags::MANAGED);
        if store_is_owner {
            // SAFETY: the store gives up its own ownership, and still holds the open count.
            unsafe { self.count(live).remove_owner() }
        }
    }

    /// Leaves a leased entry's object to its lease, as the store closes. False if the lease has just ended.
    pub(super) fn orphan(&mut self, live: EntryIndex) -> bool {
        self.doom_lent(live);
        // SAFETY: HELD by the store.
        unsafe { self.count(live).try_orphan() }
    }

    /// Whether [`Self::reclaim_next`] has anything to do.
    #[inline]
    pub(crate) fn has_queued(&mut self) -> bool {
        if self.counts.queued.is_none() {
            // SAFETY: the store keeps its arena mapped.
            self.counts.queued = unsafe { Shared::take_queue(self.counts.shared) };
        }
        self.counts.queued.is_some()
    }

    /// Frees one entry whose count has reached zero. Returns whether it still had its object, or `None` if
    /// there is no such entry. What that object owned joins the queue, so nothing recurses.
    #[inline]
    pub(crate) fn reclaim_next(&mut self) -> Option<bool> {
        self.has_queued();
        let index = EntryIndex(self.counts.queued?);
        // SAFETY: HELD by the store, until it closes the count.
        self.counts.queued = unsafe { self.count(index).next_queued() };
        self.close_count(index);
        let entry = self.table.entry_mut(index);
        self.counts.leased -= usize::from(entry.has(Flags::LEASED));
        entry.unset(Flags::COUNTED | Flags::LEASED);
        let had_object = entry.holds_object();
        if had_object {
            self.release(index);
        } else {
            self.table.recycle_bare(index);
        }
        Some(had_object)
    }

    /// Frees every entry whose count has reached zero. Returns how many objects were dropped.
    pub(crate) fn reclaim(&mut self) -> usize {
        core::iter::from_fn(|| self.reclaim_next()).filter(|&had_object| had_object).count()
    }

    /// Leaves the arena to whoever still holds a count, or unmaps it.
    ///
    /// # Safety
    /// The store is not used again, and owns none of the counts.
    pub(super) unsafe fn hand_over(&mut self, backing: Backing) {
        // SAFETY: the store's own hold keeps the arena mapped up to `let_go`. Queued counts have no other
        // holder, so it lets go for them too.
        unsafe {
            let queues = [self.counts.queued, Shared::close(self.counts.shared, backing, self.counts.open)];
            let chain =
                |first| core::iter::successors(first, |&index| self.count(EntryIndex(index)).next_queued());
            let queued = queues.into_iter().flat_map(chain).count();
            Shared::let_go(self.counts.shared, queued + 1);
        }
    }
}
