use snugheap::Heap;

fn keep(heap: &mut Heap) -> Vec<&mut u32> {
    let mut freed = Vec::new();
    heap.split_mut::<u32>().0.retain(|_, number| {
        freed.push(number);
        //~ at: freed.push(number)
        //~ says: E0521
        false
    });
    freed
}

fn main() {}
