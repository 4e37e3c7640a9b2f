//! A game's frame after an hour of play: spawn, update through references, despawn, scheduled steps.
//!
//! The population swings between 25,000 and 50,000 in waves. A round is one whole wave, so that it includes
//! whatever compaction the schedule asks for.

use std::time::Duration;

use snugheap::{Heap, Object, Schedule};

use crate::case::{Case, Target, Work};
use crate::stores::{BOXES, Boxes, Store, seeded};

const FRAME: Duration = Duration::from_micros(16_667);
const FRAMES_IN_AN_HOUR: usize = 60 * 60 * 60;
const FRAMES_IN_A_WAVE: usize = 300;
const SQUADS: usize = 500;

type Position = [i32; 3];

#[derive(Object)]
struct Squad {
    goal: Position,
    orders: [u32; 40],
}

#[derive(Object)]
struct Unit<L> {
    position: Position,
    squad: L,
    inventory: [u32; 22],
}

#[derive(Object)]
struct Missile<L> {
    position: Position,
    victim: L,
    damage: [u32; 6],
}

#[derive(Object)]
struct Particle {
    position: Position,
    velocity: Position,
}

type UnitIn<S> = Unit<<S as Store>::Link<Squad>>;
type MissileIn<S> = Missile<<S as Store>::Link<UnitIn<S>>>;

/// Random numbers drawn beforehand.
struct Dice {
    rolls: Vec<u32>,
    next: usize,
}

impl Dice {
    #[inline]
    fn below(&mut self, limit: usize) -> usize {
        self.next = if self.next + 1 == self.rolls.len() { 0 } else { self.next + 1 };
        ((u64::from(self.rolls[self.next]) * limit as u64) >> 32) as usize
    }
}

struct Game<S: Store> {
    store: S,
    dice: Dice,
    frame: usize,
    squads: Vec<S::Key<Squad>>,
    units: Vec<S::Key<UnitIn<S>>>,
    missiles: Vec<S::Key<MissileIn<S>>>,
    particles: Vec<S::Key<Particle>>,
}

#[inline]
fn approach(position: &mut Position, goal: Position) {
    position.iter_mut().zip(goal).for_each(|(at, goal)| *at += (goal - *at) >> 4);
}

/// Despawns at least `turnover` objects at random, and spawns until there are `population`.
#[inline]
fn renew<S: Store, T: Object>(
    (store, dice): (&mut S, &mut Dice),
    keys: &mut Vec<S::Key<T>>,
    (population, turnover): (usize, usize),
    spawn: impl Fn(&S, &mut Dice) -> T,
) {
    let survivors = keys.len().min(population).saturating_sub(turnover);
    while keys.len() > survivors {
        store.discard::<T>(keys.swap_remove(dice.below(keys.len())));
    }
    while keys.len() < population {
        let value = spawn(store, dice);
        keys.push(store.add(value));
    }
}

impl<S: Store> Game<S> {
    fn new() -> Self {
        let (mut store, mut rng) = (S::empty(), seeded());
        let squads =
            (0..SQUADS).map(|_| store.add(Squad { goal: [rng.i32(0..4096); 3], orders: [0; 40] })).collect();
        let dice = Dice { rolls: (0..65_521).map(|_| rng.u32(..)).collect(), next: 0 };
        Self { store, dice, frame: 0, squads, units: Vec::new(), missiles: Vec::new(), particles: Vec::new() }
    }

    fn despawn_and_spawn(&mut self) {
        self.frame += 1;
        let Self { store, dice, frame, squads, units, missiles, particles } = self;
        let half_wave = FRAMES_IN_A_WAVE / 2;
        let now =
            |most: usize| most / 2 + most / 2 * (*frame % FRAMES_IN_A_WAVE).abs_diff(half_wave) / half_wave;
        renew((store, dice), units, (now(20_000), 5), |store, dice| Unit {
            position: [0; 3],
            squad: store.link_to::<Squad>(squads[dice.below(SQUADS)]),
            inventory: [0; 22],
        });
        renew((store, dice), missiles, (now(10_000), 50), |store, dice| {
            let victim = store.link_to::<UnitIn<S>>(units[dice.below(units.len())]);
            Missile { position: [0; 3], victim, damage: [1; 6] }
        });
        renew((store, dice), particles, (now(20_000), 150), |_, _| Particle {
            position: [0; 3],
            velocity: [1; 3],
        });
    }

    /// Returns a digest of the missiles' positions.
    fn update(&mut self) -> u64 {
        let (store, mut digest) = (&mut self.store, 0);
        for &unit in &self.units {
            let goal = store.follow::<Squad>(store.at::<UnitIn<S>>(unit).squad).unwrap().goal;
            approach(&mut store.at_mut::<UnitIn<S>>(unit).position, goal);
        }
        for &missile in &self.missiles {
            if let Some(victim) = store.follow::<UnitIn<S>>(store.at::<MissileIn<S>>(missile).victim) {
                let goal = victim.position;
                let position = &mut store.at_mut::<MissileIn<S>>(missile).position;
                approach(position, goal);
                digest += u64::from(position[0].unsigned_abs());
            }
        }
        for &particle in &self.particles {
            let Particle { position, velocity } = store.at_mut::<Particle>(particle);
            position.iter_mut().zip(velocity).for_each(|(at, speed)| *at += *speed);
        }
        digest
    }
}

fn play<S: Store>(mut end_frame: impl FnMut(&mut S) + 'static) -> impl Work {
    let mut game = Game::<S>::new();
    // Updates move nothing in memory, so the hour can pass without them.
    for _ in 0..FRAMES_IN_AN_HOUR {
        game.despawn_and_spawn();
        end_frame(&mut game.store);
    }
    move |watch| {
        let mut frame = || {
            game.despawn_and_spawn();
            let digest = game.update();
            end_frame(&mut game.store);
            digest
        };
        watch.time(|| (0..FRAMES_IN_A_WAVE).map(|_| frame()).sum())
    }
}

pub fn cases() -> Vec<Case> {
    let scheduled = || {
        let mut schedule = Schedule::default();
        play(move |heap: &mut Heap| _ = schedule.frame(heap, FRAME, true))
    };
    let case = Case::new("game/a frame, after an hour", FRAMES_IN_A_WAVE, scheduled);
    vec![case.peer(BOXES, || play(|_: &mut Boxes| {})).target(Target::Rate(2.0))]
}
