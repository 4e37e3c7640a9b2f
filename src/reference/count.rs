//! The counts that `Strong` and `Lease` share with their heap: the only state that other threads touch.
//!
//! A count is *open* from [`Count::open`] until the heap takes it off a queue. Whoever brings it to zero
//! queues it. Nothing here takes a lock.
//!
//! KEPT: an open count, its rack and the heap's [`Shared`] neither move nor are unmapped, even after the
//! heap is dropped. Rack `n` lies `n + 1` racks below the `Shared`.
//! HELD: a `Count` is used only by the heap while it is open, or by one of its owners.

use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(loom))]
use core::sync::atomic::{AtomicU32, AtomicUsize, fence};

#[cfg(loom)]
use loom::sync::atomic::{AtomicU32, AtomicUsize, fence};

use super::{RowId, SLOTS};
use crate::memory::Backing;

/// Clones are refused from here, far enough below the flags for racing threads to back out.
const TOO_MANY_OWNERS: u32 = 3 << 27;
/// The collector is counting the owners that it meets. The low bits hold the owners, and that tally is above.
const TALLIED: u32 = 1 << 30;
/// What each owner that the collector meets adds to a tallied count.
const ONE_SEEN: u32 = 1 << 15;
/// Larger counts are not tallied. It leaves room for racing threads to add owners.
const MOST_TALLIED: u32 = ONE_SEEN / 2;
/// The count reached zero, and the other bits name the next count in the queue.
const QUEUED: u32 = 1 << 31;

/// In place of a count's number: the queue ends here.
const END: u32 = QUEUED - 1;
/// In place of a queue: the heap is gone.
const CLOSED: u32 = u32::MAX;

/// Where a count goes when it reaches zero.
#[derive(Clone, Copy)]
pub(crate) enum Queue {
    /// Its object has lost its last `Strong`.
    Released,
    /// Its lease has ended.
    Returned,
}

/// The part of a heap that outlives it while any count is open.
pub(crate) struct Shared {
    queues: [AtomicU32; 2],
    leases: AtomicUsize,
    /// Once the heap is gone: the open counts that keep the arena mapped.
    open_counts: AtomicUsize,
    /// Once the heap is gone: the arena, which holds this very struct.
    backing: MaybeUninit<Backing>,
}

impl Shared {
    pub(crate) fn new() -> Self {
        let (leases, open_counts) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self { queues: [END; 2].map(AtomicU32::new), leases, open_counts, backing: MaybeUninit::uninit() }
    }

    #[inline]
    pub(crate) fn leases(&self) -> usize {
        self.leases.load(Acquire)
    }

