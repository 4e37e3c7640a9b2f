//! Allocating and freeing objects of other shapes: sizes, alignments, `Drop`, many types, and with the
//! testing tools attached. An operation is one alloc and one free.

use std::hint::black_box;
use std::io;

use snugheap::{Faults, Heap, Object};

use crate::case::{Case, Target, Work};
use crate::churn::{Pattern, Payload, churn, churn_in, operations};
use crate::stores::{Store, beside_boxes};

const LIVE: usize = 10_000;
const TYPES: usize = 64;

impl Payload for () {
    fn new(_: u64) {}
    fn number(&self) -> u64 {
        0
    }
}

macro_rules! payload {
    ($(#[$attribute:meta])* $name:ident([u64; $words:literal])) => {
        #[derive(Object)]
        $(#[$attribute])*
        struct $name([u64; $words]);

        impl Payload for $name {
            fn new(number: u64) -> Self {
                Self([number; $words])
            }
            fn number(&self) -> u64 {
                self.0[0]
            }
        }
    };
}

payload!(
    #[repr(align(64))]
    CacheLine([u64; 8])
);
payload!(
    #[repr(align(4096))]
    Page([u64; 512])
);
payload!(Dropped([u64; 6]));

impl Drop for Dropped {
    fn drop(&mut self) {
        black_box(self.0[0]);
    }
}

fn shape<T: Payload>(name: &str) -> Case {
    let name = format!("shape/{name}, {LIVE} live, replace one at random");
    beside_boxes!(name, operations::<T>(), churn::<T>(LIVE, Pattern::ReplaceOne))
}

#[derive(Object)]
struct Kind<const ROW: usize, const WORDS: usize>([u64; WORDS]);

/// Allocates one object of each of 64 types and 8 sizes, and then frees them.
fn many_types<S: Store>() -> impl Work {
    fn row<S: Store, const ROW: usize>(store: &mut S, rest: impl FnOnce(&mut S)) {
        macro_rules! nest {
            () => { rest(black_box(store)) };
            ($words:literal $($others:literal)*) => {{
                let key = store.add(Kind::<ROW, $words>([1; $words]));
                nest!($($others)*);
                store.discard::<Kind<ROW, $words>>(key);
            }};
        }
        nest!(1 2 3 4 6 8 11 14);
    }
    fn four_rows<S: Store, const A: usize, const B: usize, const C: usize, const D: usize>(
        store: &mut S,
        rest: impl FnOnce(&mut S),
    ) {
        row::<S, A>(store, |store| {
            row::<S, B>(store, |store| row::<S, C>(store, |store| row::<S, D>(store, rest)))
        });
    }
    crate::case::repeat(S::empty(), LIVE, |store, _| {
        four_rows::<S, 0, 1, 2, 3>(store, |store| four_rows::<S, 4, 5, 6, 7>(store, |_| {}));
        1
    })
}

/// Beside a heap that has never met a tool.
fn with_tools(name: &str, attach: fn(&mut Heap)) -> Case {
    let churn_after = |attach: fn(&mut Heap)| {
        let mut heap = Heap::empty();
        attach(&mut heap);
        churn_in::<Heap, [u64; 6]>(heap, LIVE, Pattern::ReplaceOne)
    };
    Case::new(format!("tools/churn {name}"), operations::<[u64; 6]>(), move || churn_after(attach))
        .peer("a heap without tools", move || churn_after(|_| {}))
}

fn arm_faults(heap: &mut Heap) {
    heap.inject_faults(Faults::nth(u64::MAX));
}

fn use_and_stop_tools(heap: &mut Heap) {
    let _recording = heap.record(io::sink());
    arm_faults(heap);
    heap.add(0_u64);
    black_box((heap.census(), heap.map()));
    heap.inject_faults(Faults::NONE);
    heap.stop_recording();
}

pub fn cases() -> Vec<Case> {
    vec![
        shape::<()>("0 B"),
        shape::<[u64; 1]>("8 B"),
        shape::<[u64; 25]>("200 B"),
        shape::<[u64; 125]>("1000 B"),
        shape::<[u64; 1250]>("10000 B"),
        shape::<CacheLine>("64 B aligned to 64"),
        shape::<Page>("4096 B aligned to 4096"),
        shape::<Dropped>("48 B with Drop"),
        beside_boxes!(format!("shape/{TYPES} types in turn"), TYPES * LIVE, many_types()),
        // No slower, within the noise of two runs of the same code.
        with_tools("once the tools are stopped", use_and_stop_tools).target(Target::Rate(0.95)),
        with_tools("with faults armed", arm_faults),
        with_tools("while recording", |heap| std::mem::forget(heap.record(io::sink()))),
    ]
}
