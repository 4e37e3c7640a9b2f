//! How much of the machine's memory a run may take.

/// The most that a run takes unless its budget says more: a power of two, within three quarters of the
/// machine's memory and of any limit on address space. Every block is written, so going further would have
/// the process killed.
pub fn memory_ceiling() -> u64 {
    let largest_heap = snugheap::Heap::MAX_BUDGET as u64;
    usable_memory().map_or(4 << 30, |bytes| 1 << (bytes / 4 * 3).ilog2()).min(largest_heap)
}

/// Makes something of the ceiling's size. A system may refuse to map that much, and then it gets less.
pub fn in_most_room<T>(create: impl Fn(u64) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let mut size = memory_ceiling();
    loop {
        match create(size) {
            Err(_) if size > 1 << 20 => size /= 2,
            outcome => return outcome,
        }
    }
}

#[cfg(unix)]
fn usable_memory() -> Option<u64> {
    // SAFETY: `sysconf` only reads the system's settings.
    let setting = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok().filter(|&value| value > 0);
    let physical = setting(libc::_SC_PHYS_PAGES)? * setting(libc::_SC_PAGESIZE)?;
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    #[allow(clippy::unnecessary_cast, reason = "the type differs from system to system")]
    Some(if limit.rlim_cur == libc::RLIM_INFINITY { physical } else { physical.min(limit.rlim_cur as u64) })
}

#[cfg(not(unix))]
fn usable_memory() -> Option<u64> {
    None
}
