//! Decides what a request that did not fit may spend on making room, and explains a refusal.
//!
//! A request is *entitled* to its bytes if they leave a 256th of the budget free, and then nothing limits the
//! search. A whole lap of the heap gathers all the free bytes, so that costs at most 256 times what requests
//! take. Any other request searches only as far as its [`Credit`] goes.

use super::Compactor;
use super::search::Search;
use crate::error::Error;
use crate::store::{Plea, Store, Want};

/// The work that each byte that is allocated or asked for earns.
const CREDIT_PER_BYTE: usize = 64;
/// So much can be saved up, for a program whose peak just fits. It must not grow with the budget.
const MOST_CREDIT: usize = 256 << 20;
/// Savings are spent only in a heap that has had this part of its budget to reclaim. One that has merely been
/// filled has a few small holes, which are not worth a lap.
const WORTHWHILE_PART: usize = 1024;
/// Any request may spend this much, whatever has been saved.
const LEAST_CREDIT: usize = 64 << 10;
/// A request for this part of the budget is large.
const LARGE_PART: usize = 16;
/// A request lacks at most a body, a rack and a slot, each for a few rounds.
const MOST_ROUNDS: u8 = 12;

/// The work that may be spent on requests that are not entitled.
#[derive(Default)]
pub(super) struct Credit {
    saved: usize,
    /// Whether the heap has ever had enough to reclaim: see [`WORTHWHILE_PART`].
    may_spend: bool,
    /// The store's running sum of taken bytes, when it was last added.
    taken_bytes: usize,
}

impl Credit {
    /// The limit of the search for a request that adds `bytes` to the heap.
    fn for_request(&mut self, store: &Store, bytes: usize) -> usize {
        let taken = store.taken_bytes().wrapping_sub(self.taken_bytes);
        self.taken_bytes = store.taken_bytes();
        self.saved = self.saved.saturating_add(taken.saturating_mul(CREDIT_PER_BYTE)).min(MOST_CREDIT);
        self.may_spend |= store.spare_bytes() - store.room_above_top() >= store.budget() / WORTHWHILE_PART;
        let saved = if self.may_spend { self.saved } else { 0 };
        saved.max(bytes.saturating_mul(CREDIT_PER_BYTE)).max(LEAST_CREDIT)
    }
}

impl Compactor {
    /// With compaction off, a large object stays where it is put. So the bookkeeping that is strewn over the
    /// free bytes is gathered first.
    #[inline]
    pub(crate) fn prepare_for(&mut self, store: &mut Store, requested: usize) {
        if !self.compacts_on_failure
            && (store.budget() / LARGE_PART..=store.reclaimable_bytes()).contains(&requested)
        {
            Search::new(store, requested.saturating_mul(CREDIT_PER_BYTE), false).slide_all();
        }
    }

    /// Reclaims or moves blocks so that the request can be tried again, or refuses it.
    #[cold]
    pub(crate) fn make_room(&mut self, store: &mut Store, plea: &mut Plea) -> Result<(), Error> {
        plea.rounds += 1;
        if plea.rounds < MOST_ROUNDS / 2 && store.has_queued() {
            store.reclaim();
            return Ok(());
        }
        let is_entitled = plea.least.saturating_add(store.slack_bytes()) <= store.spare_bytes();
        let is_certain = is_entitled && self.compacts_on_failure && store.leases() == 0;
        if plea.least > store.spare_bytes() || plea.rounds > MOST_ROUNDS {
            return Err(self.explain(store, plea, is_entitled));
        }
        if plea.is_hopeless || (!is_certain && self.refusals.rule_out(store, plea.want, plea.bytes)) {
            // What fits without a move is never refused, though finding it takes a longer search.
            let fits = plea.want != Want::Top && store.seek_room_for(plea.bytes);
            return if fits { Ok(()) } else { Err(self.explain(store, plea, is_entitled)) };
        }

        let credit = self.credit.for_request(store, plea.added_bytes());
        // Leases can make a search for a small request long, so only a large one is unlimited then.
        let is_large = plea.added_bytes() >= store.slack_bytes();
        let is_unlimited =
            is_entitled && self.compacts_on_failure && !(self.was_blocked && !is_large && store.leases() > 0);
        let mut search =
            Search::new(store, if is_unlimited { usize::MAX } else { credit }, self.compacts_on_failure);
        let deficit = search.serve(plea).err();
        let (work, moved_bytes) = search.cost();
        self.credit.saved = self.credit.saved.saturating_sub(work);
        self.tally.forced_bytes += moved_bytes as u64;
        if moved_bytes > 0 {
            self.links_are_stale = true;
            // A request counts as one compaction, however many rounds it takes.
            if self.compacts_on_failure && !plea.has_moved_blocks {
                plea.has_moved_blocks = true;
                self.tally.compactions += 1;
                self.tally.forced_compactions += 1;
            }
        }
        if is_unlimited {
            self.was_blocked = deficit.is_some();
        }
        if let Some(deficit) = deficit {
            self.refusals.record(store, plea.want, plea.bytes, deficit);
            plea.is_hopeless = true;
        }
        Ok(())
    }

    fn explain(&self, store: &Store, plea: &Plea, is_entitled: bool) -> Error {
        let (requested, free, leases) = (plea.requested, store.spare_bytes(), store.leases());
        if is_entitled && !self.compacts_on_failure {
            Error::Fragmented { requested, free, largest_hole: store.largest_array() }
        } else if is_entitled && leases > 0 {
            Error::BlockedByLeases { requested, free, largest_hole: store.largest_array(), leases }
        } else {
            Error::Full { requested, available: store.available(), budget: store.budget() }
        }
    }
}
