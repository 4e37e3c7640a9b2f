//! Drops a store, and leaves its arena to the owners and leases that outlive it.

use core::mem::ManuallyDrop;

use super::Store;
use super::blocks::Role;
use crate::counts::Loan;
use crate::reference::{RowId, slots_in};
use crate::region::HEADER;

/// Finishes the job, also when an object's `Drop` panics. A second panic aborts, as in a `Vec`.
struct Closing<'store> {
    store: &'store mut Store,
    next_row: u32,
    /// Some lease has been left an object.
    has_heirs: bool,
}

impl Drop for Store {
    fn drop(&mut self) {
        // The recording ends here: what the heap still holds is what the program never freed.
        let observer = self.observer.take();
        let mut closing = Closing { store: self, next_row: 0, has_heirs: false };
        drop(observer);
        closing.drop_objects();
    }
}

impl Closing<'_> {
    /// Drops every object, but leaves those that are leased to their leases.
    fn drop_objects(&mut self) {
        let store = &mut *self.store;
        while store.dying.is_some() {
            store.drop_some_remains(usize::MAX);
        }
        while let Some(row) = store.table.row(RowId::numbered(self.next_row)) {
            let needs_drop = |kind| row.pool().has_strays() || store.types.get(kind).info().needs_drop();
            for slot in slots_in(if row.kind().is_some_and(needs_drop) { row.live() } else { 0 }) {
                let found = store.at_mut(RowId::numbered(self.next_row).slot(slot));
                if let Some(found) =
                    found.filter(|found| found.info().needs_drop() || found.site.loan.is_some())
                {
                    found.release();
                }
            }
            self.next_row += 1;
        }
        let mut next = store.counts.loan_after(None);
        while let Some(id) = next {
            next = store.counts.loan_after(Some(id));
            let loan = store.counts.loan(id);
            let Some(remains) = store.doomed(loan) else { continue };
            store.counts.set_loan(id, Loan { block: None, ..loan });
            // A second owner tells the lease that the object is its own. If it has ended, the object is ours.
            if store.counts.loan_count(id).add_owner().is_some() {
                self.has_heirs = true;
            } else {
                // SAFETY: the object has not been dropped, and its loan no longer names it.
                unsafe { store.types.get(remains.kind).info().drop(remains.items) };
            }
        }
    }

    /// Gives the system all the memory but the counts and the leased objects.
    fn abandon_memory(&mut self) {
        let store = &mut *self.store;
        let (mut start, mut next) = (0, store.region.first());
        // SAFETY: the walk goes from one current block to the next, and discards only what lies behind it.
        unsafe {
            while self.has_heirs && next < store.region.top() {
                let (block, after) = (next, store.region.after(next));
                if store.role(block) == Some(Role::Remains) {
                    store.arena.abandon(start..block.offset());
                    start = after.offset() - HEADER;
                }
                next = after;
            }
        }
        let end = store.arena.len() - store.counts.bytes();
        store.arena.abandon(start..end);
    }
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.drop_objects();
        while self.store.counts.close_released().is_some() || self.store.counts.close_returned().is_some() {}
        if self.store.counts.any_open() {
            self.abandon_memory();
        }
        // SAFETY: the store is not used again.
        unsafe {
            let backing = ManuallyDrop::take(&mut self.store.arena).into_backing();
            self.store.counts.close(backing);
        }
    }
}
