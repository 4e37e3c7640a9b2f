//! Saves across versions, platforms and changes to the program's types.

use serde::{Deserialize, Serialize};
use snugheap::{AnyHandle, Error, Handle, Heap, Link, Object, SaveError, Schema, ShortHandle, Weak};

use crate::world::{Ledger, Names, Npc, Wolf, describe, play, schema};
use crate::{from_json, from_postcard, heap, to_json, to_postcard};

/// Written by a 64-bit build, in version 1 of the format. Never write them again: add files for a new version.
pub const KEPT_JSON: &str = include_str!("kept/v1.json");
pub const KEPT_POSTCARD: &[u8] = include_bytes!("kept/v1.postcard");
/// What that heap held, and then the handles that it gave to new objects.
const KEPT_OBJECTS: &str = include_str!("kept/v1.txt");

fn describe_with_future(heap: &mut Heap) -> String {
    let mut text = describe(heap);
    for value in 0..70 {
        let (wolf, bytes) = (heap.alloc(Wolf(value)).unwrap(), heap.alloc_slice(&[0_u8; 90]).unwrap());
        text += &format!("{wolf:?} {bytes:?}\n");
    }
    text
}

/// Also run on a 32-bit target, where `Ledger`, `Npc`, `[usize]` and `Names` have other sizes.
#[test]
fn the_kept_saves_load_with_their_handles_order_and_future() {
    let loaded = [
        from_json(KEPT_JSON, &schema(), 1 << 20).unwrap(),
        from_postcard(KEPT_POSTCARD, &schema(), 1 << 20).unwrap(),
    ];
    for mut heap in loaded {
        for (_, names) in heap.iter::<Names>() {
            assert!(names.iter().all(|(name, bag)| names.find(&heap[name.0], &heap).unwrap().1 == bag));
        }
        assert!(heap.iter::<Npc>().filter_map(|(_, npc)| npc.bag.as_ref()).all(|bag| bag.owners() > 0));
        assert!(describe_with_future(&mut heap).lines().eq(KEPT_OBJECTS.lines()));
        play(&mut heap, 1, 1000);
        heap.verify().unwrap();
    }
}

#[test]
fn every_kind_of_reference_is_its_handles_bits() {
    let handle = heap().alloc(1_u8).unwrap();
    let (any, short) = (AnyHandle::from(handle), ShortHandle::from(handle));
    let all = (handle, any, Link::from(handle), Weak::from(handle), short, Handle::<u8>::default());
    let (json, bits) = (serde_json::to_string(&all).unwrap(), any.to_bits());
    assert!(json.starts_with(&format!("[{bits},{bits},{bits},{bits},{},", short.to_bits())));
    assert_eq!(all, serde_json::from_str(&json).unwrap());
    assert!(serde_json::from_str::<Handle<u8>>("2").unwrap_err().to_string().contains("a handle"));
}

#[test]
fn a_type_may_grow_or_shrink_and_change_its_name() {
    #[derive(Object, Serialize, Deserialize)]
    struct Small {
        health: u32,
    }

    #[derive(Object, Serialize, Deserialize)]
    struct Large {
        health: u32,
        #[serde(default)]
        history: [[u64; 20]; 2],
    }

    let small = Schema::new().saved::<Small>("unit").saved::<[Small]>("units").saved::<Small>("soldier");
    let large = Schema::new().saved::<Large>("soldier").saved::<[Large]>("units").saved::<Large>("unit");
    let mut heap = heap();
    let units: Vec<AnyHandle> = (0..100).map(|health| heap.alloc(Small { health }).unwrap().into()).collect();
    let arrays = [1, 3, 20, 21].map(|len| heap.alloc_slice_with(len, |_| Small { health: 5 }).unwrap());
    heap.free(arrays[2]).unwrap();

    let mut grown = from_json(&to_json(&mut heap, &small), &large, 1 << 20).unwrap();
    assert!(
        grown
            .iter::<Large>()
            .map(|(handle, unit)| (handle.into(), unit.health))
            .eq(units.iter().copied().zip(0..))
    );
    assert!(grown.iter::<[Large]>().map(|(_, array)| array.len()).eq([1, 3, 21]));
    let shrunk = from_json(&to_json(&mut grown, &large), &small, 1 << 20).unwrap();
    assert!(
        shrunk
            .iter::<Small>()
            .map(|(handle, unit)| (handle.into(), unit.health))
            .eq(units.into_iter().zip(0..))
    );
}

#[test]
fn only_types_that_have_objects_need_a_name() {
    let mut heap = heap();
    let (passing, host) = (heap.alloc(1_i8).unwrap(), heap.alloc(1_i16).unwrap());
    let wolf = heap.replace(host, Wolf(3)).unwrap();
    let refusal = heap.save(&schema(), serde_json::value::Serializer).unwrap_err();
    assert!(matches!(refusal, SaveError::Heap(Error::NotInSchema { type_name: "i8" })));
    heap.free(passing).unwrap();
    let mut loaded = from_json(&to_json(&mut heap, &schema()), &schema(), 1 << 20).unwrap();
    let again = from_json(&to_json(&mut loaded, &schema()), &schema(), 1 << 20).unwrap();
    assert_eq!((again[wolf].0, again.get(passing)), (3, None));
}

#[test]
fn a_save_loads_in_the_budget_that_it_filled_and_not_in_half() {
    let mut heap = Heap::new(128 << 10).unwrap();
    while heap.alloc(Ledger([[1; 20]; 2])).is_ok() {}
    while heap.alloc(1_u64).is_ok() {}
    let save = to_postcard(&mut heap, &schema());
    assert!(describe(&from_postcard(&save, &schema(), 128 << 10).unwrap()) == describe(&heap));
    assert!(matches!(from_postcard(&save, &schema(), 64 << 10), Err(SaveError::Heap(Error::Full { .. }))));
}

#[test]
fn a_save_survives_a_tree_of_values_with_sorted_keys() {
    let mut heap = heap();
    play(&mut heap, 2, 200);
    let value = heap.save(&schema(), serde_json::value::Serializer).unwrap();
    assert!(describe(&Heap::builder().budget(4 << 20).load(&schema(), value).unwrap()) == describe(&heap));
}
