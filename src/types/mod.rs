//! The types that a heap has seen: a record for each, in a block of its own, and an index of them.
//!
//! KNOWN: the index starts with `len` pointers to initialised records, each followed by its type's shelves.
//! Its buckets follow, of which at least half are empty. A recent entry repeats one of those pointers. Types
//! are quick, and can become recent, only on a processor that has a [`Popcount`].

mod catalog;
mod image;
mod info;

use core::any::TypeId;
use core::hash::{Hash, Hasher};
use core::hint::select_unpredictable;
use core::num::NonZeroU16;
use core::ptr::NonNull;

pub(crate) use catalog::Catalog;
#[cfg(feature = "serde")]
pub(crate) use image::TypeState;
pub(crate) use image::TypesImage;
pub(crate) use info::Items;
pub(crate) use info::sealed::Layout;
pub use info::{Storable, TypeInfo};

use crate::error::{Error, check};
use crate::hint::{Popcount, cold};
use crate::reference::RowId;
use crate::reflect::Holds;

/// How many types are remembered for the fast paths.
const RECENT_TYPES: usize = 128;
const FIRST_CAPACITY: usize = 8;

/// A type's number in one heap, in the order of arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Kind(NonZeroU16);

impl Kind {
    pub(crate) fn numbered(number: u16) -> Option<Self> {
        NonZeroU16::new(number).map(Self)
    }

    #[inline]
    pub(crate) fn number(self) -> u16 {
        self.0.get()
    }

    /// Zero for `None`. Two of these compare in one instruction, where two `Option`s take three branches.
    #[inline(always)]
    pub(crate) fn number_of(kind: Option<Self>) -> u16 {
        kind.map_or(0, Self::number)
    }
}

/// The rows of one type and size class that have a free slot.
#[derive(Clone, Copy)]
pub(crate) struct Shelf {
    /// The first of a list. New objects go here.
    pub(crate) open: RowId,
    /// The one row that stays when it is empty.
    pub(crate) spare: RowId,
}

/// A type's objects and rows.
#[derive(Clone, Copy)]
pub(crate) struct Roster {
    pub(crate) objects: usize,
    /// The ends of the list of all its rows, in the order in which they were opened.
    pub(crate) first: RowId,
    pub(crate) last: RowId,
    /// How many rows it has ever opened.
    pub(crate) rows_opened: u64,
    /// A neighbour of the row that closed last. A cursor that has lost its row is probably near it.
    pub(crate) beside_last_closed: RowId,
}

impl Roster {
    pub(crate) const EMPTY: Self = Self {
        objects: 0,
        first: RowId::NONE,
        last: RowId::NONE,
        rows_opened: 0,
        beside_last_closed: RowId::NONE,
    };
}

#[repr(C)]
pub(crate) struct Record {
    /// A copy of `info.id`, one load closer.
    id: TypeId,
    info: &'static TypeInfo,
    holds: Holds,
    roster: Roster,
}

impl Record {
    #[inline]
    pub(crate) fn info(&self) -> &'static TypeInfo {
        self.info
    }

    #[inline]
    pub(crate) fn holds(&self) -> Holds {
        self.holds
    }

    #[inline]
    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }
}

/// What changes of one type.
pub(crate) struct Ledger<'types> {
    pub(crate) kind: Kind,
    pub(crate) roster: &'types mut Roster,
    pub(crate) shelves: &'types mut [Shelf],
}

#[derive(Clone, Copy)]
struct Recent {
    id: TypeId,
    record: NonNull<Record>,
    kind: Kind,
}

impl Recent {
    /// Nobody can store this type, so the entry never matches.
    const NONE: Self =
        Self { id: TypeId::of::<Self>(), record: NonNull::dangling(), kind: Kind(NonZeroU16::MAX) };
}

