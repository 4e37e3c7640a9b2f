//! Blocks of any size, freed in any order, on the heap's best-fit engine.
//!
//! ALONE: the state is reached only through `with_state`, whose callers neither nest nor run a user's code.

use core::alloc::Layout;
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::error::Error;
use super::placer::{Placer, allocate, impl_allocator};
use super::usage::{Usage, impl_measure};
use crate::region::{Block, Fit, GRANULE, HEADER, Region, block_bytes};

/// A general allocator: any layout, freed in any order, and neighbours merge as they are freed.
///
/// A block costs an 8-byte header and is rounded up to 16 bytes. Freeing takes constant time, and so does
/// allocating by [`Fit::Best`], until the buffer is so full that only a search of the holes can serve a
/// request. A request fails only if no free block holds it. A block shrinks in place, and grows in place
/// into free space behind it. If no other free block holds it, it moves into the free space on both its sides.
///
/// The lists' heads, about 2 KiB, are in the `FreeList` and not in the buffer.
///
/// ```
/// use allocator_api2::vec::Vec;
///
/// let mut buffer = Box::new_uninit_slice(4096);
/// let list = snugheap::fixed::FreeList::new(&mut buffer);
/// let mut scores = Vec::new_in(&list);
/// scores.extend(0..500u32);
/// assert!(scores.try_reserve(1000).is_err());
/// drop(scores);
/// assert_eq!(list.usage().used_bytes, 0);
/// ```
pub struct FreeList<'buffer> {
    state: UnsafeCell<State>,
    borrow: PhantomData<&'buffer mut [MaybeUninit<u8>]>,
}

struct State {
    region: Region,
    fit: Fit,
    peak_bytes: usize,
    buffer: NonNull<[MaybeUninit<u8>]>,
    /// Whether the region has been given the buffer. Until then it refuses every request.
    is_set_up: bool,
}

// SAFETY: the pointers stand for the exclusive borrow of the buffer, which is `Send`.
unsafe impl Send for FreeList<'_> {}

impl<'buffer> FreeList<'buffer> {
    /// Takes over `buffer`, of any alignment, with [`Fit::Best`] and in constant time. Up to 32 GiB of it
    /// is used, and none is touched until it is needed.
    ///
    /// ```
    /// let mut buffer = Box::new_uninit_slice(1000);
    /// assert!(snugheap::fixed::FreeList::new(&mut buffer).usage().largest_block > 950);
    /// ```
    pub const fn new(buffer: &'buffer mut [MaybeUninit<u8>]) -> Self {
        Self::with_fit(buffer, Fit::Best)
    }

    /// Like [`new`](Self::new), with a choice of fit.
    ///
    /// ```
    /// use allocator_api2::boxed::Box;
    /// use snugheap::fixed::{Fit, FreeList};
    ///
    /// let mut buffer = [std::mem::MaybeUninit::uninit(); 1000];
    /// let list = FreeList::with_fit(&mut buffer, Fit::Worst);
    /// let (first, second) = (Box::new_in(1, &list), Box::new_in(2, &list));
    /// drop(first);
    /// let third = Box::new_in(3, &list); // passes over the small hole
    /// assert!(&raw const *third > &raw const *second);
    /// ```
    pub const fn with_fit(buffer: &'buffer mut [MaybeUninit<u8>], fit: Fit) -> Self {
        let buffer = NonNull::from_mut(buffer);
        let state = State { region: Region::UNPLACED, fit, peak_bytes: 0, buffer, is_set_up: false };
        Self { state: UnsafeCell::new(state), borrow: PhantomData }
    }

    /// Allocates an uninitialised block, at the cost of the [`Fit`]. `Allocator::deallocate` frees it.
    ///
    /// # Errors
    /// If no free block holds it.
    ///
    /// ```
    /// use snugheap::fixed::{Error, FreeList};
    /// use std::alloc::Layout;
    ///
    /// let mut buffer = Box::new_uninit_slice(1000);
    /// let list = FreeList::new(&mut buffer);
    /// assert!(list.alloc_layout(Layout::new::<[u8; 600]>()).is_ok());
    /// assert!(matches!(list.alloc_layout(Layout::new::<[u8; 600]>()), Err(Error::Full { .. })));
    /// ```
    #[inline]
    pub fn alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, Error> {
        allocate(self, layout).ok_or_else(|| Error::full(layout, self.usage()))
    }

