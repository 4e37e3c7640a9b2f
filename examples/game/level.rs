//! Fills the heap with a level, and plays it a frame at a time.

use fastrand::Rng;
use snugheap::{Error, Handle, Heap};

use crate::entities::{Enemy, Player, Spark, Weapon};

pub const SQUAD_SIZE: usize = 8;
const SPARKS_PER_KILL: usize = 12;

/// Everything joins the heap's current group.
pub fn load(heap: &mut Heap, rng: &mut Rng, level: u16, squads: usize) -> Result<(), Error> {
    for squad in 0..squads {
        let route = heap.alloc_slice_with(rng.usize(4..200), |_| [rng.f32(), rng.f32()])?;
        let route = heap.share(route)?;
        let mut leader = None;
        for _ in 0..SQUAD_SIZE {
            let name = heap.alloc_shared_str(&format!("level {level} spear of squad {squad}"))?;
            let weapon = heap.alloc_shared(Weapon { name, first_wielder: Handle::default() })?;
            let enemy = heap.alloc(Enemy {
                health: rng.u32(1..=100),
                position: heap[&route][0],
                weapon: weapon.clone(),
                route: route.clone(),
                leader,
            })?;
            heap[&weapon].first_wielder = enemy;
            leader.get_or_insert(heap.link(enemy));
        }
    }
    Ok(())
}

/// Moves every enemy, hurts each by `damage`, and ages the sparks.
pub fn update(
    heap: &mut Heap,
    rng: &mut Rng,
    player: Handle<Player>,
    frame: usize,
    damage: u32,
) -> Result<(), Error> {
    // A cursor holds no borrow, so the loop can allocate and free.
    let mut enemies = heap.cursor::<Enemy>();
    while let Some(enemy) = enemies.next(heap) {
        let goal = goal(heap, &heap[enemy], frame);
        let Enemy { position, health, .. } = &mut heap[enemy];
        *position = [0, 1].map(|axis| position[axis].midpoint(goal[axis]));
        *health = health.saturating_sub(damage);
        if *health == 0 {
            kill(heap, rng, player, enemy)?;
        }
    }

    let mut sparks = heap.cursor::<Spark>();
    while let Some(spark) = sparks.next(heap) {
        let Spark { frames_left, trail } = &mut heap[spark];
        trail[*frames_left as usize % trail.len()][1] -= 0.01;
        *frames_left -= 1;
        if *frames_left == 0 {
            heap.free(spark)?;
        }
    }
    Ok(())
}

/// An enemy follows its leader for as long as there is one, and then the route.
fn goal(heap: &Heap, enemy: &Enemy, frame: usize) -> [f32; 2] {
    match enemy.leader.and_then(|leader| heap.get(leader)) {
        Some(leader) => leader.position,
        None => {
            let route = &heap[&enemy.route];
            route[frame % route.len()]
        }
    }
}

/// The player swaps weapons. The one put down has no owner left, and the schedule's next step drops it.
fn kill(heap: &mut Heap, rng: &mut Rng, player: Handle<Player>, enemy: Handle<Enemy>) -> Result<(), Error> {
    let Enemy { position, weapon, .. } = heap.take(enemy)?;
    assert_eq!(heap[&weapon].first_wielder, enemy);
    heap[player].kills += 1;
    heap[player].weapon = Some(weapon);
    for _ in 0..SPARKS_PER_KILL {
        heap.alloc(Spark { frames_left: rng.u32(5..40), trail: [position; 16] })?;
    }
    Ok(())
}
