use snugheap::{Handle, Heap};

fn copy(heap: &mut Heap, leader: Handle<u32>) {
    let (mut numbers, _) = heap.split_mut::<u32>();
    for (_, number) in numbers.iter_mut() {
        *number = numbers[leader];
        //~ at: numbers
        //~ says: E0502
    }
}

fn main() {}
