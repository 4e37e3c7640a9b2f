//! From a handle to its object, and from an object to the references in it.

use core::ops::Range;
use core::ptr::NonNull;

use super::{Body, Entry, EntryIndex, Flags, Storable, Store, Table, TypeIndex, TypeInfo, cold};
use crate::error::Error;
use crate::reference::{AnyHandle, AnyLink, Place};
use crate::reflect::{Holds, Visitor};

impl Store {
    /// The visible entry that `handle` names, if its object has the `expected` type.
    #[inline(always)]
    pub(crate) fn reach_quickly(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Option<EntryIndex> {
        let (index, entry) = self.table.visible(handle)?;
        if !self.has_type(entry, expected) {
            cold();
            return None;
        }
        Some(index)
    }

    /// The entry of a live object of the `expected` type, which may be leased.
    #[inline]
    pub(crate) fn alive_as(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Option<EntryIndex> {
        let (index, entry) = self.table.alive(handle)?;
        self.has_type(entry, expected).then_some(index)
    }

    /// As [`Self::alive_as`], but says why not.
    #[inline]
    pub(crate) fn find(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Result<EntryIndex, Error> {
        self.alive_as(handle, expected).ok_or_else(|| self.why_not_found(handle, expected))
    }

    /// The entry of an object that is not lent. Clears up after a lease that has ended, so it is visible.
    #[inline]
    pub(crate) fn reach_mut(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
    ) -> Result<EntryIndex, Error> {
        self.reach_quickly(handle, expected).map_or_else(|| self.reach_mut_slowly(handle, expected), Ok)
    }

    #[cold]
    fn reach_mut_slowly(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
    ) -> Result<EntryIndex, Error> {
        let index = self.find(handle, expected)?;
        if self.settle_lease(index) { Ok(index) } else { Err(Error::Leased) }
    }

    #[inline(always)]
    fn has_type(&self, live: &Entry, expected: Option<&TypeInfo>) -> bool {
        expected.is_none_or(|expected| self.types.is(live.kind(), expected.id))
    }

    #[cold]
    fn why_not_found(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Error {
        match self.table.alive(handle).zip(expected) {
            Some(((_, entry), expected)) => {
                Error::WrongType { expected: (expected.name)(), found: (self.info(entry).name)() }
            }
            None => self.table.diagnose(handle),
        }
    }

    /// The object that `handle` names, if the heap may touch it and it is a `T`.
    ///
    /// With a `hint` that proves right, the address comes from the hint and not from the entry. The
    /// processor predicts that, and overlaps the two cache misses.
    #[inline(always)]
    pub(crate) fn object<T: Storable + ?Sized>(
        &self,
        handle: AnyHandle,
        hint: Option<Place>,
    ) -> Option<NonNull<T>> {
        if let Some(index) = self.reach_quickly(handle, Some(TypeInfo::of::<T>())) {
            let entry = self.table.entry(index);
            match hint {
                None => return Some(self.body(entry).typed()),
                Some(hint) if entry.place == opaque(hint) => {
                    return Some(Body { first: self.address(hint), len: self.len(entry) }.typed());
                }
                Some(_) => {}
            }
        }
        self.body_slowly(handle, TypeInfo::of::<T>()).map(Body::typed)
    }

    #[cold]
    #[inline(never)]
    fn body_slowly(&self, handle: AnyHandle, expected: &TypeInfo) -> Option<Body> {
        let index = self.alive_as(handle, Some(expected)).filter(|&index| !self.is_lent(index))?;
        Some(self.body(self.table.entry(index)))
    }

    #[inline]
    pub(crate) fn info(&self, live: &Entry) -> &'static TypeInfo {
        self.types.get(live.kind()).info
    }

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

    /// Call before a walk marks anything. Clears the marks of a walk that a panic cut short.
    pub(crate) fn begin_marking(&mut self) {
        if self.may_have_marks {
            self.clear_marks();
        }
        self.may_have_marks = true;
    }

    /// Call when a walk has cleared each of its marks.
    pub(crate) fn end_marking(&mut self) {
        self.may_have_marks = false;
    }

    pub(crate) fn clear_marks(&mut self) {
        self.evict_where(|_, _| false, |store, live| store.set_marked(live, false));
        self.end_marking();
    }

    /// Sets or clears a walk's flags in a live entry.
    #[inline]
    pub(crate) fn set_marked(&mut self, live: EntryIndex, marked: bool) {
        let entry = self.table.entry_mut(live);
        if marked { entry.set(Flags::MARKED) } else { entry.unset(Flags::MARKED | Flags::DEFERRED) }
    }

    /// Notes that a walk must come back to a live entry.
    pub(crate) fn defer(&mut self, live: EntryIndex) {
        self.table.entry_mut(live).set(Flags::DEFERRED);
        self.deferred_rows.insert(self.table.row_of(live));
    }

    /// Hands over the deferred entries of one row, at most 256. Returns false if no row has any.
    pub(crate) fn take_deferred(&mut self, mut take: impl FnMut(EntryIndex)) -> bool {
        let Some(row) = self.deferred_rows.first() else { return false };
        self.deferred_rows.remove(row);
        let deferred = Flags::LIVE | Flags::DEFERRED;
        for (index, entry) in self.table.indices(row).zip(self.table.entries_mut(row)) {
            if entry.has_exactly(deferred, deferred) {
                entry.unset(Flags::DEFERRED);
                take(index);
            }
        }
        true
    }
}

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

/// The same place, but the optimiser cannot tell, and so cannot swap one for an equal other.
#[inline(always)]
fn opaque(place: Place) -> Place {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    {
        let mut offset = place.offset() / Place::UNIT;
        // SAFETY: the assembly is empty.
        unsafe {
            core::arch::asm!("/* {0} */", inout(reg) offset, options(pure, nomem, nostack, preserves_flags))
        };
        Place::NONE.plus_units(offset as u32)
    }
    #[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri))))]
    core::hint::black_box(place)
}
