//! Arrays and strings beside `Vec` and `String`.

use std::hint::black_box;

use snugheap::{Error, Handle, Heap, Storable};

use crate::case::{Case, Target, Work, consume, repeat};
use crate::stores::{MIB, Store};

const PUSHES: usize = 1_000_000;
const CALLS: usize = 100_000;
const LEN: usize = 1000;
const TEXT: &str = "strings of mixed lengths, as names and lines of dialogue have, are cut from this";

/// Grows `arrays` arrays from empty to `len`, taking them in turn, and frees them; again and again.
fn push_on_heap(arrays: usize, len: usize) -> impl Work {
    let (mut heap, mut all) = (Heap::empty(), Vec::<Handle<[u64]>>::new());
    move |watch| {
        let mut grow = || {
            all.extend((0..arrays).map(|_| heap.alloc_slice::<u64>(&[]).unwrap()));
            match all[..] {
                [only] => (0..len as u64).for_each(|number| heap.push(only, number).unwrap()),
                _ => (0..len as u64).for_each(|n| all.iter().for_each(|&array| heap.push(array, n).unwrap())),
            }
            let last = black_box(&heap[all[0]])[len - 1];
            all.drain(..).for_each(|array| heap.free(array).unwrap());
            last
        };
        watch.time(|| (0..PUSHES / (arrays * len)).map(|_| grow()).sum())
    }
}

/// The filter hides the length, so the array grows as it does under `push`.
fn extend_on_heap() -> impl Work {
    let mut heap = Heap::empty();
    move |watch| {
        watch.time(|| {
            let array = heap.alloc_slice::<u64>(&[]).unwrap();
            heap.extend(array, (0..PUSHES as u64).filter(|_| true)).unwrap();
            let last = black_box(&heap[array])[PUSHES - 1];
            heap.free(array).unwrap();
            last
        })
    }
}

fn push_on_vec(arrays: usize, len: usize) -> impl Work {
    let mut all = Vec::<Vec<u64>>::new();
    move |watch| {
        let mut grow = || {
            all.resize_with(arrays, Vec::new);
            match &mut all[..] {
                [only] => (0..len as u64).for_each(|number| only.push(number)),
                all => (0..len as u64).for_each(|n| all.iter_mut().for_each(|array| array.push(n))),
            }
            let last = black_box(&all)[0][len - 1];
            all.clear();
            last
        };
        watch.time(|| (0..PUSHES / (arrays * len)).map(|_| grow()).sum())
    }
}

/// Makes an array or a string, and frees it.
fn made<T: Storable + ?Sized, P>(
    (name, peer): (&str, &'static str),
    calls: usize,
    ours: impl Fn(&mut Heap, usize) -> Result<Handle<T>, Error> + Copy + 'static,
    theirs: impl Fn(usize) -> P + Copy + 'static,
) -> Case {
    Case::new(format!("array/{name}, and free"), calls, move || {
        repeat(Heap::empty(), calls, move |heap, number| {
            let array = ours(heap, number).unwrap();
            heap.free(black_box(array)).map(consume).unwrap()
        })
    })
    .peer(peer, move || repeat((), calls, move |(), number| consume(theirs(number))))
}

fn text(number: usize) -> &'static str {
    &TEXT[..1 + number * 37 % 64]
}

