//! One row of the handle table, in 16 bytes.

use core::ops::BitOr;

use super::size_class::SizeClass;
use super::types::TypeIndex;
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
/// | | generation | place | label | state |
/// |---|---|---|---|---|
/// | live | odd; even while hidden | the object's | group, type | flags, housing, length |
/// | paired: free, with a slot | even | the slot's | next on its list | epoch, previous on its list |
/// | bare: free, without a slot | even | none | next in its page | zero |
///
/// A handle's generation is always odd, so one comparison shows that an entry is live and not hidden.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Entry {
    pub(super) generation: u32,
    pub(super) place: Place,
    label: u32,
    state: u32,
}

/// What a new object's entry says about it, apart from its storage.
#[derive(Clone, Copy)]
pub(super) struct Birth {
    pub(super) group: u16,
    pub(super) flags: Flags,
}

impl Birth {
    /// For an entry that only holds storage for a moment.
    pub(super) const PLAIN: Self = Self { group: 0, flags: Flags::LIVE };
}

impl Entry {
    #[inline]
    pub(super) fn bare(generation: u32, next: u16) -> Self {
        Self { generation, place: Place::NONE, label: next.into(), state: 0 }
    }

    /// Turns a free entry into a live one. The caller sets the place of a bare one.
    #[inline]
    pub(super) fn revive(&mut self, kind: TypeIndex, birth: Birth, housing: Housing, short_len: usize) {
        debug_assert!(!self.has(Flags::LIVE) && short_len <= MAX_SHORT_LEN);
        self.generation |= 1;
        self.label = u32::from(birth.group) << 16 | u32::from(kind.0);
        self.state = birth.flags.0 | housing.bits() | short_len as u32;
    }

    #[inline]
    pub(crate) fn place(&self) -> Place {
        self.place
    }

    /// The generation of the handle that names this live entry.
    #[inline]
    pub(super) fn handle_generation(&self) -> u32 {
        self.generation | 1
    }

    /// Whether any of `flags` is set. Only `LIVE` means anything in an entry that is not live.
    #[inline]
    pub(crate) fn has(&self, flags: Flags) -> bool {
        self.state & flags.0 != 0
    }

    /// Whether, of the flags `among`, exactly `set` are set.
    #[inline]
    pub(crate) fn has_exactly(&self, set: Flags, among: Flags) -> bool {
        self.state & among.0 == set.0
    }

    /// Whether it is live and not doomed.
    #[inline]
    pub(crate) fn is_alive(&self) -> bool {
        self.has_exactly(Flags::LIVE, Flags::LIVE | Flags::DOOMED)
    }

    /// Whether it is live and not hidden, so that the heap may touch its object.
    #[inline]
    pub(crate) fn is_visible(&self) -> bool {
        self.generation & 1 == 1
    }

    /// Whether it is live and not hollow.
    #[inline]
    pub(crate) fn holds_object(&self) -> bool {
        self.has(Flags::LIVE) && self.place != Place::NONE
    }

    #[inline]
    pub(super) fn set(&mut self, flags: Flags) {
        self.state |= flags.0;
    }

    #[inline]
    pub(super) fn unset(&mut self, flags: Flags) {
        self.state &= !flags.0;
    }

    /// Keeps a counted entry, whose object is gone, for the sake of its count.
    pub(super) fn hollow_out(&mut self) {
        self.place = Place::NONE;
        self.state = (Flags::LIVE | Flags::COUNTED | Flags::DOOMED).0;
        self.update_visibility();
    }

    /// Hides or shows the entry, as its flags say.
    pub(super) fn update_visibility(&mut self) {
        self.generation = self.generation & !1 | u32::from(!self.has(Flags::LEASED | Flags::DOOMED));
    }

    #[inline]
    pub(crate) fn kind(&self) -> TypeIndex {
        TypeIndex(self.label as u16)
    }

    #[inline]
    pub(crate) fn group(&self) -> u16 {
        (self.label >> 16) as u16
    }

    pub(super) fn relabel(&mut self, kind: TypeIndex, group: u16) {
        self.label = u32::from(group) << 16 | u32::from(kind.0);
    }

    #[inline]
    pub(crate) fn housing(&self) -> Housing {
        if self.state & PREFIXED != 0 {
            Housing::PrefixedBlock
        } else if self.state & IN_BLOCK != 0 {
            Housing::Block
        } else {
            Housing::Slot(SizeClass::from_index(self.state >> HOUSING_SHIFT))
        }
    }

    /// The class of its slot, if releasing it takes no more than putting it on that class's list. An
    /// `expected` class is returned as a constant, which spares the processor a wait for this entry.
    #[inline]
    pub(super) fn plain_slot(&self, expected: Option<SizeClass>) -> Option<SizeClass> {
        let special = (Flags::COUNTED | Flags::LEASED | Flags::OBSERVED).0;
        match expected {
            Some(class) => {
                (self.state & (special | HOUSING_BITS) == Housing::Slot(class).bits()).then_some(class)
            }
            None => (self.state & (special | IN_BLOCK) == 0)
                .then(|| SizeClass::from_index(self.state >> HOUSING_SHIFT)),
        }
    }

    /// The length, unless the object is in a prefixed block.
    #[inline]
    pub(super) fn short_len(&self) -> usize {
        (self.state & LEN_BITS) as usize
    }

    #[inline]
    pub(super) fn set_short_len(&mut self, len: usize) {
        debug_assert!(len <= MAX_SHORT_LEN);
        self.state = self.state & !LEN_BITS | len as u32;
    }

    pub(super) fn rehouse(&mut self, place: Place, housing: Housing, short_len: usize) {
        self.place = place;
        self.state = self.state & !HOUSING_BITS | housing.bits();
        self.set_short_len(short_len);
    }

    /// The next entry on a paired entry's list.
    #[inline]
    pub(super) fn next(&self) -> EntryIndex {
        EntryIndex(self.label)
    }

    #[inline]
    pub(super) fn set_next(&mut self, next: EntryIndex) {
        self.label = next.0;
    }

    /// The previous entry on a paired entry's list. It means nothing in the list's first entry.
    #[inline]
    pub(super) fn previous(&self) -> EntryIndex {
        EntryIndex(self.state % EntryIndex::LIMIT)
    }

    #[inline]
    pub(super) fn set_previous(&mut self, previous: EntryIndex, epoch: Epoch) {
        self.state = epoch.0 | previous.0;
    }

    /// Whether a paired entry is on one of today's lists.
    #[inline]
    pub(super) fn is_listed(&self, epoch: Epoch) -> bool {
        self.state & EntryIndex::LIMIT == epoch.0
    }

    /// One more than the position of the next bare entry in this bare entry's page, or zero.
    #[inline]
    pub(super) fn next_bare(&self) -> u16 {
        self.label as u16
    }
}
