//! The handle table: pages of entries, which can move or be absent, behind a directory.
//!
//! PAGED: each of the first `row_count` rows leads to a whole page of initialised entries. An absent page,
//! and row zero, lead to the *dead page*, in which no entry is ever live or has a place.
//! AGED: an entry's generation only rises, from the heap's first. One step short of coming round it
//! *retires*, and is never used again. An absent page keeps the highest age that it had.

use core::ops::Range;
use core::ptr::NonNull;

use super::entry::{Entry, EntryIndex, Flags, GroupBits, Stamp};
use super::geometry::Geometry;
use super::rows::{Row, RowNotes, RowSet};
use crate::error::{Error, check, recount};
use crate::memory::prefetch;
use crate::reference::{AnyHandle, Place};

const UNITS_PER_ENTRY: u32 = (size_of::<Entry>() / Place::UNIT) as u32;
const RETIRED_AGE: u32 = u32::MAX - 1;

pub(crate) struct Table {
    base: NonNull<u8>,
    rows: NonNull<Row>,
    row_count: usize,
    page_shift: u32,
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
    pub(super) unsafe fn new(base: NonNull<u8>, geometry: &Geometry, heap_id: u32) -> Self {
        // Multiples of the golden ratio keep the heaps of nearby ids furthest apart.
        let first_generation = heap_id.wrapping_mul(0x4F1B_BCDD) << 1;
        // SAFETY: the caller's promise covers each of these parts.
        let mut table = unsafe {
            Self {
                base,
                rows: base.add(geometry.rows).cast(),
                row_count: 0,
                page_shift: geometry.page_shift,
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
    pub(super) fn base(&self) -> NonNull<u8> {
        self.base
    }

    #[inline]
    pub(crate) fn entry(&self, index: EntryIndex) -> &Entry {
        // SAFETY: IN_TABLE and PAGED; pages move only through `&mut self`.
        unsafe { self.locate(index).1.as_ref() }
    }

    #[inline]
    pub(super) fn entry_mut(&mut self, index: EntryIndex) -> &mut Entry {
        // SAFETY: as for `entry`.
        unsafe { self.locate(index).1.as_mut() }
    }

    /// The row and the entry, for callers that write to both and would otherwise look them up twice.
    #[inline]
    pub(super) fn locate(&self, index: EntryIndex) -> (NonNull<Row>, NonNull<Entry>) {
        debug_assert!(self.row_of(index) < self.row_count());
        // SAFETY: IN_TABLE and PAGED.
        unsafe {
            let row = self.rows.add(self.row_of(index));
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

    /// Why `handle` names nothing.
    #[cold]
    pub(super) fn diagnose(&self, handle: AnyHandle) -> Error {
        let reached_age = self.index(handle.index()).map_or(0, |index| match self.entry(index) {
            _ if self.page(self.row_of(index)).is_none() => self.notes(self.row_of(index)).floor,
            entry => self.age(entry.generation()) + u32::from(entry.has(Flags::LIVE)),
        });
        if self.age(handle.generation()) <= reached_age { Error::Stale } else { Error::Foreign }
    }

    /// The handle of a live entry.
    #[inline]
    pub(crate) fn handle(&self, index: EntryIndex) -> AnyHandle {
        AnyHandle::new(index.0, self.entry(index).handle_generation())
    }

    /// Counts a newly live entry in its row, which is from [`Self::locate`].
    #[inline]
    pub(super) fn count_birth(&mut self, row: &mut Row) {
        if row.live() == 0 {
            cold();
            self.occupied_rows += 1;
        }
        row.add_live(1);
    }

    /// Makes a taken bare entry live. The caller houses it.
    #[inline]
    pub(super) fn revive_bare(&mut self, index: EntryIndex, stamp: Stamp, group: GroupBits) {
        let (mut row, mut entry) = self.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        let (row, entry) = unsafe { (row.as_mut(), entry.as_mut()) };
        entry.revive(stamp, group, 0);
        self.count_birth(row);
    }

    /// Makes a live entry, which has given up its storage, bare.
    #[inline]
    pub(super) fn recycle_bare(&mut self, index: EntryIndex) {
        let generation = self.entry(index).handle_generation();
        let (mut row, mut entry) = self.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        if unsafe { self.end_life(row.as_mut(), entry.as_mut(), (generation, EntryIndex::NONE)) } {
            self.add_bare(index);
        }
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

    /// Makes every handle of a live entry stale, and links it to `next`. Returns false if the entry has
    /// thereby retired; otherwise the caller makes it paired or bare.
    #[inline(always)]
    pub(super) fn end_life(
        &mut self,
        row: &mut Row,
        entry: &mut Entry,
        (generation, next): (u32, EntryIndex),
    ) -> bool {
        debug_assert_eq!(generation, entry.handle_generation());
        let generation = generation.wrapping_add(1);
        row.add_live(-1);
        if row.live() == 0 {
            cold();
            self.occupied_rows -= 1;
        }
        if generation == self.retired_generation {
            cold();
            *entry = Entry::bare(generation, 0);
            return false;
        }
        entry.set_free(generation, next);
        true
    }

    /// Makes a free entry, which is on no list, bare.
    #[inline]
    pub(super) fn add_bare(&mut self, index: EntryIndex) {
        let (mut row, mut entry) = self.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        let (row, entry) = unsafe { (row.as_mut(), entry.as_mut()) };
        let first = row.first_bare();
        row.set_first_bare((index.0 & self.position_mask()) as u16 + 1);
        *entry = Entry::bare(entry.generation(), first);
        if first == 0 {
            self.with_bare_entries.insert(self.row_of(index));
        }
    }

    pub(super) fn has_bare(&mut self) -> bool {
        self.with_bare_entries.first().is_some()
    }

    /// Takes a bare entry from the lowest page that has one, which keeps the table dense.
    #[inline]
    pub(super) fn take_bare(&mut self) -> Option<EntryIndex> {
        let mut taken = None;
        self.take_bare_run(1, |index, _| taken = Some(index));
        taken
    }

    /// Hands over up to `most` bare entries of one page, and at least one if there is any.
    #[inline]
    pub(super) fn take_bare_run(&mut self, most: usize, mut take: impl FnMut(EntryIndex, &mut Entry)) {
        let Some(row) = self.with_bare_entries.first() else { return };
        let (first, mut next) = ((row as u32) << self.page_shift, self.row(row).first_bare());
        let page = self.entries_mut(row);
        for _ in 0..most {
            let Some(position) = next.checked_sub(1) else { break };
            let entry = &mut page[usize::from(position)];
            next = entry.next_bare();
            take(EntryIndex(first + u32::from(position)), entry);
        }
        self.row_mut(row).set_first_bare(next);
        if next == 0 {
            self.with_bare_entries.remove(row);
        }
    }

    /// The row that the next page should fill.
    pub(super) fn vacant_row(&mut self) -> Option<usize> {
        if self.absent.first().is_none() && self.row_count() < self.max_rows {
            self.absent.insert(self.row_count());
            self.add_row();
        }
        self.absent.first()
    }

    /// Gives a vacant row a page of bare entries.
    ///
    /// # Safety
    /// A page's worth of memory at `page` is the table's until it is moved or dropped.
    pub(super) unsafe fn open_page(&mut self, row: usize, page: Place) {
        let generation =
            self.retired_generation.wrapping_sub(RETIRED_AGE).wrapping_add(self.notes(row).floor);
        let last = self.position_mask();
        for position in 0..=last {
            let entry = Entry::bare(generation, if position == last { 0 } else { position as u16 + 2 });
            // SAFETY: the caller gave us the page.
            unsafe { self.base.add(page.offset()).cast::<Entry>().add(position as usize).write(entry) };
        }
        // SAFETY: the page is now initialised.
        unsafe { self.move_page(row, page) };
        self.row_mut(row).set_first_bare(1);
        self.pages += 1;
        self.absent.remove(row);
        self.with_bare_entries.insert(row);
    }

    /// # Safety
    /// The row's entries are now at `page`, as PAGED asks.
    pub(super) unsafe fn move_page(&mut self, row: usize, page: Place) {
        let units_before = ((row as u32) << self.page_shift).wrapping_mul(UNITS_PER_ENTRY);
        self.row_mut(row).origin = page.plus_units(units_before.wrapping_neg());
    }

    /// Makes absent a page with no entry that is live or listed.
    pub(super) fn drop_page(&mut self, row: usize) {
        let floor = self.entries(row).iter().map(|entry| self.age(entry.generation())).max().unwrap_or(0);
        self.notes_mut(row).floor = floor;
        self.pages -= 1;
        self.row_mut(row).set_first_bare(0);
        self.with_bare_entries.remove(row);
        if floor != RETIRED_AGE {
            self.absent.insert(row);
        }
        // SAFETY: PAGED allows the dead page.
        unsafe { self.move_page(row, self.dead_page) };
    }

    /// Where a row's page is, unless it is absent.
    pub(super) fn page(&self, row: usize) -> Option<Place> {
        let place = self.row(row).origin.plus_units(self.numbers(row).start.wrapping_mul(UNITS_PER_ENTRY));
        (place != self.dead_page).then_some(place)
    }

    #[inline]
    pub(crate) fn row_count(&self) -> usize {
        self.row_count
    }

    /// One more than the highest entry's number.
    #[inline]
    pub(crate) fn end(&self) -> u32 {
        (self.row_count as u32) << self.page_shift
    }

    pub(super) fn empty_pages(&self) -> usize {
        self.pages - self.occupied_rows
    }

    pub(super) fn occupied_rows(&self) -> usize {
        self.occupied_rows
    }

    #[inline]
    pub(crate) fn row_of(&self, index: EntryIndex) -> usize {
        (index.0 as usize).wrapping_shr(self.page_shift)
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
        for row in (from >> self.page_shift) as usize..self.row_count() {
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

    pub(super) fn notes(&self, row: usize) -> &RowNotes {
        // SAFETY: `add_row` initialised the notes of each row.
        &(unsafe { core::slice::from_raw_parts(self.notes.as_ptr(), self.row_count()) })[row]
    }

    pub(super) fn notes_mut(&mut self, row: usize) -> &mut RowNotes {
        // SAFETY: as for `notes`.
        &mut (unsafe { core::slice::from_raw_parts_mut(self.notes.as_ptr(), self.row_count()) })[row]
    }

    #[inline]
    pub(super) fn position_mask(&self) -> u32 {
        (1 << self.page_shift) - 1
    }

    #[inline]
    pub(crate) fn numbers(&self, row: usize) -> Range<u32> {
        (row as u32) << self.page_shift..(row as u32 + 1) << self.page_shift
    }

    fn add_row(&mut self) {
        let row = self.row_count();
        // SAFETY: there is room for `max_rows`, and the new row leads to the dead page (PAGED).
        unsafe {
            self.rows.add(row).write(Row::EMPTY);
            self.notes.add(row).write(RowNotes::default());
            self.row_count += 1;
            self.move_page(row, self.dead_page);
        }
    }

    fn age(&self, generation: u32) -> u32 {
        generation.wrapping_sub(self.retired_generation).wrapping_add(RETIRED_AGE)
    }

    #[inline]
    fn page_entries(&self, row: usize) -> NonNull<[Entry]> {
        assert!(row < self.row_count());
        NonNull::slice_from_raw_parts(
            self.locate(EntryIndex(self.numbers(row).start)).1,
            1 << self.page_shift,
        )
    }

    #[inline]
    pub(super) fn entries_mut(&mut self, row: usize) -> &mut [Entry] {
        // SAFETY: PAGED.
        unsafe { self.page_entries(row).as_mut() }
    }

    #[inline]
    fn row(&self, row: usize) -> &Row {
        // SAFETY: `add_row` initialised each row.
        &(unsafe { core::slice::from_raw_parts(self.rows.as_ptr(), self.row_count()) })[row]
    }

    #[inline]
    fn row_mut(&mut self, row: usize) -> &mut Row {
        // SAFETY: as for `row`.
        &mut (unsafe { core::slice::from_raw_parts_mut(self.rows.as_ptr(), self.row_count()) })[row]
    }

    /// Recounts each page's live and bare entries.
    pub(super) fn verify(&self) -> Result<(), Error> {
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

    /// Ages a free entry until it has `lives` lives left.
    #[cfg(test)]
    pub(crate) fn wear_out(&mut self, index: EntryIndex, lives: u32) {
        let generation = self.retired_generation.wrapping_sub(2 * lives);
        let entry = self.entry_mut(index);
        entry.set_free(generation, entry.next());
    }
}

/// Marks the branch that calls it as unlikely.
#[cold]
#[inline]
pub(crate) fn cold() {}
