//! The hash index at the end of a map: from a hash to the positions of the entries that may have it.
//!
//! ```text
//! | a position for each bucket | padding | a tag for each bucket | header |
//! ```
//!
//! There are two buckets for each entry of capacity, in groups of eight. A search starts at the group that the
//! hash picks, and goes on until it has seen one with an empty bucket. The index runs no user code.
//!
//! OPEN: at most three quarters of the buckets are not empty, so every search ends. A lone group has no
//! deleted bucket and fills from its lowest, so it needs no more positions than the map has capacity.

use core::ptr::NonNull;

use super::OCCUPIED;
use super::group::{self, DELETED, EMPTY, TAKEN, Tag, Tags, WIDTH};
use super::hasher::Secret;
use crate::hint::{cold, prefetch};

const ENTRIES_PER_GROUP: usize = WIDTH / 2;
const POSITION_BYTES: usize = size_of::<u32>();
const GROUP_BYTES: usize = size_of::<Tags>() + WIDTH * POSITION_BYTES;
/// Keeps the top bit of every position and of the header's figures clear, as VACANT needs.
pub(super) const MAX_CAPACITY: usize = 1 << 29;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Header {
    pub(super) secret: Secret,
    pub(super) len: u32,
    pub(super) capacity: u32,
    buckets: u32,
    deleted: u32,
}

impl Header {
    pub(super) fn new(secret: Secret, len: u32, capacity: usize) -> Self {
        Self {
            secret,
            len,
            capacity: capacity as u32,
            buckets: (groups_for(capacity) * WIDTH) as u32,
            deleted: 0,
        }
    }

    /// Whether deleted buckets take up a quarter of all, so that the index must be rebuilt.
    #[inline]
    pub(super) fn is_clogged(&self) -> bool {
        self.deleted >= self.buckets / 4
    }
}

fn groups_for(capacity: usize) -> usize {
    capacity.div_ceil(ENTRIES_PER_GROUP).max(1)
}

/// The size of `capacity` entries with their index, unless that is too large.
pub(super) fn bytes_for(capacity: usize, entry_bytes: usize) -> Option<usize> {
    let buckets = match groups_for(capacity) {
        1 => size_of::<Tags>() + capacity * POSITION_BYTES,
        groups => groups.checked_mul(GROUP_BYTES).filter(|_| capacity <= MAX_CAPACITY)?,
    };
    capacity.checked_mul(entry_bytes)?.checked_add(buckets)?.checked_add(size_of::<Header>())
}

/// The largest capacity that fits in `bytes`, which are at least those for no entry.
pub(super) fn capacity_in(bytes: usize, entry_bytes: usize) -> usize {
    let bytes = bytes - size_of::<Header>();
    let in_lone_group = ((bytes - size_of::<Tags>()) / (entry_bytes + POSITION_BYTES)).min(ENTRIES_PER_GROUP);
    let full_group = entry_bytes.saturating_mul(ENTRIES_PER_GROUP).saturating_add(GROUP_BYTES);
    let in_last_group = (bytes % full_group).saturating_sub(GROUP_BYTES) / entry_bytes;
    (bytes / full_group * ENTRIES_PER_GROUP + in_last_group).clamp(in_lone_group, MAX_CAPACITY)
}

/// The index of one map. Each `unsafe fn` writes, and needs an index that came from a `&mut` to its map.
///
/// A bucket goes by its number, and a group by that of its first bucket.
#[derive(Clone, Copy)]
pub(super) struct Index {
    header: NonNull<Header>,
    tags: NonNull<Tag>,
    positions: NonNull<u32>,
    buckets: usize,
}

