//! Collecting in steps. The tests count work, and never time it.

#![cfg(all(feature = "std", not(loom)))]

mod condemned;
mod fixtures;
#[cfg(not(miri))]
mod limits;
#[cfg(not(miri))]
mod pace;
mod panics;
mod queries;
mod short;
#[allow(dead_code, reason = "the contract's tests use the rest")]
#[path = "../contract/support.rs"]
mod support;
mod survival;
