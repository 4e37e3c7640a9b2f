//! Keeps a map's entries and its index in step. Nothing here can panic half way through a change.

use core::ptr::NonNull;

use super::index::{self, Header, Index};
use super::{Item, Map, OCCUPIED, Secret};
use crate::error::Error;

impl<K, V> Map<K, V> {
    const ITEM_BYTES: usize = size_of::<Item<K, V>>();

    /// How many items a map of this capacity is a run of.
    pub(crate) fn items_for(capacity: usize) -> Result<usize, Error> {
        let overflow = Error::SizeOverflow { len: capacity, item_bytes: Self::ITEM_BYTES };
        Ok(index::bytes_for(capacity, Self::ITEM_BYTES).ok_or(overflow)?.div_ceil(Self::ITEM_BYTES))
    }

    /// Makes a whole map of so many `items`, with as much capacity as they allow.
    ///
    /// # Safety
    /// The caller has the items to itself. They start with `len` entries, which were hashed under `secret`,
    /// hold no others, and are at least [`Self::items_for`] so many.
    pub(crate) unsafe fn lay_out(first: NonNull<Item<K, V>>, items: usize, len: usize, secret: Secret) {
        let capacity = index::capacity_in(items * Self::ITEM_BYTES, Self::ITEM_BYTES);
        // SAFETY: the caller's promise. Zeros keep to VACANT, and so does the header.
        unsafe {
            first.add(len).write_bytes(0, items - len);
            first.add(items).cast::<Header>().sub(1).write(Header::new(secret, len as u32, capacity));
            Parts::new(first, items).reindex();
        }
    }

    #[inline(always)]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: WHOLE.
        unsafe { self.parts().header.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn secret(&self) -> Secret {
        self.header().secret
    }

    /// How many items the map is a run of.
    pub(crate) fn items(&self) -> usize {
        self.0.len()
    }

    /// The entries of a map, or of a piece of one.
    pub(super) fn leading_entries(&self) -> &[Item<K, V>] {
        &self.0[..self.0.partition_point(|item| item.entry().is_some())]
    }

    /// The position of the entry with this digest whose key `is_sought`.
    #[inline(always)]
    pub(crate) fn search(&self, digest: u32, mut is_sought: impl FnMut(&K) -> bool) -> Option<usize> {
        let found = self.parts().index.find(digest, |position| {
            // SAFETY: by WHOLE a bucket holds the position of an entry.
            let (item, (key, _)) = unsafe {
                core::hint::assert_unchecked(position < self.0.len());
                (&self.0[position], self.0[position].entry().unwrap_unchecked())
            };
            item.digest() == digest && is_sought(key)
        });
        found.map(|(_, position)| position)
    }

    /// Adds an entry at the end, or hands it back if the map is full.
    #[inline(always)]
    pub(crate) fn push(&mut self, digest: u32, key: K, value: V) -> Result<(), (K, V)> {
        let (len, digest) = (self.len(), digest | OCCUPIED);
        if len == self.capacity() {
            return Err((key, value));
        }
        let parts = self.parts_mut();
        // SAFETY: there is capacity, so by WHOLE the item is unused and the index has room.
        unsafe {
            parts.index.add(digest, len);
            parts.first.add(len).write(Item::new(digest, key, value));
            (*parts.header.as_ptr()).len = len as u32 + 1;
        }
        Ok(())
    }

    /// Takes out the entry at `position`, if there is one, and puts the last in its place.
    pub(crate) fn swap_remove(&mut self, position: usize) -> Option<(K, V)> {
        let last = self.len().checked_sub(1).filter(|&last| position <= last)?;
        let parts = self.parts_mut();
        // SAFETY: both positions are those of entries, and WHOLE holds again at the end.
        unsafe {
            let (removed, moved) = (parts.bucket_of(position), parts.bucket_of(last));
            parts.index.set_position(moved, position);
            parts.index.remove(removed);
            parts.first.add(position).swap(parts.first.add(last));
            (*parts.header.as_ptr()).len = last as u32;
            if parts.header.as_ref().is_clogged() {
                parts.reindex();
            }
            parts.first.add(last).as_mut().take()
        }
    }

    #[inline(always)]
    fn parts(&self) -> Parts<K, V> {
        // SAFETY: WHOLE, and the callers only read.
        unsafe { Parts::new(NonNull::from(&self.0).cast(), self.0.len()) }
    }

    #[inline(always)]
    fn parts_mut(&mut self) -> Parts<K, V> {
        let items = self.0.len();
        // SAFETY: WHOLE, and the callers use the map in no other way meanwhile.
        unsafe { Parts::new(NonNull::from(&mut self.0).cast(), items) }
    }
}

/// Where the parts of one map are.
struct Parts<K, V> {
    first: NonNull<Item<K, V>>,
    header: NonNull<Header>,
    index: Index,
}

impl<K, V> Parts<K, V> {
    /// # Safety
    /// The items end in a header, and can be read for as long as the result is used.
    #[inline(always)]
    unsafe fn new(first: NonNull<Item<K, V>>, items: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let header = first.add(items).cast::<Header>().sub(1);
            Self {
                first,
                header,
                index: Index::new(header, first.add(header.as_ref().capacity as usize).cast()),
            }
        }
    }

    /// # Safety
    /// There is an entry at `position`.
    #[inline]
    unsafe fn bucket_of(&self, position: usize) -> usize {
        // SAFETY: the caller's promise.
        let digest = unsafe { self.first.add(position).as_ref() }.digest();
        self.index.find(digest, |other| other == position).expect("each entry has a bucket").0
    }

    /// # Safety
    /// The items can be written, and start with as many entries as the header says.
    unsafe fn reindex(&self) {
        // SAFETY: the caller's promise. The entries lie apart from the index.
        unsafe {
            let entries = NonNull::slice_from_raw_parts(self.first, self.header.as_ref().len as usize);
            self.index.rebuild(entries.as_ref().iter().map(Item::digest));
        }
    }
}
