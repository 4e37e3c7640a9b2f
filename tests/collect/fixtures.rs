//! Heaps in the middle of a cycle, and objects that count what the collector does to them.

use std::cell::Cell;

use snugheap::{AnyHandle, Collection, Handle, Heap, Object, Roots, StepLimit, Visitor};

use crate::support::*;

/// A step with this limit does the least that it can.
pub const TINY: StepLimit = StepLimit::bytes(0);

pub fn managed(budget: usize) -> Heap {
    Heap::builder().budget(budget).managed(true).build().unwrap()
}

thread_local! {
    static VISITS: Cell<usize> = const { Cell::new(0) };
}

/// How many [`Probe`]s this thread has visited since it last asked.
pub fn take_visits() -> usize {
    VISITS.take()
}

/// A reference that counts its visits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Probe(pub Option<AnyHandle>);

impl Object for Probe {
    const CHANGES_WHILE_SHARED: bool = false;

    fn visit(&self, visitor: &mut dyn Visitor) {
        VISITS.set(VISITS.get() + 1);
        self.0.visit(visitor);
    }
}

/// A managed list that leads to `end`. Returns its first and last links.
pub fn chain(heap: &mut Heap, len: usize, end: Option<AnyHandle>) -> [Handle<Probe>; 2] {
    let mut link = |next| {
        let link = heap.alloc(Probe(next)).unwrap();
        heap.manage(link).unwrap();
        link
    };
    let last = link(end);
    [(1..len).fold(last, |next, _| link(Some(next.into()))), last]
}

/// Steps to the end of the cycle. Returns each step's report.
#[track_caller]
pub fn finish(
    heap: &mut Heap,
    limit: StepLimit,
    mut name_roots: impl FnMut(&mut Roots<'_>),
) -> Vec<Collection> {
    let mut steps = vec![heap.collect_step(limit, &mut name_roots)];
    while !steps.last().unwrap().done {
        assert!(steps.len() < 200_000, "the cycle does not end: {heap:?}");
        steps.push(heap.collect_step(limit, &mut name_roots));
    }
    steps
}

/// Takes tiny steps until `garbage` is condemned.
#[track_caller]
pub fn condemn(heap: &mut Heap, garbage: impl Into<AnyHandle> + Copy, roots: &impl Object) {
    while heap.contains(garbage.into()) {
        assert!(!heap.collect_step(TINY, |it| it.add(roots)).done);
    }
}

/// Runs `test` on a new heap with 0, 1, 2.. until it says that the cycle has ended within so many steps.
#[track_caller]
pub fn at_every_step(is_managed: bool, mut test: impl FnMut(&mut Heap, usize) -> bool) {
    for steps in (0..).step_by(if cfg!(miri) { 9 } else { 1 }) {
        let mut heap = Heap::builder().budget(256 * KIB).managed(is_managed).build().unwrap();
        let has_ended = test(&mut heap, steps);
        heap.verify().unwrap();
        if has_ended {
            return assert!(steps > 8, "the cycle took only {steps} steps");
        }
    }
}

/// Takes tiny steps. Returns whether one of them has ended the cycle.
pub fn advance(heap: &mut Heap, steps: usize, roots: &impl Object) -> bool {
    (0..steps).any(|_| heap.collect_step(TINY, |it| it.add(roots)).done)
}

/// Runs `test` with each way to collect: at once, in tiny steps, and in larger ones.
pub fn in_every_way(test: impl Fn(&dyn Fn(&mut Heap, &mut dyn FnMut(&mut Roots<'_>)))) {
    test(&|heap, name_roots| assert!(heap.collect(name_roots).done));
    for limit in [TINY, StepLimit::bytes(KIB)] {
        test(&|heap, name_roots| _ = finish(heap, limit, &mut *name_roots));
    }
}
