//! A cycle of compaction, which can stop after any piece of work and go on later.
//!
//! It visits every block from the lowest up, then fixes the links, then returns pages to the system.

use super::limit::{Meter, RELEASE, RETURNED_PER_BYTE};
use super::links::{self, LinkCursor};
use super::pass::{Pass, Policy, Stranded, Visit};
use super::{Compaction, StepLimit};
use crate::region::Block;
use crate::store::Store;

/// How often a cycle goes on to the blocks that were added while it ran. Without a bound, a program that
/// allocates faster than it steps would keep it from ending.
const EXTRA_LAPS: u8 = 4;
/// The least that one call to the system gives back.
const MIN_RETURN: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Phase {
    Idle,
    /// The store's cursor is the next block to visit. The lap ends at `end`.
    Blocks {
        end: Block,
        laps_left: u8,
    },
    /// Entries from `end` on are younger than the moves.
    Links {
        next: LinkCursor,
        end: u32,
    },
    /// `front` is how far the arena was committed after the last piece.
    Pages {
        front: usize,
    },
}

/// Figures that stay the same while another pass could gain nothing over the last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fingerprint([usize; 5]);

impl Fingerprint {
    pub(super) fn of(store: &Store) -> Self {
        Self([
            store.used_bytes(),
            store.reclaimable_bytes(),
            store.live_objects(),
            store.live_bytes(),
            store.leases_ended(),
        ])
    }
}

pub(crate) struct Compactor {
    phase: Phase,
    pub(super) stranded: Stranded,
    /// How many more released objects the next cycle waits for, once it has begun to wait.
    awaited: Option<usize>,
    /// Objects have moved since the links were last fixed.
    pub(super) links_are_stale: bool,
    /// How many more bytes of objects this cycle fixes links in. Without a bound, arrays that grow faster
    /// than they are fixed would keep it from ending.
    link_bytes_left: usize,
    /// How the last cycle left the heap, and the largest object that it could move.
    settled: Option<(Fingerprint, usize)>,
    /// How the heap was when making room last failed.
    pub(super) hopeless: Option<Fingerprint>,
    pub(super) compacts_on_failure: bool,
    /// How many requests have needed more than one attempt, wrapping.
    pub(crate) shortages: usize,
    pub(crate) compactions: usize,
    pub(crate) forced_compactions: usize,
}

impl Compactor {
    pub(crate) fn new(compacts_on_failure: bool) -> Self {
        Self {
            phase: Phase::Idle,
            stranded: Stranded::default(),
            awaited: None,
            links_are_stale: false,
            link_bytes_left: 0,
            settled: None,
            hopeless: None,
            compacts_on_failure,
            shortages: 0,
            compactions: 0,
            forced_compactions: 0,
        }
    }

