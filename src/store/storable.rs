//! Turns a type into data, so that the store is compiled once.

use core::any::{TypeId, type_name};
use core::mem::needs_drop;
use core::ptr::NonNull;

use super::SizeClass;
use crate::reflect::{Field, Holds, Object, Visitor, VisitorMut};

/// What a heap can hold: a sized [`Object`], a slice of them, or `str`.
///
/// ```
/// use snugheap::{Handle, Heap, Storable};
///
/// fn bytes_of<T: Storable + ?Sized>(heap: &Heap, handle: Handle<T>) -> usize {
///     size_of_val(&heap[handle])
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let name = heap.alloc_str("Tux")?;
/// assert_eq!(bytes_of(&heap, name), 3);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub trait Storable: Object + sealed::Items {}

impl<T: Object + sealed::Items + ?Sized> Storable for T {}

pub(crate) mod sealed {
    use super::{NonNull, Object};

    /// Every object is a run of items; a sized object is a run of one.
    pub trait Items {
        type Item;
        const IS_ARRAY: bool;

        fn from_items(first: NonNull<u8>, len: usize) -> NonNull<Self>;
    }

    impl<T: Object> Items for T {
        type Item = T;
        const IS_ARRAY: bool = false;

        #[inline]
        fn from_items(first: NonNull<u8>, _: usize) -> NonNull<T> {
            first.cast()
        }
    }

    impl<T: Object> Items for [T] {
        type Item = T;
        const IS_ARRAY: bool = true;

        #[inline]
        fn from_items(first: NonNull<u8>, len: usize) -> NonNull<[T]> {
            NonNull::slice_from_raw_parts(first.cast(), len)
        }
    }

    impl Items for str {
        type Item = u8;
        const IS_ARRAY: bool = true;

        #[inline]
        fn from_items(first: NonNull<u8>, len: usize) -> NonNull<str> {
            // SAFETY: the cast keeps the address, which is not null.
            unsafe { NonNull::new_unchecked(<[u8]>::from_items(first, len).as_ptr() as *mut str) }
        }
    }
}

/// Where an object's items are, and how many. Good until the object moves, changes length or dies.
#[derive(Clone, Copy)]
pub(crate) struct Body {
    pub(crate) first: NonNull<u8>,
    pub(crate) len: usize,
}

impl Body {
    #[inline]
    pub(crate) fn typed<T: Storable + ?Sized>(self) -> NonNull<T> {
        T::from_items(self.first, self.len)
    }
}

/// A stored type. Each `unsafe fn` needs initialised items of it that nobody else is using.
pub struct TypeInfo {
    pub(crate) id: TypeId,
    pub(crate) name: fn() -> &'static str,
    pub(crate) item_bytes: usize,
    pub(crate) align: usize,
    pub(crate) is_array: bool,
    pub(crate) fields: &'static [Field],
    pub(super) holds: fn() -> Holds,
    pub(super) drop: Option<unsafe fn(Body)>,
    pub(super) visit: unsafe fn(Body, &mut dyn Visitor),
    pub(super) visit_mut: unsafe fn(Body, &mut dyn VisitorMut),
}

impl TypeInfo {
    #[inline(always)]
    pub(crate) unsafe fn drop(&self, body: Body) {
        if let Some(drop) = self.drop {
            // SAFETY: the caller passes items of this type that nobody else is using.
            unsafe { drop(body) }
        }
    }

    /// The class that an object of a sized type is nearly always in.
    #[inline(always)]
    pub(super) fn fixed_class(&self) -> Option<SizeClass> {
        if self.is_array { None } else { SizeClass::of(self.item_bytes, self.align) }
    }

    #[inline]
    pub(crate) const fn of<T: Storable + ?Sized>() -> &'static Self {
        &const {
            Self {
                id: TypeId::of::<T>(),
                name: type_name::<T>,
                item_bytes: size_of::<T::Item>(),
                align: align_of::<T::Item>(),
                is_array: T::IS_ARRAY,
                fields: T::FIELDS,
                holds: Holds::of::<T>,
                drop: if needs_drop::<T>() { Some(drop_items::<T>) } else { None },
                visit: visit_items::<T>,
                visit_mut: visit_items_mut::<T>,
            }
        }
    }
}

unsafe fn drop_items<T: Storable + ?Sized>(body: Body) {
    // SAFETY: the caller passes items of `T` that nobody else is using.
    unsafe { body.typed::<T>().drop_in_place() }
}

unsafe fn visit_items<T: Storable + ?Sized>(body: Body, visitor: &mut dyn Visitor) {
    // SAFETY: as for `drop_items`.
    unsafe { body.typed::<T>().as_ref() }.visit(visitor);
}

unsafe fn visit_items_mut<T: Storable + ?Sized>(body: Body, visitor: &mut dyn VisitorMut) {
    // SAFETY: as for `drop_items`.
    unsafe { body.typed::<T>().as_mut() }.visit_mut(visitor);
}
