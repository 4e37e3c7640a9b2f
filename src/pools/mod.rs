//! Pools: the blocks that store the present slots of one row, side by side.
//!
//! ```text
//! | block header | ... word 1, word 0 | header | slot 0, slot 1 ... | a group for each slot, if they differ |
//!                                              ^ place
//! ```
//!
//! A slot's position is the number of present slots below it, so its word and its object both follow from
//! the row alone.
//!
//! POOLED: a [`Pool`] with a place describes the block there: its header and a word for each present slot
//! are initialised, and so are the groups of the live slots if its format has any.

mod body;
mod copy;
mod format;
mod rebuild;
mod word;

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

pub(crate) use body::{Body, Label, Length, Lodging, Plan, Reason, Shape};
pub(crate) use copy::LoosePool;
pub(crate) use format::Format;
use format::Note;
pub(crate) use word::{Cell, State, Word};

use crate::counts::RackId;
use crate::error::{Error, check, recount};
use crate::hint::{Popcount, ones, prefetch};
use crate::memory::poison;
use crate::reference::{Place, RowId, SLOTS, SlotId, slots_in};
use crate::region::{Block, HEADER};

/// A row's position among the rows of its type, which are in the order in which they were opened.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    /// How many rows its type had opened before it.
    pub(crate) serial: u64,
    pub(crate) earlier: RowId,
    pub(crate) later: RowId,
}

impl Order {
    pub(crate) const NONE: Self = Self { serial: u64::MAX, earlier: RowId::NONE, later: RowId::NONE };
}

/// What a row keeps in its pool, because the fast paths do not need it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Header {
    /// The live slots that are managed in a heap whose objects start manual, or the reverse.
    flipped: u64,
    pub(crate) order: Order,
    rack: Option<RackId>,
    /// Bit `n` is set if slot `n` or `n + 32` is grey. Outside a walk it means nothing.
    pub(crate) grey: u32,
}

/// The physical half of a row: where its pool is, and which slots that stores.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Pool {
    present: u64,
    place: Place,
    format: Format,
    strays: u8,
}

impl Pool {
    /// That of a free row.
    pub(crate) const NONE: Self = Self { present: 0, place: Place::NONE, format: Format::NONE, strays: 0 };
    /// What a pool takes, apart from its slots and padding.
    pub(crate) const FIXED_BYTES: usize = HEADER + size_of::<Header>();

    /// Makes a pool of dead slots.
    ///
    /// # Safety
    /// `block` is a block of the arena at `base`, with room for the slots, and is the pool's until it moves.
    pub(crate) unsafe fn new(base: NonNull<u8>, block: Block, format: Format, present: u64) -> Self {
        let slots = ones(present);
        let place = Place::at(block.offset() + format.front_bytes(slots));
        // SAFETY: the caller's promise. Zeros are dead words.
        unsafe {
            let header_at = base.add(place.offset()).cast::<Header>().sub(1);
            header_at.write(Header { flipped: 0, order: Order::NONE, rack: None, grey: 0 });
            header_at.cast::<Word>().sub(slots).write_bytes(0, slots);
        }
        Self { present, place, format, strays: 0 }
    }

    #[inline(always)]
    pub(crate) fn present(&self) -> u64 {
        self.present
    }

    #[inline(always)]
    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// Whether any live slot is not simply its object's home.
    #[inline(always)]
    pub(crate) fn has_strays(&self) -> bool {
        self.strays() != 0
    }

    #[inline(always)]
    pub(crate) fn strays(&self) -> usize {
        self.strays.into()
    }

    #[inline(always)]
    pub(crate) fn has_rack(&self) -> bool {
        self.format.has(Note::Rack)
    }

    #[inline(always)]
    pub(crate) fn has_cap(&self) -> bool {
        self.format.has(Note::Cap)
    }

