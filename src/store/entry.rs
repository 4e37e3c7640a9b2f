//! One row of the handle table, in 16 bytes.

use core::ops::BitOr;

use super::size_class::SizeClass;
use super::types::TypeIndex;
use crate::hint::cold;
use crate::reference::Place;

/// The number of a table entry.
///
/// IN_TABLE: every value was checked against, or taken from, the table of the store that uses it. A
/// table never loses rows, so it stays in range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EntryIndex(pub(super) u32);

impl EntryIndex {
    /// Ends a list. It names an entry of the dead page, which is safe to read and to link back from.
    pub(crate) const NONE: Self = Self(0);
    pub(super) const LIMIT: u32 = 1 << 30;

    #[inline]
    pub(crate) fn get(self) -> u32 {
        self.0
    }
}

/// What is special about a live entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flags(u32);

impl Flags {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const LIVE: Self = Self(1 << 31);
    /// The count is open, and the entry is released when it reaches zero.
    pub(crate) const COUNTED: Self = Self(1 << 30);
    /// The count is open for a lease, which may have ended since. The entry is hidden.
    pub(crate) const LEASED: Self = Self(1 << 29);
    pub(crate) const MANAGED: Self = Self(1 << 28);
    /// Freed, but owners or a lease still use the count. The entry is hidden, and `COUNTED`. Without a
    /// place it is *hollow*: its object is gone already.
    pub(crate) const DOOMED: Self = Self(1 << 27);
    /// The current walk has reached it.
    pub(crate) const MARKED: Self = Self(1 << 26);
    /// The current walk has yet to look inside it, and had no room on its stack.
    pub(crate) const DEFERRED: Self = Self(1 << 25);
    /// An observer wants to hear when it is released.
    pub(super) const OBSERVED: Self = Self(1 << 24);

    pub(super) fn with(self, flags: Self, set: bool) -> Self {
        Self(if set { self.0 | flags.0 } else { self.0 & !flags.0 })
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What kind of memory holds an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Housing {
    Slot(SizeClass),
    /// A block whose payload is the object.
    Block,
    /// A block with a `Prefix` before the object, for a large length or alignment.
    PrefixedBlock,
}

const HOUSING_SHIFT: u32 = 16;
const IN_BLOCK: u32 = 1 << 22;
const PREFIXED: u32 = 1 << 23;
const HOUSING_BITS: u32 = 0xFF << HOUSING_SHIFT;
const KIND_BITS: u32 = 0xFFFF;
const LINKED_BACK: u32 = 1 << 31;
const LEN_BITS: u32 = 0xFFFF;
/// Only a prefixed block holds more items than this.
pub(crate) const MAX_SHORT_LEN: usize = LEN_BITS as usize;

impl Housing {
    #[inline]
    const fn bits(self) -> u32 {
        match self {
            Self::Slot(class) => (class.index() as u32) << HOUSING_SHIFT,
            Self::Block => IN_BLOCK,
            Self::PrefixedBlock => IN_BLOCK | PREFIXED,
        }
    }
}

/// Tells the entries on today's free lists from those on lists that a compaction has abandoned.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Epoch(u32);

impl Epoch {
    pub(super) fn next(self) -> Self {
        Self(self.0 ^ EntryIndex::LIMIT)
    }
}

/// A table entry is in one of these states:
///
/// | | generation | word | place | tail |
/// |---|---|---|---|---|
/// | live | odd; even while hidden | flags, housing, type | the object's | group, length |
/// | paired: free, with a slot | even | next in its lane | the slot's | epoch, previous in its lane |
/// | bare: free, without a slot | even | next in its page | none | zero |
///
/// A handle's generation is always odd, so one comparison shows that an entry is live and not hidden. The
/// same comparison can cover the word, since the two share `head`.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Entry {
    /// The word in the high half, and the generation in the low half.
    head: u64,
    pub(super) place: Place,
    tail: u32,
}

/// The word of a live entry, ready to be joined with a generation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    #[inline]
    pub(super) fn new(kind: TypeIndex, flags: Flags) -> Self {
        Self(u64::from(flags.0 | u32::from(kind.0)) << 32)
    }

