//! A new object's entry and storage, from the claim until its items are written.

use super::{Body, EntryIndex, Store};
use crate::reference::{AnyHandle, Place};
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

/// A live entry whose items are not written yet. It must go into a [`Vacancy`] before anything can panic.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(super) handle: AnyHandle,
    pub(super) place: Place,
}

impl Claim {
    #[inline]
    pub(super) fn index(self) -> EntryIndex {
        EntryIndex(self.handle.index())
    }
}

/// Keeps LIVE for a claim: unless it is filled, the entry is released again, and its handle goes stale.
pub(crate) struct Vacancy<'store> {
    store: &'store mut Store,
    claim: Claim,
}

impl<'store> Vacancy<'store> {
    #[inline]
    pub(crate) fn new(store: &'store mut Store, claim: Claim) -> Self {
        Self { store, claim }
    }

    #[inline]
    pub(crate) fn handle(&self) -> AnyHandle {
        self.claim.handle
    }

    #[inline]
    pub(crate) fn first_item<Item>(&self) -> NonNull<Item> {
        self.store.address(self.claim.place).cast()
    }

    /// The store, to read other objects from. This one must not be reached through it.
    #[inline]
    pub(crate) fn store(&self) -> &Store {
        self.store
    }

    /// Tells the observer, if there is one, and gives the claim back.
    pub(crate) fn announce(self, bytes: usize) -> Claim {
        self.store.report_allocated(self.claim.index(), bytes);
        ManuallyDrop::new(self).claim
    }

    /// # Safety
    /// All the items that were asked for are written.
    #[inline]
    pub(crate) unsafe fn filled(self) -> AnyHandle {
        ManuallyDrop::new(self).claim.handle
    }
}

impl Drop for Vacancy<'_> {
    fn drop(&mut self) {
        self.store.forget(self.claim.index());
    }
}

impl Body {
    /// Writes zeros over the items, skipping the addresses that are known to be `untouched`.
    ///
    /// # Safety
    /// The items, of `item_bytes` each, are writable.
    #[inline]
    pub(crate) unsafe fn zero(self, item_bytes: usize, untouched: core::ops::Range<usize>) {
        let (start, bytes) = (self.first.addr().get(), self.len * item_bytes);
        let [before, after] =
            [untouched.start, untouched.end].map(|edge| edge.saturating_sub(start).min(bytes));
        // SAFETY: both ranges lie within the items.
        unsafe {
            self.first.write_bytes(0, before);
            if after < bytes {
                self.first.add(after).write_bytes(0, bytes - after);
            }
        }
    }
}
