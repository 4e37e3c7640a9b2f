//! Each call of the model test, made on the heap and on the model.

use std::collections::BTreeSet;

use snugheap::{AnyHandle, Error, Group, Handle, Heap, Link, Object, StepLimit};

use super::objects::{Aligned, CacheLine, NUMBERS, Node, Nothing, Value, with_numbered_type};
use super::{Lifetime, Record, World};

pub const KINDS_OF_CALL: u32 = 1000;
/// A step may move one pool, however small its limit.
const LARGEST_POOL: usize = 16 << 10;

fn alloc_numbered<const N: usize>(heap: &mut Heap, byte: u8) -> Result<AnyHandle, Error> {
    Ok(heap.alloc([byte; N])?.into())
}

impl World {
    /// `kind` is below [`KINDS_OF_CALL`]. The call's arguments come from the world's generator.
    pub fn make_a_call(&mut self, kind: u32) {
        let counters = |heap: &Heap| (heap.stats().live_objects, heap.stats().compactions);
        let (before, records_before) = (counters(&self.heap), self.records.len());
        match kind {
            0..420 => self.allocate(),
            420..620 => self.free(),
            620..760 => self.edit_array(),
            760..790 => self.share(),
            790..815 => self.drop_an_owner(),
            815..845 => self.manage_or_regroup(),
            845..860 => self.replace(),
            860..880 => self.lease_or_return(),
            880..965 => self.step(),
            965..970 => self.compact(),
            970..974 => self.compact_in_order(),
            974..977 => drop(self.heap.move_everything()),
            977..982 => self.collect(),
            982..990 => self.take_all_that_is_available(),
            990..997 => self.typical_len = self.heap.stats().budget >> self.rng.usize(5..12),
            _ => self.free_many(),
        }
        // Finding out what was reclaimed is slow, so it is done only when the figures say that something was.
        if counters(&self.heap).0 + records_before != before.0 + self.records.len()
            || counters(&self.heap).1 != before.1
            || self.leases.iter().any(|(lease, ..)| !self.heap.contains(lease.handle()))
        {
            self.follow_reclaim(false);
        }
    }

    /// Mostly a live handle.
    pub fn pick(&mut self) -> AnyHandle {
        while !self.handles.is_empty() {
            let position = self.rng.usize(..self.handles.len());
            if self.records.contains_key(&self.handles[position]) || self.rng.u8(..16) == 0 {
                return self.handles[position];
            }
            self.handles.swap_remove(position);
        }
        AnyHandle::default()
    }

    fn pick_of<T: snugheap::Storable + ?Sized>(&mut self) -> Option<Handle<T>> {
        (0..8).find_map(|_| {
            let handle = self.pick();
            self.heap.downcast(handle)
        })
    }

    fn random_len(&mut self) -> usize {
        let most = if self.rng.u8(..100) == 0 { self.heap.stats().budget / 3 } else { self.typical_len };
        self.rng.usize(..=most)
    }

    fn random_bytes(&mut self) -> Vec<u8> {
        let mut bytes = vec![0; self.random_len()];
        self.rng.fill(&mut bytes);
        bytes
    }

    fn new_node(&mut self) -> (Node, Value) {
        let child = self.rng.choice(&self.owners).filter(|_| self.rng.bool()).cloned();
        let peer = self.pick_of::<Node>().map(|peer| self.heap.link(peer));
        let (stamp, watched) = (self.rng.u64(..), self.pick_of::<Node>().map(Into::into));
        let value = Value::Node { stamp, child: child.as_ref().map(Into::into), peer: peer.map(Into::into) };
        (Node { stamp, child, peer, watched, _alive: self.nodes.clone() }, value)
    }

