//! Compares the tags of a group of buckets all at once.

/// The buckets in a group.
pub(super) const WIDTH: usize = 16;

/// A tag for each bucket. None has its top bit set.
pub(super) type Tags = [u8; WIDTH];

/// The bucket ends a search.
pub(super) const EMPTY: u8 = 0;
/// The bucket is free, but searches may have gone on past its group.
pub(super) const DELETED: u8 = 1;

/// The tag of a bucket whose entry has this hash.
#[inline(always)]
pub(super) fn tag_of(hash: u32) -> u8 {
    (hash & 0x7F).max(DELETED as u32 + 1) as u8
}

/// The set of the buckets that have `tag`.
#[inline(always)]
pub(super) fn matching(tags: Tags, tag: u8) -> u32 {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    // SAFETY: the instructions are part of SSE2, and any 16 bytes are a vector.
    unsafe {
        use core::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_set1_epi8};
        let tags = core::mem::transmute::<Tags, __m128i>(tags);
        _mm_movemask_epi8(_mm_cmpeq_epi8(tags, _mm_set1_epi8(tag as i8))) as u32
    }
    #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
    matching_in_words(tags, tag)
}

/// The set of the buckets that hold no entry.
#[inline(always)]
pub(super) fn free(tags: Tags) -> u32 {
    matching(tags.map(|tag| tag & !DELETED), EMPTY)
}

#[cfg(any(test, not(all(target_arch = "x86_64", target_feature = "sse2"))))]
#[inline(always)]
fn matching_in_words(tags: Tags, tag: u8) -> u32 {
    const ONES: u64 = u64::MAX / 0xFF;
    /// Gathers the lowest bit of each byte in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let in_half = |half: u64| {
        // Adding 0x7F sets the top bit of each byte that differs, and carries no further.
        let differing = (half ^ (ONES * u64::from(tag))) + ONES * 0x7F;
        ((!differing >> 7 & ONES).wrapping_mul(GATHER) >> 56) as u32
    };
    let tags = u128::from_le_bytes(tags);
    in_half(tags as u64) | in_half((tags >> 64) as u64) << 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_comparisons_agree_with_a_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut pick = || [0, 1, 2, 0x7E, 0x7F, random.u8(..0x80)][random.usize(..6)];
            let (tags, tag): (Tags, u8) = (core::array::from_fn(|_| pick()), pick());
            let expected = (0..WIDTH).map(|bucket| u32::from(tags[bucket] == tag) << bucket).sum();
            assert_eq!((matching(tags, tag), matching_in_words(tags, tag)), (expected, expected));
        }
    }
}