    pub(crate) fn is_mid_cycle(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    pub(crate) fn has_stale_links(&self, store: &Store) -> bool {
        self.links_are_stale && store.types.any_links
    }

    pub(crate) fn stranded_bytes(&self) -> usize {
        self.stranded.bytes
    }

    /// A whole cycle. One that is under way starts over.
    pub(crate) fn compact(&mut self, store: &mut Store) -> Compaction {
        self.compact_with(store, None::<fn(&mut Store, &mut Compaction)>)
    }

    /// A whole cycle, with `rearrange` between the moves and the fixing of links.
    pub(super) fn compact_with(
        &mut self,
        store: &mut Store,
        rearrange: Option<impl FnOnce(&mut Store, &mut Compaction)>,
    ) -> Compaction {
        let used_before = store.used_bytes();
        store.reclaim();
        let mut pass = Pass::unlimited(store, Policy::Slide);
        if pass.store.cursor().is_some() || pass.store.reclaimable_bytes() > 0 {
            self.move_all_blocks(&mut pass);
        } else {
            self.stranded = Stranded::default();
        }
        self.links_are_stale |= rearrange.is_some() || self.is_fixing_links();
        self.begin_links(pass.store);
        rearrange.into_iter().for_each(|rearrange| rearrange(pass.store, &mut pass.report));
        self.run(&mut pass, StepLimit::NONE);
        Compaction { reclaimed_bytes: used_before.saturating_sub(pass.store.used_bytes()), ..pass.report }
    }

    /// The moves of a whole cycle, for a request that is about to use the room: no page goes back, and no
    /// user code runs. A later step or compaction fixes the links.
    pub(super) fn close_all_holes(&mut self, store: &mut Store) {
        self.move_all_blocks(&mut Pass::unlimited(store, Policy::Slide));
        (self.phase, self.links_are_stale) = (Phase::Idle, true);
    }

    /// Runs the cycle that is under way, if any, to its end.
    pub(super) fn finish_cycle(&mut self, store: &mut Store) {
        if self.is_mid_cycle() {
            self.run(&mut Pass::unlimited(store, Policy::Slide), StepLimit::NONE);
        }
    }

    /// Fixes every link, when no cycle is under way.
    pub(super) fn fix_all_links(&mut self, store: &mut Store) {
        self.links_are_stale = true;
        self.begin_links(store);
        let pass = &mut Pass::unlimited(store, Policy::Slide);
        while matches!(self.phase, Phase::Links { .. }) {
            let _ = self.advance(pass);
        }
        self.phase = Phase::Idle;
    }

    /// Unless it `may_begin_moving`, it only reclaims, fixes links and goes on with a cycle that is under way.
    pub(crate) fn step(&mut self, store: &mut Store, limit: StepLimit, may_begin_moving: bool) -> Compaction {
        let used_before = store.used_bytes();
        let mut pass = Pass::new(store, Policy::Slide, Meter::new(limit));
        // A program may release objects faster than its steps drop them, so the wait has a bound.
        let mut awaited = self.awaited.take().unwrap_or(pass.store.live_objects());
        while let Some(had_object) = pass.store.reclaim_next() {
            awaited = awaited.saturating_sub(had_object.into());
            pass.meter.spend(RELEASE);
            if pass.meter.is_half_spent() {
                break;
            }
        }
        if !self.is_mid_cycle() && awaited > 0 && pass.store.has_queued() {
            self.awaited = Some(awaited);
        } else if !self.is_mid_cycle() {
            if may_begin_moving && self.is_worth_moving(pass.store, limit) {
                self.begin_blocks(pass.store);
            } else if self.has_stale_links(pass.store) || (may_begin_moving && pass.store.surplus_bytes() > 0)
            {
                self.begin_links(pass.store);
            } else {
                pass.report.done = true;
            }
        }
        if self.is_mid_cycle() {
            self.run(&mut pass, limit);
        }
        Compaction { reclaimed_bytes: used_before.saturating_sub(pass.store.used_bytes()), ..pass.report }
    }

    fn is_fixing_links(&self) -> bool {
        matches!(self.phase, Phase::Links { end: 1.., .. })
    }

    fn is_worth_moving(&self, store: &Store, limit: StepLimit) -> bool {
        let is_settled = |(fingerprint, largest_move)| {
            limit.largest_move() <= largest_move && fingerprint == Fingerprint::of(store)
        };
        store.reclaimable_bytes() > 0 && !self.settled.is_some_and(is_settled)
    }

    /// `None` if a lease that held up the last pass has ended since, on another thread.
    pub(super) fn fingerprint_after_pass(&self, store: &Store) -> Option<Fingerprint> {
        Some(Fingerprint::of(store)).filter(|_| self.stranded.lent <= store.leases())
    }

    fn move_all_blocks(&mut self, pass: &mut Pass<'_>) {
        self.begin_blocks(pass.store);
        while matches!(self.phase, Phase::Blocks { .. }) {
            let _ = self.advance(pass);
        }
    }

    fn begin_blocks(&mut self, store: &mut Store) {
        self.links_are_stale |= self.is_fixing_links();
        store.rewind_cursor();
        self.stranded = Stranded::default();
        (self.settled, self.hopeless) = (None, None);
        self.phase = Phase::Blocks { end: store.region.top(), laps_left: EXTRA_LAPS };
    }

    fn begin_links(&mut self, store: &Store) {
        self.link_bytes_left = store.live_bytes().saturating_mul(2);
        let end = if self.has_stale_links(store) { store.table.end() } else { 0 };
        (self.phase, self.links_are_stale) = (Phase::Links { next: LinkCursor::default(), end }, false);
    }

    /// Works until the cycle ends or the limit is spent.
    fn run(&mut self, pass: &mut Pass<'_>, limit: StepLimit) {
        while self.advance(pass) == Visit::Done && self.is_mid_cycle() && !pass.meter.is_spent() {}
        if !self.is_mid_cycle() {
            pass.report.done = true;
            self.compactions += 1;
            // Without stranded holes, what is still reclaimable was freed behind the cursor.
            let fingerprint = self.fingerprint_after_pass(pass.store).filter(|_| self.stranded.bytes > 0);
            self.settled = fingerprint.map(|fingerprint| (fingerprint, limit.largest_move()));
        }
    }

    /// Does one piece of work.
    #[inline]
    fn advance(&mut self, pass: &mut Pass<'_>) -> Visit {
        match self.phase {
            Phase::Idle => {}
            Phase::Blocks { end, laps_left } => return self.visit_next_block(pass, end, laps_left),
            Phase::Links { next, end } => self.fix_some_links(pass, next, end),
            Phase::Pages { front } => self.return_some_pages(pass, front),
        }
        Visit::Done
    }

    #[inline]
    fn visit_next_block(&mut self, pass: &mut Pass<'_>, end: Block, laps_left: u8) -> Visit {
        let Some(block) = pass.store.cursor().filter(|&block| block < end || laps_left > 0) else {
            self.end_blocks(pass.store);
            return Visit::Done;
        };
        if block >= end {
            self.phase = Phase::Blocks { end: pass.store.region.top(), laps_left: laps_left - 1 };
        }
        let moved_before = pass.report.moved_objects;
        pass.stranded = self.stranded;
        // SAFETY: CURSOR. If the block has moved or gone, the cursor has left it already.
        let visit = unsafe {
            let visit = pass.visit(block);
            if visit == Visit::Done {
                pass.store.step_cursor_past(block);
            }
            visit
        };
        self.stranded = pass.stranded;
        self.links_are_stale |= pass.report.moved_objects != moved_before;
        visit
    }

    fn end_blocks(&mut self, store: &mut Store) {
        // SAFETY: the first lap covered every pool that was there at the start.
        unsafe { store.drop_cursor() };
        store.trim_counts();
        if self.stranded.discarded_to == 0 {
            store.resume_huge_pages();
        }
        self.begin_links(store);
    }

    fn fix_some_links(&mut self, pass: &mut Pass<'_>, from: LinkCursor, end: u32) {
        self.phase = if from.entry < end {
            // The phase moves on first, so that a visitor that panics is not met again.
            self.phase = Phase::Links { next: from.next_batch(), end };
            let next = links::fix_batch(pass.store, &mut pass.meter, from, &mut self.link_bytes_left);
            Phase::Links { next, end }
        } else {
            Phase::Pages { front: pass.store.committed_front() }
        };
    }

    fn return_some_pages(&mut self, pass: &mut Pass<'_>, front: usize) {
        let most = pass.meter.allowance(1).saturating_mul(RETURNED_PER_BYTE).max(MIN_RETURN);
        // A front that has grown since the last step is in use again.
        let returned = if pass.store.committed_front() > front { 0 } else { pass.store.return_pages(most) };
        pass.meter.spend(returned / RETURNED_PER_BYTE);
        self.phase =
            if returned == 0 { Phase::Idle } else { Phase::Pages { front: pass.store.committed_front() } };
    }
}
