//! Changes an object's length, its capacity, or its whole storage, behind the same entry.

use core::ptr::NonNull;

use super::blocks::BlockPlan;
use super::entry::{Flags, MAX_SHORT_LEN, Stamp};
use super::{Claim, Effort, Entry, EntryIndex, Housing, Request, Role, Shortage, Store};
use crate::hint::cold;
use crate::reference::Place;
use crate::region::Block;

impl Store {
    /// How many items of `item_bytes` a live entry's storage holds.
    #[inline]
    pub(crate) fn capacity(&self, entry: &Entry, item_bytes: usize) -> usize {
        let fitting = self.room(entry).checked_div(item_bytes).unwrap_or(usize::MAX);
        if entry.housing() == Housing::PrefixedBlock { fitting } else { fitting.min(MAX_SHORT_LEN) }
    }

    /// # Safety
    /// The entry is live with `old_len` items of `item_bytes`. Now `len`, within its capacity, are initialised.
    #[inline]
    pub(crate) unsafe fn set_len(
        &mut self,
        index: EntryIndex,
        old_len: usize,
        len: usize,
        item_bytes: usize,
    ) {
        let entry = self.table.entry(index);
        if entry.housing() == Housing::PrefixedBlock {
            // SAFETY: HOUSED.
            unsafe { self.prefix_before(entry.place).as_mut().len = len };
        } else {
            self.table.entry_mut(index).set_short_len(len);
        }
        self.live_bytes = self.live_bytes.wrapping_add(len.wrapping_sub(old_len).wrapping_mul(item_bytes));
    }

    /// Makes a visible array of `item_bytes` one item longer, if it has the room. Returns the new item.
    ///
    /// # Safety
    /// The caller writes that item before anything can panic.
    #[inline(always)]
    pub(crate) unsafe fn lengthen_quickly(
        &mut self,
        index: EntryIndex,
        item_bytes: usize,
    ) -> Option<NonNull<u8>> {
        let entry = self.table.entry(index);
        let (first, len) = (self.address(entry.place), self.len(entry));
        let most = if entry.housing() == Housing::PrefixedBlock { usize::MAX } else { MAX_SHORT_LEN };
        if (len * item_bytes + item_bytes > self.room(entry)) || (len == most) {
            cold();
            return None;
        }
        // SAFETY: the new item is within the capacity, and the caller writes it.
        unsafe {
            self.set_len(index, len, len + 1, item_bytes);
            Some(first.add(len * item_bytes))
        }
    }

    /// By how much the block of a live entry would have to grow for `capacity` items, if it has its own.
    pub(crate) fn growth_in_place(&self, live: EntryIndex, capacity: usize) -> Option<usize> {
        let entry = self.table.entry(live);
        let plan = self.plan_for(entry, &self.request_for(entry, capacity)).ok()?;
        // SAFETY: HOUSED.
        plan.bytes.checked_sub(unsafe { self.region.size(self.own_block(entry)?) })
    }

    /// The request that gives a live entry's object room for `capacity` items.
    pub(crate) fn request_for(&self, entry: &Entry, capacity: usize) -> Request {
        let info = self.info(entry);
        let align = if entry.housing() == Housing::PrefixedBlock {
            self.prefix(entry).align.into()
        } else {
            info.align
        };
        Request { info, len: self.len(entry), capacity, align }
    }

    /// The block that `request` needs, for an object that has one of its own.
    fn plan_for(&self, entry: &Entry, request: &Request) -> Result<BlockPlan, Shortage> {
        let keep_prefix = entry.housing() == Housing::PrefixedBlock;
        Ok(BlockPlan::new(request, request.bytes()?, keep_prefix))
    }

    /// Gives a visible entry's object room for `capacity` items, which is more than it has.
    pub(crate) fn grow(
        &mut self,
        index: EntryIndex,
        capacity: usize,
        effort: Effort,
    ) -> Result<(), Shortage> {
        let entry = self.table.entry(index);
        let request = self.request_for(entry, capacity);
        if let Some(old) = self.own_block(entry) {
            let plan = self.plan_for(entry, &request)?;
            let (offset, bytes) = (entry.place.offset() - old.offset(), self.object_bytes(entry));
            // SAFETY: HOUSED. The items are kept, and then moved to where the plan wants them.
            unsafe {
                let old_bytes = self.region.size(old);
                let block = self.regrow_block(old, plan.bytes.max(old_bytes), offset + bytes)?;
                self.object_block_bytes += self.region.size(block) - old_bytes;
                self.realign(index, block, offset, (plan.prefixed, request.len, bytes));
            }
        } else {
            self.move_to_new_storage(index, &request, effort)?;
        }
        self.report_resized(index, &request);
        Ok(())
    }

