//! Read-only views of the store, for the reports.

use super::{Entry, EntryIndex, Store};
use crate::reference::AnyHandle;
use crate::region::HEADER;

impl Store {
    /// Every entry that holds an object, in order.
    #[inline]
    pub(crate) fn objects(&self) -> impl Iterator<Item = (EntryIndex, &Entry)> {
        let table = &self.table;
        (0..table.row_count())
            .filter(|&row| table.live_in(row) > 0)
            .flat_map(|row| table.indices(row).zip(table.entries(row)))
            .filter(|(_, entry)| entry.holds_object())
    }

    /// Every entry that a handle can name, in order.
    #[inline]
    pub(crate) fn alive_objects(&self) -> impl Iterator<Item = EntryIndex> {
        self.objects().filter(|(_, entry)| entry.is_alive()).map(|(index, _)| index)
    }

    #[inline]
    pub(crate) fn handle(&self, live: EntryIndex) -> AnyHandle {
        AnyHandle::new(live.get(), self.table.entry(live).handle_generation())
    }

    /// Where the fixed bookkeeping ends and the first block's header starts.
    pub(crate) fn blocks_start(&self) -> usize {
        self.region.first().offset() - HEADER
    }
}
