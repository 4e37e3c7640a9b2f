//! Changes the length of an array within its capacity.
//!
//! The store remembers where the arrays are that it has edited last, so that a run of edits looks each up once.
//!
//! OPEN: an open array that has a handle is what a new look-up of that handle would give, and the barrier has
//! no more to learn of a write to it. So whatever moves, resizes, frees, leases or condemns an object that has
//! a body, moves a pool, which may hold its label, or reads the barrier's notes, calls [`Store::close_arrays`]
//! before the next edit. Most do so through [`Store::pool_mut`].

use core::any::TypeId;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::access::Reached;
use super::{Room, Stage, Store};
use crate::error::{Error, check};
use crate::hint::cold;
use crate::pools::{Cell, Length};
use crate::reference::AnyHandle;
use crate::types::{Storable, TypeInfo, position_among};

/// Each type of array has one position among so many.
pub(super) const OPEN_ARRAYS: usize = 4;

/// The bits of no handle.
const CLOSED: u64 = 0;

/// An array that is neither leased nor a guest, and where it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct OpenArray {
    /// The bits of its handle, or [`CLOSED`] if the rest is good for one edit at most.
    handle: u64,
    id: TypeId,
    first: NonNull<u8>,
    len: usize,
    capacity: usize,
    length: Length,
}

impl OpenArray {
    pub(super) const NONE: Self = Self {
        handle: CLOSED,
        id: TypeId::of::<()>(),
        first: NonNull::dangling(),
        len: 0,
        capacity: 0,
        length: Length::Slot(Cell::DANGLING, 0),
    };

    #[inline(always)]
    fn room(&self) -> usize {
        self.capacity - self.len
    }
}

/// One array, while its length is being changed. The store learns the length when this is dropped.
pub(crate) struct Editing<'store, A: Storable + ?Sized> {
    live_bytes: &'store mut usize,
    open: &'store mut OpenArray,
    first: NonNull<A::Item>,
    len: usize,
    len_before: usize,
    array: PhantomData<&'store mut A>,
}

impl<A: Storable + ?Sized> Editing<'_, A> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// How many more items fit.
    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        self.open.capacity - self.len
    }

    /// # Safety
    /// `position` is at most the capacity.
    #[inline(always)]
    pub(crate) unsafe fn at(&self, position: usize) -> NonNull<A::Item> {
        // SAFETY: the caller's promise.
        unsafe { self.first.add(position) }
    }

    /// # Safety
    /// When this is dropped, which it must be, so many items are initialised and make a valid value. The
    /// store no longer owns the others.
    #[inline(always)]
    pub(crate) unsafe fn set_len(&mut self, len: usize) {
        self.len = len;
    }
}

impl<A: Storable + ?Sized> Drop for Editing<'_, A> {
    #[inline(always)]
    fn drop(&mut self) {
        let change = self.len.wrapping_sub(self.len_before).wrapping_mul(size_of::<A::Item>());
        *self.live_bytes = self.live_bytes.wrapping_add(change);
        self.open.len = self.len;
        // SAFETY: the store is borrowed mutably, and the length is within the capacity.
        unsafe { self.open.length.change(self.len_before, self.len, TypeInfo::of::<A>()) };
    }
}

impl Store {
    /// An array that is not leased, with room for `more` items.
    #[inline(always)]
    pub(crate) fn edit<A: Storable + ?Sized>(
        &mut self,
        handle: AnyHandle,
        more: usize,
        room: &mut dyn Room,
    ) -> Result<Editing<'_, A>, Error> {
        let (id, position) = (TypeId::of::<A>(), position_among(TypeId::of::<A>(), OPEN_ARRAYS));
        let open = &self.open_arrays[position];
        if open.handle != handle.to_bits() || open.id != id || open.room() < more {
            cold();
            self.open_array::<A>(handle, more, room)?;
        } else {
            debug_assert!(self.is_current(open));
        }
        let open = &mut self.open_arrays[position];
        Ok(Editing {
            live_bytes: &mut self.totals.live_bytes,
            first: open.first.cast(),
            len: open.len,
            len_before: open.len,
            open,
            array: PhantomData,
        })
    }

    #[inline(always)]
    pub(super) fn close_arrays(&mut self) {
        self.open_arrays.iter_mut().for_each(|open| open.handle = CLOSED);
    }

    pub(super) fn verify_open_arrays(&self) -> Result<(), Error> {
        check("an open array is where it was", self.open_arrays.iter().all(|open| self.is_current(open)))
    }

    /// Puts an array with room for `more` items at its type's position.
    #[inline(never)]
    fn open_array<A: Storable + ?Sized>(
        &mut self,
        handle: AnyHandle,
        more: usize,
        room: &mut dyn Room,
    ) -> Result<(), Error> {
        let info = TypeInfo::of::<A>();
        assert!(info.is_array);
        self.note_write(handle.slot());
        let found = self.reach::<A>(handle, true).and_then(|place| self.describe_array(handle, place, info));
        match found {
            Some(open) if open.room() >= more => {
                self.open_arrays[position_among(info.id, OPEN_ARRAYS)] = open
            }
            _ => self.open_array_slowly(handle, info, more, room)?,
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn open_array_slowly(
        &mut self,
        handle: AnyHandle,
        info: &TypeInfo,
        more: usize,
        room: &mut dyn Room,
    ) -> Result<(), Error> {
        let place = self.reserve(handle, info, more, room)?;
        self.open_arrays[position_among(info.id, OPEN_ARRAYS)] =
            self.describe_array(handle, place, info).expect("it is no guest");
        Ok(())
    }

    /// `None` for a guest. `place` has just been found, for an array of this type.
    #[inline(always)]
    fn describe_array(&self, handle: AnyHandle, place: Reached, info: &TypeInfo) -> Option<OpenArray> {
        // SAFETY: LIVE.
        let (items, capacity, length) = unsafe {
            match place {
                Reached::Home(cell) => {
                    (cell.items(info), cell.capacity(info), Length::Slot(cell, handle.generation()))
                }
                Reached::Away(away) if away.body.shape().is_guest() => return None,
                Reached::Away(away) => {
                    (away.body.items(), self.capacity_of(away, info), away.body.length(away.label))
                }
            }
        };
        // The fast path frees an object at home without closing it, and a marking has to see every write.
        let stays_open = matches!(place, Reached::Away(_)) && self.stage() != Stage::Marking;
        let handle = if stays_open { handle.to_bits() } else { CLOSED };
        Some(OpenArray { handle, id: info.id, first: items.first, len: items.len, capacity, length })
    }

    /// Whether OPEN holds for this array.
    fn is_current(&self, open: &OpenArray) -> bool {
        AnyHandle::from_bits(open.handle).is_none_or(|handle| {
            let site = self.alive(handle, None).map(|found| found.site).filter(|site| site.loan.is_none());
            site.and_then(|site| self.describe_array(handle, site.place(), site.info)) == Some(*open)
                && self.journal.has_noted(handle.slot())
        })
    }
}
