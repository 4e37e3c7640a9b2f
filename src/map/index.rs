//! The hash index at the end of a map: from a hash to the positions of the entries that may have it.
//!
//! ```text
//! | .. position of bucket 1 | position of bucket 0 | .. tags of group 1 | tags of group 0 | header |
//! ```
//!
//! There are two buckets for each entry of capacity, in groups of 16. A search starts at the group that the
//! hash picks, and goes on until it has seen one with an empty bucket. The index runs no user code.
//!
//! OPEN: at most three quarters of the buckets are not empty, so every search ends. A lone group has no
//! deleted bucket and fills from its lowest, so it needs no more positions than the map has capacity.

use core::ptr::NonNull;

use super::group::{self, DELETED, EMPTY, Tags, WIDTH};
use super::hasher::Secret;
use crate::hint::{cold, prefetch};

const ENTRIES_PER_GROUP: usize = WIDTH / 2;
const POSITION_BYTES: usize = size_of::<u32>();
const GROUP_BYTES: usize = WIDTH * (1 + POSITION_BYTES);
/// Keeps the top bit of every figure clear.
pub(super) const MAX_CAPACITY: usize = 1 << 30;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Header {
    pub(super) secret: Secret,
    pub(super) len: u32,
    pub(super) capacity: u32,
    groups: u32,
    deleted: u32,
}

impl Header {
    pub(super) fn new(secret: Secret, len: u32, capacity: usize) -> Self {
        Self { secret, len, capacity: capacity as u32, groups: groups_for(capacity) as u32, deleted: 0 }
    }

    /// Whether deleted buckets take up a quarter of all, so that the index must be rebuilt.
    #[inline]
    pub(super) fn is_clogged(&self) -> bool {
        self.deleted / (WIDTH as u32 / 4) >= self.groups
    }
}

fn groups_for(capacity: usize) -> usize {
    capacity.div_ceil(ENTRIES_PER_GROUP).max(1)
}

/// The size of `capacity` entries with their index, unless that is too large.
pub(super) fn bytes_for(capacity: usize, entry_bytes: usize) -> Option<usize> {
    let buckets = match groups_for(capacity) {
        1 => WIDTH + capacity * POSITION_BYTES,
        groups => groups.checked_mul(GROUP_BYTES).filter(|_| capacity <= MAX_CAPACITY)?,
    };
    capacity.checked_mul(entry_bytes)?.checked_add(buckets)?.checked_add(size_of::<Header>())
}

/// The largest capacity that fits in `bytes`, which are at least those for no entry.
pub(super) fn capacity_in(bytes: usize, entry_bytes: usize) -> usize {
    let bytes = bytes - size_of::<Header>();
    let in_lone_group = ((bytes - WIDTH) / (entry_bytes + POSITION_BYTES)).min(ENTRIES_PER_GROUP);
    let full_group = entry_bytes.saturating_mul(ENTRIES_PER_GROUP).saturating_add(GROUP_BYTES);
    let in_last_group = (bytes % full_group).saturating_sub(GROUP_BYTES) / entry_bytes;
    (bytes / full_group * ENTRIES_PER_GROUP + in_last_group).clamp(in_lone_group, MAX_CAPACITY)
}

/// A bucket of one index, as of its last change.
#[derive(Clone, Copy)]
pub(super) struct Bucket {
    group: usize,
    in_group: usize,
}

impl Bucket {
    #[inline(always)]
    fn first_of(group: usize, set: u32) -> Self {
        Self { group, in_group: set.trailing_zeros() as usize }
    }
}

/// The index of one map. Each `unsafe fn` writes, and needs an index that came from a `&mut` to its map.
#[derive(Clone, Copy)]
pub(super) struct Index {
    header: NonNull<Header>,
    groups: usize,
}

impl Index {
    /// # Safety
    /// `header` is a map's, and that map can be read for as long as the result is used. Only its own buckets
    /// are passed to the result.
    #[inline(always)]
    pub(super) unsafe fn new(header: NonNull<Header>) -> Self {
        // SAFETY: the caller's promise.
        Self { header, groups: unsafe { header.as_ref() }.groups as usize }
    }

