//! A headless strategy game: 100,000 units in 8 MiB, on a map that streams past the camera.
//!
//! `cargo run --release --example game`, with `--features rayon` to move the units on every core.

mod brains;
mod frame;
mod objects;
mod world;

use std::time::Duration;

use snugheap::{Error, Heap, Schedule};

use objects::{Arrow, Spark, Unit};
use world::{CHUNK_WIDTH, SPARK_BYTES, SPARKS, World};

const BUDGET: usize = 8 << 20;
const FRAME_TIME: Duration = Duration::from_micros(16_667);
const FRAMES: usize = 600;

fn main() -> Result<(), Error> {
    let mut heap = Heap::builder().budget(BUDGET).prefault(true).build()?;
    let (mut world, mut schedule) = (World::new(&mut heap, 1)?, Schedule::default());

    for frame in 0..FRAMES {
        frame::play(&mut world, &mut heap)?;
        schedule.frame(&mut heap, FRAME_TIME, true);
        if frame % 60 == 59 {
            show_overlay(&world, &heap);
        }
    }

    let stats = heap.stats();
    println!(
        "a peak of {} KiB, and {} forced compactions",
        stats.peak_used_bytes >> 10,
        stats.forced_compactions
    );
    heap.verify()
}

/// Each of these figures costs a constant.
fn show_overlay(world: &World, heap: &Heap) {
    let chunk = &heap[heap[world.chunks].get(&(world.camera[0] / CHUNK_WIDTH)).expect("the chunk is loaded")];
    println!(
        "{:>2} {:<14} {} units, {:5} fallen, {:4} arrows, {:4} sparks in {:3}% of their cap",
        chunk.column,
        &heap[chunk.name],
        heap.count::<Unit>(),
        world.fallen,
        heap.count::<Arrow>(),
        heap.count::<Spark>(),
        100 * heap.group_bytes(SPARKS).expect("the group has a cap") / SPARK_BYTES,
    );
}

#[test]
fn runs() -> Result<(), Error> {
    main()
}

#[test]
fn compaction_and_the_budget_do_not_change_the_game() -> Result<(), Error> {
    let play = |budget, end_frame: fn(&mut Heap)| {
        let mut heap = Heap::builder().budget(budget).id(1).build()?;
        let mut world = World::new(&mut heap, 7)?;
        let mut most_spark_bytes = 0;
        for _ in 0..200 {
            frame::play(&mut world, &mut heap)?;
            end_frame(&mut heap);
            assert!(heap.count::<Unit>() >= 100_000);
            most_spark_bytes = most_spark_bytes.max(heap.group_bytes(SPARKS).expect("the group has a cap"));
        }
        assert!(world.fallen > 0 && (SPARK_BYTES - 16..=SPARK_BYTES).contains(&most_spark_bytes));
        let units = heap.iter::<Unit>().map(|(handle, unit)| (handle, unit.position, unit.health));
        Ok::<_, Error>((units.collect::<Vec<_>>(), world.rng))
    };
    assert!(play(BUDGET, |heap| _ = heap.compact())? == play(4 * BUDGET, |_| {})?);
    Ok(())
}
