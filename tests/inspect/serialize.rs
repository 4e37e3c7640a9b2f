//! The reports as JSON.

use serde_json::{json, to_string, to_value};
use snugheap::Group;

use crate::heap;

#[test]
fn stats_are_plain_numbers() {
    let mut heap = heap();
    heap.alloc_str("snug").unwrap();
    let stats = to_value(heap.stats()).unwrap();
    assert_eq!((&stats["budget"], &stats["live_bytes"]), (&json!(4 << 20), &json!(4)));
}

#[test]
fn a_census_and_a_difference_keep_their_order() {
    let mut heap = heap();
    heap.set_group(Group(3));
    heap.alloc(1_i8).unwrap();
    heap.alloc(1_u32).unwrap();
    let census = heap.census();
    let expected = concat!(
        r#"{"total":{"objects":2,"bytes":5},"#,
        r#""by_type":{"u32":{"objects":1,"bytes":4},"i8":{"objects":1,"bytes":1}},"#,
        r#""by_group":{"3":{"objects":2,"bytes":5}}}"#
    );
    assert_eq!(to_string(&census).unwrap(), expected);
    heap.clear();
    assert_eq!(to_value(heap.census().since(&census)).unwrap()["by_type"]["u32"]["bytes"], -4);
}

#[test]
fn a_span_is_one_flat_object() {
    let mut heap = heap();
    heap.alloc(1_u64).unwrap();
    heap.alloc_slice(&[0_u8; 5000]).unwrap();
    let map = heap.map();
    let json = to_value(&map).unwrap();
    let position = |live_bytes| map.spans.iter().position(|span| span.live_bytes == live_bytes).unwrap();
    let pool = map.spans[position(8)];
    assert_eq!(
        json["spans"][position(8)],
        json!({
            "offset": pool.offset, "bytes": pool.bytes, "live_bytes": 8, "objects": 1, "leased": false,
            "kind": "pool", "slot_bytes": 8,
        })
    );
    assert_eq!(json["spans"][position(5000)]["type_name"], "[u8]");
    assert_eq!(json["spans"][0]["kind"], "bookkeeping");
}
