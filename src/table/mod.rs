//! The handle table: rows in pages that can move, behind a directory.
//!
//! It decides which handle each object gets, and looks at nothing physical to do so. A page whose rows are
//! all free is given back, and comes back at the generation of its most worn row.
//!
//! PAGED: the directory starts with `len` pointers, each to a page of initialised rows or to [`NO_PAGE`].
//! Their [`Notes`] follow, after `capacity` pointers.

mod grey;
mod image;
#[cfg(feature = "serde")]
mod lists;
mod parked;
mod row;
mod rows;
mod verify;

use core::ops::Deref;
use core::ptr::NonNull;

pub(crate) use image::{RowState, TableImage};
#[cfg(feature = "serde")]
pub(crate) use lists::TableDraft;
use row::GENERATION_STEP;
pub(crate) use row::Row;
pub(crate) use rows::Rows;

use crate::error::Error;
use crate::pools::Pool;
use crate::reference::{AnyHandle, RowId};
use crate::types::{Kind, Shelf};

const ROWS_PER_PAGE: u32 = 16;
/// With so many pages, a slot's number has 30 bits.
const MAX_PAGES: usize = 1 << 20;
const FIRST_CAPACITY: usize = 4;
/// A row retires before its generations span 2^31, at which a `SecondaryMap` takes the newer for the older.
const GENERATION_SPAN: u32 = (1 << 31) - GENERATION_STEP;

type Page = [Row; ROWS_PER_PAGE as usize];

/// Stands in for each page that has been given back. It is never written.
static NO_PAGE: Page = [Row::NONE; ROWS_PER_PAGE as usize];

#[derive(Clone, Copy)]
struct Notes {
    /// While the page is there, a bit for each of its grey rows. Otherwise the generation that its rows start
    /// at when it comes back.
    floor: u32,
    /// While the page is there, how many of its rows are in use. Otherwise the next absent page.
    link: u32,
}

/// What [`Table::open_row`] needs first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The size of a larger directory.
    pub(crate) directory_bytes: Option<usize>,
    /// The number of a new page.
    pub(crate) page: Option<u32>,
}

pub(crate) struct Table {
    directory: NonNull<NonNull<Page>>,
    len: usize,
    capacity: usize,
    first_generation: u32,
    /// A row whose next generation is this has retired.
    end_generation: u32,
    /// The first of the free rows of the pages that are there.
    free_rows: RowId,
    /// The last page that was given back and has generations left.
    absent: Option<u32>,
    /// The numbers between which the grey rows lie.
    grey: core::ops::Range<u32>,
    epoch: u64,
}

impl Table {
    pub(crate) const PAGE_BYTES: usize = size_of::<Page>();

    pub(crate) fn new(id: u32) -> Self {
        // Multiples of the golden ratio keep the generations of nearby ids far apart.
        let first_generation = id.wrapping_mul(0x9E37_79B9) | (GENERATION_STEP - 1);
        let end_generation = first_generation.wrapping_add(GENERATION_SPAN);
        let directory = NonNull::dangling();
        Self {
            directory,
            len: 0,
            capacity: 0,
            first_generation,
            end_generation,
            free_rows: RowId::NONE,
            absent: None,
            grey: 0..0,
            epoch: 0,
        }
    }

    /// How many rows the table has reached.
    #[inline]
    pub(crate) fn end(&self) -> u32 {
        self.len as u32 * ROWS_PER_PAGE
    }

    /// A figure that rises whenever a row may have left its type, or has gained a proxy.
    #[inline(always)]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    #[inline]
    pub(crate) fn next_epoch(&mut self) {
        self.epoch += 1;
    }

    /// Any row that the table has reached, free or not.
    #[inline(always)]
    pub(crate) fn row(&self, id: RowId) -> Option<&Row> {
        // SAFETY: PAGED.
        Some(unsafe { self.row_at(id)?.as_ref() })
    }

