//! The flags that a walk leaves in the table.

use super::{EntryIndex, Flags, Store};

impl Store {
    /// Call before a walk marks anything. Clears the marks of a walk that a panic cut short.
    pub(crate) fn begin_marking(&mut self) {
        if self.may_have_marks {
            self.clear_marks();
        }
        self.may_have_marks = true;
    }

    /// Call when a walk has cleared each of its marks.
    pub(crate) fn end_marking(&mut self) {
        self.may_have_marks = false;
    }

    pub(crate) fn clear_marks(&mut self) {
        self.evict_where(|_, _| false, |store, live| store.set_marked(live, false));
        self.end_marking();
    }

    /// Sets or clears a walk's flags in a live entry.
    #[inline]
    pub(crate) fn set_marked(&mut self, live: EntryIndex, marked: bool) {
        let entry = self.table.entry_mut(live);
        if marked { entry.set(Flags::MARKED) } else { entry.unset(Flags::MARKED | Flags::DEFERRED) }
    }

    /// Notes that a walk must come back to a live entry.
    pub(crate) fn defer(&mut self, live: EntryIndex) {
        self.table.entry_mut(live).set(Flags::DEFERRED);
        self.deferred_rows.insert(self.table.row_of(live));
    }

    /// Hands over the deferred entries of one row, at most 256. Returns false if no row has any.
    pub(crate) fn take_deferred(&mut self, mut take: impl FnMut(EntryIndex)) -> bool {
        let Some(row) = self.deferred_rows.first() else { return false };
        self.deferred_rows.remove(row);
        let deferred = Flags::LIVE | Flags::DEFERRED;
        for (index, entry) in self.table.indices(row).zip(self.table.entries_mut(row)) {
            if entry.has_exactly(deferred, deferred) {
                entry.unset(Flags::DEFERRED);
                take(index);
            }
        }
        true
    }
}
