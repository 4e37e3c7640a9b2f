//! Points links at where their objects are now, a row at a time.

use crate::reference::{AnyLink, RowId, slots_in};
use crate::step::{LOOKUP, Meter};
use crate::store::Store;

/// An array is fixed in pieces of about this many bytes, so that a huge one does not make a long step.
const PIECE_BYTES: usize = 2048;
/// So many links of a piece are fixed even once the meter is spent, which covers those that lie in the piece
/// itself. A `Vec` or the like that it owns may hold any number more, and those are left once the meter is spent.
const MOST_INLINE_LINKS: usize = PIECE_BYTES / size_of::<AnyLink>() * 2;

/// The next item to fix.
#[derive(Clone, Copy)]
pub(super) struct LinkFixer {
    row: u32,
    slot: u32,
    item: usize,
    /// The rows from this number on were opened after the moves, and need no fixing.
    end: u32,
    /// At zero, only the first piece of each array is fixed. Without that bound, arrays that grow faster
    /// than they are fixed would keep the cycle from ending.
    bytes_left: usize,
}

impl LinkFixer {
    pub(super) fn new(store: &Store) -> Self {
        let (end, bytes_left) = (store.rows().len() as u32, store.live_bytes().saturating_mul(2));
        Self { row: 0, slot: 0, item: 0, end, bytes_left }
    }

    pub(super) fn past_row(self) -> Self {
        Self { row: self.row + 1, slot: 0, item: 0, ..self }
    }

    /// Works to the end of a row, or until the meter is spent. Returns whether any rows are left.
    pub(super) fn fix_row(&mut self, store: &mut Store, meter: &mut Meter) -> bool {
        let id = RowId::numbered(self.row);
        let holders = store
            .lifetimes_of(id)
            .filter(|_| store.may_hold(id, |holds| holds.links()))
            .map_or(0, |it| it.live);
        meter.spend(LOOKUP / 4);
        for slot in slots_in(holders & u64::MAX << self.slot) {
            if slot != self.slot {
                (self.slot, self.item) = (slot, 0);
            }
            let Some(mut holder) = store.at_mut(id.slot(slot)).filter(|found| found.holds().links()) else {
                continue;
            };
            let (len, item_bytes) = (holder.len(), holder.info().item_bytes);
            while self.item < len && item_bytes > 0 && (self.item == 0 || self.bytes_left > 0) {
                if meter.is_spent() && !meter.is_fresh() {
                    return true;
                }
                let items = (PIECE_BYTES >> item_bytes.ilog2()).clamp(1, len - self.item);
                let mut assured_links = MOST_INLINE_LINKS;
                holder.fix_links(self.item..self.item + items, &mut |links| {
                    meter.spend(links * LOOKUP);
                    assured_links = assured_links.saturating_sub(links);
                    assured_links > 0 || !meter.is_spent()
                });
                meter.spend(LOOKUP + (items * item_bytes).min(PIECE_BYTES));
                meter.mark_progress();
                self.bytes_left = self.bytes_left.saturating_sub(items * item_bytes);
                self.item += items;
            }
        }
        *self = self.past_row();
        self.row < self.end
    }
}
