//! An allocator that records its blocks, to find leaks and wrong frees.
//!
//! RECORDED: the ledger holds a record, with the layout that the inner allocator was given, for exactly
//! the non-empty blocks handed out and not yet freed. It is never borrowed across a call to that allocator.

use core::alloc::Layout;
use core::cell::{Cell, OnceCell, RefCell};
use core::fmt;
use core::ptr::NonNull;
use core::time::Duration;
use std::alloc::System;
use std::time::Instant;

use allocator_api2::alloc::{AllocError, Allocator};
use allocator_api2::vec::Vec;

use super::ledger::Ledger;
use super::placer::{Outcome, dangling};
use super::report::{Misuse, Record, Report};
use super::usage::{Measure, Usage};

/// How many freed blocks are remembered, to tell a double free from a foreign one.
const FREED_RECORDS: usize = 1024;

/// Wraps any allocator and records each block's size, alignment, time and label.
///
/// A free or resize of something that is not a live block never reaches the allocator: it is counted and
/// shown in the [`Report`]. A second free cannot be told from a right one once the address has been
/// handed out again with the same layout; [`Guarded`](super::Guarded) delays that reuse.
///
/// Each call costs a hash-table operation, and an allocation reads the clock. A misuse also searches the last
/// 1,024 frees, and an older double free is reported as a foreign one.
///
/// The records live in the system allocator, so `Locked<Tracked<A>>` can be the global one. Empty blocks
/// are not recorded.
///
/// ```
/// use allocator_api2::boxed::Box;
/// use snugheap::fixed::{Stack, Tracked};
///
/// let mut buffer = [std::mem::MaybeUninit::uninit(); 256];
/// let tracked = Tracked::new(Stack::new(&mut buffer));
/// drop(Box::new_in(1u32, &tracked));
/// std::mem::forget(Box::new_in(2u64, &tracked));
/// assert_eq!(tracked.report().live_bytes(), 8);
/// ```
pub struct Tracked<A> {
    inner: A,
    ledger: RefCell<Ledger<Record>>,
    label: Cell<&'static str>,
    allocations: Cell<u64>,
    first_allocation: OnceCell<Instant>,
    misuses: Cell<usize>,
    first_misuse: OnceCell<Misuse>,
}

impl<A> Tracked<A> {
    /// Wraps `inner`, which may be a reference, in constant time. The label starts as `"unlabelled"`.
    pub const fn new(inner: A) -> Self {
        Self {
            inner,
            ledger: RefCell::new(Ledger::new(FREED_RECORDS)),
            label: Cell::new("unlabelled"),
            allocations: Cell::new(0),
            first_allocation: OnceCell::new(),
            misuses: Cell::new(0),
            first_misuse: OnceCell::new(),
        }
    }