    /// The first entry with this hash's tag that `is_sought` accepts.
    #[inline(always)]
    pub(super) fn find(self, hash: u32, mut is_sought: impl FnMut(usize) -> bool) -> Option<(Bucket, usize)> {
        let mut group = self.first_group(hash);
        loop {
            let tags = self.tags(group);
            let mut candidates = group::matching(tags, group::tag_of(hash));
            if candidates != 0 {
                // Where hits are the rule, the processor gets here before the tags do.
                prefetch(self.position_at(Bucket { group, in_group: 0 }).as_ptr().cast());
            }
            while candidates != 0 {
                let bucket = Bucket::first_of(group, candidates);
                // SAFETY: a bucket with an entry's tag has a position.
                let position = unsafe { self.position_at(bucket).read() } as usize;
                if is_sought(position) {
                    return Some((bucket, position));
                }
                candidates &= candidates - 1;
            }
            if group::matching(tags, EMPTY) != 0 {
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
        while group::free(self.tags(group)) == 0 {
            cold();
            group = self.next_group(group);
        }
        let bucket = Bucket::first_of(group, group::free(self.tags(group)));
        // SAFETY: the caller's promise, and OPEN.
        unsafe {
            if self.tag_at(bucket).replace(group::tag_of(hash)) == DELETED {
                cold();
                (*self.header.as_ptr()).deleted -= 1;
            }
            self.set_position(bucket, position);
        }
    }

    /// The bucket must hold an entry.
    #[inline(always)]
    pub(super) unsafe fn set_position(self, bucket: Bucket, position: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.position_at(bucket).write(position as u32) }
    }

    /// Frees a bucket that holds an entry. The caller rebuilds the index if that clogs it.
    #[inline]
    pub(super) unsafe fn remove(self, bucket: Bucket) {
        let was_passed = group::matching(self.tags(bucket.group), EMPTY) == 0;
        // SAFETY: the caller's promise.
        unsafe {
            self.tag_at(bucket).write(if was_passed { DELETED } else { EMPTY });
            (*self.header.as_ptr()).deleted += u32::from(was_passed);
        }
    }

    /// Forgets all, and adds entries with these hashes, from position 0 up. They must be within the capacity.
    pub(super) unsafe fn rebuild(self, hashes: impl Iterator<Item = u32>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.header.cast::<Tags>().sub(self.groups).write_bytes(EMPTY, self.groups);
            (*self.header.as_ptr()).deleted = 0;
            hashes.enumerate().for_each(|(position, hash)| self.add(hash, position));
        }
    }

    /// Scales the hash, without its top bit, to the number of groups.
    #[inline(always)]
    fn first_group(self, hash: u32) -> usize {
        ((u64::from(hash << 1) * self.groups as u64) >> 32) as usize
    }

    #[inline(always)]
    fn next_group(self, group: usize) -> usize {
        if group + 1 == self.groups { 0 } else { group + 1 }
    }

    #[inline(always)]
    fn tags(self, group: usize) -> Tags {
        // SAFETY: the group is one of this index, whose tags are all written.
        unsafe { self.tag_at(Bucket { group, in_group: 0 }).cast().read() }
    }

    #[inline(always)]
    fn tag_at(self, bucket: Bucket) -> NonNull<u8> {
        // SAFETY: the bucket is one of this index.
        unsafe { self.header.cast::<Tags>().sub(bucket.group + 1).cast::<u8>().add(bucket.in_group) }
    }

    #[inline(always)]
    fn position_at(self, bucket: Bucket) -> NonNull<u32> {
        // SAFETY: the bucket is one of this index, and by OPEN has a position once its group holds an entry.
        unsafe {
            let end = self.header.cast::<Tags>().sub(self.groups).cast::<u32>();
            end.sub(bucket.group * WIDTH + 1).sub(bucket.in_group)
        }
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
