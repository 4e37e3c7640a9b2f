//! A capped cache with random eviction whose values change size: the Redis experiment of the Mesh paper.

use std::convert::Infallible;

use super::{Plan, Stage, Stop, stage::FRAME_ALLOCATIONS};

pub const PLAN: Plan = Plan {
    run,
    cycle_frames: (PHASES[0].0 + PHASES[1].0) / FRAME_ALLOCATIONS,
    default_cycles: 1,
    default_budget: 112 << 20,
};

const CAP_BYTES: u64 = 100_000_000;
/// How many values, of what size.
const PHASES: [(u64, u64); 2] = [(700_000, 240), (170_000, 492)];

fn run(stage: &mut Stage) -> Result<Infallible, Stop> {
    let origin = stage.origin("cached value");
    let mut values = Vec::new();
    let mut cached_bytes = 0;
    loop {
        for (count, size) in PHASES {
            for _ in 0..count {
                cached_bytes += size;
                while cached_bytes > CAP_BYTES {
                    let (evicted, evicted_size) = values.swap_remove(stage.rng.usize(..values.len()));
                    cached_bytes -= evicted_size;
                    stage.free(evicted);
                }
                values.push((stage.alloc(size, origin), size));
                if stage.frame_is_full() {
                    stage.end_frame(true)?;
                }
            }
        }
    }
}