    /// Whether a slot can be freed with no look at the header.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.format.is_plain()
    }

    pub(crate) fn block(&self) -> Block {
        Block::at(self.place.offset() - self.format.front_bytes(ones(self.present)))
    }

    /// Whether the pool starts at `block` and needs no more than its `bytes`.
    pub(crate) fn is_in(&self, block: Block, bytes: usize) -> bool {
        let slots = ones(self.present);
        self.place.offset() == block.offset() + self.format.front_bytes(slots)
            && self.format.block_bytes(slots) <= bytes
    }

    /// [`View::set_word`] for a caller that has the slot's cell.
    ///
    /// # Safety
    /// The cell is of this pool.
    #[inline(always)]
    pub(crate) unsafe fn set_word_of(&mut self, cell: Cell<'_>, word: Word) {
        self.strays = self.strays + u8::from(word.is_stray()) - u8::from(cell.word().is_stray());
        // SAFETY: the pool is borrowed mutably, and its strays have been counted.
        unsafe { cell.set_word(word) };
    }

    /// # Safety
    /// The pool's whole block has been copied to `block`.
    pub(crate) unsafe fn moved_to(&mut self, block: Block) {
        self.place = Place::at(block.offset() + self.format.front_bytes(ones(self.present)));
    }
}

/// A pool and its memory. `P` is `&Pool` or `&mut Pool`.
#[derive(Clone, Copy)]
pub(crate) struct View<P> {
    pool: P,
    base: NonNull<u8>,
}

impl<P: Deref<Target = Pool>> Deref for View<P> {
    type Target = Pool;

    #[inline(always)]
    fn deref(&self) -> &Pool {
        &self.pool
    }
}

impl<'pool> View<&'pool Pool> {
    /// The cell of a slot, if it is present.
    #[inline(always)]
    pub(crate) fn cell(self, slot: u32) -> Option<Cell<'pool>> {
        // SAFETY: that is the pool's own size of slot.
        unsafe { self.cell_with(slot, self.format.slot_bytes(), ones) }
    }

    /// [`Self::cell`], by the quicker count of bits if there is one.
    #[inline(always)]
    pub(crate) fn cell_with_any(self, slot: u32, popcount: Option<Popcount>) -> Option<Cell<'pool>> {
        let count = |bits| popcount.map_or_else(|| ones(bits), |popcount| popcount.of(bits));
        // SAFETY: that is the pool's own size of slot.
        unsafe { self.cell_with(slot, self.format.slot_bytes(), count) }
    }

    /// [`Self::cell`] for a caller that knows the size of a slot, perhaps as a constant.
    ///
    /// # Safety
    /// If the cell's slot is used, `slot_bytes` is the pool's.
    #[inline(always)]
    pub(crate) unsafe fn cell_of_size(
        self,
        slot: u32,
        slot_bytes: usize,
        popcount: Popcount,
    ) -> Option<Cell<'pool>> {
        // SAFETY: the caller's promise.
        unsafe { self.cell_with(slot, slot_bytes, |bits| popcount.of(bits)) }
    }

    /// [`Self::cell_of_size`] with no count of bits, for a slot whose position is its number.
    ///
    /// # Safety
    /// As there, and every slot below this one is present.
    #[inline(always)]
    pub(crate) unsafe fn cell_after_all(self, slot: u32, slot_bytes: usize) -> Option<Cell<'pool>> {
        // SAFETY: the caller's promise.
        (self.present >> (slot % u64::BITS) & 1 == 1)
            .then(|| unsafe { self.cell_at(slot as usize + 1, slot_bytes) })
    }

    /// # Safety
    /// As for [`Self::cell_of_size`], and `ones` counts the bits that are set.
    #[inline(always)]
    unsafe fn cell_with(
        self,
        slot: u32,
        slot_bytes: usize,
        ones: impl FnOnce(u64) -> usize,
    ) -> Option<Cell<'pool>> {
        let up_to_slot = self.present << (!slot % u64::BITS);
        if up_to_slot.cast_signed() >= 0 {
            return None;
        }
        // SAFETY: the slot is present.
        Some(unsafe { self.cell_at(ones(up_to_slot), slot_bytes) })
    }

    /// # Safety
    /// As for [`Self::cell_of_size`]. `count` is from one to the number of present slots.
    #[inline(always)]
    unsafe fn cell_at(self, count: usize, slot_bytes: usize) -> Cell<'pool> {
        // SAFETY: POOLED.
        unsafe {
            let slots = self.slots();
            let object = NonNull::new_unchecked(slots.as_ptr().wrapping_add((count - 1) * slot_bytes));
            Cell::new(slots.cast::<Word>().sub(count).byte_sub(size_of::<Header>()), object, slot_bytes)
        }
    }

    /// Checks the pool against its row's `live` slots.
    pub(crate) fn verify(self, live: u64) -> Result<(), Error> {
        check("every live slot is present", live & !self.present == 0)?;
        let mut strays = 0;
        for slot in slots_in(self.present) {
            let word = self.cell(slot).expect("the slot is present").word();
            check("exactly the free slots are dead", (word == Word::DEAD) == (live >> slot & 1 == 0))?;
            strays += usize::from(word.is_stray());
        }
        recount("a pool's strays", self.strays(), strays)?;
        let header = self.header();
        check("only live slots have their lifetime flipped", header.flipped & !live == 0)?;
        check(
            "a pool's flags agree with its header",
            self.has_rack() == header.rack.is_some() && self.format.has(Note::Flips) == (header.flipped != 0),
        )
    }
}

