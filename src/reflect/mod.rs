//! What the heap knows about a type: its fields, and the references that its values hold.
//!
//! Nothing here is unsafe to implement, so no invariant of the heap may rest on an answer given here.

mod acyclic;
mod field;
mod holds;
mod impls;
mod object;
mod parts;
mod stillness;
mod traits;
mod visitor;

pub use field::Field;
pub use holds::Holds;
pub use object::Object;
pub(crate) use stillness::is_still;
pub(crate) use traits::Cast;
pub use traits::{DynObject, Implements};
pub use visitor::{ReferenceKind, Visitor, VisitorMut};

/// What the code written by `#[derive(Object)]` calls. Not part of the stable interface.
#[doc(hidden)]
pub mod derive_support {
    pub use super::acyclic::{Identity, IdentityOf, NotAnObject, lies_on_strong_cycle};
    pub use super::field::{PackedField, copy_packed, field};
    pub use super::parts::{AnyType, Composite, Part, Parts};
    pub use super::traits::{Cast, Static};
    pub use memoffset::offset_of;
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/objects.md")]
struct Manual;

#[cfg(test)]
mod tests {
    use crate::{Holds, Link, Object};

    #[test]
    fn the_derive_works_inside_this_crate() {
        #[derive(Object)]
        struct Node(Option<Link<Node>>);

        assert!(Holds::of::<Node>().links());
    }
}
