//! What is copied, how often, and what a panic on the way leaves.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use snugheap::{Error, Handle, Heap, Map, Object, Schema, Snapshot, StepLimit};

use crate::world::{Brain, Wolf};
use crate::{heap, restore, snapshot_of};

thread_local! {
    static CLONES: Cell<usize> = const { Cell::new(0) };
    static ALIVE: Cell<isize> = const { Cell::new(0) };
    /// The value whose `Clone` panics, and the one whose `Drop` does, once.
    static TRAPS: Cell<[Option<u32>; 2]> = const { Cell::new([None; 2]) };
}

#[derive(Debug, Object)]
struct Probe(u32);

impl Probe {
    fn new(value: u32) -> Self {
        ALIVE.set(ALIVE.get() + 1);
        Self(value)
    }

    fn spring(&self, trap: usize) {
        if TRAPS.get()[trap] == Some(self.0) {
            TRAPS.set([None; 2]);
            panic!("trapped");
        }
    }
}

impl Clone for Probe {
    fn clone(&self) -> Self {
        self.spring(0);
        CLONES.set(CLONES.get() + 1);
        Self::new(self.0)
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        ALIVE.set(ALIVE.get() - 1);
        self.spring(1);
    }
}

fn schema() -> Schema {
    Schema::new().cloned::<Probe>().cloned::<[Probe]>().cloned::<Map<u32, Probe>>()
}

fn clones_in(work: impl FnOnce()) -> usize {
    CLONES.set(0);
    work();
    CLONES.get()
}

#[test]
fn only_the_pools_and_bodies_that_differ_are_cloned() {
    let mut heap = heap();
    let probes: Vec<_> = (0..640).map(|value| heap.alloc(Probe::new(value)).unwrap()).collect();
    let arrays = [(); 3].map(|()| heap.alloc_slice_with(1000, |_| Probe::new(0)).unwrap());
    let mut ring = [(); 2].map(|()| snapshot_of(&mut heap, &schema()));
    heap.move_everything();
    assert_eq!(clones_in(|| heap.snapshot(&mut ring[0]).unwrap()), 0);

    heap[probes[70]].0 = 1;
    heap[arrays[1]][5].0 = 1;
    assert_eq!(clones_in(|| heap.snapshot(&mut ring[0]).unwrap()), 64 + 1000);
    assert_eq!(clones_in(|| restore(&mut heap, &ring[0])), 0);
    assert_eq!(clones_in(|| restore(&mut heap, &ring[1])), 64 + 1000);
    assert_eq!((heap[probes[70]].0, heap[arrays[1]][5].0), (70, 0));
    assert_eq!(clones_in(|| heap.snapshot(&mut ring[1]).unwrap()), 0);
    assert_eq!(clones_in(|| restore(&mut heap, &ring[0])), 64 + 1000);
    assert_eq!((heap[probes[70]].0, heap[arrays[1]][5].0), (1, 1));
    drop((heap, ring));
    assert_eq!(ALIVE.get(), 0);
}

#[test]
fn every_way_to_write_is_seen() {
    let writes: [fn(&mut Heap, Handle<Wolf>); 8] = [
        |heap, wolf| heap[wolf].0 = 2,
        |heap, wolf| heap.get_disjoint_mut([wolf]).unwrap()[0].0 = 2,
        |heap, _| heap.iter_mut::<Wolf>().for_each(|(_, wolf)| wolf.0 = 2),
        |heap, wolf| heap.split_mut::<Wolf>().0[wolf].0 = 2,
        |heap, _| heap.split_mut::<Wolf>().0.iter_mut().for_each(|(_, wolf)| wolf.0 = 2),
        |heap, wolf| heap.lease(wolf).unwrap().0 = 2,
        |heap, wolf| _ = heap.replace(wolf, Wolf(2)).unwrap(),
        |heap, wolf| heap[wolf.upcast::<dyn Brain>()].learn(2),
    ];
    for (is_lodger, write) in [false, true].into_iter().flat_map(|it| writes.map(|write| (it, write))) {
        let mut heap = heap();
        let host = heap.alloc(0_u64).unwrap();
        let wolf = if is_lodger { heap.replace(host, Wolf(1)) } else { heap.alloc(Wolf(1)) }.unwrap();
        let snapshot = snapshot_of(&mut heap, &crate::world::schema());
        write(&mut heap, wolf);
        assert_eq!(heap[wolf].0, 2);
        restore(&mut heap, &snapshot);
        assert_eq!(heap[wolf.upcast::<dyn Brain>()].plan(), 1);
    }
}

