//! The game's objects. `Strong` owns, `Link` is followed every frame, and `Handle` now and then.

use snugheap::{Handle, Link, Object, Strong};

#[derive(Object)]
#[object(acyclic)]
pub struct Player {
    pub kills: usize,
    /// A weapon that is picked up has one more owner, and so outlives its level.
    pub weapon: Option<Strong<Weapon>>,
}

#[derive(Object)]
#[object(acyclic)]
pub struct Enemy {
    pub health: u32,
    pub position: [f32; 2],
    pub weapon: Strong<Weapon>,
    /// Shared by the squad, and freed with its last member.
    pub route: Strong<[[f32; 2]]>,
    /// Goes stale when the leader falls.
    pub leader: Option<Link<Enemy>>,
}

#[derive(Object)]
#[object(acyclic)]
pub struct Weapon {
    pub name: Strong<str>,
    /// The way back up. As a `Strong<Enemy>` it would close a cycle, and `acyclic` would not compile.
    pub first_wielder: Handle<Enemy>,
}

/// Short-lived and many: these leave the holes that the schedule closes.
#[derive(Object)]
pub struct Spark {
    pub frames_left: u32,
    pub trail: [[f32; 2]; 16],
}
