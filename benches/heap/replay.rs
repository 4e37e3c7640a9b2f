//! Replays histories of blocks beside raw mimalloc. Each block is an array with every word written, and an
//! operation is one event: an alloc or a free.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, ptr, slice};

use mimalloc::sys::{mi_free, mi_malloc};
use snugheap::{Handle, Heap};
use snugheap_cli::ledger::Totals;
use snugheap_cli::trace::{self, Reader};

use crate::case::{Case, Mean, Target, Watch, Work, consume, repeat};
use crate::stores::{MIB, prefaulted, seeded};

const TRACES: Mean = Mean { name: "traces", target: Target::Rate(1.0) };
const CHURN_EVENTS: usize = 100_000;

#[derive(Clone, Copy)]
struct Event {
    id: u32,
    /// The length of the new block, or `FREE`.
    words: u32,
}

const FREE: u32 = u32::MAX;

/// Every free names a live block, and no alloc does.
#[derive(Default)]
struct History {
    budget: usize,
    ids: usize,
    untimed: Vec<Event>,
    timed: Vec<Event>,
    /// The frees of the blocks that are live at the end.
    leftovers: Vec<Event>,
}

fn play_on_heap(heap: &mut Heap, blocks: &mut [Handle<[u64]>], events: &[Event]) {
    for &Event { id, words } in events {
        let block = &mut blocks[id as usize];
        if words == FREE {
            heap.free(*block).unwrap();
        } else {
            *block = heap.alloc_slice_with(words as usize, |_| u64::from(id)).unwrap();
        }
    }
}

/// # Safety
/// Every free names a live block.
unsafe fn play_on_mimalloc(blocks: &mut [*mut MaybeUninit<u64>], events: &[Event]) {
    for &Event { id, words } in events {
        let block = &mut blocks[id as usize];
        // SAFETY: the caller's contract for a free. A new block is aligned, and holds `words` words.
        unsafe {
            if words == FREE {
                mi_free(block.cast());
            } else {
                *block = mi_malloc(words as usize * 8).cast();
                assert!(!block.is_null());
                slice::from_raw_parts_mut(*block, words as usize).fill(MaybeUninit::new(id.into()));
            }
        }
    }
}

fn case(name: String, events: usize, history: impl FnOnce() -> History + 'static) -> Case {
    let ours = Rc::new(LazyCell::new(history));
    let theirs = Rc::clone(&ours);
    let on_heap = move || {
        let history = Rc::clone(&ours);
        let mut blocks = vec![Handle::default(); history.ids];
        move |watch: &mut Watch| {
            let mut heap = prefaulted(history.budget);
            play_on_heap(&mut heap, &mut blocks, &history.untimed);
            watch.time(|| play_on_heap(&mut heap, &mut blocks, &history.timed));
            history.leftovers.iter().filter_map(|event| heap[blocks[event.id as usize]].last()).sum()
        }
    };
    Case::new(name, events, on_heap).peer("raw mimalloc", move || on_mimalloc(Rc::clone(&theirs)))
}

fn on_mimalloc(history: Rc<LazyCell<History, impl FnOnce() -> History + 'static>>) -> impl Work {
    let mut blocks = vec![ptr::null_mut(); history.ids];
    // A block that is not empty holds its own ID.
    let mut words = vec![0; history.ids];
    history.untimed.iter().chain(&history.timed).for_each(|event| words[event.id as usize] = event.words);
    // SAFETY: a `History` frees only live blocks, and its leftovers are live, with `words` words written.
    move |watch| unsafe {
        play_on_mimalloc(&mut blocks, &history.untimed);
        watch.time(|| play_on_mimalloc(&mut blocks, &history.timed));
        let last_word = |id: usize| Some((*blocks[id].add(words[id].checked_sub(1)? as usize)).assume_init());
        let outcome = history.leftovers.iter().filter_map(|event| last_word(event.id as usize)).sum();
        play_on_mimalloc(&mut blocks, &history.leftovers);
        outcome
    }
}

fn read_events(input: impl Read, mut emit: impl FnMut(trace::Event)) -> Totals {
    let mut reader = Reader::new(input).unwrap();
    while reader.read(&mut emit).unwrap() {}
    *reader.ledger().totals()
}