    fn allocate(&mut self) {
        let (stamp, mut align) = (self.rng.u64(..), 0);
        let any = |outcome: Result<Handle<[u8]>, Error>| outcome.map(AnyHandle::from);
        let (outcome, value) = match self.rng.u32(..20) {
            0..5 => {
                let (node, value) = self.new_node();
                (self.store(node), value)
            }
            5..10 => {
                let bytes = self.random_bytes();
                (any(self.heap.alloc_slice(&bytes)), Value::Bytes(bytes))
            }
            10 => {
                let len = self.random_len();
                align = 1 << self.rng.u32(..=12);
                (any(self.heap.alloc_bytes_aligned(len, align)), Value::Bytes(vec![0; len]))
            }
            11 => {
                let len = self.random_len() / 16;
                (self.heap.alloc_slice_zeroed::<u128>(len).map(Into::into), Value::Words(vec![0; len]))
            }
            12 => {
                let text = "é".repeat(self.rng.usize(..40));
                (self.heap.alloc_str(&text).map(Into::into), Value::Text(text))
            }
            13 => {
                let links: Vec<Link<Node>> =
                    (0..self.rng.u8(..30)).filter_map(|_| self.pick_of().map(Link::from)).collect();
                (self.heap.alloc_slice_with(links.len(), |i| links[i]).map(Into::into), Value::Links(links))
            }
            14 => (self.store(Nothing), Value::Nothing),
            15 => (self.store(CacheLine(stamp)), Value::CacheLine(stamp)),
            16 if self.rng.u8(..8) == 0 => {
                align = align_of::<Aligned>();
                (self.store(Aligned(stamp)), Value::Aligned(stamp))
            }
            _ => {
                let number = self.rng.choice(NUMBERS).unwrap();
                (
                    with_numbered_type!(number, alloc_numbered(&mut self.heap, stamp as u8)),
                    Value::Numbered(number, stamp as u8),
                )
            }
        };
        match outcome {
            Ok(handle) => self.record(handle, value),
            Err(error) => self.accept_refusal(&error, value.bytes() + align),
        }
    }

    fn store<T: Object>(&mut self, value: T) -> Result<AnyHandle, Error> {
        Ok(self.heap.alloc(value)?.into())
    }

    fn record(&mut self, handle: AnyHandle, value: Value) {
        let record = Record { value, lifetime: Lifetime::Manual, group: self.heap.group() };
        assert!(self.records.insert(handle, record).is_none(), "a handle was given out twice");
        self.handles.push(handle);
    }

    /// Why freeing or replacing the object must fail.
    fn obstacle(&self, handle: AnyHandle) -> Option<Error> {
        match self.records.get(&handle) {
            None if handle == AnyHandle::default() => Some(Error::Foreign),
            None => Some(Error::Stale),
            Some(_) if self.is_leased(handle) => Some(Error::Leased),
            Some(record) => record.lifetime.is_counted().then_some(Error::Counted),
        }
    }

    fn free(&mut self) {
        let handle = self.pick_settled();
        let outcome = match (self.heap.downcast::<[u8]>(handle), self.heap.downcast::<CacheLine>(handle)) {
            (Some(bytes), _) => self.heap.free(bytes),
            (_, Some(line)) => {
                self.heap.take(line).map(|it| assert_eq!(Value::CacheLine(it.0), self.records[&handle].value))
            }
            _ => self.heap.free(handle),
        };
        assert_eq!(outcome.clone().err(), self.obstacle(handle));
        if outcome.is_ok() {
            self.records.remove(&handle);
        }
    }

    fn free_many(&mut self) {
        if self.rng.u8(..6) == 0 {
            self.heap.clear();
            self.records.clear();
        } else {
            let group = Group(self.rng.u16(..3));
            if self.records.values().any(|record| record.lifetime == Lifetime::Shared) {
                self.reclaim();
            }
            self.heap.free_group(group);
            self.records.retain(|_, record| record.group != group || record.lifetime.is_counted());
            self.follow_reclaim(true);
        }
        self.heap.set_group(Group(self.rng.u16(..3)));
    }

