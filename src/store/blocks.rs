//! What each block of the region is for, and how blocks are taken from the arena and given back.

use alloc::collections::BTreeMap;
use core::ops::Range;
use core::ptr::NonNull;

use super::{Found, Store};
use crate::error::Error;
use crate::pools::Shape;
use crate::reference::{RowId, SlotId, slots_in};
use crate::region::{Block, GRANULE, HEADER, Region, block_bytes};
use crate::table::Table;
use crate::types::{Kind, TypeInfo};

const BODY: u32 = 1 << 30;
const NUMBER_BITS: u32 = 24;

/// What refers to a used block. It is kept as the block's tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Directory,
    TypeIndex,
    Caps,
    Page(u32),
    Type(Kind),
    Pool(RowId),
    Body(SlotId),
    /// The request in hand. The block holds nothing yet.
    Held,
    /// A body whose slot is free already. It stays where it is until its object is dropped.
    Remains,
}

impl Role {
    #[inline]
    pub(super) fn tag(self) -> u32 {
        let (sort, number) = match self {
            Self::Body(slot) => return BODY | slot.number(),
            Self::Pool(row) => (0, row.number()),
            Self::Page(page) => (1, page),
            Self::Type(kind) => (2, kind.number().into()),
            Self::TypeIndex => (2, 0),
            Self::Directory => (3, 0),
            Self::Held => (4, 0),
            Self::Caps => (5, 0),
            Self::Remains => (6, 0),
        };
        sort << NUMBER_BITS | number
    }

    #[inline]
    fn from_tag(tag: u32) -> Self {
        let number = tag % (1 << NUMBER_BITS);
        match tag >> NUMBER_BITS {
            _ if tag & BODY != 0 => Self::Body(SlotId::numbered(tag & !BODY)),
            0 => Self::Pool(RowId::numbered(number)),
            1 => Self::Page(number),
            2 => Kind::numbered(number as u16).map_or(Self::TypeIndex, Self::Type),
            3 => Self::Directory,
            4 => Self::Held,
            5 => Self::Caps,
            _ => Self::Remains,
        }
    }
}

/// What one stretch of the arena is used for.
pub(crate) enum Extent<'store> {
    Bookkeeping,
    TablePage,
    /// Its slots, and the row that says which hold an object.
    Pool {
        slot_bytes: usize,
        row: RowId,
    },
    Body(Found<&'store Store>),
    /// The body of an object that has been freed and not yet dropped.
    Remains {
        info: &'static TypeInfo,
        bytes: usize,
        is_lent: bool,
    },
    Hole,
    Unused,
    Counts,
}

impl Store {
    /// The whole budget, from its first byte up: the size of each stretch, and its use.
    pub(crate) fn extents(&self) -> impl Iterator<Item = (usize, Extent<'_>)> {
        let remains: BTreeMap<_, _> = self.remains().map(|remains| (remains.block, remains)).collect();
        let blocks = self.region.blocks().map(move |block| {
            // SAFETY: the walk gives current blocks.
            let (bytes, role) = unsafe { (self.region.size(block), self.role(block)) };
            let extent = match role {
                None => Extent::Hole,
                Some(Role::Directory | Role::TypeIndex | Role::Caps | Role::Type(_)) => Extent::Bookkeeping,
                Some(Role::Page(_)) => Extent::TablePage,
                Some(Role::Pool(row)) => {
                    Extent::Pool { slot_bytes: self.row(row).pool().format().slot_bytes(), row }
                }
                Some(Role::Body(slot)) => Extent::Body(self.at(slot).expect("a body's slot is live")),
                Some(Role::Held | Role::Remains) => {
                    let (info, bytes) = self.describe_remains(&remains[&block]);
                    Extent::Remains { info, bytes, is_lent: remains[&block].is_lent }
                }
            };
            (bytes, extent)
        });
        let above = [
            (self.arena.len() - self.used_bytes(), Extent::Unused),
            (self.counts.bytes(), Extent::Counts),
            (self.budget - self.arena.len(), Extent::Unused),
        ];
        core::iter::once((self.blocks_start(), Extent::Bookkeeping)).chain(blocks).chain(above)
    }

    /// The objects that are at home in a row's pool.
    pub(crate) fn residents(&self, row: RowId) -> impl Iterator<Item = Found<&Self>> {
        let live = self.table.row(row).map_or(0, |row| row.live());
        slots_in(live).filter_map(move |slot| self.at(row.slot(slot))).filter(|found| !found.has_body())
    }

    /// The free bytes between the last block and the counts.
    #[inline]
    pub(crate) fn room_above_top(&self) -> usize {
        self.region_ceiling() - self.region.end()
    }

