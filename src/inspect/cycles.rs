//! Finds the counted objects that only cycles of `Strong` keep alive.
//!
//! An object with more owners than the counted objects hold is owned from elsewhere. Whatever such objects
//! do not own, directly or through others, can never reach a count of zero.

use alloc::vec::Vec;
use core::fmt;

use super::graph::{self, Traversal};
use super::{Census, Description};
use crate::reflect::ReferenceKind;
use crate::store::Store;

/// The counted objects that nothing but cycles of [`Strong`](crate::Strong) keeps alive. It prints as a
/// table of their types.
///
/// See [`Heap::leaked_cycles`](crate::Heap::leaked_cycles) for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeakedCycles {
    /// The members of the cycles and whatever only they own, in the order of the handle table.
    pub objects: Vec<Description>,
    /// The same objects by type and by group.
    pub census: Census,
}

impl LeakedCycles {
    pub(crate) fn find(store: &Store) -> Self {
        let mut traversal = Traversal::new(store);
        graph::owned_elsewhere(store, graph::counted(store)).for_each(|object| traversal.start_at(object));
        // An object whose last owner another thread has just dropped is on its way out, with what it owns.
        graph::counted(store)
            .filter(|&object| graph::is_ownerless(object))
            .for_each(|object| traversal.start_at(object));
        traversal.run(|kind| kind == ReferenceKind::Strong, None);

        let leaked: Vec<_> = graph::counted(store)
            .filter(|&object| traversal.arrival(object.handle().slot()).is_none())
            .collect();
        Self {
            objects: leaked.iter().map(|&object| Description::of(object)).collect(),
            census: Census::of_objects(leaked.iter().copied()),
        }
    }

    /// Whether no cycle has leaked.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }
}

impl fmt::Display for LeakedCycles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("no cycle of `Strong` has leaked");
        }
        write!(
            f,
            "only cycles of `Strong` keep these alive; a `Handle` or `Link` breaks a cycle\n{}",
            self.census
        )
    }
}
