//! Adds, copies and drops runs of items.

use core::ptr::NonNull;

use super::Array;
use crate::error::{AllocError, Error};
use crate::filling::{clone_items, write_items};
use crate::heap::Heap;
use crate::heap::allocate::fill_with_clones;
use crate::heap::reach::sealed::Untyped;
use crate::reference::{Handle, Reference};
use crate::reflect::Object;
use crate::store::{Editing, Request};
use crate::types::{Storable, TypeInfo};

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
        struct Sifting<'store, T: Object> {
            array: Editing<'store, [T]>,
            kept: usize,
            seen: usize,
        }

        impl<T: Object> Drop for Sifting<'_, T> {
            fn drop(&mut self) {
                let unseen = self.array.len() - self.seen;
                // SAFETY: both runs lie in the array, and together are all the items that are left.
                unsafe {
                    self.array.at(self.seen).copy_to(self.array.at(self.kept), unseen);
                    self.array.set_len(self.kept + unseen);
                }
            }
        }

        let mut sifting = Sifting { array: self.edit(array)?, kept: 0, seen: 0 };
        while sifting.seen < sifting.array.len() {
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
        unsafe { add_clones(self.edit_with_room(array, items.len())?, items) };
        Ok(())
    }

    /// Adds the items of an iterator to the end of an array. It looks the array up once for each time that
    /// it grows, so it is faster than a loop of [`push`](Self::push).
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice). The array and its capacity are then as they were, and the items that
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
        let (len_before, room_before) = self.edit(array).map(|array| (array.len(), array.room()))?;
        let mut items = items.into_iter();
        while let Some(first) = items.next() {
            let filled =
                self.edit_with_room(array, items.size_hint().0.saturating_add(1)).map(|mut array| {
                    let room = array.room();
                    for item in core::iter::once(first).chain(items.by_ref()).take(room) {
                        // SAFETY: there is room for it.
                        unsafe {
                            array.at(array.len()).write(item);
                            array.set_len(array.len() + 1);
                        }
                    }
                    array.room() == 0
                });
            match filled {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    self.truncate(array, len_before)?;
                    return self.shrink_to(array, len_before + room_before).and(Err(error));
                }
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
        unsafe { add_clones(self.edit_with_room(string, text.len())?, text.as_bytes()) };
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
        let more = self.edit(array).map(|array| len.saturating_sub(array.len()));
        let mut array = match more.and_then(|more| self.edit_with_room(array, more)) {
            Ok(array) => array,
            Err(error) => return Err(AllocError::new(error, value)),
        };
        // SAFETY: there is room for `len` items, and any of them make a valid slice.
        unsafe {
            if len <= array.len() {
                cut(array, len);
            } else {
                write_items(array.at(array.len()), len - array.len() - 1, |_| value.clone());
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
        let array = self.edit(array)?;
        if len < array.len() {
            // SAFETY: LIVE puts an `A` there, which says itself whether it can be cut.
            unsafe {
                if !A::from_items(array.at(0).cast(), array.len()).as_ref().can_end_at(len) {
                    return Err(Error::NotCharBoundary { index: len });
                }
                cut(array, len);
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
        let more = self.edit(other)?.len();
        self.reserve(array, more)?;
        // Making room may have moved either of them, or reclaimed it.
        self.edit(other)?;
        let source = self.store.object::<A>(other.any(), None).ok_or(Error::Stale)?.cast::<A::Item>();
        // SAFETY: there is room. The source's items lie apart from that room, even in the same array, and
        // two valid values make one.
        unsafe { add_clones(self.edit(array)?, NonNull::slice_from_raw_parts(source, more).as_ref()) };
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
        let found = self.store.reach_mut(original.any(), Some(TypeInfo::of::<T>()))?;
        let request = Request { align: found.align(), ..Request::new::<T>(found.len()) };
        // SAFETY: the vacancy is for the original's items, which LIVE keeps whole, and is filled or dropped.
        unsafe {
            let vacancy = self.store.claim(request, &mut self.room)?;
            // Making room may have moved the original, or reclaimed it.
            let source = vacancy.store().object::<T>(original.any(), None).ok_or(Error::Stale)?;
            Ok(fill_with_clones(vacancy, NonNull::slice_from_raw_parts(source.cast(), request.len).as_ref()))
        }
    }
}

/// # Safety
/// There is room for `items`, and the array is a valid value with them.
#[inline]
unsafe fn add_clones<A: Array<Item: Clone> + ?Sized>(mut array: Editing<'_, A>, items: &[A::Item]) {
    // SAFETY: the caller's promise.
    unsafe {
        clone_items(items, array.at(array.len()));
        array.set_len(array.len() + items.len());
    }
}

/// # Safety
/// The first `len` items, of at least so many, make a valid value.
#[inline]
unsafe fn cut<A: Array + ?Sized>(mut array: Editing<'_, A>, len: usize) {
    // SAFETY: the tail is cut off before it is dropped, so a panic cannot drop it twice.
    unsafe {
        let tail = NonNull::slice_from_raw_parts(array.at(len), array.len() - len);
        array.set_len(len);
        tail.drop_in_place();
    }
}
