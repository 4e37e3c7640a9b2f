//! The schedule compacts when that is worth it and nobody will notice, and rests otherwise.

use std::time::Duration;

use snugheap::{Heap, Reason, Schedule, Scheduled, StepLimit};

use crate::support::*;

const FRAME: Duration = Duration::from_millis(16);

/// What the schedule did in so many frames.
fn frames(schedule: &mut Schedule, heap: &mut Heap, count: usize, had_input: bool) -> Vec<Scheduled> {
    (0..count).filter_map(|_| schedule.frame(heap, FRAME, had_input)).collect()
}

#[test]
fn a_heap_without_waste_is_left_alone() {
    let (mut heap, mut schedule) = (heap(MIB), Schedule::default());
    (0..scaled(5000)).for_each(|_| _ = stamped(&mut heap));
    assert_eq!(frames(&mut schedule, &mut heap, 1000, true), []);
    assert_eq!(frames(&mut schedule, &mut heap, 1000, false), []);
    assert_eq!(schedule.checkpoint(&mut heap), None);
}

#[test]
fn a_level_load_compacts_fully() {
    let mut heap = heap(MIB);
    half_freed(&mut heap, 1000);
    let report = Schedule::default().level_load(&mut heap).unwrap();
    assert!(
        report.reason == Reason::LevelLoad && report.compaction.done && report.compaction.moved_objects > 0
    );
    assert_eq!(heap.forecast().reclaimed_bytes, 0);
}

#[test]
fn a_checkpoint_does_bounded_work_and_frames_finish_it() {
    let (mut heap, mut schedule) =
        (heap(MIB), Schedule::default().checkpoint_limit(StepLimit::bytes(8 * KIB)));
    half_freed(&mut heap, 1000);
    let Scheduled { reason, compaction, .. } = schedule.checkpoint(&mut heap).unwrap();
    assert!(reason == Reason::Checkpoint && !compaction.done && compaction.moved_bytes <= 9 * KIB);
    frames(&mut schedule, &mut heap, 10, true);
    assert_eq!(heap.forecast().reclaimed_bytes, 0);
}

#[test]
fn a_stretch_without_input_gets_one_full_compaction() {
    let (mut heap, mut schedule) = (heap(MIB), Schedule::default().idle_after(100 * FRAME));
    for _ in 0..2 {
        half_freed(&mut heap, 500);
        for _ in 0..3 {
            assert_eq!(frames(&mut schedule, &mut heap, 1, true), []);
            assert_eq!(frames(&mut schedule, &mut heap, 99, false), []);
        }
        let report = schedule.frame(&mut heap, FRAME, false).unwrap();
        assert!(report.reason == Reason::Idle && heap.forecast().reclaimed_bytes == 0);
        half_freed(&mut heap, 500);
        assert_eq!(frames(&mut schedule, &mut heap, 500, false), []);
    }
    assert_eq!(schedule.frame(&mut heap, Duration::MAX, true), None);
    assert_eq!(schedule.frame(&mut heap, Duration::MAX, false).unwrap().reason, Reason::Idle);
}

#[test]
#[cfg_attr(miri, ignore)]
fn waste_is_removed_in_small_steps_and_then_the_schedule_rests() {
    let (mut heap, mut schedule) = (heap(64 * MIB), Schedule::default());
    let live = half_freed(&mut heap, 200_000);
    let reports = frames(&mut schedule, &mut heap, 100, true);
    assert!((5..50).contains(&reports.len()), "{}", reports.len());
    assert!(reports.iter().all(|it| it.reason == Reason::Waste && it.compaction.moved_bytes <= MIB + KIB));
    assert_eq!(heap.forecast().reclaimed_bytes, 0);
    assert_stamps(&heap, &live);
}

#[test]
fn frames_drop_released_objects() {
    let (mut heap, tally) = (heap(MIB), Tally::default());
    drop(heap.alloc_shared(tally.token()).unwrap());
    let reports = frames(&mut Schedule::default(), &mut heap, 10, true);
    assert_eq!((reports.len(), reports[0].reason, tally.alive()), (1, Reason::Upkeep, 0));
}

#[test]
#[cfg_attr(miri, ignore)]
fn leases_cost_one_fruitless_pass_and_work_resumes_when_they_end() {
    for had_input in [true, false] {
        let (mut heap, mut schedule) = (heap(256 * MIB), Schedule::default());
        let all: Vec<_> = (0..50_000).map(|_| stamped(&mut heap)).collect();
        let kept = thin(&mut heap, all, |at| at % 250 == 0);
        let leases: Vec<_> = kept.iter().map(|&object| heap.lease(object).unwrap()).collect();
        assert!(frames(&mut schedule, &mut heap, 100, had_input).last().unwrap().compaction.done);
        // The player's absence is worth one more try.
        assert!(frames(&mut schedule, &mut heap, 10_000, had_input).len() <= usize::from(!had_input));

        let pinned = heap.stats().used_bytes;
        drop(leases);
        frames(&mut schedule, &mut heap, 100, had_input);
        assert!(heap.stats().used_bytes < pinned / 3);
        assert_stamps(&heap, &kept);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_lease_taken_anew_each_frame_does_not_keep_the_schedule_busy() {
    let (mut heap, mut schedule) = (heap(256 * MIB), Schedule::default());
    let all: Vec<_> = (0..50_000).map(|_| stamped(&mut heap)).collect();
    let kept = thin(&mut heap, all, |at| at % 250 == 0);
    let _lasting: Vec<_> = kept[1..].iter().map(|&object| heap.lease(object).unwrap()).collect();
    let mut busy = 0;
    for frame in 0..3000 {
        // An audio buffer, which is out during two frames of three.
        let lease = (frame % 3 != 0).then(|| heap.lease(kept[0]).unwrap());
        busy += frames(&mut schedule, &mut heap, 1, true).len();
        drop(lease);
    }
    assert!(busy < 300, "{busy} busy frames");
}

#[test]
#[cfg_attr(miri, ignore)]
fn an_array_too_large_for_a_frame_does_not_keep_the_schedule_busy() {
    let (mut heap, mut schedule) = (heap(64 * MIB), Schedule::default());
    let [first, _] = [(); 2].map(|()| heap.alloc_slice_zeroed::<u8>(5 * MIB).unwrap());
    heap.free(first).unwrap();
    assert!(frames(&mut schedule, &mut heap, 1000, true).len() < 10);
    schedule.checkpoint(&mut heap).expect("a checkpoint's limit covers the array");
    assert_eq!(heap.forecast().reclaimed_bytes, 0);
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_game_on_a_tight_budget_is_rarely_forced_to_compact() {
    let play = |mut schedule: Option<Schedule>| {
        let (mut heap, mut random, mut live) = (heap(8 * MIB), fastrand::Rng::with_seed(3), Vec::new());
        for frame in 0..3000 {
            // The sizes drift, so old holes seldom fit new objects.
            let typical = 64 + frame % 1000;
            for _ in 0..30 {
                live.push(heap.alloc_slice_zeroed::<u8>(random.usize(typical..2 * typical)).unwrap());
                while heap.stats().available < MIB {
                    heap.free(live.swap_remove(random.usize(..live.len()))).unwrap();
                }
            }
            schedule.iter_mut().for_each(|schedule| _ = schedule.frame(&mut heap, FRAME, true));
        }
        heap.stats().forced_compactions
    };
    let (with, without) = (play(Some(Schedule::default())), play(None));
    assert!(with <= 3 && without > 30, "{with} forced compactions with a schedule, {without} without");
}
