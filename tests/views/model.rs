//! Random calls through views, against a map and a twin heap that is never split or compacted.

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use snugheap::{AnyHandle, Handle, Heap, Lease, Object, StepLimit, Storable};

use crate::{heap, scaled};

/// A stored type whose objects each carry one number.
trait Sample: Storable + Debug {
    fn alloc(heap: &mut Heap, number: u64) -> Handle<Self>;
    fn number(&self) -> u64;
    fn bump(&mut self);
}

macro_rules! samples {
    ($($sample:ty: |$heap:ident, $number:ident| $alloc:expr;)*) => {$(
        impl Sample for $sample {
            fn alloc($heap: &mut Heap, $number: u64) -> Handle<Self> {
                $alloc.unwrap()
            }
            fn number(&self) -> u64 {
                self[0]
            }
            fn bump(&mut self) {
                self[0] += 1;
            }
        }
    )*};
}

type Small = [u64; 1];
type Large = [u64; 40];
type Dropped = Vec<u64>;

samples! {
    Small: |heap, number| heap.alloc([number]);
    Large: |heap, number| heap.alloc([number; 40]);
    Dropped: |heap, number| heap.alloc(vec![number]);
    [u64]: |heap, number| heap.alloc_slice_with(1 + number as usize % 4 * 13, |_| number);
}

/// Calls a generic method for a random one of the types.
macro_rules! for_any_type {
    ($world:ident.$method:ident) => {
        match $world.rng.u8(..4) {
            0 => $world.$method::<Small>(),
            1 => $world.$method::<Large>(),
            2 => $world.$method::<Dropped>(),
            _ => $world.$method::<[u64]>(),
        }
    };
}

struct World {
    rng: Rng,
    heap: Heap,
    twin: Heap,
    numbers: BTreeMap<AnyHandle, u64>,
    /// Every handle that there has been, stale or not.
    handles: Vec<AnyHandle>,
    /// The owners and leases of both heaps.
    holds: Vec<Box<dyn std::any::Any>>,
}

fn typed<T: ?Sized>(handle: AnyHandle) -> Handle<T> {
    let bits = handle.to_bits();
    slotmap::KeyData::from_ffi(bits.rotate_left(32)).into()
}

impl World {
    fn any_handle(&mut self) -> AnyHandle {
        self.handles[self.handles.len() - 1 - self.rng.usize(..self.handles.len().min(600))]
    }

    fn alloc<T: Sample + ?Sized>(&mut self) {
        for _ in 0..self.rng.usize(1..scaled(200)) {
            let number = self.rng.u64(..1000);
            let handle = T::alloc(&mut self.heap, number);
            assert_eq!(handle, T::alloc(&mut self.twin, number));
            assert_eq!(typed(handle.into()), handle);
            self.numbers.insert(handle.into(), number);
            self.handles.push(handle.into());
        }
    }

    fn replace<T: Object + Sample + Clone>(&mut self, value: T) {
        let handle = self.any_handle();
        let outcome = self.heap.replace(handle, value.clone()).ok();
        assert_eq!(outcome, self.twin.replace(handle, value.clone()).ok());
        if outcome.is_some() {
            self.numbers.insert(handle, value.number());
        }
    }

    fn hold<T: Sample + ?Sized>(&mut self) {
        let (handle, is_lease) = (typed::<T>(self.any_handle()), self.rng.bool());
        for heap in [&mut self.heap, &mut self.twin] {
            match is_lease {
                true => self.holds.push(Box::<Option<Lease<T>>>::new(heap.lease(handle).ok())),
                false => self.holds.push(Box::new(heap.share(handle).ok())),
            }
        }
    }

    fn let_go(&mut self) {
        self.holds.clear();
        assert_eq!(self.heap.reclaim(), self.twin.reclaim());
        self.numbers.retain(|&handle, _| self.twin.contains(handle));
    }

