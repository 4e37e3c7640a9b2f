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

/// Proof that the processor counts bits as fast as it can. `count_ones` takes a dozen instructions in a build
/// for baseline x86-64, where nearly every processor has one for it.
#[derive(Clone, Copy)]
pub(crate) struct Popcount(());

#[cfg(all(target_arch = "x86_64", not(any(target_feature = "popcnt", target_env = "sgx", miri))))]
mod popcount {
    use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::Popcount;

    static IS_DETECTED: AtomicBool = AtomicBool::new(false);

    impl Popcount {
        /// Asks the processor, the first time.
        pub(crate) fn detect() -> Option<Self> {
            Self::detected().or_else(|| {
                #[allow(unused_unsafe, reason = "older compilers call it unsafe")]
                // SAFETY: every x86-64 processor has this leaf.
                let features = unsafe { core::arch::x86_64::__cpuid(1) }.ecx;
                IS_DETECTED.store(features >> 23 & 1 == 1, Relaxed);
                Self::detected()
            })
        }

        #[inline(always)]
        pub(super) fn detected() -> Option<Self> {
            IS_DETECTED.load(Relaxed).then_some(Self(()))
        }

        #[inline(always)]
        pub(crate) fn of(self, bits: u64) -> usize {
            let mut count = bits as usize;
            // SAFETY: the processor has the instruction, which counts at most 64 bits.
            unsafe {
                core::arch::asm!("popcnt {0}, {0}", inout(reg) count, options(pure, nomem, nostack));
                core::hint::assert_unchecked(count <= 64);
            }
            count
        }
    }
}

#[cfg(not(all(target_arch = "x86_64", not(any(target_feature = "popcnt", target_env = "sgx", miri)))))]
impl Popcount {
    pub(crate) fn detect() -> Option<Self> {
        Self::detected()
    }

    #[inline(always)]
    fn detected() -> Option<Self> {
        Some(Self(()))
    }

    #[inline(always)]
    pub(crate) fn of(self, bits: u64) -> usize {
        bits.count_ones() as usize
    }
}

impl Popcount {
    /// # Safety
    /// [`Self::detect`] has succeeded.
    #[inline(always)]
    pub(crate) unsafe fn assume() -> Self {
        Self(())
    }
}

/// `count_ones`, for a caller that has no [`Popcount`] at hand.
#[inline(always)]
pub(crate) fn ones(bits: u64) -> usize {
    #[cold]
    #[inline(never)]
    fn slowly(bits: u64) -> usize {
        bits.count_ones() as usize
    }

    Popcount::detected().map_or_else(|| slowly(bits), |popcount| popcount.of(bits))
}
