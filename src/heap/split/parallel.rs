//! Shares a view's objects out among rayon's threads.

use rayon::iter::{ParallelIterator, split};

use super::View;
use crate::heap::{Iter, IterMut};
use crate::reference::Handle;
use crate::store::Scan;
use crate::types::Storable;

impl<T: Storable + ?Sized> View<'_, T> {
    /// [`iter`](Self::iter) on rayon's threads. Needs the `rayon` feature.
    ///
    /// What it collects is in the order of `iter`. Each time that rayon divides a job, that walks over the job's
    /// rows of up to 64 objects. A single row is divided too, so a few heavy objects are shared out as well.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// (1..=1000_u32).try_for_each(|number| heap.alloc(number).map(drop))?;
    /// let (numbers, _) = heap.split_mut::<u32>();
    /// assert_eq!(numbers.par_iter().map(|(_, number)| number).sum::<u32>(), 500_500);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn par_iter(&self) -> impl ParallelIterator<Item = (Handle<T>, &T)> {
        // SAFETY: the scans are of `T`, and the view stays borrowed.
        split(self.0.scan(), Scan::halve).flat_map_iter(|scan| unsafe { Iter::new(scan) })
    }

    /// As [`par_iter`](Self::par_iter), to change the objects.
    ///
    /// ```
    /// use rayon::prelude::*;
    ///
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (speed, position) = (heap.alloc(3_u8)?, heap.alloc(10_u32)?);
    /// let (mut positions, rest) = heap.split_mut::<u32>();
    /// positions.par_iter_mut().for_each(|(_, position)| *position += u32::from(rest[speed]));
    /// assert_eq!(heap[position], 13);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn par_iter_mut(&mut self) -> impl ParallelIterator<Item = (Handle<T>, &mut T)> {
        // SAFETY: the scans are of `T` and share no object, and the view stays borrowed mutably.
        split(self.0.scan_mut(), Scan::halve).flat_map_iter(|scan| unsafe { IterMut::new(scan) })
    }
}
