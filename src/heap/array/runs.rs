//! Adds, copies and drops runs of items.

use core::ptr::NonNull;

use super::Array;
use super::editing::Editing;
use crate::error::{AllocError, Error};
use crate::heap::Heap;
use crate::heap::allocate::{clone_items, write_items};
use crate::heap::reach::sealed::Untyped;
use crate::reference::{Handle, Reference};
use crate::reflect::Object;
use crate::store::{Request, Storable, Vacancy};

impl Heap {
    /// Drops the items for which `keep` is false, and keeps the others in order, in one pass.
    ///
    /// # Errors
    /// As for [`pop`](Self::pop).
    ///
    /// # Panics
    /// If `keep` or a `Drop` does. The items that were not looked at stay.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1, 2, 3, 4])?;
    /// heap.retain(scores, |score| score % 2 == 0)?;
    /// assert_eq!(heap[scores], [2, 4]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn retain<T: Object>(
        &mut self,
        array: impl Reference<Target = [T]>,
        mut keep: impl FnMut(&T) -> bool,
    ) -> Result<(), Error> {
        /// The items `kept..seen` are gone. Closes that gap, also after a panic.
        struct Sifting<'store, T> {
            array: Editing<'store, T>,
            kept: usize,
            seen: usize,
        }

        impl<T> Drop for Sifting<'_, T> {
            fn drop(&mut self) {
                let unseen = self.array.len - self.seen;
                // SAFETY: both runs lie in the array, and together are all the items that are left.
                unsafe {
                    self.array.at(self.seen).copy_to(self.array.at(self.kept), unseen);
                    self.array.set_len(self.kept + unseen);
                }
            }
        }

        let mut sifting = Sifting { array: self.edit(array)?, kept: 0, seen: 0 };
        while sifting.seen < sifting.array.len {
            // SAFETY: an unseen item is initialised, and counts as seen before it is moved or dropped.
            unsafe {
                let item = sifting.array.at(sifting.seen);
                let is_kept = keep(item.as_ref());
                sifting.seen += 1;
                if is_kept {
                    item.copy_to(sifting.array.at(sifting.kept), 1);
                    sifting.kept += 1;
                } else {
                    item.drop_in_place();
                }
            }
        }
        Ok(())
    }

    /// Adds clones of `items` to the end of an array.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the array is leased, or the heap is full.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1])?;
    /// heap.extend_from_slice(scores, &[2, 3])?;
    /// assert_eq!(heap[scores], [1, 2, 3]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn extend_from_slice<T: Object + Clone>(
        &mut self,
        array: impl Reference<Target = [T]>,
        items: &[T],
    ) -> Result<(), Error> {
        // SAFETY: any items make a valid slice.
        unsafe { self.edit_with_room(array, items.len())?.extend(items) };
        Ok(())
    }

    /// Adds the items of an iterator to the end of an array. It looks the array up once for each time that
    /// it grows, so it is faster than a loop of [`push`](Self::push).
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice). The array is then as it was, and the items that
    /// were taken from the iterator are dropped.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1])?;
    /// heap.extend(scores, (2..100).filter(|score| score % 40 == 0))?;
    /// assert_eq!(heap[scores], [1, 40, 80]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn extend<T: Object>(
        &mut self,
        array: impl Reference<Target = [T]>,
        items: impl IntoIterator<Item = T>,
    ) -> Result<(), Error> {
        /// Records the length that has been reached, also after a panic.
        struct Filling<'store, T>(Editing<'store, T>, usize);

        impl<T> Drop for Filling<'_, T> {
            fn drop(&mut self) {
                // SAFETY: so many items are written.
                unsafe { self.0.set_len(self.1) }
            }
        }

        let (len_before, mut items) = (self.edit(array)?.len, items.into_iter());
        while let Some(first) = items.next() {
            let editing = match self.edit_with_room(array, items.size_hint().0.saturating_add(1)) {
                Ok(editing) => editing,
                Err(error) => return self.truncate(array, len_before).and(Err(error)),
            };
            let (len, room) = (editing.len, editing.room());
            let mut filling = Filling(editing, len);
            for item in core::iter::once(first).chain(items.by_ref()).take(room) {
                // SAFETY: there is room for it.
                unsafe { filling.0.at(filling.1).write(item) };
                filling.1 += 1;
            }
            if filling.1 - len < room {
                break;
            }
        }
        Ok(())
    }

    /// Adds `text` to the end of a string.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let name = heap.alloc_str("Super")?;
    /// heap.push_str(name, "Tux")?;
    /// assert_eq!(&heap[name], "SuperTux");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn push_str(&mut self, string: impl Reference<Target = str>, text: &str) -> Result<(), Error> {
        // SAFETY: there is room, and UTF-8 followed by UTF-8 is UTF-8.
        unsafe { self.edit_with_room(string, text.len())?.extend(text.as_bytes()) };
        Ok(())
    }

    /// Makes an array `len` long, by dropping items or adding clones of `value`.
    ///
    /// # Errors
    /// As for [`push`](Self::push), and if the size overflows.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1])?;
    /// heap.resize(scores, 3, 0)?;
    /// assert_eq!(heap[scores], [1, 0, 0]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn resize<T: Object + Clone>(
        &mut self,
        array: impl Reference<Target = [T]>,
        len: usize,
        value: T,
    ) -> Result<(), AllocError<T>> {
        let more = self.edit(array).map(|array| len.saturating_sub(array.len));
        let mut array = match more.and_then(|more| self.edit_with_room(array, more)) {
            Ok(array) => array,
            Err(error) => return Err(AllocError::new(error, value)),
        };
        // SAFETY: there is room for `len` items, and any of them make a valid slice.
        unsafe {
            if len <= array.len {
                array.truncate(len);
            } else {
                write_items(array.at(array.len), len - array.len - 1, |_| value.clone());
                array.at(len - 1).write(value);
                array.set_len(len);
            }
        }
        Ok(())
    }

    /// Drops all but the first `len` items of an array, or bytes of a string. The capacity stays.
    ///
    /// # Errors
    /// As for [`pop`](Self::pop), and if the cut would split a character.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let name = heap.alloc_str("SuperTux")?;
    /// heap.truncate(name, 5)?;
    /// assert_eq!(&heap[name], "Super");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn truncate<A: Array + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
        len: usize,
    ) -> Result<(), Error> {
        let mut array = self.edit(array)?;
        if len < array.len {
            // SAFETY: LIVE puts an `A` there, which says itself whether it can be cut.
            unsafe {
                if !A::from_items(array.first.cast(), array.len).as_ref().can_end_at(len) {
                    return Err(Error::NotCharBoundary { index: len });
                }
                array.truncate(len);
            }
        }
        Ok(())
    }

    /// Adds a clone of everything in `other` to the end of `array`. `other` is unchanged, and may be `array`.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice), for either reference.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (first, second) = (heap.alloc_str("Super")?, heap.alloc_str("Tux")?);
    /// heap.append(first, second)?;
    /// assert_eq!((&heap[first], &heap[second]), ("SuperTux", "Tux"));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn append<A: Array<Item: Clone> + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
        other: impl Reference<Target = A>,
    ) -> Result<(), Error> {
        let more = self.edit(other)?.len;
        self.reserve(array, more)?;
        // Making room may have moved either of them, or reclaimed it.
        let source = self.edit(other)?.first;
        // SAFETY: there is room. The source's items lie apart from that room, even in the same array, and
        // two valid values make one.
        unsafe { self.edit(array)?.extend(NonNull::slice_from_raw_parts(source, more).as_ref()) };
        Ok(())
    }

    /// Stores a clone of an object, array or string, with no copy outside the heap.
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let original = heap.alloc_slice(&[1, 2])?;
    /// let copy = heap.duplicate(original)?;
    /// heap[original][0] = 9;
    /// assert_eq!(heap[copy], [1, 2]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn duplicate<T: Storable<Item: Clone> + ?Sized>(
        &mut self,
        original: impl Reference<Target = T>,
    ) -> Result<Handle<T>, Error> {
        let index = self.reach_mut(original)?;
        let entry = self.store.table.entry(index);
        let request = Request {
            align: self.store.request_for(entry, 0).align,
            ..Request::new::<T>(self.store.len(entry))
        };
        let claim = self.store.claim_quickly(request).map_or_else(|| self.claim_slowly(&request), Ok)?;
        let vacancy = Vacancy::new(&mut self.store, claim);
        // Making room may have moved the original, or reclaimed it.
        let source = vacancy.store().object::<T>(original.any(), None).ok_or(Error::Stale)?;
        // SAFETY: LIVE puts the items there, and the vacancy has room for them.
        unsafe {
            clone_items(
                NonNull::slice_from_raw_parts(source.cast::<T::Item>(), request.len).as_ref(),
                vacancy.first_item(),
            );
            Ok(vacancy.filled().typed())
        }
    }
}
