//! Reads the references between objects, and searches along them breadth first.
//!
//! The collector's walker cannot serve here: it needs the store to itself, and keeps no trail.

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;

use super::{Description, Lifetime};
use crate::reference::AnyHandle;
use crate::reflect::ReferenceKind;
use crate::store::{EntryIndex, Flags, Store};

pub(crate) fn references(store: &Store, holder: EntryIndex) -> Vec<(ReferenceKind, AnyHandle)> {
    let mut found = Vec::new();
    store.visit(holder, &mut |kind, target| found.push((kind, target)));
    found
}

pub(crate) fn referrers(store: &Store, target: AnyHandle) -> Vec<(ReferenceKind, Description)> {
    let mut found = Vec::new();
    store.alive_objects().for_each(|holder| {
        store.visit(holder, &mut |kind, held| {
            if held == target {
                found.push((kind, Description::of(store, holder)));
            }
        });
    });
    found
}

pub(super) fn counted(store: &Store) -> impl Iterator<Item = EntryIndex> {
    store.alive_objects().filter(|&index| store.table.entry(index).has(Flags::COUNTED))
}

/// The counted objects with an owner that is in none of `holders`.
pub(super) fn owned_elsewhere(
    store: &Store,
    holders: impl Iterator<Item = EntryIndex>,
) -> impl Iterator<Item = EntryIndex> {
    let mut owners_seen = vec![0_u32; store.table.end() as usize];
    holders.for_each(|holder| {
        store.visit(holder, &mut |kind, target| {
            if kind == ReferenceKind::Strong
                && let Some((owned, _)) = store.table.alive(target)
            {
                let seen = &mut owners_seen[owned.get() as usize];
                *seen = seen.saturating_add(1);
            }
        });
    });
    counted(store).filter(move |&index| store.owners(index) > owners_seen[index.get() as usize] as usize)
}

/// Where a reference leads, unless the object is gone or only awaits `reclaim`, which no reference prevents.
pub(super) fn lasting_target(store: &Store, kind: ReferenceKind, target: AnyHandle) -> Option<EntryIndex> {
    let (alive, _) = store.table.alive(target)?;
    // A `Strong` is an owner itself, which spares a read of the count.
    (kind == ReferenceKind::Strong || !is_ownerless(store, alive)).then_some(alive)
}

pub(super) fn is_ownerless(store: &Store, live: EntryIndex) -> bool {
    Lifetime::of(store, live) == Lifetime::Counted { owners: 0 }
}

/// How a search first came to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Start,
    From(EntryIndex, ReferenceKind),
}

/// Enters each object once, however often it is started and run.
pub(super) struct Search<'store> {
    pub(super) store: &'store Store,
    /// By entry number.
    arrivals: Vec<Option<Arrival>>,
    queue: VecDeque<EntryIndex>,
}

impl<'store> Search<'store> {
    pub(super) fn new(store: &'store Store) -> Self {
        Self { store, arrivals: vec![None; store.table.end() as usize], queue: VecDeque::new() }
    }

    pub(super) fn arrival(&self, index: EntryIndex) -> Option<Arrival> {
        self.arrivals[index.get() as usize]
    }

    pub(super) fn start_at(&mut self, alive: EntryIndex) {
        self.arrive(alive, Arrival::Start);
    }

    fn arrive(&mut self, alive: EntryIndex, arrival: Arrival) {
        if let unreached @ None = &mut self.arrivals[alive.get() as usize] {
            *unreached = Some(arrival);
            self.queue.push_back(alive);
        }
    }

    /// Takes the references that it `follows` until it has reached `goal`, or all that it can.
    pub(super) fn run(&mut self, follows: impl Fn(ReferenceKind) -> bool, goal: Option<EntryIndex>) {
        let store = self.store;
        while goal.is_none_or(|goal| self.arrival(goal).is_none())
            && let Some(holder) = self.queue.pop_front()
        {
            store.visit(holder, &mut |kind, target| {
                if follows(kind)
                    && let Some(alive) = lasting_target(store, kind, target)
                {
                    self.arrive(alive, Arrival::From(holder, kind));
                }
            });
        }
    }
}
