//! Pools: equal blocks of the region, each cut into the slots of one size class.
//!
//! ```text
//! | padding to the class's alignment | slots ... | owners ... | used |
//! ```
//!
//! The first `used` slots each have an *owner*: the number of a table entry. A slot is *held* when that
//! entry's place is the slot, and otherwise lies idle until its pool is packed.
//!
//! OWNER: a live or paired entry with a slot is that slot's owner. Every owner is IN_TABLE.
//! CARDED: the arena is cut into cards as large as a pool, and each records the pool that starts in it.

use core::ptr::NonNull;

use super::entry::{EntryIndex, Flags};
use super::geometry::Geometry;
use super::size_class::SizeClass;
use super::table::Table;
use crate::reference::Place;
use crate::region::{Block, GRANULE, HEADER};

const USED_BYTES: usize = size_of::<u32>();

/// A view of one pool. It is good until the pool's block moves or is freed.
#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pub(crate) block: Block,
    pub(crate) class: SizeClass,
    pub(crate) capacity: usize,
    first_slot: Place,
    /// `used`, with the owners running down from it.
    tail: NonNull<u32>,
    narrow_owners: bool,
}

impl Pool {
    #[inline]
    pub(crate) fn slot(&self, number: usize) -> Place {
        self.first_slot.plus_units((number * (self.class.bytes() / Place::UNIT)) as u32)
    }

    #[inline]
    pub(super) fn slot_number(&self, slot: Place) -> usize {
        ((slot.offset() - self.first_slot.offset()) as u32 / self.class.bytes() as u32) as usize
    }

    #[inline]
    pub(crate) fn used(&self) -> usize {
        // SAFETY: the view is good, and opening a pool sets this.
        unsafe { self.tail.read() as usize }
    }

    /// The slots below `used` have owners.
    #[inline]
    pub(super) fn set_used(&self, used: usize) {
        debug_assert!(used <= self.capacity);
        // SAFETY: the view is good.
        unsafe { self.tail.write(used as u32) }
    }

    /// The owner of a slot below `used`.
    #[inline]
    pub(crate) fn owner(&self, number: usize) -> EntryIndex {
        debug_assert!(number < self.used());
        // SAFETY: the view is good, and the slots below `used` have owners.
        EntryIndex(unsafe {
            if self.narrow_owners {
                self.tail.cast::<u16>().sub(number + 1).read().into()
            } else {
                self.tail.sub(number + 1).read()
            }
        })
    }

    /// The live entry whose object is in a slot below `used`.
    #[inline]
    pub(crate) fn object(&self, table: &Table, number: usize) -> Option<EntryIndex> {
        Some(self.owner(number)).filter(|&owner| {
            table.entry(owner).place == self.slot(number) && table.entry(owner).has(Flags::LIVE)
        })
    }

    pub(crate) fn objects(self, table: &Table) -> impl Iterator<Item = EntryIndex> {
        (0..self.used()).filter_map(move |number| self.object(table, number))
    }

    /// Makes each idle slot forget the entry that held it last.
    pub(super) fn disown_idle_slots(&self, table: &Table) {
        for number in 0..self.used() {
            if table.entry(self.owner(number)).place != self.slot(number) {
                self.set_owner(number, EntryIndex::NONE);
            }
        }
    }