impl<P: Deref<Target = Pool>> View<P> {
    /// # Safety
    /// The pool lies in the arena at `base`, or is [`Pool::NONE`].
    #[inline(always)]
    pub(crate) unsafe fn new(pool: P, base: NonNull<u8>) -> Self {
        Self { pool, base }
    }

    #[inline(always)]
    pub(crate) fn shared(&self) -> View<&Pool> {
        View { pool: &self.pool, base: self.base }
    }

    #[inline(always)]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: POOLED.
        unsafe { self.header_at().as_ref() }
    }

    #[inline(always)]
    pub(crate) fn rack(&self) -> Option<RackId> {
        if self.has_rack() { self.header().rack } else { None }
    }

    #[inline(always)]
    pub(crate) fn flipped(&self) -> u64 {
        if self.format.has(Note::Flips) { self.header().flipped } else { 0 }
    }

    /// The group of a live slot, if the pool has one for each.
    #[inline]
    pub(crate) fn group(&self, slot: u32) -> Option<u16> {
        let is_live = self.format.is_grouped() && self.shared().cell(slot)?.word() != Word::DEAD;
        // SAFETY: POOLED.
        is_live.then(|| unsafe { self.group_at(slot).read_unaligned() })
    }

    /// Those of the `live` slots that are in `group`. The pool must have a group for each slot.
    pub(crate) fn slots_in_group(&self, live: u64, group: u16) -> u64 {
        let Some(first) = slots_in(self.present).next().map(|slot| self.group_at(slot)) else { return 0 };
        let positions = slots_in(self.present).enumerate().filter(|&(_, slot)| live >> slot & 1 == 1);
        positions.fold(0, |members, (position, slot)| {
            // SAFETY: POOLED.
            members | u64::from(unsafe { first.add(position).read_unaligned() } == group) << slot
        })
    }

    /// Asks for the pool's header and its block's ahead of their use.
    #[inline]
    pub(crate) fn prefetch_headers(&self) {
        prefetch(core::ptr::from_ref(&self.header().order).cast());
        prefetch(self.base.as_ptr().wrapping_add(self.block().offset() - HEADER));
    }

    /// Asks for all of the pool ahead of its use.
    #[inline]
    pub(crate) fn prefetch_all(&self) {
        self.prefetch_words();
        let offsets = (0..ones(self.present) * self.format.slot_bytes()).step_by(64);
        offsets.for_each(|offset| prefetch(self.slots().as_ptr().wrapping_add(offset)));
    }

    /// Asks for the header and the words ahead of their use.
    #[inline]
    pub(crate) fn prefetch_words(&self) {
        for line in 0..=(size_of::<Header>() + SLOTS * size_of::<Word>()).div_ceil(64) {
            prefetch(self.slots().as_ptr().wrapping_sub(1 + 64 * line));
        }
    }

    /// Where the slots start.
    #[inline(always)]
    pub(crate) fn slots(&self) -> NonNull<u8> {
        // SAFETY: a place lies in the arena.
        unsafe { self.base.add(self.place.offset()) }
    }

    #[inline(always)]
    fn header_at(&self) -> NonNull<Header> {
        assert!(self.place != Place::NONE, "a free row has no pool");
        // SAFETY: POOLED.
        unsafe { self.slots().cast::<Header>().sub(1) }
    }

    fn group_at(&self, slot: u32) -> NonNull<u16> {
        assert!(self.format.is_grouped() && self.present >> slot & 1 == 1);
        let position = ones(self.present & ((1 << slot) - 1));
        // SAFETY: POOLED.
        unsafe { self.slots().add(ones(self.present) * self.format.slot_bytes()).cast::<u16>().add(position) }
    }
}

