//! Tells steady growth from a plateau.
//!
//! A run is cut into equal windows. In each, a type's *floor* is the least that it held at the end of a
//! frame. Loads and bursts come and go above the floor; only what is never freed raises it.

use serde::Serialize;
use snugheap_cli::ledger::OriginTotals;

use crate::units::FRAMES_PER_HOUR;

pub const WINDOWS: u64 = 12;
/// Caches and pools may fill during these first windows.
const WARM_UP: usize = 4;
/// Growth is steady if no window adds less than the average window divided by this.
const STEADINESS: u64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Trend {
    /// The run does not give each window a whole cycle of the workload.
    TooShort {
        frames_needed: u64,
    },
    Plateau,
    Growing {
        bytes_per_hour: u64,
        types: Vec<String>,
    },
}

pub struct Floors {
    window_frames: u64,
    cycle_frames: u64,
    frames_left: u64,
    /// By origin.
    current: Vec<u64>,
    finished: Vec<Vec<u64>>,
}

impl Floors {
    pub fn new(run_frames: u64, cycle_frames: u64) -> Self {
        let window_frames = (run_frames / WINDOWS).max(cycle_frames);
        Self {
            window_frames,
            cycle_frames,
            frames_left: window_frames,
            current: Vec::new(),
            finished: Vec::new(),
        }
    }

    pub fn end_frame(&mut self, origins: &[OriginTotals]) {
        self.current.resize(origins.len(), u64::MAX);
        for (floor, origin) in self.current.iter_mut().zip(origins) {
            *floor = origin.live_bytes.min(*floor);
        }
        self.frames_left -= 1;
        if self.frames_left == 0 {
            self.frames_left = self.window_frames;
            self.finished.push(std::mem::take(&mut self.current));
        }
    }

    /// A run that ended early is judged on the windows that it finished, if they are half or more.
    pub fn trend(&self, origins: &[OriginTotals], ended_early: bool) -> Trend {
        let needed = if ended_early { WINDOWS / 2 } else { WINDOWS };
        if (self.finished.len() as u64) < needed {
            return Trend::TooShort { frames_needed: WINDOWS * self.cycle_frames };
        }
        let settled = &self.finished[self.finished.len() * WARM_UP / WINDOWS as usize..];
        let (mut bytes_per_window, mut types) = (0, Vec::new());
        for (index, origin) in origins.iter().enumerate() {
            let floors: Vec<u64> =
                settled.iter().map(|window| window.get(index).copied().unwrap_or(0)).collect();
            if let Some(rise) = steady_rise(&floors) {
                bytes_per_window += rise;
                types.push(origin.name.clone());
            }
        }
        if types.is_empty() {
            return Trend::Plateau;
        }
        Trend::Growing { bytes_per_hour: bytes_per_window * FRAMES_PER_HOUR / self.window_frames, types }
    }
}

/// The average rise from one floor to the next, if it is steady.
fn steady_rise(floors: &[u64]) -> Option<u64> {
    let average = floors.last()?.checked_sub(floors[0])? / (floors.len() as u64 - 1);
    let steady = floors.windows(2).all(|pair| pair[1].saturating_sub(pair[0]) * STEADINESS >= average);
    (average > 0 && steady).then_some(average)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trend_of(frames: u64, live_bytes: impl Fn(u64) -> u64) -> Trend {
        let mut floors = Floors::new(frames, 100);
        let mut origins = [OriginTotals { name: "Mesh".into(), ..OriginTotals::default() }];
        for frame in 0..frames {
            origins[0].live_bytes = live_bytes(frame);
            floors.end_frame(&origins);
        }
        floors.trend(&origins, false)
    }

    #[test]
    fn a_slow_leak_shows_under_large_swings() {
        let growing = Trend::Growing { bytes_per_hour: FRAMES_PER_HOUR, types: vec!["Mesh".into()] };
        assert_eq!(trend_of(2400, |frame| frame % 100 * 1_000_000 + frame), growing);
    }

    #[test]
    fn swings_a_filling_cache_and_one_jump_are_plateaus() {
        assert_eq!(trend_of(2400, |frame| frame % 100 * 1_000_000), Trend::Plateau);
        assert_eq!(trend_of(2400, |frame| frame.min(1800)), Trend::Plateau);
        assert_eq!(trend_of(2400, |frame| if frame < 1500 { 10 } else { 9000 }), Trend::Plateau);
    }

    #[test]
    fn a_short_run_gives_no_verdict() {
        assert_eq!(trend_of(1199, |frame| frame), Trend::TooShort { frames_needed: 1200 });
    }
}
