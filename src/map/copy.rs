//! Makes whole maps in vacant memory, for snapshots and saves.

use core::ptr::NonNull;

use super::{Map, Slot};
use crate::filling::Filling;

impl<K: Clone, V: Clone> Map<K, V> {
    /// Writes a map with clones of the entries, and the same secret and index.
    ///
    /// # Safety
    /// `first` is vacant memory for as many items as this map has.
    pub(crate) unsafe fn clone_to(&self, first: NonNull<Slot<K, V>>) {
        // SAFETY: the caller's promise. What follows the entries is plain bytes.
        unsafe {
            let mut filling = Filling::at(first);
            for (slot, (key, value)) in self.0.iter().zip(self.iter()) {
                filling.push(Slot::new(slot.mark(), key.clone(), value.clone()));
            }
            let (len, rest) = (filling.finish(), &self.0[self.len()..]);
            first.add(len).copy_from_nonoverlapping(NonNull::from(rest).cast(), rest.len());
        }
    }
}

#[cfg(feature = "serde")]
impl<K, V> Map<K, V> {
    /// Writes a map in which no key can be found until it has its mark from [`Self::set_marks`].
    ///
    /// # Safety
    /// `first` is vacant memory for `items` slots, which are at least [`Self::items_for`] the entries.
    pub(crate) unsafe fn write_unhashed(
        first: NonNull<Slot<K, V>>,
        items: usize,
        entries: alloc::vec::Vec<(K, V)>,
    ) {
        let (len, secret) = (entries.len(), super::Secret::draw());
        // SAFETY: the caller's promise.
        unsafe {
            for (position, (key, value)) in entries.into_iter().enumerate() {
                // Marks that differ keep the index quick to build.
                let mut hasher = secret.hasher();
                core::hash::Hasher::write_usize(&mut hasher, position);
                first.add(position).write(Slot::new(hasher.mark(), key, value));
            }
            Self::lay_out(first, items, len, secret);
        }
    }

    /// Gives each entry its mark.
    ///
    /// # Safety
    /// The map is laid out again before any other use.
    pub(crate) unsafe fn set_marks(&mut self, marks: &[u32]) {
        let len = self.len();
        for (slot, mark) in self.0[..len].iter_mut().zip(marks) {
            let (key, value) = slot.take().expect("the entries come first");
            *slot = Slot::new(mark | super::OCCUPIED, key, value);
        }
    }
}
