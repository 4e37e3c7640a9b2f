//! Finds a slot, and a body if it needs one, for a new object.

use core::mem::ManuallyDrop;
use core::ops::Range;
use core::ptr::NonNull;

use super::blocks::Role;
use super::groups::charge;
use super::room::Shortage;
use super::{MAX_ALIGN, Room, Store};
use crate::counts::RackId;
use crate::error::Error;
use crate::hint::prefetch;
use crate::memory::poison;
use crate::pools::{Cell, Format, Plan, Reason, View, Word};
use crate::reference::{AnyHandle, Count};
use crate::types::{Storable, TypeInfo};

/// How far ahead of a new object the next ones are fetched.
const PREFETCH_BYTES: usize = 1024;
/// From this size on, what a body costs is its bytes and not its claim.
const USUAL_BYTES: usize = 32 << 10;
/// Nor is a body of this part of the budget usual. A [`Room`] prepares for large requests, so it must see them.
const UNUSUAL_PART: usize = 32;

/// Room for `len` items of a type.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) info: &'static TypeInfo,
    pub(crate) len: usize,
    /// At least the type's own.
    pub(crate) align: usize,
    /// Whether the object starts counted.
    pub(crate) is_counted: bool,
}

impl Request {
    #[inline(always)]
    pub(crate) fn new<T: Storable + ?Sized>(len: usize) -> Self {
        Self { info: TypeInfo::of::<T>(), len, align: align_of::<T::Item>(), is_counted: false }
    }

    /// The size of the items, if the request is one that some heap could serve.
    #[inline]
    pub(super) fn bytes(&self) -> Result<usize, Error> {
        if !(self.info.align..=MAX_ALIGN).contains(&self.align) || !self.align.is_power_of_two() {
            return Err(Error::Alignment { align: self.align });
        }
        let bytes = self.len.checked_mul(self.info.item_bytes).filter(|&bytes| bytes <= isize::MAX as usize);
        bytes.ok_or(Error::SizeOverflow { len: self.len, item_bytes: self.info.item_bytes })
    }

    /// `None` if the object needs a body. A slot cannot remember an alignment other than its type's.
    #[inline(always)]
    fn format(&self) -> Option<Format> {
        if self.align == self.info.align { Format::of(self.info, self.len) } else { None }
    }
}

#[derive(Clone, Copy)]
struct Claim {
    handle: AnyHandle,
    first: NonNull<u8>,
    count: Option<Count>,
}

/// A new object whose items are not written yet. Unless it is filled, it is freed again and its handle goes
/// stale.
pub(crate) struct Vacancy<'store> {
    store: &'store mut Store,
    claim: Claim,
}

impl Vacancy<'_> {
    #[inline(always)]
    pub(crate) fn handle(&self) -> AnyHandle {
        self.claim.handle
    }

    #[inline(always)]
    pub(crate) fn first_item<Item>(&self) -> NonNull<Item> {
        self.claim.first.cast()
    }

    /// The store, to read other objects from.
    ///
    /// # Safety
    /// This object is not reached through it.
    #[inline]
    pub(crate) unsafe fn store(&self) -> &Store {
        self.store
    }

    /// The count of an object that was requested as counted. Its one owner is the caller.
    ///
    /// # Safety
    /// It is called once.
    #[inline(always)]
    pub(crate) unsafe fn count(&self) -> Count {
        self.claim.count.expect("the object is counted")
    }

    /// # Safety
    /// All the items that were asked for are written.
    #[inline(always)]
    pub(crate) unsafe fn filled(self) -> AnyHandle {
        ManuallyDrop::new(self).claim.handle
    }
}

impl Drop for Vacancy<'_> {
    #[cold]
    fn drop(&mut self) {
        self.store.at_mut(self.claim.handle.slot()).expect("the slot is live").forget();
    }
}

