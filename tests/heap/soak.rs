//! A billion mixed calls on one tight heap, against a model light enough to keep up.
//!
//! `cargo test --release --test heap -- --ignored --nocapture`

use fastrand::Rng;
use snugheap::{AnyHandle, Error, Handle, Heap, Lease, Link, Object, StepLimit, Strong};

const BUDGET: usize = 256 << 10;
const SLOTS: usize = 4096;
const CALLS_PER_CHECK: u64 = 100_000;
const ROUNDS: u64 = 20;
/// The directory of the table never shrinks, and a later round may reach more rows than the first.
const DIRECTORY_BYTES: usize = 512;

#[derive(Object)]
struct Node {
    stamp: u64,
    /// Another node, and its stamp.
    peer: Option<(Link<Node>, u64)>,
}

/// An object, and what it should hold.
enum Record {
    Node(Handle<Node>, u64),
    Counted(Strong<Node>, u64),
    /// The array holds one byte, so many times.
    Bytes(Handle<[u8]>, u8, usize),
    Leased(Lease<[u8]>, u8, usize),
}

impl Record {
    fn check(&self, heap: &Heap) {
        let check_node = |node: &Node, stamp| {
            assert_eq!(node.stamp, stamp);
            assert!(node.peer.is_none_or(|(link, stamp)| heap.get(link).is_none_or(|it| it.stamp == stamp)));
        };
        let check_bytes = |bytes: &[u8], byte, len| {
            assert_eq!((bytes.len(), bytes.iter().fold(0, |wrong, it| wrong | it ^ byte)), (len, 0));
        };
        match *self {
            Self::Node(node, stamp) => check_node(&heap[node], stamp),
            Self::Counted(ref owner, stamp) => check_node(&heap[owner], stamp),
            Self::Bytes(array, byte, len) => check_bytes(&heap[array], byte, len),
            Self::Leased(ref lease, byte, len) => check_bytes(lease, byte, len),
        }
    }

    fn bytes(&self) -> usize {
        match *self {
            Self::Node(..) | Self::Counted(..) => size_of::<Node>(),
            Self::Bytes(_, _, len) | Self::Leased(_, _, len) => len,
        }
    }
}

struct Soak {
    heap: Heap,
    rng: Rng,
    slots: Vec<Option<Record>>,
    /// A sample of freed objects' handles, some of them very old.
    stale: Vec<AnyHandle>,
    /// The length that most new arrays stay under. The larger ones keep the heap full.
    typical_len: usize,
    refusals: u64,
}

impl Soak {
    /// One call that changes the heap, or asks to. The reads that check contents come on top.
    fn make_a_call(&mut self) {
        let (slot, choice) = (self.rng.usize(..SLOTS), self.rng.u32(..10_000));
        match choice {
            0..10 => _ = self.heap.compact_step(StepLimit::bytes(4 << 10)),
            10..20 => _ = self.heap.reclaim(),
            _ => {
                self.slots[slot] = match self.slots[slot].take() {
                    None => self.allocate(),
                    Some(record) => self.change(record, choice % 100),
                }
            }
        }
    }

    fn allocate(&mut self) -> Option<Record> {
        let stamp = self.rng.u64(..);
        if self.rng.bool() {
            let peer = match self.slots[self.rng.usize(..SLOTS)] {
                Some(Record::Node(peer, stamp)) => Some((self.heap.link(peer), stamp)),
                _ => None,
            };
            let node = self.heap.alloc(Node { stamp, peer }).map_err(Error::from);
            Some(Record::Node(self.granted(node, size_of::<Node>())?, stamp))
        } else {
            let (byte, len) = (stamp as u8, self.random_len());
            let array = self.heap.alloc_slice_with(len, |_| byte);
            Some(Record::Bytes(self.granted(array, len)?, byte, len))
        }
    }

    fn change(&mut self, record: Record, percent: u32) -> Option<Record> {
        record.check(&self.heap);
        match record {
            Record::Node(node, stamp) if percent < 10 => {
                let owner = self.heap.share(node);
                Some(self.granted(owner, 0).map_or(record, |owner| Record::Counted(owner, stamp)))
            }
            Record::Bytes(array, byte, len) if percent < 20 => {
                let new_len = self.random_len();
                let resized = self.heap.resize(array, new_len, byte).map_err(Error::from);
                let len = self.granted(resized, new_len.saturating_sub(len)).map_or(len, |()| new_len);
                Some(Record::Bytes(array, byte, len))
            }
            Record::Bytes(array, byte, len) if percent < 30 => {
                let pushed = self.heap.push(array, byte).map_err(Error::from);
                Some(Record::Bytes(array, byte, len + usize::from(self.granted(pushed, 1).is_some())))
            }
            // So rare that a lease is out about half the time.
            Record::Bytes(array, byte, len) if percent == 30 && self.rng.u8(..16) == 0 => {
                let lease = self.heap.lease(array);
                Some(self.granted(lease, len).map_or(record, |lease| Record::Leased(lease, byte, len)))
            }
            _ => self.release(record),
        }
    }

