//! Many small objects of which few survive, scattered, followed by large arrays.

use std::convert::Infallible;

use super::{Plan, Stage, Stop, stage::FRAME_ALLOCATIONS};
use crate::history::{Moment, Step};

pub const PLAN: Plan = Plan {
    run,
    cycle_frames: OBJECTS as u64 / FRAME_ALLOCATIONS
        + ((OBJECTS - SURVIVORS) / FREES_PER_FRAME + ARRAYS) as u64,
    default_cycles: 1,
    default_budget: 320 << 20,
};

const OBJECTS: usize = 2_000_000;
const SURVIVORS: usize = OBJECTS / 10;
const FREES_PER_FRAME: usize = 1000;
const ARRAYS: usize = 220;
const ARRAY_BYTES: u64 = 1 << 20;

fn run(stage: &mut Stage) -> Result<Infallible, Stop> {
    let (small, array) = (stage.origin("small object"), stage.origin("large array"));
    let mut blocks = Vec::new();
    loop {
        for _ in 0..OBJECTS {
            let size = stage.rng.u64(16..=256);
            blocks.push(stage.alloc(size, small));
            if stage.frame_is_full() {
                stage.end_frame(true)?;
            }
        }
        stage.rng.shuffle(&mut blocks);
        while blocks.len() > SURVIVORS {
            blocks.drain(blocks.len() - FREES_PER_FRAME..).for_each(|block| stage.free(block));
            stage.end_frame(true)?;
        }
        for _ in 0..ARRAYS {
            blocks.push(stage.alloc(ARRAY_BYTES, array));
            stage.end_frame(true)?;
        }
        blocks.drain(..).for_each(|block| stage.free(block));
        stage.push(Step::Pause(Moment::LevelLoad));
    }
}
