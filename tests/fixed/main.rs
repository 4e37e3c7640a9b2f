//! Tests of `snugheap::fixed` and `snugheap::pages`.
//!
//! `RUSTFLAGS="--cfg loom" cargo test --test fixed` runs only the interleavings of `Locked`.

#![cfg(feature = "std")]

#[cfg(loom)]
mod interleavings;

#[cfg(all(not(loom), not(miri), any(unix, windows)))]
mod faults;
#[cfg(not(loom))]
mod limits;
#[cfg(not(loom))]
mod model;
#[cfg(all(not(loom), not(miri), any(unix, windows)))]
mod pages;
#[cfg(not(loom))]
mod placement;
#[cfg(not(loom))]
mod subject;
#[cfg(not(loom))]
mod wrappers;
