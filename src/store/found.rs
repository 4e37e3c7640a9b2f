//! A live object that has been looked up, whatever its type and wherever it is.
//!
//! The look-ups are always inlined. A [`Site`] that is returned through memory is written field by field and
//! read in wider pieces, which stalls for longer than the look-up takes.

use core::ops::{Deref, Range};
use core::ptr::NonNull;

use super::Store;
use super::access::Reached;
use super::blocks::Role;
use crate::counts::{LoanId, OpenCount};
use crate::error::Error;
use crate::memory::poison;
use crate::pools::{Body, Cell, Label, Lodging, Plan, State, Word};
use crate::reference::{AnyHandle, AnyLink, Place, RowId, SlotId, slots_in};
use crate::reflect::{Visitor, VisitorMut};
use crate::region::Block;
use crate::table::Row;
use crate::types::{Items, Kind, TypeInfo};

/// An object's body.
#[derive(Clone, Copy)]
pub(super) struct Away {
    pub(super) block: Block,
    pub(super) body: Body,
    pub(super) label: NonNull<Label>,
}

impl Away {
    /// A body, and the generation on its label.
    ///
    /// # Safety
    /// `cell` is of `row`, and its word names `block` of the arena at `base`.
    #[inline(always)]
    pub(super) unsafe fn labelled(base: NonNull<u8>, row: &Row, cell: Cell<'_>, block: Block) -> (Self, u32) {
        // SAFETY: LIVE: the block is a body, whose label is in the slot of a large row and otherwise its own.
        unsafe {
            let payload = base.add(block.offset());
            let label = if row.pool().format().is_large() { cell.slot() } else { payload }.cast::<Label>();
            let Label { generation, shape } = label.read();
            (Self { block, body: Body::new(payload, shape), label }, generation)
        }
    }
}

/// Where an object is. Good until it or its pool moves, or it changes length or dies.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub(super) handle: AnyHandle,
    pub(super) kind: Kind,
    pub(super) info: &'static TypeInfo,
    pub(super) items: Items,
    pub(super) cell: Cell<'static>,
    pub(super) away: Option<Away>,
    /// From the start of a lease until the store has seen its end.
    pub(super) loan: Option<LoanId>,
}

impl Site {
    #[inline]
    pub(super) fn slot(&self) -> SlotId {
        self.handle.slot()
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.items.len * self.info.item_bytes
    }

    #[inline]
    pub(super) fn place(&self) -> Reached {
        self.away.map_or(Reached::Home(self.cell), Reached::Away)
    }
}

/// Proof that an object is live, for as long as the store is borrowed. `S` is `&Store` or `&mut Store`.
#[derive(Clone, Copy)]
pub(crate) struct Found<S> {
    pub(super) store: S,
    pub(super) site: Site,
}

