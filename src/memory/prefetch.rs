//! Asks the processor for a cache line ahead of its use.

/// A hint only: any address will do, and where there is no such instruction nothing happens.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse", not(miri)))]
    // SAFETY: the instruction is part of SSE, and never faults.
    unsafe {
        core::arch::x86_64::_mm_prefetch(_address.cast(), core::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: the instruction never faults, and changes nothing.
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{0}]", in(reg) _address, options(readonly, nostack, preserves_flags));
    }
}
