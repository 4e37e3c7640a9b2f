//! Visits one block: frees it if it is empty, packs it if it is a pool, and moves it.
//!
//! Cycles, forced compactions and sweeps are all made of these visits. They differ in their [`Policy`].

use super::limit::{Admission, LOOKUP, Meter, RETURNED_PER_BYTE};
use super::{Compaction, StepLimit};
use crate::region::{Block, GRANULE};
use crate::store::{Pool, Role, SizeClass, Store, Survivors};

/// How many of the largest holes are tried, to fill those left in front of blocks that had to stay.
const BACKFILL_CANDIDATES: usize = 8;
/// A hole that has to stay gives its pages back to the system if it is at least this large.
const MIN_DISCARD: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Policy {
    /// Towards the start of the arena, in order.
    Slide,
    /// Into any other hole, so that the hole before the block grows with each byte moved.
    Evict,
    /// Nothing moves.
    Stay,
}

/// The holes that a cycle has had to leave behind it.
#[derive(Clone, Copy, Default)]
pub(super) struct Stranded {
    /// How many lent objects had to stay.
    pub(super) lent: usize,
    /// Their size when they were left, with the free slots of pools that had to stay.
    pub(super) bytes: usize,
    /// The offset up to which their pages have been given back. Zero if none has.
    pub(super) discarded_to: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(super) enum Visit {
    Done,
    /// The limit ran out. The block has not moved, and wants another visit.
    Paused,
}

#[derive(Clone, Copy)]
enum Destination {
    /// The hole right before the block, or one with room for it.
    Hole(Block),
    AboveTop,
}

pub(super) struct Pass<'store> {
    pub(super) store: &'store mut Store,
    pub(super) meter: Meter,
    pub(super) report: Compaction,
    pub(super) stranded: Stranded,
    policy: Policy,
}

impl<'store> Pass<'store> {
    pub(super) fn new(store: &'store mut Store, policy: Policy, meter: Meter) -> Self {
        Self { store, meter, report: Compaction::default(), stranded: Stranded::default(), policy }
    }

    pub(super) fn unlimited(store: &'store mut Store, policy: Policy) -> Self {
        Self::new(store, policy, Meter::new(StepLimit::NONE))
    }

    /// Frees or moves no block but this one.
    ///
    /// # Safety
    /// Here and in every `unsafe fn` below, `block` or `pool` is a current used block.
    pub(super) unsafe fn visit(&mut self, block: Block) -> Visit {
        // SAFETY: the caller's promise, and the tag says what the block is.
        let visit = unsafe {
            match self.store.role(block) {
                Some(Role::Pool(class)) => self.visit_pool(self.store.pool(block, class)),
                Some(Role::TablePage(row))
                    if self.store.table.live_in(row) == 0
                        && !(self.meter.has_limit() && self.store.has_listed(row)) =>
                {
                    self.meter.spend(self.store.region.size(block));
                    self.store.free_table_page(block, row);
                    Visit::Done
                }
                Some(Role::Object(index)) if !self.store.settle_lease(index) => self.leave_lent(block, 1, 0),
                Some(Role::Object(index)) => {
                    self.move_whole(block, Some(self.store.object_bytes(self.store.table.entry(index))))
                }
                _ => self.move_whole(block, None),
            }
        };
        self.meter.spend(2 * LOOKUP);
        self.meter.mark_progress();
        visit
    }

    /// Moves a block that holds one object of `object_bytes`, or bookkeeping.
    unsafe fn move_whole(&mut self, block: Block, object_bytes: Option<usize>) -> Visit {
        // SAFETY: the block is current, and nothing in it is lent.
        unsafe {
            let Some(destination) = self.destination(block) else { return Visit::Done };
            let bytes = object_bytes.unwrap_or_else(|| self.store.bytes_to_move(block));
            match self.meter.admit(bytes, object_bytes.is_none_or(|bytes| bytes <= SizeClass::MAX_BYTES)) {
                Admission::NextStep => Visit::Paused,
                Admission::Never => self.skip(block, 1, bytes),
                Admission::Now => {
                    self.store.move_block(block, destination.hole());
                    self.report.count_moves(object_bytes.is_some().into(), object_bytes.unwrap_or(0));
                    self.meter.spend(bytes);
                    Visit::Done
                }
            }
        }
    }

