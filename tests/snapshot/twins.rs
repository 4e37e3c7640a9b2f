//! A heap that is rolled back, or saved and loaded, against one that never is.

use fastrand::Rng;
use snugheap::{Heap, Snapshot};

use crate::world::{describe, play, schema};
use crate::{from_json, from_postcard, restore, to_json, to_postcard};

const SEEDS: u64 = if cfg!(miri) { 1 } else { 12 };

fn twin(seed: u64) -> Heap {
    Heap::builder().budget(8 << 20).id(seed as u32).managed(seed % 4 == 3).build().unwrap()
}

#[test]
fn mispredicted_frames_leave_no_trace() {
    for seed in 0..SEEDS {
        let (mut straight, mut rolled, mut rng) = (twin(seed), twin(seed), Rng::with_seed(seed));
        let mut ring: Vec<_> = (0..5).map(|_| Snapshot::new(&schema())).collect();
        for frame in 0..60_usize {
            let seed_of = |frame: usize| seed << 32 | frame as u64;
            rolled.snapshot(&mut ring[frame % 5]).unwrap();
            play(&mut rolled, rng.u64(..), rng.usize(..60));
            match rng.u8(..8) {
                0 => _ = rolled.compact(),
                1 => _ = rolled.move_everything(),
                2 => rolled.clear(),
                _ => {}
            }
            let back = frame - rng.usize(..=frame.min(4));
            restore(&mut rolled, &ring[back % 5]);
            if rng.bool() {
                restore(&mut rolled, &ring[frame % 5]);
            } else {
                for again in back..frame {
                    play(&mut rolled, seed_of(again), 20);
                    rolled.snapshot(&mut ring[(again + 1) % 5]).unwrap();
                }
            }
            for heap in [&mut straight, &mut rolled] {
                play(heap, seed_of(frame), 20);
            }
            assert!(describe(&rolled) == describe(&straight), "seed {seed}, frame {frame}");
        }
        assert_eq!(rolled.stats().live_bytes, straight.stats().live_bytes);
    }
}

#[test]
fn a_loaded_heap_has_the_same_objects_and_future() {
    for seed in 0..SEEDS {
        let (mut straight, mut loaded, schema) = (twin(seed), twin(seed), schema());
        for round in 0..12 {
            loaded = match round % 2 {
                0 => from_json(&to_json(&mut loaded, &schema), &schema, 5 << 20).unwrap(),
                _ => from_postcard(&to_postcard(&mut loaded, &schema), &schema, 64 << 20).unwrap(),
            };
            assert!(describe(&loaded) == describe(&straight), "seed {seed}, round {round}");
            for heap in [&mut straight, &mut loaded] {
                play(heap, seed << 32 | round, 150);
            }
            assert!(describe(&loaded) == describe(&straight), "seed {seed}, after round {round}");
        }
    }
}

#[test]
fn a_full_heap_comes_back_whatever_has_filled_it_since() {
    let mut heap = Heap::new(256 << 10).unwrap();
    let fill = |heap: &mut Heap, len| while heap.alloc_slice(&vec![1_u8; len]).is_ok() {};
    let mut states = Vec::new();
    for lens in [[5000, 300, 8], [0, 0, 0], [200, 24, 1]] {
        heap.clear();
        lens.into_iter().for_each(|len| fill(&mut heap, len));
        states.push((crate::snapshot_of(&mut heap, &schema()), describe(&heap)));
    }
    for (snapshot, description) in [0, 1, 2, 1, 0, 2].map(|state| &states[state]) {
        restore(&mut heap, snapshot);
        assert!(describe(&heap) == *description);
    }
}
