//! Allocators that never move a block, for frame scratch, containers and C libraries.
//!
//! | Allocator | Frees | For |
//! |---|---|---|
//! | [`Linear`] | all at once | a frame's scratch, GPU-mapped memory |
//! | [`Stack`] | newest first, or to a marker | nested lifetimes |
//! | [`Pool`] | in any order | many blocks of one layout |
//! | [`FreeList`] | in any order | anything: containers, C libraries, the global allocator |
//!
//! Each works on any `&mut [MaybeUninit<u8>]`, honours any alignment, and is an
//! [`Allocator`](allocator_api2::alloc::Allocator), as is a reference to it. [`Locked`] shares one between
//! threads or makes it the global allocator. With `std`, [`Tracked`] finds leaks and wrong frees, and
//! [`Guarded`] makes overruns fault.
//!
//! ```
//! use allocator_api2::vec::Vec;
//! use snugheap::fixed::{Linear, Stack};
//!
//! let mut buffer = Box::new_uninit_slice(1 << 20);
//! let level = Stack::new(&mut buffer);
//! let frame = Linear::new(level.alloc_buffer(64 << 10)?);
//! let mut visible = Vec::new_in(&frame);
//! visible.extend([3, 1, 4]);
//! assert_eq!(visible, [3, 1, 4]);
//! # Ok::<(), snugheap::fixed::Error>(())
//! ```

mod bump;
mod error;
mod free_list;
#[cfg(all(feature = "std", any(unix, windows)))]
mod guarded;
#[cfg(feature = "std")]
mod ledger;
mod linear;
#[cfg(target_has_atomic = "8")]
mod lock;
#[cfg(target_has_atomic = "8")]
mod locked;
mod placer;
mod pool;
#[cfg(feature = "std")]
mod report;
mod stack;
#[cfg(feature = "std")]
mod tracked;
mod usage;
mod values;

/// The crate whose `Allocator`, `Vec` and `Box` these allocators work with, in the right version.
pub use allocator_api2;
pub use error::{Error, Refused};
pub use free_list::FreeList;
#[cfg(all(feature = "std", any(unix, windows)))]
pub use guarded::{Guard, Guarded};
pub use linear::Linear;
#[cfg(target_has_atomic = "8")]
pub(crate) use lock::back_off;
#[cfg(target_has_atomic = "8")]
pub use locked::Locked;
pub use pool::Pool;
#[cfg(feature = "std")]
pub use report::{Misuse, Record, Report};
pub use stack::{Marker, Stack};
#[cfg(feature = "std")]
pub use tracked::Tracked;
pub use usage::{Measure, Usage};

pub use crate::region::Fit;

#[cfg(doctest)]
#[doc = include_str!("../../docs/fixed.md")]
struct Manual;
