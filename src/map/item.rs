//! The item that a map is a run of.

use core::mem::MaybeUninit;

use super::OCCUPIED;
use crate::reflect::derive_support::{Composite, Parts};
use crate::reflect::{Object, Visitor, VisitorMut};

/// An entry if its digest says so. Otherwise it is unused, or its bytes are a part of the index.
#[repr(C)]
pub struct Item<K, V> {
    /// For an entry, [`OCCUPIED`] and 31 bits of its key's hash.
    digest: u32,
    key: MaybeUninit<K>,
    value: MaybeUninit<V>,
}

impl<K, V> Item<K, V> {
    /// `digest` is [`OCCUPIED`], or else the entry leaks.
    #[inline(always)]
    pub(super) fn new(digest: u32, key: K, value: V) -> Self {
        Self { digest, key: MaybeUninit::new(key), value: MaybeUninit::new(value) }
    }

    #[inline(always)]
    pub(super) fn digest(&self) -> u32 {
        self.digest
    }

    #[inline(always)]
    pub(super) fn entry(&self) -> Option<(&K, &V)> {
        // SAFETY: by VACANT only an entry has that bit.
        (self.digest & OCCUPIED != 0)
            .then(|| unsafe { (self.key.assume_init_ref(), self.value.assume_init_ref()) })
    }

    #[inline(always)]
    pub(super) fn entry_mut(&mut self) -> Option<(&mut K, &mut V)> {
        // SAFETY: as for `entry`.
        (self.digest & OCCUPIED != 0)
            .then(|| unsafe { (self.key.assume_init_mut(), self.value.assume_init_mut()) })
    }

    /// Moves the entry out, and leaves the item unused.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<(K, V)> {
        self.entry()?;
        self.digest = 0;
        // SAFETY: by VACANT the item was an entry, and it no longer is.
        Some(unsafe { (self.key.assume_init_read(), self.value.assume_init_read()) })
    }
}

impl<K, V> Drop for Item<K, V> {
    #[inline]
    fn drop(&mut self) {
        self.take();
    }
}

impl<K: Object, V: Object> Object for Item<K, V> {
    const LEAF: bool = K::LEAF && V::LEAF;

    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        if let Some((key, value)) = self.entry() {
            key.visit(visitor);
            value.visit(visitor);
        }
    }

    /// A link hashes and compares without its place, so those in keys can be fixed up too.
    #[inline]
    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        if let Some((key, value)) = self.entry_mut() {
            key.visit_mut(visitor);
            value.visit_mut(visitor);
        }
    }

    fn parts() -> impl Parts {
        Composite::<K, V>::PARTS
    }
}
