//! Replaces arrays of mixed sizes in a heap that stays nearly or wholly full, at two budgets. An operation is
//! one allocation, with the frees that make way for it.

use snugheap::{Handle, Heap};

use crate::case::{Case, Target, Work};
use crate::stores::{MIB, prefaulted, seeded};

const INSERTS: usize = 20_000;

/// Lengths from 16 B to 4 KiB, or with `wide` from 16 B to 256 KiB with each power of two equally likely.
fn length(rng: &mut fastrand::Rng, wide: bool) -> usize {
    let most = if wide { 32 << rng.u32(..14) } else { 4096 };
    rng.usize(16..=most)
}

fn churn(budget: usize, percent: usize, wide: bool) -> impl Work {
    let (mut heap, mut rng, mut arrays) = (prefaulted(budget), seeded(), Vec::<Handle<[u8]>>::new());
    let most_used = budget / 100 * percent;
    // Returns how many arrays had to go.
    let mut insert = move || {
        let (len, mut freed) = (length(&mut rng, wide), 0);
        let has_room = |heap: &Heap| {
            percent == 100 || heap.stats().used_bytes - heap.stats().hole_bytes + len <= most_used
        };
        loop {
            if has_room(&heap)
                && let Ok(array) = heap.alloc_slice_with(len, |_| 1_u8)
            {
                arrays.push(array);
                return freed;
            }
            heap.free(arrays.swap_remove(rng.usize(..arrays.len()))).unwrap();
            freed += 1;
        }
    };
    let mut allocated = 0;
    while insert() == 0 {
        allocated += 1;
    }
    // The holes settle only once most arrays have been replaced.
    (0..allocated).for_each(|_| _ = insert());
    move |watch| watch.time(|| (0..INSERTS).map(|_| insert()).sum())
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (sizes, wide) in [("up to 4 KiB", false), ("up to 256 KiB", true)] {
        for (level, percent) in [("90%", 90), ("99%", 99), ("as full as it allows", 100)] {
            let case = Case::new(format!("full/{sizes}, {level}, 640 MiB"), INSERTS, move || {
                churn(640 * MIB, percent, wide)
            });
            let case = case.peer("64 MiB", move || churn(64 * MIB, percent, wide)).target(Target::Time(2.0));
            // The two heaps hold different arrays.
            cases.push(case.analysis(|_, _, _| Vec::new()));
        }
    }
    cases
}
