//! A heap with every kind of storage and reference. The kept saves and the fuzzer of `load` use its schema, so
//! a type here may gain a field with a default, and change in no other way.

use std::fmt::{Debug, Write};

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use snugheap::{
    AnyHandle, ByContent, DynObject, Error, Group, Handle, Heap, Link, Map, Object, Schema, Storable, Strong,
    Weak,
};

pub trait Brain: DynObject {
    fn plan(&self) -> u32;
    fn learn(&mut self, plan: u32);
}

snugheap::dyn_object!(dyn Brain);

#[derive(Clone, Copy, Debug, Object, Serialize, Deserialize)]
#[object(implements(dyn Brain))]
pub struct Wolf(pub u32);

impl Brain for Wolf {
    fn learn(&mut self, plan: u32) {
        self.0 = plan;
    }

    fn plan(&self) -> u32 {
        self.0
    }
}

#[derive(Clone, Debug, Object, Serialize, Deserialize)]
pub struct Npc {
    pub name: String,
    pub bag: Option<Strong<[u16]>>,
    pub friend: Option<Link<Npc>>,
    pub rival: Option<Weak<Npc>>,
    pub brain: Handle<dyn Brain>,
    pub anything: AnyHandle,
}

/// It needs a body on a 64-bit target, and fits a slot on a 32-bit one.
#[derive(Clone, Copy, Debug, Object, Serialize, Deserialize)]
pub struct Ledger(pub [[usize; 20]; 2]);

pub type Names = Map<ByContent<Handle<str>>, Strong<[u16]>>;

pub fn schema() -> Schema {
    let schema = Schema::new().copied::<Wolf>().copied::<Ledger>().copied::<u64>().copied::<str>();
    let schema = schema.copied::<[u16]>().copied::<[u8]>().copied::<[usize]>().copied::<[()]>();
    let schema = schema.copied::<Map<u32, u32>>().cloned::<Npc>().cloned::<[String]>().cloned::<Names>();
    let schema =
        schema.saved::<Wolf>("wolf").saved::<Ledger>("ledger").saved::<u64>("number").saved::<str>("text");
    let schema =
        schema.saved::<[u16]>("bag").saved::<[u8]>("bytes").saved::<[usize]>("sizes").saved::<[()]>("units");
    schema
        .saved::<Map<u32, u32>>("scores")
        .saved::<Npc>("npc")
        .saved::<[String]>("lines")
        .saved::<Names>("names")
}

/// Every object with its handle, group and value, in the order of iteration.
pub fn describe(heap: &Heap) -> String {
    fn list<T: Storable + Debug + ?Sized>(heap: &Heap, text: &mut String) {
        for (handle, object) in heap.iter::<T>() {
            writeln!(text, "{handle:?} {:?} {object:?}", heap.group_of(handle).unwrap()).unwrap();
        }
    }

    let lists = [
        list::<Wolf>,
        list::<Ledger>,
        list::<u64>,
        list::<str>,
        list::<[u16]>,
        list::<[u8]>,
        list::<[usize]>,
        list::<[()]>,
        list::<Map<u32, u32>>,
        list::<Npc>,
        list::<[String]>,
        list::<Names>,
    ];
    let mut text = String::new();
    lists.iter().for_each(|list| list(heap, &mut text));
    text
}

fn pick<T: Storable + ?Sized>(heap: &Heap, rng: &mut Rng) -> Option<Handle<T>> {
    let position = rng.u32(..heap.count::<T>().max(1) as u32);
    heap.iter::<T>().nth(position as usize).map(|(handle, _)| handle)
}

fn pick_any(heap: &Heap, rng: &mut Rng) -> AnyHandle {
    let picked = match rng.u8(..8) {
        0 => pick::<Wolf>(heap, rng).map(Into::into),
        1 => pick::<Ledger>(heap, rng).map(Into::into),
        2 => pick::<[u8]>(heap, rng).map(Into::into),
        3 => pick::<[String]>(heap, rng).map(Into::into),
        4 => pick::<Names>(heap, rng).map(Into::into),
        5 => pick::<u64>(heap, rng).map(Into::into),
        _ => pick::<Npc>(heap, rng).map(Into::into),
    };
    picked.unwrap_or_default()
}

