//! The handle table: pages of entries, which can move or be absent, behind a directory.
//!
//! PAGED: each of the first `row_count()` rows leads to a whole page of initialised entries. An absent page,
//! and row zero, lead to the *dead page*, in which no entry is ever live or has a place.
//! AGED: an entry's generation only rises, from the heap's first. One step short of coming round it
//! *retires*, and is never used again. An absent page keeps the highest age that it had.

mod lives;
mod pages;
mod verify;

use core::ops::Range;
use core::ptr::NonNull;

use crate::hint::{cold, prefetch};
use crate::reference::{AnyHandle, Place};
use crate::store::entry::{Entry, EntryIndex, Flags};
use crate::store::geometry::{Geometry, ROWS};
use crate::store::rows::{Row, RowNotes, RowSet};

const UNITS_PER_ENTRY: u32 = (size_of::<Entry>() / Place::UNIT) as u32;
const RETIRED_AGE: u32 = u32::MAX - 1;

pub(crate) struct Table {
    base: NonNull<u8>,
    /// The number of rows in the high half, and the page shift in the low half. Loads, more than
    /// instructions, limit how many accesses the processor overlaps.
    shape: u64,
    /// The generation of a retired entry. The first generation follows it.
    retired_generation: u32,
    /// How many pages have a live entry.
    occupied_rows: usize,
    /// How many pages are not absent.
    pages: usize,
    notes: NonNull<RowNotes>,
    max_rows: usize,
    dead_page: Place,
    with_bare_entries: RowSet,
    /// The absent pages that have not retired.
    absent: RowSet,
}

impl Table {
    /// # Safety
    /// The bookkeeping that `geometry` lays out from `base` is writable, and zero apart from the rows.
    pub(in crate::store) unsafe fn new(base: NonNull<u8>, geometry: &Geometry, heap_id: u32) -> Self {
        // Multiples of the golden ratio keep the heaps of nearby ids furthest apart.
        let first_generation = heap_id.wrapping_mul(0x4F1B_BCDD) << 1;
        // SAFETY: the caller's promise covers each of these parts.
        let mut table = unsafe {
            Self {
                base,
                shape: geometry.page_shift.into(),
                retired_generation: first_generation.wrapping_add(RETIRED_AGE),
                occupied_rows: 0,
                pages: 0,
                notes: base.add(geometry.row_notes).cast(),
                max_rows: geometry.max_rows,
                dead_page: Place::at(geometry.dead_page),
                with_bare_entries: RowSet::new(base.add(geometry.row_sets[0]), geometry.max_rows),
                absent: RowSet::new(base.add(geometry.row_sets[1]), geometry.max_rows),
            }
        };
        table.add_row();
        table
    }

    #[inline]
    pub(in crate::store) fn base(&self) -> NonNull<u8> {
        self.base
    }

    #[inline]
    pub(crate) fn entry(&self, index: EntryIndex) -> &Entry {
        // SAFETY: IN_TABLE and PAGED; pages move only through `&mut self`.
        unsafe { self.locate(index).1.as_ref() }
    }

    #[inline]
    pub(in crate::store) fn entry_mut(&mut self, index: EntryIndex) -> &mut Entry {
        // SAFETY: as for `entry`.
        unsafe { self.locate(index).1.as_mut() }
    }

    /// The row and the entry, for callers that write to both and would otherwise look them up twice.
    #[inline]
    pub(in crate::store) fn locate(&self, index: EntryIndex) -> (NonNull<Row>, NonNull<Entry>) {
        debug_assert!(self.row_of(index) < self.row_count());
        // SAFETY: IN_TABLE and PAGED.
        unsafe {
            let row = self.rows().add(self.row_of(index));
            let place = row.as_ref().origin.plus_units(index.0.wrapping_mul(UNITS_PER_ENTRY));
            (row, self.base.add(place.offset()).cast())
        }
    }

    /// The entry with this number, if the table reaches that far.
    #[inline]
    pub(crate) fn index(&self, number: u32) -> Option<EntryIndex> {
        // Plain branches: the optimiser merges the lookups of callers only across those.
        if self.row_of(EntryIndex(number)) >= self.row_count() {
            cold();
            return None;
        }
        Some(EntryIndex(number))
    }

    /// The visible entry that `handle` names.
    #[inline(always)]
    pub(crate) fn visible(&self, handle: AnyHandle) -> Option<(EntryIndex, &Entry)> {
        let index = self.index(handle.index())?;
        let entry = self.entry(index);
        if entry.generation() != handle.generation() {
            cold();
            return None;
        }
        Some((index, entry))
    }

    /// The entry that `handle` names, also while it is leased.
    #[inline(always)]
    pub(crate) fn alive(&self, handle: AnyHandle) -> Option<(EntryIndex, &Entry)> {
        if let Some(visible) = self.visible(handle) {
            return Some(visible);
        }
        let index = self.index(handle.index())?;
        let entry = self.entry(index);
        (entry.handle_generation() == handle.generation() && entry.is_alive()).then_some((index, entry))
    }

