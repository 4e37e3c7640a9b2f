//! An allocator that only bumps a pointer, and frees everything at once.

use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::bump::Bump;
use super::placer::{Placer, impl_allocator};
use super::usage::{Usage, impl_measure};
use super::values::impl_values;

/// Hands out a buffer from start to end, and takes it all back at once.
///
/// It keeps nothing inside the buffer and reads it only to move a block that grows, so it suits
/// write-combined and GPU-mapped memory. The newest block grows in place, and its bytes come back if it
/// is freed or shrunk. The bytes of any other block wait for [`reset`](Self::reset).
///
/// ```
/// use allocator_api2::vec::Vec;
///
/// let mut buffer = Box::new_uninit_slice(4096);
/// let mut frame = snugheap::fixed::Linear::new(&mut buffer);
/// for _ in 0..1000 {
///     let mut visible = Vec::new_in(&frame);
///     visible.extend(0..100u32);
///     assert_eq!(*frame.alloc(visible.iter().sum::<u32>())?, 4950);
///     drop(visible);
///     frame.reset();
/// }
/// # Ok::<(), snugheap::fixed::Error>(())
/// ```
pub struct Linear<'buffer> {
    bump: Bump<'buffer>,
}

impl<'buffer> Linear<'buffer> {
    /// Takes over `buffer`, of any size and alignment, in constant time.
    ///
    /// ```
    /// let mut buffer = [std::mem::MaybeUninit::uninit(); 64];
    /// assert_eq!(snugheap::fixed::Linear::new(&mut buffer).usage().free_bytes, 64);
    /// ```
    #[inline]
    pub const fn new(buffer: &'buffer mut [MaybeUninit<u8>]) -> Self {
        Self { bump: Bump::new(buffer) }
    }

    /// Frees every block in constant time, and drops nothing.
    ///
    /// ```
    /// # let mut buffer = Box::new_uninit_slice(64);
    /// let mut frame = snugheap::fixed::Linear::new(&mut buffer);
    /// frame.alloc(1u8)?;
    /// frame.reset();
    /// assert_eq!(frame.usage().used_bytes, 0);
    /// # Ok::<(), snugheap::fixed::Error>(())
    /// ```
    ///
    /// No reference to a block outlives it:
    ///
    /// ```compile_fail,E0502
    /// # let mut buffer = Box::new_uninit_slice(64);
    /// let mut frame = snugheap::fixed::Linear::new(&mut buffer);
    /// let value = frame.alloc(1u8).unwrap();
    /// frame.reset();
    /// *value = 2;
    /// ```
    #[inline]
    pub fn reset(&mut self) {
        self.bump.reset();
    }

    /// The used, free and peak bytes, in constant time. [`Usage`] has an example.
    #[inline]
    pub fn usage(&self) -> Usage {
        self.bump.usage()
    }
}

// SAFETY: PLACED follows from INSIDE, as the top is lowered only over the bytes of the newest block.
unsafe impl Placer for Linear<'_> {
    #[inline]
    fn place(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.bump.take(layout)
    }

    #[inline]
    unsafe fn release(&self, block: NonNull<u8>, size: usize) {
        // SAFETY: the caller's contract; here an empty layout is no special case.
        unsafe { self.resize_in_place(block, size, Layout::new::<()>()) };
    }

    #[inline]
    unsafe fn resize_in_place(&self, block: NonNull<u8>, size: usize, new: Layout) -> bool {
        let start = self.bump.offset_of(block);
        if start + size == self.bump.top() {
            // SAFETY: no block lies above this one (INSIDE).
            unsafe { self.bump.set_top(start + new.size()) }
        } else {
            new.size() <= size
        }
    }

    #[inline]
    fn own_pointer(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.bump.start().with_addr(block.addr())
    }
}

impl_allocator!(Linear<'_>);
impl_measure!(Linear);
impl_values!(Linear);
