//! The census and the difference between two.

use std::collections::BTreeMap;

use snugheap::inspect::Tally;
use snugheap::{Group, Heap};

use crate::churn::{Churn, Expected};
use crate::heap;

fn tallies<K: Ord>(objects: &[Expected], key: impl Fn(&Expected) -> K) -> BTreeMap<K, Tally> {
    let mut tallies = BTreeMap::<K, Tally>::new();
    for object in objects {
        let tally = tallies.entry(key(object)).or_default();
        tally.objects += 1;
        tally.bytes += object.bytes;
    }
    tallies
}

#[test]
fn agrees_with_a_list_of_the_objects_and_with_stats() {
    let mut churn = Churn::new(heap(), 1);
    for _ in 0..50 {
        churn.run(100);
        let (census, stats) = (churn.heap.census(), churn.heap.stats());
        assert_eq!(BTreeMap::from_iter(census.types()), tallies(&churn.objects, |object| object.type_name));
        assert!(census.groups().eq(tallies(&churn.objects, |object| object.group)));
        assert_eq!(census.total(), Tally { objects: stats.live_objects, bytes: stats.live_bytes });
    }
}

#[test]
fn lists_the_largest_type_first_and_equal_ones_by_name() {
    let mut heap = heap();
    heap.alloc(1_u32).unwrap();
    heap.alloc(1_f32).unwrap();
    heap.set_group(Group(2));
    heap.alloc_str("a long name").unwrap();
    let table = [
        "   objects         bytes",
        "         3            19  in all",
        "         1            11  str",
        "         1             4  f32",
        "         1             4  u32",
        "         2             8  in group 0",
        "         1            11  in group 2",
    ];
    assert_eq!(heap.census().to_string(), table.join("\n"));
}

#[test]
fn a_difference_is_signed_and_leaves_out_what_did_not_change() {
    let mut heap = heap();
    heap.alloc(1_u8).unwrap();
    let (gone, log) = (heap.alloc(1_u64).unwrap(), heap.alloc_str("a").unwrap());
    let before = heap.census();
    heap.compact();
    assert!(heap.census().since(&before).is_empty());

    heap.free(gone).unwrap();
    heap.push_str(log, "bcd").unwrap();
    let table = [
        "   objects         bytes",
        "        -1            -5  in all",
        "        +0            +3  str",
        "        -1            -8  u64",
        "        -1            -5  in group 0",
    ];
    assert_eq!(heap.census().since(&before).to_string(), table.join("\n"));
}

#[test]
fn counts_a_cleared_object_for_as_long_as_its_lease_holds_it() {
    let mut heap = heap();
    let (_owner, lent) = (heap.alloc_shared(1_u8).unwrap(), heap.alloc(2_u64).unwrap());
    let lease = heap.lease(lent).unwrap();
    heap.clear();
    assert!(heap.census().types().eq([("u64", Tally { objects: 1, bytes: 8 })]));
    assert_eq!(heap.objects().count(), 0);
    drop(lease);
    heap.reclaim();
    assert!(heap.census().is_empty());
}

#[test]
fn works_on_a_full_heap() {
    let mut heap = Heap::new(64 << 10).unwrap();
    let objects = std::iter::from_fn(|| heap.alloc(0_u64).ok()).count();
    assert_eq!(heap.census().of::<u64>().objects, objects);
}
