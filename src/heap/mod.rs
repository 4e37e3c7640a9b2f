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
mod map;
mod reach;
mod release;
mod replace;
#[cfg(feature = "serde")]
mod save;
mod schema;
mod snapshot;
mod split;
mod stats;
mod upcast;
#[cfg(test)]
mod wear;

use core::fmt;

pub use array::Array;
pub use builder::{Byte, HeapBuilder};
pub(crate) use compact::Outlook;
pub use disjoint::Disjoint;
pub use faults::Faults;
pub use iterate::{Cursor, Iter, IterMut};
pub use map::{ByContent, MapKey, Reader};
pub use reach::AnyReference;
pub use release::Group;
#[cfg(feature = "serde")]
pub use save::{SaveError, Saved};
pub use schema::{Cloned, Copied, Schema};
pub use snapshot::Snapshot;
pub use split::{Rest, View};
pub use stats::Stats;

use crate::collect::Collector;
use crate::compact::Compactor;
use crate::error::Error;
use crate::store::{Plea, Room, Store};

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
    store: Store,
    room: RoomMaker,
    collector: Collector,
    id: u32,
    /// The lock that the views share while the heap is split. Only they treat it as an atomic, so that a `Heap`
    /// has no interior mutability.
    views_lock: bool,
}

/// Answers the store when a request leaves the fast path.
struct RoomMaker {
    compactor: Compactor,
    faults: Faults,
}

impl Room for RoomMaker {
    fn admit(&mut self, store: &mut Store, requested: usize) -> Result<(), Error> {
        self.faults.check(store, requested)?;
        self.compactor.prepare_for(store, requested);
        Ok(())
    }

    fn make(&mut self, store: &mut Store, plea: &mut Plea) -> Result<(), Error> {
        self.compactor.make_room(store, plea)
    }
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
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Heap").field("id", &self.id).field("stats", &self.stats()).finish_non_exhaustive()
    }
}
