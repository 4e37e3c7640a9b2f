//! Finds the objects of one type by reading the table in order.

use core::any::TypeId;
use core::ops::Range;
use core::ptr::NonNull;
use core::slice;

use super::{Body, Entry, EntryIndex, Flags, Store, TypeIndex};
use crate::hint::cold;
use crate::reference::AnyHandle;

/// The objects of one type that are not lent.
pub(crate) struct Scan<'store> {
    store: &'store Store,
    /// A copy, which stays in a register while the caller writes to objects.
    base: NonNull<u8>,
    kind: TypeIndex,
    /// What is left of the current page.
    entries: slice::Iter<'store, Entry>,
    /// The entries after that page.
    rest: Range<u32>,
}

impl Store {
    /// The type's index, or one that no entry has.
    #[inline]
    pub(crate) fn kind_to_scan(&self, id: TypeId) -> TypeIndex {
        self.types.find(id).unwrap_or(TypeIndex(0))
    }

    #[inline]
    pub(crate) fn scan(&self, kind: TypeIndex) -> Scan<'_> {
        let rest = 0..if kind == TypeIndex(0) { 0 } else { self.table.end() };
        Scan { store: self, base: self.table.base(), kind, entries: [].iter(), rest }
    }

    /// The first object that a scan would find among these entries, which end with a page.
    #[inline]
    pub(crate) fn scan_once(&self, kind: TypeIndex, numbers: Range<u32>) -> Option<AnyHandle> {
        let first = self.table.index(numbers.start).filter(|_| !numbers.is_empty())?;
        if self.table.entry(first).is_visible_as(kind) {
            return Some(self.table.handle(first));
        }
        let rest = numbers.start..numbers.end.min(self.table.end());
        Scan { store: self, base: self.table.base(), kind, entries: [].iter(), rest }
            .next()
            .map(|(handle, _)| handle)
    }

    /// Whether a leased entry is hidden only because nothing has cleared up after its lease yet.
    #[cold]
    #[inline(never)]
    fn is_lent_no_more(&self, leased: EntryIndex) -> bool {
        self.table.entry(leased).is_alive() && !self.is_lent(leased)
    }

    /// The first of `numbers` that lie together in a page with a live entry, and where that page ends.
    #[inline]
    fn next_page(&self, mut numbers: Range<u32>) -> Option<(&[Entry], u32)> {
        while !numbers.is_empty() {
            let row = self.table.row_of(EntryIndex(numbers.start));
            let end = self.table.numbers(row).end;
            if self.table.live_in(row) > 0 {
                return Some((
                    &self.table.entries(row)[(numbers.start & self.table.position_mask()) as usize..],
                    end,
                ));
            }
            numbers.start = end;
        }
        None
    }
}

impl Scan<'_> {
    #[inline]
    fn turn_page(&mut self) -> Option<()> {
        let rest = core::mem::replace(&mut self.rest, 0..0);
        let (entries, page_end) = self.store.next_page(rest.clone())?;
        (self.entries, self.rest) = (entries.iter(), page_end..rest.end);
        Some(())
    }

    /// The object of an entry, if it is wanted. `after` more entries follow it in the current page.
    #[inline(always)]
    fn object(&self, entry: &Entry, after: usize) -> Option<(AnyHandle, Body)> {
        let index = EntryIndex(self.rest.start - 1 - after as u32);
        let leased = Flags::LIVE | Flags::LEASED;
        let is_wanted = entry.is_visible_as(self.kind)
            || (entry.has_exactly(leased, leased)
                && entry.kind() == self.kind
                && self.store.is_lent_no_more(index));
        is_wanted.then(|| {
            // SAFETY: a live entry's place lies in the arena.
            let first = unsafe { self.base.add(entry.place.offset()) };
            (AnyHandle::new(index.0, entry.handle_generation()), Body { first, len: self.store.len(entry) })
        })
    }
}

impl Iterator for Scan<'_> {
    type Item = (AnyHandle, Body);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(entry) = self.entries.next() else {
                cold();
                self.turn_page()?;
                continue;
            };
            if let Some(object) = self.object(entry, self.entries.len()) {
                return Some(object);
            }
        }
    }

    /// A loop of its own for each page, four entries at a time.
    #[inline(always)]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut folded: B, mut fold: F) -> B {
        loop {
            let entries = self.entries.as_slice();
            let (fours, rest) = entries.as_chunks::<4>();
            for (number, four) in fours.iter().enumerate() {
                for (position, entry) in (4 * number..).zip(four) {
                    folded =
                        self.object(entry, entries.len() - 1 - position).into_iter().fold(folded, &mut fold);
                }
            }
            for (position, entry) in rest.iter().enumerate() {
                folded = self.object(entry, rest.len() - 1 - position).into_iter().fold(folded, &mut fold);
            }
            if self.turn_page().is_none() {
                return folded;
            }
        }
    }
}

// SAFETY: a scan is a `&Store` and a copy of one of its fields.
unsafe impl Send for Scan<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Scan<'_> {}
