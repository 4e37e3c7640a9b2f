//! Ways to the rows of a table that hold no reference to the table itself.

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Page, ROWS_PER_PAGE, Row, Table};
use crate::reference::RowId;
use crate::types::Kind;

/// A copy of where a table's pages are. No row is opened or closed for as long as it lives.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'table> {
    directory: NonNull<NonNull<Page>>,
    len: usize,
    table: PhantomData<&'table Table>,
}

impl Table {
    #[inline(always)]
    pub(crate) fn rows(&self) -> Rows<'_> {
        Rows { directory: self.directory, len: self.len, table: PhantomData }
    }
}

impl Rows<'_> {
    pub(crate) const NONE: Self = Self { directory: NonNull::dangling(), len: 0, table: PhantomData };

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Any row that the table has reached, and its kind. Another thread may be changing the rest of the row.
    #[inline(always)]
    pub(crate) fn peek(self, id: RowId) -> Option<(NonNull<Row>, Option<Kind>)> {
        let (page, in_page) = (id.number() / ROWS_PER_PAGE, id.number() % ROWS_PER_PAGE);
        // SAFETY: PAGED. Only opening and closing a row change the directory or a kind.
        ((page as usize) < self.len).then(|| unsafe {
            let row = self.directory.add(page as usize).read().cast::<Row>().add(in_page as usize);
            (row, (*row.as_ptr()).kind)
        })
    }
}
