//! A panic in the program's own code drops nothing twice, and leaves the heap usable.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use snugheap::{Group, Handle, Heap, Link, Object, StepLimit, Visitor, VisitorMut};

use crate::support::*;

/// Five objects, of which the third panics when it is dropped.
fn five(heap: &mut Heap, tally: &Tally) -> [Handle<Token>; 5] {
    std::array::from_fn(|at| heap.alloc(if at == 2 { tally.bomb() } else { tally.token() }).unwrap())
}

#[track_caller]
fn assert_usable(heap: &mut Heap) {
    heap.verify().unwrap();
    let live = half_freed(heap, 100);
    heap.collect(|_| {});
    heap.compact();
    assert_stamps(heap, &live);
}

#[test]
fn a_panicking_initialiser_drops_the_finished_items_and_leaves_the_figures() {
    for len in [2, 4, 100] {
        let (mut heap, tally) = (heap(64 * KIB), Tally::default());
        let attempt = |heap: &mut Heap| {
            assert_explodes(|| {
                heap.alloc_slice_with(len, |at| if at == len / 2 { explode() } else { tally.token() })
            });
        };
        let figures = |heap: &Heap| (heap.stats().live_objects, heap.stats().live_bytes);
        let fresh = figures(&heap);
        attempt(&mut heap);
        let before = heap.stats();
        (0..scaled(1000)).for_each(|_| attempt(&mut heap));
        assert_eq!((tally.alive(), heap.stats(), figures(&heap)), (0, before, fresh));
        assert_usable(&mut heap);
    }
}

#[test]
fn the_handle_of_an_object_that_was_never_built_stays_stale() {
    let (mut heap, mut escaped) = (heap(64 * KIB), Handle::default());
    assert_explodes(|| {
        heap.alloc_with::<u32>(|own| {
            escaped = own;
            explode()
        })
    });
    heap.alloc(1_u32).unwrap();
    assert_eq!((heap.get(escaped), heap.stats().live_objects), (None, 1));
}

#[test]
fn a_panicking_clone_leaves_arrays_as_they_were() {
    type Cloning = fn(&mut Heap, Handle<[Token]>, &[Token]);
    let calls: [Cloning; 5] = [
        |heap, _, items| _ = heap.alloc_slice(items),
        |heap, array, items| _ = heap.extend_from_slice(array, items),
        |heap, array, items| _ = heap.resize(array, 20, items[0].clone()),
        |heap, array, _| _ = heap.append(array, array),
        |heap, array, _| _ = heap.duplicate(array),
    ];
    for call in calls {
        let (mut heap, tally) = (heap(64 * KIB), Tally::default());
        let array = heap.alloc_slice_with(5, |_| tally.token()).unwrap();
        let items = [(); 5].map(|()| tally.token());
        tally.fail_clone(3);
        assert_explodes(|| call(&mut heap, array, &items));
        assert!(heap[array].iter().map(|token| token.number).eq(0..5));
        assert_eq!((tally.alive(), heap.stats().live_objects), (10, 1));
        assert_usable(&mut heap);
    }
}

#[test]
fn after_a_panicking_drop_the_same_call_finishes_the_job() {
    type OnFive = Call<[Handle<Token>; 5]>;
    let release: OnFive =
        |heap, tokens| tokens.into_iter().for_each(|token| drop(heap.share(token).unwrap()));
    let manage: OnFive = |heap, tokens| tokens.into_iter().for_each(|token| heap.manage(token).unwrap());
    let cases: [(OnFive, OnFive); 10] = [
        (|_, _| {}, |heap, tokens| tokens.into_iter().for_each(|token| _ = heap.free(token))),
        (|_, _| {}, |heap, _| heap.clear()),
        (|_, _| {}, |heap, _| _ = heap.free_group(Group(0))),
        (manage, |heap, _| _ = heap.collect(|_| {})),
        (release, |heap, _| _ = heap.reclaim()),
        (release, |heap, _| heap.clear()),
        (release, |heap, _| _ = heap.compact()),
        (release, |heap, _| _ = heap.compact_in_order(|_| {})),
        (release, |heap, _| _ = heap.compact_step(StepLimit::bytes(MIB))),
        (release, |heap, _| _ = heap.alloc_slice_zeroed::<u8>(64 * KIB)),
    ];
    for (prepare, call) in cases {
        let (mut heap, tally) = (heap(64 * KIB), Tally::default());
        let tokens = five(&mut heap, &tally);
        prepare(&mut heap, tokens);
        assert_explodes(|| call(&mut heap, tokens));
        assert!(!heap.contains(tokens[2]));
        assert_eq!((heap.stats().live_objects, heap.verify()), (tally.alive(), Ok(())));
        call(&mut heap, tokens);
        assert_eq!(tally.alive(), 0);
        assert_usable(&mut heap);
    }
}

