//! A set of a pool's slots, as bits.

use super::geometry::MAX_POOL_SLOTS;

/// The slots in one word of the set.
pub(super) const CHUNK: usize = 64;

/// A set of a pool's slots, which gives them up in rising order.
#[derive(Clone)]
pub(super) struct Slots {
    words: [u64; MAX_POOL_SLOTS.div_ceil(CHUNK)],
    /// The words before this one are zero.
    first_word: usize,
    pub(super) len: usize,
}

impl Slots {
    pub(super) const NONE: Self = Self { words: [0; _], first_word: 0, len: 0 };

    /// Adds slots that are not in the set, before any is taken.
    #[inline]
    pub(super) fn add(&mut self, word: usize, bits: u64) {
        self.words[word] |= bits;
        self.len += bits.count_ones() as usize;
    }

    /// Removes the lowest `most`, and gives each to `take`. Returns how many there were.
    #[inline(always)]
    pub(super) fn take(&mut self, most: usize, mut take: impl FnMut(usize)) -> usize {
        let (count, mut word) = (most.min(self.len), self.first_word);
        let mut bits = self.words[word];
        for _ in 0..count {
            while bits == 0 {
                word += 1;
                bits = self.words[word];
            }
            take(word * CHUNK + bits.trailing_zeros() as usize);
            bits &= bits - 1;
        }
        (self.words[word], self.first_word, self.len) = (bits, word, self.len - count);
        count
    }

    /// How many slots from the pool's first on are all in the set.
    pub(super) fn unbroken(&self) -> usize {
        if self.first_word > 0 {
            return 0;
        }
        let full = self.words.iter().take_while(|&&word| word == u64::MAX).count();
        full * CHUNK + self.words.get(full).map_or(0, |word| word.trailing_ones() as usize)
    }
}