impl Store {
    /// # Safety
    /// The vacancy is filled or dropped, and not forgotten. A sized type is requested with a length of one.
    #[inline(always)]
    pub(crate) unsafe fn claim(
        &mut self,
        request: Request,
        room: &mut dyn Room,
    ) -> Result<Vacancy<'_>, Error> {
        let claim = match self.claim_quickly(request) {
            Some(claim) => claim,
            None => self.claim_slowly(request.info, request.len, request.align, request.is_counted, room)?,
        };
        Ok(Vacancy { store: self, claim })
    }

    /// As [`Self::claim`], with items that are all zeros. Pages that the heap has never used are not touched.
    ///
    /// # Safety
    /// As for [`Self::claim`].
    #[inline]
    pub(crate) unsafe fn claim_zeroed(
        &mut self,
        request: Request,
        room: &mut dyn Room,
    ) -> Result<Vacancy<'_>, Error> {
        /// Notices whether room was made, which may have written to pages that were untouched before.
        struct Watched<'room>(&'room mut dyn Room, Range<usize>);

        impl Room for Watched<'_> {
            fn admit(&mut self, store: &mut Store, requested: usize) -> Result<(), Error> {
                self.0.admit(store, requested).map(|()| self.1 = store.arena.untouched())
            }

            fn make(&mut self, store: &mut Store, plea: &mut super::Plea) -> Result<(), Error> {
                self.1 = 0..0;
                self.0.make(store, plea)
            }
        }

        let (base, mut watched) = (self.base, Watched(room, 0..0));
        // SAFETY: the caller's promise.
        let vacancy = unsafe { self.claim(request, &mut watched) }?;
        let (first, bytes) = (vacancy.claim.first, request.len * request.info.item_bytes);
        let start = first.addr().get() - base.addr().get();
        let [before, after] =
            [watched.1.start, watched.1.end].map(|edge| edge.saturating_sub(start).min(bytes));
        // SAFETY: both ranges lie within the items.
        unsafe {
            first.write_bytes(0, before);
            if after < bytes {
                first.add(after).write_bytes(0, bytes - after);
            }
        }
        Ok(vacancy)
    }

    /// Claims a home in a slot that is present, if there is one. The [`Room`] is not asked.
    #[inline(always)]
    fn claim_quickly(&mut self, request: Request) -> Option<Claim> {
        let (handle, cell, rack) = self.take_slot_quickly(request, request.format()?)?;
        prefetch(cell.slot().as_ptr().wrapping_add(PREFETCH_BYTES));
        // SAFETY: the slot was dead, and its format has room for the items.
        unsafe { cell.set_home(handle.generation(), request.len, request.info) };
        let count = rack.map(|rack| self.counts.open(rack, handle.slot()));
        Some(self.finish_claim(handle, cell.slot(), count))
    }

    /// The same for an object that needs a body, if it is of a usual size and a free block is at hand.
    #[inline(always)]
    fn claim_body_quickly(&mut self, request: Request, bytes: usize) -> Option<Claim> {
        self.types.quick_ledger(request.info)?;
        // A cap may refuse the request, and even a block that goes back at once would count towards the peak.
        if !self.groups.is_current_and_uncapped(self.group()) {
            return None;
        }
        let plan = Plan::new(request.info, bytes, request.align, true, Reason::Size);
        let block = self.region.allocate(plan.block_bytes(), Role::Held.tag())?;
        // SAFETY: the block is new, and has the planned size. The slot was dead, and is of a large row.
        unsafe {
            let Some((handle, cell, _)) = self.take_slot_quickly(request, Format::LARGE) else {
                self.region.free(block);
                return None;
            };
            self.totals.packed_bytes += plan.block_bytes();
            self.totals.taken_bytes = self.totals.taken_bytes.wrapping_add(plan.block_bytes());
            let mut row = self.table.row_mut(handle.slot().row()).expect("the row is in use");
            row.pool_mut().set_word_of(cell, Word::away(block));
            self.label(handle, block, cell.slot(), plan, request.len, None);
            Some(Claim { handle, first: plan.first_in(self.region.payload(block)), count: None })
        }
    }

    /// Takes a slot that is present, in an open row whose objects are all in the current group, and counts
    /// the object. The caller sets the slot's word at once. A counted request also gets the row's rack.
    #[inline(always)]
    fn take_slot_quickly(
        &mut self,
        request: Request,
        format: Format,
    ) -> Option<(AnyHandle, Cell<'static>, Option<RackId>)> {
        let (ledger, popcount) = self.types.quick_ledger(request.info)?;
        // SAFETY: a type has a shelf for each of its formats, and only the table changes shelves.
        let (mut row, shelf) = unsafe {
            let shelf = ledger.shelves.get_unchecked_mut(format.shelf(request.info));
            (self.table.first_of(shelf)?, shelf)
        };
        if !self.groups.is_current_and_uncapped(row.group()) || row.pool().format().is_grouped() {
            return None;
        }
        // SAFETY: the pool is of this arena, and every row of the shelf has slots of this size. A row on a
        // shelf has a free slot, and those below the first are live, and so present.
        let (cell, rack) = unsafe {
            core::hint::assert_unchecked(row.live() != u64::MAX);
            let pool = View::new(row.pool(), self.base);
            let cell = pool.cell_after_all(row.first_free(), format.slot_bytes())?.detach();
            (cell, if request.is_counted { Some(pool.rack()?) } else { None })
        };
        // The row comes first, or the optimiser would read it again after the other stores.
        let (growth, handle) = (format.growth_after(popcount.of(row.live())), row.take_slot(shelf));
        self.totals.packed_bytes += growth;
        self.totals.add_objects(1, request.len * request.info.item_bytes);
        ledger.roster.objects += 1;
        poison::occupy(cell.slot().as_ptr(), format.slot_bytes());
        Some((handle, cell, rack))
    }

    /// The request comes in parts, so that the fast path need not keep it in memory.
    #[cold]
    #[inline(never)]
    fn claim_slowly(
        &mut self,
        info: &'static TypeInfo,
        len: usize,
        align: usize,
        is_counted: bool,
        room: &mut dyn Room,
    ) -> Result<Claim, Error> {
        let request = Request { info, len, align, is_counted };
        let bytes = request.bytes()?;
        let is_usual_body =
            request.format().is_none() && bytes < USUAL_BYTES.min(self.budget / UNUSUAL_PART) && !is_counted;
        if let Some(claim) = is_usual_body.then(|| self.claim_body_quickly(request, bytes)).flatten() {
            return Ok(claim);
        }
        room.admit(self, bytes)?;
        let claim = self.with_room(bytes, room, |store| store.try_claim(request, bytes))?;
        if self.is_observed() {
            // The observer may panic.
            let vacancy = Vacancy { store: self, claim };
            vacancy.store.report_allocated(claim.handle.slot(), bytes);
            core::mem::forget(vacancy);
        }
        Ok(claim)
    }

    #[inline]
    fn try_claim(&mut self, request: Request, bytes: usize) -> Result<Claim, Shortage> {
        let Request { info, len, align, is_counted } = request;
        let plan = request.format().is_none().then(|| Plan::new(info, bytes, align, true, Reason::Size));
        let format = request.format().unwrap_or(Format::LARGE);
        let charge = charge(format.slot_bytes(), plan.map_or(0, Plan::block_bytes));
        self.check_cap(self.group(), charge)?;
        let open_row = self.open_row_for(info, format);
        if is_counted && open_row.is_none_or(|(_, row)| !self.row(row).pool().has_rack()) {
            self.hold_rack()?;
        }
        // If neither can fail, a new row's bookkeeping goes below the body, where it does not hem that in.
        let is_body_last = match plan.filter(|_| open_row.is_none() && self.held_body.is_none()) {
            Some(plan) => self.prepare_top(plan.block_bytes().saturating_add(2 * self.reserve_bytes()))?,
            None => false,
        };
        plan.filter(|_| !is_body_last).map_or(Ok(()), |plan| self.hold_body(plan))?;
        let (kind, handle) = self.take_slot(info, format, Some(self.group()))?;
        assert!(plan.is_none_or(|plan| self.hold_body(plan).is_ok()), "there is room above the top");
        self.types.recall(kind);
        self.types.ledger(kind).roster.objects += 1;
        self.totals.add_objects(1, bytes);
        // SAFETY: the slot was dead. It, or the block that is held, has room for the items.
        let first = unsafe {
            match plan.zip(self.held_body.take()) {
                Some((plan, block)) => {
                    self.house(handle, block, plan, len, None);
                    plan.first_in(self.region.payload(block))
                }
                None => {
                    let slot = handle.slot();
                    let cell =
                        self.pool(self.row(slot.row())).cell(slot.in_row()).expect("a live slot is present");
                    poison::occupy(cell.slot().as_ptr(), cell.slot_bytes());
                    cell.set_home(handle.generation(), len, info);
                    cell.slot()
                }
            }
        };
        self.recharge(handle.slot(), 0, charge);
        self.note_birth(handle.slot());
        let count = is_counted.then(|| self.open_count(handle.slot()));
        Ok(self.finish_claim(handle, first, count))
    }

    /// An object that starts counted is not managed.
    #[inline(always)]
    fn finish_claim(&mut self, handle: AnyHandle, first: NonNull<u8>, count: Option<Count>) -> Claim {
        if count.is_some() && self.starts_managed {
            self.set_managed(handle.slot(), false);
        }
        Claim { handle, first, count }
    }
}
