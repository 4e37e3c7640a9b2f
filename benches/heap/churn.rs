//! Allocating, freeing and reading objects of one size. An operation is one alloc and one free, or one read.

use slotmap::{DefaultKey, DenseSlotMap};
use snugheap::{Heap, Object};

use crate::case::{Case, Mean, Target, Work};
use crate::stores::{DENSE, Store, beside_boxes, seeded, shuffled};

const OPERATIONS: usize = 1_000_000;
const CHURN: Mean = Mean { name: "alloc and free beside boxes", target: Target::Rate(2.0) };
const DENSE_CHURN: Mean = Mean { name: "alloc and free beside a dense map", target: Target::Rate(1.25) };
const READS: Mean = Mean { name: "random reads", target: Target::Rate(1.3) };

/// An object that is made from a number and gives it back.
pub trait Payload: Object {
    fn new(number: u64) -> Self;
    fn number(&self) -> u64;
}

impl<const WORDS: usize> Payload for [u64; WORDS] {
    #[inline(always)]
    fn new(number: u64) -> Self {
        [number; WORDS]
    }
    #[inline(always)]
    fn number(&self) -> u64 {
        self[0]
    }
}

#[derive(Clone, Copy)]
pub enum Pattern {
    FreeAll,
    ReplaceOne,
    FreeHalf,
}

/// Fewer for large objects, to keep a round short.
pub const fn operations<T>() -> usize {
    if size_of::<T>() > 256 { OPERATIONS / 20 } else { OPERATIONS }
}

pub fn fill<S: Store, T: Payload>(store: &mut S, live: usize) -> Vec<S::Key<T>> {
    (0..live as u64).map(|number| store.add(T::new(number))).collect()
}

#[inline(always)]
fn free_then_refill<S: Store, T: Payload>(store: &mut S, keys: &mut [S::Key<T>]) {
    keys.iter().for_each(|&key| store.discard::<T>(key));
    keys.iter_mut().zip(0..).for_each(|(key, number)| *key = store.add(T::new(number)));
}

pub fn churn<S: Store, T: Payload>(live: usize, pattern: Pattern) -> impl Work {
    churn_in::<S, T>(S::empty(), live, pattern)
}

pub fn churn_in<S: Store, T: Payload>(mut store: S, live: usize, pattern: Pattern) -> impl Work {
    let mut keys = fill::<S, T>(&mut store, live);
    let mut rng = seeded();
    move |watch| {
        match pattern {
            Pattern::FreeAll => watch.time(|| {
                (0..operations::<T>() / live).for_each(|_| free_then_refill::<S, T>(&mut store, &mut keys));
            }),
            Pattern::ReplaceOne => {
                let victims: Vec<u32> = (0..operations::<T>()).map(|_| rng.u32(..live as u32)).collect();
                watch.time(|| {
                    for &victim in &victims {
                        let key = &mut keys[victim as usize];
                        store.discard::<T>(*key);
                        *key = store.add(T::new(victim.into()));
                    }
                });
            }
            Pattern::FreeHalf => {
                for _ in 0..operations::<T>() / (live / 2) {
                    rng.shuffle(&mut keys);
                    watch.time(|| free_then_refill::<S, T>(&mut store, &mut keys[..live / 2]));
                }
            }
        }
        keys.iter().step_by(64).map(|&key| store.at::<T>(key).number()).sum()
    }
}

/// Independent reads, through keys in random order.
fn read<S: Store, T: Payload>(live: usize) -> impl Work {
    let mut store = S::empty();
    let keys = shuffled(fill::<S, T>(&mut store, live));
    move |watch| {
        watch.time(|| {
            let pass = |store: &S| keys.iter().map(|&key| store.at::<T>(key).number()).sum::<u64>();
            (0..OPERATIONS / live).map(|_| pass(std::hint::black_box(&store))).sum()
        })
    }
}

fn cases_of<T: Payload>([churns, dense_churns, reads]: &mut [Vec<Case>; 3]) {
    let patterns = [
        ("free all then refill", Pattern::FreeAll),
        ("replace one at random", Pattern::ReplaceOne),
        ("free a random half then refill", Pattern::FreeHalf),
    ];
    for live in [10_000, 1_000_000] {
        let objects = format!("{} B, {live} live", size_of::<T>());
        for (name, pattern) in patterns {
            let on_heap = move || churn::<Heap, T>(live, pattern);
            let case = Case::new(format!("dense/{objects}, {name}"), operations::<T>(), on_heap)
                .peer(DENSE, move || churn::<DenseSlotMap<DefaultKey, T>, T>(live, pattern));
            dense_churns.push(case.mean(DENSE_CHURN));
            let name = format!("alloc/{objects}, {name}");
            churns.push(beside_boxes!(name, operations::<T>(), churn::<T>(live, pattern)).mean(CHURN));
        }
        let case = beside_boxes!(format!("read/{objects}"), OPERATIONS, read::<T>(live));
        reads.push(case.target(Target::Rate(1.0)).mean(READS));
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases = Default::default();
    cases_of::<[u64; 3]>(&mut cases);
    cases_of::<[u64; 6]>(&mut cases);
    cases_of::<[u64; 14]>(&mut cases);
    cases.into_iter().flatten().collect()
}
