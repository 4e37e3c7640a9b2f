//! A heap is resident only as far as it is used, by the kernel's own figures.

#![cfg(all(feature = "std", target_os = "linux", not(any(loom, miri, feature = "asan"))))]

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use snugheap::{Group, Heap, Schedule};

const MIB: usize = 1 << 20;

/// The process's memory since a test began. Only one test at a time has a gauge.
struct Gauge {
    resident: usize,
    mapped: usize,
    _turn: MutexGuard<'static, ()>,
}

impl Gauge {
    fn start() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Self { resident: status("VmRSS:"), mapped: status("VmSize:"), _turn }
    }

    fn resident(&self) -> usize {
        status("VmRSS:").saturating_sub(self.resident)
    }

    #[track_caller]
    fn assert_below(&self, bytes: usize) {
        let resident = self.resident();
        assert!(resident < bytes, "{resident} B resident, expected less than {bytes} B");
    }
}

fn status(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

/// Interleaves arrays of 32 KiB in group 0 with arrays of 3.5 KiB in group 1.
fn interleave(heap: &mut Heap, small_per_large: usize) {
    for _ in 0..1000 {
        heap.set_group(Group(0));
        heap.alloc_slice(&[1_u8; 32 << 10]).unwrap();
        heap.set_group(Group(1));
        (0..small_per_large).for_each(|_| _ = heap.alloc_slice(&[2_u8; 3584]).unwrap());
    }
}

fn tick(heap: &mut Heap) {
    let mut schedule = Schedule::default();
    (0..1000).for_each(|_| _ = schedule.frame(heap, Duration::from_millis(16), true));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn an_unused_budget_costs_no_memory() {
    let gauge = Gauge::start();
    for budget in [16 << 30, Heap::MAX_BUDGET] {
        let mut heap = Heap::new(budget).unwrap();
        let _owner = heap.alloc_shared(1_u8).unwrap();
        heap.collect(|_| {});
        heap.compact();
        heap.verify().unwrap();
        gauge.assert_below(2 * MIB);
        // The system counts the array as committed, so it must be within a small machine's memory.
        heap.alloc_slice_zeroed::<u8>(256 * MIB).unwrap();
        gauge.assert_below(8 * MIB);
    }
}

#[test]
fn ticking_the_schedule_gives_memory_back() {
    for small_per_large in [1, 9] {
        let gauge = Gauge::start();
        let mut heap = Heap::new(256 * MIB).unwrap();
        interleave(&mut heap, small_per_large);
        assert!(gauge.resident() > heap.stats().live_bytes - MIB);
        heap.free_group(Group(1));
        tick(&mut heap);
        gauge.assert_below(heap.stats().live_bytes + 3 * MIB);
    }
}

#[test]
fn compaction_gives_back_the_pools_the_table_and_the_counts() {
    let gauge = Gauge::start();
    let mut heap = Heap::new(256 * MIB).unwrap();
    for _ in 0..2 {
        let owners = heap.alloc_slice(&[]).unwrap();
        for _ in 0..1_000_000 {
            let owner = heap.alloc_shared([1_u64; 4]).unwrap();
            heap.push(owners, owner).unwrap();
        }
        let survivor = heap.alloc(7_u8).unwrap();
        assert!(gauge.resident() > 50 * MIB);
        heap.free(owners).unwrap();
        heap.compact();
        gauge.assert_below(3 * MIB);
        assert_eq!(heap[survivor], 7);
    }
}

#[test]
fn a_lease_at_the_top_does_not_hold_the_memory_below_it() {
    let gauge = Gauge::start();
    let mut heap = Heap::new(256 * MIB).unwrap();
    interleave(&mut heap, 9);
    let top = heap.alloc_slice(&[3_u8; 4000]).unwrap();
    let lease = heap.lease(top).unwrap();
    heap.clear();
    tick(&mut heap);
    gauge.assert_below(5 * MIB);
    assert_eq!(*lease, [3; 4000]);
}

#[test]
fn huge_pages_cannot_refill_a_hole_that_was_given_back() {
    let _gauge = Gauge::start();
    let mut heap = Heap::new(256 * MIB).unwrap();
    let [below, top] = [32 * MIB, 4000].map(|len| heap.alloc_slice_with(len, |_| 1_u8).unwrap());
    let hole = heap[below][16 * MIB..].as_ptr().addr();
    let _lease = heap.lease(top).unwrap();
    heap.free(below).unwrap();
    heap.compact();

    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let holds_hole = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some((usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?).contains(&hole))
    };
    let mut mapping = maps.lines().skip_while(|line| holds_hole(line) != Some(true));
    let flags = mapping.find(|line| line.starts_with("VmFlags:")).unwrap();
    let has_huge_pages = std::fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap();
    assert_eq!(flags.contains(" nh"), has_huge_pages, "{flags}");
}

#[test]
fn a_prefaulted_heap_is_resident_from_the_start_and_stays_so() {
    let gauge = Gauge::start();
    let mut heap = Heap::builder().budget(48 * MIB).prefault(true).build().unwrap();
    assert!(gauge.resident() > 47 * MIB);
    interleave(&mut heap, 1);
    heap.clear();
    heap.compact();
    assert!(gauge.resident() > 47 * MIB);
    gauge.assert_below(50 * MIB);
}

#[test]
fn the_arena_is_unmapped_with_the_last_owner_or_lease() {
    for lease_goes_last in [false, true] {
        let gauge = Gauge::start();
        let is_mapped = || status("VmSize:").saturating_sub(gauge.mapped) > 768 * MIB;
        let mut heap = Heap::new(1024 * MIB).unwrap();
        let (owner, leased) = (heap.alloc_shared(1_u8).unwrap(), heap.alloc(2_u8).unwrap());
        let mut holders: Vec<Box<dyn Send>> = vec![Box::new(heap.lease(leased).unwrap()), Box::new(owner)];
        holders.rotate_left(usize::from(!lease_goes_last));
        drop(heap);
        while let Some(_holder) = holders.pop() {
            assert!(is_mapped());
        }
        assert!(!is_mapped());
    }
}
