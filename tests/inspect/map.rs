//! The map of the budget.

use snugheap::Heap;
use snugheap::inspect::{Span, SpanKind};

use crate::churn::Churn;
use crate::heap;

fn assert_map_is_whole(heap: &Heap) {
    let (spans, stats) = (heap.map().spans, heap.stats());
    let mut end = 0;
    for span in &spans {
        assert!(span.offset == end && span.bytes > span.live_bytes, "{span:?} after {end}");
        end += span.bytes;
    }
    assert_eq!(end, stats.budget);
    assert_eq!(spans.iter().map(|span| span.objects).sum::<usize>(), stats.live_objects);
    assert_eq!(spans.iter().map(|span| span.live_bytes).sum::<usize>(), stats.live_bytes);
    assert_eq!(spans.iter().any(|span| span.leased), stats.leases > 0);
}

fn spans_with_objects(heap: &Heap) -> Vec<Span> {
    heap.map().spans.into_iter().filter(|span| span.objects > 0).collect()
}

#[test]
fn covers_any_budget_without_gaps() {
    let at_an_odd_address = &mut vec![0_u8; 1_000_004].leak()[3..];
    let heaps =
        [heap(), Heap::new(999_999).unwrap(), Heap::builder().buffer(at_an_odd_address).build().unwrap()];
    for (heap, seed) in heaps.into_iter().zip(1..) {
        let mut churn = Churn::new(heap, seed);
        for _ in 0..40 {
            assert_map_is_whole(&churn.heap);
            churn.run(100);
        }
    }
}

#[test]
fn covers_a_full_heap() {
    let mut heap = Heap::new(Heap::MIN_BUDGET).unwrap();
    let owners: Vec<_> = std::iter::from_fn(|| heap.alloc_shared(0_u64).ok()).collect();
    assert!(owners.len() > 100);
    assert_map_is_whole(&heap);
    assert_eq!(heap.map().spans.last().unwrap().kind, SpanKind::Counts);
}

#[test]
fn names_each_part_and_flags_only_the_leased_one() {
    let mut heap = heap();
    let small = heap.alloc([0_u8; 20]).unwrap();
    let freed = heap.alloc_slice(&[0_u8; 5000]).unwrap();
    heap.alloc_slice(&[0_u32; 1000]).unwrap();
    heap.free(freed).unwrap();
    let lease = heap.lease(small).unwrap();

    let kinds: Vec<_> = heap.map().spans.iter().map(|span| span.kind).collect();
    for kind in
        [SpanKind::Bookkeeping, SpanKind::TablePage, SpanKind::Hole, SpanKind::Unused, SpanKind::Counts]
    {
        assert!(kinds.contains(&kind), "no {kind:?} in {kinds:?}");
    }
    let found: Vec<_> =
        spans_with_objects(&heap).iter().map(|span| (span.kind, span.live_bytes, span.leased)).collect();
    assert_eq!(
        found,
        [
            (SpanKind::Object { type_name: "[u8; 20]" }, 20, true),
            (SpanKind::Object { type_name: "[u32]" }, 4000, false)
        ]
    );

    drop(lease);
    heap.compact();
    assert!(heap.map().spans.iter().all(|span| span.kind != SpanKind::Hole && !span.leased));
}

#[test]
fn offsets_are_as_far_apart_as_the_objects() {
    let mut heap = heap();
    let [first, second] = [3000, 9000].map(|len| heap.alloc_slice_zeroed::<u8>(len).unwrap());
    let spans = spans_with_objects(&heap);
    assert_eq!(spans[1].offset - spans[0].offset, heap[second].as_ptr().addr() - heap[first].as_ptr().addr());
}
