//! The racks of counts, stacked down from the arena's end.
//!
//! Other threads reach counts without a lock, so racks never move (KEPT). A rack serves the counted objects
//! of one row, or up to sixteen leases, or is vacant. The stack shrinks only from its end.
//!
//! RACKED: the `len` racks below `shared` are ours, and their headers are initialised. A count is open
//! exactly if its bit in `open` is set. Vacant racks have none, and are on the `vacant` list.

mod loans;
mod queue;

use core::marker::PhantomData;
use core::ptr::NonNull;

pub(crate) use loans::{Loan, LoanId};
pub(crate) use queue::Released;

use crate::error::{Error, check, recount};
use crate::hint::ones;
use crate::memory::{Backing, poison};
use crate::reference::{AnyStrong, Count, Queue, Rack, RowId, SLOTS, Shared, SlotId};

/// In place of a rack's row.
const VACANT: RowId = RowId::NONE;
const UNASSIGNED: RowId = RowId::numbered(u32::MAX - 1);
const LOANS: RowId = RowId::numbered(u32::MAX - 2);

/// Where a vacant rack keeps its neighbours on the list.
const PREVIOUS: u32 = 0;
const NEXT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RackId(core::num::NonZeroU32);

impl RackId {
    #[inline]
    fn at(position: u32) -> Self {
        Self(core::num::NonZeroU32::MIN.saturating_add(position))
    }

    #[inline]
    fn position(self) -> u32 {
        self.0.get() - 1
    }
}

/// A rack that is set aside for a row. It goes back through [`Counts::assign`] or [`Counts::give_back`].
pub(crate) struct SpareRack(RackId);

pub(crate) struct Counts {
    shared: NonNull<Shared>,
    len: u32,
    peak_len: u32,
    vacant: Option<RackId>,
    /// The rack that new loans go to.
    lending: Option<RackId>,
    /// What is left of each queue that has been taken.
    taken: [Option<u32>; 2],
    open: usize,
    /// Wraps.
    loans_begun: usize,
}

/// A count that stays open while the counts are borrowed.
#[derive(Clone, Copy)]
pub(crate) struct OpenCount<'counts>(Count, PhantomData<&'counts Counts>);

impl OpenCount<'_> {
    #[inline]
    pub(crate) fn owners(self) -> usize {
        // SAFETY: HELD by the heap.
        unsafe { self.0.owners() }
    }

    /// The count, with one more owner, unless its last one is gone.
    #[inline]
    pub(crate) fn add_owner(self) -> Option<Count> {
        // SAFETY: HELD by the heap.
        unsafe { self.0.try_add_owner() }.then_some(self.0)
    }

    #[inline]
    pub(crate) fn is_held_by(self, owner: &AnyStrong) -> bool {
        owner.is_bound_to(self.0)
    }

    /// Returns false if the count is too large to hold a tally.
    pub(crate) fn tally_owner(self) -> bool {
        // SAFETY: HELD by the heap.
        unsafe { self.0.tally_owner() }
    }

    /// Whether there is an owner that has not been tallied since the last call.
    pub(crate) fn end_tally(self) -> bool {
        // SAFETY: HELD by the heap.
        unsafe { self.0.end_tally() }
    }
}

impl Counts {
    pub(crate) const RACK_BYTES: usize = size_of::<Rack>();
    /// What the counts take with no rack.
    pub(crate) const EMPTY_BYTES: usize = size_of::<Shared>().next_multiple_of(16);

    /// # Safety
    /// The [`Self::EMPTY_BYTES`] before `end`, a multiple of 16, are ours until [`Self::close`].
    pub(crate) unsafe fn new(end: NonNull<u8>) -> Self {
        // SAFETY: the caller's promise.
        let shared = unsafe { end.sub(Self::EMPTY_BYTES) }.cast();
        // SAFETY: as above.
        unsafe { shared.write(Shared::new()) };
        Self {
            shared,
            len: 0,
            peak_len: 0,
            vacant: None,
            lending: None,
            taken: [None; 2],
            open: 0,
            loans_begun: 0,
        }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        Self::EMPTY_BYTES + self.len as usize * Self::RACK_BYTES
    }

    pub(crate) fn peak_bytes(&self) -> usize {
        Self::EMPTY_BYTES + self.peak_len as usize * Self::RACK_BYTES
    }

    pub(crate) fn any_open(&self) -> bool {
        self.open > 0
    }

    pub(crate) fn take_vacant(&mut self) -> Option<SpareRack> {
        let id = self.vacant?;
        self.unlist(id);
        Some(SpareRack(id))
    }

