//! Programs that a heap with default settings must serve well. The tests count work, and never time it.

#![cfg(all(feature = "std", not(any(loom, miri))))]

mod collection;
mod full;
mod handles;
#[cfg(all(target_os = "linux", not(feature = "asan")))]
mod memory;
mod pauses;
#[allow(dead_code, reason = "the contract's tests use the rest")]
#[path = "../contract/support.rs"]
mod support;
