//! `Object` for types that cannot derive it.

/// States that a type holds neither references nor anything that changes behind a shared borrow.
macro_rules! no_parts {
    () => {
        fn parts() -> impl $crate::reflect::parts::Parts {
            $crate::reflect::parts::IsPlain
        }
    };
}

/// Implements `Object` for types that hold no references.
macro_rules! leaves {
    ($($leaf:ty),* $(,)?) => {$(
        impl $crate::reflect::Object for $leaf {
            const LEAF: bool = true;

            no_parts!();
        }
    )*};
}

/// States the types whose values a container holds.
macro_rules! parts {
    ($($part:ty),*) => {
        fn parts() -> impl $crate::reflect::parts::Parts {
            $crate::reflect::parts::Composite::<$($part),*>::PARTS
        }
    };
}

mod collections;
#[cfg(feature = "glam")]
mod glam;
mod leaves;
#[cfg(feature = "std")]
mod locks;
mod references;
mod wrappers;
