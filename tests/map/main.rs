//! Tests of the hash map, and of arrays made from ranges of others.

mod concat;
mod keys;
mod lifetimes;
mod model;
mod room;

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use snugheap::{Handle, Heap, Object};

fn heap(budget: usize) -> Heap {
    Heap::new(budget).unwrap()
}

/// Takes all the room that there is, and returns what holds it.
fn fill(heap: &mut Heap) -> Vec<Handle<[u8]>> {
    let mut ballast = Vec::new();
    for bytes in [1 << 16, 1 << 12, 512, 64] {
        ballast.extend(std::iter::from_fn(|| heap.alloc_slice_zeroed::<u8>(bytes).ok()));
    }
    ballast
}

/// Counts its tokens that have been made and not dropped.
#[derive(Clone, Debug, Default)]
struct Tokens(Arc<AtomicIsize>);

impl Tokens {
    fn make(&self, number: u32) -> Token {
        self.0.fetch_add(1, Relaxed);
        Token { number, all: self.clone() }
    }

    fn alive(&self) -> usize {
        self.0.load(Relaxed).try_into().expect("no token is dropped twice")
    }
}

#[derive(Debug, Object)]
struct Token {
    number: u32,
    #[object(opaque)]
    all: Tokens,
}

impl Token {
    const PANICS_IN_CLONE: u32 = u32::MAX;
    const PANICS_IN_DROP: u32 = u32::MAX - 1;
}

impl Clone for Token {
    fn clone(&self) -> Self {
        assert_ne!(self.number, Self::PANICS_IN_CLONE);
        self.all.make(self.number)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.all.0.fetch_sub(1, Relaxed);
        assert_ne!(self.number, Self::PANICS_IN_DROP);
    }
}

fn panics<T>(work: impl FnOnce() -> T) -> bool {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err()
}
