//! Moves whole blocks, and gives memory back to the system.
//!
//! An `unsafe fn` here needs a current used block with nothing lent in it. A pool must have no orphans.

use core::ops::Range;

use super::{Housing, Pool, Role, SizeClass, Store};
use crate::memory::poison;
use crate::reference::Place;
use crate::region::{Block, HEADER};

impl Store {
    /// Starts a cycle of compaction at the first block, or takes the running one back there.
    pub(crate) fn rewind_cursor(&mut self) {
        if self.cursor.is_none() {
            self.free_lists.abandon();
        }
        // SAFETY: the first block is a current one.
        self.cursor = unsafe { self.region.used_from(self.region.first()) };
    }

    /// The used block that the running cycle visits next.
    #[inline]
    pub(crate) fn cursor(&self) -> Option<Block> {
        self.cursor
    }

    /// # Safety
    /// Every pool that was there when the cycle began has been visited (CURSOR).
    pub(crate) unsafe fn drop_cursor(&mut self) {
        self.cursor = None;
    }

    /// How much of a block's payload a move has to copy.
    pub(crate) unsafe fn bytes_to_move(&self, block: Block) -> usize {
        // SAFETY: the block is a current one.
        match unsafe { self.role(block) } {
            Some(Role::Object(index)) => {
                let entry = self.table.entry(index);
                entry.place.offset() - block.offset() + self.object_bytes(entry)
            }
            // SAFETY: as above.
            _ => unsafe { self.region.size(block) - HEADER },
        }
    }

    /// Moves a block to the start of `hole`, which lies right before it or has room for it. Without a
    /// hole it goes above the top, where the room has been prepared.
    pub(crate) unsafe fn move_block(&mut self, block: Block, hole: Option<Block>) {
        // SAFETY: the caller's promise; `arrive` restores the invariants of whoever uses the block.
        unsafe {
            let (size, kept) = (self.region.size(block), self.bytes_to_move(block));
            let tag = self.role(block).expect("the block is used").tag();
            self.depart(block);
            let moved = if let Some(hole) = hole.filter(|&hole| self.region.after(hole) == block) {
                self.region.slide_down(block, hole, kept);
                hole
            } else {
                let moved = hole
                    .map(|hole| self.region.carve(hole, size, tag))
                    .or_else(|| self.region.extend(size, tag));
                let moved = moved.expect("the room was prepared");
                poison::occupy(self.region.payload(block).as_ptr(), kept);
                self.region.payload(block).copy_to_nonoverlapping(self.region.payload(moved), kept);
                self.region.free(block);
                moved
            };
            self.arrive(block, moved);
        }
    }

    /// Moves the used blocks of `run` up by `bytes`, which leaves a hole at its start.
    ///
    /// # Safety
    /// No cycle is running and no hole lies before the run. It ends at a hole, or at the prepared top, with
    /// room for `bytes`.
    pub(crate) unsafe fn slide_run_up(&mut self, run: Range<Block>, bytes: usize) {
        let shifted = |block: Block| Block::at(block.offset() + bytes);
        // SAFETY: the caller's promise. The table and the types arrive first, since the rest need them.
        unsafe {
            self.for_each_block(run.clone(), |store, block| {
                // An entry that has arrived can have the old place of a slot in a later pool.
                if let Some(Role::Pool(class)) = store.role(block) {
                    store.pool(block, class).disown_idle_slots(&store.table);
                }
                store.depart(block);
            });
            self.region.slide_up(run.start, run.end, bytes);
            for bookkeeping in [true, false] {
                self.for_each_block(shifted(run.start)..shifted(run.end), |store, block| {
                    if matches!(store.role(block), Some(Role::TablePage(_) | Role::Types)) == bookkeeping {
                        store.arrive(Block::at(block.offset() - bytes), block);
                    }
                });
            }
        }
    }

