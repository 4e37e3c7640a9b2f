//! Lends an object out at a fixed address.

use super::Heap;
use super::counted::COUNT_BYTES;
use super::reach::sealed::Untyped;
use crate::error::Error;
use crate::reference::{Lease, Reference};
use crate::store::{Storable, TypeInfo};

impl Heap {
    /// Lends the object out at a fixed address. Until the [`Lease`] is dropped, the heap cannot reach,
    /// move, grow or free it.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the object is leased already, its type holds references, or
    /// the lease's count does not fit.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let samples = heap.alloc([0_i16; 64])?;
    /// let lease = heap.lease(samples)?;
    /// assert!(heap.get(samples).is_none());
    /// drop(lease);
    /// assert!(heap.get(samples).is_some());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn lease<T: Storable + ?Sized>(
        &mut self,
        reference: impl Reference<Target = T>,
    ) -> Result<Lease<T>, Error> {
        let handle = reference.any();
        self.with_room(COUNT_BYTES, |store, _| {
            let index = store.reach_mut(handle, Some(TypeInfo::of::<T>()))?;
            let count = store.lend(index)?;
            // SAFETY: `lend` has just started the lease, and LIVE puts a `T` there.
            Ok(unsafe { Lease::new(store.body(store.table.entry(index)).typed(), handle, count) })
        })
    }
}
