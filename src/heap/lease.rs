//! Lends an object out at a fixed address.

use super::Heap;
use super::reach::sealed::Untyped;
use crate::error::Error;
use crate::reference::{Lease, Reference};
use crate::types::Storable;

impl Heap {
    /// Lends the object out at a fixed address. Until the [`Lease`] is dropped, the heap cannot reach,
    /// move, grow or free it. An object of up to 256 B first moves out of its pool, so the lease pins nothing else.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the object is leased already, its type holds references, or
    /// the heap is full.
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
        self.store.lease(reference.any(), &mut self.room)
    }
}
