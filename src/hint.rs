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

/// Whether this processor has `popcnt`. Until [`detect_processor`] has run, it is taken not to.
#[cfg(all(target_arch = "x86_64", not(any(target_feature = "popcnt", target_env = "sgx", miri))))]
static HAS_POPCNT: core::sync::atomic::AtomicBool = core::sync::atomic::AtomicBool::new(false);

/// Lets [`ones`] use the fastest instruction that there is.
pub(crate) fn detect_processor() {
    #[cfg(all(target_arch = "x86_64", not(any(target_feature = "popcnt", target_env = "sgx", miri))))]
    if !HAS_POPCNT.load(core::sync::atomic::Ordering::Relaxed) {
        #[allow(unused_unsafe, reason = "older compilers call it unsafe")]
        // SAFETY: every x86-64 processor has this leaf.
        let features = unsafe { core::arch::x86_64::__cpuid(1) }.ecx;
        HAS_POPCNT.store(features >> 23 & 1 == 1, core::sync::atomic::Ordering::Relaxed);
    }
}

/// `count_ones`, which takes a dozen instructions in a build for baseline x86-64.
#[inline(always)]
pub(crate) fn ones(bits: u64) -> usize {
    #[cfg(all(target_arch = "x86_64", not(any(target_feature = "popcnt", target_env = "sgx", miri))))]
    {
        if HAS_POPCNT.load(core::sync::atomic::Ordering::Relaxed) {
            let mut count = bits as usize;
            // SAFETY: the processor has the instruction, which counts at most 64 bits.
            unsafe {
                core::arch::asm!("popcnt {0}, {0}", inout(reg) count, options(pure, nomem, nostack));
                core::hint::assert_unchecked(count <= 64);
            }
            return count;
        }
        cold();
    }
    bits.count_ones() as usize
}