    unsafe fn visit_pool(&mut self, pool: Pool) -> Visit {
        let mut survivors = self.store.survey(pool);
        let (scanned, lent) = (pool.used(), survivors.lent);
        // SAFETY: the pool is current. It moves only once it is unpaired and has nothing lent.
        let visit = unsafe {
            if lent > 0 || (self.policy == Policy::Stay && survivors.len() > 0) {
                self.store.relist(pool, &mut survivors);
                let free_slots = pool.capacity - survivors.len();
                self.leave_lent(pool.block, lent, free_slots * self.store.geometry.pool_bytes / pool.capacity)
            } else {
                self.store.unpair(pool, &mut survivors, self.meter.has_limit());
                self.empty_or_pack(pool, &mut survivors)
            }
        };
        self.meter.spend(scanned * LOOKUP);
        visit
    }

    /// Moves the survivors into other pools as far as that is worth it, and packs and moves the rest.
    unsafe fn empty_or_pack(&mut self, pool: Pool, survivors: &mut Survivors) -> Visit {
        let slot_bytes = pool.class.bytes();
        // With a limit too small for a whole pool, the only way to move one is object by object.
        let piecemeal = self.meter.admit(survivors.len() * slot_bytes, false) == Admission::Never;
        // SAFETY: the pool is current until it is freed or moved, and nothing uses it after that.
        unsafe {
            let must_move = piecemeal && self.store.region.hole_before(pool.block).is_some();
            let mut target = self.store.open_pool(pool.class).filter(|open| {
                open.block < pool.block
                    || (open.block > pool.block && (must_move || self.policy == Policy::Evict))
            });
            let destination = loop {
                if let Some(target) = target.filter(|_| survivors.len() > 0) {
                    let moved =
                        self.store.drain_into(pool, survivors, target, self.meter.allowance(slot_bytes));
                    self.count_slot_moves(moved, slot_bytes);
                    if survivors.len() > 0 && (target.used() < target.capacity || self.meter.is_spent()) {
                        return Visit::Paused;
                    }
                }
                if self.policy == Policy::Evict {
                    let moved = self.store.drain_into_listed(pool, survivors);
                    self.count_slot_moves(moved, slot_bytes);
                }
                if survivors.len() == 0 {
                    self.store.free_pool(pool);
                    return Visit::Done;
                }
                let Some(destination) = self.destination(pool.block) else { break None };
                // Draining into a new pool copies each object once; packing and then moving, twice.
                let roomy = destination
                    .hole()
                    .filter(|&hole| self.store.region.size(hole) >= self.store.geometry.pool_bytes);
                let worth_draining = piecemeal || (roomy.is_some() && survivors.len() < pool.used());
                target = worth_draining.then(|| self.store.start_pool_in(roomy, pool.class)).flatten();
                if target.is_none() {
                    break Some(destination);
                }
            };
            self.pack_and_move(pool, survivors, destination)
        }
    }

    unsafe fn pack_and_move(
        &mut self,
        pool: Pool,
        survivors: &mut Survivors,
        destination: Option<Destination>,
    ) -> Visit {
        let (objects, slot_bytes) = (survivors.len(), pool.class.bytes());
        match destination.map(|destination| (destination, self.meter.admit(objects * slot_bytes, false))) {
            Some((_, Admission::NextStep)) => Visit::Paused,
            Some((destination, Admission::Now)) => {
                self.store.pack(pool, survivors, objects);
                // SAFETY: the pool is current and unpaired, and nothing in it is lent.
                unsafe { self.store.move_block(pool.block, destination.hole()) };
                self.count_slot_moves(objects, slot_bytes);
                Visit::Done
            }
            Some((_, Admission::Never)) | None => {
                let moved = self.store.pack(pool, survivors, self.meter.allowance(slot_bytes));
                self.count_slot_moves(moved, slot_bytes);
                match (survivors.len(), destination) {
                    (1.., _) => Visit::Paused,
                    // SAFETY: the pool is current.
                    (0, Some(_)) => unsafe { self.skip(pool.block, objects, objects * slot_bytes) },
                    (0, None) => Visit::Done,
                }
            }
        }
    }

