//! Handles that pass through other formats, and objects that reports or stacks could lose.
//!
//! Keys in a `SecondaryMap` are tested in `src/heap/wear.rs`, which can age a row.

use snugheap::{AnyHandle, Heap};

use crate::support::*;

#[test]
fn bits_that_pass_through_a_float_give_the_same_handle_or_none() {
    // The first two million handles or so are exact, and the later ones are rounded.
    for (id, objects) in [(0, 1000), (2, 1000), (u32::MAX, 1000), (2, 2_200_000)] {
        let mut heap = Heap::builder().budget(256 * MIB).id(id).build().unwrap();
        let handles: Vec<AnyHandle> = (0..objects).map(|_| heap.alloc(0_u8).unwrap().into()).collect();
        for handle in handles {
            let rounded = AnyHandle::from_bits(handle.to_bits() as f64 as u64);
            assert!(rounded.is_none_or(|it| it == handle || !heap.contains(it)), "{handle:?}: {rounded:?}");
        }
    }
}

#[test]
fn reports_show_the_capacity_that_an_array_holds() {
    let mut heap = heap(64 * MIB);
    let array = heap.alloc_slice::<u8>(&[]).unwrap();
    heap.reserve(array, 30 * MIB).unwrap();
    let spare = heap.describe(array).unwrap().spare_bytes();
    assert!((30 * MIB..31 * MIB).contains(&spare), "{spare}");
    assert_eq!(heap.census().spare_bytes_of::<[u8]>(), spare);
}

#[test]
fn a_zeroed_value_is_made_in_place() {
    on_small_stack(|| {
        let mut heap = heap(8 * MIB);
        let rubbish = heap.alloc_slice_with(5 * MIB, |_| 1_u8).unwrap();
        heap.free(rubbish).unwrap();
        let grid = heap.alloc_zeroed::<[[u8; 2048]; 2048]>().unwrap();
        assert!(heap[grid].as_flattened().iter().all(|&byte| byte == 0));
    });
}
