//! Random calls on small, nearly full heaps, against a model too simple to be wrong.

mod calls;
mod objects;

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use snugheap::{AnyHandle, Error, Group, Heap, Lease, Strong};

use calls::KINDS_OF_CALL;
use objects::{Node, Value};

const CALLS_PER_CHECK: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lifetime {
    Manual,
    Counted,
    Managed,
    /// Managed and counted. It is merely managed again once its last owner is reclaimed.
    Shared,
}

impl Lifetime {
    fn is_counted(self) -> bool {
        matches!(self, Self::Counted | Self::Shared)
    }
}

struct Record {
    value: Value,
    lifetime: Lifetime,
    group: Group,
}

/// A heap, and what it should hold.
struct World {
    heap: Heap,
    rng: Rng,
    records: BTreeMap<AnyHandle, Record>,
    /// Every record's handle, and some that have gone stale.
    handles: Vec<AnyHandle>,
    /// The owners outside the heap.
    owners: Vec<Strong<Node>>,
    byte_owners: Vec<Strong<[u8]>>,
    /// Each lease, with the address and the contents that it began with.
    leases: Vec<(Lease<[u8]>, usize, Vec<u8>)>,
    /// Each live `Node` holds a clone, so this counts their drops.
    nodes: Arc<()>,
    compacts_on_failure: bool,
    /// The length that most new arrays stay under. It changes now and then, as with a new level.
    typical_len: usize,
    refusals: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let budget = [16 << 10, 64 << 10, 100_003, 300 << 10, 2 << 20][seed as usize % 5];
        let compacts_on_failure = seed % 7 != 6;
        let builder = Heap::builder().compact_on_failure(compacts_on_failure).id(rng.u32(..));
        let builder = if seed.is_multiple_of(2) {
            builder.budget(budget)
        } else {
            builder.buffer(&mut crate::leak_buffer(budget + 64)[rng.usize(..64)..][..budget])
        };
        Self {
            heap: builder.build().unwrap(),
            rng,
            records: BTreeMap::new(),
            handles: Vec::new(),
            owners: Vec::new(),
            byte_owners: Vec::new(),
            leases: Vec::new(),
            nodes: Arc::new(()),
            compacts_on_failure,
            typical_len: 64,
            refusals: 0,
        }
    }

    fn is_leased(&self, handle: AnyHandle) -> bool {
        self.leases.iter().any(|(lease, ..)| AnyHandle::from(lease.handle()) == handle)
    }

    /// Fails unless the heap had the right to refuse `bytes`.
    fn accept_refusal(&mut self, error: &Error, bytes: usize) {
        self.refusals += 1;
        match error {
            Error::Full { .. } => {
                assert!(bytes + 64 > self.heap.stats().available, "{error}: {:?}", self.heap)
            }
            Error::BlockedByLeases { .. } => assert!(!self.leases.is_empty(), "{error}"),
            Error::Fragmented { .. } => assert!(!self.compacts_on_failure, "{error}"),
            _ => panic!("{error}"),
        }
    }

    fn owned_from_outside(&self) -> impl Iterator<Item = AnyHandle> {
        self.owners.iter().map(AnyHandle::from).chain(self.byte_owners.iter().map(AnyHandle::from))
    }

    /// The counted objects that nothing owns any more, and those that only the mortal ones among them owned.
    fn unowned_where(&self, is_mortal: impl Fn(AnyHandle, &Record) -> bool) -> Vec<AnyHandle> {
        let mut owners: BTreeMap<AnyHandle, usize> = BTreeMap::new();
        for owned in self.owned_from_outside().chain(self.records.values().filter_map(|it| it.value.child()))
        {
            *owners.entry(owned).or_default() += 1;
        }
        let counted = self.records.iter().filter(|(_, record)| record.lifetime.is_counted());
        let mut unowned: Vec<_> =
            counted.map(|(&handle, _)| handle).filter(|it| !owners.contains_key(it)).collect();
        let mut next = 0;
        while let Some(&handle) = unowned.get(next) {
            let record = &self.records[&handle];
            if let Some(child) = record.value.child().filter(|it| self.records.contains_key(it))
                && is_mortal(handle, record)
            {
                *owners.get_mut(&child).unwrap() -= 1;
                unowned.extend((owners[&child] == 0).then_some(child));
            }
            next += 1;
        }
        unowned
    }

    fn unowned(&self) -> Vec<AnyHandle> {
        self.unowned_where(|_, record| record.lifetime == Lifetime::Counted)
    }

    /// Any call that makes room or compacts may have reclaimed some of the unowned objects. After one that
    /// promises to, they are `all` gone.
    fn follow_reclaim(&mut self, all: bool) {
        for handle in self.unowned() {
            let record = self.records.get_mut(&handle).unwrap();
            if record.lifetime == Lifetime::Shared {
                record.lifetime = if all { Lifetime::Managed } else { Lifetime::Shared };
            } else if all || !self.heap.contains(handle) {
                assert!(!self.heap.contains(handle));
                self.records.remove(&handle);
            }
        }
    }

    fn reclaim(&mut self) {
        self.heap.reclaim();
        self.follow_reclaim(true);
    }

    /// As `pick`, and the model is sure whether the object is still counted.
    fn pick_settled(&mut self) -> AnyHandle {
        let handle = self.pick();
        if self.records.get(&handle).is_some_and(|record| record.lifetime == Lifetime::Shared) {
            self.reclaim();
        }
        handle
    }

    fn check_everything(&mut self) {
        self.heap.verify().unwrap();
        self.reclaim();
        for &handle in &self.handles {
            assert_eq!(self.heap.contains(handle), self.records.contains_key(&handle));
        }
        for (&handle, record) in self.records.iter().filter(|(handle, _)| !self.is_leased(**handle)) {
            assert_eq!(Value::read(&self.heap, handle), record.value);
            assert_eq!(self.heap.group_of(handle), Some(record.group));
        }
        for (lease, address, contents) in &self.leases {
            assert_eq!((lease.as_ptr().addr(), &**lease), (*address, &contents[..]));
        }
        let nodes = self.records.values().filter(|record| matches!(record.value, Value::Node { .. })).count();
        assert_eq!((Arc::strong_count(&self.nodes) - 1, self.heap.iter::<Node>().count()), (nodes, nodes));

        let stats = self.heap.stats();
        assert!(
            stats.used_bytes <= stats.peak_used_bytes && stats.peak_used_bytes <= stats.budget,
            "{stats:?}"
        );
        assert_eq!(stats.leases, self.leases.len());
        // An object that was freed while leased still counts, and the model has no record of it.
        if self.leases.iter().all(|(lease, ..)| self.records.contains_key(&lease.handle().into())) {
            assert_eq!(stats.live_objects, self.records.len());
            assert_eq!(stats.live_bytes, self.records.values().map(|record| record.value.bytes()).sum());
        }
    }
}

