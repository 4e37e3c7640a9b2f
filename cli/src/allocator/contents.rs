//! What is written into each block, so that a lost or misplaced word shows.

/// Differs from block to block and from word to word.
#[derive(Clone, Copy, Debug)]
pub struct Pattern(pub u32);

#[derive(Clone, Copy, Debug)]
pub enum Check {
    EveryWord,
    /// The first and the last word.
    Ends,
}

impl Pattern {
    #[inline]
    pub fn word(self, index: usize) -> u64 {
        u64::from(self.0).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(index as u64)
    }

    #[inline(always)]
    pub fn is_in(self, words: &[u64], check: Check) -> bool {
        let difference = |index: usize| words[index] ^ self.word(index);
        match check {
            // Without an early exit, this runs in vector registers.
            Check::EveryWord => (0..words.len()).fold(0, |any, index| any | difference(index)) == 0,
            Check::Ends => words.is_empty() || difference(0) | difference(words.len() - 1) == 0,
        }
    }
}
