//! A game loop that plays three levels in 8 MiB, and compacts only when its `Schedule` says so.
//!
//! `cargo run --example game`

mod audio;
mod entities;
mod level;
mod log;

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use snugheap::{Error, Group, Handle, Heap, Reason, Schedule};

use audio::Audio;
use entities::{Enemy, Player};
use log::Log;

const BUDGET: usize = 8 << 20;
const SQUADS_BY_LEVEL: [usize; 3] = [300, 500, 200];

// Each level is played the same way, at 60 frames a second.
const FRAME_TIME: Duration = Duration::from_micros(16_667);
const FRAMES: usize = 800;
const CHECKPOINT: usize = 50;
/// The player pauses the game and walks away.
const AWAY: Range<usize> = 100..750;
/// A blast comes every so many frames, and kills about a tenth of the level's enemies.
const BLAST_PERIOD: usize = 20;
const BLAST_DAMAGE: u32 = 10;

struct Game {
    heap: Heap,
    schedule: Schedule,
    rng: Rng,
    player: Handle<Player>,
    log: Log,
}

fn main() -> Result<(), Error> {
    let mut heap = Heap::builder().budget(BUDGET).prefault(true).build()?;
    let player = heap.alloc(Player { kills: 0, weapon: None })?;
    let mut game =
        Game { heap, schedule: Schedule::default(), rng: Rng::with_seed(1), player, log: Log::default() };

    for (level, squads) in (1..).zip(SQUADS_BY_LEVEL) {
        println!("level {level}");
        let kills_before = game.heap[player].kills;
        game.load(level, squads)?;
        game.play()?;
        let (kills, survivors) = (game.heap[player].kills - kills_before, game.heap.iter::<Enemy>().count());
        println!("  {kills} enemies fell, {survivors} survived");
        assert_eq!(kills + survivors, squads * level::SQUAD_SIZE);
        game.unload(level)?;
    }

    let stats = game.heap.stats();
    println!(
        "{} steps of upkeep, {} forced compactions, a peak of {} KiB",
        game.log.count(Reason::Upkeep),
        stats.forced_compactions,
        stats.peak_used_bytes >> 10,
    );
    assert_eq!(stats.forced_compactions, 0);
    for reason in [Reason::LevelLoad, Reason::Checkpoint, Reason::Idle, Reason::Waste, Reason::Upkeep] {
        assert!(game.log.count(reason) > 0, "no compaction for {reason:?}");
    }
    Ok(())
}

impl Game {
    fn load(&mut self, level: u16, squads: usize) -> Result<(), Error> {
        self.log.record(0, self.schedule.level_load(&mut self.heap));
        self.heap.set_group(Group(level));
        level::load(&mut self.heap, &mut self.rng, level, squads)
    }

    fn play(&mut self) -> Result<(), Error> {
        let audio = Audio::start(&mut self.heap)?;
        for frame in 0..FRAMES {
            let had_input = !AWAY.contains(&frame);
            if had_input {
                let damage = if frame % BLAST_PERIOD == BLAST_PERIOD - 1 { BLAST_DAMAGE } else { 0 };
                level::update(&mut self.heap, &mut self.rng, self.player, frame, damage)?;
            }
            audio.mix(frame);
            if frame == CHECKPOINT {
                self.log.record(frame, self.schedule.checkpoint(&mut self.heap));
            }
            self.log.record(frame, self.schedule.frame(&mut self.heap, FRAME_TIME, had_input));
        }
        audio.stop(&self.heap, FRAMES);
        Ok(())
    }

    /// One call frees the enemies, the sparks and the audio buffer, and whatever only they owned.
    fn unload(&mut self, level: u16) -> Result<(), Error> {
        let heap = &mut self.heap;
        heap.free_group(Group(level));

        let weapon = &heap[heap[self.player].weapon.as_ref().expect("the player has picked one up")];
        assert!(heap[&weapon.name].starts_with(&format!("level {level} spear")));
        assert!(!heap.contains(weapon.first_wielder));
        assert_eq!(heap.stats().live_objects, 3, "only the player, the weapon and its name are left");
        heap.verify()
    }
}

#[test]
fn runs() -> Result<(), Error> {
    main()
}
