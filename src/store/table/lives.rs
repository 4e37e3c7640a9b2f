//! An entry's way from bare to live and back, and the generation that tells its lives apart.

use super::Table;
use crate::error::Error;
use crate::hint::cold;
use crate::reference::AnyHandle;
use crate::store::entry::{Entry, EntryIndex, Flags, GroupBits, Stamp};
use crate::store::rows::Row;

impl Table {
    /// Why `handle` names nothing.
    #[cold]
    pub(in crate::store) fn diagnose(&self, handle: AnyHandle) -> Error {
        let reached_age = self.index(handle.index()).map_or(0, |index| match self.entry(index) {
            _ if self.page(self.row_of(index)).is_none() => self.notes(self.row_of(index)).floor,
            entry => self.age(entry.generation()) + u32::from(entry.has(Flags::LIVE)),
        });
        if self.age(handle.generation()) <= reached_age { Error::Stale } else { Error::Foreign }
    }

    /// Counts a newly live entry in its row, which is from [`Self::locate`].
    #[inline]
    pub(in crate::store) fn count_birth(&mut self, row: &mut Row) {
        if row.live() == 0 {
            cold();
            self.occupied_rows += 1;
        }
        row.add_live(1);
    }

    /// Makes a taken bare entry live. The caller houses it.
    #[inline]
    pub(in crate::store) fn revive_bare(&mut self, index: EntryIndex, stamp: Stamp, group: GroupBits) {
        let (mut row, mut entry) = self.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        let (row, entry) = unsafe { (row.as_mut(), entry.as_mut()) };
        entry.revive(stamp, group, 0);
        self.count_birth(row);
    }

    /// Makes a live entry, which has given up its storage, bare.
    #[inline]
    pub(in crate::store) fn recycle_bare(&mut self, index: EntryIndex) {
        let generation = self.entry(index).handle_generation();
        let (mut row, mut entry) = self.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        if unsafe { self.end_life(row.as_mut(), entry.as_mut(), (generation, EntryIndex::NONE)) } {
            self.add_bare(index);
        }
    }

    /// Makes every handle of a live entry stale, and links it to `next`. Returns false if the entry has
    /// thereby retired; otherwise the caller makes it paired or bare.
    #[inline(always)]
    pub(in crate::store) fn end_life(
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
    pub(in crate::store) fn add_bare(&mut self, index: EntryIndex) {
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

    pub(in crate::store) fn has_bare(&mut self) -> bool {
        self.with_bare_entries.first().is_some()
    }

    /// Takes a bare entry from the lowest page that has one, which keeps the table dense.
    #[inline]
    pub(in crate::store) fn take_bare(&mut self) -> Option<EntryIndex> {
        let mut taken = None;
        self.take_bare_run(1, |index, _| taken = Some(index));
        taken
    }

    /// Hands over up to `most` bare entries of one page, and at least one if there is any.
    #[inline]
    pub(in crate::store) fn take_bare_run(
        &mut self,
        most: usize,
        mut take: impl FnMut(EntryIndex, &mut Entry),
    ) {
        let Some(row) = self.with_bare_entries.first() else { return };
        let (first, mut next) = ((row as u32) << self.page_shift(), self.row(row).first_bare());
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

    /// Ages a free entry until it has `lives` lives left.
    #[cfg(test)]
    pub(crate) fn wear_out(&mut self, index: EntryIndex, lives: u32) {
        let generation = self.retired_generation.wrapping_sub(2 * lives);
        let entry = self.entry_mut(index);
        entry.set_free(generation, entry.next());
    }
}
