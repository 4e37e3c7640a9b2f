//! The side of a split that reads all the other types.

use core::fmt;
use core::ops::Index;

use super::{View, refuse};
use crate::error::Error;
use crate::heap::reach::hint_of;
use crate::heap::reach::sealed::Untyped;
use crate::heap::{Iter, Reader};
use crate::reference::Reference;
use crate::store::{Others, Referent};
use crate::types::{Storable, TypeInfo};

/// The objects of every type that [`Heap::split_mut`](crate::Heap::split_mut) has not split off, to be read.
///
/// It is `Sync`, so parallel jobs can share it. `rest[reference]` panics with the reason where
/// [`get`](Self::get) gives `None`.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let (total, name) = (heap.alloc(0_usize)?, heap.alloc_str("Tux")?);
/// let (mut totals, rest) = heap.split_mut::<usize>();
/// totals[total] = rest[name].len() + rest.iter::<str>().count();
/// assert_eq!((totals[total], rest.get(name)), (4, Some("Tux")));
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Rest<'heap>(pub(super) Others<'heap>);

impl<'heap> Rest<'heap> {
    /// As [`Heap::get`](crate::Heap::get), and also `None` if the object's type has been split off. See [`Rest`] for
    /// an example.
    #[inline(always)]
    pub fn get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<&T> {
        T::among(&self.0, reference.any(), hint_of(reference))
    }

    /// As [`get`](Self::get), but says why not.
    ///
    /// # Errors
    /// [`Error::SplitOff`], or as for [`Heap::try_get`](crate::Heap::try_get).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// let (_, rest) = heap.split_mut::<u8>();
    /// assert_eq!(rest.try_get(lives), Err(snugheap::Error::SplitOff { type_name: "u8" }));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn try_get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Result<&T, Error> {
        self.get(reference).ok_or_else(|| self.0.why_unreachable(reference.any(), T::INFO))
    }

    /// As [`Heap::iter`](crate::Heap::iter). See [`Rest`] for an example.
    ///
    /// # Panics
    /// If `T` has been split off.
    #[inline]
    #[track_caller]
    pub fn iter<T: Storable + ?Sized>(&self) -> Iter<'_, T> {
        match self.0.scan(TypeInfo::of::<T>()) {
            // SAFETY: the scan is of `T`, which cannot be split off while `self` is borrowed.
            Ok(scan) => unsafe { Iter::new(scan) },
            Err(reason) => refuse(reason),
        }
    }

    /// Splits off one more type, in constant time.
    ///
    /// # Panics
    /// If `T` has been split off already, or 32 other types have.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (health, damage, armour) = (heap.alloc(10_u32)?, heap.alloc(7_u16)?, heap.alloc(2_u8)?);
    /// let (mut healths, rest) = heap.split_mut::<u32>();
    /// let (mut damages, rest) = rest.split_mut::<u16>();
    /// healths[health] -= u32::from(std::mem::take(&mut damages[damage])) - u32::from(rest[armour]);
    /// assert_eq!((heap[health], heap[damage]), (5, 0));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn split_mut<T: Storable + ?Sized>(mut self) -> (View<'heap, T>, Self) {
        match self.0.split_off() {
            Ok(part) => (View(part), self),
            Err(reason) => refuse(reason),
        }
    }
}

impl Reader for Rest<'_> {
    #[inline(always)]
    fn get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<&T> {
        Rest::get(self, reference)
    }
}

impl<R: Reference<Target: Referent>> Index<R> for Rest<'_> {
    type Output = R::Target;

    #[inline(always)]
    #[track_caller]
    fn index(&self, reference: R) -> &R::Target {
        match self.get(reference) {
            Some(object) => object,
            None => refuse(self.0.why_unreachable(reference.any(), R::Target::INFO)),
        }
    }
}

impl fmt::Debug for Rest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rest").finish_non_exhaustive()
    }
}
