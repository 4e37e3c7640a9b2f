//! Writes the objects of one type while the others are read.

#[cfg(feature = "rayon")]
mod parallel;
mod rest;
mod view;

pub use rest::Rest;
pub use view::View;

use super::Heap;
use crate::types::Storable;

impl Heap {
    /// Splits the heap into a [`View`] that can change and free every `T`, and the [`Rest`], which can read all
    /// the other objects. Neither needs dropping: the heap is back after their last use.
    ///
    /// It costs a constant, plus a little for each row that an earlier [`retain`](View::retain) left empty.
    ///
    /// ```
    /// use snugheap::{Handle, Heap, Object};
    ///
    /// #[derive(Object)]
    /// struct Unit {
    ///     position: u32,
    ///     speed: Handle<u32>,
    /// }
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let speed = heap.alloc(3_u32)?;
    /// let scout = heap.alloc(Unit { position: 0, speed })?;
    ///
    /// let (mut units, rest) = heap.split_mut::<Unit>();
    /// for (_, unit) in units.iter_mut() {
    ///     unit.position += rest[unit.speed];
    /// }
    /// assert_eq!(heap[scout].position, 3);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn split_mut<T: Storable + ?Sized>(&mut self) -> (View<'_, T>, Rest<'_>) {
        Rest(self.store.split(&mut self.views_lock)).split_mut()
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn refuse(reason: crate::Error) -> ! {
    panic!("{reason}")
}
