//! The objects of one row, outside the arena.
//!
//! OWNED: a copy drops exactly the objects that it says it owns, and those are initialised. Any other bytes
//! are plain data, or belong to an object that is somewhere else.

use alloc::vec::Vec;

use super::CloneItems;
use super::journal::Stamp;
use crate::memory::Buffer;
use crate::pools::{Format, Lodging, LoosePool, Plan, Pool, State, View, Word};
use crate::reference::{AnyHandle, SlotId, slots_in};
use crate::types::{Items, TypeInfo};

/// All that is known of a body but its items.
#[derive(Clone, Copy)]
pub(super) struct BodyState {
    pub(super) handle: AnyHandle,
    pub(super) info: &'static TypeInfo,
    pub(super) len: usize,
    pub(super) plan: Plan,
    pub(super) lodging: Option<Lodging>,
}

/// An object that needs a body.
pub(super) struct BodyCopy {
    pub(super) state: BodyState,
    pub(super) stamp: Stamp,
    memory: Buffer,
    is_owned: bool,
}

impl BodyCopy {
    /// Room for the items.
    pub(super) fn new(state: BodyState) -> Self {
        let mut copy = Self { state, stamp: Stamp::NONE, memory: Buffer::EMPTY, is_owned: false };
        copy.reset(state);
        copy
    }

    /// Drops the items, and makes room for others.
    pub(super) fn reset(&mut self, state: BodyState) {
        self.clear();
        self.memory.reserve(state.len * state.info.item_bytes, state.info.align);
        self.state = state;
    }

    pub(super) fn items(&self) -> Items {
        Items { first: self.memory.start(), len: self.state.len }
    }

    /// Copies or clones the items.
    ///
    /// # Safety
    /// They are of its type and length. Without `clone`, they are `Copy` or are given up.
    pub(super) unsafe fn fill(&mut self, from: Items, clone: Option<CloneItems>) {
        // SAFETY: the caller's promise.
        unsafe {
            copy_items(from, self.items(), self.state.info, clone);
            self.adopt();
        }
    }

    /// # Safety
    /// The items have been written, and are nobody else's.
    pub(super) unsafe fn adopt(&mut self) {
        self.is_owned = true;
    }

    fn clear(&mut self) {
        self.stamp = Stamp::NONE;
        if core::mem::take(&mut self.is_owned) {
            // SAFETY: OWNED.
            unsafe { self.state.info.drop(self.items()) }
        }
    }
}

impl Drop for BodyCopy {
    fn drop(&mut self) {
        self.clear();
    }
}

/// A pool without guests, in which the slot of each object that has a body is hollow, and those bodies.
pub(super) struct Contents {
    pub(super) stamp: Stamp,
    pub(super) pool: LoosePool,
    /// In the order of their slots.
    pub(super) bodies: Vec<BodyCopy>,
    /// The type of the objects that are at home.
    info: &'static TypeInfo,
    owned: u64,
}

impl Contents {
    pub(super) const NONE: Self = Self {
        stamp: Stamp::NONE,
        pool: LoosePool::NONE,
        bodies: Vec::new(),
        info: TypeInfo::of::<()>(),
        owned: 0,
    };

    /// Drops the objects that are at home, and makes a pool of dead slots for the type.
    #[inline]
    pub(super) fn reset_pool(&mut self, info: &'static TypeInfo, format: Format, present: u64) {
        self.clear_pool();
        self.info = info;
        self.pool.reset(format, present);
    }

    /// Drops the objects that are at home, and copies a pool of the type without owning any of it. The slots
    /// of bodies are left as they were in `from`.
    ///
    /// # Safety
    /// `live` is the pool's slots that are not dead.
    #[inline]
    pub(super) unsafe fn copy_pool(&mut self, info: &'static TypeInfo, from: View<&Pool>, live: u64) {
        self.reset_pool(info, from.format(), from.present());
        // SAFETY: the caller's promise, and the pool has just been made to match.
        unsafe { self.pool.view_mut().copy_from(from, live) };
    }

