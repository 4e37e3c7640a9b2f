//! The memory map: a heap's spans as a row of cells, before and after a compaction.

use snugheap::{
    Heap,
    inspect::{Span, SpanKind},
};

use super::chart::Zone;
use crate::units::{bytes, counted};

/// Spans narrower than this part of the map share a cell with their neighbours.
const CELLS: usize = 150;

pub struct Maps {
    /// The frame or the event.
    pub at: u64,
    /// On one scale.
    pub both: [Map; 2],
}

pub struct Map {
    pub title: String,
    pub cells: Vec<Cell>,
    /// What the first map has more.
    pub freed: Option<Zone>,
}

pub struct Cell {
    pub bytes: usize,
    /// From the bottom up: a class in the style sheet, and its percentage. The rest is holes and padding.
    pub layers: Vec<(&'static str, usize)>,
    pub is_one_span: bool,
    pub tip: String,
}

impl Maps {
    pub fn around_compaction(heap: &mut Heap, at: u64) -> Self {
        let before = used_spans(heap);
        let moved = heap.compact().moved_objects as u64;
        let after = used_spans(heap);

        let [size_before, size_after] = [&before, &after].map(|spans| size_of_all(spans) as u64);
        let freed = size_before.saturating_sub(size_after);
        let cell_bytes = size_before as usize / CELLS;
        let before = Map {
            title: format!("Before: {} used", bytes(size_before)),
            cells: cells(&before, cell_bytes),
            freed: None,
        };
        let after = Map {
            title: format!("After moving {}: {} used", counted(moved, "object"), bytes(size_after)),
            cells: cells(&after, cell_bytes),
            freed: Some(Zone { weight: freed, tip: format!("Freed by the compaction\n{}", bytes(freed)) }),
        };
        Self { at, both: [before, after] }
    }
}

/// The spans that add up to the used bytes. The first is tables for the whole budget, partly untouched.
fn used_spans(heap: &Heap) -> Vec<Span> {
    let mut spans = heap.map().spans;
    spans.retain(|span| span.kind != SpanKind::Unused);
    spans[0].bytes = heap.stats().used_bytes.saturating_sub(size_of_all(&spans[1..]));
    spans.retain(|span| span.bytes > 0);
    spans
}

fn size_of_all(spans: &[Span]) -> usize {
    spans.iter().map(|span| span.bytes).sum()
}

fn cells(spans: &[Span], cell_bytes: usize) -> Vec<Cell> {
    let mut gathered = 0;
    let share_a_cell = |span: &Span, next: &Span| {
        gathered += span.bytes;
        let shares = gathered < cell_bytes && next.bytes < cell_bytes;
        gathered = if shares { gathered } else { 0 };
        shares
    };
    spans.chunk_by(share_a_cell).map(Cell::of).collect()
}

/// A kind of span: its class in the style sheet, and what to call one.
fn describe(kind: SpanKind) -> (&'static str, &'static str) {
    match kind {
        SpanKind::Pool { .. } => ("pools", "pool"),
        SpanKind::Object { .. } => ("arrays", "array"),
        SpanKind::Hole | SpanKind::Unused => ("holes", "hole"),
        SpanKind::TablePage => ("bookkeeping", "table page"),
        SpanKind::Bookkeeping | SpanKind::Counts => ("bookkeeping", "bookkeeping block"),
    }
}

impl Cell {
    fn of(spans: &[Span]) -> Self {
        let size = size_of_all(spans);
        let layer = |class: &'static str| {
            let of_class = spans.iter().filter(|span| describe(span.kind).0 == class);
            let filled =
                of_class.map(|span| if class == "bookkeeping" { span.bytes } else { span.live_bytes });
            (class, (filled.sum::<usize>() as f64 * 100.0 / size as f64).round() as usize)
        };
        let layers =
            ["bookkeeping", "pools", "arrays"].map(layer).into_iter().filter(|layer| layer.1 > 0).collect();

        let mut counts = std::collections::BTreeMap::new();
        spans.iter().for_each(|span| *counts.entry(describe(span.kind).1).or_insert(0) += 1);
        let contents = match spans {
            [Span { kind: SpanKind::Pool { slot_bytes }, .. }] => format!("1 pool of {slot_bytes} B slots"),
            _ => Vec::from_iter(counts.into_iter().map(|(thing, count)| counted(count, thing))).join(", "),
        };
        let total = |part: fn(&Span) -> usize| spans.iter().map(part).sum::<usize>() as u64;
        let (live, objects) =
            (bytes(total(|span| span.live_bytes)), counted(total(|span| span.objects), "object"));
        let tip = format!("{contents}\n{live} live in {}\n{objects}", bytes(size as u64));
        Self { bytes: size, layers, is_one_span: spans.len() == 1, tip }
    }
}