    /// Labels the blocks allocated from now on, by any thread, and returns the label it replaces.
    ///
    /// ```
    /// let tracked = snugheap::fixed::Tracked::new(std::alloc::System);
    /// let outer = tracked.set_label("physics");
    /// assert_eq!(tracked.set_label(outer), "physics");
    /// ```
    pub fn set_label(&self, label: &'static str) -> &'static str {
        self.label.replace(label)
    }

    /// Lists the live blocks and the misuses, in `n log n` time. [`Report`] has an example.
    pub fn report(&self) -> Report {
        self.report_since(0)
    }

    /// How many blocks have been allocated, which is the next one's number.
    /// [`report_since`](Self::report_since) has an example.
    pub fn allocations(&self) -> u64 {
        self.allocations.get()
    }

    /// Like [`report`](Self::report), without the blocks numbered below `first`: what one level leaked.
    ///
    /// ```
    /// use allocator_api2::boxed::Box;
    ///
    /// let tracked = snugheap::fixed::Tracked::new(std::alloc::System);
    /// let _settings = Box::new_in(1u8, &tracked);
    /// let level_start = tracked.allocations();
    /// drop(Box::new_in(2u8, &tracked));
    /// assert!(tracked.report_since(level_start).is_clean());
    /// ```
    pub fn report_since(&self, first: u64) -> Report {
        let mut blocks = Vec::new_in(System);
        blocks.extend(self.ledger.borrow().live.values().filter(|block| block.number >= first).copied());
        blocks.sort_unstable_by_key(|block: &Record| block.number);
        Report { blocks, misuses: self.misuses.get(), first_misuse: self.first_misuse.get().copied() }
    }

    /// The wrapped allocator. What is allocated straight from it is not recorded.
    ///
    /// ```
    /// use snugheap::fixed::{Linear, Tracked};
    ///
    /// assert_eq!(Tracked::new(Linear::new(&mut [])).inner().usage().free_bytes, 0);
    /// ```
    pub fn inner(&self) -> &A {
        &self.inner
    }

    /// Unwraps the allocator and forgets the records.
    ///
    /// ```
    /// use snugheap::fixed::{Linear, Tracked};
    ///
    /// assert_eq!(Tracked::new(Linear::new(&mut [])).into_inner().usage().free_bytes, 0);
    /// ```
    pub fn into_inner(self) -> A {
        self.inner
    }

    fn now(&self) -> Duration {
        // `Instant::now` panics there.
        if cfg!(all(target_family = "wasm", target_os = "unknown")) {
            return Duration::ZERO;
        }
        self.first_allocation.get_or_init(Instant::now).elapsed()
    }

    /// Takes a live block's record out of the ledger, or notes why there is none.
    fn take_record(&self, block: NonNull<u8>, given: Layout) -> Result<Record, Misuse> {
        let address = block.addr().get();
        let mut ledger = self.ledger.borrow_mut();
        let misuse = match ledger.live.get(&address).copied() {
            Some(record) if record.layout == given => {
                ledger.live.remove(&address);
                return Ok(record);
            }
            Some(block) => Misuse::WrongLayout { block, given },
            None => match ledger.freed().find(|record| record.address == address) {
                Some(&record) => Misuse::DoubleFree(record),
                None => Misuse::ForeignFree { address },
            },
        };
        self.misuses.update(|count| count.saturating_add(1));
        self.first_misuse.get_or_init(|| misuse);
        Err(misuse)
    }

    fn put_record(&self, record: Record) {
        self.ledger.borrow_mut().live.insert(record.address, record);
    }

    fn make_room(&self) -> Result<(), AllocError> {
        self.ledger.borrow_mut().make_room().then_some(()).ok_or(AllocError)
    }
}

impl<A: Measure> Tracked<A> {
    /// The used bytes that are in no recorded block: alignment gaps, rounding and headers, and in a
    /// `Linear` or `Stack` the freed blocks that have yet to come back. Linear in the live blocks.
    ///
    /// ```
    /// use allocator_api2::boxed::Box;
    /// use snugheap::fixed::{Linear, Tracked};
    ///
    /// #[repr(align(8))]
    /// struct Buffer([std::mem::MaybeUninit<u8>; 64]);
    /// let mut buffer = Buffer([std::mem::MaybeUninit::uninit(); 64]);
    /// let tracked = Tracked::new(Linear::new(&mut buffer.0));
    /// let _blocks = (Box::new_in(1u8, &tracked), Box::new_in(2u32, &tracked));
    /// assert_eq!(tracked.padding_bytes(), 3);
    /// ```
    pub fn padding_bytes(&self) -> usize {
        let live_bytes = self.ledger.borrow().live.values().map(|block| block.layout.size()).sum();
        self.inner.usage().used_bytes.saturating_sub(live_bytes)
    }
}

impl<A: Measure> Measure for Tracked<A> {
    fn usage(&self) -> Usage {
        self.inner.usage()
    }
}

impl<A: Allocator> Tracked<A> {
    /// Like `Allocator::deallocate`, and says at once what was wrong.
    ///
    /// # Errors
    /// If `block` is not a live block with that layout. Nothing is freed, and the report counts it.
    ///
    /// # Safety
    /// If it is a live block with that layout, nothing uses it afterwards.
    ///
    /// ```
    /// use allocator_api2::alloc::{Allocator, Layout};
    /// use snugheap::fixed::{Misuse, Tracked};
    ///
    /// let (tracked, layout) = (Tracked::new(std::alloc::System), Layout::new::<u64>());
    /// let block = tracked.allocate(layout).unwrap().cast();
    /// // SAFETY: nothing uses the block.
    /// unsafe {
    ///     assert_eq!(tracked.try_deallocate(block, layout), Ok(()));
    ///     assert!(matches!(tracked.try_deallocate(block, layout), Err(Misuse::DoubleFree(_))));
    /// }
    /// ```
    pub unsafe fn try_deallocate(&self, block: NonNull<u8>, layout: Layout) -> Result<(), Misuse> {
        if layout.size() != 0 {
            let record = self.take_record(block, layout)?;
            self.ledger.borrow_mut().remember_freed(record);
            // SAFETY: RECORDED, and the caller is done with the block.
            unsafe { self.inner.deallocate(block, layout) };
        }
        Ok(())
    }

