//! Snapshots and restores that are refused, and change nothing.

use snugheap::{Error, Heap, Schema, Snapshot};

use crate::{heap, restore, snapshot_of};

#[test]
fn a_type_that_the_schema_lacks_is_named_and_the_old_snapshot_stays() {
    let mut heap = heap();
    let number = heap.alloc(1_u32).unwrap();
    let mut snapshot = snapshot_of(&mut heap, &Schema::new().copied::<u32>());
    heap[number] = 2;
    let text = heap.alloc(String::from("new")).unwrap();
    assert_eq!(heap.snapshot(&mut snapshot), Err(Error::NotInSchema { type_name: "alloc::string::String" }));
    restore(&mut heap, &snapshot);
    assert_eq!((heap[number], heap.get(text)), (1, None));
}

#[test]
fn a_lease_that_is_out_is_named_even_if_its_object_has_been_freed() {
    let (mut heap, leased) = (heap(), Err(Error::StillLeased { type_name: "u32" }));
    let number = heap.alloc(1_u32).unwrap();
    let mut snapshot = snapshot_of(&mut heap, &Schema::new().copied::<u32>());
    let lease = heap.lease(number).unwrap();
    for _ in 0..2 {
        assert_eq!([heap.snapshot(&mut snapshot), heap.restore(&snapshot)], [leased.clone(), leased.clone()]);
        heap.clear();
    }
    drop(lease);
    restore(&mut heap, &snapshot);
    assert_eq!(heap[number], 1);
}

#[test]
fn a_snapshot_of_another_heap_is_refused_until_it_is_taken_of_this_one() {
    let [mut first, mut second] = [(); 2].map(|()| Heap::builder().budget(1 << 20).id(1).build().unwrap());
    let schema = Schema::new().copied::<u32>();
    let (_, number) = (first.alloc(1_u32).unwrap(), second.alloc(2_u32).unwrap());
    let (mut snapshot, _) = (snapshot_of(&mut first, &schema), snapshot_of(&mut second, &schema));
    assert_eq!(second.restore(&Snapshot::new(&schema)), Err(Error::EmptySnapshot));
    assert_eq!(second.restore(&snapshot), Err(Error::ForeignSnapshot));
    second.snapshot(&mut snapshot).unwrap();
    second[number] = 3;
    restore(&mut second, &snapshot);
    assert_eq!(second[number], 2);
}
