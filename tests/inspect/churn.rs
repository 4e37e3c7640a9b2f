//! Random work that leaves a heap with every kind of object and hole, beside a list of what it should hold.

use std::any::{Any, type_name};

use snugheap::{AnyHandle, Group, Handle, Heap, StepLimit, Storable};

pub struct Expected {
    pub handle: AnyHandle,
    pub type_name: &'static str,
    pub bytes: usize,
    pub group: Group,
    /// A `Strong` or a `Lease`.
    guard: Option<Box<dyn Any>>,
}

pub struct Churn {
    pub heap: Heap,
    pub objects: Vec<Expected>,
    random: fastrand::Rng,
}

impl Churn {
    pub fn new(heap: Heap, seed: u64) -> Self {
        Self { heap, objects: Vec::new(), random: fastrand::Rng::with_seed(seed) }
    }

    pub fn run(&mut self, operations: usize) {
        for _ in 0..operations {
            let len = if self.random.bool() { self.random.usize(..40) } else { self.random.usize(..3000) };
            match self.random.u8(..100) {
                0..10 => self.add(|heap| heap.alloc([0_u64; 3]).unwrap()),
                10..15 => self.add(|heap| heap.alloc(()).unwrap()),
                15..30 => self.add(|heap| heap.alloc_slice_zeroed::<u16>(len).unwrap()),
                30..40 => self.add(|heap| heap.alloc_str(&"x".repeat(len)).unwrap()),
                40..45 => self.add(|heap| heap.alloc_bytes_aligned(len, 256).unwrap()),
                45..50 => self.add_guarded(|heap, handle| Box::new(heap.share(handle).unwrap())),
                50..52 => self.add_guarded(|heap, handle| Box::new(heap.lease(handle).unwrap())),
                52..56 => _ = self.heap.set_group(Group(self.random.choice([0, 1, 7, u16::MAX]).unwrap())),
                56..58 => _ = self.heap.compact_step(StepLimit::bytes(4096)),
                _ => self.release_one(),
            }
        }
    }

    fn add<T: Storable + ?Sized>(&mut self, allocate: impl FnOnce(&mut Heap) -> Handle<T>) {
        let handle = allocate(&mut self.heap);
        self.objects.push(Expected {
            handle: handle.into(),
            type_name: type_name::<T>(),
            bytes: size_of_val(&self.heap[handle]),
            group: self.heap.group(),
            guard: None,
        });
    }

    fn add_guarded(&mut self, guard: impl FnOnce(&mut Heap, Handle<u32>) -> Box<dyn Any>) {
        let handle = self.heap.alloc(0_u32).unwrap();
        self.add(|_| handle);
        self.objects.last_mut().unwrap().guard = Some(guard(&mut self.heap, handle));
    }

    fn release_one(&mut self) {
        let Some(position) = self.random.choice(0..self.objects.len()) else { return };
        let Expected { handle, guard, .. } = self.objects.swap_remove(position);
        drop(guard);
        if self.heap.reclaim() == 0 {
            self.heap.free(handle).unwrap();
        }
    }
}
