//! Frees a level with `free_group`, beside dropping a list of its boxes. An operation is one object of the level.

use std::any::Any;

use snugheap::{Group, Heap, Object};

use crate::case::{Case, Target, once};
use crate::stores::{Store, seeded};

const LEVEL: Group = Group(1);

/// Where objects are put, each either in the level or not.
trait World {
    fn put<T: Object>(&mut self, object: T, is_of_level: bool);
    fn put_name(&mut self, name: &str, is_of_level: bool);
}

impl World for Heap {
    fn put<T: Object>(&mut self, object: T, is_of_level: bool) {
        self.set_group(if is_of_level { LEVEL } else { Group(0) });
        self.add(object);
    }

    fn put_name(&mut self, name: &str, is_of_level: bool) {
        self.set_group(if is_of_level { LEVEL } else { Group(0) });
        self.alloc_str(name).unwrap();
    }
}

/// The objects that stay, and those of the level. They have no keys, so dropping them is all that is left to do.
#[derive(Default)]
struct Lists {
    objects: [Vec<Box<dyn Any>>; 2],
    names: [Vec<Box<str>>; 2],
}

impl World for Lists {
    fn put<T: Object>(&mut self, object: T, is_of_level: bool) {
        self.objects[usize::from(is_of_level)].push(Box::new(object));
    }

    fn put_name(&mut self, name: &str, is_of_level: bool) {
        self.names[usize::from(is_of_level)].push(name.into());
    }
}

/// Puts in `count` objects of four types at random, of which `is_of_level` says by their numbers.
fn populate<W: World>(mut world: W, count: usize, is_of_level: impl Fn(usize) -> bool) -> W {
    let mut rng = seeded();
    for is_of_level in (0..count).map(is_of_level) {
        match rng.u8(..8) {
            0..3 => world.put([0_u64; 3], is_of_level),
            3..5 => world.put([0_u64; 6], is_of_level),
            5..7 => world.put([0_u64; 14], is_of_level),
            _ => world.put_name(&"the name of a thing in the level"[..rng.usize(4..=32)], is_of_level),
        }
    }
    world
}

fn free_level(name: &str, count: usize, is_of_level: impl Fn(usize) -> bool + Copy + 'static) -> Case {
    let members = (0..count).filter(|&number| is_of_level(number)).count();
    let on_heap = move || {
        once(move || populate(Heap::empty(), count, is_of_level), |heap| heap.free_group(LEVEL) as u64)
    };
    let drop_level = |Lists { objects: [_, objects], names: [_, names] }: &mut Lists| {
        let members = objects.len() + names.len();
        objects.clear();
        names.clear();
        members as u64
    };
    Case::new(format!("group/{name}, {count} live"), members, on_heap)
        .peer("Vec<Box<_>>", move || once(move || populate(Lists::default(), count, is_of_level), drop_level))
}

pub fn cases() -> Vec<Case> {
    let cases = [10_000, 1_000_000].map(|count| {
        [
            free_level("a level loaded after a fifth that stays", count, move |number| number >= count / 5)
                .target(Target::Rate(5.0)),
            free_level("every other object", count, |number| number % 2 == 0),
            free_level("one object in 1000", count, |number| number % 1000 == 0),
        ]
    });
    cases.into_iter().flatten().collect()
}
