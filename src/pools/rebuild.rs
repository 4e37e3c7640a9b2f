//! Copies a pool into a block with other slots present.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::{Pool, View, Word};
use crate::hint::{ones, prefetch};
use crate::reference::{Place, SLOTS, slots_in};
use crate::region::Block;

/// A compaction goes up the arena, so what lies this far ahead is needed next.
const PREFETCH_BYTES: usize = 8192;
const LINE_BYTES: usize = 64;
const MOST_LINES_PER_OBJECT: usize = 8;

impl View<&mut Pool> {
    /// Moves the pool to `block`, where the slots of `present` are. With a `group`, it gains a group for each
    /// slot, which starts as that one.
    ///
    /// # Safety
    /// `live` is the pool's slots that are not dead, and `present` includes them. `block` has room for
    /// the result and is the pool's from now on. If it overlaps the old block, then either it starts no
    /// higher and `present` is `live`, or it starts no lower and `present` only gains them.
    pub(crate) unsafe fn rebuild(&mut self, block: Block, present: u64, live: u64, group: Option<u16>) {
        let (old, header) = (*self.pool, *self.header());
        let format = if group.is_some() { old.format.grouped() } else { old.format };
        let (slots, slot_bytes) = (ones(present), format.slot_bytes());
        let mut groups = [0; SLOTS];
        if format.is_grouped() {
            for slot in slots_in(live) {
                groups[slot as usize] = self.group(slot).or(group).expect("a live slot has a group");
            }
        }
        let from = self.slots();
        self.pool.place = Place::at(block.offset() + format.front_bytes(slots));
        (self.pool.present, self.pool.format) = (present, format);
        let to = self.slots();

        // The objects may land on the old words, so the new ones wait here. They are in the order of memory.
        let mut words = [MaybeUninit::new(Word::DEAD); SLOTS];
        let old_words = from.as_ptr().wrapping_sub(size_of_val(&header)).cast::<Word>();
        let position = |present: u64, slot: u32| ones(present & ((1 << slot) - 1));
        // SAFETY: POOLED, and the caller's promise. No object lands on one that is yet to move, because they
        // go from the lowest up when they move down, and from the highest down when they move up.
        unsafe {
            if present == live && group.is_none() {
                let mut old_positions = [0_u8; SLOTS];
                for (new_position, slot) in slots_in(live).enumerate() {
                    let old_position = position(old.present, slot);
                    old_positions[new_position % SLOTS] = old_position as u8;
                    words[(SLOTS - 1 - new_position) % SLOTS].write(old_words.sub(old_position + 1).read());
                }
                let old_bytes = ones(old.present) * slot_bytes;
                let old_positions = &old_positions[..slots];
                // With the size settled outside the loop, each object is a few loads and stores.
                match slot_bytes {
                    8..=16 => pack(from, to, old_positions, slot_bytes, old_bytes, move_ends::<8>),
                    17..=32 => pack(from, to, old_positions, slot_bytes, old_bytes, move_ends::<16>),
                    33..=64 => pack(from, to, old_positions, slot_bytes, old_bytes, move_ends::<32>),
                    65..=128 => pack(from, to, old_positions, slot_bytes, old_bytes, move_ends::<64>),
                    _ => pack(from, to, old_positions, slot_bytes, old_bytes, |from, to, bytes| {
                        from.copy_to(to, bytes)
                    }),
                }
            } else {
                for slot in slots_in(live) {
                    let word = old_words.sub(position(old.present, slot) + 1).read();
                    words[SLOTS - 1 - position(present, slot)].write(word);
                }
                for run in runs_from_top(live) {
                    let [from, to] = [(from, old.present), (to, present)]
                        .map(|(slots, present)| slots.add(position(present, run.start) * slot_bytes));
                    from.copy_to(to, run.len() * slot_bytes);
                }
            }
            self.header_at().write(header);
            let new_words = NonNull::from(&words[SLOTS - slots..]).cast();
            self.header_at().cast::<Word>().sub(slots).copy_from_nonoverlapping(new_words, slots);
        }
        if format.is_grouped() {
            slots_in(live).for_each(|slot| self.set_group(slot, groups[slot as usize]));
        }
    }
}

/// The runs of neighbours in a set of slots, the highest first.
pub(super) fn runs_from_top(mut set: u64) -> impl Iterator<Item = core::ops::Range<u32>> {
    core::iter::from_fn(move || {
        let end = set.checked_ilog2()? + 1;
        let start = end - (set << (u64::BITS - end)).leading_ones();
        set &= (1 << start) - 1;
        Some(start..end)
    })
}

/// Moves the objects at `old_positions` side by side, the lowest first.
///
/// # Safety
/// `from` has `old_bytes` of slots, `to` has room, and `move_object` is a `memmove` for `slot_bytes`.
#[inline(always)]
unsafe fn pack(
    from: NonNull<u8>,
    to: NonNull<u8>,
    old_positions: &[u8],
    slot_bytes: usize,
    old_bytes: usize,
    move_object: unsafe fn(NonNull<u8>, NonNull<u8>, usize),
) {
    let old_lines = (old_bytes + SLOTS * size_of::<Word>()).div_ceil(LINE_BYTES);
    let (lines_per_object, mut ahead) =
        (old_lines.div_ceil(old_positions.len().max(1)), from.as_ptr().wrapping_add(PREFETCH_BYTES));
    for (new_position, &old_position) in old_positions.iter().enumerate() {
        for _ in 0..lines_per_object.min(MOST_LINES_PER_OBJECT) {
            prefetch(ahead);
            ahead = ahead.wrapping_add(LINE_BYTES);
        }
        // SAFETY: the caller's promise.
        unsafe {
            let to = to.add(new_position * slot_bytes);
            prefetch(to.as_ptr().wrapping_add(PREFETCH_BYTES));
            move_object(from.add(usize::from(old_position) * slot_bytes), to, slot_bytes);
        }
    }
}

/// Moves from `N` to `2 * N` bytes, as the first `N` and the last `N`.
///
/// # Safety
/// As for [`NonNull::copy_to`].
#[inline(always)]
unsafe fn move_ends<const N: usize>(from: NonNull<u8>, to: NonNull<u8>, bytes: usize) {
    // SAFETY: the caller's promise. Both parts are read before either is written.
    unsafe {
        let (first, last): (MaybeUninit<[u8; N]>, MaybeUninit<[u8; N]>) =
            (from.cast().read(), from.add(bytes - N).cast().read());
        to.cast().write(first);
        to.add(bytes - N).cast().write(last);
    }
}
