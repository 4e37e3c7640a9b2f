//! What the collector keeps, what it frees, and when it is due.
//!
//! That an `impl Object` has to say what it holds is tested in the trait's documentation.

use snugheap::{Handle, Heap, Object, Strong};

use crate::support::*;

fn managed(budget: usize) -> Heap {
    Heap::builder().budget(budget).managed(true).build().unwrap()
}

#[test]
fn a_managed_object_lives_while_it_has_an_owner_or_is_reached() {
    let mut heap = managed(MIB);
    let object = heap.alloc(7_u32).unwrap();
    drop(heap.share(object).unwrap());
    heap.collect(|roots| roots.add(&object));
    assert_eq!(heap.get(object), Some(&7));

    let owner = heap.share(object).unwrap();
    heap.collect(|_| {});
    assert_eq!(heap.get(object), Some(&7));
    drop(owner);
    heap.collect(|_| {});
    assert_eq!(heap.get(object), None);
}

#[test]
fn one_collection_frees_every_layer_of_garbage() {
    #[derive(Debug, Object)]
    struct Outer(Strong<Inner>);
    #[derive(Debug, Object)]
    struct Inner(Handle<[u8]>, Option<Handle<Outer>>);

    for layers in [1, 100] {
        let mut heap = managed(64 * MIB);
        let (array, mut outer) = (heap.alloc_slice_zeroed::<u8>(40 * MIB).unwrap(), None);
        for _ in 0..layers {
            let inner = heap.alloc_shared(Inner(array, outer)).unwrap();
            outer = Some(heap.alloc(Outer(inner)).unwrap());
        }
        heap.collect(|_| {});
        assert_eq!(heap.stats().live_objects, 0);
        heap.alloc_slice_zeroed::<u8>(40 * MIB).unwrap();
    }
}

#[test]
fn a_list_that_only_grows_fails_after_at_most_twenty_collections() {
    #[derive(Debug, Object)]
    struct Cell(Option<Handle<Cell>>, [u64; 4]);

    for budget in [MIB, 25 * MIB] {
        let (mut heap, mut head, mut collections) = (managed(budget), None, 0);
        let mut collect = |heap: &mut Heap, head: Option<Handle<Cell>>| {
            collections += 1;
            assert!(collections <= 20, "{:?}", heap.stats());
            heap.collect(|roots| roots.add(&head));
        };
        loop {
            if heap.collection_due() {
                collect(&mut heap, head);
            }
            let grown = heap.alloc(Cell(head, [0; 4])).or_else(|_| {
                collect(&mut heap, head);
                heap.alloc(Cell(head, [0; 4]))
            });
            let Ok(cell) = grown else { break };
            head = Some(cell);
        }
        assert!(heap.stats().live_bytes > budget / 2);
    }
}

#[test]
fn spare_capacity_makes_a_collection_due() {
    let mut heap = managed(64 * MIB);
    for _ in 0..20_000 {
        if heap.collection_due() {
            heap.collect(|_| {});
        }
        let buffer = heap.alloc_slice::<u8>(&[]).unwrap();
        heap.reserve(buffer, 64 * KIB).unwrap();
        heap.resize(buffer, 20, 0).unwrap();
    }
}
