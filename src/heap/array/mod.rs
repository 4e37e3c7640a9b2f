//! Arrays and strings that grow and shrink behind the same handle.

mod items;
mod ranges;
mod runs;

use super::Heap;
use super::reach::sealed::Untyped;
use crate::error::Error;
use crate::reference::Reference;
use crate::reflect::Object;
use crate::store::Editing;
use crate::types::{Storable, TypeInfo};

/// An object that has a length and can grow: `[T]` or `str`.
///
/// Its capacity doubles while the heap has room, so growth costs amortised constant time for each item.
///
/// ```
/// use snugheap::{Array, Error, Handle, Heap};
///
/// fn empty<A: Array + ?Sized>(heap: &mut Heap, array: Handle<A>) -> Result<(), Error> {
///     heap.truncate(array, 0)?;
///     heap.shrink_to_fit(array)
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let name = heap.alloc_str("Tux")?;
/// empty(&mut heap, name)?;
/// assert_eq!(&heap[name], "");
/// # Ok::<(), Error>(())
/// ```
pub trait Array: Storable + sealed::Cut {}

impl<T: Object> Array for [T] {}
impl Array for str {}

mod sealed {
    pub trait Cut {
        /// Whether the first `len` items are a valid value on their own.
        fn can_end_at(&self, len: usize) -> bool;
    }

    impl<T> Cut for [T] {
        #[inline]
        fn can_end_at(&self, _: usize) -> bool {
            true
        }
    }

    impl Cut for str {
        #[inline]
        fn can_end_at(&self, len: usize) -> bool {
            self.is_char_boundary(len)
        }
    }
}

impl Heap {
    /// Makes sure that `more` items can be added without fail, until [`shrink_to_fit`](Self::shrink_to_fit).
    ///
    /// # Errors
    /// As for [`extend_from_slice`](Self::extend_from_slice), and if the size overflows.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_slice(&[1])?;
    /// heap.reserve(scores, 99)?;
    /// assert!(heap.capacity(scores)? >= 100);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn reserve<A: Array + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
        more: usize,
    ) -> Result<(), Error> {
        self.edit_with_room(array, more).map(drop)
    }

    /// How many items an array holds before it has to grow. See [`reserve`](Self::reserve).
    ///
    /// # Errors
    /// If the reference is stale or foreign.
    pub fn capacity<A: Array + ?Sized>(&self, array: impl Reference<Target = A>) -> Result<usize, Error> {
        Ok(self.find(array)?.capacity())
    }

    /// Gives back an array's spare capacity. It never needs room, so it works on a full heap.
    ///
    /// # Errors
    /// As for [`pop`](Self::pop).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let samples = heap.alloc_slice_zeroed::<u64>(10_000)?;
    /// heap.truncate(samples, 4)?;
    /// heap.shrink_to_fit(samples)?;
    /// assert_eq!(heap.capacity(samples)?, 4);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn shrink_to_fit<A: Array + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
    ) -> Result<(), Error> {
        self.shrink_to(array, 0)
    }

    fn shrink_to<A: Array + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
        capacity: usize,
    ) -> Result<(), Error> {
        self.store.reach_mut(array.any(), Some(TypeInfo::of::<A>()))?.shrink_to(capacity);
        Ok(())
    }

    #[inline(always)]
    fn edit<A: Array + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
    ) -> Result<Editing<'_, A>, Error> {
        self.edit_with_room(array, 0)
    }

    /// The array, with room for `more` items.
    #[inline(always)]
    fn edit_with_room<A: Array + ?Sized>(
        &mut self,
        array: impl Reference<Target = A>,
        more: usize,
    ) -> Result<Editing<'_, A>, Error> {
        self.store.edit(array.any(), more, &mut self.room)
    }
}