    /// Adds the housing to a stamp that has none.
    #[inline]
    pub(super) fn housed(self, housing: Housing) -> Self {
        Self(self.0 | u64::from(housing.bits()) << 32)
    }

    #[inline]
    pub(super) fn kind(self) -> TypeIndex {
        TypeIndex((self.0 >> 32) as u16)
    }
}

/// The group of a live entry, ready to be joined with a length.
#[derive(Clone, Copy, Default)]
pub(super) struct GroupBits(u32);

impl GroupBits {
    #[inline]
    pub(super) fn new(group: u16) -> Self {
        Self(u32::from(group) << 16)
    }

    #[inline]
    pub(super) fn get(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

impl Entry {
    #[inline]
    pub(super) fn bare(generation: u32, next: u16) -> Self {
        Self { head: u64::from(next) << 32 | u64::from(generation), place: Place::NONE, tail: 0 }
    }

    /// Turns a free entry into a live one. The caller sets the place of a bare one.
    #[inline]
    pub(super) fn revive(&mut self, stamp: Stamp, group: GroupBits, short_len: usize) {
        debug_assert!(!self.has(Flags::LIVE) && short_len <= MAX_SHORT_LEN);
        self.head = stamp.0 | u64::from(self.handle_generation());
        self.tail = group.0 | short_len as u32;
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.place
    }

    #[inline]
    pub(super) fn generation(&self) -> u32 {
        self.head as u32
    }

    /// One store, which the allocation that may follow at once can read back without a stall.
    #[inline]
    pub(super) fn set_free(&mut self, generation: u32, next: EntryIndex) {
        self.head = u64::from(next.0) << 32 | u64::from(generation);
    }

    /// The generation of the handle that names this live entry.
    #[inline]
    pub(super) fn handle_generation(&self) -> u32 {
        self.generation() | 1
    }

    #[inline]
    fn word(&self) -> u32 {
        (self.head >> 32) as u32
    }

    #[inline]
    fn set_word(&mut self, word: u32) {
        self.head = u64::from(word) << 32 | u64::from(self.generation());
    }

    /// Whether any of `flags` is set. Only `LIVE` means anything in an entry that is not live.
    #[inline]
    pub(crate) fn has(&self, flags: Flags) -> bool {
        self.word() & flags.0 != 0
    }

    /// Whether, of the flags `among`, exactly `set` are set.
    #[inline]
    pub(crate) fn has_exactly(&self, set: Flags, among: Flags) -> bool {
        self.word() & among.0 == set.0
    }

    /// Whether it is live and not doomed.
    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        self.has_exactly(Flags::LIVE, Flags::LIVE | Flags::DOOMED)
    }

    /// Whether it is live and not hidden, so that the heap may touch its object.
    #[inline]
    pub(crate) fn is_visible(&self) -> bool {
        self.head & 1 == 1
    }

    /// Whether it is live and not hollow.
    #[inline]
    pub(crate) fn holds_object(&self) -> bool {
        self.has(Flags::LIVE) && self.place != Place::NONE
    }

    #[inline]
    pub(super) fn set(&mut self, flags: Flags) {
        self.head |= u64::from(flags.0) << 32;
    }

    #[inline]
    pub(super) fn unset(&mut self, flags: Flags) {
        self.head &= !(u64::from(flags.0) << 32);
    }

    /// Keeps a counted entry, whose object is gone, for the sake of its count.
    pub(super) fn hollow_out(&mut self) {
        (self.place, self.tail) = (Place::NONE, self.tail & !LEN_BITS);
        self.set_word((Flags::LIVE | Flags::COUNTED | Flags::DOOMED).0 | u32::from(self.kind().0));
        self.update_visibility();
    }

    /// Hides or shows the entry, as its flags say.
    pub(super) fn update_visibility(&mut self) {
        self.head = self.head & !1 | u64::from(!self.has(Flags::LEASED | Flags::DOOMED));
    }

    #[inline]
    pub(crate) fn kind(&self) -> TypeIndex {
        TypeIndex(self.word() as u16)
    }

    /// Whether it is visible and of this type, in one comparison.
    #[inline]
    pub(super) fn is_visible_as(&self, kind: TypeIndex) -> bool {
        self.head & (u64::from(KIND_BITS) << 32 | 1) == u64::from(kind.0) << 32 | 1
    }

    #[inline]
    pub(super) fn set_kind(&mut self, kind: TypeIndex) {
        self.set_word(self.word() & !KIND_BITS | u32::from(kind.0));
    }

    #[inline]
    pub(crate) fn group(&self) -> u16 {
        GroupBits(self.tail).get()
    }

    pub(super) fn set_group(&mut self, group: u16) {
        self.tail = GroupBits::new(group).0 | self.tail & LEN_BITS;
    }

    #[inline]
    pub(crate) fn housing(&self) -> Housing {
        if self.word() & PREFIXED != 0 {
            Housing::PrefixedBlock
        } else if self.word() & IN_BLOCK != 0 {
            Housing::Block
        } else {
            Housing::Slot(self.class())
        }
    }

    #[inline]
    fn class(&self) -> SizeClass {
        SizeClass::from_index(self.word() >> HOUSING_SHIFT)
    }

    /// The class of a live entry's slot, if releasing it takes no more than listing it.
    #[inline]
    pub(super) fn plain_slot(&self) -> Option<SizeClass> {
        let special = (Flags::COUNTED | Flags::LEASED | Flags::OBSERVED).0 | IN_BLOCK;
        (self.word() & special == 0).then(|| self.class())
    }

    /// The class of its slot, if the entry has this generation and is just as `stamp` made it. With
    /// `any_class`, the stamp has no housing.
    #[inline(always)]
    pub(super) fn slot_if_stamped(
        &self,
        generation: u32,
        stamp: Stamp,
        any_class: bool,
    ) -> Option<SizeClass> {
        let class_bits = u64::from((SizeClass::ROUNDED_COUNT as u32 - 1) << HOUSING_SHIFT) << 32;
        let head = if any_class { self.head & !class_bits } else { self.head };
        if head != stamp.0 | u64::from(generation) {
            cold();
            return None;
        }
        Some(self.class())
    }

    /// The length, unless the object is in a prefixed block.
    #[inline]
    pub(super) fn short_len(&self) -> usize {
        (self.tail & LEN_BITS) as usize
    }

    #[inline]
    pub(super) fn set_short_len(&mut self, len: usize) {
        debug_assert!(len <= MAX_SHORT_LEN);
        self.tail = self.tail & !LEN_BITS | len as u32;
    }

    #[inline]
    pub(super) fn rehouse(&mut self, place: Place, housing: Housing, short_len: usize) {
        self.place = place;
        self.set_word(self.word() & !HOUSING_BITS | housing.bits());
        self.set_short_len(short_len);
    }

    /// The next entry in a paired entry's lane.
    #[inline]
    pub(super) fn next(&self) -> EntryIndex {
        EntryIndex(self.word())
    }

    #[inline]
    pub(super) fn set_next(&mut self, next: EntryIndex) {
        self.set_word(next.0);
    }

    /// Says that a paired entry is on today's lists, and that its next does not lead back to it yet.
    #[inline]
    pub(super) fn set_listed(&mut self, epoch: Epoch) {
        self.tail = epoch.0;
    }

    /// The previous entry in a paired entry's lane, if that one [`is_linked_back`](Self::is_linked_back).
    #[inline]
    pub(super) fn previous(&self) -> EntryIndex {
        EntryIndex(self.tail % EntryIndex::LIMIT)
    }

    #[inline]
    pub(super) fn set_previous(&mut self, previous: EntryIndex) {
        self.tail = self.tail & !(EntryIndex::LIMIT - 1) | previous.0;
    }

    /// Whether the next entry in a paired entry's lane has this one as its previous.
    #[inline]
    pub(super) fn is_linked_back(&self) -> bool {
        self.tail & LINKED_BACK != 0
    }

    #[inline]
    pub(super) fn set_linked_back(&mut self) {
        self.tail |= LINKED_BACK;
    }

    /// Whether a paired entry is on one of today's lists.
    #[inline]
    pub(super) fn is_listed(&self, epoch: Epoch) -> bool {
        self.tail & EntryIndex::LIMIT == epoch.0
    }

    /// One more than the position of the next bare entry in this bare entry's page, or zero.
    #[inline]
    pub(super) fn next_bare(&self) -> u16 {
        self.word() as u16
    }
}
