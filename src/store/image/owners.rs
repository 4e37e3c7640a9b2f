//! Keeps owners out of images, and binds them to their counts again.
//!
//! No count is ever copied or set. It changes only when a real owner is made or dropped, so a wrong `visit`
//! can make an object die early or late, and nothing worse.

use alloc::vec::Vec;

use crate::counts::Released;
use crate::error::Error;
use crate::reference::{AnyHandle, AnyLink, AnyStrong, RowId, SlotId, slots_in};
use crate::reflect::{ReferenceKind, VisitorMut};
use crate::store::Store;
use crate::types::{Items, Kind, TypeInfo};

/// Shows a closure each owner that some items let it change.
///
/// # Safety
/// The items are of this type, and the caller has them to itself.
pub(super) unsafe fn for_each_owner(info: &TypeInfo, items: Items, action: impl FnMut(&mut AnyStrong)) {
    struct Owners<F>(F);

    impl<F: FnMut(&mut AnyStrong)> VisitorMut for Owners<F> {
        fn link(&mut self, _: &mut AnyLink) {}

        fn owner(&mut self, owner: &mut AnyStrong) {
            self.0(owner);
        }
    }

    // SAFETY: the caller's promise.
    unsafe { info.visit_mut(items, &mut Owners(action)) }
}

/// As [`for_each_owner`], but it is an error if the items hold any other owner.
///
/// # Safety
/// As there.
pub(super) unsafe fn for_all_owners(
    info: &TypeInfo,
    items: Items,
    mut action: impl FnMut(&mut AnyStrong),
) -> Result<(), Error> {
    let (mut shown, mut reached) = (0_usize, 0);
    // SAFETY: the caller's promise.
    unsafe {
        info.visit(items, &mut |kind, _| shown += usize::from(kind == ReferenceKind::Strong));
        for_each_owner(info, items, |owner| {
            reached += 1;
            action(owner);
        });
    }
    if shown > reached { Err(Error::HiddenOwner { type_name: (info.name)() }) } else { Ok(()) }
}

impl Store {
    #[inline]
    pub(super) fn may_own(&self, kind: Kind) -> bool {
        self.types.get(kind).holds().contains(ReferenceKind::Strong)
    }

    /// Whether an owner is bound to a count of this store.
    pub(super) fn is_counting(&self, owner: &AnyStrong) -> bool {
        self.count_of(owner.handle().slot()).is_some_and(|count| count.is_held_by(owner))
    }

    /// Makes the owners in a copy of an object unbound, apart from those of other heaps.
    ///
    /// # Safety
    /// As for [`for_each_owner`].
    #[inline]
    pub(super) unsafe fn unbind_owners(&self, kind: Kind, copy: Items) -> Result<(), Error> {
        if !self.may_own(kind) {
            return Ok(());
        }
        let unbind = |owner: &mut AnyStrong| {
            if self.is_counting(owner) {
                owner.take();
            }
        };
        // SAFETY: the caller's promise.
        unsafe { for_all_owners(self.types.get(kind).info(), copy, unbind) }
    }

    /// Shows `action` the owners in the objects of some slots of a row. None of them may be leased.
    pub(super) fn visit_owners(
        &mut self,
        id: RowId,
        slots: u64,
        mut action: impl FnMut(&Self, &mut AnyStrong),
    ) {
        if self.may_hold(id, |holds| holds.contains(ReferenceKind::Strong)) {
            for site in slots_in(slots & self.row(id).live()).filter_map(|slot| self.site(id.slot(slot))) {
                if self.may_own(site.kind) {
                    // SAFETY: LIVE, and the store is borrowed mutably. Such an object is never leased, and
                    // the actions read no object's items.
                    unsafe { for_each_owner(site.info, site.items, |owner| action(self, owner)) };
                }
            }
        }
    }

    /// Binds the unbound owners in those objects, if what they name is counted.
    pub(super) fn bind_owners(&mut self, id: RowId, slots: u64) {
        self.visit_owners(id, slots, |store, owner| {
            let handle = owner.handle();
            let names_no_other = || store.at(handle.slot()).is_none_or(|found| found.handle() == handle);
            if let Some(bound) =
                (!owner.is_bound() && names_no_other()).then(|| store.new_owner(handle)).flatten()
            {
                *owner = bound;
            }
        });
    }

    /// One more owner of the count of a handle's slot, if that is open and has one.
    pub(super) fn new_owner(&self, handle: AnyHandle) -> Option<AnyStrong> {
        // SAFETY: `add_owner` added this owner.
        self.count_of(handle.slot())?.add_owner().map(|count| unsafe { AnyStrong::new(handle, count) })
    }

    /// Closes each count that has reached zero, and leaves its slot as it is.
    ///
    /// # Safety
    /// The caller frees each hollow slot among them, or opens its count again.
    pub(super) unsafe fn close_released_counts(&mut self) {
        while self.close_a_released_count().is_some() {}
    }

    /// Takes a second hold on each of the `released` counts.
    pub(super) fn hold_released(&self, released: &Released) -> [Vec<AnyStrong>; 2] {
        released
            .each_ref()
            .map(|slots| slots.iter().filter_map(|&slot| self.new_owner(stand_in(slot))).collect())
    }

    /// Drops such holds so that the counts are queued as they were.
    pub(super) fn queue_released(&mut self, [taken, waiting]: [Vec<AnyStrong>; 2]) {
        if !taken.is_empty() {
            taken.into_iter().rev().for_each(drop);
            self.counts.take_released();
        }
        waiting.into_iter().rev().for_each(drop);
    }
}

/// A handle for an owner that only keeps the count of a slot open.
pub(super) fn stand_in(slot: SlotId) -> AnyHandle {
    AnyHandle::new(slot, 1)
}
