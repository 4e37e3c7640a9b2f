//! A heap that is full, or nearly so.

use std::alloc::Layout;
use std::collections::VecDeque;

use allocator_api2::alloc::Allocator;
use fastrand::Rng;
use snugheap::fixed::FreeList;
use snugheap::{Error, Handle, Heap, Lease};

use crate::support::*;

type Bytes = Handle<[u8]>;

fn forced_bytes(heap: &Heap) -> usize {
    heap.stats().forced_bytes as usize
}

/// A heap that is full of arrays of 16 to 4,096 B.
fn full_of_arrays(budget: usize, random: &mut Rng) -> (Heap, Vec<Handle<[u8]>>) {
    let mut heap = heap(budget);
    let arrays = fill(&mut heap, |heap, _| heap.alloc_slice_zeroed(random.usize(16..=4096)));
    (heap, arrays)
}

/// Frees random arrays until one of `len` bytes fits. Returns whether it did before they ran out.
fn evict_for(heap: &mut Heap, arrays: &mut Vec<Handle<[u8]>>, len: usize, random: &mut Rng) -> bool {
    while !arrays.is_empty() {
        if let Ok(array) = heap.alloc_slice_zeroed(len) {
            arrays.push(array);
            return true;
        }
        heap.free(arrays.swap_remove(random.usize(..arrays.len()))).unwrap();
    }
    false
}

#[test]
fn a_failed_extend_gives_back_what_it_took() {
    for len in [1, 32, 1000] {
        let mut heap = heap(4 * MIB);
        let array = heap.alloc_slice_with(len, |_| 7_u64).unwrap();
        let available = heap.stats().available;
        let outcome = heap.extend(array, std::iter::from_fn(|| Some(1)));
        assert!(matches!(outcome, Err(Error::Full { .. })), "{outcome:?}");
        assert_eq!((&heap[array], heap.stats().available), (&vec![7; len][..], available));
    }
}

#[test]
fn strings_that_grow_by_turns_fill_the_heap_in_a_few_dozen_compactions() {
    for (strings, piece) in [(2, 100), (2, 4096), (3, 1000)] {
        let (mut heap, text) = (heap(32 * MIB), "x".repeat(piece));
        let strings: Vec<_> = (0..strings).map(|_| heap.alloc_str("").unwrap()).collect();
        for &string in strings.iter().cycle() {
            if heap.push_str(string, &text).is_err() {
                break;
            }
            assert!(heap.stats().forced_compactions <= 60, "{:?}", heap.stats());
        }
        assert!(heap.stats().live_bytes > 24 * MIB, "{:?}", heap.stats());
    }
}

#[test]
fn an_insert_into_a_full_heap_moves_as_much_at_any_budget() {
    const INSERTS: usize = 20_000;
    let [small, large] = [4 * MIB, 40 * MIB].map(|budget| {
        let mut random = Rng::with_seed(1);
        let (mut heap, mut arrays) = full_of_arrays(budget, &mut random);
        let before = forced_bytes(&heap);
        for _ in 0..INSERTS {
            assert!(evict_for(&mut heap, &mut arrays, random.usize(16..=4096), &mut random));
        }
        assert!(heap.stats().live_bytes > budget / 100 * 95, "{:?}", heap.stats());
        (forced_bytes(&heap) - before) / INSERTS
    });
    println!("an insert moves {small} B in 4 MiB, and {large} B in 40 MiB");
    assert!(large <= 2 * small, "{small} B, and {large} B with ten times the budget");
}

#[test]
fn leases_that_come_and_go_do_not_make_an_insert_dearer_in_a_larger_heap() {
    const INSERTS: usize = 5000;
    for turnover in [INSERTS, 10] {
        let [small, large] = [8 * MIB, 80 * MIB].map(|budget| {
            let mut random = Rng::with_seed(5);
            let (mut heap, mut arrays) = full_of_arrays(budget, &mut random);
            let (before, mut leases) = (forced_bytes(&heap), VecDeque::new());
            for insert in 0..INSERTS {
                if leases.len() < 8 || insert % turnover == 0 {
                    let array = arrays.swap_remove(random.usize(..arrays.len()));
                    leases.extend(heap.lease(array));
                    leases.drain(..leases.len().saturating_sub(8));
                }
                assert!(evict_for(&mut heap, &mut arrays, random.usize(16..=4096), &mut random));
            }
            assert!(heap.stats().live_bytes > budget / 100 * 95, "{:?}", heap.stats());
            (forced_bytes(&heap) - before) / INSERTS
        });
        println!("among leases an insert moves {small} B in 8 MiB, and {large} B in 80 MiB");
        assert!(large <= 2 * small, "{small} B, and {large} B with ten times the budget");
    }
}

