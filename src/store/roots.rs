//! The program's side of a walk.

use core::cell::RefCell;
use core::ptr::NonNull;

use super::{Referent, Store};
use crate::reference::AnyHandle;
use crate::reflect::{Object, Visitor};

/// A walk, as [`Roots`] sees it.
///
/// # Safety
/// If it lends a store, no object of that moves, changes or dies while the follower is borrowed.
pub(crate) unsafe trait RootFollower {
    fn follow(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor));

    /// Only a collection can say no.
    fn has_reached(&mut self, _: AnyHandle) -> bool {
        true
    }

    fn lend_store(&mut self) -> Option<&Store>;
}

/// Where a program names the values that [`collect`](crate::Heap::collect),
/// [`collect_step`](crate::Heap::collect_step) or [`compact_in_order`](crate::Heap::compact_in_order) starts from.
///
/// ```
/// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
/// let (global, stack) = (heap.alloc(1_u8)?, vec![heap.alloc(2_u8)?]);
/// let collection = heap.collect(|roots| {
///     roots.add(&global);
///     roots.add(&stack);
/// });
/// assert_eq!(collection.freed_objects, 0);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Roots<'walk>(RefCell<&'walk mut dyn RootFollower>);

impl<'walk> Roots<'walk> {
    pub(crate) fn new(follower: &'walk mut dyn RootFollower) -> Self {
        Self(RefCell::new(follower))
    }

    /// Follows every reference in `value`: a handle, a slice, or any other [`Object`].
    ///
    /// It waits for any lock in `value`, so do not hold one.
    ///
    /// It costs a visit of `value` and of each object that is newly reached. See [`Roots`] for an example.
    pub fn add<T: Object + ?Sized>(&mut self, value: &T) {
        self.0.get_mut().follow(&mut |visitor| value.visit(visitor));
    }

    pub(crate) fn has_reached(&self, handle: AnyHandle) -> bool {
        self.0.borrow_mut().has_reached(handle)
    }

    pub(crate) fn object<T: Referent + ?Sized>(&self, handle: AnyHandle) -> Option<&'walk T> {
        let object = NonNull::from(T::in_store(self.0.borrow_mut().lend_store()?, handle, None)?);
        // SAFETY: the object lies in the arena, and the follower promises to leave it alone.
        Some(unsafe { object.as_ref() })
    }
}
