//! A cycle of compaction, which can stop after any piece of work and go on later.
//!
//! It slides every block, from the lowest up, then fixes the links, then returns pages to the system.

use super::futility::{Refusals, Settled};
use super::links::LinkFixer;
use super::slide::{Progress, Stranded};
use super::{Compaction, Compactor};
use crate::step::{DROPPED_BYTE, Meter, RELEASE, RETURNED_PER_BYTE, StepLimit};
use crate::store::{Lane, Store};

/// How often a cycle goes on to the blocks that were added while it ran. Without a bound, a program that
/// allocates faster than it steps would keep it from ending.
const EXTRA_LAPS: u8 = 4;
/// The least that one call to the system gives back.
const MIN_RETURN: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Idle,
    /// Moves blocks, from the cycle's lane on. The lap ends at the offset `end`.
    Blocks {
        end: usize,
        laps_left: u8,
    },
    /// Points links at where their objects are now.
    Links(LinkFixer),
    /// Gives pages back to the system. `front` is how far the arena was committed after the last piece.
    Pages {
        front: usize,
    },
}

/// Who takes a step, and so what it does beyond going on with a cycle that is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// The program. It begins a cycle if there is anything to gain.
    Plain,
    /// The schedule. While released objects are left waiting, it also drops as many as have been added.
    Scheduled,
    /// The schedule, only to reclaim and fix links.
    Chores,
    /// The schedule, when room is short. The heap keeps its pages, and while it has no large free piece,
    /// blocks go to any hole that fits, which gains a byte for each byte moved.
    Pressed,
}

/// The size of the heap after a step that left released objects waiting for their drop.
pub(super) struct Backlog {
    live_objects: usize,
    live_bytes: usize,
}

impl Backlog {
    fn of(store: &Store) -> Self {
        Self { live_objects: store.live_objects(), live_bytes: store.live_bytes() }
    }

    /// A limit within which [`reclaim_some`] drops more than the heap has gained since.
    fn limit_to_catch_up(&self, store: &Store) -> StepLimit {
        let objects = store.live_objects().saturating_sub(self.live_objects);
        let bytes = store.live_bytes().saturating_sub(self.live_bytes);
        let price = objects.saturating_mul(RELEASE).saturating_add(bytes.saturating_mul(DROPPED_BYTE));
        // Only half of a meter goes to reclaiming, and to catch up takes more than to keep level.
        StepLimit::bytes(price.saturating_mul(3))
    }
}

