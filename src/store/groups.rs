//! Which group each object is in, and the caps on what groups occupy.
//!
//! An object is *charged* its slot, its generation and its body, unless that is a guest's.
//!
//! CAPPED: the first `len` caps are initialised and sorted by group, and each has the sum of its objects'
//! charges. A pool that holds such an object says so, which keeps it off the fast path.

mod image;

use core::ptr::NonNull;

pub(super) use image::GroupsImage;

use super::blocks::Role;
use super::found::Site;
use super::room::Shortage;
use super::{Room, Store};
use crate::error::{Error, check, recount};
use crate::pools::Format;
use crate::reference::{AnyHandle, SLOTS, SlotId, slots_in};
use crate::region::block_bytes;
use crate::table::Row;
use crate::types::TypeInfo;

#[derive(Clone, Copy)]
struct Cap {
    group: u16,
    limit: usize,
    used: usize,
}

pub(super) struct Groups {
    /// The group that new objects join.
    current: u16,
    /// The same, or no group's number if it has a cap or the barrier has to see each birth.
    uncapped: u32,
    caps: NonNull<Cap>,
    len: usize,
    capacity: usize,
}

impl Groups {
    pub(super) const NEW: Self =
        Self { current: 0, uncapped: 0, caps: NonNull::dangling(), len: 0, capacity: 0 };

    /// Whether a new object can join a row of `group` with no look at the caps.
    #[inline(always)]
    pub(super) fn is_current_and_uncapped(&self, group: u16) -> bool {
        self.uncapped == u32::from(group)
    }

    pub(super) fn memory(&self) -> NonNull<u8> {
        self.caps.cast()
    }

    /// # Safety
    /// The caps have been copied to `memory`, which is ours until they next move.
    pub(super) unsafe fn moved(&mut self, memory: NonNull<u8>) {
        self.caps = memory.cast();
    }

    #[inline]
    fn caps(&self) -> &[Cap] {
        // SAFETY: CAPPED.
        unsafe { NonNull::slice_from_raw_parts(self.caps, self.len).as_ref() }
    }

    fn caps_mut(&mut self) -> &mut [Cap] {
        // SAFETY: CAPPED.
        unsafe { NonNull::slice_from_raw_parts(self.caps, self.len).as_mut() }
    }

    #[inline]
    fn position(&self, group: u16) -> Result<usize, usize> {
        self.caps().binary_search_by_key(&group, |cap| cap.group)
    }

    #[inline]
    fn cap(&self, group: u16) -> Option<Cap> {
        self.position(group).ok().map(|position| self.caps()[position])
    }
}

impl Store {
    /// The group of the objects allocated from now on.
    #[inline]
    pub(crate) fn group(&self) -> u16 {
        self.groups.current
    }

    #[inline]
    pub(crate) fn set_group(&mut self, group: u16) {
        self.groups.current = group;
        let watches_births = self.stage() == super::Stage::Marking && !self.starts_managed;
        self.groups.uncapped =
            if watches_births || self.groups.cap(group).is_some() { u32::MAX } else { group.into() };
    }

    /// What a group with a cap occupies.
    #[inline]
    pub(crate) fn group_bytes(&self, group: u16) -> Option<usize> {
        self.groups.cap(group).map(|cap| cap.used)
    }

    /// Sets a group's cap, or with `None` lifts it.
    pub(crate) fn limit_group(
        &mut self,
        group: u16,
        limit: Option<usize>,
        room: &mut dyn Room,
    ) -> Result<(), Error> {
        match (self.groups.position(group), limit) {
            (Ok(position), Some(limit)) => self.groups.caps_mut()[position].limit = limit,
            (Ok(position), None) => {
                self.groups.caps_mut()[position..].rotate_left(1);
                self.groups.len -= 1;
            }
            (Err(position), Some(limit)) => {
                self.with_room(size_of::<Cap>(), room, Self::make_room_for_a_cap)?;
                // SAFETY: there is room for one more.
                unsafe {
                    self.groups.caps.add(self.groups.len).write(Cap {
                        group,
                        limit,
                        used: self.occupied_by(group),
                    })
                };
                self.groups.len += 1;
                self.groups.caps_mut()[position..].rotate_right(1);
                for id in self.rows() {
                    if self.table.row(id).is_some_and(|row| self.members(row, group) != 0) {
                        self.pool_mut(id).note_cap();
                    }
                }
            }
            (Err(_), None) => {}
        }
        self.set_group(self.group());
        Ok(())
    }

