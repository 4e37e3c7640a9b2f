//! One row of the handle table.

use core::marker::PhantomPinned;

use crate::pools::Pool;
use crate::reference::RowId;
use crate::types::Kind;

/// Generations end in two ones, which leaves a bit to the pool's words.
pub(super) const GENERATION_STEP: u32 = 4;

/// Sixty-four slots of one type and size class.
///
/// All but the pool and the marks is logical: only allocating and freeing change it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Row {
    pool: Pool,
    /// `None` while the row is free.
    pub(super) kind: Option<Kind>,
    /// That of every object, unless the pool has one for each slot.
    pub(super) group: u16,
    pub(super) next_generation: u32,
    pub(super) live: u64,
    /// Its neighbours on its shelf, or among the free rows. The first of a list has no valid `previous`.
    pub(super) next: RowId,
    pub(super) previous: RowId,
    /// The slots that the last walk reached.
    marked: u64,
    /// Keeps a `&mut Row` from claiming `kind`, which the views of other threads read meanwhile.
    aliased: PhantomPinned,
}

impl Row {
    pub(crate) const NONE: Self = Self::free(0);

    pub(super) const fn free(next_generation: u32) -> Self {
        let (next, previous) = (RowId::NONE, RowId::NONE);
        Self {
            pool: Pool::NONE,
            kind: None,
            group: 0,
            next_generation,
            live: 0,
            next,
            previous,
            marked: 0,
            aliased: PhantomPinned,
        }
    }

    #[inline(always)]
    pub(crate) fn pool(&self) -> &Pool {
        &self.pool
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.kind
    }

    #[inline(always)]
    pub(crate) fn live(&self) -> u64 {
        self.live
    }

    /// The slot that the next object gets, if the row is on a shelf.
    #[inline(always)]
    pub(crate) fn first_free(&self) -> u32 {
        (!self.live).trailing_zeros() % u64::BITS
    }

    #[inline(always)]
    pub(crate) fn group(&self) -> u16 {
        self.group
    }

    #[inline(always)]
    pub(crate) fn marked(&self) -> u64 {
        self.marked
    }
}

impl super::RowMut<'_> {
    #[inline(always)]
    pub(crate) fn pool_mut(&mut self) -> &mut Pool {
        &mut self.row().pool
    }

    #[inline(always)]
    pub(crate) fn set_group(&mut self, group: u16) {
        self.row().group = group;
    }

    #[inline(always)]
    pub(crate) fn set_marked(&mut self, marked: u64) {
        self.row().marked = marked;
    }
}
