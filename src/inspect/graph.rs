//! Reads the references between objects, and follows them breadth first.
//!
//! The collector's walker cannot serve here: it needs the store to itself, and keeps no trail.

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;

use super::{Description, Lifetime};
use crate::reference::{AnyHandle, SlotId};
use crate::reflect::ReferenceKind;
use crate::store::{Found, Store};

pub(crate) fn references(holder: Found<&Store>) -> Vec<(ReferenceKind, AnyHandle)> {
    let mut found = Vec::new();
    holder.visit(&mut |kind, shown| found.push((kind, holder.widen(shown))));
    found
}

pub(crate) fn referrers(store: &Store, target: AnyHandle) -> Vec<(ReferenceKind, Description)> {
    let mut found = Vec::new();
    store.objects().filter(|holder| !holder.is_condemned()).for_each(|holder| {
        holder.visit(&mut |kind, held: AnyHandle| {
            if held.slot() == target.slot() && held.stands_for(target.generation()) {
                found.push((kind, Description::of(holder)));
            }
        });
    });
    found
}

pub(super) fn counted(store: &Store) -> impl Iterator<Item = Found<&Store>> {
    let is_counted = |object| matches!(Lifetime::of(object), Lifetime::Counted { .. });
    store.objects().filter(move |&object| is_counted(object) && !object.is_condemned())
}

/// The counted objects with an owner that is in none of `holders`.
pub(super) fn owned_elsewhere<'store>(
    store: &'store Store,
    holders: impl Iterator<Item = Found<&'store Store>>,
) -> impl Iterator<Item = Found<&'store Store>> {
    let mut owners_seen = vec![0_u32; store.slot_count()];
    holders.for_each(|holder| {
        holder.visit(&mut |kind, target| {
            if kind == ReferenceKind::Strong && store.alive(target, None).is_some() {
                let seen = &mut owners_seen[number(target.slot())];
                *seen = seen.saturating_add(1);
            }
        });
    });
    counted(store).filter(move |object| {
        object
            .count()
            .is_some_and(|count| count.owners() > owners_seen[number(object.handle().slot())] as usize)
    })
}

/// Where a reference leads, unless the object is gone or only awaits `reclaim`, which no reference prevents.
pub(super) fn lasting_target(store: &Store, kind: ReferenceKind, target: AnyHandle) -> Option<Found<&Store>> {
    // A `Strong` is an owner itself, which spares a read of the count.
    store.target(target).filter(|&object| kind == ReferenceKind::Strong || !is_ownerless(object))
}

pub(super) fn is_ownerless(object: Found<&Store>) -> bool {
    Lifetime::of(object) == Lifetime::Counted { owners: 0 }
}

fn number(slot: SlotId) -> usize {
    slot.number() as usize
}

/// How a traversal first came to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Start,
    From(SlotId, ReferenceKind),
}

/// Enters each object once, however often it is started and run.
pub(super) struct Traversal<'store> {
    pub(super) store: &'store Store,
    /// By slot number.
    arrivals: Vec<Option<Arrival>>,
    queue: VecDeque<SlotId>,
}

impl<'store> Traversal<'store> {
    pub(super) fn new(store: &'store Store) -> Self {
        Self { store, arrivals: vec![None; store.slot_count()], queue: VecDeque::new() }
    }

    pub(super) fn arrival(&self, slot: SlotId) -> Option<Arrival> {
        self.arrivals[number(slot)]
    }

    pub(super) fn start_at(&mut self, object: Found<&Store>) {
        self.arrive(object.handle().slot(), Arrival::Start);
    }

    fn arrive(&mut self, alive: SlotId, arrival: Arrival) {
        if let unreached @ None = &mut self.arrivals[number(alive)] {
            *unreached = Some(arrival);
            self.queue.push_back(alive);
        }
    }

    /// Takes the references that it `follows` until it has reached `goal`, or all that it can.
    pub(super) fn run(&mut self, follows: impl Fn(ReferenceKind) -> bool, goal: Option<SlotId>) {
        let store = self.store;
        while goal.is_none_or(|goal| self.arrival(goal).is_none())
            && let Some(holder) = self.queue.pop_front()
        {
            store.at(holder).expect("only live objects are queued").visit(&mut |kind, target| {
                if follows(kind)
                    && let Some(alive) = lasting_target(store, kind, target)
                {
                    self.arrive(alive.handle().slot(), Arrival::From(holder, kind));
                }
            });
        }
    }
}
