//! Trait objects: which types stand for which traits, and how a `dyn Trait` is traced.
//!
//! A reference to a `dyn Trait` is a plain handle. The vtable comes from the type that the object has when
//! it is reached, so no reference holds an address, and none can disagree with its object.
//!
//! CAST: the functions of a [`Cast`] take the type `from` and give the type `to`.

use core::any::TypeId;
use core::mem::transmute;
use core::ptr::NonNull;

use super::{Object, Visitor, VisitorMut};

/// The supertrait of a trait whose objects a heap can reach and trace. Every sized [`Object`] has it.
///
/// See [`dyn_object!`](crate::dyn_object) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `DynObject`",
    note = "a type gets it from `#[derive(Object)]`, and a trait names it as a supertrait"
)]
pub trait DynObject: Send + Sync + 'static {
    #[doc(hidden)]
    fn visit_dyn(&self, visitor: &mut dyn Visitor);

    #[doc(hidden)]
    fn visit_dyn_mut(&mut self, visitor: &mut dyn VisitorMut);
}

impl<T: Object> DynObject for T {
    fn visit_dyn(&self, visitor: &mut dyn Visitor) {
        self.visit(visitor);
    }

    fn visit_dyn_mut(&mut self, visitor: &mut dyn VisitorMut) {
        self.visit_mut(visitor);
    }
}

/// Says that a stored `Self` can be reached as the trait object `D`.
///
/// `#[object(implements(..))]` and [`dyn_object!`](crate::dyn_object) write the impls. Name it in the bounds
/// of generic code:
///
/// ```
/// use snugheap::{DynObject, Error, Handle, Heap, Implements};
///
/// trait Brain: DynObject {}
/// impl Brain for u8 {}
/// snugheap::dyn_object!(dyn Brain: u8);
///
/// fn spawn(heap: &mut Heap, brain: impl Implements<dyn Brain>) -> Result<Handle<dyn Brain>, Error> {
///     Ok(heap.alloc(brain)?.upcast())
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let brain = spawn(&mut heap, 7_u8)?;
/// assert!(heap.contains(brain));
/// # Ok::<(), Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "a heap cannot reach `{Self}` as `{D}`",
    note = "add `#[object(implements(..))]` to the type, or list the type in the trait's `dyn_object!`"
)]
pub trait Implements<D: ?Sized>: Object + Sized {
    #[doc(hidden)]
    fn as_dyn(&self) -> &D;

    #[doc(hidden)]
    fn as_dyn_mut(&mut self) -> &mut D;
}

/// `D` itself. Behind a `&`, it keeps a `dyn Trait` from taking on the lifetime of the borrow.
pub type Static<D> = D;

type Convert<D> = unsafe fn(NonNull<u8>) -> NonNull<D>;

/// The way from one stored type to one of its traits.
pub struct Cast {
    from: TypeId,
    to: TypeId,
    shared: unsafe fn(),
    exclusive: unsafe fn(),
}

impl Cast {
    /// The way from `T` to `D`.
    pub const fn of<T: Implements<D>, D: ?Sized + 'static>() -> Self {
        // SAFETY: by CAST it is called on a `T`, which the caller may read.
        let shared: Convert<D> = |object| NonNull::from(unsafe { object.cast::<T>().as_ref() }.as_dyn());
        let exclusive: Convert<D> =
            // SAFETY: by CAST it is called on a `T`, which the caller has to itself.
            |object| NonNull::from(unsafe { object.cast::<T>().as_mut() }.as_dyn_mut());
        // SAFETY: by CAST, `apply` and `apply_mut` give them their own type again before the call.
        unsafe {
            Self {
                from: TypeId::of::<T>(),
                to: TypeId::of::<D>(),
                shared: transmute::<Convert<D>, unsafe fn()>(shared),
                exclusive: transmute::<Convert<D>, unsafe fn()>(exclusive),
            }
        }
    }

    #[inline]
    pub(crate) fn leads(&self, from: TypeId, to: TypeId) -> bool {
        self.to == to && self.from == from
    }

    /// # Safety
    /// This [leads](Self::leads) from the object's type to `D`, and the caller may read the object.
    #[inline]
    pub(crate) unsafe fn apply<'object, D: ?Sized>(&self, object: NonNull<u8>) -> &'object D {
        // SAFETY: CAST, and the caller's promise.
        unsafe { transmute::<unsafe fn(), Convert<D>>(self.shared)(object).as_ref() }
    }

    /// # Safety
    /// As for [`Self::apply`], and the caller has the object to itself.
    #[inline]
    pub(crate) unsafe fn apply_mut<'object, D: ?Sized>(&self, object: NonNull<u8>) -> &'object mut D {
        // SAFETY: CAST, and the caller's promise.
        unsafe { transmute::<unsafe fn(), Convert<D>>(self.exclusive)(object).as_mut() }
    }
}

/// Lets references lead to `dyn Trait`, and makes `Box<dyn Trait>` an [`Object`].
///
/// The trait must have [`DynObject`] as a supertrait. A type joins it with `#[object(implements(dyn Trait))]`.
/// One whose definition is out of reach is listed here instead, after a colon.
///
/// An access costs a look-up of the object's type and a search of that type's traits. It fails with
/// [`Error::WrongType`](crate::Error::WrongType) if the type has not joined the trait.
///
/// ```
/// use snugheap::{DynObject, Handle, Heap, Object};
///
/// trait Brain: DynObject {
///     fn think(&mut self) -> u32;
/// }
/// snugheap::dyn_object!(dyn Brain: u32);
///
/// #[derive(Object)]
/// #[object(implements(dyn Brain))]
/// struct Wolf {
///     hunger: u32,
/// }
///
/// impl Brain for Wolf {
///     fn think(&mut self) -> u32 {
///         self.hunger += 1;
///         self.hunger
///     }
/// }
///
/// impl Brain for u32 {
///     fn think(&mut self) -> u32 {
///         *self
///     }
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let brains: [Handle<dyn Brain>; 2] = [heap.alloc(Wolf { hunger: 0 })?.upcast(), heap.alloc(7_u32)?.upcast()];
/// assert_eq!(brains.map(|brain| heap[brain].think()), [1, 7]);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[macro_export]
macro_rules! dyn_object {
    ($object:ty $(: $($implementor:ty),+ $(,)?)?) => {
        impl $crate::Object for $object {
            const CASTS: &'static [$crate::derive_support::Cast] =
                &[$($($crate::derive_support::Cast::of::<$implementor, Self>()),+)?];

            #[inline]
            fn visit(&self, visitor: &mut dyn $crate::Visitor) {
                $crate::DynObject::visit_dyn(self, visitor);
            }

            #[inline]
            fn visit_mut(&mut self, visitor: &mut dyn $crate::VisitorMut) {
                $crate::DynObject::visit_dyn_mut(self, visitor);
            }

            fn parts() -> impl $crate::derive_support::Parts {
                $crate::derive_support::AnyType
            }
        }

        impl $crate::Referent for $object {}

        $($(
            impl $crate::Implements<$object> for $implementor {
                #[inline]
                fn as_dyn(&self) -> &$crate::derive_support::Static<$object> {
                    self
                }

                #[inline]
                fn as_dyn_mut(&mut self) -> &mut $crate::derive_support::Static<$object> {
                    self
                }
            }
        )+)?
    };
}
