//! The counted owner.
//!
//! HELD is an invariant of [`Count`].

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{AnyHandle, Count, Handle, Queue, Rack, compare_by_handle};

/// A [`Strong`] without its type. Other crates cannot name it.
pub struct AnyStrong {
    handle: AnyHandle,
    /// `None` while it is unbound, and so owns nothing.
    rack: Option<NonNull<Rack>>,
}

// SAFETY: an owner reaches only its atomic count, never the object.
unsafe impl Send for AnyStrong {}
// SAFETY: as for `Send`.
unsafe impl Sync for AnyStrong {}

impl AnyStrong {
    /// # Safety
    /// `count` is that of the handle's slot, and includes one owner that nobody else will remove.
    #[inline]
    pub(crate) unsafe fn new(handle: AnyHandle, count: Count) -> Self {
        Self { handle, rack: Some(count.rack()) }
    }

    #[inline]
    pub(crate) fn handle(&self) -> AnyHandle {
        self.handle
    }

    #[inline]
    pub(crate) fn is_bound(&self) -> bool {
        self.rack.is_some()
    }

    /// `count` is of the same slot of some row.
    #[inline]
    pub(crate) fn is_bound_to(&self, count: Count) -> bool {
        self.rack == Some(count.rack())
    }

    /// Moves the ownership out, and leaves this unbound.
    #[inline]
    pub(crate) fn take(&mut self) -> Self {
        Self { handle: self.handle, rack: self.rack.take() }
    }

    #[inline]
    fn count(&self) -> Option<Count> {
        Some(Count::new(self.rack?, self.handle.slot().in_row()))
    }
}

impl Drop for AnyStrong {
    #[inline]
    fn drop(&mut self) {
        if let Some(count) = self.count() {
            // SAFETY: HELD by this owner, which ends here.
            unsafe { count.remove_owner(Queue::Released) }
        }
    }
}

/// A counted owner of an object: 16 bytes, also in an `Option`.
///
/// Cloning and dropping cost one atomic operation, need no access to the heap and work on any thread,
/// also after the heap is gone. The last owner's drop takes one more, to queue the object, which the next
/// [`reclaim`](crate::Heap::reclaim) or compaction drops.
///
/// One that has been deserialized is *unbound*: it names its object as a handle does, and owns nothing. Loading
/// a heap binds those inside it, and [`share`](crate::Heap::share) makes an owner from any other.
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
pub struct Strong<T: ?Sized>(AnyStrong, PhantomData<fn() -> *const T>);

impl<T: ?Sized> Strong<T> {
    /// # Safety
    /// `count` is the handle's, and includes one owner that nobody else will remove.
    #[inline]
    pub(crate) unsafe fn new(handle: Handle<T>, count: Count) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { AnyStrong::new(handle.any(), count) }, PhantomData)
    }

    #[cfg(feature = "serde")]
    pub(super) fn unbound(handle: Handle<T>) -> Self {
        Self(AnyStrong { handle: handle.any(), rack: None }, PhantomData)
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
        self.any().typed()
    }

    /// How many owners the object has at this moment, or zero if this one is unbound.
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
        self.0.count().map_or(0, |count| unsafe { count.owners() })
    }

    /// Claims another type for the object. Each access checks the claim.
    #[inline]
    pub(crate) fn typed<U: ?Sized>(self) -> Strong<U> {
        Strong(self.0, PhantomData)
    }

    #[inline]
    pub(crate) fn as_any_mut(&mut self) -> &mut AnyStrong {
        &mut self.0
    }

    #[inline]
    fn any(&self) -> AnyHandle {
        self.0.handle
    }
}

impl<T: ?Sized> Clone for Strong<T> {
    /// # Panics
    /// If the object has 400 million owners already.
    #[inline]
    fn clone(&self) -> Self {
        if let Some(count) = self.0.count() {
            // SAFETY: HELD by this owner; the clone is the owner that was added.
            unsafe { count.add_owner() };
        }
        Self(AnyStrong { handle: self.0.handle, rack: self.0.rack }, PhantomData)
    }
}

impl<T: ?Sized> From<&Strong<T>> for AnyHandle {
    #[inline]
    fn from(owner: &Strong<T>) -> Self {
        owner.any()
    }
}

compare_by_handle!(Strong);
