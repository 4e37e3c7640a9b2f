//! The search for leaked cycles of `Strong`.

use std::collections::BTreeSet;

use snugheap::{AnyHandle, Handle, Heap, Object, Strong};

use crate::{LONG_CHAIN, heap, on_a_small_stack};

#[derive(Default, Object)]
struct Node {
    owns: Vec<Strong<Node>>,
    knows: Vec<Handle<Node>>,
    name: Option<Strong<str>>,
}

/// A node that owns itself.
fn knot(heap: &mut Heap) -> Strong<Node> {
    let node = heap.alloc_shared(Node::default()).unwrap();
    heap[&node].owns.push(node.clone());
    node
}

/// The model: whatever is alive but cannot be reached from the kept owners has leaked.
#[test]
fn finds_exactly_what_counting_fails_to_free_in_random_graphs() {
    let mut leaky_graphs = 0;
    for seed in 0..200 {
        let (mut heap, mut random) = (Heap::new(256 << 10).unwrap(), fastrand::Rng::with_seed(seed));
        let mut nodes: Vec<_> = (0..30).map(|_| heap.alloc_shared(Node::default()).unwrap()).collect();
        for _ in 0..random.usize(..60) {
            let [from, owned, known] = [(); 3].map(|()| random.choice(&nodes).unwrap());
            heap[from].owns.push(owned.clone());
            heap[from].knows.push(known.handle());
        }
        nodes.truncate(random.usize(..4));
        let leaked = heap.leaked_cycles();

        let mut expected: BTreeSet<AnyHandle> = heap.iter::<Node>().map(|(node, _)| node.into()).collect();
        while let Some(node) = nodes.pop() {
            if expected.remove(&node.handle().into()) {
                nodes.extend(heap[&node].owns.iter().cloned());
            }
        }
        assert_eq!(BTreeSet::from_iter(leaked.objects.iter().map(|object| object.handle())), expected);
        leaky_graphs += usize::from(!leaked.is_empty());
    }
    assert!((20..180).contains(&leaky_graphs));
}

#[test]
fn names_the_types_of_a_cycle_and_of_what_it_owns() {
    let mut heap = heap();
    let (node, name) = (knot(&mut heap), heap.alloc_str("knot").unwrap());
    heap[&node].name = Some(heap.share(name).unwrap());
    let _lease = heap.lease(name).unwrap();
    heap.alloc(node.handle()).unwrap();
    drop(node);
    let report = heap.leaked_cycles().to_string();
    assert!(report.contains("cycles::Node") && report.contains("1             4  str"), "{report}");
}

#[test]
fn an_owner_in_a_manual_managed_or_opaque_place_is_no_leak() {
    #[derive(Object)]
    struct Hidden(#[object(opaque)] Strong<Node>);

    let mut heap = heap();
    let [first, second, third] = [(); 3].map(|()| knot(&mut heap));
    let (manual, managed) = (heap.alloc(first).unwrap(), heap.alloc(second).unwrap());
    heap.manage(managed).unwrap();
    let hidden = heap.alloc_shared(Hidden(third)).unwrap();
    assert!(heap.leaked_cycles().is_empty());

    heap.free(manual).unwrap();
    heap.collect(|_| {});
    drop(hidden);
    assert_eq!(heap.leaked_cycles().objects.len(), 3);
}

#[test]
fn follows_a_long_ring() {
    #[derive(Object)]
    struct Bead(Option<Strong<Bead>>);

    on_a_small_stack(|| {
        let mut heap = Heap::new(32 << 20).unwrap();
        let first = heap.alloc_shared(Bead(None)).unwrap();
        let last =
            (1..LONG_CHAIN).fold(first.clone(), |next, _| heap.alloc_shared(Bead(Some(next))).unwrap());
        heap[&first].0 = Some(last);
        assert!(heap.leaked_cycles().is_empty());
        drop(first);
        assert_eq!(heap.leaked_cycles().census.of::<Bead>().objects, LONG_CHAIN);
    });
}
