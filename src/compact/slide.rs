//! What a cycle does with one block: slides it down, or leaves it and notes the hole that this strands.

use super::Compaction;
use crate::step::{Admission, BLOCK_LOOKUP, Meter, PICK, RETURNED_PER_BYTE};
use crate::store::{Cargo, Lane, Stop, Store};

/// How many of the largest holes are tried, to fill those left in front of blocks that had to stay.
const BACKFILL_CANDIDATES: usize = 8;
/// A hole that has to stay gives its pages back to the system if it is at least this large.
const MIN_DISCARD: usize = 64 << 10;

/// An array larger than this is not slid by less than this part of its size. Only a request does that.
const HUGE_BYTES: usize = 16 << 20;
const LEAST_SLIDE_PART: usize = 4096;

/// The holes that a cycle has had to leave behind it, and why.
#[derive(Clone, Copy, Default)]
pub(super) struct Stranded {
    /// The size of those holes.
    pub(super) bytes: usize,
    /// How many leases had ended when it first met one that was out.
    pub(super) leases_ended: Option<usize>,
    /// The price of the cheapest block that was too large for its step.
    pub(super) smallest_skipped: Option<usize>,
    /// The offset up to which their pages have been given back. Zero if none has.
    pub(super) discarded_to: usize,
    /// The step in hand moves blocks to any hole, and slides only those that fit none.
    pub(super) fills_holes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(super) enum Progress {
    Made,
    /// The limit ran out before the next piece of work.
    Paused,
}

impl Stranded {
    /// Deals with the block at the cycle's lane.
    #[inline]
    pub(super) fn move_or_leave(
        &mut self,
        store: &mut Store,
        meter: &mut Meter,
        report: &mut Compaction,
    ) -> Progress {
        let leases_ended = store.leases_ended();
        let Some(stop) = store.stop(Lane::Cycle) else { return Progress::Made };
        let (objects, object_bytes) = stop.objects();
        let is_in_place = stop.gap_bytes() == 0 && stop.packed_bytes() == stop.bytes();
        let price = price_of_move(&stop);
        meter.spend(BLOCK_LOOKUP);
        if stop.cargo() == Cargo::Pinned {
            self.leases_ended.get_or_insert(leases_ended);
            return self.leave(stop, meter);
        }
        if price > HUGE_BYTES && stop.gap_bytes() < price / LEAST_SLIDE_PART {
            return self.leave(stop, meter);
        }
        if is_in_place && !self.fills_holes && self.bytes < stop.packed_bytes() {
            // The block has nowhere to go, so this copies nothing and needs no admission.
            stop.slide();
            meter.mark_progress();
            return Progress::Made;
        }
        match meter.admit(price, stop.cargo() == Cargo::Shared) {
            Admission::NextStep => return Progress::Paused,
            Admission::Never if is_in_place => stop.pass(),
            Admission::Never => {
                let progress = self.leave(stop, meter);
                if progress == Progress::Made {
                    self.smallest_skipped = Some(self.smallest_skipped.unwrap_or(price).min(price));
                    report.count_skips(objects, object_bytes);
                }
                return progress;
            }
            Admission::Now => {
                let has_moved = match self.fill_a_hole(stop) {
                    Ok(()) => true,
                    Err(stop) => {
                        stop.slide();
                        !is_in_place
                    }
                };
                if has_moved {
                    report.count_moves(objects, object_bytes);
                    meter.spend(price);
                }
            }
        }
        meter.mark_progress();
        Progress::Made
    }

    /// Moves a block into a hole that the cycle has left behind, or into any if it `fills_holes`. Hands the
    /// block back if none fits.
    #[inline]
    fn fill_a_hole<'store>(&mut self, stop: Stop<'store>) -> Result<(), Stop<'store>> {
        if self.fills_holes {
            return stop.move_to_hole(|_| true);
        }
        let (offset, bytes) = (stop.offset(), stop.packed_bytes());
        if self.bytes < bytes {
            return Err(stop);
        }
        stop.move_to_large_hole(BACKFILL_CANDIDATES, |hole| hole < offset)?;
        self.bytes -= bytes;
        Ok(())
    }

    /// Leaves a block where it is, and gives the system the pages of the hole before it.
    fn leave(&mut self, mut stop: Stop<'_>, meter: &mut Meter) -> Progress {
        let inside = stop.inside_of_gap();
        let mut start = inside.start.max(self.discarded_to);
        while start < inside.end && inside.len() >= MIN_DISCARD {
            let piece = meter.allowance(1).saturating_mul(RETURNED_PER_BYTE).max(MIN_DISCARD);
            let end = (start.saturating_add(piece) / MIN_DISCARD * MIN_DISCARD).min(inside.end);
            stop.discard(start..end);
            meter.spend((end - start) / RETURNED_PER_BYTE);
            (start, self.discarded_to) = (end, end);
            if meter.is_spent() && start < inside.end {
                return Progress::Paused;
            }
        }
        self.bytes += stop.gap_bytes();
        stop.pass();
        meter.mark_progress();
        Progress::Made
    }
}

/// The price of moving a block.
#[inline]
pub(super) fn price_of_move(stop: &Stop<'_>) -> usize {
    let (objects, object_bytes) = stop.objects();
    match stop.cargo() {
        Cargo::Shared if stop.packed_bytes() < stop.bytes() => stop.bytes() + objects * PICK,
        Cargo::Shared => stop.bytes(),
        _ => object_bytes,
    }
}
