//! When a collection is due, and how much each of its steps does.

use crate::step::{LOOKUP, Meter, StepLimit};
use crate::store::{Effort, Stage, Store};

/// A collection is not worth its fixed costs before the heap has grown by this much, if it has the room.
const MIN_GROWTH: usize = 1 << 20;
/// Nor is it due before the heap has grown by this part of its budget, however little room is left.
const MIN_GROWTH_PART: usize = 64;
/// A step that has taken up the roots may overrun by this part of its limit, to trace what was new in them.
const GRACE_PART: usize = 8;

/// When the next step is due, and the least that it does. Work is priced as a [`Meter`] counts it.
pub(super) struct Pace {
    /// The packed size above which a step is due.
    due_at: usize,
    /// The most that the phases in hand should cost, if the program does not add to their work.
    estimate: usize,
    /// By how many bytes the heap may grow until that work is done.
    runway: usize,
    /// How much more work those phases may take before the steps double.
    patience: usize,
    /// The packed size above which the steps double at once.
    ceiling: usize,
    /// What a step spends even if that is past its limit.
    least: usize,
    /// How many steps have taken up the roots without finishing.
    attempts: u32,
}

impl Pace {
    const DUE: Self =
        Self { due_at: 0, estimate: 0, runway: 0, patience: 0, ceiling: usize::MAX, least: 1, attempts: 0 };

    pub(super) fn after_cycle(store: &Store) -> Self {
        let packed = store.packed_bytes();
        let growth = packed.saturating_mul(2).max(MIN_GROWTH).min(store.available() / 2);
        let due_at = packed + growth.max((store.budget() / MIN_GROWTH_PART).min(MIN_GROWTH.max(packed)));
        Self { due_at, ..Self::DUE }
    }

    #[inline]
    pub(super) fn is_due(&self, store: &Store) -> bool {
        store.packed_bytes() > self.due_at
    }

    #[inline]
    pub(super) fn count_outside(&mut self, bytes: usize) {
        self.due_at = self.due_at.saturating_sub(bytes);
    }

    /// For the phases before and after marking. Steps are due until those end.
    pub(super) fn of_dropping(store: &Store) -> Self {
        let estimate = store.price_of_tracing().saturating_mul(8).saturating_add(price_of_rows(store));
        Self { estimate, patience: estimate, ceiling: ceiling_above(store), ..Self::DUE }
    }

    pub(super) fn of_marking(store: &Store) -> Self {
        let estimate = store.price_of_tracing().saturating_add(price_of_rows(store));
        let runway = (store.packed_bytes() / 4).min(store.available() / 2);
        let patience = estimate.saturating_add(estimate / 2);
        Self { due_at: store.packed_bytes(), estimate, runway, patience, ..Self::DUE }
    }

    pub(super) fn allow(&self, limit: StepLimit) -> Allowance {
        Allowance { meter: Meter::new(limit), least: self.least, is_lifted: false, spent: 0, progress: 0 }
    }

    /// What a step may spend beyond its limit on the roots. It grows with each step for which it was too little.
    pub(super) fn next_grace(&mut self, allowance: &Allowance) -> usize {
        self.attempts += 1;
        let grace = (allowance.meter.whole() / GRACE_PART).max(LOOKUP);
        grace.saturating_mul(2_usize.saturating_pow(self.attempts.saturating_sub(3)))
    }

    /// Lets the heap grow in proportion to the marking that a step has done. If the program makes work as
    /// fast as steps do it, it doubles them until they gain on it.
    pub(super) fn note_step(&mut self, allowance: &Allowance, store: &Store) {
        if store.packed_bytes() > self.ceiling {
            (self.ceiling, self.patience) = (ceiling_above(store), 0);
        }
        if store.stage() == Stage::Marking {
            let earned = self.runway as u128 * allowance.progress as u128 / self.estimate.max(1) as u128;
            let is_late = self.patience < self.estimate / 2 || self.least > 1;
            self.due_at = if is_late { 0 } else { self.due_at.saturating_add(earned as usize) };
        }
        if allowance.progress <= self.patience {
            self.patience -= allowance.progress;
        } else {
            self.least = allowance.spent.max(self.least).saturating_mul(2);
            self.patience = self.estimate / 4;
        }
    }
}

/// A heap that grows past this while its garbage is being dropped makes garbage faster than steps drop it.
fn ceiling_above(store: &Store) -> usize {
    store.packed_bytes() + (store.packed_bytes() / 4).max(MIN_GROWTH / 16)
}

fn price_of_rows(store: &Store) -> usize {
    (store.rows().len() + 1).saturating_mul(4 * LOOKUP)
}

/// What one step may still do.
pub(super) struct Allowance {
    meter: Meter,
    /// What the step may spend even if that is past its limit.
    least: usize,
    /// The step has to finish the marking.
    is_lifted: bool,
    spent: usize,
    /// The part of `spent` that went to objects and not to references, as the pace's estimate counts it.
    progress: usize,
}

impl Allowance {
    #[inline]
    pub(super) fn goes_on(&self) -> bool {
        !self.meter.is_spent() || self.spent < self.least || self.is_lifted
    }

    /// How much to do before the next call of [`Self::spend`].
    #[inline]
    pub(super) fn piece(&self) -> usize {
        if self.is_lifted {
            usize::MAX
        } else if self.meter.is_spent() {
            self.least.saturating_sub(self.spent).max(1)
        } else {
            self.meter.piece().max(1)
        }
    }

    #[inline]
    pub(super) fn spend(&mut self, price: usize) {
        self.spend_tracing(Effort { objects: price, references: 0 });
    }

    #[inline]
    pub(super) fn spend_tracing(&mut self, Effort { objects, references }: Effort) {
        self.meter.spend(objects.saturating_add(references));
        self.spent = self.spent.saturating_add(objects).saturating_add(references);
        self.progress = self.progress.saturating_add(objects);
    }

    /// Makes sure that the step can spend `more`.
    pub(super) fn grant(&mut self, more: usize) {
        self.least = self.least.max(self.spent.saturating_add(more));
    }

    pub(super) fn lift_limit(&mut self) {
        self.is_lifted = true;
    }

    /// Takes back whatever was allowed for the sake of marking.
    pub(super) fn restore_limit(&mut self) {
        (self.is_lifted, self.least, self.progress) = (false, 0, 0);
    }
}
