//! The compile-time search behind `#[object(acyclic)]`.
//!
//! The compiler instantiates a `const fn` only when it runs, so a generic one can walk a cyclic graph of
//! types, provided it remembers where it has been. Every cycle passes through a derived type, so only those
//! are remembered. Nothing here may read `Object::LEAF`, which is where the derive asserts the result.

use core::marker::PhantomData;

use super::parts::{Parts, Role};
use super::{Object, ReferenceKind};

/// A hash of where a type is defined and of its generic arguments.
///
/// Arguments that a search cannot tell apart, such as `u8` and `String`, hash alike.
#[derive(Clone, Copy)]
pub struct Identity(u64);

impl Identity {
    const BLANK: Self = Self(0x243F_6A88_85A3_08D3);

    /// The identity of the definition that `site` describes.
    pub const fn at(site: &str) -> Self {
        let (mut identity, mut bytes) = (Self::BLANK, site.as_bytes());
        while let [byte, rest @ ..] = bytes {
            (identity, bytes) = (identity.with_value(*byte as u64), rest);
        }
        identity
    }

    /// Adds a type argument.
    pub const fn with_type(self, argument: Self) -> Self {
        self.with_value(argument.0)
    }

    /// Adds a constant argument.
    pub const fn with_value(self, value: u64) -> Self {
        let mixed = (self.0.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        Self(mixed ^ (mixed >> 32))
    }

    /// The declared identity of a derived type; for any other, a hash of its parts.
    const fn of<T: Object + ?Sized>() -> Self {
        match T::IDENTITY {
            Some(declared) => declared,
            None => Self::of_parts(T::parts),
        }
    }

    const fn of_parts<P: Parts>(_: fn() -> P) -> Self {
        let role = match P::ROLE {
            Role::Composite | Role::Lock => 1,
            Role::Reference(ReferenceKind::Strong) => 2,
            Role::TraitObject => 3,
            Role::Reference(_) | Role::Unknown | Role::Plain => return Self::BLANK,
        };
        Self::BLANK
            .with_value(role)
            .with_type(Self::of::<P::A>())
            .with_type(Self::of::<P::B>())
            .with_type(Self::of::<P::C>())
            .with_type(Self::of::<P::D>())
    }
}

/// `IdentityOf::<T>::VALUE` is the inherent constant where `T` is known to be an `Object`, and that of
/// [`NotAnObject`] elsewhere, so the derive need not know which parameters are objects.
pub struct IdentityOf<T: ?Sized>(PhantomData<T>);

impl<T: Object + ?Sized> IdentityOf<T> {
    /// The identity of `T` as a generic argument.
    pub const VALUE: Identity = Identity::of::<T>();
}

/// The fallback of [`IdentityOf`].
pub trait NotAnObject {
    /// The identity of an argument that no field holds a value of.
    const VALUE: Identity = Identity::BLANK;
}

impl<T: ?Sized> NotAnObject for IdentityOf<T> {}

/// Whether a value of `T` can own another through at least one `Strong`.
pub const fn lies_on_strong_cycle<T: Object + ?Sized>() -> bool {
    let Some(root) = T::IDENTITY else { return false };
    Search { root, met: [0; BUCKETS], count: 0 }.reaches_root(T::IDENTITY, T::parts, false)
}

/// A type is met at most twice, inline and behind a `Strong`; the table stays at most half full.
const BUCKETS: usize = 4 * MAX_TYPES;
const MAX_TYPES: usize = 2048;

struct Search {
    root: Identity,
    /// An open-addressed set in which zero is an empty bucket.
    met: [u64; BUCKETS],
    count: usize,
}

impl Search {
    /// Takes one frame a type, since the compiler allows only `recursion_limit` of them.
    const fn reaches_root<P: Parts>(
        &mut self,
        identity: Option<Identity>,
        _: fn() -> P,
        owned: bool,
    ) -> bool {
        if let Some(identity) = identity {
            if owned && identity.0 == self.root.0 {
                return true;
            }
            if !self.first_meeting(identity.with_value(owned as u64).0 | 1) {
                return false;
            }
        }
        let owned = match P::ROLE {
            Role::Composite | Role::Lock => owned,
            Role::Reference(ReferenceKind::Strong) => true,
            Role::TraitObject => return true,
            Role::Reference(_) | Role::Unknown | Role::Plain => return false,
        };
        self.reaches_root(P::A::IDENTITY, P::A::parts, owned)
            || self.reaches_root(P::B::IDENTITY, P::B::parts, owned)
            || self.reaches_root(P::C::IDENTITY, P::C::parts, owned)
            || self.reaches_root(P::D::IDENTITY, P::D::parts, owned)
    }

    const fn first_meeting(&mut self, key: u64) -> bool {
        let mut bucket = (key >> 32) as usize % BUCKETS;
        while self.met[bucket] != 0 {
            if self.met[bucket] == key {
                return false;
            }
            bucket = (bucket + 1) % BUCKETS;
        }
        assert!(self.count < 2 * MAX_TYPES, "`#[object(acyclic)]` can search at most 2,048 derived types");
        self.met[bucket] = key;
        self.count += 1;
        true
    }
}
