//! Goes through the objects of one type: its rows in the order in which they were opened, and each row's
//! slots from the lowest up.

use core::ptr::NonNull;

use super::{Lens, Store};
use crate::hint::{ones, prefetch};
use crate::pools::{Cell, Pool, State, View};
use crate::reference::{AnyHandle, RowId, SLOTS, SlotId, slots_in};
use crate::table::Row;
use crate::types::{Items, Kind, TypeInfo};

/// A type's pools lie anywhere, so the processor cannot guess the next. Each object fetches its counterpart in
/// the pool that is so many rows ahead.
const ROWS_AHEAD: u8 = 4;
/// Objects up to this size share so few cache lines that their pool is fetched in one go.
const TINY_BYTES: usize = 8;
const CACHE_LINE: usize = 64;

#[inline(always)]
fn is_tiny(info: &TypeInfo) -> bool {
    !info.is_array && info.item_bytes <= TINY_BYTES
}

/// Objects that are at home in one pool, side by side or with dead slots in between; or one object anywhere.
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
    /// From this pool's slots to those of the pool to fetch. It may wrap around.
    ahead: usize,
    /// The generation and the length of a single object, for which `first` has no word.
    single: Option<(u32, usize)>,
}

// SAFETY: a run only reads words, which STILL keeps as they are.
unsafe impl Send for Run<'_> {}
// SAFETY: as above.
unsafe impl Sync for Run<'_> {}

/// Each `unsafe fn` needs the `info` of the type that is being scanned.
impl<'store> Run<'store> {
    pub(crate) const EMPTY: Self = Self {
        first: Cell::DANGLING,
        adjacent: 0,
        scattered: 0,
        row: RowId::NONE,
        slots: 0,
        ahead: 0,
        single: None,
    };

    #[inline(always)]
    fn single(handle: AnyHandle, items: Items) -> Self {
        let (row, slots, single) =
            (handle.slot().row(), handle.slot().bit(), Some((handle.generation(), items.len)));
        Self { first: Cell::without_word(items.first), scattered: 1, row, slots, single, ..Self::EMPTY }
    }

    /// The row of the objects' handles.
    #[inline(always)]
    pub(super) fn row(&self) -> RowId {
        self.row
    }

    /// It calls `fold` from one place, so that a closure of any size is inlined. The optimiser then makes a
    /// loop for each sort of run if the closure is small.
    #[inline(always)]
    pub(crate) unsafe fn fold<B>(
        mut self,
        info: &TypeInfo,
        mut folded: B,
        fold: &mut impl FnMut(B, (AnyHandle, Items)) -> B,
    ) -> B {
        let is_adjacent = self.adjacent > 0;
        for _ in 0..if is_adjacent { self.adjacent } else { ones(self.scattered) } {
            // SAFETY: the caller's promise, and there are so many objects.
            let object =
                unsafe { if is_adjacent { self.next_adjacent(info) } else { self.next_scattered(info) } };
            folded = (*fold)(folded, object);
        }
        folded
    }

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

    /// The cell so many positions after the first, which must be that of one of the run's objects.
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
            if !is_tiny(info) {
                prefetch(cell.slot().as_ptr().wrapping_add(self.ahead));
            }
            let (generation, len) =
                self.single.unwrap_or_else(|| (cell.generation(info), cell.items(info).len));
            (AnyHandle::new(slot, generation), Items { first: cell.slot(), len })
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

/// The objects of one type that are not leased, or those in some of its rows. None comes twice.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'store> {
    /// By the promise of `new`, it may read the type's rows unless it is careful.
    lens: Lens<'store>,
    kind: Option<Kind>,
    progress: Progress,
}

#[derive(Clone, Copy)]
struct Progress {
    /// The row in hand, and those of its slots that are yet to come, if they are live.
    id: RowId,
    pending: u64,
    last: RowId,
    /// The last row whose pool has been asked for, and how many extra moves it has made.
    scout: RowId,
    lead: u8,
}

impl Progress {
    #[inline(always)]
    fn new([first, last]: [RowId; 2], pending: u64) -> Self {
        Self { id: first, pending, last, scout: first, lead: 0 }
    }
}

impl<'store> Scan<'store> {
    /// # Safety
    /// `rows` are the first and the last of `kind`, which nobody else writes for the lifetime.
    #[inline(always)]
    pub(super) unsafe fn new(lens: Lens<'store>, kind: Option<Kind>, rows: [RowId; 2]) -> Self {
        Self { lens, kind, progress: Progress::new(rows, u64::MAX) }
    }

