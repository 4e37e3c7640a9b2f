//! Untyped objects in one budget: the handle table, the pools, the types and the counts.
//!
//! Everything that can move is a block of one best-fit region: pools, objects too large for a pool, the
//! table's pages and the types. Counts cannot move, so they are stacked from the arena's other end. The
//! store never compacts by itself: it reports a [`Shortage`].
//!
//! LIVE: a live entry's place holds its length in initialised items of its type, unless the entry is
//! hollow, or a guard that cannot be forgotten is about to fill or release it.
//! HOUSED: that place is a slot that the entry owns, or lies in a block tagged with the entry, as the
//! entry's housing says. No two entries share storage.
//! STILL: objects move, change or die only through `&mut Store`, and never while they are leased.
//! CURSOR: `cursor` is a used block. Pools below it have no orphans; without it, none has.
//!
//! An [`EntryIndex`] given to a method here names an entry in the state that the method's text asks for.

mod access;
mod blocks;
mod claim;
mod contents;
mod counts;
mod entry;
mod free_lists;
mod geometry;
mod lifetimes;
mod marks;
mod observer;
mod pack;
mod pools;
mod release;
mod relocate;
mod request;
mod resize;
mod rows;
mod scan;
mod size_class;
mod slots;
mod storable;
mod survey;
mod table;
mod types;
mod usage;
mod vacancy;
mod verify;

use alloc::boxed::Box;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

pub(crate) use blocks::{PREFIX_BYTES, Role, Shortage};
pub(crate) use claim::Effort;
pub(crate) use entry::{Entry, EntryIndex, Flags, Housing};
pub(crate) use geometry::{MAX_ALIGN, MAX_BUDGET, MIN_BUDGET};
pub(crate) use observer::Observer;
pub(crate) use pack::Survivors;
pub(crate) use pools::Pool;
pub(crate) use request::Request;
pub(crate) use scan::Scan;
pub(crate) use size_class::SizeClass;
pub(crate) use storable::Body;
pub use storable::{Storable, TypeInfo};
pub(crate) use table::Table;
pub(crate) use types::TypeIndex;
pub(crate) use vacancy::{Claim, Vacancy};

use crate::error::Error;
use crate::memory::{Arena, Residence};
use crate::reference::Shared;
use crate::region::{Block, Region};
use counts::Counts;
use entry::GroupBits;
use free_lists::FreeLists;
use geometry::Geometry;
use pools::Pools;
use rows::RowSet;
use types::Types;

/// How a store is set up, apart from its arena.
pub(crate) struct Settings {
    /// As the program gave it. The arena is this, less what aligning its ends takes.
    pub(crate) budget: usize,
    pub(crate) id: u32,
    pub(crate) residence: Residence,
    pub(crate) huge_pages: bool,
    pub(crate) managed: bool,
}

pub(crate) struct Store {
    pub(crate) table: Table,
    pub(crate) types: Types,
    free_lists: FreeLists,
    /// What each new object's entry starts with.
    birth_flags: Flags,
    birth_group: GroupBits,
    live_bytes: usize,
    pub(crate) region: Region,
    /// The objects with a block of their own, and the size of those blocks.
    block_objects: usize,
    object_block_bytes: usize,
    pools: Pools,
    counts: Counts,
    /// The next block that the running cycle of compaction visits.
    cursor: Option<Block>,
    /// The rows in which a walk has deferred an entry.
    deferred_rows: RowSet,
    may_have_marks: bool,
    observer: Option<Box<dyn Observer>>,
    pub(crate) geometry: Geometry,
    budget: usize,
    /// Handed to the counts on drop, since they may outlive the store.
    arena: ManuallyDrop<Arena>,
}

// SAFETY: the store owns its arena, and every object is `Send`. Counts, which others share, are atomic.
unsafe impl Send for Store {}
// SAFETY: by STILL nothing but the atomic counts changes through `&Store`, and every object is `Sync`.
unsafe impl Sync for Store {}

impl Store {
    /// The arena is within a granule of a budget between the limits.
    pub(crate) fn new(mut arena: Arena, settings: &Settings) -> Result<Self, Error> {
        let (geometry, base) = (Geometry::new(arena.len()), arena.base());
        let types_bytes = Types::block_bytes(Types::FIRST_CAPACITY);
        if settings.huge_pages {
            arena.prefer_huge_pages(geometry.first_block);
        }
        arena.settle(settings.residence)?;
        arena.commit_front(geometry.first_block + types_bytes)?;
        let mut region = Region::new(base, geometry.first_block);
        let managed = if settings.managed { Flags::MANAGED } else { Flags::NONE };

        // SAFETY: the bookkeeping and the first block are committed, and each part gets its own bytes.
        let mut store = unsafe {
            if !arena.starts_zeroed() {
                base.add(geometry.dead_page).write_bytes(0, geometry.row_notes - geometry.dead_page);
                base.add(geometry.row_sets[0]).write_bytes(0, geometry.first_block - geometry.row_sets[0]);
            }
            let shared: NonNull<Shared> = base.cast();
            shared.write(Shared::new());
            region.set_limit(geometry.first_block + types_bytes);
            let types_block = region.extend(types_bytes, Role::Types.tag()).expect("the limit leaves room");
            Self {
                table: Table::new(base, &geometry, settings.id),
                types: Types::new(types_block, region.payload(types_block)),
                free_lists: FreeLists::new(),
                birth_flags: Flags::LIVE | managed,
                birth_group: GroupBits::default(),
                live_bytes: 0,
                region,
                block_objects: 0,
                object_block_bytes: 0,
                pools: Pools::new(base, &geometry),
                counts: Counts::new(shared, &geometry),
                cursor: None,
                deferred_rows: RowSet::new(base.add(geometry.row_sets[3]), geometry.max_rows),
                may_have_marks: false,
                observer: None,
                geometry,
                budget: settings.budget,
                arena: ManuallyDrop::new(arena),
            }
        };
        store.update_region_limit();
        store.allow_quick_claims(true);
        Ok(store)
    }

    pub(crate) fn budget(&self) -> usize {
        self.budget
    }

    /// The group of the objects allocated from now on.
    pub(crate) fn group(&self) -> u16 {
        self.birth_group.get()
    }

    pub(crate) fn set_group(&mut self, group: u16) {
        self.birth_group = GroupBits::new(group);
    }

    pub(crate) fn regroup(&mut self, live: EntryIndex, group: u16) {
        self.table.entry_mut(live).set_group(group);
    }
}
