//! Work that has to be spread over frames.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use snugheap::{Compaction, Heap, Link, Object, Schedule, StepLimit, Strong, Visitor, VisitorMut};

use crate::support::*;

fn frame(schedule: &mut Schedule, heap: &mut Heap) -> Compaction {
    schedule.frame(heap, Duration::from_millis(16), true).map(|it| it.compaction).unwrap_or_default()
}

#[test]
fn the_schedule_keeps_up_with_any_steady_rate_of_dropped_owners() {
    for rate in [6000, 30_000] {
        let (mut heap, mut schedule) = (heap(64 * MIB), Schedule::default());
        for _ in 0..60 {
            (0..rate).for_each(|_| drop(heap.alloc_shared(0_u64).unwrap()));
            frame(&mut schedule, &mut heap);
            assert!(heap.stats().live_objects <= 2 * rate, "{:?}", heap.stats());
        }
    }
}

#[test]
fn the_schedule_keeps_up_with_dropped_arrays_of_owners() {
    let (mut heap, mut schedule) = (heap(256 * MIB), Schedule::default());
    for _ in 0..60 {
        let owners: Vec<_> = (0..20_000).map(|_| heap.alloc_shared(0_u64).unwrap()).collect();
        drop((heap.alloc_shared_slice(&owners).unwrap(), owners));
        frame(&mut schedule, &mut heap);
        assert!(heap.stats().live_objects <= 100_000, "{:?}", heap.stats());
    }
}

#[test]
fn the_schedule_closes_the_holes_between_large_arrays() {
    let (mut heap, mut schedule) = (heap(64 * MIB), Schedule::default());
    let arrays = (0..60).map(|_| heap.alloc_slice_zeroed::<u8>(MIB).unwrap()).collect();
    thin(&mut heap, arrays, |position| position % 2 == 1);
    assert!((0..3600).all(|_| frame(&mut schedule, &mut heap).moved_bytes <= MIB));
    heap.alloc_slice_zeroed::<u8>(30 * MIB).unwrap();
    assert_eq!(heap.stats().forced_compactions, 0);
}

#[test]
fn a_long_array_of_owners_is_dropped_over_many_frames() {
    const LEN: usize = 200_000;
    #[derive(Object)]
    struct Item(Strong<u32>, #[object(opaque)] Arc<()>);

    let (mut heap, mut schedule, items) = (heap(64 * MIB), Schedule::default(), Arc::new(()));
    let array = heap.alloc_slice_with::<Item>(0, |_| unreachable!()).unwrap();
    for _ in 0..LEN {
        let item = Item(heap.alloc_shared(0).unwrap(), items.clone());
        assert!(heap.push(array, item).is_ok());
    }
    drop(heap.share(array).unwrap());
    for _ in 0..1000 {
        let work_left = |heap: &Heap| Arc::strong_count(&items) + heap.stats().live_objects;
        let before = work_left(&heap);
        frame(&mut schedule, &mut heap);
        assert!(before - work_left(&heap) <= LEN / 10, "{} drops in a frame", before - work_left(&heap));
    }
    assert_eq!((Arc::strong_count(&items), heap.stats().live_objects), (1, 0));
}

#[test]
fn a_long_array_that_was_leased_is_dropped_over_many_frames() {
    const LEN: usize = 200_000;
    #[derive(Object)]
    struct Item(#[object(opaque)] Arc<()>);

    for lease_outlives_array in [false, true] {
        let (mut heap, mut schedule, items) = (heap(64 * MIB), Schedule::default(), Arc::new(()));
        let array = heap.alloc_slice_with(LEN, |_| Item(items.clone())).unwrap();
        let lease = heap.lease(array).unwrap();
        drop(heap.share(array).unwrap());
        if lease_outlives_array {
            frame(&mut schedule, &mut heap);
        }
        drop(lease);
        for _ in 0..1000 {
            let before = Arc::strong_count(&items);
            frame(&mut schedule, &mut heap);
            let drops = before - Arc::strong_count(&items);
            assert!(drops <= LEN / 10, "{drops} drops in a frame; {lease_outlives_array}");
        }
        assert_eq!(Arc::strong_count(&items), 1);
    }
}

#[test]
fn a_step_keeps_its_limit_in_a_long_vec_of_links() {
    const LEN: usize = 200_000;
    static VISITS: AtomicUsize = AtomicUsize::new(0);

    #[derive(Clone)]
    struct Watched(Link<Stamped>);

    impl Object for Watched {
        fn visit(&self, visitor: &mut dyn Visitor) {
            self.0.visit(visitor);
        }

        fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
            VISITS.fetch_add(1, Relaxed);
            self.0.visit_mut(visitor);
        }
    }

    #[derive(Object)]
    struct Holder<T>(T);

    fn most_visits_in_a_step<T: Object>(make: fn(Watched) -> T) -> usize {
        let mut heap = heap(MIB);
        let target = *half_freed(&mut heap, 1000).last().unwrap();
        assert!(heap.alloc(Holder(make(Watched(heap.link(target))))).is_ok());
        let mut most = 0;
        cycle(&mut heap, StepLimit::bytes(64 * KIB), |_| most = VISITS.swap(0, Relaxed).max(most));
        VISITS.swap(0, Relaxed).max(most)
    }

    let visits = [
        most_visits_in_a_step(|link| vec![link; LEN]),
        most_visits_in_a_step(|link| vec![vec![link; 400]; LEN / 400]),
        most_visits_in_a_step(|link| vec![link; LEN].into_boxed_slice()),
        most_visits_in_a_step(|link| VecDeque::from(vec![link; LEN])),
        most_visits_in_a_step(|link| BTreeMap::from_iter((0..LEN).map(|key| (key, link.clone())))),
        most_visits_in_a_step(|link| (0..LEN).map(|key| (key, link.clone())).collect::<HashMap<_, _>>()),
    ];
    assert!(visits.iter().all(|visits| (1..=LEN / 20).contains(visits)), "{visits:?}");
}

#[test]
fn the_schedule_notices_one_lease_ending_as_another_begins() {
    let (mut heap, mut schedule) = (heap(64 * MIB), Schedule::default());
    let [low, freed, high] = [4000, 8 * MIB, 4000].map(|len| heap.alloc_slice_zeroed::<u8>(len).unwrap());
    let lease = heap.lease(high).unwrap();
    heap.free(freed).unwrap();
    (0..1000).for_each(|_| _ = frame(&mut schedule, &mut heap));
    assert!(heap.stats().hole_bytes > 7 * MIB);
    drop(lease);
    let _lease = heap.lease(low).unwrap();
    (0..1000).for_each(|_| _ = frame(&mut schedule, &mut heap));
    assert!(heap.stats().hole_bytes < 64 * KIB, "{:?}", heap.stats());
}
