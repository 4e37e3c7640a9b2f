//! Goes through all the objects of one type, in the order of the handle table.

use core::any::TypeId;
use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;

use super::Heap;
use crate::reference::{AnyHandle, Handle};
use crate::store::{Scan, Storable, TypeIndex};

impl Heap {
    /// Every `T` that is not leased, with its handle. The same history gives the same order.
    ///
    /// It reads the table entries of all types, so a whole pass follows the handle table's size.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// heap.alloc(1_u32)?;
    /// heap.alloc_str("another type")?;
    /// heap.alloc(2_u32)?;
    /// assert_eq!(heap.iter::<u32>().map(|(_, value)| value).sum::<u32>(), 3);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn iter<T: Storable + ?Sized>(&self) -> Iter<'_, T> {
        Iter(self.store.scan(self.store.kind_to_scan(TypeId::of::<T>())), PhantomData)
    }

    /// As [`iter`](Self::iter), to change the objects.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let timer = heap.alloc(5_u32)?;
    /// heap.iter_mut::<u32>().for_each(|(_, frames)| *frames -= 1);
    /// assert_eq!(heap[timer], 4);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn iter_mut<T: Storable + ?Sized>(&mut self) -> IterMut<'_, T> {
        IterMut(self.store.scan(self.store.kind_to_scan(TypeId::of::<T>())), PhantomData)
    }

    /// The handles that [`iter`](Self::iter) would give, one by one, with no borrow of the heap in between.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// for health in [0_u32, 5, 0] {
    ///     heap.alloc(health)?;
    /// }
    /// let mut cursor = heap.cursor::<u32>();
    /// while let Some(enemy) = cursor.next(&heap) {
    ///     if heap[enemy] == 0 {
    ///         heap.free(enemy)?;
    ///     }
    /// }
    /// assert_eq!(heap.stats().live_objects, 1);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn cursor<T: Storable + ?Sized>(&self) -> Cursor<T> {
        Cursor {
            kind: self.store.kind_to_scan(TypeId::of::<T>()),
            next: 0,
            end: self.store.table.end(),
            objects: PhantomData,
        }
    }
}

/// The iterator of [`Heap::iter`], which has the cost and an example.
pub struct Iter<'heap, T: ?Sized>(Scan<'heap>, PhantomData<&'heap T>);

/// The iterator of [`Heap::iter_mut`], which has an example.
pub struct IterMut<'heap, T: ?Sized>(Scan<'heap>, PhantomData<&'heap mut T>);

macro_rules! iterator {
    ($name:ident, $reference:ty, $borrow:ident) => {
        impl<'heap, T: Storable + ?Sized> Iterator for $name<'heap, T> {
            type Item = (Handle<T>, $reference);

            #[inline(always)]
            fn next(&mut self) -> Option<Self::Item> {
                // SAFETY: LIVE and STILL, for as long as the heap is borrowed. No object comes twice.
                self.0.next().map(|(handle, body)| (handle.typed(), unsafe { body.typed::<T>().$borrow() }))
            }

            #[inline(always)]
            fn fold<B, F: FnMut(B, Self::Item) -> B>(self, start: B, mut fold: F) -> B {
                self.0.fold(start, |folded, (handle, body)| {
                    // SAFETY: as for `next`.
                    fold(folded, (handle.typed(), unsafe { body.typed::<T>().$borrow() }))
                })
            }
        }

        impl<T: Storable + ?Sized> FusedIterator for $name<'_, T> {}

        impl<T: ?Sized> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

iterator!(Iter, &'heap T, as_ref);
iterator!(IterMut, &'heap mut T, as_mut);

/// A position among a heap's objects of one type, from [`Heap::cursor`], which has an example.
///
/// The program may allocate, free and compact between calls. Each object that lives throughout comes exactly
/// once. A new one may or may not come, and the cursor ends however many are added.
pub struct Cursor<T: ?Sized> {
    kind: TypeIndex,
    next: u32,
    end: u32,
    objects: PhantomData<fn() -> *const T>,
}

impl<T: Storable + ?Sized> Cursor<T> {
    /// The next object's handle, in time that follows the table entries passed over. Give it the heap that
    /// made the cursor.
    #[inline]
    pub fn next(&mut self, heap: &Heap) -> Option<Handle<T>> {
        let found = heap.store.scan_once(self.kind, self.next..self.end);
        self.next = found.map_or(self.end, |handle| handle.index() + 1);
        found.map(AnyHandle::typed)
    }
}

impl<T: ?Sized> fmt::Debug for Cursor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cursor").field(&(self.next..self.end)).finish()
    }
}
