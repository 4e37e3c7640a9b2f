//! Counted objects, which live until their last owner is gone.

use super::Heap;
use super::reach::sealed::Untyped;
use crate::error::{AllocError, Error};
use crate::reference::{Handle, Reference, Strong};
use crate::reflect::Object;
use crate::store::{Storable, TypeInfo};

/// What an error reports as requested when a count does not fit.
pub(super) const COUNT_BYTES: usize = size_of::<u32>();

impl Heap {
    /// Makes the object counted, and returns an owner. From now on it lives until its last owner is gone.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the last owner is gone already, or the count does not fit.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let path = heap.alloc_slice(&[1, 2, 3])?;
    /// let owner = heap.share(path)?;
    /// assert_eq!(heap.free(path), Err(snugheap::Error::Counted));
    /// assert_eq!(heap[&owner], [1, 2, 3]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn share<T: Storable + ?Sized>(
        &mut self,
        reference: impl Reference<Target = T>,
    ) -> Result<Strong<T>, Error> {
        let handle = reference.any();
        let count = self
            .with_room(COUNT_BYTES, |store, _| store.share(store.find(handle, Some(TypeInfo::of::<T>()))?))?;
        // SAFETY: `share` added this owner.
        Ok(unsafe { Strong::new(handle.typed(), count) })
    }

    /// Stores `value` as a counted object: [`alloc`](Self::alloc) and [`share`](Self::share) in one call.
    ///
    /// # Errors
    /// As for `alloc`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let owner = heap.alloc_shared(7_u32)?;
    /// assert_eq!(heap[&owner], 7);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn alloc_shared<T: Object>(&mut self, value: T) -> Result<Strong<T>, AllocError<T>> {
        let handle = self.alloc(value)?;
        self.share(handle)
            .map_err(|error| AllocError::new(error, self.take(handle).expect("nobody else has the handle")))
    }

    /// [`alloc_slice`](Self::alloc_slice) and [`share`](Self::share) in one call.
    ///
    /// # Errors
    /// As for `alloc_slice`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let path = heap.alloc_shared_slice(&[1, 2, 3])?;
    /// assert_eq!(heap[&path], [1, 2, 3]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn alloc_shared_slice<T: Object + Clone>(&mut self, items: &[T]) -> Result<Strong<[T]>, Error> {
        let handle = self.alloc_slice(items)?;
        self.share_or_free(handle)
    }

    /// [`alloc_str`](Self::alloc_str) and [`share`](Self::share) in one call.
    ///
    /// # Errors
    /// As for `alloc_str`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let name = heap.alloc_shared_str("Tux")?;
    /// assert_eq!(&heap[&name], "Tux");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn alloc_shared_str(&mut self, text: &str) -> Result<Strong<str>, Error> {
        let handle = self.alloc_str(text)?;
        self.share_or_free(handle)
    }

    fn share_or_free<T: Storable + ?Sized>(&mut self, new: Handle<T>) -> Result<Strong<T>, Error> {
        self.share(new).or_else(|error| self.free(new).and(Err(error)))
    }

    /// Another owner of a counted object, or `None` if it is not counted or its last owner is gone.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let owner = heap.alloc_shared(7_u32)?;
    /// let handle = owner.handle();
    /// assert!(heap.upgrade(handle).is_some());
    /// drop(owner);
    /// assert!(heap.upgrade(handle).is_none());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn upgrade<T: Storable + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<Strong<T>> {
        let count = self.store.upgrade(self.alive(reference)?)?;
        // SAFETY: `upgrade` added this owner.
        Some(unsafe { Strong::new(reference.any().typed(), count) })
    }

    /// Drops the objects whose last owner is gone, and whatever only they owned. Returns how many.
    ///
    /// Compaction, collection and a request that does not fit all do this too. Its time follows the number of
    /// objects dropped. It never recurses, so a chain of any length is safe.
    ///
    /// # Panics
    /// If an object's `Drop` does. That object is freed, and the next call goes on with the others.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// drop(heap.alloc_shared(7_u32)?);
    /// assert_eq!(heap.reclaim(), 1);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn reclaim(&mut self) -> usize {
        self.store.reclaim()
    }
}
