//! The ways to refer to an object.

mod count;
mod handle;
mod lease;
mod link;
mod place;
#[cfg(feature = "serde")]
mod serde;
mod short;
mod slot;
mod strong;

pub(crate) use count::{Count, Queue, Rack, Shared};
pub use handle::{AnyHandle, Handle, Weak};
pub use lease::Lease;
pub use link::{AnyLink, Link};
pub(crate) use place::Place;
pub use short::ShortHandle;
pub(crate) use slot::{RowId, SLOTS, SlotId, slots_in};
pub(crate) use strong::AnyStrong;
pub use strong::Strong;

/// A typed reference that a heap can follow: [`Handle`], [`Link`], [`Weak`] or `&`[`Strong`].
///
/// ```
/// use snugheap::{Heap, Reference};
///
/// fn is_dead(heap: &Heap, health: impl Reference<Target = u32>) -> bool {
///     heap.get(health).is_none_or(|&health| health == 0)
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let health = heap.alloc(0)?;
/// assert!(is_dead(&heap, health) && is_dead(&heap, heap.link(health)));
/// # Ok::<(), snugheap::Error>(())
/// ```
pub trait Reference: Copy + sealed::Sealed {
    /// The type of the object.
    type Target: ?Sized;

    /// The reference as a link, and whether its place is worth trying.
    #[doc(hidden)]
    fn to_link(self) -> (Link<Self::Target>, bool);
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! references {
    ($($reference:ty: |$this:ident| $link:expr;)*) => {$(
        impl<T: ?Sized> sealed::Sealed for $reference {}

        impl<T: ?Sized> Reference for $reference {
            type Target = T;

            #[inline]
            fn to_link(self) -> (Link<T>, bool) {
                let $this = self;
                $link
            }
        }
    )*};
}

references! {
    Handle<T>: |handle| (handle.into(), false);
    Link<T>: |link| (link, true);
    Weak<T>: |weak| (weak.handle().into(), false);
    &Strong<T>: |strong| (strong.handle().into(), false);
}

impl<R: Reference> sealed::Sealed for &R {}

impl<R: Reference> Reference for &R {
    type Target = R::Target;

    #[inline]
    fn to_link(self) -> (Link<R::Target>, bool) {
        (*self).to_link()
    }
}

/// Implements the standard traits on the handle alone, with no bound on `T`.
macro_rules! compare_by_handle {
    ($name:ident, Copy) => {
        compare_by_handle!($name);

        impl<T: ?Sized> Copy for $name<T> {}

        impl<T: ?Sized> Clone for $name<T> {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: ?Sized> From<$name<T>> for AnyHandle {
            #[inline]
            fn from(reference: $name<T>) -> Self {
                reference.any()
            }
        }
    };
    ($name:ident) => {
        impl<T: ?Sized> Eq for $name<T> {}

        impl<T: ?Sized> PartialEq for $name<T> {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.any() == other.any()
            }
        }

        impl<T: ?Sized> Ord for $name<T> {
            #[inline]
            fn cmp(&self, other: &Self) -> core::cmp::Ordering {
                self.any().cmp(&other.any())
            }
        }

        impl<T: ?Sized> PartialOrd for $name<T> {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl<T: ?Sized> core::hash::Hash for $name<T> {
            #[inline]
            fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
                self.any().hash(state);
            }
        }

        impl<T: ?Sized> core::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                write!(f, "{}({:?})", stringify!($name), self.any())
            }
        }
    };
}
use compare_by_handle;
