//! How much of the machine's memory a run may take.

/// The most that a run takes unless its budget says more: a power of two, within three quarters of the
/// machine's memory. Every block is written, so going further would have the process killed.
pub fn memory_ceiling() -> u64 {
    let largest_heap = snugheap::Heap::MAX_BUDGET as u64;
    physical_memory().map_or(4 << 30, |bytes| 1 << (bytes / 4 * 3).ilog2()).min(largest_heap)
}

#[cfg(unix)]
fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` only reads the system's settings.
    let setting = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok().filter(|&value| value > 0);
    Some(setting(libc::_SC_PHYS_PAGES)? * setting(libc::_SC_PAGESIZE)?)
}

#[cfg(not(unix))]
fn physical_memory() -> Option<u64> {
    None
}