impl Store {
    /// The object that `handle` names, if it is of the `expected` type. It may be leased.
    #[inline(always)]
    pub(crate) fn alive(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Option<Found<&Self>> {
        let found = self.at(handle.slot())?;
        let is_expected = expected.is_none_or(|info| info.admits(found.site.info));
        if found.handle() == handle && is_expected && !found.is_condemned() { Some(found) } else { None }
    }

    /// As [`Self::alive`], but says why not.
    #[inline(always)]
    pub(crate) fn find(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Result<Found<&Self>, Error> {
        match self.alive(handle, expected) {
            Some(found) => Ok(found),
            None => Err(self.why_missing(handle, expected)),
        }
    }

    /// As [`Self::find`], for an object that the heap may change: one that is not leased.
    #[inline(always)]
    pub(crate) fn reach_mut(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
    ) -> Result<Found<&mut Self>, Error> {
        let site = self.find(handle, expected)?.site;
        match (Found { store: self, site }).settle() {
            Ok(found) => Ok(found),
            Err(_) => Err(Error::Leased),
        }
    }

    /// As [`Self::reach_mut`], for an object that the program may free: one that is not counted.
    #[inline(always)]
    pub(crate) fn reach_uncounted(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
    ) -> Result<Found<&mut Self>, Error> {
        let found = self.reach_mut(handle, expected)?;
        if found.count().is_some() { Err(Error::Counted) } else { Ok(found) }
    }

    /// The object in a slot, if there is one.
    #[inline(always)]
    pub(crate) fn at(&self, slot: SlotId) -> Option<Found<&Self>> {
        Some(Found { store: self, site: self.site(slot)? })
    }

    #[inline(always)]
    pub(crate) fn at_mut(&mut self, slot: SlotId) -> Option<Found<&mut Self>> {
        Some(Found { site: self.site(slot)?, store: self })
    }

    /// Every object, in the order of the handle table, even if it is condemned.
    pub(crate) fn objects(&self) -> impl Iterator<Item = Found<&Self>> {
        let slots_of =
            |id: RowId| slots_in(self.table.row(id).map_or(0, Row::live)).map(move |slot| id.slot(slot));
        self.rows().flat_map(slots_of).filter_map(|slot| self.at(slot))
    }

    /// Where the object in a slot is. It reads only the row, unless that has strays.
    #[inline]
    pub(crate) fn place_of(&self, slot: SlotId) -> Place {
        let first = self.table.row(slot.row()).and_then(|row| {
            let cell = self.pool(row).cell(slot.in_row())?;
            match row.pool().has_strays().then(|| cell.word().body()).flatten() {
                // SAFETY: LIVE.
                Some(block) => Some(unsafe { self.away(row, cell, block) }.body.items().first),
                None => Some(cell.slot()),
            }
        });
        first.map_or(Place::NONE, |first| Place::at(first.addr().get() - self.base.addr().get()))
    }

    #[inline(always)]
    pub(super) fn site(&self, slot: SlotId) -> Option<Site> {
        let row = self.table.row(slot.row())?;
        // SAFETY: a site is used only while it is good.
        let (kind, cell) = (row.kind()?, unsafe { self.pool(row).cell(slot.in_row())?.detach() });
        match cell.word().state() {
            State::Home { generation } => {
                let (handle, info) = (AnyHandle::new(slot, generation), self.types.get(kind).info());
                // SAFETY: LIVE.
                let items = unsafe { cell.items(info) };
                Some(Site { handle, kind, info, items, cell, away: None, loan: None })
            }
            State::Away(block) => {
                // SAFETY: LIVE.
                let (away, generation) = unsafe { self.labelled(row, cell, block) };
                let loan = (generation % 2 == 0).then_some(LoanId(generation));
                let handle =
                    AnyHandle::new(slot, loan.map_or(generation, |loan| self.counts.loan(loan).notes[0]));
                let kind = away.body.lodging().map_or(kind, |lodging| lodging.kind);
                let (info, items) = (self.types.get(kind).info(), away.body.items());
                Some(Site { handle, kind, info, items, cell, away: Some(away), loan })
            }
            State::Dead | State::Proxy | State::Hollow => None,
        }
    }

    /// # Safety
    /// `cell` is of `row`, and its word names `block`.
    #[inline(always)]
    pub(super) unsafe fn away(&self, row: &Row, cell: Cell<'_>, block: Block) -> Away {
        // SAFETY: the caller's promise.
        unsafe { self.labelled(row, cell, block) }.0
    }

    /// A body, and the generation on its label.
    ///
    /// # Safety
    /// As for [`Self::away`].
    #[inline(always)]
    pub(super) unsafe fn labelled(&self, row: &Row, cell: Cell<'_>, block: Block) -> (Away, u32) {
        // SAFETY: the caller's promise.
        unsafe { Away::labelled(self.base, row, cell, block) }
    }

    /// Makes `block` the body of a live slot. It leaves the items and the accounts alone.
    ///
    /// # Safety
    /// `block` is used, has the planned size and is the slot's alone. The plan is for the slot's row, and
    /// the caller puts `len` items in.
    #[inline]
    pub(super) unsafe fn house(
        &mut self,
        handle: AnyHandle,
        block: Block,
        plan: Plan,
        len: usize,
        lodging: Option<Lodging>,
    ) {
        let (slot, payload) = (handle.slot(), self.region.payload(block));
        let mut pool = self.pool_mut(slot.row());
        let cell = pool.shared().cell(slot.in_row()).expect("a live slot is present");
        let label = if pool.format().is_large() { cell.slot() } else { payload };
        pool.set_word(slot, Word::away(block));
        // SAFETY: the caller's promise.
        unsafe { self.label(handle, block, label, plan, len, lodging) }
    }

    /// The part of [`Self::house`] that follows the slot's word.
    ///
    /// # Safety
    /// As there, and `label` is where the slot's row has its labels.
    #[inline(always)]
    pub(super) unsafe fn label(
        &mut self,
        handle: AnyHandle,
        block: Block,
        label: NonNull<u8>,
        plan: Plan,
        len: usize,
        lodging: Option<Lodging>,
    ) {
        poison::occupy(label.as_ptr(), size_of::<Label>());
        // SAFETY: the caller's promise.
        unsafe {
            plan.write(self.region.payload(block), label.cast(), handle.generation(), len, lodging);
            self.region.set_tag(block, Role::Body(handle.slot()).tag());
        }
    }

    #[cold]
    fn why_missing(&self, handle: AnyHandle, expected: Option<&TypeInfo>) -> Error {
        match (self.alive(handle, None), expected) {
            (Some(found), Some(info)) => {
                Error::WrongType { expected: (info.name)(), found: (found.info().name)() }
            }
            _ if self.table.has_issued(handle) => Error::Stale,
            _ => Error::Foreign,
        }
    }
}

impl<S: Deref<Target = Store>> Found<S> {
    #[inline]
    pub(crate) fn handle(&self) -> AnyHandle {
        self.site.handle
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.site.kind
    }

    #[inline]
    pub(crate) fn info(&self) -> &'static TypeInfo {
        self.site.info
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.site.items.len
    }

    /// Its `size_of_val`.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.site.bytes()
    }

