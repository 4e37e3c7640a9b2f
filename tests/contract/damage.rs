//! `verify` notices stray writes, such as those of C code that was handed an array.

#![cfg(not(any(miri, feature = "asan")))]

use std::ops::Range;

use snugheap::inspect::{Span, SpanKind};
use snugheap::{Error, Handle, Heap, Strong};

use crate::support::*;

/// A heap with every kind of block, in a buffer whose address is known.
struct Victim {
    heap: Heap,
    base: usize,
    small: Vec<Handle<Stamped>>,
    arrays: Vec<Handle<[u8]>>,
    _owner: Strong<u8>,
}

impl Victim {
    fn new() -> Self {
        let buffer = odd_buffer(MIB);
        let skipped = buffer.as_ptr().align_offset(4096);
        let base = buffer.as_mut_ptr().expose_provenance() + skipped;
        let mut heap = Heap::builder().buffer(&mut buffer[skipped..]).build().unwrap();
        let (small, _owner) = (half_freed(&mut heap, 1000), heap.alloc_shared(1).unwrap());
        let arrays = (0..12).map(|_| patterned(&mut heap, 5000).unwrap()).collect();
        let arrays = thin(&mut heap, arrays, |position| position % 3 != 1);
        Self { heap, base, small, arrays, _owner }
    }

    fn spans(&self) -> impl Iterator<Item = (Span, Range<usize>)> {
        let spans = self.heap.map().spans.into_iter();
        spans.map(|span| (span, self.base + span.offset..self.base + span.offset + span.bytes))
    }

    /// Whether `verify` fails while these bytes are changed. They are put back afterwards.
    fn notices(&self, addresses: Range<usize>, change: impl Fn(u8) -> u8) -> bool {
        let bytes = addresses.map(std::ptr::with_exposed_provenance_mut::<u8>);
        // SAFETY: the bytes lie in the buffer, and only `verify` sees them changed.
        let outcome = unsafe {
            let saved: Vec<_> = bytes.map(|byte| (byte, byte.read_volatile())).collect();
            saved.iter().for_each(|&(byte, value)| byte.write_volatile(change(value)));
            let outcome = self.heap.verify();
            saved.iter().for_each(|&(byte, value)| byte.write_volatile(value));
            outcome
        };
        self.heap.verify().unwrap();
        matches!(outcome, Err(Error::Corrupt { .. }))
    }
}

#[test]
fn a_write_just_outside_an_array_is_noticed_and_one_inside_is_not() {
    let victim = Victim::new();
    for &array in &victim.arrays[..victim.arrays.len() - 1] {
        let start = address(&victim.heap, array);
        for byte in [0x00, 0x41, 0xFF] {
            assert!(victim.notices(start + 5000..start + 5032, |_| byte), "after, {byte}");
            assert!(victim.notices(start - 8..start, |_| byte), "before, {byte}");
            assert!(!victim.notices(start..start + 5000, |_| byte));
        }
    }
}

#[test]
fn wiped_generations_are_noticed() {
    let victim = Victim::new();
    for (_, pool) in victim.spans().filter(|(span, _)| span.kind == SpanKind::Pool { slot_bytes: 64 }) {
        let slots = victim.small.iter().map(|&object| address(&victim.heap, object));
        let first = slots.filter(|slot| pool.contains(slot)).min().unwrap();
        assert!(victim.notices(pool.start + 64..first, |_| 0));
    }
}

#[test]
fn a_wiped_block_of_any_kind_is_noticed() {
    let victim = Victim::new();
    let mut kinds = std::collections::HashSet::new();
    for (span, addresses) in victim.spans().skip(1) {
        if !matches!(span.kind, SpanKind::Unused) {
            kinds.insert(std::mem::discriminant(&span.kind));
            for byte in [0x00, 0xFF] {
                assert!(victim.notices(addresses.clone(), |_| byte), "{span:?}, {byte}");
            }
        }
    }
    assert_eq!(kinds.len(), 6);
}
