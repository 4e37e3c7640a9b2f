//! The calls that compact.

use super::Heap;
use crate::compact::{Compaction, Forecast, StepLimit};
use crate::walk::Roots;

impl Heap {
    /// Closes every hole that no lease holds open, in about the time of two copies of the heap.
    ///
    /// It [reclaims](Self::reclaim), moves objects, fixes links, trims the handle table and gives the freed
    /// pages back to the system. A cycle of steps that is under way is ended by it.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(8 << 20)?;
    /// let all: Vec<_> = (0..10_000).map(|i| heap.alloc([i; 32]).unwrap()).collect();
    /// all.iter().step_by(2).try_for_each(|&handle| heap.free(handle))?;
    /// assert!(heap.compact().reclaimed_bytes > 600_000);
    /// assert_eq!(heap[all[1]], [1; 32]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn compact(&mut self) -> Compaction {
        self.store.report_compacted();
        self.compactor.compact(&mut self.store)
    }

    /// Does as much of a cycle of compaction as `limit` allows. The heap is fully usable between steps.
    ///
    /// The cycle ends even while the program allocates. An array larger than the whole limit stays where it
    /// is, and is reported as skipped. On a compacted heap a step costs about as much as `stats`.
    ///
    /// ```
    /// use snugheap::{Heap, StepLimit};
    ///
    /// let mut heap = Heap::new(8 << 20)?;
    /// let all: Vec<_> = (0..10_000).map(|i| heap.alloc([i; 32]).unwrap()).collect();
    /// all.iter().step_by(2).try_for_each(|&handle| heap.free(handle))?;
    /// while !heap.compact_step(StepLimit::bytes(64 << 10)).done {
    ///     assert_eq!(heap[all[1]], [1; 32]);
    /// }
    /// assert_eq!(heap.forecast().reclaimed_bytes, 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn compact_step(&mut self, limit: StepLimit) -> Compaction {
        self.compactor.step(&mut self.store, limit, true)
    }

    /// Whether a cycle of steps has begun and not yet ended.
    ///
    /// ```
    /// assert!(!snugheap::Heap::new(1 << 20)?.is_compacting());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn is_compacting(&self) -> bool {
        self.compactor.is_mid_cycle()
    }

    /// Compacts, and lays the objects of each size out in the order that references lead from the roots,
    /// so that a walk of an aged graph reads memory in sequence. It needs no free memory.
    ///
    /// The references in an object come next to each other, then the first is followed. Objects that no
    /// root reaches go last. Those too large for a pool keep their order. Beyond [`compact`](Self::compact),
    /// it costs a visit and a swap for each object reached.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (second, first) = (heap.alloc(2_u64)?, heap.alloc(1_u64)?);
    /// heap.compact_in_order(|roots| roots.add(&[first, second]));
    /// assert!(&raw const heap[first] < &raw const heap[second]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn compact_in_order(&mut self, name_roots: impl FnOnce(&mut Roots<'_>)) -> Compaction {
        self.store.report_compacted();
        self.compactor.compact_in_order(&mut self.store, name_roots)
    }

    /// What [`compact`](Self::compact) would move and reclaim, in constant time. See [`Forecast`].
    pub fn forecast(&self) -> Forecast {
        Forecast::of(&self.store)
    }

    /// For tests: gives every object a new address and fills what it leaves with [`POISON`](crate::POISON),
    /// so that a raw pointer that was kept shows at once.
    ///
    /// A leased object stays, and so do those in its pool. On a heap that is over half full, some old
    /// addresses hold other objects afterwards. Its time follows the used bytes.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// let kept = &raw const heap[lives];
    /// heap.move_everything();
    /// assert!(kept != &raw const heap[lives] && heap[lives] == 3);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn move_everything(&mut self) -> Compaction {
        self.compactor.move_everything(&mut self.store)
    }

    /// Whether a step could gain anything that the forecast does not show.
    pub(crate) fn has_chores(&mut self) -> bool {
        self.store.has_queued() || self.compactor.has_stale_links(&self.store)
    }

    /// A step that reclaims and fixes links, and starts no moves.
    pub(crate) fn do_chores(&mut self, limit: StepLimit) -> Compaction {
        self.compactor.step(&mut self.store, limit, false)
    }

    /// The holes that the last cycle left in front of leased objects and of arrays too large for its steps.
    pub(crate) fn stranded_bytes(&self) -> usize {
        self.compactor.stranded_bytes()
    }
}
