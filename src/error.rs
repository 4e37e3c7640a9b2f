//! Why a call failed.

use core::fmt;

use crate::memory::SystemError;

/// Why a call on a heap failed. A call that fails changes no object.
///
/// ```
/// use snugheap::{Error, Heap};
///
/// let mut heap = Heap::new(64 << 10)?;
/// let handle = heap.alloc(1_u8)?;
/// heap.free(handle)?;
/// assert_eq!(heap.free(handle), Err(Error::Stale));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum Error {
    /// The handle's object has been freed.
    Stale,
    /// This heap never gave out the handle: it is null, forged, or from another heap.
    Foreign,
    /// The object is a `found`, and was asked for as an `expected`.
    WrongType { expected: &'static str, found: &'static str },
    /// The object is out on a lease.
    Leased,
    /// The object belongs to its `Strong` owners.
    Counted,
    /// The type has been split off into a view, so the rest of the heap cannot reach it.
    SplitOff { type_name: &'static str },
    /// The type holds references, which compaction could not reach during a lease.
    HoldsReferences { type_name: &'static str },
    /// `index` is outside an array of `len` items.
    OutOfBounds { index: usize, len: usize },
    /// The byte at `index` is inside a character of the string.
    NotCharBoundary { index: usize },
    /// The size of `len` items of `item_bytes` each overflows.
    SizeOverflow { len: usize, item_bytes: usize },
    /// `align` is not a power of two up to 4,096.
    Alignment { align: usize },
    /// Even fully compacted, `budget` has only `available` bytes for the `requested` ones.
    Full { requested: usize, available: usize, budget: usize },
    /// `free` bytes are unused, but compaction is turned off and the largest piece has about `largest_hole`.
    Fragmented { requested: usize, free: usize, largest_hole: usize },
    /// `free` bytes are unused, but `leases` cut them into pieces of at most about `largest_hole`.
    BlockedByLeases { requested: usize, free: usize, largest_hole: usize, leases: usize },
    /// `group` occupies `used` bytes, and the `requested` ones would take it past its `limit`.
    GroupFull { group: u16, requested: usize, used: usize, limit: usize },
    /// Every row of the handle table is in use or has retired.
    OutOfHandles,
    /// The heap holds `limit` types already.
    TooManyTypes { limit: usize },
    /// `budget` is outside `min..=max`.
    Budget { budget: usize, min: usize, max: usize },
    /// The builder's settings contradict each other.
    Settings { problem: &'static str },
    /// The system refused memory.
    System(SystemError),
    /// The heap was told to fail this request, to test the program.
    Injected { requested: usize },
    /// The heap holds an object of a type that the schema does not list for this use.
    NotInSchema { type_name: &'static str },
    /// An object of this type is out on a lease, so the heap cannot be copied or turned back.
    StillLeased { type_name: &'static str },
    /// A restore would remove an object of this type, or its count, and a `Strong` outside the heap owns it.
    StillOwned { type_name: &'static str },
    /// An object of this type holds a `Strong` that `visit` shows and `visit_mut` does not, as in a set.
    HiddenOwner { type_name: &'static str },
    /// The snapshot was taken of another heap.
    ForeignSnapshot,
    /// The snapshot has never been taken, or the last attempt failed half way.
    EmptySnapshot,
    /// `verify` found that `rule` does not hold, or that a `(cached, counted)` figure is off.
    Corrupt { rule: &'static str, figures: Option<(usize, usize)> },
}

impl Error {
    /// Whether the call failed for want of memory, so that freeing something may help.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(64 << 10)?;
    /// assert!(heap.alloc_slice_zeroed::<u8>(1 << 20).unwrap_err().is_out_of_memory());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn is_out_of_memory(&self) -> bool {
        matches!(
            self,
            Self::Full { .. }
                | Self::Fragmented { .. }
                | Self::BlockedByLeases { .. }
                | Self::GroupFull { .. }
                | Self::OutOfHandles
                | Self::System(_)
                | Self::Injected { .. }
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stale => f.write_str("stale handle: its object has been freed"),
            Self::Foreign => f.write_str("foreign handle: it is null, forged or from another heap"),
            Self::WrongType { expected, found } => {
                write!(f, "wrong type: expected {expected}, found {found}")
            }
            Self::Leased => f.write_str("the object is leased: drop its lease first"),
            Self::Counted => f.write_str("the object is counted: it goes when its last Strong is dropped"),
            Self::SplitOff { type_name } => {
                write!(f, "{type_name} has been split off: reach it through its view")
            }
            Self::HoldsReferences { type_name } => {
                write!(f, "cannot lease {type_name}: it holds references to other objects")
            }
            Self::OutOfBounds { index, len } => {
                write!(f, "index {index} is out of bounds for a length of {len}")
            }
            Self::NotCharBoundary { index } => write!(f, "byte {index} is inside a character"),
            Self::SizeOverflow { len, item_bytes } => {
                write!(f, "size overflows: {len} items of {item_bytes} B are too large for any heap")
            }
            Self::Alignment { align } => write!(f, "alignment {align} is not a power of two up to 4096"),
            Self::Full { requested, available, budget } => {
                write!(
                    f,
                    "heap is full: {requested} B requested, {available} B free in a budget of {budget} B"
                )
            }
            Self::Fragmented { requested, free, largest_hole } => write!(
                f,
                "heap is fragmented and compaction on failure is off: {requested} B requested, {free} B free, \
                 largest hole {largest_hole} B"
            ),
            Self::BlockedByLeases { requested, free, largest_hole, leases } => write!(
                f,
                "leases keep the heap from compacting ({leases} out): {requested} B requested, {free} B free, \
                 largest hole {largest_hole} B"
            ),
            Self::GroupFull { group, requested, used, limit } => {
                write!(
                    f,
                    "group {group} is full: {requested} B requested, {used} B used of a limit of {limit} B"
                )
            }
            Self::OutOfHandles => {
                f.write_str("out of handles: every row of the table is in use or has retired")
            }
            Self::TooManyTypes { limit } => write!(f, "too many types: a heap holds at most {limit}"),
            Self::Budget { budget, min, max } => {
                write!(f, "a budget of {budget} B is outside {min} B to {max} B")
            }
            Self::Settings { problem } => f.write_str(problem),
            Self::System(error) => write!(f, "the system refused memory: {error}"),
            Self::Injected { requested } => write!(f, "injected allocation failure: {requested} B requested"),
            Self::NotInSchema { type_name } => {
                write!(f, "the heap holds a {type_name}, which the schema lacks")
            }
            Self::StillLeased { type_name } => write!(f, "a {type_name} is leased: drop its lease first"),
            Self::StillOwned { type_name } => write!(
                f,
                "a Strong outside the heap owns a {type_name} that is not counted in the snapshot: drop it first"
            ),
            Self::HiddenOwner { type_name } => write!(
                f,
                "a {type_name} holds a Strong that visit_mut cannot reach, such as one in a set or in a map's key"
            ),
            Self::ForeignSnapshot => f.write_str("the snapshot is of another heap"),
            Self::EmptySnapshot => {
                f.write_str("the snapshot is empty: it was never taken, or taking it failed")
            }
            Self::Corrupt { rule, figures: None } => write!(f, "heap is corrupt: expected that {rule}"),
            Self::Corrupt { rule, figures: Some((cached, counted)) } => {
                write!(f, "heap is corrupt: {rule}: {cached} on record, {counted} counted")
            }
        }
    }
}

impl core::error::Error for Error {}

impl From<SystemError> for Error {
    fn from(error: SystemError) -> Self {
        Self::System(error)
    }
}

/// An error that hands back the value that could not be stored. `?` converts it into the error alone.
///
/// `E` is [`Error`] for a heap, and [`fixed::Error`](crate::fixed::Error) for an allocator with fixed addresses.
///
/// ```
/// let mut heap = snugheap::Heap::new(64 << 10)?;
/// let refusal = heap.alloc([7_u8; 70_000]).unwrap_err();
/// assert!(refusal.error().is_out_of_memory());
/// assert_eq!(refusal.into_inner()[0], 7);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct AllocError<T, E = Error> {
    /// Why the call failed.
    pub error: E,
    /// The value, untouched.
    pub value: T,
}

impl<T, E> AllocError<T, E> {
    pub(crate) fn new(error: E, value: T) -> Self {
        Self { error, value }
    }

    /// Why the call failed. See [`AllocError`] for an example.
    pub fn error(&self) -> &E {
        &self.error
    }

    /// The value, untouched. See [`AllocError`] for an example.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> From<AllocError<T>> for Error {
    fn from(refusal: AllocError<T>) -> Self {
        refusal.error
    }
}

impl<T, E: fmt::Debug> fmt::Debug for AllocError<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AllocError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<T, E: fmt::Display> fmt::Display for AllocError<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T, E: core::error::Error> core::error::Error for AllocError<T, E> {}

/// For `verify`: `rule` must hold.
pub(crate) fn check(rule: &'static str, holds: bool) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Corrupt { rule, figures: None }) }
}

/// For `verify`: a cached figure must equal its recount.
pub(crate) fn recount(rule: &'static str, cached: usize, counted: usize) -> Result<(), Error> {
    if cached == counted { Ok(()) } else { Err(Error::Corrupt { rule, figures: Some((cached, counted)) }) }
}

/// A rule of the format that a save does not keep to.
#[cfg(feature = "serde")]
pub(crate) struct BrokenRule(pub(crate) &'static str);

/// For `load`: `rule` must hold.
#[cfg(feature = "serde")]
pub(crate) fn require(rule: &'static str, holds: bool) -> Result<(), BrokenRule> {
    if holds { Ok(()) } else { Err(BrokenRule(rule)) }
}
