//! Reads rows and pools through copies of the store's pointers, which a loop can keep in registers.

use super::Store;
use crate::pools::{Pool, View};
use crate::reference::RowId;
use crate::table::{Row, Rows};
use core::ptr::NonNull;

#[derive(Clone, Copy)]
pub(crate) struct Lens<'store> {
    base: NonNull<u8>,
    rows: Rows<'store>,
    store: &'store Store,
}

// SAFETY: it stands for a `&Store`.
unsafe impl Send for Lens<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lens<'_> {}

impl Store {
    #[inline(always)]
    pub(crate) fn lens(&self) -> Lens<'_> {
        Lens { base: self.base, rows: self.table.rows(), store: self }
    }
}

impl<'store> Lens<'store> {
    #[inline(always)]
    pub(super) fn row(&self, id: RowId) -> Option<(&'store Row, View<&'store Pool>)> {
        // SAFETY: STILL. The row is of this store's table, and its pool of this arena.
        unsafe {
            let row = self.rows.peek(id)?.0.as_ref();
            Some((row, View::new(row.pool(), self.base)))
        }
    }

    #[inline(always)]
    pub(super) fn consult<R>(&self, read: impl FnOnce(&Store) -> R) -> R {
        read(self.store)
    }
}
