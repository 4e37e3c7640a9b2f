//! The allocators that never move a block, each with its own call for giving memory back.
//!
//! OWNED: a `RawBlock` is the sole owner of its words, and goes back to the `Malloc` that they came from,
//! because a `Player` or a `Trial` has one allocator.
//! WRITTEN: a `Peer` writes every word of a block before it hands the block out.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr::NonNull,
};

use super::{Allocator, Check, Fault, Pattern};
use crate::history::Moment;

/// # Safety
/// `malloc` gives memory that fits the layout, and that nothing else uses until it is freed or the
/// allocator is dropped.
pub unsafe trait Malloc {
    /// # Safety
    /// The layout's size is not zero.
    unsafe fn malloc(&mut self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    /// `block` came from this allocator with this layout, and is not used again.
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout);

    fn trim(&mut self);
}

pub struct Peer<M> {
    malloc: M,
    /// A peer has no budget. This keeps a history from filling the machine.
    spare_words: u64,
}

/// A block of a `Malloc`. One of no words takes a word too.
pub struct RawBlock {
    start: NonNull<u64>,
    words: u32,
    align: u16,
}

impl RawBlock {
    fn layout(words: u32, align: u16) -> Option<Layout> {
        Layout::array::<u64>(words.max(1) as usize).ok()?.align_to(align.into()).ok()
    }

    /// Allocates a block, and leaves its words unwritten.
    #[inline(always)]
    pub fn new(malloc: &mut impl Malloc, words: usize, align: u16) -> Result<Self, Fault> {
        let mut allocate = || {
            let words = u32::try_from(words).ok()?;
            // SAFETY: `layout` never gives a size of zero.
            let start = unsafe { malloc.malloc(Self::layout(words, align)?) }?.cast();
            Some(Self { start, words, align })
        };
        allocate().ok_or_else(|| Fault::no_room_for(words))
    }

    /// # Safety
    /// The block came from `malloc`.
    #[inline(always)]
    pub unsafe fn free(self, malloc: &mut impl Malloc) {
        let layout = Self::layout(self.words, self.align).expect("the block was allocated with it");
        // SAFETY: the caller's contract, and by OWNED nothing else uses the block.
        unsafe { malloc.free(self.start.cast(), layout) }
    }

    /// Its first and its last word.
    #[inline(always)]
    pub fn ends(&self) -> [*const u64; 2] {
        let first = self.start.as_ptr().cast_const();
        [first, first.wrapping_add(self.words.saturating_sub(1) as usize)]
    }
}

impl<M: Malloc> Peer<M> {
    pub fn new(malloc: M) -> Self {
        Self { malloc, spare_words: super::memory_ceiling() / 8 }
    }

    #[inline]
    fn fill(&mut self, words: usize, align: u16, word: impl Fn(usize) -> u64) -> Result<RawBlock, Fault> {
        self.spare_words =
            self.spare_words.checked_sub(words as u64).ok_or_else(|| Fault::no_room_for(words))?;
        let block = RawBlock::new(&mut self.malloc, words, align)?;
        for index in 0..words {
            // SAFETY: by OWNED the block has `words` aligned words. Writing them all establishes WRITTEN.
            unsafe { block.start.add(index).write(word(index)) };
        }
        Ok(block)
    }
}

impl<M: Malloc> Allocator for Peer<M> {
    type Block = RawBlock;

    #[inline(always)]
    fn alloc(&mut self, words: usize, align: u16, pattern: Pattern) -> Result<RawBlock, Fault> {
        self.fill(words, align, |index| pattern.word(index))
    }

    #[inline(always)]
    fn holds(&self, block: &RawBlock, _words: usize, pattern: Pattern, check: Check) -> bool {
        // SAFETY: OWNED and WRITTEN.
        pattern
            .is_in(unsafe { std::slice::from_raw_parts(block.start.as_ptr(), block.words as usize) }, check)
    }

    #[inline]
    fn free(&mut self, block: RawBlock) -> Result<(), Fault> {
        self.spare_words += u64::from(block.words);
        // SAFETY: OWNED.
        unsafe { block.free(&mut self.malloc) };
        Ok(())
    }

    fn pause(&mut self, moment: Moment) {
        if matches!(moment, Moment::LevelLoad | Moment::Compact) {
            self.malloc.trim();
        }
    }

    fn alloc_table(&mut self, fields: usize) -> Result<RawBlock, Fault> {
        self.fill(fields, 1, |_| 0)
    }

