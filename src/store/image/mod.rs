//! Images: all that is logical in a store, and copies of its objects, in memory outside its budget.
//!
//! A snapshot is an image that was captured from a store, and a save is read into one. Both are put into a
//! store by the same code, which runs none of the program's while the store is in pieces.
//!
//! FAITHFUL: an image that is whole describes a store that would pass `verify`. Each of its rows in use has
//! contents whose slots that are not dead are the row's live ones, and whose objects are of the types that it says.

mod capture;
mod contents;
#[cfg(feature = "serde")]
mod draft;
mod install;
mod journal;
#[cfg(feature = "serde")]
mod outline;
mod owners;
mod restore;

use alloc::vec::Vec;
use core::ptr::NonNull;

use contents::Contents;
#[cfg(feature = "serde")]
pub(crate) use draft::{Draft, Shell};
pub(super) use journal::Journal;
use journal::Origin;
#[cfg(feature = "serde")]
pub(crate) use outline::Outline;

use super::groups::GroupsImage;
use super::usage::Totals;
use crate::counts::Released;
use crate::pools::Order;
use crate::reference::RowId;
use crate::table::TableImage;
use crate::types::{Items, Kind, TypesImage};

/// Writes clones of some items to vacant memory. If it panics, it leaves nothing there to drop.
pub(crate) type CloneItems = unsafe fn(Items, NonNull<u8>);

/// How the objects of one type are copied.
#[derive(Clone, Copy)]
pub(crate) struct Copier {
    /// `None` if a copy of the bytes will do.
    pub(crate) clone: Option<CloneItems>,
    /// Whether an object can change without a mutable borrow, so that it has to be copied every time.
    pub(crate) changes_unseen: bool,
}

impl Copier {
    pub(crate) const BYTES: Self = Self { clone: None, changes_unseen: false };
}

/// What a row in use has beyond its state in the table.
struct RowImage {
    order: Order,
    flipped: u64,
    counted: u64,
    contents: Contents,
}

impl RowImage {
    const NONE: Self = Self { order: Order::NONE, flipped: 0, counted: 0, contents: Contents::NONE };
}

pub(crate) struct Image {
    /// The store whose stamps the contents bear.
    origin: Option<Origin>,
    is_whole: bool,
    table: TableImage,
    /// At least one for each row of the table. Those of free rows only keep their memory.
    rows: Vec<RowImage>,
    types: TypesImage,
    /// One for each type.
    copiers: Vec<Copier>,
    groups: GroupsImage,
    /// Only the figures about objects count.
    totals: Totals,
    released: Released,
}

// SAFETY: an image owns its objects, which are `Send`.
unsafe impl Send for Image {}
// SAFETY: through `&Image` they are only read, and they are `Sync`.
unsafe impl Sync for Image {}

impl Image {
    pub(crate) fn new() -> Self {
        Self {
            origin: None,
            is_whole: false,
            table: TableImage::EMPTY,
            rows: Vec::new(),
            types: TypesImage::default(),
            copiers: Vec::new(),
            groups: GroupsImage::default(),
            totals: Totals::default(),
            released: Released::default(),
        }
    }

    /// How many objects it holds, if it is whole.
    pub(crate) fn objects(&self) -> Option<usize> {
        self.is_whole.then_some(self.totals.objects)
    }

    /// `None` for a free row.
    #[inline]
    fn row(&self, id: RowId) -> Option<&RowImage> {
        self.table.row(id).kind.map(|_| &self.rows[id.number() as usize])
    }

    fn used_rows(&self) -> impl Iterator<Item = (RowId, &RowImage)> {
        (0..self.table.end()).map(RowId::numbered).filter_map(|id| Some((id, self.row(id)?)))
    }

    fn counted(&self, id: RowId) -> u64 {
        self.row(id).map_or(0, |row| row.counted)
    }
}

/// Where a kind is in a list of all types.
#[inline]
fn position(kind: Kind) -> usize {
    usize::from(kind.number()) - 1
}