pub(crate) struct Types {
    index: NonNull<NonNull<Record>>,
    len: usize,
    capacity: usize,
    any_links: bool,
    popcount: Option<Popcount>,
    /// Whether types may become recent. If not, every call takes its slow path.
    are_quick: bool,
    /// Each type has two positions here, which are constants for a known type.
    recent: [Recent; RECENT_TYPES],
}

impl Types {
    pub(crate) const LIMIT: usize = u16::MAX as usize;
    /// An array has a shelf for bodies and one for each size of slot, from 0 to 256 B.
    const ARRAY_SHELVES: usize = 34;
    const SIZED_SHELVES: usize = 2;
    pub(crate) const MOST_RECORD_BYTES: usize =
        size_of::<Record>() + Self::ARRAY_SHELVES * size_of::<Shelf>();

    pub(crate) fn new() -> Self {
        let (recent, popcount) = ([Recent::NONE; RECENT_TYPES], Popcount::detect());
        let are_quick = popcount.is_some();
        Self {
            index: NonNull::dangling(),
            len: 0,
            capacity: 0,
            any_links: false,
            popcount,
            are_quick,
            recent,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn popcount(&self) -> Option<Popcount> {
        self.popcount
    }

    /// The same, unless the fast paths are off.
    #[inline(always)]
    pub(crate) fn quick_popcount(&self) -> Option<Popcount> {
        // SAFETY: KNOWN.
        self.are_quick.then(|| unsafe { Popcount::assume() })
    }

    /// Whether any of the types can hold a link.
    pub(crate) fn any_links(&self) -> bool {
        self.any_links
    }

    /// It does not borrow the types.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        (0..=self.len as u16).filter_map(Kind::numbered)
    }

    #[inline(always)]
    pub(crate) fn get(&self, kind: Kind) -> &Record {
        // SAFETY: KNOWN.
        unsafe { self.entry(kind).read().as_ref() }
    }

    #[inline(always)]
    pub(crate) fn ledger(&mut self, kind: Kind) -> Ledger<'_> {
        // SAFETY: KNOWN.
        unsafe { ledger(kind, self.entry(kind).read(), self.get(kind).info) }
    }

    /// The ledger of a known type, unless the fast paths are off.
    #[inline(always)]
    pub(crate) fn quick_ledger(&mut self, info: &TypeInfo) -> Option<(Ledger<'_>, Popcount)> {
        let Recent { record, kind, .. } = *self.recent(info.id)?;
        // SAFETY: KNOWN.
        Some(unsafe { (ledger(kind, record, info), Popcount::assume()) })
    }

    /// Tells whether `kind` is a recent type's. It has no branch, so a loop works all but the last
    /// comparison out once.
    #[inline(always)]
    pub(crate) fn is_quickly(&self, kind: Option<Kind>, id: TypeId) -> Option<Popcount> {
        let [first, second] = positions(id).map(|position| &self.recent[position]);
        let number = Kind::number_of(kind).into();
        let expected = |recent: &Recent| {
            select_unpredictable(recent.id == id, u32::from(recent.kind.number()), u32::MAX)
        };
        if expected(first) != number {
            cold();
            if expected(second) != number {
                return None;
            }
        }
        // SAFETY: KNOWN.
        Some(unsafe { Popcount::assume() })
    }

    /// Whether `kind` is the type `id`.
    #[inline]
    pub(crate) fn is(&self, kind: Option<Kind>, id: TypeId) -> bool {
        kind.is_some_and(|kind| self.get(kind).id == id)
    }

    #[inline]
    pub(crate) fn find(&self, id: TypeId) -> Option<Kind> {
        self.recent(id).map(|recent| recent.kind).or_else(|| self.buckets()[self.bucket_for(id)?])
    }

    /// Makes a type recent, unless the fast paths are off.
    #[inline]
    pub(crate) fn recall(&mut self, kind: Kind) {
        let id = self.get(kind).id;
        if self.are_quick && self.recent(id).is_none() {
            let [first, second] = positions(id);
            let position = if self.recent[first].id == Recent::NONE.id { first } else { second };
            // SAFETY: KNOWN.
            self.recent[position] = Recent { id, record: unsafe { self.entry(kind).read() }, kind };
        }
    }

