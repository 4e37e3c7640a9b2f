//! Divides a store by type: a [`Part`] for each type that may be written, and the [`Others`] to be read.
//!
//! APART: each type belongs to one part or to the others, and neither makes a reference to an object before
//! it has found that the object's own type, which need not be its row's, belongs to it.

use core::any::TypeId;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Lens, Scan, Store};
use crate::error::Error;
use crate::hint::{Popcount, cold, prefetch};
use crate::pools::Format;
use crate::reference::{AnyHandle, Place, RowId};
use crate::table::{Row, Rows};
use crate::types::{Catalog, Items, Kind, Storable, TypeInfo};

/// How many types can be split off at once.
const MOST_PARTS: usize = 32;

/// What every side of a split has.
#[derive(Clone, Copy)]
struct Split<'store> {
    lens: Lens<'store>,
    types: Catalog<'store>,
    /// Has no rows unless the processor has a [`Popcount`] and the lens is direct.
    quick_rows: Rows<'store>,
}

// SAFETY: the catalog and the rows are read as the lens is.
unsafe impl Send for Split<'_> {}
// SAFETY: as above.
unsafe impl Sync for Split<'_> {}

impl Store {
    /// `lock` is clear, and serves the sides of the split.
    #[inline]
    pub(crate) fn split<'store>(&'store mut self, lock: &'store mut bool) -> Others<'store> {
        self.close_parked_rows();
        // SAFETY: the store stays borrowed, and by TURNS its types and their rows stay as they are.
        let types = unsafe { self.types.catalog().detach() };
        let lens = Lens::splitting(self, lock);
        let is_quick = lens.is_direct() && Popcount::detect().is_some();
        let quick_rows = if is_quick { lens.rows() } else { Rows::NONE };
        Others { split: Split { lens, types, quick_rows }, parts: [None; MOST_PARTS], suspect_kinds: 0 }
    }
}

impl<'store> Split<'store> {
    /// The row that a handle names and its kind, if the fast path may look at it.
    #[inline(always)]
    fn row_of(&self, handle: AnyHandle, hint: Option<Place>) -> Option<(NonNull<Row>, Option<Kind>)> {
        if let Some(hint) = hint {
            prefetch(self.lens.base().as_ptr().wrapping_add(hint.offset()));
        }
        self.quick_rows.peek(handle.slot().row())
    }

    /// # Safety
    /// `row` is from [`Self::row_of`], and is free or of the type `info`, which belongs to the caller.
    #[inline(always)]
    unsafe fn items_in(&self, row: NonNull<Row>, handle: AnyHandle, info: &TypeInfo) -> Option<Items> {
        let has_one_size = !info.is_array && Format::of(info, 1).is_some();
        // SAFETY: by TURNS nobody else changes the row. There are no lodgers, so it has slots of this size.
        unsafe {
            let (row, pool) = (row.as_ref(), self.lens.pool(row.as_ref()));
            let slot_bytes = if has_one_size { info.item_bytes } else { pool.format().slot_bytes() };
            let cell = pool.cell_of_size(handle.slot().in_row(), slot_bytes, Popcount::assume())?;
            if cell.generation(info) == handle.generation() {
                return Some(cell.items(info));
            }
            if has_one_size {
                cold();
            }
            cell.word().body()?;
            match self.lens.plain_body(row, cell) {
                Some((generation, items)) => (generation == handle.generation()).then_some(items),
                None => self.items_slowly(handle, info),
            }
        }
    }

    /// The object of a handle whose row the fast path has not found to be of its type.
    #[cold]
    #[inline(never)]
    fn items_elsewhere(&self, handle: AnyHandle, info: &TypeInfo) -> Option<Items> {
        self.quick_rows.is_empty().then(|| self.items_slowly(handle, info))?
    }

    #[cold]
    #[inline(never)]
    fn items_slowly(&self, handle: AnyHandle, info: &TypeInfo) -> Option<Items> {
        self.lens.consult(|store| {
            store.alive(handle, Some(info)).filter(|found| !found.is_lent()).map(|found| found.site.items)
        })
    }