    /// The used, free and peak bytes. Walks the list of the largest holes. [`Usage`] has an example.
    pub fn usage(&self) -> Usage {
        self.with_state(|state| {
            state.set_up_region();
            let State { region, peak_bytes, .. } = state;
            Usage {
                used_bytes: region.used_bytes(),
                free_bytes: region.hole_bytes() + region.untouched_bytes(),
                peak_bytes: *peak_bytes,
                largest_block: region
                    .largest_hole(usize::MAX)
                    .max(region.untouched_bytes())
                    .saturating_sub(HEADER),
            }
        })
    }

    /// Checks every header and list, in time linear in the blocks: a way to notice that C code has
    /// written past a block.
    ///
    /// # Errors
    /// Names the first rule that is broken.
    ///
    /// ```
    /// let mut buffer = Box::new_uninit_slice(1000);
    /// let list = snugheap::fixed::FreeList::new(&mut buffer);
    /// let _block = allocator_api2::boxed::Box::new_in(1, &list);
    /// assert_eq!(list.verify(), Ok(()));
    /// ```
    pub fn verify(&self) -> Result<(), crate::error::Error> {
        self.with_state(|state| state.region.verify())
    }

    #[inline(always)]
    fn with_state<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        // SAFETY: ALONE, and a `FreeList` is not `Sync`.
        work(unsafe { &mut *self.state.get() })
    }
}

impl State {
    fn set_up_region(&mut self) {
        if core::mem::replace(&mut self.is_set_up, true) {
            return;
        }
        let skipped = self.buffer.addr().get().wrapping_neg() % GRANULE;
        if let Some(len) = self.buffer.len().checked_sub(skipped) {
            // SAFETY: the base is within the buffer, which is ours for `len` bytes from there, as the
            // region's OWNED asks.
            unsafe {
                self.region = Region::new(self.buffer.cast().add(skipped), GRANULE);
                self.region.set_limit(len.max(self.region.end()));
            }
        }
    }

    /// All that the short path leaves: the first request, other fits, and a lack of suitable holes.
    #[inline(never)]
    fn allocate_slowly(&mut self, bytes: usize, align: usize) -> Option<Block> {
        self.set_up_region();
        self.region.allocate_by(self.fit, bytes, align)
    }

    #[inline]
    fn note_peak(&mut self) {
        self.peak_bytes = self.peak_bytes.max(self.region.used_bytes());
    }
}

// SAFETY: PLACED: a block is the payload of one of the region's used blocks, which nothing here slides.
unsafe impl Placer for FreeList<'_> {
    #[inline]
    fn place(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.with_state(|state| {
            let bytes = block_bytes(layout.size());
            let block = match state.fit {
                Fit::Best if layout.align() <= GRANULE => state.region.allocate(bytes, 0),
                Fit::Best => state.region.allocate_aligned(bytes, layout.align()),
                Fit::First | Fit::Worst => None,
            };
            let block = block.or_else(|| state.allocate_slowly(bytes, layout.align()))?;
            state.note_peak();
            Some(state.region.payload(block))
        })
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, size: usize) {
        // SAFETY: the caller's block is a used block of the region.
        self.with_state(|State { region, .. }| unsafe {
            region.free_sized(region.block_at(block), block_bytes(size))
        })
    }

    #[inline]
    unsafe fn resize_in_place(&self, block: NonNull<u8>, _: usize, new: Layout) -> bool {
        self.with_state(|state| {
            // SAFETY: the caller's block is a used block of the region.
            let resized =
                unsafe { state.region.resize(state.region.block_at(block), block_bytes(new.size())) };
            state.note_peak();
            resized
        })
    }

    #[cold]
    unsafe fn resize_nearby(&self, block: NonNull<u8>, kept: usize, new: Layout) -> Option<NonNull<u8>> {
        self.with_state(|state| {
            let region = &mut state.region;
            // SAFETY: the caller's block is a used block of the region, and both sizes hold `kept` bytes.
            let moved =
                unsafe { region.refit(region.block_at(block), block_bytes(new.size()), new.align(), kept) }?;
            state.note_peak();
            Some(state.region.payload(moved))
        })
    }

    #[inline]
    fn own_pointer(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.with_state(|state| state.buffer.cast().with_addr(block.addr()))
    }
}

impl_allocator!(FreeList<'_>);
impl_measure!(FreeList);

/// The buffer goes back to its owner with no byte marked vacant.
#[cfg(feature = "asan")]
impl Drop for State {
    fn drop(&mut self) {
        crate::memory::poison::occupy(self.buffer.cast().as_ptr(), self.buffer.len());
    }
}
