//! Changes the length and the capacity of arrays.

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::access::Reached;
use super::found::Away;
use super::groups::charge;
use super::room::Shortage;
use super::{Found, Request, Room, Store, Want};
use crate::error::Error;
use crate::hint::cold;
use crate::pools::{Plan, Reason};
use crate::reference::AnyHandle;
use crate::types::{Items, Storable, TypeInfo};

/// The smallest capacity that an array grows to, in bytes.
const MIN_GROWN_BYTES: usize = 32;

/// One array, while its length is being changed. The store learns the length when this is dropped.
pub(crate) struct Editing<'store, A: Storable + ?Sized> {
    live_bytes: &'store mut usize,
    place: Reached,
    generation: u32,
    first: NonNull<A::Item>,
    len: usize,
    len_before: usize,
    capacity: usize,
    array: PhantomData<&'store mut A>,
}

impl<A: Storable + ?Sized> Editing<'_, A> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// How many more items fit.
    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        self.capacity - self.len
    }

    /// # Safety
    /// `position` is at most the capacity.
    #[inline(always)]
    pub(crate) unsafe fn at(&self, position: usize) -> NonNull<A::Item> {
        // SAFETY: the caller's promise.
        unsafe { self.first.add(position) }
    }

    /// # Safety
    /// When this is dropped, which it must be, so many items are initialised and make a valid value. The
    /// store no longer owns the others.
    #[inline(always)]
    pub(crate) unsafe fn set_len(&mut self, len: usize) {
        self.len = len;
    }
}

impl<A: Storable + ?Sized> Drop for Editing<'_, A> {
    #[inline(always)]
    fn drop(&mut self) {
        let change = self.len.wrapping_sub(self.len_before).wrapping_mul(size_of::<A::Item>());
        *self.live_bytes = self.live_bytes.wrapping_add(change);
        // SAFETY: the store is borrowed mutably, and the length is within the capacity.
        unsafe {
            match self.place {
                Reached::Home(cell) => cell.set_home(self.generation, self.len, TypeInfo::of::<A>()),
                Reached::Away(away) => away.body.set_len(away.label, self.len),
            }
        }
    }
}

struct OpenArray {
    place: Reached,
    items: Items,
    capacity: usize,
}

