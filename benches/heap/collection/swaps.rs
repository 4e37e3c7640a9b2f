//! Four million small objects in one tree, whose subtrees change places between steps.

use fastrand::Rng;
use snugheap::{Handle, Heap, Object};

use super::{managed_heap, time_steps};
use crate::case::Work;
use crate::stores::{Store, seeded};

const DEPTH: u32 = 21;
const SWAPS_BETWEEN_STEPS: usize = 16;
/// So that cycles come due, one subtree of this depth is built anew each time.
const REBUILT_DEPTH: u32 = 7;

#[derive(Object)]
struct Tree(Option<[Handle<Tree>; 2]>);

fn grow(heap: &mut Heap, depth: u32) -> Handle<Tree> {
    let children = (depth > 0).then(|| [grow(heap, depth - 1), grow(heap, depth - 1)]);
    heap.add(Tree(children))
}

/// A random place that holds a subtree of `depth`.
fn place<'heap>(
    heap: &'heap mut Heap,
    top: Handle<Tree>,
    depth: u32,
    rng: &mut Rng,
) -> &'heap mut Handle<Tree> {
    let parent = (depth + 1..DEPTH).fold(top, |tree, _| heap[tree].0.unwrap()[rng.usize(..2)]);
    &mut heap[parent].0.as_mut().unwrap()[rng.usize(..2)]
}

pub fn steps() -> impl Work {
    let (mut heap, mut rng) = (managed_heap((2 << DEPTH) * size_of::<Tree>() * 5 / 2), seeded());
    let mut top = grow(&mut heap, DEPTH);
    move |watch| {
        time_steps(watch, &mut heap, &mut top, |heap, &mut top| {
            for _ in 0..SWAPS_BETWEEN_STEPS {
                let (depth, mut same_way) = (rng.u32(..DEPTH), rng.fork());
                let first = *place(heap, top, depth, &mut same_way.clone());
                let second = std::mem::replace(place(heap, top, depth, &mut rng), first);
                *place(heap, top, depth, &mut same_way) = second;
            }
            *place(heap, top, REBUILT_DEPTH, &mut rng) = grow(heap, REBUILT_DEPTH);
        })
    }
}
