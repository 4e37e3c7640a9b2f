//! Collected objects beside gc-arena, and the pauses of a collection in steps.

mod interning;
mod splay;
mod swaps;
mod trees;

use snugheap::{Heap, Object, StepLimit};

use crate::case::{Case, Mean, Target, Watch};
use crate::pauses::{STEP, pauses};
use crate::stores::MIB;

const INCREMENTAL: &str = "gc-arena, incremental";
const IN_STEPS: Mean = Mean { name: "Collecting in steps", target: Target::Rate(2.0) };

/// With huge pages, as mimalloc gives the peer.
fn managed_heap(budget: usize) -> Heap {
    Heap::builder().budget(budget).managed(true).huge_pages(true).build().unwrap()
}

/// A heap whose budget does not hurry the collector.
fn roomy_heap() -> Heap {
    managed_heap(4096 * MIB)
}

/// What `collect_debt` is to the peer.
fn catch_up(heap: &mut Heap, root: &(impl Object + ?Sized)) {
    while heap.collection_due() {
        heap.collect_step(StepLimit::time(STEP), |roots| roots.add(root));
    }
}

/// Alternates `work` and any step that is due, for two cycles, and times the steps. A failed request panics.
fn time_steps<R: Object>(
    watch: &mut Watch,
    heap: &mut Heap,
    root: &mut R,
    mut work: impl FnMut(&mut Heap, &mut R),
) -> u64 {
    let mut cycles = 0;
    while cycles < 2 {
        work(heap, root);
        if heap.collection_due() {
            let step = watch.time(|| heap.collect_step(StepLimit::time(STEP), |roots| roots.add(root)));
            cycles += u64::from(step.done);
        }
    }
    heap.stats().forced_compactions as u64
}

pub fn cases() -> Vec<Case> {
    let in_steps = [
        Case::new("collect/splay, per change", splay::CHANGES, splay::ours).peer(INCREMENTAL, splay::theirs),
        Case::new("collect/binary trees, per node", trees::nodes(), trees::ours)
            .peer(INCREMENTAL, trees::theirs),
        Case::new("collect/interning, per string", interning::STRINGS, interning::ours)
            .peer(INCREMENTAL, interning::theirs),
    ];
    let in_full = [("managed heap", false), ("`manage`", true)].map(|(name, is_manual)| {
        Case::new(format!("collect/in full, {name}, per node"), trees::ROUND_NODES, move || {
            trees::ours_in_full(is_manual)
        })
        .peer("gc-arena", trees::theirs_in_full)
        .target(Target::Rate(1.5))
    });
    let stepped = [
        Case::new("collect/steps of two cycles, splay", 1, splay::steps),
        Case::new("collect/steps of two cycles, swapped subtrees", 1, swaps::steps),
    ];
    let in_steps = in_steps.into_iter().map(|case| case.mean(IN_STEPS).with_resident_memory());
    in_steps
        .chain(in_full)
        .chain(stepped.map(|case| case.analysis(|name, ours, _| pauses(name, ours))))
        .collect()
}
