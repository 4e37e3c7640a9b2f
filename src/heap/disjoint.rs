//! Mutable access to several objects at once.

use super::Heap;
use super::reach::sealed::Untyped;
use crate::reference::{AnyHandle, Reference};
use crate::store::Referent;

/// Several references: a tuple of up to eight, of any types, or an array.
///
/// See [`Heap::get_disjoint_mut`] for an example.
pub trait Disjoint: sealed::Sealed {
    /// A `&mut` for each reference, in the same shape.
    type Objects<'heap>;

    #[doc(hidden)]
    fn reach_all(self, heap: &mut Heap) -> Option<Self::Objects<'_>>;
}

mod sealed {
    pub trait Sealed {}
}

impl Heap {
    /// All the objects, or `None` if [`get_mut`](Self::get_mut) refuses one or two are the same.
    ///
    /// It costs an access for each reference, and a comparison of each pair or, for many, a sort.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (gold, log) = (heap.alloc(10_u32)?, heap.alloc(vec![0_u32; 0])?);
    /// let (coins, entries) = heap.get_disjoint_mut((gold, log)).unwrap();
    /// entries.push(std::mem::take(coins));
    /// assert!(heap.get_disjoint_mut([gold, gold]).is_none());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn get_disjoint_mut<D: Disjoint>(&mut self, references: D) -> Option<D::Objects<'_>> {
        references.reach_all(self)
    }
}

/// Up to here, comparing every pair is faster than sorting.
const FEW: usize = 16;

/// Live handles that differ name different objects, which do not overlap.
#[inline]
fn are_distinct<const N: usize>(mut handles: [AnyHandle; N]) -> bool {
    if N <= FEW {
        return (1..N).all(|later| !handles[..later].contains(&handles[later]));
    }
    handles.sort_unstable();
    handles.is_sorted_by(|first, second| first < second)
}

impl<R: Reference<Target: Referent>, const N: usize> sealed::Sealed for [R; N] {}

impl<R: Reference<Target: Referent>, const N: usize> Disjoint for [R; N] {
    type Objects<'heap> = [&'heap mut R::Target; N];

    #[inline]
    fn reach_all(self, heap: &mut Heap) -> Option<Self::Objects<'_>> {
        let objects = self.map(|reference| heap.object_mut(reference));
        (objects.iter().all(Option::is_some) && are_distinct(self.map(Untyped::any)))
            // SAFETY: as for `get_mut`, and the objects are distinct.
            .then(|| objects.map(|object| unsafe { object.expect("all were found").as_mut() }))
    }
}

macro_rules! tuples {
    ($(($($R:ident $field:tt),+))*) => {$(
        impl<$($R: Reference<Target: Referent>),+> sealed::Sealed for ($($R,)+) {}

        impl<$($R: Reference<Target: Referent>),+> Disjoint for ($($R,)+) {
            type Objects<'heap> = ($(&'heap mut $R::Target,)+);

            #[inline]
            fn reach_all(self, heap: &mut Heap) -> Option<Self::Objects<'_>> {
                let mut objects = ($(heap.object_mut(self.$field)?,)+);
                // SAFETY: as for `get_mut`, and the objects are distinct.
                are_distinct([$(self.$field.any()),+]).then(|| unsafe { ($(objects.$field.as_mut(),)+) })
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