    /// Whether a block of `bytes` can be had at once.
    #[inline]
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        bytes <= self.room_above_top() || self.region.find_hole(bytes).is_some()
    }

    /// As [`Self::has_room_for`], but it also searches the holes of nearly that size, which takes longer.
    pub(crate) fn seek_room_for(&mut self, bytes: usize) -> bool {
        self.has_room_for(bytes) || self.region.promote_close_hole(bytes)
    }

    /// The size of the largest free piece, or within a sixteenth of it.
    pub(crate) fn large_piece(&self) -> usize {
        self.region.largest_hole(1).max(self.room_above_top())
    }

    /// The bytes of an array that fits about the largest free piece, with a new pool.
    pub(crate) fn largest_array(&self) -> usize {
        const MOST_HOLES_SEEN: usize = 32;
        self.region.largest_hole(MOST_HOLES_SEEN).max(self.room_above_top()).saturating_sub(4 * GRANULE)
    }

    /// How far the committed bytes reach from the arena's front.
    pub(crate) fn committed_front(&self) -> usize {
        self.arena.committed_front()
    }

    /// Gives about `most` of the bytes above the last block back to the system. Returns how many.
    pub(crate) fn return_pages(&mut self, most: usize) -> usize {
        let unused = self.region.end()..self.arena.len() - self.counts.bytes();
        let returned = self.arena.decommit_some(unused, most);
        self.update_region_limit();
        returned
    }

    /// Call after a cycle that discarded no hole. `is_stalled` says whether the program expects a pause.
    pub(crate) fn ask_for_huge_pages(&mut self, is_stalled: bool) {
        self.arena.ask_for_huge_pages(if is_stalled { self.region.end() } else { 0 });
    }

    /// The offset of the first block's header.
    pub(super) fn blocks_start(&self) -> usize {
        self.region.first().offset() - HEADER
    }

    /// `None` for a hole.
    ///
    /// # Safety
    /// `block` is current.
    #[inline]
    pub(super) unsafe fn role(&self, block: Block) -> Option<Role> {
        // SAFETY: the caller's promise.
        unsafe { self.region.tag(block) }.map(Role::from_tag)
    }

    /// A new block, if one can be had without moving anything. The caller accounts for it.
    #[inline]
    pub(super) fn take_block(&mut self, bytes: usize, role: Role) -> Result<Option<Block>, Error> {
        let block = match self.region.allocate(bytes, role.tag()) {
            None if self.prepare_top(bytes)? => self.region.extend(bytes, role.tag()),
            block => block,
        };
        self.totals.taken_bytes = self.totals.taken_bytes.wrapping_add(block.map_or(0, |_| bytes));
        Ok(block)
    }

    /// Moves the pages of a large table above the last block, as far as there is room.
    ///
    /// Every access reads a row. Pages that are strewn over the heap each take an entry of the processor's
    /// cache of addresses, while those side by side share a few.
    pub(crate) fn gather_table(&mut self) {
        const LEAST_PAGES: u32 = 256;
        let (bytes, pages) = (block_bytes(Table::PAGE_BYTES), self.table.page_count());
        for page in (0..pages).filter(|_| pages >= LEAST_PAGES) {
            let Some(old) = self.table.page(page) else { continue };
            let has_room = self.prepare_top(bytes).is_ok_and(|has_room| has_room);
            let Some(block) = has_room.then(|| self.region.extend(bytes, Role::Page(page).tag())).flatten()
            else {
                return;
            };
            // SAFETY: TAGGED: the directory names the new block before the old one is freed.
            unsafe {
                self.region.payload(block).copy_from_nonoverlapping(old, Table::PAGE_BYTES);
                self.table.page_moved(page, self.region.payload(block));
                self.free_block(self.region.block_at(old));
            }
        }
    }

    /// Lets the region use `bytes` more above its last block, if there are so many.
    #[inline]
    pub(super) fn prepare_top(&mut self, bytes: usize) -> Result<bool, Error> {
        if bytes > self.room_above_top() {
            return Ok(false);
        }
        if bytes > self.region.untouched_bytes() {
            self.arena.commit_front(self.region.end() + bytes)?;
            self.update_region_limit();
        }
        Ok(true)
    }

    /// # Safety
    /// `block` is used, and nothing refers to it any more.
    #[inline]
    pub(super) unsafe fn free_block(&mut self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe {
            self.step_lanes_past(block);
            self.region.free(block);
        }
    }

    /// # Safety
    /// As for [`Self::free_block`], for a body of this `shape`.
    #[inline]
    pub(super) unsafe fn free_body(&mut self, block: Block, shape: Shape) {
        // SAFETY: the caller's promise.
        let bytes = unsafe { self.region.size(block) };
        *if shape.is_guest() { &mut self.totals.guest_bytes } else { &mut self.totals.packed_bytes } -= bytes;
        // SAFETY: as above.
        unsafe { self.free_block(block) };
    }

    /// # Safety
    /// As for [`Self::free_block`], for the block of the table or the types at `memory`.
    pub(super) unsafe fn free_bookkeeping(&mut self, memory: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            let block = self.region.block_at(memory);
            self.totals.packed_bytes -= self.region.size(block);
            self.totals.fixed_bytes -= self.region.size(block);
            self.free_block(block);
        }
    }

    /// The offsets of a hole that the region does not use.
    ///
    /// # Safety
    /// `hole` is current.
    pub(super) unsafe fn inside_of(&self, hole: Block) -> Range<usize> {
        // SAFETY: the caller's promise.
        hole.offset() + 4..unsafe { self.region.after(hole) }.offset() - HEADER - 4
    }

    #[inline]
    pub(super) fn update_region_limit(&mut self) {
        // SAFETY: those bytes are committed and hold no count, and neither bound falls below the last block.
        unsafe {
            self.region
                .set_limit(self.arena.committed_front().min(self.region_ceiling()).max(self.region.end()))
        }
    }

    /// The end of the last block that could fit below the counts.
    #[inline]
    fn region_ceiling(&self) -> usize {
        self.region_ceiling_below(self.counts.bytes())
    }

    /// The same if the counts took `counts_bytes`, which are fewer than the arena has.
    #[inline]
    pub(super) fn region_ceiling_below(&self, counts_bytes: usize) -> usize {
        let end = (self.arena.len() - counts_bytes).min(Region::MAX_END);
        (end + HEADER) / GRANULE * GRANULE - HEADER
    }
}
