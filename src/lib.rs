//! A compacting, handle-based heap for programs that run for days in fixed memory.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod memory;

#[cfg(all(feature = "std", any(unix, windows)))]
pub use memory::pages;
