//! The budget is all there to be used, and a request fails only when it is used up.

use snugheap::{Error, Group, Handle, Heap};

use crate::support::*;

/// The ranges of lengths in a heap of small, mixed and large arrays.
const MIXES: [(usize, usize); 5] = [(0, 16), (1, 128), (100, 600), (1, 3000), (1024, 1024)];

fn churned(mut heap: Heap, (shortest, longest): (usize, usize), seed: u64) -> (Heap, Vec<Handle<[u8]>>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let all = fill(&mut heap, |heap, _| patterned(heap, random.usize(shortest..=longest)));
    let one_in = random.u8(2..20);
    let kept = thin(&mut heap, all, |_| random.u8(..one_in) == 0);
    (heap, kept)
}

#[test]
#[cfg_attr(miri, ignore)]
fn available_never_overstates_and_understates_by_under_a_sixteenth() {
    for (budget, seeds) in [(64 * KIB, 20), (100_001, 5), (MIB, 2), (5 * MIB, 1)] {
        for (mix, seed) in MIXES.into_iter().flat_map(|mix| (0..seeds).map(move |seed| (mix, seed))) {
            for heap in both_arenas(budget) {
                let (mut heap, kept) = churned(heap, mix, seed);
                let available = heap.stats().available;
                assert!(heap.alloc_slice_zeroed::<u8>(available + budget / 16).is_err());
                // A type that the heap has not seen, which may need room of its own.
                let outcome = heap.alloc_slice_zeroed::<i8>(available - 64);
                assert!(outcome.is_ok(), "{outcome:?} for {mix:?}, seed {seed}");
                assert_patterns(&heap, &kept);
            }
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn available_holds_at_every_moment_of_a_filling_heap() {
    for mut heap in both_arenas(64 * KIB) {
        let (mut random, mut owners) = (fastrand::Rng::with_seed(3), Vec::new());
        for _ in 0..10_000 {
            if let Some(len) = heap.stats().available.checked_sub(64) {
                let probe = heap.alloc_slice_zeroed::<u8>(len).unwrap();
                heap.free(probe).unwrap();
            }
            match patterned(&mut heap, random.usize(..150)).and_then(|array| heap.share(array)) {
                Ok(owner) => owners.push(owner),
                Err(_) => owners.retain(|_| random.u8(..3) == 0),
            }
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn available_is_the_budget_less_the_compacted_size() {
    for mix in MIXES {
        let (mut heap, _) = churned(heap(256 * KIB), mix, 9);
        let (before, forecast) = (heap.stats(), heap.forecast());
        let compaction = heap.compact();
        let after = heap.stats();
        assert_eq!(after.available, before.available);
        assert!((after.budget - after.used_bytes).checked_sub(after.available).unwrap() < after.budget / 16);
        assert_eq!(
            [forecast.reclaimed_bytes, compaction.reclaimed_bytes],
            [before.used_bytes - after.used_bytes; 2]
        );
        assert!(compaction.moved_objects > 0 && compaction.done);
        assert_eq!(
            (after.compactions, after.forced_compactions),
            (before.compactions + 1, before.forced_compactions)
        );
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn short_strings_fill_half_of_64_kib() {
    for lengths in [1..=64, 8..=64, 16..=48, 1..=100, 1..=128, 1..=200, 20..=40, 1..=256] {
        for mut heap in both_arenas(64 * KIB) {
            let mut random = fastrand::Rng::with_seed(5);
            let strings =
                fill(&mut heap, |heap, _| heap.alloc_str(&"x".repeat(random.usize(lengths.clone()))));
            let bytes: usize = strings.iter().map(|&string| heap[string].len()).sum();
            assert!(bytes >= 32 * KIB, "lengths {lengths:?} fill only {bytes} B");
        }
    }
}

#[test]
fn a_full_heap_gives_the_figures_and_the_value_and_changes_nothing() {
    let mut heap = heap(64 * KIB);
    let arrays = fill(&mut heap, |heap, _| patterned(heap, 500));
    fill_to_the_brim(&mut heap);
    let (before, tally) = (heap.stats(), Tally::default());

    let refusal = heap.alloc((tally.token(), [7_u64; 100])).unwrap_err();
    let requested = size_of::<(Token, [u64; 100])>();
    assert_eq!(*refusal.error(), Error::Full { requested, available: before.available, budget: 64 * KIB });
    assert!(refusal.to_string().contains(&format!("{requested} B requested")));
    let value = refusal.into_inner();
    assert_eq!((value.1, tally.alive()), ([7; 100], 1));

    assert!(heap.alloc_with::<[u8; 900]>(|_| unreachable!("there is no room")).is_err());
    assert!(heap.alloc_slice_with::<u8>(900, |_| unreachable!("there is no room")).is_err());
    assert_eq!(heap.resize(arrays[0], 2000, 9).unwrap_err().into_inner(), 9);
    assert_eq!((heap[arrays[0]].len(), heap.stats().live_bytes), (500, before.live_bytes));
    assert_patterns(&heap, &arrays);
}

#[test]
fn a_request_that_a_cap_refuses_does_not_raise_the_peak() {
    let mut heap = heap(4 * MIB);
    patterned(&mut heap, 1000).unwrap();
    heap.limit_group(Group(1), 100).unwrap();
    heap.set_group(Group(1));
    let peak = heap.stats().peak_used_bytes;
    assert!(matches!(patterned(&mut heap, 30_000), Err(Error::GroupFull { .. })));
    assert_eq!(heap.stats().peak_used_bytes, peak);
}

#[test]
fn sizes_that_overflow_are_errors() {
    let mut heap = heap(64 * KIB);
    let (bytes, words) = (patterned(&mut heap, 3).unwrap(), heap.alloc_slice(&[1_u64]).unwrap());
    let past_32_bits = usize::try_from((1_u64 << 32) + 16).unwrap_or(usize::MAX);
    for len in [isize::MAX as usize, usize::MAX / 8 + 1, past_32_bits, usize::MAX - 16, usize::MAX] {
        let errors = [
            heap.alloc_slice_zeroed::<u8>(len).unwrap_err(),
            heap.alloc_slice_zeroed::<u64>(len).unwrap_err(),
            heap.alloc_slice_with::<u64>(len, |_| unreachable!("there is no room")).unwrap_err(),
            heap.alloc_bytes_aligned(len, 4096).unwrap_err(),
            heap.reserve(bytes, len).unwrap_err(),
            heap.reserve(words, len).unwrap_err(),
            heap.resize(words, len, 0).unwrap_err().into(),
        ];
        let names_the_size = |error: &Error| matches!(error, Error::SizeOverflow { .. } | Error::Full { .. });
        assert!(errors.iter().all(names_the_size), "{errors:?}");
        assert!(heap.alloc(1_u8).is_ok());
    }
    assert_eq!((&heap[words], heap.stats().forced_compactions), (&[1][..], 0));
    assert_patterns(&heap, &[bytes]);
}

/// A full heap of arrays of `len` bytes, with every eighth freed.
fn riddled(len: usize, compact_on_failure: bool) -> (Heap, Vec<Handle<[u8]>>) {
    let mut heap = Heap::builder().budget(256 * KIB).compact_on_failure(compact_on_failure).build().unwrap();
    let all = fill(&mut heap, |heap, _| patterned(heap, len));
    let kept = thin(&mut heap, all, |at| at % 8 != 0);
    (heap, kept)
}

#[test]
#[cfg_attr(miri, ignore)]
fn free_bytes_in_holes_or_in_pools_serve_a_larger_request() {
    for len in [KIB, 48] {
        let (mut heap, kept) = riddled(len, true);
        let forced = heap.stats().forced_compactions;
        patterned(&mut heap, 5 * KIB).unwrap();
        assert_eq!(heap.stats().forced_compactions, forced + 1);
        assert_patterns(&heap, &kept);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn without_compaction_the_error_gives_the_free_bytes_and_a_true_largest_hole() {
    for len in [KIB, 48, 3000] {
        let (mut heap, kept) = riddled(len, false);
        let addresses = |heap: &Heap| kept.iter().map(|&array| address(heap, array)).collect::<Vec<_>>();
        let before = addresses(&heap);
        let error = patterned(&mut heap, 8 * KIB).unwrap_err();
        let Error::Fragmented { requested: 8192, free, largest_hole } = error else { panic!("{error}") };
        assert!(free > 16 * KIB && largest_hole < 8 * KIB, "{error}");
        assert!(patterned(&mut heap, largest_hole + 64).is_err(), "{error}");
        patterned(&mut heap, largest_hole).unwrap();
        assert_eq!(addresses(&heap), before);
        heap.compact();
        patterned(&mut heap, 8 * KIB).unwrap();
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn emptied_pools_serve_any_size_even_without_compaction() {
    for compact_on_failure in [true, false] {
        let builder = || Heap::builder().budget(256 * KIB).compact_on_failure(compact_on_failure);
        let mut heap = builder().build().unwrap();
        for len in [8, 120, 5000, 24, 100 * KIB, 64] {
            let fresh = fill(&mut builder().build().unwrap(), |heap, _| patterned(heap, len)).len();
            let arrays = fill(&mut heap, |heap, _| patterned(heap, len));
            assert!(arrays.len() * 100 >= fresh * 97, "{} of {fresh} arrays of {len} B", arrays.len());
            thin(&mut heap, arrays, |_| false);
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_request_on_a_nearly_full_heap_moves_little() {
    for (len, requested) in [(KIB, 5 * KIB), (64, 200), (64, 5 * KIB), (3000, 64)] {
        let mut heap = heap(8 * MIB);
        let all = fill(&mut heap, |heap, _| patterned(heap, len));
        let kept = thin(&mut heap, all, |at| at % 16 != 0);
        let addresses = |heap: &Heap| kept.iter().map(|&array| address(heap, array)).collect::<Vec<_>>();
        let (mut before, mut moved, mut forced) = (addresses(&heap), 0, heap.stats().forced_compactions);
        for _ in 0..200 * KIB / requested {
            patterned(&mut heap, requested).unwrap();
            if std::mem::replace(&mut forced, heap.stats().forced_compactions) != forced {
                let after = addresses(&heap);
                moved += len * before.iter().zip(&after).filter(|(a, b)| a != b).count();
                before = after;
            }
        }
        // A sixteenth is free, so sliding gains a byte for every fifteen that it moves.
        assert!(moved < 20 * 200 * KIB, "{moved} B of {len} B arrays moved for requests of {requested} B");
        assert_patterns(&heap, &kept);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn hopeless_requests_do_not_compact() {
    let (mut heap, _) = riddled(KIB, true);
    let before = heap.stats();
    assert!((0..100).all(|_| patterned(&mut heap, 128 * KIB).is_err()));
    assert_eq!(heap.stats(), before);
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_heap_shrinks_with_its_table_and_revives_no_handle() {
    // Survivors keep their table pages, a few KiB each.
    for (one_in, most_left) in [(1000, 16), (100_000, 100)] {
        for mut heap in both_arenas(12 * MIB) {
            let all: Vec<_> = (0..100_000).map(|_| stamped(&mut heap)).collect();
            let peak = heap.stats().used_bytes;
            let kept = thin(&mut heap, all.clone(), |at| at % one_in == one_in - 1);
            heap.compact();
            assert!(heap.stats().used_bytes < peak / most_left, "{heap:?}");

            let new: Vec<_> = (0..100_000).map(|_| stamped(&mut heap)).collect();
            assert_eq!(all.iter().filter(|&&handle| heap.contains(handle)).count(), kept.len());
            assert!(heap.stats().used_bytes < peak + peak / 100);
            assert_stamps(&heap, &[kept, new].concat());
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn statistics_do_not_drift() {
    let (mut heap, mut random) = (heap(256 * KIB), fastrand::Rng::with_seed(2));
    let check = |heap: &Heap| {
        let stats = heap.stats();
        let sizes: Vec<_> = heap.iter::<[u8]>().map(|(_, array)| size_of_val(array)).collect();
        assert_eq!((stats.live_objects, stats.live_bytes), (sizes.len(), sizes.iter().sum()));
        let parts = [stats.live_bytes, stats.padding_bytes, stats.hole_bytes, stats.bookkeeping_bytes];
        assert_eq!(parts.iter().sum::<usize>(), stats.used_bytes);
        assert!(stats.used_bytes <= stats.peak_used_bytes && stats.peak_used_bytes <= stats.budget);
        heap.verify().unwrap();
    };
    let empty = heap.stats().available;
    for (shortest, longest) in MIXES.into_iter().cycle().take(10) {
        let all = fill(&mut heap, |heap, _| patterned(heap, random.usize(shortest..=longest)));
        check(&heap);
        for array in thin(&mut heap, all, |_| random.u8(..8) == 0) {
            heap.resize(array, random.usize(..=longest), 0).unwrap();
        }
        check(&heap);
        heap.compact();
        check(&heap);
    }
    heap.clear();
    heap.compact();
    let stats = heap.stats();
    assert_eq!(stats.used_bytes, stats.bookkeeping_bytes);
    assert!(stats.available + KEPT_FOR_A_TYPE > empty, "{stats:?}");
}

#[test]
#[cfg_attr(miri, ignore)]
fn available_holds_while_stale_owners_keep_their_entries() {
    let (mut heap, mut owners) = (heap(64 * KIB), Vec::new());
    while heap.stats().available > 64 {
        owners.push(heap.alloc_shared(()).unwrap());
        heap.clear();
    }
    heap.verify().unwrap();
}
