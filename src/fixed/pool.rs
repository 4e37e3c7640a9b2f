//! An allocator of equal slots, which are freed in any order.
//!
//! LINKED: `free` heads a list of the slots that were freed. Each holds the next one's address in its
//! first bytes, unaligned. Slots that were never used lie above the bump pointer.

use core::alloc::Layout;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::bump::Bump;
use super::error::Error;
use super::placer::{Placer, allocate, impl_allocator};
use super::usage::{Usage, impl_measure};

type Next = Option<NonNull<u8>>;

/// Serves one layout, in constant time and with no bytes spent on a block.
///
/// A slot is the layout, enlarged to hold a pointer and rounded up to its alignment. Any request that is
/// no larger and no more aligned gets a whole slot, and resizes in place within it.
///
/// ```
/// use allocator_api2::boxed::Box;
/// use std::alloc::Layout;
///
/// let mut buffer = [std::mem::MaybeUninit::uninit(); 24];
/// let pool = snugheap::fixed::Pool::new(&mut buffer, Layout::new::<[u8; 12]>());
/// let first = Box::new_in([1u8; 12], &pool);
/// let second = Box::new_in([2u8; 12], &pool);
/// assert!(Box::try_new_in([3u8; 12], &pool).is_err());
/// drop(first);
/// assert_eq!(Box::new_in([3u8; 12], &pool)[0] + second[0], 5);
/// ```
pub struct Pool<'buffer> {
    bump: Bump<'buffer>,
    slot: Layout,
    free: Cell<Next>,
    live_slots: Cell<usize>,
    carved_slots: Cell<usize>,
}

// SAFETY: `free` points into the buffer, which the pool borrows exclusively.
unsafe impl Send for Pool<'_> {}

impl<'buffer> Pool<'buffer> {
    /// Takes over `buffer`, of any size and alignment, in constant time. A slot is first touched when it
    /// is used.
    ///
    /// ```
    /// let mut buffer = Box::new_uninit_slice(100);
    /// let pool = snugheap::fixed::Pool::new(&mut buffer, std::alloc::Layout::new::<[u8; 30]>());
    /// assert_eq!(pool.usage().free_bytes, 90);
    /// ```
    pub const fn new(buffer: &'buffer mut [MaybeUninit<u8>], layout: Layout) -> Self {
        let slot = match Layout::from_size_align(size_of::<Next>(), layout.align()) {
            Ok(linkable) if layout.size() < linkable.size() => linkable,
            // Only an alignment of half the address space fails, and then the layout is empty.
            _ => layout,
        };
        Self {
            bump: Bump::new(buffer),
            slot: slot.pad_to_align(),
            free: Cell::new(None),
            live_slots: Cell::new(0),
            carved_slots: Cell::new(0),
        }
    }

    /// Allocates an uninitialised slot, in constant time. `Allocator::deallocate` frees it.
    ///
    /// # Errors
    /// If `layout` is larger or more aligned than a slot, or every slot is taken.
    ///
    /// ```
    /// use snugheap::fixed::{Error, Pool};
    /// use std::alloc::Layout;
    ///
    /// let mut buffer = Box::new_uninit_slice(100);
    /// let pool = Pool::new(&mut buffer, Layout::new::<u64>());
    /// assert!(pool.alloc_layout(Layout::new::<u16>()).is_ok());
    /// assert!(matches!(pool.alloc_layout(Layout::new::<u128>()), Err(Error::WrongLayout { .. })));
    /// ```
    #[inline]
    pub fn alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, Error> {
        allocate(self, layout).ok_or_else(|| {
            if self.serves(layout) {
                Error::full(layout, self.usage())
            } else {
                Error::WrongLayout { requested: layout, slot: self.slot }
            }
        })
    }

    /// The used, free and peak bytes, in whole slots and in constant time. [`Usage`] has an example.
    pub fn usage(&self) -> Usage {
        let (size, live, carved) = (self.slot.size(), self.live_slots.get(), self.carved_slots.get());
        let uncarved = self.bump.room(self.slot.align()).checked_div(size).unwrap_or(0);
        let free_bytes = (carved - live + uncarved) * size;
        // A slot is carved only when all the others are live.
        let peak_bytes = carved * size;
        Usage { used_bytes: live * size, free_bytes, peak_bytes, largest_block: free_bytes.min(size) }
    }

    #[inline]
    fn serves(&self, layout: Layout) -> bool {
        layout.size() <= self.slot.size() && layout.align() <= self.slot.align()
    }
}

// SAFETY: PLACED: a slot is new from the bump pointer or, by LINKED, was freed.
unsafe impl Placer for Pool<'_> {
    #[inline]
    fn place(&self, layout: Layout) -> Option<NonNull<u8>> {
        if !self.serves(layout) {
            return None;
        }
        let slot = if let Some(slot) = self.free.get() {
            // SAFETY: LINKED.
            self.free.set(unsafe { slot.cast::<Next>().read_unaligned() });
            slot
        } else {
            let slot = self.bump.take(self.slot)?;
            self.carved_slots.update(|carved| carved + 1);
            slot
        };
        self.live_slots.update(|live| live + 1);
        Some(slot)
    }

    #[inline]
    unsafe fn release(&self, slot: NonNull<u8>, _: usize) {
        // SAFETY: the slot is ours again, and large enough for a pointer. This extends LINKED.
        unsafe { slot.cast::<Next>().write_unaligned(self.free.replace(Some(slot))) };
        self.live_slots.update(|live| live - 1);
    }

    #[inline]
    unsafe fn resize_in_place(&self, _: NonNull<u8>, _: usize, new: Layout) -> bool {
        self.serves(new)
    }

    #[inline]
    fn own_pointer(&self, slot: NonNull<u8>) -> NonNull<u8> {
        self.bump.start().with_addr(slot.addr())
    }
}

impl_allocator!(Pool<'_>);
impl_measure!(Pool);
