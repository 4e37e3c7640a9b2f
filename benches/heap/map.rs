//! The map beside hashbrown's, with its default hasher.

use std::hint::black_box;

use hashbrown::HashMap;
use snugheap::{ByContent, Handle, Heap, Map};

use crate::case::{Case, Target, Work, each, repeat};
use crate::stores::Store;

const CALLS: usize = 1_000_000;
const TARGET: Target = Target::Rate(0.7);

/// `len` keys to store, and as many that are not among them.
fn keys(len: usize) -> [Vec<u64>; 2] {
    let mut random = fastrand::Rng::with_seed(13);
    [0, 1].map(|parity| (0..len).map(|_| random.u64(..) << 1 | parity).collect())
}

/// Look-ups come in another order than the insertions did, which would favour a map that keeps that order.
fn sought(len: usize, are_stored: bool) -> Vec<u64> {
    let [stored, absent] = keys(len);
    let mut sought = if are_stored { stored } else { absent };
    fastrand::Rng::with_seed(14).shuffle(&mut sought);
    sought
}

type Numbers = Handle<Map<u64, u64>>;

fn fill_by_handle(heap: &mut Heap, keys: &[u64], capacity: usize) -> Numbers {
    let map = heap.alloc_map().unwrap();
    heap.map_reserve(map, capacity).unwrap();
    for &key in keys {
        heap.map_insert(map, key, key >> 40).unwrap();
    }
    map
}

fn fill_borrowed(heap: &mut Heap, keys: &[u64], capacity: usize) -> Numbers {
    let map = fill_by_handle(heap, &[], capacity);
    let entries = &mut heap[map];
    for &key in keys {
        entries.insert_within_capacity(key, key >> 40).unwrap();
    }
    map
}

fn fill_hashbrown(keys: &[u64], capacity: usize) -> HashMap<u64, u64> {
    let mut map = HashMap::with_capacity(capacity);
    for &key in keys {
        map.insert(key, key >> 40);
    }
    map
}

/// Makes a map of `len` entries and frees it, again and again.
fn inserting(len: usize, mut fill_and_free: impl FnMut(&[u64]) -> usize + 'static) -> impl Work {
    let [keys, _] = keys(len);
    move |watch| watch.time(|| (0..CALLS / len).map(|_| fill_and_free(black_box(&keys)) as u64).sum())
}

fn insert(len: usize, how: &str, capacity: usize, fill: fn(&mut Heap, &[u64], usize) -> Numbers) -> Case {
    Case::new(format!("map/insert, {how}, {len} entries"), CALLS, move || {
        let mut heap = Heap::empty();
        inserting(len, move |keys| {
            let map = fill(&mut heap, keys, capacity);
            let len = black_box(&heap[map]).len();
            heap.free(map).unwrap();
            len
        })
    })
    .peer("hashbrown", move || inserting(len, move |keys| black_box(&fill_hashbrown(keys, capacity)).len()))
    .target(TARGET)
}

/// Looks every key up, again and again. `in_heap` makes one pass.
fn look_up(
    len: usize,
    (outcome, are_stored): (&str, bool),
    how: &str,
    in_heap: impl Fn(&Heap, Numbers, &[u64]) -> u64 + Copy + 'static,
) -> Case {
    Case::new(format!("map/{outcome}, {how}, {len} entries"), CALLS, move || {
        let (mut heap, sought) = (Heap::empty(), sought(len, are_stored));
        let map = fill_by_handle(&mut heap, &keys(len)[0], 0);
        repeat(heap, CALLS / len, move |heap, _| in_heap(heap, map, black_box(&sought)))
    })
    .peer("hashbrown", move || {
        let sought = sought(len, are_stored);
        repeat(fill_hashbrown(&keys(len)[0], 0), CALLS / len, move |map, _| {
            sum_of(black_box(&sought), |key| map.get(key))
        })
    })
    .target(TARGET)
}

#[inline(always)]
fn sum_of<'map>(keys: &[u64], get: impl Fn(&u64) -> Option<&'map u64>) -> u64 {
    keys.iter().map(|key| get(key).map_or(1, |&value| value)).sum()
}

fn look_ups(len: usize, outcome: (&str, bool)) -> [Case; 2] {
    [
        look_up(len, outcome, "borrowed once", |heap, map, keys| {
            let map = &heap[map];
            sum_of(keys, |key| map.get(key))
        }),
        look_up(len, outcome, "by handle each time", |heap, map, keys| {
            sum_of(keys, |key| heap[map].get(key))
        }),
    ]
}

fn look_up_names(len: usize) -> Case {
    let name = |key: &u64| format!("name {}", key >> 20);
    let entries = move || keys(len)[0].iter().map(|key| (name(key), key >> 40)).collect::<Vec<_>>();
    let names = move || sought(len, true).iter().map(name).collect::<Vec<_>>();
    Case::new(format!("map/hit by &str, {len} entries"), CALLS, move || {
        let mut heap = Heap::empty();
        let map = heap.alloc_map().unwrap();
        for (name, value) in entries() {
            let name = heap.alloc_str(&name).unwrap();
            heap.map_insert(map, ByContent(name), value).unwrap();
        }
        each((heap, names()), CALLS, move |heap, name| *heap.map_get(map, name.as_str()).unwrap().unwrap())
    })
    .peer("hashbrown", move || {
        each((entries().into_iter().collect::<HashMap<_, _>>(), names()), CALLS, |map, name| {
            map[name.as_str()]
        })
    })
}

pub fn cases() -> Vec<Case> {
    let of_size = |len| {
        let inserts = [
            insert(len, "growing, by handle each time", 0, fill_by_handle),
            insert(len, "reserved, by handle each time", len, fill_by_handle),
            insert(len, "reserved, borrowed once", len, fill_borrowed),
        ];
        let look_ups =
            [("hit", true), ("miss", false)].into_iter().flat_map(move |outcome| look_ups(len, outcome));
        inserts.into_iter().chain(look_ups).chain([look_up_names(len)])
    };
    [100, 1_000_000].into_iter().flat_map(of_size).collect()
}
