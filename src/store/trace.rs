//! Marks what objects refer to, a piece at a time, with no recursion and no allocation.
//!
//! A reference waits on a small stack, then in a short queue while its object is fetched. What the stack
//! cannot take is made grey, so a trace works on a full heap and on any shape of graph.

use core::ops::Range;

use super::Store;
use super::order::RowsOfType;
use crate::hint::{cold, prefetch};
use crate::pools::{Cell, State, View};
use crate::reference::{AnyHandle, RowId, slots_in};
use crate::reflect::{ReferenceKind, Visitor};
use crate::step::LOOKUP;
use crate::types::{Items, TypeInfo};

const STACK_ENTRIES: usize = 256;
/// How many objects are fetched at once.
const QUEUE_ENTRIES: usize = 8;
/// A longer array is scanned in pieces of this size.
const PIECE_BYTES: usize = 1024;
/// The price of passing a page that has no grey row.
const PAGE: usize = 4;

/// What a trace has in hand between two pieces. It names objects only by handle and slot, so they may move or
/// die meanwhile.
pub(crate) struct Frontier {
    stack: [Option<AnyHandle>; STACK_ENTRIES],
    depth: usize,
    /// A long array, and how many of its items have been scanned.
    array: Option<(AnyHandle, usize)>,
    /// Slots that were grey.
    row: (RowId, u64),
    /// The rows that this lap of the grey ones has yet to pass.
    lap: Range<u32>,
}

impl Frontier {
    pub(crate) const EMPTY: Self =
        Self { stack: [None; STACK_ENTRIES], depth: 0, array: None, row: (RowId::NONE, 0), lap: 0..0 };
}

/// The price of some tracing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    /// That of the objects, which for the whole heap is at most [`Store::price_of_tracing`].
    pub(crate) objects: usize,
    /// That of the references, of which an object can hold any number outside the heap.
    pub(crate) references: usize,
}

pub(crate) struct Tracer<'a> {
    store: &'a mut Store,
    frontier: &'a mut Frontier,
    effort: Effort,
}

/// An unmarked slot whose word and object are on their way.
#[derive(Clone, Copy)]
struct Sighting {
    handle: AnyHandle,
    cell: Cell<'static>,
    info: &'static TypeInfo,
    has_references: bool,
}

impl Store {
    pub(crate) fn price_of_tracing(&self) -> usize {
        self.live_objects().saturating_mul(LOOKUP).saturating_add(self.live_bytes())
    }
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(store: &'a mut Store, frontier: &'a mut Frontier) -> Self {
        store.marks.forget_writes();
        Self { store, frontier, effort: Effort::default() }
    }

    /// The trace keeps nothing that a change to the store could outdate.
    pub(crate) fn store(&mut self) -> &mut Store {
        self.store
    }

    pub(crate) fn is_finished(&self) -> bool {
        let Frontier { depth, array, row, lap, .. } = &*self.frontier;
        *depth == 0 && array.is_none() && row.1 == 0 && lap.is_empty() && !self.store.table.has_grey()
    }

    /// Traces until it is finished or has spent about `most`.
    pub(crate) fn trace(&mut self, most: usize) -> Effort {
        self.effort = Effort::default();
        while self.spent() < most && !self.is_finished() {
            if self.frontier.depth > 0 {
                self.follow_stack(most);
            } else if let Some((array, scanned)) = self.frontier.array.take() {
                self.scan_piece(array, scanned);
            } else if self.frontier.row.1 != 0 {
                self.scan_grey(most);
            } else {
                self.frontier.row = self.store.take_grey(&mut self.frontier.lap);
                self.effort.objects += PAGE;
            }
        }
        self.effort
    }

    /// Takes up the references in a value outside the heap, whose locks other threads may hold for a moment.
    pub(crate) fn add_roots(&mut self, visit: &mut dyn FnMut(&mut dyn Visitor)) {
        visit(&mut Unmarked { tracer: self, waits_for_locks: true });
    }

