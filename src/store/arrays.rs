//! Changes the capacity of arrays.

use super::access::Reached;
use super::found::Away;
use super::groups::charge;
use super::room::Shortage;
use super::{Found, Request, Room, Store, Want};
use crate::error::Error;
use crate::pools::{Plan, Reason};
use crate::reference::AnyHandle;
use crate::types::TypeInfo;

/// The smallest capacity that an array grows to, in bytes.
const MIN_GROWN_BYTES: usize = 32;

impl Store {
    /// Brings a guest home, clears up after a lease, and makes room for `more` items. A failure changes no
    /// capacity.
    #[inline(always)]
    pub(super) fn reserve(
        &mut self,
        handle: AnyHandle,
        info: &TypeInfo,
        more: usize,
        room: &mut dyn Room,
    ) -> Result<Reached, Error> {
        let found = self.reach_mut(handle, Some(info))?.end_visit();
        let (info, len, capacity) = (found.info(), found.len(), found.capacity());
        if capacity - len >= more {
            return Ok(found.site.place());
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
        let found = self.find(handle, None)?;
        let (place, capacity) = (found.site.place(), found.capacity());
        self.report_resized(handle.slot(), capacity * info.item_bytes);
        Ok(place)
    }

    /// Gives an array that is no guest a body for `needed` bytes of items and `extra` more.
    fn try_grow(&mut self, handle: AnyHandle, needed: usize, extra: usize) -> Result<(), Shortage> {
        let found = self.reach_mut(handle, None)?;
        let (plan, site) = (found.plan_capacity(needed + extra), found.site);
        let (bytes, least) = (plan.block_bytes(), found.plan_capacity(needed));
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
            self.at_mut(handle.slot()).expect("the slot is live").rehouse(block, plan);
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
        info.items_in(away.body.capacity_bytes(unsafe { self.region.size(away.block) })).unwrap_or(usize::MAX)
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

    #[inline(always)]
    fn is_large(&self) -> bool {
        self.store.row(self.site.slot().row()).pool().format().is_large()
    }

    #[inline(always)]
    fn plan_capacity(&self, bytes: usize) -> Plan {
        Plan::new(self.info(), bytes, self.align(), self.is_large(), Reason::Size)
    }

    /// Moves an array's items to where `plan` puts them in `block`, which may be its body already.
    ///
    /// # Safety
    /// `block` has at least the planned size, and is the array's from now on.
    #[inline(always)]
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
