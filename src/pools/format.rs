//! The size classes, and the size of a pool.

use super::Header;
use crate::region::{GRANULE, HEADER};
use crate::types::TypeInfo;

const WORD_BYTES: usize = size_of::<u32>();

// The first three flags are also numbers of bytes, which makes a pool's size a few instructions.
/// Each slot has a group of its own.
const GROUPED: u8 = 2;
/// The pool's end need not be a multiple of 8.
const RAGGED: u8 = 4;
/// The slots are aligned to 16.
const WIDE: u8 = 8;
/// Each object is in a body, and its slot holds the body's label.
const LARGE: u8 = 1;

/// The other flags keep a pool off the fast paths, so that those need not read its header.
#[derive(Clone, Copy)]
pub(super) enum Note {
    /// Some slot has another lifetime than new objects get.
    Flips = 16,
    /// Some slot is counted.
    Rack = 32,
    /// Some slot is, or was, in a group with a cap.
    Cap = 64,
}

/// How a pool's slots are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed)]
pub(crate) struct Format {
    slot_bytes: u16,
    flags: u8,
}

impl Format {
    pub(crate) const WORD_BYTES: usize = WORD_BYTES;
    pub(crate) const MAX_SLOT_BYTES: usize = 256;
    pub(crate) const LARGE: Self = Self { slot_bytes: size_of::<super::Label>() as u16, flags: LARGE };
    pub(super) const NONE: Self = Self { slot_bytes: 0, flags: 0 };

    /// The format whose slots hold `len` items of the type, if that needs no body.
    #[inline(always)]
    pub(crate) fn of(info: &TypeInfo, len: usize) -> Option<Self> {
        // An array of empty items can have any length, which no slot could record.
        let most = info.items_in(Self::MAX_SLOT_BYTES).or((!info.is_array).then_some(1))?;
        if len > most || info.align > GRANULE {
            return None;
        }
        let bytes = len * info.item_bytes;
        Some(Self::with_slots(info, if info.is_array { bytes.next_multiple_of(8) } else { bytes }))
    }

    /// The format of a pool of the type that is neither large nor grouped. For a known type, all that is
    /// not `slot_bytes` is a constant.
    #[inline(always)]
    pub(crate) fn with_slots(info: &TypeInfo, slot_bytes: usize) -> Self {
        let ragged = if info.is_array || info.item_bytes.is_multiple_of(8) { 0 } else { RAGGED };
        Self { slot_bytes: slot_bytes as u16, flags: ragged | if info.align == GRANULE { WIDE } else { 0 } }
    }

    #[inline(always)]
    pub(crate) fn slot_bytes(self) -> usize {
        self.slot_bytes.into()
    }

    #[inline(always)]
    pub(crate) fn is_large(self) -> bool {
        self.flags & LARGE != 0
    }

    #[inline(always)]
    pub(crate) fn is_grouped(self) -> bool {
        self.flags & GROUPED != 0
    }

    /// Whether all the slots have one group, and the lifetime that new objects get.
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        self.flags & (GROUPED | Note::Flips as u8 | Note::Rack as u8 | Note::Cap as u8) == 0
    }

    #[inline(always)]
    pub(super) fn has(self, note: Note) -> bool {
        self.flags & note as u8 != 0
    }

    #[inline]
    pub(super) fn with(self, note: Note, is_set: bool) -> Self {
        Self { flags: self.flags & !(note as u8) | if is_set { note as u8 } else { 0 }, ..self }
    }

    /// All that decides how the slots are laid out.
    #[inline]
    pub(crate) fn without_notes(self) -> Self {
        Self { flags: self.flags & (GROUPED | RAGGED | WIDE | LARGE), ..self }
    }

    /// The same format with a group for each slot.
    pub(crate) fn grouped(self) -> Self {
        Self { flags: self.flags | GROUPED | RAGGED, ..self }
    }

    pub(super) fn ungrouped(self) -> Self {
        let ragged = if self.slot_bytes().is_multiple_of(8) { 0 } else { RAGGED };
        Self { flags: self.flags & !(GROUPED | RAGGED) | ragged, ..self }
    }

    /// Which of its type's shelves a row of this format is on.
    #[inline(always)]
    pub(crate) fn shelf(self, info: &TypeInfo) -> usize {
        match self.is_large() {
            true => 0,
            false if info.is_array => 1 + self.slot_bytes() / 8,
            false => 1,
        }
    }

    /// What each present slot takes of its pool.
    #[inline(always)]
    pub(crate) fn bytes_per_slot(self) -> usize {
        self.slot_bytes() + WORD_BYTES + usize::from(self.flags & GROUPED)
    }

    /// The size of the block of a pool with so many present slots.
    #[inline(always)]
    pub(crate) fn block_bytes(self, slots: usize) -> usize {
        (self.unrounded_bytes(slots) + GRANULE - 1) & !(GRANULE - 1)
    }

    /// By how much [`Self::block_bytes`] grows with one slot more than `slots`.
    #[inline(always)]
    pub(crate) fn growth_after(self, slots: usize) -> usize {
        if self.flags & RAGGED != 0 {
            return self.block_bytes(slots + 1) - self.block_bytes(slots);
        }
        let past_granule = (self.unrounded_bytes(slots) + GRANULE - 1) % GRANULE;
        (past_granule + self.bytes_per_slot()) & !(GRANULE - 1)
    }

    #[inline(always)]
    fn unrounded_bytes(self, slots: usize) -> usize {
        // An odd number of words is padded to 8 B. Unless the pool is ragged, rounding the whole covers that.
        let padding = usize::from(self.flags & WIDE) + usize::from(self.flags & RAGGED) * (slots % 2);
        HEADER + size_of::<Header>() + padding + slots * self.bytes_per_slot()
    }

    /// How far into its block's payload a pool with so many present slots has the first of them.
    #[inline]
    pub(super) fn front_bytes(self, slots: usize) -> usize {
        let mask = 7 + usize::from(self.flags & WIDE);
        (size_of::<Header>() + slots * WORD_BYTES + mask) & !mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pool_fits_its_block() {
        for slot_bytes in 0..=Format::MAX_SLOT_BYTES as u16 {
            let wide = if slot_bytes % 16 == 0 { WIDE } else { 0 };
            let plain = [0, wide].map(|flags| Format { slot_bytes, flags }.ungrouped());
            for format in plain.into_iter().chain(plain.map(Format::grouped)) {
                for slots in 0..=64 {
                    let needed =
                        HEADER + format.front_bytes(slots) + slots * (format.bytes_per_slot() - WORD_BYTES);
                    assert!(
                        (needed..needed + 28).contains(&format.block_bytes(slots)),
                        "{format:?}, {slots}"
                    );
                }
            }
        }
    }
}
