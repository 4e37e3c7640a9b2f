//! Any bytes as a save, in JSON or in postcard. Whatever loads must verify, work, and save as it was loaded.

#![no_main]

#[allow(dead_code, reason = "the fuzzer makes no random calls")]
#[path = "../../tests/snapshot/world.rs"]
mod world;

use std::sync::LazyLock;

use snugheap::{Heap, Schema, Snapshot};

static SCHEMA: LazyLock<Schema> = LazyLock::new(world::schema);

fn load(input: &[u8], budget: usize) -> Option<Heap> {
    let builder = Heap::builder().budget(budget);
    let heap = match input.first() {
        Some(b'{') => builder.load(&SCHEMA, &mut serde_json::Deserializer::from_slice(input)).ok(),
        _ => builder.load(&SCHEMA, &mut postcard::Deserializer::from_bytes(input)).ok(),
    };
    heap.inspect(|heap| heap.verify().unwrap())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(mut heap) = load(input, 128 << 10) else { return };
    let (objects, mut snapshot) = (world::describe(&heap), Snapshot::new(&SCHEMA));
    let mut serializer = postcard::Serializer { output: postcard::ser_flavors::AllocVec::new() };
    heap.save(&SCHEMA, &mut serializer).unwrap();
    let save = postcard::ser_flavors::Flavor::finalize(serializer.output).unwrap();
    assert!(world::describe(&load(&save, 1 << 20).unwrap()) == objects);

    heap.snapshot(&mut snapshot).unwrap();
    for value in 0..70 {
        let _ = (heap.alloc(world::Wolf(value)), heap.alloc_slice(&vec![0_u8; value as usize]));
    }
    heap.collect(|_| {});
    heap.move_everything();
    heap.verify().unwrap();
    heap.clear();
    heap.restore(&snapshot).unwrap();
    heap.verify().unwrap();
    assert!(world::describe(&heap) == objects);
});
