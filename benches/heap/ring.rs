//! Walks a shuffled ring of 48-byte nodes, where each hop waits for the last. An operation is one hop.

use std::ptr;

use snugheap::{Handle, Heap, Link, Object};

use crate::case::{Case, Target, Work};
use crate::stores::{Store, seeded, shuffled};

const NODES: usize = 2_000_000;

#[derive(Object)]
pub struct Node {
    next: Link<Node>,
    values: [u32; 9],
}

struct RawNode {
    next: *const RawNode,
    values: [u32; 10],
}

const _: () = assert!(size_of::<Node>() == 48 && size_of::<RawNode>() == 48);

/// Each item with the one that follows it in the ring.
fn neighbours<T: Copy>(ring: &[T]) -> impl Iterator<Item = (T, T)> {
    ring.iter().copied().zip(ring.iter().copied().cycle().skip(1))
}

pub fn node(number: u32) -> Node {
    Node { next: Handle::default().into(), values: [number; 9] }
}

/// Links the nodes into a ring, in the order given.
pub fn close_ring(heap: &mut Heap, ring: &[Handle<Node>]) {
    for (node, next) in neighbours(ring) {
        heap[node].next = heap.link(next);
    }
}

/// Leaves holes among the nodes, so that `compact` has to move them and fix their links.
fn heap_walk(
    compact: fn(&mut Heap, Handle<Node>),
    hop: impl Fn(&Heap, Link<Node>) -> &Node + 'static,
) -> impl Work {
    let (mut heap, mut rng, mut fillers) = (Heap::empty(), seeded(), Vec::new());
    let ring = shuffled((0..NODES as u32).map(|number| {
        if rng.bool() {
            fillers.push(heap.add(node(0)));
        }
        heap.add(node(number))
    }));
    close_ring(&mut heap, &ring);
    fillers.into_iter().for_each(|filler| heap.discard(filler));
    compact(&mut heap, ring[0]);
    let first = heap.link(ring[0]);
    move |watch| {
        watch.time(|| {
            let (mut at, mut sum) = (first, 0);
            for _ in 0..NODES {
                let node = hop(&heap, at);
                (at, sum) = (node.next, sum + u64::from(node.values[0]));
            }
            sum
        })
    }
}

/// The nodes lie in one block with no gaps, which is the best that an allocator could do for them.
fn raw_walk() -> impl Work {
    let mut nodes: Vec<_> =
        (0..NODES as u32).map(|number| RawNode { next: ptr::null(), values: [number; 10] }).collect();
    let (base, ring) = (nodes.as_mut_ptr(), shuffled(0..NODES));
    for (node, next) in neighbours(&ring) {
        // SAFETY: both indices are below `NODES`.
        unsafe { (*base.add(node)).next = base.add(next) };
    }
    let first = ring[0];
    move |watch| {
        watch.time(|| {
            let (mut node, mut sum) = (&nodes[first], 0);
            for _ in 0..NODES {
                sum += u64::from(node.values[0]);
                // SAFETY: every `next` points into `nodes`, which no longer changes.
                node = unsafe { &*node.next };
            }
            sum
        })
    }
}

pub fn cases() -> Vec<Case> {
    let compact = |heap: &mut Heap, _| _ = heap.compact();
    let order = |heap: &mut Heap, first| _ = heap.compact_in_order(|roots| roots.add(&first));
    let cases = [
        Case::new("ring/Link, after compact", NODES, move || heap_walk(compact, |heap, at| &heap[at]))
            .target(Target::Time(1.2)),
        Case::new("ring/Link, after compact_in_order", NODES, move || heap_walk(order, |heap, at| &heap[at]))
            .target(Target::Rate(5.0)),
        Case::new("ring/Handle, after compact", NODES, move || {
            heap_walk(compact, |heap, at| &heap[at.handle()])
        })
        .target(Target::Time(1.25)),
    ];
    cases.map(|case| case.peer("raw pointers", raw_walk)).into()
}