    /// # Safety
    /// `kind` is from the catalog, and its type belongs to the caller for as long as the scan is used.
    #[inline(always)]
    unsafe fn scan(&self, kind: Option<Kind>) -> Scan<'store> {
        // SAFETY: the caller's promise.
        unsafe { Scan::new(self.lens, kind, kind.map_or([RowId::NONE; 2], |kind| self.types.rows(kind))) }
    }
}

/// The objects of one type, to be read, written and freed.
pub(crate) struct Part<'store, T: ?Sized> {
    split: Split<'store>,
    /// `None` if the store has never held a `T`.
    kind: Option<Kind>,
    has_noted_writes: bool,
    objects: PhantomData<&'store mut T>,
}

impl<T: Storable + ?Sized> Part<'_, T> {
    #[inline(always)]
    pub(crate) fn get(&self, handle: AnyHandle, hint: Option<Place>) -> Option<&T> {
        // SAFETY: LIVE puts a `T` there, and by APART only this part can change it.
        Some(unsafe { self.object(handle, hint)?.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn try_get_mut(&mut self, handle: AnyHandle, hint: Option<Place>) -> Result<&mut T, &Self> {
        self.begin_writing();
        match self.object(handle, hint) {
            // SAFETY: as for `get`, and the borrow is exclusive.
            Some(mut object) => Ok(unsafe { object.as_mut() }),
            None => Err(self),
        }
    }

    /// Its objects may be read for as long as the part is borrowed.
    #[inline(always)]
    pub(crate) fn scan(&self) -> Scan<'_> {
        // SAFETY: APART.
        unsafe { self.split.scan(self.kind) }
    }

    /// Its objects may be written for as long as the part is borrowed.
    #[inline(always)]
    pub(crate) fn scan_mut(&mut self) -> Scan<'_> {
        self.begin_writing();
        self.scan()
    }

    /// Frees the objects that `keep` rejects, unless they are counted. Returns how many.
    #[inline]
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(AnyHandle, &mut T) -> bool) -> usize {
        let (lens, mut freed) = (self.split.lens, 0);
        let mut scan = self.scan_mut();
        while let Some(run) = scan.next_run(TypeInfo::of::<T>()) {
            let row = run.row();
            // SAFETY: the scan is of this type. Each borrow is exclusive, and ends before the object is freed.
            let slots = unsafe {
                run.fold(TypeInfo::of::<T>(), 0, &mut |rejected, (handle, items)| {
                    rejected | u64::from(!keep(handle, items.typed::<T>().as_mut())) << handle.slot().in_row()
                })
            };
            if slots != 0 {
                // SAFETY: each of the slots holds a `T`. The scan has passed them, and holds no row.
                freed += unsafe { lens.release(|store| store.release_uncounted(row, slots)) };
            }
        }
        freed
    }

    #[cold]
    pub(crate) fn why_unreachable(&self, handle: AnyHandle) -> Error {
        self.split
            .lens
            .consult(|store| store.find(handle, Some(TypeInfo::of::<T>())).err().unwrap_or(Error::Leased))
    }

    /// Every way to change or free an object through a part comes by here first, and no way to read one does.
    #[inline(always)]
    fn begin_writing(&mut self) {
        if !self.has_noted_writes {
            cold();
            self.has_noted_writes = true;
            // SAFETY: the type is this part's.
            unsafe { self.split.lens.release(|store| store.note_writes(TypeInfo::of::<T>())) };
        }
    }

    #[inline(always)]
    fn object(&self, handle: AnyHandle, hint: Option<Place>) -> Option<NonNull<T>> {
        let info = TypeInfo::of::<T>();
        let items = match self.split.row_of(handle, hint) {
            // SAFETY: APART.
            Some((row, kind)) if Kind::number_of(kind) == Kind::number_of(self.kind) => unsafe {
                self.split.items_in(row, handle, info)
            },
            _ => self.split.items_elsewhere(handle, info),
        };
        Some(items?.typed())
    }
}

impl Store {
    fn release_uncounted(&mut self, row: RowId, slots: u64) -> usize {
        match slots & !self.lifetimes(self.row(row)).counted {
            0 => 0,
            slots => self.release_in_row(row, slots),
        }
    }
}

