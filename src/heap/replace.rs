//! Puts a new object behind an existing handle.

use super::{AnyReference, Heap};
use crate::error::AllocError;
use crate::reference::Handle;
use crate::reflect::Object;

impl Heap {
    /// Puts `value` behind the same handle and drops the old object, for hot reload.
    ///
    /// The object keeps its [`AnyHandle`](crate::AnyHandle), group and lifetime. If the type changes,
    /// references of the old type are refused with [`Error::WrongType`](crate::Error::WrongType).
    ///
    /// # Errors
    /// If the reference is stale or foreign, the object is counted or leased, or the heap has no room for
    /// both values. The old one is then intact, and the error holds the new one.
    ///
    /// ```
    /// use snugheap::{AnyHandle, Heap};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let old = heap.alloc(1_u8)?;
    /// let new = heap.replace(old, [2_u64; 40])?;
    /// assert_eq!(AnyHandle::from(new), AnyHandle::from(old));
    /// assert!(heap.get(old).is_none() && heap[new] == [2; 40]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn replace<U: Object, R: AnyReference>(
        &mut self,
        reference: R,
        value: U,
    ) -> Result<Handle<U>, AllocError<U>> {
        self.store.replace(reference.any(), R::TYPE, value, &mut self.room)?;
        Ok(reference.any().typed())
    }
}
