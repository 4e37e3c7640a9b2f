//! Frees objects by hand: one at a time, by group, or all.

use super::{AnyReference, Heap};
use crate::error::Error;
use crate::hint::cold;
use crate::reference::{AnyHandle, Reference};
use crate::reflect::Object;
use crate::store::{Body, EntryIndex, Flags, Store, TypeInfo};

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
        if let Some(info) = R::TYPE
            // SAFETY: LIVE held until now, and this is the last use of the items.
            && self.store.release_quickly(reference.any(), info, |body| unsafe { info.drop(body) }).is_some()
        {
            return Ok(());
        }
        cold();
        self.free_slowly(reference.any(), R::TYPE)
    }

    #[inline(never)]
    fn free_slowly(&mut self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Result<(), Error> {
        let index = self.reach_uncounted(handle, expected)?;
        self.store.release(index);
        Ok(())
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
        let (handle, info) = (reference.to_link().0.into(), TypeInfo::of::<T>());
        // SAFETY: LIVE puts a `T` there, and the store forgets it.
        let read = |body: Body| unsafe { body.typed::<T>().read() };
        self.store.release_quickly(handle, info, read).map(Ok).unwrap_or_else(|| {
            let index = self.reach_uncounted(handle, Some(info))?;
            let value = read(self.store.body(self.store.table.entry(index)));
            self.store.forget(index);
            Ok(value)
        })
    }

    /// Frees every object, counted ones too, in time that follows the handle table's size.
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
        self.store.evict_where(|_, _| true, |_, _| {});
        self.store.reclaim();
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
    pub fn set_group(&mut self, group: Group) -> Group {
        let previous = self.group();
        self.store.set_group(group.0);
        previous
    }

    /// The group that new objects join. See [`set_group`](Self::set_group).
    pub fn group(&self) -> Group {
        Group(self.store.group())
    }

    /// Moves an object to another group, so that it can outlive its level.
    ///
    /// # Errors
    /// If the reference is stale or foreign.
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
    pub fn regroup(&mut self, reference: impl AnyReference, group: Group) -> Result<(), Error> {
        self.store.regroup(self.find(reference)?, group.0);
        Ok(())
    }

    /// The group of a live object. See [`regroup`](Self::regroup).
    pub fn group_of(&self, reference: impl AnyReference) -> Option<Group> {
        Some(Group(self.store.table.entry(self.alive(reference)?).group()))
    }

    /// Frees the manual and managed objects of `group`, and then [reclaims](Self::reclaim), in time that
    /// follows the handle table's size. Returns how many objects went in all.
    ///
    /// A counted object stays for as long as it has an owner, whatever its group. A leased one goes stale
    /// now, and is dropped by the first `reclaim` after its lease. See [`Group`] for an example.
    ///
    /// # Panics
    /// As for [`clear`](Self::clear).
    pub fn free_group(&mut self, group: Group) -> usize {
        let is_in_group = |store: &Store, live| {
            let entry = store.table.entry(live);
            entry.group() == group.0 && !entry.has(Flags::COUNTED)
        };
        self.store.evict_where(is_in_group, |_, _| {}) + self.store.reclaim()
    }

    /// The entry of an object that the program may free.
    #[inline]
    pub(super) fn reach_uncounted(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
    ) -> Result<EntryIndex, Error> {
        let index = self.store.reach_mut(handle, expected)?;
        if self.store.table.entry(index).has(Flags::COUNTED) { Err(Error::Counted) } else { Ok(index) }
    }
}
