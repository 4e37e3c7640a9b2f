//! What a typed reference can lead to, and the way to an object that is known only by a trait.

use super::{Others, Store};
use crate::reference::{AnyHandle, Place};
use crate::reflect::Object;
use crate::types::{Storable, TypeInfo};

/// What a reference can lead to: a [`Storable`] type, or a `dyn Trait` that
/// [`dyn_object!`](crate::dyn_object) has named.
///
/// ```
/// use snugheap::{Handle, Heap, Referent};
///
/// fn bytes_of<T: Referent + ?Sized>(heap: &Heap, handle: Handle<T>) -> usize {
///     size_of_val(&heap[handle])
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let name = heap.alloc_str("Tux")?;
/// assert_eq!(bytes_of(&heap, name), 3);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "a reference cannot lead to `{Self}`",
    note = "add `#[derive(Object)]` to a type, or call `snugheap::dyn_object!` for a trait"
)]
#[allow(private_interfaces, reason = "no other crate can name the store, so none can override the methods")]
pub trait Referent: Object {
    /// Another crate can override this, so no access rests on it.
    #[doc(hidden)]
    const INFO: &'static TypeInfo = TypeInfo::of_trait::<Self>();

    #[doc(hidden)]
    #[inline]
    fn in_store(store: &Store, handle: AnyHandle, _: Option<Place>) -> Option<&Self> {
        let found = store.alive(handle, None).filter(|found| !found.is_lent())?;
        let cast = TypeInfo::of_trait::<Self>().cast_from(found.info())?;
        // SAFETY: LIVE puts an object of that type there, and STILL keeps it so while the store is borrowed.
        Some(unsafe { cast.apply(found.site.items.first) })
    }

    #[doc(hidden)]
    #[inline]
    fn in_store_mut(store: &mut Store, handle: AnyHandle, _: Option<Place>) -> Option<&mut Self> {
        store.note_write(handle.slot());
        let found = store.reach_mut(handle, None).ok()?;
        let cast = TypeInfo::of_trait::<Self>().cast_from(found.info())?;
        // SAFETY: as for `in_store`, and the borrow is exclusive.
        Some(unsafe { cast.apply_mut(found.site.items.first) })
    }

    #[doc(hidden)]
    #[inline]
    fn among<'others>(
        others: &'others Others<'_>,
        handle: AnyHandle,
        _: Option<Place>,
    ) -> Option<&'others Self> {
        let (items, info) = others.any_items(handle)?;
        // SAFETY: the object is of that type, and may be read while the others are borrowed.
        Some(unsafe { TypeInfo::of_trait::<Self>().cast_from(info)?.apply(items.first) })
    }
}

#[diagnostic::do_not_recommend]
#[allow(private_interfaces, reason = "as for the trait")]
impl<T: Storable + ?Sized> Referent for T {
    const INFO: &'static TypeInfo = TypeInfo::of::<T>();

    #[inline(always)]
    fn in_store(store: &Store, handle: AnyHandle, hint: Option<Place>) -> Option<&T> {
        store.get(handle, hint)
    }

    #[inline(always)]
    fn in_store_mut(store: &mut Store, handle: AnyHandle, hint: Option<Place>) -> Option<&mut T> {
        store.get_mut(handle, hint)
    }

    #[inline(always)]
    fn among<'others>(
        others: &'others Others<'_>,
        handle: AnyHandle,
        hint: Option<Place>,
    ) -> Option<&'others T> {
        others.get(handle, hint)
    }
}
