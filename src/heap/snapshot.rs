//! Copies of a heap that it can be turned back to.

use core::fmt;

use super::{Heap, Schema};
use crate::error::Error;
use crate::store::Image;

/// A copy of a heap's objects and handles, in ordinary memory outside its budget.
///
/// Take the same snapshot again and again: it keeps its memory, and is sent only what has changed since it was
/// last taken. Any number can be kept as a ring. A snapshot owns no counted object.
///
/// ```
/// use snugheap::{Heap, Schema, Snapshot};
///
/// let mut heap = Heap::new(1 << 20)?;
/// let mut snapshot = Snapshot::new(&Schema::new().copied::<u32>());
/// let health = heap.alloc(100_u32)?;
/// heap.snapshot(&mut snapshot)?;
///
/// let next = heap.alloc(7_u32)?;
/// heap.free(health)?;
/// heap.restore(&snapshot)?;
/// assert_eq!((heap.get(health), heap.get(next)), (Some(&100), None));
/// assert_eq!(heap.alloc(7_u32)?, next);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Snapshot {
    schema: Schema,
    image: Image,
}

impl Snapshot {
    /// An empty snapshot, for a heap whose types are in `schema`. See [`Snapshot`] for an example.
    pub fn new(schema: &Schema) -> Self {
        Self { schema: schema.clone(), image: Image::new() }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("objects", &self.image.objects()).finish_non_exhaustive()
    }
}

impl Heap {
    /// Makes `snapshot` a copy of the heap as it is now.
    ///
    /// It costs a few nanoseconds for each 64 slots, and a copy of the pools and bodies that differ from what
    /// the snapshot held. If a stepped collection has begun to free objects, it first frees the rest. It calls
    /// the global allocator when the snapshot has to grow.
    ///
    /// # Errors
    /// [`Error::NotInSchema`] and [`Error::StillLeased`] leave the snapshot as it was. [`Error::HiddenOwner`]
    /// leaves it empty.
    ///
    /// # Panics
    /// If a `Clone` does, or the `Drop` of an older copy. The heap is then as it was, and the snapshot is empty.
    ///
    /// See [`Snapshot`] for an example.
    pub fn snapshot(&mut self, snapshot: &mut Snapshot) -> Result<(), Error> {
        // No copy may hold a condemned object.
        self.finish_sweep();
        // SAFETY: a schema keeps each copier under the id of the type that it was made for.
        unsafe { self.store.capture(&mut snapshot.image, |info| snapshot.schema.copier_of(info)) }
    }

    /// Turns the heap back, or forward, to a snapshot of it.
    ///
    /// The objects, their handles, groups, lifetimes, capacities and order, the caps, the current group and the
    /// handles of later allocations are then as they were. A handle that was given out since may come to name
    /// another object. A counted object that comes back without any owner goes at the next
    /// [`reclaim`](Self::reclaim).
    ///
    /// It costs two or three times what [`snapshot`](Self::snapshot) does for each 64 slots, a copy of the pools
    /// and bodies that differ, and the drops of their objects. A nearly full heap may be compacted. A stepped
    /// collection that is under way ends, also if the call fails.
    ///
    /// # Errors
    /// [`Error::ForeignSnapshot`], [`Error::EmptySnapshot`], [`Error::StillLeased`], [`Error::StillOwned`], or
    /// [`Error::Full`] if counts, which cannot move, have come to lie in the way. The heap is then as it was.
    ///
    /// # Panics
    /// If a `Clone` does, and the heap is then as it was. If a `Drop` does, and the heap is then restored.
    ///
    /// See [`Snapshot`] for an example.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        self.settle_collection();
        if self.store.restore(&snapshot.image)? {
            self.room.compactor.outdate_links();
        }
        Ok(())
    }
}
