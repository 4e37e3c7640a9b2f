//! A game's frame: despawn and spawn at random, run three loops over whole types, and call the schedule.
//!
//! Units follow their squads and missiles their victims. The population swings between half of its peak and
//! all of it. A round is one whole wave, so that it includes whatever compaction the schedule asks for.

use std::time::Duration;

use slotmap::{DefaultKey, DenseSlotMap, SlotMap};
use snugheap::{Handle, Heap, Object, Schedule};

use crate::case::{Case, Mean, Target, Work};
use crate::stores::seeded;

const FRAME: Duration = Duration::from_micros(16_667);
const FRAMES_IN_A_WAVE: usize = 300;
const WAVES_OF_AGEING: usize = 5;
const PEAKS: [usize; 3] = [5_000, 50_000, 500_000];

type Position = [i32; 3];

#[derive(Object)]
struct Squad {
    goal: Position,
    orders: [u32; 40],
}

#[derive(Object)]
struct Unit<K> {
    position: Position,
    squad: K,
    inventory: [u32; 22],
}

#[derive(Object)]
struct Missile<K> {
    position: Position,
    victim: K,
    damage: [u32; 6],
}

#[derive(Object)]
struct Particle {
    position: Position,
    velocity: Position,
}

#[inline(always)]
fn approach(position: &mut Position, goal: Position) {
    position.iter_mut().zip(goal).for_each(|(at, goal)| *at += (goal - *at) >> 4);
}

impl<K> Missile<K> {
    /// Returns a digest of its position.
    #[inline(always)]
    fn chase<L>(&mut self, victim: Option<&Unit<L>>) -> u64 {
        let Some(victim) = victim else { return 0 };
        approach(&mut self.position, victim.position);
        self.position[0].unsigned_abs().into()
    }
}

impl Particle {
    #[inline(always)]
    fn drift(&mut self) {
        self.position.iter_mut().zip(self.velocity).for_each(|(at, speed)| *at += speed);
    }
}

/// Somewhere that objects of type `T` can be kept.
trait Keeps<T> {
    type Key: Copy;

    fn spawn(&mut self, object: T) -> Self::Key;
    fn despawn(&mut self, key: Self::Key);
}

type KeyOf<W, T> = <W as Keeps<T>>::Key;

trait World:
    Keeps<Squad, Key = Self::SquadKey>
    + Keeps<Unit<Self::SquadKey>, Key = Self::UnitKey>
    + Keeps<Missile<Self::UnitKey>>
    + Keeps<Particle>
    + 'static
{
    type SquadKey: Copy;
    type UnitKey: Copy;

    fn empty() -> Self;
    /// Returns a digest of the missiles' positions.
    fn update(&mut self) -> u64;
    fn end_frame(&mut self) {}
}

struct Scheduled(Heap, Schedule);

impl<T: Object> Keeps<T> for Scheduled {
    type Key = Handle<T>;

    #[inline(always)]
    fn spawn(&mut self, object: T) -> Handle<T> {
        self.0.alloc(object).unwrap_or_else(|error| panic!("{error}"))
    }
    #[inline(always)]
    fn despawn(&mut self, key: Handle<T>) {
        self.0.free(key).unwrap();
    }
}

impl World for Scheduled {
    type SquadKey = Handle<Squad>;
    type UnitKey = Handle<Unit<Self::SquadKey>>;

    fn empty() -> Self {
        Self(<Heap as crate::stores::Store>::empty(), Schedule::default())
    }

    #[inline(never)]
    fn update(&mut self) -> u64 {
        let (mut units, rest) = self.0.split_mut::<Unit<Self::SquadKey>>();
        let (mut missiles, rest) = rest.split_mut::<Missile<Self::UnitKey>>();
        let (mut particles, rest) = rest.split_mut::<Particle>();
        units.iter_mut().for_each(|(_, unit)| approach(&mut unit.position, rest[unit.squad].goal));
        particles.iter_mut().for_each(|(_, particle)| particle.drift());
        missiles.iter_mut().map(|(_, missile)| missile.chase(units.get(missile.victim))).sum()
    }

    fn end_frame(&mut self) {
        self.1.frame(&mut self.0, FRAME, true);
    }
}

/// A world of one map for each type.
macro_rules! maps {
    ($name:ident, $map:ident) => {
        #[derive(Default)]
        struct $name {
            squads: $map<DefaultKey, Squad>,
            units: $map<DefaultKey, Unit<DefaultKey>>,
            missiles: $map<DefaultKey, Missile<DefaultKey>>,
            particles: $map<DefaultKey, Particle>,
        }

        maps!($name: squads Squad, units Unit<DefaultKey>, missiles Missile<DefaultKey>, particles Particle);

        impl World for $name {
            type SquadKey = DefaultKey;
            type UnitKey = DefaultKey;

            fn empty() -> Self {
                Self::default()
            }

            #[inline(never)]
            fn update(&mut self) -> u64 {
                let Self { squads, units, missiles, particles } = self;
                units.values_mut().for_each(|unit| approach(&mut unit.position, squads[unit.squad].goal));
                particles.values_mut().for_each(Particle::drift);
                missiles.values_mut().map(|missile| missile.chase(units.get(missile.victim))).sum()
            }
        }
    };
    ($name:ident: $($field:ident $object:ty),*) => {$(
        impl Keeps<$object> for $name {
            type Key = DefaultKey;

            #[inline(always)]
            fn spawn(&mut self, object: $object) -> DefaultKey {
                self.$field.insert(object)
            }
            #[inline(always)]
            fn despawn(&mut self, key: DefaultKey) {
                self.$field.remove(key).unwrap();
            }
        }
    )*};
}

