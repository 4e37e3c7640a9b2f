//! The shape of Octane's splay: a large splay tree whose nodes come and go, each with a payload of 32 arrays
//! and 32 strings under a binary tree.

use std::io::Write;

use fastrand::Rng;
use gc_arena::lock::Lock;
use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use snugheap::{Handle, Heap, Object};

use super::{catch_up, managed_heap, roomy_heap, time_steps};
use crate::case::Work;
use crate::stores::{MIB, Store, seeded};

/// Their objects add up to 100 MiB.
const NODES: usize = 27_600;
const PAYLOAD_DEPTH: u32 = 5;
const CHANGES_PER_RUN: usize = 80;
/// Enough for several cycles on either side.
pub const CHANGES: usize = 2000 * CHANGES_PER_RUN;
const NUMBERS: [u32; 10] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

type Text = [u8; 44];

fn text_for(key: u64) -> Text {
    let mut text = [0; size_of::<Text>()];
    write!(&mut text[..], "String for key {key:016x} in leaf node").unwrap();
    text
}

/// The objects of one side. A `side` is 0 for the smaller keys and 1 for the larger.
trait Nodes {
    type Node: Copy;

    fn new_node(&mut self, key: u64) -> Self::Node;
    fn key(&self, node: Self::Node) -> u64;
    fn child(&self, node: Self::Node, side: usize) -> Option<Self::Node>;
    fn set_child(&mut self, node: Self::Node, side: usize, child: Option<Self::Node>);

    /// Brings the node with `key`, or one next to where it would be, to the top.
    fn splay(&mut self, mut top: Self::Node, key: u64) -> Self::Node {
        // The first and the latest node that were passed on the way to each side.
        let mut passed: [Option<(Self::Node, Self::Node)>; 2] = [None; 2];
        while self.key(top) != key {
            let side = usize::from(key > self.key(top));
            let Some(mut next) = self.child(top, side) else { break };
            if self.key(next) != key && usize::from(key > self.key(next)) == side {
                self.set_child(top, side, self.child(next, 1 - side));
                self.set_child(next, 1 - side, Some(top));
                top = next;
                let Some(after) = self.child(top, side) else { break };
                next = after;
            }
            if let Some((_, latest)) = passed[side] {
                self.set_child(latest, side, Some(top));
            }
            passed[side] = Some((passed[side].map_or(top, |(first, _)| first), top));
            top = next;
        }
        for (side, passed) in passed.into_iter().enumerate() {
            if let Some((first, latest)) = passed {
                self.set_child(latest, side, self.child(top, 1 - side));
                self.set_child(top, 1 - side, Some(first));
            }
        }
        top
    }

    fn insert(&mut self, top: Self::Node, key: u64) -> Self::Node {
        let (top, node) = (self.splay(top, key), self.new_node(key));
        let side = usize::from(key > self.key(top));
        self.set_child(node, side, self.child(top, side));
        self.set_child(top, side, None);
        self.set_child(node, 1 - side, Some(top));
        node
    }

    /// Inserts a key, and removes the greatest below it, or else the key itself.
    fn change(&mut self, top: Self::Node, key: u64) -> Self::Node {
        let top = self.insert(top, key);
        let Some(below) = self.child(top, 0) else { return self.child(top, 1).unwrap() };
        let greatest = self.splay(below, key);
        self.set_child(top, 0, self.child(greatest, 0));
        top
    }

    fn fill(&mut self, rng: &mut Rng) -> Self::Node {
        let first = self.new_node(rng.u64(..));
        (1..NODES).fold(first, |top, _| self.insert(top, rng.u64(..)))
    }

    fn run(&mut self, top: Self::Node, rng: &mut Rng) -> Self::Node {
        (0..CHANGES_PER_RUN).fold(top, |top, _| self.change(top, rng.u64(..)))
    }
}

#[derive(Object)]
struct Node {
    key: u64,
    children: [Option<Handle<Node>>; 2],
    payload: Handle<Payload>,
}

#[derive(Object)]
enum Payload {
    Branch(Handle<Payload>, Handle<Payload>),
    Leaf(Handle<[u32]>, Handle<[u8]>),
}

