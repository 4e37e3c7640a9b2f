//! What is known to gain nothing, so that no pass is made twice in vain.

use super::slide::Stranded;
use crate::step::StepLimit;
use crate::store::{Store, Want};

/// The waste that the last cycle had to leave, and what would let another get at it.
#[derive(Clone, Copy, Default)]
pub(super) struct Settled(Stranded);

impl Settled {
    pub(super) fn after(cycle: Stranded) -> Self {
        Self(cycle)
    }

    /// Whether a lease that held the last cycle up may have ended.
    pub(super) fn has_lease_ended(&self, store: &Store) -> bool {
        self.0.leases_ended.is_some_and(|then| then != store.leases_ended())
    }

    /// The reclaimable bytes that a cycle of such steps could get, if no lease has ended.
    pub(super) fn gain(&mut self, store: &Store, limit: StepLimit) -> usize {
        let waste = store.reclaimable_bytes();
        self.0.bytes = self.0.bytes.min(waste);
        if self.0.smallest_skipped.is_some_and(|bytes| bytes <= limit.largest_move()) {
            waste
        } else {
            waste - self.0.bytes
        }
    }
}

/// A request that no room was found for, although the heap had the bytes.
#[derive(Clone, Copy)]
struct Refusal {
    bytes: usize,
    /// The fewest spare bytes that there have been since.
    spare: usize,
    /// By how much the spare bytes must rise above that for another search to be worth it.
    deficit: usize,
    leases_ended: usize,
}

/// The last refusal of each kind of [`Want`].
#[derive(Default)]
pub(super) struct Refusals([Option<Refusal>; 3]);

impl Refusals {
    pub(super) fn record(&mut self, store: &Store, want: Want, bytes: usize, deficit: usize) {
        *self.of(want) =
            Some(Refusal { bytes, spare: store.spare_bytes(), deficit, leases_ended: store.leases_ended() });
    }

    /// Whether a search for `bytes` would end as the last one did.
    pub(super) fn rule_out(&mut self, store: &Store, want: Want, bytes: usize) -> bool {
        let refusal = self.of(want);
        let Some(last) = refusal else { return false };
        last.spare = last.spare.min(store.spare_bytes());
        if last.leases_ended != store.leases_ended() || store.spare_bytes() - last.spare >= last.deficit {
            *refusal = None;
        }
        refusal.is_some_and(|last| bytes >= last.bytes)
    }

    fn of(&mut self, want: Want) -> &mut Option<Refusal> {
        &mut self.0[match want {
            Want::Hole => 0,
            Want::Top => 1,
            Want::Growth { .. } => 2,
        }]
    }
}
