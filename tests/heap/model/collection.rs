//! The calls that collect, and those that move references while a cycle is under way.

use std::collections::{BTreeMap, BTreeSet};

use snugheap::{AnyHandle, Link, StepLimit};

use super::coverage::Case;
use super::objects::{Node, Value};
use super::{Lifetime, Record, World};

/// What the model knows of a cycle of steps that is under way.
#[derive(Default)]
pub struct Cycle {
    steps: usize,
    /// What has been garbage since before the first step, and so must not outlive the last.
    pub garbage: BTreeSet<AnyHandle>,
    /// What no call finds any more. The heap may not have dropped it yet.
    pub condemned: BTreeMap<AnyHandle, Record>,
}

impl World<'_> {
    /// What `starts` and the heap's own roots lead to, without passing through the `avoided` objects.
    fn reached(&self, mut starts: Vec<AnyHandle>, avoided: &[AnyHandle]) -> BTreeSet<AnyHandle> {
        let manual = self.records.iter().filter(|(_, record)| record.lifetime == Lifetime::Manual);
        starts.extend(manual.map(|(&handle, _)| handle).chain(self.owned_from_outside()));
        starts.extend(self.leases.iter().map(|loan| loan.handle));
        let mut reached = BTreeSet::new();
        while let Some(handle) = starts.pop() {
            if let Some(record) = self.records.get(&handle)
                && !avoided.contains(&handle)
                && reached.insert(handle)
            {
                starts.extend(record.value.targets());
            }
        }
        reached
    }

    fn some_roots(&mut self) -> Vec<AnyHandle> {
        Vec::from_iter((0..self.rng.u8(..) >> self.rng.u8(..8)).map(|_| self.pick()))
    }

    pub fn collect(&mut self) {
        self.settle_owners();
        self.finish_a_sweep();
        self.cycle = Cycle::default();
        let named = self.some_roots();
        let (reached, before) = (self.reached(named.clone(), &[]), self.records.len());
        self.records
            .retain(|handle, record| record.lifetime != Lifetime::Managed || reached.contains(handle));
        assert_eq!(
            self.heap.collect(|roots| roots.add(&named[..])).freed_objects,
            before - self.records.len()
        );
        self.coverage.note(Case::GarbageInAManagedHeap, self.starts_managed && before > self.records.len());
        let is_mortal =
            |handle, record: &Record| record.lifetime == Lifetime::Counted || !reached.contains(&handle);
        for handle in self.unowned_where(is_mortal) {
            if is_mortal(handle, &self.records[&handle]) {
                assert!(!self.heap.contains(handle));
                let record = self.records.remove(&handle).unwrap();
                self.coverage.note(Case::GarbageOwnedByGarbage, record.lifetime == Lifetime::Shared);
            }
        }
        self.follow_reclaim(true);
    }

    pub fn collect_a_little(&mut self) {
        let (named, limit) = (self.some_roots(), self.rng.usize(..16 << 10) >> self.rng.u8(..12));
        self.collect_step(StepLimit::bytes(limit), named);
    }

    fn collect_step(&mut self, limit: StepLimit, named: Vec<AnyHandle>) {
        self.update_garbage(&named);
        let mut unowned = self.unowned();
        unowned.retain(|handle| self.records[handle].lifetime == Lifetime::Counted);
        let (reached, mut has_named) = (self.reached(named.clone(), &unowned), false);
        let step = self.heap.collect_step(limit, |roots| {
            has_named = true;
            roots.add(&named);
        });
        self.cycle.steps += 1;

        let is_condemned = |handle: &AnyHandle, _: &mut Record| {
            has_named && !reached.contains(handle) && !self.heap.contains(*handle)
        };
        let condemned = BTreeMap::from_iter(self.records.extract_if(.., is_condemned));
        for target in self.records.values().flat_map(|record| record.value.targets()) {
            let is_lost = condemned.get(&target).is_some_and(|it| it.lifetime != Lifetime::Counted);
            assert!(!is_lost, "a survivor refers to {target:?}, which is condemned");
        }
        self.cycle.condemned.extend(condemned);
        let ended = step.done.then(|| std::mem::take(&mut self.cycle));
        self.follow_reclaim(false);
        assert!(self.records.keys().all(|&handle| self.heap.contains(handle)), "a reachable object is gone");
        assert!(!self.cycle.condemned.keys().any(|&handle| self.heap.contains(handle)));

        if let Some(Cycle { steps, garbage, condemned }) = ended {
            assert!(!garbage.iter().chain(condemned.keys()).any(|&handle| self.heap.contains(handle)));
            self.coverage.note(Case::GarbageFreedInManySteps, steps > 10 && !garbage.is_empty());
        }
    }

    /// Only steps mark, so it is enough to see before each what the program has brought back into use.
    fn update_garbage(&mut self, named: &[AnyHandle]) {
        let mut starts = named.to_vec();
        if self.cycle.steps == 0 {
            self.cycle.garbage = self.records.keys().copied().collect();
        }
        starts.extend(self.records.keys().filter(|handle| !self.cycle.garbage.contains(handle)));
        let reached = self.reached(starts, &[]);
        self.cycle.garbage.retain(|handle| !reached.contains(handle));
    }

    pub fn finish_a_sweep(&mut self) {
        if !self.cycle.condemned.is_empty() {
            self.collect_step(StepLimit::bytes(usize::MAX), Vec::new());
            self.reclaim();
        }
    }

    /// Whether the model cannot tell if some object is still owned.
    pub fn has_condemned_owners(&self) -> bool {
        let mut owned = self.cycle.condemned.values().flat_map(|record| record.value.children());
        owned.any(|handle| self.records.contains_key(handle))
    }

    /// Makes the model sure of which objects are counted.
    pub fn settle_owners(&mut self) {
        if self.has_condemned_owners() {
            self.finish_a_sweep();
        }
        self.reclaim();
    }

    /// Points a node at another, by one of the ways to borrow it.
    pub fn rewire_a_node(&mut self) {
        let (Some(node), target) = (self.pick_of::<Node>(), self.pick_of::<Node>()) else { return };
        let (heap, link) = (&mut self.heap, target.map(Link::from));
        match self.rng.u8(..8) {
            0 => heap.iter_mut::<Node>().find(|&(handle, _)| handle == node).unwrap().1.peer = link,
            1 => heap.split_mut::<Node>().0[node].peer = link,
            2 => heap.get_disjoint_mut([node]).unwrap()[0].peer = link,
            _ => heap[node].peer = link,
        }
        let Value::Node { peer, .. } = &mut self.records.get_mut(&node.into()).unwrap().value else {
            unreachable!()
        };
        *peer = target.map(Into::into);
    }

    /// Changes an array of links. It may become too long for a step to scan at once.
    pub fn rewire_an_array(&mut self) {
        let (Some(array), Some(target)) = (self.pick_of::<[Link<Node>]>(), self.pick_of::<Node>()) else {
            return;
        };
        let mut links = self.heap[array].to_vec();
        let (old_len, link) = (links.len(), Link::from(target));
        let index = self.rng.usize(..=old_len);
        let outcome = match self.rng.u8(..4) {
            0 if index < old_len => {
                (links[index], self.heap[array][index]) = (link, link);
                Ok(())
            }
            1 if index < old_len => (links.remove(index), self.heap.remove(array, index)).1.map(drop),
            2 => (links.resize(old_len + 100, link), self.heap.resize(array, old_len + 100, link))
                .1
                .map_err(Into::into),
            _ => (links.insert(index, link), self.heap.insert(array, index, link)).1.map_err(Into::into),
        };
        let requested = links.len().saturating_sub(old_len) * size_of::<Link<Node>>();
        if self.granted(outcome, requested, &[array.into()]).is_some() {
            self.records.get_mut(&array.into()).unwrap().value =
                Value::Links(links.into_iter().map(Into::into).collect());
        }
    }
}
