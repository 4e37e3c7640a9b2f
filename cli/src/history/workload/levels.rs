//! A game that loads, plays and unloads levels, each with its own mix of sizes.

use std::{collections::VecDeque, convert::Infallible, ops::RangeInclusive};

use snugheap_cli::ledger::{BlockId, Origin};

use super::{Plan, Stage, Stop};
use crate::{
    history::{Moment, Step, trend},
    units::FRAMES_PER_SECOND,
};

pub const PLAN: Plan = Plan {
    run,
    cycle_frames: LOAD_FRAMES + PLAY_FRAMES + MENU_FRAMES,
    default_cycles: trend::LEAST_CYCLES,
    default_budget: 100 << 20,
};

const LOAD_FRAMES: u64 = 5 * FRAMES_PER_SECOND;
const PLAY_FRAMES: u64 = 275 * FRAMES_PER_SECOND;
const MENU_FRAMES: u64 = 20 * FRAMES_PER_SECOND;
const CHECKPOINT_FRAMES: u64 = 60 * FRAMES_PER_SECOND;
const LEVEL_BYTES: RangeInclusive<u64> = 48 << 20..=64 << 20;
/// One asset in this many outlives its level, by up to `LONGEST_STAY` levels.
const SURVIVOR_ODDS: u32 = 20;
const LONGEST_STAY: usize = 3;
const ENTITIES: usize = 1024;
const RESPAWNS_PER_FRAME: usize = 8;

/// One kind of asset in one level.
struct Kind {
    origin: Origin,
    typical_size: u64,
    bytes: u64,
    loaded_bytes: u64,
}

struct Asset {
    block: BlockId,
    origin: Origin,
    size: u64,
}

fn run(stage: &mut Stage) -> Result<Infallible, Stop> {
    // The first list goes with the current level, the second with the next, and so on.
    let mut survivors = VecDeque::from(vec![Vec::new(); LONGEST_STAY + 1]);
    // Kept from level to level: freeing it would disturb the system allocator while that is measured.
    let mut assets = Vec::new();
    loop {
        load(stage, &mut assets, &mut survivors)?;
        let entities = play(stage, &mut assets)?;

        let expired = survivors.pop_front().into_iter().flatten();
        assets
            .drain(..)
            .map(|asset| asset.block)
            .chain(entities)
            .chain(expired)
            .for_each(|block| stage.free(block));
        survivors.push_back(Vec::new());
        stage.push(Step::Pause(Moment::LevelLoad));
        for _ in 0..MENU_FRAMES {
            stage.end_frame(false)?;
        }
    }
}

fn choose_mix(stage: &mut Stage) -> [Kind; 3] {
    let level_bytes = stage.rng.u64(LEVEL_BYTES);
    // One kind makes up most of a level: a town is mostly nodes, a landscape mostly textures.
    let minor = [(); 2].map(|()| stage.rng.u64(5..=15));
    let mut percent = [100 - minor[0] - minor[1], minor[0], minor[1]];
    stage.rng.shuffle(&mut percent);
    [
        ("scene node", 64, 256, percent[0]),
        ("mesh", 1 << 10, 16 << 10, percent[1]),
        ("texture", 64 << 10, 1 << 20, percent[2]),
    ]
    .map(|(name, smallest, largest, percent)| Kind {
        origin: stage.origin(name),
        typical_size: stage.log_uniform(smallest, largest),
        bytes: level_bytes * percent / 100,
        loaded_bytes: 0,
    })
}

fn load(
    stage: &mut Stage,
    assets: &mut Vec<Asset>,
    survivors: &mut VecDeque<Vec<BlockId>>,
) -> Result<(), Stop> {
    let survivor = stage.origin("kept across levels");
    let mut mix = choose_mix(stage);
    for frame in 1..=LOAD_FRAMES {
        for kind in &mut mix {
            while kind.loaded_bytes < kind.bytes * frame / LOAD_FRAMES {
                let size = stage.size_near(kind.typical_size).min(kind.bytes - kind.loaded_bytes);
                kind.loaded_bytes += size;
                if stage.rng.u32(..SURVIVOR_ODDS) == 0 {
                    let stay = stage.rng.usize(1..=LONGEST_STAY);
                    survivors[stay].push(stage.alloc(size, survivor));
                } else {
                    assets.push(Asset { block: stage.alloc(size, kind.origin), origin: kind.origin, size });
                }
            }
        }
        stage.end_frame(true)?;
    }
    Ok(())
}

/// Each frame respawns some entities and streams one asset in again. Returns the last entities.
fn play(stage: &mut Stage, assets: &mut [Asset]) -> Result<Vec<BlockId>, Stop> {
    let entity = stage.origin("entity");
    let entity_size = stage.log_uniform(64, 256);
    let spawn = |stage: &mut Stage| {
        let size = stage.size_near(entity_size);
        stage.alloc(size, entity)
    };
    let mut entities: Vec<_> = (0..ENTITIES).map(|_| spawn(stage)).collect();
    for frame in 1..=PLAY_FRAMES {
        for _ in 0..RESPAWNS_PER_FRAME {
            let block = &mut entities[stage.rng.usize(..ENTITIES)];
            stage.free(*block);
            *block = spawn(stage);
        }
        let asset = &mut assets[stage.rng.usize(..assets.len())];
        stage.free(asset.block);
        asset.block = stage.alloc(asset.size, asset.origin);

        if frame.is_multiple_of(CHECKPOINT_FRAMES) {
            stage.push(Step::Pause(Moment::Checkpoint));
        }
        stage.end_frame(true)?;
    }
    Ok(entities)
}
