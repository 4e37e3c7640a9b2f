//! What occupies each byte of the budget.

use alloc::vec::Vec;

use crate::store::{EntryIndex, Role, Store};

/// A heap's budget from its first byte to its last, like a disk's partitions.
///
/// ```
/// use snugheap::inspect::SpanKind;
///
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// heap.alloc_slice(&[0_u8; 5000])?;
/// let map = heap.map();
/// let array = map.spans.iter().find(|span| span.kind == SpanKind::Object { type_name: "[u8]" });
/// assert_eq!(array.map(|span| span.live_bytes), Some(5000));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Map {
    /// In order of offset. None is empty, each starts where the last ends, and they add up to the budget.
    pub spans: Vec<Span>,
}

/// One stretch of a [`Map`], which has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Span {
    /// How far into the budget it starts.
    pub offset: usize,
    /// Its size, with any header, padding and free slots.
    pub bytes: usize,
    /// The sum of `size_of_val` of its objects.
    pub live_bytes: usize,
    /// How many objects it holds.
    pub objects: usize,
    /// Whether one of them is out on a lease, so that compaction cannot move the span.
    pub leased: bool,
    /// What it is used for.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub kind: SpanKind,
}

/// What a [`Span`] is used for. See [`Map`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(tag = "kind", rename_all = "snake_case"))]
pub enum SpanKind {
    /// The heap's indexes, or its list of types.
    Bookkeeping,
    /// A page of the handle table.
    TablePage,
    /// Equal slots for small objects of any type.
    Pool {
        /// The size of each slot.
        slot_bytes: usize,
    },
    /// One object that is not in a pool.
    Object {
        /// As [`core::any::type_name`] gives it.
        type_name: &'static str,
    },
    /// Free bytes between blocks, which compaction closes.
    Hole,
    /// Free bytes above the last block, or the few that aligning the arena cuts off.
    Unused,
    /// The counts of `Strong` owners and leases.
    Counts,
}

impl Map {
    pub(crate) fn of_store(store: &Store) -> Self {
        let mut map = Self { spans: Vec::new() };
        map.extend_to(store.blocks_start(), SpanKind::Bookkeeping);
        for block in store.region.blocks() {
            // SAFETY: the walk gives current blocks, and STILL keeps them so while the store is borrowed.
            let (bytes, role, objects) =
                unsafe { (store.region.size(block), store.role(block), store.objects_in(block)) };
            let mut span = Span::vacant(map.end(), bytes, SpanKind::of(store, role));
            objects.for_each(|live| span.add_object(store, live));
            map.spans.push(span);
        }
        let arena_bytes = store.geometry.arena_bytes;
        map.extend_to(arena_bytes - store.count_bytes(), SpanKind::Unused);
        map.extend_to(arena_bytes, SpanKind::Counts);
        map.extend_to(store.budget(), SpanKind::Unused);
        map
    }

    fn end(&self) -> usize {
        self.spans.last().map_or(0, |last| last.offset + last.bytes)
    }

    fn extend_to(&mut self, end: usize, kind: SpanKind) {
        let offset = self.end();
        match self.spans.last_mut() {
            Some(last) if last.kind == kind => last.bytes += end - offset,
            _ if end > offset => self.spans.push(Span::vacant(offset, end - offset, kind)),
            _ => {}
        }
    }
}

impl Span {
    fn vacant(offset: usize, bytes: usize, kind: SpanKind) -> Self {
        Self { offset, bytes, live_bytes: 0, objects: 0, leased: false, kind }
    }

    fn add_object(&mut self, store: &Store, live: EntryIndex) {
        self.objects += 1;
        self.live_bytes += store.object_bytes(store.table.entry(live));
        self.leased |= store.is_lent(live);
    }
}

impl SpanKind {
    fn of(store: &Store, role: Option<Role>) -> Self {
        match role {
            None => Self::Hole,
            Some(Role::Types) => Self::Bookkeeping,
            Some(Role::TablePage(_)) => Self::TablePage,
            Some(Role::Pool(class)) => Self::Pool { slot_bytes: class.bytes() },
            Some(Role::Object(live)) => {
                Self::Object { type_name: (store.info(store.table.entry(live)).name)() }
            }
        }
    }
}
