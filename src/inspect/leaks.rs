//! Tells the types that grow from those that come and go, over a series of censuses.

use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::fmt;

use super::{Census, OrderedMap, Tally};

/// When there are this many periods, each two become one. So any number of samples fits in fixed memory.
const MAX_PERIODS: usize = 64;

/// Watches a heap for types that grow, for a test to assert on.
///
/// A type leaks if its *least* in the last third of the samples is more than its *most* in the first third,
/// in objects or in bytes. So two samples compare before with after exactly, and many see through a
/// population that rises and falls. Its memory follows the number of types, not of samples.
///
/// ```
/// use snugheap::{Heap, inspect::LeakCheck};
///
/// let mut heap = Heap::new(1 << 20)?;
/// let mut check = LeakCheck::new();
/// for frame in 0..600 {
///     let spark = heap.alloc([0_f32; 3])?;
///     if frame % 50 != 0 {
///         heap.free(spark)?;
///     }
///     check.sample(&mut heap);
/// }
/// assert_eq!(check.leaks()[0].type_name, "[f32; 3]");
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct LeakCheck {
    types: OrderedMap<&'static str, Series>,
    samples: u64,
    /// A period is `1 << period_shift` samples in a row.
    period_shift: u32,
}

/// A type that a [`LeakCheck`] saw grow. See that type for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Leak {
    /// As [`core::any::type_name`] gives it.
    pub type_name: &'static str,
    /// The most objects, and the most bytes, in the first third of the samples.
    pub early: Tally,
    /// The fewest objects, and the fewest bytes, in the last third.
    pub late: Tally,
}

#[derive(Clone, Debug)]
struct Series {
    /// A type's extremes in each period.
    periods: Vec<Extremes>,
    /// Its tally in the sample that is being taken.
    now: Tally,
}

#[derive(Clone, Copy, Debug, Default)]
struct Extremes {
    least: Tally,
    most: Tally,
}

impl Extremes {
    fn join(self, other: Self) -> Self {
        let each = |pick: fn(usize, usize) -> usize, a: Tally, b: Tally| Tally {
            objects: pick(a.objects, b.objects),
            bytes: pick(a.bytes, b.bytes),
        };
        Self {
            least: each(usize::min, self.least, other.least),
            most: each(usize::max, self.most, other.most),
        }
    }

    fn over(periods: &[Self]) -> Self {
        periods.iter().copied().reduce(Self::join).unwrap_or_default()
    }
}

impl LeakCheck {
    /// A check with no samples yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn add(&mut self, census: &Census) {
        self.sample_tallies(census.types());
    }

    /// Takes a sample from your own figures, for things that no census counts, such as a GPU's textures.
    /// Tallies of one name add up, and a name that is left out has nothing in this sample.
    ///
    /// ```
    /// use snugheap::inspect::{LeakCheck, Tally};
    ///
    /// let mut check = LeakCheck::new();
    /// check.sample_tallies([("shader", Tally { objects: 9, bytes: 900 })]);
    /// check.sample_tallies([("texture", Tally { objects: 1, bytes: 4096 }); 2]);
    /// let leaks = check.leaks();
    /// assert_eq!((leaks.len(), leaks[0].type_name, leaks[0].late.bytes), (1, "texture", 8192));
    /// ```
    pub fn sample_tallies(&mut self, tallies: impl IntoIterator<Item = (&'static str, Tally)>) {
        if self.samples >> self.period_shift == MAX_PERIODS as u64 {
            self.period_shift += 1;
            for Series { periods, .. } in self.types.values_mut() {
                *periods = periods.chunks(2).map(Extremes::over).collect();
            }
        }
        let periods_so_far = self.samples.div_ceil(1 << self.period_shift) as usize;
        let absent = || Series { periods: vec![Extremes::default(); periods_so_far], now: Tally::default() };
        for (name, tally) in tallies {
            self.types.entry(name).or_insert_with(absent).now.add(tally);
        }
        let period = (self.samples >> self.period_shift) as usize;
        for Series { periods, now } in self.types.values_mut() {
            let tally = core::mem::take(now);
            let now = Extremes { least: tally, most: tally };
            match periods.get_mut(period) {
                Some(extremes) => *extremes = extremes.join(now),
                None => periods.push(now),
            }
        }
        self.samples += 1;
    }

    /// The types that grew, the most bytes gained first, in time that follows the number of types.
    ///
    /// # Panics
    /// With fewer than two samples, which could show no leak.
    #[track_caller]
    pub fn leaks(&self) -> Vec<Leak> {
        assert!(self.samples >= 2, "a leak check needs two samples or more, and has {}", self.samples);
        let trends = self.types.iter().map(|(&type_name, Series { periods, .. })| {
            let third = (periods.len() / 3).max(1);
            let (first, last) = (&periods[..third], &periods[periods.len() - third..]);
            Leak { type_name, early: Extremes::over(first).most, late: Extremes::over(last).least }
        });
        let mut leaks: Vec<_> = trends
            .filter(|Leak { early, late, .. }| late.objects > early.objects || late.bytes > early.bytes)
            .collect();
        leaks.sort_by_key(|leak| (Reverse(leak.late.bytes.saturating_sub(leak.early.bytes)), leak.type_name));
        leaks
    }

    /// Fails a test if there are [`leaks`](Self::leaks).
    ///
    /// # Panics
    /// With the name and figures of each type that grew, or with fewer than two samples.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let mut check = snugheap::inspect::LeakCheck::new();
    /// check.sample(&mut heap);
    /// drop(heap.alloc_shared(7_u32)?);
    /// check.sample(&mut heap);
    /// check.assert_no_leaks();
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[track_caller]
    pub fn assert_no_leaks(&self) {
        let leaks: Vec<String> = self.leaks().iter().map(Leak::to_string).collect();
        assert!(leaks.is_empty(), "the heap leaks, over {} samples:\n  {}", self.samples, leaks.join("\n  "));
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { type_name, early, late } = self;
        write!(
            f,
            "{type_name} grew from at most {} ({} B) to at least {} ({} B)",
            early.objects, early.bytes, late.objects, late.bytes
        )
    }
}
