//! Misuses raw pointers into a heap on purpose, to show that the sanitizers see it.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use snugheap::Heap;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [fault, len] = &arguments[..] else { panic!("usage: misuse none|freed|moved|race ARRAY_BYTES") };
    let len: usize = len.parse().unwrap();

    let mut heap = Heap::new(16 << 20).unwrap();
    let arrays: Vec<_> = (0..2000).map(|_| heap.alloc_slice_zeroed::<u8>(len).unwrap()).collect();
    let (&last, others) = arrays.split_last().unwrap();
    let pointer = AtomicPtr::new(&raw mut heap[last][len / 2]);
    // SAFETY: none, unless the fault is `none`.
    let touch =
        || unsafe { pointer.load(Relaxed).write_volatile(black_box(pointer.load(Relaxed).read()) + 1) };

    let touched = AtomicBool::new(false);

    match &fault[..] {
        "none" => {}
        "freed" => heap.free(last).unwrap(),
        "moved" => {
            others.iter().for_each(|&array| heap.free(array).unwrap());
            assert_eq!(heap.compact().moved_objects, 1);
        }
        "race" => std::thread::scope(|scope| {
            let _thread = scope.spawn(|| (touch(), touched.store(true, Relaxed)));
            // A relaxed flag puts the two writes in turn without ordering them.
            while !touched.load(Relaxed) {
                std::thread::yield_now();
            }
            touch();
        }),
        _ => panic!("unknown fault {fault}"),
    }
    touch();
}
