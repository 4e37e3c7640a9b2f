//! Tests of rows whose generations run out, which takes too long to reach from outside.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use super::Heap;
use crate::error::Error;
use crate::reference::{AnyHandle, Handle};

/// Each id starts its generations elsewhere, so each wraps round zero at another age.
const IDS: [u32; 4] = [0, 1, 7, u32::MAX];
/// An array in a pool, and one in a body.
const LENS: [usize; 2] = [8, 1000];

fn row(handle: Handle<[u8]>) -> u32 {
    AnyHandle::from(handle).slot().row().number()
}

/// A heap whose next array of `len` gets a row with so many `lives` left, and that row's first handle.
fn worn(id: u32, len: usize, lives: u32) -> (Heap, Handle<[u8]>) {
    let mut heap = Heap::builder().budget(64 << 10).id(id).build().unwrap();
    let first = heap.alloc_slice_zeroed(len).unwrap();
    heap.free(first).unwrap();
    heap.store.wear_out(AnyHandle::from(first).slot().row(), lives);
    (heap, first)
}

fn fill(heap: &mut Heap) -> Vec<Handle<[u8]>> {
    core::iter::from_fn(|| heap.alloc_slice_zeroed(8).ok()).collect()
}

#[test]
fn a_row_retires_however_its_last_object_goes() {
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
            assert!(seen.iter().filter(|&&array| row(array) == row(first)).count() <= 1 + 5);
            assert!(seen.iter().all(|&array| heap.try_get(array) == Err(Error::Stale)));
            heap.compact();
            heap.verify().unwrap();
        }
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn trimming_a_page_with_a_worn_row_revives_no_handle_and_costs_little_room() {
    let room = fill(&mut Heap::new(64 << 10).unwrap()).len();
    for (id, lives) in IDS.into_iter().flat_map(|id| [1, 2, 3].map(|lives| (id, lives))) {
        for len in LENS {
            let (mut heap, first) = worn(id, len, lives);
            let last = heap.alloc_slice_zeroed(len).unwrap();
            assert_eq!(row(last), row(first));
            let mut seen = BTreeSet::from([first, last]);
            for _ in 0..5 {
                heap.clear();
                heap.compact();
                assert!(seen.iter().all(|&array| heap.try_get(array) == Err(Error::Stale)));
                let arrays = fill(&mut heap);
                assert!(arrays.len() * 100 >= room * 95);
                assert!(arrays.into_iter().all(|array| seen.insert(array)));
                heap.verify().unwrap();
            }
        }
    }
}

#[test]
fn a_retired_row_leaves_its_live_neighbours_alone() {
    for len in LENS {
        let (mut heap, first) = worn(7, len, 2);
        let [neighbour, last] = [2, 1].map(|byte| heap.alloc_slice_with(len, |_| byte).unwrap());
        heap.free(last).unwrap();
        heap.compact();
        assert!(fill(&mut heap).into_iter().all(|array| row(array) != row(first)));
        assert!(heap[neighbour].iter().all(|&byte| byte == 2_u8));
        heap.verify().unwrap();
    }
}

#[test]
fn a_secondary_map_takes_the_last_key_of_a_slot_for_newer_than_the_first() {
    for id in IDS {
        let (mut heap, first) = worn(id, 8, 1);
        let last = heap.alloc_slice_zeroed(8).unwrap();
        assert_eq!(AnyHandle::from(last).slot(), AnyHandle::from(first).slot());
        let mut names = slotmap::SecondaryMap::new();
        names.insert(first, "stale");
        names.insert(last, "live");
        assert_eq!((names.get(first), names.get(last)), (None, Some(&"live")));
    }
}