impl Store {
    /// An array that is not leased, with room for `more` items.
    #[inline(always)]
    pub(crate) fn edit<A: Storable + ?Sized>(
        &mut self,
        handle: AnyHandle,
        more: usize,
        room: &mut dyn Room,
    ) -> Result<Editing<'_, A>, Error> {
        let info = TypeInfo::of::<A>();
        assert!(info.is_array);
        self.note_write(handle.slot());
        let found = self.reach::<A>(handle, true).and_then(|place| self.open_array(place, info));
        let array = match found.filter(|array| array.capacity - array.items.len >= more) {
            Some(array) => array,
            None => {
                cold();
                self.reserve(handle, info, more, room)?;
                let site = self.find(handle, Some(info))?.site;
                self.open_array(site.away.map_or(Reached::Home(site.cell), Reached::Away), info)
                    .expect("it is no guest")
            }
        };
        Ok(Editing {
            live_bytes: &mut self.totals.live_bytes,
            place: array.place,
            generation: handle.generation(),
            first: array.items.first.cast(),
            len: array.items.len,
            len_before: array.items.len,
            capacity: array.capacity,
            array: PhantomData,
        })
    }

    /// `None` for a guest. `place` has just been found, for an array of this type.
    #[inline(always)]
    fn open_array(&self, place: Reached, info: &TypeInfo) -> Option<OpenArray> {
        // SAFETY: LIVE.
        let (items, capacity) = unsafe {
            match place {
                Reached::Home(cell) => (cell.items(info), cell.capacity(info)),
                Reached::Away(away) if away.body.shape().is_guest() => return None,
                Reached::Away(away) => (away.body.items(), self.capacity_of(away, info)),
            }
        };
        Some(OpenArray { place, items, capacity })
    }

    /// Brings a guest home, clears up after a lease, and makes room for `more` items. A failure changes no
    /// capacity.
    #[inline(never)]
    fn reserve(
        &mut self,
        handle: AnyHandle,
        info: &TypeInfo,
        more: usize,
        room: &mut dyn Room,
    ) -> Result<(), Error> {
        let found = self.reach_mut(handle, Some(info))?.end_visit();
        let (info, len, capacity) = (found.info(), found.len(), found.capacity());
        if capacity - len >= more {
            return Ok(());
        }
        assert!(info.is_array);
        let len =
            len.checked_add(more).ok_or(Error::SizeOverflow { len: more, item_bytes: info.item_bytes })?;
        let needed = Request { info, len, align: found.align(), is_counted: false }.bytes()?;
        let (requested, has) = (needed - found.bytes(), capacity * info.item_bytes);
        let group = found.group();
        room.admit(self, requested)?;

        // Twice the capacity, but never so much that the spare items take over half of the free bytes.
        let extra = |store: &Self| {
            let wanted = has.saturating_mul(2).max(MIN_GROWN_BYTES).saturating_sub(needed);
            let half_of = |free: usize| free.min(store.room_in_group(group)).saturating_sub(needed - has) / 2;
            // The reserve goes last, and by halves too, or each of its granules would cost a search.
            wanted.min(match half_of(store.spare_bytes().saturating_sub(store.reserve_bytes())) {
                ..MIN_GROWN_BYTES => half_of(store.spare_bytes()),
                half => half,
            })
        };
        let mut grown = self.with_room(requested, room, |store| store.try_grow(handle, needed, extra(store)));
        if grown.as_ref().is_err_and(Error::is_out_of_memory) && extra(self) > 0 {
            // Less will do, but some spare capacity keeps each later push from searching the heap again.
            let mut halves = core::iter::successors(Some(extra(self) / 2), |extra| {
                Some(extra / 2).filter(|&half| half > 0)
            });
            grown = match halves.any(|extra| self.try_grow(handle, needed, extra).is_ok()) {
                true => Ok(()),
                false => self.with_room(requested, room, |store| store.try_grow(handle, needed, 0)),
            };
        }
        grown?;
        if self.is_observed() {
            self.report_resized(handle.slot(), self.find(handle, None)?.capacity() * info.item_bytes);
        }
        Ok(())
    }

    /// Gives an array that is no guest a body for `needed` bytes of items and `extra` more.
    fn try_grow(&mut self, handle: AnyHandle, needed: usize, extra: usize) -> Result<(), Shortage> {
        let found = self.reach_mut(handle, None)?;
        let [plan, least] = [needed + extra, needed].map(|bytes| found.plan_capacity(bytes));
        let (bytes, site) = (plan.block_bytes(), found.site);
        let (before, after) = (self.charge_of(&site), charge(site.cell.slot_bytes(), bytes));
        self.check_cap(self.group_of(site.slot()), after.saturating_sub(before))?;
        // SAFETY: LIVE. The new block has room for the items, which are copied before the old one goes.
        unsafe {
            let (old, block) = match site.away {
                Some(away) => {
                    let has = self.region.size(away.block);
                    let Some((old, block)) = self.enlarge(away.block, bytes)? else {
                        return Err(self.lack_growth(away.block, bytes, least.block_bytes()));
                    };
                    self.totals.packed_bytes -= has;
                    (Some(old).filter(|&old| old != block), block)
                }
                None => {
                    let lack = Shortage::Lacks { want: Want::Hole, bytes, least: least.block_bytes() };
                    (None, self.take_block(bytes, super::blocks::Role::Held)?.ok_or(lack)?)
                }
            };
            self.totals.packed_bytes += bytes;
            self.reach_mut(handle, None)?.rehouse(block, plan);
            old.into_iter().for_each(|old| self.free_block(old));
        }
        self.recharge(handle.slot(), before, after);
        Ok(())
    }

    /// # Safety
    /// `away` is the body of an array of this type.
    #[inline(always)]
    pub(super) unsafe fn capacity_of(&self, away: Away, info: &TypeInfo) -> usize {
        // SAFETY: the caller's promise.
        away.body
            .capacity_bytes(unsafe { self.region.size(away.block) })
            .checked_div(info.item_bytes)
            .unwrap_or(usize::MAX)
    }
}

impl Found<&mut Store> {
    /// Gives back an array's capacity beyond `capacity` items or its length. It needs no room.
    pub(crate) fn shrink_to(self, capacity: usize) {
        let capacity = capacity.max(self.len());
        let Some(away) = self.site.away.filter(|_| self.info().is_array && capacity < self.capacity()) else {
            return;
        };
        let (slot, bytes) = (self.site.slot(), capacity * self.info().item_bytes);
        self.store.journal.note_write(slot);
        let (before, slot_bytes) = (self.store.charge_of(&self.site), self.site.cell.slot_bytes());
        if !self.is_large() && bytes <= slot_bytes {
            self.store.recharge(slot, before, charge(slot_bytes, 0));
            return self.go_home().store.report_resized(slot, bytes);
        }
        let (plan, Self { store, site }) = (self.plan_capacity(bytes), self);
        // SAFETY: LIVE. The items move within their block before its end is cut off.
        unsafe {
            let has = store.region.size(away.block);
            if plan.block_bytes() <= has {
                Found { store: &mut *store, site }.rehouse(away.block, plan);
                store.region.resize(away.block, plan.block_bytes());
                store.totals.repack(has, plan.block_bytes());
                store.recharge(slot, before, charge(slot_bytes, plan.block_bytes()));
                store.report_resized(slot, bytes);
            }
        }
    }

    fn is_large(&self) -> bool {
        self.store.row(self.site.slot().row()).pool().format().is_large()
    }

    fn plan_capacity(&self, bytes: usize) -> Plan {
        Plan::new(self.info(), bytes, self.align(), self.is_large(), Reason::Size)
    }

    /// Moves an array's items to where `plan` puts them in `block`, which may be its body already.
    ///
    /// # Safety
    /// `block` has at least the planned size, and is the array's from now on.
    unsafe fn rehouse(self, block: crate::region::Block, plan: Plan) {
        let Self { store, site } = self;
        let first = plan.first_in(store.region.payload(block));
        // SAFETY: the caller's promise.
        unsafe {
            if first != site.items.first {
                site.items.first.copy_to(first, site.bytes());
            }
            store.house(site.handle, block, plan, site.items.len, None);
        }
    }
}
