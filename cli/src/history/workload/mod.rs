//! The simulated programs that `soak` runs. Each is a seeded history in frames.

mod cache;
mod levels;
mod script;
mod sparse;
mod stage;
mod streaming;

use std::convert::Infallible;

use clap::ValueEnum;
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use self::stage::{Stage, Stop};
use super::{Account, Sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    /// A game loads and unloads levels of up to 64 MiB; a few objects outlive each
    Levels,
    /// A cache of 100 MB evicts at random while its values change size
    Cache,
    /// A tenth of 2 million small objects survive; then come large arrays
    Sparse,
    /// A scripting runtime leaves tables, closures and strings to the collector
    Script,
    /// A game streams textures of up to 4 MiB during play, in a heap that is 90% full
    Streaming,
}

pub struct Plan {
    /// Repeats the workload's cycle until the stage stops it.
    run: fn(&mut Stage) -> Result<Infallible, Stop>,
    /// The frames after which its live bytes are back where they were.
    cycle_frames: u64,
    default_cycles: u64,
    pub default_budget: u64,
}

impl Plan {
    pub fn default_frames(&self) -> u64 {
        self.cycle_frames * self.default_cycles
    }
}

impl Workload {
    pub fn plan(self) -> &'static Plan {
        match self {
            Self::Levels => &levels::PLAN,
            Self::Cache => &cache::PLAN,
            Self::Sparse => &sparse::PLAN,
            Self::Script => &script::PLAN,
            Self::Streaming => &streaming::PLAN,
        }
    }
}

/// All that decides a workload's steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Recipe {
    pub workload: Workload,
    pub seed: u64,
    pub frames: u64,
    pub leak_bytes_per_hour: u64,
}

impl Recipe {
    pub(super) fn play(&self, progress: &ProgressBar, sink: Sink) -> Account {
        let mut stage = Stage::new(*self, progress, sink);
        let Err(Stop) = (self.workload.plan().run)(&mut stage);
        stage.finish()
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;
    use crate::history::{Moment, Step};

    fn steps(workload: Workload, seed: u64) -> Vec<Step> {
        let mut all = Vec::new();
        Recipe { workload, seed, frames: 5000, leak_bytes_per_hour: 0 }.play(
            &ProgressBar::hidden(),
            &mut |steps| {
                all.extend_from_slice(steps);
                ControlFlow::Continue(())
            },
        );
        all
    }

    #[test]
    fn streaming_stays_near_90_percent_of_its_budget_while_textures_come_and_go() {
        let budget = Workload::Streaming.plan().default_budget;
        let (mut sizes, mut live, mut frames) = (std::collections::HashMap::new(), 0, 0);
        let mut streamed = Vec::new();
        for step in steps(Workload::Streaming, 1) {
            let is_playing = frames > 360;
            match step {
                Step::Alloc { block, size, .. } => {
                    live += size;
                    sizes.insert(block, size);
                    streamed.extend((is_playing && size > 256).then_some(size));
                }
                Step::Free(block) => live -= sizes[&block],
                Step::Pause(Moment::Frame { had_input: true }) => {
                    frames += 1;
                    assert!(!is_playing || (880..=901).contains(&(live * 1000 / budget)), "{live} B");
                }
                other => panic!("{other:?} is no part of seamless play"),
            }
        }
        assert!(streamed.iter().sum::<u64>() > 3 * budget);
        assert!((3 << 20..=4 << 20).contains(streamed.iter().max().unwrap()));
    }

    #[test]
    fn the_seed_decides_the_history_and_every_frame_allocates_100_times() {
        for &workload in Workload::value_variants() {
            let history = steps(workload, 1);
            assert!(history == steps(workload, 1) && history != steps(workload, 2), "{workload:?}");

            let frames = history.split_inclusive(|step| matches!(step, Step::Pause(Moment::Frame { .. })));
            let allocates = |step: &&Step| matches!(step, Step::Alloc { .. } | Step::AllocTable { .. });
            let allocations: Vec<_> = frames.map(|frame| frame.iter().filter(allocates).count()).collect();
            assert_eq!(allocations.len(), 5000, "{workload:?}");
            assert!(allocations.iter().all(|&count| count >= 100), "{workload:?}");
        }
    }
}
