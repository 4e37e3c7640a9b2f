//! An allocator that takes its blocks back newest first.
//!
//! ```text
//! | padding | block, in whole words | footer | padding | block | footer | free ...
//! ```
//!
//! CHAIN: unless the top is 0, an aligned footer ends at the top. It holds the top from before its
//! block, for which the same is true. Footers lie outside every block.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::bump::Bump;
use super::error::Error;
use super::placer::{Placer, deallocate, impl_allocator};
use super::usage::{Usage, impl_measure};
use super::values::impl_values;

const WORD: usize = size_of::<Footer>();

/// The top from before a block, and whether the block has been freed.
#[derive(Clone, Copy)]
struct Footer(usize);

impl Footer {
    #[inline]
    fn live(previous_top: usize) -> Self {
        Self(previous_top << 1)
    }

    #[inline]
    fn freed(self) -> Self {
        Self(self.0 | 1)
    }

    #[inline]
    fn is_freed(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline]
    fn previous_top(self) -> usize {
        self.0 >> 1
    }
}

/// The bytes from the start of a block of `size` to the end of its footer.
#[inline]
fn footprint(size: usize) -> usize {
    (size + 2 * WORD - 1) & !(WORD - 1)
}

/// Takes blocks back newest first, one by one or down to a [`Marker`].
///
/// Each block is rounded up to whole words and costs one more word. A block that is freed out of order
/// is marked, and its bytes come back as soon as those above it have. The newest block grows in place;
/// every block shrinks in place.
///
/// ```
/// use allocator_api2::boxed::Box;
///
/// let mut buffer = [std::mem::MaybeUninit::uninit(); 256];
/// let stack = snugheap::fixed::Stack::new(&mut buffer);
/// let level = Box::new_in([1u32; 10], &stack);
/// let room = Box::new_in([2u32; 10], &stack);
/// drop(level); // out of order: it waits for `room`
/// assert_eq!(*room, [2; 10]);
/// drop(room);
/// assert_eq!(stack.usage().used_bytes, 0);
/// ```
pub struct Stack<'buffer> {
    bump: Bump<'buffer>,
}

/// A height of a [`Stack`], to go back to. See [`Stack::rewind`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    buffer_address: usize,
    top: usize,
}

impl<'buffer> Stack<'buffer> {
    /// Takes over `buffer`, of any size and alignment, in constant time.
    ///
    /// ```
    /// let mut buffer = [std::mem::MaybeUninit::uninit(); 64];
    /// assert_eq!(snugheap::fixed::Stack::new(&mut buffer).usage().free_bytes, 64);
    /// ```
    #[inline]
    pub const fn new(buffer: &'buffer mut [MaybeUninit<u8>]) -> Self {
        Self { bump: Bump::new(buffer) }
    }

    /// The present height, in constant time. [`rewind`](Self::rewind) has an example.
    #[inline]
    pub fn marker(&self) -> Marker {
        Marker { buffer_address: self.bump.start().addr().get(), top: self.bump.top() }
    }

    /// Frees the blocks that start above `marker`, in time linear in their number, and drops nothing.
    /// A block that reaches across the marker is kept whole, so a stale marker does no harm.
    ///
    /// Raw pointers to the blocks below stay valid. To keep references, use [`scope`](Self::scope).
    ///
    /// # Errors
    /// If the marker was taken over another buffer.
    ///
    /// ```
    /// # let mut buffer = Box::new_uninit_slice(256);
    /// let mut stack = snugheap::fixed::Stack::new(&mut buffer);
    /// stack.alloc_str("the whole game")?;
    /// let before_level = stack.marker();
    /// stack.alloc_str("one level")?;
    /// stack.rewind(before_level)?;
    /// assert_eq!(stack.marker(), before_level);
    /// # Ok::<(), snugheap::fixed::Error>(())
    /// ```
    pub fn rewind(&mut self, marker: Marker) -> Result<(), Error> {
        if marker.buffer_address != self.marker().buffer_address {
            return Err(Error::ForeignMarker);
        }
        // SAFETY: `&mut self` ends every safe use of a block (PLACED).
        unsafe { self.pop_while(|footer| footer.is_freed() || footer.previous_top() >= marker.top) };
        Ok(())
    }

