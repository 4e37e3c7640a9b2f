//! Replays histories of blocks beside raw mimalloc. Each block is an array with every word written, and an
//! operation is one event: an alloc or a free.

use std::cell::LazyCell;
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, ptr, slice};

use mimalloc::sys::{mi_free, mi_malloc};
use snugheap::{Handle, Heap};

use crate::case::{Case, Mean, Target, Work};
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
        move |watch: &mut crate::case::Watch| {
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

/// The budget is twice the trace's peak.
fn read_trace(path: &Path) -> History {
    let text = String::from_utf8(zstd::decode_all(File::open(path).unwrap()).unwrap()).unwrap();
    let (mut history, mut sizes, mut live_bytes) = (History::default(), Vec::new(), 0);
    for line in text.lines() {
        let mut numbers = line.split_ascii_whitespace().skip(1).map(|word| word.parse::<usize>().unwrap());
        let (Some(id), size) = (numbers.next(), numbers.next()) else { continue };
        sizes.resize(sizes.len().max(id + 1), None);
        let old_size = std::mem::replace(&mut sizes[id], size);
        assert!(old_size.is_some() != size.is_some(), "{}: `{line}` is out of turn", path.display());
        live_bytes = live_bytes + size.unwrap_or(0) - old_size.unwrap_or(0);
        history.budget = history.budget.max(2 * live_bytes);
        history.timed.push(Event { id: id as u32, words: size.map_or(FREE, |size| size.div_ceil(8) as u32) });
    }
    let live = (0..).zip(&sizes).filter(|(_, size)| size.is_some());
    History {
        ids: sizes.len(),
        leftovers: live.map(|(id, _)| Event { id, words: FREE }).collect(),
        ..history
    }
}

fn trace_cases() -> Vec<Case> {
    let directory = env::var_os("SNUGHEAP_TRACES").map_or("../shared/traces".into(), PathBuf::from);
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(directory);
    let mut traces: Vec<_> = (fs::read_dir(&directory).into_iter().flatten().flatten())
        .filter_map(|file| {
            Some((file.file_name().to_str()?.strip_suffix(".trace.zst")?.to_owned(), file.path()))
        })
        .collect();
    if traces.is_empty() {
        eprintln!("skipping traces: no *.trace.zst in {}; set SNUGHEAP_TRACES", directory.display());
    }
    traces.sort();
    let whole_trace = |(name, path): (String, PathBuf)| {
        case(format!("trace/{name}, whole"), 1, move || read_trace(&path))
            .target(Target::Rate(0.6))
            .mean(TRACES)
    };
    traces.into_iter().map(whole_trace).collect()
}

/// Fills a heap with blocks of 8 B to 4 KiB, then frees and allocates at random around that level.
fn mixed_churn(budget: usize, percent_full: usize) -> History {
    let (mut heap, mut rng) = (Heap::new(budget).unwrap(), seeded());
    let mut history = History { budget, ..History::default() };
    let (mut blocks, mut live, mut vacant) = (Vec::new(), Vec::new(), Vec::new());
    while history.timed.len() < CHURN_EVENTS {
        let is_full = heap.stats().available < budget / 100 * (100 - percent_full);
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
        ("64 KiB", 64 << 10, 50),
        ("4 MiB", 4 * MIB, 50),
        ("64 MiB", 64 * MIB, 50),
        ("3 GiB", 3072 * MIB, 50),
        ("64 MiB", 64 * MIB, 90),
        ("4 MiB", 4 * MIB, 99),
        ("64 MiB", 64 * MIB, 99),
    ];
    let churns = heaps.map(|(size, budget, percent)| {
        case(format!("mixed sizes/{size} heap, {percent}% full"), CHURN_EVENTS, move || {
            mixed_churn(budget, percent)
        })
    });
    trace_cases().into_iter().chain(churns).collect()
}
