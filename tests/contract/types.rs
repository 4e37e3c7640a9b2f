//! A type pays only for itself.

use crate::support::*;

#[test]
fn count_follows_every_way_in_which_an_object_comes_and_goes() {
    let mut heap = heap(MIB);
    let counts = |heap: &snugheap::Heap| [heap.count::<u32>(), heap.count::<u64>(), heap.count::<[u32]>()];
    assert_eq!(counts(&heap), [0, 0, 0]);
    let numbers: Vec<_> = (0..100_u32).map(|number| heap.alloc(number).unwrap()).collect();
    let _arrays = [0, 10, 1000].map(|len| heap.alloc_slice_zeroed::<u32>(len).unwrap());
    heap.replace(numbers[0], 0_u64).unwrap();
    let _lease = heap.lease(numbers[1]).unwrap();
    assert_eq!(counts(&heap), [99, 1, 3]);

    drop(heap.share(numbers[2]).unwrap());
    heap.manage(numbers[3]).unwrap();
    heap.take(numbers[4]).unwrap();
    heap.collect(|_| {});
    assert_eq!(counts(&heap), [96, 1, 3]);
    heap.clear();
    assert_eq!(counts(&heap), [0, 0, 0]);
}

/// The other type's pools and rows are made inaccessible, so a look at them ends the process.
#[test]
#[cfg(all(target_os = "linux", not(any(miri, feature = "asan"))))]
fn counting_and_iterating_read_nothing_of_other_types() {
    use snugheap::inspect::SpanKind;

    const ALIGN: usize = 64 * KIB;
    let buffer = odd_buffer(32 * MIB);
    let skipped = buffer.as_ptr().align_offset(ALIGN);
    let base = buffer.as_ptr().addr() + skipped;
    let mut heap = snugheap::Heap::builder().buffer(&mut buffer[skipped..]).build().unwrap();
    let mut foreign = Vec::new();
    for batch in 0..3 {
        (0..64).for_each(|number| _ = heap.alloc(batch * 64 + number).unwrap());
        let common: Vec<_> = (0..100_000).map(|_| stamped(&mut heap)).collect();
        let [start, end] = [5000, 95_000].map(|position| address(&heap, common[position]) - base);
        foreign.extend((start.next_multiple_of(ALIGN)..end).step_by(ALIGN));
    }
    // What is left are the pools and the table pages in the middle of each batch.
    for span in heap.map().spans {
        if matches!(span.kind, SpanKind::Bookkeeping | SpanKind::Pool { slot_bytes: 4 }) {
            foreign.retain(|&start| start + ALIGN <= span.offset || span.offset + span.bytes <= start);
        }
    }
    assert!(foreign.len() * ALIGN > heap.stats().used_bytes / 4 * 3);
    let protect = |access| {
        // SAFETY: the pages are the buffer's, which only the heap uses.
        assert!(
            foreign.iter().all(|start| unsafe { libc::mprotect((base + start) as _, ALIGN, access) } == 0)
        );
    };

    protect(libc::PROT_NONE);
    let counts = (heap.count::<i32>(), heap.count::<Stamped>());
    heap.iter_mut::<i32>().for_each(|(_, number)| *number += 1);
    let iterated: Vec<_> = heap.iter::<i32>().map(|(_, &number)| number).collect();
    let mut cursor = heap.cursor::<i32>();
    let toured: Vec<_> = std::iter::from_fn(|| cursor.next(&heap)).map(|handle| heap[handle]).collect();
    protect(libc::PROT_READ | libc::PROT_WRITE);
    assert_eq!(counts, (192, 300_000));
    assert!(iterated == toured && toured.into_iter().eq(1..=192));
}
