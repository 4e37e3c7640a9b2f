//! Makes room for a request that did not fit, by the cheapest means that works.

use super::Compactor;
use super::cycle::Fingerprint;
use super::pass::{Pass, Policy};
use crate::error::Error;
use crate::region::{Block, HEADER};
use crate::store::{Effort, EntryIndex, PREFIX_BYTES, Shortage, Store};

/// A request can lack, one after the other, a block for its type, a table page and its storage.
const BLOCKS_PER_REQUEST: usize = 3;
/// A block this many times the wanted hole is dearer to move than it is to start a new hole behind it.
const DEAR_BLOCK: usize = 4;
/// After passing over this many dear blocks, there is probably nothing cheaper.
const MAX_PASSED_OVER: usize = 8;
/// Empty table pages are worth a sweep once they are this part of the used bytes.
const EMPTY_PAGES_PART: usize = 32;

/// Tries a request once. It looks up its objects anew each time, since they can move or be reclaimed.
pub(crate) type Attempt<'a> = dyn FnMut(&mut Store, Effort) -> Result<(), Shortage> + 'a;

/// A request that has failed so far.
struct Pending<'a, 'b> {
    attempt: &'a mut Attempt<'b>,
    shortage: Shortage,
}

impl Pending<'_, '_> {
    /// Returns the outcome if it is final.
    fn retry(&mut self, store: &mut Store, effort: Effort) -> Option<Result<(), Error>> {
        match (self.attempt)(store, effort) {
            Ok(()) => return Some(Ok(())),
            Err(Shortage::Refused(error)) => return Some(Err(error)),
            Err(shortage) => self.shortage = shortage,
        }
        None
    }

    /// Whether a full compaction would end the shortage, but for leases.
    fn is_affordable(&self, store: &Store) -> bool {
        matches!(self.shortage, Shortage::Hole(bytes) | Shortage::AboveTop(bytes) if bytes <= store.spare_bytes())
    }
}

impl Compactor {
    /// Serves a request for `requested` bytes whose first attempt met `shortage`.
    #[cold]
    pub(crate) fn make_room(
        &mut self,
        store: &mut Store,
        requested: usize,
        shortage: Shortage,
        attempt: &mut Attempt<'_>,
    ) -> Result<(), Error> {
        if let Shortage::Refused(error) = shortage {
            return Err(error);
        }
        self.shortages = self.shortages.wrapping_add(1);
        let mut pending = Pending { attempt, shortage };
        let outcome = store.has_queued().then(|| {
            store.reclaim();
            pending.retry(store, Effort::Usual)
        });
        let outcome = outcome.flatten().or_else(|| {
            if self.compacts_on_failure {
                self.by_compacting(store, &mut pending)
            } else {
                self.by_sweeping(store, &mut pending)
            }
        });
        outcome.unwrap_or_else(|| {
            // If the room exists and is still not to be had, leases or the settings are to blame.
            let is_affordable = pending.is_affordable(store);
            let outcome = pending.retry(store, Effort::LastResort);
            outcome.unwrap_or_else(|| Err(self.explain(store, requested, is_affordable)))
        })
    }

    fn by_compacting(
        &mut self,
        store: &mut Store,
        pending: &mut Pending<'_, '_>,
    ) -> Option<Result<(), Error>> {
        if !pending.is_affordable(store)
            || self.hopeless.is_some_and(|hopeless| hopeless == Fingerprint::of(store))
        {
            return None;
        }
        self.count_forced();
        // New objects would otherwise be sprinkled over the empty pages, and keep them all.
        if store.empty_page_bytes() > store.used_bytes() / EMPTY_PAGES_PART {
            sweep(store);
            if let Some(outcome) = pending.retry(store, Effort::Usual) {
                return Some(outcome);
            }
        }
        for _ in 0..BLOCKS_PER_REQUEST {
            match pending.shortage {
                Shortage::Hole(bytes) if bytes <= store.used_bytes() / 4 && pending.is_affordable(store) => {
                    open_hole(store, bytes)
                }
                _ => break,
            }
            if let Some(outcome) = pending.retry(store, Effort::Usual) {
                return Some(outcome);
            }
        }
        pending.is_affordable(store).then(|| self.close_all_holes(store))?;
        let outcome = pending.retry(store, Effort::Usual);
        self.hopeless = self.fingerprint_after_pass(store).filter(|_| outcome.is_none());
        outcome
    }

    /// With compaction off, empty pools and table pages can still serve any size: freeing them moves nothing.
    fn by_sweeping(&mut self, store: &mut Store, pending: &mut Pending<'_, '_>) -> Option<Result<(), Error>> {
        if let Some(outcome) = pending.retry(store, Effort::LastResort) {
            return Some(outcome);
        }
        if !pending.is_affordable(store) || self.hopeless == Some(Fingerprint::of(store)) {
            return None;
        }
        sweep(store);
        let outcome = pending.retry(store, Effort::Usual);
        self.hopeless = outcome.is_none().then(|| Fingerprint::of(store));
        outcome
    }

