//! Arrays and strings change their length behind the same handle.

use slotmap::Key;
use snugheap::{Error, Handle};

use crate::support::*;

#[test]
fn bad_indices_are_errors_that_change_nothing() {
    let mut heap = heap(64 * KIB);
    let (array, text) = (heap.alloc_slice(&[1, 2]).unwrap(), heap.alloc_str("né").unwrap());
    for index in [3, usize::MAX] {
        let error = Error::OutOfBounds { index, len: 2 };
        let refusal = heap.insert(array, index, 9).unwrap_err();
        assert_eq!((refusal.error().clone(), refusal.into_inner()), (error.clone(), 9));
        assert_eq!(
            [heap.remove(array, index), heap.swap_remove(array, index)],
            [Err(error.clone()), Err(error)]
        );
    }
    assert!(heap.remove(array, 2).is_err() && heap.swap_remove(array, 2).is_err());
    assert_eq!(heap.truncate(text, 2), Err(Error::NotCharBoundary { index: 2 }));
    heap.truncate(array, 9).unwrap();
    assert_eq!((&heap[array], &heap[text]), (&[1, 2][..], "né"));
}

#[test]
fn items_are_dropped_once_by_whichever_call_removes_them() {
    let (mut heap, tally) = (heap(64 * KIB), Tally::default());
    let array = heap.alloc_slice_with(10, |_| tally.token()).unwrap();
    heap.retain(array, |token| token.number != 4).unwrap();
    assert_eq!(heap.remove(array, 1).unwrap().number, 1);
    assert_eq!(heap.swap_remove(array, 0).unwrap().number, 0);
    assert_eq!(heap.pop(array).unwrap().unwrap().number, 8);
    heap.truncate(array, 5).unwrap();
    heap.insert(array, 1, tally.token()).unwrap();
    assert_eq!(heap[array].iter().map(|token| token.number).collect::<Vec<_>>(), [9, 10, 2, 3, 5, 6]);
    assert_eq!(tally.alive(), 6);

    heap.append(array, array).unwrap();
    let copy = heap.duplicate(array).unwrap();
    heap.resize(copy, 100, tally.token()).unwrap();
    heap.resize(array, 2, tally.token()).unwrap();
    heap.shrink_to_fit(array).unwrap();
    heap.move_everything();
    assert_eq!(tally.alive(), 102);
    drop(heap);
    assert_eq!(tally.alive(), 0);
}

#[test]
#[cfg_attr(miri, ignore)]
fn growth_copies_each_item_a_constant_number_of_times() {
    let mut heap = heap(16 * MIB);
    let arrays = [(); 3].map(|()| heap.alloc_slice::<u32>(&[]).unwrap());
    let mut copied = 0;
    for number in 0..100_000 {
        for array in arrays {
            let before = address(&heap, array);
            heap.push(array, number).unwrap();
            copied += if address(&heap, array) == before { 0 } else { number };
        }
    }
    assert!(copied <= 2 * 300_000, "{copied}");
    assert!(arrays.iter().all(|&array| heap[array].iter().copied().eq(0..100_000)));
}

#[test]
fn an_array_grows_in_place_into_the_hole_after_it() {
    let mut heap = heap(256 * KIB);
    let [array, neighbour, _] = [4000, 20_000, 4000].map(|len| patterned(&mut heap, len).unwrap());
    let before = address(&heap, array);
    heap.free(neighbour).unwrap();
    heap.reserve(array, 10_000).unwrap();
    assert_eq!(address(&heap, array), before);
    assert_patterns(&heap, &[array]);
}

