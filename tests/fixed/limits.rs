//! Awkward buffers and requests, on every allocator.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use snugheap::fixed::{Error, FreeList, Linear, Pool, Stack};

use crate::subject::{Block, Kind, layout};

#[test]
fn alignment_holds_in_a_buffer_at_an_odd_address() {
    for kind in Kind::all(layout(100, 4096)) {
        kind.run(64 << 10, 1, |subject, buffer| {
            let requests = [(1, 1), (40, 32), (1, 1), (70, 64), (1, 1), (100, 4096), (1, 1), (0, 4096)];
            let blocks = requests.map(|(size, align)| Block::new(subject, layout(size, align), 7).unwrap());
            for block in blocks {
                assert!(block.addresses().all(|address| buffer.contains(&address)), "{kind:?}");
                block.free(subject);
            }
        });
    }
}

#[test]
fn huge_requests_are_refused_and_change_nothing() {
    let most = isize::MAX as usize;
    let past_32_bits = [1u64 << 32, 1 << 35, 1 << 36].map(|size| usize::try_from(size + 16).unwrap_or(most));
    let requests = past_32_bits.map(|size| layout(size, 1)).into_iter().chain([
        layout(most, 1),
        layout(most - 7, 8),
        layout(most - 4095, 4096),
        layout(1, most / 2 + 1),
        layout(most / 2 + 1, most / 2 + 1),
    ]);
    for (huge, kind) in requests.flat_map(|huge| Kind::all(layout(64, 8)).map(|kind| (huge, kind))) {
        kind.run(4096, 3, |subject, _| {
            let mut blocks = [1, 2, 3].map(|seed| Some(Block::new(subject, layout(24, 8), seed).unwrap()));
            blocks[1].take().unwrap().free(subject);
            let before = subject.usage();
            assert!(subject.allocate(huge).is_err(), "{kind:?} served {huge:?}");
            assert!(blocks.iter_mut().flatten().all(|block| !block.resize(subject, huge)), "{kind:?}");
            assert_eq!(subject.usage(), before);
            Block::new(subject, layout(24, 8), 4).unwrap().free(subject);
        });
    }
}

#[test]
fn a_slice_whose_size_overflows_is_refused() {
    let mut buffer = Box::new_uninit_slice(256);
    let stack = Stack::new(&mut buffer);
    let len = usize::MAX / 8 + 1;
    assert_eq!(stack.alloc_slice_with(len, |_| 0u64), Err(Error::TooLong { len, item_bytes: 8 }));
    assert!(stack.alloc_buffer(usize::MAX).is_err());
    assert_eq!(stack.alloc(1u64).ok(), Some(&mut 1));
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn resizing_between_all_small_sizes_keeps_contents() {
    for kind in Kind::all(layout(65, 64)) {
        for (from, to) in (0..=65).flat_map(|from| (0..=65).map(move |to| (from, to))) {
            for (align, buried) in [(1, false), (1, true), (64, true)] {
                kind.run(1024, 5, |subject, _| {
                    let mut block = Block::new(subject, layout(from, 1), from as u8).unwrap();
                    let above = buried.then(|| Block::new(subject, layout(9, 1), 9).unwrap());
                    let start = block.addresses().start;
                    assert!(block.resize(subject, layout(to, align)), "{kind:?}: {from} to {to}");
                    if align == 1 && from.min(to) > 0 && (to <= from || !buried) {
                        assert_eq!(block.addresses().start, start, "{kind:?} moved {from} to {to}");
                    }
                    above.into_iter().chain([block]).for_each(|block| block.free(subject));
                });
            }
        }
    }
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn tiny_buffers_work_or_refuse() {
    for request in [layout(1, 1), layout(8, 8), layout(17, 32)] {
        for kind in Kind::all(request) {
            for (len, offset) in (0..=256).flat_map(|len| (0..16).map(move |offset| (len, offset))) {
                kind.run(len, offset, |subject, buffer| {
                    let blocks: Vec<_> =
                        (0..=255).map_while(|seed| Block::new(subject, request, seed)).collect();
                    assert!(len < 96 || !blocks.is_empty(), "{kind:?} is of no use in {len} B");
                    assert!(subject.allocate(layout(0, 64)).is_ok());
                    subject.verify();
                    for block in blocks {
                        assert!(block.addresses().all(|address| buffer.contains(&address)));
                        block.free(subject);
                    }
                });
            }
        }
    }
}

#[test]
fn a_pool_of_empty_or_enormous_slots_refuses_cleanly() {
    let most = isize::MAX as usize;
    for slot in [layout(0, most + 1), layout(most, 1), layout(1, most / 2 + 1)] {
        Kind::Pool(slot).run(256, 1, |subject, _| {
            assert!(subject.allocate(layout(1, 1)).is_err());
            assert_eq!(subject.usage().free_bytes, 0);
        });
    }
}

#[test]
fn refusals_name_their_cause() {
    let mut buffer = Box::new_uninit_slice(1024);
    let pool = Pool::new(&mut buffer, layout(24, 8));
    assert_eq!(
        pool.alloc_layout(layout(8, 16)).unwrap_err().to_string(),
        "8 B aligned to 16 requested from a pool whose slots are 24 B aligned to 8"
    );

    let list = FreeList::new(&mut buffer);
    let blocks: Vec<_> = std::iter::from_fn(|| Block::new(&list, layout(8, 1), 0)).collect();
    let freed = blocks.into_iter().step_by(2).map(|block| block.free(&list)).count();
    let requested = layout(9, 1);
    assert_eq!(
        list.alloc_layout(requested),
        Err(Error::Full { requested, free_bytes: freed * 16, largest_block: 8 })
    );
}

#[test]
fn a_panicking_initialiser_drops_its_items_and_frees_its_block() {
    let mut buffer = Box::new_uninit_slice(1024);
    let (linear, stack) = buffer.split_at_mut(512);
    let (linear, stack, counted) = (Linear::new(linear), Stack::new(stack), Rc::new(()));
    let item = |index| if index < 5 { counted.clone() } else { std::panic::resume_unwind(Box::new(())) };
    for _ in 0..1000 {
        assert!(catch_unwind(AssertUnwindSafe(|| linear.alloc_slice_with(10, item).is_ok())).is_err());
        assert!(catch_unwind(AssertUnwindSafe(|| stack.alloc_slice_with(10, item).is_ok())).is_err());
    }
    assert_eq!(Rc::strong_count(&counted), 1);
    assert_eq!(stack.usage().used_bytes, 0);
    assert!(linear.usage().used_bytes < align_of::<Rc<()>>());
}
