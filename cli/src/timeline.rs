//! Memory over a whole run, in a bounded number of intervals.

use serde::{Deserialize, Serialize};

const MOST_INTERVALS: u64 = 512;

/// The highest figures in one interval. The counts run from the start of the history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    /// The frame or the event of the last sample.
    pub at: u64,
    pub live_bytes: u64,
    pub used_bytes: u64,
    pub compactions: u64,
    pub forced_compactions: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    /// Intervals are 2^`shift` long. Those without a sample have no point.
    shift: u32,
    points: Vec<Point>,
}

impl Timeline {
    /// Samples come in order.
    pub fn add(&mut self, sample: Point) {
        while sample.at >> self.shift >= MOST_INTERVALS {
            self.shift += 1;
            std::mem::take(&mut self.points).into_iter().for_each(|point| self.add(point));
        }
        match self.points.last_mut() {
            Some(last) if last.at >> self.shift == sample.at >> self.shift => {
                let live_bytes = last.live_bytes.max(sample.live_bytes);
                *last = Point { live_bytes, used_bytes: last.used_bytes.max(sample.used_bytes), ..sample };
            }
            _ => self.points.push(sample),
        }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_peak_and_its_end_in_few_points() {
        let mut timeline = Timeline::default();
        for at in 0..100_000 {
            timeline.add(Point {
                at,
                used_bytes: if at == 777 { 9 } else { 1 },
                compactions: at,
                ..Point::default()
            });
        }
        let points = timeline.points();
        assert!((256..=512).contains(&points.len()));
        assert_eq!(points.iter().filter(|point| point.used_bytes == 9).count(), 1);
        assert_eq!(points.last().unwrap().compactions, 99_999);
    }
}
