//! Random calls on small, nearly full heaps, against a model too simple to be wrong.
//!
//! A new call is a method of `World` and a line in `calls::CALLS`. What must always hold goes in `checks`, and
//! a state that the calls must reach goes in `coverage`.

mod calls;
mod checks;
mod collection;
mod coverage;
mod objects;
mod rollback;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use snugheap::{AnyHandle, Error, Group, Heap, Strong};

use collection::Cycle;
use coverage::Case;
pub use coverage::Coverage;
use objects::{AnyCursor, AnyLease, Node, Token, TypeNumber, Value};

/// What stays the same throughout a run.
#[derive(Clone, Copy)]
pub struct Setup {
    /// Picks the heap's other settings.
    pub seed: u64,
    pub budget: usize,
    /// How often the whole heap is compared with the model. It also is after the last call.
    pub calls_per_check: usize,
}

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

#[derive(Clone)]
struct Record {
    value: Value,
    of: TypeNumber,
    /// The type that it was allocated with, which its row keeps.
    born_as: TypeNumber,
    lifetime: Lifetime,
    group: Group,
}

/// A lease, with the address and the value that it must keep.
struct Loan {
    lease: Box<dyn AnyLease>,
    handle: AnyHandle,
    address: usize,
    value: Value,
}

impl Loan {
    fn check(&self) {
        assert!(self.lease.address() == self.address && self.lease.value() == self.value);
    }
}

/// A cursor that is under way.
struct Tour {
    of: TypeNumber,
    cursor: AnyCursor,
    /// What it must still give, unless that is freed first.
    due: BTreeSet<AnyHandle>,
    seen: BTreeSet<AnyHandle>,
}

/// A heap, and what it should hold.
struct World<'coverage> {
    heap: Heap,
    rng: Rng,
    records: BTreeMap<AnyHandle, Record>,
    /// Every record's handle, and some that have gone stale.
    handles: Vec<AnyHandle>,
    /// The owners outside the heap: of nodes, and of any type.
    owners: Vec<Strong<Node>>,
    other_owners: Vec<(AnyHandle, Box<dyn Any>)>,
    leases: Vec<Loan>,
    tour: Option<Tour>,
    moments: Vec<rollback::Moment>,
    cycle: Cycle,
    /// Every token in the heap is a clone of this one.
    token: Token,
    /// The limit of each group.
    caps: [usize; 3],
    compacts_on_failure: bool,
    starts_managed: bool,
    /// The length that most new arrays stay under. It changes now and then, as with a new level.
    typical_len: usize,
    /// What all requests have asked for, and what was available before the call in hand.
    requested_bytes: u64,
    available_before: usize,
    coverage: &'coverage mut Coverage,
}

impl<'coverage> World<'coverage> {
    fn new(Setup { seed, budget, .. }: Setup, coverage: &'coverage mut Coverage) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (compacts_on_failure, starts_managed) = (seed % 7 != 6, seed % 5 == 4);
        let builder =
            Heap::builder().compact_on_failure(compacts_on_failure).managed(starts_managed).id(rng.u32(..));
        let builder = if rng.bool() {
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
            other_owners: Vec::new(),
            leases: Vec::new(),
            tour: None,
            moments: Vec::new(),
            cycle: Cycle::default(),
            token: Token::default(),
            caps: [usize::MAX; 3],
            compacts_on_failure,
            starts_managed,
            typical_len: 64,
            requested_bytes: 0,
            available_before: 0,
            coverage,
        }
    }

    fn is_leased(&self, handle: AnyHandle) -> bool {
        self.leases.iter().any(|loan| loan.handle == handle)
    }

    /// The leases of objects that have been freed.
    fn doomed(&self) -> impl Iterator<Item = &Loan> {
        self.leases.iter().filter(|loan| !self.records.contains_key(&loan.handle))
    }