#[test]
fn every_kind_of_request_in_a_full_heap_moves_as_much_at_any_budget() {
    const EVENTS: usize = 4000;
    type Request = fn(&mut Heap, Handle<[u8]>) -> Result<(), Error>;
    let requests: [(&str, Request); 6] = [
        ("alloc", |heap, _| Ok(heap.alloc([0_u64; 12]).map(drop)?)),
        ("alloc_shared", |heap, _| Ok(heap.alloc_shared([0_u64; 4]).map(std::mem::forget)?)),
        ("share", |heap, _| {
            heap.alloc_slice(&[0_u8; 100]).and_then(|it| heap.share(it)).map(std::mem::forget)
        }),
        ("extend", |heap, array| heap.extend_from_slice(array, &[0; 100])),
        ("lease", |heap, array| {
            heap.lease(array).and_then(|_lease| heap.alloc_slice(&[0_u8; 500])).map(drop)
        }),
        ("aligned", |heap, _| heap.alloc_bytes_aligned(100, 256).map(drop)),
    ];
    let figures = requests.map(|(name, request)| {
        let [small, large] = [8 * MIB, 80 * MIB].map(|budget| {
            let mut random = Rng::with_seed(4);
            let (mut heap, mut arrays) = full_of_arrays(budget, &mut random);
            let before = forced_bytes(&heap);
            for _ in 0..EVENTS {
                while request(&mut heap, arrays[random.usize(..arrays.len())]).is_err() {
                    heap.free(arrays.swap_remove(random.usize(..arrays.len()))).unwrap();
                }
            }
            (forced_bytes(&heap) - before) / EVENTS
        });
        println!("{name} moves {small} B in 8 MiB, and {large} B in 80 MiB");
        (name, small, large)
    });
    assert!(figures.iter().all(|&(_, small, large)| large <= 2 * small.max(64 * KIB)), "{figures:?}");
}

#[test]
fn an_array_that_grows_among_small_objects_and_leases_moves_little() {
    for leases in [0, 8] {
        let (mut heap, mut held) = (heap(32 * MIB), Vec::new());
        let log = heap.alloc_slice::<u8>(&[]).unwrap();
        for round in 0.. {
            let Ok(small) = heap.alloc([0_u64; 8]) else { break };
            if round % 5000 == 4999 && held.len() < leases {
                held.extend(heap.lease(small));
            }
            if heap.extend_from_slice(log, &[0; 200]).is_err() {
                break;
            }
            assert!(forced_bytes(&heap) <= 64 * 32 * MIB, "{leases} leases: {:?}", heap.stats());
        }
        assert!(leases > 0 || heap.stats().live_bytes > 28 * MIB, "{:?}", heap.stats());
    }
}

#[test]
fn an_array_that_grows_into_the_last_bytes_does_not_slide_large_ones_for_each_item() {
    const BUDGET: usize = 10 * MIB;
    let mut figures = Vec::new();
    for (len, is_hole_below) in [(300, true), (300, false), (100_000, true), (100_000, false)] {
        let mut heap = heap(BUDGET);
        let [below, array, above] =
            [75_000, len, 75_000].map(|len| heap.alloc_slice_zeroed::<u8>(len).unwrap());
        heap.alloc_slice_zeroed::<u8>(4 * MIB).unwrap();
        heap.alloc_slice_zeroed::<u8>(heap.stats().available - 64).unwrap();
        heap.free(if is_hole_below { below } else { above }).unwrap();
        let before = forced_bytes(&heap);
        assert!(heap.extend(array, std::iter::from_fn(|| Some(1))).is_err());
        figures.push((forced_bytes(&heap) - before) / BUDGET);
    }
    println!("the heap was moved {figures:?} times");
    assert!(figures.iter().all(|&laps| laps <= 3), "the heap was moved so often: {figures:?}");
}

