//! The game's objects. `Strong` owns, and a `Handle` goes stale when its object is freed.

use serde::{Deserialize, Serialize};
use snugheap::{Handle, Object, Strong};

use crate::brains::Brain;

pub type Point = [i32; 2];

/// What all the units of one sort share.
#[derive(Clone, Object, Serialize, Deserialize)]
pub struct Class {
    pub name: Handle<str>,
    pub speed: i32,
    pub damage: i32,
    pub brain: Handle<dyn Brain>,
}

/// A square of the map. It and all that it brings are in one group, so one call unloads them.
#[derive(Clone, Object, Serialize, Deserialize)]
pub struct Chunk {
    pub column: i32,
    pub name: Handle<str>,
    /// How much each tile slows a unit down.
    pub mud: Handle<[u8]>,
    /// Its first units, fallen or not.
    pub garrison: Handle<[Handle<Unit>]>,
}

#[derive(Clone, Object, Serialize, Deserialize)]
pub struct Unit {
    pub class: Handle<Class>,
    pub chunk: Handle<Chunk>,
    pub position: Point,
    pub health: i32,
    /// Shared by a squad, and freed with its last member.
    pub inventory: Strong<Inventory>,
}

#[derive(Clone, Object, Serialize, Deserialize)]
#[object(acyclic)]
pub struct Inventory {
    pub arrows: u32,
}

#[derive(Clone, Copy, Object, Serialize, Deserialize)]
pub struct Arrow {
    pub position: Point,
    pub victim: Handle<Unit>,
    pub damage: i32,
}

/// Short-lived and many. Their group has a cap.
#[derive(Clone, Copy, Object, Serialize, Deserialize)]
pub struct Spark {
    pub position: Point,
    pub frames_left: u32,
}
