//! Strings that are looked up in a weak table, made if they are missing, and kept in fields for a while.

use std::collections::HashMap;
use std::hash::BuildHasher;

use fastrand::Rng;
use gc_arena::lock::{Lock, RefLock};
use gc_arena::{Arena, Collect, Gc, GcWeak, Rootable};
use hashbrown::DefaultHashBuilder;
use snugheap::{Handle, Weak};

use super::{catch_up, roomy_heap};
use crate::case::Work;
use crate::stores::{Store, seeded};

pub const STRINGS: usize = 3_000_000;
const STRINGS_PER_RUN: usize = 1000;
const RECORDS: usize = 8192;
const FIELDS: usize = 32;

/// By the hash of the text. Both sides drop its dead entries whenever it has doubled.
type Table<W> = HashMap<u64, W, DefaultHashBuilder>;

/// The peer's string lies inside its object, which spares it a second allocation.
#[derive(Clone, Copy, Collect, PartialEq, Eq, Hash)]
#[collect(require_static)]
struct Word {
    len: u8,
    bytes: [u8; 31],
}

impl Word {
    /// A few words are common and most are rare, as in a text.
    fn draw(rng: &mut Rng) -> Self {
        let bits = rng.u32(4..32);
        let (mut letters, mut bytes) = (Rng::with_seed(rng.u64(..1 << bits)), [0; 31]);
        let len = letters.u8(8..32);
        letters.fill(&mut bytes[..len.into()]);
        Self { len, bytes }
    }

    fn text(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

fn purge_when_doubled<W>(table: &mut Table<W>, kept: &mut usize, is_alive: impl Fn(&W) -> bool) {
    if table.len() > 2 * *kept {
        table.retain(|_, word| is_alive(word));
        *kept = table.len();
    }
}

pub fn ours() -> impl Work {
    let (mut heap, mut rng, hasher) = (roomy_heap(), seeded(), DefaultHashBuilder::default());
    let records: Vec<_> = (0..RECORDS).map(|_| heap.add([None::<Handle<[u8]>>; FIELDS])).collect();
    let (mut table, mut kept) = (Table::<Weak<[u8]>>::default(), 0);
    move |watch| {
        watch.time(|| {
            for _ in 0..STRINGS / STRINGS_PER_RUN {
                for _ in 0..STRINGS_PER_RUN {
                    let word = Word::draw(&mut rng);
                    let hash = hasher.hash_one(word.text());
                    let known = table.get(&hash).filter(|&&known| heap.get(known) == Some(word.text()));
                    let string = known.map(|known| known.handle()).unwrap_or_else(|| {
                        let string = heap.alloc_slice(word.text()).unwrap();
                        table.insert(hash, string.into());
                        string
                    });
                    heap[records[rng.usize(..RECORDS)]][rng.usize(..FIELDS)] = Some(string);
                }
                catch_up(&mut heap, &records);
                purge_when_doubled(&mut table, &mut kept, |&word| heap.get(word).is_some());
            }
        });
        records
            .iter()
            .flat_map(|&record| heap[record])
            .flatten()
            .map(|string| heap[string].len() as u64)
            .sum()
    }
}

type Record<'gc> = [Lock<Option<Gc<'gc, Word>>>; FIELDS];

#[derive(Collect)]
#[collect(no_drop)]
struct Root<'gc> {
    records: Vec<Gc<'gc, Record<'gc>>>,
    table: Gc<'gc, RefLock<Table<GcWeak<'gc, Word>>>>,
}

pub fn theirs() -> impl Work {
    let (mut rng, hasher, mut kept) = (seeded(), DefaultHashBuilder::default(), 0);
    let mut arena = Arena::<Rootable![Root<'_>]>::new(|context| Root {
        records: (0..RECORDS).map(|_| Gc::new(context, std::array::from_fn(|_| Lock::new(None)))).collect(),
        table: Gc::new(context, RefLock::default()),
    });
    move |watch| {
        watch.time(|| {
            for _ in 0..STRINGS / STRINGS_PER_RUN {
                arena.mutate(|context, root| {
                    let mut table = root.table.borrow_mut(context);
                    purge_when_doubled(&mut table, &mut kept, |word| word.upgrade(context).is_some());
                    for _ in 0..STRINGS_PER_RUN {
                        let word = Word::draw(&mut rng);
                        let hash = hasher.hash_one(word.text());
                        let known = table.get(&hash).and_then(|known| known.upgrade(context));
                        let string = known.filter(|known| known.text() == word.text()).unwrap_or_else(|| {
                            let string = Gc::new(context, word);
                            table.insert(hash, Gc::downgrade(string));
                            string
                        });
                        let record = Gc::write(context, root.records[rng.usize(..RECORDS)]);
                        record[rng.usize(..FIELDS)].unlock().set(Some(string));
                    }
                });
                arena.collect_debt();
            }
        });
        arena.mutate(|_, root| {
            let strings =
                root.records.iter().flat_map(|record| record.as_ref()).filter_map(|field| field.get());
            strings.map(|string| u64::from(string.len)).sum()
        })
    }
}
