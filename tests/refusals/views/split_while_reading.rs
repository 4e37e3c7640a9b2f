use snugheap::{Handle, Heap};

fn write(heap: &mut Heap, number: Handle<u32>) -> u32 {
    let (_, rest) = heap.split_mut::<u8>();
    let read = &rest[number];
    rest.split_mut::<u32>().0[number] = 0;
    //~ at: rest
    //~ says: E0505
    *read
}

fn main() {}