#[test]
#[cfg_attr(miri, ignore)]
fn an_array_above_half_the_budget_grows_by_all_that_is_available() {
    for budget in [64 * KIB, MIB] {
        for mut heap in both_arenas(budget) {
            let mut others: Vec<_> = (0..20).map(|len| patterned(&mut heap, len * 20).unwrap()).collect();
            let array = patterned(&mut heap, budget / 2 + 100).unwrap();
            others.extend((0..20).map(|len| patterned(&mut heap, len * 30).unwrap()));
            let others = thin(&mut heap, others, |at| at % 2 == 0);
            heap.reserve(array, heap.stats().available - 64).unwrap();
            assert_patterns(&heap, &[&others[..], &[array]].concat());
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn pushing_fills_the_whole_heap() {
    for mut heap in both_arenas(256 * KIB) {
        let array = heap.alloc_slice::<usize>(&[]).unwrap();
        let others = half_freed(&mut heap, 200);
        let available = heap.stats().available;
        let pushed = fill(&mut heap, |heap, number| heap.push(array, number)).len();
        assert!(pushed * size_of::<usize>() >= available - 64);
        assert!(heap[array].iter().copied().eq(0..pushed) && heap.stats().forced_compactions < 40);
        assert_stamps(&heap, &others);
    }
}

#[test]
fn reserved_room_lasts_through_compaction_and_a_full_heap() {
    let mut heap = heap(64 * KIB);
    let arrays = [5, 100, 3000].map(|more| (heap.alloc_slice(&[0_u8]).unwrap(), more));
    arrays.iter().for_each(|&(array, more)| heap.reserve(array, more).unwrap());
    heap.compact();
    heap.move_everything();
    fill_to_the_brim(&mut heap);
    for (array, more) in arrays {
        heap.extend_from_slice(array, &vec![1; more]).unwrap();
    }
}

#[test]
fn shrinking_keeps_the_contents_at_every_size() {
    let mut heap = heap(64 * KIB);
    for len in (0..=65).chain([128, 129, 200, 1000]).step_by(if cfg!(miri) { 16 } else { 1 }) {
        for shorter in 0..=len.min(140) {
            let arrays = [(); 3].map(|()| patterned(&mut heap, len).unwrap());
            heap.truncate(arrays[1], shorter).unwrap();
            heap.shrink_to_fit(arrays[1]).unwrap();
            assert_eq!(heap[arrays[1]].len(), shorter);
            assert_patterns(&heap, &arrays);
            heap.clear();
        }
    }
}

#[test]
fn shrinking_works_on_a_full_heap_and_gives_the_room_back() {
    let mut heap = heap(64 * KIB);
    let arrays = [100, 300, 20_000].map(|len| patterned(&mut heap, len).unwrap());
    fill_to_the_brim(&mut heap);
    for array in arrays {
        heap.truncate(array, 41).unwrap();
        heap.shrink_to_fit(array).unwrap();
    }
    patterned(&mut heap, 18_000).unwrap();
    assert_patterns(&heap, &arrays);
}

#[test]
fn an_array_slides_into_a_hole_far_smaller_than_itself() {
    for gap in [8, 16, 24, 200] {
        let mut heap = heap(64 * KIB);
        let [first, second] = [1008, 1000].map(|len| patterned(&mut heap, len).unwrap());
        let before = address(&heap, second);
        heap.truncate(first, 1008 - gap).unwrap();
        heap.shrink_to_fit(first).unwrap();
        heap.compact();
        assert!(gap < 200 || address(&heap, second) < before);
        assert_patterns(&heap, &[first, second]);
    }
}

#[test]
fn copies_inside_the_heap_survive_the_compaction_that_they_force() {
    for appends in [false, true] {
        let mut heap = heap(64 * KIB);
        let all = fill(&mut heap, |heap, _| patterned(heap, 3000));
        let kept = thin(&mut heap, all, |at| at % 2 == 1);
        let source = *kept.last().unwrap();
        heap.resize(source, 7000, 7).unwrap();
        let fillers = fill(&mut heap, |heap, _| patterned(heap, 500));
        thin(&mut heap, fillers, |at| at % 3 == 0);
        let (expected, forced) = (heap[source].to_vec(), heap.stats().forced_compactions);
        let copy =
            if appends { heap.append(kept[0], source).map(|()| kept[0]) } else { heap.duplicate(source) };
        assert!(heap[copy.unwrap()].ends_with(&expected) && heap[source] == expected);
        assert!(heap.stats().forced_compactions > forced);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn zeroed_arrays_are_zero_in_memory_that_was_used_before() {
    for mut heap in both_arenas(8 * MIB) {
        for len in [1, 100, 5000, 3 * MIB, 7 * MIB, 100, 5 * MIB] {
            for compacts in [false, true] {
                let array = heap.alloc_slice_zeroed::<u8>(len).unwrap();
                assert!(heap[array] == vec![0; len]);
                heap[array].fill(0xFF);
                heap.free(array).unwrap();
                if compacts {
                    heap.compact();
                }
            }
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_zeroed_array_is_zero_where_its_first_attempt_left_a_table_page() {
    let mut heap = snugheap::Heap::builder().budget(16 * MIB).compact_on_failure(false).build().unwrap();
    // Whole table pages, so that the array needs a new one.
    let objects: Vec<_> = (0..4096_u64).map(|number| heap.alloc(number).unwrap()).collect();
    heap.compact();
    objects.into_iter().for_each(|object| heap.free(object).unwrap());
    let array = heap.alloc_slice_zeroed::<u8>(heap.stats().available - 64).unwrap();
    assert_eq!(heap[array].iter().position(|&byte| byte != 0), None);
}

#[test]
#[cfg_attr(miri, ignore)]
fn an_array_that_cannot_double_still_grows_in_few_steps() {
    for compact_on_failure in [true, false] {
        let builder = snugheap::Heap::builder().budget(MIB).compact_on_failure(compact_on_failure);
        let mut heap = builder.build().unwrap();
        // Most of the free bytes lie behind a block that cannot move, and are too few for a copy.
        let [array, neighbour, hole, fixed] =
            [600, 1, 40, 1].map(|kib| heap.alloc_slice_zeroed::<u8>(kib * KIB).unwrap());
        let _lease = heap.lease(fixed).unwrap();
        heap.free(hole).unwrap();
        if !compact_on_failure {
            heap.free(neighbour).unwrap();
        }
        let mut capacities = fill(&mut heap, |heap, _| heap.push(array, 1).map(|()| heap.capacity(array)));
        assert!(capacities.len() >= 40 * KIB);
        capacities.dedup();
        assert!(capacities.len() < 20, "it grew {} times", capacities.len());
        assert!(heap.stats().forced_compactions < 200, "{heap:?}");
        heap.verify().unwrap();
    }
}

/// The heap remembers where the array is that it has edited last.
#[test]
fn a_push_notices_whatever_happened_to_its_array_since_the_last() -> Result<(), Error> {
    let mut heap = heap(MIB);
    let (gap, array) = (heap.alloc_slice_zeroed::<u8>(5000)?, heap.alloc_slice(&[0_u64; 100])?);
    heap.push(array, 1)?;
    heap.free(gap)?;
    heap.compact();
    heap.push(array, 2)?;
    heap.shrink_to_fit(array)?;
    heap.push(array, 3)?;

    let lease = heap.lease(array)?;
    assert_eq!(heap.pop(array), Err(Error::Leased));
    drop(lease);
    heap.push(array, 4)?;
    assert_eq!(heap[array][99..], [0, 1, 2, 3, 4]);
    let forged = Handle::<[i64]>::from(array.data());
    assert!(matches!(heap.pop(forged), Err(Error::WrongType { .. })));

    heap.free(array)?;
    assert_eq!(heap.pop(array), Err(Error::Stale));
    heap.verify()
}
