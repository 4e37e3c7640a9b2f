//! Reaching, going through, replacing and freeing objects by hand.

use std::collections::HashSet;

use snugheap::{AnyHandle, Error, Group, Heap};

use crate::support::*;

#[test]
fn objects_are_dropped_by_free_clear_and_the_heap_but_not_by_take() {
    let (mut heap, tally) = (heap(64 * KIB), Tally::default());
    let tokens = [(); 4].map(|()| heap.alloc(tally.token()).unwrap());
    heap.free(tokens[0]).unwrap();
    heap.free(AnyHandle::from(tokens[1])).unwrap();
    let taken = heap.take(tokens[2]).unwrap();
    assert_eq!((taken.number, tally.alive()), (2, 2));
    heap.clear();
    assert_eq!(tally.alive(), 1);

    let [_, managed, shared] = [taken, tally.token(), tally.token()].map(|token| heap.alloc(token).unwrap());
    heap.manage(managed).unwrap();
    drop(heap.share(shared).unwrap());
    drop(heap);
    assert_eq!(tally.alive(), 0);
}

#[test]
fn disjoint_access_takes_mixed_types_and_refuses_any_overlap() {
    let mut heap = heap(64 * KIB);
    let (number, text) = (heap.alloc(1_u32).unwrap(), heap.alloc_str("tux").unwrap());
    let link = heap.link(number);
    let (a, b) = heap.get_disjoint_mut((link, text)).unwrap();
    *a += 1;
    b.make_ascii_uppercase();
    assert_eq!((heap[number], &heap[text]), (2, "TUX"));
    assert!(heap.get_disjoint_mut((number, text, link)).is_none());

    let mut many: [_; 100] = std::array::from_fn(|at| heap.alloc(at).unwrap());
    assert!(heap.get_disjoint_mut(many).unwrap().into_iter().map(|value| *value).eq(0..100));
    many[99] = many[3];
    assert!(heap.get_disjoint_mut(many).is_none());
    heap.free(text).unwrap();
    assert!(heap.get_disjoint_mut((number, text)).is_none());
}

#[test]
fn iteration_gives_each_object_of_one_type_once() {
    let mut heap = heap(256 * KIB);
    let kept = half_freed(&mut heap, 500);
    heap.alloc([0_i64; 8]).unwrap();
    heap.alloc_slice(&[0_u64; 8]).unwrap();
    let mut found: Vec<_> = heap.iter::<Stamped>().map(|(handle, _)| handle).collect();
    heap.compact();
    assert!(heap.iter_mut::<Stamped>().map(|(handle, _)| handle).eq(found.iter().copied()));
    assert!(heap.iter::<Stamped>().all(|(handle, object)| std::ptr::eq(object, &heap[handle])));
    found.retain(|handle| kept.contains(handle));
    assert_eq!([found.len(), heap.iter::<Stamped>().count()], [kept.len(); 2]);
    assert_eq!(heap.iter::<str>().count(), 0);
}

#[test]
fn a_cursor_lets_the_program_spawn_free_and_compact() {
    let mut heap = heap(MIB);
    let old = half_freed(&mut heap, scaled(1000));
    let (mut cursor, mut seen) = (heap.cursor::<Stamped>(), HashSet::new());
    while let Some(handle) = cursor.next(&heap) {
        assert!(seen.insert(handle) && seen.len() < 5000);
        stamped(&mut heap);
        stamped(&mut heap);
        heap.free(handle).unwrap();
        if seen.len() % 50 == 0 {
            heap.compact();
        }
    }
    assert!(old.iter().all(|handle| seen.contains(handle)));
}

#[test]
fn a_cursor_finds_its_place_when_all_around_it_is_freed() {
    const STRETCH: usize = 64 * 5;
    let mut heap = heap(MIB);
    let all: Vec<_> = (0..12 * STRETCH).map(|number| heap.alloc(number).unwrap()).collect();
    let (mut cursor, mut seen) = (heap.cursor::<usize>(), Vec::new());
    // In the middle of every other stretch, the whole stretch goes, forwards or backwards.
    let is_middle = |number: usize| number % (2 * STRETCH) == STRETCH + STRETCH / 2;
    while let Some(number) = cursor.next(&heap).map(|handle| heap[handle]) {
        seen.push(number);
        if is_middle(number) {
            let mut stretch = all[number - STRETCH / 2..][..STRETCH].to_vec();
            if number / STRETCH % 4 == 1 {
                stretch.reverse();
            }
            stretch.into_iter().for_each(|handle| heap.free(handle).unwrap());
        }
    }
    let expected = (0..all.len()).filter(|number| number % (2 * STRETCH) <= STRETCH + STRETCH / 2);
    assert!(seen.into_iter().eq(expected));
}