#[test]
fn a_panicking_item_does_not_stop_the_others_from_being_dropped_once() {
    let calls: [(Call<Handle<[Token]>>, usize); 6] = [
        (|heap, array| _ = heap.free(array), 0),
        (|heap, array| _ = heap.replace(array, 0_u8), 0),
        (|heap, array| _ = heap.truncate(array, 1), 1),
        (|heap, array| _ = heap.resize(array, 1, heap[array][0].clone()), 1),
        (|heap, array| _ = heap.retain(array, |token| token.number == 1), 3),
        (
            |heap, array| {
                _ = heap.retain(array, |token| if token.number == 4 { explode() } else { token.number > 0 })
            },
            4,
        ),
    ];
    for (call, left) in calls {
        let (mut heap, tally) = (heap(64 * KIB), Tally::default());
        let array =
            heap.alloc_slice_with(5, |at| if at == 2 { tally.bomb() } else { tally.token() }).unwrap();
        assert_explodes(|| call(&mut heap, array));
        assert_eq!([tally.alive(), heap.get(array).map_or(0, <[_]>::len)], [left; 2]);
        assert_usable(&mut heap);
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(heap)));
        assert_eq!(tally.alive(), 0);
    }
}

#[test]
fn dropping_the_heap_goes_on_past_a_panic() {
    let (mut heap, tally) = (heap(64 * KIB), Tally::default());
    let tokens = five(&mut heap, &tally);
    let owner = heap.share(tokens[4]).unwrap();
    let orphan = heap.alloc(tally.bomb()).unwrap();
    let lease = heap.lease(orphan).unwrap();
    assert_explodes(|| drop(heap));
    assert_eq!(tally.alive(), 1);
    assert_explodes(|| drop(lease));
    assert_eq!((tally.alive(), owner.owners()), (0, 1));
}

/// A node whose visitors panic once, when it is armed.
struct Mine {
    armed: AtomicBool,
    next: Option<Link<Mine>>,
}

impl Mine {
    fn tread(&self) {
        if self.armed.swap(false, Relaxed) {
            explode();
        }
    }
}

impl Object for Mine {
    fn visit(&self, visitor: &mut dyn Visitor) {
        self.tread();
        self.next.visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        self.tread();
        self.next.visit_mut(visitor);
    }
}

#[test]
fn a_panic_in_a_visitor_or_among_the_roots_loses_no_object_and_leaves_no_mark() {
    let calls: [Call<Link<Mine>>; 7] = [
        |heap, head| _ = heap.collect(|roots| roots.add(&head)),
        |heap, head| _ = heap.compact_in_order(|roots| roots.add(&head)),
        |heap, _| _ = heap.compact(),
        |heap, _| _ = heap.move_everything(),
        |heap, _| _ = cycle(heap, StepLimit::bytes(200), |_| {}),
        |heap, _| _ = heap.collect(|_| explode()),
        |heap, _| _ = heap.compact_in_order(|_| explode()),
    ];
    for call in calls {
        let mut heap = heap(64 * KIB);
        let (bystanders, mut nodes) = (half_freed(&mut heap, 100), Vec::new());
        for at in 0..200 {
            let node = heap.alloc(Mine { armed: (at == 100).into(), next: nodes.last().copied() }).unwrap();
            heap.manage(node).unwrap();
            nodes.push(heap.link(node));
        }
        assert_explodes(|| call(&mut heap, nodes[199]));
        heap[nodes[100]].armed = false.into();
        assert_stamps(&heap, &bystanders);
        assert_eq!(heap.collect(|roots| roots.add(&nodes[149])).freed_objects, 50);
        assert!(nodes[..150].windows(2).all(|pair| heap[pair[1]].next == Some(pair[0])));
        assert_usable(&mut heap);
    }
}
