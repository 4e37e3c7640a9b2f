//! The types of a heap, for a reader that holds no reference to [`Types`] itself.

use core::any::TypeId;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Kind, Record, TypeInfo, Types, hash};
use crate::reference::RowId;

/// A copy of where the index is. No type is added or moved, and no row opened or closed, for as long as it lives.
///
/// Another thread may be changing a record's number of objects, so fields are read one by one.
#[derive(Clone, Copy)]
pub(crate) struct Catalog<'types> {
    index: NonNull<NonNull<Record>>,
    capacity: usize,
    types: PhantomData<&'types Types>,
}

impl Types {
    #[inline(always)]
    pub(crate) fn catalog(&self) -> Catalog<'_> {
        Catalog { index: self.index, capacity: self.capacity, types: PhantomData }
    }
}

impl Catalog<'_> {
    /// The same catalog, free of its borrow.
    ///
    /// # Safety
    /// The types stay as the catalog needs them for the lifetime.
    #[inline(always)]
    pub(crate) unsafe fn detach<'any>(self) -> Catalog<'any> {
        Catalog { index: self.index, capacity: self.capacity, types: PhantomData }
    }
}

/// Each `unsafe fn` needs a `kind` of this catalog's heap.
impl Catalog<'_> {
    #[inline]
    pub(crate) fn find(self, id: TypeId) -> Option<Kind> {
        let buckets = 2 * self.capacity;
        // SAFETY: KNOWN.
        unsafe {
            let first = self.index.add(self.capacity).cast::<Option<Kind>>();
            (0..buckets)
                .map_while(|step| first.add(hash(id).wrapping_add(step) & (buckets - 1)).read())
                .find(|&kind| self.id(kind) == id)
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn id(self, kind: Kind) -> TypeId {
        // SAFETY: the caller's promise.
        unsafe { (*self.record(kind)).id }
    }

    #[inline(always)]
    pub(crate) unsafe fn info(self, kind: Kind) -> &'static TypeInfo {
        // SAFETY: the caller's promise.
        unsafe { (*self.record(kind)).info }
    }

    /// The first and the last of a type's rows.
    #[inline(always)]
    pub(crate) unsafe fn rows(self, kind: Kind) -> [RowId; 2] {
        // SAFETY: the caller's promise.
        unsafe { [(*self.record(kind)).roster.first, (*self.record(kind)).roster.last] }
    }

    #[inline(always)]
    unsafe fn record(self, kind: Kind) -> *const Record {
        // SAFETY: KNOWN, and the caller's promise.
        unsafe { self.index.add(usize::from(kind.number()) - 1).read().as_ptr() }
    }
}
