//! The sizes that follow from the budget, and where the fixed bookkeeping lies.
//!
//! ```text
//! | shared | rows | dead page | row notes | four row sets | cards | blocks --> ... <-- count pages |
//! ```

use super::entry::{Entry, EntryIndex};
use super::rows::{Row, RowNotes, RowSet};
use super::size_class::SizeClass;
use crate::reference::Shared;
use crate::region::{GRANULE, HEADER, Region, block_bytes};

pub(crate) const MIN_BUDGET: usize = 16 << 10;
pub(crate) const MAX_BUDGET: usize = Region::MAX_END + GRANULE;
pub(crate) const MAX_ALIGN: usize = 4096;

/// Where the rows start. As a constant, it spares each access a load.
pub(super) const ROWS: usize = size_of::<Shared>().next_multiple_of(GRANULE);

const MIN_POOL_BYTES: usize = 512;
const MAX_POOL_BYTES: usize = 32 << 10;
/// The least that an entry in use occupies: itself and its count, when stale owners outlive its object.
const MIN_ENTRY_BYTES: usize = size_of::<Entry>() + size_of::<u32>();
/// Only pools with wide owners are large, so this bounds the slots of any pool.
pub(super) const MAX_POOL_SLOTS: usize = MAX_POOL_BYTES / (8 + 4);

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub(crate) arena_bytes: usize,
    /// The size of every pool's block, a power of two. An emptied pool thus serves any class.
    pub(crate) pool_bytes: usize,
    /// Larger objects get blocks of their own.
    pub(super) max_pooled: usize,
    /// A table page has `1 << page_shift` entries.
    pub(super) page_shift: u32,
    pub(super) max_rows: usize,
    /// How many bytes a pool spends to name the table entry of each slot.
    pub(super) owner_bytes: usize,
    pub(super) dead_page: usize,
    pub(super) row_notes: usize,
    pub(super) row_sets: [usize; 4],
    pub(super) cards: usize,
    pub(super) first_block: usize,
}

impl Geometry {
    pub(super) fn new(budget: usize) -> Self {
        // Larger pools waste more in each class's last pool, and smaller ones more at each pool's end.
        let pool_bytes = (1_usize << (2 * budget.isqrt()).ilog2()).clamp(MIN_POOL_BYTES, MAX_POOL_BYTES);
        let max_pooled = match pool_bytes {
            ..=2048 => 128,
            2049..=8192 => 256,
            _ => (pool_bytes / 32).min(SizeClass::MAX_BYTES),
        };
        let page_shift = (pool_bytes / size_of::<Entry>()).min(256).ilog2();
        // Row zero is the dead page, and one more covers the rounding.
        let max_rows = ((budget / MIN_ENTRY_BYTES) >> page_shift) + 2;
        let max_rows = max_rows.min(EntryIndex::LIMIT as usize >> page_shift);

        let mut end = ROWS + max_rows * size_of::<Row>();
        let mut lay = |bytes: usize| {
            let start = end.next_multiple_of(GRANULE);
            end = start + bytes;
            start
        };
        Self {
            arena_bytes: budget,
            pool_bytes,
            max_pooled,
            page_shift,
            max_rows,
            owner_bytes: if max_rows << page_shift <= 1 << 16 { 2 } else { 4 },
            dead_page: lay(size_of::<Entry>() << page_shift),
            row_notes: lay(max_rows * size_of::<RowNotes>()),
            row_sets: [(); 4].map(|()| lay(RowSet::bytes(max_rows))),
            cards: lay((budget / pool_bytes + 1) * size_of::<u16>() + HEADER),
            first_block: lay(0),
        }
    }

    /// The size of a table page's block.
    pub(super) fn page_bytes(&self) -> usize {
        block_bytes(size_of::<Entry>() << self.page_shift)
    }

    /// The bookkeeping that is sized for the whole budget, and costs next to no memory until it is needed:
    /// the rows not yet in use, the row sets and the cards.
    pub(super) fn idle_bytes(&self, rows_in_use: usize) -> usize {
        (self.max_rows - rows_in_use) * (size_of::<Row>() + size_of::<RowNotes>())
            + (self.first_block - self.row_sets[0])
    }
}
