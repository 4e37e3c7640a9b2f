//! Saves that are cut short or edited. Loading verifies each heap that it gets.

use fastrand::Rng;
use serde_json::{Value, json};
use snugheap::{Error, SaveError, Schema};

use crate::saves::{KEPT_JSON, KEPT_POSTCARD};
use crate::world::{describe, schema};
use crate::{from_json, from_postcard, heap, to_json, to_postcard};

const BUDGET: usize = 1 << 20;

#[test]
fn a_save_that_is_cut_short_is_refused() {
    let schema = schema();
    for len in (0..KEPT_POSTCARD.len()).step_by(7) {
        assert!(from_postcard(&KEPT_POSTCARD[..len], &schema, BUDGET).is_err());
    }
    for len in (0..KEPT_JSON.trim_end().len()).step_by(97) {
        let error = from_json(&KEPT_JSON[..len], &schema, BUDGET).unwrap_err().to_string();
        // A number that has lost its last digits may be refused before the end is met.
        assert!(error.contains("EOF") || KEPT_JSON.as_bytes()[len].is_ascii_digit(), "{len}: {error}");
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let mut heap = heap();
    let scores = heap.alloc_map::<u32, u32>().unwrap();
    (0..2).for_each(|key| _ = heap.map_insert(scores, key, 0).unwrap());
    let save: Value = serde_json::from_str(&to_json(&mut heap, &schema())).unwrap();
    let edits = [
        ("/format", json!(2), "format version 2"),
        ("/heap/types/0/name", json!("dragon"), "\"dragon\", which the schema lacks"),
        ("/heap/types/0/rows/0/number", json!(99), "each row is in the table"),
        ("/heap/types/0/rows/0/objects/0/1", json!(2), "generation has been given out"),
        ("/heap/types/0/rows/0/notes", json!([[0, {"capacity": 1_u64 << 60}]]), "heap is full"),
        ("/heap/free_rows/0", json!(2), "is there once"),
        ("/heap/released/0", json!([0]), "a released slot is counted"),
        ("/objects", json!([]), "one value for each object"),
        ("/objects/0", json!("text"), "type named \"scores\": invalid type"),
        ("/objects/0/1/0", json!(0), "a map's keys differ"),
    ];
    for (pointer, value, cause) in edits {
        let mut edited = save.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        let error = from_json(&edited.to_string(), &schema(), BUDGET).unwrap_err().to_string();
        assert!(error.contains(cause), "{pointer}: {error}");
    }
}

#[test]
fn an_endless_array_of_empty_items_is_refused() {
    let (mut heap, schema) = (heap(), Schema::new().saved::<[()]>("units"));
    heap.alloc_slice(&[(); 3]).unwrap();
    let mut save = to_postcard(&mut heap, &schema);
    assert_eq!(save.pop(), Some(3));
    save.extend([0xFF, 0xFF, 0xFF, 0xFF, 0x07]);
    assert!(matches!(from_postcard(&save, &schema, BUDGET), Err(SaveError::Heap(Error::Full { .. }))));
}

#[test]
fn an_edited_outline_gives_an_error_or_a_heap_that_works() {
    fn numbers<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| numbers(item, found)),
            Value::Object(fields) => fields.values_mut().for_each(|field| numbers(field, found)),
            _ => found.push(value),
        }
    }

    let (save, schema) = (serde_json::from_str::<Value>(KEPT_JSON).unwrap(), schema());
    let (mut rng, mut loaded) = (Rng::with_seed(1), 0);
    let rounds = if cfg!(miri) { 5 } else { 2000 };
    for _ in 0..rounds {
        let (mut edited, mut leaves) = (save.clone(), Vec::new());
        numbers(&mut edited["heap"], &mut leaves);
        let [at, other] = [(); 2].map(|()| rng.usize(..leaves.len()));
        *leaves[at] = match (rng.u8(..4), leaves[at].as_u64()) {
            (0, Some(number)) => json!(number ^ 1 << rng.u8(..8)),
            (1, _) => json!(rng.u8(..70)),
            (2, _) => [Value::Null, json!(true), json!(false), json!("hollow")][rng.usize(..4)].clone(),
            _ => leaves[other].clone(),
        };
        if let Ok(mut heap) = from_json(&edited.to_string(), &schema, BUDGET) {
            loaded += 1;
            describe(&heap);
            heap.move_everything();
            heap.clear();
            heap.verify().unwrap();
        }
    }
    assert!(cfg!(miri) || (rounds / 20..rounds / 2).contains(&loaded), "{loaded}");
}
