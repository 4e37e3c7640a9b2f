//! From an object to the references in it.

use super::{Body, Entry, EntryIndex, Store, Table, TypeIndex, TypeInfo};
use crate::reference::AnyLink;
use crate::reflect::{Holds, Visitor};
use core::ops::Range;

/// An object that may hold references, apart from the store, so that its visitor can change the table.
#[derive(Clone, Copy)]
pub(crate) struct Contents {
    body: Body,
    info: &'static TypeInfo,
}

impl Contents {
    /// # Safety
    /// The object has not moved, changed or died since, and will not during the visit.
    #[inline]
    pub(crate) unsafe fn visit(self, visitor: &mut dyn Visitor) {
        // SAFETY: LIVE, and the caller's promise.
        unsafe { (self.info.visit)(self.body, visitor) }
    }
}

impl Store {
    #[inline]
    pub(crate) fn holds(&self, live: &Entry) -> Holds {
        self.types.get(live.kind()).holds
    }

    /// The object of a live entry, if there can be references in it. Then it is never leased or hollow.
    #[inline]
    pub(crate) fn contents(&self, live: EntryIndex) -> Option<Contents> {
        let entry = self.table.entry(live);
        let record = self.types.get(entry.kind());
        (entry.is_visible() && record.holds.references()).then(|| {
            let mut body = self.body(entry);
            if record.info.item_bytes == 0 {
                body.len = body.len.min(1);
            }
            Contents { body, info: record.info }
        })
    }

    /// Shows the references in a live entry's object.
    pub(crate) fn visit(&self, live: EntryIndex, visitor: &mut dyn Visitor) {
        if let Some(contents) = self.contents(live) {
            // SAFETY: STILL, while the store is borrowed.
            unsafe { contents.visit(visitor) }
        }
    }

    /// Whether an entry is visible and its object can hold links. Takes no branch.
    #[inline]
    pub(crate) fn holds_links(&self, index: EntryIndex) -> bool {
        let entry = self.table.entry(index);
        // A free entry stands in as type zero, which holds nothing.
        self.types.get(TypeIndex(entry.kind().0 * u16::from(entry.is_visible()))).holds.links()
    }

    /// Shows the links in some of a live entry's items to `act`. Returns the object's length.
    #[inline]
    fn each_link(
        &mut self,
        live: EntryIndex,
        items: Range<usize>,
        mut act: impl FnMut(&Table, &mut AnyLink),
    ) -> usize {
        let Some(Contents { body, info }) = self.contents(live) else { return 0 };
        let (table, items) = (&self.table, items.start..items.end.min(body.len));
        if !items.is_empty() {
            // SAFETY: LIVE covers these items, and `&mut self` keeps all others from them.
            unsafe {
                let part = Body { first: body.first.add(items.start * info.item_bytes), len: items.len() };
                (info.visit_mut)(part, &mut |link: &mut AnyLink| act(table, link));
            }
        }
        body.len
    }

    /// Points the links in some of a live entry's items at where their objects are now. Returns how many
    /// links there were, and the object's length.
    #[inline]
    pub(crate) fn fix_links(&mut self, live: EntryIndex, items: Range<usize>) -> (usize, usize) {
        let mut links = 0;
        let len = self.each_link(live, items, |table, link| {
            links += 1;
            link.hint = table.place_of(link.handle());
        });
        (links, len)
    }

    /// Starts to fetch the entries that the links in a live entry's first item lead to.
    #[inline]
    pub(crate) fn prefetch_links(&mut self, live: EntryIndex) {
        self.each_link(live, 0..1, |table, link| {
            table.index(link.handle().index()).into_iter().for_each(|index| table.prefetch(index))
        });
    }
}
