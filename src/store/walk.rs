//! Follows references from roots, with no recursion and no allocation.
//!
//! When its small stack is full, a walk notes only the row of the object that it could not take, on a list
//! through the pools. It then looks inside all of that row's marked objects. So it works on a full heap and
//! on any shape of graph.

use core::mem::MaybeUninit;
use core::num::NonZeroU32;

use super::blocks::Role;
use super::{Found, Lifetimes, Store};
use crate::hint::prefetch;
use crate::reference::{AnyHandle, RowId, SlotId, slots_in};
use crate::reflect::{Object, ReferenceKind, Visitor};
use crate::types::{Items, TypeInfo};

const STACK_ENTRIES: usize = 512;
/// Ends the list of deferred rows, each of which is named by its number plus two.
const NO_MORE_ROWS: NonZeroU32 = NonZeroU32::MIN;

/// Marks what it reaches. If it `ORDERS`, it follows the first reference of an object first, and moves each
/// small object that it reaches to a body above the last block, while there is room.
pub(crate) struct Walk<'store, const ORDERS: bool> {
    store: &'store mut Store,
    /// The first `depth` are marked objects, which do not move during the walk.
    stack: [MaybeUninit<(&'static TypeInfo, Items)>; STACK_ENTRIES],
    depth: usize,
    deferred: NonZeroU32,
    /// A value outside the heap is being visited, whose locks other threads may hold for a moment.
    outside: bool,
    /// The objects that it has moved, and their bytes.
    moved: (usize, usize),
}

impl<'store, const ORDERS: bool> Walk<'store, ORDERS> {
    /// Clears every mark.
    pub(crate) fn new(store: &'store mut Store) -> Self {
        for id in store.rows() {
            store.table.row_mut(id).into_iter().for_each(|mut row| row.set_marked(0));
        }
        let stack = [const { MaybeUninit::uninit() }; STACK_ENTRIES];
        Self { store, stack, depth: 0, deferred: NO_MORE_ROWS, outside: false, moved: (0, 0) }
    }

    pub(crate) fn store(&self) -> &Store {
        self.store
    }

    pub(crate) fn moved(&self) -> (usize, usize) {
        self.moved
    }

    /// Walks from the roots that the program names.
    pub(crate) fn follow_roots(&mut self, name_roots: impl FnOnce(&mut Roots<'_>)) {
        name_roots(&mut Roots(self));
    }

    /// Marks the objects of a row that `select` picks, and walks from them.
    pub(crate) fn follow_row(&mut self, id: RowId, select: impl FnOnce(&Store, Lifetimes) -> u64) {
        let Some(lifetimes) = self.store.lifetimes_of(id) else { return };
        let slots = select(self.store, lifetimes) & lifetimes.live & !lifetimes.marked;
        if let Some(mut row) = self.store.table.row_mut(id).filter(|_| slots != 0) {
            row.set_marked(lifetimes.marked | slots);
            self.look_inside_row(id, slots);
            self.finish();
        }
    }

    /// `slots` are marked.
    fn look_inside_row(&mut self, id: RowId, slots: u64) {
        if self.store.may_hold(id, |holds| holds.references()) {
            for slot in slots_in(slots) {
                if let Some(found) = self.store.at(id.slot(slot)).filter(|found| found.holds().references()) {
                    self.stack[self.depth].write((found.info(), found.site.items));
                    self.depth += 1;
                    self.drain();
                }
            }
        }
    }

    /// Empties the stack.
    fn drain(&mut self) {
        while let Some(top) = self.depth.checked_sub(1) {
            self.depth = top;
            // SAFETY: STILL: the walk holds the store, and moves no object that is marked. An object that can
            // hold references is never leased.
            unsafe {
                let (info, items) = self.stack[top].assume_init();
                info.visit(items, self);
            }
            self.put_in_order(top);
        }
    }

    fn finish(&mut self) {
        self.drain();
        while let Some(id) = self.take_deferred() {
            self.look_inside_row(id, self.store.row(id).marked());
        }
    }

    /// Makes the objects that were pushed since the stack had `depth` come off in the order they went on.
    #[inline]
    fn put_in_order(&mut self, depth: usize) {
        if ORDERS {
            self.stack[depth..self.depth].reverse();
        }
    }

    #[cold]
    fn defer(&mut self, id: RowId) {
        let mut pool = self.store.pool_mut(id);
        if pool.header().next_deferred.is_none() {
            pool.header_mut().next_deferred = Some(self.deferred);
            self.deferred = NO_MORE_ROWS.saturating_add(id.number() + 1);
        }
    }

    fn take_deferred(&mut self) -> Option<RowId> {
        let id = RowId::numbered(self.deferred.get().checked_sub(2)?);
        self.deferred = self.store.pool_mut(id).header_mut().next_deferred.take().unwrap_or(NO_MORE_ROWS);
        Some(id)
    }

    /// Makes an object that is at home a guest, if there is room. Returns where it is then.
    fn put_last(&mut self, slot: SlotId) -> Option<Items> {
        let found = self.store.at_mut(slot).filter(|found| !found.has_body())?;
        let (plan, Found { store, site }) = (found.plan_visit(), found);
        store.prepare_top(plan.block_bytes()).ok()?;
        let block = store.region.extend(plan.block_bytes(), Role::Held.tag())?;
        // SAFETY: the block is new, and has the planned size.
        unsafe { Found { store: &mut *store, site }.visit_body(block, plan) };
        self.moved = (self.moved.0 + 1, self.moved.1 + site.bytes());
        Some(Items { first: plan.first_in(store.region.payload(block)), ..site.items })
    }
}

/// A visit that panics may leave rows on the list.
impl<const ORDERS: bool> Drop for Walk<'_, ORDERS> {
    fn drop(&mut self) {
        while self.take_deferred().is_some() {}
    }
}

impl<const ORDERS: bool> Visitor for Walk<'_, ORDERS> {
    #[inline]
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        let (store, slot) = (&mut *self.store, target.slot());
        let is_unmarked = store.table.row(slot.row()).is_some_and(|row| row.marked() & slot.bit() == 0);
        if kind == ReferenceKind::Weak || !is_unmarked {
            return;
        }
        let Some(found) = store.at(slot).filter(|found| found.handle() == target) else { return };
        let (info, mut items, has_references) = (found.info(), found.site.items, found.holds().references());
        if let Some(mut row) = store.table.row_mut(slot.row()) {
            row.set_marked(row.marked() | slot.bit());
        }
        if ORDERS {
            items = self.put_last(slot).unwrap_or(items);
        }
        if has_references {
            prefetch(items.first.as_ptr());
            match self.stack.get_mut(self.depth) {
                Some(entry) => (_, self.depth) = (entry.write((info, items)), self.depth + 1),
                None => self.defer(slot.row()),
            }
        }
    }

    fn waits_for_locks(&self) -> bool {
        self.outside
    }
}

impl Store {
    /// Every row that the table has reached. It does not borrow the store.
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = RowId> + use<> {
        (0..self.table.end()).map(RowId::numbered)
    }

    /// `None` for a free row.
    #[inline]
    pub(crate) fn lifetimes_of(&self, id: RowId) -> Option<Lifetimes> {
        self.table.row(id).filter(|row| row.kind().is_some()).map(|row| self.lifetimes(row))
    }

    /// Whether a row may have an object whose type passes `test`.
    #[inline]
    pub(crate) fn may_hold(&self, id: RowId, test: impl FnOnce(crate::reflect::Holds) -> bool) -> bool {
        let Some((row, kind)) = self.table.row(id).and_then(|row| Some((row, row.kind()?))) else {
            return false;
        };
        row.pool().has_strays() || test(self.types.get(kind).holds())
    }
}

pub(crate) trait RootFollower {
    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor));
}

impl<const ORDERS: bool> RootFollower for Walk<'_, ORDERS> {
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
