//! The current group and the caps, kept outside a heap, and the calls that put them back.

use alloc::vec::Vec;
use core::ptr::NonNull;

use super::{Cap, Groups, Store};

#[derive(Default)]
pub(in crate::store) struct GroupsImage {
    current: u16,
    caps: Vec<Cap>,
    capacity: usize,
}

impl GroupsImage {
    pub(in crate::store) fn caps_bytes(&self) -> usize {
        self.capacity * size_of::<Cap>()
    }

    /// `None` unless the caps are in the order of their groups. Nothing is charged to them yet.
    #[cfg(feature = "serde")]
    pub(in crate::store) fn new(current: u16, limits: &[(u16, u64)]) -> Option<Self> {
        let cap = |&(group, limit): &(u16, u64)| Cap {
            group,
            limit: limit.try_into().unwrap_or(usize::MAX),
            used: 0,
        };
        (limits.is_sorted_by(|earlier, later| earlier.0 < later.0)).then(|| Self {
            current,
            caps: limits.iter().map(cap).collect(),
            capacity: limits.len(),
        })
    }
}

impl Groups {
    pub(in crate::store) fn capture(&self, image: &mut GroupsImage) {
        (image.current, image.capacity) = (self.current, self.capacity);
        image.caps.clear();
        image.caps.extend_from_slice(self.caps());
    }

    #[cfg(feature = "serde")]
    pub(in crate::store) fn limits(&self) -> impl Iterator<Item = (u16, u64)> {
        self.caps().iter().map(|cap| (cap.group, cap.limit as u64))
    }

    pub(in crate::store) fn caps_bytes(&self) -> usize {
        self.capacity * size_of::<Cap>()
    }

    /// Puts the image's caps in `memory`.
    ///
    /// # Safety
    /// That is aligned, has the image's size, and is ours until the caps next move.
    pub(in crate::store) unsafe fn refit_caps(&mut self, memory: NonNull<u8>, image: &GroupsImage) {
        (self.caps, self.len, self.capacity) = (memory.cast(), image.caps.len(), image.capacity);
        // SAFETY: the caller's promise.
        unsafe { self.caps.copy_from_nonoverlapping(NonNull::from(&*image.caps).cast(), self.len) };
    }
}

impl Store {
    /// Takes the current group from the image, and tells the pools of the caps, which are the image's already.
    pub(in crate::store) fn copy_groups(&mut self, image: &GroupsImage) {
        self.set_group(image.current);
        for id in self.rows().filter(|_| !image.caps.is_empty()) {
            let may_be_capped = self.table.row(id).is_some_and(|row| {
                row.live() != 0
                    && (row.pool().format().is_grouped() || self.groups.cap(row.group()).is_some())
            });
            if may_be_capped {
                self.pool_mut(id).note_cap();
            }
        }
    }
}
