//! An allocator shared between threads, and as the global allocator.

use core::alloc::{GlobalAlloc, Layout};
use core::fmt;
use core::ptr::{self, NonNull};

use allocator_api2::alloc::Allocator;

use super::lock::Lock;
use super::placer::Outcome;
use super::usage::{Measure, Usage};

/// Puts an allocator behind a lock, which makes it `Sync` and a [`GlobalAlloc`].
///
/// The constructors here are all `const`, so it serves allocations made before `main` with no set-up
/// call. A call that finds the lock free costs one atomic exchange; one that does not spins briefly, then
/// yields and sleeps. The lock is not re-entrant, so do not allocate in a signal or interrupt handler.
///
/// ```standalone_crate
/// use snugheap::fixed::{FreeList, Locked};
/// use std::mem::MaybeUninit;
///
/// #[global_allocator]
/// static GLOBAL: Locked<FreeList> = {
///     static mut BUFFER: [MaybeUninit<u8>; 1 << 20] = [MaybeUninit::uninit(); 1 << 20];
///     // SAFETY: nothing else can name `BUFFER`.
///     Locked::new(FreeList::new(unsafe { (&raw mut BUFFER).as_mut().unwrap() }))
/// };
///
/// fn main() {
///     let before = GLOBAL.usage().used_bytes;
///     let name = std::hint::black_box(String::from("boss"));
///     assert!(GLOBAL.usage().used_bytes >= before + name.len());
/// }
/// ```
pub struct Locked<A>(Lock<A>);

impl<A> Locked<A> {
    /// Wraps `allocator`, in constant time.
    #[cfg(not(loom))]
    pub const fn new(allocator: A) -> Self {
        Self(Lock::new(allocator))
    }

    /// Wraps `allocator`. Loom's atomics cannot be made in a constant.
    #[cfg(loom)]
    pub fn new(allocator: A) -> Self {
        Self(Lock::new(allocator))
    }

    /// Runs `work` on the allocator under the lock.
    ///
    /// `work` must not use this `Locked`, or it waits for ever. For the global allocator, that rules out
    /// allocating, printing and panicking: return what you need, and use it afterwards.
    ///
    /// ```
    /// use snugheap::fixed::{Locked, Stack};
    ///
    /// let mut buffer = Box::new_uninit_slice(64);
    /// let shared = Locked::new(Stack::new(&mut buffer));
    /// assert_eq!(shared.with(|stack| stack.usage().free_bytes), 64);
    /// ```
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&A) -> R) -> R {
        self.0.with(work)
    }

    /// The allocator, with no locking.
    ///
    /// ```
    /// use snugheap::fixed::{Linear, Locked};
    ///
    /// let mut buffer = Box::new_uninit_slice(64);
    /// let mut frame = Locked::new(Linear::new(&mut buffer));
    /// std::mem::forget(allocator_api2::boxed::Box::new_in(1u8, &frame));
    /// frame.get_mut().reset();
    /// assert_eq!(frame.usage().used_bytes, 0);
    /// ```
    pub fn get_mut(&mut self) -> &mut A {
        self.0.get_mut()
    }

    /// Unwraps the allocator.
    ///
    /// ```
    /// use snugheap::fixed::{Linear, Locked};
    ///
    /// assert_eq!(Locked::new(Linear::new(&mut [])).into_inner().usage().free_bytes, 0);
    /// ```
    pub fn into_inner(self) -> A {
        self.0.into_inner()
    }
}

impl<A: Measure> Locked<A> {
    /// The allocator's figures, read under the lock. [`Locked`] has an example.
    pub fn usage(&self) -> Usage {
        self.with(A::usage)
    }
}

impl<A: Measure> Measure for Locked<A> {
    fn usage(&self) -> Usage {
        Locked::usage(self)
    }
}

/// Shows nothing of the allocator: formatting under the lock could allocate.
impl<A> fmt::Debug for Locked<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locked").finish_non_exhaustive()
    }
}

// SAFETY: every call goes to the one inner allocator, which `&self` never lends mutably.
unsafe impl<A: Allocator> Allocator for Locked<A> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Outcome {
        self.with(|inner| inner.allocate(layout))
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.deallocate(block, layout) })
    }

    #[inline]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.grow(block, old, new) })
    }

    #[inline]
    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.grow_zeroed(block, old, new) })
    }

    #[inline]
    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.shrink(block, old, new) })
    }
}

// SAFETY: `Allocator` promises all that `GlobalAlloc` does, but for not unwinding.
unsafe impl<A: Allocator> GlobalAlloc for Locked<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        abort_on_unwind(|| or_null(self.allocate(layout)))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller passes a live block of this allocator, with its layout.
        abort_on_unwind(|| unsafe { self.deallocate(NonNull::new_unchecked(block), layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`, and the caller vouches that the new size makes a layout.
        abort_on_unwind(|| unsafe {
            let block = NonNull::new_unchecked(block);
            let new = Layout::from_size_align_unchecked(new_size, old.align());
            or_null(if new_size < old.size() {
                self.shrink(block, old, new)
            } else {
                self.grow(block, old, new)
            })
        })
    }
}

#[inline]
fn or_null(outcome: Outcome) -> *mut u8 {
    outcome.map_or(ptr::null_mut(), |block| block.cast().as_ptr())
}

/// A panic cannot leave an `extern "C"` function.
#[inline]
extern "C" fn abort_on_unwind<R>(work: impl FnOnce() -> R) -> R {
    work()
}