    /// A row that is in use.
    #[inline(always)]
    pub(crate) fn row_mut(&mut self, id: RowId) -> Option<RowMut<'_>> {
        let row = self.row_at(id)?;
        // SAFETY: PAGED.
        unsafe { row.as_ref() }.kind.map(|_| RowMut { table: self, id, row })
    }

    /// The first row of a shelf.
    ///
    /// # Safety
    /// The shelf is one that only this table has changed.
    #[inline(always)]
    pub(crate) unsafe fn first_of(&mut self, shelf: &Shelf) -> Option<RowMut<'_>> {
        Some(RowMut { row: self.row_at(shelf.open)?, id: shelf.open, table: self })
    }

    /// A row of one type.
    #[inline(always)]
    pub(crate) fn row_of_kind(&mut self, id: RowId, kind: Kind) -> Option<RowMut<'_>> {
        let row = self.row_at(id)?;
        // SAFETY: PAGED.
        (unsafe { row.as_ref() }.kind == Some(kind)).then_some(RowMut { table: self, id, row })
    }

    /// Whether this table has ever given out the handle's generation in the handle's row.
    pub(crate) fn has_issued(&self, handle: AnyHandle) -> bool {
        let page = handle.slot().row().number() / ROWS_PER_PAGE;
        self.row(handle.slot().row()).is_some_and(|row| {
            let next = if self.page(page).is_some() { row.next_generation } else { self.notes(page).floor };
            let age = self.age(handle.generation());
            age.is_multiple_of(GENERATION_STEP) && age < self.age(next)
        })
    }

    pub(crate) fn needs(&self) -> Result<Needs, Error> {
        if self.free_rows != RowId::NONE {
            return Ok(Needs::default());
        }
        match self.absent {
            Some(page) => Ok(Needs { directory_bytes: None, page: Some(page) }),
            None if self.len == MAX_PAGES => Err(Error::OutOfHandles),
            None => Ok(Needs { directory_bytes: self.next_directory_bytes(), page: Some(self.len as u32) }),
        }
    }

    /// The size of the directory that is needed before the table reaches further, if this one is full.
    pub(crate) fn next_directory_bytes(&self) -> Option<usize> {
        (self.len == self.capacity).then(|| Self::directory_bytes_for(self.next_capacity()))
    }

    fn directory_bytes_for(capacity: usize) -> usize {
        capacity * (size_of::<NonNull<Page>>() + size_of::<Notes>())
    }

    /// Moves the directory to `memory`, and returns where it was.
    ///
    /// # Safety
    /// `memory` is aligned, has the size that is needed, and is ours until the directory next moves.
    pub(crate) unsafe fn grow_directory(&mut self, memory: NonNull<u8>) -> Option<NonNull<u8>> {
        let old = self.directory;
        // SAFETY: the caller's promise.
        unsafe { self.move_directory(memory, self.next_capacity()) };
        (self.len > 0).then_some(old.cast())
    }

    /// # Safety
    /// `memory` is aligned, has room for `capacity` pages, and is ours until the directory next moves. It lies
    /// apart from the directory, or is the same and `capacity` is no larger. That is at least the length.
    unsafe fn move_directory(&mut self, memory: NonNull<u8>, capacity: usize) {
        let old = core::mem::replace(&mut self.directory, memory.cast());
        // SAFETY: the caller's promise.
        unsafe {
            self.directory.copy_from(old, self.len);
            let notes = old.add(self.capacity).cast::<Notes>();
            self.directory.add(capacity).cast::<Notes>().copy_from(notes, self.len);
        }
        self.capacity = capacity;
    }

    /// Adds the page that is needed, after any directory.
    ///
    /// # Safety
    /// `memory` is aligned, has [`Self::PAGE_BYTES`], and is ours until the page moves or is given back.
    pub(crate) unsafe fn add_page(&mut self, memory: NonNull<u8>) {
        let (page, floor) = match self.absent {
            Some(page) => {
                let Notes { floor, link } = self.notes(page);
                self.absent = link.checked_sub(1);
                (page, floor)
            }
            None => {
                assert!(self.len < self.capacity, "the directory has room");
                self.len += 1;
                (self.len as u32 - 1, self.first_generation)
            }
        };
        // SAFETY: the caller's promise.
        unsafe {
            memory.cast::<Page>().write([Row::free(floor); ROWS_PER_PAGE as usize]);
            self.page_moved(page, memory);
        }
        self.set_notes(page, Notes { floor: 0, link: 0 });
        rows_of(page).rev().for_each(|id| self.free_rows = self.push(self.free_rows, id));
    }

    /// The row that [`Self::open_row`] gives next, once it has what it needs.
    pub(crate) fn next_row(&self) -> RowId {
        self.free_rows
    }

    /// Gives a free row to a type, and puts it first on a shelf.
    pub(crate) fn open_row(&mut self, kind: Kind, pool: Pool, shelf: &mut Shelf) {
        let id = self.free_rows;
        self.free_rows = self.unlink(id, id);
        shelf.open = self.push(shelf.open, id);
        self.writable(id).kind = Some(kind);
        self.count_rows(id, 1);
        *self.row_mut(id).expect("the row is in use now").pool_mut() = pool;
    }

    /// # Safety
    /// The directory has been copied to `memory`, which is ours until it next moves.
    pub(crate) unsafe fn directory_moved(&mut self, memory: NonNull<u8>) {
        self.directory = memory.cast();
    }

    /// # Safety
    /// As for [`Self::directory_moved`], for one page.
    pub(crate) unsafe fn page_moved(&mut self, page: u32, memory: NonNull<u8>) {
        assert!((page as usize) < self.len);
        // SAFETY: PAGED.
        unsafe { self.directory.add(page as usize).write(memory.cast()) }
    }

    pub(crate) fn directory(&self) -> NonNull<u8> {
        self.directory.cast()
    }

    /// Where a page is, if it is there.
    pub(crate) fn page(&self, page: u32) -> Option<NonNull<u8>> {
        let first = self.row_at(RowId::numbered(page.checked_mul(ROWS_PER_PAGE)?))?;
        (first != NonNull::from(&NO_PAGE).cast()).then_some(first.cast())
    }

    /// Takes back a page whose rows are all free, and returns its memory.
    fn remove_page(&mut self, page: u32) -> Option<NonNull<u8>> {
        let (memory, mut floor) = (self.page(page), self.first_generation);
        for id in rows_of(page) {
            let next = self.writable(id).next_generation;
            if next != self.end_generation {
                self.free_rows = self.unlink(self.free_rows, id);
            }
            floor = core::cmp::max_by_key(floor, next, |&generation| self.age(generation));
        }
        let link = self.absent.map_or(0, |absent| absent + 1);
        self.set_notes(page, Notes { floor, link });
        if floor != self.end_generation {
            self.absent = Some(page);
        }
        // SAFETY: the stand-in lives for ever, and `row_mut` and `writable` never hand it out.
        unsafe { self.page_moved(page, NonNull::from(&NO_PAGE).cast()) };
        memory
    }

    /// Changes the number of rows in use in the page of `id`, and returns it.
    fn count_rows(&mut self, id: RowId, change: i32) -> u32 {
        let page = id.number() / ROWS_PER_PAGE;
        let notes = self.notes(page);
        let link = notes.link.wrapping_add_signed(change);
        self.set_notes(page, Notes { link, ..notes });
        link
    }

    /// Puts a row before the list that starts at `first`, and returns the new first.
    #[inline]
    fn push(&mut self, first: RowId, id: RowId) -> RowId {
        self.writable(id).next = first;
        if first != RowId::NONE {
            self.writable(first).previous = id;
        }
        id
    }

    /// Takes a row off the list that starts at `first`, and returns the new first.
    #[inline]
    fn unlink(&mut self, first: RowId, id: RowId) -> RowId {
        let Row { previous, next, .. } = *self.writable(id);
        if id == first {
            return next;
        }
        self.writable(previous).next = next;
        if next != RowId::NONE {
            self.writable(next).previous = previous;
        }
        first
    }

    fn age(&self, generation: u32) -> u32 {
        generation.wrapping_sub(self.first_generation)
    }

    fn next_capacity(&self) -> usize {
        (self.capacity + self.capacity / 2).clamp(FIRST_CAPACITY, MAX_PAGES)
    }

    #[inline]
    fn writable(&mut self, id: RowId) -> &mut Row {
        let row = self.row_at(id).filter(|row| !NO_PAGE.as_ptr_range().contains(&row.as_ptr().cast_const()));
        // SAFETY: PAGED, and the page is not the stand-in.
        unsafe { row.expect("the row's page is there").as_mut() }
    }

    #[inline(always)]
    fn row_at(&self, id: RowId) -> Option<NonNull<Row>> {
        self.rows().peek(id).map(|(row, _)| row)
    }

    fn notes(&self, page: u32) -> Notes {
        // SAFETY: PAGED.
        unsafe { self.notes_at(page).read() }
    }

    fn set_notes(&mut self, page: u32, notes: Notes) {
        // SAFETY: PAGED.
        unsafe { self.notes_at(page).write(notes) }
    }

    fn notes_at(&self, page: u32) -> NonNull<Notes> {
        assert!((page as usize) < self.len);
        // SAFETY: PAGED.
        unsafe { self.directory.add(self.capacity).cast::<Notes>().add(page as usize) }
    }
}

