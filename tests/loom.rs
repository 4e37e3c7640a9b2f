//! The interleavings of owners, leases and their heap, on the real code.
//!
//! `RUSTFLAGS="--cfg loom" cargo test --test loom` tries all with up to three preemptions, and
//! `LOOM_MAX_PREEMPTIONS` raises that.
//!
//! Each object holds a cell that loom watches, so a drop that is not ordered after the last use fails.
//! The arena is really unmapped, so a use after that crashes. A `yield_now` comes before a call that starts
//! with a plain load, which loom would otherwise try only ahead of the other threads.

#![cfg(loom)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use loom::cell::UnsafeCell;
use loom::thread::{JoinHandle, spawn, yield_now};
use snugheap::{Handle, Heap, Object, StepLimit, Strong};

/// A value that only the heap's own ordering keeps free of races, and how often its object was dropped.
#[derive(Clone)]
struct Probe(Arc<(UnsafeCell<u32>, AtomicUsize)>);

// SAFETY: loom fails the test on any access to the cell that is not ordered.
unsafe impl Send for Probe {}
// SAFETY: as for `Send`.
unsafe impl Sync for Probe {}

impl Probe {
    #[allow(clippy::arc_with_non_send_sync, reason = "`Probe` itself is `Send` and `Sync`")]
    fn new() -> Self {
        Self(Arc::new((UnsafeCell::new(0), AtomicUsize::new(0))))
    }

    fn read(&self) -> u32 {
        // SAFETY: loom checks it.
        self.0.0.with(|value| unsafe { *value })
    }

    fn write(&self, new: u32) {
        // SAFETY: loom checks it.
        self.0.0.with_mut(|value| unsafe { *value = new });
    }

    fn drops(&self) -> usize {
        self.0.1.load(Relaxed)
    }
}

#[derive(Object)]
struct Watched(#[object(opaque)] Probe);

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.write(u32::MAX);
        self.0.0.1.fetch_add(1, Relaxed);
    }
}

/// Checks every run of `scenario`, which gets a heap, the only owner of an object, and that object's probe.
/// By its end the object must have been dropped once, and the arena unmapped.
fn model(scenario: fn(Heap, Strong<Watched>, &Probe)) {
    const BUDGET: usize = 1 << 30;
    /// The size of the process tells whether an arena is mapped only while no other test has one.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let run = move || {
        let (before, probe, mut heap) = (mapped_bytes(), Probe::new(), Heap::new(BUDGET).unwrap());
        let owner = heap.alloc_shared(Watched(probe.clone())).unwrap();
        scenario(heap, owner, &probe);
        assert_eq!(probe.drops(), 1);
        assert!(mapped_bytes() < before + BUDGET / 4 * 3, "the arena has leaked");
    };
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(3);
    // The heap gets a larger stack than loom gives its first thread.
    checker.check(move || join([loom::thread::Builder::new().stack_size(1 << 17).spawn(run).unwrap()]));
}

/// Zero where there is no `/proc`.
fn mapped_bytes() -> usize {
    let figures = std::fs::read_to_string("/proc/self/statm");
    figures.map_or(0, |figures| figures.split(' ').next().unwrap().parse::<usize>().unwrap() * 4096)
}

fn join<const N: usize>(threads: [JoinHandle<()>; N]) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Uses the object on another thread, and then gives up `owner`.
fn use_and_release(owner: Strong<Watched>, probe: &Probe) -> JoinHandle<()> {
    let probe = probe.clone();
    spawn(move || {
        assert_eq!(probe.read(), 0);
        drop(owner);
    })
}

/// Leases the object, writes to it on another thread, and ends the lease there.
fn write_through_lease(heap: &mut Heap, object: Handle<Watched>) -> JoinHandle<()> {
    let lease = heap.lease(object).unwrap();
    spawn(move || lease.0.write(7))
}

#[test]
fn reclaim_drops_an_object_after_every_owner_has_used_it() {
    model(|mut heap, owner, probe| {
        let threads = [use_and_release(owner.clone(), probe), use_and_release(owner, probe)];
        yield_now();
        let early = heap.reclaim();
        join(threads);
        assert_eq!(early + heap.reclaim(), 1);
    });
}

