//! Collected objects beside gc-arena, and counted ones beside `Arc`.

use std::hint::black_box;
use std::sync::Arc;

use gc_arena::metrics::Pacing;
use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use snugheap::{Handle, Heap, Object, Strong};

use crate::case::{Case, Target, Work, consume, each, once};
use crate::stores::{MIB, Store};

const KEPT_DEPTH: u32 = 16;
const OWNERS: usize = 10_000;
const PASSES: usize = 20;
const CALLS: usize = OWNERS * PASSES;
const CHAIN: usize = 1_000_000;

/// The depths of the short-lived trees. Each depth gets about as many nodes in all.
fn depths() -> impl Iterator<Item = u32> {
    (4..=KEPT_DEPTH).step_by(4).flat_map(|depth| std::iter::repeat_n(depth, 8 << (KEPT_DEPTH - depth)))
}

#[derive(Object)]
struct Tree(Option<(Handle<Tree>, Handle<Tree>)>);

fn grow(heap: &mut Heap, depth: u32) -> Handle<Tree> {
    let children = (depth > 0).then(|| (grow(heap, depth - 1), grow(heap, depth - 1)));
    heap.add(Tree(children))
}

fn count(heap: &Heap, tree: Handle<Tree>) -> u64 {
    1 + heap[tree].0.map_or(0, |(left, right)| count(heap, left) + count(heap, right))
}

fn trees() -> impl Work {
    let mut heap = Heap::builder().budget(256 * MIB).managed(true).build().unwrap();
    move |watch| {
        watch.time(|| {
            let (kept, mut nodes) = (grow(&mut heap, KEPT_DEPTH), 0);
            for depth in depths() {
                let tree = grow(&mut heap, depth);
                nodes += count(&heap, tree);
                if heap.collection_due() {
                    heap.collect(|roots| roots.add(&kept));
                }
            }
            nodes += count(&heap, kept);
            heap.collect(|_| {});
            nodes
        })
    }
}

#[derive(Collect)]
#[collect(no_drop)]
struct GcTree<'gc>(Option<(Gc<'gc, GcTree<'gc>>, Gc<'gc, GcTree<'gc>>)>);

fn gc_grow<'gc>(context: &Mutation<'gc>, depth: u32) -> Gc<'gc, GcTree<'gc>> {
    Gc::new(context, GcTree((depth > 0).then(|| (gc_grow(context, depth - 1), gc_grow(context, depth - 1)))))
}

fn gc_count(tree: &GcTree<'_>) -> u64 {
    1 + tree.0.map_or(0, |(left, right)| gc_count(&left) + gc_count(&right))
}

fn gc_trees(pacing: Pacing) -> impl Work {
    move |watch| {
        watch.time(|| {
            let mut arena =
                Arena::<Rootable![Gc<'_, GcTree<'_>>]>::new(|context| gc_grow(context, KEPT_DEPTH));
            arena.metrics().set_pacing(pacing);
            let mut nodes = 0;
            for depth in depths() {
                nodes += arena.mutate(|context, _| gc_count(&gc_grow(context, depth)));
                arena.collect_debt();
            }
            nodes + arena.mutate(|_, kept| gc_count(kept))
        })
    }
}

/// Makes owners, drops them, and frees their objects. `release` does whatever the drop leaves undone.
fn make_and_release<S: 'static, O: 'static>(
    mut state: S,
    make: impl Fn(&mut S, [u64; 6]) -> O + 'static,
    release: fn(&mut S),
) -> impl Work {
    let mut owners = Vec::with_capacity(OWNERS);
    move |watch| {
        watch.time(|| {
            for _ in 0..PASSES {
                owners.extend((0..OWNERS as u64).map(|number| make(&mut state, [number; 6])));
                black_box(&mut owners).clear();
                release(&mut state);
            }
        });
        0
    }
}

fn each_strong(call: impl Fn(&mut Heap, &Strong<[u64; 6]>) -> u64 + 'static) -> impl Work {
    let mut heap = Heap::empty();
    let owners = (0..OWNERS as u64).map(|number| heap.alloc_shared([number; 6]).unwrap()).collect();
    each((heap, owners), CALLS, call)
}

fn arcs() -> Vec<Arc<[u64; 6]>> {
    (0..OWNERS as u64).map(|number| Arc::new([number; 6])).collect()
}

#[derive(Object)]
struct Chain(Option<Strong<Chain>>);

struct ArcChain(Option<Arc<ArcChain>>);

fn release_chain() -> impl Work {
    let build = || {
        let mut heap = Heap::empty();
        let head = (0..CHAIN).fold(None, |next, _| Some(heap.alloc_shared(Chain(next)).unwrap()));
        (heap, head)
    };
    once(build, |(heap, head)| {
        *head = None;
        heap.reclaim() as u64
    })
}

/// In a loop, since the plain drop would overflow the stack.
fn release_arc_chain() -> impl Work {
    let build = || (0..CHAIN).fold(None, |next, _| Some(Arc::new(ArcChain(next))));
    once(build, |head| {
        let mut released = 0;
        while let Some(link) = head.take() {
            (*head, released) = (Arc::into_inner(link).unwrap().0, released + 1);
        }
        released
    })
}

pub fn cases() -> Vec<Case> {
    let nodes = depths().chain([KEPT_DEPTH]).map(|depth| (2 << depth) - 1).sum();
    vec![
        Case::new("trees/build, walk and collect, per node", nodes, trees)
            .peer("gc-arena, incremental", || gc_trees(Pacing::DEFAULT))
            .peer("gc-arena, stop the world", || gc_trees(Pacing::STOP_THE_WORLD))
            .target(Target::Rate(2.0)),
        Case::new("Strong/alloc_shared, drop and reclaim", CALLS, || {
            make_and_release(
                Heap::empty(),
                |heap, value| heap.alloc_shared(value).unwrap(),
                |heap| _ = heap.reclaim(),
            )
        })
        .peer("Arc", || make_and_release((), |(), value| Arc::new(value), |()| {})),
        Case::new("Strong/release a chain, per object", CHAIN, release_chain).peer("Arc", release_arc_chain),
        Case::new("Strong/clone and drop", CALLS, || each_strong(|_, owner| consume(owner.clone())))
            .peer("Arc", || each(((), arcs()), CALLS, |(), owner| consume(Arc::clone(owner)))),
        Case::new("Strong/read", CALLS, || each_strong(|heap, owner| heap[owner][0]))
            .peer("Arc", || each(((), arcs()), CALLS, |(), owner| owner[0])),
        Case::new("Strong/upgrade and drop", CALLS, || {
            each_strong(|heap, owner| consume(heap.upgrade(owner.handle()).unwrap()))
        })
        .peer("Arc", || {
            let owners = arcs();
            let weak = owners.iter().map(Arc::downgrade).collect();
            each((owners, weak), CALLS, |_, weak| consume(weak.upgrade().unwrap()))
        }),
    ]
}
