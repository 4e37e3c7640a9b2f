//! The counts that `Strong` and `Lease` share with their heap: the only state that other threads touch.
//!
//! A count is *open* from [`Count::open`] until the heap takes it off the release queue, or closes it as
//! its only holder. Whoever brings it to zero queues it. Nothing here takes a lock.
//!
//! KEPT: an open count, its rack and the heap's [`Shared`] neither move nor are unmapped, even after the
//! heap is dropped.
//! HELD: a `Count` is used only by the heap while it is open, or by one of its owners or its lease.

use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(loom))]
use core::sync::atomic::{AtomicU32, AtomicUsize, fence};

#[cfg(loom)]
use loom::sync::atomic::{AtomicU32, AtomicUsize, fence};

use crate::memory::Backing;

const LEASED: u32 = 1;
/// Beside `LEASED`: the heap is gone, so the lease drops the object.
const ORPHANED: u32 = 2;
const ONE_OWNER: u32 = 4;
/// Clones are refused from here, far enough below `QUEUED` for racing threads to back out.
const TOO_MANY_OWNERS: u32 = 3 << 29;
/// The count reached zero, and the other bits name the next table entry in the queue.
const QUEUED: u32 = 1 << 31;

/// The queue's end. No object has table entry zero.
const END: u32 = 0;
/// In place of the queue: the heap is gone.
const CLOSED: u32 = u32::MAX;

/// The part of a heap that outlives it while any count is open.
pub(crate) struct Shared {
    queue: AtomicU32,
    leases: AtomicUsize,
    /// Once the heap is gone: the open counts that keep the arena mapped.
    open_counts: AtomicUsize,
    /// Once the heap is gone: the arena, which holds this very struct.
    backing: MaybeUninit<Backing>,
}

impl Shared {
    pub(crate) fn new() -> Self {
        let (queue, leases, open_counts) = (AtomicU32::new(END), AtomicUsize::new(0), AtomicUsize::new(0));
        Self { queue, leases, open_counts, backing: MaybeUninit::uninit() }
    }

    /// # Safety
    /// For every function here, `shared` is mapped: its heap is alive, or KEPT applies.
    #[inline]
    pub(crate) unsafe fn leases(shared: NonNull<Self>) -> usize {
        // SAFETY: the caller keeps it mapped.
        unsafe { (*shared.as_ptr()).leases.load(Acquire) }
    }

    /// Empties the queue and returns its first table entry. [`Count::next_queued`] leads to the rest.
    #[inline]
    pub(crate) unsafe fn take_queue(shared: NonNull<Self>) -> Option<u32> {
        // SAFETY: the caller keeps it mapped.
        let queue = unsafe { &(*shared.as_ptr()).queue };
        (queue.load(Relaxed) != END).then(|| queue.swap(END, Acquire))
    }

    /// Hands the arena to the `open_counts` and to the heap, which calls [`Self::let_go`] for itself and
    /// for each count in the returned queue.
    pub(crate) unsafe fn close(shared: NonNull<Self>, backing: Backing, open_counts: usize) -> Option<u32> {
        let shared = shared.as_ptr();
        // SAFETY: the heap keeps it mapped, and others read these fields only after they see `CLOSED`.
        unsafe {
            (&raw mut (*shared).backing).write(MaybeUninit::new(backing));
            (*shared).open_counts.store(open_counts + 1, Relaxed);
            Some((*shared).queue.swap(CLOSED, AcqRel)).filter(|&first| first != END)
        }
    }

    /// Gives up `holds` on a closed heap's arena. The last unmaps it.
    pub(crate) unsafe fn let_go(shared: NonNull<Self>, holds: usize) {
        let shared = shared.as_ptr();
        // SAFETY: the holds keep it mapped until the subtraction; after the last nobody else looks.
        unsafe {
            if (*shared).open_counts.fetch_sub(holds, AcqRel) == holds {
                drop((&raw const (*shared).backing).read().assume_init());
            }
        }
    }
}

/// The counts of consecutive table entries, and the way from any of them to their heap.
#[repr(C)]
pub(crate) struct Rack {
    shared: NonNull<Shared>,
    counts: [MaybeUninit<AtomicU32>; Self::COUNTS],
}

impl Rack {
    pub(crate) const COUNTS: usize = 32;
}

/// The count of one table entry. Each `unsafe fn` needs HELD.
#[derive(Clone, Copy)]
pub(crate) struct Count {
    rack: NonNull<Rack>,
    index: u32,
}

impl Count {
    #[inline]
    pub(crate) fn new(rack: NonNull<Rack>, index: u32) -> Self {
        Self { rack, index }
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
        // SAFETY: nobody else uses a count that is not open.
        unsafe { self.word_ptr().write(AtomicU32::new(ONE_OWNER)) }
    }

    /// Ties a rack with no open count to its heap.
    pub(crate) unsafe fn mount(rack: NonNull<Rack>, shared: NonNull<Shared>) {
        // SAFETY: nobody else uses a rack with no open count.
        unsafe { (&raw mut (*rack.as_ptr()).shared).write(shared) }
    }

