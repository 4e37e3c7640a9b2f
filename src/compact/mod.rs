//! Compaction: passes over the store that close its holes.

mod cycle;
mod limit;
mod links;
mod order;
mod pass;
mod report;
mod room;
mod scramble;

pub(crate) use cycle::Compactor;
pub use limit::StepLimit;
pub use report::{Compaction, Forecast};
