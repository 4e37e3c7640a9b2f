//! `Object` for standard types that hold a fixed number of values.

use alloc::boxed::Box;
use core::cmp::Reverse;
use core::mem::ManuallyDrop;
use core::num::{Saturating, Wrapping};
use core::ops::{Bound, Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use crate::reflect::parts::Composite;
use crate::reflect::{Object, Visitor, VisitorMut};

/// Implements `Object` for a type that holds its parameters inline, as an arm for each variant binds them.
macro_rules! inline {
    ($type:ty, <$($part:ident),+>, $($pattern:pat => [$($value:ident),*]),+) => {
        impl<$($part: Object),+> Object for $type {
            const LEAF: bool = $($part::LEAF)&&+;

            #[inline]
            fn visit(&self, visitor: &mut dyn Visitor) {
                match self {
                    $($pattern => { $($value.visit(visitor);)* })+
                }
            }

            #[inline]
            fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
                match self {
                    $($pattern => { $($value.visit_mut(visitor);)* })+
                }
            }

            parts!(nested!($($part)+));
        }
    };
}

/// One type that stands for any number of parts.
macro_rules! nested {
    ($only:ident) => { $only };
    ($a:ident $b:ident $c:ident $($rest:ident)+) => { Composite<$a, $b, $c, nested!($($rest)+)> };
    ($($part:ident)+) => { Composite<$($part),+> };
}

inline!(Option<T>, <T>, Some(value) => [value], None => []);
inline!(Result<T, E>, <T, E>, Ok(value) => [value], Err(error) => [error]);
inline!(Bound<T>, <T>, Bound::Included(end) | Bound::Excluded(end) => [end], Bound::Unbounded => []);
inline!(Range<T>, <T>, Range { start, end } => [start, end]);
inline!(RangeFrom<T>, <T>, RangeFrom { start } => [start]);
inline!(RangeTo<T>, <T>, RangeTo { end } => [end]);
inline!(RangeToInclusive<T>, <T>, RangeToInclusive { end } => [end]);
inline!(Reverse<T>, <T>, Reverse(value) => [value]);
inline!(Wrapping<T>, <T>, Wrapping(value) => [value]);
inline!(Saturating<T>, <T>, Saturating(value) => [value]);

/// Implements `Object` for a tuple of these parts, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $value:ident $($part:ident $rest:ident)*) => {
        inline!(($first, $($part),*), <$first $(, $part)*>, ($value, $($rest),*) => [$value $(, $rest)*]);
        tuples!($($part $rest)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);

/// Its ends cannot be borrowed mutably, so links in them are not fixed up.
impl<T: Object> Object for RangeInclusive<T> {
    const LEAF: bool = T::LEAF;

    fn visit(&self, visitor: &mut dyn Visitor) {
        self.start().visit(visitor);
        self.end().visit(visitor);
    }

    parts!(T);
}

/// Implements `Object` for a type that dereferences to its only part.
macro_rules! dereferences {
    ([$($generics:tt)*] $type:ty, $target:ty, leaf: $leaf:expr) => {
        impl<$($generics)*> Object for $type {
            const LEAF: bool = $leaf;

            #[inline]
            fn visit(&self, visitor: &mut dyn Visitor) {
                <$target>::visit(self, visitor);
            }

            #[inline]
            fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
                <$target>::visit_mut(self, visitor);
            }

            parts!($target);
        }
    };
}

dereferences!([T: Object + ?Sized] Box<T>, T, leaf: false);
dereferences!([T: Object + ?Sized] ManuallyDrop<T>, T, leaf: T::LEAF);