    #[inline(always)]
    pub(crate) fn next_run(&mut self, info: &TypeInfo) -> Option<Run<'store>> {
        loop {
            let id = self.progress.id;
            let is_simple = self.lens.is_direct() && !self.row(id)?.1.has_strays();
            if !is_simple {
                // The slow path gets a copy, so that the scan can stay in registers.
                let mut copy = *self;
                let found = copy.next_in_row_slowly()?;
                self.progress = copy.progress;
                match found {
                    Some((handle, items)) => return Some(Run::single(handle, items)),
                    None => continue,
                }
            }
            let (row, pool) = self.row(id)?;
            let (slots, present) = (row.live() & self.progress.pending, pool.present());
            self.leave_row(pool);
            let upcoming = self.scout().unwrap_or(pool.slots());
            if is_tiny(info) {
                let offsets = (0..SLOTS * info.item_bytes).step_by(CACHE_LINE);
                offsets.for_each(|offset| prefetch(upcoming.as_ptr().wrapping_add(offset)));
            }
            if slots != 0 {
                let (adjacent, scattered) = match slots == present {
                    true => (ones(slots), 0),
                    false => (0, positions(slots, present)),
                };
                let ahead = upcoming.addr().get().wrapping_sub(pool.slots().addr().get());
                let first = pool.cell(present.trailing_zeros())?;
                return Some(Run { first, adjacent, scattered, row: id, slots, ahead, single: None });
            }
        }
    }

    /// Divides a scan that has not begun into an earlier and a later half, if it has two rows or two objects.
    #[cfg(feature = "rayon")]
    pub(crate) fn halve(self) -> (Self, Option<Self>) {
        let halves = match self.lens.is_careful() {
            true => self.lens.consult(|store| self.through(store).halves()),
            false => self.halves(),
        };
        match halves.map(|halves| halves.map(|progress| Self { progress, ..self })) {
            Some([earlier, later]) => (earlier, Some(later)),
            None => (self, None),
        }
    }

    #[cfg(feature = "rayon")]
    fn halves(&self) -> Option<[Progress; 2]> {
        let Progress { id: first, pending, last, .. } = self.progress;
        if first == last {
            let slots = self.row(first)?.0.live() & pending;
            let later = u64::MAX << slots_in(slots).nth(ones(slots).div_ceil(2))?;
            return Some([slots & !later, slots & later].map(|slots| Progress::new([first; 2], slots)));
        }
        // The two walks towards the middle wait for memory side by side.
        let (mut low, mut high) = (first, last);
        loop {
            let (after_low, before_high) =
                (self.row(low)?.1.header().order.later, self.row(high)?.1.header().order.earlier);
            if after_low == high || after_low == before_high {
                return Some([[first, low], [after_low, last]].map(|rows| Progress::new(rows, u64::MAX)));
            }
            (low, high) = (after_low, before_high);
        }
    }

    /// The same scan, for the holder of the lock.
    fn through<'locked>(&self, store: &'locked Store) -> Scan<'locked> {
        Scan { lens: Lens::of(store), kind: self.kind, progress: self.progress }
    }

    /// One of the type's rows. The lens must not be careful.
    #[inline(always)]
    fn row(&self, id: RowId) -> Option<(&'store Row, View<&'store Pool>)> {
        debug_assert!(!self.lens.is_careful());
        // SAFETY: TURNS, and the promise of `new`.
        unsafe { self.lens.row(id) }
    }

    #[inline(always)]
    fn leave_row(&mut self, pool: View<&Pool>) {
        let is_last = self.progress.id == self.progress.last;
        self.progress.id = if is_last { RowId::NONE } else { pool.header().order.later };
        self.progress.pending = u64::MAX;
    }

    /// Moves the scout a row on, or two until it is far enough ahead, and returns the slots of its pool.
    #[inline(always)]
    fn scout(&mut self) -> Option<NonNull<u8>> {
        if self.progress.lead + 1 < ROWS_AHEAD {
            self.progress.lead += 1;
            self.move_scout()?;
        }
        self.move_scout()
    }

    /// It reads a header that its last move has asked for, so it seldom waits.
    #[inline(always)]
    fn move_scout(&mut self) -> Option<NonNull<u8>> {
        self.progress.scout = self.row(self.progress.scout)?.1.header().order.later;
        let (_, pool) = self.row(self.progress.scout)?;
        prefetch(core::ptr::from_ref(&pool.header().order.later).cast());
        Some(pool.slots())
    }

    /// Passes one slot, or the end of a row, and gives any object there. The outer `None` ends the scan.
    #[inline(never)]
    fn next_in_row_slowly(&mut self) -> Option<Option<(AnyHandle, Items)>> {
        if self.lens.is_careful() {
            let (found, progress) = self.lens.consult(|store| {
                let mut scan = self.through(store);
                (scan.next_in_row_slowly(), scan.progress)
            });
            self.progress = progress;
            return found;
        }
        let (row, pool) = self.row(self.progress.id)?;
        let Some(in_row) = slots_in(row.live() & self.progress.pending).next() else {
            self.leave_row(pool);
            self.scout();
            return Some(None);
        };
        self.progress.pending &= !(1 << in_row);
        let slot = self.progress.id.slot(in_row);
        // SAFETY: the cell is of the row.
        Some(match unsafe { self.lens.plain_body(row, pool.cell(in_row)?) } {
            Some((generation, items)) if self.lens.is_direct() => {
                Some((AnyHandle::new(slot, generation), items))
            }
            _ => self.lens.consult(|store| store.scan_slot(slot, self.kind)),
        })
    }
}

impl Store {
    #[inline]
    pub(crate) fn scan(&self, info: &TypeInfo) -> Scan<'_> {
        let kind = self.types.find(info.id);
        let roster = kind.map(|kind| self.types.get(kind).roster());
        // SAFETY: STILL.
        unsafe { Scan::new(Lens::of(self), kind, roster.map_or([RowId::NONE; 2], |it| [it.first, it.last])) }
    }

    /// The object of this type that a live slot holds or stands for, unless it is leased.
    #[inline(never)]
    pub(super) fn scan_slot(&self, slot: SlotId, kind: Option<Kind>) -> Option<(AnyHandle, Items)> {
        let found = self.at(slot).or_else(|| self.at(self.lodger_of(slot)?.slot()))?;
        (Some(found.kind()) == kind && !found.is_lent() && !found.is_condemned())
            .then_some((found.handle(), found.site.items))
    }

    /// The handle that a slot holds, if it is a proxy.
    pub(super) fn lodger_of(&self, slot: SlotId) -> Option<AnyHandle> {
        let cell = self.pool(self.table.row(slot.row())?).cell(slot.in_row())?;
        // SAFETY: LIVE.
        (cell.word().state() == State::Proxy).then(|| unsafe { cell.slot().cast().read() })
    }
}