    fn store(&mut self, table: &RawBlock, field: usize, old: Option<&RawBlock>, new: &RawBlock) -> bool {
        let address = |block: &RawBlock| block.start.addr().get() as u64;
        // SAFETY: OWNED and WRITTEN; the field is inside the block, and no reference to its words outlives a call.
        field < table.words as usize
            && unsafe { table.start.add(field).replace(address(new)) } == old.map_or(0, address)
    }
}

// SAFETY: `GlobalAlloc` makes the same promise.
unsafe impl Malloc for System {
    #[inline]
    unsafe fn malloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the caller promises that the size is not zero.
        NonNull::new(unsafe { self.alloc(layout) })
    }

    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise is the one that `dealloc` asks for.
        unsafe { self.dealloc(block.as_ptr(), layout) }
    }

    fn trim(&mut self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it touches only free memory.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

#[cfg(feature = "c-allocators")]
pub use self::c::{Jemalloc, Mimalloc};

#[cfg(feature = "c-allocators")]
mod c {
    use std::{alloc::Layout, ffi::c_int, ptr, ptr::NonNull};

    use libmimalloc_sys as mi;
    use tikv_jemalloc_sys as je;

    use super::Malloc;

    /// What both give any block of whole words, on their fastest path.
    const NATURAL_ALIGN: usize = 8;

    pub struct Mimalloc;

    // SAFETY: these are mimalloc's `malloc` and `free`, asked for the layout's alignment.
    unsafe impl Malloc for Mimalloc {
        #[inline]
        unsafe fn malloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
            // SAFETY: any size will do, and a layout's alignment is a power of two.
            let block = unsafe {
                match layout.align() {
                    ..=NATURAL_ALIGN => mi::mi_malloc(layout.size()),
                    align => mi::mi_malloc_aligned(layout.size(), align),
                }
            };
            NonNull::new(block.cast())
        }

        #[inline]
        unsafe fn free(&mut self, block: NonNull<u8>, _layout: Layout) {
            // SAFETY: the caller promises that it is mimalloc's, and dead.
            unsafe { mi::mi_free(block.as_ptr().cast()) }
        }

        fn trim(&mut self) {
            // SAFETY: it touches only free memory.
            unsafe { mi::mi_collect(true) }
        }
    }

    pub struct Jemalloc;

    fn jemalloc_flags(layout: Layout) -> c_int {
        if layout.align() <= NATURAL_ALIGN { 0 } else { je::MALLOCX_ALIGN(layout.align()) }
    }

    // SAFETY: these are jemalloc's `malloc` and `free`, asked for the layout's alignment.
    unsafe impl Malloc for Jemalloc {
        #[inline]
        unsafe fn malloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
            // SAFETY: the size is not zero.
            let block = unsafe {
                match jemalloc_flags(layout) {
                    0 => je::malloc(layout.size()),
                    flags => je::mallocx(layout.size(), flags),
                }
            };
            NonNull::new(block.cast())
        }

        #[inline]
        unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
            // SAFETY: the caller promises that it is jemalloc's, of this layout, and dead.
            unsafe { je::sdallocx(block.as_ptr().cast(), layout.size(), jemalloc_flags(layout)) }
        }

        fn trim(&mut self) {
            // Arena 4096 is `MALLCTL_ARENAS_ALL`.
            for command in [c"thread.tcache.flush", c"arena.4096.purge"] {
                // SAFETY: neither command reads or writes a value.
                let status = unsafe {
                    je::mallctl(command.as_ptr(), ptr::null_mut(), ptr::null_mut(), ptr::null_mut(), 0)
                };
                assert_eq!(status, 0, "jemalloc refused {command:?}");
            }
        }
    }
}

/// Allocates nothing. Playing on it shows what memory the program itself needs.
pub struct Nothing;

impl Allocator for Nothing {
    type Block = ();

    fn alloc(&mut self, _: usize, _: u16, _: Pattern) -> Result<(), Fault> {
        Ok(())
    }

    fn holds(&self, (): &(), _: usize, _: Pattern, _: Check) -> bool {
        true
    }

    fn free(&mut self, (): ()) -> Result<(), Fault> {
        Ok(())
    }

    fn pause(&mut self, _: Moment) {}

    fn alloc_table(&mut self, _: usize) -> Result<(), Fault> {
        Ok(())
    }

    fn store(&mut self, (): &(), _: usize, _: Option<&()>, (): &()) -> bool {
        true
    }
}