    pub(crate) fn begin_lease(&self) {
        self.leases.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(crate) fn has_queued(&self, queue: Queue) -> bool {
        self.queues[queue as usize].load(Relaxed) != END
    }

    /// The number of a queue's first count, which stays on it.
    pub(crate) fn first_queued(&self, queue: Queue) -> Option<u32> {
        unless_end(self.queues[queue as usize].load(Acquire))
    }

    /// Empties a queue and returns the number of its first count. [`Count::next_queued`] leads to the rest.
    #[inline]
    pub(crate) fn take_queue(&self, queue: Queue) -> Option<u32> {
        self.has_queued(queue).then(|| self.queues[queue as usize].swap(END, Acquire))
    }

    /// Hands the arena to the `open_counts` and to the heap, which calls [`Self::let_go`] for itself and
    /// for each count in the returned queues.
    ///
    /// # Safety
    /// The heap calls it, once.
    pub(crate) unsafe fn close(
        shared: NonNull<Self>,
        backing: Backing,
        open_counts: usize,
    ) -> [Option<u32>; 2] {
        let shared = shared.as_ptr();
        // SAFETY: KEPT, and others read these fields only after they see `CLOSED`.
        unsafe {
            (&raw mut (*shared).backing).write(MaybeUninit::new(backing));
            (*shared).open_counts.store(open_counts + 1, Relaxed);
            [0, 1].map(|queue| unless_end((*shared).queues[queue].swap(CLOSED, AcqRel)))
        }
    }

    /// Gives up `holds` on a closed heap's arena. The last unmaps it.
    ///
    /// # Safety
    /// The caller has those holds, and does not use the arena again.
    pub(crate) unsafe fn let_go(shared: NonNull<Self>, holds: usize) {
        let shared = shared.as_ptr();
        // SAFETY: KEPT lasts through the holds until the subtraction; after the last nobody else looks.
        unsafe {
            if (*shared).open_counts.fetch_sub(holds, AcqRel) == holds {
                drop((&raw const (*shared).backing).read().assume_init());
            }
        }
    }
}

/// A count for each slot of one row. Owners use only `number` and their count; the rest is the heap's.
#[repr(C)]
pub(crate) struct Rack {
    pub(crate) number: u32,
    pub(crate) row: RowId,
    pub(crate) open: u64,
    counts: [MaybeUninit<AtomicU32>; SLOTS],
}

impl Rack {
    /// The most racks whose counts a queue can name.
    pub(crate) const LIMIT: usize = END as usize / SLOTS;
}

/// One count of a rack. Each `unsafe fn` needs HELD.
#[derive(Clone, Copy)]
pub(crate) struct Count {
    rack: NonNull<Rack>,
    slot: u32,
}

impl Count {
    #[inline]
    pub(crate) fn new(rack: NonNull<Rack>, slot: u32) -> Self {
        Self { rack, slot }
    }

    #[inline]
    pub(super) fn rack(self) -> NonNull<Rack> {
        self.rack
    }

    /// Starts the count at one owner.
    ///
    /// # Safety
    /// The rack is writable and the count is not open.
    #[inline]
    pub(crate) unsafe fn open(self) {
        // SAFETY: by HELD nobody else uses a count that is not open.
        unsafe { self.memory().write(AtomicU32::new(1)) }
    }

    /// When this is zero, all that the owners wrote is visible.
    #[inline]
    pub(crate) unsafe fn owners(self) -> usize {
        // SAFETY: HELD.
        owners_in(unsafe { self.word() }.load(Acquire)) as usize
    }

    /// Adds an owner beside the caller, who is one.
    #[inline]
    pub(super) unsafe fn add_owner(self) {
        /// The count was either too large, and the owner is refused, or tallied, and the tally is cancelled.
        #[cold]
        fn recover(word: &AtomicU32, before: u32) {
            if before & TALLIED == 0 {
                word.fetch_sub(1, Relaxed);
                too_many_owners();
            }
            let _ = word.fetch_update(Relaxed, Relaxed, |word| Some(owners_in(word)));
        }

        // SAFETY: HELD.
        let word = unsafe { self.word() };
        let before = word.fetch_add(1, Relaxed);
        if before >= TOO_MANY_OWNERS {
            recover(word, before);
        }
    }

    /// Adds an owner unless the last one is gone.
    #[inline]
    pub(crate) unsafe fn try_add_owner(self) -> bool {
        let add = |word| match owners_in(word) {
            0 => None,
            TOO_MANY_OWNERS.. => too_many_owners(),
            owners => Some(owners + 1),
        };
        // SAFETY: HELD.
        unsafe { self.word() }.fetch_update(AcqRel, Acquire, add).is_ok()
    }

    /// Takes away the caller's ownership, and with it the right to use the count.
    #[inline]
    pub(crate) unsafe fn remove_owner(self, queue: Queue) {
        // SAFETY: HELD; whoever reaches zero is the only one left, and KEPT lasts until it is queued.
        unsafe {
            if owners_in(self.word().fetch_sub(1, Release)) == 1 {
                self.enqueue(queue);
            }
        }
    }

    /// [`Self::remove_owner`] for a lease. Returns whether the heap has added an owner, which the caller
    /// then is.
    pub(super) unsafe fn end_lease(self) -> bool {
        // SAFETY: as for `remove_owner`.
        unsafe {
            // First, because the arena can be gone the moment that the count lets go.
            (*self.shared().as_ptr()).leases.fetch_sub(1, Release);
            let was_last = self.word().fetch_sub(1, AcqRel) == 1;
            if was_last {
                self.enqueue(Queue::Returned);
            }
            !was_last
        }
    }