    /// Makes a slot the home of `len` items, which are yet to be written, and returns where they go.
    ///
    /// # Safety
    /// The slot has room for them, and owns nothing.
    pub(super) unsafe fn make_home(&mut self, handle: AnyHandle, len: usize) -> Items {
        self.pool.view_mut().set_word(handle.slot(), Word::DEAD);
        let cell = self.pool.view().cell(handle.slot().in_row()).expect("the slot is present");
        // SAFETY: the caller's promise.
        unsafe { cell.set_home(handle.generation(), len, self.info) };
        Items { first: cell.slot(), len }
    }

    /// Copies or clones the items of the object that is at home in a slot, and returns the result.
    ///
    /// # Safety
    /// As for [`BodyCopy::fill`], and the slot owns nothing.
    #[inline]
    pub(super) unsafe fn fill(&mut self, slot: u32, from: Items, clone: Option<CloneItems>) -> Items {
        let to = self.home(slot).expect("the slot is a home");
        // SAFETY: the caller's promise.
        unsafe {
            copy_items(from, to, self.info, clone);
            self.adopt(1 << slot);
        }
        to
    }

    /// # Safety
    /// Whatever is at home in those slots has been written, and is nobody else's.
    #[inline]
    pub(super) unsafe fn adopt(&mut self, slots: u64) {
        if self.info.needs_drop() {
            self.owned |= slots;
        }
    }

    /// Gives up the objects without dropping them, once their bytes have gone elsewhere.
    pub(super) fn disown(&mut self) {
        self.owned = 0;
        self.bodies.iter_mut().for_each(|body| body.is_owned = false);
    }

    /// Drops the objects, and keeps the pool's memory.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.clear_pool();
        self.bodies.clear();
    }

    pub(super) fn info(&self) -> &'static TypeInfo {
        self.info
    }

    /// The items of the object that is at home in a slot, if there is one.
    #[inline]
    pub(super) fn home(&self, slot: u32) -> Option<Items> {
        let cell =
            self.pool.view().cell(slot).filter(|cell| matches!(cell.word().state(), State::Home { .. }))?;
        // SAFETY: the word was set for an object of this type.
        Some(unsafe { cell.items(self.info) })
    }

    /// Where a slot's body is among the bodies, or would be.
    pub(super) fn position(&self, slot: SlotId) -> Result<usize, usize> {
        self.bodies.binary_search_by_key(&slot, |body| body.state.handle.slot())
    }

    /// The handle and the type of the object in a slot, if there is one.
    pub(super) fn object(&self, slot: SlotId) -> Option<(AnyHandle, &'static TypeInfo)> {
        match self.pool.view().cell(slot.in_row())?.word().state() {
            State::Home { generation } => Some((AnyHandle::new(slot, generation), self.info)),
            _ => {
                self.position(slot).ok().map(|at| (self.bodies[at].state.handle, self.bodies[at].state.info))
            }
        }
    }

    /// The type and the items of each object that it owns and that needs a drop.
    pub(super) fn droppable(&self) -> impl Iterator<Item = (&'static TypeInfo, Items)> {
        let homes = slots_in(self.owned).filter_map(|slot| Some((self.info, self.home(slot)?)));
        let bodies = self.bodies.iter().filter(|body| body.is_owned && body.state.info.needs_drop());
        homes.chain(bodies.map(|body| (body.state.info, body.items())))
    }

    /// If a `Drop` panics, the next call goes on with the other objects.
    #[inline]
    fn clear_pool(&mut self) {
        self.stamp = Stamp::NONE;
        for slot in slots_in(self.owned) {
            self.owned &= !(1 << slot);
            if let Some(items) = self.home(slot) {
                // SAFETY: OWNED.
                unsafe { self.info.drop(items) }
            }
        }
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        /// Drops the other objects after a `Drop` has panicked. A second panic aborts, as in a `Vec`.
        struct Rest<'contents>(&'contents mut Contents);

        impl Drop for Rest<'_> {
            fn drop(&mut self) {
                self.0.clear_pool();
            }
        }

        Rest(self).0.clear_pool();
    }
}

/// # Safety
/// `from` is items of the type, and `to` is vacant memory for as many.
#[inline]
unsafe fn copy_items(from: Items, to: Items, info: &TypeInfo, clone: Option<CloneItems>) {
    // SAFETY: the caller's promise.
    unsafe {
        match clone {
            Some(clone) => clone(from, to.first),
            None => to.first.copy_from_nonoverlapping(from.first, from.len * info.item_bytes),
        }
    }
}
