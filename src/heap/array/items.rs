//! Adds and takes single items.

use crate::error::{AllocError, Error};
use crate::heap::Heap;
use crate::reference::Reference;
use crate::reflect::Object;
use crate::store::Editing;

impl Heap {
    /// Adds `value` to the end of an array, in amortised constant time.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the array is leased, or the heap is full. The error holds the value.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1])?;
    /// heap.push(scores, 2)?;
    /// assert_eq!(heap[scores], [1, 2]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn push<T: Object>(
        &mut self,
        array: impl Reference<Target = [T]>,
        value: T,
    ) -> Result<(), AllocError<T>> {
        match self.edit_with_room(array, 1) {
            // SAFETY: there is room for one more.
            Ok(mut array) => unsafe {
                array.at(array.len()).write(value);
                array.set_len(array.len() + 1);
                Ok(())
            },
            Err(error) => Err(AllocError::new(error, value)),
        }
    }

    /// Takes the last item off an array, if it has any.
    ///
    /// # Errors
    /// If the reference is stale or foreign, or the array is leased.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1])?;
    /// assert_eq!((heap.pop(scores)?, heap.pop(scores)?), (Some(1), None));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn pop<T: Object>(&mut self, array: impl Reference<Target = [T]>) -> Result<Option<T>, Error> {
        let mut array = self.edit(array)?;
        // SAFETY: the item is read once it is no longer the array's.
        Ok(array.len().checked_sub(1).map(|last| unsafe {
            array.set_len(last);
            array.at(last).read()
        }))
    }

    /// Puts `value` at `index`, moving the later items up.
    ///
    /// # Errors
    /// As for [`push`](Self::push), and if `index` is past the length.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1, 3])?;
    /// heap.insert(scores, 1, 2)?;
    /// assert_eq!(heap[scores], [1, 2, 3]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn insert<T: Object>(
        &mut self,
        array: impl Reference<Target = [T]>,
        index: usize,
        value: T,
    ) -> Result<(), AllocError<T>> {
        let in_bounds =
            self.edit(array).and_then(|array| check_index(&array, index, array.len().saturating_add(1)));
        match in_bounds.and_then(|()| self.edit_with_room(array, 1)) {
            // SAFETY: there is room for one more, and making room changes no length.
            Ok(mut array) => unsafe {
                array.at(index).copy_to(array.at(index + 1), array.len() - index);
                array.at(index).write(value);
                array.set_len(array.len() + 1);
                Ok(())
            },
            Err(error) => Err(AllocError::new(error, value)),
        }
    }

    /// Takes out the item at `index`, moving the later items down.
    ///
    /// # Errors
    /// As for [`pop`](Self::pop), and if `index` is out of bounds.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1, 2, 3])?;
    /// assert_eq!(heap.remove(scores, 0)?, 1);
    /// assert_eq!(heap[scores], [2, 3]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn remove<T: Object>(
        &mut self,
        array: impl Reference<Target = [T]>,
        index: usize,
    ) -> Result<T, Error> {
        take_out(self.edit(array)?, index, usize::MAX)
    }

    /// Takes out the item at `index`, and puts the last item in its place.
    ///
    /// # Errors
    /// As for [`remove`](Self::remove).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1, 2, 3])?;
    /// assert_eq!(heap.swap_remove(scores, 0)?, 1);
    /// assert_eq!(heap[scores], [3, 2]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn swap_remove<T: Object>(
        &mut self,
        array: impl Reference<Target = [T]>,
        index: usize,
    ) -> Result<T, Error> {
        take_out(self.edit(array)?, index, 1)
    }
}

#[inline]
fn check_index<T: Object>(array: &Editing<'_, [T]>, index: usize, end: usize) -> Result<(), Error> {
    if index < end { Ok(()) } else { Err(Error::OutOfBounds { index, len: array.len() }) }
}

/// Takes the item at `index` out, and closes the gap with at most the last `moved` items.
#[inline]
fn take_out<T: Object>(mut array: Editing<'_, [T]>, index: usize, moved: usize) -> Result<T, Error> {
    let len = array.len();
    check_index(&array, index, len)?;
    let moved = moved.min(len - index - 1);
    // SAFETY: the item is in bounds, and its place is filled before anything can panic.
    unsafe {
        let item = array.at(index).read();
        array.at(len - moved).copy_to(array.at(index), moved);
        array.set_len(len - 1);
        Ok(item)
    }
}
