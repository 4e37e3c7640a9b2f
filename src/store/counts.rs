//! The pages of counts, stacked down from the arena's end. Each serves one row of the table.
//!
//! Other threads reach counts without a lock, so these pages never move (KEPT). The lowest vacant page is
//! used first, and the stack shrinks from its end.

use core::ptr::NonNull;

use super::geometry::Geometry;
use super::rows::RowSet;
use super::{EntryIndex, Shortage, Store};
use crate::memory::poison;
use crate::reference::{Count, Rack, Shared};

/// Each page starts with the number of its open counts. Its racks follow.
type OpenCounts = u64;

pub(super) struct Counts {
    pub(super) shared: NonNull<Shared>,
    /// What is left of a release queue that has been taken.
    pub(super) queued: Option<u32>,
    pub(super) open: usize,
    /// How many entries are `LEASED`.
    pub(super) leased: usize,
    /// How many leases have ever begun, wrapping.
    pub(super) leases_begun: usize,
    racks_per_page: usize,
    page_bytes: usize,
    /// How many pages are set aside, and how many of them reach the last one in use.
    pages: usize,
    needed_pages: usize,
    pub(super) peak_bytes: usize,
    /// The pages below `needed_pages` that serve no row.
    vacant: RowSet,
}

impl Counts {
    /// # Safety
    /// `shared` is initialised at the base of an arena that `geometry` describes, with zeroed row sets.
    pub(super) unsafe fn new(shared: NonNull<Shared>, geometry: &Geometry) -> Self {
        let racks_per_page = (1 << geometry.page_shift) / Rack::COUNTS;
        Self {
            shared,
            queued: None,
            open: 0,
            leased: 0,
            leases_begun: 0,
            racks_per_page,
            page_bytes: (size_of::<OpenCounts>() + racks_per_page * size_of::<Rack>()).next_multiple_of(16),
            pages: 0,
            needed_pages: 0,
            peak_bytes: 0,
            // SAFETY: the caller's promise. There are never more pages than rows.
            vacant: unsafe { RowSet::new(shared.cast::<u8>().add(geometry.row_sets[2]), geometry.max_rows) },
        }
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.pages * self.page_bytes
    }

    /// The bytes after [`Store::trim_counts`].
    pub(super) fn needed_bytes(&self) -> usize {
        self.needed_pages * self.page_bytes
    }

    pub(super) fn page_bytes(&self) -> usize {
        self.page_bytes
    }
}

impl Store {
    /// The count of an entry whose count is open.
    #[inline]
    pub(super) fn count(&self, index: EntryIndex) -> Count {
        let page = self.count_page(self.table.notes(self.table.row_of(index)).count_page as usize - 1);
        let rack = (index.get() & self.table.position_mask()) as usize / Rack::COUNTS;
        // SAFETY: the page has a rack for each entry of its row.
        Count::new(unsafe { page.add(1).cast::<Rack>().add(rack) }, index.get())
    }

    /// Opens the count of a live entry that has none, at one owner.
    #[inline]
    pub(super) fn open_count(&mut self, live: EntryIndex) -> Result<Count, Shortage> {
        let row = self.table.row_of(live);
        if self.table.notes(row).count_page == 0 {
            self.table.notes_mut(row).count_page = self.take_count_page()? as u32 + 1;
        }
        let count = self.count(live);
        // SAFETY: the row's page is set up, and this count is not open.
        unsafe {
            *self.count_page(self.table.notes(row).count_page as usize - 1).as_ptr() += 1;
            count.open();
        }
        self.counts.open += 1;
        Ok(count)
    }

    /// Closes a count that nobody else holds.
    #[inline]
    pub(super) fn close_count(&mut self, live: EntryIndex) {
        let row = self.table.row_of(live);
        let page = self.table.notes(row).count_page as usize - 1;
        // SAFETY: the page is set up, and only the store uses this figure.
        let open = unsafe { self.count_page(page).as_mut() };
        *open -= 1;
        self.counts.open -= 1;
        if *open == 0 {
            self.table.notes_mut(row).count_page = 0;
            let counts = &mut self.counts;
            counts.vacant.insert(page);
            while counts.needed_pages > 0 && counts.vacant.contains(counts.needed_pages - 1) {
                counts.needed_pages -= 1;
                counts.vacant.remove(counts.needed_pages);
            }
        }
    }

    /// How many counts the page of `row` says are open.
    pub(super) fn open_counts_in(&self, row: usize) -> usize {
        let page = self.table.notes(row).count_page.checked_sub(1);
        // SAFETY: a row's page is set up.
        page.map_or(0, |page| unsafe { self.count_page(page as usize).read() } as usize)
    }

    /// Gives the pages past the last one in use back to the region.
    pub(crate) fn trim_counts(&mut self) {
        self.counts.pages = self.counts.needed_pages;
        self.update_region_limit();
    }

    fn take_count_page(&mut self) -> Result<usize, Shortage> {
        let page = self.counts.vacant.first().unwrap_or(self.counts.needed_pages);
        if page == self.counts.pages {
            let bytes = self.counts.page_bytes;
            if bytes > self.room_above_top() {
                return Err(Shortage::AboveTop(bytes));
            }
            let start = self.geometry.arena_bytes - self.counts.bytes() - bytes;
            self.arena.commit_back(start)?;
            self.counts.pages += 1;
            self.counts.peak_bytes = self.counts.peak_bytes.max(self.counts.bytes());
            self.update_region_limit();
        }
        self.counts.vacant.remove(page);
        self.counts.needed_pages = self.counts.needed_pages.max(page + 1);
        let open = self.count_page(page);
        poison::occupy(open.as_ptr().cast(), self.counts.page_bytes);
        // SAFETY: the page is committed, lies above the region's limit, and has no open count.
        unsafe {
            open.write(0);
            for rack in 0..self.counts.racks_per_page {
                Count::mount(open.add(1).cast::<Rack>().add(rack), self.counts.shared);
            }
        }
        Ok(page)
    }

    #[inline]
    fn count_page(&self, page: usize) -> NonNull<OpenCounts> {
        // SAFETY: the pages lie in the arena.
        unsafe { self.table.base().add(self.geometry.arena_bytes - (page + 1) * self.counts.page_bytes) }
            .cast()
    }
}
