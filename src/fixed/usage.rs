//! How full an allocator's buffer is.

/// An allocator's figures, in bytes.
///
/// ```
/// let mut buffer = Box::new_uninit_slice(100);
/// let mut frame = snugheap::fixed::Linear::new(&mut buffer);
/// frame.alloc([0u8; 30])?;
/// frame.reset();
/// frame.alloc([0u8; 10])?;
/// let usage = frame.usage();
/// assert_eq!((usage.used_bytes, usage.free_bytes, usage.peak_bytes), (10, 90, 30));
/// # Ok::<(), snugheap::fixed::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// What blocks occupy now, with their headers and padding.
    pub used_bytes: usize,
    /// What is left. `used_bytes + free_bytes` never changes.
    pub free_bytes: usize,
    /// The most that `used_bytes` has been.
    pub peak_bytes: usize,
    /// The size of the largest request that succeeds now, if it needs no alignment.
    pub largest_block: usize,
}

/// An allocator that reports its [`Usage`], for code that is generic over them.
///
/// ```
/// use snugheap::fixed::{Linear, Measure};
///
/// fn is_tight(allocator: &impl Measure) -> bool {
///     allocator.usage().largest_block < 1024
/// }
/// assert!(is_tight(&Linear::new(&mut Box::new_uninit_slice(100))));
/// ```
pub trait Measure {
    /// The figures as they are now.
    fn usage(&self) -> Usage;
}

impl<A: Measure + ?Sized> Measure for &A {
    fn usage(&self) -> Usage {
        (**self).usage()
    }
}

/// Implements `Measure` and `Debug` from a type's own `usage`.
macro_rules! impl_measure {
    ($name:ident) => {
        impl $crate::fixed::usage::Measure for $name<'_> {
            fn usage(&self) -> $crate::fixed::usage::Usage {
                $name::usage(self)
            }
        }

        impl core::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.usage()).finish()
            }
        }
    };
}
pub(super) use impl_measure;
