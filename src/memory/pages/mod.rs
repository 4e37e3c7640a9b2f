//! Address space and memory straight from the OS, on Linux, macOS and Windows.
//!
//! [`Pages`] reserves addresses first and backs them with memory later, so a block can grow to its
//! limit without moving. Nothing here calls the global allocator.
//!
//! ```
//! use snugheap::pages::{Pages, page_size};
//!
//! let pages = Pages::reserve(256 << 20)?; // addresses only
//! pages.commit(0..page_size())?;
//! // SAFETY: the first page is committed.
//! assert_eq!(unsafe { pages.as_ptr().read() }, 0);
//! # Ok::<(), snugheap::pages::PageError>(())
//! ```

// OWNED: a `Span` is one or more whole pages inside a mapping that a live `Pages` owns.
// RAW: `Pages` never reads its memory and lends it only as a raw pointer, so no change of access or
// contents can break safe code. Whoever follows that pointer answers for the state of the page.

mod error;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use core::ffi::c_void;
use core::ops::Range;
use core::ptr::NonNull;
use std::sync::OnceLock;

use error::Cause;
pub use error::PageError;

/// The size of a page in bytes. Asks the OS once.
///
/// ```
/// assert!(snugheap::pages::page_size().is_power_of_two());
/// ```
#[inline]
pub fn page_size() -> usize {
    static SIZE: OnceLock<usize> = OnceLock::new();
    *SIZE.get_or_init(os::page_size)
}

/// What a program may do with a page. See [`Pages::protect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Any access faults.
    None,
    /// A write faults.
    Read,
    /// Reads and writes work.
    ReadWrite,
}

#[derive(Clone, Copy, Debug)]
struct Span {
    start: *mut c_void,
    len: usize,
}

/// A reserved range of addresses, released on drop.
///
/// Its methods take byte ranges counted from [`as_ptr`](Self::as_ptr). A range that is reversed, passes
/// [`len`](Self::len) or is not a multiple of [`page_size`] at both ends is an error and changes nothing.
/// An empty range does nothing. Each method costs one to four system calls.
///
/// The memory is reached only through a raw pointer. Code that makes a reference from it must keep
/// those pages committed, accessible and undiscarded while the reference lives.
///
/// See [the module](self) for an example.
#[derive(Debug)]
pub struct Pages {
    /// What the OS handed out, with any slack for alignment: Windows cannot release part of it.
    mapping: Span,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Pages {}
// SAFETY: the fields never change, the OS orders the calls, and RAW holds.
unsafe impl Sync for Pages {}

impl Pages {
    /// Reserves `bytes` of addresses, rounded up to whole pages. They allow no access and use no memory.
    ///
    /// # Errors
    /// If the process has no free range of that size.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// assert_eq!(Pages::reserve(page + 1)?.len(), 2 * page);
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn reserve(bytes: usize) -> Result<Self, PageError> {
        Self::reserve_aligned(bytes, 1)
    }

    /// Like [`reserve`](Self::reserve), starting at a multiple of `align`. Takes up to `align` more addresses.
    ///
    /// # Errors
    /// If `align` is not a power of two, or the process has no free range of that size.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve_aligned(page, 2 << 20)?;
    /// assert_eq!(pages.as_ptr().addr().get() % (2 << 20), 0);
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn reserve_aligned(bytes: usize, align: usize) -> Result<Self, PageError> {
        let refuse = |cause| PageError { call: "reserve", cause };
        if !align.is_power_of_two() {
            return Err(refuse(Cause::BadAlignment));
        }
        let page = page_size();
        let len = bytes.checked_next_multiple_of(page).ok_or(refuse(Cause::TooLarge))?;
        // The OS refuses an empty mapping.
        let mapped = len.max(page).saturating_add(align.saturating_sub(page));
        if mapped > isize::MAX as usize {
            return Err(refuse(Cause::TooLarge));
        }
        let base = os::reserve(mapped)?;
        // SAFETY: `base` is on a page boundary, so the step is at most the slack that was mapped.
        let start = unsafe { base.add(base.addr().get().wrapping_neg() & (align - 1)) };
        Ok(Self { mapping: Span { start: base.as_ptr().cast(), len: mapped }, start, len })
    }

    /// The first address. It never changes.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// assert_eq!(Pages::reserve(1)?.as_ptr().addr().get() % page, 0);
    /// # Ok::<(), PageError>(())
    /// ```
    #[inline]
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.start
    }

    /// The bytes reserved: a multiple of [`page_size`].
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// assert_eq!(Pages::reserve(1)?.len(), page);
    /// # Ok::<(), PageError>(())
    /// ```
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no bytes were reserved.
    ///
    /// ```
    /// assert!(snugheap::pages::Pages::reserve(0).unwrap().is_empty());
    /// ```
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Makes `range` readable and writable. Fresh and decommitted pages read as zero; committed ones keep
    /// their contents. The OS supplies each page when it is first touched.
    ///
    /// # Errors
    /// If the range is bad, or the system's commit limit or its limit on mappings is reached.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve(page)?;
    /// pages.commit(0..page)?;
    /// // SAFETY: the page is committed.
    /// assert_eq!(unsafe { pages.as_ptr().read() }, 0);
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn commit(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("commit", range, os::commit)
    }