    /// The hint for a link with this handle. For a stale one, any place will do.
    #[inline]
    pub(crate) fn place_of(&self, handle: AnyHandle) -> Place {
        self.index(handle.index()).map_or(Place::NONE, |index| self.entry(index).place)
    }

    /// The handle of a live entry.
    #[inline]
    pub(crate) fn handle(&self, index: EntryIndex) -> AnyHandle {
        AnyHandle::new(index.0, self.entry(index).handle_generation())
    }

    /// Starts to fetch an entry that will be needed soon.
    #[inline(always)]
    pub(crate) fn prefetch(&self, index: EntryIndex) {
        prefetch(self.locate(index).1.as_ptr().cast());
    }

    /// Starts to fetch an object that will be needed soon.
    #[inline(always)]
    pub(crate) fn prefetch_place(&self, place: Place) {
        prefetch(self.base.as_ptr().wrapping_add(place.offset()));
    }

    #[inline]
    pub(crate) fn row_count(&self) -> usize {
        (self.shape >> 32) as usize
    }

    #[inline]
    fn page_shift(&self) -> u32 {
        self.shape as u32
    }

    #[inline]
    fn rows(&self) -> NonNull<Row> {
        // SAFETY: the rows lie in the arena.
        unsafe { self.base.add(ROWS) }.cast()
    }

    /// One more than the highest entry's number.
    #[inline]
    pub(crate) fn end(&self) -> u32 {
        (self.row_count() as u32) << self.page_shift()
    }

    #[inline]
    pub(crate) fn row_of(&self, index: EntryIndex) -> usize {
        (index.0 as usize).wrapping_shr(self.page_shift())
    }

    #[inline]
    pub(crate) fn live_in(&self, row: usize) -> usize {
        self.row(row).live().into()
    }

    /// The entries of a row.
    #[inline]
    pub(crate) fn indices(&self, row: usize) -> impl Iterator<Item = EntryIndex> + use<> {
        assert!(row < self.row_count());
        self.numbers(row).map(EntryIndex)
    }

    #[inline]
    pub(crate) fn entries(&self, row: usize) -> &[Entry] {
        // SAFETY: PAGED.
        unsafe { self.page_entries(row).as_ref() }
    }

    /// The first entry, numbered `from` or higher, that is live and `wanted`. Skips empty pages.
    #[inline]
    pub(crate) fn find_from(&self, from: u32, wanted: impl Fn(&Entry) -> bool) -> Option<EntryIndex> {
        let mut skipped = from & self.position_mask();
        for row in (from >> self.page_shift()) as usize..self.row_count() {
            if self.live_in(row) != 0 {
                let mut entries = self.entries(row)[skipped as usize..].iter();
                if let Some(found) = entries.position(|entry| entry.has(Flags::LIVE) && wanted(entry)) {
                    return Some(EntryIndex(self.numbers(row).start + skipped + found as u32));
                }
            }
            skipped = 0;
        }
        None
    }

    pub(in crate::store) fn notes(&self, row: usize) -> &RowNotes {
        // SAFETY: `add_row` initialised the notes of each row.
        &(unsafe { core::slice::from_raw_parts(self.notes.as_ptr(), self.row_count()) })[row]
    }

    pub(in crate::store) fn notes_mut(&mut self, row: usize) -> &mut RowNotes {
        // SAFETY: as for `notes`.
        &mut (unsafe { core::slice::from_raw_parts_mut(self.notes.as_ptr(), self.row_count()) })[row]
    }

    #[inline]
    pub(in crate::store) fn position_mask(&self) -> u32 {
        (1 << self.page_shift()) - 1
    }

    #[inline]
    pub(crate) fn numbers(&self, row: usize) -> Range<u32> {
        (row as u32) << self.page_shift()..(row as u32 + 1) << self.page_shift()
    }

    fn age(&self, generation: u32) -> u32 {
        generation.wrapping_sub(self.retired_generation).wrapping_add(RETIRED_AGE)
    }

    #[inline]
    fn page_entries(&self, row: usize) -> NonNull<[Entry]> {
        assert!(row < self.row_count());
        NonNull::slice_from_raw_parts(
            self.locate(EntryIndex(self.numbers(row).start)).1,
            1 << self.page_shift(),
        )
    }

    #[inline]
    pub(in crate::store) fn entries_mut(&mut self, row: usize) -> &mut [Entry] {
        // SAFETY: PAGED.
        unsafe { self.page_entries(row).as_mut() }
    }

    #[inline]
    fn row(&self, row: usize) -> &Row {
        // SAFETY: `add_row` initialised each row.
        &(unsafe { core::slice::from_raw_parts(self.rows().as_ptr(), self.row_count()) })[row]
    }

    #[inline]
    fn row_mut(&mut self, row: usize) -> &mut Row {
        // SAFETY: as for `row`.
        &mut (unsafe { core::slice::from_raw_parts_mut(self.rows().as_ptr(), self.row_count()) })[row]
    }
}
