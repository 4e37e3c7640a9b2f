//! One step of marking, and the roots that can end it.

use super::pace::{Allowance, Pace};
use super::tally;
use crate::reference::AnyHandle;
use crate::reflect::Visitor;
use crate::store::{RootFollower, Roots, Store, Tracer};

/// The state of one step of marking.
pub(super) struct Marker<'a> {
    tracer: Tracer<'a>,
    allowance: &'a mut Allowance,
    pace: &'a mut Pace,
    /// What the step may spend beyond its limit on each kind of root that it takes up.
    grace: usize,
    /// The program has had the chance to change marked objects behind `&`.
    was_shared: bool,
    /// Whether the roots that the heap knows by itself have been taken up.
    has_own_roots: bool,
    /// Whether the counted objects with an owner outside the heap have.
    has_tallied: bool,
    /// The program has been told that an object is reached only because that was not known yet. What it adds
    /// from then on may be garbage, and a later step asks again.
    has_guessed: bool,
}

impl<'a> Marker<'a> {
    pub(super) fn new(
        tracer: Tracer<'a>,
        allowance: &'a mut Allowance,
        pace: &'a mut Pace,
        was_shared: bool,
    ) -> Self {
        Self {
            tracer,
            allowance,
            pace,
            grace: 0,
            was_shared,
            has_own_roots: false,
            has_tallied: false,
            has_guessed: false,
        }
    }

    /// Takes the step, and returns whether everything that is reachable is then marked.
    pub(super) fn finishes(mut self, name_roots: &mut dyn FnMut(&mut Roots<'_>)) -> bool {
        if !self.drains() {
            return false;
        }
        self.grace = self.pace.next_grace(self.allowance);
        self.allowance.grant(self.grace);
        name_roots(&mut Roots::new(&mut self));
        if self.was_shared {
            // `name_roots` may have read objects since they were last looked at, and taken an owner out of one.
            (self.has_own_roots, self.has_tallied) = (false, false);
        }
        !self.has_guessed && self.is_exact()
    }

    /// Traces as far as the allowance goes, and returns whether nothing is left to trace.
    fn drains(&mut self) -> bool {
        while !self.tracer.is_finished() && self.allowance.goes_on() {
            self.allowance.spend_tracing(self.tracer.trace(self.allowance.piece()));
        }
        self.tracer.is_finished()
    }

    /// Takes up the heap's own roots, and returns whether the marks are now those that all the roots so far lead to.
    fn is_exact(&mut self) -> bool {
        if !self.has_own_roots && self.drains() {
            self.has_own_roots = true;
            self.tracer.store().mark_leased();
            self.add_shared_changes();
            if self.drains() && tally::is_needed(self.tracer.store()) {
                self.tally();
            }
        }
        self.drains()
    }

    fn add_shared_changes(&mut self) {
        if core::mem::take(&mut self.was_shared) {
            self.tracer.add_shared_changes();
            self.allowance.grant(self.grace);
        }
    }

    fn tally(&mut self) {
        if !self.has_tallied {
            self.has_tallied = true;
            tally::shade_owned_elsewhere(self.tracer.store());
            self.allowance.grant(self.grace);
        }
    }
}

// SAFETY: STILL: marking writes to no object, and neither moves nor frees any.
unsafe impl RootFollower for Marker<'_> {
    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor)) {
        if !self.has_guessed {
            self.tracer.add_roots(visit);
            self.drains();
        }
    }

    fn has_reached(&mut self, handle: AnyHandle) -> bool {
        let Some(is_counted) = self.tracer.store().alive(handle, None).map(|found| found.count().is_some())
        else {
            return false;
        };
        if self.has_guessed || self.tracer.store().is_marked(handle.slot()) {
            return true;
        }
        if self.is_exact() && is_counted {
            self.tally();
        }
        self.has_guessed = !self.drains();
        let is_reached = self.has_guessed || self.tracer.store().is_marked(handle.slot());
        if !is_reached {
            // The program acts on this answer, so it must not get to run again before the answer comes true.
            self.allowance.lift_limit();
        }
        is_reached
    }

    fn lend_store(&mut self) -> Option<&Store> {
        self.was_shared = true;
        Some(self.tracer.store())
    }
}
