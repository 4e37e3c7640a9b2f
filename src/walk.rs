//! Follows references from roots, with no recursion and no allocation.
//!
//! What does not fit on a small stack is flagged in the table and fetched from there later, so a walk
//! works on a full heap and on any shape of graph.

use crate::reference::AnyHandle;
use crate::reflect::{Object, ReferenceKind, Visitor};
use crate::store::{EntryIndex, Flags, Store};

/// At least a table page, so that an empty stack can take a whole row of deferred entries.
const STACK_ENTRIES: usize = 1024;

/// What a walk is for.
pub(crate) trait Purpose {
    /// The walk enters only objects with all of these flags.
    const REQUIRED: Flags;
    /// Whether the first reference in an object must be followed first.
    const IN_FIELD_ORDER: bool;

    /// Called once for each object that the walk reaches, as it is marked.
    ///
    /// It may move objects that are not marked yet, and this one. It moves or frees no other.
    fn reached(&mut self, store: &mut Store, index: EntryIndex);
}

pub(crate) struct Walk<'store, P> {
    store: &'store mut Store,
    purpose: P,
    stack: [EntryIndex; STACK_ENTRIES],
    depth: usize,
    /// A value outside the heap is being visited, whose locks other threads may hold for a moment.
    outside: bool,
}

impl<'store, P: Purpose> Walk<'store, P> {
    /// The caller clears the marks afterwards.
    pub(crate) fn new(store: &'store mut Store, purpose: P) -> Self {
        store.begin_marking();
        Self { store, purpose, stack: [EntryIndex::NONE; STACK_ENTRIES], depth: 0, outside: false }
    }

    pub(crate) fn store(&self) -> &Store {
        self.store
    }

    pub(crate) fn into_purpose(self) -> P {
        self.purpose
    }

    /// Walks from the roots that the program names.
    pub(crate) fn follow_roots(&mut self, name_roots: impl FnOnce(&mut Roots<'_>)) {
        name_roots(&mut Roots(self));
    }

    /// Walks from an object that the purpose never moves.
    pub(crate) fn follow_object(&mut self, live: EntryIndex) {
        self.look_inside(live);
        self.finish();
    }

    #[inline]
    fn look_inside(&mut self, live: EntryIndex) {
        if let Some(contents) = self.store.contents(live) {
            let siblings = self.depth;
            // SAFETY: STILL: the walk holds the store, and its purpose leaves this object where it is.
            unsafe { contents.visit(self) };
            self.put_in_order(siblings);
        }
    }

    /// Makes the entries that were pushed since the stack had `depth` come off in the order they went on.
    #[inline]
    fn put_in_order(&mut self, depth: usize) {
        if P::IN_FIELD_ORDER {
            self.stack[depth..self.depth].reverse();
        }
    }

    fn finish(&mut self) {
        loop {
            while let Some(top) = self.depth.checked_sub(1) {
                self.depth = top;
                self.look_inside(self.stack[top]);
            }
            let (stack, depth) = (&mut self.stack, &mut self.depth);
            let took_any = self.store.take_deferred(|index| {
                stack[*depth] = index;
                *depth += 1;
            });
            if !took_any {
                return;
            }
            self.put_in_order(0);
        }
    }
}

impl<P: Purpose> Visitor for Walk<'_, P> {
    #[inline]
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        if kind == ReferenceKind::Weak {
            return;
        }
        let Some((index, entry)) = self.store.table.alive(target) else { return };
        if !entry.has_exactly(P::REQUIRED, P::REQUIRED | Flags::MARKED) {
            return;
        }
        let has_references = self.store.holds(entry).references();
        self.store.table.prefetch_place(entry.place());
        self.store.set_marked(index, true);
        self.purpose.reached(self.store, index);
        if has_references {
            match self.stack.get_mut(self.depth) {
                Some(slot) => (*slot, self.depth) = (index, self.depth + 1),
                None => self.store.defer(index),
            }
        }
    }

    fn waits_for_locks(&self) -> bool {
        self.outside
    }
}

pub(crate) trait RootFollower {
    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor));
}

impl<P: Purpose> RootFollower for Walk<'_, P> {
    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor)) {
        self.outside = true;
        visit(self);
        self.outside = false;
        self.put_in_order(0);
        self.finish();
    }
}

/// Where a program names the values that [`collect`](crate::Heap::collect) or
/// [`compact_in_order`](crate::Heap::compact_in_order) starts from.
///
/// ```
/// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
/// let (global, stack) = (heap.alloc(1_u8)?, vec![heap.alloc(2_u8)?]);
/// let collection = heap.collect(|roots| {
///     roots.add(&global);
///     roots.add(&stack);
/// });
/// assert_eq!(collection.freed_objects, 0);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Roots<'walk>(pub(crate) &'walk mut dyn RootFollower);

impl Roots<'_> {
    /// Follows every reference in `value`: a handle, a slice, or any other [`Object`].
    ///
    /// It waits for any lock in `value`, so do not hold one.
    ///
    /// It costs a visit of `value` and of each object that is newly reached. See [`Roots`] for an example.
    pub fn add<T: Object + ?Sized>(&mut self, value: &T) {
        self.0.follow(&mut |visitor| value.visit(visitor));
    }
}