    /// Takes up the references in the marked objects that can change without the barrier.
    pub(crate) fn add_shared_changes(&mut self) {
        for kind in self.store.types.kinds() {
            let record = self.store.types.get(kind);
            if !record.holds().changes_while_shared() {
                continue;
            }
            let mut rows = RowsOfType::of(record.roster());
            while let Some((id, row)) = rows.next(self.store) {
                for slot in slots_in(if row.pool().has_strays() { row.live() } else { row.marked() }) {
                    let slot = self.store.lodger_of(id.slot(slot)).map_or(id.slot(slot), AnyHandle::slot);
                    let found = self.store.at(slot).filter(|found| found.kind() == kind);
                    if let Some(site) = found.map(|found| found.site).filter(|_| self.store.is_marked(slot)) {
                        // SAFETY: as for `scan`.
                        unsafe {
                            site.info
                                .visit(site.items, &mut Unmarked { tracer: self, waits_for_locks: false })
                        };
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn spent(&self) -> usize {
        self.effort.objects + self.effort.references
    }

    fn follow_stack(&mut self, most: usize) {
        let (mut queue, mut first, mut end) = ([None; QUEUE_ENTRIES], 0, 0);
        loop {
            while end - first < QUEUE_ENTRIES && self.frontier.depth > 0 && self.spent() < most {
                self.frontier.depth -= 1;
                self.effort.references += LOOKUP;
                let handle = self.frontier.stack[self.frontier.depth % STACK_ENTRIES];
                if let Some(sighting) = handle.and_then(|handle| self.sight(handle)) {
                    queue[end % QUEUE_ENTRIES] = Some(sighting);
                    end += 1;
                }
            }
            let Some(sighting) = queue[first % QUEUE_ENTRIES].filter(|_| first < end) else { return };
            first += 1;
            self.mark(sighting, most);
        }
    }

    #[inline(always)]
    fn sight(&self, handle: AnyHandle) -> Option<Sighting> {
        let (store, slot) = (&*self.store, handle.slot());
        let row = store.table.row(slot.row()).filter(|row| row.live() & !row.marked() & slot.bit() != 0)?;
        let record = store.types.get(row.kind()?);
        // SAFETY: no pool moves before the queue is empty.
        let cell = unsafe { store.pool(row).cell_with_any(slot.in_row(), store.types.popcount())?.detach() };
        let has_references = record.holds().references();
        cell.prefetch_word();
        if has_references {
            prefetch(cell.slot().as_ptr());
        }
        Some(Sighting { handle, cell, info: record.info(), has_references })
    }

    /// Marks a sighted object, and goes on without the queue for as long as references stay in its pool.
    #[inline(always)]
    fn mark(&mut self, Sighting { mut handle, mut cell, info, has_references }: Sighting, most: usize) {
        let (id, popcount) = (handle.slot().row(), self.store.types.popcount());
        let Some(row) = self.store.table.row(id) else { return };
        let (pool, mut marked) = (*row.pool(), row.marked());
        // SAFETY: the pool is of this arena, and a trace moves nothing.
        let pool = unsafe { View::new(&pool, self.store.base) };
        loop {
            match cell.word().state() {
                _ if marked & handle.slot().bit() != 0 => {}
                State::Home { generation } if handle.stands_for(generation) => {
                    marked |= handle.slot().bit();
                    self.effort.objects += LOOKUP;
                    if has_references {
                        // SAFETY: LIVE.
                        unsafe { self.scan(info, cell.items(info)) };
                    }
                }
                State::Home { .. } => {}
                _ => self.mark_stray(handle),
            }
            let depth = self.frontier.depth.wrapping_sub(1);
            let next = self.frontier.stack.get(depth).copied().flatten();
            let Some(next) = next.filter(|next| next.slot().row() == id && self.spent() < most) else {
                break;
            };
            (self.frontier.depth, handle) = (depth, next);
            let Some(found) = pool.cell_with_any(handle.slot().in_row(), popcount) else { break };
            // SAFETY: as above.
            cell = unsafe { found.detach() };
        }
        self.store.mark(id, marked);
    }

    #[inline(never)]
    fn mark_stray(&mut self, handle: AnyHandle) {
        let slot = handle.slot();
        let Some(found) = self.store.target(handle).filter(|_| !self.store.is_marked(slot)) else { return };
        let (site, has_references) = (found.site, found.holds().references());
        self.effort.objects += LOOKUP;
        if has_references && site.bytes() > PIECE_BYTES {
            return self.store.shade(slot.row(), slot.bit());
        }
        self.store.mark(slot.row(), slot.bit());
        if has_references {
            // SAFETY: LIVE.
            unsafe { self.scan(site.info, site.items) };
        }
    }

    /// Scans grey objects of the row in hand, until they have given the stack enough to do.
    fn scan_grey(&mut self, most: usize) {
        while let (id, slots @ 1..) = self.frontier.row
            && self.frontier.depth < STACK_ENTRIES / 8
            && self.frontier.array.is_none()
            && self.spent() < most
        {
            self.frontier.row.1 = slots & (slots - 1);
            let slot = id.slot(slots.trailing_zeros());
            self.effort.objects += LOOKUP;
            let found = self.store.at(slot).filter(|found| found.holds().references());
            match found.map(|found| found.site) {
                Some(site) if site.away.is_some() && self.store.set_scanned(slot, true) => {}
                Some(site) if site.info.is_array && site.bytes() > PIECE_BYTES => {
                    self.frontier.array = Some((site.handle, 0));
                }
                // SAFETY: LIVE.
                Some(site) => unsafe { self.scan(site.info, site.items) },
                None => {}
            }
        }
    }

    fn scan_piece(&mut self, array: AnyHandle, scanned: usize) {
        let found =
            self.store.target(array).filter(|found| found.info().is_array && found.holds().references());
        let Some(site) = found.map(|found| found.site).filter(|site| scanned < site.items.len) else {
            return;
        };
        let end = scanned.saturating_add(PIECE_BYTES.div_ceil(site.info.item_bytes.max(1)));
        self.frontier.array = Some((array, end));
        // SAFETY: LIVE.
        unsafe { self.scan(site.info, site.items.part(scanned..end, site.info.item_bytes)) };
    }

    /// # Safety
    /// They are items of a live object that can hold references, and so is not leased.
    #[inline(always)]
    unsafe fn scan(&mut self, info: &TypeInfo, items: Items) {
        self.effort.objects += items.len * info.item_bytes;
        // SAFETY: the caller's promise, and STILL: a trace moves nothing.
        unsafe { info.visit(items, self) };
    }

    #[inline(never)]
    fn put_off(&mut self, target: AnyHandle) {
        let slot = target.slot();
        self.effort.references += LOOKUP;
        if !self.store.is_marked(slot) && self.store.target(target).is_some() {
            self.store.shade(slot.row(), slot.bit());
        }
    }
}

impl Visitor for Tracer<'_> {
    #[inline]
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        if kind == ReferenceKind::Weak {
            return;
        }
        let Some(entry) = self.frontier.stack.get_mut(self.frontier.depth) else {
            cold();
            return self.put_off(target);
        };
        *entry = Some(target);
        self.frontier.depth += 1;
    }
}

/// Passes on only what leaves work to do, so that a trace which was finished stays so if nothing is new.
struct Unmarked<'a, 'b> {
    tracer: &'a mut Tracer<'b>,
    waits_for_locks: bool,
}

impl Visitor for Unmarked<'_, '_> {
    fn reference(&mut self, kind: ReferenceKind, target: AnyHandle) {
        if !self.tracer.store.is_marked(target.slot()) && self.tracer.store.target(target).is_some() {
            self.tracer.reference(kind, target);
        }
    }

    fn waits_for_locks(&self) -> bool {
        self.waits_for_locks
    }
}