    #[inline]
    pub(super) fn set_owner(&self, number: usize, owner: EntryIndex) {
        debug_assert!(number < self.capacity);
        // SAFETY: the view is good, and has room for an owner for each slot.
        unsafe {
            if self.narrow_owners {
                self.tail.cast::<u16>().sub(number + 1).write(owner.0 as u16);
            } else {
                self.tail.sub(number + 1).write(owner.0);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct ClassPools {
    /// The pool whose unused slots are handed out next.
    open: Option<Block>,
    count: u32,
    /// Zero for a class that is too large for this heap's pools.
    slots_per_pool: u32,
}

pub(super) struct Pools {
    base: NonNull<u8>,
    classes: [ClassPools; SizeClass::COUNT],
    /// For each card: one more than the granule in it at which a pool starts, or zero.
    cards: NonNull<[u16]>,
    pool_shift: u32,
    owner_bytes: usize,
}

impl Pools {
    /// # Safety
    /// The cards that `geometry` lays out from `base` are zero, and these pools' alone.
    pub(super) unsafe fn new(base: NonNull<u8>, geometry: &Geometry) -> Self {
        let classes = core::array::from_fn(|class| {
            let class = SizeClass::from_index(class as u32);
            let room = geometry.pool_bytes - HEADER - USED_BYTES - class.align().saturating_sub(GRANULE);
            let pooled = class.bytes() <= geometry.max_pooled;
            let slots_per_pool =
                if pooled { room as u32 / (class.bytes() + geometry.owner_bytes) as u32 } else { 0 };
            ClassPools { open: None, count: 0, slots_per_pool }
        });
        // SAFETY: the caller's promise.
        let cards = unsafe { base.add(geometry.cards) }.cast();
        let cards = NonNull::slice_from_raw_parts(cards, geometry.arena_bytes / geometry.pool_bytes + 1);
        Self {
            base,
            classes,
            cards,
            pool_shift: geometry.pool_bytes.ilog2(),
            owner_bytes: geometry.owner_bytes,
        }
    }

    /// # Safety
    /// `block` is a pool of `class`, and the view is used only while that stays so.
    #[inline]
    pub(super) unsafe fn view(&self, block: Block, class: SizeClass) -> Pool {
        let padding = (self.base.addr().get() + block.offset()).wrapping_neg() & (class.align() - 1);
        let tail = block.offset() + (1 << self.pool_shift) - HEADER - USED_BYTES;
        Pool {
            block,
            class,
            capacity: self.slots_per_pool(class),
            first_slot: Place::at(block.offset() + padding),
            // SAFETY: the tail lies in the block.
            tail: unsafe { self.base.add(tail) }.cast(),
            narrow_owners: self.owner_bytes == 2,
        }
    }

    #[inline]
    pub(super) fn slots_per_pool(&self, class: SizeClass) -> usize {
        self.classes[class.index()].slots_per_pool as usize
    }

    pub(super) fn count(&self, class: SizeClass) -> usize {
        self.classes[class.index()].count as usize
    }

    pub(super) fn open(&self, class: SizeClass) -> Option<Block> {
        self.classes[class.index()].open
    }

    pub(super) fn set_open(&mut self, class: SizeClass, pool: Option<Block>) {
        self.classes[class.index()].open = pool;
    }

    /// Records a pool that is new, or has just arrived at `block`.
    pub(super) fn add(&mut self, block: Block, class: SizeClass) {
        self.classes[class.index()].count += 1;
        *self.card_mut(block) = ((block.offset() & ((1 << self.pool_shift) - 1)) / GRANULE) as u16 + 1;
    }

    /// Forgets a pool that is about to be freed or moved.
    pub(super) fn remove(&mut self, block: Block, class: SizeClass) {
        self.classes[class.index()].count -= 1;
        *self.card_mut(block) = 0;
    }

    /// The pool that holds `slot`: the last one that starts at or before it.
    #[inline]
    pub(super) fn block_of(&self, slot: Place) -> Option<Block> {
        // SAFETY: `new` was given the cards for good.
        let cards = unsafe { self.cards.as_ref() };
        let start_in = |card: usize| {
            Some((card << self.pool_shift) + usize::from(cards.get(card)?.checked_sub(1)?) * GRANULE)
        };
        let card = slot.offset() >> self.pool_shift;
        start_in(card)
            .filter(|&start| start <= slot.offset())
            .or_else(|| start_in(card.wrapping_sub(1)))
            .map(Block::at)
    }

    fn card_mut(&mut self, block: Block) -> &mut u16 {
        // SAFETY: `new` was given the cards for good.
        &mut (unsafe { self.cards.as_mut() })[block.offset() >> self.pool_shift]
    }
}
