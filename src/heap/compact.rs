//! The calls that compact.

use super::Heap;
use crate::compact::{Compaction, Forecast, Pace};
use crate::step::StepLimit;
use crate::store::Roots;

impl Heap {
    /// Closes every hole that no lease holds open, in time that follows the used bytes.
    ///
    /// It [reclaims](Self::reclaim), moves objects, fixes links and gives the freed pages back to the
    /// system. A cycle of steps that is under way is ended by it. To fix links it also looks at each row of 64
    /// slots that the handle table had at its peak.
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
        self.room.compactor.compact(&mut self.store)
    }

    /// Does as much of a cycle of compaction as `limit` allows. The heap is fully usable between steps.
    ///
    /// The cycle ends even while the program allocates. An array larger than the whole limit stays where it
    /// is, and is reported as skipped. On a compacted heap a step takes constant time.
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
        self.room.compactor.heed_ended_leases(&self.store);
        self.room.compactor.step(&mut self.store, limit, Pace::Plain)
    }

    /// Whether a cycle of steps has begun and not yet ended.
    ///
    /// ```
    /// assert!(!snugheap::Heap::new(1 << 20)?.is_compacting());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn is_compacting(&self) -> bool {
        self.room.compactor.is_mid_cycle()
    }

    /// Compacts, and lays small objects out in the order that references lead from the roots, so that a
    /// walk of an aged graph reads memory in sequence.
    ///
    /// The references in an object come next to each other, then the first is followed. Each object of up to
    /// 256 B that is reached moves to free memory, as far as there is any. That memory still counts as
    /// available: a request that needs it puts the objects back. Ordered objects are slower to
    /// [iterate](Self::iter). Beyond [`compact`](Self::compact), it costs a visit and a copy of each.
    ///
    /// A [collection in steps](Self::collect_step) that is sweeping is finished first. One that is marking starts again.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (second, first) = (heap.alloc(2_u64)?, heap.alloc(1_u64)?);
    /// heap.compact_in_order(|roots| roots.add(&[first, second]));
    /// assert!(&raw const heap[first] < &raw const heap[second]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn compact_in_order(&mut self, name_roots: impl FnOnce(&mut Roots<'_>)) -> Compaction {
        self.settle_collection();
        self.store.report_compacted();
        self.room.compactor.compact_in_order(&mut self.store, name_roots)
    }

    /// What [`compact`](Self::compact) would move and reclaim, in constant time. See [`Forecast`].
    pub fn forecast(&self) -> Forecast {
        Forecast::of(&self.store)
    }

    /// For tests: gives every object a new address and fills what it leaves with [`POISON`](crate::POISON),
    /// so that a raw pointer that was kept shows at once.
    ///
    /// A leased object stays. On a heap that is over half full, some old addresses hold other objects afterwards.
    /// Its time follows the used bytes, and those that were used once and have not gone back to the system.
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
        self.room.compactor.move_everything(&mut self.store)
    }

    /// What a [`Schedule`](crate::Schedule) with steps of `limit` goes by, in constant time.
    pub(crate) fn outlook(&mut self, limit: StepLimit) -> Outlook {
        let (store, compactor) = (&self.store, &mut self.room.compactor);
        Outlook {
            waste: compactor.gain(store, limit) + store.surplus_bytes(),
            used: store.used_bytes(),
            room: store.room_above_top(),
            has_chores: compactor.has_chores(store),
        }
    }

    /// If a lease that held the last cycle up has ended, counts what that cycle left as waste again.
    pub(crate) fn heed_ended_leases(&mut self) -> bool {
        self.room.compactor.heed_ended_leases(&self.store)
    }

    /// A step that keeps up with the objects that the program releases, however many those are.
    pub(crate) fn scheduled_step(&mut self, limit: StepLimit, pace: Pace) -> Compaction {
        self.room.compactor.step(&mut self.store, limit, pace)
    }
}

/// The figures that a [`Schedule`](crate::Schedule) decides by.
pub(crate) struct Outlook {
    /// What a cycle would reclaim or give back to the system.
    pub(crate) waste: usize,
    pub(crate) used: usize,
    /// The free bytes above the last block.
    pub(crate) room: usize,
    /// Released objects wait for their drop, or links for their fix-up.
    pub(crate) has_chores: bool,
}
