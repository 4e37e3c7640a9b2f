//! The types that a heap has seen, in one block: records in the order of arrival, then a hash index.
//!
//! KNOWN: a `TypeIndex` in a live entry or a bucket names an initialised record. Record zero is a type
//! that no user can name, so an empty bucket or an unused recent entry never matches.

use core::any::TypeId;
use core::hash::{Hash, Hasher};
use core::ptr::NonNull;

use super::entry::{Flags, Housing, Stamp};
use super::storable::TypeInfo;
use crate::hint::cold;
use crate::reflect::{Holds, Object};
use crate::region::{Block, block_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeIndex(pub(super) u16);

impl TypeIndex {
    #[inline]
    pub(crate) fn get(self) -> u16 {
        self.0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct TypeRecord {
    /// A copy of `info.id`, one load closer to the check on every access.
    pub(crate) id: TypeId,
    pub(crate) info: &'static TypeInfo,
    pub(crate) holds: Holds,
    /// The size of an item, if it can be in a slot and needs no drop. Sweeps need nothing else of a type.
    pub(super) plain_item_bytes: Option<u16>,
}

impl TypeRecord {
    fn new(info: &'static TypeInfo) -> Self {
        let plain_item_bytes = info.item_bytes.try_into().ok().filter(|_| info.drop.is_none());
        Self { id: info.id, info, holds: (info.holds)(), plain_item_bytes }
    }
}

struct NoType;

impl Object for NoType {
    const LEAF: bool = true;
}

/// How many types are remembered for the fast path of allocation.
const RECENT_TYPES: usize = 64;

pub(crate) struct Types {
    records: NonNull<TypeRecord>,
    buckets: NonNull<[TypeIndex]>,
    len: usize,
    capacity: usize,
    pub(super) block: Block,
    /// Whether any of the types can hold a link, and whether any needs dropping.
    pub(crate) any_links: bool,
    pub(super) any_drops: bool,
    /// The last type allocated with each hash. A known type's position here is a constant.
    recent: [(TypeId, Stamp); RECENT_TYPES],
    /// The flags in those stamps, or `None` while no type may be found quickly.
    recent_flags: Option<Flags>,
}

impl Types {
    pub(super) const FIRST_CAPACITY: usize = 8;
    pub(super) const LIMIT: usize = u16::MAX as usize;

    /// # Safety
    /// `memory` is the payload of `block`, which has [`Self::block_bytes`] for the first capacity.
    pub(super) unsafe fn new(block: Block, memory: NonNull<u8>) -> Self {
        let info = TypeInfo::of::<NoType>();
        let mut types = Self {
            records: memory.cast(),
            buckets: NonNull::from(&[]),
            len: 1,
            capacity: 0,
            block,
            any_links: false,
            any_drops: false,
            recent: [(info.id, Stamp::new(TypeIndex(0), Flags::NONE)); RECENT_TYPES],
            recent_flags: None,
        };
        // SAFETY: the caller's promise.
        unsafe {
            types.records.write(TypeRecord::new(info));
            types.rebuild(block, memory, Self::FIRST_CAPACITY);
        }
        types
    }

    fn bucket_count(capacity: usize) -> usize {
        (2 * capacity).next_power_of_two()
    }

    pub(super) fn block_bytes(capacity: usize) -> usize {
        block_bytes(
            capacity * size_of::<TypeRecord>() + Self::bucket_count(capacity) * size_of::<TypeIndex>(),
        )
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn len(&self) -> usize {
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

    /// What a new object of a recent type is stamped with. That includes a sized type's class.
    #[inline(always)]
    pub(super) fn recent_stamp(&self, id: TypeId) -> Option<Stamp> {
        let (recent, stamp) = &self.recent[hash(id) % RECENT_TYPES];
        if *recent != id {
            cold();
            return None;
        }
        Some(*stamp)
    }

    /// Makes a known type a recent one, unless quick finds are off.
    #[cold]
    #[inline(never)]
    pub(super) fn recall(&mut self, info: &TypeInfo) -> Option<Stamp> {
        let stamp = Stamp::new(self.find(info.id)?, self.recent_flags?);
        let stamp = info.fixed_class().map_or(stamp, |class| stamp.housed(Housing::Slot(class)));
        self.recent[hash(info.id) % RECENT_TYPES] = (info.id, stamp);
        Some(stamp)
    }

    /// Whether `index` is the type `id`. For a recent type, little of the work waits for `index`, which
    /// usually comes from a cache miss.
    #[inline(always)]
    pub(super) fn is(&self, index: TypeIndex, id: TypeId) -> bool {
        let (recent, stamp) = &self.recent[hash(id) % RECENT_TYPES];
        if *recent == id && stamp.kind() == index {
            return true;
        }
        cold();
        self.get(index).id == id
    }

    /// Sets the flags of recent stamps, or with `None` turns quick finds off.
    pub(super) fn set_recent_flags(&mut self, flags: Option<Flags>) {
        if core::mem::replace(&mut self.recent_flags, flags) != flags {
            self.recent.iter_mut().for_each(|(id, _)| *id = TypeId::of::<NoType>());
        }
    }

    #[inline]
    pub(crate) fn find(&self, id: TypeId) -> Option<TypeIndex> {
        Some(self.buckets()[self.bucket_for(id)]).filter(|index| index.0 != 0)
    }

    /// Adds a type that is not there yet. There must be room.
    pub(super) fn add(&mut self, info: &'static TypeInfo) -> TypeIndex {
        assert!(self.len < self.capacity);
        let (index, record) = (TypeIndex(self.len as u16), TypeRecord::new(info));
        // SAFETY: there is room for the record, which is written before its bucket (KNOWN).
        unsafe { self.records.add(self.len).write(record) };
        self.len += 1;
        self.any_links |= record.holds.links();
        self.any_drops |= info.drop.is_some();
        self.add_to_buckets(index);
        index
    }

    /// Builds the index anew after the records have moved.
    ///
    /// # Safety
    /// `memory` is the payload of `block`, which starts with the records and has room for `capacity`.
    pub(super) unsafe fn rebuild(&mut self, block: Block, memory: NonNull<u8>, capacity: usize) {
        (self.block, self.records, self.capacity) = (block, memory.cast(), capacity);
        // SAFETY: the buckets lie in the block, after the records.
        unsafe {
            let first = self.records.add(capacity).cast::<TypeIndex>();
            first.write_bytes(0, Self::bucket_count(capacity));
            self.buckets = NonNull::slice_from_raw_parts(first, Self::bucket_count(capacity));
        }
        (1..self.len).for_each(|index| self.add_to_buckets(TypeIndex(index as u16)));
    }

    fn add_to_buckets(&mut self, index: TypeIndex) {
        let bucket = self.bucket_for(self.get(index).id);
        // SAFETY: as for `buckets`.
        (unsafe { self.buckets.as_mut() })[bucket] = index;
    }

    /// The bucket that holds `id`, or the empty one where it would go. At least half are empty.
    #[inline]
    fn bucket_for(&self, id: TypeId) -> usize {
        let (buckets, mut probe) = (self.buckets(), hash(id));
        loop {
            probe &= buckets.len() - 1;
            if buckets[probe].0 == 0 || self.get(buckets[probe]).id == id {
                return probe;
            }
            probe += 1;
        }
    }

    #[inline]
    fn buckets(&self) -> &[TypeIndex] {
        // SAFETY: `rebuild` initialised them, and is called again whenever they move.
        unsafe { self.buckets.as_ref() }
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