fn new_arrays() -> Vec<Case> {
    #[derive(Clone)]
    #[repr(align(256))]
    struct Aligned(#[expect(dead_code, reason = "only its size matters")] [u8; 256]);

    let items = |number| text(number).as_bytes();
    // Zeroed memory costs what it costs once it is used, so each page is written.
    let touch = |bytes: &mut [u8]| bytes.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
    let zeroed = |name, calls, len| {
        let ours =
            move |heap: &mut Heap, _| heap.alloc_slice_zeroed(len).inspect(|&array| touch(&mut heap[array]));
        made((name, "Vec"), calls, ours, move |_| {
            let mut bytes = vec![0; len];
            touch(&mut bytes);
            bytes
        })
    };
    vec![
        made(
            ("alloc_str of 1 to 64 B", "String"),
            CALLS,
            |heap, n| heap.alloc_str(text(n)),
            |n| text(n).to_owned(),
        )
        .target(Target::Rate(1.0)),
        made(
            ("alloc_slice of 1 to 64 B", "Vec"),
            CALLS,
            move |heap, n| heap.alloc_slice(items(n)),
            move |n| items(n).to_vec(),
        )
        .target(Target::Rate(1.0)),
        zeroed("alloc_slice_zeroed of 4 KiB", CALLS, 4096),
        zeroed("alloc_slice_zeroed of 16 MiB", 4, 16 * MIB),
        made(
            ("alloc_bytes_aligned of 1 KiB to 256", "Vec"),
            CALLS,
            |heap, _| heap.alloc_bytes_aligned(1024, 256),
            |_| vec![Aligned([0; 256]); 4],
        ),
        made(
            ("100 push_str of 1 to 64 B", "String"),
            CALLS / 100,
            |heap, _| {
                let string = heap.alloc_str("")?;
                (0..100).try_for_each(|n| heap.push_str(string, text(n))).map(|()| string)
            },
            |_| (0..100).fold(String::new(), |string, n| string + text(n)),
        ),
        made(
            ("100000 extend_from_slice of 1 to 64 B", "Vec"),
            1,
            move |heap, _| {
                let array = heap.alloc_slice(&[])?;
                (0..CALLS).try_for_each(|n| heap.extend_from_slice(array, items(n))).map(|()| array)
            },
            move |_| {
                let mut array = Vec::new();
                (0..CALLS).for_each(|n| array.extend_from_slice(items(n)));
                array
            },
        ),
    ]
}

/// Edits an array of `LEN` words, and leaves it as long as it was.
fn edit(
    name: &str,
    calls: usize,
    ours: impl Fn(&mut Heap, Handle<[u64]>, usize) -> Result<u64, Error> + Copy + 'static,
    theirs: impl Fn(&mut Vec<u64>, usize) -> u64 + Copy + 'static,
) -> Case {
    Case::new(format!("array/{name}, {LEN} words"), calls, move || {
        let mut heap = Heap::empty();
        let array = heap.alloc_slice_with(LEN, |index| index as u64).unwrap();
        repeat((heap, array), calls, move |(heap, array), number| ours(heap, *array, number).unwrap())
    })
    .peer("Vec", move || repeat((0..LEN as u64).collect(), calls, theirs))
}

fn edits() -> Vec<Case> {
    vec![
        edit("index", CALLS, |heap, array, n| Ok(heap[array][n % 512]), |array, n| array[n % 512]),
        edit(
            "push and pop",
            CALLS,
            |heap, array, n| {
                heap.push(array, n as u64)?;
                Ok(black_box(heap).pop(array)?.unwrap())
            },
            |array, n| {
                array.push(n as u64);
                black_box(array).pop().unwrap()
            },
        ),
        edit(
            "push and swap_remove",
            CALLS,
            |heap, array, n| {
                heap.push(array, n as u64)?;
                heap.swap_remove(array, n % 512)
            },
            |array, n| {
                array.push(n as u64);
                array.swap_remove(n % 512)
            },
        ),
        edit(
            "insert and remove",
            CALLS / 10,
            |heap, array, n| {
                heap.insert(array, n % 512, n as u64)?;
                heap.remove(array, LEN / 2)
            },
            |array, n| {
                array.insert(n % 512, n as u64);
                array.remove(LEN / 2)
            },
        ),
        edit(
            "retain half and extend",
            CALLS / 100,
            |heap, array, _| {
                heap.retain(array, |item| item % 2 == 0)?;
                let kept = heap[array].len() as u64;
                heap.truncate(array, 0)?;
                heap.extend(array, 0..LEN as u64).map(|()| kept)
            },
            |array, _| {
                array.retain(|item| item % 2 == 0);
                let kept = black_box(&array).len() as u64;
                array.clear();
                array.extend(0..LEN as u64);
                kept
            },
        ),
        edit(
            "resize to double and truncate",
            CALLS / 10,
            |heap, array, n| {
                heap.resize(array, 2 * LEN, n as u64)?;
                black_box(heap).truncate(array, LEN).map(consume)
            },
            |array, n| {
                array.resize(2 * LEN, n as u64);
                black_box(array).truncate(LEN);
                1
            },
        ),
        edit(
            "reserve and shrink_to_fit",
            CALLS / 10,
            |heap, array, _| {
                heap.reserve(array, 3 * LEN)?;
                black_box(heap).shrink_to_fit(array).map(consume)
            },
            |array, _| {
                array.reserve(3 * LEN);
                black_box(array).shrink_to_fit();
                1
            },
        ),
        edit(
            "duplicate, append and free",
            CALLS / 10,
            |heap, array, _| {
                let copy = heap.duplicate(array)?;
                heap.append(copy, array)?;
                black_box(heap).free(copy).map(consume)
            },
            |array, _| {
                let mut copy = array.clone();
                copy.extend_from_slice(array);
                consume(copy)
            },
        ),
    ]
}

pub fn cases() -> Vec<Case> {
    let pushes = [(1, 1_000_000), (1, 1000), (1, 20), (1000, 1000)].map(|(arrays, len)| {
        let which = if arrays == 1 { "one array".into() } else { format!("{arrays} arrays in turn") };
        Case::new(format!("push/{which}, from empty to {len}"), PUSHES, move || push_on_heap(arrays, len))
            .peer("Vec", move || push_on_vec(arrays, len))
            .target(Target::Rate(0.5))
    });
    let extend = Case::new("push/one array, from empty to 1000000, by extend", PUSHES, extend_on_heap)
        .peer("Vec", || push_on_vec(1, PUSHES));
    pushes.into_iter().chain([extend]).chain(new_arrays()).chain(edits()).collect()
}
