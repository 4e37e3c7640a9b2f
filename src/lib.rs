//! A compacting, handle-based heap for programs that run for days in fixed memory.
//!
//! Start at [`Heap`], which holds anything that derives [`Object`] and hands out a [`Handle`] for it.
//!
//! | To | See |
//! |---|---|
//! | refer from one object to another | [`Handle`], [`Link`], [`Strong`], [`Weak`] |
//! | compact without dropping a frame | [`Schedule`], [`Heap::compact_step`] |
//! | free a level, count owners or collect garbage | [`Group`], [`Heap::share`], [`Heap::collect_step`] |
//! | write one type while reading the others | [`Heap::split_mut`] |
//! | keep a hash map or a trait object | [`Map`], [`dyn_object!`] |
//! | keep something at a fixed address | [`Heap::lease`], [`fixed`] |
//! | roll back, or save and load | [`Schema`], [`Heap::snapshot`], [`Heap::restore`] |
//! | find a leak or size a budget | [`inspect`], [`Heap::stats`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | OS pages, limits in time, the recorder, `Tracked` and `Guarded`. Without it the crate needs only `alloc`. |
//! | `serde` | `Heap::save` and `HeapBuilder::load`, both serde traits for the references, and `Serialize` for the reports |
//! | `rayon` | `par_iter` and `par_iter_mut` on a [`View`] |
//! | `glam` | [`Object`] for glam's types |
//! | `asan` | marks for AddressSanitizer; links only with `-Zsanitizer=address` |

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;
// Lets derived code name this crate from inside it.
extern crate self as snugheap;

mod collect;
mod compact;
mod counts;
mod error;
mod filling;
pub mod fixed;
mod heap;
mod hint;
pub mod inspect;
mod map;
mod memory;
mod pools;
mod reference;
mod reflect;
mod region;
mod schedule;
mod step;
mod store;
mod table;
mod types;

pub use collect::Collection;
pub use compact::{Compaction, Forecast};
pub use error::{AllocError, Error};
pub use heap::{
    AnyReference, Array, Byte, Cursor, Disjoint, Faults, Group, Heap, HeapBuilder, Iter, IterMut, Stats,
};
pub use heap::{ByContent, MapKey, Reader};
pub use heap::{Cloned, Copied, Schema, Snapshot};
pub use heap::{Rest, View};
#[cfg(feature = "serde")]
pub use heap::{SaveError, Saved};
pub use map::Map;
pub use memory::SystemError;
#[cfg(all(feature = "std", any(unix, windows)))]
pub use memory::pages;
pub use memory::poison::POISON;
pub use reference::{AnyHandle, AnyLink, Handle, Lease, Link, Reference, ShortHandle, Strong, Weak};
#[doc(hidden)]
pub use reflect::derive_support;
pub use reflect::{DynObject, Implements};
pub use reflect::{Field, Holds, Object, ReferenceKind, Visitor, VisitorMut};
pub use schedule::{Reason, Schedule, Scheduled};
/// ```
/// use snugheap::{Handle, Object, Strong};
///
/// #[derive(Object)]
/// #[object(acyclic)]
/// struct Level {
///     tiles: Strong<[u16]>,
///     next: Option<Handle<Level>>,
///     #[object(opaque)]
///     music: std::fs::File,
/// }
///
/// assert!(Level::FIELDS[2].is_opaque());
/// ```
///
pub use snugheap_derive::Object;
pub use step::StepLimit;
pub use store::Referent;
pub use store::Roots;
pub use types::Storable;

/// Runs the code in the guides.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/borrowing.md")]
    struct Borrowing;
    #[doc = include_str!("../docs/from-slotmap.md")]
    struct FromSlotmap;
    #[doc = include_str!("../docs/games.md")]
    struct Games;
    #[doc = include_str!("../docs/maps-and-traits.md")]
    struct MapsAndTraits;
    #[doc = include_str!("../docs/references-and-lifetimes.md")]
    struct ReferencesAndLifetimes;
    #[cfg(feature = "serde")]
    #[doc = include_str!("../docs/rollback-and-saves.md")]
    struct RollbackAndSaves;
    #[doc = include_str!("../docs/scripting.md")]
    struct Scripting;
}
