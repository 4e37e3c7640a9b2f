//! The `Object` trait.

use super::acyclic::Identity;
use super::parts::{Parts, Unknown};
use super::{Cast, Field, Visitor, VisitorMut};

/// A type that can live in a heap: it can list the references that its values hold.
///
/// Derive it wherever you can; [the macro](macro@crate::Object) lists its attributes.
///
/// ```
/// use snugheap::{Handle, Holds, Object};
///
/// #[derive(Object)]
/// struct Enemy {
///     health: u32,
///     target: Option<Handle<Enemy>>,
/// }
///
/// assert_eq!(Enemy::FIELDS[1].name(), "target");
/// assert!(Holds::of::<Enemy>().references());
/// ```
///
/// # Implementing it by hand
///
/// An impl must say what its type refers to. A type without references needs one line:
///
/// ```
/// # use snugheap::{Holds, Object};
/// struct Texture(u64);
///
/// impl Object for Texture {
///     const LEAF: bool = true;
/// }
///
/// assert!(!Holds::of::<Vec<Texture>>().references());
/// ```
///
/// Without that line the type is taken to hold references of every kind, and must show them in
/// [`visit`](Self::visit). With neither, a program that stores the type does not build, since the collector
/// would free what it refers to:
///
/// ```compile_fail,E0080
/// struct Squad(snugheap::Handle<u32>);
///
/// impl snugheap::Object for Squad {}
///
/// snugheap::Heap::new(1 << 20)?.alloc(Squad(Default::default()))?;
/// # Ok::<(), snugheap::Error>(())
/// ```
///
/// The trait is safe. A wrong impl can leak an object, let the collector free one whose handles then go
/// stale, or leave a link slow. It cannot corrupt memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Object`",
    label = "the heap cannot tell which references this holds",
    note = "add `#[derive(Object)]` to the type, or `#[object(opaque)]` to a field that holds no references"
)]
pub trait Object: Send + Sync + 'static {
    /// The fields in the order of their declaration; for an enum, those of every variant. Empty unless the
    /// impl is derived.
    ///
    /// ```
    /// # use snugheap::Object;
    /// #[derive(Object)]
    /// struct Point(f32, f32);
    ///
    /// assert_eq!(Point::FIELDS.len(), 2);
    /// ```
    const FIELDS: &'static [Field] = &[];

    /// Promises that no value holds a reference, so that a collection of them is skipped without a loop.
    ///
    /// `false` promises nothing. `Box`, `Vec` and the other collections always say `false`, since a
    /// constant cannot depend on itself through a recursive type; [`Holds`](crate::Holds) looks inside them.
    ///
    /// ```
    /// # use snugheap::{AnyHandle, Object};
    /// assert!(<[(f32, String); 4096]>::LEAF);
    /// assert!(!<Option<AnyHandle>>::LEAF);
    /// ```
    const LEAF: bool = false;

    /// A hand-written impl sets this to `false` to promise that its references never change behind `&self`,
    /// as they could in a lock or an atomic. The derive works that out by itself.
    ///
    /// The last marking step of [`collect_step`](crate::Heap::collect_step) looks again at every object in which
    /// they may. See [`ShortHandle`](crate::ShortHandle) for an example.
    const CHANGES_WHILE_SHARED: bool = true;

    /// Shows `visitor` each reference that this value holds, in field order, without following any.
    ///
    /// The cost is linear in the parts that are not [leaves](Self::LEAF). See [`Visitor`] for an example.
    #[inline]
    fn visit(&self, visitor: &mut dyn Visitor) {
        const {
            assert!(
                Self::LEAF,
                "this `impl Object` says nothing about its references: derive it, write `visit`, or set `const LEAF: bool = true` if it holds none"
            );
        }
        let _ = visitor;
    }

    /// Hands `visitor` each link that this value holds, except those in the keys of maps and sets.
    ///
    /// It costs what [`visit`](Self::visit) does. A link that is left out still works once its target has
    /// moved, but is then no faster than a handle. To be in a snapshot or a save, a value must also pass the call
    /// on to each [`Strong`](crate::Strong) that it holds. See [`VisitorMut`] for an example.
    #[inline]
    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        let _ = visitor;
    }

    /// Tells derived types apart at compile time, where `TypeId`s cannot be compared.
    #[doc(hidden)]
    const IDENTITY: Option<Identity> = None;

    /// For a type, the ways to its traits; for a trait, the ways from the types that it lists.
    #[doc(hidden)]
    const CASTS: &'static [Cast] = &[];

    /// Only the returned type matters: it acts as an associated type that has a default.
    #[doc(hidden)]
    fn parts() -> impl Parts {
        Unknown
    }
}
