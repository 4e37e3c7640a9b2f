//! The write barrier: every mutable borrow of an object, and every birth that matters, comes by here.

use super::Store;
use super::marks::Stage;
use super::order::RowsOfType;
use crate::reference::{SlotId, slots_in};
use crate::types::{Kind, TypeInfo};

impl Store {
    /// Notes that the object in a slot is about to be borrowed mutably. It moves nothing.
    #[inline(always)]
    pub(super) fn note_write(&mut self, slot: SlotId) {
        if self.watches_writes {
            self.journal.note_write(slot);
            if self.marks.stage == Stage::Marking {
                self.look_again_at(slot);
            }
        }
    }

    /// The same for every object of a type.
    #[inline(always)]
    pub(crate) fn note_writes(&mut self, info: &TypeInfo) {
        self.note_written_type(info);
        if self.marks.stage == Stage::Marking {
            self.types.find(info.id).into_iter().for_each(|kind| self.look_again_at_all(kind));
        }
    }

    /// Call when the stage has changed, and before the journal records anything.
    pub(super) fn update_barrier(&mut self) {
        self.close_arrays();
        self.watches_writes = self.marks.stage == Stage::Marking || self.journal.is_kept();
    }

    /// Notes a new object. While that matters, no path skips this.
    #[inline]
    pub(super) fn note_birth(&mut self, slot: SlotId) {
        match self.marks.stage {
            Stage::Sweeping => self.mark(slot.row(), slot.bit()),
            // A new manual object is a root. A managed one has to be reached like any other.
            Stage::Marking if !self.starts_managed => self.shade(slot.row(), slot.bit()),
            Stage::Marking | Stage::Idle => {}
        }
    }

    #[cold]
    #[inline(never)]
    fn look_again_at(&mut self, slot: SlotId) {
        if self.is_marked(slot) {
            self.shade(slot.row(), slot.bit());
        }
    }

    #[cold]
    #[inline(never)]
    fn look_again_at_all(&mut self, kind: Kind) {
        if !self.types.get(kind).holds().references() || !self.marks.is_first_write_to(kind) {
            return;
        }
        let mut rows = RowsOfType::of(self.types.get(kind).roster());
        while let Some((id, row)) = rows.next(self) {
            self.shade(id, row.marked());
            for slot in slots_in(if row.pool().has_strays() { row.live() } else { 0 }) {
                self.lodger_of(id.slot(slot))
                    .into_iter()
                    .for_each(|lodger| self.look_again_at(lodger.slot()));
            }
        }
    }
}
