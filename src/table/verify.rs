//! Recounts what the table caches.

use super::{Row, RowId, Table, rows_of};
use crate::error::{Error, check, recount};
use crate::types::Shelf;

impl Table {
    /// Checks the pages and the free rows. Returns how many pages are there.
    pub(crate) fn verify(&self) -> Result<usize, Error> {
        let (mut pages, mut free, mut absent) = (0, 0, 0);
        for page in 0..self.len as u32 {
            if self.page(page).is_none() {
                absent += usize::from(self.notes(page).floor != self.end_generation);
                continue;
            }
            let rows = || rows_of(page).filter_map(|id| self.row(id));
            let used = rows().filter(|row| row.kind.is_some()).count();
            recount("a page's rows in use", self.notes(page).link as usize, used)?;
            check("a page is given back with its last row", used > 0)?;
            check("a free row has no live slot", rows().all(|row| row.kind.is_some() || row.live == 0))?;
            free += rows().filter(|row| row.kind.is_none() && self.takes_objects(row)).count();
            pages += 1;
        }
        let next =
            |&page: &u32| self.notes(page).link.checked_sub(1).filter(|&next| (next as usize) < self.len);
        recount("absent pages", core::iter::successors(self.absent, next).take(absent + 1).count(), absent)?;
        recount("free rows", self.verify_list(self.free_rows, |_, row| row.kind.is_none())?, free)?;
        Ok(pages)
    }

    /// Checks that the rows of a shelf `belong` there. Returns how many are open.
    pub(crate) fn verify_shelf(&self, shelf: Shelf, belongs: impl Fn(&Row) -> bool) -> Result<usize, Error> {
        check("a shelf's spare row is its own", self.row(shelf.spare).is_none_or(&belongs))?;
        self.verify_list(shelf.open, |id, row| belongs(row) && (row.live != 0 || id == shelf.spare))
    }

    /// Whether a row belongs on a list.
    pub(crate) fn takes_objects(&self, row: &Row) -> bool {
        row.live != u64::MAX && row.next_generation != self.end_generation
    }

    fn verify_list(&self, first: RowId, belongs: impl Fn(RowId, &Row) -> bool) -> Result<usize, Error> {
        let (mut id, mut previous, mut len) = (first, None, 0);
        while let Some(row) = self.row(id) {
            check("a listed row belongs on its list", self.takes_objects(row) && belongs(id, row))?;
            check(
                "a list of rows links both ways",
                previous.is_none_or(|it| row.previous == it && id != first),
            )?;
            (previous, id, len) = (Some(id), row.next, len + 1);
        }
        check("a list of rows ends", id == RowId::NONE).map(|()| len)
    }
}
