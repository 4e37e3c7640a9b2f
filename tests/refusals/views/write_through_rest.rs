use snugheap::{Handle, Heap};

fn write(heap: &mut Heap, number: Handle<u32>) {
    let (_, rest) = heap.split_mut::<u8>();
    rest[number] = 0;
    //~ at: rest[number] = 0
    //~ says: E0594
}

fn main() {}