/// The budget is twice the trace's peak.
fn read_trace(path: &Path) -> History {
    let mut timed = Vec::new();
    let totals = read_events(File::open(path).unwrap(), |event| match event {
        trace::Event::Alloc { block, size, .. } => {
            timed.push(Event { id: block, words: size.div_ceil(8) as u32 })
        }
        trace::Event::Free(block) => timed.push(Event { id: block, words: FREE }),
        trace::Event::Compact => {}
    });
    let mut is_live = vec![false; timed.iter().map(|event| event.id as usize + 1).max().unwrap_or(0)];
    timed.iter().for_each(|event| is_live[event.id as usize] = event.words != FREE);
    History {
        budget: (2 * totals.peak_live_bytes as usize).max(Heap::MIN_BUDGET),
        ids: is_live.len(),
        untimed: Vec::new(),
        timed,
        leftovers: (0..)
            .zip(is_live)
            .filter_map(|(id, is_live)| is_live.then_some(Event { id, words: FREE }))
            .collect(),
    }
}

/// The program's reader, beside the part of its work that it cannot avoid.
fn reader_case(name: &str, path: &Path) -> Case {
    let (ours, theirs) = (path.to_owned(), path.to_owned());
    Case::new(format!("reader/{name}, whole"), 1, move || {
        repeat(fs::read(&ours).unwrap(), 1, |file, _| {
            consume(read_events(&file[..], |event| _ = black_box(event)))
        })
    })
    .peer("zstd alone", move || {
        repeat(fs::read(&theirs).unwrap(), 1, |file, _| {
            zstd::stream::copy_decode(&file[..], io::sink()).map(consume).unwrap()
        })
    })
}

fn trace_cases() -> Vec<Case> {
    let directory = env::var_os("SNUGHEAP_TRACES").map_or("../shared/traces".into(), PathBuf::from);
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(directory);
    let mut traces: Vec<_> = (fs::read_dir(&directory).into_iter().flatten().flatten())
        .filter_map(|file| {
            Some((file.file_name().to_str()?.strip_suffix(".trace.zst")?.to_owned(), file.path()))
        })
        .collect();
    if traces.is_empty() {
        eprintln!("skipping traces: no *.trace.zst in {}; set SNUGHEAP_TRACES", directory.display());
    }
    traces.sort();
    let reader = traces.first().map(|(name, path)| reader_case(name, path));
    let whole_trace = |(name, path): (String, PathBuf)| {
        case(format!("trace/{name}, whole"), 1, move || read_trace(&path))
            .target(Target::Rate(0.6))
            .mean(TRACES)
    };
    traces.into_iter().map(whole_trace).chain(reader).collect()
}

/// Fills a heap with blocks of 8 B to 4 KiB, then frees and allocates at random around that level.
fn mixed_churn(budget: usize, percent_full: f64) -> History {
    let (mut heap, mut rng) = (Heap::new(budget).unwrap(), seeded());
    let mut history = History { budget, ..History::default() };
    let (mut blocks, mut live, mut vacant) = (Vec::new(), Vec::new(), Vec::new());
    while history.timed.len() < CHURN_EVENTS {
        let is_full = heap.stats().available < (budget as f64 * (1.0 - percent_full / 100.0)) as usize;
        let event = if is_full {
            let id = live.swap_remove(rng.usize(..live.len()));
            vacant.push(id);
            Event { id, words: FREE }
        } else {
            let id = vacant.pop().unwrap_or(blocks.len() as u32);
            blocks.resize(blocks.len().max(id as usize + 1), Handle::default());
            live.push(id);
            let longest = 1 << rng.u32(1..=9);
            Event { id, words: rng.u32(1..=longest) }
        };
        play_on_heap(&mut heap, &mut blocks, &[event]);
        if is_full || !history.timed.is_empty() { &mut history.timed } else { &mut history.untimed }
            .push(event);
    }
    let leftovers = live.into_iter().map(|id| Event { id, words: FREE }).collect();
    History { ids: blocks.len(), leftovers, ..history }
}

pub fn cases() -> Vec<Case> {
    let heaps = [
        ("64 KiB", 64 << 10, 50.0),
        ("4 MiB", 4 * MIB, 50.0),
        ("64 MiB", 64 * MIB, 50.0),
        ("2 GiB", 2048 * MIB, 50.0),
        ("64 MiB", 64 * MIB, 90.0),
        ("4 MiB", 4 * MIB, 99.0),
        ("64 MiB", 64 * MIB, 99.0),
        ("8 MiB", 8 * MIB, 99.9),
        ("128 MiB", 128 * MIB, 99.9),
    ];
    let churns = heaps.map(|(size, budget, percent)| {
        case(format!("mixed sizes/{size} heap, {percent}% full"), CHURN_EVENTS, move || {
            mixed_churn(budget, percent)
        })
    });
    trace_cases().into_iter().chain(churns).collect()
}
