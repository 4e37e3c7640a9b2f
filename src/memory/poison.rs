//! Marks memory that no object occupies, so that a raw pointer kept too long shows itself.

use core::ptr::NonNull;

/// The byte that fills vacated memory in debug builds, and after [`Heap::move_everything`].
///
/// [`Heap::move_everything`]: crate::Heap::move_everything
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let lives = heap.alloc(3_u8)?;
/// heap.move_everything();
/// assert_ne!(heap[lives], snugheap::POISON); // a handle follows its object; a raw pointer would not
/// # Ok::<(), snugheap::Error>(())
/// ```
pub const POISON: u8 = 0xDD;

/// Debug builds fill no more of a block than this, so that freeing a huge array does not touch it all.
const DEBUG_FILL_LIMIT: usize = 64 << 10;

#[cfg(feature = "asan")]
unsafe extern "C" {
    safe fn __asan_poison_memory_region(start: *const u8, bytes: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, bytes: usize);
}

/// Marks bytes that were in use as vacant. Does nothing in an ordinary release build.
///
/// # Safety
/// The bytes are writable, and nothing needs their contents.
#[inline]
pub(crate) unsafe fn vacate(start: NonNull<u8>, bytes: usize) {
    if cfg!(debug_assertions) {
        // SAFETY: the caller gave up these bytes.
        unsafe { fill(start, bytes.min(DEBUG_FILL_LIMIT)) }
    }
    #[cfg(feature = "asan")]
    __asan_poison_memory_region(start.as_ptr(), bytes);
}

/// Overwrites vacant bytes with [`POISON`], in every build.
///
/// # Safety
/// As for [`vacate`].
#[inline]
pub(crate) unsafe fn fill(start: NonNull<u8>, bytes: usize) {
    occupy(start.as_ptr(), bytes);
    // SAFETY: the caller gave up these bytes.
    unsafe { start.write_bytes(POISON, bytes) }
    #[cfg(feature = "asan")]
    __asan_poison_memory_region(start.as_ptr(), bytes);
}

/// Undoes [`vacate`] for AddressSanitizer.
#[inline]
pub(crate) fn occupy(_start: *const u8, _bytes: usize) {
    #[cfg(feature = "asan")]
    __asan_unpoison_memory_region(_start, _bytes);
}