#[test]
fn a_request_for_most_of_the_free_bytes_moves_the_heap_once() {
    const BUDGET: usize = 32 * MIB;
    let (mut heap, mut small) = (heap(BUDGET), Vec::new());
    while heap.stats().available > 3 * MIB {
        small.push(heap.alloc_slice_zeroed::<u8>(30_000).unwrap());
        heap.alloc_slice_zeroed::<u8>(2 * MIB).unwrap();
    }
    fill_to_the_brim(&mut heap);
    thin(&mut heap, small, |_| false);
    let before = forced_bytes(&heap);
    heap.alloc_slice_zeroed::<u8>(heap.stats().available - 64).unwrap();
    assert!(forced_bytes(&heap) - before <= BUDGET, "{:?}", heap.stats());
}

#[test]
fn a_request_that_adds_little_to_a_large_array_earns_little() {
    const MOST_SAVED: usize = 256 * MIB;
    let mut heap = heap(16 * MIB);
    let array = heap.alloc_slice_zeroed::<u8>(MIB).unwrap();
    heap.alloc_slice_zeroed::<u8>(heap.stats().available + 8 * KIB).unwrap();
    let (before, spare) = (forced_bytes(&heap), heap.stats().budget - heap.stats().used_bytes);
    // Each round leaves the free bytes behind the other array again.
    for _ in 0..100 {
        _ = heap.reserve(array, 16);
        heap.shrink_to_fit(array).unwrap();
        heap.compact();
    }
    assert!(forced_bytes(&heap) - before <= MOST_SAVED + 100 * 64 * spare, "{:?}", heap.stats());
}

#[test]
fn no_pass_is_made_that_leases_make_futile() {
    // The request fits between the leases in the first case only.
    for (len, fits) in [(MIB, true), (3 * MIB, false)] {
        let mut random = Rng::with_seed(2);
        let (mut heap, mut arrays, mut leases) = (heap(16 * MIB), Vec::new(), Vec::new());
        while let Ok(array) = heap.alloc_slice_zeroed(random.usize(16..=4096)) {
            if leases.len() < 8 && heap.stats().used_bytes > (leases.len() + 1) * 16 * MIB / 9 {
                leases.push(heap.lease(array).unwrap());
            } else {
                arrays.push(array);
            }
        }
        let before = forced_bytes(&heap);
        assert_eq!(evict_for(&mut heap, &mut arrays, len, &mut random), fits);
        assert!(forced_bytes(&heap) - before <= 4 * 16 * MIB, "{:?}", heap.stats());
    }
}

#[test]
fn an_ended_lease_costs_nothing() {
    let mut heap = heap(8 * MIB);
    let objects = half_freed(&mut heap, 80_000);
    let available = heap.stats().available;
    objects.iter().step_by(100).for_each(|&object| drop(heap.lease(object).unwrap()));
    heap.alloc_slice_zeroed::<u8>(available - 64).unwrap();
    assert_stamps(&heap, &objects);
}

#[test]
fn the_first_count_in_a_full_heap_moves_about_what_it_needs() {
    let mut heap = heap(64 * MIB);
    let arrays = fill(&mut heap, |heap, _| heap.alloc_slice_zeroed::<u8>(60_000));
    fill_to_the_brim(&mut heap);
    thin(&mut heap, arrays, |position| position % 2 == 1);
    let before = forced_bytes(&heap);
    let _owner = heap.alloc_shared(1_u64).unwrap();
    assert!(forced_bytes(&heap) - before <= 4 * 60_000, "{:?}", heap.stats());
}

#[test]
fn a_few_counted_survivors_strand_little() {
    let (mut heap, mut random) = (heap(16 * MIB), Rng::with_seed(3));
    let mut owners = Vec::new();
    while heap.stats().available > 16 * MIB / 10 {
        owners.push(heap.alloc_shared(0_u64).unwrap());
    }
    let peak = owners.len();
    owners.retain(|_| random.u8(..100) == 0);
    heap.compact();
    assert!(heap.stats().used_bytes <= owners.len() * 12 + peak * 11 / 2, "{peak}: {:?}", heap.stats());
}

#[test]
fn a_larger_budget_holds_no_fewer_arrays() {
    for round in [256 * KIB, MIB, 4 * MIB] {
        let held = [round - 4 * KIB, round - 16, round, round + 16, round + 4 * KIB]
            .map(|budget| fill(&mut heap(budget), |heap, _| heap.alloc_slice_zeroed::<u8>(256)).len());
        assert!(held.is_sorted(), "{held:?} around {round} B");
    }
}

