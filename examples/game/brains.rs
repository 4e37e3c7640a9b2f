//! How units decide where to go: objects of different types behind one trait.

use serde::{Deserialize, Serialize};
use snugheap::{DynObject, Object};

use crate::objects::{Point, Unit};

pub trait Brain: DynObject {
    fn goal(&self, unit: &Unit, camera: Point) -> Point;
}

snugheap::dyn_object!(dyn Brain);

/// Makes for the camera.
#[derive(Clone, Copy, Object, Serialize, Deserialize)]
#[object(implements(dyn Brain))]
pub struct Hunter;

impl Brain for Hunter {
    fn goal(&self, _: &Unit, camera: Point) -> Point {
        camera
    }
}

/// Stands still until it is hurt, and then runs from the camera.
#[derive(Clone, Copy, Object, Serialize, Deserialize)]
#[object(implements(dyn Brain))]
pub struct Coward {
    pub flees_below: i32,
}

impl Brain for Coward {
    fn goal(&self, unit: &Unit, camera: Point) -> Point {
        match unit.health < self.flees_below {
            true => [0, 1].map(|axis| 2 * unit.position[axis] - camera[axis]),
            false => unit.position,
        }
    }
}
