//! What sets each allocator apart: where blocks go, and when their bytes come back.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use allocator_api2::alloc::Allocator;
use snugheap::fixed::{Error, Fit, FreeList, Linear, Pool, Stack};

use crate::subject::{Block, Kind, layout};

fn block(allocator: &(impl Allocator + ?Sized), size: usize) -> Block {
    Block::new(allocator, layout(size, 1), size as u8).unwrap()
}

#[test]
fn each_fit_picks_its_hole() {
    for align in [1, 64] {
        for (fit, expected) in [(Fit::First, 1), (Fit::Best, 3), (Fit::Worst, 2)] {
            Kind::FreeList(fit).run(8192, 0, |list, _| {
                let holes = [40, 800, 2000, 300].map(|size| (block(list, size), block(list, 1)).0);
                block(list, list.usage().largest_block - 1000);
                let places = holes.each_ref().map(Block::addresses);
                holes.into_iter().for_each(|hole| hole.free(list));
                let start = Block::new(list, layout(200, align), 0).unwrap().addresses().start;
                assert_eq!(places.iter().position(|hole| hole.contains(&start)), Some(expected), "{fit:?}");
            });
        }
    }
}

#[test]
fn a_full_free_list_finds_the_one_hole_with_the_right_alignment() {
    for fit in [Fit::Best, Fit::First, Fit::Worst] {
        Kind::FreeList(fit).run(8192, 0, |list, _| {
            let blocks: Vec<_> = std::iter::from_fn(|| Block::new(list, layout(8, 1), 0)).collect();
            blocks
                .into_iter()
                .filter(|block| block.addresses().start % 32 == 0)
                .for_each(|hole| hole.free(list));
            assert!(Block::new(list, layout(8, 4096), 0).is_some(), "{fit:?}");
            assert!(Block::new(list, layout(8, 4096), 0).is_none(), "{fit:?}");
        });
    }
}

#[test]
fn neighbours_merge_and_a_block_grows_into_them() {
    let mut buffer = Box::new_uninit_slice(4096);
    let list = FreeList::new(&mut buffer);
    let [mut first, left, middle, right, last] = [100; 5].map(|size| block(&list, size));
    let (start, peak) = (first.addresses().start, list.usage().used_bytes);
    [left, right, middle].into_iter().for_each(|hole| hole.free(&list));
    assert!(first.resize(&list, layout(400, 1)));
    assert_eq!((first.addresses().start, list.usage().peak_bytes), (start, peak));
    last.check();
}

#[test]
#[cfg_attr(feature = "asan", ignore = "the sanitizer reports the overrun first")]
fn verify_notices_an_overrun_into_any_word_of_the_bookkeeping() {
    // Behind the first block lie a hole's size, two links and footer, and then a used block's size.
    for (word, garbage) in
        (2..7).flat_map(|word| [3, 0x4141_4141, 0x8000_0004, u32::MAX].map(|bits| (word, bits)))
    {
        let mut buffer = [MaybeUninit::new(0); 4096];
        let list = FreeList::new(&mut buffer);
        let first = list.alloc_layout(layout(8, 1)).unwrap().cast::<u32>();
        let [hole, _, _] = [8; 3].map(|size| block(&list, size));
        hole.free(&list);
        // SAFETY: the word is within the buffer, and the list is only verified afterwards.
        unsafe { first.add(word).write(garbage) };
        assert!(list.verify().is_err(), "{garbage:#x} in word {word}");
    }
}

#[test]
fn linear_writes_nothing_in_its_buffer() {
    let mut buffer = [MaybeUninit::new(0x5Au8); 512];
    let mut linear = Linear::new(&mut buffer);
    let blocks = [1, 8, 64].map(|align| (linear.alloc_layout(layout(20, align)).unwrap(), layout(20, align)));
    // SAFETY: each block is live, with that layout.
    blocks.into_iter().for_each(|(block, layout)| unsafe { linear.deallocate(block, layout) });
    linear.reset();
    // SAFETY: the buffer was initialised above.
    assert!(buffer.iter().all(|byte| unsafe { byte.assume_init() } == 0x5A));
}

#[test]
fn a_stack_holds_a_free_out_of_order_until_its_turn() {
    let mut buffer = Box::new_uninit_slice(1024);
    let stack = Stack::new(&mut buffer);
    let bottom = block(&stack, 10);
    let over_bottom = stack.usage().used_bytes;
    let [middle, top] = [20, 30].map(|size| block(&stack, size));
    let over_top = stack.usage().used_bytes;
    middle.free(&stack);
    assert_eq!(stack.usage().used_bytes, over_top);
    top.free(&stack);
    assert_eq!(stack.usage().used_bytes, over_bottom);
    bottom.free(&stack);
    assert_eq!(stack.usage().used_bytes, 0);
}

