//! The page calls of Linux, macOS and other Unix systems.
//!
//! Every `Span` obeys OWNED and RAW of the parent module.

use core::ffi::c_int;
use core::ptr::{self, NonNull};

use super::{Access, PageError, Span};

const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANON;

pub(super) fn page_size() -> usize {
    // SAFETY: `sysconf` only reads a setting. POSIX requires this one, so the call cannot fail.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// A mapping that cannot be written is not charged against the commit limit.
pub(super) fn reserve(len: usize) -> Result<NonNull<u8>, PageError> {
    // SAFETY: without `MAP_FIXED` the OS picks addresses that nothing else uses.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_NONE, ANONYMOUS, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(|| PageError::last("mmap"))
}

/// # Safety
/// `span` is a whole mapping from [`reserve`], and is never used again.
pub(super) unsafe fn release(span: Span) {
    // SAFETY: the caller gives the mapping up. A failure only leaks it.
    unsafe { libc::munmap(span.start, span.len) };
}

pub(super) fn commit(span: Span) -> Result<(), PageError> {
    protect(span, Access::ReadWrite)
}

pub(super) fn protect(span: Span, access: Access) -> Result<(), PageError> {
    // SAFETY: OWNED, RAW.
    PageError::check("mprotect", unsafe { libc::mprotect(span.start, span.len, protection(access)) } == 0)
}

pub(super) fn lock(span: Span) -> Result<(), PageError> {
    // SAFETY: OWNED; the contents stay as they are.
    PageError::check("mlock", unsafe { libc::mlock(span.start, span.len) } == 0)
}

pub(super) fn unlock(span: Span) -> Result<(), PageError> {
    // SAFETY: OWNED; the contents stay as they are.
    PageError::check("munlock", unsafe { libc::munlock(span.start, span.len) } == 0)
}

fn protection(access: Access) -> c_int {
    match access {
        Access::None => libc::PROT_NONE,
        Access::Read => libc::PROT_READ,
        Access::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
    }
}

pub(super) use paging::{advise_huge_pages, decommit, discard};

/// Linux frees private pages at once on `MADV_DONTNEED` and refills them with zeros. The mapping stays,
/// and its huge-page advice with it.
#[cfg(any(target_os = "linux", target_os = "android"))]
mod paging {
    use super::{Access, PageError, Span, c_int, protect, unlock};

    pub fn decommit(span: Span) -> Result<(), PageError> {
        protect(span, Access::None)?;
        discard(span)
    }

    /// The advice is refused for locked pages.
    pub fn discard(span: Span) -> Result<(), PageError> {
        advise(span, libc::MADV_DONTNEED).or_else(|_| {
            unlock(span)?;
            advise(span, libc::MADV_DONTNEED)
        })
    }

    /// A kernel without transparent huge pages refuses the advice, and works as before.
    pub fn advise_huge_pages(span: Span, wanted: bool) -> Result<(), PageError> {
        match advise(span, if wanted { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE }) {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            outcome => outcome,
        }
    }

    fn advise(span: Span, advice: c_int) -> Result<(), PageError> {
        // SAFETY: OWNED, RAW.
        PageError::check("madvise", unsafe { libc::madvise(span.start, span.len, advice) } == 0)
    }
}

/// Elsewhere `madvise` is a hint that promises neither zeros nor a date, so fresh pages are mapped over
/// the old ones.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod paging {
    use super::{ANONYMOUS, Access, PageError, Span, protection};

    pub fn decommit(span: Span) -> Result<(), PageError> {
        replace(span, Access::None)
    }

    pub fn discard(span: Span) -> Result<(), PageError> {
        replace(span, Access::ReadWrite)
    }

    pub fn advise_huge_pages(_: Span, _wanted: bool) -> Result<(), PageError> {
        Ok(())
    }

    fn replace(span: Span, access: Access) -> Result<(), PageError> {
        let flags = ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: by OWNED, `MAP_FIXED` replaces only our own pages; RAW.
        let start = unsafe { libc::mmap(span.start, span.len, protection(access), flags, -1, 0) };
        PageError::check("mmap", start != libc::MAP_FAILED)
    }
}
