//! Whether a type's values change only through a mutable borrow.

use alloc::collections::BTreeSet;
use core::any::TypeId;

use super::parts::{Parts, Role};
use super::{Field, Object};

/// False if a value may hold an atomic or a lock: in the open, in an opaque field, in a trait object or in a
/// type with a hand-written impl. Unlike [`Holds`](super::Holds), it looks inside leaves, and it allocates.
pub(crate) fn is_still<T: Object + ?Sized>() -> bool {
    search::<T>(&mut BTreeSet::new())
}

fn search<T: Object + ?Sized>(met: &mut BTreeSet<TypeId>) -> bool {
    !met.insert(TypeId::of::<T>()) || (!T::FIELDS.iter().any(Field::is_opaque) && search_parts(T::parts, met))
}

fn search_parts<P: Parts>(_: fn() -> P, met: &mut BTreeSet<TypeId>) -> bool {
    match P::ROLE {
        Role::Unknown | Role::TraitObject | Role::Lock => false,
        Role::Plain | Role::Reference(_) => true,
        Role::Composite => {
            search::<P::A>(met) && search::<P::B>(met) && search::<P::C>(met) && search::<P::D>(met)
        }
    }
}