    /// Opens a hole of `bytes` right after a live entry's own block, for an array that has no room to be
    /// copied. Returns `refusal`, or a better reason, if that cannot be done.
    pub(crate) fn open_hole_after(
        &mut self,
        store: &mut Store,
        index: EntryIndex,
        bytes: usize,
        refusal: Error,
    ) -> Result<(), Error> {
        if bytes > store.spare_bytes() {
            return Err(refusal);
        }
        if self.compacts_on_failure {
            self.count_forced();
            self.close_all_holes(store);
            let block = store.own_block(store.table.entry(index)).ok_or(refusal)?;
            // SAFETY: HOUSED, and the cycle has ended.
            if unsafe { slide_up_from(store, store.region.after(block), bytes) }? {
                return Ok(());
            }
        }
        Err(self.explain(store, bytes, true))
    }

    fn count_forced(&mut self) {
        self.compactions += 1;
        self.forced_compactions += 1;
        self.links_are_stale = true;
    }

    fn explain(&self, store: &Store, requested: usize, is_affordable: bool) -> Error {
        let (free, leases) = (store.spare_bytes(), self.stranded.lent);
        let largest_hole =
            || store.region.largest_hole().max(store.room_above_top()).saturating_sub(HEADER + PREFIX_BYTES);
        if is_affordable && !self.compacts_on_failure {
            Error::Fragmented { requested, free, largest_hole: largest_hole() }
        } else if is_affordable && leases > 0 {
            Error::BlockedByLeases { requested, free, largest_hole: largest_hole(), leases }
        } else {
            Error::Full { requested, available: store.available_of(free), budget: store.budget() }
        }
    }
}

/// Frees the empty pools, table pages and count pages. Nothing moves.
fn sweep(store: &mut Store) {
    let first = store.region.first();
    // SAFETY: the first block is a current one.
    unsafe { visit_from(&mut Pass::unlimited(store, Policy::Stay), first, |_, _| Some(true)) };
    store.trim_counts();
}

/// Moves about as little as it takes to get a hole of `bytes`: it empties one pool, and then grows the
/// largest hole by moving what follows it into other holes.
fn open_hole(store: &mut Store, bytes: usize) {
    let is_served =
        |store: &Store| store.region.find_hole(bytes).is_some() || store.room_above_top() >= bytes;
    let pass = &mut Pass::unlimited(store, Policy::Evict);
    // SAFETY: the store and its region name only current blocks.
    unsafe {
        if let Some(pool) = pass.store.pool_to_empty() {
            let _ = pass.visit(pool.block);
        }
        let mut passed_over = 0;
        let largest_hole = pass.store.region.large_holes().next();
        for start in largest_hole.into_iter().chain([pass.store.region.first()]) {
            visit_from(pass, start, |store, block| {
                let is_dear = store.region.size(block) > (DEAR_BLOCK * bytes).max(store.geometry.pool_bytes);
                passed_over += usize::from(is_dear);
                (!is_served(store)).then_some(!is_dear || passed_over > MAX_PASSED_OVER)
            });
        }
    }
}

/// Goes through the used blocks from `start` up, and visits those that are `wanted`, until that is `None`.
///
/// # Safety
/// `start` is a current block, or the top.
unsafe fn visit_from(
    pass: &mut Pass<'_>,
    start: Block,
    mut wanted: impl FnMut(&Store, Block) -> Option<bool>,
) {
    // SAFETY: a visit frees or moves no block but its own, so the next used block stays current.
    unsafe {
        let mut next = pass.store.region.used_from(start);
        while let Some((block, is_wanted)) = next.and_then(|block| Some((block, wanted(pass.store, block)?)))
        {
            next = pass.store.region.used_from(pass.store.region.after(block));
            if is_wanted {
                let _ = pass.visit(block);
            }
        }
    }
}

/// Leaves at least `bytes` free at `start`, by sliding the blocks from there up into the next hole or the
/// top. Returns false if that has too little room, or something lent is in the way.
///
/// # Safety
/// No cycle is running. `start` is a current block, or the top, and no hole lies before it.
pub(super) unsafe fn slide_up_from(store: &mut Store, start: Block, bytes: usize) -> Result<bool, Error> {
    // SAFETY: the walk goes from one current block to the next, and ends at a hole or the top.
    unsafe {
        let mut end = start;
        while end < store.region.top() && store.role(end).is_some() {
            if store.holds_lent(end) {
                return Ok(false);
            }
            end = store.region.after(end);
        }
        let has_room = if end == store.region.top() {
            store.prepare_top(bytes)?
        } else {
            store.region.size(end) >= bytes
        };
        if has_room && end > start {
            store.slide_run_up(start..end, bytes);
        }
        Ok(has_room)
    }
}
