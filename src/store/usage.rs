//! The budget's arithmetic. Every figure costs a constant.

use super::types::Types;
use super::{SizeClass, Store};
use crate::region::HEADER;

/// What the used bytes are used for, apart from the objects themselves.
pub(crate) struct Overheads {
    pub(crate) padding: usize,
    pub(crate) holes: usize,
}

impl Store {
    #[inline]
    pub(crate) fn live_objects(&self) -> usize {
        self.free_lists.total_live() + self.block_objects
    }

    #[inline]
    pub(crate) fn live_bytes(&self) -> usize {
        self.live_bytes
    }

    /// What the heap occupies now.
    pub(crate) fn used_bytes(&self) -> usize {
        self.region.end() + self.counts.bytes() - self.geometry.idle_bytes(self.table.row_count())
    }

    /// The most that the heap has occupied, taking the peaks of the blocks and of the counts together.
    pub(crate) fn peak_used_bytes(&self) -> usize {
        let peak = self.region.high_water() + self.counts.peak_bytes;
        peak.min(self.geometry.arena_bytes) - self.geometry.idle_bytes(self.table.row_count())
    }

    /// How many pools a class has once they are packed.
    #[inline]
    pub(super) fn packed_pools(&self, class: SizeClass) -> usize {
        match self.free_lists.live(class) as u32 {
            0 => 0,
            live => live.div_ceil(self.pools.slots_per_pool(class) as u32) as usize,
        }
    }

    /// What a full compaction takes off the used bytes when no lease is out. It is exact.
    pub(crate) fn reclaimable_bytes(&self) -> usize {
        let pools: usize = SizeClass::all().map(|class| self.packed_pools(class)).sum();
        let packed_blocks = pools * self.geometry.pool_bytes
            + self.table.occupied_rows() * self.geometry.page_bytes()
            + Types::block_bytes(self.types.capacity())
            + self.object_block_bytes;
        let blocks = self.region.top().offset() - self.region.first().offset();
        blocks - packed_blocks + (self.counts.bytes() - self.counts.needed_bytes())
    }

    /// The table's pages that have no live entry.
    pub(crate) fn empty_page_bytes(&self) -> usize {
        self.table.empty_pages() * self.geometry.page_bytes()
    }

    /// The free bytes, in one piece, after a full compaction with no lease out.
    pub(crate) fn spare_bytes(&self) -> usize {
        self.room_above_top() + self.reclaimable_bytes()
    }

    /// The memory above the last block that was used once, and could go back to the system.
    pub(crate) fn surplus_bytes(&self) -> usize {
        self.arena.surplus_past(self.region.end()).min(self.room_above_top() / (1 << 20) * (1 << 20))
    }

    /// What of `spare` bytes a request can count on, after any page, pool or type that it needs.
    pub(crate) fn available_of(&self, spare: usize) -> usize {
        let for_type = self.types.next_capacity().map_or(0, Types::block_bytes);
        let for_pool_or_count = self.geometry.pool_bytes.max(self.counts.page_bytes());
        spare.saturating_sub(self.geometry.page_bytes() + for_pool_or_count + for_type)
    }

    pub(crate) fn overheads(&self) -> Overheads {
        let (mut held, mut holes) =
            (self.object_block_bytes - self.block_objects * HEADER, self.region.hole_bytes());
        for class in SizeClass::all().filter(|&class| self.pools.count(class) > 0) {
            let live = self.free_lists.live(class);
            held += live * class.bytes();
            holes += (self.pools.count(class) * self.pools.slots_per_pool(class) - live) * class.bytes();
        }
        Overheads { padding: held - self.live_bytes, holes }
    }

    /// The bytes at the arena's end that hold counts.
    pub(crate) fn count_bytes(&self) -> usize {
        self.counts.bytes()
    }
}
