//! A test mode that gives every object a new address, and poisons the memory that it leaves.

use super::{Compaction, Compactor};
use crate::region::GRANULE;
use crate::store::{Cargo, Lane, MAX_ALIGN, Store};

impl Compactor {
    pub(crate) fn move_everything(&mut self, store: &mut Store) -> Compaction {
        store.reclaim();
        let mut report = Compaction { done: true, ..Compaction::default() };
        move_blocks(store, &mut report);
        store.poison_free_space();
        self.fix_all_links(store);
        report
    }
}

/// Moves each block to memory that held no object when this began, as long as there is any.
fn move_blocks(store: &mut Store, report: &mut Compaction) {
    store.rewind(Lane::Scout);
    let old_top = store.top();
    // A hole at the start is what the last call left. Using it keeps the heap from creeping upward.
    let all_fit_below =
        store.stop(Lane::Scout).is_some_and(|first| first.gap_bytes() >= old_top - first.offset());
    while let Some(stop) = store.stop(Lane::Scout).filter(|stop| stop.offset() < old_top) {
        let (objects, bytes) = stop.objects();
        if stop.cargo() == Cargo::Pinned {
            stop.pass();
            continue;
        }
        let unmoved = if all_fit_below { Err(stop) } else { stop.move_above_top() };
        match unmoved {
            Ok(()) => {}
            Err(stop) if stop.gap_bytes() > 0 => stop.slide(),
            Err(_) => return nudge_up(store, old_top, report),
        }
        report.count_moves(objects, bytes);
    }
}

/// For a nearly full heap: slides the blocks from the lane on up by what little room there is. The largest
/// alignment is enough to move any block's object.
fn nudge_up(store: &mut Store, old_top: usize, report: &mut Compaction) {
    let mut distances = (GRANULE.ilog2()..=MAX_ALIGN.ilog2()).rev().map(|shift| 1 << shift);
    if let Some(distance) = distances.find(|&distance| store.open_gap(Lane::Scout, distance)) {
        while let Some(stop) = store.stop(Lane::Scout).filter(|stop| stop.offset() < old_top + distance) {
            let (objects, bytes) = stop.objects();
            report.count_moves(objects, bytes);
            stop.pass();
        }
    }
}
