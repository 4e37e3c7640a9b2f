//! Bodies: the blocks that hold one object outside its pool.
//!
//! ```text
//! | block header | label | extension | padding | items | spare capacity |
//! ```
//!
//! A body of a large row has its label in its slot. Only a very long array, an array of empty items and an
//! object that `replace` gave another type have an extension.

use core::ptr::NonNull;

use super::Cell;
use crate::hint::cold;
use crate::reference::SlotId;
use crate::region::{GRANULE, HEADER, block_bytes};
use crate::types::{Items, Kind, TypeInfo};

const LEN_BITS: u32 = 21;
const MAX_LEN: u32 = (1 << LEN_BITS) - 1;
/// A walk has begun to look inside the object since that last became grey. Outside a walk it means nothing.
const SCANNED: u32 = 1 << LEN_BITS;
/// Three bits: how many times 8 B lie before the items, or before their padding.
const OFFSET_SHIFT: u32 = LEN_BITS + 1;
/// Four bits: the logarithm of the alignment.
const ALIGN_SHIFT: u32 = OFFSET_SHIFT + 3;
/// The block's last 8 B are not capacity.
const TAIL: u32 = 1 << 29;
/// The object would fit its slot, and is here only to be leased or to lie in order.
const GUEST: u32 = 1 << 30;
/// The body has an extension, or is aligned more strictly than a block.
const UNUSUAL: u32 = 1 << 31;

const EXTENDED_OFFSET: usize = size_of::<Label>() + size_of::<Extension>();

/// What a body's object would otherwise have in its pool.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Label {
    /// While the object is leased, the number of its loan instead. That is even, so no handle matches it.
    pub(crate) generation: u32,
    pub(crate) shape: Shape,
}

/// The type of an object that is not that of its row, and its slot among the rows of that type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lodging {
    pub(crate) kind: Kind,
    pub(crate) proxy: SlotId,
}

#[repr(C)]
struct Extension {
    len: u64,
    lodging: Option<Lodging>,
}

/// A body's layout and, unless it has an extension, its length.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Shape(pub(crate) u32);

impl Shape {
    #[inline(always)]
    pub(crate) fn is_guest(self) -> bool {
        self.0 & GUEST != 0
    }

    /// Returns what it was before.
    #[inline]
    pub(crate) fn set_scanned(&mut self, is_scanned: bool) -> bool {
        let before = self.0;
        self.0 = before & !SCANNED | if is_scanned { SCANNED } else { 0 };
        before & SCANNED != 0
    }

    #[inline]
    pub(crate) fn align(self) -> usize {
        1 << (self.0 >> ALIGN_SHIFT & 15)
    }

    #[inline(always)]
    fn is_usual(self) -> bool {
        self.0 & UNUSUAL == 0
    }

    #[inline(always)]
    fn offset(self) -> usize {
        (self.0 >> OFFSET_SHIFT & 7) as usize * 8
    }

    #[inline(always)]
    fn is_extended(self) -> bool {
        !self.is_usual() && self.offset() >= EXTENDED_OFFSET
    }

    /// A body carries its worst padding with it, so that its size does not depend on its place.
    #[inline(always)]
    fn worst_padding(self) -> usize {
        if self.is_usual() { 0 } else { self.align().saturating_sub(GRANULE) }
    }
}

/// Why an object has a body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It does not fit its slot.
    Size,
    /// It is leased or ordered.
    Visit,
    /// Its type is not that of its row.
    Type,
}

/// A body that is yet to be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Plan {
    shape: Shape,
    block_bytes: usize,
}

impl Plan {
    /// `capacity_bytes` is at most `isize::MAX`, and `align` a power of two up to 4,096.
    #[inline]
    pub(crate) fn new(
        info: &TypeInfo,
        capacity_bytes: usize,
        align: usize,
        is_large: bool,
        reason: Reason,
    ) -> Self {
        let capacity_bytes = capacity_bytes.next_multiple_of(8);
        let is_long = info.is_array && (info.item_bytes == 0 || capacity_bytes > MAX_LEN as usize);
        let prefix = match is_long || reason == Reason::Type {
            true => EXTENDED_OFFSET,
            false if is_large => 0,
            false => size_of::<Label>(),
        };
        let mask = align.min(GRANULE) - 1;
        let offset = (prefix + mask) & !mask;
        let payload = offset + align.saturating_sub(GRANULE) + capacity_bytes;
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let flags = flag(TAIL, payload.is_multiple_of(GRANULE))
            | flag(GUEST, reason == Reason::Visit)
            | flag(UNUSUAL, prefix == EXTENDED_OFFSET || align > GRANULE);
        let shape =
            Shape((offset as u32 / 8) << OFFSET_SHIFT | align.trailing_zeros() << ALIGN_SHIFT | flags);
        Self { shape, block_bytes: block_bytes(payload) }
    }

    #[inline]
    pub(crate) fn block_bytes(self) -> usize {
        self.block_bytes
    }

    /// Where the items go in a block with this `payload`.
    #[inline]
    pub(crate) fn first_in(self, payload: NonNull<u8>) -> NonNull<u8> {
        first(payload, self.shape)
    }

