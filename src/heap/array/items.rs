//! Adds and takes single items.

use crate::error::{AllocError, Error};
use crate::heap::Heap;
use crate::heap::reach::sealed::Untyped;
use crate::reference::{Handle, Reference};
use crate::reflect::Object;
use crate::store::TypeInfo;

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
        // SAFETY: the entry is a visible array of `T`, and the new item is written at once.
        unsafe {
            if let Some(index) = self.store.reach_quickly(array.any(), Some(TypeInfo::of::<[T]>()))
                && let Some(item) = self.store.lengthen_quickly(index, size_of::<T>())
            {
                item.cast().write(value);
                return Ok(());
            }
        }
        self.push_slowly(array.to_link().0.handle(), value)
    }

    #[cold]
    #[inline(never)]
    fn push_slowly<T: Object>(&mut self, array: Handle<[T]>, value: T) -> Result<(), AllocError<T>> {
        match self.grow(array.into(), TypeInfo::of::<[T]>(), 1) {
            Ok(_) => self.push(array, value),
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
        Ok(array.len.checked_sub(1).map(|last| unsafe {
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
        let in_bounds = self.edit(array).and_then(|array| array.check(index, array.len.saturating_add(1)));
        match in_bounds.and_then(|()| self.edit_with_room(array, 1)) {
            // SAFETY: there is room for one more, and making room changes no length.
            Ok(mut array) => unsafe {
                array.at(index).copy_to(array.at(index + 1), array.len - index);
                array.at(index).write(value);
                array.set_len(array.len + 1);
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
        self.edit(array)?.take_out(index, usize::MAX)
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
        self.edit(array)?.take_out(index, 1)
    }
}
