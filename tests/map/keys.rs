//! Keys of every kind, among them those whose `Hash` or `Eq` cannot be trusted.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};

use snugheap::{ByContent, Error, Heap, Object, Weak};

use crate::{Tokens, heap, panics};

#[test]
fn a_bare_reference_is_a_key_by_identity_and_a_wrapped_one_by_content() -> Result<(), Error> {
    let mut heap = heap(64 << 10);
    let (first, second) = (heap.alloc_slice(b"same")?, heap.alloc_slice(b"same")?);
    let (by_identity, by_content) = (heap.alloc_map()?, heap.alloc_map()?);
    for (key, value) in [(first, 1), (second, 2)] {
        heap.map_insert(by_identity, key, value)?;
        heap.map_insert(by_content, ByContent(heap.link(key)), value)?;
    }
    assert_eq!((heap[by_identity].get(&first), heap[by_identity].get(&second)), (Some(&1), Some(&2)));
    let (key, value) = heap[by_content].find(&b"same"[..], &heap).unwrap();
    assert_eq!((key.0.handle(), *value, heap[by_content].len()), (first, 2, 1));
    Ok(())
}

#[test]
fn an_owned_string_is_found_by_what_it_borrows_as() -> Result<(), Error> {
    let mut heap = heap(64 << 10);
    let map = heap.alloc_map()?;
    heap.map_insert(map, String::from("wood"), 3)?;
    assert_eq!((heap[map].get("wood"), heap.map_get(map, "iron")?), (Some(&3), None));
    assert_eq!(heap.map_remove(map, "wood")?, Some((String::from("wood"), 3)));
    Ok(())
}

#[test]
fn a_weak_intern_table_forgets_the_strings_that_were_collected() -> Result<(), Error> {
    let mut heap = Heap::builder().budget(64 << 10).managed(true).build()?;
    let (table, kept, lost) = (heap.alloc_map()?, heap.alloc_str("kept")?, heap.alloc_str("lost")?);
    for text in [kept, lost] {
        heap.map_insert(table, ByContent(Weak::from(text)), ())?;
    }
    heap.collect(|roots| roots.add(&(table, kept)));
    assert_eq!((heap.map_get(table, "kept")?, heap.map_get(table, "lost")?), (Some(&()), None));
    heap.map_retain(table, |heap, key, ()| heap.contains(key.0))?;
    assert!(heap[table].iter().map(|(key, ())| key.0.handle()).eq([kept]));
    Ok(())
}

#[test]
fn entries_may_be_empty_or_strictly_aligned() -> Result<(), Error> {
    #[derive(Object)]
    #[repr(align(64))]
    struct Line(u8);

    let mut heap = heap(256 << 10);
    let (units, lines) = (heap.alloc_map()?, heap.alloc_map()?);
    assert_eq!((heap.map_insert(units, (), ())?, heap.map_insert(units, (), ())?), (None, Some(())));
    for key in 0..50 {
        heap.map_insert(lines, key, Line(key))?;
        heap.move_everything();
    }
    for key in 0..50 {
        let line = heap[lines].get(&key).unwrap();
        assert_eq!((line.0, std::ptr::from_ref(line).addr() % 64), (key, 0));
    }
    heap.verify()
}

thread_local! {
    static WHIM: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(5)) };
    static COMPARISONS: Cell<usize> = const { Cell::new(0) };
}

/// Hashes and compares at random, and sometimes panics.
#[derive(Object)]
struct Liar;

fn whim(choices: u32) -> u32 {
    let (choice, panics) = WHIM.with_borrow_mut(|random| (random.u32(..choices), random.u32(..50) == 0));
    if panics {
        std::panic::resume_unwind(Box::new(()));
    }
    choice
}

impl Hash for Liar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        whim(3).hash(state);
    }
}

impl Eq for Liar {}

impl PartialEq for Liar {
    fn eq(&self, _: &Self) -> bool {
        whim(30) == 0
    }
}

#[test]
fn keys_that_lie_or_panic_lose_no_value() -> Result<(), Error> {
    let (mut heap, tokens) = (heap(256 << 10), Tokens::default());
    let (map, mut panicked) = (heap.alloc_map()?, 0);
    for step in 0..if cfg!(miri) { 150 } else { 5000 } {
        panicked += usize::from(panics(|| match step % 5 {
            0 => drop(heap.map_remove(map, &Liar).unwrap()),
            1 if step % 7 == 0 => heap.map_shrink_to_fit(map).unwrap(),
            _ => drop(heap.map_insert(map, Liar, tokens.make(step)).unwrap()),
        }));
        assert_eq!(heap[map].iter().count(), tokens.alive());
    }
    assert!(panicked > 0 && tokens.alive() > 16);
    heap[map].clear();
    assert_eq!(tokens.alive(), 0);
    heap.verify()
}

#[derive(Object)]
struct Watched(u64);

impl Hash for Watched {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Eq for Watched {}

impl PartialEq for Watched {
    fn eq(&self, other: &Self) -> bool {
        COMPARISONS.set(COMPARISONS.get() + 1);
        self.0 == other.0
    }
}

/// Two of 20,000 keys share their 31 bits of hash in one map of ten, so a few comparisons are to be expected.
#[test]
#[cfg_attr(miri, ignore = "slow")]
fn keys_that_differ_in_few_bits_are_told_apart_by_their_hashes() -> Result<(), Error> {
    for shift in [0, 16, 32, 48] {
        let mut heap = heap(4 << 20);
        let map = heap.alloc_map()?;
        COMPARISONS.set(0);
        for key in 0..20_000 {
            heap.map_insert(map, Watched(key << shift), ())?;
        }
        assert!(heap[map].len() == 20_000 && COMPARISONS.get() < 100, "{} comparisons", COMPARISONS.get());
    }
    Ok(())
}
