//! Looks keys up in a [`Table`], and grows it.

use std::hash::{DefaultHasher, Hash, Hasher};

use snugheap::{Handle, Heap};

use crate::fault::Fault;
use crate::value::{Table, Value};

const EMPTY: (Value, Value) = (Value::Nil, Value::Nil);
const FIRST_CAPACITY: usize = 4;

pub fn new(heap: &mut Heap) -> Result<Handle<Table>, Fault> {
    let slots = heap.alloc_slice(&[EMPTY; FIRST_CAPACITY])?;
    Ok(heap.alloc(Table { slots, len: 0 })?)
}

pub fn get(heap: &Heap, table: Handle<Table>, key: Value) -> Result<Option<Value>, Fault> {
    let slots = &heap[heap[table].slots];
    let (found, value) = slots[position(heap, slots, key)?];
    Ok((found != Value::Nil).then_some(value))
}

pub fn set(heap: &mut Heap, table: Handle<Table>, key: Value, value: Value) -> Result<(), Fault> {
    if get(heap, table, key)?.is_none() {
        let Table { slots, len } = heap[table];
        if len >= heap[slots].len() * 3 / 4 {
            heap[table].slots = doubled(heap, slots)?;
        }
        heap[table].len += 1;
    }
    put(heap, heap[table].slots, (key, value))
}

/// The old slots are left to the collector.
fn doubled(heap: &mut Heap, old: Handle<[(Value, Value)]>) -> Result<Handle<[(Value, Value)]>, Fault> {
    let capacity = heap[old].len();
    let new = heap.alloc_slice_with(capacity * 2, |_| EMPTY)?;
    for index in 0..capacity {
        if heap[old][index] != EMPTY {
            put(heap, new, heap[old][index])?;
        }
    }
    Ok(new)
}

fn put(heap: &mut Heap, slots: Handle<[(Value, Value)]>, entry: (Value, Value)) -> Result<(), Fault> {
    let index = position(heap, &heap[slots], entry.0)?;
    heap[slots][index] = entry;
    Ok(())
}

/// The slot that holds `key`, or else the empty one where it belongs.
fn position(heap: &Heap, slots: &[(Value, Value)], key: Value) -> Result<usize, Fault> {
    let mut hasher = DefaultHasher::new();
    match key {
        Value::Number(number) => number.hash(&mut hasher),
        Value::Text(text) => heap[text].hash(&mut hasher),
        _ => return Err(Fault::script("a table's key must be a number or a text")),
    }
    let mut index = hasher.finish() as usize % slots.len();
    while slots[index] != EMPTY && !slots[index].0.equals(key, heap) {
        index = (index + 1) % slots.len();
    }
    Ok(index)
}
