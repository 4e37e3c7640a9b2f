//! Frees objects by hand: one at a time, by group, or all.

use super::{AnyReference, Heap};
use crate::error::{AllocError, Error};
use crate::reference::{Handle, Reference};
use crate::reflect::Object;

/// A label for objects that are freed together, such as those of one level. New heaps use `Group(0)`.
///
/// ```
/// use snugheap::{Group, Heap};
///
/// let mut heap = Heap::new(1 << 20)?;
/// let player = heap.alloc(0_u32)?;
/// heap.set_group(Group(3));
/// let enemy = heap.alloc(1_u32)?;
/// assert_eq!(heap.free_group(Group(3)), 1);
/// assert!(heap.contains(player) && !heap.contains(enemy));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Group(pub u16);

impl Object for Group {
    const LEAF: bool = true;
}

impl Heap {
    /// Drops the object. Every handle and link to it goes stale.
    ///
    /// # Errors
    /// If the reference is stale or foreign, or the object is counted or leased.
    ///
    /// # Panics
    /// If the object's `Drop` does. The object is freed even then.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let spark = heap.alloc(1_u32)?;
    /// heap.free(spark)?;
    /// assert_eq!(heap.get(spark), None);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn free<R: AnyReference>(&mut self, reference: R) -> Result<(), Error> {
        self.store.free(reference.any(), R::TYPE)
    }

    /// Moves the object out of the heap. Every handle and link to it goes stale.
    ///
    /// # Errors
    /// As for [`free`](Self::free).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let name = heap.alloc(String::from("Tux"))?;
    /// assert_eq!(heap.take(name)?, "Tux");
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn take<T: Object>(&mut self, reference: impl Reference<Target = T>) -> Result<T, Error> {
        self.store.take(reference.to_link().0.into())
    }

    /// Frees every object, counted ones too, in time that follows their number.
    ///
    /// Every handle, link and `Strong` goes stale. A leased object is dropped by the first
    /// [`reclaim`](Self::reclaim) after its lease and any owners are gone.
    ///
    /// # Panics
    /// If an object's `Drop` does. That object is freed, and the later ones stay.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let spark = heap.alloc(1_u32)?;
    /// heap.clear();
    /// assert!(!heap.contains(spark));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn clear(&mut self) {
        self.store.clear();
    }

    /// Puts the objects that are allocated from now on in `group`. Returns the group that was set before.
    ///
    /// ```
    /// use snugheap::{Group, Heap};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// assert_eq!(heap.set_group(Group(3)), Group(0));
    /// assert_eq!(heap.group(), Group(3));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn set_group(&mut self, group: Group) -> Group {
        let previous = self.group();
        self.store.set_group(group.0);
        previous
    }

    /// The group that new objects join. See [`set_group`](Self::set_group).
    #[inline]
    pub fn group(&self) -> Group {
        Group(self.store.group())
    }

    /// As [`alloc`](Self::alloc), in `group` whatever the current one is.
    ///
    /// # Errors
    /// As for `alloc`. See [`limit_group`](Self::limit_group) for an example.
    #[inline]
    pub fn alloc_in<T: Object>(&mut self, group: Group, value: T) -> Result<Handle<T>, AllocError<T>> {
        /// Sets the group back, also if making room runs a `Drop` that panics.
        struct InGroup<'heap> {
            heap: &'heap mut Heap,
            before: Group,
        }

        impl Drop for InGroup<'_> {
            #[inline]
            fn drop(&mut self) {
                self.heap.set_group(self.before);
            }
        }

        let before = self.set_group(group);
        let guard = InGroup { heap: self, before };
        guard.heap.alloc(value)
    }

    /// Caps what the objects of `group` occupy: their slots, bodies and spare capacity, and 4 B each.
    ///
    /// An allocation, growth, `replace` or `regroup` that would pass the cap fails with
    /// [`Error::GroupFull`]. A group that is past it already keeps its objects. `usize::MAX` lifts the cap.
    ///
    /// The first cap of a group takes a pass over the handle table. Its objects then take the slower ways in
    /// and out of the heap, and so do others of their type that share a pool with them.
    ///
    /// # Errors
    /// If the heap has no room for the record of the cap.
    ///
    /// ```
    /// use snugheap::{Error, Group, Heap};
    ///
    /// const SPARKS: Group = Group(7);
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// heap.limit_group(SPARKS, 1600)?;
    /// let sparks = (0..1000).map_while(|_| heap.alloc_in(SPARKS, [0.0_f32; 3]).ok()).count();
    /// assert_eq!((sparks, heap.group_bytes(SPARKS)), (100, Some(1600)));
    /// assert!(matches!(heap.alloc_in(SPARKS, 0_u8).unwrap_err().error(), Error::GroupFull { group: 7, .. }));
    /// assert!(heap.alloc(0_u8).is_ok());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn limit_group(&mut self, group: Group, bytes: usize) -> Result<(), Error> {
        self.store.limit_group(group.0, Some(bytes).filter(|&bytes| bytes != usize::MAX), &mut self.room)
    }

    /// What a group occupies, or `None` if it has no [cap](Self::limit_group). It reads one counter, which it
    /// finds among the caps in at most 17 steps.
    #[inline]
    pub fn group_bytes(&self, group: Group) -> Option<usize> {
        self.store.group_bytes(group.0)
    }

    /// Moves an object to another group, so that it can outlive its level.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the group is at its cap, or the heap is full: a pool whose objects
    /// are in different groups needs two more bytes for each.
    ///
    /// ```
    /// use snugheap::{Group, Heap};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let sword = heap.alloc(1_u32)?;
    /// heap.regroup(sword, Group(9))?;
    /// assert_eq!(heap.group_of(sword), Some(Group(9)));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn regroup<R: AnyReference>(&mut self, reference: R, group: Group) -> Result<(), Error> {
        self.store.regroup(reference.any(), R::TYPE, group.0, &mut self.room)
    }

    /// The group of a live object. See [`regroup`](Self::regroup).
    pub fn group_of(&self, reference: impl AnyReference) -> Option<Group> {
        Some(Group(self.alive(reference)?.group()))
    }

    /// Frees the manual and managed objects of `group`, and then [reclaims](Self::reclaim). It looks at
    /// every row of 64 slots, and frees plain objects a row at a time. Returns how many objects went in all.
    ///
    /// A counted object stays for as long as it has an owner, whatever its group. A leased one goes stale
    /// now, and is dropped by the first `reclaim` after its lease. See [`Group`] for an example.
    ///
    /// # Panics
    /// As for [`clear`](Self::clear).
    pub fn free_group(&mut self, group: Group) -> usize {
        self.store.release_group(group.0) + self.store.reclaim()
    }
}