    fn edit_array(&mut self) {
        let (Some(array), Some(other)) = (self.pick_of::<[u8]>(), self.pick_of::<[u8]>()) else { return };
        if self.is_leased(array.into()) || self.is_leased(other.into()) {
            return assert_eq!(self.heap.append(array, other), Err(Error::Leased));
        }
        let (mut bytes, other_bytes) = (self.heap[array].to_vec(), self.heap[other].to_vec());
        assert_eq!(Value::Bytes(bytes.clone()), self.records[&array.into()].value);
        let (old_len, index, more) = (bytes.len(), self.rng.usize(..=bytes.len()), self.random_bytes());
        let (heap, mut reserved) = (&mut self.heap, 0);
        let outcome = match self.rng.u32(..12) {
            0 => (bytes.push(1), heap.push(array, 1)).1.map_err(Error::from),
            1 => heap.pop(array).map(|popped| assert_eq!(popped, bytes.pop())),
            2 => (bytes.insert(index, 2), heap.insert(array, index, 2)).1.map_err(Error::from),
            3 if index < old_len => heap.remove(array, index).map(|it| assert_eq!(it, bytes.remove(index))),
            4 if index < old_len => {
                heap.swap_remove(array, index).map(|it| assert_eq!(it, bytes.swap_remove(index)))
            }
            5 => (bytes.retain(|byte| byte % 3 > 0), heap.retain(array, |byte| byte % 3 > 0)).1,
            6 if index % 2 == 0 => {
                (bytes.extend(&more), heap.extend(array, more.iter().copied().filter(|_| true))).1
            }
            6 => (bytes.extend(&more), heap.extend_from_slice(array, &more)).1,
            7 => (bytes.resize(more.len(), 3), heap.resize(array, more.len(), 3)).1.map_err(Error::from),
            8 => (bytes.truncate(index), heap.truncate(array, index)).1,
            9 => (reserved = more.len(), heap.reserve(array, reserved)).1,
            10 => (bytes.extend(other_bytes), heap.append(array, other)).1,
            _ => heap.shrink_to_fit(array),
        };
        match outcome {
            Ok(()) => self.records.get_mut(&array.into()).unwrap().value = Value::Bytes(bytes),
            // Making room reclaims an array that has lost its last owner.
            Err(Error::Stale) => {
                assert!(self.unowned().iter().any(|&it| it == array.into() || it == other.into()))
            }
            Err(error) => self.accept_refusal(&error, bytes.len() + reserved - old_len),
        }
    }

    fn share(&mut self) {
        let (handle, outcome) = if let Some(node) = self.pick_of::<Node>().filter(|_| self.rng.bool()) {
            (node.into(), self.heap.share(node).map(|owner| self.owners.push(owner)))
        } else if let Some(bytes) = self.pick_of::<[u8]>() {
            (bytes.into(), self.heap.share(bytes).map(|owner| self.byte_owners.push(owner)))
        } else {
            return;
        };
        match outcome {
            Ok(()) => {
                let lifetime = &mut self.records.get_mut(&handle).unwrap().lifetime;
                *lifetime = match *lifetime {
                    Lifetime::Manual | Lifetime::Counted => Lifetime::Counted,
                    Lifetime::Managed | Lifetime::Shared => Lifetime::Shared,
                };
            }
            Err(Error::Stale) => assert!(self.unowned().contains(&handle)),
            Err(error) => self.accept_refusal(&error, 0),
        }
    }

    fn drop_an_owner(&mut self) {
        if let Some(position) = self.rng.choice(0..self.owners.len()) {
            let owner = self.owners.swap_remove(position);
            assert_eq!(
                self.heap.upgrade(owner.handle()).is_some(),
                self.records.contains_key(&(&owner).into())
            );
        }
        if let Some(position) = self.rng.choice(0..self.byte_owners.len()) {
            self.byte_owners.swap_remove(position);
        }
    }

    fn manage_or_regroup(&mut self) {
        let (handle, group) = (self.pick_settled(), Group(self.rng.u16(..3)));
        let Some(record) = self.records.get_mut(&handle) else {
            return assert!(self.heap.manage(handle).is_err() && self.heap.regroup(handle, group).is_err());
        };
        if self.rng.bool() {
            match self.heap.regroup(handle, group) {
                Ok(()) => record.group = group,
                Err(Error::Stale) => assert!(self.unowned().contains(&handle)),
                Err(error) => self.accept_refusal(&error, 0),
            }
        } else if record.lifetime.is_counted() {
            assert_eq!(self.heap.manage(handle), Err(Error::Counted));
        } else {
            self.heap.manage(handle).unwrap();
            record.lifetime = Lifetime::Managed;
        }
    }

    fn replace(&mut self) {
        let handle = self.pick_settled();
        let obstacle = self.obstacle(handle);
        let (outcome, value) = if self.rng.bool() {
            let (node, value) = self.new_node();
            (self.heap.replace(handle, node).map(AnyHandle::from).map_err(Error::from), value)
        } else {
            (
                self.heap.replace(handle, [9_u8; 610]).map(AnyHandle::from).map_err(Error::from),
                Value::Numbered(610, 9),
            )
        };
        match outcome {
            Ok(replaced) => {
                assert_eq!((replaced, obstacle), (handle, None));
                self.records.get_mut(&handle).unwrap().value = value;
            }
            Err(error) if obstacle.is_some() => assert_eq!(Some(error), obstacle),
            Err(error) => self.accept_refusal(&error, value.bytes()),
        }
    }

