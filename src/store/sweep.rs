//! Frees the managed objects that are not marked, a piece at a time.
//!
//! It goes through each type's rows in their own order, so that the type's future follows from its own past.

use super::Store;
use crate::reference::{RowId, slots_in};
use crate::step::{DROPPED_BYTE, LOOKUP, RELEASE};
use crate::types::Kind;

/// The most objects whose `Drop` runs in one piece.
const DROPS_PER_PIECE: usize = 8;
/// A `Drop` usually frees memory outside the heap, which costs this much.
const DROP: usize = 256;

/// What one piece of a sweep did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Swept {
    pub(crate) objects: usize,
    pub(crate) bytes: usize,
    pub(crate) price: usize,
}

impl Store {
    /// Frees objects of one row for a price of about `most`. `None` after the last row.
    #[inline]
    pub(crate) fn sweep_next(&mut self, most: usize) -> Option<Swept> {
        if self.dying.is_some() {
            let dropped = self.drop_some_remains(most / DROPPED_BYTE).dropped_item_bytes;
            return Some(Swept { price: RELEASE + dropped * DROPPED_BYTE, ..Swept::default() });
        }
        let (id, pending) = self.marks.sweep;
        let Some(&row) = self.table.row(id) else {
            let number = self.marks.swept_kinds.checked_add(1);
            let kind = Kind::numbered(number.filter(|&number| usize::from(number) <= self.types.len())?)?;
            self.marks.swept_kinds = kind.number();
            self.sweep_from(self.types.get(kind).roster().first);
            return Some(Swept { price: LOOKUP, ..Swept::default() });
        };
        let lifetimes = self.lifetimes(&row);
        let garbage = lifetimes.managed & !lifetimes.counted & !lifetimes.marked & pending;
        if garbage == 0 {
            self.sweep_from(self.order(&row).later);
            return Some(Swept { price: 2 * LOOKUP, ..Swept::default() });
        }
        if row.pool().has_strays() {
            self.marks.sweep.1 = garbage & (garbage - 1);
            let Some(found) = self.at_mut(id.slot(garbage.trailing_zeros())) else {
                return Some(Swept { price: LOOKUP, ..Swept::default() });
            };
            let (bytes, dropped) = (found.bytes(), found.release_in_pieces(most / DROPPED_BYTE).unwrap_or(0));
            return Some(Swept { objects: 1, bytes, price: DROP + dropped * DROPPED_BYTE });
        }
        let needs_drop = self.types.get(row.kind()?).info().needs_drop();
        let drops = (most / DROP).clamp(1, DROPS_PER_PIECE);
        let later =
            needs_drop.then(|| slots_in(garbage).nth(drops)).flatten().map_or(0, |slot| u64::MAX << slot);
        let before = self.live_bytes();
        let objects = self.release_in_row(id, garbage & !later);
        let bytes = before - self.live_bytes();
        let price = if needs_drop { objects * DROP + bytes * DROPPED_BYTE } else { RELEASE + 4 * objects };
        Some(Swept { objects, bytes, price })
    }

    /// Keeps the sweep's place when a row closes.
    #[inline]
    pub(super) fn note_closing(&mut self, id: RowId, next: RowId) {
        if self.marks.sweep.0 == id {
            self.sweep_from(next);
        }
    }

    #[inline]
    fn sweep_from(&mut self, id: RowId) {
        self.marks.sweep = (id, u64::MAX);
        self.prefetch_row_after(id);
    }
}
