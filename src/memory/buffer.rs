//! Raw bytes from the global allocator, for the copies that lie outside a budget.

use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use core::ptr::NonNull;

/// Uninitialised memory that only grows.
pub(crate) struct Buffer {
    start: NonNull<u8>,
    layout: Layout,
}

impl Buffer {
    pub(crate) const EMPTY: Self = Self { start: NonNull::dangling(), layout: Layout::new::<()>() };

    #[inline]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Makes room for `bytes` at a multiple of `align`. The contents are lost.
    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize, align: usize) {
        if bytes > self.layout.size() || align > self.layout.align() {
            // Whatever has outgrown its buffer once is likely to grow again.
            let bytes = bytes.max(self.layout.size() + self.layout.size() / 4).max(1);
            let layout = Layout::from_size_align(bytes, align).expect("the copy fits in memory");
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc(layout) }).unwrap_or_else(|| handle_alloc_error(layout));
            *self = Self { start, layout };
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: it was allocated with this layout.
            unsafe { dealloc(self.start.as_ptr(), self.layout) }
        }
    }
}
