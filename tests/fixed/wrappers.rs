//! `Tracked` and `Locked`. Together they are this test program's global allocator.

use std::alloc::System;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use allocator_api2::alloc::Allocator;
use snugheap::fixed::{FreeList, Linear, Locked, Misuse, Pool, Stack, Tracked};

use crate::subject::{Block, layout};

#[cfg_attr(not(miri), global_allocator)]
static GLOBAL: Locked<Tracked<FreeList>> = {
    static mut BUFFER: [MaybeUninit<u8>; 128 << 20] = [MaybeUninit::uninit(); 128 << 20];
    // SAFETY: nothing else can name `BUFFER`.
    Locked::new(Tracked::new(FreeList::new(unsafe { (&raw mut BUFFER).as_mut().unwrap() })))
};

#[test]
#[cfg_attr(miri, ignore = "not the global allocator there")]
fn the_global_allocator_serves_and_tracks_the_whole_program() {
    let name = std::hint::black_box(String::from("boss"));
    let report = GLOBAL.with(Tracked::report);
    assert!(report.blocks().iter().any(|block| block.address == name.as_ptr().addr()));
    assert_eq!(report.first_misuse(), None);
    GLOBAL.with(|tracked| tracked.inner().verify()).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(miri, ignore = "not the global allocator there")]
fn the_global_allocator_serves_before_main() {
    static EARLY: std::sync::OnceLock<Box<u32>> = std::sync::OnceLock::new();
    extern "C" fn allocate_early() {
        EARLY.get_or_init(|| Box::new(7));
    }
    #[used]
    #[unsafe(link_section = ".init_array")]
    static CONSTRUCTOR: extern "C" fn() = allocate_early;

    let address = (&raw const **EARLY.get().unwrap()).addr();
    assert_eq!(GLOBAL.with(Tracked::report).blocks()[0].address, address);
}

#[test]
fn every_allocator_can_stand_in_a_static() {
    static mut BUFFERS: [[MaybeUninit<u8>; 64]; 3] = [[MaybeUninit::uninit(); 64]; 3];
    // SAFETY: each buffer is borrowed once.
    static ALL: (Locked<Linear>, Locked<Stack>, Locked<Pool>) = unsafe {
        let [linear, stack, pool] = (&raw mut BUFFERS).as_mut().unwrap();
        let pool = Pool::new(pool, std::alloc::Layout::new::<[usize; 2]>());
        (Locked::new(Linear::new(linear)), Locked::new(Stack::new(stack)), Locked::new(pool))
    };
    for allocator in [&ALL.0 as &dyn Allocator, &ALL.1, &ALL.2] {
        Block::new(allocator, layout(8, 4), 1).unwrap().free(allocator);
    }
}

#[test]
fn threads_share_a_locked_free_list() {
    let mut buffer = Box::new_uninit_slice(1 << 18);
    let shared = Locked::new(FreeList::new(&mut buffer));
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let shared = &shared;
            scope.spawn(move || {
                let mut rng = fastrand::Rng::with_seed(seed.into());
                for _ in 0..if cfg!(miri) { 2 } else { 500 } {
                    let mut blocks =
                        [(); 20].map(|()| Block::new(shared, layout(rng.usize(..200), 8), seed).unwrap());
                    assert!(blocks.iter_mut().all(|block| block.resize(shared, layout(rng.usize(..200), 8))));
                    blocks.into_iter().for_each(|block| block.free(shared));
                }
            });
        }
    });
    assert_eq!(shared.usage().used_bytes, 0);
    shared.into_inner().verify().unwrap();
}

#[test]
fn a_panic_under_the_lock_releases_it() {
    let shared = Locked::new(Linear::new(&mut []));
    let work = || shared.with(|_| std::panic::resume_unwind(Box::new(())));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err());
    assert_eq!(shared.usage().used_bytes, 0);
}

#[test]
fn a_report_lists_what_was_never_freed_oldest_first() {
    let mut buffer = Box::new_uninit_slice(4096);
    let tracked = Tracked::new(FreeList::new(&mut buffer));
    let [mut mesh, gone, sound] =
        [("mesh", 10, 2), ("gone", 20, 1), ("sound", 30, 16)].map(|(label, size, align)| {
            tracked.set_label(label);
            std::thread::sleep(std::time::Duration::from_millis(1));
            Block::new(&tracked, layout(size, align), 1).unwrap()
        });
    assert!(mesh.resize(&tracked, layout(500, 2)));
    assert!(!mesh.resize(&tracked, layout(5000, 2)));
    gone.free(&tracked);

    let report = tracked.report();
    let rows: Vec<_> =
        report.blocks().iter().map(|block| (block.label, block.layout, block.address)).collect();
    assert_eq!(
        rows,
        [
            ("mesh", layout(500, 2), mesh.addresses().start),
            ("sound", layout(30, 16), sound.addresses().start)
        ]
    );
    assert!(report.blocks()[0].time < report.blocks()[1].time);
    assert!(report.to_string().contains("\n  block 2 (sound): 30 B aligned to 16 at 0x"), "{report}");
    assert_eq!(tracked.padding_bytes(), (512 - 500) + (48 - 30));

    assert!(mesh.resize(&tracked, layout(0, 2)) && mesh.resize(&tracked, layout(5, 2)));
    [mesh, sound].into_iter().for_each(|block| block.free(&tracked));
    assert!(tracked.report().is_clean());
}

#[test]
fn wrong_frees_never_reach_the_allocator() {
    let mut buffer = Box::new_uninit_slice(4096);
    let tracked = Tracked::new(FreeList::new(&mut buffer));
    let word = layout(8, 8);
    let [freed, live] = [(); 2].map(|()| tracked.allocate(word).unwrap().cast::<u8>());
    // SAFETY: only the first call frees a block, which is not used again.
    unsafe {
        tracked.deallocate(freed, word);
        let before = tracked.inner().usage();
        tracked.deallocate(freed, word);
        assert!(tracked.grow(freed, word, layout(64, 8)).is_err());
        for foreign in [live.add(1), NonNull::from(&word).cast()] {
            let address = foreign.addr().get();
            assert_eq!(tracked.try_deallocate(foreign, word), Err(Misuse::ForeignFree { address }));
        }
        assert!(matches!(tracked.try_deallocate(live, layout(16, 8)), Err(Misuse::WrongLayout { .. })));
        assert_eq!(tracked.inner().usage(), before);
    }
    tracked.inner().verify().unwrap();
    let report = tracked.report();
    assert_eq!((report.misuses(), report.blocks().len()), (5, 1));
    assert!(report.to_string().contains("misuses: 5, the first a double free of block 0"), "{report}");
}

#[test]
fn only_the_latest_frees_are_remembered() {
    let (tracked, word) = (Tracked::new(System), layout(8, 8));
    let blocks: Vec<_> = (0..1500).map(|_| tracked.allocate(word).unwrap().cast::<u8>()).collect();
    // SAFETY: no block is used, and none is allocated between the two rounds.
    let free = |&block| unsafe { tracked.try_deallocate(block, word) };
    assert!(blocks.iter().map(free).all(|outcome| outcome.is_ok()));
    let named = blocks.iter().map(free).map(|outcome| matches!(outcome.unwrap_err(), Misuse::DoubleFree(_)));
    assert!(named.eq((0..1500).map(|index| index >= 1500 - 1024)));
}
