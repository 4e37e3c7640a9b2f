//! The slot sizes that small requests are rounded up to.

/// One of the fixed slot sizes: 8 B apart up to 128 B, 16 B apart up to 512 B, then 32 B apart.
///
/// No slot wastes more than a best-fit allocator's header and rounding would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SizeClass(u8);

impl SizeClass {
    pub(crate) const COUNT: usize = 56;
    /// The length of arrays by class. It is a power of two, so that indexing them needs no check.
    pub(crate) const ROUNDED_COUNT: usize = 64;
    pub(crate) const MAX_BYTES: usize = 1024;
    pub(crate) const MAX_ALIGN: usize = 64;

    const BYTES: [u16; Self::ROUNDED_COUNT] = {
        let (mut sizes, mut class, mut bytes) = ([0; Self::ROUNDED_COUNT], 0, 0);
        while class < Self::COUNT {
            bytes += match bytes {
                0..128 => 8,
                128..512 => 16,
                _ => 32,
            };
            sizes[class] = bytes;
            class += 1;
        }
        sizes
    };

    /// By size in words.
    const SMALLEST_FITTING: [u8; Self::MAX_BYTES / 8 + 1] = {
        let (mut classes, mut words, mut class) = ([0; Self::MAX_BYTES / 8 + 1], 0, 0);
        while words < classes.len() {
            class += (words * 8 > Self::BYTES[class] as usize) as usize;
            classes[words] = class as u8;
            words += 1;
        }
        classes
    };

    /// The smallest class for `bytes`, which is a multiple of `align`.
    #[inline]
    pub(crate) const fn of(bytes: usize, align: usize) -> Option<Self> {
        if bytes > Self::MAX_BYTES || align > Self::MAX_ALIGN {
            return None;
        }
        let bytes = if align > 8 && bytes == 0 { align } else { bytes };
        Some(Self(Self::SMALLEST_FITTING[bytes.div_ceil(8)]))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    /// Undoes [`Self::index`].
    #[inline]
    pub(super) const fn from_index(index: u32) -> Self {
        Self(index as u8 % Self::ROUNDED_COUNT as u8)
    }

    #[inline]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize % Self::ROUNDED_COUNT
    }

    #[inline]
    pub(crate) const fn bytes(self) -> usize {
        Self::BYTES[self.index()] as usize
    }

    /// Slots are aligned to the largest power of two that divides their size, up to a cache line.
    #[inline]
    pub(crate) const fn align(self) -> usize {
        1 << (self.bytes() | Self::MAX_ALIGN).trailing_zeros()
    }
}

#[cfg(test)]
mod tests {
    use super::SizeClass;

    #[test]
    fn every_layout_gets_the_smallest_class_that_is_large_and_aligned_enough() {
        for align in [1, 2, 4, 8, 16, 32, 64] {
            for bytes in (0..=SizeClass::MAX_BYTES).step_by(align) {
                let fitting = SizeClass::all().find(|class| class.bytes() >= bytes && class.align() >= align);
                assert_eq!(SizeClass::of(bytes, align), fitting, "{bytes} B aligned to {align}");
            }
        }
    }
}
