//! The word that a pool keeps for each present slot, and where it leads.

use core::marker::PhantomData;
use core::ptr::NonNull;

use crate::region::Block;
use crate::types::{Items, TypeInfo};

/// Clear in a word whose array does not fill its slot. The slot's last byte then holds the length.
const FULL: u32 = 2;

/// What a present slot holds. A generation ends in two ones, and every other word is even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Word(u32);

/// What a [`Word`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Dead,
    /// The object is in the slot.
    Home {
        generation: u32,
    },
    /// The object is in this body.
    Away(Block),
    /// The slot stands in its type's rows for an object that `replace` left in a row of another type. It
    /// holds that object's handle.
    Proxy,
    /// The object is gone, but owners still use the slot's count.
    Hollow,
}

impl Word {
    pub(crate) const DEAD: Self = Self(0);
    pub(crate) const PROXY: Self = Self(2);
    pub(crate) const HOLLOW: Self = Self(4);
    /// No body may lie below this offset, whose word is the first after the three above.
    pub(crate) const FIRST_BODY: usize = 3 * crate::region::GRANULE;

    #[inline(always)]
    pub(crate) fn away(body: Block) -> Self {
        Self(body.number() << 1)
    }

    #[inline(always)]
    pub(crate) fn state(self) -> State {
        if self.0 & 1 == 1 {
            return State::Home { generation: self.0 | FULL };
        }
        match (self.body(), self) {
            (Some(body), _) => State::Away(body),
            (None, Self::DEAD) => State::Dead,
            (None, Self::PROXY) => State::Proxy,
            (None, _) => State::Hollow,
        }
    }

    #[inline(always)]
    pub(crate) fn body(self) -> Option<Block> {
        if self.0 & 1 == 0 && self.0 > Self::HOLLOW.0 { Block::from_number(self.0 >> 1) } else { None }
    }

    /// Whether the slot is live without holding its object.
    #[inline(always)]
    pub(super) fn is_stray(self) -> bool {
        self.0 & 1 == 0 && self != Self::DEAD
    }
}

/// One present slot of a pool. The store keeps its word true; nothing here follows it to a body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cell<'pool> {
    word: NonNull<Word>,
    slot: NonNull<u8>,
    slot_bytes: usize,
    pool: PhantomData<&'pool Word>,
}

impl Cell<'_> {
    /// A dead slot of no pool.
    pub(crate) const DANGLING: Self = Self::without_word(NonNull::dangling());

    /// A cell of no pool, which is dead and only says where its slot is.
    #[inline(always)]
    pub(crate) const fn without_word(slot: NonNull<u8>) -> Self {
        Self { word: NonNull::from_ref(&Word::DEAD), slot, slot_bytes: 0, pool: PhantomData }
    }

    /// The same cell, for a caller that knows the size of its slot as a constant.
    ///
    /// # Safety
    /// That is its size.
    #[inline(always)]
    pub(crate) unsafe fn with_slot_bytes(self, slot_bytes: usize) -> Self {
        Self { slot_bytes, ..self }
    }

    /// # Safety
    /// The word is initialised, and it and the slot stay where they are for the lifetime.
    #[inline(always)]
    pub(super) unsafe fn new(word: NonNull<Word>, slot: NonNull<u8>, slot_bytes: usize) -> Self {
        Self { word, slot, slot_bytes, pool: PhantomData }
    }

    /// The same cell, free of its borrow.
    ///
    /// # Safety
    /// It is not used after its pool has moved or gone.
    #[inline(always)]
    pub(crate) unsafe fn detach<'any>(self) -> Cell<'any> {
        // SAFETY: the caller's promise.
        unsafe { Cell::new(self.word, self.slot, self.slot_bytes) }
    }

    /// The cell so many present slots later.
    ///
    /// # Safety
    /// That is at most one past the last, which is not used.
    #[inline(always)]
    pub(crate) unsafe fn after(self, slots: usize) -> Self {
        // SAFETY: a block's header lies below the last word, and the last slot ends in its block.
        unsafe { Self::new(self.word.sub(slots), self.slot.add(slots * self.slot_bytes), self.slot_bytes) }
    }

    #[inline(always)]
    pub(crate) fn word(self) -> Word {
        // SAFETY: the promise of `new`.
        unsafe { self.word.read() }
    }

    #[inline(always)]
    pub(crate) fn prefetch_word(self) {
        crate::hint::prefetch(self.word.as_ptr().cast());
    }

    #[inline(always)]
    pub(crate) fn slot(self) -> NonNull<u8> {
        self.slot
    }

    #[inline(always)]
    pub(crate) fn slot_bytes(self) -> usize {
        self.slot_bytes
    }

    /// The generation of an object that is at home.
    #[inline(always)]
    pub(crate) fn generation(self, info: &TypeInfo) -> u32 {
        if info.is_array { self.word().0 | FULL } else { self.word().0 }
    }

    /// How many items the slot has room for.
    #[inline(always)]
    pub(crate) fn capacity(self, info: &TypeInfo) -> usize {
        if info.is_array { info.items_in(self.slot_bytes).unwrap_or(0) } else { 1 }
    }

    /// # Safety
    /// An object of this type is at home.
    #[inline(always)]
    pub(crate) unsafe fn items(self, info: &TypeInfo) -> Items {
        let len = match info.is_array && self.word().0 & FULL == 0 {
            // SAFETY: `set_home` wrote the byte, which no item covers.
            true => unsafe { self.slot.add(self.slot_bytes - 1).read() }.into(),
            false => self.capacity(info),
        };
        Items { first: self.slot, len }
    }

    /// Records that an object of `len` items is at home. It may overwrite what lies past those.
    ///
    /// # Safety
    /// The caller has the pool to itself, the word is not a stray's, and the slot has room for the items.
    #[inline(always)]
    pub(crate) unsafe fn set_home(self, generation: u32, len: usize, info: &TypeInfo) {
        // SAFETY: the caller's promise. An array that is short leaves at least one byte.
        unsafe {
            if info.is_array && len < self.capacity(info) {
                self.slot.add(self.slot_bytes - 1).write(len as u8);
                self.word.write(Word(generation & !FULL));
            } else {
                self.word.write(Word(generation));
            }
        }
    }

    /// # Safety
    /// The caller has the pool to itself, and keeps its count of strays.
    #[inline(always)]
    pub(crate) unsafe fn set_word(self, word: Word) {
        // SAFETY: the caller's promise.
        unsafe { self.word.write(word) }
    }
}
