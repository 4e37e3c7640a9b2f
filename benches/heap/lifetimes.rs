//! Counted objects beside `Arc`.

use std::hint::black_box;
use std::sync::Arc;

use snugheap::{Heap, Object, Strong};

use crate::case::{Case, Target, Work, consume, each, once};
use crate::stores::Store;

const OWNERS: usize = 10_000;
const PASSES: usize = 20;
const CALLS: usize = OWNERS * PASSES;
const CHAIN: usize = 1_000_000;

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
    vec![
        Case::new("Strong/alloc_shared, drop and reclaim", CALLS, || {
            make_and_release(
                Heap::empty(),
                |heap, value| heap.alloc_shared(value).unwrap(),
                |heap| _ = heap.reclaim(),
            )
        })
        .peer("Arc", || make_and_release((), |(), value| Arc::new(value), |()| {}))
        .target(Target::Rate(0.8)),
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
