//! The graph of types, written as types, so that it can be searched both at run time and at compile time.
//!
//! Constants could not hold this graph, because recursive types make it cyclic.

use core::marker::PhantomData;

use super::{Object, ReferenceKind};

/// What a type is to a search of the graph.
#[derive(Clone, Copy)]
pub enum Role {
    /// An atomic, or a hand-written impl: there is nothing more to see.
    Unknown,
    /// A standard leaf that changes only through a mutable borrow.
    Plain,
    /// A trait object, which may be of any type at all.
    TraitObject,
    /// Values hold values of the part types, inline or in memory of their own.
    Composite,
    /// Values hold a value of the first part, which can change behind a shared borrow.
    Lock,
    /// A reference. The first part of a `Strong` is the type that it owns.
    Reference(ReferenceKind),
}

/// A type's edges in the graph. Unused edges lead to `()`; more than four nest in a [`Composite`].
#[allow(missing_docs)]
pub trait Parts {
    const ROLE: Role;
    type A: Object + ?Sized;
    type B: Object + ?Sized;
    type C: Object + ?Sized;
    type D: Object + ?Sized;
}

/// Implements [`Parts`] for a marker with at most one edge.
macro_rules! marker_parts {
    ([$($generics:tt)*] $marker:ty, $role:expr, $part:ty) => {
        impl<$($generics)*> Parts for $marker {
            const ROLE: Role = $role;
            type A = $part;
            type B = ();
            type C = ();
            type D = ();
        }
    };
}

/// The parts of a trait object.
pub struct AnyType;
pub(super) struct Unknown;
pub(super) struct IsPlain;
pub(super) struct IsHandle;
pub(super) struct IsLink;
pub(super) struct IsWeak;
pub(super) struct Owns<T: ?Sized>(pub(super) PhantomData<T>);
#[cfg(feature = "std")]
pub(super) struct Locks<T: ?Sized>(pub(super) PhantomData<T>);

#[cfg(feature = "std")]
marker_parts!([T: Object + ?Sized] Locks<T>, Role::Lock, T);
marker_parts!([] AnyType, Role::TraitObject, ());
marker_parts!([] Unknown, Role::Unknown, ());
marker_parts!([] IsPlain, Role::Plain, ());
marker_parts!([] IsHandle, Role::Reference(ReferenceKind::Handle), ());
marker_parts!([] IsLink, Role::Reference(ReferenceKind::Link), ());
marker_parts!([] IsWeak, Role::Reference(ReferenceKind::Weak), ());
marker_parts!([T: Object + ?Sized] Owns<T>, Role::Reference(ReferenceKind::Strong), T);

/// The parts of a struct, enum, tuple or collection.
pub struct Composite<A: ?Sized = (), B: ?Sized = (), C: ?Sized = (), D: ?Sized = ()> {
    first: PhantomData<(PhantomData<A>, PhantomData<B>)>,
    last: PhantomData<(PhantomData<C>, PhantomData<D>)>,
}

impl<A: ?Sized, B: ?Sized, C: ?Sized, D: ?Sized> Composite<A, B, C, D> {
    /// The only value.
    pub const PARTS: Self = Self { first: PhantomData, last: PhantomData };
}

impl<A, B, C, D> Parts for Composite<A, B, C, D>
where
    A: Object + ?Sized,
    B: Object + ?Sized,
    C: Object + ?Sized,
    D: Object + ?Sized,
{
    const ROLE: Role = Role::Composite;
    type A = A;
    type B = B;
    type C = C;
    type D = D;
}

impl<A, B, C, D> Object for Composite<A, B, C, D>
where
    A: Object + ?Sized,
    B: Object + ?Sized,
    C: Object + ?Sized,
    D: Object + ?Sized,
{
    fn parts() -> impl Parts {
        Self::PARTS
    }
}

/// Names a field's type only if it is an `Object`, so that one that is not is reported at the field.
pub trait Part {
    /// The type itself.
    type Checked: Object + ?Sized;
}

impl<T: Object + ?Sized> Part for T {
    type Checked = T;
}
