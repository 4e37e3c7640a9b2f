use snugheap::{Handle, Heap};

fn compact(heap: &mut Heap, number: Handle<u32>) -> u32 {
    let (_, rest) = heap.split_mut::<u8>();
    heap.compact();
    //~ at: heap
    //~ says: E0499
    rest[number]
}

fn main() {}