    /// Adds a rack to the stack, unless no more can be named.
    ///
    /// # Safety
    /// The [`Self::RACK_BYTES`] below the stack are ours, until [`Self::bytes`] leaves them out again.
    pub(crate) unsafe fn grow(&mut self) -> Option<SpareRack> {
        let id = ((self.len as usize) < Rack::LIMIT).then(|| RackId::at(self.len))?;
        self.len += 1;
        self.peak_len = self.peak_len.max(self.len);
        let rack = self.rack(id).as_ptr();
        poison::occupy(rack.cast(), Self::RACK_BYTES);
        // SAFETY: the caller's promise.
        unsafe { ((*rack).number, (*rack).row, (*rack).open) = (id.position(), UNASSIGNED, 0) };
        Some(SpareRack(id))
    }

    /// The rack goes back by itself when the last count that is opened in it closes.
    pub(crate) fn assign(&mut self, SpareRack(id): SpareRack, row: RowId) -> RackId {
        assert!(row < LOANS);
        self.set_row(id, row);
        id
    }

    pub(crate) fn give_back(&mut self, SpareRack(id): SpareRack) {
        self.vacate(id);
    }

    /// The slots whose counts are open.
    #[inline]
    pub(crate) fn open_in(&self, id: RackId) -> u64 {
        // SAFETY: RACKED.
        unsafe { (*self.rack(id).as_ptr()).open }
    }

