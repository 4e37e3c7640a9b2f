//! A compacting, handle-based heap for programs that run for days in fixed memory.

#![no_std]
#![allow(dead_code, unused_imports)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod error;
mod memory;
mod reference;
mod region;

pub use error::{AllocError, Error};
pub use memory::SystemError;
#[cfg(all(feature = "std", any(unix, windows)))]
pub use memory::pages;
pub use memory::poison::POISON;
pub use reference::{AnyHandle, AnyLink, Handle, Lease, Link, Reference, Strong, Weak};
