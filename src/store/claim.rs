//! Finds an entry and storage for a new object.

use super::blocks::BlockPlan;
use super::entry::{Housing, Stamp};
use super::types::Types;
use super::{Claim, Request};
use super::{Pool, Role, Shortage, SizeClass, Store};
use super::{TypeIndex, TypeInfo};
use crate::error::Error;
use crate::memory::poison;
use crate::reference::Place;
use crate::region::{Block, GRANULE};

/// How hard a claim tries before it reports a shortage.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Usual,
    /// Also takes storage and entries that fit less well.
    LastResort,
}

impl Store {
    /// Pops a ready pair. For a sized type, all that is decided here is decided at compile time.
    #[inline(always)]
    pub(crate) fn claim_quickly(&mut self, request: Request) -> Option<Claim> {
        let class = request.class()?;
        let stamp = match self.types.recent_stamp(request.info.id) {
            Some(stamp) => stamp,
            None => self.types.recall(request.info)?,
        };
        let stamp = if request.info.is_array { stamp.housed(Housing::Slot(class)) } else { stamp };
        self.claim_slot(class, stamp, &request)
    }

    /// Serves a request from any room that there is without moving anything.
    #[inline]
    pub(crate) fn claim(&mut self, request: &Request, effort: Effort) -> Result<Claim, Shortage> {
        let kind = match self.types.recent_stamp(request.info.id).or_else(|| self.types.recall(request.info))
        {
            Some(stamp) => stamp.kind(),
            None => self.register(request.info)?,
        };
        self.claim_as(request, Stamp::new(kind, self.birth_flags), effort)
    }

    /// `stamp` has no housing.
    #[inline]
    pub(super) fn claim_as(
        &mut self,
        request: &Request,
        stamp: Stamp,
        effort: Effort,
    ) -> Result<Claim, Shortage> {
        let (room, bytes) = (request.bytes()?, request.len * request.info.item_bytes);
        if let Some(class) = self.pooled_class(request) {
            let class = match self.refill(class, effort) {
                Ok(()) => Some(class),
                Err(shortage) if effort == Effort::Usual => return Err(shortage),
                Err(_) => self.larger_ready_class(class, request.align),
            };
            if let Some(claim) =
                class.and_then(|class| self.claim_slot(class, stamp.housed(Housing::Slot(class)), request))
            {
                return Ok(claim);
            }
        }

        let plan = BlockPlan::new(request, room, false);
        let index = match self.table.take_bare() {
            Some(index) => index,
            None => {
                self.provide_bare_entry(effort)?;
                self.table.take_bare().expect("an entry was provided")
            }
        };
        let block = self
            .allocate_block(plan.bytes, Role::Object(index))
            .inspect_err(|_| self.table.add_bare(index))?;
        self.table.revive_bare(index, stamp, self.birth_group);
        // SAFETY: the block is the entry's, and follows the plan.
        unsafe { self.house(index, block, plan.prefixed, request.len) };
        self.block_objects += 1;
        self.object_block_bytes += plan.bytes;
        self.live_bytes += bytes;
        Ok(Claim { handle: self.table.handle(index), place: self.table.entry(index).place })
    }

    /// The class that serves `request` in this heap, if any does.
    #[inline]
    pub(super) fn pooled_class(&self, request: &Request) -> Option<SizeClass> {
        request.class().filter(|&class| self.pools.slots_per_pool(class) > 0)
    }

    #[inline(always)]
    fn claim_slot(&mut self, class: SizeClass, stamp: Stamp, request: &Request) -> Option<Claim> {
        let object = (stamp, self.birth_group, request.len);
        let (handle, place) = self.free_lists.revive_next(&mut self.table, class, object)?;
        self.live_bytes += request.len * request.info.item_bytes;
        poison::occupy(self.address(place).as_ptr(), class.bytes());
        Some(Claim { handle, place })
    }

    #[cold]
    fn larger_ready_class(&mut self, class: SizeClass, align: usize) -> Option<SizeClass> {
        let mut near = SizeClass::all().filter(|larger| {
            *larger > class && larger.bytes() <= 2 * class.bytes() + GRANULE && larger.align() >= align
        });
        near.find(|&larger| {
            (self.free_lists.head(larger).is_some() || self.open_pool(larger).is_some())
                && self.refill(larger, Effort::LastResort).is_ok()
        })
    }

