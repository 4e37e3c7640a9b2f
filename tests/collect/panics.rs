//! A panic in the program's code, at any point of a cycle, loses nothing and leaks nothing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use snugheap::{Handle, Heap, Object, Roots, Strong, Visitor};

use crate::fixtures::*;
use crate::support::*;

/// Ends a cycle in tiny steps. Returns how many of them have panicked.
fn finish_despite_panics(heap: &mut Heap, mut name_roots: impl FnMut(&mut Roots<'_>)) -> usize {
    let mut panics = 0;
    for _ in 0..10_000 {
        match catch_unwind(AssertUnwindSafe(|| heap.collect_step(TINY, &mut name_roots))) {
            Ok(step) if step.done => return panics,
            Ok(_) => {}
            Err(_) => (panics, _) = (panics + 1, heap.verify().unwrap()),
        }
    }
    panic!("the cycle does not end");
}

#[test]
fn in_name_roots() {
    for (fatal_call, asks_first) in [(1, false), (2, false), (1, true), (2, true)] {
        let (mut heap, mut calls) = (managed(MIB), 0);
        let [kept, garbage] = [(); 2].map(|()| chain(&mut heap, 20, None)[0]);
        let panics = finish_despite_panics(&mut heap, |roots| {
            roots.add(&kept);
            calls += 1;
            if calls == fatal_call {
                _ = asks_first && roots.reached(garbage);
                explode();
            }
        });
        assert_eq!((panics, heap.count::<Probe>()), (1, 20));
        assert!(heap.contains(kept));
    }
}

/// Panics in its first visit, before it has shown its references.
#[derive(Debug)]
struct Touchy(AtomicBool, Handle<Probe>, Option<Strong<Probe>>);

impl Object for Touchy {
    fn visit(&self, visitor: &mut dyn Visitor) {
        if self.0.swap(false, Relaxed) {
            explode();
        }
        self.1.visit(visitor);
        self.2.visit(visitor);
    }
}

#[test]
fn in_the_visit_of_a_reachable_object() {
    let mut heap = managed(MIB);
    let [behind, _] = chain(&mut heap, 10, None);
    let touchy = heap.alloc(Touchy(true.into(), behind, None)).unwrap();
    let [kept, _garbage] = [(); 2].map(|()| chain(&mut heap, 10, Some(touchy.into()))[0]);
    assert_eq!(finish_despite_panics(&mut heap, |roots| roots.add(&kept)), 1);
    assert!(heap.count::<Probe>() == 20 && heap.contains(behind));
}

/// The owners that were met before the panic must not be counted twice.
#[test]
fn in_the_visit_of_garbage_that_holds_owners() {
    let mut heap = managed(MIB);
    let [behind, _] = chain(&mut heap, 10, None);
    let owner = heap.alloc_shared(Probe(Some(behind.into()))).unwrap();
    for explodes in [false, true] {
        heap.alloc(Touchy(explodes.into(), behind, Some(owner.clone()))).unwrap();
    }
    assert_eq!(finish_despite_panics(&mut heap, |_| {}), 1);
    assert_eq!((heap.count::<Probe>(), heap.count::<Touchy>()), (11, 0));
}

#[test]
fn in_a_drop() {
    let (mut heap, tally) = (managed(MIB), Tally::default());
    let token = |number| if number == 30 { tally.bomb() } else { tally.token() };
    let kept = heap.alloc(tally.token()).ok().unwrap();
    heap.alloc_slice_with(100, token).unwrap();
    for number in 0..100 {
        let owner = heap.alloc_shared(token(number)).ok().unwrap();
        assert!(heap.alloc(token(number)).is_ok() && heap.alloc(owner).is_ok());
    }
    assert_eq!(finish_despite_panics(&mut heap, |roots| roots.add(&kept)), 3);
    assert!(tally.alive() == 1 && heap.stats().live_objects == 1 && heap.contains(kept));
}