    /// Gives up the capacity beyond a visible entry's length, as far as that needs no other room.
    pub(crate) fn shrink(&mut self, index: EntryIndex) {
        let entry = *self.table.entry(index);
        let request = self.request_for(&entry, self.len(&entry));
        let room_before = self.room(&entry);
        let has_better_slot =
            self.pooled_class(&request).is_some_and(|class| entry.housing() != Housing::Slot(class));
        if !(has_better_slot && self.move_to_new_storage(index, &request, Effort::Usual).is_ok())
            && let (Some(block), Ok(plan)) = (self.own_block(&entry), self.plan_for(&entry, &request))
        {
            // SAFETY: HOUSED; the plan keeps the form of the block and all of its items.
            unsafe {
                self.object_block_bytes -= self.region.size(block) - plan.bytes;
                self.region.resize(block, plan.bytes);
                self.house(index, block, plan.prefixed, request.len);
            }
        }
        if self.room(self.table.entry(index)) != room_before {
            self.report_resized(index, &request);
        }
    }

    fn report_resized(&mut self, index: EntryIndex, request: &Request) {
        self.report_freed(index);
        self.report_allocated(index, request.capacity * request.info.item_bytes);
    }

    fn move_to_new_storage(
        &mut self,
        index: EntryIndex,
        request: &Request,
        effort: Effort,
    ) -> Result<(), Shortage> {
        let stamp = Stamp::new(self.table.entry(index).kind(), Flags::LIVE);
        let helper = self.claim_as(request, stamp, effort)?.index();
        let [from, to] = [index, helper].map(|index| self.address(self.table.entry(index).place));
        // SAFETY: both have room for the items, and by HOUSED they do not overlap.
        unsafe { from.copy_to_nonoverlapping(to, request.len * request.info.item_bytes) };
        self.swap_objects(index, helper);
        self.forget(helper);
        Ok(())
    }

    /// Puts the object of a filled claim behind a visible entry, and drops the object that was there.
    pub(crate) fn replace(&mut self, index: EntryIndex, filled: Claim) {
        self.swap_objects(index, filled.index());
        self.release(filled.index());
        self.report_freed(index);
        self.report_allocated(index, self.object_bytes(self.table.entry(index)));
    }

    /// Exchanges the storage, type and length of two live entries.
    fn swap_objects(&mut self, first: EntryIndex, second: EntryIndex) {
        let object = |entry: &Entry| (entry.place, entry.housing(), entry.short_len(), entry.kind());
        let objects = [object(self.table.entry(first)), object(self.table.entry(second))];
        for (index, (place, housing, len, kind)) in [(second, objects[0]), (first, objects[1])] {
            let entry = self.table.entry_mut(index);
            entry.rehouse(place, housing, len);
            entry.set_kind(kind);
            if let Housing::Slot(class) = housing {
                self.adopt_slot(index, class);
            } else if let Some(block) = self.own_block(self.table.entry(index)) {
                // SAFETY: the block is now this entry's (HOUSED).
                unsafe { self.region.set_tag(block, Role::Object(index).tag()) };
            }
        }
    }

    /// Makes a block `bytes` large, keeping the first `kept` bytes of its payload: where it is, by sliding
    /// into the hole before it, or elsewhere.
    ///
    /// # Safety
    /// `block` is used, is no pool or page, and the caller tells its user where it went.
    pub(super) unsafe fn regrow_block(
        &mut self,
        block: Block,
        bytes: usize,
        kept: usize,
    ) -> Result<Block, Shortage> {
        // SAFETY: the caller's promise; each step leaves `block` or the returned block used.
        unsafe {
            let (size, next) = (self.region.size(block), self.region.after(block));
            let room_after = if next == self.region.top() {
                self.room_above_top()
            } else if self.role(next).is_none() {
                self.region.size(next)
            } else {
                0
            };
            let hole_before = self.region.hole_before(block).filter(|_| size + room_after < bytes);
            if size + room_after + hole_before.map_or(0, |hole| self.region.size(hole)) >= bytes {
                if next == self.region.top() {
                    self.prepare_top((bytes - size).min(room_after))?;
                }
                if let Some(hole) = hole_before {
                    self.step_cursor_past(block);
                    self.region.slide_down(block, hole, kept);
                }
                let block = hole_before.unwrap_or(block);
                assert!(self.region.resize(block, bytes), "the room was there");
                return Ok(block);
            }
            let moved = self.allocate_block(bytes, self.role(block).expect("the block is used"))?;
            self.region.payload(block).copy_to_nonoverlapping(self.region.payload(moved), kept);
            self.free_block(block);
            Ok(moved)
        }
    }

    /// Houses an object whose `bytes` lie `offset` into `block`, first moving them to where they belong.
    ///
    /// # Safety
    /// As for [`Self::house`].
    pub(super) unsafe fn realign(
        &mut self,
        index: EntryIndex,
        block: Block,
        offset: usize,
        (prefixed, len, bytes): (Option<usize>, usize, usize),
    ) {
        let from = Place::at(block.offset() + offset);
        let to = prefixed.map_or(from, |align| self.place_after_prefix(block, align));
        // SAFETY: both places leave room for the items in the block.
        unsafe {
            if from != to {
                self.address(from).copy_to(self.address(to), bytes);
            }
            self.house(index, block, prefixed, len);
        }
    }
}
