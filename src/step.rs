//! What one step may spend, and the meter that counts it down.
//!
//! All work is priced in *bytes*: as much copying as would take about the same time.

use core::time::Duration;

/// The copying speed that a limit in time counts on. Cold memory on a modest machine manages it.
const BYTES_PER_MICROSECOND: usize = 2000;
/// The clock is read after this much work.
const WORK_PER_READING: usize = 8 << 10;

/// The price of looking at one object or link.
pub(crate) const LOOKUP: usize = 32;
/// The price of looking at one block and its row, which are usually two cache misses.
pub(crate) const BLOCK_LOOKUP: usize = 256;
/// The price of picking one object out of a pool that has dead slots.
pub(crate) const PICK: usize = 8;
/// The price of each byte of an array whose items are dropped.
pub(crate) const DROPPED_BYTE: usize = 4;
/// The price of dropping an object, not counting its own `Drop`.
pub(crate) const RELEASE: usize = 64;
/// Giving this many bytes back to the system costs as much as copying one.
pub(crate) const RETURNED_PER_BYTE: usize = 2;

/// An object up to this size is moved by any step.
const SMALL_OBJECT: usize = 1024;

/// How much one [`compact_step`](crate::Heap::compact_step) or [`collect_step`](crate::Heap::collect_step) may do.
///
/// Scanning, fixing links and calls to the system all count. Every step makes some progress, however small
/// its limit, and overshoots by at most one pool, which is up to 17 KiB, plus the time spent in user code.
///
/// ```
/// use snugheap::{Heap, StepLimit};
/// use std::time::Duration;
///
/// let mut heap = Heap::new(1 << 20)?;
/// assert!(heap.compact_step(StepLimit::bytes(64 << 10)).done);
/// assert!(heap.compact_step(StepLimit::time(Duration::from_micros(250))).done);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepLimit {
    bytes: usize,
    time: Option<Duration>,
    /// A step that has done nothing else may move one array of up to this size.
    largest_move: usize,
}

impl StepLimit {
    pub(crate) const NONE: Self = Self::bytes(usize::MAX);

    /// As much work as copying `bytes`. The same calls then always give the same layout.
    ///
    /// See [`StepLimit`] for an example.
    pub const fn bytes(bytes: usize) -> Self {
        Self { bytes, time: None, largest_move: bytes }
    }

    /// Work until `duration` has passed. An array is moved only if it takes no longer at 2 GB/s.
    ///
    /// Where there is no clock (without `std`, and on WebAssembly) all work is priced at that speed.
    /// See [`StepLimit`] for an example.
    pub const fn time(duration: Duration) -> Self {
        Self { bytes: bytes_in(duration), time: Some(duration), largest_move: bytes_in(duration) }
    }

    /// The same limit, but a step may instead move one array of up to `bytes`.
    pub(crate) const fn or_one_array_of(self, bytes: usize) -> Self {
        Self { largest_move: bytes, ..self }
    }

    /// The largest object that a step can move.
    pub(crate) fn largest_move(self) -> usize {
        self.largest_move
    }
}

const fn bytes_in(duration: Duration) -> usize {
    let bytes = duration.as_nanos() * BYTES_PER_MICROSECOND as u128 / 1000;
    if bytes > usize::MAX as u128 { usize::MAX } else { bytes as usize }
}

/// Whether a move that cannot be split fits the limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Now,
    NextStep,
    Never,
}

/// Counts one step's work down from its limit. With a limit in time, each reading of the clock resets what is left.
pub(crate) struct Meter {
    /// The limit in bytes.
    whole: usize,
    largest_move: usize,
    left: usize,
    /// Nothing has moved yet, so one move of up to the whole limit is still admitted.
    fresh: bool,
    #[cfg(all(feature = "std", not(target_family = "wasm")))]
    clock: Option<Clock>,
}

#[cfg(all(feature = "std", not(target_family = "wasm")))]
struct Clock {
    deadline: std::time::Instant,
    work_since_reading: usize,
}

impl Meter {
    pub(crate) fn new(limit: StepLimit) -> Self {
        Self {
            whole: limit.bytes,
            largest_move: limit.largest_move,
            left: limit.bytes,
            fresh: true,
            #[cfg(all(feature = "std", not(target_family = "wasm")))]
            clock: limit
                .time
                .and_then(|time| std::time::Instant::now().checked_add(time))
                .map(|deadline| Clock { deadline, work_since_reading: 0 }),
        }
    }

    #[inline]
    pub(crate) fn spend(&mut self, work: usize) {
        if self.has_limit() {
            self.left = self.left.saturating_sub(work);
        }
        #[cfg(all(feature = "std", not(target_family = "wasm")))]
        if let Some(clock) = &mut self.clock {
            clock.work_since_reading += work;
            if clock.work_since_reading >= WORK_PER_READING || self.left == 0 {
                clock.work_since_reading = 0;
                self.left = bytes_in(clock.deadline.saturating_duration_since(std::time::Instant::now()));
            }
        }
    }

    /// The limit in bytes.
    pub(crate) fn whole(&self) -> usize {
        self.whole
    }

    #[inline]
    fn has_limit(&self) -> bool {
        self.whole != usize::MAX
    }

    /// Notes that the step has made its progress.
    #[inline]
    pub(crate) fn mark_progress(&mut self) {
        self.fresh = false;
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.left == 0
    }

    #[inline]
    pub(crate) fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// How much work to do before the meter is next read.
    pub(crate) fn piece(&self) -> usize {
        if self.has_limit() { (self.left / 2).min(WORK_PER_READING) } else { usize::MAX }
    }

    pub(crate) fn is_half_spent(&self) -> bool {
        self.left <= self.whole / 2
    }

    /// How many pieces of `bytes` each to do next. At least one.
    #[inline]
    pub(crate) fn allowance(&self, bytes: usize) -> usize {
        (self.left / bytes).max(1)
    }

    /// A small object, or a block that `is_shared` by many, is moved even by a step with a smaller limit.
    #[inline]
    pub(crate) fn admit(&self, bytes: usize, is_shared: bool) -> Admission {
        if bytes > self.largest_move.max(SMALL_OBJECT) && !is_shared {
            Admission::Never
        } else if bytes <= self.left || self.fresh {
            Admission::Now
        } else {
            Admission::NextStep
        }
    }
}