/// Makes `calls` random calls that follow from the seed and the heap alone. No owner is left outside the heap.
pub fn play(heap: &mut Heap, seed: u64, calls: usize) {
    let mut rng = Rng::with_seed(seed);
    for _ in 0..calls {
        if let Err(error) = make_a_call(heap, &mut rng) {
            assert!(matches!(error, Error::Foreign | Error::Stale | Error::GroupFull { .. }), "{error}");
        }
    }
}

fn make_a_call(heap: &mut Heap, rng: &mut Rng) -> Result<(), Error> {
    let most = if rng.u8(..8) == 0 { 300 } else { 12 };
    let (number, len) = (rng.u32(..1000), rng.u32(..most) as usize);
    match rng.u8(..31) {
        0..4 => {
            let bag = pick::<Npc>(heap, rng).and_then(|other| heap[other].bag.clone()).filter(|_| rng.bool());
            let bag = bag.map_or_else(|| heap.alloc_shared_slice(&vec![number as u16; len]), Ok)?;
            heap.alloc(Npc {
                name: format!("npc {number}"),
                bag: Some(bag),
                friend: pick(heap, rng).map(|friend| heap.link(friend)),
                rival: pick(heap, rng).map(Weak::from),
                brain: pick::<Wolf>(heap, rng).unwrap_or_default().upcast(),
                anything: pick_any(heap, rng),
            })?;
        }
        4 => _ = heap.alloc(Wolf(number))?,
        5 => _ = heap.alloc(Ledger([[number as usize; 20]; 2]))?,
        6 => _ = heap.alloc_slice(&vec![number as u8; len])?,
        7 => _ = heap.alloc_bytes_aligned(len, 1 << rng.u8(..9))?,
        8 => _ = heap.alloc_slice_with(len % 20, |line| format!("line {line}"))?,
        9 => _ = heap.alloc_slice(&vec![number as usize; len % 50])?,
        10 => _ = heap.alloc_slice(&vec![(); len % 5])?,
        11 => heap.extend_from_slice(pick::<[u8]>(heap, rng).unwrap_or_default(), &vec![7; len])?,
        12 => heap.shrink_to_fit(pick::<[u8]>(heap, rng).unwrap_or_default())?,
        13 => heap.push(pick::<[String]>(heap, rng).unwrap_or_default(), number.to_string())?,
        14 | 15 => {
            let scores =
                pick::<Map<u32, u32>>(heap, rng).filter(|_| len > 0).map_or_else(|| heap.alloc_map(), Ok)?;
            heap.map_insert(scores, number % 50, number)?;
            heap.map_remove(scores, &(len as u32))?;
        }
        16 => {
            let names = pick::<Names>(heap, rng).filter(|_| len > 0).map_or_else(|| heap.alloc_map(), Ok)?;
            let (name, bag) =
                (heap.alloc_str(&format!("name {}", number % 30))?, heap.alloc_shared_slice(&[1])?);
            heap.map_insert(names, ByContent(name), bag)?;
        }
        17 => heap.try_get_mut(pick::<Npc>(heap, rng).unwrap_or_default())?.bag = None,
        18 => heap.iter_mut::<Wolf>().for_each(|(_, wolf)| wolf.0 += 1),
        19 => _ = heap.split_mut::<u64>().0.retain(|_, value| (*value += 1, *value % 3 == 0).1),
        20 => _ = heap.replace(pick_any(heap, rng), Wolf(number))?,
        21 => _ = heap.replace(pick_any(heap, rng), Ledger([[1; 20]; 2]))?,
        22 => heap.regroup(pick_any(heap, rng), Group(rng.u16(..3)))?,
        23 => heap.manage(pick_any(heap, rng))?,
        24 => _ = heap.reclaim(),
        25 if number < 50 => (0..1200).try_for_each(|value| heap.alloc(value as u64).map(drop))?,
        25 if number < 150 => _ = heap.free_group(Group(rng.u16(..3))),
        25 if number < 250 => _ = heap.collect(|_| {}),
        25 if number < 300 => heap.limit_group(Group(rng.u16(..8)), 1 << 30)?,
        25 => _ = heap.set_group(Group(rng.u16(..3))),
        26 => heap.lease(pick::<[u8]>(heap, rng).unwrap_or_default())?.fill(number as u8),
        _ => heap.free(pick_any(heap, rng))?,
    }
    Ok(())
}
