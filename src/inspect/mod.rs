//! Reports on a heap: what it holds, where that lies, what keeps it alive, and what grows.
//!
//! | Question | Call | Gives |
//! |---|---|---|
//! | What does the heap hold? | [`Heap::census`] | [`Census`] |
//! | Where does it lie? | [`Heap::map`] | [`Map`] |
//! | What grows? | [`LeakCheck::sample`] | [`Leak`] |
//! | What is this object? | [`Heap::describe`], [`Heap::references`] | [`Description`] |
//! | Why is it alive? | [`Heap::referrers`], [`Heap::path_to`] | [`Path`] |
//! | What will counting never free? | [`Heap::leaked_cycles`] | [`LeakedCycles`] |
//! | What did the program do? | `Heap::record`, with the `std` feature | `Recording` |
//!
//! Reports use the global allocator and none of the budget, so they work on a full heap. None recurses or
//! reads a leased object, and the same heap always gives the same report.

mod census;
mod cycles;
mod description;
mod graph;
mod leaks;
mod map;
mod path;
#[cfg(feature = "std")]
mod recorder;

pub use census::{Census, CensusDiff, Tally};
pub use cycles::LeakedCycles;
pub use description::{Description, Lifetime};
pub(crate) use graph::{references, referrers};
pub use leaks::{Leak, LeakCheck};
pub use map::{Map, Span, SpanKind};
pub use path::{Path, Root};
#[cfg(feature = "std")]
pub use recorder::Recording;

#[cfg(doc)]
use crate::Heap;

type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::FixedState>;

#[cfg(all(doctest, feature = "std"))]
#[doc = include_str!("../../docs/soak-testing.md")]
struct SoakTestingPage;
