//! From a handle to its object.

use core::ptr::NonNull;

use super::{Body, Entry, EntryIndex, Storable, Store, TypeInfo};
use crate::error::Error;
use crate::hint::cold;
use crate::reference::{AnyHandle, Place};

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
                Some(hint) if entry.place == hint.opaque() => {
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
}
