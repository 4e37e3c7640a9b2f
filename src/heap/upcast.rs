//! From a reference to a type, to one to a trait of that type.

use crate::reference::{Handle, Strong};
use crate::reflect::Implements;

impl<T> Handle<T> {
    /// The same handle, leading to a trait that the type implements. It costs nothing, and
    /// [`Heap::downcast`](crate::Heap::downcast) goes back. See [`dyn_object!`](crate::dyn_object) for an example.
    #[inline]
    pub fn upcast<D: ?Sized>(self) -> Handle<D>
    where
        T: Implements<D>,
    {
        self.any().typed()
    }
}

impl<T> Strong<T> {
    /// The same owner, leading to a trait that the type implements. It costs nothing.
    ///
    /// ```
    /// trait Sound: snugheap::DynObject + std::fmt::Debug {}
    /// impl Sound for [i16; 2] {}
    /// snugheap::dyn_object!(dyn Sound: [i16; 2]);
    ///
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let click = heap.alloc_shared([9_i16, 0])?.upcast::<dyn Sound>();
    /// assert_eq!(format!("{:?}", &heap[&click]), "[9, 0]");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn upcast<D: ?Sized>(self) -> Strong<D>
    where
        T: Implements<D>,
    {
        self.typed()
    }
}
