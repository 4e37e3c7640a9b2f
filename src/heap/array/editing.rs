//! Raw access to one array's items and length.

use core::ptr::NonNull;

use crate::error::Error;
use crate::heap::allocate::clone_items;
use crate::store::{EntryIndex, Store};

/// One array, while its length is being changed.
pub(super) struct Editing<'store, Item> {
    store: &'store mut Store,
    index: EntryIndex,
    pub(super) first: NonNull<Item>,
    pub(super) len: usize,
}

impl<'store, Item> Editing<'store, Item> {
    /// `index` is a visible entry with items of this type.
    #[inline]
    pub(super) fn new(store: &'store mut Store, index: EntryIndex) -> Self {
        let body = store.body(store.table.entry(index));
        Self { store, index, first: body.first.cast(), len: body.len }
    }

    /// How many more items fit.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.store.capacity(self.store.table.entry(self.index), size_of::<Item>()) - self.len
    }

    #[inline]
    pub(super) fn check(&self, index: usize, end: usize) -> Result<(), Error> {
        if index < end { Ok(()) } else { Err(Error::OutOfBounds { index, len: self.len }) }
    }

    /// Takes the item at `index` out of a slice, and closes the gap with at most the last `moved` items.
    #[inline]
    pub(super) fn take_out(&mut self, index: usize, moved: usize) -> Result<Item, Error> {
        self.check(index, self.len)?;
        let moved = moved.min(self.len - index - 1);
        // SAFETY: the item is in bounds, and its place is filled before anything can panic.
        unsafe {
            let item = self.at(index).read();
            self.at(self.len - moved).copy_to(self.at(index), moved);
            self.set_len(self.len - 1);
            Ok(item)
        }
    }

    /// # Safety
    /// `position` is at most the capacity.
    #[inline]
    pub(super) unsafe fn at(&self, position: usize) -> NonNull<Item> {
        // SAFETY: the caller's promise.
        unsafe { self.first.add(position) }
    }

    /// # Safety
    /// So many items are initialised, and make a valid value. The store no longer owns the others.
    #[inline]
    pub(super) unsafe fn set_len(&mut self, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.store.set_len(self.index, self.len, len, size_of::<Item>()) };
        self.len = len;
    }

    /// # Safety
    /// The first `len` items, of at least so many, make a valid value.
    #[inline]
    pub(super) unsafe fn truncate(&mut self, len: usize) {
        // SAFETY: the tail is cut off before it is dropped, so a panic cannot drop it twice.
        unsafe {
            let tail = NonNull::slice_from_raw_parts(self.at(len), self.len - len);
            self.set_len(len);
            tail.drop_in_place();
        }
    }
}

impl<Item: Clone> Editing<'_, Item> {
    /// # Safety
    /// There is room for `items`, and the array is a valid value with them.
    #[inline]
    pub(super) unsafe fn extend(&mut self, items: &[Item]) {
        // SAFETY: the caller's promise.
        unsafe {
            clone_items(items, self.at(self.len));
            self.set_len(self.len + items.len());
        }
    }
}
