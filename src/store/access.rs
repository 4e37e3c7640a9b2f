//! The fast way from a typed handle to its object.

use core::any::TypeId;
use core::ptr::NonNull;

use super::Store;
use super::found::Away;
use crate::hint::{cold, prefetch};
use crate::pools::{Cell, Format};
use crate::reference::{AnyHandle, Place};
use crate::table::Row;
use crate::types::{Items, Storable, TypeInfo};

/// An object that is in its slot, or in a body with no lease on record and the type of its row.
#[derive(Clone, Copy)]
pub(super) enum Reached {
    Home(Cell<'static>),
    Away(Away),
}

impl Store {
    /// The object, unless it is stale, of another type or leased. A `hint` is where it probably is.
    #[inline(always)]
    pub(crate) fn get<T: Storable + ?Sized>(&self, handle: AnyHandle, hint: Option<Place>) -> Option<&T> {
        // SAFETY: LIVE puts a `T` there, and STILL keeps it so while `self` is borrowed.
        Some(unsafe { self.object(handle, hint)?.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn get_mut<T: Storable + ?Sized>(
        &mut self,
        handle: AnyHandle,
        hint: Option<Place>,
    ) -> Option<&mut T> {
        let mut object = self.object(handle, hint)?;
        self.note_write(handle.slot());
        // SAFETY: as for `get`, and the borrow is exclusive.
        Some(unsafe { object.as_mut() })
    }

    /// Where the object is until the store is next borrowed mutably. Objects of different handles do not overlap.
    #[inline(always)]
    pub(crate) fn object<T: Storable + ?Sized>(
        &self,
        handle: AnyHandle,
        hint: Option<Place>,
    ) -> Option<NonNull<T>> {
        let info = TypeInfo::of::<T>();
        let hinted = |hint: Place| self.base.as_ptr().wrapping_add(hint.offset());
        if let Some(hint) = hint {
            prefetch(hinted(hint));
        }
        // Only an ordered object of a small type has a body, so that case stays out of line.
        let follows_bodies = info.is_array || Format::of(info, 1).is_none() || hint.is_some();
        let items = match self.reach::<T>(handle, follows_bodies) {
            // SAFETY: LIVE.
            Some(Reached::Home(cell)) => unsafe { cell.items(info) },
            Some(Reached::Away(away)) => {
                let items = away.body.items();
                // The processor predicts that the hint is right, and reads the object without waiting for the
                // check. It must not learn that the two are equal, or it would use the one that comes late.
                match hint.filter(|&hint| hinted(hint) == items.first.as_ptr()) {
                    Some(hint) => {
                        // SAFETY: it is the same address.
                        Items { first: unsafe { NonNull::new_unchecked(hinted(hint.opaque())) }, ..items }
                    }
                    None => items,
                }
            }
            None => self.items_slowly(handle, info)?,
        };
        Some(items.typed())
    }

    #[inline(always)]
    pub(super) fn reach<T: Storable + ?Sized>(
        &self,
        handle: AnyHandle,
        follows_bodies: bool,
    ) -> Option<Reached> {
        let (info, slot) = (TypeInfo::of::<T>(), handle.slot());
        let row = self.table.row(slot.row())?;
        let popcount = self.types.is_quickly(row.kind(), TypeId::of::<T>())?;
        let pool = self.pool(row);
        let has_one_size = !info.is_array && Format::of(info, 1).is_some();
        let slot_bytes = if has_one_size { info.item_bytes } else { pool.format().slot_bytes() };
        // SAFETY: the slot is used only if the object is at home, or if the row is not large, and then has that
        // size. The caller borrows the store.
        let cell = unsafe { pool.cell_of_size(slot.in_row(), slot_bytes, popcount)?.detach() };
        if cell.generation(info) == handle.generation() {
            return Some(Reached::Home(cell));
        }
        if has_one_size {
            cold();
        }
        if !follows_bodies || (has_one_size && pool.format().is_large()) {
            return None;
        }
        // SAFETY: the word names the block.
        let (away, generation) = unsafe { self.labelled(row, cell, cell.word().body()?) };
        (generation == handle.generation() && away.body.lodging().is_none()).then_some(Reached::Away(away))
    }

    /// Whether [`Self::alive`] would find the object.
    #[inline(always)]
    pub(crate) fn contains(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> bool {
        expected.and_then(|info| self.home_row(handle, info)).is_some()
            || self.contains_slowly(handle, expected)
    }

    #[inline(never)]
    fn contains_slowly(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> bool {
        self.alive(handle, expected).is_some()
    }

    /// The row of an object that is at home, unless the fast paths are off.
    #[inline(always)]
    pub(super) fn home_row(&self, handle: AnyHandle, info: &TypeInfo) -> Option<&Row> {
        let row = self.table.row(handle.slot().row())?;
        let popcount = self.types.is_quickly(row.kind(), info.id)?;
        let cell = self.pool(row).cell_with_any(handle.slot().in_row(), Some(popcount))?;
        (cell.generation(info) == handle.generation()).then_some(row)
    }

    /// Finds any object that is not leased.
    #[cold]
    #[inline(never)]
    fn items_slowly(&self, handle: AnyHandle, info: &TypeInfo) -> Option<Items> {
        self.alive(handle, Some(info)).filter(|found| !found.is_lent()).map(|found| found.site.items)
    }
}