fn rows_of(page: u32) -> impl DoubleEndedIterator<Item = RowId> {
    (page * ROWS_PER_PAGE..(page + 1) * ROWS_PER_PAGE).map(RowId::numbered)
}

/// A row that is in use. It is on its shelf exactly while it has a free slot and has not retired.
pub(crate) struct RowMut<'table> {
    table: &'table mut Table,
    id: RowId,
    row: NonNull<Row>,
}

impl Deref for RowMut<'_> {
    type Target = Row;

    #[inline(always)]
    fn deref(&self) -> &Row {
        // SAFETY: PAGED, and the table is borrowed.
        unsafe { self.row.as_ref() }
    }
}

impl<'table> RowMut<'table> {
    #[inline(always)]
    pub(crate) fn into_pool(mut self) -> &'table mut Pool {
        // SAFETY: the table stays borrowed for as long.
        unsafe { NonNull::from(self.pool_mut()).as_mut() }
    }

    /// Makes the first free slot of the first row of `shelf`, which this is, live.
    #[inline(always)]
    pub(crate) fn take_slot(&mut self, shelf: &mut Shelf) -> AnyHandle {
        let (id, end_generation) = (self.id, self.table.end_generation);
        let row = self.row();
        // SAFETY: every generation is odd, as the first is and the step is even.
        unsafe { core::hint::assert_unchecked(row.next_generation % 2 == 1) };
        let handle = AnyHandle::new(id.slot(row.first_free()), row.next_generation);
        row.live |= row.live.wrapping_add(1);
        row.next_generation = row.next_generation.wrapping_add(GENERATION_STEP);
        if row.live == u64::MAX {
            shelf.open = row.next;
        }
        if row.next_generation == end_generation {
            crate::hint::cold();
            shelf.open = row.next;
            if shelf.spare == id {
                shelf.spare = RowId::NONE;
            }
        }
        handle
    }

    /// Frees live slots, of which there is at least one.
    ///
    /// # Safety
    /// As for [`Table::first_of`].
    #[inline(always)]
    pub(crate) unsafe fn free_slots(&mut self, slots: u64, shelf: &mut Shelf) {
        let was_full = self.live == u64::MAX;
        self.row().live &= !slots;
        self.set_marked(self.marked() & !slots);
        if was_full && !self.has_retired() {
            self.row().next = shelf.open;
            let id = self.id;
            // SAFETY: the caller's promise.
            if let Some(mut first) = unsafe { self.table.first_of(shelf) } {
                first.row().previous = id;
            }
            shelf.open = id;
        }
    }

    /// Makes an empty row its shelf's spare, unless it has retired or the spare is empty too.
    pub(crate) fn try_keep(&self, shelf: &mut Shelf) -> bool {
        let is_kept = !self.has_retired()
            && (shelf.spare == self.id || self.table.row(shelf.spare).is_none_or(|spare| spare.live != 0));
        if is_kept {
            shelf.spare = self.id;
        }
        is_kept
    }

    /// Frees an empty row. Returns the memory of its page, if that has no other row in use.
    pub(crate) fn close(mut self, shelf: &mut Shelf) -> Option<NonNull<u8>> {
        let (id, has_retired) = (self.id, self.has_retired());
        if shelf.spare == id {
            shelf.spare = RowId::NONE;
        }
        if !has_retired {
            shelf.open = self.table.unlink(shelf.open, id);
        }
        *self.row() = Row::free(self.next_generation);
        let table = self.table;
        table.next_epoch();
        if !has_retired {
            table.free_rows = table.push(table.free_rows, id);
        }
        if table.count_rows(id, -1) == 0 { table.remove_page(id.number() / ROWS_PER_PAGE) } else { None }
    }

    /// Leaves the row so many more objects.
    #[cfg(test)]
    pub(crate) fn wear_out(&mut self, lives: u32) {
        self.row().next_generation = self.table.end_generation.wrapping_sub(lives * GENERATION_STEP);
    }

    #[inline(always)]
    fn has_retired(&self) -> bool {
        self.next_generation == self.table.end_generation
    }

    #[inline(always)]
    fn row(&mut self) -> &mut Row {
        // SAFETY: PAGED. A row in use is not of the stand-in, and the table is borrowed mutably.
        unsafe { self.row.as_mut() }
    }
}
