//! Gathers free bytes where a request wants them.
//!
//! The search goes on from where the last one stopped, round and round the heap. It moves each block into
//! another hole if one fits, and otherwise slides it down, so the hole in front of it keeps growing.

use core::ops::Range;

use super::slide::price_of_move;
use crate::region::GRANULE;
use crate::step::VISIT;
use crate::store::{Cargo, Lane, Plea, Stop, Store, Want};

/// A block this many times the wanted hole is dearer to move than it is to start a new hole behind it.
const DEAR_BLOCK: usize = 4;
const CHEAP_BYTES: usize = 64 << 10;
/// After passing over this many dear blocks, there is probably nothing cheaper.
const MOST_PASSED_OVER: usize = 8;
/// Finding the last block takes a walk, so room is made there for this part of the used bytes at once.
const TOP_PART: usize = 1024;

pub(super) struct Search<'store> {
    store: &'store mut Store,
    effort: Effort,
}

struct Effort {
    limit: usize,
    work: usize,
    moved_bytes: usize,
    /// If not, only guests and blocks without objects move.
    moves_objects: bool,
}

impl Effort {
    fn can_pay(&self, work: usize) -> bool {
        self.work.saturating_add(work) <= self.limit
    }

    fn pass(&mut self, stop: Stop<'_>) {
        self.work += VISIT;
        stop.pass();
    }

    /// Gets a block out of the way, if that is allowed: to a hole that is `accepted`, or else down.
    fn shift(&mut self, stop: Stop<'_>, is_accepted: impl Fn(usize) -> bool) {
        let price = price_of_move(&stop);
        let may_move = self.moves_objects || stop.objects().0 == 0 || stop.cargo() == Cargo::Guest;
        if stop.cargo() == Cargo::Pinned || !may_move || !self.can_pay(price) {
            return self.pass(stop);
        }
        let (bytes, mut has_moved) = (stop.packed_bytes(), true);
        if stop.cargo() == Cargo::Guest {
            stop.send_home();
        } else if let Err(stop) = stop.move_to_hole(is_accepted) {
            has_moved = stop.gap_bytes() > 0 || stop.packed_bytes() < stop.bytes();
            stop.slide();
        }
        self.work += VISIT + if has_moved { price } else { 0 };
        self.moved_bytes += if has_moved { bytes } else { 0 };
    }
}

impl<'store> Search<'store> {
    pub(super) fn new(store: &'store mut Store, limit: usize, moves_objects: bool) -> Self {
        Self { store, effort: Effort { limit, work: 0, moved_bytes: 0, moves_objects } }
    }

    /// The work that it has done, and the bytes that it has moved.
    pub(super) fn cost(&self) -> (usize, usize) {
        (self.effort.work, self.effort.moved_bytes)
    }

    /// Makes the request worth another try. The error is how much must be freed before another search is.
    pub(super) fn serve(&mut self, plea: &mut Plea) -> Result<(), usize> {
        match plea.want {
            Want::Hole => self.open_hole(plea.bytes),
            Want::Top => self.lower_top(plea.bytes).then_some(()).ok_or(plea.bytes),
            Want::Growth { has } => self.enlarge(plea, has),
        }
    }

    /// Slides every block that may move down, as far as the limit goes.
    pub(super) fn slide_all(&mut self) {
        self.store.rewind(Lane::Rover);
        while let Some(stop) = self.store.stop(Lane::Rover).filter(|_| self.effort.can_pay(VISIT)) {
            self.effort.shift(stop, |_| false);
        }
    }

    fn open_hole(&mut self, bytes: usize) -> Result<(), usize> {
        let is_cut_up = self.store.leases() > 0 && self.effort.moves_objects;
        if bytes > self.store.spare_bytes() {
            return Err(bytes - self.store.spare_bytes());
        }
        if is_cut_up && bytes >= self.store.slack_bytes() && self.best_stretch(bytes).is_none() {
            return Err(usize::MAX);
        }
        if self.rove(bytes, |store| store.has_room_for(bytes)) || (is_cut_up && self.clear_a_stretch(bytes)) {
            return Ok(());
        }
        Err(bytes.saturating_sub(self.store.large_piece()).max(bytes / 16))
    }

    /// Goes on until the store `is_served`, the limit is spent, or a whole lap has left nothing out.
    fn rove(&mut self, bytes: usize, is_served: impl Fn(&Store) -> bool) -> bool {
        let (mut passed_over, mut is_whole_lap) = (0, false);
        // Where most of the heap has to move anyway, sliding moves each block once and keeps their order.
        let fills_holes = bytes <= self.store.used_bytes() / 4 || self.store.leases() > 0;
        while !is_served(self.store) {
            match self.store.stop(Lane::Rover) {
                _ if !self.effort.can_pay(VISIT) => return false,
                None if is_whole_lap => return false,
                None => {
                    self.store.rewind(Lane::Rover);
                    is_whole_lap = true;
                }
                Some(stop)
                    if stop.bytes() / DEAR_BLOCK > bytes.max(CHEAP_BYTES / DEAR_BLOCK)
                        && passed_over < MOST_PASSED_OVER =>
                {
                    if stop.gap_bytes() > 0 {
                        (passed_over, is_whole_lap) = (passed_over + 1, false);
                    }
                    self.effort.pass(stop);
                }
                Some(stop) => self.effort.shift(stop, |_| fills_holes),
            }
        }
        true
    }

