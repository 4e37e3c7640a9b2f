//! The other calls that take constant time, among 10,000 objects of 48 B. An operation is one call.

use std::sync::Arc;
use std::time::Duration;

use slotmap::DefaultKey;
use snugheap::{AnyHandle, Group, Handle, Heap, Schedule, StepLimit};

use crate::case::{Case, consume, each, repeat};
use crate::churn::fill;
use crate::stores::{BOXES, Boxes, MIB, Store, shuffled};

type Body = [u64; 6];

const LIVE: usize = 10_000;
const CALLS: usize = 200_000;

/// Each key with another, in random order.
fn pairs<K: Copy>(keys: Vec<K>) -> Vec<[K; 2]> {
    let keys = shuffled(keys);
    (0..LIVE).map(|index| [keys[index], keys[(index + 1) % LIVE]]).collect()
}

fn compacted() -> (Heap, Vec<[Handle<Body>; 2]>) {
    let mut heap = Heap::empty();
    let handles = pairs(fill::<Heap, Body>(&mut heap, LIVE));
    heap.compact();
    (heap, handles)
}

fn alone(name: &str, call: impl Fn(&mut Heap, [Handle<Body>; 2]) -> u64 + Copy + 'static) -> Case {
    Case::new(format!("call/{name}"), CALLS, move || {
        each(compacted(), CALLS, move |heap, &pair| call(heap, pair))
    })
}

fn beside_boxes(
    name: &str,
    ours: impl Fn(&mut Heap, [Handle<Body>; 2]) -> u64 + Copy + 'static,
    theirs: impl Fn(&mut Boxes, [DefaultKey; 2]) -> u64 + Copy + 'static,
) -> Case {
    alone(name, ours).peer(BOXES, move || {
        let mut boxes = Boxes::new();
        let keys = pairs((0..LIVE as u64).map(|number| boxes.insert(Box::new([number; 6]))).collect());
        each((boxes, keys), CALLS, move |boxes, &pair| theirs(boxes, pair))
    })
}

fn swap(a: &mut Body, b: &mut Body) -> u64 {
    std::mem::swap(&mut a[0], &mut b[0]);
    a[0]
}

/// Makes a heap, allocates one object and drops the heap.
fn creation(name: &str, budget: usize) -> Case {
    const HEAPS: usize = 100;
    Case::new(format!("call/Heap::new of {name}, one alloc and drop"), HEAPS, move || {
        repeat((), HEAPS, move |(), _| consume(Heap::new(budget).unwrap().add([0_u64; 6])))
    })
    .peer(BOXES, || {
        repeat((), HEAPS, |(), _| {
            let mut boxes = Boxes::new();
            boxes.add([0_u64; 6]);
            consume(boxes)
        })
    })
}

pub fn cases() -> Vec<Case> {
    vec![
        beside_boxes(
            "get_disjoint_mut of two",
            |heap, [a, b]| heap.get_disjoint_mut((a, b)).map(|(a, b)| swap(a, b)).unwrap(),
            |boxes, keys| {
                let [a, b] = boxes.get_disjoint_mut(keys).unwrap();
                swap(a.downcast_mut().unwrap(), b.downcast_mut().unwrap())
            },
        ),
        beside_boxes(
            "contains",
            |heap, [a, _]| heap.contains(a).into(),
            |boxes, [a, _]| boxes.contains_key(a).into(),
        ),
        beside_boxes(
            "try_get",
            |heap, [a, _]| heap.try_get(a).unwrap()[0],
            |boxes, [a, _]| boxes[a].downcast_ref::<Body>().unwrap()[0],
        ),
        beside_boxes(
            "downcast",
            |heap, [a, _]| heap.downcast::<Body>(AnyHandle::from(a)).is_some().into(),
            |boxes, [a, _]| boxes[a].is::<Body>().into(),
        ),
        beside_boxes(
            "alloc_with and take",
            |heap, _| heap.alloc_with(|_| [1_u64; 6]).and_then(|new| heap.take(new)).map(consume).unwrap(),
            |boxes, _| {
                let new = boxes.insert_with_key(|_| Box::new([1_u64; 6]));
                consume(*boxes.remove(new).unwrap().downcast::<Body>().unwrap())
            },
        ),
        beside_boxes(
            "replace",
            |heap, [a, _]| consume(heap.replace(a, [1_u64; 6]).unwrap()),
            |boxes, [a, _]| consume(std::mem::replace(&mut boxes[a], Box::new([1_u64; 6]))),
        ),
        // An `Arc` is the nearest thing to a lease: a fixed address that another thread can give up.
        alone("lease and drop", |heap, [a, _]| consume(heap.lease(a).unwrap())).peer("Arc", || {
            let owners = shuffled((0..LIVE).map(|_| Arc::new([0_u64; 6])));
            each(((), owners), CALLS, |(), owner| consume(Arc::clone(owner)))
        }),
        alone("link", |heap, [a, _]| consume(heap.link(a))),
        alone("regroup and group_of", |heap, [a, b]| {
            heap.regroup(a, Group(1)).unwrap();
            consume(heap.group_of(b))
        }),
        alone("manage", |heap, [a, _]| heap.manage(a).map(consume).unwrap()),
        alone("stats", |heap, _| consume(std::hint::black_box(heap).stats())),
        alone("forecast", |heap, _| consume(std::hint::black_box(heap).forecast())),
        alone("collection_due", |heap, _| consume(std::hint::black_box(heap).collection_due())),
        alone("compact_step with nothing to do", |heap, _| consume(heap.compact_step(StepLimit::bytes(MIB)))),
        Case::new("call/Schedule::frame with nothing to do", CALLS, || {
            repeat((compacted().0, Schedule::default()), CALLS, |(heap, schedule), _| {
                consume(schedule.frame(heap, Duration::from_millis(16), true))
            })
        }),
        creation("64 KiB", 64 << 10),
        creation("64 MiB", 64 * MIB),
        creation("16 GiB", 16_384 * MIB),
    ]
}
