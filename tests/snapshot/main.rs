//! Snapshots and saves, through the public interface.

mod copying;
mod hostile;
mod owners;
mod refusals;
mod saves;
mod twins;
mod world;

use snugheap::{Heap, SaveError, Schema, Snapshot};

fn heap() -> Heap {
    Heap::new(4 << 20).unwrap()
}

fn snapshot_of(heap: &mut Heap, schema: &Schema) -> Snapshot {
    let mut snapshot = Snapshot::new(schema);
    heap.snapshot(&mut snapshot).unwrap();
    snapshot
}

fn restore(heap: &mut Heap, snapshot: &Snapshot) {
    heap.restore(snapshot).unwrap();
    heap.verify().unwrap();
}

fn to_json(heap: &mut Heap, schema: &Schema) -> String {
    let mut bytes = Vec::new();
    heap.save(schema, &mut serde_json::Serializer::new(&mut bytes)).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn from_json(json: &str, schema: &Schema, budget: usize) -> Result<Heap, SaveError<serde_json::Error>> {
    let heap = Heap::builder().budget(budget).load(schema, &mut serde_json::Deserializer::from_str(json))?;
    heap.verify().unwrap();
    Ok(heap)
}

fn to_postcard(heap: &mut Heap, schema: &Schema) -> Vec<u8> {
    let mut serializer = postcard::Serializer { output: postcard::ser_flavors::AllocVec::new() };
    heap.save(schema, &mut serializer).unwrap();
    postcard::ser_flavors::Flavor::finalize(serializer.output).unwrap()
}

fn from_postcard(bytes: &[u8], schema: &Schema, budget: usize) -> Result<Heap, SaveError<postcard::Error>> {
    let heap = Heap::builder().budget(budget).load(schema, &mut postcard::Deserializer::from_bytes(bytes))?;
    heap.verify().unwrap();
    Ok(heap)
}
