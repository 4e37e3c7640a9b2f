//! An open-world game that streams textures in and out during play, in a heap that is 90% full.
//!
//! After the start there is no loading screen, checkpoint or idle time, so a heap has only its frames.

use std::{collections::VecDeque, convert::Infallible};

use snugheap_cli::ledger::{BlockId, Origin};

use super::{Plan, Stage, Stop};
use crate::{history::trend, units::FRAMES_PER_SECOND};

pub const PLAN: Plan = Plan {
    run,
    cycle_frames: (LEGS[0].0 + LEGS[1].0) * FRAMES_PER_SECOND,
    default_cycles: trend::LEAST_CYCLES,
    default_budget: BUDGET,
};

const BUDGET: u64 = 320 << 20;
/// Seconds, and the bytes streamed in each: the player travels, and then stays in one place.
const LEGS: [(u64, u64); 2] = [(40, 24 << 20), (20, 4 << 20)];
const LOAD_FRAMES: u64 = 5 * FRAMES_PER_SECOND;
const SMALLEST_TEXTURE: u64 = 16 << 10;
const LARGEST_TEXTURE: u64 = 4 << 20;
/// The textures of the interface and the player, which never leave.
const RESIDENT_BYTES: u64 = 24 << 20;
const ENTITIES: usize = 50_000;
const TYPICAL_ENTITY: u64 = 160;
const RESPAWNS_PER_FRAME: usize = 64;
/// The streamed textures get what the rest leaves of 90% of the budget.
const STREAMED_BYTES: u64 = BUDGET / 10 * 9 - RESIDENT_BYTES - ENTITIES as u64 * TYPICAL_ENTITY;

struct Streamer {
    origin: Origin,
    /// Blocks and their sizes, the oldest first.
    textures: VecDeque<(BlockId, u64)>,
    held_bytes: u64,
    /// The size of the texture that is being read, and how much of it has come.
    next_size: u64,
    read_bytes: u64,
}

impl Streamer {
    /// Reads this many bytes more, and allocates each texture that is then whole.
    fn read(&mut self, stage: &mut Stage, bytes: u64) {
        self.read_bytes += bytes;
        while self.read_bytes >= self.next_size {
            let size = std::mem::replace(&mut self.next_size, texture_size(stage));
            self.read_bytes -= size;
            self.held_bytes += size;
            while self.held_bytes > STREAMED_BYTES {
                // What the player has left behind goes first, but a path winds, so not in strict order.
                let index = stage.rng.usize(..=self.textures.len() / 2);
                let (block, size) = self.textures.remove(index).expect("many textures are held");
                self.held_bytes -= size;
                stage.free(block);
            }
            self.textures.push_back((stage.alloc(size, self.origin), size));
        }
    }
}

fn texture_size(stage: &mut Stage) -> u64 {
    stage.log_uniform(SMALLEST_TEXTURE, LARGEST_TEXTURE)
}

fn run(stage: &mut Stage) -> Result<Infallible, Stop> {
    let [entity, resident, origin] =
        ["entity", "resident texture", "streamed texture"].map(|name| stage.origin(name));
    let spawn = |stage: &mut Stage| {
        let size = stage.size_near(TYPICAL_ENTITY);
        stage.alloc(size, entity)
    };
    let next_size = texture_size(stage);
    let mut streamer =
        Streamer { origin, textures: VecDeque::new(), held_bytes: 0, next_size, read_bytes: 0 };
    let (mut entities, mut resident_bytes) = (Vec::new(), 0);

    for frame in 1..=LOAD_FRAMES {
        while resident_bytes < RESIDENT_BYTES * frame / LOAD_FRAMES {
            let size = texture_size(stage).min(RESIDENT_BYTES - resident_bytes);
            resident_bytes += size;
            stage.alloc(size, resident);
        }
        entities.resize_with(ENTITIES * frame as usize / LOAD_FRAMES as usize, || spawn(stage));
        streamer.read(stage, STREAMED_BYTES / LOAD_FRAMES);
        stage.end_frame(true)?;
    }
    loop {
        for (seconds, bytes_per_second) in LEGS {
            for _ in 0..seconds * FRAMES_PER_SECOND {
                for _ in 0..RESPAWNS_PER_FRAME {
                    let block = &mut entities[stage.rng.usize(..ENTITIES)];
                    stage.free(*block);
                    *block = spawn(stage);
                }
                streamer.read(stage, bytes_per_second / FRAMES_PER_SECOND);
                stage.end_frame(true)?;
            }
        }
    }
}
