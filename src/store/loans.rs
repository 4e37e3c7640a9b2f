//! Lends objects out. A leased object is in a body, so that no pool is ever pinned.
//!
//! A loan is in one of three states. *Bound*: the body's label names it, and its first note is the object's
//! generation. *Doomed*: the slot is free, and the notes are the group, type and shape of the remains. *Settled*: the
//! store has seen the lease's end, and only waits for its count.

use super::blocks::Role;
use super::counted::{COUNT_BYTES, Reclaimed, Remains};
use super::found::Site;
use super::{Found, Room, Store};
use crate::counts::Loan;
use crate::error::Error;
use crate::pools::{Body, Plan, Reason, Shape};
use crate::reference::{AnyHandle, Lease, SlotId};
use crate::region::Block;
use crate::types::{Kind, Storable, TypeInfo};

impl Store {
    pub(crate) fn lease<T: Storable + ?Sized>(
        &mut self,
        handle: AnyHandle,
        room: &mut dyn Room,
    ) -> Result<Lease<T>, Error> {
        let info = TypeInfo::of::<T>();
        // Otherwise a program that never reclaims would keep a record of every lease that it ever took.
        while self.close_a_loan().is_some() {}
        self.with_room(COUNT_BYTES, room, |store| {
            let found = store.reach_mut(handle, Some(info))?;
            if found.holds().references() {
                return Err(Error::HoldsReferences { type_name: (info.name)() }.into());
            }
            if found.count().is_some_and(|count| count.owners() == 0) && !found.is_managed() {
                return Err(Error::Stale.into());
            }
            let plan = (!found.has_body()).then(|| found.plan_visit());
            if store.counts.lacks_room_for_loan() {
                store.hold_rack()?;
            }
            if let Some(plan) = plan {
                store.hold_body(plan)?;
                let block = store.held_body.take().expect("a body is held");
                store.totals.packed_bytes -= plan.block_bytes();
                // SAFETY: the block is new, and has the planned size.
                unsafe { store.reach_mut(handle, None)?.visit_body(block, plan) };
            }
            store.journal.note_write(handle.slot());
            store.close_arrays();
            let site = store.find(handle, None)?.site;
            let away = site.away.expect("the object has a body");
            let loan = Loan { block: Some(away.block), notes: [handle.generation(), 0] };
            let (loan, count) = store.counts.begin_loan(loan, store.held_rack.take());
            // SAFETY: the label keeps the heap from the object from now on (LENT), and LIVE puts a `T` there.
            unsafe {
                (*away.label.as_ptr()).generation = loan.0;
                Ok(Lease::new(site.items.typed(), handle, count))
            }
        })
    }

    /// Closes one loan whose lease has ended. If its object was freed meanwhile, that is dying from now on,
    /// so no loan closes while anything else is.
    pub(super) fn close_a_loan(&mut self) -> Option<Reclaimed> {
        if self.dying.is_some() {
            return None;
        }
        let loan @ Loan { block, notes } = self.counts.close_returned()?;
        self.update_region_limit();
        let Some(block) = block else { return Some(Reclaimed::default()) };
        // SAFETY: TAGGED: a loan's block is used until the loan is settled.
        if let Some(Role::Body(slot)) = unsafe { self.role(block) } {
            let row = self.row(slot.row());
            let cell = self.pool(row).cell(slot.in_row()).expect("a live slot is present");
            // SAFETY: the slot's word names the block, and the lease has ended.
            unsafe { (*self.away(row, cell, block).label.as_ptr()).generation = notes[0] };
            self.at_mut(slot).expect("the slot is live").end_visit();
            return Some(Reclaimed::default());
        }
        self.dying = self.doomed(loan);
        self.doomed_loans -= 1;
        Some(Reclaimed { objects: 1, dropped_item_bytes: 0 })
    }

    /// Ends the loan of the object in a slot, unless its lease is still out, and returns where it is then.
    #[cold]
    fn settle_loan(&mut self, slot: SlotId) -> Option<Site> {
        let mut found = self.at_mut(slot).filter(|found| !found.is_lent())?;
        let (loan, away) = found.site.loan.take().zip(found.site.away)?;
        found.store.counts.set_loan(loan, Loan { block: None, notes: [0; 2] });
        // SAFETY: LIVE, and the lease has ended.
        unsafe { (*away.label.as_ptr()).generation = found.site.handle.generation() };
        Some(found.end_visit().site)
    }

    /// The remains of a loan that is doomed. It must be one of this store's, as it is now.
    pub(super) fn doomed(&self, Loan { block, notes }: Loan) -> Option<Remains> {
        // SAFETY: TAGGED: a loan's block is used until the loan is settled.
        let block = block.filter(|&block| unsafe { self.role(block) } == Some(Role::Remains))?;
        let (kind, group, shape) =
            (Kind::numbered(notes[0] as u16)?, (notes[0] >> 16) as u16, Shape(notes[1]));
        // SAFETY: the block is the object's body, and does not move.
        let items = unsafe { Body::new(self.region.payload(block), shape) }.items();
        Some(Remains { block, shape, items, kind, group, is_lent: false, dropped: 0 })
    }
}

impl Found<&mut Store> {
    /// Clears up after the object's lease, if it had one. The error is an object whose lease is still out.
    #[inline(always)]
    pub(super) fn settle(self) -> Result<Self, Self> {
        if self.site.loan.is_none() {
            return Ok(self);
        }
        match self.store.settle_loan(self.site.slot()) {
            Some(site) => Ok(Self { store: self.store, site }),
            None => Err(self),
        }
    }

    /// Makes a leased object stale now. Its body waits for the lease.
    #[cold]
    pub(super) fn doom(self) {
        let Self { store, site } = self;
        let loan = site.loan.expect("the object is leased");
        let remains = Found { store: &mut *store, site }.into_remains().expect("a leased object has a body");
        store.counts.set_loan(
            loan,
            Loan {
                block: Some(remains.block),
                notes: [u32::from(remains.group) << 16 | u32::from(remains.kind.number()), remains.shape.0],
            },
        );
        store.doomed_loans += 1;
        store.report_freed(site.slot());
    }

    /// Brings the object home if it is a guest.
    #[inline(always)]
    pub(super) fn end_visit(self) -> Self {
        if self.site.away.is_some_and(|away| away.body.shape().is_guest()) { self.go_home() } else { self }
    }

    /// The body that an object at home needs as a guest. It has the capacity of the slot.
    #[inline(always)]
    pub(super) fn plan_visit(&self) -> Plan {
        let info = self.info();
        Plan::new(info, self.site.cell.capacity(info) * info.item_bytes, info.align, false, Reason::Visit)
    }

    /// Moves an object that is at home into `block`, as a guest.
    ///
    /// # Safety
    /// `plan` is from [`Self::plan_visit`], and `block` is a new one of its size.
    #[inline(always)]
    pub(super) unsafe fn visit_body(self, block: Block, plan: Plan) {
        let Self { store, site } = self;
        store.totals.guest_bytes += plan.block_bytes();
        // SAFETY: the caller's promise.
        unsafe {
            plan.first_in(store.region.payload(block))
                .copy_from_nonoverlapping(site.items.first, site.bytes());
            store.house(site.handle, block, plan, site.items.len, None);
        }
    }
}
