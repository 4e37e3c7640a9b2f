//! Goes through the objects of one type, beside a `SlotMap` that holds that type alone and has had the same
//! history. An operation is one object.

use std::hint::black_box;

use slotmap::{DefaultKey, SlotMap};
use snugheap::Heap;

use crate::case::{Case, Target, Work};
use crate::stores::{Store, age, seeded};

type Body = [u64; 6];
type Bodies = SlotMap<DefaultKey, Body>;

const VISITS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Dense,
    HalfFreed,
    HalfFreedThenCompacted,
    Aged,
    AmongEightTypes,
}

/// For each object to allocate, whether it stays.
fn survivors(shape: Shape, live: usize) -> Vec<bool> {
    let freed = if matches!(shape, Shape::HalfFreed | Shape::HalfFreedThenCompacted) { live } else { 0 };
    let mut stays: Vec<_> = (0..live + freed).map(|index| index < live).collect();
    seeded().shuffle(&mut stays);
    stays
}

fn add_seven_other_types(heap: &mut Heap) {
    heap.add([0_i64; 6]);
    heap.add([0_u32; 12]);
    heap.add([0_f32; 3]);
    heap.add([0_u64; 3]);
    heap.add([0_u64; 14]);
    heap.add(0_u64);
    heap.alloc_str("a name").unwrap();
}

fn on_heap(shape: Shape, live: usize, pass: impl Fn(&mut Heap) -> u64 + 'static) -> impl Work {
    let (mut heap, stays) = (Heap::empty(), survivors(shape, live));
    let mut add = |number| {
        if shape == Shape::AmongEightTypes {
            add_seven_other_types(&mut heap);
        }
        heap.add::<Body>([number; 6])
    };
    let handles: Vec<_> = (0..stays.len() as u64).map(&mut add).collect();
    handles.iter().zip(stays).filter(|(_, stays)| !stays).for_each(|(&handle, _)| heap.discard(handle));
    match shape {
        Shape::HalfFreed => {}
        Shape::Aged => age(&mut heap, handles),
        _ => _ = heap.compact(),
    }
    passes(heap, live, pass)
}

fn on_slotmap(shape: Shape, live: usize, pass: impl Fn(&mut Bodies) -> u64 + 'static) -> impl Work {
    let (mut map, stays) = (Bodies::new(), survivors(shape, live));
    (0..stays.len() as u64).for_each(|number| _ = map.insert([number; 6]));
    map.retain(|_, body| stays[body[0] as usize]);
    passes(map, live, pass)
}

fn passes<S: 'static>(mut store: S, live: usize, pass: impl Fn(&mut S) -> u64 + 'static) -> impl Work {
    move |watch| watch.time(|| (0..VISITS / live).map(|_| pass(black_box(&mut store))).sum())
}

#[inline(always)]
fn advance(body: &mut Body) -> u64 {
    body[0] += body[1];
    body[0]
}

fn with_cursor(heap: &mut Heap) -> u64 {
    let (mut cursor, mut sum) = (heap.cursor::<Body>(), 0);
    while let Some(handle) = cursor.next(heap) {
        sum += advance(&mut heap[handle]);
    }
    sum
}

pub fn cases() -> Vec<Case> {
    const PEER: &str = "SlotMap<_, T>";
    let target = Some(Target::Rate(0.8));
    let shapes = [
        ("compacted", Shape::Dense, target),
        ("half freed then compacted", Shape::HalfFreedThenCompacted, target),
        ("one of 8 types, compacted", Shape::AmongEightTypes, target),
        ("aged and compacted", Shape::Aged, target),
        ("half freed", Shape::HalfFreed, None),
    ];
    let mut cases = Vec::new();
    for live in [10_000, 1_000_000] {
        cases.extend(shapes.map(|(name, shape, target)| {
            Case::new(format!("iter/{live} live, {name}"), VISITS, move || {
                on_heap(shape, live, |heap| heap.iter::<Body>().map(|(_, body)| body[0]).sum())
            })
            .peer(PEER, move || on_slotmap(shape, live, |map| map.values().map(|body| body[0]).sum()))
            .target(target)
        }));
        let updates = [
            Case::new(format!("iter/{live} live, compacted, iter_mut"), VISITS, move || {
                on_heap(Shape::Dense, live, |heap| heap.iter_mut().map(|(_, body)| advance(body)).sum())
            })
            .target(target),
            Case::new(format!("iter/{live} live, compacted, cursor"), VISITS, move || {
                on_heap(Shape::Dense, live, with_cursor)
            }),
        ];
        cases.extend(updates.map(|case| {
            case.peer(PEER, move || on_slotmap(Shape::Dense, live, |map| map.values_mut().map(advance).sum()))
        }));
    }
    cases
}
