//! Counted objects in snapshots and saves.

use std::collections::BTreeSet;

use snugheap::{Error, Heap, SaveError, Schema, Snapshot, Strong};

use crate::{from_json, heap, restore, snapshot_of, to_json};

type Holder = Option<Strong<u32>>;

fn schema() -> Schema {
    Schema::new().copied::<u32>().cloned::<Holder>().saved::<u32>("number").saved::<Holder>("holder")
}

#[test]
fn a_snapshot_is_not_an_owner() {
    let mut heap = heap();
    let owner = heap.alloc_shared(7_u32).unwrap();
    let (number, holder) = (owner.handle(), heap.alloc(Some(owner)).unwrap());
    let snapshot = snapshot_of(&mut heap, &schema());
    assert_eq!(heap[holder].as_ref().unwrap().owners(), 1);
    heap.free(holder).unwrap();
    assert_eq!(heap.reclaim(), 1);

    restore(&mut heap, &snapshot);
    assert_eq!((heap.reclaim(), heap[number], heap[holder].as_ref().unwrap().owners()), (0, 7, 1));
    heap[holder] = None;
    assert_eq!(heap.reclaim(), 1);
}

#[test]
fn an_object_that_waits_to_be_reclaimed_waits_in_the_copy_too() {
    let mut heap = heap();
    let number = heap.alloc_shared(7_u32).unwrap().handle();
    let snapshot = snapshot_of(&mut heap, &schema());
    let mut loaded = from_json(&to_json(&mut heap, &schema()), &schema(), 1 << 20).unwrap();
    assert_eq!(heap.reclaim(), 1);
    restore(&mut heap, &snapshot);
    assert_eq!([heap[number], loaded[number]], [7, 7]);
    assert_eq!([heap.reclaim(), loaded.reclaim()], [1, 1]);
}

#[test]
fn an_outside_owner_keeps_its_object_through_a_restore_even_after_clear() {
    let mut heap = heap();
    let owner = heap.alloc_shared(7_u32).unwrap();
    heap.alloc(Some(owner.clone())).unwrap();
    let snapshot = snapshot_of(&mut heap, &schema());
    heap.clear();
    restore(&mut heap, &snapshot);
    assert_eq!((heap.reclaim(), heap[&owner], owner.owners()), (0, 7, 2));
}

#[test]
fn an_outside_owner_of_a_younger_object_is_refused_and_nothing_changes() {
    let mut heap = heap();
    let old = heap.alloc(1_u32).unwrap();
    let snapshot = snapshot_of(&mut heap, &schema());
    for is_new in [true, false] {
        let owner = if is_new { heap.alloc_shared(7_u32).unwrap() } else { heap.share(old).unwrap() };
        let holder = heap.alloc(Some(owner.clone())).unwrap();
        assert_eq!(heap.restore(&snapshot), Err(Error::StillOwned { type_name: "u32" }));
        heap.verify().unwrap();
        assert_eq!(heap[holder].as_ref().unwrap().owners(), 2);
        drop(owner);
        restore(&mut heap, &snapshot);
        assert_eq!((heap.reclaim(), heap.stats().live_objects, heap[old]), (0, 1, 1));
    }
}

#[test]
fn an_owner_of_another_heap_stays_an_owner() {
    let (mut heap, mut other) = (heap(), heap());
    let _same_slot = heap.alloc_shared(1_u32).unwrap();
    let foreign = other.alloc_shared(7_u32).unwrap();
    let holder = heap.alloc(Some(foreign.clone())).unwrap();
    let snapshot = snapshot_of(&mut heap, &schema());
    heap[holder] = None;
    restore(&mut heap, &snapshot);
    drop(snapshot);
    assert_eq!(foreign.owners(), 2);
}

#[test]
fn an_owner_in_a_set_is_refused_and_not_kept() {
    type Set = BTreeSet<Strong<u32>>;
    let (mut heap, schema) = (heap(), schema().cloned::<Set>().saved::<Set>("set"));
    let owner = heap.alloc_shared(7_u32).unwrap();
    heap.alloc(Set::from([owner.clone()])).unwrap();
    let (hidden, mut snapshot) =
        (Error::HiddenOwner { type_name: std::any::type_name::<Set>() }, Snapshot::new(&schema));
    assert_eq!(heap.snapshot(&mut snapshot), Err(hidden.clone()));
    assert_eq!(owner.owners(), 2);
    let saved = heap.save(&schema, serde_json::value::Serializer);
    assert!(matches!(saved, Err(SaveError::Heap(error)) if error == hidden));
}

#[test]
fn outside_owners_are_made_again_after_a_load() {
    let mut heap = heap();
    let owners = [1_u32, 2].map(|value| heap.alloc_shared(value).unwrap());
    heap.alloc(Some(owners[1].clone())).unwrap();
    let mut loaded = from_json(&to_json(&mut heap, &schema()), &schema(), 1 << 20).unwrap();
    let unbound: [Strong<u32>; 2] = serde_json::from_str(&serde_json::to_string(&owners).unwrap()).unwrap();
    assert_eq!((loaded.reclaim(), unbound[0].clone().owners(), loaded[&unbound[0]]), (0, 0, 1));
    let owners = unbound.map(|unbound| loaded.share(&unbound).unwrap());
    assert_eq!(owners.each_ref().map(Strong::owners), [1, 2]);
    drop(owners);
    assert_eq!(loaded.reclaim(), 1);
}

#[test]
fn owners_may_be_dropped_on_another_thread_during_a_restore() {
    for _ in 0..if cfg!(miri) { 2 } else { 200 } {
        let mut heap = heap();
        let owners: Vec<_> = (0..200_u32).map(|value| heap.alloc_shared(value).unwrap()).collect();
        let holders: Vec<_> = owners.iter().map(|owner| heap.alloc(Some(owner.clone())).unwrap()).collect();
        let snapshot = snapshot_of(&mut heap, &schema());
        holders.iter().for_each(|&holder| heap[holder] = None);
        std::thread::scope(|scope| {
            scope.spawn(|| drop(owners));
            heap.restore(&snapshot).unwrap();
        });
        assert_eq!(heap.reclaim(), 0);
        assert!(holders.iter().all(|&holder| heap[holder].as_ref().unwrap().owners() == 1));
    }
}

#[test]
fn counts_without_owners_do_not_lie_in_the_way_of_a_full_snapshot() -> Result<(), Error> {
    let mut heap = Heap::new(64 << 10)?;
    let number = heap.alloc(7_u32)?;
    let (uncounted, owner) = (snapshot_of(&mut heap, &schema()), heap.share(number)?);
    while heap.alloc(0_u32).is_ok() {}
    let full = snapshot_of(&mut heap, &schema());
    drop(owner);

    // This time the number's count comes after many others.
    restore(&mut heap, &uncounted);
    let others: Result<Vec<_>, _> = (0..1000).map(|_| heap.alloc_shared::<Holder>(None)).collect();
    drop((others?, heap.share(number)?));
    restore(&mut heap, &full);
    assert_eq!(heap[number], 7);
    Ok(())
}
