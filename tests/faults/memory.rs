//! What a heap asks of the kernel, by the kernel's own account of the heap's addresses.

use std::ops::Range;

use snugheap::Heap;

use crate::support::*;

fn page_bytes() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Allocates the first object of a heap, and finds the heap's addresses from it.
fn addresses(heap: &mut Heap) -> Range<usize> {
    let array = heap.alloc_slice_zeroed::<u8>(2000).unwrap();
    let span = heap.map().spans.into_iter().find(|span| span.objects > 0).unwrap();
    let start = (address(heap, array) - span.offset) / page_bytes() * page_bytes();
    start..start + heap.stats().budget
}

fn resident_bytes(addresses: &Range<usize>) -> usize {
    let mut pages = vec![0; addresses.len() / page_bytes()];
    // SAFETY: there is a byte for each page.
    assert_eq!(unsafe { libc::mincore(addresses.start as _, addresses.len(), pages.as_mut_ptr()) }, 0);
    pages.iter().filter(|&&page| page & 1 == 1).count() * page_bytes()
}

/// For each writable mapping among the addresses, whether it has the flag.
fn have_flag(addresses: &Range<usize>, flag: &str) -> Vec<bool> {
    let (mut is_ours, mut answers) = (false, Vec::new());
    for line in std::fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if let Some((start, end)) = words[0].split_once('-') {
            let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
            is_ours = start < addresses.end && addresses.start < end && words[1].starts_with("rw");
        } else if is_ours && words[0] == "VmFlags:" {
            answers.push(words.contains(&flag));
        }
    }
    answers
}

fn kernel_has_huge_pages() -> bool {
    std::fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap()
}

#[test]
fn huge_pages_are_asked_for_only_when_a_stall_is_expected() {
    let mut heap = heap(128 * MIB);
    let range = addresses(&mut heap);
    half_freed(&mut heap, 500_000);
    assert!(!have_flag(&range, "hg").contains(&true));
    heap.compact();
    assert_eq!(have_flag(&range, "hg").contains(&true), kernel_has_huge_pages());

    let mut prefaulted = Heap::builder().budget(16 * MIB).prefault(true).build().unwrap();
    assert_eq!(have_flag(&addresses(&mut prefaulted), "hg").contains(&true), kernel_has_huge_pages());
}

#[test]
fn an_owner_or_lease_keeps_little_of_its_dropped_heap_resident() {
    let mut heap = heap(128 * MIB);
    let range = addresses(&mut heap);
    let [_, leased, _] = [30 * MIB, 4000, 30 * MIB].map(|len| heap.alloc_slice_with(len, |_| 1_u8).unwrap());
    let (_owner, lease) = (heap.alloc_shared(1_u8).unwrap(), heap.lease(leased).unwrap());
    assert!(resident_bytes(&range) > 60 * MIB);
    drop(heap);
    assert!(resident_bytes(&range) <= 64 * page_bytes(), "{} B", resident_bytes(&range));
    assert_eq!(*lease, [1; 4000]);
}

/// Where transparent huge pages are `always` on, the kernel gives one to any aligned stretch of a writable
/// mapping that has not opted out.
#[test]
fn a_heap_with_one_object_cannot_be_given_huge_pages() {
    for builder in [Heap::builder(), Heap::builder().huge_pages(false)] {
        let mut heap = builder.budget(128 * MIB).build().unwrap();
        let range = addresses(&mut heap);
        let _owner = heap.alloc_shared(1_u8).unwrap();
        let opted_out = have_flag(&range, "nh");
        assert!(!opted_out.is_empty() && !opted_out.contains(&!kernel_has_huge_pages()), "{opted_out:?}");
        assert!(resident_bytes(&range) <= 16 * page_bytes(), "{} B", resident_bytes(&range));
    }
}
