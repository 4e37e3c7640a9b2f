//! Steps keep to their limit, and their cycle ends.

use std::time::Duration;

use snugheap::{Compaction, Heap, StepLimit};

use crate::support::*;

/// What a step may move however small its limit: 64 objects of 256 B.
const POOL: usize = 16 * KIB;

#[track_caller]
fn assert_within(steps: &[Compaction], limit: usize) {
    let most = steps.iter().map(|step| step.moved_bytes).max().unwrap();
    assert!(most <= limit.max(POOL), "a step of {limit} B moved {most} B");
}

#[track_caller]
fn assert_nearly_compact(heap: &mut Heap) {
    let stepped = heap.stats().used_bytes;
    heap.compact();
    let compacted = heap.stats().used_bytes;
    assert!(stepped <= compacted + compacted / 20, "steps left {stepped} B of {compacted} B");
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_cycle_ends_nearly_compact_while_the_program_allocates_and_frees() {
    for limit in
        [StepLimit::bytes(16 * KIB), StepLimit::bytes(MIB), StepLimit::time(Duration::from_micros(500))]
    {
        let (mut heap, mut random) = (heap(64 * MIB), fastrand::Rng::with_seed(1));
        let mut live = half_freed(&mut heap, 200_000);
        let steps = cycle(&mut heap, limit, |heap| {
            live.extend([(); 10].map(|()| stamped(heap)));
            heap.free(live.swap_remove(random.usize(..live.len()))).unwrap();
        });
        assert!(steps.len() > 1);
        assert_eq!((heap.stats().compactions, heap.stats().forced_compactions), (1, 0));
        assert_stamps(&heap, &live);
        assert_nearly_compact(&mut heap);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_cycle_ends_while_the_program_allocates_faster_than_it_steps() {
    let mut heap = heap(256 * MIB);
    let mut live = half_freed(&mut heap, 2000);
    cycle(&mut heap, StepLimit::bytes(4 * KIB), |heap| live.extend([(); 100].map(|()| stamped(heap))));
    assert_eq!(heap.stats().forced_compactions, 0);
    assert_stamps(&heap, &live);
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_cycle_ends_while_the_program_releases_owners_faster_than_it_steps() {
    let mut heap = heap(64 * MIB);
    let live = half_freed(&mut heap, 2000);
    let release = |heap: &mut Heap| {
        assert!(heap.stats().live_objects < 1_000_000, "the cycle does not end");
        (0..100).for_each(|number| drop(heap.alloc_shared(number).unwrap()));
    };
    release(&mut heap);
    let steps = cycle(&mut heap, StepLimit::bytes(8 * KIB), release);
    assert!(steps.iter().any(|step| step.moved_objects > 0));
    assert_stamps(&heap, &live);
}

#[test]
fn the_smallest_limits_still_make_progress() {
    let times = [Duration::ZERO, Duration::from_nanos(1)].map(|time| (StepLimit::time(time), 2));
    for (limit, bytes) in
        [0, 1, 100, 1000].map(|bytes| (StepLimit::bytes(bytes), bytes)).into_iter().chain(times)
    {
        let mut heap = heap(MIB);
        let live = half_freed(&mut heap, scaled(5000));
        let arrays = (0..scaled(500)).map(|len| patterned(&mut heap, len).unwrap()).collect();
        let arrays = thin(&mut heap, arrays, |at| at % 2 == 0);
        assert_within(&cycle(&mut heap, limit, |_| {}), bytes);
        assert_stamps(&heap, &live);
        assert_patterns(&heap, &arrays);
        assert_nearly_compact(&mut heap);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn scanning_counts_as_work() {
    let mut heap = heap(64 * MIB);
    let all = (0..200_000).map(|_| stamped(&mut heap)).collect();
    heap.compact();
    thin(&mut heap, all, |at| !(198_000..199_900).contains(&at));
    let steps = cycle(&mut heap, StepLimit::bytes(64 * KIB), |_| {});
    let moved: usize = steps.iter().map(|step| step.moved_bytes).sum();
    assert!(moved < 64 * KIB && steps.len() > 10, "{moved} B in {} steps", steps.len());
}

#[test]
#[cfg_attr(miri, ignore)]
fn an_array_larger_than_the_limit_is_reported_and_stalls_nothing() {
    let mut heap = heap(64 * MIB);
    let mut arrays: Vec<_> =
        (0..1001).map(|at| patterned(&mut heap, if at == 501 { MIB } else { 32 * KIB }).unwrap()).collect();
    let (large, before) = (arrays[501], address(&heap, arrays[501]));
    arrays = thin(&mut heap, arrays, |at| at % 2 == 1);
    let steps = cycle(&mut heap, StepLimit::bytes(64 * KIB), |_| {});
    assert_within(&steps, 64 * KIB);
    let total = |figure: fn(&Compaction) -> usize| steps.iter().map(figure).sum::<usize>();
    assert_eq!((total(|step| step.skipped_objects), total(|step| step.skipped_bytes)), (1, MIB));
    assert_eq!(address(&heap, large), before);
    assert!(total(|step| step.reclaimed_bytes) > 7 * MIB);

    let again = heap.compact_step(StepLimit::bytes(64 * KIB));
    assert!(again.done && again.moved_objects == 0);
    cycle(&mut heap, StepLimit::bytes(2 * MIB), |_| {});
    assert_eq!(heap.forecast().reclaimed_bytes, 0);
    assert_patterns(&heap, &arrays);
}

#[test]
fn a_step_on_a_compacted_heap_does_nothing() {
    let mut heap = heap(MIB);
    half_freed(&mut heap, scaled(10_000));
    heap.compact();
    let before = heap.stats();
    let step = heap.compact_step(StepLimit::bytes(1));
    assert!(step.done && (step.moved_objects, step.reclaimed_bytes) == (0, 0));
    assert_eq!((heap.stats(), heap.forecast()), (before, Default::default()));
    assert_eq!(heap.compact().moved_objects, 0);
}

#[test]
fn a_step_without_a_real_limit_is_a_full_compaction() {
    let run = |compact: &dyn Fn(&mut Heap) -> Compaction| {
        let mut heap = heap(MIB);
        half_freed(&mut heap, scaled(10_000));
        (compact(&mut heap), heap.stats())
    };
    for limit in [StepLimit::bytes(usize::MAX), StepLimit::time(Duration::MAX)] {
        assert_eq!(run(&|heap| heap.compact_step(limit)), run(&Heap::compact));
    }
}

#[test]
fn a_step_drops_only_as_many_released_objects_as_its_limit_allows() {
    let mut heap = heap(MIB);
    (0..1000).for_each(|number| drop(heap.alloc_shared(number).unwrap()));
    assert!(!heap.compact_step(StepLimit::bytes(KIB)).done);
    assert!((900..1000).contains(&heap.stats().live_objects));
    cycle(&mut heap, StepLimit::bytes(KIB), |_| {});
    assert_eq!(heap.stats().live_objects, 0);
}

#[test]
#[cfg_attr(miri, ignore)]
fn any_call_may_interrupt_a_cycle_at_any_step() {
    let calls: [fn(&mut Heap); 6] = [
        |heap| _ = heap.compact(),
        |heap| _ = heap.compact_in_order(|_| {}),
        |heap| _ = heap.move_everything(),
        |heap| _ = heap.collect(|_| {}),
        |heap| _ = heap.alloc_slice_zeroed::<u8>(heap.stats().available - 64).unwrap(),
        Heap::clear,
    ];
    for (call, steps) in calls.into_iter().flat_map(|call| (1..40).map(move |steps| (call, steps))) {
        let mut heap = heap(64 * KIB);
        let mut live = half_freed(&mut heap, 500);
        (0..steps).for_each(|_| _ = heap.compact_step(StepLimit::bytes(700)));
        call(&mut heap);
        cycle(&mut heap, StepLimit::bytes(700), |_| {});
        live.retain(|_| heap.stats().live_objects > 0);
        assert_stamps(&heap, &live);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_cycle_ends_while_an_array_of_links_grows_faster_than_it_is_fixed() {
    let mut heap = heap(16 * MIB);
    let targets = half_freed(&mut heap, 500);
    let links = [heap.link(targets[0]); 1000];
    let array = heap.alloc_slice(&links).unwrap();
    let steps = cycle(&mut heap, StepLimit::bytes(16 * KIB), |heap| {
        heap.extend_from_slice(array, &links).expect("the cycle ends before the heap is full");
    });
    assert!(steps.len() < 100, "{} steps", steps.len());
}
