//! The tracing collector: marks the managed objects that are reachable, and frees the others.

use crate::reference::{AnyHandle, RowId, SlotId, slots_in};
use crate::reflect::ReferenceKind;
use crate::store::{Lifetimes, Roots, Store, Walk};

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

/// A collection is not worth its fixed costs before the heap has grown by this much, if it has the room.
const MIN_GROWTH: usize = 1 << 20;
/// Nor is it due before the heap has grown by this part of its budget, however little room is left.
const MIN_GROWTH_PART: usize = 64;
/// How many objects with very many owners one collection can tell to be garbage.
const MOST_POPULAR: usize = 64;

pub(crate) struct Collector {
    /// The packed size at which the next collection is due.
    due_at: usize,
}

impl Collector {
    pub(crate) fn new(store: &Store) -> Self {
        let growth = store.packed_bytes().saturating_mul(2).max(MIN_GROWTH).min(store.available() / 2);
        Self {
            due_at: store.packed_bytes()
                + growth.max((store.budget() / MIN_GROWTH_PART).min(MIN_GROWTH.max(store.packed_bytes()))),
        }
    }

    #[inline]
    pub(crate) fn is_due(&self, store: &Store) -> bool {
        store.packed_bytes() > self.due_at
    }

    pub(crate) fn collect(
        &mut self,
        store: &mut Store,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Collection {
        let reclaimed_objects = store.reclaim();
        mark(&mut Walk::new(store), name_roots);
        let bytes_before = store.live_bytes();
        let freed_objects = store.release_unleased(|row| row.managed & !row.counted & !row.marked);
        let freed_bytes = bytes_before - store.live_bytes();
        let reclaimed_objects = reclaimed_objects + store.reclaim_unmarked();
        *self = Self::new(store);
        Collection { freed_objects, freed_bytes, reclaimed_objects }
    }
}

/// The roots are the named ones, the manual objects, and the counted ones that are owned from outside.
fn mark(walk: &mut Walk<'_, false>, name_roots: impl FnOnce(&mut Roots<'_>)) {
    walk.follow_roots(name_roots);
    for id in walk.store().rows() {
        walk.follow_row(id, |_, row| row.live & !row.managed & !row.counted);
    }
    // A counted object that no root has reached matters only if it could keep a managed one alive.
    let store = walk.store();
    let matters = |id, row: Lifetimes| match store.may_hold(id, |holds| holds.references()) {
        true => row.counted & !row.marked,
        false => row.counted & !row.marked & row.managed,
    };
    if store.rows().any(|id| store.lifetimes_of(id).is_some_and(|row| matters(id, row) != 0)) {
        let tally = Tally::of_unmarked(store);
        for id in store.rows() {
            walk.follow_row(id, |store, row| tally.owned_elsewhere(store, id, row.counted));
        }
    }
}

/// How many of each unmarked object's owners lie in unmarked objects. Most tallies are kept in the counts.
///
/// No object is freed on a visitor's word. A tally that is too high only lets what that object refers to go.
struct Tally {
    /// The objects whose counts are too large for that.
    popular: [(Option<SlotId>, usize); MOST_POPULAR],
}

impl Tally {
    fn of_unmarked(store: &Store) -> Self {
        let mut tally = Self { popular: [(None, 0); MOST_POPULAR] };
        let rows = || store.rows().filter_map(|id| Some((id, store.lifetimes_of(id)?)));
        // A visit that panicked may have left tallies behind.
        rows().for_each(|(id, row)| _ = tally.owned_elsewhere(store, id, row.counted));
        for (id, row) in
            rows().filter(|&(id, _)| store.may_hold(id, |holds| holds.contains(ReferenceKind::Strong)))
        {
            for holder in slots_in(row.live & !row.marked).filter_map(|slot| store.at(id.slot(slot))) {
                holder.visit(&mut |kind, target| {
                    if kind == ReferenceKind::Strong {
                        tally.add(store, target);
                    }
                });
            }
        }
        tally
    }

    fn add(&mut self, store: &Store, target: AnyHandle) {
        let owned = store.alive(target, None);
        if owned.is_some_and(|owned| owned.count().is_some_and(|count| !count.tally_owner()))
            && let Some(entry) =
                self.popular.iter_mut().find(|(slot, _)| slot.is_none_or(|slot| slot == target.slot()))
        {
            *entry = (Some(target.slot()), entry.1 + 1);
        }
    }

    /// Ends the tallies of a row's `counted` slots, and returns those with an owner that was not met.
    fn owned_elsewhere(&self, store: &Store, id: RowId, counted: u64) -> u64 {
        let has_other_owner = |slot: SlotId| {
            let popular =
                self.popular.iter().take_while(|(it, _)| it.is_some()).find(|(it, _)| *it == Some(slot));
            store.count_of(slot).is_some_and(|count| {
                count.end_tally() && popular.is_none_or(|&(_, seen)| count.owners() > seen)
            })
        };
        slots_in(counted).filter(|&slot| has_other_owner(id.slot(slot))).map(|slot| 1 << slot).sum()
    }
}