    pub(crate) fn set_quick(&mut self, are_quick: bool) {
        let are_quick = are_quick && self.popcount.is_some();
        if core::mem::replace(&mut self.are_quick, are_quick) != are_quick {
            self.recent.fill(Recent::NONE);
            self.kinds().take(RECENT_TYPES).for_each(|kind| self.recall(kind));
        }
    }

    #[inline(always)]
    fn recent(&self, id: TypeId) -> Option<&Recent> {
        let [first, second] = positions(id).map(|position| &self.recent[position]);
        if first.id == id {
            return Some(first);
        }
        cold();
        (second.id == id).then_some(second)
    }

    pub(crate) fn record_bytes(info: &TypeInfo) -> usize {
        size_of::<Record>() + shelves_of(info) * size_of::<Shelf>()
    }

    /// The size of the index that is needed before another type is added, if this one is full.
    pub(crate) fn next_index_bytes(&self) -> Option<usize> {
        (self.len == self.capacity).then(|| Self::index_bytes_for(self.next_capacity()))
    }

    fn index_bytes_for(capacity: usize) -> usize {
        capacity * (size_of::<NonNull<Record>>() + 2 * size_of::<Option<Kind>>())
    }

    /// Moves the index to `memory`, and returns where it was.
    ///
    /// # Safety
    /// `memory` is aligned, has [`Self::next_index_bytes`], and is ours until the index next moves.
    pub(crate) unsafe fn grow_index(&mut self, memory: NonNull<u8>) -> Option<NonNull<u8>> {
        let old = self.index;
        // SAFETY: the caller's promise.
        unsafe { self.move_index(memory, self.next_capacity()) };
        (self.len > 0).then_some(old.cast())
    }

    /// # Safety
    /// `memory` is aligned, has room for `capacity` types, and is ours until the index next moves. That is zero
    /// or a power of two, and at least the length.
    unsafe fn move_index(&mut self, memory: NonNull<u8>, capacity: usize) {
        let old = core::mem::replace(&mut self.index, memory.cast());
        self.capacity = capacity;
        // SAFETY: the caller's promise. Zeros are empty buckets.
        unsafe {
            self.index.copy_from(old, self.len);
            self.index.add(self.capacity).cast::<Option<Kind>>().write_bytes(0, 2 * self.capacity);
        }
        self.kinds().for_each(|kind| self.add_to_buckets(kind));
    }

    /// The kind that [`Self::add`] gives next.
    pub(crate) fn next_kind(&self) -> Option<Kind> {
        u16::try_from(self.len + 1).ok().and_then(Kind::numbered)
    }

    /// Adds a type that is not there yet. The index must have room.
    ///
    /// # Safety
    /// `memory` is aligned, has [`Self::record_bytes`], and is ours until the record next moves.
    pub(crate) unsafe fn add(&mut self, info: &'static TypeInfo, memory: NonNull<u8>) -> Kind {
        let kind = self.next_kind().filter(|_| self.len < self.capacity).expect("the index has room");
        let (record, holds) = (memory.cast::<Record>(), (info.holds)());
        // SAFETY: the caller's promise, and the index has room.
        unsafe {
            record.write(Record { id: info.id, info, holds, roster: Roster::EMPTY });
            for shelf in 0..shelves_of(info) {
                record
                    .add(1)
                    .cast::<Shelf>()
                    .add(shelf)
                    .write(Shelf { open: RowId::NONE, spare: RowId::NONE });
            }
            self.index.add(self.len).write(record);
        }
        self.len += 1;
        self.any_links |= holds.links();
        self.add_to_buckets(kind);
        self.recall(kind);
        kind
    }

    /// # Safety
    /// The index has been copied to `memory`, which is ours until it next moves.
    pub(crate) unsafe fn index_moved(&mut self, memory: NonNull<u8>) {
        self.index = memory.cast();
    }

