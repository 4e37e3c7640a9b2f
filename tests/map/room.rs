//! A map's capacity, and its order in any budget.

use snugheap::{Error, Faults};

use crate::{fill, heap};

#[test]
fn the_order_is_that_of_insertion_with_the_last_entry_filling_each_gap() -> Result<(), Error> {
    let mut heap = heap(64 << 10);
    let map = heap.alloc_map()?;
    for key in "snugheap".chars() {
        heap.map_insert(map, key, ())?;
    }
    heap.map_remove(map, &'n')?;
    heap.map_insert(map, 's', ())?;
    heap.map_reserve(map, 500)?;
    heap.map_retain(map, |_, &key, ()| key != 'g')?;
    heap.map_shrink_to_fit(map)?;
    assert_eq!(heap[map].iter().map(|(key, ())| key).collect::<String>(), "spuahe");
    Ok(())
}

#[test]
#[cfg_attr(miri, ignore = "slow")]
fn one_map_can_grow_to_nearly_all_of_the_heap_in_few_steps() -> Result<(), Error> {
    let mut heap = heap(1 << 20);
    let (map, mut growths) = (heap.alloc_map::<u64, u64>()?, 0);
    let refusal = (0..).find_map(|key| {
        growths += usize::from(heap[map].len() == heap[map].capacity());
        heap.map_insert(map, key, key).err()
    });
    let len = heap[map].len();
    assert_eq!(refusal.unwrap().into_inner().0, len as u64);
    assert!(len * 36 > (1 << 20) * 97 / 100 && growths < 25, "{len} entries after {growths} growths");
    assert!((0..len as u64).all(|key| heap[map].get(&key) == Some(&key)));
    heap.verify()
}

#[test]
fn reserved_room_and_shrinking_work_on_a_full_heap() -> Result<(), Error> {
    let mut heap = heap(64 << 10);
    let map = heap.alloc_map::<u32, u32>()?;
    heap.map_reserve(map, 300)?;
    fill(&mut heap);
    for key in 0..300 {
        heap.map_insert(map, key, key)?;
    }
    let entries = &mut heap[map];
    let refused = (300..).find_map(|key| entries.insert_within_capacity(key, key).err());
    assert_eq!(refused, Some((entries.capacity() as u32, entries.len() as u32)));
    assert_eq!(entries.insert_within_capacity(299, 0), Ok(Some(299)));
    heap.map_retain(map, |_, &key, _| key < 10)?;
    let available = heap.stats().available;
    heap.map_shrink_to_fit(map)?;
    assert!(heap[map].capacity() == 10 && heap.stats().available > available + 3000);
    assert!((0..10).all(|key| heap[map].get(&key) == Some(&key)));
    heap.verify()
}

#[test]
fn a_request_that_fails_changes_nothing() -> Result<(), Error> {
    let mut heap = heap(64 << 10);
    let map = heap.alloc_map::<u32, u32>()?;
    let before = heap.stats();
    assert!(matches!(heap.map_reserve(map, usize::MAX), Err(Error::SizeOverflow { .. })));
    assert!(matches!(heap.map_reserve(map, 1 << 20), Err(Error::Full { .. })));
    heap.inject_faults(Faults::nth(1));
    assert!(matches!(heap.map_insert(map, 1, 2).unwrap_err().error(), Error::Injected { .. }));
    assert_eq!((heap.stats().available, heap[map].len()), (before.available, 0));
    assert_eq!(heap.map_insert(map, 1, 2), Ok(None));
    Ok(())
}
