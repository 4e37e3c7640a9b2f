//! The table's logical state, kept outside a heap, and the calls that put it back.

use alloc::vec::Vec;
use core::ptr::NonNull;

use super::{NO_PAGE, Notes, Page, ROWS_PER_PAGE, Row, Table};
use crate::pools::Pool;
use crate::reference::RowId;
use crate::types::Kind;

/// The logical half of a row.
#[derive(Clone, Copy)]
pub(crate) struct RowState {
    pub(crate) kind: Option<Kind>,
    pub(crate) live: u64,
    pub(super) group: u16,
    pub(super) next_generation: u32,
    pub(super) next: RowId,
    pub(super) previous: RowId,
}

impl RowState {
    #[inline]
    pub(crate) fn of(row: &Row) -> Self {
        let Row { kind, live, next_generation, next, previous, .. } = *row;
        Self { kind, live, group: row.group(), next_generation, next, previous }
    }

    /// Whether a row has the same type and slots, and has given out as many generations.
    #[inline]
    pub(crate) fn matches(&self, row: &Row) -> bool {
        (self.kind, self.live, self.next_generation) == (row.kind, row.live, row.next_generation)
    }
}

#[derive(Clone, Copy)]
pub(super) struct PageState {
    pub(super) notes: Notes,
    pub(super) is_there: bool,
}

pub(crate) struct TableImage {
    pub(super) rows: Vec<RowState>,
    pub(super) pages: Vec<PageState>,
    pub(super) capacity: usize,
    pub(super) free_rows: RowId,
    pub(super) absent: Option<u32>,
}

impl TableImage {
    pub(crate) const EMPTY: Self =
        Self { rows: Vec::new(), pages: Vec::new(), capacity: 0, free_rows: RowId::NONE, absent: None };

    /// The state of any row. One that the table had not reached is free.
    #[inline]
    pub(crate) fn row(&self, id: RowId) -> RowState {
        self.rows.get(id.number() as usize).copied().unwrap_or(RowState::of(&Row::NONE))
    }

    pub(crate) fn end(&self) -> u32 {
        self.rows.len() as u32
    }

    pub(crate) fn has_page(&self, page: u32) -> bool {
        self.pages.get(page as usize).is_some_and(|page| page.is_there)
    }

    /// The pages that are there.
    pub(crate) fn pages(&self) -> impl Iterator<Item = u32> {
        (0..self.pages.len() as u32).filter(|&page| self.has_page(page))
    }

    pub(crate) fn directory_bytes(&self) -> usize {
        Table::directory_bytes_for(self.capacity)
    }
}

/// Between the first of these calls and [`Table::copy_lists`], the table is good only for finding rows.
impl Table {
    pub(crate) fn capture(&self, image: &mut TableImage) {
        image.rows.clear();
        image.pages.clear();
        for page in 0..self.len {
            // SAFETY: PAGED.
            image.rows.extend(unsafe { self.directory.add(page).read().as_ref() }.iter().map(RowState::of));
            let page = page as u32;
            let (notes, is_there) = (self.notes(page), self.page(page).is_some());
            // A page that is there keeps a walk's notes in the place of its floor.
            image.pages.push(PageState {
                notes: if is_there { Notes { floor: 0, ..notes } } else { notes },
                is_there,
            });
        }
        (image.capacity, image.free_rows, image.absent) = (self.capacity, self.free_rows, self.absent);
    }

    pub(crate) fn page_count(&self) -> u32 {
        self.len as u32
    }

    pub(crate) fn directory_bytes(&self) -> usize {
        Self::directory_bytes_for(self.capacity)
    }

    /// Gives a row of a page that is there another type, pool and set of live slots, or frees it.
    ///
    /// # Safety
    /// The pool stores those slots, and [`Self::copy_lists`] follows.
    pub(crate) unsafe fn set_row(&mut self, id: RowId, used: Option<(Kind, Pool, u64)>) {
        *self.writable(id) = Row::NONE;
        if let Some((kind, pool, live)) = used {
            (self.writable(id).kind, self.writable(id).live) = (Some(kind), live);
            *self.row_mut(id).expect("the row is in use now").pool_mut() = pool;
        }
    }

    /// Takes out a page whose rows are all free, if it is there, and returns its memory.
    ///
    /// # Safety
    /// [`Self::copy_lists`] follows.
    pub(crate) unsafe fn take_page(&mut self, page: u32) -> Option<NonNull<u8>> {
        let memory = self.page(page)?;
        // SAFETY: the stand-in lives for ever.
        unsafe { self.page_moved(page, NonNull::from(&NO_PAGE).cast()) };
        Some(memory)
    }

    /// Moves the directory to `memory`, and gives it the image's capacity and length. New pages are absent.
    ///
    /// # Safety
    /// As for [`Self::move_directory`]. No page past the image's last is there, and [`Self::copy_lists`] follows.
    pub(crate) unsafe fn refit_directory(&mut self, memory: NonNull<u8>, image: &TableImage) {
        let kept = self.len.min(image.pages.len());
        self.len = kept;
        // SAFETY: the caller's promise, and the stand-in lives for ever.
        unsafe {
            self.move_directory(memory, image.capacity);
            self.len = image.pages.len();
            for page in kept..self.len {
                self.page_moved(page as u32, NonNull::from(&NO_PAGE).cast());
                self.set_notes(page as u32, image.pages[page].notes);
            }
        }
    }

    /// Puts a page of free rows in the place of an absent one.
    ///
    /// # Safety
    /// As for [`Self::add_page`], and [`Self::copy_lists`] follows.
    pub(crate) unsafe fn put_page(&mut self, page: u32, memory: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe {
            memory.cast::<Page>().write([Row::NONE; ROWS_PER_PAGE as usize]);
            self.page_moved(page, memory);
        }
    }

    /// Takes the generations, the groups and the lists from the image.
    ///
    /// # Safety
    /// The table has the image's pages, and each row its type and live slots. The shelves become the image's too.
    pub(crate) unsafe fn copy_lists(&mut self, image: &TableImage) {
        for (number, states) in (0..).zip(image.rows.chunks_exact(ROWS_PER_PAGE as usize)) {
            self.set_notes(number, image.pages[number as usize].notes);
            let Some(page) = self.page(number) else { continue };
            // SAFETY: PAGED, and the page is not the stand-in.
            for (row, state) in unsafe { page.cast::<Page>().as_mut() }.iter_mut().zip(states) {
                (row.next, row.previous) = (state.next, state.previous);
                (row.next_generation, row.group) = (state.next_generation, state.group);
            }
        }
        (self.free_rows, self.absent) = (image.free_rows, image.absent);
        self.next_epoch();
    }
}