#[test]
fn what_a_cursor_gives_does_not_depend_on_compaction_or_on_other_types() {
    type Large = [u64; 40];
    let tour = |meanwhile: fn(&mut Heap)| {
        let mut heap = heap(MIB);
        let large = [0, 1, 2].map(|number| heap.alloc::<Large>([number; 40]).unwrap());
        let small = heap.alloc(0_u8).unwrap();
        (0..200_u16).for_each(|number| _ = heap.alloc(number).unwrap());
        let mut cursor = heap.cursor::<Large>();
        assert_eq!(cursor.next(&heap), Some(large[0]));
        // The proxy of the new object takes a slot that the cursor has yet to pass.
        heap.free(large[1]).unwrap();
        heap.replace::<Large, _>(small, [3; 40]).unwrap();
        meanwhile(&mut heap);
        std::iter::from_fn(|| cursor.next(&heap)).map(|handle| heap[handle][0]).collect::<Vec<_>>()
    };
    let undisturbed = tour(|_| {});
    assert_eq!(tour(|heap| _ = heap.split_mut::<u16>().0.retain(|_, _| false)), undisturbed);
    let with_compaction = tour(|heap| {
        heap.split_mut::<u16>().0.retain(|_, _| false);
        heap.compact();
    });
    assert_eq!(with_compaction, undisturbed);
}

#[test]
fn a_group_is_freed_in_one_call_and_spares_what_was_regrouped_or_is_owned() {
    let (mut heap, tally) = (heap(64 * KIB), Tally::default());
    let player = heap.alloc(tally.token()).unwrap();
    heap.set_group(Group(3));
    let [enemy, sword] = [(); 2].map(|()| heap.alloc(tally.token()).unwrap());
    let (texture, mesh) =
        (heap.alloc_shared(tally.token()).unwrap(), heap.alloc_shared(tally.token()).unwrap());
    let holder = heap.alloc_slice(&[mesh]).unwrap();
    heap.reserve(holder, 100).unwrap();
    heap.regroup(sword, Group(0)).unwrap();
    heap.set_group(Group(4));
    heap.move_everything();

    assert_eq!((heap.free_group(Group(3)), tally.alive()), (3, 3));
    assert!(heap.contains(player) && heap.contains(sword) && heap.contains(&texture));
    assert!(!heap.contains(enemy) && !heap.contains(holder));
    assert_eq!(heap.free_group(Group(3)), 0);
}

#[test]
fn replace_keeps_the_handle_and_group_for_any_new_type_and_size() {
    let (mut heap, tally) = (heap(64 * KIB), Tally::default());
    let old = heap.alloc(tally.token()).unwrap();
    let link = heap.link(old);
    heap.regroup(old, Group(2)).unwrap();
    let large = heap.replace(old, [7_u64; 1000]).unwrap();
    assert_eq!((tally.alive(), heap[large], heap.stats().live_bytes), (0, [7; 1000], 8000));
    assert!(matches!(heap.try_get(link), Err(Error::WrongType { .. })) && heap.free(old).is_err());

    let empty = heap.replace(large, ()).unwrap();
    let again = heap.replace(AnyHandle::from(empty), tally.token()).unwrap();
    heap.compact();
    assert_eq!((again, heap[link].number, heap.group_of(again)), (old, 1, Some(Group(2))));
    assert_eq!(heap.stats().live_objects, 1);
    heap.verify().unwrap();
}

#[test]
fn a_failed_replace_leaves_the_old_value() {
    let mut heap = heap(64 * KIB);
    let old = stamped(&mut heap);
    fill_to_the_brim(&mut heap);
    let refusal = heap.replace(old, [7_u8; 5000]).unwrap_err();
    assert!(refusal.error().is_out_of_memory() && refusal.into_inner() == [7; 5000]);
    assert_stamps(&heap, &[old]);
}
