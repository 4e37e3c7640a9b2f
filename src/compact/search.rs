//! Gathers free bytes where a request wants them.
//!
//! The search goes on from where the last one stopped, round and round the heap. It moves each block into
//! another hole if one fits, and otherwise slides it down, so the hole in front of it keeps growing.
//! Pinned blocks cut the heap into *stretches*, and it leaves out those that are too short for the request.

use core::ops::Range;

use super::slide::price_of_move;
use crate::region::GRANULE;
use crate::step::BLOCK_LOOKUP;
use crate::store::{Cargo, Lane, Plea, Stop, Store, Want};

/// A block this many times the wanted hole is dearer to move than it is to start a new hole behind it.
const DEAR_BLOCK: usize = 4;
/// A block of up to about this size is never too dear.
const CHEAP_BYTES: usize = 64 << 10;
/// After passing over this many dear blocks, there is probably nothing cheaper.
const MOST_PASSED_OVER: usize = 8;
/// Finding the last block takes a walk, so room is made there for this part of the used bytes at once.
const TOP_PART: usize = 1024;
/// Sliding blocks up costs the same however far they go, so they go by this part of their size if they can.
const LIFT_PART: usize = 64;
/// What a search for room above the last block asks for, since no hole serves it.
const AT_THE_TOP: usize = usize::MAX;

pub(super) struct Search<'store> {
    store: &'store mut Store,
    effort: Effort,
}

