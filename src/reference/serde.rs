//! Every kind of reference is serialized as the `u64` of [`AnyHandle::to_bits`], so one can be read as another.

use serde::de::{Error, Unexpected};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{AnyHandle, Handle, Link, ShortHandle, Strong, Weak};

impl Serialize for AnyHandle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.to_bits())
    }
}

impl<'de> Deserialize<'de> for AnyHandle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bits = u64::deserialize(deserializer)?;
        Self::from_bits(bits)
            .ok_or_else(|| Error::invalid_value(Unexpected::Unsigned(bits), &"a handle, which is odd"))
    }
}

/// A short handle has bits of its own.
impl Serialize for ShortHandle {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.to_bits())
    }
}

impl<'de> Deserialize<'de> for ShortHandle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bits = u64::deserialize(deserializer)?;
        Self::from_bits(bits).ok_or_else(|| Error::invalid_value(Unexpected::Unsigned(bits), &"48 bits"))
    }
}

macro_rules! as_handles {
    ($($reference:ident from $make:expr),*) => {$(
        impl<T: ?Sized> Serialize for $reference<T> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                AnyHandle::from(super::Reference::to_link(self).0).serialize(serializer)
            }
        }

        impl<'de, T: ?Sized> Deserialize<'de> for $reference<T> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                AnyHandle::deserialize(deserializer).map(AnyHandle::typed).map($make)
            }
        }
    )*};
}

as_handles!(Handle from Handle::from, Link from Link::from, Weak from Weak::from, Strong from Strong::unbound);
