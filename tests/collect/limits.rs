//! How much one step does, and that a cycle ends whatever the program does meanwhile.

use snugheap::{AnyHandle, Handle, Heap, Object, StepLimit};

use crate::fixtures::*;
use crate::support::*;

const LIMIT: usize = 16 * KIB;
/// No step can visit or drop more objects or items, since none is priced below its size.
const MOST_PER_STEP: usize = 2 * LIMIT / size_of::<Probe>();
const MANY: usize = 100_000;

/// Runs a cycle, and returns the most probes that a step has visited.
fn most_visits(heap: &mut Heap, roots: &impl Object, mut between: impl FnMut(&mut Heap)) -> usize {
    let (mut most, mut all) = (0, 0);
    for _ in 0..20_000 {
        take_visits();
        let step = heap.collect_step(StepLimit::bytes(LIMIT), |it| it.add(roots));
        let visits = take_visits();
        (most, all) = (most.max(visits), all + visits);
        if step.done {
            assert!(all >= MANY, "only {all} visits");
            return most;
        }
        between(heap);
    }
    panic!("the cycle does not end");
}

fn probes(heap: &mut Heap) -> Vec<Handle<Probe>> {
    (0..MANY).map(|_| heap.alloc(Probe(None)).unwrap()).collect()
}

#[test]
fn marking_is_split_in_any_shape_of_graph() {
    let shapes: [fn(&mut Heap) -> AnyHandle; 5] = [
        |heap| chain(heap, MANY, None)[0].into(),
        |heap| heap.alloc_slice(&vec![Probe(None); MANY]).unwrap().into(),
        |heap| {
            let all = probes(heap);
            heap.alloc_slice(&all).unwrap().into()
        },
        |heap| {
            let all = probes(heap);
            heap.alloc(all).unwrap().into()
        },
        |heap| {
            let map = heap.alloc_map().unwrap();
            (0..MANY).for_each(|key| _ = heap.map_insert(map, key, Probe(None)).unwrap());
            map.into()
        },
    ];
    for (number, shape) in shapes.into_iter().enumerate() {
        let mut heap = managed(64 * MIB);
        let root = shape(&mut heap);
        let objects = heap.stats().live_objects;
        let most = most_visits(&mut heap, &root, |_| {});
        assert!(most <= MOST_PER_STEP, "shape {number}: {most} visits");
        assert_eq!(heap.stats().live_objects, objects);
    }
}

#[test]
fn marking_is_split_whatever_the_roots_are() {
    let mut manual = heap(64 * MIB);
    probes(&mut manual);
    assert!(most_visits(&mut manual, &(), |_| {}) <= MOST_PER_STEP);

    let mut named = managed(64 * MIB);
    let all = probes(&mut named);
    assert!(most_visits(&mut named, &all, |_| {}) <= MOST_PER_STEP);

    let mut owned = managed(64 * MIB);
    let [first, _] = chain(&mut owned, MANY, None);
    let (_owner, reloaded) = (owned.alloc_shared(first).unwrap(), owned.alloc(0_u8).unwrap());
    owned.replace(reloaded, 0_u16).unwrap();
    assert!(most_visits(&mut owned, &(), |_| {}) <= MOST_PER_STEP);
}

#[test]
fn a_few_writes_and_births_between_steps_make_no_step_longer() {
    let (mut heap, mut random) = (managed(64 * MIB), fastrand::Rng::with_seed(1));
    let all = probes(&mut heap);
    let root = heap.alloc_slice(&all).unwrap();
    let most = most_visits(&mut heap, &root, |heap| {
        for _ in 0..10 {
            let new = heap.alloc(Probe(None)).unwrap();
            heap[all[random.usize(..MANY)]].0 = Some(new.into());
        }
    });
    assert!(most <= MOST_PER_STEP, "{most} visits");
}

