//! The types that a heap has seen, in one block: records in the order of arrival, then a hash index.
//!
//! KNOWN: a `TypeIndex` in a live entry or a bucket names an initialised record. Record zero is a type
//! that no user can name, so an empty bucket never matches.

use core::any::TypeId;
use core::hash::{Hash, Hasher};
use core::ptr::NonNull;

use super::storable::TypeInfo;
use crate::reflect::{Holds, Object};
use crate::region::{Block, block_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeIndex(pub(super) u16);

#[derive(Clone, Copy)]
pub(crate) struct TypeRecord {
    /// A copy of `info.id`, one load closer to the check on every access.
    pub(crate) id: TypeId,
    pub(crate) info: &'static TypeInfo,
    pub(crate) holds: Holds,
}

struct NoType;

impl Object for NoType {
    const LEAF: bool = true;
}

pub(crate) struct Types {
    records: NonNull<TypeRecord>,
    buckets: NonNull<TypeIndex>,
    /// The bucket mask, or zero with `buckets[0]` empty to send every allocation down the slow path.
    quick_mask: usize,
    len: usize,
    capacity: usize,
    pub(super) block: Block,
    /// Whether any of the types can hold a link.
    pub(crate) any_links: bool,
}

impl Types {
    pub(super) const FIRST_CAPACITY: usize = 8;
    pub(super) const LIMIT: usize = u16::MAX as usize;

    /// # Safety
    /// `memory` is the payload of `block`, which has [`Self::block_bytes`] for the first capacity.
    pub(super) unsafe fn new(block: Block, memory: NonNull<u8>) -> Self {
        let (records, buckets) = (memory.cast(), NonNull::dangling());
        let mut types =
            Self { records, buckets, quick_mask: 0, len: 1, capacity: 0, block, any_links: false };
        let info = TypeInfo::of::<NoType>();
        // SAFETY: the caller's promise.
        unsafe {
            types.records.write(TypeRecord { id: info.id, info, holds: Holds::of::<NoType>() });
            types.rebuild(block, memory, Self::FIRST_CAPACITY);
        }
        types
    }

    /// The buckets, after one that always stays empty.
    fn bucket_count(capacity: usize) -> usize {
        (2 * capacity).next_power_of_two()
    }

    pub(super) fn block_bytes(capacity: usize) -> usize {
        block_bytes(
            capacity * size_of::<TypeRecord>() + (1 + Self::bucket_count(capacity)) * size_of::<TypeIndex>(),
        )
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The capacity that the block needs before another type is added, if it is full.
    pub(super) fn next_capacity(&self) -> Option<usize> {
        (self.len == self.capacity).then(|| (self.capacity + self.capacity / 2).min(Self::LIMIT + 1))
    }

    #[inline]
    pub(crate) fn get(&self, index: TypeIndex) -> &TypeRecord {
        debug_assert!(usize::from(index.0) < self.len);
        // SAFETY: KNOWN.
        unsafe { self.records.add(index.0.into()).as_ref() }
    }

    /// Finds a type that sits in its first bucket, as most do, unless quick finds are off.
    #[inline]
    pub(super) fn find_quickly(&self, id: TypeId) -> Option<TypeIndex> {
        // SAFETY: the mask keeps within the buckets that `buckets` points to.
        let index = unsafe { self.buckets.add(hash(id) & self.quick_mask).read() };
        (self.get(index).id == id).then_some(index)
    }

    pub(super) fn allow_quick_finds(&mut self, allowed: bool) {
        // SAFETY: the empty bucket follows the records, and the others follow it.
        self.buckets = unsafe { self.records.add(self.capacity).cast::<TypeIndex>().add(allowed.into()) };
        self.quick_mask = if allowed { Self::bucket_count(self.capacity) - 1 } else { 0 };
    }

    pub(super) fn allows_quick_finds(&self) -> bool {
        self.quick_mask != 0
    }

    #[inline]
    pub(crate) fn find(&self, id: TypeId) -> Option<TypeIndex> {
        // SAFETY: `bucket_for` gives one of the buckets.
        Some(unsafe { self.bucket_for(id).read() }).filter(|index| index.0 != 0)
    }

    /// Adds a type that is not there yet. There must be room.
    pub(super) fn add(&mut self, info: &'static TypeInfo) -> TypeIndex {
        assert!(self.len < self.capacity);
        let (index, holds) = (TypeIndex(self.len as u16), (info.holds)());
        // SAFETY: there is room for the record, which is written before its bucket (KNOWN).
        unsafe {
            self.records.add(self.len).write(TypeRecord { id: info.id, info, holds });
            self.bucket_for(info.id).write(index);
        }
        self.len += 1;
        self.any_links |= holds.links();
        index
    }

    /// Builds the index anew after the records have moved.
    ///
    /// # Safety
    /// `memory` is the payload of `block`, which starts with the records and has room for `capacity`.
    pub(super) unsafe fn rebuild(&mut self, block: Block, memory: NonNull<u8>, capacity: usize) {
        let quick = self.allows_quick_finds() || self.capacity == 0;
        (self.block, self.records, self.capacity) = (block, memory.cast(), capacity);
        self.allow_quick_finds(quick);
        // SAFETY: the buckets lie in the block, after the records.
        unsafe {
            self.records.add(capacity).cast::<TypeIndex>().write_bytes(0, 1 + Self::bucket_count(capacity));
            for index in (1..self.len).map(|index| TypeIndex(index as u16)) {
                self.bucket_for(self.get(index).id).write(index);
            }
        }
    }

    /// The bucket that holds `id`, or the empty one where it would go. At least half are empty.
    #[inline]
    fn bucket_for(&self, id: TypeId) -> NonNull<TypeIndex> {
        let (mask, mut probe) = (Self::bucket_count(self.capacity) - 1, hash(id));
        loop {
            // SAFETY: the mask keeps within the buckets, which are initialised.
            let (bucket, index) = unsafe {
                let bucket = self.records.add(self.capacity).cast::<TypeIndex>().add(1 + (probe & mask));
                (bucket, bucket.read())
            };
            if index.0 == 0 || self.get(index).id == id {
                return bucket;
            }
            probe = probe.wrapping_add(1);
        }
    }
}

/// A `TypeId` is a hash already. For a known type this folds to a constant.
#[inline]
fn hash(id: TypeId) -> usize {
    struct PassThrough(u64);

    impl Hasher for PassThrough {
        #[inline]
        fn finish(&self) -> u64 {
            self.0
        }

        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().fold(self.0, |hash, &byte| hash.rotate_left(8) ^ u64::from(byte));
        }

        #[inline]
        fn write_u64(&mut self, word: u64) {
            self.0 ^= word;
        }
    }

    let mut hasher = PassThrough(0);
    id.hash(&mut hasher);
    hasher.finish() as usize
}
