//! A headless strategy game: 100,000 units in 8 MiB, on a map that streams past the camera.
//!
//! ```text
//! cargo run --release --example game                        add `--features rayon` to use every core
//! cargo run --release --example game -- save FILE           saves when it ends
//! cargo run --release --example game -- load FILE           plays on from there
//! cargo run --release --example game -- rollback FRAMES     plays each frame eight times under ggrs
//! ```

mod brains;
mod frame;
mod objects;
mod rollback;
mod saves;
mod world;

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::time::Duration;

use snugheap::{Error, Heap, HeapBuilder, Schedule};

use objects::{Arrow, Spark, Unit};
use world::{CHUNK_WIDTH, SPARK_BYTES, SPARKS, SQUADS_IN_A_CHUNK, World};

const BUDGET: usize = 8 << 20;
const FRAME_TIME: Duration = Duration::from_micros(16_667);
const FRAMES: usize = 600;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (mut world, mut heap) = match &arguments[..] {
        [command, path] if command == "load" => saves::load(settings(), BufReader::new(File::open(path)?))?,
        _ => new_game(SQUADS_IN_A_CHUNK)?,
    };
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["load", _] => run(&mut world, &mut heap)?,
        ["save", path] => {
            run(&mut world, &mut heap)?;
            saves::save(&world, &mut heap, BufWriter::new(File::create(path)?))?;
        }
        ["rollback", frames] => {
            let rollbacks = rollback::run(&mut world, &mut heap, frames.parse()?)?;
            show_overlay(&world, &heap);
            println!("in sync after {rollbacks} rollbacks");
        }
        _ => return Err("usage: game [save FILE | load FILE | rollback FRAMES]".into()),
    }
    Ok(())
}

fn settings() -> HeapBuilder {
    Heap::builder().budget(BUDGET).prefault(true)
}

fn new_game(squads_in_a_chunk: usize) -> Result<(World, Heap), Error> {
    let mut heap = settings().build()?;
    Ok((World::new(&mut heap, 1, squads_in_a_chunk)?, heap))
}

fn run(world: &mut World, heap: &mut Heap) -> Result<(), Error> {
    let mut schedule = Schedule::default();
    for frame in 0..FRAMES {
        frame::play(world, heap)?;
        schedule.frame(heap, FRAME_TIME, true);
        if frame % 60 == 59 {
            show_overlay(world, heap);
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
    let (mut world, mut heap) = new_game(SQUADS_IN_A_CHUNK)?;
    run(&mut world, &mut heap)
}

#[test]
fn compaction_and_the_budget_do_not_change_the_game() -> Result<(), Error> {
    let play = |budget, end_frame: fn(&mut Heap)| {
        let mut heap = Heap::builder().budget(budget).id(1).build()?;
        let mut world = World::new(&mut heap, 7, SQUADS_IN_A_CHUNK)?;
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

#[test]
fn a_loaded_game_plays_on_as_the_saved_one_does() -> Outcome {
    let ((mut world, mut heap), mut file) = (new_game(20)?, Vec::new());
    (0..100).try_for_each(|_| frame::play(&mut world, &mut heap))?;
    saves::save(&world, &mut heap, &mut file)?;
    let (mut loaded_world, mut loaded) = saves::load(settings(), &file[..])?;
    for _ in 0..300 {
        frame::play(&mut world, &mut heap)?;
        frame::play(&mut loaded_world, &mut loaded)?;
        assert_eq!(rollback::checksum(&loaded_world, &loaded), rollback::checksum(&world, &heap));
    }
    Ok(loaded.verify()?)
}

#[test]
fn a_small_army_stays_in_sync_for_ten_thousand_frames() -> Outcome {
    let (mut world, mut heap) = new_game(2)?;
    assert!(rollback::run(&mut world, &mut heap, 10_000)? > 9_990);
    assert!(world.fallen > 0 && heap.stats().compactions > 0, "{:?}", heap.stats());
    Ok(heap.verify()?)
}