    /// Takes the outcome of a request for `bytes`, on or from the `subjects`. Fails if the heap had no right to
    /// refuse it, or has kept something of it.
    fn granted<T>(&mut self, outcome: Result<T, Error>, bytes: usize, subjects: &[AnyHandle]) -> Option<T> {
        // Even an empty request may have to widen a pool.
        self.requested_bytes += bytes as u64 + 64;
        let Err(error) = &outcome else { return outcome.ok() };
        let available = self.heap.stats().available;
        let (case, is_true) = match error {
            Error::Full { .. } => (Case::RefusedAsFull, bytes + 64 > available),
            Error::BlockedByLeases { .. } => (Case::RefusedForLeases, !self.leases.is_empty()),
            Error::Fragmented { .. } => (Case::RefusedAsFragmented, !self.compacts_on_failure),
            &Error::GroupFull { group, requested, used, limit } => {
                (Case::RefusedForACap, limit == self.caps[usize::from(group)] && used + requested > limit)
            }
            // Making room reclaims what has lost its last owner.
            Error::Stale if self.unowned().iter().any(|handle| subjects.contains(handle)) => return None,
            _ => panic!("{error}"),
        };
        assert!(is_true, "{bytes} B: {error}: {:?}", self.heap.stats());
        assert!(
            available >= self.available_before,
            "{available} B of {} left: {error}",
            self.available_before
        );
        self.coverage.note(case, true);
        self.coverage.refusals += 1;
        None
    }

    fn owned_from_outside(&self) -> impl Iterator<Item = AnyHandle> {
        self.owners.iter().map(AnyHandle::from).chain(self.other_owners.iter().map(|&(handle, _)| handle))
    }

    /// The counted objects that nothing owns any more, and those that only the mortal ones among them owned.
    fn unowned_where(&self, is_mortal: impl Fn(AnyHandle, &Record) -> bool) -> Vec<AnyHandle> {
        let mut owners: BTreeMap<AnyHandle, usize> = BTreeMap::new();
        let owned_from_inside = self.records.values().flat_map(|record| record.value.children()).copied();
        for owned in self.owned_from_outside().chain(owned_from_inside) {
            *owners.entry(owned).or_default() += 1;
        }
        let counted = self.records.iter().filter(|(_, record)| record.lifetime.is_counted());
        let mut unowned: Vec<_> =
            counted.map(|(&handle, _)| handle).filter(|it| !owners.contains_key(it)).collect();
        let mut next = 0;
        while let Some(&handle) = unowned.get(next) {
            let record = &self.records[&handle];
            let children = if is_mortal(handle, record) { record.value.children() } else { &[] };
            for &child in children.iter().filter(|child| self.records.contains_key(child)) {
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
        let all = all && !self.has_condemned_owners();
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
}

/// Makes one call for each of `choices`, which settles its kind and its arguments. The fuzzer calls this too.
pub fn run(setup: Setup, choices: impl Iterator<Item = u32>, coverage: &mut Coverage) {
    let mut world = World::new(setup, coverage);
    for (call, choice) in choices.enumerate() {
        world.rng.seed(choice.into());
        world.make_a_call(choice);
        if (call + 1).is_multiple_of(setup.calls_per_check) {
            world.check_everything();
        }
    }
    world.check_everything();
    world.moments.clear();
    let World { heap, token, leases, .. } = world;
    drop(heap);
    let leased_tokens: usize = leases.iter().map(|loan| loan.value.tokens()).sum();
    assert_eq!(Arc::strong_count(&token.0), 1 + leased_tokens, "dropping the heap drops its objects");
    leases.into_iter().for_each(|loan| loan.check());
    assert_eq!(Arc::strong_count(&token.0), 1, "a lease that outlives its heap drops its object");
}

/// `SNUGHEAP_MODEL_SEEDS` is a number of seeds, or a range such as `70..71`.
#[test]
fn random_calls_agree_with_the_model_and_never_fail_falsely() {
    const BUDGETS: [usize; 6] = [16 << 10, 64 << 10, 100_003, 300 << 10, 2 << 20, 10 << 20];
    const USUAL_SEEDS: u64 = 54;
    let seeds =
        std::env::var("SNUGHEAP_MODEL_SEEDS").map_or(0..if cfg!(miri) { 2 } else { USUAL_SEEDS }, |it| {
            let (start, end) = it.split_once("..").unwrap_or(("0", &it));
            start.parse().unwrap()..end.parse().unwrap()
        });
    let mut coverage = Coverage::default();
    for seed in seeds.clone() {
        println!("seed {seed}");
        let budget = BUDGETS[seed as usize % BUDGETS.len()];
        let calls = match budget {
            _ if cfg!(miri) => 300,
            ..0x40_0000 => 8000,
            _ => 3000,
        };
        let mut rng = Rng::with_seed(seed);
        run(Setup { seed, budget, calls_per_check: 50 }, (0..calls).map(|_| rng.u32(..)), &mut coverage);
    }
    if seeds.end - seeds.start >= USUAL_SEEDS {
        assert_eq!(coverage.missing(), []);
        assert!(coverage.refusals > seeds.count() * 50, "the heaps were seldom full: {}", coverage.refusals);
    }
}
