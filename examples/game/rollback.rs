//! Two players under ggrs's sync test, which goes back seven frames in every frame, plays them again, and
//! compares the checksums. A session over a network makes the same three requests.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use ggrs::{Config, GgrsRequest, PredictRepeatLast, SessionBuilder};
use snugheap::{Heap, Schedule, Snapshot};

use crate::objects::{Arrow, Inventory, Spark, Unit};
use crate::world::World;
use crate::{FRAME_TIME, Outcome, frame, saves};

const PLAYERS: usize = 2;
const ROLLBACK_FRAMES: usize = 7;
/// ggrs asks for no frame that is older than its window of prediction.
const WINDOW: usize = ROLLBACK_FRAMES + 1;

struct Game;

impl Config for Game {
    /// How far a player steers the camera north.
    type Input = i8;
    type InputPredictor = PredictRepeatLast;
    /// The heap's snapshots stay in a ring of our own, where they keep their memory.
    type State = World;
    type Address = ();
}

/// Returns how often the game was rolled back.
pub fn run(world: &mut World, heap: &mut Heap, frames: usize) -> Outcome<usize> {
    let mut session = SessionBuilder::<Game>::new()
        .with_num_players(PLAYERS)?
        .with_max_prediction_window(WINDOW)
        .with_check_distance(ROLLBACK_FRAMES)
        .start_synctest_session()?;
    let schema = saves::schema();
    let mut ring = [(); WINDOW + 1].map(|()| Snapshot::new(&schema));
    let (mut schedule, mut players, mut rollbacks) = (Schedule::default(), Rng::with_seed(2), 0);

    for number in 0..frames {
        (0..PLAYERS).try_for_each(|player| session.add_local_input(player, players.i8(-9..=9)))?;
        for request in session.advance_frame()? {
            match request {
                GgrsRequest::SaveGameState { cell, frame } => {
                    heap.snapshot(&mut ring[frame as usize % (WINDOW + 1)])?;
                    cell.save(frame, Some(world.clone()), Some(checksum(world, heap).into()));
                }
                GgrsRequest::LoadGameState { cell, frame } => {
                    heap.restore(&ring[frame as usize % (WINDOW + 1)])?;
                    *world = cell.load().expect("the frame was saved");
                    rollbacks += 1;
                }
                GgrsRequest::AdvanceFrame { inputs } => {
                    world.camera[1] += inputs.iter().map(|&(north, _)| i32::from(north)).sum::<i32>();
                    frame::play(world, heap)?;
                }
            }
        }
        // Compaction is invisible, so it runs once for each real frame, and however the peers' clocks like.
        schedule.frame(heap, FRAME_TIME, true);
        if number % 500 == 499 {
            heap.compact();
        }
    }
    Ok(rollbacks)
}

/// Covers the handles and the order of the objects, as well as their values.
pub fn checksum(world: &World, heap: &Heap) -> u64 {
    let mut hasher = DefaultHasher::new();
    (world.rng.get_seed(), world.camera, world.fallen).hash(&mut hasher);
    for (handle, unit) in heap.iter::<Unit>() {
        (handle, unit.position, unit.health, &unit.inventory, unit.inventory.owners()).hash(&mut hasher);
    }
    heap.iter::<Inventory>().for_each(|(handle, it)| (handle, it.arrows).hash(&mut hasher));
    heap.iter::<Arrow>().for_each(|(handle, it)| (handle, it.position, it.victim).hash(&mut hasher));
    heap.iter::<Spark>().for_each(|(handle, it)| (handle, it.position, it.frames_left).hash(&mut hasher));
    hasher.finish()
}