    /// How many items it holds before it has to grow.
    #[inline(always)]
    pub(crate) fn capacity(&self) -> usize {
        match self.site.away.filter(|away| self.info().is_array && !away.body.shape().is_guest()) {
            // SAFETY: LIVE.
            Some(away) => unsafe { self.store.capacity_of(away, self.info()) },
            None => self.site.cell.capacity(self.info()),
        }
    }

    /// The alignment that it keeps.
    #[inline(always)]
    pub(crate) fn align(&self) -> usize {
        self.site.away.map_or(self.info().align, |away| away.body.shape().align())
    }

    #[inline(always)]
    pub(crate) fn has_body(&self) -> bool {
        self.site.away.is_some()
    }

    #[inline(always)]
    pub(crate) fn group(&self) -> u16 {
        self.store.group_of(self.site.slot())
    }

    #[inline]
    pub(crate) fn is_managed(&self) -> bool {
        self.store.is_managed(self.site.slot())
    }

    /// Its count, if it is counted.
    #[inline]
    pub(crate) fn count(&self) -> Option<OpenCount<'_>> {
        self.store.count_of(self.site.slot())
    }

    /// Whether a lease of it is out right now.
    #[inline]
    pub(crate) fn is_lent(&self) -> bool {
        self.site.loan.is_some_and(|loan| self.store.counts.loan_count(loan).owners() > 0)
    }

    #[inline]
    pub(crate) fn holds(&self) -> crate::reflect::Holds {
        self.store.types.get(self.site.kind).holds()
    }

    /// Shows `visitor` the references in the object.
    pub(crate) fn visit(&self, visitor: &mut dyn Visitor) {
        if self.holds().references() {
            // SAFETY: LIVE and STILL. Such an object is never leased.
            unsafe { self.info().visit(self.site.items, visitor) }
        }
    }
}

impl Found<&mut Store> {
    /// Points the links in some of the object's items at where their objects are now. It stops early once
    /// `may_spend` says no to a number of links or items of a collection.
    pub(crate) fn fix_links(&mut self, items: Range<usize>, may_spend: &mut dyn FnMut(usize) -> bool) {
        struct Fixer<'a> {
            store: &'a Store,
            may_spend: &'a mut dyn FnMut(usize) -> bool,
            unpaid_links: usize,
        }

        impl VisitorMut for Fixer<'_> {
            fn link(&mut self, link: &mut AnyLink) {
                link.hint = self.store.place_of(link.handle().slot());
                self.unpaid_links += 1;
            }

            fn goes_on(&mut self, items: usize) -> bool {
                (self.may_spend)(items.max(core::mem::take(&mut self.unpaid_links)))
            }
        }

        if self.holds().links() {
            let mut fixer = Fixer { store: self.store, may_spend, unpaid_links: 0 };
            let (info, all) = (self.site.info, self.site.items);
            if let Some(part) = Some(all.part(items, info.item_bytes)).filter(|part| part.len > 0) {
                // SAFETY: LIVE, and the store is borrowed mutably. Finding a place reads no object's items.
                unsafe { info.visit_mut(part, &mut fixer) };
                fixer.goes_on(0);
            }
        }
    }

    /// Moves the object from its body into its slot.
    ///
    /// # Panics
    /// If it does not fit there.
    #[inline(always)]
    pub(super) fn go_home(self) -> Self {
        Self { site: self.store.bring_home(self.site.slot()), store: self.store }
    }
}

impl Store {
    /// It looks the object up again, so that its callers need not keep their site in memory.
    #[inline(never)]
    fn bring_home(&mut self, slot: SlotId) -> Site {
        let Found { store, site } = self.at_mut(slot).expect("the slot is live");
        let away = site.away.expect("the object has a body");
        let is_large = store.row(site.slot().row()).pool().format().is_large();
        assert!(
            !is_large
                && site.loan.is_none()
                && away.body.lodging().is_none()
                && site.bytes() <= site.cell.slot_bytes()
        );
        poison::occupy(site.cell.slot().as_ptr(), site.cell.slot_bytes());
        // SAFETY: the slot has room for the items, and holds them before the body is freed.
        unsafe {
            site.cell.slot().copy_from_nonoverlapping(site.items.first, site.bytes());
            store.set_word(site.slot(), Word::DEAD);
            site.cell.set_home(site.handle.generation(), site.items.len, site.info);
            store.free_body(away.block, away.body.shape());
        }
        Site { items: Items { first: site.cell.slot(), ..site.items }, away: None, ..site }
    }
}
