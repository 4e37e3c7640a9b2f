//! The leak check, on a game's loop and on series of known shape.

use std::panic::{AssertUnwindSafe, catch_unwind};

use snugheap::inspect::{LeakCheck, Tally};
use snugheap::{Group, Handle, Object, StepLimit, Strong};

use crate::heap;

#[derive(Object)]
struct Enemy {
    frames_left: u32,
    path: Strong<[u32]>,
    effect: Handle<Effect>,
}

#[derive(Object)]
struct Effect([f32; 4]);

#[derive(Object)]
struct Tile(u16);

const LEVEL: Group = Group(1);

/// Enemies come and go at random, over several levels. Each `forgets_every`th death leaves its effect behind.
fn play(seed: u64, forgets_every: usize) -> LeakCheck {
    let (mut heap, mut check, mut random) = (heap(), LeakCheck::new(), fastrand::Rng::with_seed(seed));
    let mut deaths = 0;
    for frame in 0..6000 {
        if frame % 500 == 0 {
            heap.free_group(LEVEL);
            let lasting = heap.set_group(LEVEL);
            (0..random.u16(100..400)).for_each(|tile| _ = heap.alloc(Tile(tile)).unwrap());
            heap.set_group(lasting);
        }
        for _ in 0..random.u8(..6) {
            let path = heap.alloc_slice_zeroed(random.usize(1..50)).unwrap();
            let (path, effect) = (heap.share(path).unwrap(), heap.alloc(Effect([0.0; 4])).unwrap());
            heap.alloc(Enemy { frames_left: random.u32(1..20), path, effect }).unwrap();
        }
        let mut enemies = heap.cursor::<Enemy>();
        while let Some(enemy) = enemies.next(&heap) {
            heap[enemy].frames_left -= 1;
            if heap[enemy].frames_left == 0 {
                let effect = heap.take(enemy).unwrap().effect;
                deaths += 1;
                if deaths % forgets_every != 0 {
                    heap.free(effect).unwrap();
                }
            }
        }
        heap.compact_step(StepLimit::bytes(1024));
        if frame % 10 == 0 {
            check.sample(&mut heap);
        }
    }
    check
}

/// One sample for each of `populations`, of that many `u8` objects.
fn watch(populations: impl IntoIterator<Item = usize>) -> LeakCheck {
    let (mut heap, mut check) = (heap(), LeakCheck::new());
    for population in populations {
        heap.clear();
        (0..population).for_each(|_| _ = heap.alloc(0_u8).unwrap());
        check.sample(&mut heap);
    }
    check
}

#[test]
fn names_the_type_of_a_slow_leak_in_a_game_and_no_other() {
    for seed in 0..3 {
        let check = play(seed, 200);
        let failure = catch_unwind(AssertUnwindSafe(|| check.assert_no_leaks())).unwrap_err();
        let message = failure.downcast_ref::<String>().unwrap();
        assert!(message.contains("leaks::Effect grew") && message.lines().count() == 2, "{message}");
    }
}

#[test]
fn passes_the_same_game_without_the_leak() {
    (0..3).for_each(|seed| play(seed, usize::MAX).assert_no_leaks());
}

#[test]
fn two_samples_compare_exactly() {
    let leak = watch([5, 6]).leaks()[0];
    assert_eq!(leak.to_string(), "u8 grew from at most 5 (5 B) to at least 6 (6 B)");
    assert_eq!((watch([5, 5]).leaks(), watch([5, 0]).leaks()), (vec![], vec![]));
}

#[test]
fn tells_growth_from_a_plateau_at_any_number_of_samples() {
    for samples in [12, 63, 64, 65, 128, 129, 300] {
        assert_eq!(watch(0..samples).leaks().len(), 1, "{samples}");
        assert_eq!(watch((0..samples).map(|sample| sample.min(samples / 4))).leaks(), [], "{samples}");
    }
}

#[test]
fn a_type_that_arrives_late_had_no_objects_before() {
    let leak = watch((0..300).map(|sample| usize::from(sample > 150))).leaks()[0];
    assert_eq!((leak.early, leak.late), (Tally::default(), Tally { objects: 1, bytes: 1 }));
}

#[test]
fn sees_one_array_grow_and_lists_the_worst_first() {
    let (mut heap, mut check) = (heap(), LeakCheck::new());
    let log = heap.alloc_str("").unwrap();
    for _ in 0..10 {
        heap.alloc(0_i8).unwrap();
        heap.push_str(log, "line\n").unwrap();
        check.sample(&mut heap);
    }
    assert!(check.leaks().iter().map(|leak| leak.type_name).eq(["str", "i8"]));
}

#[test]
#[should_panic(expected = "needs two samples or more, and has 1")]
fn does_not_pass_for_want_of_samples() {
    watch([1]).assert_no_leaks();
}
