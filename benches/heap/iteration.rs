//! Goes through the objects of one type among several, beside a map that holds that type alone and has had
//! the same history. An operation is one object.

use std::hint::black_box;

use slotmap::{DefaultKey, DenseSlotMap, SlotMap};
use snugheap::{AnyHandle, Heap};

use crate::case::{Case, Target, Work};
use crate::stores::{DENSE, Store, seeded};

type Body = [u64; 6];
type Dense = DenseSlotMap<DefaultKey, Body>;
type Sparse = SlotMap<DefaultKey, Body>;

const SPARSE: &str = "SlotMap<_, T>";
const VISITS: usize = 2_000_000;
const WAVES: usize = 3;

/// What a store has been through.
#[derive(Clone, Copy)]
struct History {
    live: usize,
    /// How many objects of other types come and go with each body.
    others: usize,
    is_compacted: bool,
}

/// Lets the population swing between half and one and a half times `live`, with random deaths, and end at
/// `live` on its way down. So a third of the slots that were once in use are free.
fn churn<S, K>(store: &mut S, live: usize, add: impl Fn(&mut S, u64) -> K, remove: impl Fn(&mut S, K)) {
    let (mut rng, mut keys, mut births) = (seeded(), Vec::new(), 0);
    for population in [live / 2, live * 3 / 2].repeat(WAVES).into_iter().chain([live]) {
        while keys.len() != population {
            // Three changes in four go towards the population.
            if keys.is_empty() || (keys.len() < population) == (rng.u8(..4) > 0) {
                births += 1;
                keys.push(add(store, births));
            } else {
                remove(store, keys.swap_remove(rng.usize(..keys.len())));
            }
        }
    }
}

fn add_another_type(heap: &mut Heap, number: usize) -> AnyHandle {
    match number % 4 {
        0 => heap.alloc([0_i64; 6]).unwrap().into(),
        1 => heap.alloc([0_f32; 3]).unwrap().into(),
        2 => heap.alloc([0_u64; 14]).unwrap().into(),
        _ => heap.alloc_str("a name").unwrap().into(),
    }
}

fn aged_heap(History { live, others, is_compacted }: History) -> Heap {
    let mut heap = Heap::empty();
    let add = |heap: &mut Heap, number| {
        let mut handles = vec![heap.alloc::<Body>([number; 6]).unwrap().into()];
        handles.extend((0..others).map(|other| add_another_type(heap, other)));
        handles
    };
    churn(&mut heap, live, add, |heap, handles| handles.into_iter().for_each(|it| heap.free(it).unwrap()));
    if is_compacted {
        heap.compact();
    }
    heap
}

macro_rules! aged_map {
    ($map:ident, $live:expr) => {{
        let mut map = $map::new();
        churn(&mut map, $live, |map, number| map.insert([number; 6]), |map, key| _ = map.remove(key));
        map
    }};
}

fn passes<S: 'static>(mut store: S, live: usize, pass: impl Fn(&mut S) -> u64 + 'static) -> impl Work {
    move |watch| watch.time(|| (0..VISITS / live).map(|_| pass(black_box(&mut store))).sum())
}

#[inline(always)]
fn advance(body: &mut Body) -> u64 {
    body[0] += body[1];
    body[0]
}

/// A sum through `next`, where `sum` goes through `fold`.
#[inline(always)]
fn sum_in_loop(numbers: impl Iterator<Item = u64>) -> u64 {
    let mut sum = 0;
    for number in numbers {
        sum += number;
    }
    sum
}

fn read(heap: &mut Heap) -> u64 {
    heap.iter::<Body>().map(|(_, body)| body[0]).sum()
}

fn with_cursor(heap: &mut Heap) -> u64 {
    let (mut cursor, mut sum) = (heap.cursor::<Body>(), 0);
    while let Some(handle) = cursor.next(heap) {
        sum += advance(&mut heap[handle]);
    }
    sum
}

fn on_heap(name: &str, history: History, pass: fn(&mut Heap) -> u64) -> Case {
    let state = if history.is_compacted { "aged and compacted" } else { "aged" };
    let name = format!("iter/{} live, {state}, {name}", history.live);
    Case::new(name, VISITS, move || passes(aged_heap(history), history.live, pass))
}

fn beside_dense(
    name: &str,
    history: History,
    ours: fn(&mut Heap) -> u64,
    theirs: fn(&mut Dense) -> u64,
) -> Case {
    on_heap(name, history, ours)
        .peer(DENSE, move || passes(aged_map!(Dense, history.live), history.live, theirs))
        .target(history.is_compacted.then_some(Target::Rate(0.8)))
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for live in [10_000, 250_000] {
        let compacted = History { live, others: 4, is_compacted: true };
        let with_gaps = History { is_compacted: false, ..compacted };
        for history in [compacted, with_gaps] {
            cases.extend([
                beside_dense("iter, sum", history, read, |map| map.values().map(|body| body[0]).sum()),
                beside_dense(
                    "iter, for",
                    history,
                    |heap| sum_in_loop(heap.iter::<Body>().map(|(_, body)| body[0])),
                    |map| sum_in_loop(map.values().map(|body| body[0])),
                ),
                beside_dense(
                    "iter_mut, sum",
                    history,
                    |heap| heap.iter_mut().map(|(_, body)| advance(body)).sum(),
                    |map| map.values_mut().map(advance).sum(),
                ),
                beside_dense(
                    "iter_mut, for",
                    history,
                    |heap| sum_in_loop(heap.iter_mut().map(|(_, body)| advance(body))),
                    |map| sum_in_loop(map.values_mut().map(advance)),
                ),
                on_heap("cursor", history, with_cursor)
                    .peer(SPARSE, move || {
                        passes(aged_map!(Sparse, live), live, |map| map.values_mut().map(advance).sum())
                    })
                    .target(Target::Rate(0.7)),
            ]);
        }
    }
    let rare = History { live: 500, others: 1000, is_compacted: true };
    cases.push(
        on_heap("one object in 1000", rare, read)
            .peer("the type alone", move || passes(aged_heap(History { others: 0, ..rare }), rare.live, read))
            .target(Target::Rate(0.8)),
    );
    cases
}