#[test]
fn a_free_list_grows_a_block_into_the_hole_before_it() {
    let mut buffer = Box::new_uninit_slice(64 * KIB);
    let (list, layout) = (FreeList::new(&mut buffer), |bytes| Layout::array::<u8>(bytes).unwrap());
    let [first, second, _] = [24 * KIB, 24 * KIB, 64].map(|bytes| list.alloc_layout(layout(bytes)).unwrap());
    // SAFETY: each block is the list's, and has the layout that is given for it.
    let grown = unsafe {
        second.write_bytes(7, 24 * KIB);
        list.deallocate(first, layout(24 * KIB));
        list.grow_zeroed(second, layout(24 * KIB), layout(25 * KIB)).unwrap().as_ref()
    };
    assert_eq!(grown, [vec![7; 24 * KIB], vec![0; KIB]].concat());
    list.verify().unwrap();
}

#[test]
fn filling_a_heap_with_one_type_moves_next_to_nothing() {
    fn moved_by_a_fill<const WORDS: usize>(budget: usize) -> usize {
        let mut heap = heap(budget);
        fill(&mut heap, |heap, _| heap.alloc([0_u64; WORDS]));
        assert_eq!(heap.stats().available, 0);
        forced_bytes(&heap)
    }
    for budget in [4 * MIB, 8 * MIB, 8 * MIB + 1000, 21 * MIB] {
        let moved = [moved_by_a_fill::<1>, moved_by_a_fill::<5>, moved_by_a_fill::<30>].map(|it| it(budget));
        println!("filling {budget} B moves {moved:?} B");
        assert!(moved.iter().all(|&bytes| bytes <= 256 * KIB), "{moved:?} B in {budget} B");
    }
}

/// A heap of 2,000 B arrays that is half free, and has a lease every 80 kB but for one gap of `longest` bytes.
/// Returns the arrays that are not leased too.
fn cut_up_by_leases(longest: usize) -> (Heap, Vec<Bytes>, Vec<Lease<[u8]>>) {
    let mut heap = heap(32 * MIB);
    let mut arrays = fill(&mut heap, |heap, _| heap.alloc_slice_zeroed::<u8>(2000));
    let gap = 12_000..12_000 + longest / 2000;
    let (mut position, mut leases) = (0, Vec::new());
    arrays.retain(|&array| {
        position += 1;
        if position % 2 == 1 {
            heap.free(array).unwrap();
        } else if position % 40 == 0 && !gap.contains(&position) {
            leases.push(heap.lease(array).unwrap());
        }
        position % 2 == 0 && position % 40 != 0
    });
    (heap, arrays, leases)
}

#[test]
fn a_request_that_fits_between_no_two_leases_moves_nothing_when_it_is_tried_again() {
    type Request = fn(&mut Heap, Handle<[u8]>, usize) -> Result<(), Error>;
    let requests: [Request; 2] = [
        |heap, _, len| heap.alloc_slice_zeroed::<u8>(len).map(drop),
        |heap, array, len| heap.reserve(array, len),
    ];
    for request in requests {
        let (mut heap, arrays, _leases) = cut_up_by_leases(0);
        let moved = Vec::from_iter((0..20).map(|retry| {
            let before = forced_bytes(&heap);
            drop(heap.lease(arrays[retry]).unwrap());
            let outcome = request(&mut heap, arrays[1000], 100_000 - 16 * retry);
            assert!(matches!(outcome, Err(Error::BlockedByLeases { .. })), "{outcome:?}");
            forced_bytes(&heap) - before
        }));
        println!("the tries move {moved:?} B");
        assert!(moved.iter().sum::<usize>() <= 100_000, "{moved:?}");
    }
}

#[test]
fn a_request_among_leases_moves_only_the_blocks_of_a_stretch_that_is_long_enough() {
    let (mut heap, _, _leases) = cut_up_by_leases(120_000);
    let before = forced_bytes(&heap);
    heap.alloc_slice_zeroed::<u8>(100_000).unwrap();
    assert!(forced_bytes(&heap) - before <= 2 * 100_000, "{:?}", heap.stats());
}
