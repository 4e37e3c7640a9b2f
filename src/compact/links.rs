//! Points links at where their objects are now, a batch of table entries at a time.

use super::limit::{LOOKUP, Meter};
use crate::store::{EntryIndex, Store};

/// No table page has fewer entries.
const BATCH: u32 = 32;
/// An array is fixed in pieces of about this many bytes, so that a huge one does not make a long step.
const PIECE_BYTES: usize = 2048;
/// In a table with more entries, each link's target is a cache miss. Those of a batch's small objects are
/// then fetched together.
const CACHED_ENTRIES: u32 = 1 << 17;
const SMALL_BYTES: usize = 256;

/// The next item to fix, and the number of its object's table entry.
#[derive(Clone, Copy, Default)]
pub(super) struct LinkCursor {
    pub(super) entry: u32,
    item: usize,
}

impl LinkCursor {
    pub(super) fn next_batch(self) -> Self {
        Self { entry: (self.entry / BATCH + 1) * BATCH, item: 0 }
    }
}

/// Works from `from` to the end of its batch, or until the meter is spent. Returns where to go on.
///
/// What it fixes comes off `bytes_left`. At zero, only the first piece of each array is fixed.
pub(super) fn fix_batch(
    store: &mut Store,
    meter: &mut Meter,
    from: LinkCursor,
    bytes_left: &mut usize,
) -> LinkCursor {
    // Gathered without a branch, since which entries are live is as good as random.
    let (mut holders, mut count) = ([EntryIndex::NONE; BATCH as usize + 1], 0);
    for index in (from.entry..from.next_batch().entry).map_while(|number| store.table.index(number)) {
        holders[count] = index;
        count += usize::from(store.holds_links(index));
    }
    meter.spend(BATCH as usize * LOOKUP / 8);
    let item_bytes = |store: &Store, index| store.info(store.table.entry(index)).item_bytes;
    if from.item == 0 && store.table.end() > CACHED_ENTRIES {
        for &index in &holders[..count] {
            if item_bytes(store, index) <= SMALL_BYTES {
                store.prefetch_links(index);
            }
        }
    }
    for &index in &holders[..count] {
        let (item_bytes, entry) = (item_bytes(store, index), index.get());
        let mut next = LinkCursor { entry, item: if entry == from.entry { from.item } else { 0 } };
        while next.entry == entry {
            let items = if item_bytes == 0 || item_bytes > SMALL_BYTES {
                1
            } else {
                PIECE_BYTES >> item_bytes.ilog2()
            };
            let (links, len) = store.fix_links(index, next.item..next.item + items);
            let bytes = items.min(len.saturating_sub(next.item)) * item_bytes;
            meter.spend(bytes + (1 + links) * LOOKUP);
            *bytes_left = bytes_left.saturating_sub(bytes);
            next = if next.item + items < len && *bytes_left > 0 {
                LinkCursor { entry, item: next.item + items }
            } else {
                LinkCursor { entry: entry + 1, item: 0 }
            };
            if meter.is_spent() {
                return next;
            }
        }
    }
    from.next_batch()
}