    /// Writes the label, and the extension if there is one. It leaves the items alone.
    ///
    /// # Safety
    /// `payload` is that of a block of the planned size, `label` is where the plan put the label, and the
    /// caller has both to itself.
    #[inline]
    pub(crate) unsafe fn write(
        self,
        payload: NonNull<u8>,
        label: NonNull<Label>,
        generation: u32,
        len: usize,
        lodging: Option<Lodging>,
    ) {
        let short_len = if self.shape.is_extended() { 0 } else { len as u32 };
        // SAFETY: the caller's promise.
        unsafe {
            label.write(Label { generation, shape: Shape(self.shape.0 | short_len) });
            if self.shape.is_extended() {
                extension(payload).write(Extension { len: len as u64, lodging });
            }
        }
    }
}

/// Where an array's length is recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Length {
    Label(NonNull<Label>),
    Extension(NonNull<u64>),
    /// The array is at home, and has this generation.
    Slot(Cell<'static>, u32),
}

impl Length {
    /// # Safety
    /// The array is still there, is of this type, and has room for `after` items. The caller has it to itself.
    #[inline(always)]
    pub(crate) unsafe fn change(&self, before: usize, after: usize, info: &TypeInfo) {
        // SAFETY: the caller's promise. A body without an extension holds at most `MAX_LEN` items, so no other
        // bit of its shape changes.
        unsafe {
            if let Self::Label(label) = *self {
                let shape = &mut (*label.as_ptr()).shape;
                shape.0 = shape.0.wrapping_add(after.wrapping_sub(before) as u32);
            } else if let Self::Extension(len) = *self {
                len.write(after as u64);
            } else if let Self::Slot(cell, generation) = *self {
                cell.set_home(generation, after, info);
            }
        }
    }
}

/// A body that has been written.
#[derive(Clone, Copy)]
pub(crate) struct Body {
    payload: NonNull<u8>,
    shape: Shape,
}

impl Body {
    /// # Safety
    /// `payload` is that of a body with this `shape`, and stays so for as long as the result is used.
    #[inline(always)]
    pub(crate) unsafe fn new(payload: NonNull<u8>, shape: Shape) -> Self {
        Self { payload, shape }
    }

    #[inline(always)]
    pub(crate) fn shape(self) -> Shape {
        self.shape
    }

    #[inline(always)]
    pub(crate) fn items(self) -> Items {
        if self.shape.is_usual() {
            let first = first(self.payload, self.shape);
            return Items { first, len: (self.shape.0 & MAX_LEN) as usize };
        }
        cold();
        let len =
            self.extension().map_or((self.shape.0 & MAX_LEN) as usize, |extension| extension.len as usize);
        Items { first: first(self.payload, self.shape), len }
    }

    #[inline(always)]
    pub(crate) fn lodging(self) -> Option<Lodging> {
        if self.shape.is_usual() {
            return None;
        }
        cold();
        self.extension()?.lodging
    }

    /// The bytes for items, if the block has `block_bytes`.
    #[inline(always)]
    pub(crate) fn capacity_bytes(self, block_bytes: usize) -> usize {
        let tail = if self.shape.0 & TAIL != 0 { 8 } else { 0 };
        block_bytes - HEADER - self.shape.offset() - self.shape.worst_padding() - tail
    }

    /// Where the body records its length.
    ///
    /// # Safety
    /// `label` is the body's.
    #[inline(always)]
    pub(crate) unsafe fn length(self, label: NonNull<Label>) -> Length {
        match self.shape.is_extended() {
            // SAFETY: the body has an extension.
            true => Length::Extension(unsafe { extension(self.payload) }.cast()),
            false => Length::Label(label),
        }
    }

    /// Puts the items, of `item_bytes` each, where they belong after a plain copy from `old_payload`.
    ///
    /// # Safety
    /// The copy has been made, and the caller has the body to itself.
    #[inline]
    pub(crate) unsafe fn realign(self, old_payload: NonNull<u8>, item_bytes: usize) {
        if self.shape.worst_padding() > 0 {
            let (items, skipped) =
                (self.items(), first(old_payload, self.shape).addr().get() - old_payload.addr().get());
            // SAFETY: the block has room for the items after any padding.
            unsafe { self.payload.add(skipped).copy_to(items.first, items.len * item_bytes) };
        }
    }

    #[inline(always)]
    fn extension(&self) -> Option<&Extension> {
        // SAFETY: `Plan::write` has written it.
        self.shape.is_extended().then(|| unsafe { extension(self.payload).as_ref() })
    }
}

#[inline(always)]
fn first(payload: NonNull<u8>, shape: Shape) -> NonNull<u8> {
    let start = payload.as_ptr().wrapping_add(shape.offset());
    let padding = if shape.is_usual() { 0 } else { start.addr().wrapping_neg() & (shape.align() - 1) };
    // SAFETY: a block does not end past the last address, so this is not null.
    unsafe { NonNull::new_unchecked(start.wrapping_add(padding)) }
}

/// # Safety
/// The body has an extension.
#[inline(always)]
unsafe fn extension(payload: NonNull<u8>) -> NonNull<Extension> {
    // SAFETY: the caller's promise.
    unsafe { payload.add(size_of::<Label>()).cast() }
}
