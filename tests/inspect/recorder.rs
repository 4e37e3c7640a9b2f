//! The recorder, checked by reading its traces back.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use snugheap::{Faults, Group, Heap, StepLimit};

use crate::churn::Churn;
use crate::heap;

/// What a trace leaves alive: each object's type name, size and alignment, in sorted order.
fn survivors(trace: &[u8]) -> Vec<(&str, usize, usize)> {
    let mut lines = str::from_utf8(trace).unwrap().lines();
    assert_eq!(lines.next(), Some("# snugheap trace 1"));
    let (mut types, mut live) = (BTreeMap::new(), BTreeMap::new());
    for line in lines {
        let is_valid = match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["t", number, align, name] => types.insert(number, (name, align.parse().unwrap())).is_none(),
            ["a", id, size, number] => live.insert(id, (types[number], size.parse().unwrap())).is_none(),
            ["f", id] => live.remove(id).is_some(),
            _ => line == "c",
        };
        assert!(is_valid, "{line}");
    }
    let mut objects: Vec<_> = live.into_values().map(|((name, align), size)| (name, size, align)).collect();
    objects.sort_unstable();
    objects
}

fn trace_of(work: impl FnOnce(&mut Heap)) -> Vec<u8> {
    let mut heap = heap();
    let recording = heap.record(Vec::new());
    work(&mut heap);
    recording.finish().unwrap()
}

/// A writer that can be looked at while the heap has it, and whose writes `fail` at first.
#[derive(Clone, Debug, Default)]
struct Disk(Arc<Mutex<DiskState>>);

#[derive(Debug, Default)]
struct DiskState {
    bytes: Vec<u8>,
    writes: usize,
    flushes: usize,
    fail_once: bool,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut disk = self.0.lock().unwrap();
        disk.writes += 1;
        if std::mem::take(&mut disk.fail_once) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        disk.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.lock().unwrap().flushes += 1;
        Ok(())
    }
}

fn come_and_go(heap: &mut Heap) {
    for number in 0..20_000 {
        let handle = heap.alloc(number).unwrap();
        heap.free(handle).unwrap();
    }
}

#[test]
fn writes_the_documented_lines() {
    let mut id = 0;
    let trace = trace_of(|heap| {
        let list = heap.alloc_slice(&[(0_u32, 0_u8)]).unwrap();
        id = snugheap::AnyHandle::from(list).to_bits() >> 32;
        heap.reserve(list, 99).unwrap();
        heap.compact();
        heap.compact_step(StepLimit::bytes(100));
        heap.free(list).unwrap();
    });
    let expected =
        format!("# snugheap trace 1\nt 0 4 [(u32, u8)]\na {id} 8 0\nf {id}\na {id} 800 0\nc\nf {id}\n");
    assert_eq!(String::from_utf8(trace).unwrap(), expected);
}

#[test]
fn ends_with_the_heaps_objects_whenever_it_starts() {
    for (seed, operations_before) in [(1, 0), (2, 2000)] {
        let mut churn = Churn::new(heap(), seed);
        churn.run(operations_before);
        let recording = churn.heap.record(Vec::new());
        churn.run(3000);
        let mut expected: Vec<_> =
            churn.objects.iter().map(|object| (object.type_name, object.bytes)).collect();
        expected.sort_unstable();
        let trace = recording.finish().unwrap();
        assert!(survivors(&trace).into_iter().map(|(name, size, _)| (name, size)).eq(expected));
    }
}

#[test]
fn sees_every_way_to_come_and_go() {
    let trace = trace_of(|heap| {
        let cleared = heap.alloc(0_u8).unwrap();
        let (_owner, lease) = (heap.alloc_shared(0_u8).unwrap(), heap.lease(cleared).unwrap());
        heap.clear();
        drop(lease);

        let [taken, collected, grouped, replaced] = [0_u8; 4].map(|byte| heap.alloc(byte).unwrap());
        heap.take(taken).unwrap();
        heap.manage(collected).unwrap();
        heap.collect(|_| {});
        heap.regroup(grouped, Group(1)).unwrap();
        heap.free_group(Group(1));
        heap.replace(replaced, 0_u64).unwrap();

        let text = heap.alloc_str("abc").unwrap();
        heap.duplicate(text).unwrap();
        heap.push_str(text, &"x".repeat(5000)).unwrap();
        heap.truncate(text, 10).unwrap();
        heap.shrink_to_fit(text).unwrap();
        heap.alloc_with(|_| 0_u16).unwrap();

        heap.inject_faults(Faults::nth(1));
        heap.alloc(0_u8).unwrap_err();
        heap.alloc(0_u16).unwrap();
        heap.alloc_slice_zeroed::<u8>(1 << 30).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| heap.alloc_slice_with(9, |i| assert!(i < 5)))).unwrap_err();
        heap.move_everything();
    });
    assert_eq!(
        survivors(&trace),
        [("str", 3, 1), ("str", 10, 1), ("u16", 2, 2), ("u16", 2, 2), ("u64", 8, align_of::<u64>())]
    );
}

#[test]
fn keeps_an_alignment_that_was_chosen() {
    let trace = trace_of(|heap| {
        heap.alloc_slice(&[0_u8; 5]).unwrap();
        heap.alloc_bytes_aligned(6, 4).unwrap();
        heap.alloc_bytes_aligned(7, 4096).unwrap();
    });
    assert_eq!(survivors(&trace), [("[u8]", 5, 1), ("[u8]", 6, 4), ("[u8]", 7, 4096)]);
}

#[test]
fn buffers_and_flushes_when_the_heap_is_dropped() {
    let (mut heap, disk) = (heap(), Disk::default());
    let _recording = heap.record(disk.clone());
    come_and_go(&mut heap);
    heap.alloc(String::from("never freed")).unwrap();
    drop(heap);
    let disk = disk.0.lock().unwrap();
    assert_eq!(
        survivors(&disk.bytes),
        [("alloc::string::String", size_of::<String>(), align_of::<String>())]
    );
    assert!(disk.writes < 10 && disk.flushes == 1);
}

#[test]
fn reports_a_failed_write_and_leaves_no_gap_in_the_trace() {
    let (mut heap, disk) = (heap(), Disk::default());
    disk.0.lock().unwrap().fail_once = true;
    let recording = heap.record(disk.clone());
    come_and_go(&mut heap);
    heap.verify().unwrap();
    assert_eq!(recording.finish().unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(disk.0.lock().unwrap().writes, 1);
}

#[test]
fn a_writer_that_panics_leaves_the_heap_whole() {
    let (mut heap, disk) = (heap(), Disk::default());
    catch_unwind(|| panic!("poisons {:?}", disk.0.lock())).unwrap_err();
    let recording = heap.record(disk);
    catch_unwind(AssertUnwindSafe(|| come_and_go(&mut heap))).unwrap_err();
    come_and_go(&mut heap);
    heap.verify().unwrap();
    assert_eq!(heap.stats().live_objects, 0);
    assert_eq!(recording.finish().unwrap_err().to_string(), "the trace's writer panicked");
}

#[test]
fn a_new_recording_ends_the_last_and_is_whole_by_itself() {
    let mut heap = heap();
    let first = heap.record(Vec::new());
    let early = heap.alloc(0_u8).unwrap();
    let second = heap.record(Vec::new());
    heap.free(early).unwrap();
    let late = heap.alloc(0_u16).unwrap();
    heap.stop_recording();
    heap.free(late).unwrap();
    assert_eq!(survivors(&first.finish().unwrap()), [("u8", 1, 1)]);
    assert_eq!(survivors(&second.finish().unwrap()), [("u16", 2, 2)]);
}
