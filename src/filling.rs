//! Writes items to vacant memory, and drops them again if that is not finished.

use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;

/// The items that have been written so far. They are dropped with it, unless it is finished.
pub(crate) struct Filling<T> {
    first: NonNull<T>,
    len: usize,
}

impl<T> Filling<T> {
    /// # Safety
    /// `first` is vacant memory with room for all the items that will be written.
    #[inline(always)]
    pub(crate) unsafe fn at(first: NonNull<T>) -> Self {
        Self { first, len: 0 }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        // SAFETY: the promise of `at`.
        unsafe { self.first.add(self.len).write(item) };
        self.len += 1;
    }

    #[inline(always)]
    pub(crate) fn push_clones(&mut self, items: &[T])
    where
        T: Clone,
    {
        // SAFETY: the promise of `at`.
        unsafe { clone_items(items, self.first.add(self.len)) };
        self.len += items.len();
    }

    /// Leaves the items to the memory's owner, and returns how many there are.
    #[inline(always)]
    pub(crate) fn finish(self) -> usize {
        ManuallyDrop::new(self).len
    }
}

impl<T> Drop for Filling<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: so many items have been written, and nobody else knows of them.
        unsafe { NonNull::slice_from_raw_parts(self.first, self.len).drop_in_place() }
    }
}

/// Writes `len` items. If `make` panics, it drops those that it has written.
///
/// # Safety
/// `first` is vacant memory with room for them.
#[inline]
pub(crate) unsafe fn write_items<T>(first: NonNull<T>, len: usize, mut make: impl FnMut(usize) -> T) {
    // SAFETY: the caller's promise.
    let mut filling = unsafe { Filling::at(first) };
    while filling.len() < len {
        filling.push(make(filling.len()));
    }
    filling.finish();
}

/// [`write_items`] with clones of `items`.
///
/// # Safety
/// As there.
#[inline]
pub(crate) unsafe fn clone_items<T: Clone>(items: &[T], first: NonNull<T>) {
    /// The two references tell the optimiser that the runs lie apart, so plain items become one copy. Inlining
    /// would lose that.
    #[inline(never)]
    fn clone_into<T: Clone>(items: &[T], room: &mut [MaybeUninit<T>]) {
        // SAFETY: `room` is as long as `items`.
        unsafe { write_items(NonNull::from(room).cast(), items.len(), |index| items[index].clone()) }
    }

    // SAFETY: the caller's promise.
    clone_into(items, unsafe { NonNull::slice_from_raw_parts(first.cast(), items.len()).as_mut() });
}
