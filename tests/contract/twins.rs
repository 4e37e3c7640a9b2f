//! Handles and the order of iteration follow from the successful allocations and frees alone.

use std::any::Any;
use std::time::Duration;

use fastrand::Rng;
use snugheap::{AnyHandle, Error, Faults, Group, Heap, HeapBuilder, Schedule, StepLimit, Storable};

use crate::support::*;

type Small = [u16; 3];
type Large = [u64; 40];

/// One of two heaps that get the same calls.
struct Twin {
    heap: Heap,
    owners: Vec<Box<dyn Any>>,
}

impl Twin {
    fn new(builder: HeapBuilder) -> Self {
        Self { heap: builder.id(5).build().unwrap(), owners: Vec::new() }
    }

    /// Makes the call that `seed` picks. Returns the handle, if that gives one.
    fn call(
        &mut self,
        seed: u64,
        subject: AnyHandle,
        roots: &[AnyHandle],
    ) -> Result<Option<AnyHandle>, Error> {
        let (heap, mut random) = (&mut self.heap, Rng::with_seed(seed));
        let len = random.usize(..4096) >> random.u8(..8);
        let array = heap.downcast::<[u8]>(subject).ok_or(Error::Stale);
        match random.u16(..1000) {
            0..130 => return Ok(Some(heap.alloc(Small::default())?.into())),
            130..230 => return Ok(Some(heap.alloc(seed)?.into())),
            230..260 => return Ok(Some(heap.alloc::<Large>([0; 40])?.into())),
            260..420 => return Ok(Some(heap.alloc_slice_zeroed::<u8>(len)?.into())),
            420..430 => return Ok(Some(heap.alloc_bytes_aligned(len, 1 << random.u8(..10))?.into())),
            430..460 => self.owners.push(Box::new(heap.alloc_shared(seed)?)),
            460..760 => heap.free(subject)?,
            760..800 => heap.resize(array?, len, 0)?,
            800..820 => heap.extend(array?, (0..len).filter(|_| true).map(|_| 0))?,
            820..840 => heap.shrink_to_fit(array?)?,
            840..860 => _ = heap.replace(subject, seed)?,
            860..880 => _ = heap.replace(subject, [0_u64; 40])?,
            880..900 => self.owners.push(Box::new(heap.share(array?)?)),
            900..950 => {
                if let Some(position) = random.choice(0..self.owners.len()) {
                    drop(self.owners.swap_remove(position));
                }
                heap.reclaim();
            }
            950..970 => heap.manage(subject)?,
            970..990 => heap.regroup(subject, Group(random.u16(..4)))?,
            990..996 => _ = heap.set_group(Group(random.u16(..4))),
            996 => _ = heap.free_group(Group(random.u16(..4))),
            997 if random.u8(..8) == 0 => heap.clear(),
            _ => _ = heap.collect(|all| all.add(roots)),
        }
        Ok(None)
    }
}

/// The leases of the disturbed twin.
type Leases = Vec<(AnyHandle, Box<dyn Any>)>;

/// Does something that must leave no trace on handles or on their order.
fn disturb(heap: &mut Heap, leases: &mut Leases, handles: &[AnyHandle], random: &mut Rng) {
    fn lease<T: Storable + ?Sized>(heap: &mut Heap, handle: AnyHandle) -> Option<(AnyHandle, Box<dyn Any>)> {
        Some((handle, Box::new(heap.lease(heap.downcast::<T>(handle)?).ok()?)))
    }

    let subject = random.choice(handles).copied().unwrap_or_default();
    match random.u16(..400) {
        0 => _ = heap.compact(),
        1 => _ = heap.compact_in_order(|roots| roots.add(&handles[random.usize(..=handles.len())..])),
        2 => _ = heap.move_everything(),
        3 => _ = (heap.census(), heap.map(), heap.leaked_cycles()),
        4 => _ = Schedule::default().frame(heap, Duration::from_secs(20), random.bool()),
        5 => assert!(heap.alloc_slice_zeroed::<i64>(heap.stats().budget).is_err()),
        6 => heap.inject_faults(Faults::nth(random.u64(..10))),
        7..40 => _ = heap.compact_step(StepLimit::bytes(random.usize(..20_000))),
        40..50 => leases.extend(lease::<[u8]>(heap, subject).or_else(|| lease::<u64>(heap, subject))),
        50..54 => leases.truncate(random.usize(..=leases.len()) / 2),
        _ => {}
    }
}

