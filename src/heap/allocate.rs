//! Makes new objects.

use bytemuck::Zeroable;

use super::Heap;
use crate::error::{AllocError, Error};
use crate::filling::{clone_items, write_items};
use crate::reference::Handle;
use crate::reflect::Object;
use crate::store::{Request, Vacancy};
use crate::types::Storable;

impl Heap {
    /// Stores `value`.
    ///
    /// # Errors
    /// If the heap is full, or the type is aligned to more than 4,096. The error holds the value.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let position = heap.alloc([1.0_f32, 2.0])?;
    /// assert_eq!(heap[position], [1.0, 2.0]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn alloc<T: Object>(&mut self, value: T) -> Result<Handle<T>, AllocError<T>> {
        // SAFETY: the vacancy is for one `T`, and is filled at once.
        unsafe {
            match self.store.claim(Request::new::<T>(1), &mut self.room) {
                Ok(vacancy) => Ok(fill(vacancy, value)),
                Err(error) => Err(AllocError::new(error, value)),
            }
        }
    }

    /// Stores what `make` returns. It runs only once there is room, and is given the object's own handle.
    ///
    /// # Errors
    /// As for [`alloc`](Self::alloc).
    ///
    /// ```
    /// use snugheap::{Handle, Heap, Object};
    ///
    /// #[derive(Object)]
    /// struct Ring(Handle<Ring>);
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let ring = heap.alloc_with(Ring)?;
    /// assert_eq!(heap[ring].0, ring);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn alloc_with<T: Object>(&mut self, make: impl FnOnce(Handle<T>) -> T) -> Result<Handle<T>, Error> {
        // SAFETY: the vacancy is for one `T`, and is filled unless a panic drops it.
        unsafe {
            let vacancy = self.store.claim(Request::new::<T>(1), &mut self.room)?;
            let value = make(vacancy.handle().typed());
            Ok(fill(vacancy, value))
        }
    }

    /// Stores a clone of `items`, as an array that can grow.
    ///
    /// # Errors
    /// If the heap is full.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let primes = heap.alloc_slice(&[2, 3, 5])?;
    /// assert_eq!(heap[primes], [2, 3, 5]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn alloc_slice<T: Object + Clone>(&mut self, items: &[T]) -> Result<Handle<[T]>, Error> {
        // SAFETY: the vacancy is for these items, and is filled unless a panic drops it.
        unsafe {
            Ok(fill_with_clones(self.store.claim(Request::new::<[T]>(items.len()), &mut self.room)?, items))
        }
    }

    /// Stores an array of `len` items, made in order by `make`. If that panics, the finished ones are dropped.
    ///
    /// # Errors
    /// If the size overflows or the heap is full. Then `make` is not called.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let squares = heap.alloc_slice_with(4, |i| i * i)?;
    /// assert_eq!(heap[squares], [0, 1, 4, 9]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn alloc_slice_with<T: Object>(
        &mut self,
        len: usize,
        make: impl FnMut(usize) -> T,
    ) -> Result<Handle<[T]>, Error> {
        // SAFETY: the vacancy has room for the items, and is filled unless a panic drops it.
        unsafe {
            let vacancy = self.store.claim(Request::new::<[T]>(len), &mut self.room)?;
            write_items(vacancy.first_item(), len, make);
            Ok(vacancy.filled().typed())
        }
    }

    /// Stores an array of `len` zeros. Pages that the heap has never used are not touched.
    ///
    /// # Errors
    /// If the size overflows or the heap is full.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let tiles = heap.alloc_slice_zeroed::<u16>(3)?;
    /// assert_eq!(heap[tiles], [0, 0, 0]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn alloc_slice_zeroed<T: Object + Zeroable>(&mut self, len: usize) -> Result<Handle<[T]>, Error> {
        self.claim_zeroed(Request::new::<[T]>(len))
    }

    /// Stores a value of all zeros. It is made in place, so it may be larger than the stack.
    ///
    /// # Errors
    /// As for [`alloc`](Self::alloc).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(64 << 20)?;
    /// let terrain = heap.alloc_zeroed::<[[u32; 2048]; 2048]>()?;
    /// heap[terrain][5][7] = 1;
    /// assert_eq!(heap[terrain][5][6..8], [0, 1]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn alloc_zeroed<T: Object + Zeroable>(&mut self) -> Result<Handle<T>, Error> {
        self.claim_zeroed(Request::new::<T>(1))
    }

    /// Stores `len` zero bytes at an address that is a multiple of `align`, wherever they move or grow.
    ///
    /// # Errors
    /// If `align` is not a power of two up to 4,096, or the heap is full.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let transfer = heap.alloc_bytes_aligned(1000, 256)?;
    /// assert_eq!(heap.lease(transfer)?.as_ptr().addr() % 256, 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn alloc_bytes_aligned(&mut self, len: usize, align: usize) -> Result<Handle<[u8]>, Error> {
        self.claim_zeroed(Request { align, ..Request::new::<[u8]>(len) })
    }

    /// Stores a copy of `text`, as a string that can grow.
    ///
    /// # Errors
    /// If the heap is full.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let name = heap.alloc_str("Tux")?;
    /// assert_eq!(&heap[name], "Tux");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn alloc_str(&mut self, text: &str) -> Result<Handle<str>, Error> {
        // SAFETY: the vacancy is for these bytes, which are UTF-8, and is filled at once.
        unsafe {
            Ok(fill_with_clones(
                self.store.claim(Request::new::<str>(text.len()), &mut self.room)?,
                text.as_bytes(),
            ))
        }
    }

    #[inline]
    fn claim_zeroed<T: Storable<Item: Zeroable> + ?Sized>(
        &mut self,
        request: Request,
    ) -> Result<Handle<T>, Error> {
        // SAFETY: the vacancy is filled at once, with zeros, which are valid items.
        unsafe { Ok(self.store.claim_zeroed(request, &mut self.room)?.filled().typed()) }
    }
}

/// # Safety
/// `vacancy` was claimed for one `T`.
#[inline(always)]
pub(super) unsafe fn fill<T>(vacancy: Vacancy<'_>, value: T) -> Handle<T> {
    // SAFETY: the caller's promise.
    unsafe {
        vacancy.first_item().write(value);
        vacancy.filled().typed()
    }
}

/// # Safety
/// `vacancy` was claimed for a `T` of so many items, and they make a valid one.
#[inline(always)]
pub(super) unsafe fn fill_with_clones<T: Storable<Item: Clone> + ?Sized>(
    vacancy: Vacancy<'_>,
    items: &[T::Item],
) -> Handle<T> {
    // SAFETY: the caller's promise.
    unsafe {
        clone_items(items, vacancy.first_item());
        vacancy.filled().typed()
    }
}
