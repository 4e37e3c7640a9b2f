//! What occupies each byte of the budget.

use alloc::vec::Vec;

use crate::store::{Extent, Found, Store};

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
    /// Whether its object is out on a lease, so that compaction cannot move the span.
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
    /// The slots of up to 64 small objects of one type, or the places of as many large ones.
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
        let (mut spans, mut offset) = (Vec::<Span>::new(), 0);
        for (bytes, extent) in store.extents().filter(|&(bytes, _)| bytes > 0) {
            let mut span =
                Span { offset, bytes, live_bytes: 0, objects: 0, leased: false, kind: SpanKind::of(&extent) };
            match extent {
                Extent::Pool { row, .. } => store.residents(row).for_each(|object| span.add_object(object)),
                Extent::Body(object) => span.add_object(object),
                Extent::Remains { bytes, is_lent, .. } => {
                    (span.objects, span.live_bytes, span.leased) = (1, bytes, is_lent)
                }
                _ => {}
            }
            match spans.last_mut() {
                Some(last) if last.kind == span.kind && matches!(span.kind, SpanKind::Bookkeeping) => {
                    last.bytes += bytes
                }
                _ => spans.push(span),
            }
            offset += bytes;
        }
        Self { spans }
    }
}

impl Span {
    fn add_object(&mut self, object: Found<&Store>) {
        self.objects += 1;
        self.live_bytes += object.bytes();
        self.leased |= object.is_lent();
    }
}

impl SpanKind {
    fn of(extent: &Extent<'_>) -> Self {
        match *extent {
            Extent::Bookkeeping => Self::Bookkeeping,
            Extent::TablePage => Self::TablePage,
            Extent::Pool { slot_bytes, .. } => Self::Pool { slot_bytes },
            Extent::Body(object) => Self::Object { type_name: (object.info().name)() },
            Extent::Remains { info, .. } => Self::Object { type_name: (info.name)() },
            Extent::Hole => Self::Hole,
            Extent::Unused => Self::Unused,
            Extent::Counts => Self::Counts,
        }
    }
}
