//! A counted object lives for as long as it has an owner.

use snugheap::{Error, Heap, Object, StepLimit, Strong};

use crate::support::*;

#[derive(Object)]
struct Chain(Option<Strong<Chain>>);

fn chain(heap: &mut Heap, len: usize) -> Strong<Chain> {
    (0..len).fold(None, |next, _| Some(heap.alloc_shared(Chain(next)).unwrap())).unwrap()
}

#[test]
fn a_counted_object_cannot_be_freed_by_hand() {
    let mut heap = heap(64 * KIB);
    let owner = heap.alloc_shared(1_u32).unwrap();
    let handle = owner.handle();
    let errors =
        [heap.free(handle).err(), heap.take(handle).err(), heap.replace(handle, 2_u8).err().map(Error::from)];
    assert_eq!(errors, [const { Some(Error::Counted) }; 3]);
    assert_eq!((heap.manage(handle), heap[&owner]), (Err(Error::Counted), 1));
}

#[test]
fn upgrade_works_only_while_there_is_an_owner() {
    let mut heap = heap(64 * KIB);
    let handle = heap.alloc(1_u32).unwrap();
    assert!(heap.upgrade(handle).is_none());
    let first = heap.share(handle).unwrap();
    let others = [first.clone(), heap.upgrade(handle).unwrap(), heap.share(handle).unwrap()];
    assert_eq!(first.owners(), 4);
    drop(others);
    assert_eq!(heap.reclaim(), 0);
    drop(first);
    assert!(heap.upgrade(handle).is_none() && heap.share(handle).is_err() && heap.lease(handle).is_err());
    assert_eq!((heap.reclaim(), heap.contains(handle)), (1, false));
}

#[test]
fn a_released_object_is_dropped_by_the_next_reclaim_or_compaction() {
    let ways: [fn(&mut Heap); 5] = [
        |heap| _ = heap.reclaim(),
        |heap| _ = heap.compact(),
        |heap| _ = heap.compact_step(StepLimit::bytes(KIB)),
        |heap| _ = heap.compact_in_order(|_| {}),
        |heap| _ = heap.collect(|_| {}),
    ];
    for reclaim in ways {
        let (mut heap, tally) = (heap(64 * KIB), Tally::default());
        let inner = heap.alloc_shared(tally.token()).unwrap();
        drop(heap.alloc_shared(inner).unwrap());
        assert_eq!(tally.alive(), 1);
        reclaim(&mut heap);
        assert_eq!((tally.alive(), heap.stats().live_objects), (0, 0));
    }
}

#[test]
fn no_request_fails_for_want_of_released_memory() {
    for compact_on_failure in [true, false] {
        let mut heap =
            Heap::builder().budget(64 * KIB).compact_on_failure(compact_on_failure).build().unwrap();
        for number in 0..scaled(20_000) {
            drop(heap.alloc_shared([number; 8]).unwrap());
        }
        heap.alloc_slice_zeroed::<u8>(50 * KIB).unwrap();
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn counts_live_inside_the_budget_and_give_it_back() {
    let mut heap = heap(64 * KIB);
    let empty = heap.stats().available;
    let owners = fill(&mut heap, |heap, number| heap.alloc_shared(number));
    let refusal = heap.alloc_shared(7_usize).unwrap_err();
    assert!(refusal.error().is_out_of_memory() && refusal.into_inner() == 7);
    assert_eq!(heap.stats().live_objects, owners.len());
    assert!(
        owners.len() < fill(&mut crate::support::heap(64 * KIB), |heap, number| heap.alloc(number)).len()
    );
    drop(owners);
    heap.compact();
    assert!(heap.stats().available + KEPT_FOR_A_TYPE > empty);
}

#[test]
fn owners_go_stale_on_clear_and_never_touch_a_later_object() {
    let (mut heap, tally) = (heap(64 * KIB), Tally::default());
    let old = heap.alloc_shared(tally.token()).unwrap();
    heap.clear();
    assert!(tally.alive() == 0 && heap.get(&old).is_none() && heap.upgrade(&old).is_none());
    heap.compact();
    let new: Vec<_> = (0..100).map(|_| heap.alloc_shared(tally.token()).unwrap()).collect();
    drop((old.clone(), old));
    assert_eq!((heap.reclaim(), tally.alive(), heap.verify()), (0, new.len(), Ok(())));
}

#[test]
fn an_owner_outlives_its_heap() {
    for mut heap in both_arenas(64 * KIB) {
        let tally = Tally::default();
        let token = heap.alloc_shared(tally.token()).unwrap();
        let holder = heap.alloc_shared(token.clone()).unwrap();
        drop(heap);
        assert_eq!((tally.alive(), token.owners()), (0, 1));
        std::thread::spawn(move || assert_eq!(holder.clone().owners(), 2)).join().unwrap();
        assert!(crate::support::heap(64 * KIB).get(&token).is_none());
    }
}

#[test]
fn threads_clone_and_drop_owners_while_the_heap_compacts() {
    let (mut heap, tally) = (heap(MIB), Tally::default());
    let owners: Vec<_> = (0..scaled(5000)).map(|_| heap.alloc_shared(tally.token()).unwrap()).collect();
    let handles: Vec<_> = owners.iter().map(Strong::handle).collect();
    let threads = [owners.clone(), owners.clone(), owners].map(|owners| {
        std::thread::spawn(move || owners.into_iter().for_each(|owner| drop((owner.clone(), owner))))
    });
    for (number, handle) in handles.into_iter().enumerate() {
        let owner = heap.upgrade(handle);
        heap.compact_step(StepLimit::bytes(KIB));
        assert!(owner.is_none_or(|owner| heap[&owner].number == number));
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    heap.reclaim();
    assert_eq!((tally.alive(), heap.verify()), (0, Ok(())));
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_chain_of_five_million_is_released_from_another_thread() {
    on_small_stack(|| {
        let mut heap = heap(256 * MIB);
        let head = chain(&mut heap, 5_000_000);
        on_small_stack(move || drop(head));
        assert_eq!((heap.reclaim(), heap.stats().live_objects), (5_000_000, 0));
    });
}

#[test]
fn no_call_recurses_along_a_chain_of_owners() {
    let ends: [fn(Heap); 3] = [drop, |mut heap| heap.clear(), |mut heap| _ = heap.compact()];
    for end in ends {
        on_small_stack(move || {
            let mut heap = heap(scaled(16 * MIB));
            let head = chain(&mut heap, scaled(200_000));
            heap.compact_in_order(|roots| roots.add(&head));
            heap.collect(|roots| roots.add(&head));
            assert_eq!(heap.stats().live_objects, scaled(200_000));
            drop(head);
            end(heap);
        });
    }
}
