//! Gets memory from the system: a heap's arena, OS pages, and buffers outside a budget.

mod arena;
mod buffer;
mod error;
#[cfg(all(feature = "std", any(unix, windows)))]
pub mod pages;
pub(crate) mod poison;
#[cfg_attr(all(feature = "std", any(unix, windows), not(miri)), path = "system_pages.rs")]
#[cfg_attr(not(all(feature = "std", any(unix, windows), not(miri))), path = "system_alloc.rs")]
mod system;

pub(crate) use arena::{Arena, Backing, HugePages, Residence};
pub(crate) use buffer::Buffer;
pub use error::SystemError;
