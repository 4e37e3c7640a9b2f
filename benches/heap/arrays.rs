//! Arrays and strings beside `Vec` and `String`.

use std::hint::black_box;

use snugheap::{Handle, Heap};

use crate::case::{Case, Target, Work};
use crate::stores::Store;

const PUSHES: usize = 1_000_000;

/// Grows `arrays` arrays from empty to `len`, taking them in turn, and frees them; again and again.
fn push_on_heap(arrays: usize, len: usize) -> impl Work {
    let (mut heap, mut all) = (Heap::empty(), Vec::<Handle<[u64]>>::new());
    move |watch| {
        let mut grow = || {
            all.extend((0..arrays).map(|_| heap.alloc_slice::<u64>(&[]).unwrap()));
            match all[..] {
                [only] => (0..len as u64).for_each(|number| heap.push(only, number).unwrap()),
                _ => (0..len as u64).for_each(|n| all.iter().for_each(|&array| heap.push(array, n).unwrap())),
            }
            let last = black_box(&heap[all[0]])[len - 1];
            all.drain(..).for_each(|array| heap.free(array).unwrap());
            last
        };
        watch.time(|| (0..PUSHES / (arrays * len)).map(|_| grow()).sum())
    }
}

fn push_on_vec(arrays: usize, len: usize) -> impl Work {
    let mut all = Vec::<Vec<u64>>::new();
    move |watch| {
        let mut grow = || {
            all.resize_with(arrays, Vec::new);
            match &mut all[..] {
                [only] => (0..len as u64).for_each(|number| only.push(number)),
                all => (0..len as u64).for_each(|n| all.iter_mut().for_each(|array| array.push(n))),
            }
            let last = black_box(&all)[0][len - 1];
            all.clear();
            last
        };
        watch.time(|| (0..PUSHES / (arrays * len)).map(|_| grow()).sum())
    }
}

pub fn cases() -> Vec<Case> {
    let pushes = [(1, 1_000_000), (1, 1000), (1, 20), (1000, 1000)].map(|(arrays, len)| {
        let which = if arrays == 1 { "one array".into() } else { format!("{arrays} arrays in turn") };
        Case::new(format!("push/{which}, from empty to {len}"), PUSHES, move || push_on_heap(arrays, len))
            .peer("Vec", move || push_on_vec(arrays, len))
            .target(Target::Rate(0.7))
    });
    pushes.into()
}
