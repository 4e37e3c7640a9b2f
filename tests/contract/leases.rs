//! A leased object stays where it is, and the rest of the heap goes on around it.

use snugheap::{Error, Group, Handle, Heap, Link, StepLimit, Strong, Weak};

use crate::support::*;

#[test]
fn the_heap_cannot_reach_free_or_grow_a_leased_object() {
    let mut heap = heap(64 * KIB);
    let (number, array) = (heap.alloc(1_u32).unwrap(), heap.alloc_slice(&[1_u32]).unwrap());
    let link = heap.link(number);
    let (mut lease, array_lease) = (heap.lease(number).unwrap(), heap.lease(array).unwrap());
    *lease = 2;
    let errors = [
        heap.try_get(link).err(),
        heap.lease(number).err(),
        heap.free(number).err(),
        heap.take(number).err(),
        heap.duplicate(number).err(),
        heap.replace(number, 0_u8).err().map(Error::from),
        heap.push(array, 2).err().map(Error::from),
        heap.truncate(array, 0).err(),
        heap.shrink_to_fit(array).err(),
    ];
    assert!(errors.iter().all(|error| *error == Some(Error::Leased)), "{errors:?}");
    assert!(heap.get(number).is_none() && heap.get_mut(number).is_none() && heap.contains(number));
    assert!(heap.get_disjoint_mut([number]).is_none() && heap.iter_mut::<u32>().next().is_none());
    assert_eq!(
        (heap.iter::<u32>().count(), heap.cursor::<u32>().next(&heap), heap.stats().leases),
        (0, None, 2)
    );

    drop((lease, array_lease));
    assert_eq!((heap[link], heap.iter::<u32>().count(), heap.stats().leases), (2, 1, 0));
    assert_eq!((heap.cursor::<u32>().next(&heap), heap.push(array, 2)), (Some(number), Ok(())));
    assert_eq!(heap.take(number), Ok(2));
}

#[test]
fn only_types_without_references_can_be_leased() {
    fn is_refused<T: snugheap::Object>(value: T) -> bool {
        let mut heap = heap(64 * KIB);
        let handle = heap.alloc(value).unwrap();
        matches!(heap.lease(handle), Err(Error::HoldsReferences { .. })) && heap.get(handle).is_some()
    }
    assert!(is_refused(Handle::<u8>::default()) && is_refused(None::<Link<u8>>));
    assert!(is_refused(Vec::<Strong<u8>>::new()) && is_refused((1_u8, None::<Weak<u8>>)));
    assert!(!is_refused(vec![String::new()]));
}

#[test]
fn a_lease_is_written_on_another_thread_while_the_heap_compacts() {
    let mut heap = heap(256 * KIB);
    let live = half_freed(&mut heap, 500);
    let samples = heap.alloc_slice_zeroed::<usize>(8).unwrap();
    let mut lease = heap.lease(samples).unwrap();
    let before = lease.as_ptr().addr();
    let mixer = std::thread::spawn(move || {
        (0..scaled(80_000)).for_each(|at| *std::hint::black_box(&mut lease[at % 8]) += 1);
        lease
    });
    heap.compact_in_order(|roots| roots.add(&samples));
    heap.move_everything();
    cycle(&mut heap, StepLimit::bytes(100), |_| {});
    fill_to_the_brim(&mut heap);
    drop(mixer.join().unwrap());
    assert_eq!((address(&heap, samples), &heap[samples]), (before, &[scaled(10_000); 8][..]));
    assert_stamps(&heap, &live);
}

#[test]
#[cfg_attr(miri, ignore)]
fn one_lease_does_not_block_the_rest() {
    let mut heap = heap(8 * MIB);
    let small = half_freed(&mut heap, 10_000);
    let others = (0..10_000).map(|_| patterned(&mut heap, 24).unwrap()).collect();
    let others = thin(&mut heap, others, |at| at % 2 == 0);
    let arrays = (0..201).map(|_| patterned(&mut heap, 10_000).unwrap()).collect();
    let arrays = thin(&mut heap, arrays, |at| at % 2 == 0);
    let leases = (heap.lease(small[2500]).unwrap(), heap.lease(arrays[50]).unwrap());
    heap.compact();

    // How many runs of neighbours the objects make.
    let runs = |handles: &[Handle<[u8]>], stride: usize| {
        let mut starts: Vec<_> =
            handles.iter().filter_map(|&it| heap.get(it)).map(|it| it.as_ptr().addr()).collect();
        starts.sort();
        1 + starts.windows(2).filter(|pair| pair[1] - pair[0] > stride).count()
    };
    assert!(runs(&others, 24) <= others.len() / 30, "{}", runs(&others, 24));
    assert!(runs(&arrays, 15_000) <= 4, "{}", runs(&arrays, 15_000));
    drop(leases);
    assert_stamps(&heap, &small);
    assert_patterns(&heap, &[others, arrays].concat());
}