    fn count_slot_moves(&mut self, objects: usize, slot_bytes: usize) {
        self.report.count_moves(objects, objects * slot_bytes);
        self.meter.spend(objects * slot_bytes);
        if objects > 0 {
            self.meter.mark_progress();
        }
    }

    /// Where the policy wants the block, if not where it is.
    unsafe fn destination(&mut self, block: Block) -> Option<Destination> {
        let region = &self.store.region;
        // SAFETY: the block is current, and so are the holes that the region names.
        let (bytes, gap, next) =
            unsafe { (region.size(block), region.hole_before(block), region.after(block)) };
        let elsewhere = match self.policy {
            Policy::Stay => return None,
            Policy::Slide if self.stranded.bytes == 0 => None,
            Policy::Slide => {
                // SAFETY: as above.
                let fitting = region.large_holes().take_while(|&hole| unsafe { region.size(hole) } >= bytes);
                fitting.take(BACKFILL_CANDIDATES).filter(|&hole| hole < block).min().map(Destination::Hole)
            }
            Policy::Evict => {
                let elsewhere = region.some_holes_for(bytes).find(|&hole| Some(hole) != gap && hole != next);
                match elsewhere {
                    Some(hole) => Some(Destination::Hole(hole)),
                    None => (next != region.top() && self.store.prepare_top(bytes) == Ok(true))
                        .then_some(Destination::AboveTop),
                }
            }
        };
        elsewhere.or(gap.map(Destination::Hole))
    }

    unsafe fn skip(&mut self, block: Block, objects: usize, bytes: usize) -> Visit {
        // SAFETY: the block is current.
        let visit = unsafe { self.leave(block) };
        if visit == Visit::Done {
            self.report.skipped_objects += objects;
            self.report.skipped_bytes += bytes;
        }
        visit
    }

    /// Leaves a block that holds `lent` objects, and `free_bytes` that no other size can use meanwhile.
    unsafe fn leave_lent(&mut self, block: Block, lent: usize, free_bytes: usize) -> Visit {
        // SAFETY: the block is current.
        let visit = unsafe { self.leave(block) };
        if visit == Visit::Done {
            self.stranded.lent += lent;
            self.stranded.bytes += free_bytes;
        }
        visit
    }

    /// Leaves a block where it is, and gives the system the pages of the hole that this strands.
    unsafe fn leave(&mut self, block: Block) -> Visit {
        // SAFETY: the block is current, and so is the hole before it.
        let inside = unsafe { self.store.region.hole_before(block).map(|hole| self.store.inside_of(hole)) };
        let Some(inside) = inside.filter(|_| self.policy == Policy::Slide) else { return Visit::Done };
        let mut start = inside.start.max(self.stranded.discarded_to);
        while start < inside.end && inside.len() >= MIN_DISCARD {
            let piece = self.meter.allowance(1).saturating_mul(RETURNED_PER_BYTE).max(MIN_DISCARD);
            let end = (start.saturating_add(piece) / MIN_DISCARD * MIN_DISCARD).min(inside.end);
            // SAFETY: the piece lies inside the hole.
            unsafe { self.store.discard(start..end) };
            self.meter.spend((end - start) / RETURNED_PER_BYTE);
            (start, self.stranded.discarded_to) = (end, end);
            if self.meter.is_spent() && start < inside.end {
                return Visit::Paused;
            }
        }
        self.stranded.bytes += inside.len() + 2 * GRANULE;
        Visit::Done
    }
}

impl Destination {
    fn hole(self) -> Option<Block> {
        match self {
            Self::Hole(hole) => Some(hole),
            Self::AboveTop => None,
        }
    }
}