    /// Lends all the free space to `work` as a stack of its own, and takes it back in constant time.
    /// Earlier blocks stay usable throughout, but this stack is full until `work` returns.
    ///
    /// ```
    /// # let mut buffer = Box::new_uninit_slice(256);
    /// let stack = snugheap::fixed::Stack::new(&mut buffer);
    /// let heights = stack.alloc_slice(&[9, 1, 5])?;
    /// let before = stack.marker();
    /// let median = stack.scope(|scratch| {
    ///     let sorted = scratch.alloc_slice(heights).unwrap();
    ///     sorted.sort();
    ///     sorted[1]
    /// });
    /// assert_eq!((median, heights[0], stack.marker()), (5, 9, before));
    /// # Ok::<(), snugheap::fixed::Error>(())
    /// ```
    pub fn scope<R>(&self, work: impl FnOnce(&Stack<'_>) -> R) -> R {
        let Usage { used_bytes, peak_bytes, largest_block, .. } = self.usage();
        let buffer = self.alloc_buffer(largest_block).expect("the largest block fits");
        let scope =
            Scope { outer: self, used_bytes, peak_bytes, len: largest_block, inner: Stack::new(buffer) };
        work(&scope.inner)
    }

    /// Frees every block in constant time, and drops nothing.
    ///
    /// ```
    /// # let mut buffer = Box::new_uninit_slice(64);
    /// let mut stack = snugheap::fixed::Stack::new(&mut buffer);
    /// stack.alloc(1u8)?;
    /// stack.reset();
    /// assert_eq!(stack.usage().used_bytes, 0);
    /// # Ok::<(), snugheap::fixed::Error>(())
    /// ```
    #[inline]
    pub fn reset(&mut self) {
        self.bump.reset();
    }

    /// The used, free and peak bytes, in constant time. [`Usage`] has an example.
    #[inline]
    pub fn usage(&self) -> Usage {
        let largest_block = (self.bump.room(WORD) & !(WORD - 1)).saturating_sub(WORD);
        Usage { largest_block, ..self.bump.usage() }
    }

    /// # Safety
    /// `end` is within the buffer, and at least a word into it.
    #[inline]
    unsafe fn footer_below(&self, end: usize) -> NonNull<Footer> {
        // SAFETY: the caller's contract.
        unsafe { self.bump.start().add(end - WORD).cast() }
    }

    /// # Safety
    /// `may_go` accepts only the footers of blocks that are no longer in use.
    #[inline]
    unsafe fn pop_while(&self, may_go: impl Fn(Footer) -> bool) {
        let mut top = self.bump.top();
        while top != 0 {
            // SAFETY: CHAIN.
            let footer = unsafe { self.footer_below(top).read() };
            if !may_go(footer) {
                break;
            }
            top = footer.previous_top();
        }
        // SAFETY: only blocks that may go lie above `top`.
        unsafe { self.bump.set_top(top) };
    }
}

/// The block under a scope's stack. Dropping it gives the block back, also in a panic.
struct Scope<'a> {
    outer: &'a Stack<'a>,
    used_bytes: usize,
    peak_bytes: usize,
    len: usize,
    inner: Stack<'a>,
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let layout = Layout::array::<u8>(self.len).expect("it was allocated");
        // SAFETY: the inner stack lies over that block, and no reference into it left the scope.
        unsafe { deallocate(self.outer, self.inner.bump.start(), layout) };
        self.outer.bump.set_peak(self.peak_bytes.max(self.used_bytes + self.inner.bump.peak()));
    }
}

// SAFETY: PLACED follows from INSIDE, as the top is lowered only over freed bytes.
unsafe impl Placer for Stack<'_> {
    #[inline]
    fn place(&self, layout: Layout) -> Option<NonNull<u8>> {
        let footer = Footer::live(self.bump.top());
        let padded = Layout::from_size_align(footprint(layout.size()), layout.align().max(WORD)).ok()?;
        let block = self.bump.take(padded)?;
        // SAFETY: the last word taken is aligned and lies past the block. This extends CHAIN.
        unsafe { self.footer_below(self.bump.top()).write(footer) };
        Some(block)
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, size: usize) {
        // SAFETY: by CHAIN the block's footer is there; only freed blocks are popped.
        unsafe {
            let footer = self.footer_below(self.bump.offset_of(block) + footprint(size));
            footer.write(footer.read().freed());
            self.pop_while(Footer::is_freed);
        }
    }

    unsafe fn resize_in_place(&self, block: NonNull<u8>, size: usize, new: Layout) -> bool {
        let start = self.bump.offset_of(block);
        let (end, new_end) = (start + footprint(size), start.saturating_add(footprint(new.size())));
        // SAFETY: by CHAIN a footer ends at `end`. It moves to `new_end` only once that is known to be
        // this block's; below other blocks, the old one stays to head the bytes given up.
        unsafe {
            let footer = self.footer_below(end).read();
            if end == self.bump.top() {
                if !self.bump.set_top(new_end) {
                    return false;
                }
            } else if new_end < end {
                self.footer_below(end).write(Footer::live(new_end).freed());
            } else {
                return new_end == end;
            }
            self.footer_below(new_end).write(footer);
        }
        true
    }

    #[inline]
    fn own_pointer(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.bump.start().with_addr(block.addr())
    }
}

impl_allocator!(Stack<'_>);
impl_measure!(Stack);
impl_values!(Stack);
