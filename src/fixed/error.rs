//! Why a fixed-address allocator refused a request.

use core::alloc::Layout;
use core::fmt;

use super::usage::Usage;
use crate::error::AllocError;

/// Why a request was refused. A refusal changes no block.
///
/// The `Allocator` trait's error carries no reason; each allocator's `alloc_layout` gives this one.
///
/// ```
/// use snugheap::fixed::Linear;
///
/// let mut buffer = Box::new_uninit_slice(16);
/// let error = Linear::new(&mut buffer).alloc_slice(&[0u8; 20]).unwrap_err();
/// assert_eq!(
///     error.to_string(),
///     "buffer is full: 20 B aligned to 1 requested, 16 B free, and the largest block is 16 B"
/// );
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// No free block holds the request.
    Full {
        /// What was asked for.
        requested: Layout,
        /// The bytes free in all.
        free_bytes: usize,
        /// The largest request that would have fitted, alignment aside.
        largest_block: usize,
    },
    /// The request is larger or more aligned than a pool's slots.
    WrongLayout {
        /// What was asked for.
        requested: Layout,
        /// What the pool serves.
        slot: Layout,
    },
    /// A slice would exceed `isize::MAX` bytes.
    TooLong {
        /// The items asked for.
        len: usize,
        /// The size of one item.
        item_bytes: usize,
    },
    /// A marker came from another stack.
    ForeignMarker,
    /// The OS refused the pages for a guarded block.
    #[cfg(all(feature = "std", any(unix, windows)))]
    Pages(crate::memory::pages::PageError),
    /// The system allocator had no room for a block's record.
    NoRoomForRecord,
}

impl Error {
    #[inline]
    pub(super) fn full(requested: Layout, usage: Usage) -> Self {
        Self::Full { requested, free_bytes: usage.free_bytes, largest_block: usage.largest_block }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Full { requested, free_bytes, largest_block } => write!(
                f,
                "buffer is full: {} requested, {free_bytes} B free, and the largest block is {largest_block} B",
                Shown(requested)
            ),
            Self::WrongLayout { requested, slot } => {
                write!(f, "{} requested from a pool whose slots are {}", Shown(requested), Shown(slot))
            }
            Self::TooLong { len, item_bytes } => {
                write!(f, "{len} items of {item_bytes} B exceed isize::MAX bytes")
            }
            Self::ForeignMarker => f.write_str("the marker belongs to another stack"),
            #[cfg(all(feature = "std", any(unix, windows)))]
            Self::Pages(error) => write!(f, "no pages for a guarded block: {error}"),
            Self::NoRoomForRecord => f.write_str("the system allocator has no room for the block's record"),
        }
    }
}

impl core::error::Error for Error {}

/// A layout, as messages spell it.
pub(super) struct Shown(pub Layout);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} B aligned to {}", self.0.size(), self.0.align())
    }
}

/// An [`Error`] with the value that found no room. `?` converts it into the error alone.
///
/// ```
/// use snugheap::fixed::{Linear, Refused};
///
/// let Refused { error, value } = Linear::new(&mut []).alloc(String::from("boss")).unwrap_err();
/// assert!(error.to_string().starts_with("buffer is full"));
/// assert_eq!(value, "boss");
/// ```
pub type Refused<T> = AllocError<T, Error>;

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}