/// The objects of every type that has not been split off, to be read.
pub(crate) struct Others<'store> {
    split: Split<'store>,
    /// The types that have been, from the front.
    parts: [Option<&'static TypeInfo>; MOST_PARTS],
    /// A bit for each of their kinds, which it shares with every 64th other kind.
    suspect_kinds: u64,
}

#[inline(always)]
fn bit_of(kind: Kind) -> u64 {
    1 << (u32::from(kind.number()) % u64::BITS)
}

impl<'store> Others<'store> {
    /// # Panics
    /// If [`MOST_PARTS`] types have been split off already.
    #[inline]
    #[track_caller]
    pub(crate) fn split_off<T: Storable + ?Sized>(&mut self) -> Result<Part<'store, T>, Error> {
        let info = TypeInfo::of::<T>();
        self.admit(info)?;
        let Some(vacancy) = self.parts.iter_mut().find(|part| part.is_none()) else {
            panic!("cannot split off {}: {MOST_PARTS} types are split off already", (info.name)())
        };
        *vacancy = Some(info);
        let kind = self.split.types.find(info.id);
        self.suspect_kinds |= kind.map_or(0, bit_of);
        Ok(Part { split: self.split, kind, has_noted_writes: false, objects: PhantomData })
    }

    #[inline(always)]
    pub(super) fn get<T: Storable + ?Sized>(&self, handle: AnyHandle, hint: Option<Place>) -> Option<&T> {
        let info = TypeInfo::of::<T>();
        // SAFETY: APART. The object is a `T` by LIVE, and nobody changes one while `self` is borrowed.
        unsafe {
            let items = match self.split.row_of(handle, hint) {
                Some((row, Some(kind))) if self.split.types.id(kind) == TypeId::of::<T>() => {
                    self.admit_kind(kind, info)?;
                    self.split.items_in(row, handle, info)
                }
                _ => self.items_elsewhere(handle, info),
            };
            Some(items?.typed::<T>().as_ref())
        }
    }

    /// An object of any type that may be read for as long as `self` is borrowed, and that type.
    #[inline]
    pub(super) fn any_items(&self, handle: AnyHandle) -> Option<(Items, &'static TypeInfo)> {
        let Some((row, kind)) = self.split.row_of(handle, None) else {
            let info = self.split.lens.consult(|store| Some(store.alive(handle, None)?.info()))?;
            return Some((self.items_elsewhere(handle, info)?, info));
        };
        // SAFETY: the kind is the row's, and is admitted before the row is read.
        unsafe {
            let info = self.split.types.info(kind?);
            self.admit_kind(kind?, info)?;
            Some((self.split.items_in(row, handle, info)?, info))
        }
    }

    /// Its objects may be read for as long as `self` is borrowed.
    #[inline]
    pub(crate) fn scan(&self, info: &TypeInfo) -> Result<Scan<'_>, Error> {
        self.admit(info)?;
        // SAFETY: APART.
        Ok(unsafe { self.split.scan(self.split.types.find(info.id)) })
    }

    #[cold]
    pub(crate) fn why_unreachable(&self, handle: AnyHandle, expected: &TypeInfo) -> Error {
        let look_up = || {
            self.admit(expected)?;
            self.admit(
                self.split.lens.consult(|store| store.find(handle, Some(expected)).map(|it| it.info()))?,
            )
        };
        look_up().err().unwrap_or(Error::Leased)
    }

    #[cold]
    #[inline(never)]
    fn items_elsewhere(&self, handle: AnyHandle, info: &TypeInfo) -> Option<Items> {
        self.admit(info).ok().and_then(|()| self.split.items_elsewhere(handle, info))
    }

    /// Refuses a type that has been split off.
    fn admit(&self, info: &TypeInfo) -> Result<(), Error> {
        match self.parts.iter().map_while(|&part| part).any(|part| part.id == info.id) {
            true => Err(Error::SplitOff { type_name: (info.name)() }),
            false => Ok(()),
        }
    }

    /// As [`Self::admit`], in one test for nearly every type. `kind` is that of `info`.
    #[inline(always)]
    fn admit_kind(&self, kind: Kind, info: &TypeInfo) -> Option<()> {
        if self.suspect_kinds & bit_of(kind) != 0 {
            cold();
            self.admit(info).ok()?;
        }
        Some(())
    }
}