#[test]
fn stale_and_foreign_markers_do_no_harm() {
    let mut buffer = Box::new_uninit_slice(2048);
    let (ours, theirs) = buffer.split_at_mut(1024);
    let mut stack = Stack::new(ours);
    let first = block(&stack, 40);
    let stale = stack.marker();
    first.free(&stack);
    stack.rewind(stale).unwrap();
    assert_eq!(stack.usage().used_bytes, 0, "a marker above the top raises nothing");

    let across = block(&stack, 200);
    let over_across = stack.marker();
    block(&stack, 50);
    assert_eq!(stack.rewind(Stack::new(theirs).marker()), Err(Error::ForeignMarker));
    assert_ne!(stack.marker(), over_across);
    stack.rewind(stale).unwrap();
    assert_eq!(stack.marker(), over_across);
    across.free(&stack);
    assert_eq!(stack.usage().used_bytes, 0);
}

#[test]
fn a_scope_comes_back_after_a_panic_and_counts_only_what_it_used() {
    let mut buffer = Box::new_uninit_slice(4096);
    let stack = Stack::new(&mut buffer);
    let [freed_inside, kept] = [16, 16].map(|size| block(&stack, size));
    let before = stack.marker();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        stack.scope(|outer| {
            assert!(stack.alloc(1u8).is_err());
            freed_inside.free(&stack);
            block(outer, 500);
            outer.scope(|inner| inner.alloc_buffer(500).map(drop)).unwrap();
            std::panic::resume_unwind(Box::new(7))
        })
    }));
    assert!(outcome.is_err_and(|payload| payload.is::<i32>()));
    assert_eq!(stack.marker(), before);
    assert!((1032..1100).contains(&stack.usage().peak_bytes), "{stack:?}");
    kept.free(&stack);
    assert_eq!(stack.usage().used_bytes, 0);
    assert!(Stack::new(&mut []).scope(|empty| empty.alloc(1u8).is_err()));
}

#[test]
fn allocators_nest_and_carry_collections() {
    let mut buffer = Box::new_uninit_slice(1 << 20);
    let outer = FreeList::new(&mut buffer);
    let mut middle = allocator_api2::boxed::Box::<[u8], _>::new_uninit_slice_in(1 << 19, &outer);
    let stack = Stack::new(&mut middle);
    let linear = Linear::new(stack.alloc_buffer(1 << 18).unwrap());
    let pool = Pool::new(linear.alloc_buffer(1 << 12).unwrap(), layout(8, 8));
    let list = FreeList::new(linear.alloc_buffer(1 << 17).unwrap());

    let mut squares = hashbrown::HashMap::with_hasher_in(std::hash::RandomState::new(), &list);
    squares.extend((0..300u64).map(|n| (n, allocator_api2::boxed::Box::new_in(n * n, &pool))));
    let mut roots = allocator_api2::vec::Vec::new_in(&linear);
    squares.keys().for_each(|&n| roots.push(n));
    assert!(roots.len() == 300 && roots.iter().all(|n| *squares[n] == n * n));
    assert_eq!(pool.usage().used_bytes, 300 * 8);
    drop(squares);
    assert_eq!((pool.usage().used_bytes, list.usage().used_bytes), (0, 0));
}

#[test]
fn a_free_list_resizes_into_the_space_on_both_sides_at_any_alignment() {
    use allocator_api2::alloc::Allocator;

    for (align, is_last) in [(1, false), (1, true), (64, false), (512, false), (512, true)] {
        let mut buffer = Box::new_uninit_slice(8192);
        let list = snugheap::fixed::FreeList::new(&mut buffer);
        let [before, mut block] = [1, 2].map(|seed| Block::new(&list, layout(2000, 1), seed).unwrap());
        let after = Block::new(&list, layout(2000, 1), 3).unwrap();
        let _fence = (!is_last).then(|| list.allocate(layout(2000, 1)).unwrap());
        [before, after].into_iter().for_each(|neighbour| neighbour.free(&list));
        let room = if is_last { 8100 } else { 6000 };
        assert!(!block.resize(&list, layout(room + 100, align)));
        assert!(block.resize(&list, layout(room - align, align)), "{align}, {is_last}");
        list.verify().unwrap();
    }
}
