//! Tells a tool about every birth and death, at no cost while there is none.
//!
//! While an observer is set, no type is found quickly. That sends each allocation and release down the slow
//! path, which does the telling.

use alloc::boxed::Box;

use super::Store;
use crate::reference::SlotId;
use crate::types::TypeInfo;

/// Each call comes while the store is consistent, so it may panic.
pub(crate) trait Observer: Send + Sync {
    /// The object in slot number `slot` has been given room for `bytes`.
    fn allocated(&mut self, slot: u32, bytes: usize, align: usize, info: &'static TypeInfo);
    /// The object gives up its room. A resize is a `freed` and then an `allocated`.
    fn freed(&mut self, slot: u32);
    /// The program has run a full compaction.
    fn compacted(&mut self);
}

impl Store {
    /// Replaces the observer, and tells the new one about the objects that are there already.
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "the recorder needs `std`"))]
    pub(crate) fn set_observer(&mut self, mut observer: Option<Box<dyn Observer>>) {
        self.observer = None;
        if let Some(observer) = &mut observer {
            for found in self.objects() {
                observer.allocated(
                    found.handle().slot().number(),
                    found.bytes(),
                    found.align(),
                    found.info(),
                );
            }
        }
        self.observer = observer;
        self.update_fast_paths();
    }

    /// Turns the fast paths off, or on unless there is an observer or a sweep.
    pub(crate) fn allow_fast_paths(&mut self, allowed: bool) {
        self.allows_fast_paths = allowed;
        self.update_fast_paths();
    }

    pub(super) fn update_fast_paths(&mut self) {
        self.types.set_quick(self.allows_fast_paths && !self.is_observed() && !self.is_sweeping());
    }

    pub(crate) fn report_compacted(&mut self) {
        self.observer.iter_mut().for_each(|observer| observer.compacted());
    }

    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    pub(super) fn report_allocated(&mut self, slot: SlotId, bytes: usize) {
        let found =
            self.observer.as_ref().and_then(|_| self.at(slot)).map(|found| (found.align(), found.info()));
        if let Some((observer, (align, info))) = self.observer.as_mut().zip(found) {
            observer.allocated(slot.number(), bytes, align, info);
        }
    }

    #[inline]
    pub(super) fn report_freed(&mut self, slot: SlotId) {
        if let Some(observer) = &mut self.observer {
            observer.freed(slot.number());
        }
    }

    #[inline]
    pub(super) fn report_resized(&mut self, slot: SlotId, bytes: usize) {
        self.report_freed(slot);
        self.report_allocated(slot, bytes);
    }
}
