//! The safe way to put a value or a slice in a `Linear` or a `Stack`.

use core::alloc::Layout;
use core::ptr::NonNull;

use allocator_api2::alloc::Allocator;
use allocator_api2::vec::Vec;

use super::error::Error;

#[inline]
pub(super) fn slice_layout<T>(len: usize) -> Result<Layout, Error> {
    Layout::array::<T>(len).map_err(|_| Error::TooLong { len, item_bytes: size_of::<T>() })
}

/// Fills `block` with `len` items. If `item` panics, the finished ones drop and the block is freed.
///
/// # Safety
/// `block` is fresh from `allocator`, with the layout of `len` items.
#[inline]
#[expect(clippy::mut_from_ref, reason = "each call lends out a different block")]
pub(super) unsafe fn fill<T, A: Allocator>(
    allocator: &A,
    block: NonNull<u8>,
    len: usize,
    mut item: impl FnMut(usize) -> T,
) -> &mut [T] {
    // SAFETY: the caller's contract.
    let mut items = unsafe { Vec::from_raw_parts_in(block.cast::<T>().as_ptr(), 0, len, allocator) };
    for index in 0..len {
        let item = item(index);
        // SAFETY: `index` is within the block, and the items before it are written.
        unsafe {
            items.as_mut_ptr().add(index).write(item);
            items.set_len(index + 1);
        }
    }
    items.leak()
}

/// Adds the safe calls to an allocator that has `alloc_layout` and frees in bulk only through `&mut self`.
macro_rules! impl_values {
    ($name:ident) => {
        #[allow(clippy::mut_from_ref, reason = "each call lends out a different block")]
        impl $name<'_> {
            /// Allocates an uninitialised block, in constant time.
            ///
            /// # Errors
            /// If the block does not fit.
            ///
            /// ```
            /// # let mut buffer = Box::new_uninit_slice(256);
            #[doc = concat!("let scratch = snugheap::fixed::", stringify!($name), "::new(&mut buffer);")]
            /// let block = scratch.alloc_layout(std::alloc::Layout::from_size_align(10, 64).unwrap())?;
            /// assert_eq!(block.addr().get() % 64, 0);
            /// # Ok::<(), snugheap::fixed::Error>(())
            /// ```
            #[inline]
            pub fn alloc_layout(&self, layout: Layout) -> Result<NonNull<u8>, $crate::fixed::Error> {
                $crate::fixed::placer::allocate(self, layout)
                    .ok_or_else(|| $crate::fixed::Error::full(layout, self.usage()))
            }

            /// Moves `value` in, in constant time. It is never dropped: use allocator-api2's `Box::new_in`
            /// for a value that must be.
            ///
            /// # Errors
            /// If it does not fit. The error holds the value.
            ///
            /// ```
            /// # let mut buffer = Box::new_uninit_slice(256);
            #[doc = concat!("let scratch = snugheap::fixed::", stringify!($name), "::new(&mut buffer);")]
            /// let score = scratch.alloc(41)?;
            /// *score += 1;
            /// assert_eq!(*score, 42);
            /// # Ok::<(), snugheap::fixed::Error>(())
            /// ```
            #[inline]
            pub fn alloc<T>(&self, value: T) -> Result<&mut T, $crate::fixed::Refused<T>> {
                match self.alloc_layout(Layout::new::<T>()) {
                    // SAFETY: by PLACED the block suits a `T`, and is ours while `self` is borrowed.
                    Ok(block) => Ok(unsafe { block.cast::<MaybeUninit<T>>().as_mut() }.write(value)),
                    Err(error) => Err($crate::fixed::Refused { error, value }),
                }
            }

            /// Allocates `len` items, made by `item` from each index. They are never dropped, unless `item`
            /// panics: then the finished ones drop and the block is freed.
            ///
            /// # Errors
            /// If they do not fit. `item` is then not called.
            ///
            /// ```
            /// # let mut buffer = Box::new_uninit_slice(256);
            #[doc = concat!("let scratch = snugheap::fixed::", stringify!($name), "::new(&mut buffer);")]
            /// assert_eq!(scratch.alloc_slice_with(4, |i| i * i)?, [0, 1, 4, 9]);
            /// # Ok::<(), snugheap::fixed::Error>(())
            /// ```
            #[inline]
            pub fn alloc_slice_with<T>(
                &self,
                len: usize,
                item: impl FnMut(usize) -> T,
            ) -> Result<&mut [T], $crate::fixed::Error> {
                let block = self.alloc_layout($crate::fixed::values::slice_layout::<T>(len)?)?;
                // SAFETY: the block is fresh and has that layout.
                Ok(unsafe { $crate::fixed::values::fill(self, block, len, item) })
            }

            /// Clones `items` in, in linear time. The clones are never dropped.
            ///
            /// # Errors
            /// If they do not fit.
            ///
            /// ```
            /// # let mut buffer = Box::new_uninit_slice(256);
            #[doc = concat!("let scratch = snugheap::fixed::", stringify!($name), "::new(&mut buffer);")]
            /// let path = scratch.alloc_slice(&[3, 1, 2])?;
            /// path.sort();
            /// assert_eq!(path, [1, 2, 3]);
            /// # Ok::<(), snugheap::fixed::Error>(())
            /// ```
            #[inline]
            pub fn alloc_slice<T: Clone>(&self, items: &[T]) -> Result<&mut [T], $crate::fixed::Error> {
                self.alloc_slice_with(items.len(), |index| items[index].clone())
            }

            /// Copies `text` in, in linear time.
            ///
            /// # Errors
            /// If it does not fit.
            ///
            /// ```
            /// # let mut buffer = Box::new_uninit_slice(256);
            #[doc = concat!("let scratch = snugheap::fixed::", stringify!($name), "::new(&mut buffer);")]
            /// assert_eq!(scratch.alloc_str("imp")?, "imp");
            /// # Ok::<(), snugheap::fixed::Error>(())
            /// ```
            #[inline]
            pub fn alloc_str(&self, text: &str) -> Result<&mut str, $crate::fixed::Error> {
                let bytes = self.alloc_slice(text.as_bytes())?;
                // SAFETY: they are a copy of a `str`.
                Ok(unsafe { core::str::from_utf8_unchecked_mut(bytes) })
            }

            /// Allocates `len` uninitialised bytes, in constant time: a buffer for another allocator.
            ///
            /// # Errors
            /// If they do not fit.
            ///
            /// ```
            /// # let mut buffer = Box::new_uninit_slice(256);
            #[doc = concat!("let level = snugheap::fixed::", stringify!($name), "::new(&mut buffer);")]
            /// let frame = snugheap::fixed::Linear::new(level.alloc_buffer(100)?);
            /// assert_eq!(frame.usage().free_bytes, 100);
            /// # Ok::<(), snugheap::fixed::Error>(())
            /// ```
            #[inline]
            pub fn alloc_buffer(&self, len: usize) -> Result<&mut [MaybeUninit<u8>], $crate::fixed::Error> {
                let block = self.alloc_layout($crate::fixed::values::slice_layout::<u8>(len)?)?;
                // SAFETY: by PLACED the block has `len` bytes, and is ours while `self` is borrowed.
                Ok(unsafe { NonNull::slice_from_raw_parts(block.cast(), len).as_mut() })
            }
        }
    };
}
pub(super) use impl_values;