    /// Gives the memory of `range` back at once and forbids access. The addresses stay reserved, and any
    /// lock ends. Linux may count the range in its commit total until the `Pages` is dropped.
    ///
    /// # Errors
    /// If the range is bad, or the system's limit on mappings is reached.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve(page)?;
    /// pages.commit(0..page)?;
    /// // SAFETY: the page is committed.
    /// unsafe { pages.as_ptr().write(7) };
    /// pages.decommit(0..page)?;
    /// pages.commit(0..page)?;
    /// // SAFETY: the page is committed again.
    /// assert_eq!(unsafe { pages.as_ptr().read() }, 0);
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn decommit(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("decommit", range, os::decommit)
    }

    /// Gives back the memory of committed, writable pages, which stay accessible. Their contents are
    /// unspecified until they are written, and any lock ends.
    ///
    /// # Errors
    /// If the range is bad or, on Windows, not all committed.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve(page)?;
    /// pages.commit(0..page)?;
    /// pages.discard(0..page)?;
    /// // SAFETY: the page is still committed.
    /// unsafe {
    ///     pages.as_ptr().write(7);
    ///     assert_eq!(pages.as_ptr().read(), 7);
    /// }
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn discard(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("discard", range, os::discard)
    }

    /// Sets the access to committed pages. They keep their contents.
    ///
    /// # Errors
    /// If the range is bad, the system's limit on mappings is reached or, on Windows, the range is not
    /// all committed.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve(page)?;
    /// pages.commit(0..page)?;
    /// // SAFETY: the page is committed.
    /// unsafe { pages.as_ptr().write(7) };
    /// pages.protect(0..page, Access::Read)?;
    /// // SAFETY: the page can still be read.
    /// assert_eq!(unsafe { pages.as_ptr().read() }, 7);
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn protect(&self, range: Range<usize>, access: Access) -> Result<(), PageError> {
        self.apply("protect", range, |span| os::protect(span, access))
    }

    /// Brings committed, accessible pages into memory and keeps them from being swapped out, in time
    /// linear in the range. Lock a page only once: macOS counts locks, Linux and Windows do not.
    ///
    /// # Errors
    /// If the range is bad or passes the process's allowance: `ulimit -l` on Unix, the minimum working
    /// set on Windows.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve(page)?;
    /// pages.commit(0..page)?;
    /// assert_eq!(pages.lock(0..page), Ok(()));
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn lock(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("lock", range, os::lock)
    }

    /// Lets committed pages be swapped out again. They need not be locked.
    ///
    /// # Errors
    /// If the range is bad, or the system's limit on mappings is reached.
    ///
    /// ```
    /// # use snugheap::pages::*;
    /// let page = page_size();
    /// let pages = Pages::reserve(page)?;
    /// pages.commit(0..page)?;
    /// pages.lock(0..page)?;
    /// assert_eq!(pages.unlock(0..page), Ok(()));
    /// # Ok::<(), PageError>(())
    /// ```
    pub fn unlock(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("unlock", range, os::unlock)
    }

    /// Asks Linux to back `range` with transparent huge pages; does nothing where there are none. The
    /// advice may come before `commit` and outlasts `decommit`.
    ///
    /// The kernel may fill a whole huge page of committed addresses, discarded ones included. Decommit
    /// what must stay with the OS.
    ///
    /// # Errors
    /// If the range is bad, or the system's limit on mappings is reached.
    ///
    /// ```
    /// let pages = snugheap::pages::Pages::reserve_aligned(8 << 20, 2 << 20)?;
    /// assert_eq!(pages.prefer_huge_pages(0..pages.len()), Ok(()));
    /// # Ok::<(), snugheap::pages::PageError>(())
    /// ```
    pub fn prefer_huge_pages(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("prefer_huge_pages", range, |span| os::advise_huge_pages(span, true))
    }

    /// Asks Linux to make no new huge pages in `range`, so that what was discarded stays with the OS.
    ///
    /// # Errors
    /// As for [`prefer_huge_pages`](Self::prefer_huge_pages).
    ///
    /// ```
    /// let pages = snugheap::pages::Pages::reserve(8 << 20)?;
    /// assert_eq!(pages.avoid_huge_pages(0..pages.len()), Ok(()));
    /// # Ok::<(), snugheap::pages::PageError>(())
    /// ```
    pub fn avoid_huge_pages(&self, range: Range<usize>) -> Result<(), PageError> {
        self.apply("avoid_huge_pages", range, |span| os::advise_huge_pages(span, false))
    }

    /// The one gate between a caller's range and the OS: it upholds OWNED.
    fn apply(
        &self,
        call: &'static str,
        Range { start, end }: Range<usize>,
        action: impl FnOnce(Span) -> Result<(), PageError>,
    ) -> Result<(), PageError> {
        if start > end || end > self.len {
            Err(PageError { call, cause: Cause::OutOfBounds })
        } else if (start | end) & (page_size() - 1) != 0 {
            Err(PageError { call, cause: Cause::OffBoundary })
        } else if start == end {
            Ok(())
        } else {
            action(Span { start: self.start.as_ptr().wrapping_add(start).cast(), len: end - start })
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `mapping` is what `os::reserve` gave, and its owner is going.
        unsafe { os::release(self.mapping) }
    }
}
