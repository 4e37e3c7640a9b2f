//! Finds a chain of references from a root to an object.

use alloc::vec::Vec;
use core::fmt;

use super::graph::{self, Arrival, Traversal};
use super::{Description, Lifetime};
use crate::reference::{AnyHandle, SlotId};
use crate::reflect::{ReferenceKind, Visitor};
use crate::store::{RootFollower, Roots, Store};

/// Why the first object of a [`Path`] is alive. The kinds are tried in this order.
///
/// See [`Heap::path_to`](crate::Heap::path_to) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// One of the roots that the caller named refers to it.
    Named,
    /// It lives until the program frees it.
    Manual,
    /// It has a [`Strong`](crate::Strong) owner outside the heap, or in an opaque field.
    OwnedOutside,
    /// It is out on a lease.
    Leased,
    /// It is counted, but all its owners are in objects that no other root reaches: garbage that is still
    /// to be freed, or a [leaked cycle](crate::Heap::leaked_cycles).
    Counted,
}

/// A chain of references from a root to an object. It prints one object a line.
///
/// See [`Heap::path_to`](crate::Heap::path_to) for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Path {
    /// What kind of root it starts from.
    pub root: Root,
    /// The first object.
    pub start: Description,
    /// Each reference and the object that it leads to. There is none if the object sought is `start`.
    pub hops: Vec<(ReferenceKind, Description)>,
}

impl Path {
    pub(crate) fn find(store: &Store, goal: SlotId, name_roots: impl FnOnce(&mut Roots<'_>)) -> Option<Self> {
        let mut traversal = Traversal::new(store);
        name_roots(&mut Roots::new(&mut traversal));
        Self::from_each_root(traversal, goal)
    }

    fn from_each_root(mut traversal: Traversal<'_>, goal: SlotId) -> Option<Self> {
        let store = traversal.store;
        [Root::Named, Root::Manual, Root::OwnedOutside, Root::Leased, Root::Counted].into_iter().find_map(
            |root| {
                let start = |object| traversal.start_at(object);
                match root {
                    Root::Named => {}
                    Root::Manual => store
                        .objects()
                        .filter(|&object| Lifetime::of(object) == Lifetime::Manual)
                        .for_each(start),
                    Root::OwnedOutside => graph::owned_elsewhere(store, store.objects()).for_each(start),
                    // A leased object holds no references, so no other one can lead to the goal.
                    Root::Leased => store.at(goal).into_iter().filter(|goal| goal.is_lent()).for_each(start),
                    Root::Counted => {
                        graph::counted(store).filter(|&object| !graph::is_ownerless(object)).for_each(start)
                    }
                }
                traversal.run(keeps_alive, Some(goal));
                Self::retrace(&traversal, root, goal)
            },
        )
    }

    fn retrace(traversal: &Traversal<'_>, root: Root, goal: SlotId) -> Option<Self> {
        let (mut at, mut hops) = (goal, Vec::new());
        while let Arrival::From(holder, kind) = traversal.arrival(at)? {
            hops.push((kind, Description::of(traversal.store.at(at)?)));
            at = holder;
        }
        hops.reverse();
        Some(Self { root, start: Description::of(traversal.store.at(at)?), hops })
    }
}

fn keeps_alive(kind: ReferenceKind) -> bool {
    kind != ReferenceKind::Weak
}

/// Starts the traversal at the roots that the caller names.
impl Visitor for Traversal<'_> {
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        if let Some(alive) = graph::lasting_target(self.store, kind, target).filter(|_| keeps_alive(kind)) {
            self.start_at(alive);
        }
    }

    fn waits_for_locks(&self) -> bool {
        true
    }
}

// SAFETY: the traversal borrows the store.
unsafe impl RootFollower for Traversal<'_> {
    fn lend_store(&mut self) -> Option<&Store> {
        Some(self.store)
    }

    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor)) {
        visit(self);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.root {
            Root::Named => "a named root",
            Root::Manual => "manual",
            Root::OwnedOutside => "owned from outside the heap",
            Root::Leased => "leased",
            Root::Counted => "owned only by unreachable objects",
        };
        write!(f, "{} ({reason})", self.start)?;
        self.hops.iter().try_for_each(|(kind, object)| write!(f, "\n  {kind:?} to {object}"))
    }
}
