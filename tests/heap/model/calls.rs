//! Each call of the model test, made on the heap and on the model.

use std::any::Any;
use std::collections::BTreeSet;
use std::time::Duration;

use snugheap::inspect::SpanKind;
use snugheap::{AnyHandle, Error, Group, Handle, Heap, Lease, Link, Schedule, StepLimit, Storable, Strong};

use super::coverage::Case;
use super::objects::{Node, PLAIN_TYPES, TypeNumber, Value};
use super::{Lifetime, Loan, Record, Tour, World};

const LARGEST_SLOT: usize = 256;
/// A step may move one pool, however small its limit.
const LARGEST_POOL: usize = 16 << 10;

type Call = fn(&mut World<'_>);

/// Each call, after how often it comes.
const CALLS: &[(u32, Call)] = &[
    (420, |world| world.allocate()),
    (10, |world| world.allocate_counted()),
    (5, |world| world.allocate_a_burst()),
    (200, |world| world.free()),
    (3, |world| world.free_many()),
    (3, |world| world.free_most_of_a_type()),
    (140, |world| world.edit_bytes()),
    (10, |world| world.edit_units()),
    (30, |world| world.share()),
    (30, |world| world.drop_an_owner()),
    (30, |world| world.manage_or_regroup()),
    (2, |world| world.cap_a_group()),
    (25, |world| world.replace()),
    (25, |world| world.lease_or_return()),
    (40, |world| world.advance_the_cursor()),
    (80, |world| world.step()),
    (5, |world| world.tick_a_schedule()),
    (5, |world| world.compact()),
    (4, |world| world.compact_in_order()),
    (3, |world| _ = world.heap.move_everything()),
    (2, |world| world.collect()),
    (70, |world| world.collect_a_little()),
    (40, |world| world.rewire_a_node()),
    (30, |world| world.rewire_an_array()),
    (6, |world| world.take_a_snapshot()),
    (3, |world| world.restore()),
    (1, |world| world.save_and_load()),
    (8, |world| world.take_all_that_is_available()),
    (7, |world| world.typical_len = (world.heap.stats().budget >> world.rng.usize(5..12)).max(8)),
    (2, |world| world.typical_len = LARGEST_SLOT + 16),
    (3, |world| _ = world.heap.set_group(Group(world.rng.u16(..3)))),
];

impl World<'_> {
    /// `choice` picks the call. Its arguments come from the world's generator.
    pub fn make_a_call(&mut self, choice: u32) {
        let mut ticket = choice % CALLS.iter().map(|(weight, _)| weight).sum::<u32>();
        let (_, call) = CALLS
            .iter()
            .find(|(weight, _)| ticket.checked_sub(*weight).map(|rest| ticket = rest).is_none())
            .unwrap();
        self.follow(*call);
    }

    /// Makes a call, and finds out what it has reclaimed.
    fn follow(&mut self, call: impl FnOnce(&mut Self)) {
        let (before, records_before) = (self.heap.stats(), self.records.len());
        self.available_before = before.available;
        call(self);
        // Finding out is slow, so it is done only when there is a sign that something was reclaimed.
        if self.heap.stats().live_objects + records_before != before.live_objects + self.records.len()
            || self.leases.iter().any(|loan| !self.heap.contains(loan.handle))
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

    /// As `pick`, and the model is sure whether the object is still counted.
    fn pick_settled(&mut self) -> AnyHandle {
        let handle = self.pick();
        if self.records.get(&handle).is_some_and(|record| record.lifetime == Lifetime::Shared) {
            self.settle_owners();
        }
        handle
    }

    pub fn pick_of<T: Storable + ?Sized>(&mut self) -> Option<Handle<T>> {
        (0..8).find_map(|_| {
            let handle = self.pick();
            self.heap.downcast(handle)
        })
    }

    fn random_len(&mut self) -> usize {
        let most = if self.rng.u8(..100) == 0 { self.heap.stats().budget / 2 } else { self.typical_len };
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
        (Node { stamp, child, peer, watched, token: self.token.clone() }, value)
    }

    fn some_owners(&mut self) -> (Vec<Strong<Node>>, Value) {
        let owners: Vec<_> =
            (0..self.rng.u8(..100)).filter_map(|_| self.rng.choice(&self.owners).cloned()).collect();
        let value = Value::Owners(owners.iter().map(Into::into).collect());
        (owners, value)
    }

    fn allocate(&mut self) {
        fn any<T: ?Sized>(outcome: Result<Handle<T>, impl Into<Error>>) -> Result<AnyHandle, Error> {
            outcome.map(Into::into).map_err(Into::into)
        }

        let mut align = 0;
        let (outcome, value) = match self.rng.u32(..40) {
            0..10 => {
                let (node, value) = self.new_node();
                (any(self.heap.alloc(node)), value)
            }
            10..20 => {
                let bytes = self.random_bytes();
                (any(self.heap.alloc_slice(&bytes)), Value::Bytes(bytes))
            }
            20..22 => {
                let len = self.random_len();
                align = 1 << self.rng.u32(..=12);
                (any(self.heap.alloc_bytes_aligned(len, align)), Value::Bytes(vec![0; len]))
            }
            22..24 => {
                let len = self.random_len() / 16;
                (any(self.heap.alloc_slice_zeroed::<u128>(len)), Value::Words(vec![0; len]))
            }
            24..26 => {
                let text = "é".repeat(self.rng.usize(..140));
                (any(self.heap.alloc_str(&text)), Value::Text(text))
            }
            26..28 => {
                let links: Vec<Link<Node>> =
                    (0..self.rng.u8(..30)).filter_map(|_| self.pick_of().map(Link::from)).collect();
                let value = Value::Links(links.iter().map(|&link| link.into()).collect());
                (any(self.heap.alloc_slice_with(links.len(), |position| links[position])), value)
            }
            28 => {
                let len = self.rng.usize(..80);
                (any(self.heap.alloc_slice_with(len, |_| self.token.clone())), Value::Tokens(len))
            }
            29 => {
                let len = self.rng.usize(..) >> self.rng.u32(1..usize::BITS);
                (any(self.heap.alloc_slice_zeroed::<()>(len)), Value::Units(len))
            }
            _ => {
                let (plain, stamp) = (self.rng.choice(PLAIN_TYPES).unwrap(), self.rng.u8(..));
                ((plain.alloc)(&mut self.heap, stamp), (plain.value)(stamp))
            }
        };
        if let Some(handle) = self.granted(outcome, room_for(&value) + align, &[]) {
            self.record(
                handle,
                value,
                if self.starts_managed { Lifetime::Managed } else { Lifetime::Manual },
            );
        }
    }

    fn allocate_counted(&mut self) {
        if self.rng.bool() {
            let (node, value) = self.new_node();
            let outcome = self.heap.alloc_shared(node).map_err(Error::from);
            if let Some(owner) = self.granted(outcome, value.bytes(), &[]) {
                self.record((&owner).into(), value, Lifetime::Counted);
                self.owners.push(owner);
            }
        } else {
            let (owners, value) = self.some_owners();
            let outcome = self.heap.alloc_shared_slice(&owners);
            if let Some(owner) = self.granted(outcome, value.bytes(), &[]) {
                self.record((&owner).into(), value, Lifetime::Counted);
                self.other_owners.push(((&owner).into(), Box::new(owner)));
            }
        }
    }

    /// Fills whole rows of one type.
    fn allocate_a_burst(&mut self) {
        let (plain, stamp) = (self.rng.choice(PLAIN_TYPES).unwrap(), self.rng.u8(..));
        for _ in 0..self.rng.u8(..) {
            self.available_before = self.heap.stats().available;
            let (outcome, value) = ((plain.alloc)(&mut self.heap, stamp), (plain.value)(stamp));
            let Some(handle) = self.granted(outcome, room_for(&value), &[]) else { break };
            self.record(
                handle,
                value,
                if self.starts_managed { Lifetime::Managed } else { Lifetime::Manual },
            );
        }
    }

    fn record(&mut self, handle: AnyHandle, value: Value, lifetime: Lifetime) {
        let of = TypeNumber::of(&self.heap, handle);
        let record = Record { value, of, born_as: of, lifetime, group: self.heap.group() };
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
        self.free_this(handle);
    }

    /// Empties whole rows, by preference of the type that the cursor is in.
    fn free_most_of_a_type(&mut self) {
        self.settle_owners();
        let handle = self.pick();
        let of = self.tour.as_ref().map(|tour| tour.of).or(self.records.get(&handle).map(|record| record.of));
        let handles: Vec<_> =
            self.records.iter().filter(|(_, record)| Some(record.of) == of).map(|(&it, _)| it).collect();
        for handle in handles {
            if self.rng.u8(..64) > 0 && self.records[&handle].value.children().is_empty() {
                self.free_this(handle);
            }
        }
    }

    fn free_this(&mut self, handle: AnyHandle) {
        let outcome =
            match self.records.get(&handle).map(|record| (record, record.of.plain(), self.rng.u8(..3))) {
                Some((record, Some(plain), 0)) => {
                    (plain.take)(&mut self.heap, handle).map(|value| assert_eq!(value, record.value))
                }
                Some((record, _, 1)) => (record.of.calls().free)(&mut self.heap, handle),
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
                self.settle_owners();
            }
            self.heap.free_group(group);
            self.records.retain(|_, record| record.group != group || record.lifetime.is_counted());
            self.follow_reclaim(true);
        }
        self.heap.set_group(Group(self.rng.u16(..3)));
    }

    fn edit_bytes(&mut self) {
        let (Some(array), Some(other)) = (self.pick_of::<[u8]>(), self.pick_of::<[u8]>()) else { return };
        if self.is_leased(array.into()) || self.is_leased(other.into()) {
            return assert_eq!(self.heap.append(array, other), Err(Error::Leased));
        }
        let (mut bytes, other_bytes) = (self.heap[array].to_vec(), self.heap[other].to_vec());
        assert_eq!(Value::Bytes(bytes.clone()), self.records[&array.into()].value);
        let (old_len, index, more) = (bytes.len(), self.rng.usize(..=bytes.len()), self.random_bytes());
        let old_capacity = self.heap.capacity(array).unwrap();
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
        let requested = (bytes.len() + reserved).saturating_sub(old_len);
        if self.granted(outcome, requested, &[array.into(), other.into()]).is_some() {
            let (len, capacity) = (bytes.len(), self.heap.capacity(array).unwrap());
            let [was_small, is_small] = [old_capacity, capacity].map(|bytes| bytes <= LARGEST_SLOT);
            assert!(capacity >= len + reserved);
            self.coverage.note(Case::ArrayShorterThanItsSlot, is_small && len < capacity);
            self.coverage.note(Case::ArrayThatFillsItsSlot, len == LARGEST_SLOT && len == capacity);
            self.coverage.note(Case::ArrayGrownOutOfItsSlot, was_small && !is_small);
            self.coverage.note(Case::ArrayShrunkIntoItsSlot, !was_small && is_small && capacity % 8 == 0);
            self.records.get_mut(&array.into()).unwrap().value = Value::Bytes(bytes);
        }
    }

    /// An array of empty items needs no memory at any length.
    fn edit_units(&mut self) {
        let Some(array) = self.pick_of::<[()]>().filter(|&array| !self.is_leased(array.into())) else {
            return;
        };
        let Value::Units(len) = &mut self.records.get_mut(&array.into()).unwrap().value else {
            unreachable!()
        };
        if self.rng.bool() {
            self.heap.push(array, ()).unwrap();
            *len += 1;
        } else {
            *len = self.rng.usize(..=*len);
            self.heap.truncate(array, *len).unwrap();
        }
    }

    fn share(&mut self) {
        let handle = if let Some(node) = self.pick_of::<Node>().filter(|_| self.rng.bool()) {
            node.into()
        } else {
            self.pick()
        };
        let Some(record) = self.records.get(&handle) else { return };
        let outcome = (record.of.calls().share)(&mut self.heap, handle);
        let Some(owner) = self.granted(outcome, 0, &[handle]) else { return };
        self.cycle.garbage.remove(&handle);
        let lifetime = &mut self.records.get_mut(&handle).unwrap().lifetime;
        *lifetime = match *lifetime {
            Lifetime::Manual | Lifetime::Counted => Lifetime::Counted,
            Lifetime::Managed | Lifetime::Shared => Lifetime::Shared,
        };
        match owner.downcast() {
            Ok(node) => self.owners.push(*node),
            Err(other) => self.other_owners.push((handle, other)),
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
        if let Some(position) = self.rng.choice(0..self.other_owners.len()).filter(|_| self.rng.bool()) {
            _ = self.other_owners.swap_remove(position);
        }
    }

    fn manage_or_regroup(&mut self) {
        let (handle, group) = (self.pick_settled(), Group(self.rng.u16(..3)));
        let Some(record) = self.records.get_mut(&handle) else {
            return assert!(self.heap.manage(handle).is_err() && self.heap.regroup(handle, group).is_err());
        };
        if self.rng.bool() {
            let outcome = self.heap.regroup(handle, group);
            if self.granted(outcome, 0, &[handle]).is_some() {
                self.records.get_mut(&handle).unwrap().group = group;
            }
        } else if record.lifetime.is_counted() {
            assert_eq!(self.heap.manage(handle), Err(Error::Counted));
        } else {
            self.heap.manage(handle).unwrap();
            record.lifetime = Lifetime::Managed;
        }
    }

    /// `verify` recounts what each capped group occupies.
    fn cap_a_group(&mut self) {
        let group = self.rng.u16(1..3);
        let limit = if self.rng.bool() { self.rng.usize(..self.heap.stats().budget) } else { usize::MAX };
        let outcome = self.heap.limit_group(Group(group), limit);
        if self.granted(outcome, 0, &[]).is_some() {
            self.caps[usize::from(group)] = limit;
        }
    }

    fn replace(&mut self) {
        let lodgers = self.records.iter().filter(|(_, it)| it.of != it.born_as && !it.lifetime.is_counted());
        let lodger = lodgers.map(|(&handle, _)| handle).next().filter(|_| self.rng.u8(..3) == 0);
        let handle = lodger.unwrap_or_else(|| self.pick_settled());
        let obstacle = self.obstacle(handle);
        let native = self.records.get(&handle).and_then(|record| record.born_as.plain());
        let (outcome, value) = if self.rng.u8(..3) == 0 {
            let (node, value) = self.new_node();
            (self.heap.replace(handle, node).map(AnyHandle::from).map_err(Error::from), value)
        } else {
            let plain = native.filter(|_| self.rng.bool()).or(self.rng.choice(PLAIN_TYPES)).unwrap();
            ((plain.replace)(&mut self.heap, handle, 9), (plain.value)(9))
        };
        if obstacle.is_some() {
            return assert_eq!(outcome.err(), obstacle);
        }
        let Some(replaced) = self.granted(outcome, room_for(&value), &[]) else { return };
        assert_eq!(replaced, handle);
        let (of, record) = (TypeNumber::of(&self.heap, handle), self.records.get_mut(&handle).unwrap());
        let (was_lodger, is_lodger) = (record.of != record.born_as, of != record.born_as);
        self.coverage.note(Case::Lodger, is_lodger);
        self.coverage.note(Case::LodgerReplacedByLodger, was_lodger && is_lodger && of != record.of);
        self.coverage.note(Case::LodgerReplacedByNative, was_lodger && !is_lodger);
        if let Some(tour) = self.tour.as_mut().filter(|_| of != record.of) {
            tour.due.remove(&handle);
            tour.seen.remove(&handle);
        }
        (record.value, record.of) = (value, of);
    }

    fn lease_or_return(&mut self) {
        if self.rng.usize(..6) < self.leases.len() || self.rng.u8(..3) == 0 {
            return self.leases.truncate(self.rng.usize(..=self.leases.len()) / 2);
        }
        let handle = self.pick();
        let Some(record) = self.records.get(&handle) else { return };
        let outcome = (record.of.calls().lease)(&mut self.heap, handle);
        if self.is_leased(handle) {
            return assert_eq!(outcome.err(), Some(Error::Leased));
        } else if record.value.holds_references() {
            return assert!(matches!(outcome, Err(Error::HoldsReferences { .. })));
        }
        let bytes = record.value.bytes();
        let Some(mut lease) = self.granted(outcome, bytes.min(LARGEST_SLOT), &[handle]) else { return };
        let record = self.records.get_mut(&handle).unwrap();
        assert!(lease.value() == record.value);
        if let Some(bytes) = (&mut *lease as &mut dyn Any).downcast_mut::<Lease<[u8]>>() {
            assert!(self.heap.get(bytes.handle()).is_none());
            bytes.reverse();
            record.value = lease.value();
        }
        self.coverage.note(Case::LeasedGuest, record.of == record.born_as && (1..8).contains(&bytes));
        self.tour.iter_mut().for_each(|tour| _ = tour.due.remove(&handle));
        self.leases.push(Loan { handle, address: lease.address(), value: lease.value(), lease });
    }

    /// Takes a few objects from a cursor that stays open across other calls.
    fn advance_the_cursor(&mut self) {
        let Some(mut tour) = self.tour.take().or_else(|| self.begin_a_tour()) else { return };
        for _ in 0..self.rng.u8(1..30) {
            let Some(handle) = (tour.cursor)(&self.heap) else {
                assert!(!tour.due.iter().any(|handle| self.records.contains_key(handle)), "one was missed");
                return self.coverage.note(Case::CursorThatOutlivedObjects, tour.due.len() > 128);
            };
            assert!(self.records[&handle].of == tour.of && !self.is_leased(handle));
            assert!(tour.seen.insert(handle), "one came twice");
            tour.due.remove(&handle);
        }
        self.tour = Some(tour);
    }

    fn begin_a_tour(&mut self) -> Option<Tour> {
        let handle = self.pick();
        let of = self.records.get(&handle)?.of;
        let due = self.records.iter().filter(|(it, record)| record.of == of && !self.is_leased(**it));
        let (due, cursor) = (due.map(|(&it, _)| it).collect(), (of.calls().cursor)(&self.heap));
        Some(Tour { of, cursor, due, seen: BTreeSet::new() })
    }

    fn step(&mut self) {
        let limit = self.heap.stats().budget >> self.rng.usize(1..16);
        let step = self.heap.compact_step(StepLimit::bytes(limit));
        assert!(step.moved_bytes <= limit.max(LARGEST_POOL) + 1024, "{step:?} in a step of {limit} B");
        self.follow_reclaim(false);
        let is_dying = self.heap.stats().live_objects > self.records.len() + self.doomed().count();
        self.coverage.note(
            Case::ArrayDroppedInSteps,
            is_dying
                && self.heap.map().spans.iter().any(|span| {
                    span.kind == SpanKind::Object { type_name: std::any::type_name::<[Strong<Node>]>() }
                }),
        );
    }

    fn tick_a_schedule(&mut self) {
        let mut schedule = Schedule::default().frame_limit(StepLimit::bytes(self.rng.usize(..10_000)));
        (0..self.rng.u8(..8)).for_each(|_| _ = schedule.frame(&mut self.heap, Duration::ZERO, true));
        self.follow_reclaim(false);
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
        let bodies = |heap: &Heap| {
            heap.map().spans.iter().filter(|span| matches!(span.kind, SpanKind::Object { .. })).count()
        };
        let (handles, before) =
            (Vec::from_iter((0..self.rng.u8(..40)).map(|_| self.pick())), bodies(&self.heap));
        self.heap.compact_in_order(|roots| roots.add(&handles));
        self.cycle = Default::default();
        self.follow_reclaim(true);
        self.coverage.note(Case::OrderedGuest, bodies(&self.heap) > before);
    }

    fn take_all_that_is_available(&mut self) {
        self.reclaim();
        let stats = self.heap.stats();
        let is_capped = self.heap.group_bytes(self.heap.group()).is_some();
        if self.leases.is_empty() && self.compacts_on_failure && !is_capped {
            self.requested_bytes += stats.available as u64;
            assert!(self.heap.alloc_slice_zeroed::<i8>(stats.available + stats.budget / 8).is_err());
            if let Some(len) = stats.available.checked_sub(64) {
                let array = self.heap.alloc_slice_zeroed::<i8>(len).unwrap();
                assert!(self.heap[array].iter().all(|&byte| byte == 0));
                self.heap.free(array).unwrap();
            }
        }
    }
}

/// The most that a new object of this value may ask of `available`.
fn room_for(value: &Value) -> usize {
    value.bytes() + if let Value::Plain { align: align @ 32.., .. } = value { *align } else { 0 }
}
