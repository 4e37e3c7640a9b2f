//! The counted owner.

use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::{AnyHandle, Count, Handle, Queue, Rack, compare_by_handle};

/// A counted owner of an object: 16 bytes, also in an `Option`.
///
/// Cloning and dropping cost one atomic operation, need no access to the heap and work on any thread,
/// also after the heap is gone. Once the last owner is dropped, the next
/// [`reclaim`](crate::Heap::reclaim) or compaction drops the object.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let mesh = heap.alloc_shared([0.5_f32; 3])?;
/// let handle = mesh.handle();
/// let other_owner = mesh.clone();
/// drop(mesh);
/// assert_eq!(heap[&other_owner][0], 0.5);
/// drop(other_owner);
/// heap.reclaim();
/// assert!(!heap.contains(handle));
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Strong<T: ?Sized> {
    handle: Handle<T>,
    rack: NonNull<Rack>,
}

// SAFETY: a `Strong` reaches only its atomic count, never the object.
unsafe impl<T: ?Sized> Send for Strong<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: ?Sized> Sync for Strong<T> {}

impl<T: ?Sized> Strong<T> {
    /// # Safety
    /// `count` is the handle's, and includes one owner that nobody else will remove.
    #[inline]
    pub(crate) unsafe fn new(handle: Handle<T>, count: Count) -> Self {
        Self { handle, rack: count.rack() }
    }

    /// A handle to the object, which does not keep it alive.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let owner = heap.alloc_shared(5_u8)?;
    /// assert_eq!(heap[owner.handle()], 5);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn handle(&self) -> Handle<T> {
        self.handle
    }

    /// How many owners the object has at this moment.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let owner = heap.alloc_shared(5_u8)?;
    /// assert_eq!(owner.clone().owners(), 2);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn owners(&self) -> usize {
        // SAFETY: HELD by this owner.
        unsafe { self.count().owners() }
    }

    /// Claims another type for the object. Each access checks the claim.
    #[inline]
    pub(crate) fn typed<U: ?Sized>(self) -> Strong<U> {
        let owner = ManuallyDrop::new(self);
        Strong { handle: owner.any().typed(), rack: owner.rack }
    }

    #[inline]
    fn any(&self) -> AnyHandle {
        self.handle.any()
    }

    #[inline]
    fn count(&self) -> Count {
        Count::new(self.rack, self.any().slot().in_row())
    }
}

impl<T: ?Sized> Clone for Strong<T> {
    /// # Panics
    /// If the object has 400 million owners already.
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: HELD by this owner; the clone is the owner that was added.
        unsafe { self.count().add_owner() };
        Self { handle: self.handle, rack: self.rack }
    }
}

impl<T: ?Sized> Drop for Strong<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: HELD by this owner, which ends here.
        unsafe { self.count().remove_owner(Queue::Released) }
    }
}

impl<T: ?Sized> From<&Strong<T>> for AnyHandle {
    #[inline]
    fn from(owner: &Strong<T>) -> Self {
        owner.any()
    }
}

compare_by_handle!(Strong);
