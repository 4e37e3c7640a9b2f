//! The trace readers of the `snugheap` program, for use in other tools, benchmarks and fuzz targets.
//!
//! [`trace::Reader`] streams a trace as events, and keeps a [`ledger::Ledger`] of what they add up to.

#![forbid(unsafe_code)]

pub mod ledger;
pub mod trace;