/// Makes one call for each of `choices`, which settles its kind and its arguments, on the heap that `seed`
/// picks. Returns how many requests were refused. The fuzzer calls this too.
pub fn run(seed: u64, choices: impl Iterator<Item = u32>) -> usize {
    let mut world = World::new(seed);
    for (call, choice) in choices.enumerate() {
        world.rng.seed(choice.into());
        world.make_a_call(choice % KINDS_OF_CALL);
        if call % CALLS_PER_CHECK == CALLS_PER_CHECK - 1 {
            world.check_everything();
        }
    }
    world.heap.verify().unwrap();
    let World { heap, nodes, leases, refusals, .. } = world;
    drop(heap);
    assert_eq!(Arc::strong_count(&nodes), 1, "dropping the heap drops its objects");
    assert!(leases.iter().all(|(lease, _, contents)| **lease == contents[..]), "a lease outlives its heap");
    refusals
}

#[test]
fn random_calls_agree_with_the_model_and_never_fail_falsely() {
    let seeds = std::env::var("SNUGHEAP_MODEL_SEEDS")
        .map_or(if cfg!(miri) { 2 } else { 35 }, |it| it.parse().unwrap());
    let calls = if cfg!(miri) { 300 } else { 8000 };
    let mut refusals = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        refusals += run(seed, (0..calls).map(|_| rng.u32(..)));
    }
    assert!(cfg!(miri) || refusals > seeds as usize * 50, "the heaps were not full often enough: {refusals}");
}