#[test]
fn an_error_caused_by_leases_says_so_and_ends_with_them() {
    let mut heap = heap(64 * KIB);
    let [first, middle] = [25 * KIB, KIB].map(|len| patterned(&mut heap, len).unwrap());
    let lease = heap.lease(middle).unwrap();
    heap.free(first).unwrap();
    let error = patterned(&mut heap, 45 * KIB).unwrap_err();
    let Error::BlockedByLeases { leases: 1, largest_hole, .. } = error else { panic!("{error}") };
    assert!(error.to_string().contains("leases"));
    let largest = patterned(&mut heap, largest_hole).unwrap();
    heap.free(largest).unwrap();
    assert!(matches!(patterned(&mut heap, 64 * KIB), Err(Error::Full { .. })));
    assert!(patterned(&mut heap, 45 * KIB).is_err());
    drop(lease);
    patterned(&mut heap, 45 * KIB).unwrap();
}

#[test]
fn a_step_between_two_refusals_does_not_change_their_cause() {
    let mut heap = heap(64 * KIB);
    let [below, middle] = [20 * KIB, 20 * KIB].map(|len| heap.alloc_slice_zeroed::<u8>(len).unwrap());
    let _lease = heap.lease(middle).unwrap();
    heap.free(below).unwrap();
    for _ in 0..3 {
        let refusal = heap.alloc_slice_zeroed::<u8>(30 * KIB).unwrap_err();
        assert!(matches!(refusal, Error::BlockedByLeases { leases: 1, .. }), "{refusal}");
        heap.compact_step(StepLimit::bytes(1));
    }
}

#[test]
fn whatever_would_free_a_leased_object_waits_for_the_lease() {
    let ways: [Call<Handle<Token>>; 4] = [
        |heap, _| heap.clear(),
        |heap, _| _ = heap.free_group(Group(0)),
        |heap, token| drop(heap.share(token).unwrap()),
        |heap, token| heap.manage(token).unwrap(),
    ];
    for release in ways {
        let (mut heap, tally) = (heap(64 * KIB), Tally::default());
        let token = heap.alloc(tally.token()).unwrap();
        let lease = heap.lease(token).unwrap();
        release(&mut heap, token);
        heap.collect(|_| {});
        heap.compact();
        fill_to_the_brim(&mut heap);
        assert_eq!((lease.number, tally.alive()), (0, 1));
        drop(lease);
        heap.collect(|_| {});
        assert_eq!((tally.alive(), heap.contains(token), heap.verify()), (0, false, Ok(())));
    }
}

#[test]
fn a_lease_outlives_its_heap_and_then_drops_its_object() {
    for mut heap in both_arenas(64 * KIB) {
        let tally = Tally::default();
        let [manual, counted, _] = [(); 3].map(|()| heap.alloc(tally.token()).unwrap());
        let owner = heap.share(counted).unwrap();
        let [mut first, second] = [manual, counted].map(|token| heap.lease(token).unwrap());
        drop(heap);
        *first = tally.token();
        assert_eq!((first.number, second.number, tally.alive()), (3, 1, 2));
        std::thread::spawn(move || drop((first, second))).join().unwrap();
        drop(owner);
        assert_eq!(tally.alive(), 0);
    }
}

#[test]
fn a_forgotten_lease_only_leaks() {
    let mut heap = Heap::builder().buffer(odd_buffer(64 * KIB)).build().unwrap();
    let lost = stamped(&mut heap);
    std::mem::forget(heap.lease(lost).unwrap());
    heap.clear();
    let live = half_freed(&mut heap, 300);
    heap.compact();
    assert!(heap.get(lost).is_none());
    assert_stamps(&heap, &live);
}
