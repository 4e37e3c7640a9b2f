//! Opens, moves and drops the table's pages.

use super::{RETIRED_AGE, Table, UNITS_PER_ENTRY};
use crate::reference::Place;
use crate::store::entry::Entry;
use crate::store::rows::{Row, RowNotes};

impl Table {
    /// The row that the next page should fill.
    pub(in crate::store) fn vacant_row(&mut self) -> Option<usize> {
        if self.absent.first().is_none() && self.row_count() < self.max_rows {
            self.absent.insert(self.row_count());
            self.add_row();
        }
        self.absent.first()
    }

    /// Gives a vacant row a page of bare entries.
    ///
    /// # Safety
    /// A page's worth of memory at `page` is the table's until it is moved or dropped.
    pub(in crate::store) unsafe fn open_page(&mut self, row: usize, page: Place) {
        let generation =
            self.retired_generation.wrapping_sub(RETIRED_AGE).wrapping_add(self.notes(row).floor);
        let last = self.position_mask();
        for position in 0..=last {
            let entry = Entry::bare(generation, if position == last { 0 } else { position as u16 + 2 });
            // SAFETY: the caller gave us the page.
            unsafe { self.base.add(page.offset()).cast::<Entry>().add(position as usize).write(entry) };
        }
        // SAFETY: the page is now initialised.
        unsafe { self.move_page(row, page) };
        self.row_mut(row).set_first_bare(1);
        self.pages += 1;
        self.absent.remove(row);
        self.with_bare_entries.insert(row);
    }

    /// # Safety
    /// The row's entries are now at `page`, as PAGED asks.
    pub(in crate::store) unsafe fn move_page(&mut self, row: usize, page: Place) {
        let units_before = ((row as u32) << self.page_shift()).wrapping_mul(UNITS_PER_ENTRY);
        self.row_mut(row).origin = page.plus_units(units_before.wrapping_neg());
    }

    /// Makes absent a page with no entry that is live or listed.
    pub(in crate::store) fn drop_page(&mut self, row: usize) {
        let floor = self.entries(row).iter().map(|entry| self.age(entry.generation())).max().unwrap_or(0);
        self.notes_mut(row).floor = floor;
        self.pages -= 1;
        self.row_mut(row).set_first_bare(0);
        self.with_bare_entries.remove(row);
        if floor != RETIRED_AGE {
            self.absent.insert(row);
        }
        // SAFETY: PAGED allows the dead page.
        unsafe { self.move_page(row, self.dead_page) };
    }

    /// Where a row's page is, unless it is absent.
    pub(in crate::store) fn page(&self, row: usize) -> Option<Place> {
        let place = self.row(row).origin.plus_units(self.numbers(row).start.wrapping_mul(UNITS_PER_ENTRY));
        (place != self.dead_page).then_some(place)
    }

    pub(in crate::store) fn empty_pages(&self) -> usize {
        self.pages - self.occupied_rows
    }

    pub(in crate::store) fn occupied_rows(&self) -> usize {
        self.occupied_rows
    }

    pub(super) fn add_row(&mut self) {
        let row = self.row_count();
        // SAFETY: there is room for `max_rows`, and the new row leads to the dead page (PAGED).
        unsafe {
            self.rows().add(row).write(Row::EMPTY);
            self.notes.add(row).write(RowNotes::default());
            self.shape += 1 << 32;
            self.move_page(row, self.dead_page);
        }
    }
}