    /// Gets a block from `allocate` and records it.
    fn allocate_with(&self, layout: Layout, allocate: impl FnOnce(&A, Layout) -> Outcome) -> Outcome {
        if layout.size() == 0 {
            return Ok(NonNull::slice_from_raw_parts(dangling(layout), 0));
        }
        self.make_room()?;
        let block = allocate(&self.inner, layout)?.cast::<u8>();
        let number = self.allocations.replace(self.allocations.get() + 1);
        let address = block.addr().get();
        self.put_record(Record { number, address, layout, time: self.now(), label: self.label.get() });
        // Any spare bytes are withheld, so that only one layout is right for the free.
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    /// Checks a block, has `resize` resize it, and moves its record.
    ///
    /// # Safety
    /// As for `resize`, which is a method of `Allocator`, except that `block` is checked.
    unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
        resize: unsafe fn(&A, NonNull<u8>, Layout, Layout) -> Outcome,
    ) -> Outcome {
        if old.size() == 0 {
            return self.allocate_zeroed(new);
        }
        if new.size() == 0 {
            // SAFETY: the caller gives up the old block.
            unsafe { self.try_deallocate(block, old) }.map_err(|_| AllocError)?;
            return self.allocate(new);
        }
        self.make_room()?;
        let record = self.take_record(block, old).map_err(|_| AllocError)?;
        // SAFETY: RECORDED, and the caller's contract.
        let resized = unsafe { resize(&self.inner, block, old, new) };
        let resized = resized.inspect_err(|_| self.put_record(record))?.cast::<u8>();
        if resized != block {
            self.ledger.borrow_mut().remember_freed(record);
        }
        self.put_record(Record { address: resized.addr().get(), layout: new, ..record });
        Ok(NonNull::slice_from_raw_parts(resized, new.size()))
    }
}

// SAFETY: every non-empty block is the inner allocator's, and by RECORDED goes back to it unchanged.
unsafe impl<A: Allocator> Allocator for Tracked<A> {
    fn allocate(&self, layout: Layout) -> Outcome {
        self.allocate_with(layout, A::allocate)
    }

    fn allocate_zeroed(&self, layout: Layout) -> Outcome {
        self.allocate_with(layout, A::allocate_zeroed)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract. A misuse waits in the report: a global allocator cannot panic.
        let _ = unsafe { self.try_deallocate(block, layout) };
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's contract.
        unsafe { self.resize(block, old, new, A::grow) }
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's contract.
        unsafe { self.resize(block, old, new, A::grow_zeroed) }
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's contract.
        unsafe { self.resize(block, old, new, A::shrink) }
    }
}

impl<A: fmt::Debug> fmt::Debug for Tracked<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracked").field("inner", &self.inner).finish_non_exhaustive()
    }
}
