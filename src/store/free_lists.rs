//! The free entries that are paired with a slot, on one list for each size class.
//!
//! Allocation pops one list, and freeing never touches the object. The lists link both ways, so that a
//! single pool can be emptied. A whole cycle of compaction instead abandons them at once.
//!
//! LISTED: an entry is on its slot's list exactly when it is paired and carries the current epoch. An
//! *orphan*, which carries the other, exists only in a pool that the running cycle has yet to visit.

use super::entry::{Birth, Entry, EntryIndex, Epoch, Flags, Housing};
use super::size_class::SizeClass;
use super::table::Table;
use super::types::TypeIndex;
use crate::error::{Error, check};
use crate::reference::{AnyHandle, Place};

pub(super) struct FreeLists {
    heads: [EntryIndex; SizeClass::ROUNDED_COUNT],
    /// How many objects each class holds.
    live: [u32; SizeClass::ROUNDED_COUNT],
    epoch: Epoch,
}

impl FreeLists {
    pub(super) fn new() -> Self {
        let heads = [EntryIndex::NONE; SizeClass::ROUNDED_COUNT];
        Self { heads, live: [0; SizeClass::ROUNDED_COUNT], epoch: Epoch::default() }
    }

    #[inline]
    pub(super) fn head(&self, class: SizeClass) -> Option<EntryIndex> {
        Some(self.heads[class.index()]).filter(|&head| head != EntryIndex::NONE)
    }

    #[inline]
    pub(super) fn live(&self, class: SizeClass) -> usize {
        self.live[class.index()] as usize
    }

    #[inline]
    pub(super) fn total_live(&self) -> usize {
        self.live.iter().sum::<u32>() as usize
    }

    /// Makes the first entry of a class's list live. Returns its handle and its slot.
    #[inline]
    pub(super) fn revive_head(
        &mut self,
        table: &mut Table,
        class: SizeClass,
        (kind, birth, len): (TypeIndex, Birth, usize),
    ) -> Option<(AnyHandle, Place)> {
        let index = self.head(class)?;
        let (mut row, mut entry) = table.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        let (row, entry) = unsafe { (row.as_mut(), entry.as_mut()) };
        let claimed = (AnyHandle::new(index.0, entry.handle_generation()), entry.place);
        self.heads[class.index()] = entry.next();
        self.live[class.index()] += 1;
        entry.revive(kind, birth, Housing::Slot(class), len);
        table.count_birth(row);
        Some(claimed)
    }

    /// Ends the life of an entry whose object was in a slot of `class`, and lists the pair.
    #[inline]
    pub(super) fn recycle(&mut self, table: &mut Table, class: SizeClass, index: EntryIndex) {
        let ((mut row, mut entry), next) = (table.locate(index), self.heads[class.index()]);
        let (_, mut next_entry) = table.locate(next);
        // SAFETY: the row, the live entry and the list's first entry are three different things.
        let (row, entry, next_entry) = unsafe { (row.as_mut(), entry.as_mut(), next_entry.as_mut()) };
        self.live[class.index()] -= 1;
        if table.end_life(row, entry) {
            self.link(class, (index, entry), next_entry);
        }
    }

    /// Counts an object out of its class when its entry stays live without it.
    pub(super) fn count_departure(&mut self, class: SizeClass) {
        self.live[class.index()] -= 1;
    }

    /// Lists a free entry that has a slot of `class` and is on no list.
    #[inline]
    pub(super) fn push(&mut self, table: &mut Table, class: SizeClass, index: EntryIndex) {
        let ((_, mut entry), (_, mut next)) = (table.locate(index), table.locate(self.heads[class.index()]));
        // SAFETY: the entry is not on the list, so the two differ.
        unsafe { self.link(class, (index, entry.as_mut()), next.as_mut()) }
    }

    #[inline]
    fn link(&mut self, class: SizeClass, (index, entry): (EntryIndex, &mut Entry), old_head: &mut Entry) {
        entry.set_next(core::mem::replace(&mut self.heads[class.index()], index));
        entry.set_previous(EntryIndex::NONE, self.epoch);
        old_head.set_previous(index, self.epoch);
    }

    /// Fills a class's empty list with up to `most` bare entries, paired with the slots that `next_slot`
    /// gives them, in that order.
    #[inline]
    pub(super) fn fill(
        &mut self,
        table: &mut Table,
        class: SizeClass,
        most: usize,
        mut next_slot: impl FnMut(EntryIndex) -> Place,
    ) {
        debug_assert!(self.head(class).is_none());
        let mut last = EntryIndex::NONE;
        let page_mask = !table.position_mask();
        table.take_bare_run(most, |index, entry| {
            if last == EntryIndex::NONE {
                self.heads[class.index()] = index;
            }
            // Bare entries link within their page in the order that they are taken.
            entry.set_next(EntryIndex((index.0 & page_mask) + u32::from(entry.next_bare()) - 1));
            entry.set_previous(core::mem::replace(&mut last, index), self.epoch);
            entry.place = next_slot(index);
        });
        table.entry_mut(last).set_next(EntryIndex::NONE);
    }

    #[inline]
    pub(super) fn is_listed(&self, paired: &Entry) -> bool {
        paired.is_listed(self.epoch)
    }

    /// Takes a listed entry off the list of `class`.
    #[inline]
    pub(super) fn unlink(&mut self, table: &mut Table, class: SizeClass, index: EntryIndex) {
        let (previous, next) = (table.entry(index).previous(), table.entry(index).next());
        if self.heads[class.index()] == index {
            self.heads[class.index()] = next;
        } else {
            table.entry_mut(previous).set_next(next);
            table.entry_mut(next).set_previous(previous, self.epoch);
        }
    }

    /// Parts a paired entry, listed or an orphan, from its slot.
    #[inline]
    pub(super) fn unpair(&mut self, table: &mut Table, class: SizeClass, index: EntryIndex) {
        if self.is_listed(table.entry(index)) {
            self.unlink(table, class, index);
        }
        table.add_bare(index);
    }

    /// Makes every listed entry an orphan. There must be no orphan yet.
    pub(super) fn abandon(&mut self) {
        self.heads = [EntryIndex::NONE; SizeClass::ROUNDED_COUNT];
        self.epoch = self.epoch.next();
    }

    /// Checks the links of one list, and returns its length if that is at most `most`.
    pub(super) fn verify(&self, table: &Table, class: SizeClass, most: usize) -> Result<usize, Error> {
        let (mut len, mut previous, mut index) = (0, None, self.heads[class.index()]);
        while index != EntryIndex::NONE && len <= most {
            check("a free list stays in the table", table.index(index.0).is_some())?;
            let entry = table.entry(index);
            let is_paired = !entry.has(Flags::LIVE) && entry.place != Place::NONE;
            check("a free list holds listed pairs", is_paired && self.is_listed(entry))?;
            check("free lists link both ways", previous.is_none_or(|previous| previous == entry.previous()))?;
            (len, previous, index) = (len + 1, Some(index), entry.next());
        }
        Ok(len)
    }
}
