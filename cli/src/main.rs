//! The `snugheap` program.

fn main() {}
