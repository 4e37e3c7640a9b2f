//! The collector frees exactly the managed objects that nothing reaches.

use std::sync::Mutex;

use snugheap::{AnyHandle, Error, Handle, Heap, Object, Weak};

use crate::support::*;

#[derive(Object)]
struct Node(Option<Handle<Node>>);

fn managed(budget: usize) -> Heap {
    Heap::builder().budget(budget).managed(true).build().unwrap()
}

#[test]
fn manual_and_counted_objects_are_roots_and_weak_references_are_not() {
    let mut heap = heap(64 * KIB);
    let targets = [0_u8, 1, 2, 3, 4, 5, 6].map(|value| heap.alloc(value).unwrap());
    targets.iter().for_each(|&target| heap.manage(target).unwrap());
    heap.alloc(targets[0]).unwrap();
    heap.alloc_slice(&[heap.link(targets[1])]).unwrap();
    heap.alloc(Mutex::new(vec![AnyHandle::from(targets[2])])).unwrap();
    let _owner = heap.alloc_shared(targets[3]).unwrap();
    heap.alloc(Weak::from(targets[4])).unwrap();
    drop(heap.alloc_shared(targets[5]).unwrap());

    assert_eq!(heap.collect(|roots| roots.add(&Weak::from(targets[6]))).freed_objects, 3);
    assert_eq!(targets.map(|target| heap.contains(target)), [true, true, true, true, false, false, false]);
    assert_eq!(heap.try_get(targets[6]), Err(Error::Stale));
}

#[test]
fn roots_are_objects_and_slices_and_last_for_one_collection() {
    let mut heap = managed(64 * KIB);
    let [a, b, c] = [(); 3].map(|()| heap.alloc_with(|own| Node(Some(own))).unwrap());
    let stack = vec![Node(Some(a)), Node(None)];
    let name_roots = |roots: &mut snugheap::Roots<'_>| {
        roots.add(&stack);
        roots.add(&[b, b][..]);
        roots.add(&Node(Some(c)));
    };
    assert_eq!(heap.collect(name_roots).freed_objects, 0);
    assert_eq!(heap.collect(|roots| roots.add(&stack[..])).freed_objects, 2);
    assert_eq!(heap.collect(|_| {}).freed_objects, 1);
}

#[test]
fn a_stale_handle_does_not_keep_its_successor_alive() {
    let mut heap = managed(64 * KIB);
    let old = heap.alloc(1_u8).unwrap();
    heap.free(old).unwrap();
    heap.alloc(2_u8).unwrap();
    assert_eq!(heap.collect(|roots| roots.add(&old)).freed_objects, 1);
}

#[test]
fn an_object_made_shared_is_not_managed_and_garbage_releases_what_it_owns() {
    let (mut heap, tally) = (managed(64 * KIB), Tally::default());
    let owner = heap.alloc_shared(tally.token()).unwrap();
    assert_eq!(heap.collect(|_| {}).freed_objects, 0);
    heap.alloc(owner).unwrap();
    let collection = heap.collect(|_| {});
    assert_eq!((collection.freed_objects, collection.reclaimed_objects, tally.alive()), (1, 1, 0));
}

#[test]
fn a_ring_that_fills_the_heap_is_traced_and_then_collected() {
    on_small_stack(|| {
        let mut heap = managed(scaled(8 * MIB));
        let (empty, mut last) = (heap.stats().available, None);
        let ring = fill(&mut heap, |heap, _| heap.alloc(Node(last)).inspect(|&node| last = Some(node)));
        heap[ring[0]].0 = last;
        assert!(ring.len() > scaled(200_000));
        assert_eq!(heap.collect(|roots| roots.add(&ring[ring.len() / 2])).freed_objects, 0);
        heap.compact_in_order(|roots| roots.add(&ring[7]));
        assert!(ring.windows(2).all(|pair| heap[pair[1]].0 == Some(pair[0])));
        assert_eq!(heap.collect(|_| {}).freed_objects, ring.len());
        // The directory keeps a few bytes for each thousand objects that there have been.
        assert!(heap.stats().available + KEPT_FOR_A_TYPE + ring.len() / 25 > empty);
        heap.verify().unwrap();
    });
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_wide_and_tangled_graph_is_traced_exactly_on_a_full_heap() {
    on_small_stack(|| {
        let (mut heap, mut random) = (managed(4 * MIB), fastrand::Rng::with_seed(8));
        let hub = heap.alloc_slice(&[AnyHandle::default(); 20_000]).unwrap();
        let nodes = fill(&mut heap, |heap, _| heap.alloc([AnyHandle::default(); 3]));
        let (reached, garbage) = nodes.split_at(60_000);
        // Each of the hub's nodes leads to two of its own, and everything points back at random.
        for (at, family) in reached.chunks(3).enumerate() {
            heap[hub][at] = family[0].into();
            heap[family[0]] = [family[1].into(), reached[random.usize(..60_000)].into(), family[2].into()];
        }
        garbage.iter().for_each(|&node| heap[node][0] = nodes[random.usize(..nodes.len())].into());
        assert_eq!(heap.collect(|roots| roots.add(&hub)).freed_objects, garbage.len());
        assert!(reached.iter().all(|&node| heap.contains(node)));
    });
}

#[test]
#[cfg_attr(miri, ignore)]
fn collecting_when_due_keeps_a_runtime_from_failing_without_thrashing() {
    let (mut heap, mut random) = (managed(256 * KIB), fastrand::Rng::with_seed(9));
    let (mut stack, mut collections) = ([Handle::default(); 500], 0);
    for _ in 0..100_000 {
        stack[random.usize(..500)] = heap.alloc_slice_zeroed::<u8>(random.usize(..300)).unwrap();
        if heap.collection_due() {
            heap.collect(|roots| roots.add(&stack));
            collections += 1;
        }
    }
    assert!(collections < 1000, "{collections}");
}
