//! The table as plain lists, for saves, and the way back from lists that nobody has checked.

use alloc::vec::Vec;
use core::iter::successors;

use super::image::{PageState, RowState, TableImage};
use super::{GENERATION_SPAN, GENERATION_STEP, MAX_PAGES, Notes, ROWS_PER_PAGE, Row, Table};
use crate::error::{BrokenRule, require};
use crate::reference::RowId;
use crate::types::Kind;

impl Table {
    /// The next generation of each row. Those of an absent page have its floor.
    pub(crate) fn next_generations(&self) -> impl Iterator<Item = u32> {
        (0..self.end()).map(|number| match self.page(number / ROWS_PER_PAGE) {
            Some(_) => self.row(RowId::numbered(number)).map_or(0, |row| row.next_generation),
            None => self.notes(number / ROWS_PER_PAGE).floor,
        })
    }

    /// The numbers of the rows on the list that starts at `first`.
    pub(crate) fn list(&self, first: RowId) -> impl Iterator<Item = u32> {
        let ids = successors(Some(first), |&id| Some(self.row(id)?.next));
        ids.take_while(|&id| id != RowId::NONE).map(RowId::number)
    }

    pub(crate) fn free_rows(&self) -> impl Iterator<Item = u32> {
        self.list(self.free_rows)
    }

    /// The pages that can come back, in the order in which they would.
    pub(crate) fn absent_pages(&self) -> impl Iterator<Item = u32> {
        successors(self.absent, |&page| self.notes(page).link.checked_sub(1))
    }
}

/// Builds an image that keeps the table's rules, whatever it is given.
pub(crate) struct TableDraft {
    /// An empty table with the same generations.
    blank: Table,
    rows: Vec<RowState>,
    is_listed: Vec<bool>,
}

impl TableDraft {
    /// All its rows start free.
    pub(crate) fn new(id: u32, next_generations: &[u32]) -> Result<Self, BrokenRule> {
        let (blank, len) = (Table::new(id), next_generations.len());
        let per_page = ROWS_PER_PAGE as usize;
        require("the table has whole pages", len.is_multiple_of(per_page) && len / per_page <= MAX_PAGES)?;
        let is_possible = |age: u32| age.is_multiple_of(GENERATION_STEP) && age <= GENERATION_SPAN;
        require(
            "each row's next generation is one that its heap can reach",
            next_generations.iter().all(|&generation| is_possible(blank.age(generation))),
        )?;
        let rows = next_generations.iter().map(|&next| RowState::of(&Row::free(next))).collect();
        Ok(Self { blank, rows, is_listed: alloc::vec![false; len] })
    }

    pub(crate) fn end(&self) -> u32 {
        self.rows.len() as u32
    }

    pub(crate) fn use_row(&mut self, id: RowId, kind: Kind, group: u16, live: u64) -> Result<(), BrokenRule> {
        let row = self.rows.get_mut(id.number() as usize).filter(|row| row.kind.is_none());
        let row = row.ok_or(BrokenRule("each row is in the table, and is described once"))?;
        (row.kind, row.group, row.live) = (Some(kind), group, live);
        Ok(())
    }

    /// Whether a row of the table has given out this generation.
    pub(crate) fn has_issued(&self, id: RowId, generation: u32) -> bool {
        let age = self.blank.age(generation);
        age.is_multiple_of(GENERATION_STEP)
            && age < self.blank.age(self.rows[id.number() as usize].next_generation)
    }

    /// Whether a row of the table has no generation left.
    pub(crate) fn has_retired(&self, id: RowId) -> bool {
        self.rows[id.number() as usize].next_generation == self.blank.end_generation
    }

    /// Puts a row of this `kind` before the list that starts at `first`, and returns the new first.
    pub(crate) fn push(&mut self, first: RowId, id: RowId, kind: Option<Kind>) -> Result<RowId, BrokenRule> {
        let at = id.number() as usize;
        require(
            "a listed row belongs on its list, and is there once",
            self.rows.get(at).is_some_and(|row| row.kind == kind && self.belongs_on_a_list(id))
                && !core::mem::replace(&mut self.is_listed[at], true),
        )?;
        self.rows[at].next = first;
        if let Some(first) = self.rows.get_mut(first.number() as usize) {
            first.previous = id;
        }
        Ok(id)
    }

    /// Call once the rows in use are on their shelves.
    pub(crate) fn finish(
        mut self,
        free_rows: &[u32],
        absent_pages: &[u32],
    ) -> Result<TableImage, BrokenRule> {
        let push = |first, &number| self.push(first, RowId::numbered(number), None);
        let free_rows = free_rows.iter().rev().try_fold(RowId::NONE, push)?;
        let is_in_place = |id: RowId| self.is_listed[id.number() as usize] == self.belongs_on_a_list(id);
        require(
            "each row that can take objects is listed",
            (0..self.end()).map(RowId::numbered).all(is_in_place),
        )?;

        let mut pages = Vec::new();
        for rows in self.rows.chunks_exact(ROWS_PER_PAGE as usize) {
            let (floor, used) =
                (rows[0].next_generation, rows.iter().filter(|row| row.kind.is_some()).count());
            require(
                "the rows of an absent page have one generation",
                used > 0 || rows.iter().all(|row| row.next_generation == floor),
            )?;
            let floor = if used > 0 { 0 } else { floor };
            pages.push(PageState { notes: Notes { floor, link: used as u32 }, is_there: used > 0 });
        }
        let can_return = |page: &PageState| !page.is_there && page.notes.floor != self.blank.end_generation;
        let (mut is_awaited, mut absent): (Vec<_>, _) = (pages.iter().map(can_return).collect(), None);
        let rule = "exactly the absent pages that have generations left are listed, once each";
        for &page in absent_pages.iter().rev() {
            require(rule, is_awaited.get_mut(page as usize).is_some_and(core::mem::take))?;
            pages[page as usize].notes.link = absent.replace(page).map_or(0, |next| next + 1);
        }
        require(rule, !is_awaited.contains(&true))?;
        while self.blank.capacity < pages.len() {
            self.blank.capacity = self.blank.next_capacity();
        }
        Ok(TableImage { rows: self.rows, pages, capacity: self.blank.capacity, free_rows, absent })
    }

    fn belongs_on_a_list(&self, id: RowId) -> bool {
        let is_there = super::rows_of(id.number() / ROWS_PER_PAGE)
            .any(|neighbour| self.rows[neighbour.number() as usize].kind.is_some());
        is_there && self.rows[id.number() as usize].live != u64::MAX && !self.has_retired(id)
    }
}
