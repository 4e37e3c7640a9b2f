//! An object on loan at a fixed address.
//!
//! A lease is the one owner of a count of its own. A heap that is dropped first adds a second owner, which
//! tells the lease to drop the object.
//!
//! LENT: while that count has an owner, the heap does not read, move or drop the object.
//!
//! KEPT and HELD are the invariants of [`Count`].

use core::fmt;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::{AnyHandle, Count, Handle, Queue};

/// Sole access to an object at a fixed address, for an audio thread, a DMA transfer or a C library.
///
/// The heap compacts around the object and cannot reach it until the lease is dropped. That takes no lock
/// and works on any thread. A lease may outlive its heap, and then drops the object itself.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let samples = heap.alloc_slice_zeroed::<f32>(512)?;
/// let mut lease = heap.lease(samples)?;
/// let mixer = std::thread::spawn(move || lease.fill(0.25));
/// heap.compact();
/// mixer.join().unwrap();
/// assert_eq!(heap[samples][511], 0.25);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Lease<T: ?Sized> {
    object: NonNull<T>,
    handle: AnyHandle,
    count: Count,
    /// Invariant in `T`, like `&mut T`, and may drop one.
    access: PhantomData<(*mut T, T)>,
}

// SAFETY: by LENT a lease is a unique reference, plus an atomic count.
unsafe impl<T: ?Sized + Send> Send for Lease<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: ?Sized + Sync> Sync for Lease<T> {}

impl<T: ?Sized> Lease<T> {
    /// # Safety
    /// `count` is that of the object's loan, which has just begun.
    pub(crate) unsafe fn new(object: NonNull<T>, handle: AnyHandle, count: Count) -> Self {
        Self { object, handle, count, access: PhantomData }
    }

    /// The handle that reaches the object again when the lease has ended.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let handle = heap.alloc(1_u8)?;
    /// assert_eq!(heap.lease(handle)?.handle(), handle);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn handle(&self) -> Handle<T> {
        self.handle.typed()
    }
}

impl<T: ?Sized> Deref for Lease<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: LENT, and KEPT keeps the arena mapped.
        unsafe { self.object.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Lease<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: LENT, and KEPT keeps the arena mapped.
        unsafe { self.object.as_mut() }
    }
}

impl<T: ?Sized> Drop for Lease<T> {
    fn drop(&mut self) {
        /// Gives up the count after the object is dropped, even if that panics.
        struct Inherited(Count);

        impl Drop for Inherited {
            fn drop(&mut self) {
                // SAFETY: HELD through the owner that the heap added for this lease.
                unsafe { self.0.remove_owner(Queue::Returned) };
            }
        }

        // SAFETY: HELD by this lease. If the heap is gone, it has left the object to the lease.
        unsafe {
            if self.count.end_lease() {
                let _inherited = Inherited(self.count);
                self.object.drop_in_place();
            }
        }
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Lease<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&&**self).finish()
    }
}
