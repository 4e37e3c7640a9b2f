//! What `Tracked` has seen: blocks, misuses, and their text.

use core::alloc::Layout;
use core::fmt;
use core::time::Duration;
use std::alloc::System;

use allocator_api2::vec::Vec;

use super::error::Shown;

/// One block of a [`Tracked`](super::Tracked) allocator. [`Report`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// How many blocks were allocated before it. Resizing keeps the number, time and label.
    pub number: u64,
    /// Where it starts.
    pub address: usize,
    /// The size and alignment last asked for.
    pub layout: Layout,
    /// When it was allocated, counted from the first block. Zero where `std` has no clock.
    pub time: Duration,
    /// The label in force when it was allocated.
    pub label: &'static str,
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, address, layout, time, label } = *self;
        write!(f, "block {number} ({label}): {} at {address:#x}, allocated at {time:.1?}", Shown(layout))
    }
}

/// A free or resize that [`Tracked`](super::Tracked) kept from its allocator.
/// [`try_deallocate`](super::Tracked::try_deallocate) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misuse {
    /// The block was freed already.
    DoubleFree(Record),
    /// No live block starts at the address, nor any of the 1,024 freed last.
    ForeignFree {
        /// The address that was passed.
        address: usize,
    },
    /// The block has another layout. It stays allocated.
    WrongLayout {
        /// The block at that address.
        block: Record,
        /// The layout that was passed.
        given: Layout,
    },
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::DoubleFree(block) => write!(f, "double free of {block}"),
            Self::ForeignFree { address } => write!(f, "free of {address:#x}, where no block starts"),
            Self::WrongLayout { block, given } => write!(f, "free with {} of {block}", Shown(given)),
        }
    }
}

impl core::error::Error for Misuse {}

/// The blocks that were never freed, and the frees that were wrong. `Display` prints a line for each.
///
/// It is a copy, held in the system allocator, so it can be taken under a [`Locked`](super::Locked). Unless a
/// method says otherwise, it takes constant time.
///
/// ```
/// use allocator_api2::boxed::Box;
///
/// let tracked = snugheap::fixed::Tracked::new(std::alloc::System);
/// tracked.set_label("audio");
/// let samples = Box::new_in([0i16; 50], &tracked);
/// let report = tracked.report();
/// assert_eq!((report.blocks()[0].label, report.live_bytes()), ("audio", 100));
/// assert!(report.to_string().starts_with("not freed: 100 B in 1 block\n"));
/// drop(samples);
/// assert!(tracked.report().is_clean());
/// ```
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) blocks: Vec<Record, System>,
    pub(super) misuses: usize,
    pub(super) first_misuse: Option<Misuse>,
}

impl Report {
    /// The live blocks, oldest first.
    pub fn blocks(&self) -> &[Record] {
        &self.blocks
    }

    /// The sum of their sizes, in time linear in their number.
    pub fn live_bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.layout.size()).sum()
    }

    /// How many frees and resizes were refused.
    pub fn misuses(&self) -> usize {
        self.misuses
    }

    /// The first of them, from which the others often follow.
    pub fn first_misuse(&self) -> Option<Misuse> {
        self.first_misuse
    }

    /// Whether it shows neither a live block nor a misuse.
    pub fn is_clean(&self) -> bool {
        self.blocks.is_empty() && self.misuses == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.blocks.len();
        write!(
            f,
            "not freed: {} B in {count} block{}",
            self.live_bytes(),
            if count == 1 { "" } else { "s" }
        )?;
        self.blocks.iter().try_for_each(|block| write!(f, "\n  {block}"))?;
        match self.first_misuse {
            Some(first) => write!(f, "\nmisuses: {}, the first a {first}", self.misuses),
            None => Ok(()),
        }
    }
}