    /// Makes sure that a class has a pair ready.
    #[inline]
    fn refill(&mut self, class: SizeClass, effort: Effort) -> Result<(), Shortage> {
        if self.free_lists.make_ready(class) { Ok(()) } else { self.pair_more_slots(class, effort) }
    }

    #[inline(never)]
    fn pair_more_slots(&mut self, class: SizeClass, effort: Effort) -> Result<(), Shortage> {
        self.provide_bare_entry(effort)?;
        let pool = match self.open_pool(class) {
            Some(pool) => pool,
            None => {
                let block = self.allocate_block(self.geometry.pool_bytes, Role::Pool(class))?;
                // SAFETY: the block is new, and tagged as a pool.
                unsafe { self.start_pool(block, class) }
            }
        };
        let mut used = pool.used();
        self.free_lists.fill(&mut self.table, class, pool.capacity - used, |index| {
            pool.set_owner(used, index);
            used += 1;
            pool.slot(used - 1)
        });
        pool.set_used(used);
        Ok(())
    }

    /// The pool whose unused slots the class hands out next, if it has any left.
    #[inline]
    pub(crate) fn open_pool(&self, class: SizeClass) -> Option<Pool> {
        // SAFETY: `open` follows its pool when that moves, and is cleared when it is freed.
        self.pools
            .open(class)
            .map(|block| unsafe { self.pool(block, class) })
            .filter(|pool| pool.used() < pool.capacity)
    }

    /// Makes an empty pool, the class's open one.
    ///
    /// # Safety
    /// `block` is new, has a pool's size and is tagged as a pool of `class`.
    pub(super) unsafe fn start_pool(&mut self, block: Block, class: SizeClass) -> Pool {
        // SAFETY: the caller's promise.
        let pool = unsafe { self.pool(block, class) };
        pool.set_used(0);
        self.pools.add(block, class);
        self.pools.set_open(class, Some(block));
        pool
    }

    /// Makes sure that the table has a bare entry.
    fn provide_bare_entry(&mut self, effort: Effort) -> Result<(), Shortage> {
        if self.table.has_bare() {
            return Ok(());
        }
        let shortage = match self.open_table_page() {
            Ok(()) => return Ok(()),
            Err(shortage) if effort == Effort::Usual && !matches!(shortage, Shortage::Refused(_)) => {
                return Err(shortage);
            }
            Err(shortage) => shortage,
        };
        let paired = SizeClass::all().find_map(|class| Some((class, self.free_lists.head(class)?)));
        let (class, index) = paired.ok_or(shortage)?;
        self.free_lists.unpair(&mut self.table, class, index);
        Ok(())
    }

    fn open_table_page(&mut self) -> Result<(), Shortage> {
        let row = self.table.vacant_row().ok_or(Error::OutOfHandles)?;
        let block = self.allocate_block(self.geometry.page_bytes(), Role::TablePage(row))?;
        // SAFETY: the block is new, and has a page's size.
        unsafe { self.table.open_page(row, Place::at(block.offset())) };
        Ok(())
    }

    #[cold]
    fn register(&mut self, info: &'static TypeInfo) -> Result<TypeIndex, Shortage> {
        if let Some(known) = self.types.find(info.id) {
            return Ok(known);
        }
        if self.types.len() > Types::LIMIT {
            return Err(Error::TooManyTypes { limit: Types::LIMIT }.into());
        }
        if let Some(capacity) = self.types.next_capacity() {
            let kept = Types::block_bytes(self.types.capacity()) - crate::region::HEADER;
            // SAFETY: the types have that block, and learn at once where their records went.
            unsafe {
                let block = self.regrow_block(self.types.block, Types::block_bytes(capacity), kept)?;
                self.types.rebuild(block, self.region.payload(block), capacity);
            }
        }
        Ok(self.types.add(info))
    }

    /// The bytes of the arena that will read as zero if a claim gets them at its first attempt.
    pub(crate) fn untouched(&self) -> core::ops::Range<usize> {
        let (offsets, base) = (self.arena.untouched(), self.table.base().addr().get());
        base + offsets.start..base + offsets.end
    }
}
