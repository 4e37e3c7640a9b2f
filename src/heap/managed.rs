//! Managed objects, which the collector frees once nothing reaches them.

use super::{AnyReference, Heap};
use crate::collect::Collection;
use crate::error::Error;
use crate::store::Roots;

impl Heap {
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
    pub fn manage<R: AnyReference>(&mut self, reference: R) -> Result<(), Error> {
        self.store.manage(reference.any(), R::TYPE)
    }

    /// Frees the managed objects that no root reaches, in time that follows what it reaches, what it
    /// frees, and the rows of the handle table.
    ///
    /// The roots are what `name_roots` adds, every manual and leased object, and every counted one with an
    /// owner outside the heap. It needs no memory, so it works on a full heap. A handle that was not rooted goes stale; it never dangles.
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
    /// Spare capacity counts. Growth under 1 MiB is not tripling, and growth under a 64th of the budget is not
    /// half of the room. It takes constant time, so a runtime can ask wherever it knows its roots.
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
}
