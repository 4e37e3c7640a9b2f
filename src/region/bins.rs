//! The heads of the region's hole lists, by size, and the bitmaps that say which are in use.

use super::Block;

/// Each power of two is cut into `1 << SPLIT_BITS` bins.
const SPLIT_BITS: u32 = 4;
const BIN_COUNT: usize = (32 - SPLIT_BITS as usize) << SPLIT_BITS;

/// The bins of the holes below 32 KiB. Looking one up is quicker than a logarithm.
const SMALL_BINS: &[u8; 2048] = &{
    let (mut bins, mut granules) = ([0; 2048], 0);
    while granules < bins.len() {
        bins[granules] = Bin::computed(granules as u32).0 as u8;
        granules += 1;
    }
    bins
};

/// One list of holes of about the same size. A higher bin holds only larger holes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bin(usize);

impl Bin {
    pub(super) const LOWEST: Self = Self(0);

    /// The bin that a hole of this many granules, less than 2^31, belongs to.
    #[inline]
    pub(super) fn of(granules: u32) -> Self {
        match SMALL_BINS.get(granules as usize) {
            Some(&bin) => Self(bin.into()),
            None => Self::computed(granules),
        }
    }

    #[inline]
    const fn computed(granules: u32) -> Self {
        // The top bit is clear already. Clearing it keeps the bin below `BIN_COUNT` for any number.
        let granules = granules & (u32::MAX >> 1);
        let shift = (granules | 1 << SPLIT_BITS).ilog2() - SPLIT_BITS;
        Self(((shift << SPLIT_BITS) + (granules >> shift)) as usize)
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
}

impl Bins {
    pub(super) const EMPTY: Self = Self { heads: [None; BIN_COUNT], filled: [0; BIN_COUNT / 64 + 1] };

    #[inline]
    pub(super) fn head(&self, bin: Bin) -> Option<Block> {
        self.heads[bin.0]
    }

    /// Makes `hole` the head of `bin`, and returns the head before it.
    #[inline]
    pub(super) fn push(&mut self, bin: Bin, hole: Block) -> Option<Block> {
        let next = self.heads[bin.0].replace(hole);
        self.filled[bin.0 / 64] |= 1 << (bin.0 % 64);
        next
    }

    /// Replaces the head of `bin` with the hole after it.
    #[inline]
    pub(super) fn pop(&mut self, bin: Bin, next: Option<Block>) {
        self.heads[bin.0] = next;
        self.filled[bin.0 / 64] ^= u64::from(next.is_none()) << (bin.0 % 64);
    }

    /// The lowest bin with a hole, from `bin` up.
    #[inline]
    pub(super) fn lowest_from(&self, bin: Bin) -> Option<Bin> {
        let mut word = bin.0 / 64;
        let bits = self.filled[word] >> (bin.0 % 64);
        if bits != 0 {
            return Some(Bin(bin.0 + bits.trailing_zeros() as usize));
        }
        loop {
            word += 1;
            let bits = *self.filled.get(word)?;
            if bits != 0 {
                return Some(Bin(word * 64 + bits.trailing_zeros() as usize));
            }
        }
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
