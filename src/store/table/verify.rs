//! Recounts what the table caches.

use super::Table;
use crate::error::{Error, check, recount};
use crate::reference::Place;
use crate::store::entry::{Entry, Flags};

impl Table {
    /// Recounts each page's live and bare entries.
    pub(in crate::store) fn verify(&self) -> Result<(), Error> {
        for row in 0..self.row_count() {
            let entries = self.entries(row);
            let count =
                |wanted: &dyn Fn(&Entry) -> bool| entries.iter().filter(|entry| wanted(entry)).count();
            recount("live entries in a page", self.live_in(row), count(&|entry| entry.has(Flags::LIVE)))?;
            let is_shown = |entry: &Entry| entry.is_alive() && !entry.has(Flags::LEASED);
            check(
                "a generation is odd just when its entry is visible",
                count(&|e| e.is_visible() != is_shown(e)) == 0,
            )?;
            if self.page(row).is_none() {
                check("the dead page has no places", count(&|entry| entry.place != Place::NONE) == 0)?;
                continue;
            }
            let is_bare = |entry: &Entry| {
                !entry.has(Flags::LIVE)
                    && entry.place == Place::NONE
                    && entry.generation() != self.retired_generation
            };
            let entry_at = |position: u16| entries.get(usize::from(position.checked_sub(1)?));
            let chain = core::iter::successors(entry_at(self.row(row).first_bare()), |entry| {
                entry_at(entry.next_bare())
            });
            let chained = chain.take(entries.len() + 1).take_while(|entry| is_bare(entry)).count();
            recount("bare entries in a page", chained, count(&is_bare))?;
            check(
                "pages with bare entries are known",
                self.with_bare_entries.contains(row) == (chained > 0),
            )?;
        }
        let pages = (0..self.row_count()).filter_map(|row| self.page(row)).count();
        recount("pages of the table", self.pages, pages)?;
        let occupied = (0..self.row_count()).filter(|&row| self.live_in(row) > 0).count();
        recount("pages with a live entry", self.occupied_rows, occupied)
    }
}