maps!(SlotMaps, SlotMap);
maps!(DenseMaps, DenseSlotMap);

/// Each object is an entity of one component, so that all sides have the same bytes to read.
impl<T: hecs::Component> Keeps<T> for hecs::World {
    type Key = hecs::Entity;

    #[inline(always)]
    fn spawn(&mut self, object: T) -> hecs::Entity {
        self.spawn((object,))
    }
    #[inline(always)]
    fn despawn(&mut self, key: hecs::Entity) {
        self.despawn(key).unwrap();
    }
}

impl World for hecs::World {
    type SquadKey = hecs::Entity;
    type UnitKey = hecs::Entity;

    fn empty() -> Self {
        Self::new()
    }

    #[inline(never)]
    fn update(&mut self) -> u64 {
        let squads = self.view::<&Squad>();
        for unit in &mut self.query::<&mut Unit<hecs::Entity>>() {
            approach(&mut unit.position, squads.get(unit.squad).unwrap().goal);
        }
        self.query::<&mut Particle>().iter().for_each(Particle::drift);
        let units = self.view::<&Unit<hecs::Entity>>();
        let mut missiles = self.query::<&mut Missile<hecs::Entity>>();
        missiles.iter().map(|missile| missile.chase(units.get(missile.victim))).sum()
    }
}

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

struct Game<W: World> {
    world: W,
    dice: Dice,
    peak: usize,
    frame: usize,
    squads: Vec<W::SquadKey>,
    units: Vec<W::UnitKey>,
    missiles: Vec<KeyOf<W, Missile<W::UnitKey>>>,
    particles: Vec<KeyOf<W, Particle>>,
}

/// Despawns at least `turnover` objects at random, and spawns until there are `population`.
#[inline]
fn renew<W: Keeps<T>, T>(
    (world, dice): (&mut W, &mut Dice),
    keys: &mut Vec<W::Key>,
    (population, turnover): (usize, usize),
    spawn: impl Fn(&mut Dice) -> T,
) {
    let survivors = keys.len().min(population).saturating_sub(turnover);
    while keys.len() > survivors {
        world.despawn(keys.swap_remove(dice.below(keys.len())));
    }
    while keys.len() < population {
        keys.push(world.spawn(spawn(dice)));
    }
}

impl<W: World> Game<W> {
    fn new(peak: usize) -> Self {
        let (mut world, mut rng) = (W::empty(), seeded());
        let squads = (0..peak / 100)
            .map(|_| world.spawn(Squad { goal: [rng.i32(0..4096); 3], orders: [0; 40] }))
            .collect();
        let dice = Dice { rolls: (0..65_521).map(|_| rng.u32(..)).collect(), next: 0 };
        Self {
            world,
            dice,
            peak,
            frame: 0,
            squads,
            units: Vec::new(),
            missiles: Vec::new(),
            particles: Vec::new(),
        }
    }

    #[inline(never)]
    fn despawn_and_spawn(&mut self) {
        self.frame += 1;
        let Self { world, dice, peak, frame, squads, units, missiles, particles } = self;
        let half_wave = FRAMES_IN_A_WAVE / 2;
        // A type has so many fifths of the objects, and at its peak they live for about so many frames.
        let now = |fifths: usize, frames: usize| {
            let most = *peak * fifths / 5;
            let population =
                most / 2 + most / 2 * (*frame % FRAMES_IN_A_WAVE).abs_diff(half_wave) / half_wave;
            (population, most.div_ceil(frames))
        };
        renew((world, dice), units, now(2, 4000), |dice| Unit {
            position: [0; 3],
            squad: squads[dice.below(squads.len())],
            inventory: [0; 22],
        });
        renew((world, dice), missiles, now(1, 200), |dice| Missile {
            position: [0; 3],
            victim: units[dice.below(units.len())],
            damage: [1; 6],
        });
        renew((world, dice), particles, now(2, 133), |_| Particle { position: [0; 3], velocity: [1; 3] });
    }
}

fn play<W: World>(peak: usize) -> impl Work {
    let mut game = Game::<W>::new(peak);
    // Updates move nothing in memory, so the world can age without them.
    for _ in 0..WAVES_OF_AGEING * FRAMES_IN_A_WAVE {
        game.despawn_and_spawn();
        game.world.end_frame();
    }
    move |watch| {
        let mut frame = || {
            game.despawn_and_spawn();
            let digest = game.world.update();
            game.world.end_frame();
            digest
        };
        watch.time(|| (0..FRAMES_IN_A_WAVE).map(|_| frame()).sum())
    }
}

fn beside<W: World>(peer: &'static str, mean: Mean) -> [Case; 3] {
    PEAKS.map(|peak| {
        Case::new(format!("game/{peak} objects, a frame beside {peer}"), FRAMES_IN_A_WAVE, move || {
            play::<Scheduled>(peak)
        })
        .peer(peer, move || play::<W>(peak))
        .mean(mean)
    })
}

pub fn cases() -> Vec<Case> {
    let mean = |name, rate| Mean { name, target: Target::Rate(rate) };
    let cases = [
        beside::<SlotMaps>("SlotMap", mean("A frame beside one SlotMap a type", 1.0)),
        beside::<DenseMaps>("DenseSlotMap", mean("A frame beside one DenseSlotMap a type", 0.8)),
        beside::<hecs::World>("hecs", mean("A frame beside hecs", 0.8)),
    ];
    cases.into_iter().flatten().collect()
}
