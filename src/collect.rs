//! The tracing collector: marks the managed objects that are reachable, and frees the others.

use crate::store::{EntryIndex, Flags, Store};
use crate::walk::{Purpose, Roots, Walk};

/// What one [`collect`](crate::Heap::collect) freed.
///
/// ```
/// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
/// heap.alloc_str("garbage")?;
/// let collection = heap.collect(|_| {});
/// assert_eq!((collection.freed_objects, collection.freed_bytes), (1, 7));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collection {
    /// The managed objects that nothing reached.
    pub freed_objects: usize,
    /// The size of those objects.
    pub freed_bytes: usize,
    /// The counted objects that were dropped along the way, because their last owner was gone.
    pub reclaimed_objects: usize,
}

/// What an object occupies beyond its own bytes, roughly: its entry, its slot's owner and rounding.
const OVERHEAD_PER_OBJECT: usize = 24;
/// A collection is not worth its fixed costs before the heap has grown by this much, if it has the room.
const MIN_GROWTH: usize = 1 << 20;

struct KeepAlive;

impl Purpose for KeepAlive {
    const REQUIRED: Flags = Flags::MANAGED;
    const IN_FIELD_ORDER: bool = false;

    #[inline]
    fn reached(&mut self, _: &mut Store, _: EntryIndex) {}
}

pub(crate) struct Collector {
    /// The weight at which the next collection is due.
    due_at: usize,
}

impl Collector {
    pub(crate) fn new(store: &Store) -> Self {
        // Waiting for it to triple keeps the cost of tracing in proportion to allocation. Stopping at half
        // the free room leaves the other half for what the weight cannot see, such as spare capacity.
        let growth =
            weight(store).saturating_mul(2).max(MIN_GROWTH).min(store.available_of(store.spare_bytes()) / 2);
        Self { due_at: weight(store) + growth }
    }

    #[inline]
    pub(crate) fn is_due(&self, store: &Store) -> bool {
        weight(store) > self.due_at
    }

    pub(crate) fn collect(
        &mut self,
        store: &mut Store,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Collection {
        let reclaimed_objects = store.reclaim();
        let mut walk = Walk::new(store, KeepAlive);
        walk.follow_roots(name_roots);
        follow_unmanaged(&mut walk);
        let mut collection = sweep(store);
        collection.reclaimed_objects = reclaimed_objects + store.reclaim();
        *self = Self::new(store);
        collection
    }
}

/// Manual and counted objects are roots.
fn follow_unmanaged(walk: &mut Walk<'_, KeepAlive>) {
    let mut next = 0;
    while let Some(index) = walk.store().table.find_from(next, |entry| {
        !entry.has(Flags::MANAGED) && entry.is_visible() && walk.store().holds(entry).references()
    }) {
        next = index.get() + 1;
        walk.follow_object(index);
    }
}

/// A lent object is in use, so it is spared too.
fn sweep(store: &mut Store) -> Collection {
    let bytes_before = store.live_bytes();
    let freed_objects = store.evict_where(
        |store, live| {
            store.table.entry(live).has_exactly(Flags::MANAGED, Flags::MANAGED | Flags::MARKED)
                && !store.is_lent(live)
        },
        |store, live| store.set_marked(live, false),
    );
    store.end_marking();
    Collection { freed_objects, freed_bytes: bytes_before - store.live_bytes(), reclaimed_objects: 0 }
}

#[inline]
fn weight(store: &Store) -> usize {
    store.live_bytes() + store.live_objects() * OVERHEAD_PER_OBJECT
}
