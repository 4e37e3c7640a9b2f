//! The program's global allocator, which can keep the program's own tables out of the system's allocator.
//!
//! `--against system` measures that allocator. If the tables grew in it too, the history's blocks would fill the
//! holes that they leave, and it would seem to need less than it does.
//!
//! SETTLED: `MAPS_LARGE_BLOCKS` is set once, at the latest by the first large block. So a block's layout tells
//! where it came from.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr,
    sync::OnceLock,
};

/// Below the 128 KiB from which glibc maps a block itself, since freeing such a block changes its settings.
const LARGE_BYTES: usize = 32 << 10;
/// No system has smaller pages.
const PAGE_ALIGN: usize = 4096;

static MAPS_LARGE_BLOCKS: OnceLock<bool> = OnceLock::new();

/// Gives each large block pages of its own from now on. It has no effect once a large block has been allocated.
pub fn keep_apart() {
    _ = MAPS_LARGE_BLOCKS.set(true);
}

fn is_mapped(size: usize, align: usize) -> bool {
    size >= LARGE_BYTES && align <= PAGE_ALIGN && *MAPS_LARGE_BLOCKS.get_or_init(|| false)
}

/// Zeroed pages, or null.
fn map(bytes: usize) -> *mut u8 {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: without `MAP_FIXED` the system picks addresses that nothing else uses.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    if start == libc::MAP_FAILED { ptr::null_mut() } else { start.cast() }
}

struct OwnMemory;

#[global_allocator]
static OWN_MEMORY: OwnMemory = OwnMemory;

// SAFETY: a block is the system allocator's, or a whole mapping with the alignment of a page. By SETTLED it goes
// back the way that it came.
unsafe impl GlobalAlloc for OwnMemory {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            return map(layout.size());
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            return map(layout.size());
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: SETTLED, and the caller gives the block up.
        unsafe {
            if is_mapped(layout.size(), layout.align()) {
                libc::munmap(block.cast(), layout.size());
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block and a valid new layout. By SETTLED, the system allocator gets
        // only a block that is its own, and that stays so.
        unsafe {
            if !is_mapped(old.size().max(new_size), old.align()) {
                return System.realloc(block, old, new_size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, old.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, old.size().min(new_size));
                self.dealloc(block, old);
            }
            moved
        }
    }
}
