//! Compacts a heap that occupied 380 MiB before half of its objects were freed at random: at once, and in steps.

use std::hint::black_box;

use snugheap::{AnyHandle, Heap, StepLimit};

use crate::case::{Case, Figure, Round, Target, Work};
use crate::pauses::{STEP, pauses};
use crate::ring;
use crate::stores::{MIB, Store, seeded, shuffled};

const USED_BYTES: usize = 380 * MIB;
const REPLACED_BETWEEN_STEPS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    /// Objects of 24, 48 and 112 B.
    Objects,
    /// Objects of 48 B, each with a link to a random survivor.
    Linked,
    /// Arrays of 8 B to 16 KiB.
    Arrays,
}

#[derive(Clone, Copy)]
struct Recipe {
    contents: Contents,
    aged: bool,
    pages: Pages,
}

#[derive(Clone, Copy, PartialEq)]
enum Pages {
    Default,
    Huge,
    Prefaulted,
}

impl Recipe {
    fn name(self) -> String {
        let contents = match self.contents {
            Contents::Objects => "objects",
            Contents::Linked => "linked objects",
            Contents::Arrays => "arrays",
        };
        let age = if self.aged { "aged" } else { "fresh" };
        let pages = match self.pages {
            Pages::Default => "default",
            Pages::Huge => "huge pages",
            Pages::Prefaulted => "prefaulted",
        };
        format!("380 MiB of {contents}, {age}, {pages}")
    }

    /// The same `seed` gives the same size.
    fn add(self, heap: &mut Heap, seed: u16) -> AnyHandle {
        match (self.contents, seed % 3) {
            (Contents::Objects, 0) => heap.add([1_u64; 3]).into(),
            (Contents::Objects, 1) => heap.add([1_u64; 6]).into(),
            (Contents::Objects, _) => heap.add([1_u64; 14]).into(),
            (Contents::Linked, _) => heap.add(ring::node(1)).into(),
            (Contents::Arrays, _) => {
                heap.alloc_slice_with(1 + usize::from(seed >> 5 >> (seed % 8)), |_| 1_u64).unwrap().into()
            }
        }
    }

    /// The heap, and its survivors with their seeds.
    fn half_freed(self) -> (Heap, Vec<(AnyHandle, u16)>) {
        let builder = Heap::builder().budget(512 * MIB).prefault(self.pages == Pages::Prefaulted);
        let mut heap =
            if self.pages == Pages::Huge { builder.huge_pages(true) } else { builder }.build().unwrap();
        let (mut rng, mut objects) = (seeded(), Vec::new());
        while heap.stats().used_bytes < USED_BYTES {
            objects.extend((0..256).map(|_| rng.u16(..)).map(|seed| (self.add(&mut heap, seed), seed)));
        }
        // Ageing replaces a random half, twice.
        for _ in 0..if self.aged { 2 } else { 0 } {
            rng.shuffle(&mut objects);
            let half = objects.len() / 2;
            objects[..half].iter().for_each(|&(handle, _)| heap.free(handle).unwrap());
            objects[..half].iter_mut().for_each(|(handle, seed)| *handle = self.add(&mut heap, *seed));
        }
        objects.retain(|&(handle, _)| rng.bool() || heap.free(handle).map(|()| false).unwrap());
        if self.contents == Contents::Linked {
            let ring = shuffled(objects.iter().map(|&(handle, _)| heap.downcast(handle).unwrap()));
            ring::close_ring(&mut heap, &ring);
        }
        (heap, objects)
    }
}

/// The outcome is the heap's size afterwards.
fn at_once(recipe: Recipe) -> impl Work {
    move |watch| {
        let (mut heap, _) = recipe.half_freed();
        assert!(watch.time(|| heap.compact()).reclaimed_bytes > USED_BYTES / 4);
        heap.stats().used_bytes as u64
    }
}

/// Objects are replaced by others of their size, so that the result compares with that of [`at_once`].
fn in_steps(recipe: Recipe) -> impl Work {
    move |watch| {
        let ((mut heap, mut objects), mut rng) = (recipe.half_freed(), seeded());
        while !watch.time(|| heap.compact_step(StepLimit::time(STEP))).done {
            for _ in 0..REPLACED_BETWEEN_STEPS {
                let victim = rng.usize(..objects.len());
                let (handle, seed) = &mut objects[victim];
                let new = recipe.add(&mut heap, *seed);
                heap.free(std::mem::replace(handle, new)).unwrap();
            }
        }
        heap.stats().used_bytes as u64
    }
}

fn memcpy() -> impl Work {
    let (from, mut to) = (vec![1_u8; USED_BYTES], vec![2_u8; USED_BYTES]);
    move |watch| {
        watch.time(|| black_box(&mut to).copy_from_slice(black_box(&from)));
        0
    }
}

fn pauses_and_size(name: &str, ours: &[Round], full: &[Round]) -> Vec<Figure> {
    let size = Figure {
        name: format!("{name}: largest final size"),
        ours: ours.iter().map(|round| round.outcome).max().unwrap() as f64,
        peer: Some(("compact", full[0].outcome as f64)),
        target: Some(Target::Size(1.05)),
    };
    pauses(name, ours).into_iter().chain([size]).collect()
}

pub fn cases() -> Vec<Case> {
    let recipe = |contents, aged, pages| Recipe { contents, aged, pages };
    let recipes = [
        recipe(Contents::Objects, false, Pages::Default),
        recipe(Contents::Objects, true, Pages::Default),
        recipe(Contents::Linked, false, Pages::Default),
        recipe(Contents::Arrays, false, Pages::Default),
        recipe(Contents::Objects, false, Pages::Huge),
        recipe(Contents::Objects, true, Pages::Huge),
        recipe(Contents::Objects, false, Pages::Prefaulted),
    ];
    let full = recipes.map(|recipe| {
        Case::new(format!("compact/{}", recipe.name()), 1, move || at_once(recipe))
            .peer("memcpy", memcpy)
            .target(Target::Time(2.0))
            // A copy has no outcome to compare.
            .analysis(|_, _, _| Vec::new())
    });
    let stepped = recipes[..4].iter().map(|&recipe| {
        Case::new(format!("steps/{}", recipe.name()), 1, move || in_steps(recipe))
            .peer("compact", move || at_once(recipe))
            .target(Target::Time(2.0))
            .analysis(pauses_and_size)
    });
    full.into_iter().chain(stepped).collect()
}
