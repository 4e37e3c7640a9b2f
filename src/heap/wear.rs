//! Tests of table entries whose generations run out, which takes too long to reach from outside.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use super::Heap;
use crate::error::Error;
use crate::reference::{AnyHandle, Handle};

/// Each id starts its generations elsewhere, so each wraps round zero at another age.
const IDS: [u32; 4] = [0, 1, 7, u32::MAX];
/// An array in a pool, whose free entry stays paired with its slot, and one in the region.
const LENS: [usize; 2] = [8, 1000];

fn number(handle: Handle<[u8]>) -> u32 {
    AnyHandle::from(handle).index()
}

/// A heap whose next array of `len` gets an entry with so many `lives` left, and that entry's first handle.
fn worn(id: u32, len: usize, lives: u32) -> (Heap, Handle<[u8]>) {
    let mut heap = Heap::builder().budget(64 << 10).id(id).build().unwrap();
    let first = heap.alloc_slice_zeroed(len).unwrap();
    heap.free(first).unwrap();
    let index = heap.store.table.index(number(first)).unwrap();
    heap.store.table.wear_out(index, lives);
    (heap, first)
}

fn fill(heap: &mut Heap) -> Vec<Handle<[u8]>> {
    core::iter::from_fn(|| heap.alloc_slice_zeroed(8).ok()).collect()
}

#[test]
fn an_entry_retires_however_its_last_object_goes() {
    type Release = fn(&mut Heap, Handle<[u8]>);
    let ways: [Release; 5] = [
        |heap, array| heap.free(array).unwrap(),
        |heap, _| heap.clear(),
        |heap, array| _ = (heap.manage(array), heap.collect(|_| {})),
        |heap, array| _ = (heap.share(array).map(drop), heap.reclaim()),
        |heap, array| _ = (heap.lease(array).map(|_lease| heap.clear()), heap.reclaim()),
    ];
    for (release, id) in ways.into_iter().flat_map(|way| IDS.map(|id| (way, id))) {
        for len in LENS {
            let (mut heap, first) = worn(id, len, 5);
            let mut seen = BTreeSet::from([first]);
            for _ in 0..if cfg!(miri) { 10 } else { 1000 } {
                let array = heap.alloc_slice_zeroed(len).unwrap();
                assert!(seen.insert(array) && heap.try_get(first) == Err(Error::Stale));
                release(&mut heap, array);
            }
            assert_eq!(seen.iter().filter(|&&array| number(array) == number(first)).count(), 1 + 5);
            assert!(seen.iter().all(|&array| heap.try_get(array) == Err(Error::Stale)));
            heap.compact();
            heap.verify().unwrap();
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn trimming_a_page_with_a_worn_entry_revives_no_handle_and_costs_no_room() {
    let room = fill(&mut Heap::new(64 << 10).unwrap()).len();
    for (id, lives) in IDS.into_iter().flat_map(|id| [1, 2, 3].map(|lives| (id, lives))) {
        for len in LENS {
            let (mut heap, first) = worn(id, len, lives);
            let last = heap.alloc_slice_zeroed(len).unwrap();
            assert_eq!(number(last), number(first));
            let mut seen = BTreeSet::from([first, last]);
            for _ in 0..5 {
                heap.clear();
                heap.compact();
                assert!(seen.iter().all(|&array| heap.try_get(array) == Err(Error::Stale)));
                let arrays = fill(&mut heap);
                assert_eq!(arrays.len(), room);
                assert!(arrays.into_iter().all(|array| seen.insert(array)));
                heap.verify().unwrap();
            }
        }
    }
}

#[test]
fn a_retired_entry_leaves_its_live_neighbours_alone() {
    for len in LENS {
        let (mut heap, first) = worn(7, len, 1);
        let [last, neighbour] = [1, 2].map(|byte| heap.alloc_slice_with(len, |_| byte).unwrap());
        heap.free(last).unwrap();
        heap.compact();
        assert!(fill(&mut heap).into_iter().all(|array| number(array) != number(first)));
        assert!(heap[neighbour].iter().all(|&byte| byte == 2_u8));
        heap.verify().unwrap();
    }
}
