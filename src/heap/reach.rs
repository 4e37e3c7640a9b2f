//! From a reference to its object.

use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use super::Heap;
use crate::error::Error;
use crate::reference::{AnyHandle, Handle, Link, Place, Reference};
use crate::store::{Found, Referent, Store};
use crate::types::TypeInfo;

/// Any [`Reference`], or an [`AnyHandle`]: what the calls that need no type take.
///
/// A typed reference still has its type checked.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let handle = heap.alloc(1_u8)?;
/// assert!(heap.contains(handle) && heap.contains(snugheap::AnyHandle::from(handle)));
/// # Ok::<(), snugheap::Error>(())
/// ```
pub trait AnyReference: Copy + sealed::Untyped {}

impl<R: Copy + sealed::Untyped> AnyReference for R {}

pub(super) mod sealed {
    use super::{AnyHandle, Reference, Referent, TypeInfo};

    pub trait Untyped {
        const TYPE: Option<&'static TypeInfo>;

        fn any(self) -> AnyHandle;
    }

    impl<R: Reference<Target: Referent>> Untyped for R {
        const TYPE: Option<&'static TypeInfo> = Some(R::Target::INFO);

        #[inline]
        fn any(self) -> AnyHandle {
            self.to_link().0.into()
        }
    }

    impl Untyped for AnyHandle {
        const TYPE: Option<&'static TypeInfo> = None;

        #[inline]
        fn any(self) -> AnyHandle {
            self
        }
    }
}

use sealed::Untyped;

#[inline(always)]
pub(super) fn hint_of(reference: impl Reference) -> Option<Place> {
    let (link, has_hint) = reference.to_link();
    has_hint.then_some(link.hint())
}

impl Heap {
    /// The object, or `None` if the reference is stale, foreign or of another type, or the object is leased.
    ///
    /// `heap[reference]` is the same, but panics with the reason.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// assert_eq!(heap.get(lives), Some(&3));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<&T> {
        T::in_store(&self.store, reference.any(), hint_of(reference))
    }

    /// As [`get`](Self::get), to change the object.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// *heap.get_mut(lives).unwrap() -= 1;
    /// assert_eq!(heap[lives], 2);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn get_mut<T: Referent + ?Sized>(&mut self, reference: impl Reference<Target = T>) -> Option<&mut T> {
        T::in_store_mut(&mut self.store, reference.any(), hint_of(reference))
    }

    /// As [`get`](Self::get), but says why not.
    ///
    /// # Errors
    /// [`Error::Stale`], [`Error::Foreign`], [`Error::WrongType`] or [`Error::Leased`].
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// heap.free(lives)?;
    /// assert_eq!(heap.try_get(lives), Err(snugheap::Error::Stale));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn try_get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Result<&T, Error> {
        self.get(reference).ok_or_else(|| self.why_unreachable(reference.any(), T::INFO))
    }

    /// As [`get_mut`](Self::get_mut), but says why not.
    ///
    /// # Errors
    /// As for [`try_get`](Self::try_get).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// *heap.try_get_mut(lives)? += 1;
    /// assert_eq!(heap[lives], 4);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn try_get_mut<T: Referent + ?Sized>(
        &mut self,
        reference: impl Reference<Target = T>,
    ) -> Result<&mut T, Error> {
        let mut object =
            self.object_mut(reference).ok_or_else(|| self.why_unreachable(reference.any(), T::INFO))?;
        // SAFETY: LIVE puts the object there, and STILL keeps it while the heap is borrowed mutably.
        Ok(unsafe { object.as_mut() })
    }

    /// Whether the object is alive. A leased one is, and so is a counted one until it is
    /// [reclaimed](Self::reclaim).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// assert!(heap.contains(lives));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn contains(&self, reference: impl AnyReference) -> bool {
        self.is_alive(reference)
    }

    /// A [`Link`] to the object, with its present place. A stale reference gives a stale link.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let lives = heap.alloc(3_u8)?;
    /// assert_eq!(heap[heap.link(lives)], 3);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn link<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Link<T> {
        Link::new(reference.any(), self.store.place_of(reference.any().slot()))
    }

    /// The typed handle, if the object is alive and is a `T`, or implements the trait `T`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let name = heap.alloc_str("Tux")?;
    /// assert_eq!(heap.downcast::<str>(name.into()), Some(name));
    /// assert_eq!(heap.downcast::<[u8]>(name.into()), None);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn downcast<T: Referent + ?Sized>(&self, handle: AnyHandle) -> Option<Handle<T>> {
        Some(handle.typed::<T>()).filter(|&handle| self.contains(handle))
    }

    /// As [`Self::get_mut`], without the borrow. The pointer is good until an object moves or dies, or this one
    /// is reached again.
    #[inline(always)]
    pub(super) fn object_mut<T: Referent + ?Sized>(
        &mut self,
        reference: impl Reference<Target = T>,
    ) -> Option<NonNull<T>> {
        self.get_mut(reference).map(NonNull::from)
    }

    #[inline(always)]
    fn is_alive<R: AnyReference>(&self, reference: R) -> bool {
        self.store.contains(reference.any(), R::TYPE)
    }

    /// A live object, which may be leased.
    #[inline]
    pub(super) fn alive<R: AnyReference>(&self, reference: R) -> Option<Found<&Store>> {
        self.store.alive(reference.any(), R::TYPE)
    }

    /// As [`Self::alive`], but says why not.
    #[inline]
    pub(super) fn find<R: AnyReference>(&self, reference: R) -> Result<Found<&Store>, Error> {
        self.store.find(reference.any(), R::TYPE)
    }

    #[cold]
    fn why_unreachable(&self, handle: AnyHandle, expected: &TypeInfo) -> Error {
        self.store.find(handle, Some(expected)).err().unwrap_or(Error::Leased)
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn panic_unreachable(&self, handle: AnyHandle, expected: &TypeInfo) -> ! {
        panic!("{}", self.why_unreachable(handle, expected))
    }
}

impl<R: Reference<Target: Referent>> Index<R> for Heap {
    type Output = R::Target;

    #[inline(always)]
    #[track_caller]
    fn index(&self, reference: R) -> &R::Target {
        match self.get(reference) {
            Some(object) => object,
            None => self.panic_unreachable(reference.any(), R::Target::INFO),
        }
    }
}

impl<R: Reference<Target: Referent>> IndexMut<R> for Heap {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, reference: R) -> &mut R::Target {
        match self.object_mut(reference) {
            // SAFETY: LIVE puts the object there, and STILL keeps it while the heap is borrowed mutably.
            Some(mut object) => unsafe { object.as_mut() },
            None => self.panic_unreachable(reference.any(), R::Target::INFO),
        }
    }
}
