//! Three crates that never move a block, each given one arena of a fixed size.
//!
//! MAPPED: an arena's mapping lives as long as its lists, does not move, and is reached only through them.

use std::{alloc::Layout, cell::Cell, ptr, ptr::NonNull};

use anyhow::{Context, Result};
use memmap2::{MmapMut, MmapOptions};
use serde::{Deserialize, Serialize};
use talc::{DefaultBinning, base::Talc, source::Manual};

use super::peer::Malloc;
use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArenaKind {
    Dlmalloc,
    Talc,
    Rlsf,
}

impl ArenaKind {
    pub const ALL: [Self; 3] = [Self::Dlmalloc, Self::Talc, Self::Rlsf];

    /// The crate's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dlmalloc => "dlmalloc",
            Self::Talc => "talc",
            Self::Rlsf => "rlsf",
        }
    }
}

enum Lists {
    Dlmalloc(Box<dlmalloc::Dlmalloc<OneSegment>>),
    Talc(Talc<Manual, DefaultBinning>),
    Rlsf(Box<rlsf::Tlsf<'static, u32, u32, 32, 32>>),
}

/// Its pages become resident as they are used, and are never given back.
pub struct Arena {
    lists: Lists,
    memory: MmapMut,
    /// The address after the highest byte that was ever handed out.
    highest_end: usize,
}

impl Arena {
    pub fn new(kind: ArenaKind, bytes: u64) -> Result<Self> {
        let mapped = MmapOptions::new().len(bytes.try_into()?).no_reserve_swap().map_anon();
        let mut memory =
            mapped.with_context(|| format!("cannot map {} for {}", units::bytes(bytes), kind.name()))?;
        // Huge pages only make trials quicker: a process that measures resident memory refuses them.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        let whole = NonNull::from(&mut memory[..]);
        // An arena that is too small for a crate's own use leaves its lists empty.
        let lists = match kind {
            ArenaKind::Dlmalloc => {
                let mut lists = dlmalloc::Dlmalloc::new_with_allocator(OneSegment(Cell::new(Some(whole))));
                // Or it would refuse an arena below 64 KiB.
                lists.set_granularity(16);
                Lists::Dlmalloc(Box::new(lists))
            }
            ArenaKind::Talc => {
                let mut lists = Talc::new(Manual);
                // SAFETY: MAPPED.
                unsafe { lists.claim(whole.as_ptr().cast(), whole.len()) };
                Lists::Talc(lists)
            }
            ArenaKind::Rlsf => {
                let mut lists = Box::new(rlsf::Tlsf::new());
                // SAFETY: MAPPED.
                unsafe { lists.insert_free_block_ptr(whole) };
                Lists::Rlsf(lists)
            }
        };
        Ok(Self { lists, highest_end: whole.addr().get(), memory })
    }

    /// How far into the arena its blocks have reached.
    pub fn reached_bytes(&self) -> u64 {
        (self.highest_end - self.memory.as_ptr().addr()) as u64
    }
}

// SAFETY: each crate hands out disjoint, aligned parts of the arena, which by MAPPED last as long as `self`.
unsafe impl Malloc for Arena {
    #[inline]
    unsafe fn malloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the caller promises that the size is not zero, and a layout's alignment is a power of two.
        let block = unsafe {
            match &mut self.lists {
                Lists::Dlmalloc(lists) => NonNull::new(lists.malloc(layout.size(), layout.align())),
                Lists::Talc(lists) => lists.allocate(layout),
                Lists::Rlsf(lists) => lists.allocate(layout),
            }
        }?;
        self.highest_end = self.highest_end.max(block.addr().get() + layout.size());
        Some(block)
    }

    #[inline]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise is the one that each crate asks for.
        unsafe {
            match &mut self.lists {
                Lists::Dlmalloc(lists) => lists.free(block.as_ptr(), layout.size(), layout.align()),
                Lists::Talc(lists) => lists.deallocate(block.as_ptr(), layout),
                Lists::Rlsf(lists) => lists.deallocate(block, layout.align()),
            }
        }
    }

    fn trim(&mut self) {}
}

/// Answers dlmalloc's first request for memory with the whole arena, and takes nothing back.
struct OneSegment(Cell<Option<NonNull<[u8]>>>);

// SAFETY: it stands for the sole right to use the arena, which is tied to no thread.
unsafe impl Send for OneSegment {}

// SAFETY: the arena is handed out once, and only if it is as large as was asked.
unsafe impl dlmalloc::Allocator for OneSegment {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        match self.0.take().filter(|whole| whole.len() >= size) {
            // A segment must end on dlmalloc's alignment.
            Some(whole) => (whole.as_ptr().cast(), whole.len() / 16 * 16, 0),
            None => (ptr::null_mut(), 0, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        4096
    }
}
