//! Why a call on pages failed.

use core::fmt;
use std::io;

/// A failed call on [`Pages`](super::Pages): which call it was, and what was wrong.
///
/// ```
/// use snugheap::pages::{Pages, page_size};
///
/// let error = Pages::reserve(page_size())?.commit(0..1).unwrap_err();
/// assert_eq!(error.to_string(), "commit failed: the range must start and end on a page boundary");
/// # Ok::<(), snugheap::pages::PageError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageError {
    pub(super) call: &'static str,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Os(i32),
    TooLarge,
    BadAlignment,
    OffBoundary,
    OutOfBounds,
}

impl PageError {
    /// `Ok` if the OS call just made succeeded, or else the code that it left on this thread.
    pub(super) fn check(call: &'static str, succeeded: bool) -> Result<(), Self> {
        if succeeded { Ok(()) } else { Err(Self::last(call)) }
    }

    /// The failure of the OS call just made.
    #[cold]
    pub(super) fn last(call: &'static str) -> Self {
        Self { call, cause: Cause::Os(io::Error::last_os_error().raw_os_error().unwrap_or_default()) }
    }

    /// The OS function that failed, or the method that refused its arguments before asking the OS.
    ///
    /// ```
    /// assert_eq!(snugheap::pages::Pages::reserve(usize::MAX).unwrap_err().call(), "reserve");
    /// ```
    pub fn call(&self) -> &'static str {
        self.call
    }

    /// The code from `errno` or `GetLastError`; `None` if the OS was never asked.
    ///
    /// ```
    /// assert_eq!(snugheap::pages::Pages::reserve(usize::MAX).unwrap_err().raw_os_error(), None);
    /// ```
    pub fn raw_os_error(&self) -> Option<i32> {
        match self.cause {
            Cause::Os(code) => Some(code),
            _ => None,
        }
    }
}

impl fmt::Display for PageError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed: ", self.call)?;
        match self.cause {
            Cause::Os(code) => io::Error::from_raw_os_error(code).fmt(f),
            Cause::TooLarge => f.write_str("the size, with its alignment, exceeds isize::MAX bytes"),
            Cause::BadAlignment => f.write_str("the alignment must be a power of two"),
            Cause::OffBoundary => f.write_str("the range must start and end on a page boundary"),
            Cause::OutOfBounds => f.write_str("the range is reversed or ends past the reservation"),
        }
    }
}

impl core::error::Error for PageError {}