impl Index {
    /// # Safety
    /// `header` is a map's, `positions` is where its capacity ends, and the map can be read for as long as the
    /// result is used.
    #[inline(always)]
    pub(super) unsafe fn new(header: NonNull<Header>, positions: NonNull<u32>) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let buckets = header.as_ref().buckets as usize;
            Self { header, tags: header.cast().sub(buckets), positions, buckets }
        }
    }

    /// The bucket and the position of the first entry with this hash's tag that `is_sought` accepts.
    #[inline(always)]
    pub(super) fn find(self, hash: u32, mut is_sought: impl FnMut(usize) -> bool) -> Option<(usize, usize)> {
        let mut group = self.first_group(hash);
        loop {
            // SAFETY: WHOLE, and the group is one of this index.
            let tags = unsafe { self.tags_at(group) };
            let mut candidates = group::matching(tags, group::tag_of(hash));
            while let Some(in_group) = candidates.first() {
                // Where hits are the rule, the branch is predicted, so this fetch overlaps that of the tags.
                prefetch(self.positions.as_ptr().wrapping_add(group + 1).cast());
                // SAFETY: by WHOLE a bucket with an entry's tag has a position.
                let position = unsafe { self.positions.add(group).add(in_group).read() } as usize;
                if is_sought(position) {
                    return Some((group + in_group, position));
                }
                cold();
                candidates = candidates.after_first();
            }
            if group::has_empty(tags) {
                return None;
            }
            cold();
            group = self.next_group(group);
        }
    }

    /// Records that the entry at `position` has this hash. The index must hold fewer than its capacity.
    #[inline(always)]
    pub(super) unsafe fn add(self, hash: u32, position: usize) {
        let mut group = self.first_group(hash);
        // SAFETY: the caller's promise, and OPEN.
        unsafe {
            let bucket = loop {
                if let Some(in_group) = group::first_free(self.tags_at(group)) {
                    break group + in_group;
                }
                cold();
                group = self.next_group(group);
            };
            if self.tags.add(bucket).replace(group::tag_of(hash)) == DELETED {
                cold();
                (*self.header.as_ptr()).deleted -= 1;
            }
            self.set_position(bucket, position);
        }
    }

    /// The bucket must hold an entry.
    #[inline(always)]
    pub(super) unsafe fn set_position(self, bucket: usize, position: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.positions.add(bucket).write(position as u32) }
    }

    /// Frees a bucket that holds an entry. The caller rebuilds the index if that clogs it.
    #[inline]
    pub(super) unsafe fn remove(self, bucket: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            let was_passed = !group::has_empty(self.tags_at(bucket - bucket % WIDTH));
            self.tags.add(bucket).write(if was_passed { DELETED } else { EMPTY });
            (*self.header.as_ptr()).deleted += u32::from(was_passed);
        }
    }

    /// Forgets all, and adds entries with these hashes, from position 0 up. They must be within the capacity.
    pub(super) unsafe fn rebuild(self, hashes: impl Iterator<Item = u32>) {
        // SAFETY: the caller's promise, and OPEN. No counter is left at the end.
        unsafe {
            // Meanwhile the last tag of a group that is not full counts its entries. Reading all the tags would
            // have to wait for the one that was just written.
            let counter_of = |group| self.tags.add(group + WIDTH - 1);
            (*self.header.as_ptr()).deleted = 0;
            self.tags.write_bytes(0, self.buckets);
            for (position, hash) in hashes.enumerate() {
                let mut group = self.first_group(hash);
                while counter_of(group).read() >= TAKEN {
                    cold();
                    group = self.next_group(group);
                }
                let entries = counter_of(group).read();
                counter_of(group).write(entries + 1);
                let bucket = group + usize::from(entries);
                self.tags.add(bucket).write(group::tag_of(hash));
                self.set_position(bucket, position);
            }
            for counter in (0..self.buckets).step_by(WIDTH).map(counter_of) {
                counter.write(if counter.read() >= TAKEN { counter.read() } else { EMPTY });
            }
        }
    }

    /// Scales the hash, which has 31 bits, to the number of buckets.
    #[inline(always)]
    fn first_group(self, hash: u32) -> usize {
        ((u64::from(hash & !OCCUPIED) * self.buckets as u64) >> 31) as usize / WIDTH * WIDTH
    }

    #[inline(always)]
    fn next_group(self, group: usize) -> usize {
        if group + WIDTH == self.buckets { 0 } else { group + WIDTH }
    }

    /// The group must be one of this index. It only reads.
    #[inline(always)]
    unsafe fn tags_at(self, group: usize) -> Tags {
        // SAFETY: the caller's promise, and all the tags are written.
        unsafe { self.tags.add(group).cast().read() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_capacity_in_some_bytes_is_the_largest_that_fits() {
        for entry_bytes in [4, 8, 24, 100, 1000] {
            for bytes in (bytes_for(0, entry_bytes).unwrap()..40 * entry_bytes + 400).step_by(entry_bytes / 4)
            {
                let capacity = capacity_in(bytes, entry_bytes);
                assert!(bytes_for(capacity, entry_bytes).unwrap() <= bytes);
                assert!(bytes_for(capacity + 1, entry_bytes).unwrap() > bytes);
            }
        }
        assert_eq!(bytes_for(MAX_CAPACITY + 1, 4), None);
    }
}
