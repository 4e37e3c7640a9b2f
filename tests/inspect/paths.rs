//! Who refers to an object, and how a root reaches it.

use snugheap::inspect::Root;
use snugheap::{AnyHandle, Error, Handle, Heap, Object, ReferenceKind, Strong, Weak};

use crate::{LONG_CHAIN, heap, on_a_small_stack};

#[derive(Default, Object)]
struct Node {
    strong: Option<Strong<Node>>,
    handles: Vec<Handle<Node>>,
    weak: Vec<Weak<Node>>,
}

fn managed_heap(budget: usize) -> Heap {
    Heap::builder().budget(budget).managed(true).build().unwrap()
}

#[test]
fn there_is_a_true_path_to_exactly_what_the_collector_keeps() {
    for seed in 0..50 {
        let (mut heap, mut random) = (Heap::new(256 << 10).unwrap(), fastrand::Rng::with_seed(seed));
        let nodes: Vec<_> = (0..40).map(|_| heap.alloc(Node::default()).unwrap()).collect();
        for _ in 0..40 {
            let [from, to, weakly_to] = [(); 3].map(|()| *random.choice(&nodes).unwrap());
            heap[from].handles.push(to);
            heap[from].weak.push(weakly_to.into());
        }
        let (named, _owner) = ((nodes[3], Weak::from(nodes[4])), heap.share(nodes[0]).unwrap());
        drop(heap.share(nodes[1]).unwrap());
        nodes[3..].iter().for_each(|&node| heap.manage(node).unwrap());

        let paths: Vec<_> =
            nodes.iter().map(|&node| heap.path_to(node, |roots| roots.add(&named)).unwrap()).collect();
        heap.collect(|roots| roots.add(&named));
        for (node, path) in nodes.into_iter().zip(paths) {
            assert_eq!(path.is_some(), heap.contains(node));
            let Some(path) = path else { continue };
            let end = path.hops.iter().fold(path.start.handle(), |holder, (kind, object)| {
                assert!(heap.references(holder).unwrap().contains(&(*kind, object.handle())));
                object.handle()
            });
            assert_eq!(end, node.into());
        }
    }
}

#[test]
fn takes_the_shortest_path_and_prints_it() {
    let mut heap = managed_heap(1 << 20);
    let name = heap.alloc_str("Tux").unwrap();
    let detour = heap.alloc(name).unwrap();
    let root = heap.alloc((detour, heap.link(name))).unwrap();
    let path = heap.path_to(name, |roots| roots.add(&root)).unwrap().unwrap();
    let (root, name) = (heap.describe(root).unwrap(), AnyHandle::from(name));
    assert_eq!(path.to_string(), format!("{root} (a named root)\n  Link to str {name:?}"));
}

#[test]
fn prefers_the_root_that_explains_most() {
    let mut heap = heap();
    let leaf = heap.alloc_shared(Node::default()).unwrap();
    let goal = leaf.handle();
    let parent = heap.alloc_shared(Node { strong: Some(leaf), ..Node::default() }).unwrap();
    let level = heap.alloc(Node { strong: Some(parent.clone()), ..Node::default() }).unwrap();
    let find = |heap: &Heap, named: Option<Handle<Node>>| {
        let path = heap.path_to(goal, |roots| roots.add(&named)).unwrap().unwrap();
        (path.root, path.hops.len())
    };
    assert_eq!(find(&heap, Some(parent.handle())), (Root::Named, 1));
    assert_eq!(find(&heap, None), (Root::Manual, 2));
    heap.free(level).unwrap();
    assert_eq!(find(&heap, None), (Root::OwnedOutside, 1));
    heap[goal].strong = Some(parent);
    assert_eq!(find(&heap, None), (Root::Counted, 0));
}

#[test]
fn a_lease_keeps_a_managed_object_alive() {
    let mut heap = managed_heap(1 << 20);
    let samples = heap.alloc([0_i16; 8]).unwrap();
    let lease = heap.lease(samples).unwrap();
    assert_eq!(heap.path_to(samples, |_| {}).unwrap().unwrap().root, Root::Leased);
    drop(lease);
    assert!(heap.path_to(samples, |_| {}).unwrap().is_none());
    heap.collect(|_| {});
    assert_eq!(heap.path_to(samples, |_| {}).unwrap_err(), Error::Stale);
}

#[test]
fn follows_a_chain_that_fills_the_heap() {
    on_a_small_stack(|| {
        let mut heap = managed_heap(8 << 20);
        let tail = AnyHandle::from(heap.alloc(AnyHandle::default()).unwrap());
        let (mut head, mut hops) = (tail, 0);
        while let Ok(next) = heap.alloc(head) {
            (head, hops) = (next.into(), hops + 1);
        }
        assert!(hops > LONG_CHAIN);
        assert_eq!(heap.path_to(tail, |roots| roots.add(&head)).unwrap().unwrap().hops.len(), hops);
    });
}

#[test]
fn lists_each_referrer_also_of_an_object_that_is_gone() {
    let mut heap = heap();
    let sword = heap.alloc(1_u8).unwrap();
    let hero = AnyHandle::from(heap.alloc((sword, heap.link(sword))).unwrap());
    let cache = AnyHandle::from(heap.alloc_slice(&[Weak::from(sword); 500]).unwrap());
    heap.free(sword).unwrap();
    let successor = heap.alloc(2_u8).unwrap();

    let found: Vec<_> = heap.referrers(sword).iter().map(|(kind, holder)| (*kind, holder.handle())).collect();
    assert_eq!(found[..2], [(ReferenceKind::Handle, hero), (ReferenceKind::Link, hero)]);
    assert_eq!(found[2..], [(ReferenceKind::Weak, cache); 500]);
    assert!(heap.referrers(successor).is_empty());
}
