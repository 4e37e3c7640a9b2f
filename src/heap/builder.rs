//! The settings that a heap is made with.

use core::fmt;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering};

use super::{Faults, Heap, RoomMaker};
use crate::collect::Collector;
use crate::compact::Compactor;
use crate::error::Error;
use crate::memory::{Arena, HugePages, Residence};
use crate::store::{Settings, Store};

static NEXT_ID: AtomicU32 = AtomicU32::new(0);

/// What a heap's [`buffer`](HeapBuilder::buffer) can be made of: `u8` or `MaybeUninit<u8>`.
///
/// See [`HeapBuilder::buffer`] for an example.
pub trait Byte: sealed::Sealed + 'static {}

impl Byte for u8 {}
impl Byte for MaybeUninit<u8> {}

mod sealed {
    pub trait Sealed {}

    impl Sealed for u8 {}
    impl Sealed for core::mem::MaybeUninit<u8> {}
}

/// The settings of a new [`Heap`]. Only a budget or a buffer is required.
///
/// Each setter takes constant time and cannot fail: [`build`](Self::build) checks the settings.
///
/// ```
/// let mut heap = snugheap::Heap::builder()
///     .budget(256 << 10)
///     .prefault(true)
///     .lock(false)
///     .huge_pages(false)
///     .compact_on_failure(false)
///     .managed(true)
///     .id(7)
///     .build()?;
/// assert_eq!((heap.stats().budget, heap.id()), (256 << 10, 7));
/// heap.alloc_str("garbage")?;
/// assert_eq!(heap.collect(|_| {}).freed_objects, 1);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[must_use]
pub struct HeapBuilder {
    budget: Option<usize>,
    buffer: Option<&'static mut [MaybeUninit<u8>]>,
    prefault: bool,
    lock: bool,
    huge_pages: HugePages,
    compact_on_failure: bool,
    managed: bool,
    id: Option<u32>,
}

impl Default for HeapBuilder {
    fn default() -> Self {
        Self {
            budget: None,
            buffer: None,
            prefault: false,
            lock: false,
            huge_pages: HugePages::AtStalls,
            compact_on_failure: true,
            managed: false,
            id: None,
        }
    }
}

impl HeapBuilder {
    /// The bytes that the heap may use in all, bookkeeping included. With a buffer, the default is its length.
    pub fn budget(self, bytes: usize) -> Self {
        Self { budget: Some(bytes), ..self }
    }

    /// Puts the heap in `buffer`, which may have any alignment and contents. The heap then never calls the
    /// system.
    ///
    /// The layout depends on the buffer's alignment: bytes before a multiple of 16 are lost, and over-aligned
    /// objects are padded by address. Align it to 4,096 to have the same layout in every run.
    ///
    /// ```
    /// let buffer = Box::leak(Box::<[u8]>::new_uninit_slice(256 << 10));
    /// let heap = snugheap::Heap::builder().buffer(buffer).build()?;
    /// assert_eq!(heap.stats().budget, 256 << 10);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn buffer<B: Byte>(self, buffer: &'static mut [B]) -> Self {
        // SAFETY: `B` is one byte, and nobody can look at a buffer again once its `'static` borrow is given.
        let buffer = unsafe { core::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), buffer.len()) };
        Self { buffer: Some(buffer), ..self }
    }

    /// Makes the whole budget resident at once and keeps it so, as on a console. No later call then waits
    /// for a page fault. Off by default.
    pub fn prefault(self, prefault: bool) -> Self {
        Self { prefault, ..self }
    }

    /// Prefaults the arena and locks it in memory, so that it is never swapped out. Off by default.
    ///
    /// The system limits how much a process may lock (`ulimit -l`; the working set on Windows).
    pub fn lock(self, lock: bool) -> Self {
        Self { lock, ..self }
    }

    /// Whether to ask Linux for transparent huge pages always, past the first 2 MiB, or never.
    ///
    /// A large heap is much faster with them, but the first touch of one can stall for milliseconds. So by
    /// default a heap asks only where a stall is expected: for all of it if it is [prefaulted](Self::prefault),
    /// and otherwise for the bytes in use at each full compaction, which Linux converts in the background.
    pub fn huge_pages(self, huge_pages: bool) -> Self {
        Self { huge_pages: if huge_pages { HugePages::Always } else { HugePages::Never }, ..self }
    }

    /// Whether a request that does not fit compacts and tries again. On by default. Without it, a request
    /// moves only the array or the pool that it enlarges, and can fail with [`Error::Fragmented`].
    pub fn compact_on_failure(self, compact_on_failure: bool) -> Self {
        Self { compact_on_failure, ..self }
    }

    /// Makes every new object [managed](Heap::manage), as a scripting runtime wants. Off by default.
    ///
    /// Only the program knows its roots, so a full heap never collects by itself: [`collect`](Heap::collect)
    /// when it is [due](Heap::collection_due), and once more before giving up on a request.
    pub fn managed(self, managed: bool) -> Self {
        Self { managed, ..self }
    }

    /// Sets the number from which the heap's generations start. By default each heap takes the next one.
    ///
    /// Two runs with the same settings and calls give the same handles. Heaps whose ids are within 400 of each
    /// other refuse each other's handles until one row of 64 slots has served a million objects, and nearly
    /// always after that.
    pub fn id(self, id: u32) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Makes the heap, in constant time unless it prefaults.
    ///
    /// # Errors
    /// If the budget is missing, outside [`Heap::MIN_BUDGET`] to [`Heap::MAX_BUDGET`] or larger than the
    /// buffer, if a buffer is to be locked, or if the system refuses.
    ///
    /// ```
    /// use snugheap::{Error, Heap};
    ///
    /// assert!(Heap::builder().budget(Heap::MIN_BUDGET).build().is_ok());
    /// assert!(matches!(Heap::builder().budget(100).build(), Err(Error::Budget { budget: 100, .. })));
    /// ```
    pub fn build(self) -> Result<Heap, Error> {
        let buffer_len = self.buffer.as_ref().map(|buffer| buffer.len());
        let budget = self
            .budget
            .or(buffer_len)
            .ok_or(Error::Settings { problem: "a heap needs a budget or a buffer" })?;
        let max = match (self.budget, buffer_len) {
            (Some(_), Some(len)) => len.min(Heap::MAX_BUDGET),
            _ => Heap::MAX_BUDGET,
        };
        if !(Heap::MIN_BUDGET..=max).contains(&budget) {
            return Err(Error::Budget { budget, min: Heap::MIN_BUDGET, max });
        }
        let residence = match (self.lock, self.prefault) {
            (true, _) => Residence::Locked,
            (false, true) => Residence::Prefaulted,
            (false, false) => Residence::OnUse,
        };
        let arena = match self.buffer {
            Some(_) if self.lock => {
                return Err(Error::Settings { problem: "the heap cannot lock a caller's buffer" });
            }
            Some(buffer) => Arena::in_buffer(&mut buffer[..budget]),
            None => Arena::reserve(budget, residence)?,
        };
        let id = self.id.unwrap_or_else(|| NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let store = Store::new(
            arena,
            &Settings { budget, id, residence, huge_pages: self.huge_pages, managed: self.managed },
        )?;
        let room = RoomMaker { compactor: Compactor::new(self.compact_on_failure), faults: Faults::NONE };
        Ok(Heap { collector: Collector::new(&store), store, room, id, views_lock: false })
    }
}

impl fmt::Debug for HeapBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HeapBuilder")
            .field("budget", &self.budget)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