    unsafe fn for_each_block(&mut self, run: Range<Block>, mut act: impl FnMut(&mut Self, Block)) {
        let mut block = run.start;
        while block < run.end {
            act(self, block);
            // SAFETY: the run is made of current blocks, and `act` resizes none.
            block = unsafe { self.region.after(block) };
        }
    }

    unsafe fn depart(&mut self, block: Block) {
        // SAFETY: the block is a current one.
        unsafe {
            self.step_cursor_past(block);
            if let Some(Role::Pool(class)) = self.role(block) {
                self.pools.remove(block, class);
            }
        }
    }

    /// Tells the user of the block that was `from` that its payload has been copied to `to`.
    unsafe fn arrive(&mut self, from: Block, to: Block) {
        // SAFETY: the tag says whose payload this is, and that payload is whole.
        unsafe {
            match self.role(to).expect("the block is used") {
                Role::TablePage(row) => self.table.move_page(row, Place::at(to.offset())),
                Role::Types => self.types.rebuild(to, self.region.payload(to), self.types.capacity()),
                Role::Pool(class) => {
                    self.arrive_pool(self.pool(from, class).slot(0), from, self.pool(to, class))
                }
                Role::Object(index) => {
                    let entry = self.table.entry_mut(index);
                    let offset = entry.place.offset() - from.offset();
                    entry.place = Place::at(to.offset() + offset);
                    let entry = *entry;
                    if entry.housing() == Housing::PrefixedBlock {
                        let (prefix, bytes) = (self.prefix(&entry), self.object_bytes(&entry));
                        self.realign(index, to, offset, (Some(prefix.align.into()), prefix.len, bytes));
                    }
                }
            }
        }
    }

    unsafe fn arrive_pool(&mut self, old_first_slot: Place, from: Block, pool: Pool) {
        let (class, used): (SizeClass, usize) = (pool.class, pool.used());
        let copied_to = Place::at(pool.block.offset() + (old_first_slot.offset() - from.offset()));
        if copied_to != pool.slot(0) {
            // SAFETY: the pool has room for its slots after any padding.
            unsafe { self.address(copied_to).copy_to(self.address(pool.slot(0)), used * class.bytes()) };
        }
        // An idle slot may name an entry that holds another slot here. Going the way that the pool went,
        // backwards, no entry's new place can be taken for the old place of a later slot.
        let moved_down = pool.block < from;
        for number in (0..used).map(|step| if moved_down { step } else { used - 1 - step }) {
            let entry = self.table.entry_mut(pool.owner(number));
            if entry.place.offset() == old_first_slot.offset() + number * class.bytes() {
                entry.place = pool.slot(number);
            }
        }
        self.pools.add(pool.block, class);
        if self.pools.open(class) == Some(from) {
            self.pools.set_open(class, Some(pool.block));
        }
    }

    /// Gives back about `most` of the bytes between the last block and the count pages. Returns how many.
    pub(crate) fn return_pages(&mut self, most: usize) -> usize {
        let unused = self.region.end()..self.geometry.arena_bytes - self.counts.bytes();
        let returned = self.arena.decommit_some(unused, most);
        self.update_region_limit();
        returned
    }

    pub(crate) fn committed_front(&self) -> usize {
        self.arena.committed_front()
    }

    /// The offsets in a hole that hold no bookkeeping.
    ///
    /// # Safety
    /// `hole` is a current hole.
    pub(crate) unsafe fn inside_of(&self, hole: Block) -> Range<usize> {
        // SAFETY: the caller's promise.
        hole.offset() + HEADER..unsafe { self.region.after(hole) }.offset() - 2 * HEADER
    }

    /// # Safety
    /// `offsets` is part of [`Self::inside_of`] a hole.
    pub(crate) unsafe fn discard(&mut self, offsets: Range<usize>) {
        self.arena.discard(offsets);
    }

    /// Call once no hole has discarded pages.
    pub(crate) fn resume_huge_pages(&mut self) {
        self.arena.suspend_huge_pages(false);
    }
}