    /// Reads and writes `T` through a view, and reads `U` through the rest.
    fn split<T: Sample + ?Sized, U: Sample + ?Sized>(&mut self) {
        let handles: Vec<_> = (0..20).map(|_| self.any_handle()).collect();
        let Self { rng, heap, twin, numbers, .. } = self;
        let (mut view, rest) = heap.split_mut::<T>();
        for handle in handles {
            let expected = |is_there: bool| is_there.then(|| numbers[&handle]);
            assert_eq!(
                rest.get(typed::<U>(handle)).map(U::number),
                expected(twin.get(typed::<U>(handle)).is_some())
            );
            assert_eq!(
                view.get(typed(handle)).map(T::number),
                expected(twin.get(typed::<T>(handle)).is_some())
            );
            assert!(rest.get(typed::<T>(handle)).is_none());
            if let Some(object) = view.get_mut(typed(handle)) {
                object.bump();
                *numbers.get_mut(&handle).unwrap() += 1;
            }
        }

        let (order, chance): (Vec<_>, _) =
            (twin.iter::<T>().map(|(handle, _)| handle).collect(), rng.f32() * 1.5);
        let (mut shown, mut freed) = (Vec::new(), 0);
        let reported = view.retain(|handle, object| {
            assert_eq!(object.number(), numbers[&handle.into()]);
            shown.push(handle);
            let keeps = rng.f32() > chance;
            if !keeps && twin.free(handle).is_ok() {
                numbers.remove(&handle.into());
                freed += 1;
            }
            keeps
        });
        assert_eq!((reported, shown), (freed, order));

        for (handle, object) in view.iter_mut() {
            object.bump();
            *numbers.get_mut(&handle.into()).unwrap() += 1;
        }
        assert_same(view.iter(), twin, numbers);
        assert_same(rest.iter::<U>(), twin, numbers);
        assert_same(heap.iter::<T>(), twin, numbers);
        let mut cursor = heap.cursor::<U>();
        assert_same(
            std::iter::from_fn(|| cursor.next(heap)).map(|handle| (handle, &heap[handle])),
            twin,
            numbers,
        );
    }

    fn free(&mut self) {
        for _ in 0..100 {
            let handle = self.any_handle();
            let outcome = self.heap.free(handle);
            assert_eq!(outcome, self.twin.free(handle));
            if outcome.is_ok() {
                self.numbers.remove(&handle);
            }
        }
    }
}

/// It takes the first few through `next`, and the others through `fold`.
#[track_caller]
fn assert_same<'heap, T: Sample + ?Sized>(
    mut objects: impl Iterator<Item = (Handle<T>, &'heap T)>,
    twin: &Heap,
    numbers: &BTreeMap<AnyHandle, u64>,
) {
    let mut found: Vec<_> =
        objects.by_ref().take(70).map(|(handle, object)| (handle, object.number())).collect();
    objects.for_each(|(handle, object)| found.push((handle, object.number())));
    let expected: Vec<_> = twin.iter::<T>().map(|(handle, _)| (handle, numbers[&handle.into()])).collect();
    assert_eq!(found, expected);
}

#[test]
fn views_agree_with_the_model() {
    for seed in 0..scaled(40) as u64 {
        let (numbers, handles, holds) = Default::default();
        let mut world =
            World { rng: Rng::with_seed(seed), heap: heap(), twin: heap(), numbers, handles, holds };
        for_any_type!(world.alloc);
        for _ in 0..scaled(400) {
            match world.rng.u8(..20) {
                0..6 => for_any_type!(world.alloc),
                6 => world.split::<Small, Large>(),
                7 => world.split::<Large, [u64]>(),
                8 => world.split::<Dropped, Small>(),
                9 => world.split::<[u64], Dropped>(),
                10 => world.split::<Small, Dropped>(),
                11 | 12 => for_any_type!(world.hold),
                13 => world.let_go(),
                14 => world.free(),
                // Views take other paths while there is a lodger, so half of the runs have none.
                15 if seed % 2 == 1 => world.replace::<Small>([5]),
                16 if seed % 2 == 1 => world.replace::<Dropped>(vec![6]),
                17 => _ = world.heap.compact(),
                18 => _ = world.heap.compact_step(StepLimit::bytes(2000)),
                _ => {
                    let order: Vec<_> = (0..30).map(|_| world.any_handle()).collect();
                    world.heap.compact_in_order(|roots| roots.add(&order));
                }
            }
            world.heap.verify().unwrap();
            assert_eq!(world.heap.stats().live_objects, world.numbers.len(), "seed {seed}");
        }
    }
}
