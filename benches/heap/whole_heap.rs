//! The calls that go through a whole heap, each at two sizes, so that one that grows faster than its job shows.
//! An operation is one object in the heap.

use snugheap::{Handle, Heap};

use crate::case::{Case, consume, once, repeat};
use crate::ring::{Node, close_ring, node};
use crate::stores::{BOXES, Boxes, Store, shuffled};

/// A ring of nodes in random order, with its first and last.
type Ring = (Heap, [Handle<Node>; 2]);

fn ring(live: usize, managed: bool) -> Ring {
    let mut heap = Heap::empty();
    let nodes = shuffled((0..live as u32).map(|number| heap.add(node(number))));
    close_ring(&mut heap, &nodes);
    nodes.iter().filter(|_| managed).for_each(|&node| heap.manage(node).unwrap());
    (heap, [nodes[0], nodes[live - 1]])
}

fn cases_with(live: usize) -> Vec<Case> {
    let name = |call| format!("whole heap/{call}, {live} live");
    // These leave the heap as it was, so it is built only once.
    let query = |call, managed, query: fn(&mut Ring) -> u64| {
        Case::new(name(call), live, move || repeat(ring(live, managed), 1, move |ring, _| query(ring)))
    };
    let change = |call, managed, change: fn(&mut Ring) -> u64| {
        Case::new(name(call), live, move || once(move || ring(live, managed), change))
    };
    let clear_boxes = move || {
        let build = move || {
            let mut boxes = Boxes::new();
            (0..live).for_each(|_| _ = boxes.add(node(0)));
            boxes
        };
        once(build, |boxes| {
            boxes.clear();
            boxes.len() as u64
        })
    };
    vec![
        change("clear", false, |(heap, _)| {
            heap.clear();
            heap.stats().live_objects as u64
        })
        .peer(BOXES, clear_boxes),
        query("collect, all kept", true, |(heap, ends)| consume(heap.collect(|roots| roots.add(ends)))),
        change("collect, all freed", true, |(heap, _)| consume(heap.collect(|_| {}))),
        query("compact with no holes", false, |(heap, _)| consume(heap.compact())),
        change("compact_in_order", false, |(heap, [first, _])| {
            consume(heap.compact_in_order(|roots| roots.add(first)))
        }),
        query("move_everything", false, |(heap, _)| consume(heap.move_everything())),
        query("verify", false, |(heap, _)| heap.verify().map(consume).unwrap()),
        query("census", false, |(heap, _)| consume(heap.census())),
        query("map", false, |(heap, _)| consume(heap.map())),
        query("objects", false, |(heap, _)| heap.objects().map(consume).sum()),
        query("referrers", false, |(heap, [first, _])| consume(heap.referrers(*first))),
        query("path_to", true, |(heap, [first, last])| {
            consume(heap.path_to(*last, |roots| roots.add(first)).unwrap().unwrap())
        }),
        query("leaked_cycles", false, |(heap, _)| consume(heap.leaked_cycles())),
    ]
}

pub fn cases() -> Vec<Case> {
    cases_with(10_000).into_iter().zip(cases_with(1_000_000)).flat_map(<[Case; 2]>::from).collect()
}
