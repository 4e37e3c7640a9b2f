//! Lays small objects out in the order in which references lead to them, with no recursion and no allocation.
//!
//! What its small stack cannot take is made grey, so it works on any shape of graph.

use core::mem::MaybeUninit;

use super::blocks::Role;
use super::{Found, RootFollower, Store};
use crate::hint::prefetch;
use crate::reference::{AnyHandle, SlotId, slots_in};
use crate::reflect::{ReferenceKind, Visitor};
use crate::types::{Items, TypeInfo};

const STACK_ENTRIES: usize = 512;

/// Follows the first reference of an object first, and moves each small object that it reaches to a body
/// above the last block, while there is room.
pub(crate) struct Walk<'store> {
    store: &'store mut Store,
    /// The first `depth` are marked objects, which do not move during the walk.
    stack: [MaybeUninit<(&'static TypeInfo, Items)>; STACK_ENTRIES],
    depth: usize,
    /// A value outside the heap is being visited, whose locks other threads may hold for a moment.
    outside: bool,
    /// The objects that it has moved, and their bytes.
    moved: (usize, usize),
}

impl<'store> Walk<'store> {
    /// Clears every mark, so no collection may be under way.
    pub(crate) fn new(store: &'store mut Store) -> Self {
        store.rows().for_each(|id| store.unmark(id));
        let stack = [const { MaybeUninit::uninit() }; STACK_ENTRIES];
        Self { store, stack, depth: 0, outside: false, moved: (0, 0) }
    }

    pub(crate) fn moved(&self) -> (usize, usize) {
        self.moved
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
            self.stack[top..self.depth].reverse();
        }
    }

    fn finish(&mut self) {
        self.drain();
        let mut lap = 0..0;
        while !lap.is_empty() || self.store.table.has_grey() {
            let (id, slots) = self.store.take_grey(&mut lap);
            for slot in slots_in(slots).map(|slot| id.slot(slot)) {
                let was_scanned = self.store.set_scanned(slot, true);
                if let Some(found) =
                    self.store.at(slot).filter(|found| found.holds().references() && !was_scanned)
                {
                    self.stack[0].write((found.info(), found.site.items));
                    self.depth = 1;
                    self.drain();
                }
            }
        }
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

impl Visitor for Walk<'_> {
    #[inline]
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        let slot = target.slot();
        if kind == ReferenceKind::Weak || self.store.is_marked(slot) {
            return;
        }
        let Some(found) = self.store.target(target) else { return };
        let (info, items, has_references) = (found.info(), found.site.items, found.holds().references());
        self.store.mark(slot.row(), slot.bit());
        let items = self.put_last(slot).unwrap_or(items);
        if has_references {
            prefetch(items.first.as_ptr());
            match self.stack.get_mut(self.depth) {
                Some(entry) => (_, self.depth) = (entry.write((info, items)), self.depth + 1),
                None => self.store.shade(slot.row(), slot.bit()),
            }
        }
    }

    fn waits_for_locks(&self) -> bool {
        self.outside
    }
}

// SAFETY: it lends no store.
unsafe impl RootFollower for Walk<'_> {
    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor)) {
        self.outside = true;
        visit(self);
        self.outside = false;
        self.stack[..self.depth].reverse();
        self.finish();
    }

    fn lend_store(&mut self) -> Option<&Store> {
        None
    }
}
