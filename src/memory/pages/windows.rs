//! The page calls of Windows.
//!
//! Every `Span` obeys OWNED and RAW of the parent module. That it is never empty matters here:
//! `VirtualFree` takes a length of zero to mean the whole reservation.

use core::ptr::{self, NonNull};

use windows_sys::Win32::Foundation::ERROR_NOT_LOCKED;
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_NOACCESS, PAGE_READONLY,
    PAGE_READWRITE, VIRTUAL_ALLOCATION_TYPE, VirtualAlloc, VirtualFree, VirtualLock, VirtualProtect,
    VirtualUnlock,
};
use windows_sys::Win32::System::SystemInformation::{GetSystemInfo, SYSTEM_INFO};

use super::{Access, PageError, Span};

pub(super) fn page_size() -> usize {
    let mut info = SYSTEM_INFO::default();
    // SAFETY: the call fills in `info` and cannot fail.
    unsafe { GetSystemInfo(&mut info) };
    info.dwPageSize as usize
}

pub(super) fn reserve(len: usize) -> Result<NonNull<u8>, PageError> {
    // SAFETY: given no address, the OS picks addresses that nothing else uses.
    let start = unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE, PAGE_NOACCESS) };
    NonNull::new(start.cast()).ok_or_else(|| PageError::last("VirtualAlloc"))
}

/// # Safety
/// `span` is a whole mapping from [`reserve`], and is never used again.
pub(super) unsafe fn release(span: Span) {
    // SAFETY: the caller gives the mapping up. `MEM_RELEASE` demands a length of zero.
    unsafe { VirtualFree(span.start, 0, MEM_RELEASE) };
}

/// `MEM_COMMIT` promises no change of access for pages that are committed already.
pub(super) fn commit(span: Span) -> Result<(), PageError> {
    change_state(span, MEM_COMMIT)?;
    protect(span, Access::ReadWrite)
}

pub(super) fn decommit(span: Span) -> Result<(), PageError> {
    // SAFETY: OWNED, RAW.
    PageError::check("VirtualFree", unsafe { VirtualFree(span.start, span.len, MEM_DECOMMIT) } != 0)
}

/// `MEM_RESET` spares the pages the paging file; unlocking pages that are not locked takes them out of
/// the working set.
pub(super) fn discard(span: Span) -> Result<(), PageError> {
    change_state(span, MEM_RESET)?;
    unlock(span)
}

pub(super) fn protect(span: Span, access: Access) -> Result<(), PageError> {
    let protection = match access {
        Access::None => PAGE_NOACCESS,
        Access::Read => PAGE_READONLY,
        Access::ReadWrite => PAGE_READWRITE,
    };
    let mut previous = 0;
    // SAFETY: OWNED, RAW. The call fails without a place for the previous protection.
    let outcome = unsafe { VirtualProtect(span.start, span.len, protection, &mut previous) };
    PageError::check("VirtualProtect", outcome != 0)
}

pub(super) fn lock(span: Span) -> Result<(), PageError> {
    // SAFETY: OWNED; the contents stay as they are.
    PageError::check("VirtualLock", unsafe { VirtualLock(span.start, span.len) } != 0)
}

pub(super) fn unlock(span: Span) -> Result<(), PageError> {
    // SAFETY: OWNED; the contents stay as they are.
    match PageError::check("VirtualUnlock", unsafe { VirtualUnlock(span.start, span.len) } != 0) {
        Err(error) if error.raw_os_error() == Some(ERROR_NOT_LOCKED as i32) => Ok(()),
        outcome => outcome,
    }
}

/// Large pages need a privilege and must be committed as they are reserved.
pub(super) fn advise_huge_pages(_: Span, _wanted: bool) -> Result<(), PageError> {
    Ok(())
}

fn change_state(span: Span, change: VIRTUAL_ALLOCATION_TYPE) -> Result<(), PageError> {
    // SAFETY: OWNED, RAW. `MEM_RESET` ignores the protection but demands a valid one.
    let start = unsafe { VirtualAlloc(span.start, span.len, change, PAGE_READWRITE) };
    PageError::check("VirtualAlloc", !start.is_null())
}
