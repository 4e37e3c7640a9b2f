//! The typed, safe face of the heap: thin generic calls over a store that is compiled once.
//!
//! The invariants named here (LIVE, STILL) are the store's.

mod allocate;
mod array;
mod builder;
mod compact;
mod counted;
mod disjoint;
mod faults;
mod inspect;
mod iterate;
mod lease;
mod managed;
mod reach;
mod release;
mod replace;
mod stats;
#[cfg(test)]
mod wear;

use core::fmt;

pub use array::Array;
pub use builder::{Byte, HeapBuilder};
pub use disjoint::Disjoint;
pub use faults::Faults;
pub use iterate::{Cursor, Iter, IterMut};
pub use reach::AnyReference;
pub use release::Group;
pub use stats::Stats;

use crate::collect::Collector;
use crate::compact::Compactor;
use crate::error::Error;
use crate::store::{Effort, Shortage, Store};

/// A compacting heap in a fixed budget.
///
/// Objects are reached through handles, so the heap can move them: when the program calls
/// [`compact`](Self::compact) or [`compact_step`](Self::compact_step), and when a request would otherwise
/// fail. Unless a call says otherwise, it costs a constant plus what it writes or drops, and a call that
/// fails changes no object. A request that does not fit also pays for the compaction that makes room.
/// Dropping the heap drops its objects.
///
/// ```
/// use snugheap::{Heap, Link, Object, Strong};
///
/// #[derive(Object)]
/// struct Enemy {
///     health: u32,
///     path: Strong<[u32]>,
///     leader: Option<Link<Enemy>>,
/// }
///
/// let mut heap = Heap::new(64 << 20)?;
/// let path = heap.alloc_shared_slice(&[1, 2, 3])?;
/// let boss = heap.alloc(Enemy { health: 500, path: path.clone(), leader: None })?;
/// let imp = heap.alloc(Enemy { health: 10, path, leader: Some(heap.link(boss)) })?;
///
/// heap.compact();
/// let leader = heap[imp].leader.unwrap();
/// assert_eq!(heap[leader].health, 500);
///
/// heap.free(boss)?;
/// assert!(heap.get(leader).is_none());
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Heap {
    pub(crate) store: Store,
    compactor: Compactor,
    collector: Collector,
    faults: Faults,
    id: u32,
}

impl Heap {
    /// The smallest budget: 16 KiB. From 64 KiB on, little of a budget goes to bookkeeping.
    pub const MIN_BUDGET: usize = crate::store::MIN_BUDGET;
    /// The largest budget: 32 GiB, or 2 GiB on a 32-bit target.
    pub const MAX_BUDGET: usize = crate::store::MAX_BUDGET;

    /// A heap of `budget` bytes, which take up memory only as they are used.
    ///
    /// # Errors
    /// If the budget is outside the limits, or the system has no addresses for it.
    ///
    /// ```
    /// let heap = snugheap::Heap::new(1 << 30)?;
    /// assert_eq!(heap.stats().live_objects, 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn new(budget: usize) -> Result<Self, Error> {
        Self::builder().budget(budget).build()
    }

    /// Starts on a heap with other settings than [`Heap::new`] has.
    ///
    /// ```
    /// let heap = snugheap::Heap::builder().budget(1 << 20).prefault(true).build()?;
    /// assert_eq!(heap.stats().budget, 1 << 20);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn builder() -> HeapBuilder {
        HeapBuilder::default()
    }

    /// The number that sets this heap's handles apart from those of other heaps.
    ///
    /// ```
    /// assert_eq!(snugheap::Heap::builder().budget(1 << 20).id(7).build()?.id(), 7);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Runs `attempt`, and if it lacks room for its `requested` bytes, makes room and runs it again.
    #[inline]
    fn with_room<R>(
        &mut self,
        requested: usize,
        mut attempt: impl FnMut(&mut Store, Effort) -> Result<R, Shortage>,
    ) -> Result<R, Error> {
        let shortage = match attempt(&mut self.store, Effort::Usual) {
            Ok(served) => return Ok(served),
            Err(shortage) => shortage,
        };
        let mut served = None;
        let attempt =
            &mut |store: &mut Store, effort| attempt(store, effort).map(|outcome| served = Some(outcome));
        self.compactor.make_room(&mut self.store, requested, shortage, attempt)?;
        Ok(served.expect("an attempt succeeded"))
    }

    /// Allocation takes its fast path only while no tool is watching it.
    pub(crate) fn update_fast_path(&mut self) {
        self.store.allow_quick_claims(!self.store.is_observed() && !self.faults.is_armed());
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").field("id", &self.id).field("stats", &self.stats()).finish_non_exhaustive()
    }
}
