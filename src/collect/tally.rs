//! Finds the counted objects that are roots: those with an owner outside the heap.

use crate::reference::{AnyHandle, RowId, SlotId, slots_in};
use crate::reflect::{Holds, ReferenceKind};
use crate::store::Store;

/// How many objects with very many owners one collection can tell to be garbage.
const MOST_POPULAR: usize = 64;

/// Whether a counted object is unmarked that is managed, or could keep a managed one alive.
pub(super) fn is_needed(store: &Store) -> bool {
    let matters = |id| {
        store.lifetimes_of(id).is_some_and(|row| {
            let unmarked = row.counted & !row.marked;
            unmarked & row.managed != 0 || unmarked != 0 && store.may_hold(id, Holds::references)
        })
    };
    store.has_counts() && store.rows().any(matters)
}

/// Shades the counted objects that have an owner which is not in an unmarked object.
pub(super) fn shade_owned_elsewhere(store: &mut Store) {
    let tally = Tally::of_unmarked(store);
    for id in store.rows() {
        if let Some(row) = store.lifetimes_of(id) {
            store.shade(id, tally.owned_elsewhere(store, id, row.counted) & !row.marked);
        }
    }
}

/// How many of each unmarked object's owners lie in unmarked objects. Most tallies are kept in the counts.
///
/// No object is freed on a visitor's word. A tally that is too high only lets what that object refers to go.
struct Tally {
    /// The objects with so many owners that their counts have no room for a tally, each with its tally.
    popular: [(Option<SlotId>, usize); MOST_POPULAR],
}

impl Tally {
    fn of_unmarked(store: &Store) -> Self {
        let mut tally = Self { popular: [(None, 0); MOST_POPULAR] };
        let rows = || store.rows().filter_map(|id| Some((id, store.lifetimes_of(id)?)));
        // A visit that panicked may have left tallies in the counts, so they are all ended first.
        for (id, row) in rows() {
            tally.owned_elsewhere(store, id, row.counted);
        }
        for (id, row) in rows().filter(|&(id, _)| store.may_hold_owners(id)) {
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

    /// Notes one owner of `target`.
    fn add(&mut self, store: &Store, target: AnyHandle) {
        let Some(owned) = store.alive(target, None) else { return };
        let Some(count) = owned.count() else { return };
        if count.tally_owner() {
            return;
        }
        let entry = self.popular.iter_mut().find(|(slot, _)| slot.is_none_or(|slot| slot == target.slot()));
        if let Some(entry) = entry {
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
