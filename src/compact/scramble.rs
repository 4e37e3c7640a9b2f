//! A test mode that gives every object a new address, and poisons the memory that it leaves.

use super::room::slide_up_from;
use super::{Compaction, Compactor};
use crate::memory::poison;
use crate::reference::Place;
use crate::region::{Block, GRANULE};
use crate::store::Store;

/// The least that moves a block of any alignment to new addresses.
const NUDGE: usize = crate::store::MAX_ALIGN;

impl Compactor {
    pub(crate) fn move_everything(&mut self, store: &mut Store) -> Compaction {
        self.finish_cycle(store);
        self.hopeless = None;
        store.reclaim();
        let mut report = Compaction::default();
        // SAFETY: no cycle is running, and each block is current when its turn comes.
        unsafe { move_blocks(store, &mut report) };
        poison_free_space(store);
        self.fix_all_links(store);
        Compaction { done: true, ..report }
    }
}

/// Moves each block to memory that held no object when this began, as long as there is any.
unsafe fn move_blocks(store: &mut Store, report: &mut Compaction) {
    // SAFETY: a move changes no block but its own, so the next used block stays current.
    unsafe {
        let (first, old_top) = (store.region.first(), store.region.top());
        let mut next = store.region.used_from(first);
        // A hole at the start is what the last call left. Using it keeps the heap from creeping upward.
        let (mut low, low_end) = (first, next.unwrap_or(first));
        while let Some(block) = next.filter(|&block| block < old_top) {
            let (bytes, after) = (store.region.size(block), store.region.after(block));
            next = store.region.used_from(after);
            if store.holds_lent(block) {
                continue;
            }
            if low.offset() + bytes <= low_end.offset() {
                count(store, block, report);
                store.move_block(block, Some(low));
                low = store.region.after(low);
            } else if store.prepare_top(bytes) == Ok(true) {
                count(store, block, report);
                store.move_block(block, None);
            } else if let Some(hole) = store.region.hole_before(block) {
                count(store, block, report);
                store.move_block(block, Some(hole));
                low = low_end;
            } else {
                nudge_up(store, block, old_top, report);
                return;
            }
        }
    }
}

/// For a nearly full heap: slides the blocks from `start` up by what little room there is.
unsafe fn nudge_up(store: &mut Store, start: Block, old_top: Block, report: &mut Compaction) {
    // SAFETY: `start` is current, with no hole before it.
    unsafe {
        let mut run = Compaction::default();
        let blocks = store
            .region
            .blocks_from(start)
            .take_while(|&block| block < old_top && store.role(block).is_some());
        blocks.for_each(|block| count(store, block, &mut run));
        let bytes = store.room_above_top().clamp(GRANULE, NUDGE);
        if slide_up_from(store, start, bytes) == Ok(true) {
            report.count_moves(run.moved_objects, run.moved_bytes);
        }
    }
}

unsafe fn count(store: &Store, block: Block, report: &mut Compaction) {
    // SAFETY: the block is current.
    for index in unsafe { store.objects_in(block) } {
        report.count_moves(1, store.object_bytes(store.table.entry(index)));
    }
}

fn poison_free_space(store: &Store) {
    // SAFETY: the inside of a hole and the committed bytes above the top hold nothing.
    unsafe {
        let holes = store
            .region
            .blocks()
            .filter(|&block| store.role(block).is_none())
            .map(|hole| store.inside_of(hole));
        let touched = store.region.high_water().min(store.region.end() + store.region.untouched_bytes());
        for offsets in
            holes.chain(core::iter::once(store.region.end()..touched)).filter(|offsets| !offsets.is_empty())
        {
            poison::fill(store.address(Place::at(offsets.start)), offsets.len());
        }
    }
}
