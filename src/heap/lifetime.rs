//! The lifetimes other than freeing by hand: counted owners, the collector, leases, and replacement.

use super::reach::sealed::Untyped;
use super::{AnyReference, Heap};
use crate::collect::Collection;
use crate::error::{AllocError, Error};
use crate::reference::{Handle, Lease, Reference, Strong};
use crate::reflect::Object;
use crate::store::{Request, Storable, TypeInfo, Vacancy};
use crate::walk::Roots;

/// What an error reports as requested when a count does not fit.
const COUNT_BYTES: usize = size_of::<u32>();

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
    /// Compaction, collection and a request that does not fit all do this too. It never recurses, so a chain
    /// of any length is safe.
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

    /// Leaves the object to [`collect`](Self::collect), which frees it once it is unreachable.
    ///
    /// # Errors
    /// If the reference is stale or foreign, or the object is counted.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let temporary = heap.alloc(7_u32)?;
    /// heap.manage(temporary)?;
    /// heap.collect(|_| {});
    /// assert!(!heap.contains(temporary));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn manage(&mut self, reference: impl AnyReference) -> Result<(), Error> {
        self.store.manage(self.find(reference)?)
    }

    /// Frees the managed objects that no root reaches, in time that follows the handle table's size.
    ///
    /// The roots are what `name_roots` adds, and every manual, counted and leased object. It needs no memory,
    /// so it works on a full heap. A handle that was not rooted goes stale; it never dangles.
    ///
    /// # Panics
    /// If `name_roots` or an object's `Drop` does. What was not freed is left for the next collection.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
    /// let leaf = heap.alloc(1_u8)?;
    /// let (kept, _garbage) = (heap.alloc([leaf])?, heap.alloc([leaf])?);
    /// assert_eq!(heap.collect(|roots| roots.add(&kept)).freed_objects, 1);
    /// assert_eq!(heap[leaf], 1);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn collect(&mut self, name_roots: impl FnOnce(&mut Roots<'_>)) -> Collection {
        self.collector.collect(&mut self.store, name_roots)
    }

    /// Whether the heap has tripled since the last collection, or used half of the room that it left.
    ///
    /// It takes a few nanoseconds, so a runtime can ask wherever it knows its roots.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::builder().budget(64 << 10).managed(true).build()?;
    /// for number in 0..100_000 {
    ///     heap.alloc(number)?;
    ///     if heap.collection_due() {
    ///         heap.collect(|_| {});
    ///     }
    /// }
    /// assert_eq!(heap.stats().forced_compactions, 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn collection_due(&self) -> bool {
        self.collector.is_due(&self.store)
    }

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

    /// Puts `value` behind the same handle and drops the old object, for hot reload.
    ///
    /// The object keeps its [`AnyHandle`](crate::AnyHandle), group and lifetime. If the type changes,
    /// references of the old type are refused with [`Error::WrongType`].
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
        // Making room reclaims only counted objects, so this entry stays as it is.
        let claimed = self
            .reach_uncounted(reference.any(), R::TYPE)
            .and_then(|index| Ok((index, self.claim_slowly(&Request::new::<U>(1))?)));
        match claimed {
            Ok((index, claim)) => {
                super::allocate::fill(Vacancy::new(&mut self.store, claim), value);
                self.store.replace(index, claim);
                Ok(reference.any().typed())
            }
            Err(error) => Err(AllocError::new(error, value)),
        }
    }
}