#[test]
fn a_clone_keeps_the_object_while_the_original_goes() {
    model(|mut heap, owner, probe| {
        let (other, probe) = (owner.clone(), probe.clone());
        let thread = spawn(move || {
            let clone = other.clone();
            drop(other);
            assert_eq!(probe.read(), 0);
            drop(clone);
        });
        drop(owner);
        yield_now();
        let early = heap.reclaim();
        join([thread]);
        assert_eq!(early + heap.reclaim(), 1);
    });
}

#[test]
fn upgrade_either_keeps_the_object_or_fails() {
    model(|mut heap, owner, probe| {
        let handle = owner.handle();
        let thread = use_and_release(owner, probe);
        let upgraded = heap.upgrade(handle);
        heap.reclaim();
        join([thread]);
        heap.reclaim();
        assert_eq!(heap.get(handle).map(|object| object.0.read()), upgraded.as_ref().map(|_| 0));
        drop(upgraded);
        heap.reclaim();
        assert_eq!(probe.drops(), 1);
    });
}

#[test]
fn the_queue_loses_none_of_the_objects_released_at_once() {
    model(|mut heap, owner, probe| {
        let second_probe = Probe::new();
        let second = heap.alloc_shared(Watched(second_probe.clone())).unwrap();
        let threads = [use_and_release(owner, probe), use_and_release(second, &second_probe)];
        yield_now();
        let early = heap.reclaim();
        join(threads);
        assert_eq!((early + heap.reclaim(), second_probe.drops()), (2, 1));
    });
}

#[test]
fn a_slot_is_reused_only_after_its_last_owner_has_let_go() {
    model(|mut heap, owner, probe| {
        let thread = use_and_release(owner, probe);
        yield_now();
        heap.reclaim();
        let next = heap.alloc_shared(Watched(Probe::new())).unwrap();
        join([thread]);
        heap.reclaim();
        assert_eq!((next.owners(), heap[&next].0.read(), heap.verify()), (1, 0, Ok(())));
    });
}

#[test]
fn the_heap_sees_what_a_lease_wrote_as_soon_as_it_can_reach_the_object() {
    model(|mut heap, owner, _| {
        let thread = write_through_lease(&mut heap, owner.handle());
        yield_now();
        assert!(heap.get(&owner).is_none_or(|object| object.0.read() == 7));
        assert!(heap.lease(&owner).ok().is_none_or(|lease| lease.0.read() == 7));
        join([thread]);
        assert_eq!((heap[&owner].0.read(), heap.stats().leases), (7, 0));
    });
}

#[test]
fn a_lease_either_starts_before_the_last_owner_goes_or_is_refused() {
    model(|mut heap, owner, probe| {
        let handle = owner.handle();
        let thread = use_and_release(owner, probe);
        let lease = heap.lease(handle).ok();
        join([thread]);
        assert_eq!((heap.reclaim(), heap.contains(handle)), (usize::from(lease.is_none()), false));
        drop(lease);
        heap.reclaim();
        assert_eq!((probe.drops(), heap.stats().leases), (1, 0));
    });
}

#[test]
fn the_later_of_the_lease_and_the_last_owner_releases_the_object() {
    model(|mut heap, owner, _| {
        let threads = [write_through_lease(&mut heap, owner.handle()), spawn(move || drop(owner))];
        yield_now();
        let early = heap.reclaim();
        join(threads);
        assert_eq!(early + heap.reclaim(), 1);
    });
}

#[test]
fn clear_waits_for_a_lease_that_is_ending() {
    model(|mut heap, owner, _| {
        let manual_probe = Probe::new();
        let manual = heap.alloc(Watched(manual_probe.clone())).unwrap();
        let thread = write_through_lease(&mut heap, manual);
        heap.clear();
        join([thread]);
        drop(owner);
        heap.reclaim();
        assert_eq!((manual_probe.drops(), heap.stats().live_objects, heap.verify()), (1, 0, Ok(())));
    });
}