    /// Notes that the collector has met an owner. That never changes how many there are. Returns false if
    /// they are too many to leave room for a tally.
    pub(crate) unsafe fn tally_owner(self) -> bool {
        let tally = |word| match (owners_in(word), seen_in(word)) {
            (owners @ 1..MOST_TALLIED, seen) if seen < owners => {
                Some(TALLIED | ((seen + 1) * ONE_SEEN) | owners)
            }
            _ => None,
        };
        // SAFETY: HELD.
        let (Ok(word) | Err(word)) = unsafe { self.word() }.fetch_update(Relaxed, Relaxed, tally);
        owners_in(word) < MOST_TALLIED
    }

    /// Forgets the tally, and returns whether there is an owner that it lacked. A clone cancels a tally.
    pub(crate) unsafe fn end_tally(self) -> bool {
        let end = |word| (seen_in(word) > 0).then(|| owners_in(word));
        // SAFETY: HELD.
        let (Ok(word) | Err(word)) = unsafe { self.word() }.fetch_update(Relaxed, Relaxed, end);
        owners_in(word) > seen_in(word)
    }

    /// The number of the count after this one, in a queue that the heap has taken.
    #[inline]
    pub(crate) unsafe fn next_queued(self) -> Option<u32> {
        // SAFETY: HELD.
        unless_end(unsafe { self.word() }.load(Relaxed) & !QUEUED)
    }

    /// The count's bytes, which are free for other uses while it is not open.
    #[inline]
    pub(crate) fn memory(self) -> NonNull<AtomicU32> {
        let offset =
            core::mem::offset_of!(Rack, counts) + self.slot as usize % SLOTS * size_of::<AtomicU32>();
        // SAFETY: a rack does not end past the last address, so this is not null.
        unsafe { NonNull::new_unchecked(self.rack.as_ptr().wrapping_byte_add(offset).cast()) }
    }

    /// Queues a count that has reached zero. If the heap is gone, gives up its hold on the arena instead.
    unsafe fn enqueue(self, queue: Queue) {
        fence(Acquire);
        // SAFETY: KEPT holds until the exchange succeeds or the hold is given up; nothing follows either.
        unsafe {
            let (shared, number) = (self.shared(), (*self.rack.as_ptr()).number * SLOTS as u32 + self.slot);
            let queue = &raw const (*shared.as_ptr()).queues[queue as usize];
            let mut first = (*queue).load(Acquire);
            while first != CLOSED {
                // Released, since `owners` may learn from this value that a lease has ended.
                self.word().store(QUEUED | first, Release);
                match (*queue).compare_exchange_weak(first, number, Release, Acquire) {
                    Ok(_) => return,
                    Err(now) => first = now,
                }
            }
            Shared::let_go(shared, 1);
        }
    }

    unsafe fn shared(self) -> NonNull<Shared> {
        // SAFETY: KEPT.
        unsafe { self.rack.add((*self.rack.as_ptr()).number as usize + 1).cast() }
    }

    #[inline]
    unsafe fn word<'a>(self) -> &'a AtomicU32 {
        // SAFETY: KEPT, and `open` initialised it.
        unsafe { self.memory().as_ref() }
    }
}

#[inline]
fn unless_end(number: u32) -> Option<u32> {
    if number == END { None } else { Some(number) }
}

#[inline]
fn owners_in(word: u32) -> u32 {
    match word {
        ..TALLIED => word,
        TALLIED..QUEUED => word % ONE_SEEN,
        QUEUED.. => 0,
    }
}

fn seen_in(word: u32) -> u32 {
    if (TALLIED..QUEUED).contains(&word) { (word - TALLIED) / ONE_SEEN } else { 0 }
}

#[cold]
fn too_many_owners() -> ! {
    panic!("an object cannot have more than {TOO_MANY_OWNERS} owners")
}
