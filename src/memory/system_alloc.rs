//! An arena's memory where there are no pages to be had: one block of the global allocator.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use core::ops::Range;
use core::ptr::NonNull;

use super::SystemError;

/// What a [`SystemError`] holds.
pub(super) type Cause = &'static str;

/// Memory that reads as zero until it is written.
pub(crate) struct System(NonNull<u8>, Layout);

impl System {
    pub(super) const COMMITS_ON_USE: bool = false;

    pub(super) fn page_size() -> usize {
        4096
    }

    pub(super) fn reserve(bytes: usize, _align: usize) -> Result<Self, SystemError> {
        let refused = SystemError("the global allocator has no block the size of the budget");
        let layout = Layout::from_size_align(bytes.max(1), Self::page_size()).map_err(|_| refused)?;
        // SAFETY: the size is not zero.
        Ok(Self(NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or(refused)?, layout))
    }

    pub(super) fn base(&self) -> NonNull<u8> {
        self.0
    }

    pub(super) fn commit(&self, _: Range<usize>) -> Result<(), SystemError> {
        Ok(())
    }

    pub(super) fn decommit(&self, _: Range<usize>) -> Result<(), SystemError> {
        Ok(())
    }

    pub(super) fn lock(&self, _: Range<usize>) -> Result<(), SystemError> {
        Err(SystemError("memory cannot be locked on this platform"))
    }

    pub(super) fn discard(&self, _: Range<usize>) {}

    pub(super) fn advise_huge_pages(&self, _: Range<usize>, _wanted: bool) {}
}

impl Drop for System {
    fn drop(&mut self) {
        // SAFETY: `reserve` allocated this block with this layout.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}