    #[inline]
    pub(crate) unsafe fn owners(self) -> usize {
        // SAFETY: HELD.
        let word = unsafe { self.word() }.load(Acquire);
        if word & QUEUED == 0 { (word / ONE_OWNER) as usize } else { 0 }
    }

    /// When this is false, all that was written through the last lease is visible.
    #[inline]
    pub(crate) unsafe fn is_leased(self) -> bool {
        // SAFETY: HELD.
        unsafe { self.word() }.load(Acquire) & (QUEUED | LEASED) == LEASED
    }

    /// Adds an owner beside the caller, who is one.
    #[inline]
    pub(super) unsafe fn add_owner(self) {
        // SAFETY: HELD.
        let word = unsafe { self.word() };
        if word.fetch_add(ONE_OWNER, Relaxed) >= TOO_MANY_OWNERS {
            word.fetch_sub(ONE_OWNER, Relaxed);
            too_many_owners();
        }
    }

    /// Adds an owner unless the last one is gone.
    #[inline]
    pub(crate) unsafe fn try_add_owner(self) -> bool {
        let add = |word| match word {
            ONE_OWNER..TOO_MANY_OWNERS => Some(word + ONE_OWNER),
            TOO_MANY_OWNERS..QUEUED => too_many_owners(),
            _ => None,
        };
        // SAFETY: HELD.
        unsafe { self.word() }.fetch_update(Acquire, Relaxed, add).is_ok()
    }

    /// Takes away the caller's ownership, and with it the right to use the count.
    #[inline]
    pub(crate) unsafe fn remove_owner(self) {
        // SAFETY: HELD; whoever reaches zero is the only one left, and KEPT lasts until it is queued.
        unsafe {
            if self.word().fetch_sub(ONE_OWNER, Release) == ONE_OWNER {
                self.enqueue();
            }
        }
    }

    /// Starts a lease, unless one is out or the last owner is gone.
    pub(crate) unsafe fn try_lease(self) -> bool {
        let lease =
            |word| ((ONE_OWNER..QUEUED).contains(&word) && word & LEASED == 0).then_some(word | LEASED);
        // SAFETY: HELD and KEPT.
        unsafe {
            let leased = self.word().fetch_update(Acquire, Relaxed, lease).is_ok();
            (*self.shared().as_ptr()).leases.fetch_add(usize::from(leased), Relaxed);
            leased
        }
    }

    /// Leaves the object for its lease to drop, if one is still out.
    pub(crate) unsafe fn try_orphan(self) -> bool {
        let orphan = |word| (word & (QUEUED | LEASED) == LEASED).then_some(word | ORPHANED);
        // SAFETY: HELD.
        unsafe { self.word() }.fetch_update(AcqRel, Acquire, orphan).is_ok()
    }

    /// Ends the caller's lease. Returns false, and does nothing, if it is `orphaned` without knowing it.
    pub(super) unsafe fn try_end_lease(self, orphaned: bool) -> bool {
        let end = |word| (orphaned || word & ORPHANED == 0).then_some(word & !(LEASED | ORPHANED));
        // SAFETY: HELD; whoever reaches zero is the only one left, and KEPT lasts until it is queued.
        unsafe {
            if !orphaned {
                // First, because the arena can be gone the moment that the count lets go.
                (*self.shared().as_ptr()).leases.fetch_sub(1, Release);
            }
            let before = self.word().fetch_update(AcqRel, Acquire, end);
            if before.is_ok_and(|word| word < ONE_OWNER) {
                self.enqueue();
            }
            before.is_ok()
        }
    }

    /// The table entry after this one, in a queue that the heap has taken.
    #[inline]
    pub(crate) unsafe fn next_queued(self) -> Option<u32> {
        // SAFETY: HELD.
        Some(unsafe { self.word() }.load(Relaxed) & !QUEUED).filter(|&next| next != END)
    }

    unsafe fn enqueue(self) {
        fence(Acquire);
        // SAFETY: KEPT holds until the exchange succeeds or the hold is given up; nothing follows either.
        unsafe {
            let shared = self.shared();
            let queue = &raw const (*shared.as_ptr()).queue;
            let mut first = (*queue).load(Acquire);
            while first != CLOSED {
                // Released, since `is_leased` and `try_orphan` may learn from this value that a lease has ended.
                self.word().store(QUEUED | first, Release);
                match (*queue).compare_exchange_weak(first, self.index, Release, Acquire) {
                    Ok(_) => return,
                    Err(now) => first = now,
                }
            }
            Shared::let_go(shared, 1);
        }
    }

    unsafe fn shared(self) -> NonNull<Shared> {
        // SAFETY: KEPT.
        unsafe { (*self.rack.as_ptr()).shared }
    }

    #[inline]
    unsafe fn word<'a>(self) -> &'a AtomicU32 {
        // SAFETY: KEPT, and `open` initialised it.
        unsafe { &*self.word_ptr() }
    }

    #[inline]
    unsafe fn word_ptr(self) -> *mut AtomicU32 {
        // SAFETY: KEPT.
        unsafe { (&raw mut (*self.rack.as_ptr()).counts[self.index as usize % Rack::COUNTS]).cast() }
    }
}

#[cold]
fn too_many_owners() -> ! {
    panic!("an object cannot have more than {} owners", TOO_MANY_OWNERS / ONE_OWNER)
}