#[test]
fn the_heap_is_dropped_while_owners_come_and_go() {
    model(|mut heap, owner, _| {
        let second = heap.alloc_shared(0_u8).unwrap();
        let threads = [spawn(move || drop((owner.clone(), owner))), spawn(move || drop(second))];
        drop(heap);
        join(threads);
    });
}

#[test]
fn either_the_heap_or_the_lease_drops_a_manual_object() {
    model(|mut heap, owner, _| {
        let manual_probe = Probe::new();
        let manual = heap.alloc(Watched(manual_probe.clone())).unwrap();
        drop(owner);
        let thread = write_through_lease(&mut heap, manual);
        drop(heap);
        join([thread]);
        assert_eq!(manual_probe.drops(), 1);
    });
}

#[test]
fn the_heap_a_lease_and_the_last_owner_go_in_any_order() {
    model(|mut heap, owner, _| {
        let threads = [write_through_lease(&mut heap, owner.handle()), spawn(move || drop(owner))];
        drop(heap);
        join(threads);
    });
}

/// A counted object that keeps a managed one alive, and garbage that holds `inner_owners` of its owners.
fn owned_by_garbage(heap: &mut Heap, inner_owners: usize) -> (Strong<Handle<u32>>, Handle<u32>) {
    let target = heap.alloc(7_u32).unwrap();
    let owner = heap.alloc_shared(target).unwrap();
    let garbage = heap.alloc_slice_with(inner_owners, |_| owner.clone()).unwrap();
    heap.manage(target).and(heap.manage(garbage)).unwrap();
    (owner, target)
}

#[test]
fn an_owner_that_is_cloned_and_dropped_during_a_tally_stays_a_root() {
    model(|mut heap, _, _| {
        let (owner, target) = owned_by_garbage(&mut heap, 2);
        let thread = spawn(move || {
            let clone = owner.clone();
            drop(owner);
            clone
        });
        yield_now();
        heap.collect(|_| {});
        let owner = thread.join().unwrap();
        assert_eq!((owner.owners(), heap.get(target), heap.verify()), (1, Some(&7), Ok(())));
    });
}

#[test]
fn an_owner_that_is_dropped_during_a_tally_releases_its_object_once() {
    model(|mut heap, watched, _| {
        drop(watched);
        let (owner, _) = owned_by_garbage(&mut heap, 2);
        let thread = spawn(move || drop(owner));
        yield_now();
        heap.collect(|_| {});
        join([thread]);
        heap.collect(|_| {});
        assert_eq!((heap.stats().live_objects, heap.verify()), (0, Ok(())));
    });
}

#[test]
fn compaction_moves_an_object_only_after_its_lease_has_ended() {
    model(|mut heap, owner, _| {
        let thread = write_through_lease(&mut heap, owner.handle());
        yield_now();
        heap.move_everything();
        join([thread]);
        heap.compact();
        assert_eq!((heap[&owner].0.read(), heap.stats().leases, heap.verify()), (7, 0, Ok(())));
    });
}

#[test]
fn either_the_heap_or_the_lease_drops_an_object_that_was_freed_while_leased() {
    model(|mut heap, owner, _| {
        let thread = write_through_lease(&mut heap, owner.handle());
        heap.clear();
        drop(heap);
        join([thread]);
    });
}

#[test]
fn a_lease_that_ends_as_another_begins_loses_no_array_that_is_being_dropped() {
    model(|mut heap, owner, _| {
        #[derive(Object)]
        struct Item(#[object(opaque)] Arc<()>);

        let (items, next) = (Arc::new(()), heap.alloc(0_u8).unwrap());
        let lease = heap.lease(&owner).unwrap();
        drop(owner);
        heap.reclaim();
        let array = heap.alloc_slice_with(1000, |_| Item(items.clone())).unwrap();
        drop(heap.share(array).unwrap());
        heap.compact_step(StepLimit::bytes(1000));
        assert!(!heap.contains(array) && Arc::strong_count(&items) > 1);

        let thread = spawn(move || drop(lease));
        yield_now();
        drop(heap.lease(next).unwrap());
        join([thread]);
        heap.reclaim();
        assert_eq!((Arc::strong_count(&items), heap.verify()), (1, Ok(())));
    });
}
