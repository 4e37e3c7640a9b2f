//! What objects cost beyond their own bytes after a compaction. `--nocapture` shows the figures.

#![cfg(not(miri))]

use fastrand::Rng;
use snugheap::{AnyHandle, Heap};

use crate::support::*;

const OBJECTS: usize = 2_000_000;

/// Allocates one object, and returns what frees it.
type Allocate<Ticket> = fn(&mut Heap) -> Ticket;

/// Allocates `count` objects, frees those that do not survive, and compacts. Returns the survivors and the
/// bytes that the heap then uses beyond theirs.
fn overhead<Ticket>(
    count: usize,
    allocate: Allocate<Ticket>,
    free: fn(&mut Heap, Ticket),
    mut survives: impl FnMut(usize) -> bool,
) -> (f64, f64) {
    let mut heap = heap(768 * MIB);
    let tickets: Vec<_> = (0..count).map(|_| allocate(&mut heap)).collect();
    let mut survivors = Vec::new();
    for (position, ticket) in tickets.into_iter().enumerate() {
        if survives(position) { survivors.push(ticket) } else { free(&mut heap, ticket) }
    }
    heap.compact();
    let stats = heap.stats();
    assert_eq!(stats.live_objects, survivors.len());
    (survivors.len() as f64, (stats.used_bytes - stats.live_bytes) as f64)
}

fn free(heap: &mut Heap, handle: AnyHandle) {
    heap.free(handle).unwrap();
}

fn sized<const BYTES: usize>(heap: &mut Heap) -> AnyHandle {
    heap.alloc([0_u8; BYTES]).unwrap().into()
}

fn array<const BYTES: usize>(heap: &mut Heap) -> AnyHandle {
    heap.alloc_slice_zeroed::<u8>(BYTES).unwrap().into()
}

fn one_in(part: u32) -> impl FnMut(usize) -> bool {
    let mut random = Rng::with_seed(part.into());
    move |_| random.u32(..part) == 0
}

/// Prints every figure before it fails on any.
fn assert_each_within(figures: Vec<(String, f64, f64)>) {
    figures.iter().for_each(|(what, bytes, most)| println!("{what}: {bytes:.2} B, at most {most:.2} B"));
    let over: Vec<_> = figures.iter().filter(|(_, bytes, most)| bytes > most).collect();
    assert!(over.is_empty(), "{over:?}");
}

#[test]
fn an_object_costs_little_beyond_its_own_bytes() {
    let kinds: [(&str, Allocate<AnyHandle>, f64); 11] = [
        ("1 B", sized::<1>, 6.5),
        ("8 B", sized::<8>, 6.5),
        ("13 B", sized::<13>, 6.5),
        ("48 B", sized::<48>, 6.5),
        ("256 B", sized::<256>, 6.5),
        ("u128", |heap| heap.alloc(0_u128).unwrap().into(), 6.5),
        ("array of 8 B", array::<8>, 6.5),
        ("array of 64 B", array::<64>, 6.5),
        ("array of 256 B", array::<256>, 6.5),
        ("array of 264 B", array::<264>, 22.0),
        ("array of 1,032 B", array::<1032>, 22.0),
    ];
    let figures = kinds.map(|(name, allocate, most)| {
        let (survivors, bytes) = overhead(100_000, allocate, free, |_| true);
        (name.to_owned(), bytes / survivors, most)
    });
    assert_each_within(figures.into());
}

#[test]
fn random_survivors_of_two_million_cost_little() {
    let kinds: [(&str, Allocate<AnyHandle>); 4] =
        [("8 B", sized::<8>), ("13 B", sized::<13>), ("48 B", sized::<48>), ("array of 24 B", array::<24>)];
    let mut figures = Vec::new();
    for (name, allocate) in kinds {
        for (part, most) in [(10, 20.0), (100, 125.0)] {
            let (survivors, bytes) = overhead(OBJECTS, allocate, free, one_in(part));
            figures.push((format!("{name}, one in {part}"), bytes / survivors, most));
        }
    }
    let (survivors, bytes) =
        overhead(OBJECTS, |heap| heap.alloc_shared(0_u64).unwrap(), |_, _| {}, one_in(100));
    figures.push(("counted 8 B, one in 100".to_owned(), bytes / survivors, 550.0));
    assert_each_within(figures);
}

/// The worst survivors are one in each row, which keep every pool, table page and rack of counts.
#[test]
fn whichever_objects_survive_little_is_stranded_for_each_of_the_peak() {
    const PEAK: usize = 256_000;
    // The promise says "about", and a slot is the object and its generation.
    const TOLERANCE: f64 = 1.1;
    let per_object = |(survivors, bytes): (f64, f64)| (bytes - 4.0 * survivors) / PEAK as f64;
    let mut figures = Vec::new();
    for period in [2, 63, 64, 65, 512, PEAK] {
        let survives = |position| position % period == period - 1;
        let plain = overhead(PEAK, sized::<8>, free, survives);
        let counted = overhead(PEAK, |heap| heap.alloc_shared(0_u64).unwrap(), |_, _| {}, survives);
        figures.push((format!("every {period}th"), per_object(plain), 1.5 * TOLERANCE));
        figures.push((format!("every {period}th, counted"), per_object(counted), 5.5 * TOLERANCE));
    }
    assert_each_within(figures);
}

#[test]
fn available_never_falls_as_the_budget_rises() {
    let near_powers =
        (14..28).flat_map(|power| (-5..5).map(move |step| ((1 << power) + 80 + step * 16) as usize));
    let mut budgets: Vec<_> = (16 * KIB..18 * KIB).step_by(7).chain(near_powers).collect();
    budgets.extend((14..28).flat_map(|power| [(2 << power) - 4096, (2 << power) - 1]));
    budgets.sort();
    let available = |budget| {
        let mut heap = heap(budget);
        let empty = heap.stats().available;
        let _owners: Vec<_> =
            (0..40).map(|len| heap.alloc_shared_slice(&[0_u8; 80][..2 * len]).unwrap()).collect();
        [empty, heap.stats().available]
    };
    let figures: Vec<_> = budgets.into_iter().map(|budget| (budget, available(budget))).collect();
    for pair in figures.windows(2) {
        assert!(pair[0].1[0] <= pair[1].1[0] && pair[0].1[1] <= pair[1].1[1], "{pair:?}");
    }
}
