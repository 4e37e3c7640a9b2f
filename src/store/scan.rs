//! Finds the objects of one type by reading the table in order.

use core::any::TypeId;
use core::ops::Range;
use core::slice;

use super::{Body, Entry, EntryIndex, Flags, Store, TypeIndex};
use crate::reference::AnyHandle;

/// The objects of one type that are not lent.
pub(crate) struct Scan<'store> {
    store: &'store Store,
    kind: TypeIndex,
    /// What is left of the current page.
    entries: slice::Iter<'store, Entry>,
    /// From the first of `entries` to the end of the scan, which is the end of a page.
    numbers: Range<u32>,
}

impl Store {
    #[inline]
    pub(crate) fn scan(&self, id: TypeId) -> Scan<'_> {
        let kind = self.types.find(id);
        let numbers = 0..kind.map_or(0, |_| self.table.end());
        Scan { store: self, kind: kind.unwrap_or(TypeIndex(0)), entries: [].iter(), numbers }
    }
}

impl Store {
    /// Whether a live entry is hidden only because nothing has cleared up after its lease yet.
    #[cold]
    #[inline(never)]
    fn is_lent_no_more(&self, hidden: EntryIndex) -> bool {
        self.table.entry(hidden).is_alive() && !self.is_lent(hidden)
    }
}

impl Scan<'_> {
    /// Narrows a new scan.
    #[inline]
    pub(crate) fn within(self, numbers: Range<u32>) -> Self {
        Self { numbers: numbers.start..numbers.end.min(self.numbers.end), ..self }
    }

    #[inline]
    fn turn_page(&mut self) -> Option<()> {
        let table = &self.store.table;
        while !self.numbers.is_empty() {
            let row = table.row_of(EntryIndex(self.numbers.start));
            if table.live_in(row) > 0 {
                self.entries =
                    table.entries(row)[(self.numbers.start & table.position_mask()) as usize..].iter();
                return Some(());
            }
            self.numbers.start = table.numbers(row).end;
        }
        None
    }
}

impl Iterator for Scan<'_> {
    type Item = (AnyHandle, Body);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(entry) = self.entries.next() else {
                self.turn_page()?;
                continue;
            };
            let index = EntryIndex(self.numbers.start);
            self.numbers.start += 1;
            if entry.kind() == self.kind
                && (entry.is_visible() || (entry.has(Flags::LIVE) && self.store.is_lent_no_more(index)))
            {
                return Some((AnyHandle::new(index.0, entry.handle_generation()), self.store.body(entry)));
            }
        }
    }
}
