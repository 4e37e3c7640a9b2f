//! An arena's memory where there is an operating system: pages, committed on use.

use core::ops::Range;
use core::ptr::NonNull;

use super::SystemError;
use super::pages::{self, PageError, Pages};

/// What a [`SystemError`] holds.
pub(super) type Cause = PageError;

/// Memory that reads as zero until it is written. Ranges are whole pages.
pub(crate) struct System(Pages);

impl System {
    pub(super) const COMMITS_ON_USE: bool = true;

    pub(super) fn page_size() -> usize {
        pages::page_size()
    }

    pub(super) fn reserve(bytes: usize, align: usize) -> Result<Self, SystemError> {
        Pages::reserve_aligned(bytes, align).map(Self).map_err(SystemError)
    }

    pub(super) fn base(&self) -> NonNull<u8> {
        self.0.as_ptr()
    }

    pub(super) fn commit(&self, range: Range<usize>) -> Result<(), SystemError> {
        self.0.commit(range).map_err(SystemError)
    }

    pub(super) fn decommit(&self, range: Range<usize>) -> Result<(), SystemError> {
        self.0.decommit(range).map_err(SystemError)
    }

    pub(super) fn lock(&self, range: Range<usize>) -> Result<(), SystemError> {
        self.0.lock(range).map_err(SystemError)
    }

    /// Advice: if the system refuses, the pages only stay resident.
    pub(super) fn discard(&self, range: Range<usize>) {
        let _ = self.0.discard(range);
    }

    /// Advice: if the system refuses, the heap is only slower or larger.
    pub(super) fn advise_huge_pages(&self, range: Range<usize>, wanted: bool) {
        let _ = if wanted { self.0.prefer_huge_pages(range) } else { self.0.avoid_huge_pages(range) };
    }
}
