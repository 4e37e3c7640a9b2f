//! The budget's arithmetic. Every figure costs a constant.

use super::Store;
use crate::counts::Counts;
use crate::pools::{Format, Pool};
use crate::region::{GRANULE, block_bytes};
use crate::table::Table;
use crate::types::{TypeInfo, Types};

/// `available` leaves out this part of the budget. While it is free, gathering a byte moves at most so many.
const SLACK_PART: usize = 256;
/// The most that a request needs beside its object, unless the directory or the index of types must grow.
const RESERVE_BYTES: usize = block_bytes(Table::PAGE_BYTES)
    + block_bytes(Types::MOST_RECORD_BYTES)
    + (Pool::FIXED_BYTES + 2 * GRANULE)
    + Counts::RACK_BYTES;

/// The figures that every allocation changes lie apart. Otherwise the compiler adds to two of them as one
/// vector, and each allocation waits for the last one's store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Totals {
    /// The objects that have not been dropped.
    pub(super) objects: usize,
    /// Those that `replace` has left in a row of another type.
    pub(super) lodgers: usize,
    pub(super) guest_bytes: usize,
    /// The sum of the objects' `size_of_val`.
    pub(super) live_bytes: usize,
    /// The table, the types, and the headers of pools.
    pub(super) fixed_bytes: usize,
    /// The size of all blocks once no pool has a dead slot. It leaves out the guests.
    pub(super) packed_bytes: usize,
    /// All the bytes that blocks have ever taken, wrapping.
    pub(super) taken_bytes: usize,
}

impl Totals {
    #[inline(always)]
    pub(super) fn add_objects(&mut self, objects: usize, bytes: usize) {
        self.objects += objects;
        self.live_bytes += bytes;
    }

    #[inline(always)]
    pub(super) fn remove_objects(&mut self, objects: usize, bytes: usize) {
        self.objects -= objects;
        self.live_bytes -= bytes;
    }

    /// Notes that something whose packed size was `before` now has `after`.
    #[inline(always)]
    pub(super) fn repack(&mut self, before: usize, after: usize) {
        self.packed_bytes = self.packed_bytes.wrapping_add(after.wrapping_sub(before));
    }
}

impl Store {
    pub(crate) fn budget(&self) -> usize {
        self.budget
    }

    #[inline]
    pub(crate) fn live_objects(&self) -> usize {
        self.totals.objects
    }

    #[inline]
    pub(crate) fn live_bytes(&self) -> usize {
        self.totals.live_bytes
    }

    /// How many objects of one type there are.
    #[inline]
    pub(crate) fn count(&self, info: &TypeInfo) -> usize {
        self.types.find(info.id).map_or(0, |kind| self.types.get(kind).roster().objects)
    }

    /// What the objects and their bookkeeping would take fully compacted, apart from the counts.
    #[inline]
    pub(crate) fn packed_bytes(&self) -> usize {
        self.totals.packed_bytes
    }

    /// A running sum, which wraps, of the sizes of all the blocks that requests have taken.
    pub(crate) fn taken_bytes(&self) -> usize {
        self.totals.taken_bytes
    }

    /// What the heap occupies now.
    pub(crate) fn used_bytes(&self) -> usize {
        self.region.end() + self.counts.bytes()
    }

    /// The most that the heap has occupied, taking the peaks of the blocks and of the counts together.
    pub(crate) fn peak_used_bytes(&self) -> usize {
        (self.region.high_water() + self.counts.peak_bytes()).min(self.arena.len())
    }

    /// The holes and dead slots: what a full compaction takes off the used bytes when no lease is out.
    #[inline]
    pub(crate) fn reclaimable_bytes(&self) -> usize {
        self.region.top().offset()
            - self.region.first().offset()
            - self.totals.packed_bytes
            - self.totals.guest_bytes
    }

    pub(crate) fn has_guests(&self) -> bool {
        self.totals.guest_bytes > 0
    }

    /// The free bytes, in one piece, once the heap is compacted and every guest is at home.
    #[inline]
    pub(crate) fn spare_bytes(&self) -> usize {
        self.room_above_top() + self.reclaimable_bytes() + self.totals.guest_bytes
    }

    /// The part of the spare bytes that a request gets only if little has to move.
    pub(crate) fn slack_bytes(&self) -> usize {
        self.arena.len() / SLACK_PART
    }

    /// What of the spare bytes any request can count on.
    pub(crate) fn available(&self) -> usize {
        self.spare_bytes().saturating_sub(self.slack_bytes() + self.reserve_bytes())
    }

    /// The most that a request needs now beside its object.
    pub(super) fn reserve_bytes(&self) -> usize {
        let growth = [self.table.next_directory_bytes(), self.types.next_index_bytes()];
        RESERVE_BYTES + growth.into_iter().flatten().map(block_bytes).sum::<usize>()
    }

    /// The memory above the last block that was used once, and could go back to the system.
    pub(crate) fn surplus_bytes(&self) -> usize {
        self.arena.surplus_past(self.region.end()).min(self.room_above_top() / (1 << 20) * (1 << 20))
    }

    /// The table, the types, the counts, the headers of pools and each object's word.
    pub(crate) fn bookkeeping_bytes(&self) -> usize {
        let words = self.totals.objects * Format::WORD_BYTES;
        let all = self.blocks_start() + self.counts.bytes() + self.totals.fixed_bytes + words;
        // An object that waits for its lease to end has no word any more.
        all.min(self.used_bytes() - self.reclaimable_bytes() - self.live_bytes())
    }

    /// How many leases are out.
    #[inline]
    pub(crate) fn leases(&self) -> usize {
        self.counts.leases()
    }

    /// A figure that changes whenever a lease ends.
    pub(crate) fn leases_ended(&self) -> usize {
        self.counts.leases_ended()
    }
}
