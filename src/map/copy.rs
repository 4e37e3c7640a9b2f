//! Makes whole maps in vacant memory, for snapshots and saves.

use core::ptr::NonNull;

use super::{Item, Map};
use crate::filling::Filling;

impl<K: Clone, V: Clone> Map<K, V> {
    /// Writes a map with clones of the entries, and the same secret and index.
    ///
    /// # Safety
    /// `first` is vacant memory for as many items as this map has.
    pub(crate) unsafe fn clone_to(&self, first: NonNull<Item<K, V>>) {
        // SAFETY: the caller's promise. By VACANT, what follows the entries is plain bytes.
        unsafe {
            let mut filling = Filling::at(first);
            for (item, (key, value)) in self.0.iter().zip(self.iter()) {
                filling.push(Item::new(item.digest(), key.clone(), value.clone()));
            }
            let (len, rest) = (filling.finish(), &self.0[self.len()..]);
            first.add(len).copy_from_nonoverlapping(NonNull::from(rest).cast(), rest.len());
        }
    }
}

#[cfg(feature = "serde")]
impl<K, V> Map<K, V> {
    /// Writes a map in which no key can be found until it has its digest from [`Self::set_digests`].
    ///
    /// # Safety
    /// `first` is vacant memory for so many `items`, which are at least [`Self::items_for`] the entries.
    pub(crate) unsafe fn write_unhashed(
        first: NonNull<Item<K, V>>,
        items: usize,
        entries: alloc::vec::Vec<(K, V)>,
    ) {
        let (len, secret) = (entries.len(), super::Secret::draw());
        // SAFETY: the caller's promise.
        unsafe {
            for (position, (key, value)) in entries.into_iter().enumerate() {
                // Digests that differ keep the index quick to build.
                let mut hasher = secret.hasher();
                core::hash::Hasher::write_usize(&mut hasher, position);
                first.add(position).write(Item::new(hasher.digest(), key, value));
            }
            Self::lay_out(first, items, len, secret);
        }
    }

    /// Gives each entry its digest.
    ///
    /// # Safety
    /// The map is laid out again before any other use.
    pub(crate) unsafe fn set_digests(&mut self, digests: &[u32]) {
        let len = self.len();
        for (item, digest) in self.0[..len].iter_mut().zip(digests) {
            let (key, value) = item.take().expect("the entries come first");
            *item = Item::new(digest | super::OCCUPIED, key, value);
        }
    }
}