fn payload(heap: &mut Heap, depth: u32, text: &Text) -> Handle<Payload> {
    let payload = match depth {
        0 => Payload::Leaf(heap.alloc_slice(&NUMBERS).unwrap(), heap.alloc_slice(text).unwrap()),
        _ => Payload::Branch(payload(heap, depth - 1, text), payload(heap, depth - 1, text)),
    };
    heap.add(payload)
}

impl Nodes for Heap {
    type Node = Handle<Node>;

    fn new_node(&mut self, key: u64) -> Handle<Node> {
        let payload = payload(self, PAYLOAD_DEPTH, &text_for(key));
        self.add(Node { key, children: [None; 2], payload })
    }
    fn key(&self, node: Handle<Node>) -> u64 {
        self[node].key
    }
    fn child(&self, node: Handle<Node>, side: usize) -> Option<Handle<Node>> {
        self[node].children[side]
    }
    fn set_child(&mut self, node: Handle<Node>, side: usize, child: Option<Handle<Node>>) {
        self[node].children[side] = child;
    }
}

pub fn ours() -> impl Work {
    let (mut heap, mut rng) = (roomy_heap(), seeded());
    let mut top = heap.fill(&mut rng);
    move |watch| {
        watch.time(|| {
            for _ in 0..CHANGES / CHANGES_PER_RUN {
                top = heap.run(top, &mut rng);
                catch_up(&mut heap, &top);
            }
        });
        heap.key(top) ^ heap.child(top, 1).map_or(0, |node| heap.key(node))
    }
}

pub fn steps() -> impl Work {
    let (mut heap, mut rng) = (managed_heap(250 * MIB), seeded());
    let mut top = heap.fill(&mut rng);
    assert!(heap.stats().live_bytes >= 100 * MIB);
    move |watch| time_steps(watch, &mut heap, &mut top, |heap, top| *top = heap.change(*top, rng.u64(..)))
}

#[derive(Collect)]
#[collect(no_drop)]
struct GcNode<'gc> {
    key: u64,
    children: [Lock<Option<Gc<'gc, GcNode<'gc>>>>; 2],
    payload: Gc<'gc, GcPayload<'gc>>,
}

/// Its arrays have fixed sizes, which spares the peer a second allocation for each.
#[derive(Collect)]
#[collect(no_drop)]
enum GcPayload<'gc> {
    Branch(Gc<'gc, GcPayload<'gc>>, Gc<'gc, GcPayload<'gc>>),
    Leaf(Gc<'gc, [u32; 10]>, Gc<'gc, Text>),
}

fn gc_payload<'gc>(context: &Mutation<'gc>, depth: u32, text: &Text) -> Gc<'gc, GcPayload<'gc>> {
    let payload = match depth {
        0 => GcPayload::Leaf(Gc::new(context, NUMBERS), Gc::new(context, *text)),
        _ => GcPayload::Branch(gc_payload(context, depth - 1, text), gc_payload(context, depth - 1, text)),
    };
    Gc::new(context, payload)
}

impl<'gc> Nodes for &Mutation<'gc> {
    type Node = Gc<'gc, GcNode<'gc>>;

    fn new_node(&mut self, key: u64) -> Self::Node {
        let payload = gc_payload(self, PAYLOAD_DEPTH, &text_for(key));
        Gc::new(self, GcNode { key, children: [Lock::new(None), Lock::new(None)], payload })
    }
    fn key(&self, node: Self::Node) -> u64 {
        node.key
    }
    fn child(&self, node: Self::Node, side: usize) -> Option<Self::Node> {
        node.children[side].get()
    }
    fn set_child(&mut self, node: Self::Node, side: usize, child: Option<Self::Node>) {
        gc_arena::barrier::field!(Gc::write(self, node), GcNode, children)[side].unlock().set(child);
    }
}

pub fn theirs() -> impl Work {
    let mut rng = seeded();
    let mut arena = Arena::<Rootable![Gc<'_, GcNode<'_>>]>::new(|mut context| context.fill(&mut rng));
    move |watch| {
        watch.time(|| {
            for _ in 0..CHANGES / CHANGES_PER_RUN {
                arena.mutate_root(|mut context, top| *top = context.run(*top, &mut rng));
                arena.collect_debt();
            }
        });
        arena.mutate(|_, top| top.key ^ top.children[1].get().map_or(0, |node| node.key))
    }
}
