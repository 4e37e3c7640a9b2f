//! Goes through the objects of one type: its rows in the order in which they were opened, and each row's
//! slots from the lowest up.

use super::{Lens, Store};
use crate::hint::{cold, ones, prefetch};
use crate::pools::{Cell, State};
use crate::reference::{AnyHandle, RowId, SlotId, slots_in};
use crate::types::{Items, Kind, TypeInfo};

/// A type's pools lie anywhere, so the processor cannot guess the next. A scan fetches the start of the pool
/// that is so many rows ahead, and the processor takes it from there.
const ROWS_AHEAD: u8 = 4;
const LINES_AHEAD: usize = 4;

/// Objects that are at home in one pool: either so many side by side, or some with dead slots in between.
///
/// A pool without gaps takes a counted loop. One with gaps takes a loop over bits, where a test of each slot
/// would be mispredicted.
#[derive(Clone, Copy)]
pub(crate) struct Run<'store> {
    first: Cell<'store>,
    adjacent: usize,
    /// The positions of the objects, counted from `first`, if they are not adjacent.
    scattered: u64,
    row: RowId,
    slots: u64,
}

// SAFETY: a run only reads words, which STILL keeps as they are.
unsafe impl Send for Run<'_> {}
// SAFETY: as above.
unsafe impl Sync for Run<'_> {}

/// Each `unsafe fn` needs the `info` of the type that is being scanned.
impl<'store> Run<'store> {
    pub(crate) const EMPTY: Self =
        Self { first: Cell::DANGLING, adjacent: 0, scattered: 0, row: RowId::NONE, slots: 0 };

    #[inline(always)]
    pub(crate) unsafe fn next(&mut self, info: &TypeInfo) -> Option<(AnyHandle, Items)> {
        // SAFETY: the caller's promise.
        unsafe {
            match (self.adjacent, self.scattered) {
                (1.., _) => Some(self.next_adjacent(info)),
                (0, 1..) => Some(self.next_scattered(info)),
                (0, 0) => None,
            }
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn fold<B>(
        mut self,
        info: &TypeInfo,
        mut folded: B,
        mut fold: impl FnMut(B, (AnyHandle, Items)) -> B,
    ) -> B {
        // SAFETY: the caller's promise, and each loop stops after the last object of its sort.
        unsafe {
            for _ in 0..self.adjacent {
                folded = fold(folded, self.next_adjacent(info));
            }
            while self.scattered != 0 {
                folded = fold(folded, self.next_scattered(info));
            }
        }
        folded
    }

    #[inline(always)]
    unsafe fn next_adjacent(&mut self, info: &TypeInfo) -> (AnyHandle, Items) {
        // SAFETY: the caller's promise, and there is such an object.
        unsafe {
            let cell = self.cell(0, info);
            (self.first, self.adjacent) = (cell.after(1), self.adjacent - 1);
            self.next_in(cell, info)
        }
    }

    #[inline(always)]
    unsafe fn next_scattered(&mut self, info: &TypeInfo) -> (AnyHandle, Items) {
        let position = self.scattered.trailing_zeros();
        self.scattered &= self.scattered - 1;
        // SAFETY: the caller's promise, and there is such an object.
        unsafe { self.next_in(self.cell(position, info), info) }
    }

    /// The cell so many positions after the first, which must be in the pool.
    #[inline(always)]
    unsafe fn cell(&self, position: u32, info: &TypeInfo) -> Cell<'store> {
        // SAFETY: the caller's promise. A sized type's slots are of its size.
        unsafe {
            let first = if info.is_array { self.first } else { self.first.with_slot_bytes(info.item_bytes) };
            first.after(position as usize)
        }
    }

    /// The object of the lowest slot, whose cell this must be.
    #[inline(always)]
    unsafe fn next_in(&mut self, cell: Cell<'_>, info: &TypeInfo) -> (AnyHandle, Items) {
        // SAFETY: the caller's promise, and LIVE.
        unsafe {
            let slot = self.row.slot(self.slots.trailing_zeros() % u64::BITS);
            self.slots &= self.slots.wrapping_sub(1);
            (AnyHandle::new(slot, cell.generation(info)), cell.items(info))
        }
    }
}

/// Where some of the `present` slots are in their pool.
#[inline(always)]
fn positions(slots: u64, present: u64) -> u64 {
    if present & present.wrapping_add(1) == 0 {
        return slots;
    }
    let (all, others) = (u64::MAX >> (u64::BITS as usize - ones(present)), present & !slots);
    slots_in(others).fold(all, |positions, slot| positions ^ 1 << ones(present & !(u64::MAX << slot)))
}

pub(crate) enum Piece<'store> {
    /// It is not empty.
    Run(Run<'store>),
    One(AnyHandle, Items),
}

/// The objects of one type that are not leased. None comes twice.
pub(crate) struct Scan<'store> {
    lens: Lens<'store>,
    kind: Option<Kind>,
    /// The row in hand, and those of its slots that are yet to come, if they are live.
    id: RowId,
    pending: u64,
    scout: Scout,
}

