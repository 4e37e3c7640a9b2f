//! How long the heap held the program up, by cause.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    FrameStep,
    Forced,
    Collection,
    Checkpoint,
    Idle,
    LevelLoad,
    /// The trace has a `c` line.
    Requested,
    /// A heap without a budget holds more holes than it ever held objects.
    Waste,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::FrameStep => "step in a frame",
            Self::Forced => "forced by a request",
            Self::Collection => "collection",
            Self::Checkpoint => "checkpoint",
            Self::Idle => "idle",
            Self::LevelLoad => "level load",
            Self::Requested => "asked for by the trace",
            Self::Waste => "mostly holes",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub cause: Cause,
    pub count: u64,
    pub median_nanos: u64,
    pub p99_nanos: u64,
    pub longest_nanos: u64,
}

/// Takes constant space, however many pauses there are.
#[derive(Default)]
pub struct Pauses(std::collections::BTreeMap<Cause, Histogram<u64>>);

impl Pauses {
    pub fn record(&mut self, cause: Cause, took: Duration) {
        const HOUR_NANOS: u64 = 3600 * 1_000_000_000;
        let new = || Histogram::new_with_max(HOUR_NANOS, 2).expect("the bounds are valid");
        self.0.entry(cause).or_insert_with(new).saturating_record(took.as_nanos() as u64);
    }

    pub fn summaries(&self) -> Vec<Summary> {
        let summarise = |(&cause, nanos): (&Cause, &Histogram<u64>)| Summary {
            cause,
            count: nanos.len(),
            median_nanos: nanos.value_at_quantile(0.5),
            p99_nanos: nanos.value_at_quantile(0.99),
            longest_nanos: nanos.max(),
        };
        self.0.iter().map(summarise).collect()
    }

    /// Item `n` counts the pauses of at most 2^n µs that no earlier item counts.
    pub fn counts_by_length(&self) -> [u64; 33] {
        let mut counts = [0; 33];
        for value in self.0.values().flat_map(Histogram::iter_recorded) {
            let micros = value.value_iterated_to().div_ceil(1000);
            counts[micros.next_power_of_two().ilog2() as usize] += value.count_at_value();
        }
        counts
    }
}
