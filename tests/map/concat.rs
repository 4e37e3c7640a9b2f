//! Arrays and strings made from ranges of others.

use std::cell::Cell;
use std::ops::Bound;

use snugheap::{Error, Handle};

use crate::{Token, Tokens, fill, heap, panics};

#[test]
fn ranges_are_joined_in_order_into_room_of_just_their_size() -> Result<(), Error> {
    let (mut heap, mut random) = (heap(256 << 10), fastrand::Rng::with_seed(3));
    let sources =
        [0, 5, 64, 700].map(|len| heap.alloc_slice_with(len, |index| (len + index) as u64).unwrap());
    for _ in 0..if cfg!(miri) { 10 } else { 500 } {
        let parts = Vec::from_iter((0..random.usize(..5)).map(|_| {
            let source = sources[random.usize(..sources.len())];
            let end = random.usize(..=heap[source].len());
            (source, random.usize(..=end)..end)
        }));
        let expected =
            Vec::from_iter(parts.iter().flat_map(|(source, range)| heap[source][range.clone()].to_vec()));
        let joined = heap.concat(parts.iter().cloned())?;
        assert_eq!((&heap[joined], heap.capacity(joined)?), (&expected[..], expected.len()));
        heap.free(joined)?;
    }
    heap.verify()
}

#[test]
fn the_sources_may_move_while_room_is_made() -> Result<(), Error> {
    // The heap may make room by moving other blocks, so several layouts are tried.
    let mut has_moved = false;
    for gap_bytes in (2500..4500).step_by(100) {
        let mut heap = heap(64 << 10);
        // The records of both types come first, so that only the text lies between the gaps.
        heap.alloc_slice_zeroed::<u8>(300).and(heap.alloc_str(&" ".repeat(300)))?;
        let (gap, text) = (heap.alloc_slice_zeroed::<u8>(gap_bytes)?, heap.alloc_str(&"snug".repeat(100))?);
        let other_gap = heap.alloc_slice_zeroed::<u8>(3000)?;
        fill(&mut heap);
        assert!(heap.concat([(text, ..); 12]).unwrap_err().is_out_of_memory());
        heap.free(gap).and(heap.free(other_gap))?;
        let place = heap[text].as_ptr();
        let joined = heap.concat([(text, ..); 12])?;
        assert_eq!(heap[joined], "snug".repeat(1200));
        has_moved |= heap[text].as_ptr() != place;
    }
    assert!(has_moved);
    Ok(())
}

#[test]
fn a_bad_part_is_named_and_nothing_is_made() -> Result<(), Error> {
    let mut heap = heap(64 << 10);
    let (text, stale, leased) = (heap.alloc_str("née")?, heap.alloc_str("")?, heap.alloc_str("")?);
    heap.free(stale)?;
    let _lease = heap.lease(leased)?;
    let before = heap.stats();
    for (source, start, end, error) in [
        (text, 0, 5, Error::OutOfBounds { index: 5, len: 4 }),
        (text, 3, 1, Error::OutOfBounds { index: 3, len: 1 }),
        (text, 0, 2, Error::NotCharBoundary { index: 2 }),
        (text, 2, 4, Error::NotCharBoundary { index: 2 }),
        (stale, 0, 0, Error::Stale),
        (leased, 0, 0, Error::Leased),
        (Handle::default(), 0, 0, Error::Foreign),
    ] {
        assert_eq!(heap.concat([(text, 0..1), (source, start..end)]), Err(error));
    }
    assert_eq!(heap.concat([(text, ..=usize::MAX)]), Err(Error::OutOfBounds { index: usize::MAX, len: 4 }));
    assert_eq!(heap.stats(), before);
    let middle = heap.concat([(text, (Bound::Excluded(0), Bound::Included(2)))])?;
    assert_eq!(&heap[middle], "é");

    let units = heap.alloc_slice_zeroed::<()>(usize::MAX)?;
    assert!(matches!(heap.concat([(units, ..); 2]), Err(Error::SizeOverflow { .. })));
    Ok(())
}

#[test]
fn a_panic_or_a_fickle_iterator_drops_the_finished_items() -> Result<(), Error> {
    let (mut heap, tokens) = (heap(64 << 10), Tokens::default());
    let source = heap.alloc_slice_with(4, |index| tokens.make([0, 1, 2, Token::PANICS_IN_CLONE][index]))?;
    assert!(panics(|| heap.concat([(source, 0..2), (source, 1..4)])));
    for ends in [[2, 2, 2, 3], [2, 2, 2, 1]] {
        let calls = Cell::new(0);
        assert!(panics(|| heap.concat((0..2).map(|_| (source, ..ends[calls.replace(calls.get() + 1)])))));
    }
    assert_eq!((tokens.alive(), heap.stats().live_objects), (4, 1));
    heap.verify()
}
