//! A handle that also remembers where its object is.

use core::marker::PhantomData;

use super::{AnyHandle, Handle, Place, compare_by_handle};

/// A [`Link`] without its type: what a [`VisitorMut`](crate::VisitorMut) is given to fix up.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let handle = heap.alloc(1_u8)?;
/// assert_eq!(heap.link(handle).as_any_mut().handle(), handle.into());
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AnyLink {
    handle: AnyHandle,
    pub(crate) hint: Place,
}

impl AnyLink {
    /// The handle of the linked object.
    #[inline]
    pub fn handle(&self) -> AnyHandle {
        self.handle
    }
}

/// A handle plus its object's place: 12 bytes, also in an `Option`.
///
/// Following it fetches the object while the handle is checked. So where the object is not in the cache, a link
/// is nearly as fast as a pointer. Where it is, a link costs what a handle does.
///
/// The place is only a hint. Compaction fixes it up in links that objects hold; a link kept outside the
/// heap still works after its object moves, at the speed of a handle. Comparisons ignore the place.
///
/// ```
/// use snugheap::{Heap, Link, Object};
///
/// #[derive(Object)]
/// struct Turret {
///     target: Link<u32>,
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let health = heap.alloc(100_u32)?;
/// let turret = heap.alloc(Turret { target: heap.link(health) })?;
/// heap.compact();
/// assert_eq!(heap[heap[turret].target], 100);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Link<T: ?Sized>(AnyLink, PhantomData<fn() -> *const T>);

impl<T: ?Sized> Link<T> {
    #[inline]
    pub(crate) fn new(handle: AnyHandle, hint: Place) -> Self {
        Self(AnyLink { handle, hint }, PhantomData)
    }

    /// The handle of the same object.
    ///
    /// ```
    /// let handle = snugheap::Handle::<u8>::default();
    /// assert_eq!(snugheap::Link::from(handle).handle(), handle);
    /// ```
    #[inline]
    pub fn handle(self) -> Handle<T> {
        self.any().typed()
    }

    /// The link as a hand-written [`Object::visit_mut`](crate::Object::visit_mut) passes it on.
    ///
    /// See [`AnyLink`] for an example.
    #[inline]
    pub fn as_any_mut(&mut self) -> &mut AnyLink {
        &mut self.0
    }

    #[inline]
    pub(crate) fn hint(self) -> Place {
        self.0.hint
    }

    #[inline]
    fn any(self) -> AnyHandle {
        self.0.handle
    }
}

/// A link with no place yet, which compaction fills in when it next moves anything.
/// [`Heap::link`](crate::Heap::link) gives one that has its place at once.
impl<T: ?Sized> From<Handle<T>> for Link<T> {
    #[inline]
    fn from(handle: Handle<T>) -> Self {
        Self::new(handle.any(), Place::NONE)
    }
}

compare_by_handle!(Link, Copy);
