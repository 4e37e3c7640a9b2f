//! The bump pointer under `Linear`, `Stack` and `Pool`. It never touches its buffer.
//!
//! INSIDE: the top lies within the buffer or at its end, and the bytes above it are lent to nobody.

use core::alloc::Layout;
use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::usage::Usage;

pub(super) struct Bump<'buffer> {
    start: NonNull<u8>,
    len: usize,
    /// One byte below the top, so that aligning it is a single `or`.
    last: Cell<*mut u8>,
    /// The highest top that has since been lowered. `take` need not keep it up.
    earlier_peak: Cell<usize>,
    buffer: PhantomData<&'buffer mut [MaybeUninit<u8>]>,
}

// SAFETY: the pointers stand for the exclusive borrow of the buffer, which is `Send`.
unsafe impl Send for Bump<'_> {}

impl<'buffer> Bump<'buffer> {
    #[inline]
    pub const fn new(buffer: &'buffer mut [MaybeUninit<u8>]) -> Self {
        let len = buffer.len();
        let start = NonNull::from_mut(buffer).cast::<u8>();
        let last = Cell::new(start.as_ptr().wrapping_sub(1));
        Self { start, len, last, earlier_peak: Cell::new(0), buffer: PhantomData }
    }

    /// Raises the top past a block of `layout`, which is not empty.
    #[inline]
    pub fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let below = self.last.get().map_addr(|last| last | (layout.align() - 1));
        let last = below.wrapping_add(layout.size());
        // The old top and the padded size are each at most `isize::MAX`, so the new top cannot wrap.
        if self.top_above(last) > self.len {
            return None;
        }
        self.last.set(last);
        // SAFETY: the block lies in the buffer, which does not hold the null address.
        Some(unsafe { NonNull::new_unchecked(below.wrapping_add(1)) })
    }

    /// The offset of the first byte that is not taken.
    #[inline]
    pub fn top(&self) -> usize {
        self.top_above(self.last.get())
    }

    #[inline]
    fn top_above(&self, last: *mut u8) -> usize {
        last.addr().wrapping_sub(self.start.addr().get() - 1)
    }

    /// Moves the top, unless that would pass the end of the buffer.
    ///
    /// # Safety
    /// No byte above `top` is still in use.
    #[inline]
    pub unsafe fn set_top(&self, top: usize) -> bool {
        let fits = top <= self.len;
        if fits {
            self.earlier_peak.set(self.peak());
            self.last.set(self.start.as_ptr().wrapping_add(top).wrapping_sub(1));
        }
        fits
    }

    #[inline]
    pub fn reset(&mut self) {
        // SAFETY: a block's life ends when its allocator is borrowed mutably (PLACED).
        unsafe { self.set_top(0) };
    }

    #[inline]
    pub fn peak(&self) -> usize {
        self.earlier_peak.get().max(self.top())
    }

    /// Overrules the peak, for a block that was lent out whole but used only in part.
    #[inline]
    pub fn set_peak(&self, peak: usize) {
        self.earlier_peak.set(peak);
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline]
    pub fn offset_of(&self, block: NonNull<u8>) -> usize {
        block.addr().get() - self.start.addr().get()
    }

    /// The bytes above the top once it is aligned to `align`, a power of two.
    #[inline]
    pub fn room(&self, align: usize) -> usize {
        self.len.saturating_sub(self.top_above(self.last.get().map_addr(|last| last | (align - 1))))
    }

    #[inline]
    pub fn usage(&self) -> Usage {
        let free_bytes = self.room(1);
        Usage { used_bytes: self.top(), free_bytes, peak_bytes: self.peak(), largest_block: free_bytes }
    }
}
