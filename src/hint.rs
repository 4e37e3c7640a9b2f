//! Hints to the optimiser and the processor. None changes what the code does.

/// Marks the branch that calls it as unlikely.
#[cold]
#[inline]
pub(crate) fn cold() {}

/// The same number, but the optimiser cannot tell, and so cannot swap it for an equal other.
#[inline(always)]
pub(crate) fn opaque(number: u32) -> u32 {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    {
        let mut word = number as usize;
        // SAFETY: the assembly is empty.
        unsafe {
            core::arch::asm!("/* {0} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags))
        };
        word as u32
    }
    #[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri))))]
    core::hint::black_box(number)
}

/// Asks for a cache line ahead of its use. Any address will do, and where there is no such instruction nothing happens.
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
