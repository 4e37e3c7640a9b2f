//! The same settings, id and calls give the same handles and layout.

use std::time::Duration;

use snugheap::{Handle, Heap, Schedule, Stats, StepLimit};

use crate::support::*;

/// Every array's handle and distance from the first.
type Layout = Vec<(Handle<[u8]>, usize)>;

/// The heap after each stretch of one random history.
fn history(mut heap: Heap) -> Vec<(Layout, Stats)> {
    let (mut random, mut schedule) = (fastrand::Rng::with_seed(4), Schedule::default());
    let (mut arrays, mut owners) = (Vec::new(), Vec::new());
    let mut stretch = || {
        for _ in 0..scaled(500) {
            let (len, at) = (random.usize(..600), random.usize(..arrays.len().max(1)));
            match random.u8(..50) {
                _ if arrays.is_empty() => arrays.extend(patterned(&mut heap, len)),
                0..25 => arrays.extend(patterned(&mut heap, len)),
                25..38 => heap.free(arrays.swap_remove(at)).unwrap(),
                38..42 => _ = heap.resize(arrays[at], len * 2, 0),
                42..44 => owners.extend(heap.share(arrays.swap_remove(at))),
                44 => drop(owners.pop()),
                45 => heap.manage(arrays.swap_remove(at)).unwrap(),
                46 => _ = heap.collect(|_| {}),
                47 => _ = heap.compact_step(StepLimit::bytes(len * 8)),
                48 if len < 50 => _ = heap.compact_in_order(|roots| roots.add(&arrays[at..])),
                _ => _ = schedule.frame(&mut heap, Duration::from_millis(16), true),
            }
        }
        let origin = heap.iter::<[u8]>().next().map_or(0, |(first, _)| address(&heap, first));
        let layout =
            heap.iter::<[u8]>().map(|(handle, array)| (handle, array.as_ptr().addr().wrapping_sub(origin)));
        (layout.collect(), heap.stats())
    };
    (0..20).map(|_| stretch()).collect()
}

#[test]
fn a_history_repeats_exactly() {
    let run = |id| history(Heap::builder().budget(256 * KIB).id(id).build().unwrap());
    let first = run(7);
    assert!(first == run(7) && first != run(8));
    assert!(cfg!(miri) || first.last().unwrap().1.forced_compactions > 0);
}

#[test]
fn what_a_buffer_held_before_makes_no_difference() {
    let run = |rubbish| {
        let buffer = odd_buffer(132 * KIB);
        buffer.fill(rubbish);
        // Where aligned objects go depends on the buffer's own alignment.
        let skipped = buffer.as_ptr().align_offset(4096);
        history(Heap::builder().buffer(&mut buffer[skipped..]).budget(128 * KIB).id(7).build().unwrap())
    };
    assert!(run(0) == run(0xFF));
}