    /// # Safety
    /// As for [`Self::index_moved`], for the record of `kind`.
    pub(crate) unsafe fn record_moved(&mut self, kind: Kind, memory: NonNull<u8>) {
        // SAFETY: KNOWN.
        unsafe { self.entry(kind).write(memory.cast()) };
        for position in positions(self.get(kind).id) {
            if self.recent[position].kind == kind {
                self.recent[position].record = memory.cast();
            }
        }
    }

    /// Where the record of `kind` is, or with `None` the index.
    pub(crate) fn memory_of(&self, kind: Option<Kind>) -> NonNull<u8> {
        // SAFETY: KNOWN.
        kind.map_or(self.index.cast(), |kind| unsafe { self.entry(kind).read() }.cast())
    }

    pub(crate) fn shelves(&self, kind: Kind) -> &[Shelf] {
        // SAFETY: KNOWN.
        unsafe { shelves(self.entry(kind).read(), self.get(kind).info).as_ref() }
    }

    pub(crate) fn verify(&self) -> Result<(), Error> {
        let is_indexed =
            |kind| self.bucket_for(self.get(kind).id).is_some_and(|at| self.buckets()[at] == Some(kind));
        check("each type is in the index", self.kinds().all(is_indexed))
    }

    fn next_capacity(&self) -> usize {
        (2 * self.capacity).max(FIRST_CAPACITY)
    }

    #[inline(always)]
    fn entry(&self, kind: Kind) -> NonNull<NonNull<Record>> {
        let position = usize::from(kind.number()) - 1;
        assert!(position < self.len);
        // SAFETY: KNOWN.
        unsafe { self.index.add(position) }
    }

    fn add_to_buckets(&mut self, kind: Kind) {
        let bucket = self.bucket_for(self.get(kind).id).expect("there are buckets");
        // SAFETY: KNOWN.
        unsafe { self.index.add(self.capacity).cast::<Option<Kind>>().add(bucket).write(Some(kind)) };
    }

    /// The bucket that holds `id`, or the empty one where it would go.
    fn bucket_for(&self, id: TypeId) -> Option<usize> {
        let buckets = self.buckets();
        let mut probes = (0..buckets.len()).map(|step| hash(id).wrapping_add(step) & (buckets.len() - 1));
        probes.find(|&probe| buckets[probe].is_none_or(|kind| self.get(kind).id == id))
    }

    fn buckets(&self) -> &[Option<Kind>] {
        // SAFETY: KNOWN.
        unsafe {
            NonNull::slice_from_raw_parts(self.index.add(self.capacity).cast(), 2 * self.capacity).as_ref()
        }
    }
}

#[inline(always)]
fn positions(id: TypeId) -> [usize; 2] {
    [hash(id) % RECENT_TYPES, hash(id) / RECENT_TYPES % RECENT_TYPES]
}

/// A position below `count` for a type. For a known type it is a constant.
#[inline(always)]
pub(crate) fn position_among(id: TypeId, count: usize) -> usize {
    hash(id) % count
}

#[inline(always)]
fn shelves_of(info: &TypeInfo) -> usize {
    if info.is_array { Types::ARRAY_SHELVES } else { Types::SIZED_SHELVES }
}

/// # Safety
/// `record` is that of `info`.
#[inline(always)]
unsafe fn shelves(record: NonNull<Record>, info: &TypeInfo) -> NonNull<[Shelf]> {
    // SAFETY: KNOWN.
    NonNull::slice_from_raw_parts(unsafe { record.add(1) }.cast(), shelves_of(info))
}

/// # Safety
/// `record` is that of `info`, and nothing else uses it for the lifetime.
#[inline(always)]
unsafe fn ledger<'types>(kind: Kind, record: NonNull<Record>, info: &TypeInfo) -> Ledger<'types> {
    // SAFETY: the caller's promise.
    unsafe {
        Ledger { kind, roster: &mut (*record.as_ptr()).roster, shelves: shelves(record, info).as_mut() }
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
