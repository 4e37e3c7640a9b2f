//! Makes an array or a string from ranges of others.

use core::ops::{Bound, RangeBounds};
use core::ptr::NonNull;

use super::Array;
use crate::error::Error;
use crate::filling::Filling;
use crate::heap::Heap;
use crate::heap::reach::sealed::Untyped;
use crate::reference::{AnyHandle, Handle, Reference};
use crate::store::{Request, Store};
use crate::types::TypeInfo;

const FICKLE_PARTS: &str = "the clone of the iterator gave other parts than the original";

impl Heap {
    /// Stores a new array or string that joins clones of some ranges of others, with no copy outside the heap.
    ///
    /// It goes through `parts` twice: to check and measure them, and to clone the items into room of just their
    /// size. One part makes a substring, and ranges of `..` concatenate.
    ///
    /// # Errors
    /// If a reference is stale or foreign or its object is leased, a range is reversed, is out of bounds or splits
    /// a character, or the heap is full.
    ///
    /// # Panics
    /// If a `Clone` does, or the two passes disagree on the length. The finished items are then dropped.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (first, second) = (heap.alloc_str("SuperTux")?, heap.alloc_str("go-kart")?);
    /// let joined = heap.concat([(first, 5..8), (second, 3..7)])?;
    /// assert_eq!(&heap[joined], "Tuxkart");
    /// let twice = heap.concat([(joined, ..); 2])?;
    /// assert_eq!(&heap[twice], "TuxkartTuxkart");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn concat<A: Array<Item: Clone> + ?Sized>(
        &mut self,
        parts: impl IntoIterator<Item = (impl Reference<Target = A>, impl RangeBounds<usize>), IntoIter: Clone>,
    ) -> Result<Handle<A>, Error> {
        let parts = parts.into_iter();
        let len = parts.clone().try_fold(0_usize, |len, (source, range)| {
            let more = items_in::<A>(&self.store, source.any(), &range)?.len();
            len.checked_add(more).ok_or(Error::SizeOverflow { len, item_bytes: size_of::<A::Item>() })
        })?;
        // SAFETY: the vacancy is never read, is written no further than `len`, and is filled or dropped. Valid
        // values, cut where they can end, make one.
        unsafe {
            let vacancy = self.store.claim(Request::new::<A>(len), &mut self.room)?;
            let mut filling = Filling::at(vacancy.first_item::<A::Item>());
            for (source, range) in parts {
                assert!(source.any() != vacancy.handle(), "{FICKLE_PARTS}");
                // Making room may have moved the source, or reclaimed it.
                let items = items_in::<A>(vacancy.store(), source.any(), &range)?;
                assert!(items.len() <= len - filling.len(), "{FICKLE_PARTS}");
                filling.push_clones(items);
            }
            assert!(filling.len() == len, "{FICKLE_PARTS}");
            filling.finish();
            Ok(vacancy.filled().typed())
        }
    }
}

/// The items in a range of an array, if they are a valid value on their own.
fn items_in<'store, A: Array + ?Sized>(
    store: &'store Store,
    source: AnyHandle,
    range: &impl RangeBounds<usize>,
) -> Result<&'store [A::Item], Error> {
    let len = store.find(source, Some(TypeInfo::of::<A>()))?.len();
    let array = store.get::<A>(source, None).ok_or(Error::Leased)?;
    let after = |index: usize| index.checked_add(1).ok_or(Error::OutOfBounds { index, len });
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => after(before)?,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => after(last)?,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    // The start is measured against the end, which catches a reversed range too.
    for (index, len) in [(end, len), (start, end)] {
        if index > len {
            return Err(Error::OutOfBounds { index, len });
        }
        if !array.can_end_at(index) {
            return Err(Error::NotCharBoundary { index });
        }
    }
    // SAFETY: an array is a run of `len` items, and the range lies within them.
    Ok(unsafe { NonNull::slice_from_raw_parts(NonNull::from(array).cast().add(start), end - start).as_ref() })
}
