//! A heap's figures, and the check that they are true.

use super::Heap;
use crate::error::Error;

/// A heap's figures at one moment.
///
/// `live_bytes`, `padding_bytes`, `hole_bytes` and `bookkeeping_bytes` add up to `used_bytes`.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// heap.alloc_str("snug")?;
/// let stats = heap.stats();
/// assert_eq!((stats.live_objects, stats.live_bytes), (1, 4));
/// assert!(heap.alloc_slice_zeroed::<u8>(stats.available - 64).is_ok());
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Stats {
    /// The bytes that the heap may use in all.
    pub budget: usize,
    /// The objects that have not been dropped, including those that await `reclaim`.
    pub live_objects: usize,
    /// The sum of their `size_of_val`.
    pub live_bytes: usize,
    /// What the heap occupies now, holes and table included.
    pub used_bytes: usize,
    /// The most that it has occupied.
    pub peak_used_bytes: usize,
    /// The budget, less what the heap would occupy fully compacted, a 256th of the budget and a small
    /// reserve. With no lease out, an array of 64 bytes less can be allocated.
    pub available: usize,
    /// Lost to rounding, alignment, the headers of bodies, the spare capacity of arrays, and the second place
    /// of an ordered or leased object.
    pub padding_bytes: usize,
    /// Free slots, and free space between blocks.
    pub hole_bytes: usize,
    /// The handle table, the types, the counts, the headers of pools and each object's generation.
    pub bookkeeping_bytes: usize,
    /// The leases that are out.
    pub leases: usize,
    /// Full compactions, finished cycles of steps, and forced compactions.
    pub compactions: usize,
    /// How often a request had to move objects to fit.
    pub forced_compactions: usize,
    /// The bytes that those requests moved.
    #[cfg_attr(feature = "serde", serde(default))]
    pub forced_bytes: u64,
}

impl Heap {
    /// The heap's figures, in constant time. See [`Stats`].
    pub fn stats(&self) -> Stats {
        let (store, tally) = (&self.store, self.room.compactor.tally());
        let (used_bytes, live_bytes) = (store.used_bytes(), store.live_bytes());
        let (hole_bytes, bookkeeping_bytes) = (store.reclaimable_bytes(), store.bookkeeping_bytes());
        Stats {
            budget: store.budget(),
            live_objects: store.live_objects(),
            live_bytes,
            used_bytes,
            peak_used_bytes: store.peak_used_bytes(),
            available: store.available(),
            padding_bytes: used_bytes - live_bytes - hole_bytes - bookkeeping_bytes,
            hole_bytes,
            bookkeeping_bytes,
            leases: store.leases(),
            compactions: tally.compactions,
            forced_compactions: tally.forced_compactions,
            forced_bytes: tally.forced_bytes,
        }
    }

    /// Walks every block, row and slot, and checks them against each other and against the figures.
    /// Its time follows their number.
    ///
    /// # Errors
    /// [`Error::Corrupt`], which means a fault in snugheap or a stray write by unsafe code.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// heap.alloc(1_u8)?;
    /// assert_eq!(heap.verify(), Ok(()));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn verify(&self) -> Result<(), Error> {
        self.store.verify()
    }
}