/// What a search may spend and has spent, priced as a step's work is.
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
        self.work += BLOCK_LOOKUP;
        stop.pass();
    }

    /// Gets a block out of the way, if that is allowed: to a hole whose offset `is_accepted`, or else down.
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
        self.work += BLOCK_LOOKUP;
        if has_moved {
            self.count_move(price, bytes);
        }
    }

    fn count_move(&mut self, price: usize, bytes: usize) {
        self.work += price;
        self.moved_bytes += bytes;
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

    /// Moves blocks until the request is worth another try. If that fails, the error is how many bytes must be
    /// freed before another search could do better.
    pub(super) fn serve(&mut self, plea: &mut Plea) -> Result<(), usize> {
        match plea.want {
            Want::Hole => self.open_hole(plea.bytes),
            Want::Top => self.lower_top(plea.bytes),
            Want::Growth { .. } => self.enlarge(plea),
        }
    }

    /// Slides every block that may move down, as far as the limit goes.
    pub(super) fn slide_all(&mut self) {
        self.slide_as_far_as(usize::MAX);
    }

    /// As [`Self::slide_all`], but it ends with the block at `offset`.
    fn slide_as_far_as(&mut self, offset: usize) {
        self.store.rewind(Lane::Rover);
        while self.effort.can_pay(BLOCK_LOOKUP)
            && let Some(stop) = self.store.stop(Lane::Rover).filter(|stop| stop.offset() <= offset)
        {
            self.effort.shift(stop, |_| false);
        }
    }

    /// Gathers `bytes` in one piece, anywhere. The error is as for [`Self::serve`].
    fn open_hole(&mut self, bytes: usize) -> Result<(), usize> {
        let is_cut_up = self.store.leases() > 0 && self.effort.moves_objects;
        if bytes > self.store.spare_bytes() {
            return Err(bytes - self.store.spare_bytes());
        }
        if self.rove(bytes, |store| store.has_room_for(bytes)) {
            return Ok(());
        }
        if is_cut_up && let Some(stretch) = self.best_stretch(bytes) {
            if self.clear(stretch.clone(), bytes) {
                return Ok(());
            }
            // The blocks that are left may fit into the other stretches once each of those has one hole.
            self.slide_all();
            if self.clear(stretch, bytes) {
                return Ok(());
            }
        } else if is_cut_up && self.effort.can_pay(BLOCK_LOOKUP) {
            // No stretch is long enough, and no free changes that.
            return Err(usize::MAX);
        }
        Err(bytes.saturating_sub(self.store.large_piece()).max(bytes / 16))
    }

    /// Goes on until the store `is_served`, the limit is spent, or a whole lap has left nothing out.
    fn rove(&mut self, bytes: usize, is_served: impl Fn(&Store) -> bool) -> bool {
        let (mut passed_over, mut is_whole_lap) = (0, false);
        // Passing a block leaves the hole before it behind, and the request must be able to do without that.
        let mut dispensable = self.store.spare_bytes().saturating_sub(bytes) / 2;
        // Room at the top can need the holes of every stretch.
        let skips_stretches = self.store.leases() > 0 && bytes != AT_THE_TOP;
        let mut is_new_stretch = true;
        // Where most of the heap has to move anyway, sliding moves each block once and keeps their order.
        let fills_holes = bytes <= self.store.used_bytes() / 4 || self.store.leases() > 0;
        while !is_served(self.store) {
            if core::mem::take(&mut is_new_stretch) && skips_stretches {
                self.skip_short_stretches(bytes);
            }
            let stop = self.store.stop(Lane::Rover);
            if !self.effort.can_pay(BLOCK_LOOKUP) {
                return false;
            }
            match stop {
                None if is_whole_lap => return false,
                None => {
                    self.store.rewind(Lane::Rover);
                    (is_whole_lap, is_new_stretch) = (true, true);
                }
                Some(stop) if stop.cargo() == Cargo::Pinned => {
                    is_new_stretch = true;
                    self.effort.pass(stop);
                }
                Some(stop)
                    if stop.bytes() / DEAR_BLOCK > bytes.max(CHEAP_BYTES / DEAR_BLOCK)
                        && stop.gap_bytes() <= dispensable
                        && passed_over < MOST_PASSED_OVER =>
                {
                    is_new_stretch = true;
                    if stop.gap_bytes() > 0 {
                        dispensable -= stop.gap_bytes();
                        (passed_over, is_whole_lap) = (passed_over + 1, false);
                    }
                    self.effort.pass(stop);
                }
                Some(stop) => self.effort.shift(stop, |_| fills_holes),
            }
        }
        true
    }

    /// Takes the rover on to where `bytes` lie ahead of it with no pinned block among them, or to the end.
    fn skip_short_stretches(&mut self, bytes: usize) {
        self.store.follow(Lane::Scout, Lane::Rover);
        let mut start = None;
        while self.effort.can_pay(BLOCK_LOOKUP) {
            let Some(stop) = self.store.stop(Lane::Scout) else {
                let end = self.store.top() + self.store.room_above_top();
                if start.is_some_and(|start| end - start < bytes) {
                    self.store.follow(Lane::Rover, Lane::Scout);
                }
                return;
            };
            if stop.offset() - *start.get_or_insert(stop.offset() - stop.gap_bytes()) >= bytes {
                return;
            }
            let is_pinned = stop.cargo() == Cargo::Pinned;
            self.effort.pass(stop);
            if is_pinned {
                self.store.follow(Lane::Rover, Lane::Scout);
                start = None;
            }
        }
    }

    /// Of the stretches that are long enough, the offsets of the one with most free bytes.
    fn best_stretch(&mut self, bytes: usize) -> Option<Range<usize>> {
        self.store.rewind(Lane::Scout);
        let (mut best, mut start, mut free) = (None, None, 0);
        let mut consider = |stretch: Range<usize>, free: usize| {
            if stretch.len() >= bytes && best.as_ref().is_none_or(|&(_, most)| free > most) {
                best = Some((stretch, free));
            }
        };
        while let Some(stop) = self.store.stop(Lane::Scout).filter(|_| self.effort.can_pay(BLOCK_LOOKUP)) {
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

    /// Moves the blocks of one stretch to the others, until there is room for `bytes`.
    fn clear(&mut self, stretch: Range<usize>, bytes: usize) -> bool {
        let top_is_outside = self.store.top() > stretch.end;
        self.store.approach(Lane::Scout, stretch.start);
        while !self.store.has_room_for(bytes) && self.effort.can_pay(BLOCK_LOOKUP) {
            let Some(stop) = self.store.stop(Lane::Scout).filter(|stop| stop.offset() < stretch.end) else {
                break;
            };
            if stop.offset() < stretch.start {
                self.effort.pass(stop);
                continue;
            }
            let (price, moved_bytes) = (price_of_move(&stop), stop.packed_bytes());
            let moved = if top_is_outside { stop.move_above_top() } else { Err(stop) };
            match moved {
                Ok(()) => self.effort.count_move(BLOCK_LOOKUP + price, moved_bytes),
                Err(stop) => self.effort.shift(stop, |hole| !stretch.contains(&hole)),
            }
        }
        self.store.has_room_for(bytes)
    }

    /// Moves the last blocks into holes further down, or else slides holes up to them.
    fn lower_top(&mut self, bytes: usize) -> Result<(), usize> {
        let wanted = (self.store.used_bytes() / TOP_PART).min(self.store.spare_bytes() / 4).max(bytes);
        let floor = self.store.top().saturating_sub(wanted);
        self.store.approach(Lane::Scout, floor);
        while let Some(stop) = self.store.stop(Lane::Scout).filter(|_| self.effort.can_pay(BLOCK_LOOKUP)) {
            match stop.offset() + stop.bytes() <= floor {
                true => self.effort.pass(stop),
                false => self.effort.shift(stop, |hole| hole < floor),
            }
        }
        let is_served = |store: &Store| store.room_above_top() >= bytes;
        if !is_served(self.store) {
            self.store.approach(Lane::Rover, floor);
        }
        if self.rove(AT_THE_TOP, is_served) { Ok(()) } else { Err(bytes) }
    }

    /// Finds a hole for the whole block, if that is a small part of the free bytes, or else opens one after it.
    fn enlarge(&mut self, plea: &mut Plea) -> Result<(), usize> {
        let spare = self.store.spare_bytes();
        let more = plea.added_bytes().min(spare / GRANULE * GRANULE);
        // Either of the first two searches can move the block, which only another attempt finds again.
        if !plea.has_closed_all_holes {
            plea.has_closed_all_holes = true;
            if plea.bytes <= spare / 2 || !self.effort.moves_objects {
                plea.has_closed_all_holes = self.open_hole(plea.bytes).is_err();
            } else if self.open_hole_after(more, plea.least) {
                plea.has_closed_all_holes = false;
            } else if let Some(offset) = self.store.position(Lane::Growing)
                && self.effort.can_pay(offset + plea.bytes)
            {
                self.slide_as_far_as(offset);
            }
            return Ok(());
        }
        let may_fit_elsewhere = (spare / 2 + 1..=spare).contains(&plea.bytes);
        let is_served = (self.effort.moves_objects && self.open_hole_after(more, plea.least))
            || (may_fit_elsewhere && self.open_hole(plea.bytes).is_ok());
        if is_served { Ok(()) } else { Err(more.max(GRANULE)) }
    }

    /// Whether the free bytes before the growing block, and from it up to a pinned one, are fewer than `bytes`.
    fn is_hemmed_in(&mut self, bytes: usize) -> bool {
        self.store.follow(Lane::Scout, Lane::Growing);
        let mut free = 0;
        while free < bytes && self.effort.can_pay(BLOCK_LOOKUP) {
            let Some(stop) = self.store.stop(Lane::Scout) else {
                return free + self.store.room_above_top() < bytes;
            };
            free += stop.gap_bytes();
            match stop.cargo() {
                Cargo::Pinned => return free < bytes,
                Cargo::Guest => free += stop.bytes(),
                Cargo::Body | Cargo::Shared => free += stop.bytes() - stop.packed_bytes(),
            }
            self.effort.pass(stop);
        }
        false
    }

    /// Gathers `bytes` above the growing block, and slides the blocks in between up into them. If a lease is
    /// in the way, it does that with what there is, unless that is less than `least`, and returns false.
    fn open_hole_after(&mut self, bytes: usize, least: usize) -> bool {
        if self.store.leases() > 0 && self.is_hemmed_in(least) {
            return false;
        }
        let step_past_growing = |store: &mut Store| {
            store.follow(Lane::Scout, Lane::Growing);
            let growing = store.stop(Lane::Scout)?;
            let end = growing.offset() + growing.bytes();
            growing.pass();
            Some(end)
        };
        let Some(start) = step_past_growing(self.store) else { return false };
        let (end, free) = loop {
            let (top, room, leases) = (self.store.top(), self.store.room_above_top(), self.store.leases());
            match self.store.stop(Lane::Scout) {
                None if room >= bytes || leases > 0 => break (top, room),
                Some(stop) if stop.gap_bytes() >= bytes || stop.cargo() == Cargo::Pinned => {
                    break (stop.offset() - stop.gap_bytes(), stop.gap_bytes());
                }
                Some(stop) if self.effort.can_pay(BLOCK_LOOKUP + price_of_move(&stop)) => {
                    self.effort.shift(stop, |_| false)
                }
                _ => return false,
            }
        };
        let between = end - start;
        let gathered = free.min(bytes.max(between / LIFT_PART / GRANULE * GRANULE));
        if between > 0 && gathered > 0 {
            step_past_growing(self.store);
            if !self.effort.can_pay(between) || !self.store.open_gap(Lane::Scout, gathered) {
                return false;
            }
            self.effort.count_move(between, between);
        }
        gathered >= bytes
    }
}
