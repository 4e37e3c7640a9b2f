//! The inspection tools, used as a program's own tests would use them.

mod census;
mod churn;
mod cycles;
mod faults;
mod leaks;
mod map;
mod paths;
#[cfg(feature = "std")]
mod recorder;
mod reflection;
#[cfg(feature = "serde")]
mod serialize;

use snugheap::Heap;

fn heap() -> Heap {
    Heap::new(4 << 20).unwrap()
}

/// Long enough to overflow the stack of [`on_a_small_stack`], if anything recursed.
const LONG_CHAIN: usize = 200_000;

fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}
