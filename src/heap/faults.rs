//! Allocations that fail on purpose, to test a program's out-of-memory paths.

use super::Heap;
use crate::error::Error;
use crate::store::Store;

/// Which requests a heap fails with [`Error::Injected`]. A request is a new object, a `replace`, or an
/// array's growth past its capacity. While a fault is pending, allocation takes its slow path.
///
/// ```
/// use snugheap::{Faults, Heap};
///
/// let mut heap = Heap::new(1 << 20)?;
/// heap.inject_faults(Faults::random(7, 0.5));
/// let failures = (0..1000).filter(|&i| heap.alloc(i).is_err()).count();
/// assert!((400..600).contains(&failures));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Faults(Plan);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Plan {
    /// The request that brings this to zero fails. At zero none does.
    Countdown(u64),
    /// A request fails if 32 random bits are below `threshold`.
    Random { state: u64, threshold: u64 },
}

impl Faults {
    /// No request fails, and allocation is at full speed again.
    pub const NONE: Self = Self::nth(0);

    /// The `n`th request from now fails, counting from one. Later ones succeed.
    ///
    /// See [`Heap::inject_faults`] for an example.
    pub const fn nth(n: u64) -> Self {
        Self(Plan::Countdown(n))
    }

    /// Each request fails with this `probability`, the same ones for the same `seed`.
    ///
    /// See [`Faults`] for an example.
    pub const fn random(seed: u64, probability: f64) -> Self {
        Self(Plan::Random { state: seed, threshold: (probability * (1_u64 << 32) as f64) as u64 })
    }

    /// Allocation takes its fast path only while no fault is pending.
    pub(super) fn update_fast_paths(&self, store: &mut Store) {
        store.allow_fast_paths(*self == Self::NONE);
    }

    /// Counts a request, and fails it if its turn has come.
    #[inline]
    pub(super) fn check(&mut self, store: &mut Store, requested: usize) -> Result<(), Error> {
        if *self == Self::NONE {
            return Ok(());
        }
        let strikes = self.strikes();
        self.update_fast_paths(store);
        if strikes { Err(Error::Injected { requested }) } else { Ok(()) }
    }

    fn strikes(&mut self) -> bool {
        match &mut self.0 {
            Plan::Countdown(left) => core::mem::replace(left, left.saturating_sub(1)) == 1,
            Plan::Random { state, threshold } => {
                // A Weyl sequence, scrambled by a folded multiplication.
                *state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
                let product = u128::from(*state) * u128::from(*state ^ 0xD6E8_FEB8_6659_FD93);
                u64::from(((product >> 64) ^ product) as u32) < *threshold
            }
        }
    }
}

impl Heap {
    /// Makes later requests fail as `faults` says, in place of any earlier plan.
    ///
    /// ```
    /// use snugheap::{Faults, Heap};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// heap.inject_faults(Faults::nth(2));
    /// assert_eq!([1, 2, 3].map(|i| heap.alloc(i).is_ok()), [true, false, true]);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn inject_faults(&mut self, faults: Faults) {
        self.room.faults = faults;
        faults.update_fast_paths(&mut self.store);
    }
}