/// The objects of every type, in the order of iteration.
fn order(heap: &Heap) -> Vec<AnyHandle> {
    fn of<T: Storable + ?Sized>(heap: &Heap) -> Vec<AnyHandle> {
        heap.iter::<T>().map(|(handle, _)| handle.into()).collect()
    }
    [of::<Small>(heap), of::<u64>(heap), of::<Large>(heap), of::<[u8]>(heap)].concat()
}

#[test]
fn budget_compaction_leases_tools_and_failed_calls_change_neither_handles_nor_order() {
    let (mut refusals, mut forced) = (0, 0);
    for seed in 0..scaled(24) as u64 {
        let (mut random, is_managed) = (Rng::with_seed(seed), seed % 4 == 3);
        let mut calm = Twin::new(Heap::builder().budget(64 * MIB).managed(is_managed));
        let tight = Heap::builder().budget([20 * KIB, 70 * KIB, 300 * KIB][seed as usize % 3]);
        let mut disturbed = Twin::new(tight.managed(is_managed).compact_on_failure(seed % 5 < 4));
        let (mut handles, mut leases) = (Vec::new(), Leases::new());
        for call in 0..scaled(10_000) {
            disturb(&mut disturbed.heap, &mut leases, &handles, &mut random);
            let (choice, subject) = (random.u64(..), random.choice(&handles).copied().unwrap_or_default());
            // A lease keeps its object from the collector, so the other twin needs it as a root.
            let leased = || leases.iter().map(|&(handle, _)| handle);
            let roots: Vec<_> = leased().chain(handles.iter().copied().skip(handles.len() / 8)).collect();
            match disturbed.call(choice, subject, &roots) {
                Ok(handle) => {
                    assert_eq!(calm.call(choice, subject, &roots), Ok(handle), "seed {seed}, call {call}");
                    handles.extend(handle);
                }
                Err(error) => refusals += usize::from(error.is_out_of_memory()),
            }
            if call % 50 == 0 {
                handles.retain(|&handle| calm.heap.contains(handle));
                let mut expected = order(&calm.heap);
                expected.retain(|&handle| !leased().any(|it| it == handle));
                assert!(order(&disturbed.heap) == expected, "seed {seed}, call {call}");
            }
        }
        disturbed.heap.verify().unwrap();
        assert_eq!(calm.heap.stats().compactions, 0);
        forced += disturbed.heap.stats().forced_compactions;
    }
    assert!(cfg!(miri) || (refusals > 1000 && forced > 1000), "{refusals} refusals, {forced} forced");
}

#[test]
fn the_order_within_a_type_follows_from_its_own_history() {
    let history = |others: usize| {
        let (mut heap, mut random, mut noise) = (heap(64 * MIB), Rng::with_seed(1), Rng::with_seed(2));
        let (mut ours, mut theirs, mut orders) = (Vec::new(), Vec::new(), Vec::new());
        for number in 0..scaled(40_000) {
            // Both populations swell and dwindle, so that rows pass from one type to the other.
            if ours.is_empty() || random.u8(..10) < [8, 1][number / 2000 % 2] {
                ours.push(heap.alloc(number).unwrap());
            } else {
                heap.free(ours.swap_remove(random.usize(..ours.len()))).unwrap();
            }
            for _ in 0..others {
                if theirs.is_empty() || noise.u8(..10) < [1, 8][number / 1300 % 2] {
                    theirs.push(heap.alloc_slice_zeroed::<u8>(noise.usize(..40)).unwrap());
                } else {
                    heap.free(theirs.swap_remove(noise.usize(..theirs.len()))).unwrap();
                }
            }
            if number % 100 == 0 {
                orders.extend(heap.iter::<usize>().map(|(_, &number)| number));
            }
        }
        orders
    };
    assert!(history(0) == history(3));
}
