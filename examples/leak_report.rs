//! A program that lives in 4 MiB of static memory, and reports what a level failed to free.
//!
//! `cargo run --example leak_report`

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::rc::Rc;

use snugheap::fixed::{FreeList, Locked, Tracked};

const BUDGET: usize = 4 << 20;

#[global_allocator]
static GLOBAL: Locked<Tracked<FreeList>> = {
    static mut BUFFER: [MaybeUninit<u8>; BUDGET] = [MaybeUninit::uninit(); BUDGET];
    // SAFETY: nothing else can name `BUFFER`.
    Locked::new(Tracked::new(FreeList::new(unsafe { (&raw mut BUFFER).as_mut().unwrap() })))
};

struct Enemy {
    path: Vec<u32>,
    target: RefCell<Option<Rc<Enemy>>>,
}

fn labelled<T>(label: &'static str, work: impl FnOnce() -> T) -> T {
    let outer = GLOBAL.with(|tracked| tracked.set_label(label));
    let made = work();
    GLOBAL.with(|tracked| tracked.set_label(outer));
    made
}

fn play_level() -> usize {
    let terrain = labelled("terrain", || vec![0u16; 512 * 512]);
    let spawn = |steps| {
        let path = labelled("paths", || (0..steps).collect());
        Rc::new(Enemy { path, target: RefCell::new(None) })
    };
    let enemies: Vec<_> = labelled("enemies", || (10..110).map(spawn).collect());

    // The bug: two enemies own each other.
    enemies[3].target.replace(Some(enemies[4].clone()));
    enemies[4].target.replace(Some(enemies[3].clone()));

    terrain.len() + enemies.iter().map(|enemy| enemy.path.len()).sum::<usize>()
}

fn main() {
    let level_start = GLOBAL.with(Tracked::allocations);
    let tiles = play_level();
    // Take the report under the lock and print it afterwards: printing allocates.
    let (report, padding) =
        GLOBAL.with(|tracked| (tracked.report_since(level_start), tracked.padding_bytes()));
    let usage = GLOBAL.usage();

    println!("played a level of {tiles} tiles and steps, at a peak of {} B", usage.peak_bytes);
    println!("in use now: {} B, of which {padding} B are headers and padding", usage.used_bytes);
    println!("{report}");

    let labels: Vec<_> = report.blocks().iter().map(|block| block.label).collect();
    assert_eq!(labels, ["paths", "enemies", "paths", "enemies"]);
}
