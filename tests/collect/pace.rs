//! Steps that are taken whenever they are due keep ahead of the garbage.

use snugheap::{Handle, Heap, Object, StepLimit};

use crate::fixtures::*;
use crate::support::*;

#[derive(Debug, Object)]
struct Tree(Option<[Handle<Tree>; 2]>, [u64; 4]);

fn tree(heap: &mut Heap, depth: u32) -> Handle<Tree> {
    let children = depth.checked_sub(1).map(|depth| [tree(heap, depth), tree(heap, depth)]);
    heap.alloc(Tree(children, [0; 4])).expect("the steps have kept ahead")
}

/// Replaces a random small subtree of a large one, until twenty times the live bytes have become garbage.
#[test]
fn no_request_fails_in_two_and_a_half_times_the_live_bytes() {
    const DEPTH: u32 = 15;
    let live_bytes = (2 << DEPTH) * size_of::<Tree>();
    for limit in [8 * KIB, 64 * KIB, 512 * KIB] {
        let (mut heap, mut random) = (managed(live_bytes * 5 / 2), fastrand::Rng::with_seed(1));
        let (root, mut cycles) = (tree(&mut heap, DEPTH), 0);
        for _ in 0..20 << (DEPTH - 3) {
            let parent = (4..DEPTH).fold(root, |node, _| heap[node].0.unwrap()[random.usize(..2)]);
            let new = tree(&mut heap, 3);
            heap[parent].0.as_mut().unwrap()[random.usize(..2)] = new;
            if heap.collection_due() {
                cycles += usize::from(heap.collect_step(StepLimit::bytes(limit), |it| it.add(&root)).done);
            }
        }
        assert!((15..80).contains(&cycles), "{cycles} cycles in steps of {limit} B");
        heap.collect(|roots| roots.add(&root));
        assert_eq!(heap.count::<Tree>(), (2 << DEPTH) - 1);
    }
}

#[test]
fn no_step_is_due_once_a_cycle_has_ended() {
    let mut heap = managed(MIB);
    let root = tree(&mut heap, 8);
    while !heap.collection_due() {
        tree(&mut heap, 3);
    }
    finish(&mut heap, StepLimit::bytes(KIB), |roots| roots.add(&root));
    assert!(!heap.collection_due());
}

#[test]
fn memory_outside_the_heap_is_collected_once_it_is_counted() {
    for limit in [usize::MAX, 4 * KIB] {
        let (mut heap, tally, mut most) = (managed(64 * MIB), Tally::default(), 0);
        let root = tree(&mut heap, 10);
        for _ in 0..2000 {
            heap.alloc(tally.token()).ok().unwrap();
            heap.count_outside_bytes(64 * KIB);
            if heap.collection_due() {
                heap.collect_step(StepLimit::bytes(limit), |roots| roots.add(&root));
            }
            most = most.max(tally.alive());
        }
        assert!((8..200).contains(&most), "{most} buffers at once");
    }
}

#[test]
fn counting_any_number_of_outside_bytes_is_harmless() {
    let mut heap = managed(MIB);
    heap.alloc(1_u8).unwrap();
    (0..2).for_each(|_| heap.count_outside_bytes(usize::MAX));
    assert!(heap.collection_due());
    heap.collect(|_| {});
    assert!(!heap.collection_due());
}

/// The loop of the scripting manual, on a list that keeps one cell in eleven.
#[test]
fn the_manuals_loop_gives_up_soon_when_a_growing_list_also_makes_garbage() {
    #[derive(Debug, Object)]
    struct Cell(Option<Handle<Cell>>, [u64; 4]);

    let (mut heap, mut head, mut cycles) = (managed(8 * MIB), None, 0);
    for number in 0..10_000_000 {
        if heap.collection_due() {
            cycles += usize::from(heap.collect_step(StepLimit::bytes(64 * KIB), |it| it.add(&head)).done);
        }
        let grown = heap.alloc(Cell(head, [0; 4])).or_else(|error| {
            heap.collect(|roots| roots.add(&head));
            cycles += 1;
            let stats = heap.stats();
            if stats.available < stats.budget / 64 { Err(error) } else { heap.alloc(error.into_inner()) }
        });
        let Ok(cell) = grown else { break };
        if number % 11 == 0 {
            head = Some(cell);
        }
    }
    assert!(cycles <= 100 && heap.stats().live_bytes > 6 * MIB, "{cycles} cycles: {:?}", heap.stats());
}
