//! Compares the tags of a group of buckets all at once.

/// The buckets in a group.
pub(super) const WIDTH: usize = 8;

/// Says whether a bucket has an entry, and if so holds 14 bits of its hash. The top bit is clear.
///
/// A false match costs two cache misses in a row in a large map, so a byte would be too little.
pub(super) type Tag = u16;
pub(super) type Tags = [Tag; WIDTH];

/// The bucket ends a search.
pub(super) const EMPTY: Tag = 0;
/// The bucket is free, but searches may have gone on past its group.
pub(super) const DELETED: Tag = 1;
/// The least tag of a bucket that has an entry.
pub(super) const TAKEN: Tag = 1 << 14;

#[inline(always)]
pub(super) fn tag_of(hash: u32) -> Tag {
    TAKEN | (hash as Tag & (TAKEN - 1))
}

/// Some buckets of a group, as two bits for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Matches(u32);

impl Matches {
    #[inline(always)]
    pub(super) fn first(self) -> Option<usize> {
        (self.0 != 0).then(|| self.0.trailing_zeros() as usize / 2)
    }

    #[inline(always)]
    pub(super) fn after_first(self) -> Self {
        let half_cleared = self.0 & self.0.wrapping_sub(1);
        Self(half_cleared & half_cleared.wrapping_sub(1))
    }
}

/// The buckets that have `tag`.
#[inline(always)]
pub(super) fn matching(tags: Tags, tag: Tag) -> Matches {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    // SAFETY: the instructions are part of SSE2, and any 16 bytes are a vector.
    unsafe {
        use core::arch::x86_64::{__m128i, _mm_cmpeq_epi16, _mm_movemask_epi8, _mm_set1_epi16};
        let tags = core::mem::transmute::<Tags, __m128i>(tags);
        Matches(_mm_movemask_epi8(_mm_cmpeq_epi16(tags, _mm_set1_epi16(tag as i16))) as u32)
    }
    #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
    matching_in_words(tags, tag)
}

#[inline(always)]
pub(super) fn has_empty(tags: Tags) -> bool {
    matching(tags, EMPTY).first().is_some()
}

/// The first bucket that holds no entry.
#[inline(always)]
pub(super) fn first_free(tags: Tags) -> Option<usize> {
    matching(core::array::from_fn(|bucket| tags[bucket] & TAKEN), 0).first()
}

#[cfg(any(test, not(all(target_arch = "x86_64", target_feature = "sse2"))))]
#[inline(always)]
fn matching_in_words(tags: Tags, tag: Tag) -> Matches {
    const ONES: u64 = u64::MAX / 0xFFFF;
    /// Gathers the lowest bit of each of four tags in the highest byte, twice over.
    const GATHER: u64 = 3 << 56 | 3 << 42 | 3 << 28 | 3 << 14;

    let in_half = |half: &[Tag]| {
        let word = half.iter().rfold(0, |word, &tag| word << Tag::BITS | u64::from(tag));
        // Adding 0x7FFF sets the top bit of each tag that differs, and carries no further.
        let differing = (word ^ (ONES * u64::from(tag))) + ONES * 0x7FFF;
        ((!differing >> 15 & ONES).wrapping_mul(GATHER) >> 56) as u32
    };
    Matches(in_half(&tags[..4]) | in_half(&tags[4..]) << 8)
}

#[cfg(test)]
mod tests {
    use core::iter::successors;

    use super::*;

    #[test]
    fn both_comparisons_agree_with_a_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut pick = || [EMPTY, DELETED, TAKEN, 0x7FFF, random.u16(..0x8000)][random.usize(..5)];
            let (tags, tag): (Tags, Tag) = (core::array::from_fn(|_| pick()), pick());
            let found = successors(Some(matching(tags, tag)), |set| Some(set.after_first()))
                .map_while(Matches::first);
            assert!(found.eq((0..WIDTH).filter(|&bucket| tags[bucket] == tag)));
            assert_eq!(matching_in_words(tags, tag), matching(tags, tag));
        }
    }
}
