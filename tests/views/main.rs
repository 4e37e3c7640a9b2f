//! Tests of `split_mut`: the view of one type, and the rest.

mod apart;
mod model;
mod retain;
mod threads;

use std::panic::{AssertUnwindSafe, catch_unwind};

use snugheap::{Handle, Heap, Object};

fn heap() -> Heap {
    Heap::builder().budget(8 << 20).id(1).build().unwrap()
}

/// A number of rounds or objects, cut down for Miri.
const fn scaled(count: usize) -> usize {
    if cfg!(miri) { count.div_ceil(25) } else { count }
}

fn numbers(heap: &mut Heap, count: usize) -> Vec<Handle<u64>> {
    (0..count as u64).map(|number| heap.alloc(number).unwrap()).collect()
}

/// An object that `replace` has left in a row of `u8`s, and the handle that it had as one.
fn lodger<T: Object>(heap: &mut Heap, value: T) -> (Handle<T>, Handle<u8>) {
    let old = heap.alloc(0_u8).unwrap();
    (heap.replace(old, value).unwrap(), old)
}

#[track_caller]
fn panic_of<R>(call: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(call)).err().expect("the call should panic");
    payload
        .downcast_ref::<String>()
        .cloned()
        .unwrap_or_else(|| payload.downcast_ref::<&str>().unwrap().to_string())
}
