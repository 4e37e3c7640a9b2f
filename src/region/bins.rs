//! The heads of the region's hole lists, by size, and the bitmaps that say which are in use.

use super::Block;

/// Each power of two is cut into `1 << SPLIT_BITS` bins.
const SPLIT_BITS: u32 = 4;
const BIN_COUNT: usize = (32 - SPLIT_BITS as usize) << SPLIT_BITS;

/// One list of holes of about the same size. A higher bin holds only larger holes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bin(usize);

impl Bin {
    pub(super) const LOWEST: Self = Self(0);

    /// The bin that a hole of this many granules, less than 2^31, belongs to.
    #[inline]
    pub(super) fn of(granules: u32) -> Self {
        let shift = ((granules & (u32::MAX >> 1)) | 1 << SPLIT_BITS).ilog2() - SPLIT_BITS;
        Self(((shift << SPLIT_BITS) + ((granules & (u32::MAX >> 1)) >> shift)) as usize)
    }

    #[inline]
    pub(super) fn above(self) -> Self {
        Self(self.0 + 1)
    }
}

pub(super) struct Bins {
    heads: [Option<Block>; BIN_COUNT],
    /// One bit for each bin that has a hole. The last word stays zero, for searches past the end.
    filled: [u64; BIN_COUNT / 64 + 1],
    /// One bit for each word of `filled` that is not zero.
    summary: u32,
}

impl Bins {
    pub(super) const EMPTY: Self =
        Self { heads: [None; BIN_COUNT], filled: [0; BIN_COUNT / 64 + 1], summary: 0 };

    #[inline]
    pub(super) fn head(&self, bin: Bin) -> Option<Block> {
        self.heads[bin.0]
    }

    #[inline]
    pub(super) fn set_head(&mut self, bin: Bin, head: Option<Block>) {
        self.heads[bin.0] = head;
        let (word, bit) = (bin.0 / 64, 1 << (bin.0 % 64));
        if head.is_some() {
            self.filled[word] |= bit;
            self.summary |= 1 << word;
        } else {
            self.filled[word] &= !bit;
            self.summary &= !(u32::from(self.filled[word] == 0) << word);
        }
    }

    /// The lowest bin with a hole, from `bin` up.
    #[inline]
    pub(super) fn lowest_from(&self, bin: Bin) -> Option<Bin> {
        let mut word = bin.0 / 64;
        let mut bits = self.filled[word] & (u64::MAX << (bin.0 % 64));
        if bits == 0 {
            word = (self.summary & (u32::MAX << (word + 1))).trailing_zeros() as usize;
            bits = *self.filled.get(word)?;
        }
        Some(Bin(word * 64 + bits.trailing_zeros() as usize))
    }

    /// The bins that have a hole, highest first.
    pub(super) fn descending(&self) -> impl Iterator<Item = Bin> {
        self.filled.iter().enumerate().rev().flat_map(|(word, &bits)| {
            let mut bits = bits;
            core::iter::from_fn(move || {
                let bit = bits.checked_ilog2()?;
                bits ^= 1 << bit;
                Some(Bin(word * 64 + bit as usize))
            })
        })
    }
}