    fn lease_or_return(&mut self) {
        if self.rng.usize(..4) < self.leases.len() || self.rng.u8(..3) == 0 {
            return self.leases.truncate(self.rng.usize(..=self.leases.len()) / 2);
        }
        let Some(bytes) = self.pick_of::<[u8]>() else { return };
        match self.heap.lease(bytes) {
            Ok(mut lease) => {
                assert!(!self.is_leased(bytes.into()) && self.heap.get(bytes).is_none());
                lease.reverse();
                let (address, contents) = (lease.as_ptr().addr(), lease.to_vec());
                self.records.get_mut(&bytes.into()).unwrap().value = Value::Bytes(contents.clone());
                self.leases.push((lease, address, contents));
            }
            Err(Error::Leased) => assert!(self.is_leased(bytes.into())),
            Err(Error::Stale) => assert!(self.unowned().contains(&bytes.into())),
            Err(error) => self.accept_refusal(&error, 0),
        }
    }

    fn step(&mut self) {
        let limit = self.heap.stats().budget >> self.rng.usize(1..16);
        let step = self.heap.compact_step(StepLimit::bytes(limit));
        assert!(step.moved_bytes <= limit.max(LARGEST_POOL) + 1024, "{step:?} in a step of {limit} B");
    }

    fn compact(&mut self) {
        self.heap.reclaim();
        let (forecast, available) = (self.heap.forecast(), self.heap.stats().available);
        let compaction = self.heap.compact();
        self.follow_reclaim(true);
        assert!(compaction.done && compaction.skipped_objects == 0);
        if self.leases.is_empty() {
            // Ended leases give up their counts only now.
            assert!(
                compaction.reclaimed_bytes >= forecast.reclaimed_bytes
                    && self.heap.stats().available >= available
            );
            assert_eq!(self.heap.forecast().reclaimed_bytes, 0);
        }
    }

    fn compact_in_order(&mut self) {
        let handles = [self.pick(), self.pick(), self.pick()];
        self.heap.compact_in_order(|roots| roots.add(&handles));
        self.follow_reclaim(true);
    }

    fn collect(&mut self) {
        self.reclaim();
        let named = [self.pick(), self.pick()];
        let is_root = |handle, record: &Record| record.lifetime == Lifetime::Manual || self.is_leased(handle);
        let mut pending: Vec<_> =
            self.records.iter().filter(|(it, record)| is_root(**it, record)).map(|(it, _)| *it).collect();
        pending.extend(self.owned_from_outside().chain(named));
        let mut reached = BTreeSet::new();
        while let Some(handle) = pending.pop() {
            if let Some(record) = self.records.get(&handle).filter(|_| reached.insert(handle)) {
                pending.extend(record.value.targets());
            }
        }
        let before = self.records.len();
        self.records
            .retain(|handle, record| record.lifetime != Lifetime::Managed || reached.contains(handle));
        assert_eq!(
            self.heap.collect(|roots| roots.add(&named[..])).freed_objects,
            before - self.records.len()
        );
        let is_mortal =
            |handle, record: &Record| record.lifetime == Lifetime::Counted || !reached.contains(&handle);
        for handle in self.unowned_where(is_mortal) {
            if is_mortal(handle, &self.records[&handle]) {
                assert!(!self.heap.contains(handle));
                self.records.remove(&handle);
            }
        }
        self.follow_reclaim(true);
    }

    fn take_all_that_is_available(&mut self) {
        self.heap.reclaim();
        let stats = self.heap.stats();
        if self.leases.is_empty() && self.compacts_on_failure {
            assert!(self.heap.alloc_slice_zeroed::<i8>(stats.available + stats.budget / 8).is_err());
            if let Some(len) = stats.available.checked_sub(64) {
                let array = self.heap.alloc_slice_zeroed::<i8>(len).unwrap();
                assert!(self.heap[array].iter().all(|&byte| byte == 0));
                self.heap.free(array).unwrap();
            }
        }
    }
}
