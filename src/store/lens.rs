//! Reads rows and pools through copies of the store's pointers.
//!
//! A loop can keep those in registers. And while the store is split, a thread that reads through them needs
//! no `&Store`, which would be unsound beside the `&mut Store` with which another thread frees objects.
//!
//! TURNS: while the store is split, a reference to it exists only under the lock. Whoever holds that may free
//! objects of its own type, but opens and closes no row. So a row changes only through the view of its type,
//! unless it has a lodger. If there are any, rows are read only under the lock.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, Ordering};

use super::Store;
use super::found::Away;
use crate::fixed::back_off;
use crate::pools::{Cell, Pool, View};
use crate::reference::RowId;
use crate::table::{Row, Rows};
use crate::types::Items;

#[derive(Clone, Copy)]
pub(super) struct Lens<'store> {
    base: NonNull<u8>,
    rows: Rows<'store>,
    store: NonNull<Store>,
    /// `None` if this stands for a plain `&Store`.
    lock: Option<&'store AtomicBool>,
    /// Whether rows are read only under the lock.
    is_careful: bool,
    /// Whether a row alone tells which objects there are: it is not careful, and none is condemned.
    is_direct: bool,
}

// SAFETY: the store is `Send` and `Sync`, and TURNS keeps the threads apart.
unsafe impl Send for Lens<'_> {}
// SAFETY: as above.
unsafe impl Sync for Lens<'_> {}

impl<'store> Lens<'store> {
    #[inline(always)]
    pub(super) fn of(store: &'store Store) -> Self {
        Self {
            base: store.base,
            rows: store.table.rows(),
            store: store.into(),
            lock: None,
            is_careful: false,
            is_direct: !store.is_sweeping(),
        }
    }

    /// A lens for the parts of a split store to share. `lock` is clear.
    #[inline]
    pub(super) fn splitting(store: &'store mut Store, lock: &'store mut bool) -> Self {
        let store = NonNull::from(store);
        // SAFETY: both stay borrowed, and the lens keeps no reference to the store.
        unsafe {
            let (is_careful, lock) = (store.as_ref().totals.lodgers > 0, Some(AtomicBool::from_ptr(lock)));
            let plain = Self::of(store.as_ref());
            Self { store, lock, is_careful, is_direct: plain.is_direct && !is_careful, ..plain }
        }
    }

    #[inline(always)]
    pub(super) fn is_careful(&self) -> bool {
        self.is_careful
    }

    #[inline(always)]
    pub(super) fn is_direct(&self) -> bool {
        self.is_direct
    }

    #[inline(always)]
    pub(super) fn rows(&self) -> Rows<'store> {
        self.rows
    }

    /// # Safety
    /// Nobody changes the row while the result is used: see TURNS.
    #[inline(always)]
    pub(super) unsafe fn row(&self, id: RowId) -> Option<(&'store Row, View<&'store Pool>)> {
        // SAFETY: the caller's promise, and the row is this store's.
        unsafe {
            let row = self.rows.peek(id)?.0.as_ref();
            Some((row, self.pool(row)))
        }
    }

    /// # Safety
    /// The row is this store's.
    #[inline(always)]
    pub(super) unsafe fn pool(&self, row: &'store Row) -> View<&'store Pool> {
        // SAFETY: the caller's promise.
        unsafe { View::new(row.pool(), self.base) }
    }

    /// Where the arena starts.
    #[inline(always)]
    pub(super) fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// The object in the body that a cell names, and its generation. `None` also if the object is a lodger
    /// or has a lease on record, which only the store can make sense of.
    ///
    /// # Safety
    /// `cell` is of `row`, which is from [`Self::row`].
    #[inline(always)]
    pub(super) unsafe fn plain_body(&self, row: &Row, cell: Cell<'_>) -> Option<(u32, Items)> {
        // SAFETY: the caller's promise, and the word names the block.
        let (away, generation) = unsafe { Away::labelled(self.base, row, cell, cell.word().body()?) };
        (generation % 2 == 1 && away.body.lodging().is_none()).then(|| (generation, away.body.items()))
    }

    /// Shows `read` the store, whose objects it must leave alone.
    #[inline]
    pub(super) fn consult<R>(&self, read: impl FnOnce(&Store) -> R) -> R {
        let _turn = self.lock.map(Turn::wait_for);
        // SAFETY: TURNS.
        read(unsafe { self.store.as_ref() })
    }

    /// # Safety
    /// The lens is from [`Self::splitting`]. `release` only frees or notes writes to objects of a type that the caller has to itself.
    pub(super) unsafe fn release<R>(&self, release: impl FnOnce(&mut Store) -> R) -> R {
        let _turn = self.lock.map(Turn::wait_for);
        // SAFETY: TURNS, and the caller's promise.
        unsafe { &mut *self.store.as_ptr() }.parking(release)
    }
}

/// Holds the lock until it goes, also in a panic.
struct Turn<'lock>(&'lock AtomicBool);

impl<'lock> Turn<'lock> {
    #[inline]
    fn wait_for(lock: &'lock AtomicBool) -> Self {
        let mut round = 0_u32;
        while lock.load(Ordering::Relaxed) || lock.swap(true, Ordering::Acquire) {
            back_off(round);
            round = round.saturating_add(1);
        }
        Self(lock)
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}
