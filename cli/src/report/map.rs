//! The memory map: a heap's bytes as a row of cells, before and after a compaction.

use snugheap::Heap;

use super::chart::Zone;
use crate::{allocator::heap::HeapAllocator, units::bytes};

pub struct Maps {
    /// The frame or the event.
    pub at: u64,
    pub both: [Map; 2],
}

pub struct Map {
    pub title: String,
    pub cells: Vec<Cell>,
    /// What the other map has more.
    pub freed: Option<Zone>,
}

pub struct Cell {
    pub bytes: u64,
    pub percent_full: u64,
    pub class: &'static str,
    pub starts_part: bool,
    pub tip: String,
}

impl Maps {
    pub fn around_compaction(allocator: &mut HeapAllocator, at: u64) -> Self {
        let uncounted = allocator.uncounted_bytes();
        let heap = allocator.heap_mut();
        let before = Map::of("Before", heap, uncounted);
        let freed = heap.compact().reclaimed_bytes as u64;
        let freed = Some(Zone { weight: freed, tip: format!("Freed: {}", bytes(freed)) });
        Self { at, both: [before, Map { freed, ..Map::of("After", heap, uncounted) }] }
    }
}

impl Map {
    fn of(title: &str, heap: &Heap, uncounted: usize) -> Self {
        let stats = heap.stats();
        let parts = [
            ("bookkeeping", stats.bookkeeping_bytes.saturating_sub(uncounted)),
            ("live", stats.live_bytes),
            ("holes", stats.hole_bytes + stats.padding_bytes),
        ];
        let cell = |(class, size): (&'static str, usize)| {
            let tip = format!("{class}: {}", bytes(size as u64));
            Cell { bytes: size as u64, percent_full: 100, class, starts_part: true, tip }
        };
        Self { title: title.into(), cells: parts.map(cell).into(), freed: None }
    }
}
