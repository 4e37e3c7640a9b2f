//! Making a heap: its limits and settings.

use snugheap::{Error, Heap};

use crate::support::*;

#[test]
fn a_budget_outside_the_limits_is_refused_with_the_figures() {
    for budget in [0, 1, Heap::MIN_BUDGET - 1, Heap::MAX_BUDGET + 1, usize::MAX] {
        let expected = Error::Budget { budget, min: Heap::MIN_BUDGET, max: Heap::MAX_BUDGET };
        assert_eq!(Heap::new(budget).unwrap_err(), expected);
    }
    assert!(matches!(Heap::builder().build(), Err(Error::Settings { .. })));
    let too_small = Heap::builder().budget(128 * KIB).buffer(odd_buffer(64 * KIB)).build();
    assert!(matches!(too_small, Err(Error::Budget { max: 65_536, .. })));
}

#[test]
fn tiny_buffers_are_refused_cleanly() {
    for len in 0..=256 {
        for offset in 0..8 {
            let refusal =
                Heap::builder().buffer(&mut odd_buffer(len + offset)[offset..]).build().unwrap_err();
            assert!(matches!(refusal, Error::Budget { budget, .. } if budget == len));
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_heap_writes_nothing_outside_its_buffer_or_its_budget() {
    for budget in [Heap::MIN_BUDGET, Heap::MIN_BUDGET + 7, 64 * KIB + 9, 100_001] {
        for offset in 64..80 {
            let (before, rest) = odd_buffer(budget + 256).split_at_mut(offset);
            let (buffer, after) = rest.split_at_mut(budget + 32);
            let past_budget = buffer[budget..].as_ptr().expose_provenance();
            let mut heap = Heap::builder().buffer(buffer).budget(budget).build().unwrap();
            let owners = fill(&mut heap, |heap, number| {
                patterned(heap, number * 7 % 300).and_then(|array| heap.share(array))
            });
            fill_to_the_brim(&mut heap);
            drop(owners);
            heap.move_everything();
            fill_to_the_brim(&mut heap);
            heap.verify().unwrap();
            assert!(heap.stats().peak_used_bytes <= budget);
            drop(heap);
            // SAFETY: the buffer is leaked, and the heap that had it is gone.
            let unused = unsafe { std::ptr::with_exposed_provenance::<[u8; 32]>(past_budget).read() };
            assert!(before.iter().chain(&unused).chain(&*after).all(|&byte| byte == 0xA5));
        }
    }
}

#[test]
fn each_new_heap_takes_a_later_id() {
    let (first, second) = (heap(64 * KIB), heap(64 * KIB));
    assert!(second.id() > first.id());
}

#[test]
fn every_setting_goes_with_every_other() {
    let builder = Heap::builder().budget(64 * KIB).buffer(odd_buffer(80 * KIB));
    let mut heap = builder.prefault(true).compact_on_failure(false).id(7).build().unwrap();
    let name = heap.alloc_str("Tux").unwrap();
    assert_eq!((heap.id(), heap.stats().budget, &heap[name]), (7, 64 * KIB, "Tux"));
}

#[test]
#[cfg(target_pointer_width = "64")]
#[cfg_attr(miri, ignore)]
fn objects_work_past_four_gib() {
    const BYTES: usize = (5 << 30) + 20;
    let mut heap = heap(16 << 30);
    // Nothing writes to these bytes, but Linux refuses any one commit that exceeds the machine's memory. A
    // small machine therefore gets them in pieces.
    let arrays = match heap.alloc_slice_zeroed::<u8>(BYTES) {
        Err(Error::System(_)) => (0..20).map(|_| heap.alloc_slice_zeroed(BYTES / 20).unwrap()).collect(),
        whole => vec![whole.unwrap()],
    };
    let (last, len) = (arrays[arrays.len() - 1], BYTES / arrays.len());
    let beyond = half_freed(&mut heap, 1000);
    heap[last][len - 1] = 7;
    heap.compact();
    assert_eq!((heap[last].len(), heap[last][len - 1], heap[last][0]), (len, 7, 0));
    assert_eq!(heap[heap.link(beyond[0])], heap[beyond[0]]);
    assert_stamps(&heap, &beyond);
    assert_eq!(heap.stats().live_bytes, BYTES + 64 * beyond.len());
}