    #[inline]
    pub(crate) fn get(&self, id: RackId, slot: SlotId) -> Option<OpenCount<'_>> {
        (self.open_in(id) & slot.bit() != 0)
            .then(|| OpenCount(Count::new(self.rack(id), slot.in_row()), PhantomData))
    }

    /// Opens the count of a slot of the rack's row, at one owner.
    #[inline]
    pub(crate) fn open(&mut self, id: RackId, slot: SlotId) -> Count {
        assert!(self.row_of(id) == slot.row());
        self.open_at(id, slot.in_row())
    }

    #[inline]
    pub(crate) fn has_released(&self) -> bool {
        self.has_queued(Queue::Released)
    }

    #[inline]
    fn has_queued(&self, queue: Queue) -> bool {
        self.taken[queue as usize].is_some() || self.shared().has_queued(queue)
    }

    /// Closes one count whose last `Strong` is gone. Returns its slot, and whether its row keeps its rack.
    #[inline]
    pub(crate) fn close_released(&mut self) -> Option<(SlotId, bool)> {
        let (id, slot) = self.dequeue(Queue::Released)?;
        let slot = self.row_of(id).slot(slot);
        Some((slot, self.close_at(id, slot.bit())))
    }

    /// The row of the count that [`Self::close_released`] closes next.
    #[inline]
    pub(crate) fn next_released_row(&mut self) -> Option<RowId> {
        self.take_released();
        Some(self.row_of(self.first_taken()?))
    }

    /// [`Self::close_released`] for up to `most` counts, as long as they are of one row. Returns their slots.
    #[inline]
    pub(crate) fn close_released_run(&mut self, most: usize) -> (u64, bool) {
        let (id, first) = self.dequeue(Queue::Released).expect("a count has been released");
        let mut slots = 1 << first;
        for _ in 1..most {
            if self.first_taken() != Some(id) {
                break;
            }
            let (_, slot) = self.dequeue(Queue::Released).expect("a count has been taken");
            slots |= 1 << slot;
        }
        (slots, self.close_at(id, slots))
    }

    /// The rack of the first of the released counts that have been taken off the shared queue.
    #[inline]
    fn first_taken(&self) -> Option<RackId> {
        Some(RackId::at(self.taken[Queue::Released as usize]? / SLOTS as u32))
    }

    /// Leaves the arena to whoever still holds a count, or unmaps it.
    ///
    /// # Safety
    /// `backing` is the arena's, and neither it nor the counts are used again.
    pub(crate) unsafe fn close(&mut self, backing: Backing) {
        // SAFETY: the heap's own hold keeps the arena mapped up to `let_go`. Queued counts have no other
        // holder, so it lets go for them too.
        unsafe {
            let queues = Shared::close(self.shared, backing, self.open);
            let chain = |first| core::iter::successors(first, |&number| self.count(number).next_queued());
            let queued = queues.into_iter().chain(self.taken).flat_map(chain).count();
            Shared::let_go(self.shared, queued + 1);
        }
    }

    /// Checks RACKED, and that `serves` agrees with each rack about its row. Returns how many racks have one.
    pub(crate) fn verify(&self, serves: impl Fn(RackId, RowId) -> bool) -> Result<usize, Error> {
        let (mut open, mut vacant, mut assigned) = (0, 0, 0);
        for id in (0..self.len).map(RackId::at) {
            // SAFETY: RACKED.
            check("a rack knows its number", unsafe { (*self.rack(id).as_ptr()).number } == id.position())?;
            let row = self.row_of(id);
            check(
                "exactly the racks with no open count are vacant",
                (row == VACANT) == (self.open_in(id) == 0),
            )?;
            check("a rack and its row name each other", row >= LOANS || serves(id, row))?;
            open += ones(self.open_in(id));
            vacant += usize::from(row == VACANT);
            assigned += usize::from(row < LOANS);
        }
        let next = |&id: &RackId| self.link(id, NEXT).filter(|next| next.position() < self.len);
        recount("vacant racks", core::iter::successors(self.vacant, next).take(vacant + 1).count(), vacant)?;
        recount("open counts", self.open, open).map(|()| assigned)
    }

    #[inline]
    fn open_at(&mut self, id: RackId, slot: u32) -> Count {
        assert!(self.open_in(id) >> slot & 1 == 0, "the count is open already");
        let count = Count::new(self.rack(id), slot);
        // SAFETY: RACKED, and the count is not open.
        unsafe {
            (*self.rack(id).as_ptr()).open |= 1 << slot;
            count.open();
        }
        self.open += 1;
        count
    }

    /// Takes a count that has reached zero off its queue.
    #[inline]
    fn dequeue(&mut self, queue: Queue) -> Option<(RackId, u32)> {
        let number = self.taken[queue as usize].or_else(|| self.shared().take_queue(queue))?;
        // SAFETY: HELD by the heap, until it closes the count.
        self.taken[queue as usize] = unsafe { self.count(number).next_queued() };
        Some((RackId::at(number / SLOTS as u32), number % SLOTS as u32))
    }

    /// Closes counts of one rack that have been dequeued. Returns whether the rack is still in use.
    #[inline]
    fn close_at(&mut self, id: RackId, slots: u64) -> bool {
        // SAFETY: RACKED.
        unsafe { (*self.rack(id).as_ptr()).open &= !slots };
        self.open -= ones(slots);
        let is_in_use = self.open_in(id) != 0;
        if !is_in_use {
            self.vacate(id);
        }
        is_in_use
    }

    fn vacate(&mut self, id: RackId) {
        self.lending = self.lending.filter(|&lending| lending != id);
        self.set_row(id, VACANT);
        self.set_link(id, PREVIOUS, None);
        self.set_link(id, NEXT, self.vacant);
        if let Some(next) = self.vacant.replace(id) {
            self.set_link(next, PREVIOUS, Some(id));
        }
        while let Some(last) =
            self.len.checked_sub(1).map(RackId::at).filter(|&last| self.row_of(last) == VACANT)
        {
            self.unlist(last);
            self.len -= 1;
        }
    }

    fn unlist(&mut self, vacant: RackId) {
        let (previous, next) = (self.link(vacant, PREVIOUS), self.link(vacant, NEXT));
        match previous {
            Some(previous) => self.set_link(previous, NEXT, next),
            None => self.vacant = next,
        }
        if let Some(next) = next {
            self.set_link(next, PREVIOUS, previous);
        }
        self.set_row(vacant, UNASSIGNED);
    }

    fn link(&self, vacant: RackId, which: u32) -> Option<RackId> {
        assert!(self.row_of(vacant) == VACANT);
        // SAFETY: RACKED: a vacant rack's links are initialised.
        unsafe { Count::new(self.rack(vacant), which).memory().cast().read() }
    }

    fn set_link(&mut self, vacant: RackId, which: u32, neighbour: Option<RackId>) {
        assert!(self.open_in(vacant) == 0);
        // SAFETY: RACKED, and no count of the rack is open.
        unsafe { Count::new(self.rack(vacant), which).memory().cast().write(neighbour) }
    }

    #[inline]
    fn row_of(&self, id: RackId) -> RowId {
        // SAFETY: RACKED.
        unsafe { (*self.rack(id).as_ptr()).row }
    }

    #[inline]
    fn set_row(&mut self, id: RackId, row: RowId) {
        // SAFETY: RACKED.
        unsafe { (*self.rack(id).as_ptr()).row = row }
    }

    #[inline]
    fn count(&self, number: u32) -> Count {
        Count::new(self.rack(RackId::at(number / SLOTS as u32)), number % SLOTS as u32)
    }

    #[inline]
    fn rack(&self, id: RackId) -> NonNull<Rack> {
        assert!(id.position() < self.len);
        // SAFETY: RACKED.
        unsafe { self.shared.cast::<Rack>().sub(id.0.get() as usize) }
    }

    #[inline]
    fn shared(&self) -> &Shared {
        // SAFETY: it is ours until `close`, and only that writes to what is not atomic.
        unsafe { self.shared.as_ref() }
    }
}
