//! Snapshots, restores, and saves that are loaded in the heap's place.

use std::collections::BTreeMap;

use snugheap::{AnyHandle, Error, Heap, Snapshot};

use super::collection::Cycle;
use super::coverage::Case;
use super::objects::{LOADED_TOKEN, Value, schema, types};
use super::{Lifetime, Record, World};

const RING: usize = 3;
/// Saving spends some nanoseconds on each item, even an empty one.
const MOST_SAVED_ITEMS: usize = 1 << 20;

/// A snapshot, and the model as it was then.
pub struct Moment {
    snapshot: Snapshot,
    records: BTreeMap<AnyHandle, Record>,
    handles: Vec<AnyHandle>,
    caps: [usize; 3],
    order: Vec<AnyHandle>,
}

impl World<'_> {
    pub fn tokens_in_snapshots(&self) -> usize {
        self.moments
            .iter()
            .flat_map(|moment| moment.records.values())
            .map(|record| record.value.tokens())
            .sum()
    }

    pub fn take_a_snapshot(&mut self) {
        if !self.leases.is_empty() && self.rng.bool() {
            self.finish_a_sweep();
            let refusal = self.heap.snapshot(&mut Snapshot::new(&schema()));
            assert!(matches!(refusal, Err(Error::StillLeased { .. })), "{refusal:?}");
            return self.coverage.note(Case::SnapshotRefusedForALease, true);
        }
        self.prepare_for_a_copy();
        let oldest = (self.moments.len() == RING).then(|| self.moments.remove(0).snapshot);
        let mut snapshot = oldest.unwrap_or_else(|| Snapshot::new(&schema()));
        self.heap.snapshot(&mut snapshot).unwrap();
        // It may have finished a sweep, which reclaims.
        self.follow_reclaim(false);
        self.moments.push(Moment {
            snapshot,
            records: self.records.clone(),
            handles: self.handles.clone(),
            caps: self.caps,
            order: order_of(&self.heap),
        });
    }

    pub fn restore(&mut self) {
        let Some(position) = self.rng.choice(0..self.moments.len()) else { return };
        self.prepare_for_a_copy();
        // A restore ends a cycle, also if it is refused.
        self.heap.restore(&Snapshot::new(&schema())).unwrap_err();
        self.cycle = Cycle::default();
        let moment = &self.moments[position];
        let was_not_counted = |handle| moment.records.get(&handle).is_none_or(|it| !it.lifetime.is_counted());
        if self
            .owned_from_outside()
            .any(|handle| self.records.contains_key(&handle) && was_not_counted(handle))
        {
            let refusal = self.heap.restore(&moment.snapshot);
            // A count may also lie in the way, which is found first.
            assert!(matches!(refusal, Err(Error::StillOwned { .. } | Error::Full { .. })), "{refusal:?}");
            self.coverage
                .note(Case::RestoreRefusedForAnOwner, matches!(refusal, Err(Error::StillOwned { .. })));
            if self.rng.bool() {
                return;
            }
        }
        let may_stay = |handle| {
            let both = moment.records.get(&handle).zip(self.records.get(&handle));
            both.is_some_and(|(then, now)| then.lifetime == Lifetime::Counted && then.of == now.of)
        };
        self.owners.retain(|owner| may_stay(owner.into()));
        self.other_owners.retain(|&(handle, _)| may_stay(handle));
        match self.heap.restore(&moment.snapshot) {
            // Counts cannot move, so they may lie in the way of a snapshot of a full heap.
            Err(Error::Full { .. }) if self.records.values().any(|it| it.lifetime.is_counted()) => return,
            outcome => outcome.unwrap(),
        }
        assert_eq!(order_of(&self.heap), moment.order);
        (self.records, self.caps, self.tour) = (moment.records.clone(), moment.caps, None);
        self.handles = moment.handles.clone();
        self.coverage.note(Case::Restored, true);
        self.coverage.note(Case::RestoredAnOlderSnapshot, position + 1 < self.moments.len());
        self.check_everything();
    }

    pub fn save_and_load(&mut self) {
        self.prepare_for_a_copy();
        let budget = self.heap.stats().budget;
        let items =
            |record: &Record| if let Value::Units(len) = record.value { len } else { record.value.bytes() };
        if self.records.values().map(items).fold(0, usize::saturating_add) > MOST_SAVED_ITEMS.min(budget) {
            return;
        }
        let mut serializer = postcard::Serializer { output: postcard::ser_flavors::AllocVec::new() };
        self.heap.save(&schema(), &mut serializer).unwrap();
        let save = postcard::ser_flavors::Flavor::finalize(serializer.output).unwrap();
        LOADED_TOKEN.set(Some(self.token.clone()));
        let builder = Heap::builder().budget(budget).compact_on_failure(self.compacts_on_failure);
        let loaded = builder.load(&schema(), &mut postcard::Deserializer::from_bytes(&save));
        LOADED_TOKEN.set(None);
        let mut loaded = loaded.unwrap();
        loaded.verify().unwrap();
        assert_eq!(order_of(&loaded), order_of(&self.heap));

        // An owner whose object has gone cannot be made again. If a count does not fit, the old heap stays.
        self.owners.retain(|owner| self.records.contains_key(&owner.into()));
        self.other_owners.retain(|(handle, _)| self.records.contains_key(handle));
        let share = |loaded: &mut Heap, handle| (self.records[&handle].of.calls().share)(loaded, handle);
        let owners: Result<Vec<_>, _> = self.owners.iter().map(|owner| loaded.share(owner)).collect();
        let others: Result<Vec<_>, Error> =
            self.other_owners.iter().map(|&(handle, _)| Ok((handle, share(&mut loaded, handle)?))).collect();
        match owners.and_then(|owners| Ok((owners, others?))) {
            Ok(both) => (self.owners, self.other_owners) = both,
            Err(error) => return assert!(error.is_out_of_memory(), "{error}"),
        }
        (self.heap, self.tour, self.cycle) = (loaded, None, Cycle::default());
        self.moments.clear();
        self.coverage.note(Case::Loaded, true);
        self.check_everything();
    }

    /// Ends the leases, and finds out what has been reclaimed so far.
    fn prepare_for_a_copy(&mut self) {
        self.finish_a_sweep();
        self.leases.clear();
        self.follow_reclaim(false);
    }
}

/// It writes to no object, so that the next snapshot has something to skip.
fn order_of(heap: &Heap) -> Vec<AnyHandle> {
    let cursors = types().map(|of| (of.calls().cursor)(heap));
    cursors.flat_map(|mut cursor| std::iter::from_fn(move || cursor(heap))).collect()
}
