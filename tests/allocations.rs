//! Once a heap is made, it never calls the global allocator.

// With MinGW a thread-local allocates on first use, which the allocator below cannot survive.
#![cfg(all(feature = "std", not(loom), not(all(windows, target_env = "gnu"))))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use snugheap::{Error, Group, Handle, Heap, Link, Object, Roots, Schedule, ShortHandle, StepLimit, Strong};

thread_local! {
    /// Each thread has its own count, so that neither the harness nor another test disturbs it.
    static CALLS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn calls_in(body: impl FnOnce()) -> usize {
    let before = CALLS.get();
    body();
    CALLS.get() - before
}

#[derive(Object)]
struct Node {
    next: Option<Link<Node>>,
    name: Strong<str>,
}

fn use_everything(heap: &mut Heap) -> Result<(), Error> {
    macro_rules! new_types {
        ($($len:literal)*) => { $(heap.alloc([0_u16; $len])?;)* };
    }
    new_types!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 2000);
    let name = heap.alloc_str("node")?;
    heap.push_str(name, " of a list")?;
    let (name, list) = (heap.share(name)?, heap.alloc_slice::<Handle<Node>>(&[])?);
    let mut head = None;
    for number in 0..1000 {
        let node = heap.alloc(Node { next: head, name: name.clone() })?;
        heap.manage(node)?;
        if number % 2 == 0 {
            head = Some(heap.link(node));
            heap.push(list, node)?;
        }
        drop(heap.alloc_shared(number)?);
    }
    let samples = heap.alloc_bytes_aligned(1000, 256)?;
    let lease = heap.lease(samples)?;
    assert_eq!(heap.collect(|roots| roots.add(&head)).freed_objects, 500);
    let garbage = heap.alloc(ShortHandle::from(list))?;
    heap.manage(garbage)?;
    heap.count_outside_bytes(1 << 20);
    let name_roots = |roots: &mut Roots<'_>| assert!(roots.reached(garbage) || roots.get(garbage).is_some());
    while !heap.collect_step(StepLimit::bytes(100), name_roots).done {
        heap[list].swap(0, 1);
    }
    assert!(heap.widen(garbage.into()).is_none());
    while !heap.compact_step(StepLimit::bytes(1000)).done {}
    heap.compact_step(StepLimit::time(Duration::from_micros(100)));
    drop((lease, heap.upgrade(&name)));

    let many: [_; 200] = std::array::from_fn(|at| heap[list][at]);
    assert!(heap.get_disjoint_mut(many).is_some());
    assert!(heap.iter::<Node>().count() == 500 && heap.cursor::<Node>().next(heap).is_some());
    let copy = heap.duplicate(list)?;
    heap.append(copy, list)?;
    heap.retain(copy, |_| false)?;
    heap.shrink_to_fit(copy)?;
    heap.replace(copy, 1_u8)?;
    heap.move_everything();

    heap.set_group(Group(1));
    while heap.alloc([0_u8; 100]).is_ok() {}
    assert!(heap.reserve(list, 1 << 20).is_err() && heap.try_get(copy).is_err());
    heap.collect(|_| {});
    heap.compact_in_order(|roots| roots.add(&list));
    heap.free_group(Group(1));
    heap.alloc_slice_zeroed::<u8>(heap.stats().available - 64)?;
    assert!(heap.stats().forced_compactions > 0);

    heap.clear();
    let mut schedule = Schedule::default();
    schedule.frame(heap, Duration::from_secs(60), false);
    schedule.checkpoint(heap);
    schedule.level_load(heap);
    assert_eq!(heap.forecast().reclaimed_bytes, 0);
    heap.verify()
}

#[test]
fn nothing_that_a_heap_does_calls_the_global_allocator() {
    assert_eq!(calls_in(|| drop(std::hint::black_box(Box::new(1)))), 2);

    static mut BUFFER: [u8; 256 << 10] = [0; 256 << 10];
    // SAFETY: this is the buffer's only use.
    let buffer = unsafe { std::slice::from_raw_parts_mut((&raw mut BUFFER).cast::<u8>(), 256 << 10) };
    for builder in [Heap::builder().budget(256 << 10), Heap::builder().buffer(buffer)] {
        let mut heap = builder.build().unwrap();
        assert_eq!(calls_in(|| use_everything(&mut heap).unwrap()), 0);
    }
}
