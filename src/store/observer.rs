//! Tells a tool about every birth and death, at no cost while there is none.
//!
//! While an observer is set, no type is found quickly and every entry is `OBSERVED`. Checks that the fast
//! paths make anyway then send each allocation and release down the slow path, which does the telling.

use alloc::boxed::Box;

use super::{EntryIndex, Flags, Request, Store, TypeInfo};

/// Each call comes while the store is consistent, so it may panic.
pub(crate) trait Observer: Send + Sync {
    /// The object of table entry `entry` has been given room for `bytes`.
    fn allocated(&mut self, entry: u32, bytes: usize, align: usize, info: &'static TypeInfo);
    /// The object is about to give up its room. A resize is a `freed` and then an `allocated`.
    fn freed(&mut self, entry: u32);
    /// The program has run a full compaction.
    fn compacted(&mut self);
}

impl Store {
    /// Replaces the observer, and tells the new one about the objects that are there already.
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "the recorder needs `std`"))]
    pub(crate) fn set_observer(&mut self, observer: Option<Box<dyn Observer>>) -> Option<Box<dyn Observer>> {
        let previous = core::mem::replace(&mut self.observer, observer);
        let observed = self.observer.is_some();
        self.birth_flags = self.birth_flags.with(Flags::OBSERVED, observed);
        self.allow_quick_claims(false);
        let mut next = 0;
        while let Some(index) = self.table.find_from(next, |entry| entry.holds_object()) {
            next = index.get() + 1;
            self.table.entry_mut(index).unset(Flags::OBSERVED);
            if observed {
                self.table.entry_mut(index).set(Flags::OBSERVED);
                self.report_allocated(index, self.object_bytes(self.table.entry(index)));
            }
        }
        previous
    }

    pub(crate) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    /// Turns the fast path of allocation off, for an observer or for injected faults.
    pub(crate) fn allow_quick_claims(&mut self, allowed: bool) {
        self.types.set_recent_flags(allowed.then_some(self.birth_flags));
    }

    #[inline]
    pub(crate) fn report_allocated(&mut self, live: EntryIndex, bytes: usize) {
        if self.is_observed() {
            let Request { info, align, .. } = self.request_for(self.table.entry(live), 0);
            self.observer.iter_mut().for_each(|observer| observer.allocated(live.get(), bytes, align, info));
        }
    }

    #[inline]
    pub(crate) fn report_freed(&mut self, live: EntryIndex) {
        if let Some(observer) = self.observer.as_mut().filter(|_| self.table.entry(live).has(Flags::OBSERVED))
        {
            observer.freed(live.get());
        }
    }

    pub(crate) fn report_compacted(&mut self) {
        self.observer.iter_mut().for_each(|observer| observer.compacted());
    }
}