impl Compactor {
    pub(crate) fn is_mid_cycle(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    /// Whether a step could gain anything that the forecast does not show.
    pub(crate) fn has_chores(&self, store: &Store) -> bool {
        store.has_objects_to_drop() || self.has_stale_links(store)
    }

    /// The bytes that a cycle of such steps would reclaim, unless a lease has ended since the last one.
    pub(crate) fn gain(&mut self, store: &Store, limit: StepLimit) -> usize {
        self.settled.gain(store, limit)
    }

    /// If a lease that held the last cycle up has ended, counts on the waste that it left again.
    pub(crate) fn heed_ended_leases(&mut self, store: &Store) -> bool {
        let has_ended = self.settled.has_lease_ended(store);
        if has_ended {
            self.settled = Settled::default();
        }
        has_ended
    }

    /// A whole cycle. One that is under way starts over.
    pub(crate) fn compact(&mut self, store: &mut Store) -> Compaction {
        self.compact_with(store, |_, _| {})
    }

    /// A whole cycle, with `rearrange` between the moves and the fixing of links.
    pub(super) fn compact_with(
        &mut self,
        store: &mut Store,
        rearrange: impl FnOnce(&mut Store, &mut Compaction),
    ) -> Compaction {
        let used_before = store.used_bytes();
        store.reclaim();
        // Gathering the table leaves holes all over, so it is done only when most blocks will move anyway.
        if store.reclaimable_bytes() > used_before / 8 {
            store.gather_table();
        }
        let (meter, mut report) = (&mut Meter::new(StepLimit::NONE), Compaction::default());
        self.begin_blocks(store);
        while matches!(self.phase, Phase::Blocks { .. }) && store.reclaimable_bytes() > 0 {
            let _ = self.advance(store, meter, &mut report);
        }
        // `rearrange` may panic, and leave links out of date.
        self.links_are_stale |= matches!(self.phase, Phase::Links(_));
        self.phase = Phase::Idle;
        rearrange(store, &mut report);
        self.links_are_stale |= report.moved_objects > 0;
        self.begin_links(store);
        self.run(store, meter, &mut report);
        if self.stranded.discarded_to == 0 {
            store.ask_for_huge_pages(true);
        }
        Compaction { reclaimed_bytes: used_before.saturating_sub(store.used_bytes()), ..report }
    }

    /// Fixes every link, in place of any cycle that is under way.
    pub(super) fn fix_all_links(&mut self, store: &mut Store) {
        self.links_are_stale = true;
        self.begin_links(store);
        while matches!(self.phase, Phase::Links(_)) {
            let _ = self.advance(store, &mut Meter::new(StepLimit::NONE), &mut Compaction::default());
        }
        (self.phase, self.settled, self.refusals) = (Phase::Idle, Settled::default(), Refusals::default());
    }

    pub(crate) fn step(&mut self, store: &mut Store, limit: StepLimit, pace: Pace) -> Compaction {
        let used_before = store.used_bytes();
        // A program may release objects faster than its steps drop them, so the wait has a bound.
        let mut awaited = self.awaited.take().unwrap_or(store.live_objects());
        if let Some(backlog) = self.backlog.take()
            && pace != Pace::Plain
        {
            reclaim_some(store, &mut Meter::new(backlog.limit_to_catch_up(store)), &mut awaited);
        }
        let (meter, mut report) = (&mut Meter::new(limit), Compaction::default());
        reclaim_some(store, meter, &mut awaited);
        self.backlog = store.has_objects_to_drop().then(|| Backlog::of(store));

        if !self.is_mid_cycle() {
            if awaited > 0 && store.has_objects_to_drop() {
                self.awaited = Some(awaited);
            } else if pace != Pace::Chores && self.gain(store, limit) > 0 {
                self.begin_blocks(store);
            } else if self.has_stale_links(store) || (pace != Pace::Chores && store.surplus_bytes() > 0) {
                self.begin_links(store);
            } else {
                report.done = true;
            }
        }
        if self.is_mid_cycle() {
            let is_pressed = pace == Pace::Pressed;
            self.stranded.fills_holes = is_pressed && store.large_piece() < store.spare_bytes() / 2;
            self.keeps_pages = is_pressed;
            self.run(store, meter, &mut report);
            (self.stranded.fills_holes, self.keeps_pages) = (false, false);
        }
        Compaction { reclaimed_bytes: used_before.saturating_sub(store.used_bytes()), ..report }
    }

    fn has_stale_links(&self, store: &Store) -> bool {
        self.links_are_stale && store.may_hold_links()
    }

    fn begin_blocks(&mut self, store: &mut Store) {
        self.links_are_stale |= matches!(self.phase, Phase::Links(_));
        store.rewind(Lane::Cycle);
        (self.stranded, self.settled) = (Stranded::default(), Settled::default());
        self.phase = Phase::Blocks { end: store.top(), laps_left: EXTRA_LAPS };
    }

    fn begin_links(&mut self, store: &Store) {
        self.phase = match self.has_stale_links(store) {
            true => Phase::Links(LinkFixer::new(store)),
            false => Phase::Pages { front: store.committed_front() },
        };
        self.links_are_stale = false;
    }

    /// Works until the cycle ends or the limit is spent.
    fn run(&mut self, store: &mut Store, meter: &mut Meter, report: &mut Compaction) {
        loop {
            let progress = self.advance(store, meter, report);
            if progress == Progress::Paused || !self.is_mid_cycle() || meter.is_spent() {
                break;
            }
        }
        if !self.is_mid_cycle() {
            report.done = true;
            self.tally.compactions += 1;
            self.refusals = Refusals::default();
        }
    }

    /// Does one piece of work.
    #[inline]
    fn advance(&mut self, store: &mut Store, meter: &mut Meter, report: &mut Compaction) -> Progress {
        match self.phase {
            Phase::Idle => {}
            Phase::Blocks { end, laps_left } => match store.position(Lane::Cycle) {
                Some(offset) if offset < end => {
                    let moved_before = report.moved_objects;
                    let progress = self.stranded.move_or_leave(store, meter, report);
                    self.links_are_stale |= report.moved_objects != moved_before;
                    return progress;
                }
                Some(_) if laps_left > 0 => {
                    self.phase = Phase::Blocks { end: store.top(), laps_left: laps_left - 1 }
                }
                _ => self.end_blocks(store),
            },
            Phase::Links(mut fixer) => {
                // The phase moves on first, so that a visitor that panics is not met again.
                self.phase = Phase::Links(fixer.past_row());
                let goes_on = fixer.fix_row(store, meter);
                self.phase = if goes_on {
                    Phase::Links(fixer)
                } else {
                    Phase::Pages { front: store.committed_front() }
                };
            }
            Phase::Pages { front } => {
                let most = meter.allowance(1).saturating_mul(RETURNED_PER_BYTE).max(MIN_RETURN);
                // A front that has grown since the last step is in use again.
                let returned = if self.keeps_pages || store.committed_front() > front {
                    0
                } else {
                    store.return_pages(most)
                };
                meter.spend(returned / RETURNED_PER_BYTE);
                self.phase =
                    if returned == 0 { Phase::Idle } else { Phase::Pages { front: store.committed_front() } };
            }
        }
        Progress::Made
    }

    fn end_blocks(&mut self, store: &mut Store) {
        // An object that waits for its drop may have held a hole open, which the next cycle can close.
        if !store.has_objects_to_drop() {
            self.settled = Settled::after(self.stranded);
        }
        if self.stranded.discarded_to == 0 {
            store.ask_for_huge_pages(false);
        }
        self.begin_links(store);
    }
}

/// Drops released objects with half of the meter, and counts them off `awaited`.
fn reclaim_some(store: &mut Store, meter: &mut Meter, awaited: &mut usize) {
    while let Some(piece) = store.reclaim_next(meter.piece() / DROPPED_BYTE) {
        *awaited = awaited.saturating_sub(piece.objects);
        meter.spend(piece.objects.max(1) * RELEASE + piece.dropped_item_bytes * DROPPED_BYTE);
        if meter.is_half_spent() {
            break;
        }
    }
}
