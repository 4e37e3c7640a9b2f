//! The heap's record of each lease. It takes four counts of a rack: the lease's own, and three as memory.

use core::marker::PhantomData;
use core::ptr::NonNull;

use super::{Counts, LOANS, OpenCount, RackId, SpareRack};
use crate::reference::{Count, Queue, SLOTS, slots_in};
use crate::region::Block;

/// The counts at which loans start.
const LOAN_SLOTS: u64 = 0x1111_1111_1111_1111;

/// What the heap remembers of a leased object. The notes mean nothing here.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    /// `None` once the heap has seen that the lease has ended.
    pub(crate) block: Option<Block>,
    pub(crate) notes: [u32; 2],
}

/// The number of a loan's count, which is even.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LoanId(pub(crate) u32);

impl Counts {
    /// How many leases are out.
    #[inline]
    pub(crate) fn leases(&self) -> usize {
        self.shared().leases()
    }

    /// A figure that changes whenever a lease ends.
    pub(crate) fn leases_ended(&self) -> usize {
        self.loans_begun.wrapping_sub(self.leases())
    }

    /// Whether [`Self::begin_loan`] needs a spare rack.
    pub(crate) fn lacks_room_for_loan(&self) -> bool {
        self.lending.is_none_or(|id| self.open_in(id) == LOAN_SLOTS)
    }

    /// Returns the loan and its count, whose one owner is to be the lease.
    pub(crate) fn begin_loan(&mut self, loan: Loan, spare: Option<SpareRack>) -> (LoanId, Count) {
        if let Some(SpareRack(id)) = spare {
            self.set_row(id, LOANS);
            self.lending = Some(id);
        }
        let rack = self.lending.expect("a rack has room for the loan");
        let slot = (LOAN_SLOTS & !self.open_in(rack)).trailing_zeros();
        assert!((slot as usize) < SLOTS, "a rack has room for the loan");
        let (count, id) = (self.open_at(rack, slot), LoanId(rack.position() * SLOTS as u32 + slot));
        self.set_loan(id, loan);
        self.shared().begin_lease();
        self.loans_begun = self.loans_begun.wrapping_add(1);
        (id, count)
    }

    pub(crate) fn loan(&self, id: LoanId) -> Loan {
        // SAFETY: `begin_loan` wrote it.
        unsafe { self.loan_memory(id).read() }
    }

    pub(crate) fn set_loan(&mut self, id: LoanId, loan: Loan) {
        // SAFETY: those counts are never opened, so only the heap uses their bytes.
        unsafe { self.loan_memory(id).write(loan) }
    }

    /// The count of a loan. It has an owner while the lease is out.
    pub(crate) fn loan_count(&self, id: LoanId) -> OpenCount<'_> {
        let (rack, slot) = (RackId::at(id.0 / SLOTS as u32), id.0 % SLOTS as u32);
        assert!(self.row_of(rack) == LOANS && self.open_in(rack) >> slot & 1 == 1, "no such loan");
        OpenCount(self.count(id.0), PhantomData)
    }

    /// Closes one loan whose lease has ended.
    pub(crate) fn close_returned(&mut self) -> Option<Loan> {
        let (rack, slot) = self.dequeue(Queue::Returned)?;
        let loan = self.loan(LoanId(rack.position() * SLOTS as u32 + slot));
        if self.close_at(rack, 1 << slot) && self.lacks_room_for_loan() {
            self.lending = Some(rack);
        }
        Some(loan)
    }

    pub(crate) fn has_returned(&self) -> bool {
        self.has_queued(Queue::Returned)
    }

    /// The first loan that is not closed, or the next after another. It reads each rack on the way.
    pub(crate) fn loan_after(&self, previous: Option<LoanId>) -> Option<LoanId> {
        let start = previous.map_or(0, |LoanId(number)| number + 1);
        let racks =
            (start / SLOTS as u32..self.len).map(RackId::at).filter(|&rack| self.row_of(rack) == LOANS);
        let numbers = |rack: RackId| {
            slots_in(self.open_in(rack)).map(move |slot| rack.position() * SLOTS as u32 + slot)
        };
        racks.flat_map(numbers).find(|&number| number >= start).map(LoanId)
    }

    fn loan_memory(&self, id: LoanId) -> NonNull<Loan> {
        // SAFETY: a loan's count is followed by three more of its rack.
        unsafe { self.loan_count(id).0.memory().add(1).cast() }
    }
}
