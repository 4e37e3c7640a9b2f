//! Tells growth from a plateau, by the library's `LeakCheck`, over the frames that were played.

use serde::Serialize;
use snugheap::inspect::{LeakCheck, Tally};
use snugheap_cli::ledger::OriginTotals;

use crate::units::FRAMES_PER_HOUR;

/// The check compares the first third of a run with the last. With this many cycles, the first third
/// reaches past the time in which a workload's caches and survivors build up.
pub const LEAST_CYCLES: u64 = 12;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Trend {
    TooShort {
        frames_needed: u64,
    },
    Plateau,
    Growing {
        /// What these types hold at the end, over the length of the run.
        bytes_per_hour: u64,
        types: Vec<&'static str>,
    },
}

/// Samples what each type holds at the end of each frame.
#[derive(Default)]
pub struct Watch {
    check: LeakCheck,
    /// Those of the ledger's origins after the first, which is the unnamed one.
    names: Vec<&'static str>,
    frames: u64,
}

impl Watch {
    /// Call it with each name that the ledger is given.
    pub fn name(&mut self, name: &'static str) {
        if !self.names.contains(&name) {
            self.names.push(name);
        }
    }

    pub fn end_frame(&mut self, origins: &[OriginTotals]) {
        let tallies = origins[1..].iter().map(|of| Tally { objects: 0, bytes: of.live_bytes as usize });
        self.check.sample_tallies(self.names.iter().copied().zip(tallies));
        self.frames += 1;
    }

    pub fn trend(&self, origins: &[OriginTotals], cycle_frames: u64) -> Trend {
        let frames_needed = LEAST_CYCLES * cycle_frames;
        if self.frames < frames_needed {
            return Trend::TooShort { frames_needed };
        }
        let types = Vec::from_iter(self.check.leaks().iter().map(|leak| leak.type_name));
        if types.is_empty() {
            return Trend::Plateau;
        }
        let held: u64 = origins.iter().filter(|of| types.contains(&&*of.name)).map(|of| of.live_bytes).sum();
        Trend::Growing { bytes_per_hour: held * FRAMES_PER_HOUR / self.frames, types }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trend_of(frames: u64, live_bytes: impl Fn(u64) -> u64) -> Trend {
        let mut watch = Watch::default();
        let mut origins =
            ["(unnamed)", "Mesh"].map(|name| OriginTotals { name: name.into(), ..Default::default() });
        watch.name("Mesh");
        for frame in 1..=frames {
            origins[1].live_bytes = live_bytes(frame);
            watch.end_frame(&origins);
        }
        watch.trend(&origins, 100)
    }

    #[test]
    fn a_leak_shows_once_it_has_outgrown_the_swings() {
        let growing = Trend::Growing { bytes_per_hour: FRAMES_PER_HOUR, types: vec!["Mesh"] };
        assert_eq!(trend_of(2400, |frame| frame % 100 * 5 + frame), growing);
    }

    #[test]
    fn swings_and_a_cache_that_fills_early_are_plateaus() {
        assert_eq!(trend_of(2400, |frame| frame % 100 * 1_000_000), Trend::Plateau);
        assert_eq!(trend_of(2400, |frame| frame.min(700)), Trend::Plateau);
    }

    #[test]
    fn a_short_run_gives_no_verdict() {
        assert_eq!(trend_of(1199, |frame| frame), Trend::TooShort { frames_needed: 1200 });
    }
}
