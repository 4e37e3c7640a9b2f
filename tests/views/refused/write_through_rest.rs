use snugheap::{Handle, Heap};

fn write(heap: &mut Heap, number: Handle<u32>) {
    let (_, rest) = heap.split_mut::<u8>();
    rest[number] = 0;
}

fn main() {}