#[test]
fn sweeping_and_dropping_are_split() {
    let garbage: [Call<&Tally>; 5] = [
        |heap, tally| (0..20_000).for_each(|_| _ = heap.alloc(tally.token()).ok().unwrap()),
        |heap, tally| _ = heap.alloc_slice_with(20_000, |_| tally.token()).unwrap(),
        |heap, tally| (0..2500).for_each(|_| _ = heap.alloc_slice_with(8, |_| tally.token()).unwrap()),
        |heap, tally| {
            let map = heap.alloc_map().unwrap();
            (0..20_000).for_each(|key| assert!(heap.map_insert(map, key, tally.token()).is_ok()));
        },
        |heap, tally| {
            let owners = Vec::from_iter((0..20_000).map(|_| heap.alloc_shared(tally.token()).ok().unwrap()));
            heap.alloc_slice(&owners).unwrap();
        },
    ];
    let tallies = [(); 5].map(|()| Tally::default());
    for (make, tally) in garbage.into_iter().zip(&tallies) {
        let mut heap = managed(64 * MIB);
        make(&mut heap, tally);
        let mut done = false;
        while !done {
            let before = tally.alive();
            done = heap.collect_step(StepLimit::bytes(LIMIT), |_| {}).done;
            let dropped = before - tally.alive();
            assert!(dropped <= LIMIT / size_of::<Token>(), "{dropped} drops");
        }
        assert_eq!((tally.alive(), heap.stats().live_objects), (0, 0));
    }
}

#[test]
fn the_steps_report_all_that_they_free() {
    let mut heap = managed(64 * MIB);
    probes(&mut heap);
    let steps = finish(&mut heap, StepLimit::bytes(LIMIT), |_| {});
    assert!(steps.iter().all(|step| step.freed_objects <= LIMIT / 2));
    assert_eq!(steps.iter().map(|step| step.freed_objects).sum::<usize>(), MANY);
    assert_eq!(steps.iter().map(|step| step.freed_bytes).sum::<usize>(), MANY * size_of::<Probe>());
}

#[test]
fn steps_work_on_a_full_heap() {
    for mut heap in both_arenas(MIB) {
        let links = Vec::from_iter((0..2000).map(|_| chain(&mut heap, 2, None)[0]));
        let root = heap.alloc_slice(&links[..1000]).unwrap();
        fill_to_the_brim(&mut heap);
        let steps = finish(&mut heap, StepLimit::bytes(200), |roots| roots.add(&root));
        assert_eq!(steps.iter().map(|step| step.freed_objects).sum::<usize>(), 2000);
        assert!(links[..1000].iter().all(|&link| heap.contains(heap[link].0.unwrap())));
        heap.verify().unwrap();
    }
}

#[test]
fn a_cycle_ends_although_the_program_makes_more_work_than_a_step_does() {
    #[derive(Object)]
    struct Program {
        array: Handle<[Probe]>,
        list: Option<AnyHandle>,
    }

    let programs: [fn(&mut Heap, &mut Program); 6] = [
        |heap, program| heap[program.array][0].0 = None,
        |heap, _| heap.iter_mut::<Probe>().for_each(|_| {}),
        |heap, program| program.list = Some(chain(heap, 100, program.list)[0].into()),
        |heap, program| program.list = Some(chain(heap, 100, None)[0].into()),
        |heap, _| (0..100).for_each(|_| _ = heap.alloc_shared(Probe(None)).unwrap()),
        |heap, _| (0..100).for_each(|_| _ = heap.alloc(Probe(None)).unwrap()),
    ];
    for (number, run) in programs.into_iter().enumerate() {
        for mut heap in [heap(64 * MIB), managed(64 * MIB)] {
            let [first, _] = chain(&mut heap, 2000, None);
            let array = heap.alloc_slice(&[Probe(Some(first.into())); 2000]).unwrap();
            let (mut program, mut steps) = (Program { array, list: None }, 0);
            while !heap.collect_step(StepLimit::bytes(KIB), |roots| roots.add(&program)).done {
                run(&mut heap, &mut program);
                steps += 1;
                assert!(steps < 2000, "program {number}: {:?}", heap.stats());
            }
            assert!(heap.contains(first) && program.list.is_none_or(|list| heap.contains(list)));
        }
    }
}
