//! A fast hash under a secret that each map draws for itself.
//!
//! The secret is two words, so that it fits in the map and goes wherever the map's bytes do. Each operand
//! of each multiplication depends on it, so nobody who lacks it can cancel one out.

use core::hash::Hasher;

use super::OCCUPIED;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(crate) struct Secret([u64; 2]);

impl Secret {
    /// A new secret, whose words keep to the map's VACANT.
    pub(crate) fn draw() -> Self {
        let top_bits = u64::from(OCCUPIED) << 32 | u64::from(OCCUPIED);
        Self(entropy().map(|word| word & !top_bits))
    }

    #[inline(always)]
    pub(crate) fn hasher(self) -> MapHasher {
        let [state, secret] = self.0;
        MapHasher { state, secret }
    }
}

#[cfg(feature = "std")]
fn entropy() -> [u64; 2] {
    use core::hash::BuildHasher;

    let keys = std::hash::RandomState::new();
    [0_u8, 1].map(|word| keys.hash_one(word))
}

/// Without a system to ask, only the addresses of the stack and of the program can differ between runs.
#[cfg(not(feature = "std"))]
fn entropy() -> [u64; 2] {
    use core::sync::atomic::{AtomicUsize, Ordering};

    static DRAWN: AtomicUsize = AtomicUsize::new(0);
    let drawn = DRAWN.fetch_add(1, Ordering::Relaxed);
    let sources = [drawn, (&raw const drawn).addr(), (&raw const DRAWN).addr()];
    [SPREAD, !SPREAD]
        .map(|start| sources.iter().fold(start, |word, &source| fold(word ^ source as u64, SPREAD)))
}

/// 2^64 over the golden ratio.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

#[inline(always)]
fn fold(left: u64, right: u64) -> u64 {
    let product = u128::from(left) * u128::from(right);
    product as u64 ^ (product >> 64) as u64
}

pub(crate) struct MapHasher {
    state: u64,
    secret: u64,
}

impl MapHasher {
    #[inline(always)]
    fn absorb(&mut self, first: u64, second: u64) {
        self.state = fold(self.state ^ first, self.secret ^ second);
    }

    /// The hash as an entry keeps it: 31 of its bits, and [`OCCUPIED`].
    #[inline(always)]
    pub(crate) fn digest(&self) -> u32 {
        (self.finish() >> 33) as u32 | OCCUPIED
    }
}

/// Implements the methods for integers of up to 64 bits. The signed ones call these.
macro_rules! write_words {
    ($($method:ident: $word:ty),*) => {$(
        #[inline(always)]
        fn $method(&mut self, word: $word) {
            self.absorb(word as u64, 0);
        }
    )*};
}

impl Hasher for MapHasher {
    /// Some secrets would leave evenly spaced keys in clumps. One more multiplication breaks those up,
    /// in the upper half of the result, which is all that the map uses.
    #[inline(always)]
    fn finish(&self) -> u64 {
        self.state.wrapping_mul(SPREAD)
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let mut rest = bytes;
        while let Some((block, after @ [_, ..])) = rest.split_first_chunk() {
            self.write_u128(u128::from_le_bytes(*block));
            rest = after;
        }
        // The two ends overlap, and cover the last 16 bytes or fewer. The length tells the overlaps apart.
        if let (Some(first), Some(last)) = (rest.first_chunk::<8>(), rest.last_chunk::<8>()) {
            self.absorb(u64::from_le_bytes(*first), u64::from_le_bytes(*last));
        } else if let (Some(first), Some(last)) = (rest.first_chunk::<4>(), rest.last_chunk::<4>()) {
            self.absorb(u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into());
        } else {
            self.absorb(rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0);
        }
        self.state = self.state.wrapping_add(self.secret.wrapping_mul(bytes.len() as u64));
    }

    #[inline(always)]
    fn write_u128(&mut self, words: u128) {
        self.absorb(words as u64, (words >> 64) as u64);
    }

    write_words!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::hash::Hash;

    use super::*;

    /// The most keys that start at any one of 512 groups.
    fn fullest_group<K: Hash>(secret: Secret, keys: impl Iterator<Item = K>) -> usize {
        let mut groups = [0; 512];
        for key in keys {
            let mut hasher = secret.hasher();
            key.hash(&mut hasher);
            groups[(hasher.digest() << 1 >> 23) as usize] += 1;
        }
        groups.into_iter().max().unwrap()
    }

    /// Each family has 4,096 keys, so eight to a group. By chance, one run in 10^15 would have a group of 50.
    #[test]
    #[cfg_attr(miri, ignore = "slow, and has no unsafe code")]
    fn keys_that_defeat_simple_hashes_are_spread() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20 {
            let secret = Secret([random.u64(..), random.u64(..)]);
            let keys = || 0..4096_u64;
            let one_byte_set =
                |key| (0..64).map(|at| u8::from(at == key % 64) * (1 + key / 64) as u8).collect();
            let fullest = [
                [0, 12, 32, 52]
                    .map(|shift| fullest_group(secret, keys().map(|key| key << shift)))
                    .into_iter()
                    .max(),
                Some(fullest_group(secret, keys().map(|key| (key, key)))),
                Some(fullest_group(secret, keys().map(|key| u128::from(key) << 64))),
                Some(fullest_group(secret, keys().map(|key| "\0".repeat(key as usize)))),
                Some(fullest_group::<Vec<u8>>(secret, keys().map(one_byte_set))),
            ];
            assert!(fullest.iter().flatten().all(|&keys| keys < 50), "{fullest:?}");
        }
    }

    #[test]
    fn keys_that_collide_in_one_map_do_not_in_the_next() {
        let (known, next) = (Secret::draw(), Secret::draw());
        let collides = |key: &u32| fullest_group(known, [*key, 0].into_iter()) == 2;
        let keys: Vec<u32> = (0..).filter(collides).take(if cfg!(miri) { 1 } else { 100 }).collect();
        assert_eq!(fullest_group(known, keys.iter()), keys.len());
        assert!(fullest_group(next, keys.iter()) < 20);
    }
}