impl<'store> Scan<'store> {
    #[inline(always)]
    pub(crate) fn next_piece(&mut self) -> Option<Piece<'store>> {
        loop {
            let id = self.id;
            let (row, pool) = self.lens.row(id)?;
            let slots = row.live() & self.pending;
            if pool.has_strays() && slots != 0 {
                cold();
                self.pending = slots & (slots - 1);
                let (slot, kind) = (id.slot(slots.trailing_zeros()), self.kind);
                match self.lens.consult(|store| store.scan_slot(slot, kind)) {
                    Some((handle, items)) => return Some(Piece::One(handle, items)),
                    None => continue,
                }
            }
            (self.id, self.pending) = (pool.header().next, u64::MAX);
            self.scout.advance(&self.lens);
            if slots != 0 {
                let present = pool.present();
                let (adjacent, scattered) = match slots == present {
                    true => (ones(slots), 0),
                    false => (0, positions(slots, present)),
                };
                let first = pool.cell(present.trailing_zeros())?;
                return Some(Piece::Run(Run { first, adjacent, scattered, row: id, slots }));
            }
        }
    }
}

/// Runs through a type's rows ahead of a pass, and asks for their pools.
#[derive(Clone, Copy)]
struct Scout {
    id: RowId,
    lead: u8,
}

impl Scout {
    /// Goes one row further, or two until it is far enough ahead.
    #[inline(always)]
    fn advance(&mut self, lens: &Lens<'_>) {
        self.step(lens);
        if self.lead < ROWS_AHEAD {
            self.lead += 1;
            self.step(lens);
        }
    }

    #[inline(always)]
    fn step(&mut self, lens: &Lens<'_>) {
        if let Some((row, pool)) = lens.row(self.id) {
            (0..LINES_AHEAD).for_each(|line| prefetch(pool.slots().as_ptr().wrapping_add(64 * line)));
            self.id = pool.header().next;
        }
    }
}

impl Store {
    #[inline]
    pub(crate) fn scan(&self, info: &TypeInfo) -> Scan<'_> {
        let kind = self.types.find(info.id);
        let id = kind.map_or(RowId::NONE, |kind| self.types.get(kind).roster().first);
        Scan { lens: self.lens(), kind, id, pending: u64::MAX, scout: Scout { id, lead: 0 } }
    }

    /// The object of this type that a live slot holds or stands for, unless it is leased.
    #[inline(never)]
    pub(super) fn scan_slot(&self, slot: SlotId, kind: Option<Kind>) -> Option<(AnyHandle, Items)> {
        let found = self.at(slot).or_else(|| self.at(self.lodger_of(slot)?.slot()))?;
        (Some(found.kind()) == kind && !found.is_lent()).then_some((found.handle(), found.site.items))
    }

    /// The handle that a slot holds, if it is a proxy.
    pub(super) fn lodger_of(&self, slot: SlotId) -> Option<AnyHandle> {
        let cell = self.pool(self.table.row(slot.row())?).cell(slot.in_row())?;
        // SAFETY: LIVE.
        (cell.word().state() == State::Proxy).then(|| unsafe { cell.slot().cast().read() })
    }
}
