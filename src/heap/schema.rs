//! The list of types that snapshots and saves need, since a heap knows only how to visit and drop its objects.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
#[cfg(feature = "serde")]
use alloc::vec::Vec;
use core::any::TypeId;
use core::fmt;
use core::ptr::NonNull;

#[cfg(feature = "serde")]
use super::save::{Codec, Saved};
use crate::filling::clone_items;
use crate::map::Map;
use crate::reflect::{Object, is_still};
use crate::store::{CloneItems, Copier};
use crate::types::{Items, Storable, TypeInfo};

/// What [`Schema::copied`] takes: a `Copy` type, a slice or a [`Map`] of such types, or `str`.
///
/// See [`Schema`] for an example.
pub trait Copied: Storable + sealed::Copied {}

impl<T: Storable + sealed::Copied + ?Sized> Copied for T {}

/// What [`Schema::cloned`] takes: a `Clone` type, a slice or a [`Map`] of such types, or `str`.
///
/// See [`Schema`] for an example.
pub trait Cloned: Storable + sealed::Cloned {}

impl<T: Storable + sealed::Cloned + ?Sized> Cloned for T {}

mod sealed {
    use super::{Map, NonNull, Object, clone_items};

    pub trait Copied {}

    impl<T: Object + Copy> Copied for T {}
    impl<T: Object + Copy> Copied for [T] {}
    impl<K: Copy, V: Copy> Copied for Map<K, V> {}
    impl Copied for str {}

    pub trait Cloned {
        /// # Safety
        /// `first` is vacant memory for a value of this size and alignment.
        unsafe fn clone_to(&self, first: NonNull<u8>);
    }

    impl<T: Object + Clone> Cloned for T {
        unsafe fn clone_to(&self, first: NonNull<u8>) {
            // SAFETY: the caller's promise.
            unsafe { first.cast().write(self.clone()) }
        }
    }

    impl<T: Object + Clone> Cloned for [T] {
        unsafe fn clone_to(&self, first: NonNull<u8>) {
            // SAFETY: the caller's promise.
            unsafe { clone_items(self, first.cast()) }
        }
    }

    impl<K: Clone, V: Clone> Cloned for Map<K, V> {
        unsafe fn clone_to(&self, first: NonNull<u8>) {
            // SAFETY: the caller's promise.
            unsafe { Map::clone_to(self, first.cast()) }
        }
    }

    impl Cloned for str {
        unsafe fn clone_to(&self, first: NonNull<u8>) {
            // SAFETY: the caller's promise.
            unsafe { clone_items(self.as_bytes(), first) }
        }
    }
}

/// The types that a heap holds, and how each is copied to a [`Snapshot`](crate::Snapshot) or written to a save.
///
/// One schema can serve for both. The order of its types does not matter, and it may list more than a heap
/// holds. A clone shares its memory with the original.
///
/// ```
/// use snugheap::{Heap, Map, Schema, Snapshot};
///
/// let schema = Schema::new().copied::<u32>().copied::<[u16]>().cloned::<String>().cloned::<Map<u8, String>>();
/// let mut heap = Heap::new(1 << 20)?;
/// heap.alloc(String::from("Tux"))?;
/// assert!(heap.snapshot(&mut Snapshot::new(&schema)).is_ok());
/// heap.alloc(1.5_f32)?;
/// assert!(heap.snapshot(&mut Snapshot::new(&schema)).is_err());
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Schema {
    copiers: Arc<BTreeMap<TypeId, Copier>>,
    #[cfg(feature = "serde")]
    codecs: Arc<Vec<Codec>>,
}

impl Schema {
    /// A schema without types. See [`Schema`] for an example.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type that snapshots copy as bytes, a pool at a time. See [`Schema`] for an example.
    pub fn copied<T: Copied + ?Sized>(self) -> Self {
        self.with_copier(TypeId::of::<T>(), Copier::BYTES)
    }

    /// Adds a type that snapshots and restores copy through `Clone`. See [`Schema`] for an example.
    ///
    /// Objects that have not been borrowed mutably are not cloned again, unless the type could change without
    /// that: if it has an atomic, a lock, an opaque field, a trait object or a hand-written [`Object`] impl.
    pub fn cloned<T: Cloned + ?Sized>(self) -> Self {
        unsafe fn clone<T: Cloned + ?Sized>(items: Items, first: NonNull<u8>) {
            // SAFETY: the caller passes items of `T`, and vacant memory for as many.
            unsafe { items.typed::<T>().as_ref().clone_to(first) }
        }

        let copier = Copier { clone: Some(clone::<T> as CloneItems), changes_unseen: !is_still::<T>() };
        self.with_copier(TypeId::of::<T>(), copier)
    }

    /// Adds a type that saves hold under `name`, which must stay the same for old saves to load.
    ///
    /// A type that is listed under several names is loaded by each, and saved under the first.
    ///
    /// # Panics
    /// If another type has that name.
    ///
    /// See [`Heap::save`](crate::Heap::save) for an example.
    #[cfg(feature = "serde")]
    pub fn saved<T: Saved + ?Sized>(mut self, name: &str) -> Self {
        if let Some(other) = self.codec_named(name).filter(|other| other.info().id != TypeId::of::<T>()) {
            panic!("the schema has the name {name:?} for {} already", (other.info().name)());
        }
        Arc::make_mut(&mut self.codecs).push(Codec::new::<T>(name));
        self
    }

    pub(super) fn copier_of(&self, info: &TypeInfo) -> Option<Copier> {
        self.copiers.get(&info.id).copied()
    }

    #[cfg(feature = "serde")]
    pub(super) fn codec_of(&self, info: &TypeInfo) -> Option<&Codec> {
        self.codecs.iter().find(|codec| codec.info().id == info.id)
    }

    #[cfg(feature = "serde")]
    pub(super) fn codec_named(&self, name: &str) -> Option<&Codec> {
        self.codecs.iter().find(|codec| codec.name() == name)
    }

    fn with_copier(mut self, id: TypeId, copier: Copier) -> Self {
        Arc::make_mut(&mut self.copiers).insert(id, copier);
        self
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}
