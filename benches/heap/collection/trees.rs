//! Binary trees: one that is kept, and many that are built, walked and dropped.

use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use snugheap::{Handle, Heap, Object};

use super::{catch_up, roomy_heap};
use crate::case::Work;
use crate::stores::Store;

const KEPT_DEPTH: u32 = 17;
/// When both sides are told when to collect, each round builds so many trees of this depth.
const ROUND_TREES: usize = 100;
const ROUND_DEPTH: u32 = 11;
pub const ROUND_NODES: usize = ROUND_TREES * ((2 << ROUND_DEPTH) - 1);

/// The depths of the short-lived trees. Each depth gets about as many nodes in all.
fn depths() -> impl Iterator<Item = u32> {
    (4..=16).step_by(4).flat_map(|depth| std::iter::repeat_n(depth, 8 << (16 - depth)))
}

pub fn nodes() -> usize {
    depths().map(|depth| (2 << depth) - 1).sum()
}

#[derive(Object)]
struct Tree(Option<(Handle<Tree>, Handle<Tree>)>);

fn grow<const MANAGES: bool>(heap: &mut Heap, depth: u32) -> Handle<Tree> {
    let children = (depth > 0).then(|| (grow::<MANAGES>(heap, depth - 1), grow::<MANAGES>(heap, depth - 1)));
    let tree = heap.add(Tree(children));
    if MANAGES {
        heap.manage(tree).unwrap();
    }
    tree
}

fn count(heap: &Heap, tree: Handle<Tree>) -> u64 {
    1 + heap[tree].0.map_or(0, |(left, right)| count(heap, left) + count(heap, right))
}

pub fn ours() -> impl Work {
    let mut heap = roomy_heap();
    let kept = grow::<false>(&mut heap, KEPT_DEPTH);
    move |watch| {
        let each = |depth| {
            let tree = grow::<false>(&mut heap, depth);
            let nodes = count(&heap, tree);
            catch_up(&mut heap, &kept);
            nodes
        };
        watch.time(|| depths().map(each).sum::<u64>()) + count(&heap, kept)
    }
}

pub fn ours_in_full(is_manual: bool) -> impl Work {
    let (mut heap, grow) = match is_manual {
        true => (Heap::empty(), grow::<true> as fn(&mut Heap, u32) -> _),
        false => (roomy_heap(), grow::<false> as _),
    };
    let kept = grow(&mut heap, KEPT_DEPTH);
    move |watch| {
        let nodes: u64 = watch.time(|| {
            let each = |_| {
                let tree = grow(&mut heap, ROUND_DEPTH);
                count(&heap, tree)
            };
            let nodes = (0..ROUND_TREES).map(each).sum();
            heap.collect(|roots| roots.add(&kept));
            nodes
        });
        nodes + heap.stats().live_objects as u64
    }
}

#[derive(Collect)]
#[collect(no_drop)]
struct GcTree<'gc>(Option<(Gc<'gc, GcTree<'gc>>, Gc<'gc, GcTree<'gc>>)>);

fn gc_grow<'gc>(context: &Mutation<'gc>, depth: u32) -> Gc<'gc, GcTree<'gc>> {
    Gc::new(context, GcTree((depth > 0).then(|| (gc_grow(context, depth - 1), gc_grow(context, depth - 1)))))
}

fn gc_count(tree: &GcTree<'_>) -> u64 {
    1 + tree.0.map_or(0, |(left, right)| gc_count(&left) + gc_count(&right))
}

type Kept = Rootable![Gc<'_, GcTree<'_>>];

fn arena() -> Arena<Kept> {
    Arena::new(|context| gc_grow(context, KEPT_DEPTH))
}

pub fn theirs() -> impl Work {
    let mut arena = arena();
    move |watch| {
        let each = |depth| {
            let nodes = arena.mutate(|context, _| gc_count(&gc_grow(context, depth)));
            arena.collect_debt();
            nodes
        };
        watch.time(|| depths().map(each).sum::<u64>()) + arena.mutate(|_, kept| gc_count(kept))
    }
}

pub fn theirs_in_full() -> impl Work {
    let mut arena = arena();
    move |watch| {
        let nodes: u64 = watch.time(|| {
            let each = |_| arena.mutate(|context, _| gc_count(&gc_grow(context, ROUND_DEPTH)));
            let nodes = (0..ROUND_TREES).map(each).sum();
            arena.finish_cycle();
            nodes
        });
        nodes + arena.metrics().total_gc_count() as u64
    }
}
