//! What a compaction did, or would do.

use crate::store::Store;

/// What one compaction, or one step of a cycle, did.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let (first, _second) = (heap.alloc([0_u8; 4000])?, heap.alloc([0_u8; 4000])?);
/// heap.free(first)?;
/// let compaction = heap.compact();
/// assert!(compaction.done && compaction.moved_objects == 1 && compaction.reclaimed_bytes >= 4000);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Compaction {
    /// How many times an object changed its address.
    pub moved_objects: usize,
    /// The bytes that those moves copied.
    pub moved_bytes: usize,
    /// By how much the heap's used bytes fell. In a cycle, most of it comes with the last steps.
    pub reclaimed_bytes: usize,
    /// The objects that stayed where they were because each is larger than the step's whole limit.
    pub skipped_objects: usize,
    /// The size of those objects.
    pub skipped_bytes: usize,
    /// Whether the cycle has ended. A later step begins a new one, if there is anything to gain.
    pub done: bool,
}

impl Compaction {
    pub(super) fn count_moves(&mut self, objects: usize, bytes: usize) {
        self.moved_objects += objects;
        self.moved_bytes += bytes;
    }

    pub(super) fn count_skips(&mut self, objects: usize, bytes: usize) {
        self.skipped_objects += objects;
        self.skipped_bytes += bytes;
    }
}

/// Adds a later step to a cycle's total, which is then as `done` as that step.
impl core::ops::AddAssign for Compaction {
    fn add_assign(&mut self, step: Self) {
        self.count_moves(step.moved_objects, step.moved_bytes);
        self.reclaimed_bytes += step.reclaimed_bytes;
        self.count_skips(step.skipped_objects, step.skipped_bytes);
        self.done = step.done;
    }
}

/// What [`compact`](crate::Heap::compact) would do now, not counting objects that await `reclaim`.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let (first, _second) = (heap.alloc([0_u8; 4000])?, heap.alloc([0_u8; 4000])?);
/// heap.free(first)?;
/// assert_eq!(heap.forecast().reclaimed_bytes, heap.compact().reclaimed_bytes);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Forecast {
    /// At most this many objects would move. Those below the first hole do not.
    pub moved_objects: usize,
    /// The size of those objects.
    pub moved_bytes: usize,
    /// By how much the used bytes would fall. Exact, unless a lease is in the way, or an array of over
    /// 16 MiB that would move by less than a 4,096th of its size, and so stays.
    pub reclaimed_bytes: usize,
    /// Memory that is unused already, and would go back to the system on top of that.
    pub surplus_bytes: usize,
}

impl Forecast {
    pub(crate) fn of(store: &Store) -> Self {
        let reclaimed_bytes = store.reclaimable_bytes();
        let (moved_objects, moved_bytes) =
            if reclaimed_bytes == 0 { (0, 0) } else { (store.live_objects(), store.live_bytes()) };
        Self { moved_objects, moved_bytes, reclaimed_bytes, surplus_bytes: store.surplus_bytes() }
    }
}
