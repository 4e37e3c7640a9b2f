//! Untyped objects in one budget. The store joins the table, the pools, the types and the counts.
//!
//! Everything that can move is a block of one best-fit region. The store never compacts by itself: it asks
//! a [`Room`] to.
//!
//! LIVE: the word of a live slot is true. The object that it names is initialised, and is of its row's type
//! or of the type that its body names, unless a guard is about to fill or release it.
//! TAGGED: each used block has the tag of the one thing that refers to it, and a lane names a used block.
//! STILL: objects move, change or die only through `&mut Store`, and never while they are leased.

mod access;
mod arrays;
mod barrier;
mod blocks;
mod bookmark;
mod claim;
mod closing;
mod counted;
mod editing;
mod found;
mod groups;
mod image;
mod lens;
mod loans;
mod marks;
mod moves;
mod observer;
mod order;
mod parked;
mod referent;
mod release;
mod replace;
mod room;
mod roots;
mod rows;
mod scan;
mod split;
mod sweep;
mod trace;
mod usage;
mod verify;
mod walk;

use alloc::boxed::Box;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

pub(crate) use blocks::Extent;
pub(crate) use bookmark::Bookmark;
pub(crate) use claim::{Request, Vacancy};
pub(crate) use editing::Editing;
use editing::{OPEN_ARRAYS, OpenArray};
pub(crate) use found::Found;
pub(crate) use image::{CloneItems, Copier, Image};
#[cfg(feature = "serde")]
pub(crate) use image::{Draft, Outline, Shell};
use lens::Lens;
pub(crate) use marks::Stage;
pub(crate) use moves::{Cargo, Lane, Stop};
pub(crate) use observer::Observer;
pub use referent::Referent;
pub(crate) use room::{Plea, Room, Want};
pub(crate) use roots::RootFollower;
pub use roots::Roots;
pub(crate) use rows::Lifetimes;
pub(crate) use scan::{Run, Scan};
pub(crate) use split::{Others, Part};
pub(crate) use trace::{Effort, Frontier, Tracer};
pub(crate) use walk::Walk;

use crate::counts::{Counts, SpareRack};
use crate::error::Error;
use crate::memory::{Arena, HugePages, Residence};
use crate::pools::{Pool, View, Word};
use crate::reference::RowId;
use crate::region::{Block, Region};
use crate::table::{Row, Table};
use crate::types::Types;
use counted::Remains;
use groups::Groups;
use image::Journal;
use marks::Marks;
use parked::Parked;
use usage::Totals;

pub(crate) const MIN_BUDGET: usize = 16 << 10;
pub(crate) const MAX_BUDGET: usize = if usize::BITS > 32 { (32_u64 << 30) as usize } else { usize::MAX / 2 };
pub(crate) const MAX_ALIGN: usize = 4096;

/// How a store is set up, apart from its arena.
pub(crate) struct Settings {
    /// As the program gave it. The arena is this, less what aligning its ends takes.
    pub(crate) budget: usize,
    pub(crate) id: u32,
    pub(crate) residence: Residence,
    pub(crate) huge_pages: HugePages,
    pub(crate) managed: bool,
}

pub(crate) struct Store {
    /// The arena's first byte.
    base: NonNull<u8>,
    table: Table,
    types: Types,
    totals: Totals,
    groups: Groups,
    /// Whether new objects start managed.
    starts_managed: bool,
    marks: Marks,
    /// Whether the journal or the marks have to learn of each write.
    watches_writes: bool,
    open_arrays: [OpenArray; OPEN_ARRAYS],
    region: Region,
    counts: Counts,
    /// The next block of each [`Lane`].
    lanes: [Option<Block>; Lane::COUNT],
    /// What the request in hand has set aside so far.
    held_body: Option<Block>,
    held_rack: Option<SpareRack>,
    /// An object that has left its slot and is being dropped: piece by piece, if it is a long array.
    dying: Option<Remains>,
    /// How many leased objects have been freed, and wait for their leases to end.
    doomed_loans: usize,
    parked: Parked,
    journal: Journal,
    observer: Option<Box<dyn Observer>>,
    /// Whether the program's settings let calls skip their [`Room`].
    allows_fast_paths: bool,
    budget: usize,
    /// Handed to the counts on drop, since they may outlive the store.
    arena: ManuallyDrop<Arena>,
}

// SAFETY: the store owns its arena, and every object is `Send`. Counts, which others share, are atomic.
unsafe impl Send for Store {}
// SAFETY: by STILL nothing but the atomic counts changes through `&Store`, and every object is `Sync`.
unsafe impl Sync for Store {}

impl Store {
    pub(crate) fn new(mut arena: Arena, settings: &Settings) -> Result<Self, Error> {
        assert!((MIN_BUDGET / 2..=MAX_BUDGET).contains(&arena.len()));
        arena.settle(settings.residence, settings.huge_pages)?;
        arena.commit_back(arena.len() - Counts::EMPTY_BYTES)?;
        let base = arena.base();
        let mut store = Self {
            base,
            table: Table::new(settings.id),
            types: Types::new(),
            totals: Totals::default(),
            groups: Groups::NEW,
            starts_managed: settings.managed,
            region: Region::new(base, Word::FIRST_BODY),
            // SAFETY: the arena's end is aligned and committed, and the region stays below the counts.
            counts: unsafe { Counts::new(base.add(arena.len())) },
            open_arrays: [OpenArray::NONE; OPEN_ARRAYS],
            lanes: [None; Lane::COUNT],
            held_body: None,
            held_rack: None,
            dying: None,
            doomed_loans: 0,
            parked: Parked::NONE,
            journal: Journal::default(),
            observer: None,
            marks: Marks::NEW,
            watches_writes: false,
            allows_fast_paths: true,
            budget: settings.budget,
            arena: ManuallyDrop::new(arena),
        };
        store.update_region_limit();
        Ok(store)
    }

    /// Whether any of the types can hold a link.
    pub(crate) fn may_hold_links(&self) -> bool {
        self.types.any_links()
    }

    /// Leaves a row so many more objects.
    #[cfg(test)]
    pub(crate) fn wear_out(&mut self, row: RowId, lives: u32) {
        self.table.row_mut(row).expect("the row is in use").wear_out(lives);
    }

    #[inline(always)]
    fn pool<'store>(&'store self, row: &'store Row) -> View<&'store Pool> {
        // SAFETY: every row is of this store's table, and its pool of this arena.
        unsafe { View::new(row.pool(), self.base) }
    }

    /// # Panics
    /// If the row is not in use.
    #[inline(always)]
    fn row(&self, id: RowId) -> &Row {
        self.table.row(id).filter(|row| row.kind().is_some()).expect("the row is in use")
    }

    /// It closes the open arrays, which is how most changes keep OPEN.
    ///
    /// # Panics
    /// If the row is not in use.
    #[inline(always)]
    fn pool_mut(&mut self, id: RowId) -> View<&mut Pool> {
        self.close_arrays();
        // SAFETY: as for `pool`.
        unsafe { View::new(self.table.row_mut(id).expect("the row is in use").into_pool(), self.base) }
    }
}
