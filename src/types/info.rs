//! Turns a type into data, so that the store is compiled once.

use core::any::{TypeId, type_name};
use core::mem::needs_drop;
use core::ops::Range;
use core::ptr::NonNull;

use crate::reflect::{Cast, Field, Holds, Object, Visitor, VisitorMut};

/// What a heap can hold: a sized [`Object`], a slice of them, `str`, or a [`Map`](crate::Map).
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
pub trait Storable: Object + sealed::Layout {}

impl<T: Object + sealed::Layout + ?Sized> Storable for T {}

pub(crate) mod sealed {
    use super::{NonNull, Object, needs_drop};

    /// Every object is a run of items; a sized object is a run of one.
    pub trait Layout {
        type Item;
        const IS_ARRAY: bool;
        const NEEDS_DROP: bool = needs_drop::<Self>();

        fn from_items(first: NonNull<u8>, len: usize) -> NonNull<Self>;
    }

    impl<T: Object> Layout for T {
        type Item = T;
        const IS_ARRAY: bool = false;

        #[inline]
        fn from_items(first: NonNull<u8>, _: usize) -> NonNull<T> {
            first.cast()
        }
    }

    impl<T: Object> Layout for [T] {
        type Item = T;
        const IS_ARRAY: bool = true;

        #[inline]
        fn from_items(first: NonNull<u8>, len: usize) -> NonNull<[T]> {
            NonNull::slice_from_raw_parts(first.cast(), len)
        }
    }

    impl Layout for str {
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
pub(crate) struct Items {
    pub(crate) first: NonNull<u8>,
    pub(crate) len: usize,
}

impl Items {
    #[inline(always)]
    pub(crate) fn typed<T: Storable + ?Sized>(self) -> NonNull<T> {
        T::from_items(self.first, self.len)
    }

    /// Those of the items, of `item_bytes` each, that lie in `range`.
    pub(crate) fn part(self, range: Range<usize>, item_bytes: usize) -> Self {
        let (start, end) = (range.start.min(self.len), range.end.min(self.len));
        let first = self.first.map_addr(|address| address.saturating_add(start * item_bytes));
        Self { first, len: end.saturating_sub(start) }
    }
}

/// A stored type, or a trait that stands for some. Each `unsafe fn` needs initialised items of it that nobody else is using.
pub struct TypeInfo {
    pub(crate) id: TypeId,
    pub(crate) name: fn() -> &'static str,
    pub(crate) item_bytes: usize,
    pub(crate) align: usize,
    pub(crate) is_array: bool,
    pub(crate) fields: &'static [Field],
    pub(super) holds: fn() -> Holds,
    is_trait: bool,
    casts: &'static [Cast],
    drop: Option<unsafe fn(Items)>,
    visit: unsafe fn(Items, &mut dyn Visitor),
    visit_mut: unsafe fn(Items, &mut dyn VisitorMut),
}

impl TypeInfo {
    #[inline(always)]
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
                is_trait: false,
                casts: T::CASTS,
                drop: if T::NEEDS_DROP { Some(drop_items::<T>) } else { None },
                visit: visit_items::<T>,
                visit_mut: visit_items_mut::<T>,
            }
        }
    }

    /// What a reference to `D` expects. No object has this type, so it has no items to drop or visit.
    #[inline(always)]
    pub(crate) const fn of_trait<D: Object + ?Sized>() -> &'static Self {
        &const {
            Self {
                id: TypeId::of::<D>(),
                name: type_name::<D>,
                is_trait: true,
                casts: D::CASTS,
                ..*Self::of::<()>()
            }
        }
    }

    /// Whether a reference that expects this type may lead to an object of the type `found`.
    #[inline(always)]
    pub(crate) fn admits(&self, found: &Self) -> bool {
        self.id == found.id || self.is_trait && self.cast_from(found).is_some()
    }

    /// The way from a stored type to this trait, which either of the two may have listed.
    #[inline]
    pub(crate) fn cast_from(&self, found: &Self) -> Option<&'static Cast> {
        let search = |casts: &'static [Cast]| casts.iter().find(|cast| cast.leads(found.id, self.id));
        search(found.casts).or_else(|| search(self.casts))
    }

    /// How many items fit in `bytes`, or `None` if they take none.
    #[inline(always)]
    pub(crate) fn items_in(&self, bytes: usize) -> Option<usize> {
        // The usual sizes spare a division where the type is not a constant.
        match self.item_bytes.is_power_of_two() {
            true => Some(bytes >> self.item_bytes.trailing_zeros()),
            false => bytes.checked_div(self.item_bytes),
        }
    }

    #[inline(always)]
    pub(crate) fn needs_drop(&self) -> bool {
        self.drop.is_some()
    }

    #[inline(always)]
    pub(crate) unsafe fn drop(&self, items: Items) {
        if let Some(drop) = self.drop {
            // SAFETY: the caller's promise.
            unsafe { drop(items) }
        }
    }

    /// Others may read the items meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn visit(&self, items: Items, visitor: &mut dyn Visitor) {
        // SAFETY: the caller's promise.
        unsafe { (self.visit)(items, visitor) }
    }

    #[inline(always)]
    pub(crate) unsafe fn visit_mut(&self, items: Items, visitor: &mut dyn VisitorMut) {
        // SAFETY: the caller's promise.
        unsafe { (self.visit_mut)(items, visitor) }
    }
}

unsafe fn drop_items<T: Storable + ?Sized>(items: Items) {
    // SAFETY: the caller passes items of `T` that nobody else is using.
    unsafe { items.typed::<T>().drop_in_place() }
}

unsafe fn visit_items<T: Storable + ?Sized>(items: Items, visitor: &mut dyn Visitor) {
    // SAFETY: as for `drop_items`.
    unsafe { items.typed::<T>().as_ref() }.visit(visitor);
}

unsafe fn visit_items_mut<T: Storable + ?Sized>(items: Items, visitor: &mut dyn VisitorMut) {
    // SAFETY: as for `drop_items`.
    unsafe { items.typed::<T>().as_mut() }.visit_mut(visitor);
}
