//! An allocator whose blocks lie against pages that fault.
//!
//! ```text
//! | no access | slack, block | no access |
//! ```
//!
//! MAPPED: the ledger owns a reservation for each live block, with the block's pages committed.

use core::alloc::Layout;
use core::cell::RefCell;
use core::fmt;
use core::ptr::NonNull;
use std::io::Write;

use super::error::Error;
use super::ledger::Ledger;
use super::placer::{Placer, dangling, impl_allocator};
use crate::memory::pages::{PageError, Pages, page_size};

/// The edge of each block that touches a guard page. See [`Guarded::with`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guard {
    /// An overrun faults.
    #[default]
    Behind,
    /// An underrun faults.
    Before,
}

/// Gives each block pages of its own, so that an overrun or a use after free faults on the spot.
///
/// A block ends as close to a no-access page as its alignment allows, which is exactly there for every
/// Rust type and array. A freed block loses its memory and all access, and its addresses are kept from
/// reuse for the next 4,096 frees. Every resize moves the block. A double or foreign free aborts the
/// process with a message.
///
/// This is for debugging: a block costs at least a page, and each call a few system calls. Linux's default
/// limit on mappings allows about 30,000 live blocks. Dropping it releases every block.
///
/// ```
/// let guarded = snugheap::fixed::Guarded::new();
/// let samples = allocator_api2::boxed::Box::new_in([0i16; 100], &guarded);
/// let end = samples.as_ptr_range().end; // writing here would fault
/// assert_eq!(end.addr() % snugheap::pages::page_size(), 0);
/// ```
pub struct Guarded {
    guard: Guard,
    ledger: RefCell<Ledger<Pages>>,
}

impl Guarded {
    /// Guards behind each block. Asks nothing of the OS yet.
    pub const fn new() -> Self {
        Self::with(Guard::Behind, 4096)
    }

    /// Guards the chosen edge, and keeps the addresses of the last `quarantine` freed blocks from reuse.
    ///
    /// ```
    /// use snugheap::fixed::{Guard, Guarded};
    ///
    /// let guarded = Guarded::with(Guard::Before, 100);
    /// let samples = allocator_api2::boxed::Box::new_in([0i16; 100], &guarded);
    /// assert_eq!(samples.as_ptr().addr() % snugheap::pages::page_size(), 0);
    /// ```
    pub const fn with(guard: Guard, quarantine: usize) -> Self {
        Self { guard, ledger: RefCell::new(Ledger::new(quarantine)) }
    }

    /// Allocates a block. `Allocator::deallocate` frees it.
    ///
    /// # Errors
    /// If the OS has no addresses, memory or mappings left.
    ///
    /// ```
    /// let guarded = snugheap::fixed::Guarded::new();
    /// guarded.alloc_layout(std::alloc::Layout::new::<u64>())?;
    /// assert_eq!(guarded.live_blocks(), 1);
    /// # Ok::<(), snugheap::fixed::Error>(())
    /// ```
    pub fn alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, Error> {
        if layout.size() == 0 {
            return Ok(dangling(layout));
        }
        let mut ledger = self.ledger.borrow_mut();
        if !ledger.make_room() {
            return Err(Error::NoRoomForRecord);
        }
        let (pages, block) = self.map(layout).map_err(Error::Pages)?;
        ledger.live.insert(block.addr().get(), pages);
        Ok(block)
    }

    /// How many blocks are allocated, in constant time. [`alloc_layout`](Self::alloc_layout) has an example.
    pub fn live_blocks(&self) -> usize {
        self.ledger.borrow().live.len()
    }

    fn map(&self, layout: Layout) -> Result<(Pages, NonNull<u8>), PageError> {
        let page = page_size();
        // The guard in front is as long as the alignment, so the pages after it are aligned too.
        let front = layout.align().max(page);
        let committed = layout.size().next_multiple_of(page);
        let pages = Pages::reserve_aligned(front.saturating_add(committed).saturating_add(page), front)?;
        pages.commit(front..front + committed)?;
        let slack = match self.guard {
            Guard::Behind => (committed - layout.size()) & !(layout.align() - 1),
            Guard::Before => 0,
        };
        // SAFETY: the offset lies within the reservation.
        let block = unsafe { pages.as_ptr().add(front + slack) };
        Ok((pages, block))
    }
}

// SAFETY: PLACED follows from MAPPED.
unsafe impl Placer for Guarded {
    fn place(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.alloc_layout(layout).ok()
    }

    unsafe fn release(&self, block: NonNull<u8>, _: usize) {
        let mut ledger = self.ledger.borrow_mut();
        let Some(pages) = ledger.live.remove(&block.addr().get()) else {
            // A panic would allocate, perhaps from this allocator.
            let _ = writeln!(std::io::stderr(), "double or foreign free of {block:p} in a Guarded allocator");
            std::process::abort();
        };
        // If this fails the pages are released instead, which also makes them fault.
        if pages.decommit(0..pages.len()).is_ok() {
            ledger.remember_freed(pages);
        }
    }

    unsafe fn resize_in_place(&self, _: NonNull<u8>, _: usize, _: Layout) -> bool {
        false
    }
}

impl_allocator!(Guarded);

impl Default for Guarded {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guarded")
            .field("guard", &self.guard)
            .field("live_blocks", &self.live_blocks())
            .finish()
    }
}
