//! Managed objects, which the collector frees once nothing reaches them.

use super::{AnyReference, Heap};
use crate::collect::Collection;
use crate::error::Error;
use crate::walk::Roots;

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
    /// Growth under 1 MiB does not count as tripling. It takes constant time, so a runtime can ask wherever it
    /// knows its roots.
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