    /// Frees the object, drops its owner or ends its lease. Returns what is left.
    fn release(&mut self, record: Record) -> Option<Record> {
        let handle = match record {
            Record::Node(node, _) => self.heap.free(node).map(|()| node.into()),
            Record::Bytes(array, ..) => self.heap.free(array).map(|()| array.into()),
            Record::Counted(..) => return None,
            Record::Leased(lease, byte, len) => return Some(Record::Bytes(lease.handle(), byte, len)),
        };
        // Each place in the sample is overwritten half as often as the one before.
        self.stale[self.rng.u32(..).leading_zeros() as usize] = handle.unwrap();
        None
    }

    fn random_len(&mut self) -> usize {
        let most = if self.rng.u16(..1000) == 0 { BUDGET / 16 } else { self.typical_len };
        self.rng.usize(..=most)
    }

    /// Fails unless the heap granted the request for `bytes`, or had the right to refuse it.
    fn granted<T>(&mut self, outcome: Result<T, Error>, bytes: usize) -> Option<T> {
        let Err(error) = &outcome else { return outcome.ok() };
        self.refusals += 1;
        let stats = self.heap.stats();
        let is_true = match error {
            Error::Full { .. } => stats.available < bytes + 64,
            _ => matches!(error, Error::BlockedByLeases { .. }) && stats.leases > 0,
        };
        assert!(is_true, "{error}: {stats:?}");
        None
    }

    fn check_everything(&mut self) {
        self.heap.verify().unwrap();
        self.heap.reclaim();
        let records = || self.slots.iter().flatten();
        records().for_each(|record| record.check(&self.heap));
        let stats = self.heap.stats();
        assert_eq!(stats.live_objects, records().count());
        assert_eq!(stats.live_bytes, records().map(Record::bytes).sum::<usize>());
        assert!(!self.stale.iter().any(|&handle| self.heap.contains(handle)));
    }

    /// Frees the objects one by one, and returns what is then available.
    fn drain(&mut self) -> usize {
        for slot in 0..SLOTS {
            while let Some(record) = self.slots[slot].take() {
                self.slots[slot] = self.release(record);
            }
        }
        self.check_everything();
        // Nothing is left to free, but this gives back the spare rows.
        self.heap.clear();
        self.heap.stats().available
    }
}

fn soak(calls: u64) {
    let mut soak = Soak {
        heap: Heap::builder().budget(BUDGET).id(1).build().unwrap(),
        rng: Rng::with_seed(1),
        slots: (0..SLOTS).map(|_| None).collect(),
        stale: vec![AnyHandle::default(); u32::BITS as usize + 1],
        typical_len: 0,
        refusals: 0,
    };
    let mut first_available = None;
    for round in 1..=ROUNDS {
        for _ in 0..calls / ROUNDS / CALLS_PER_CHECK {
            // Calls on a full heap are slow, so only one stretch in sixteen asks for more than fits.
            soak.typical_len = if soak.rng.u8(..16) == 0 { 260 } else { soak.rng.usize(16..160) };
            (0..CALLS_PER_CHECK).for_each(|_| soak.make_a_call());
            soak.check_everything();
            if soak.rng.u8(..4) == 0 {
                soak.heap.compact();
            }
        }
        let (available, forced) = (soak.drain(), soak.heap.stats().forced_compactions);
        println!(
            "{} calls, {} refused, {forced} forced compactions; {available} B available when empty",
            calls / ROUNDS * round,
            soak.refusals
        );
        let first = *first_available.get_or_insert(available);
        assert!((first - DIRECTORY_BYTES..=first).contains(&available), "`available` has drifted");
        let all = soak.heap.alloc_slice_zeroed::<u8>(available - 64).unwrap();
        soak.heap.free(all).unwrap();
    }
    assert!(first_available > Some(BUDGET / 16 * 15), "memory was lost in the first round");
    assert!(soak.refusals > 0 && soak.heap.stats().forced_compactions > 0, "the budget was not tight");
}

#[test]
#[ignore = "takes minutes in a release build"]
fn a_billion_calls_lose_nothing() {
    soak(std::env::var("SNUGHEAP_SOAK_CALLS").map_or(1_000_000_000, |it| it.parse().unwrap()));
}
