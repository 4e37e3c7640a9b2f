use snugheap::{Handle, Heap};

fn read(heap: &mut Heap, number: Handle<u32>) -> u32 {
    let (_, rest) = heap.split_mut::<u8>();
    let (mut numbers, _) = rest.split_mut::<u32>();
    std::mem::replace(&mut numbers[number], rest[number])
    //~ at: rest
    //~ says: E0382
}

fn main() {}
