//! Counted objects, which live until their last owner is gone.

use super::Heap;
use super::allocate::{fill, fill_with_clones};
use super::reach::sealed::Untyped;
use crate::error::{AllocError, Error};
use crate::reference::{Reference, Strong};
use crate::reflect::Object;
use crate::store::{Referent, Request, Vacancy};
use crate::types::Storable;

impl Heap {
    /// Makes the object counted, and returns an owner. From now on it lives until its last owner is gone.
    /// A [managed](Self::manage) object stays managed too, and so also lives for as long as it is reached.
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
    pub fn share<T: Referent + ?Sized>(
        &mut self,
        reference: impl Reference<Target = T>,
    ) -> Result<Strong<T>, Error> {
        let handle = reference.any();
        let count = self.store.share(handle, T::INFO, &mut self.room)?;
        // SAFETY: `share` added this owner.
        Ok(unsafe { Strong::new(handle.typed(), count) })
    }

    /// Stores `value` as a counted object: [`alloc`](Self::alloc) and [`share`](Self::share) in one call. It
    /// is never managed, even in a heap whose other objects start so.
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
    #[inline(always)]
    pub fn alloc_shared<T: Object>(&mut self, value: T) -> Result<Strong<T>, AllocError<T>> {
        // SAFETY: the vacancy is for one `T`, and is filled at once.
        unsafe {
            match self.claim_shared(1) {
                Ok((vacancy, owner)) => Ok((fill(vacancy, value), owner).1),
                Err(error) => Err(AllocError::new(error, value)),
            }
        }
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
        // SAFETY: the vacancy is for these items, and is filled unless a panic drops it.
        unsafe {
            let (vacancy, owner) = self.claim_shared(items.len())?;
            fill_with_clones::<[T]>(vacancy, items);
            Ok(owner)
        }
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
        // SAFETY: the vacancy is for these bytes, which are UTF-8, and is filled at once.
        unsafe {
            let (vacancy, owner) = self.claim_shared(text.len())?;
            fill_with_clones::<str>(vacancy, text.as_bytes());
            Ok(owner)
        }
    }

    /// Room for a new counted object of `len` items, and its first owner.
    ///
    /// # Safety
    /// As for [`Store::claim`](crate::store::Store::claim).
    #[inline(always)]
    unsafe fn claim_shared<T: Storable + ?Sized>(
        &mut self,
        len: usize,
    ) -> Result<(Vacancy<'_>, Strong<T>), Error> {
        // SAFETY: the caller's promise. The count opens at one owner, who is made here.
        unsafe {
            let vacancy =
                self.store.claim(Request { is_counted: true, ..Request::new::<T>(len) }, &mut self.room)?;
            let owner = Strong::new(vacancy.handle().typed(), vacancy.count());
            Ok((vacancy, owner))
        }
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
    pub fn upgrade<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<Strong<T>> {
        let count = self.alive(reference)?.count()?.add_owner()?;
        // SAFETY: `add_owner` added this owner.
        Some(unsafe { Strong::new(reference.any().typed(), count) })
    }

    /// Drops the objects whose last owner is gone, and whatever only they owned. Returns how many.
    ///
    /// Compaction, collection and a request that does not fit all do this too. Its time follows the number of
    /// objects dropped, and of rows that [`View::retain`](crate::View::retain) left empty. It never recurses, so
    /// a chain of any length is safe.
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
