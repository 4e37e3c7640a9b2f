//! Goes through all the objects of one type, in an order that follows from its history alone.

use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;

use super::Heap;
use crate::reference::{AnyHandle, Handle};
use crate::store::{Bookmark, Run, Scan};
use crate::types::{Items, Storable, TypeInfo};

impl Heap {
    /// How many objects of type `T` there are, leased ones too, in constant time.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// heap.alloc(1_u32)?;
    /// heap.alloc_str("another type")?;
    /// assert_eq!((heap.count::<u32>(), heap.count::<u64>()), (1, 0));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn count<T: Storable + ?Sized>(&self) -> usize {
        self.store.count(TypeInfo::of::<T>())
    }

    /// Every `T` that is not leased, with its handle.
    ///
    /// The order follows from the allocations and frees of `T` alone, and no compaction changes it. A pass
    /// reads only this type's objects, which lie side by side in runs of up to 64.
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
        // SAFETY: the scan is of `T`, and the heap stays borrowed.
        unsafe { Iter::new(self.store.scan(TypeInfo::of::<T>())) }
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
        self.store.note_writes(TypeInfo::of::<T>());
        // SAFETY: the scan is of `T`, and the heap stays borrowed mutably.
        unsafe { IterMut::new(self.store.scan(TypeInfo::of::<T>())) }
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
        Cursor { bookmark: self.store.bookmark(TypeInfo::of::<T>()), objects: PhantomData }
    }
}

/// What both iterators do. Each `unsafe fn` needs the `info` of the type that it was made for.
struct Pass<'heap> {
    run: Run<'heap>,
    scan: Scan<'heap>,
}

impl Pass<'_> {
    #[inline(always)]
    unsafe fn next(&mut self, info: &TypeInfo) -> Option<(AnyHandle, Items)> {
        loop {
            // SAFETY: the caller's promise.
            if let Some(object) = unsafe { self.run.next(info) } {
                return Some(object);
            }
            crate::hint::cold();
            self.run = self.scan.next_run(info)?;
        }
    }

    #[inline(always)]
    unsafe fn fold<B>(
        mut self,
        info: &TypeInfo,
        start: B,
        mut fold: impl FnMut(B, (AnyHandle, Items)) -> B,
    ) -> B {
        let (mut folded, mut run) = (start, self.run);
        loop {
            // SAFETY: the caller's promise.
            folded = unsafe { run.fold(info, folded, &mut fold) };
            let Some(next) = self.scan.next_run(info) else { return folded };
            run = next;
        }
    }
}

/// The iterator of [`Heap::iter`], which has the cost and an example.
pub struct Iter<'heap, T: ?Sized>(Pass<'heap>, PhantomData<&'heap T>);

/// The iterator of [`Heap::iter_mut`], which has an example.
pub struct IterMut<'heap, T: ?Sized>(Pass<'heap>, PhantomData<&'heap mut T>);

macro_rules! iterator {
    ($name:ident, $reference:ty, $borrow:ident) => {
        impl<'heap, T: ?Sized> $name<'heap, T> {
            /// # Safety
            /// The scan is of `T`, and its objects may be borrowed as this iterator does for the lifetime.
            #[inline(always)]
            pub(super) unsafe fn new(scan: Scan<'heap>) -> Self {
                Self(Pass { run: Run::EMPTY, scan }, PhantomData)
            }
        }

        impl<'heap, T: Storable + ?Sized> Iterator for $name<'heap, T> {
            type Item = (Handle<T>, $reference);

            #[inline(always)]
            fn next(&mut self) -> Option<Self::Item> {
                // SAFETY: LIVE, and the promise of `new`. No object comes twice.
                unsafe {
                    self.0
                        .next(TypeInfo::of::<T>())
                        .map(|(handle, items)| (handle.typed(), items.typed::<T>().$borrow()))
                }
            }

            #[inline(always)]
            fn fold<B, F: FnMut(B, Self::Item) -> B>(self, start: B, mut fold: F) -> B {
                // SAFETY: as for `next`.
                unsafe {
                    self.0.fold(
                        TypeInfo::of::<T>(),
                        start,
                        #[inline(always)]
                        |folded, (handle, items)| {
                            fold(folded, (handle.typed(), items.typed::<T>().$borrow()))
                        },
                    )
                }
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
    bookmark: Bookmark,
    objects: PhantomData<fn() -> *const T>,
}

impl<T: Storable + ?Sized> Cursor<T> {
    /// The next object's handle. Give it the heap that made the cursor.
    #[inline(always)]
    pub fn next(&mut self, heap: &Heap) -> Option<Handle<T>> {
        heap.store.advance(&mut self.bookmark).map(AnyHandle::typed)
    }
}

impl<T: ?Sized> fmt::Debug for Cursor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cursor").finish_non_exhaustive()
    }
}
