//! Turns a way of placing blocks into an `Allocator`: empty blocks, zeroing and moves are handled here.
//!
//! A *block* is what `Placer::place` returned and `release` has not taken back. It is never empty, and
//! it is handed out with exactly the size asked for, so its caller always quotes that size.

use core::alloc::Layout;
use core::ptr::NonNull;

use allocator_api2::alloc::AllocError;

/// What the methods of `Allocator` return.
pub(super) type Outcome = Result<NonNull<[u8]>, AllocError>;

/// The core of an allocator.
///
/// # Safety
/// PLACED: a block has the size and alignment asked for, overlaps no other, and stays valid until it is
/// released or the placer is dropped or borrowed mutably. Moving the placer does not move it.
pub(super) unsafe trait Placer {
    /// A new block. `layout` is not empty.
    fn place(&self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    /// `block` is a block of this placer with `size` bytes.
    unsafe fn release(&self, block: NonNull<u8>, size: usize);

    /// Gives `block` a new layout where it stands, or changes nothing and says `false`.
    ///
    /// # Safety
    /// As for `release`. `new` is not empty, and `block` has its alignment.
    unsafe fn resize_in_place(&self, block: NonNull<u8>, size: usize, new: Layout) -> bool;

    /// Gives `block` a new layout in its own bytes and the free ones around them, and moves its first `kept`
    /// bytes there. Or it changes nothing and says `None`.
    ///
    /// # Safety
    /// As for `release`. `kept` is not zero, and no more than the old size or the new.
    #[inline]
    unsafe fn resize_nearby(&self, _block: NonNull<u8>, _kept: usize, _new: Layout) -> Option<NonNull<u8>> {
        None
    }

    /// The placer's own pointer to `block`. The caller's may be good only for the block's old bytes.
    #[inline]
    fn own_pointer(&self, block: NonNull<u8>) -> NonNull<u8> {
        block
    }
}

/// A block, or a dangling pointer for an empty layout.
#[inline]
pub(super) fn allocate(placer: &impl Placer, layout: Layout) -> Option<NonNull<u8>> {
    if layout.size() == 0 { Some(dangling(layout)) } else { placer.place(layout) }
}

#[inline]
pub(super) fn dangling(layout: Layout) -> NonNull<u8> {
    NonNull::without_provenance(layout.align().try_into().expect("an alignment is never zero"))
}

/// # Safety
/// As for `Allocator::deallocate`.
#[inline]
pub(super) unsafe fn deallocate(placer: &impl Placer, block: NonNull<u8>, layout: Layout) {
    if layout.size() != 0 {
        // SAFETY: the caller's allocation is not empty, so it is a block.
        unsafe { placer.release(placer.own_pointer(block), layout.size()) }
    }
}

/// # Safety
/// As for `Allocator::grow` or `Allocator::shrink`.
#[inline]
pub(super) unsafe fn resize(
    placer: &impl Placer,
    block: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Option<NonNull<u8>> {
    let kept = old.size().min(new.size());
    let may_stay = kept != 0 && block.addr().get() & (new.align() - 1) == 0;
    // SAFETY: neither layout is empty, so the caller's allocation is a block, and it is aligned.
    if may_stay && unsafe { placer.resize_in_place(placer.own_pointer(block), old.size(), new) } {
        return Some(placer.own_pointer(block));
    }
    let Some(moved) = allocate(placer, new) else {
        // SAFETY: neither layout is empty, so the caller's allocation is a block.
        return (kept != 0).then(|| unsafe { placer.resize_nearby(placer.own_pointer(block), kept, new) })?;
    };
    // SAFETY: by PLACED both hold `kept` bytes and do not overlap; the caller gives up the old one.
    unsafe {
        moved.copy_from_nonoverlapping(block, kept);
        deallocate(placer, block, old);
    }
    Some(moved)
}

#[inline]
pub(super) fn sized(block: Option<NonNull<u8>>, layout: Layout) -> Outcome {
    block.map(|block| NonNull::slice_from_raw_parts(block, layout.size())).ok_or(AllocError)
}

/// Implements `Allocator` for a `Placer`. A blanket impl would collide with the one for references.
macro_rules! impl_allocator {
    ($placer:ty) => {
        const _: () = {
            use core::alloc::Layout;
            use core::ptr::NonNull;

            use allocator_api2::alloc::Allocator;
            use $crate::fixed::placer::{Outcome, allocate, deallocate, resize, sized};

            // SAFETY: PLACED. A collection keeps its allocator from being borrowed mutably.
            unsafe impl Allocator for $placer {
                #[inline]
                fn allocate(&self, layout: Layout) -> Outcome {
                    sized(allocate(self, layout), layout)
                }

                #[inline]
                unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
                    // SAFETY: the caller's contract.
                    unsafe { deallocate(self, block, layout) }
                }

                #[inline]
                unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                    // SAFETY: the caller's contract.
                    sized(unsafe { resize(self, block, old, new) }, new)
                }

                unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                    // SAFETY: the caller's contract; by PLACED the grown block has `new.size()` bytes.
                    unsafe {
                        let grown = self.grow(block, old, new)?;
                        grown.cast::<u8>().add(old.size()).write_bytes(0, new.size() - old.size());
                        Ok(grown)
                    }
                }

                #[inline]
                unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Outcome {
                    // SAFETY: the caller's contract.
                    sized(unsafe { resize(self, block, old, new) }, new)
                }
            }
        };
    };
}
pub(super) use impl_allocator;
