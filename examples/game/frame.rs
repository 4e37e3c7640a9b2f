//! One frame of play.

#[cfg(feature = "rayon")]
use rayon::prelude::*;
use snugheap::{Error, Heap};

use crate::objects::{Arrow, Point, Spark, Unit};
use crate::world::{SPARKS, SQUADS_IN_A_CHUNK, TILES, World};

const SHOTS_IN_A_FRAME: usize = 300;
const ARROW_SPEED: i32 = 200;
const SPARKS_FOR_A_DEATH: usize = 8;

pub fn play(world: &mut World, heap: &mut Heap) -> Result<(), Error> {
    march(world, heap);
    shoot(world, heap)?;
    let graves = fight(heap);
    world.fallen += graves.len();
    scatter_sparks(world, heap, &graves)?;
    // Inventories whose squads have fallen go now, so that it does not matter when the heap compacts.
    heap.reclaim();
    world.scroll(heap)
}

/// Writes every unit while it reads classes, brains and chunks.
fn march(world: &World, heap: &mut Heap) {
    let (mut units, rest) = heap.split_mut::<Unit>();
    #[cfg(feature = "rayon")]
    let units = units.par_iter_mut();
    #[cfg(not(feature = "rayon"))]
    let units = units.iter_mut();
    units.for_each(|(_, unit)| {
        let class = &rest[unit.class];
        let mud = rest[rest[unit.chunk].mud][unit.position[0].unsigned_abs() as usize % TILES];
        let goal = rest[class.brain].goal(unit, world.camera);
        approach(&mut unit.position, goal, class.speed - i32::from(mud));
    });
}

/// Random units shoot at others of their chunk. This allocates, so it cannot run in a split.
fn shoot(world: &mut World, heap: &mut Heap) -> Result<(), Error> {
    for _ in 0..(SHOTS_IN_A_FRAME * world.squads_in_a_chunk).div_ceil(SQUADS_IN_A_CHUNK) {
        let chunks = &heap[world.chunks];
        let (_, &chunk) =
            chunks.get_index(world.rng.u32(..chunks.len() as u32) as usize).expect("it is in range");
        let garrison = &heap[heap[chunk].garrison];
        let [shooter, victim] = [(); 2].map(|()| garrison[world.rng.u32(..garrison.len() as u32) as usize]);
        let Some(shooter) = heap.get(shooter) else { continue };
        let arrow = Arrow { position: shooter.position, victim, damage: heap[shooter.class].damage };
        let inventory = shooter.inventory.handle();
        if heap[inventory].arrows > 0 {
            heap[inventory].arrows -= 1;
            heap.alloc(arrow)?;
        }
    }
    Ok(())
}

/// Writes arrows and units together, and frees both in bulk. Returns where units have fallen.
fn fight(heap: &mut Heap) -> Vec<Point> {
    let (mut units, rest) = heap.split_mut::<Unit>();
    let (mut arrows, _) = rest.split_mut::<Arrow>();
    arrows.retain(|_, arrow| {
        let Some(victim) = units.get_mut(arrow.victim) else { return false };
        approach(&mut arrow.position, victim.position, ARROW_SPEED);
        let has_hit = arrow.position == victim.position;
        if has_hit {
            victim.health -= arrow.damage;
        }
        !has_hit
    });
    let mut graves = Vec::new();
    units.retain(|_, unit| {
        if unit.health <= 0 {
            graves.push(unit.position);
        }
        unit.health > 0
    });
    graves
}

/// Sparks past their group's cap are not worth the memory, and are left out.
fn scatter_sparks(world: &mut World, heap: &mut Heap, graves: &[Point]) -> Result<(), Error> {
    heap.split_mut::<Spark>().0.retain(|_, spark| {
        spark.position[1] += 1;
        spark.frames_left -= 1;
        spark.frames_left > 0
    });
    for &position in graves {
        for _ in 0..SPARKS_FOR_A_DEATH {
            let spark = Spark { position, frames_left: world.rng.u32(10..90) };
            match heap.alloc_in(SPARKS, spark).map_err(Error::from) {
                Ok(_) => {}
                Err(Error::GroupFull { .. }) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

fn approach(position: &mut Point, goal: Point, speed: i32) {
    for (at, goal) in position.iter_mut().zip(goal) {
        *at += (goal - *at).clamp(-speed, speed);
    }
}
