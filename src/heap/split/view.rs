//! The side of a split that writes one type.

use core::fmt;
use core::ops::{Index, IndexMut};

use super::refuse;
use crate::heap::reach::hint_of;
use crate::heap::reach::sealed::Untyped;
use crate::heap::{Iter, IterMut};
use crate::reference::{Handle, Reference};
use crate::store::Part;
use crate::types::Storable;

/// All the objects of type `T`, from [`Heap::split_mut`](crate::Heap::split_mut).
///
/// It has looked the type up once, so an access is quicker than through the heap. `view[reference]` panics with
/// the reason where [`get`](Self::get) gives `None`.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let (first, second) = (heap.alloc(1_u32)?, heap.alloc(2_u32)?);
/// let (mut numbers, _) = heap.split_mut::<u32>();
/// numbers[first] += numbers[second];
/// *numbers.get_mut(second).unwrap() = 0;
/// assert_eq!([first, second].map(|number| numbers.get(number)), [Some(&3), Some(&0)]);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct View<'heap, T: ?Sized>(pub(super) Part<'heap, T>);

impl<T: Storable + ?Sized> View<'_, T> {
    /// As [`Heap::get`](crate::Heap::get). See [`View`] for an example.
    #[inline(always)]
    pub fn get(&self, reference: impl Reference<Target = T>) -> Option<&T> {
        self.0.get(reference.any(), hint_of(reference))
    }

    /// As [`Heap::get_mut`](crate::Heap::get_mut). See [`View`] for an example.
    #[inline(always)]
    pub fn get_mut(&mut self, reference: impl Reference<Target = T>) -> Option<&mut T> {
        self.0.try_get_mut(reference.any(), hint_of(reference)).ok()
    }

    /// As [`Heap::iter`](crate::Heap::iter). See [`retain`](Self::retain) for an example.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        // SAFETY: the scan is of `T`, and the view stays borrowed.
        unsafe { Iter::new(self.0.scan()) }
    }

    /// As [`Heap::iter_mut`](crate::Heap::iter_mut). See [`Heap::split_mut`](crate::Heap::split_mut) for an example.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        // SAFETY: the scan is of `T`, and the view stays borrowed mutably.
        unsafe { IterMut::new(self.0.scan_mut()) }
    }

    /// Shows `keep` each object as [`iter_mut`](Self::iter_mut) would, and frees those for which it returns
    /// `false`, up to 64 at a time. Returns how many it freed.
    ///
    /// A counted object stays for as long as it has an owner, whatever `keep` says. A leased one is not shown,
    /// and stays. The objects' bytes are available at once, and the hundred or so of each row that empties after
    /// the next [`reclaim`](crate::Heap::reclaim), compaction or split, or when a request needs them or a new
    /// row. That call takes back all those rows, in time that follows their number.
    ///
    /// # Panics
    /// If `keep` or an object's `Drop` does. That `Drop`'s object is freed, but others that were rejected may stay.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// for frames_left in [1_u32, 5, 1] {
    ///     heap.alloc(frames_left)?;
    /// }
    /// let (mut timers, _) = heap.split_mut::<u32>();
    /// let expired = timers.retain(|_, frames_left| {
    ///     *frames_left -= 1;
    ///     *frames_left > 0
    /// });
    /// assert_eq!(expired, 2);
    /// assert!(timers.iter().map(|(_, frames_left)| *frames_left).eq([4]));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(Handle<T>, &mut T) -> bool) -> usize {
        self.0.retain(|handle, object| keep(handle.typed(), object))
    }
}

impl<T: Storable + ?Sized, R: Reference<Target = T>> Index<R> for View<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, reference: R) -> &T {
        match self.get(reference) {
            Some(object) => object,
            None => refuse(self.0.why_unreachable(reference.any())),
        }
    }
}

impl<T: Storable + ?Sized, R: Reference<Target = T>> IndexMut<R> for View<'_, T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, reference: R) -> &mut T {
        match self.0.try_get_mut(reference.any(), hint_of(reference)) {
            Ok(object) => object,
            Err(part) => refuse(part.why_unreachable(reference.any())),
        }
    }
}

impl<T: ?Sized> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View<{}>", core::any::type_name::<T>())
    }
}