impl<P: DerefMut<Target = Pool>> View<P> {
    #[inline]
    pub(crate) fn header_mut(&mut self) -> &mut Header {
        // SAFETY: POOLED, and the pool is borrowed mutably.
        unsafe { self.header_at().as_mut() }
    }

    #[inline]
    pub(crate) fn set_rack(&mut self, rack: Option<RackId>) {
        self.header_mut().rack = rack;
        self.pool.format = self.format.with(Note::Rack, rack.is_some());
    }

    #[inline]
    pub(crate) fn set_flipped(&mut self, flipped: u64) {
        self.header_mut().flipped = flipped;
        self.pool.format = self.format.with(Note::Flips, flipped != 0);
    }

    /// The pool must have a group for each slot.
    pub(crate) fn set_group(&mut self, slot: u32, group: u16) {
        // SAFETY: POOLED, and the pool is borrowed mutably.
        unsafe { self.group_at(slot).write_unaligned(group) }
    }

    /// Lets one group stand for all the slots again. The block keeps its size.
    pub(crate) fn forget_groups(&mut self) {
        self.pool.format = self.format.ungrouped().with(Note::Cap, false);
    }

    /// Notes that a slot is in a group with a cap.
    pub(crate) fn note_cap(&mut self) {
        self.pool.format = self.format.with(Note::Cap, true);
    }

    /// Makes present slots dead.
    #[inline]
    pub(crate) fn kill(&mut self, slots: u64) {
        if slots == self.present && !cfg!(any(debug_assertions, feature = "asan")) {
            // SAFETY: POOLED, and the pool is borrowed mutably. Zeros are dead words.
            unsafe { self.header_at().cast::<Word>().sub(ones(slots)).write_bytes(0, ones(slots)) };
            self.pool.strays = 0;
            return;
        }
        for slot in slots_in(slots) {
            let view = self.shared();
            let cell = view.cell(slot).expect("the slot is present");
            let was_stray = self.has_strays() && cell.word().is_stray();
            // SAFETY: the pool is borrowed mutably, and nothing reads a dead slot.
            unsafe {
                cell.set_word(Word::DEAD);
                poison::vacate(cell.slot(), cell.slot_bytes());
            }
            self.pool.strays -= u8::from(was_stray);
        }
    }

    /// Sets the word of a present slot. To bring an object home, make it dead and call [`Cell::set_home`].
    #[inline(always)]
    pub(crate) fn set_word(&mut self, slot: SlotId, word: Word) {
        let cell = self.shared().cell(slot.in_row()).expect("the slot is present");
        // SAFETY: the cell is of this pool.
        unsafe {
            let cell = cell.detach();
            self.pool.set_word_of(cell, word);
        }
    }
}
