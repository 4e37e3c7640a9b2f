//! Random calls on maps in a small heap, against lists of their entries.

use fastrand::Rng;
use snugheap::{ByContent, Handle, Heap, Link, Map, Object, StepLimit};

use crate::{Token, Tokens, fill};

const MAPS: usize = 3;

/// Both halves of an entry refer to managed objects that only the map keeps alive.
type Subject = Handle<Map<ByContent<Handle<str>>, Value>>;

#[derive(Object)]
struct Value {
    token: Token,
    twin: Link<u32>,
}

struct Run {
    heap: Heap,
    random: Rng,
    maps: [(Subject, Vec<(String, u32)>); MAPS],
    tokens: Tokens,
    ballast: Vec<Handle<[u8]>>,
    refused_inserts: usize,
    most_entries: usize,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut heap = Heap::builder().budget(128 << 10).managed(true).build().unwrap();
        let maps = [(); MAPS].map(|()| (heap.alloc_map().unwrap(), Vec::new()));
        let (random, tokens) = (Rng::with_seed(seed), Tokens::default());
        Self { heap, random, maps, tokens, ballast: Vec::new(), refused_inserts: 0, most_entries: 0 }
    }

    fn step(&mut self) {
        let which = self.random.usize(..MAPS);
        let name = format!("key {}", self.random.u32(..[6, 40, 600][which]));
        let (heap, (map, model)) = (&mut self.heap, &mut self.maps[which]);
        let (map, position) = (*map, model.iter().position(|(other, _)| *other == name));
        match self.random.u32(..1000) {
            0..500 => self.insert(which, name, position),
            500..700 => {
                let removed = heap.map_remove(map, name.as_str()).unwrap();
                let removed = removed.map(|(key, value)| (heap[key.0].to_owned(), value.token.number));
                assert_eq!(removed, position.map(|position| model.swap_remove(position)));
            }
            700..850 => {
                let found = heap.map_get_mut(map, name.as_str()).unwrap().map(|value| value.token.number);
                assert_eq!(found, position.map(|position| model[position].1));
            }
            850..855 => {
                heap.map_retain(map, |heap, _, value| heap[value.twin] % 4 != 0).unwrap();
                for position in (0..model.len()).rev() {
                    if model[position].1 % 4 == 0 {
                        model.swap_remove(position);
                    }
                }
            }
            855 => {
                heap[map].clear();
                model.clear();
            }
            856..875 => {
                let (more, before) = (self.random.usize(..300), heap[map].capacity());
                match heap.map_reserve(map, more) {
                    Ok(()) => assert!(heap[map].capacity() >= model.len() + more),
                    Err(error) => assert!(error.is_out_of_memory() && heap[map].capacity() == before),
                }
            }
            875..910 => heap.map_shrink_to_fit(map).unwrap(),
            _ => self.disturb(),
        }
    }

    fn insert(&mut self, which: usize, name: String, position: Option<usize>) {
        let (heap, (map, model), number) =
            (&mut self.heap, &mut self.maps[which], self.random.u32(..1 << 20));
        let (Ok(key), Ok(twin)) = (heap.alloc_str(&name), heap.alloc(number)) else { return };
        if self.random.u32(..20) == 0 {
            self.ballast.extend(fill(heap));
        }
        let value = Value { token: self.tokens.make(number), twin: heap.link(twin) };
        let before = (heap.stats().available, heap[*map].capacity());
        match (heap.map_insert(*map, ByContent(key), value), position) {
            (Ok(Some(old)), Some(at)) => {
                assert_eq!(old.token.number, std::mem::replace(&mut model[at].1, number))
            }
            (Ok(None), None) => model.push((name, number)),
            (Err(refusal), None) => {
                assert!(refusal.error().is_out_of_memory());
                assert_eq!((heap.stats().available, heap[*map].capacity()), before);
                let (returned, value) = refusal.into_inner();
                assert_eq!((returned.0, value.token.number), (key, number));
                self.refused_inserts += 1;
            }
            _ => panic!("the map and the model disagree on whether `{name}` is there"),
        }
        self.most_entries = self.most_entries.max(model.len());
    }

    fn disturb(&mut self) {
        let (heap, maps) = (&mut self.heap, self.maps.each_ref().map(|(map, _)| *map));
        match self.random.u32(..8) {
            0 => _ = heap.compact(),
            1 => _ = heap.move_everything(),
            2 => _ = heap.compact_in_order(|roots| roots.add(&maps)),
            3 | 4 => _ = heap.compact_step(StepLimit::bytes(self.random.usize(1..4096))),
            _ => {
                self.ballast.clear();
                heap.collect(|roots| roots.add(&maps));
                let entries: usize = self.maps.iter().map(|(_, model)| model.len()).sum();
                assert_eq!(heap.stats().live_objects, MAPS + 2 * entries);
            }
        }
    }

    fn check(&self) {
        let heap = &self.heap;
        heap.verify().unwrap();
        for (map, model) in &self.maps {
            let entries = heap[*map].iter().map(|(key, value)| (&heap[key.0], heap[value.twin]));
            assert!(entries.eq(model.iter().map(|(name, number)| (name.as_str(), *number))));
            for (name, number) in model {
                assert_eq!(heap.map_get(*map, name.as_str()).unwrap().unwrap().token.number, *number);
            }
        }
        assert_eq!(self.tokens.alive(), self.maps.iter().map(|(_, model)| model.len()).sum());
    }
}

#[test]
fn maps_agree_with_lists_of_their_entries() {
    let (seeds, steps) = if cfg!(miri) { (1, 200) } else { (8, 10_000) };
    for seed in 0..seeds {
        let mut run = Run::new(seed);
        for step in 0..steps {
            run.step();
            if step % 8 == 0 {
                run.check();
            }
        }
        let covered = (run.refused_inserts, run.most_entries);
        assert!(cfg!(miri) || covered.0 > 10 && covered.1 > 80, "seed {seed} covered only {covered:?}");
        drop(run.heap);
        assert_eq!(run.tokens.alive(), 0);
    }
}

/// The map stays at its capacity, so that removals leave deleted buckets and the index is rebuilt in place.
#[test]
fn a_full_map_can_trade_keys_for_ever_in_a_full_heap() {
    let mut heap = crate::heap(64 << 10);
    let map = heap.alloc_map::<u32, u32>().unwrap();
    heap.map_reserve(map, 200).unwrap();
    fill(&mut heap);
    let capacity = heap[map].capacity() as u32;
    for key in 0..if cfg!(miri) { 600 } else { 2_000_000_u32 } {
        if let Some(old) = key.checked_sub(capacity) {
            assert_eq!(heap.map_remove(map, &old), Ok(Some((old, !old))));
        }
        assert_eq!(heap.map_insert(map, key, !key), Ok(None));
    }
}
