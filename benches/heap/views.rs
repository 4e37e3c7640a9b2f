//! Random reads through the two sides of a split, and parallel jobs. An operation is one object.

use std::hint::black_box;

use rayon::prelude::*;
use slotmap::{DefaultKey, DenseSlotMap};
use snugheap::{Handle, Heap};

use crate::case::{Case, Target, Work};
use crate::stores::{DENSE, Store, shuffled};

type Body = [u64; 6];

const READS: usize = 2_000_000;
const JOBS: usize = 20_000;

/// Bodies in a random order, with as many objects of another type between them.
fn bodies(live: usize) -> (Heap, Vec<Handle<Body>>) {
    let mut heap = Heap::empty();
    let handles = shuffled((0..live as u64).map(|number| {
        heap.alloc([0_f32; 3]).unwrap();
        heap.alloc([number; 6]).unwrap()
    }));
    (heap, handles)
}

fn reads<S: 'static, K: 'static>((mut store, keys): (S, Vec<K>), pass: fn(&mut S, &[K]) -> u64) -> impl Work {
    move |watch| watch.time(|| (0..READS / keys.len()).map(|_| pass(black_box(&mut store), &keys)).sum())
}

fn random_reads(name: &str, live: usize, pass: fn(&mut Heap, &[Handle<Body>]) -> u64) -> Case {
    Case::new(format!("view/{live} live, random reads {name}"), READS, move || reads(bodies(live), pass))
        .peer(DENSE, move || {
            let mut map = DenseSlotMap::<DefaultKey, Body>::new();
            let keys = shuffled((0..live as u64).map(|number| map.insert([number; 6])));
            reads((map, keys), |map, keys| keys.iter().map(|&key| map[key][0]).sum())
        })
}

/// About a microsecond of arithmetic.
#[inline(never)]
fn ponder(body: &mut Body) -> u64 {
    body[0] =
        (0..1000).fold(body[0], |state, _| (state ^ state >> 29).wrapping_mul(6_364_136_223_846_793_005));
    body[0] >> 32
}

/// The work is on other threads, so only the wall clock sees it.
fn jobs<S: 'static>(mut store: S, pass: fn(&mut S) -> u64) -> impl Work {
    move |watch| watch.time_on_the_wall(|| pass(&mut store))
}

fn heavy_jobs(name: &str) -> Case {
    Case::new(format!("view/par_iter_mut, heavy work, beside {name}"), JOBS, || {
        jobs(bodies(JOBS).0, |heap| {
            heap.split_mut::<Body>().0.par_iter_mut().map(|(_, body)| ponder(body)).sum()
        })
    })
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for live in [1_000, 50_000, 1_000_000] {
        let through_view = random_reads("through a view", live, |heap, handles| {
            let (view, _) = heap.split_mut::<Body>();
            handles.iter().map(|&handle| view[handle][0]).sum()
        });
        let through_rest = random_reads("through the rest", live, |heap, handles| {
            let (_, rest) = heap.split_mut::<[f32; 3]>();
            handles.iter().map(|&handle| rest[handle][0]).sum()
        });
        cases.extend([through_view.target(Target::Rate(0.8)), through_rest]);
    }
    let in_a_vec = || (0..JOBS as u64).map(|number| [number; 6]).collect::<Vec<Body>>();
    cases.extend([
        heavy_jobs("rayon")
            .peer("Vec", move || jobs(in_a_vec(), |bodies| bodies.par_iter_mut().map(ponder).sum()))
            .target(Target::Rate(0.95)),
        heavy_jobs("one thread").peer("iter_mut", || {
            jobs(bodies(JOBS).0, |heap| heap.iter_mut::<Body>().map(|(_, body)| ponder(body)).sum())
        }),
    ]);
    cases
}
