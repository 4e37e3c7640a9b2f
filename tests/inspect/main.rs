//! The inspection tools, used as a program's own tests would use them.

mod census;
mod churn;
mod map;
#[cfg(feature = "std")]
mod recorder;
#[cfg(feature = "serde")]
mod serialize;

use snugheap::Heap;

fn heap() -> Heap {
    Heap::new(4 << 20).unwrap()
}
