//! Snapshots and restores beside `clone_from` on one `SlotMap` for each type. An operation is one of either.
//!
//! There are three types of 100,000 objects. In each frame the first, or all three, are written, and one in a
//! hundred of their objects is replaced. Frames are saved to a ring of eight, and every eighth goes back seven.

use slotmap::{DefaultKey, SlotMap};
use snugheap::{Handle, Heap, Object, Schema, Snapshot};

use crate::case::{Case, Target, Work};

const OBJECTS: usize = 100_000;
const REPLACED: usize = OBJECTS / 100;
const RING: usize = 8;

#[derive(Clone, Copy, Object)]
struct Body<const TYPE: usize>([u64; 6]);

/// A store of the three types, with a ring of copies.
trait World: 'static {
    fn new() -> Self;
    /// Writes the objects of the first `types`, replaces some, and returns a sum of what it wrote.
    fn play(&mut self, types: usize, frame: usize) -> u64;
    fn save(&mut self, copy: usize);
    fn restore(&mut self, copy: usize);
}

/// The positions of the objects that a frame replaces, which are spread over all of them.
fn victims(frame: usize) -> impl Iterator<Item = usize> {
    let mut rng = fastrand::Rng::with_seed(frame as u64);
    (0..REPLACED).map(move |_| rng.usize(..OBJECTS))
}

fn write(body: &mut [u64; 6]) -> u64 {
    body[0] += 1;
    body[0]
}

struct OnHeap {
    heap: Heap,
    ring: [Snapshot; RING],
}

impl OnHeap {
    fn fill<const TYPE: usize>(&mut self) {
        (0..OBJECTS).for_each(|_| _ = self.heap.alloc(Body::<TYPE>([0; 6])).unwrap());
    }

    fn play_type<const TYPE: usize>(&mut self, frame: usize) -> u64 {
        let handles: Vec<Handle<Body<TYPE>>> = self.heap.iter().map(|(handle, _)| handle).collect();
        let taken: Vec<_> = victims(frame).filter_map(|at| self.heap.take(handles[at]).ok()).collect();
        taken.into_iter().for_each(|body| _ = self.heap.alloc(body).unwrap());
        self.heap.iter_mut::<Body<TYPE>>().map(|(_, body)| write(&mut body.0)).sum()
    }
}

impl World for OnHeap {
    fn new() -> Self {
        let schema = Schema::new().copied::<Body<0>>().copied::<Body<1>>().copied::<Body<2>>();
        let heap = Heap::builder().budget(64 << 20).prefault(true).build().unwrap();
        let mut world = Self { heap, ring: [(); RING].map(|()| Snapshot::new(&schema)) };
        [Self::fill::<0>, Self::fill::<1>, Self::fill::<2>].iter().for_each(|fill| fill(&mut world));
        world
    }

    fn play(&mut self, types: usize, frame: usize) -> u64 {
        let plays = [Self::play_type::<0>, Self::play_type::<1>, Self::play_type::<2>];
        plays[..types].iter().map(|play| play(self, frame)).sum()
    }

    fn save(&mut self, copy: usize) {
        self.heap.snapshot(&mut self.ring[copy]).unwrap();
    }

    fn restore(&mut self, copy: usize) {
        self.heap.restore(&self.ring[copy]).unwrap();
    }
}

type Maps = [SlotMap<DefaultKey, [u64; 6]>; 3];

struct InSlotMaps {
    maps: Maps,
    ring: [Maps; RING],
}

impl World for InSlotMaps {
    fn new() -> Self {
        let mut maps = Maps::default();
        maps.iter_mut().for_each(|map| (0..OBJECTS).for_each(|_| _ = map.insert([0; 6])));
        Self { maps, ring: Default::default() }
    }

    fn play(&mut self, types: usize, frame: usize) -> u64 {
        let play = |map: &mut SlotMap<DefaultKey, [u64; 6]>| {
            let keys: Vec<_> = map.keys().collect();
            let taken: Vec<_> = victims(frame).filter_map(|at| map.remove(keys[at])).collect();
            taken.into_iter().for_each(|body| _ = map.insert(body));
            map.values_mut().map(write).sum::<u64>()
        };
        self.maps[..types].iter_mut().map(play).sum()
    }

    fn save(&mut self, copy: usize) {
        self.ring[copy].clone_from(&self.maps);
    }

    fn restore(&mut self, copy: usize) {
        self.maps.clone_from(&self.ring[copy]);
    }
}

/// A round is one lap of the ring and one restore, and times either the snapshots or the restore.
fn laps<W: World>(types: usize, times_restore: bool) -> impl Work {
    let (mut world, mut frame) = (W::new(), 0);
    (0..RING).for_each(|copy| world.save(copy));
    move |watch| {
        let mut sum = 0;
        for copy in 0..RING {
            frame += 1;
            sum += world.play(types, frame);
            if times_restore { world.save(copy) } else { watch.time(|| world.save(copy)) }
        }
        if times_restore {
            watch.time(|| world.restore(0))
        } else {
            world.restore(0)
        }
        sum
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (changing, types, target) in [("a third changes", 1, 0.5), ("all change", 3, 1.0)] {
        for (call, times_restore, operations) in [("a snapshot", false, RING), ("a restore", true, 1)] {
            let name = format!("rollback/{call} of 300000 objects, {changing}");
            let case = Case::new(name, operations, move || laps::<OnHeap>(types, times_restore))
                .peer("SlotMap::clone_from", move || laps::<InSlotMaps>(types, times_restore));
            cases.push(case.target(Target::Time(target)));
        }
    }
    cases
}