    /// Puts an object in another group.
    pub(crate) fn regroup(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
        group: u16,
        room: &mut dyn Room,
    ) -> Result<(), Error> {
        self.with_room(size_of::<u16>() * SLOTS, room, |store| {
            let found = store.find(handle, expected)?;
            let (slot, charge) = (handle.slot(), store.charge_of(&found.site));
            if found.group() != group {
                store.check_cap(group, charge)?;
                store.allow_group(slot, group)?;
                store.journal.note_write(slot);
                store.recharge(slot, charge, 0);
                store.put_in_group(slot, group);
                store.recharge(slot, 0, charge);
            }
            Ok(())
        })
    }

    /// The live slots of a row that are in `group`.
    pub(super) fn members(&self, row: &Row, group: u16) -> u64 {
        let pool = self.pool(row);
        match pool.format().is_grouped() {
            true => pool.slots_in_group(row.live(), group),
            false if row.group() == group => row.live(),
            false => 0,
        }
    }

    /// The group of a live slot.
    #[inline]
    pub(super) fn group_of(&self, slot: SlotId) -> u16 {
        let row = self.row(slot.row());
        self.pool(row).group(slot.in_row()).unwrap_or(row.group())
    }

    /// How many more bytes a group may take.
    #[inline]
    pub(super) fn room_in_group(&self, group: u16) -> usize {
        self.groups.cap(group).map_or(usize::MAX, |cap| cap.limit.saturating_sub(cap.used))
    }

    /// Refuses `requested` more bytes for a group that would pass its cap.
    #[inline]
    pub(super) fn check_cap(&self, group: u16, requested: usize) -> Result<(), Shortage> {
        match self.groups.cap(group).filter(|_| requested > self.room_in_group(group)) {
            Some(Cap { used, limit, .. }) => {
                Err(Shortage::Capped(Error::GroupFull { group, requested, used, limit }))
            }
            None => Ok(()),
        }
    }

    /// Notes that the charge of the object in a live slot was `before` and is now `after`.
    #[inline]
    pub(super) fn recharge(&mut self, slot: SlotId, before: usize, after: usize) {
        if self.groups.len > 0
            && let Ok(position) = self.groups.position(self.group_of(slot))
        {
            let used = &mut self.groups.caps_mut()[position].used;
            *used = *used - before + after;
            self.pool_mut(slot.row()).note_cap();
        }
    }

    #[inline]
    pub(super) fn charge_of(&self, site: &Site) -> usize {
        let body = site.away.filter(|away| !away.body.shape().is_guest());
        // SAFETY: LIVE.
        charge(site.cell.slot_bytes(), body.map_or(0, |away| unsafe { self.region.size(away.block) }))
    }

    pub(super) fn verify_groups(&self) -> Result<(), Error> {
        self.groups
            .caps()
            .iter()
            .try_for_each(|cap| recount("a group's bytes", cap.used, self.occupied_by(cap.group)))?;
        let is_noted = |slot: SlotId| {
            self.groups.cap(self.group_of(slot)).is_none() || self.row(slot.row()).pool().has_cap()
        };
        check(
            "a pool knows of its capped objects",
            self.groups.len == 0 || self.objects().all(|it| is_noted(it.site.slot())),
        )
    }

    fn occupied_by(&self, group: u16) -> usize {
        let members = |id| {
            slots_in(self.table.row(id).map_or(0, |row| self.members(row, group)))
                .map(move |slot| id.slot(slot))
        };
        self.rows()
            .flat_map(members)
            .filter_map(|slot| self.site(slot))
            .map(|site| self.charge_of(&site))
            .sum()
    }

    fn make_room_for_a_cap(&mut self) -> Result<(), Shortage> {
        let Groups { caps, len, capacity, .. } = self.groups;
        if len == capacity {
            let larger = (2 * capacity).max(4);
            let bytes = block_bytes(larger * size_of::<Cap>());
            let block = self.take_block(bytes, Role::Caps)?.ok_or(Shortage::hole(bytes))?;
            (self.groups.caps, self.groups.capacity) = (self.region.payload(block).cast(), larger);
            self.totals.packed_bytes += bytes;
            self.totals.fixed_bytes += bytes;
            // SAFETY: the new block has room for the caps, and nothing refers to the old one any more.
            unsafe {
                self.groups.caps.copy_from_nonoverlapping(caps, len);
                if capacity > 0 {
                    self.free_bookkeeping(caps.cast());
                }
            }
        }
        Ok(())
    }
}

/// The charge of an object with such a slot, and a body of `body_bytes` or none.
#[inline]
pub(super) fn charge(slot_bytes: usize, body_bytes: usize) -> usize {
    slot_bytes + Format::WORD_BYTES + body_bytes
}