    /// Of the stretches between pinned blocks that are long enough, the offsets of the one with most free bytes.
    fn best_stretch(&mut self, bytes: usize) -> Option<Range<usize>> {
        self.store.rewind(Lane::Scout);
        let (mut best, mut start, mut free) = (None, None, 0);
        let mut consider = |stretch: Range<usize>, free: usize| {
            if stretch.len() >= bytes && best.as_ref().is_none_or(|&(_, most)| free > most) {
                best = Some((stretch, free));
            }
        };
        while let Some(stop) = self.store.stop(Lane::Scout).filter(|_| self.effort.can_pay(VISIT)) {
            let first = *start.get_or_insert(stop.offset() - stop.gap_bytes());
            free += stop.gap_bytes();
            if stop.cargo() == Cargo::Pinned {
                consider(first..stop.offset(), core::mem::take(&mut free));
                start = Some(stop.offset() + stop.bytes());
            }
            self.effort.pass(stop);
        }
        let (top, room) = (self.store.top(), self.store.room_above_top());
        consider(start.unwrap_or(top)..top + room, free + room);
        best.map(|(stretch, _)| stretch)
    }

    /// Moves the blocks of one stretch between pinned blocks to the others.
    fn clear_a_stretch(&mut self, bytes: usize) -> bool {
        let Some(stretch) = self.best_stretch(bytes) else { return false };
        let top_is_outside = self.store.top() > stretch.end;
        self.store.approach(Lane::Scout, stretch.start);
        while !self.store.has_room_for(bytes) && self.effort.can_pay(VISIT) {
            let Some(stop) = self.store.stop(Lane::Scout).filter(|stop| stop.offset() < stretch.end) else {
                break;
            };
            let (price, moved) = (price_of_move(&stop), stop.packed_bytes());
            if stop.offset() < stretch.start {
                self.effort.pass(stop);
            } else if let Err(stop) = if top_is_outside { stop.move_above_top() } else { Err(stop) } {
                self.effort.shift(stop, |hole| !stretch.contains(&hole));
            } else {
                self.effort.work += VISIT + price;
                self.effort.moved_bytes += moved;
            }
        }
        self.store.has_room_for(bytes)
    }

    /// Moves the last blocks into holes further down, or else slides holes up to them.
    fn lower_top(&mut self, bytes: usize) -> bool {
        let wanted = (self.store.used_bytes() / TOP_PART).min(self.store.spare_bytes() / 4).max(bytes);
        let floor = self.store.top().saturating_sub(wanted);
        self.store.approach(Lane::Scout, floor);
        while let Some(stop) = self.store.stop(Lane::Scout).filter(|_| self.effort.can_pay(VISIT)) {
            match stop.offset() + stop.bytes() <= floor {
                true => self.effort.pass(stop),
                false => self.effort.shift(stop, |hole| hole < floor),
            }
        }
        let is_served = |store: &Store| store.room_above_top() >= bytes;
        if !is_served(self.store) {
            self.store.approach(Lane::Rover, floor);
        }
        self.rove(usize::MAX, is_served)
    }

    /// Finds a hole for the whole block, if that is a small part of the free bytes, or else opens one after it.
    fn enlarge(&mut self, plea: &mut Plea, has: usize) -> Result<(), usize> {
        let spare = self.store.spare_bytes();
        let more = plea.bytes.saturating_sub(has).min(spare / GRANULE * GRANULE);
        // Either of the first two searches can move the block, which only another attempt finds again.
        if !core::mem::replace(&mut plea.has_closed_all_holes, true) {
            if plea.bytes <= spare / 2 || !self.effort.moves_objects {
                plea.has_closed_all_holes = self.open_hole(plea.bytes).is_err();
            } else if self.open_hole_after(more) {
                plea.has_closed_all_holes = false;
            } else if self.effort.can_pay(self.store.used_bytes()) {
                self.slide_all();
            }
            return Ok(());
        }
        let may_fit_elsewhere = (spare / 2 + 1..=spare).contains(&plea.bytes);
        let is_served = (self.effort.moves_objects && self.open_hole_after(more))
            || (may_fit_elsewhere && self.open_hole(plea.bytes).is_ok());
        is_served.then_some(()).ok_or(more.max(GRANULE))
    }

    /// Gathers `bytes` above the growing block, and slides the blocks in between up into them. If a lease is
    /// in the way, it does that with what there is, and returns false.
    fn open_hole_after(&mut self, bytes: usize) -> bool {
        let step_past_growing = |store: &mut Store| {
            store.follow(Lane::Scout, Lane::Growing);
            let growing = store.stop(Lane::Scout)?;
            let end = growing.offset() + growing.bytes();
            growing.pass();
            Some(end)
        };
        let Some(start) = step_past_growing(self.store) else { return false };
        let (end, gathered) = loop {
            let (top, room, leases) = (self.store.top(), self.store.room_above_top(), self.store.leases());
            match self.store.stop(Lane::Scout) {
                None if room >= bytes || leases > 0 => break (top, room.min(bytes)),
                Some(stop) if stop.gap_bytes() >= bytes || stop.cargo() == Cargo::Pinned => {
                    break (stop.offset() - stop.gap_bytes(), stop.gap_bytes().min(bytes));
                }
                Some(stop) if self.effort.can_pay(VISIT + price_of_move(&stop)) => {
                    self.effort.shift(stop, |_| false)
                }
                _ => return false,
            }
        };
        let between = end - start;
        if between > 0 && gathered > 0 {
            step_past_growing(self.store);
            if !self.effort.can_pay(between) || !self.store.open_gap(Lane::Scout, gathered) {
                return false;
            }
            self.effort.work += between;
            self.effort.moved_bytes += between;
        }
        gathered == bytes
    }
}