#[test]
fn a_change_behind_a_shared_borrow_is_rolled_back() {
    #[derive(Object)]
    struct Counter(Vec<AtomicU32>);

    impl Clone for Counter {
        fn clone(&self) -> Self {
            Self(self.0.iter().map(|count| count.load(Relaxed).into()).collect())
        }
    }

    let mut heap = heap();
    let counter = heap.alloc(Counter(vec![1.into()])).unwrap();
    let mut snapshot = snapshot_of(&mut heap, &Schema::new().cloned::<Counter>());
    heap[counter].0[0].store(2, Relaxed);
    heap.snapshot(&mut snapshot).unwrap();
    heap[counter].0[0].store(3, Relaxed);
    restore(&mut heap, &snapshot);
    assert_eq!(heap[counter].0[0].load(Relaxed), 2);
}

#[test]
fn a_panic_in_clone_or_drop_leaves_a_whole_heap_and_drops_each_object_once() {
    for value in [3, 103, 203] {
        let mut heap = heap();
        (0..10).for_each(|value| _ = heap.alloc(Probe::new(value)).unwrap());
        let array = heap.alloc_slice_with(90, |index| Probe::new(100 + index as u32)).unwrap();
        let map = heap.alloc_map().unwrap();
        (200..210).for_each(|key| _ = heap.map_insert(map, key, Probe::new(key)).unwrap());
        let change = |heap: &mut Heap| {
            heap.alloc(Probe::new(50)).unwrap();
            (heap[array][0].0, heap[map].get_mut(&200).unwrap().0) = (0, 0);
        };
        let panics = |traps, work: &mut dyn FnMut()| {
            TRAPS.set(traps);
            assert!(catch_unwind(AssertUnwindSafe(work)).is_err());
        };

        let mut snapshot = Snapshot::new(&schema());
        panics([Some(value), None], &mut || _ = heap.snapshot(&mut snapshot));
        assert_eq!(heap.restore(&snapshot), Err(Error::EmptySnapshot));
        heap.snapshot(&mut snapshot).unwrap();
        change(&mut heap);
        panics([Some(value), None], &mut || _ = heap.restore(&snapshot));
        heap.verify().unwrap();
        assert_eq!((heap.count::<Probe>(), heap[array][0].0), (11, 0));
        panics([None, Some(value)], &mut || _ = heap.restore(&snapshot));
        heap.verify().unwrap();
        assert_eq!((heap.count::<Probe>(), heap[array][0].0, heap[map].get(&200).unwrap().0), (10, 100, 200));
        change(&mut heap);
        panics([None, Some(value)], &mut || _ = heap.snapshot(&mut snapshot));
        drop((heap, snapshot));
        assert_eq!(ALIVE.get(), 0);
    }
}

#[test]
fn a_snapshot_lets_marking_go_on_and_holds_nothing_that_is_condemned() {
    let mut heap = Heap::builder().budget(4 << 20).managed(true).build().unwrap();
    let all: Vec<_> = (0..20_000_u64).map(|value| heap.alloc(value).unwrap()).collect();
    let mut snapshot = Snapshot::new(&crate::world::schema());
    while heap.count::<u64>() == all.len() {
        heap.snapshot(&mut snapshot).unwrap();
        heap.collect_step(StepLimit::bytes(4096), |roots| roots.add(&all[..10]));
    }
    assert!(heap.count::<u64>() > 10);
    heap.snapshot(&mut snapshot).unwrap();
    restore(&mut heap, &snapshot);
    assert_eq!(heap.count::<u64>(), 10);
}
