//! Every allocator behind one face, and a buffer between guard bytes to run it on.

use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;

use allocator_api2::alloc::Allocator;
use snugheap::fixed::{Fit, FreeList, Linear, Measure, Pool, Stack};

pub trait Subject: Allocator + Measure {
    fn verify(&self) {}
    /// Does what this allocator needs, beyond freeing each block, to get all its bytes back.
    fn finish(&mut self) {}
}

impl Subject for Linear<'_> {
    fn finish(&mut self) {
        self.reset();
    }
}
impl Subject for Stack<'_> {}
impl Subject for Pool<'_> {}
impl Subject for FreeList<'_> {
    fn verify(&self) {
        FreeList::verify(self).unwrap();
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Linear,
    Stack,
    Pool(Layout),
    FreeList(Fit),
}

impl Kind {
    pub fn all(slot: Layout) -> [Self; 6] {
        let [best, first, worst] = [Fit::Best, Fit::First, Fit::Worst].map(Self::FreeList);
        [Self::Linear, Self::Stack, Self::Pool(slot), best, first, worst]
    }

    /// Runs `test` over `len` bytes that start `offset` past a multiple of 4,096, and checks that the
    /// bytes around them are untouched. `test` is also given the buffer's addresses.
    pub fn run(self, len: usize, offset: usize, test: impl FnOnce(&mut dyn Subject, Range<usize>)) {
        const GUARD: u8 = 0xA5;
        let mut memory = vec![MaybeUninit::new(GUARD); len + offset + 4096 + 128];
        let start = (memory.as_ptr().addr() + 64).next_multiple_of(4096) - memory.as_ptr().addr() + offset;
        let buffer = &mut memory[start..start + len];
        let addresses = buffer.as_ptr().addr()..buffer.as_ptr().addr() + len;
        match self {
            Self::Linear => test(&mut Linear::new(buffer), addresses),
            Self::Stack => test(&mut Stack::new(buffer), addresses),
            Self::Pool(slot) => test(&mut Pool::new(buffer, slot), addresses),
            Self::FreeList(fit) => test(&mut FreeList::with_fit(buffer, fit), addresses),
        }
        let mut guards = memory[start - 64..start].iter().chain(&memory[start + len..][..64]);
        // SAFETY: the guard bytes were initialised above.
        let intact = guards.all(|byte| unsafe { byte.assume_init() } == GUARD);
        assert!(intact, "{self:?} wrote outside its buffer");
    }
}

pub fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// A live block whose contents follow from its seed.
#[derive(Debug)]
pub struct Block {
    start: NonNull<u8>,
    pub layout: Layout,
    seed: u8,
}

impl Block {
    pub fn new(allocator: &(impl Allocator + ?Sized), layout: Layout, seed: u8) -> Option<Self> {
        let block = Self { start: allocator.allocate(layout).ok()?.cast(), layout, seed };
        block.fill();
        Some(block)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + self.layout.size()
    }

    pub fn check(&self) {
        assert_eq!(self.addresses().start % self.layout.align(), 0, "{self:?} is misaligned");
        assert!(self.pattern().eq(self.bytes().iter().copied()), "{self:?} lost its contents");
    }

    /// Grows (with zeros if the seed is odd) or shrinks, and checks the contents whatever the outcome.
    pub fn resize(&mut self, allocator: &(impl Allocator + ?Sized), new: Layout) -> bool {
        let (old, zeroed) = (self.layout, self.seed % 2 == 1);
        // SAFETY: the block is live in this allocator, and each call suits its sizes.
        let outcome = unsafe {
            match new.size() < old.size() {
                true => allocator.shrink(self.start, old, new),
                false if zeroed => allocator.grow_zeroed(self.start, old, new),
                false => allocator.grow(self.start, old, new),
            }
        };
        if let Ok(resized) = outcome {
            (self.start, self.layout) = (resized.cast(), layout(old.size().min(new.size()), new.align()));
            self.check();
            self.layout = new;
            assert!(!zeroed || self.bytes().iter().skip(old.size()).all(|&byte| byte == 0));
            self.fill();
        }
        self.check();
        outcome.is_ok()
    }

    pub fn free(self, allocator: &(impl Allocator + ?Sized)) {
        self.check();
        // SAFETY: the block is live in this allocator.
        unsafe { allocator.deallocate(self.start, self.layout) }
    }

    fn pattern(&self) -> impl Iterator<Item = u8> {
        (0..self.layout.size()).map(|index| (index % 251) as u8 ^ self.seed)
    }

    fn fill(&self) {
        // SAFETY: the block is live and has that many bytes.
        self.pattern().enumerate().for_each(|(index, byte)| unsafe { self.start.add(index).write(byte) });
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the block is live, and filled or zeroed.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.layout.size()).as_ref() }
    }
}
