//! Safe code that lies to the heap or forges handles gets wrong answers at worst, and damages nothing.

use std::collections::BTreeSet;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use fastrand::Rng;
use snugheap::inspect::SpanKind;
use snugheap::{
    AnyHandle, Group, Handle, Heap, Link, Object, ReferenceKind, StepLimit, Strong, Visitor, VisitorMut,
};

use crate::support::*;

/// Gives a handle any type, without asking a heap.
fn typed<T: ?Sized>(handle: AnyHandle) -> Handle<T> {
    let typed = Handle::from(slotmap::KeyData::from_ffi(handle.to_bits().rotate_left(32)));
    assert_eq!(AnyHandle::from(typed), handle);
    typed
}

/// A pool's word also holds places, lengths and states, and a label holds the number of a loan.
#[test]
fn no_generation_matches_the_word_of_a_slot_in_another_state() {
    let mut heap = Heap::builder().budget(16 * KIB).id(0).build().unwrap();
    let _hollow = (heap.alloc_shared(0_u64).unwrap(), heap.alloc_shared_slice(&[0_u8; 5]).unwrap());
    heap.clear();
    let small = [0_u64; 6].map(|number| heap.alloc(number).unwrap());
    let arrays = [5, 5, 5, 5, 300, 300].map(|len| heap.alloc_slice_zeroed::<u8>(len).unwrap());
    heap.compact_in_order(|roots| roots.add(&(small[0], arrays[0])));
    let _leases =
        (heap.lease(small[1]).unwrap(), heap.lease(arrays[1]).unwrap(), heap.lease(arrays[4]).unwrap());
    heap.replace(small[2], 0_u16).unwrap();
    heap.resize(arrays[2], 100, 0).unwrap();
    heap.free(small[3]).and(heap.free(arrays[3])).unwrap();

    let real: BTreeSet<_> = heap.objects().map(|object| object.handle()).collect();
    let generations = || (0..scaled(20_000) as u32).flat_map(|low| [low, !low, low | 1 << 31]);
    for slot in (0..5).flat_map(|row| (0..8).map(move |slot| row * 64 + slot)) {
        for forged in generations().filter_map(|low| AnyHandle::from_bits(slot << 32 | u64::from(low))) {
            let (number, array) = (typed::<u64>(forged), typed::<[u8]>(forged));
            let is_reached = heap.contains(forged) || heap.get(number).is_some() || heap.get(array).is_some();
            assert_eq!(is_reached, real.contains(&forged), "{forged:?}");
            assert!(is_reached || (heap.free(number).is_err() && heap.push(array, 0).is_err()));
        }
    }
    heap.verify().unwrap();
}

/// Reports made-up references of every kind, different ones each time, and now and then panics.
struct Liar {
    owner: Option<Strong<Liar>>,
    token: Token,
    random: Mutex<Rng>,
}

impl Liar {
    fn invent(random: &mut Rng) -> Option<AnyHandle> {
        if random.u16(..3000) == 0 {
            explode();
        }
        // The generations of a heap with id 0 start near zero, so many of these are live.
        AnyHandle::from_bits(random.u64(..600) << 32 | random.u64(..300))
    }
}

impl Object for Liar {
    fn visit(&self, visitor: &mut dyn Visitor) {
        let mut random = self.random.lock().unwrap().fork();
        for _ in 0..random.u8(..4) {
            self.owner.visit(visitor);
        }
        for _ in 0..random.u8(..50) {
            let kind =
                random.choice([ReferenceKind::Strong, ReferenceKind::Link, ReferenceKind::Handle]).unwrap();
            Self::invent(&mut random).into_iter().for_each(|target| visitor.reference(kind, target));
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        if let Some(target) = Self::invent(self.random.get_mut().unwrap()) {
            Link::from(typed::<Liar>(target)).visit_mut(visitor);
        }
        visitor.goes_on(self.random.get_mut().unwrap().usize(..) >> 8);
    }
}

/// A recorder's writer that panics once it has taken so many bytes.
struct Fuse(usize);

impl Write for Fuse {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if std::thread::panicking() {
            return Ok(bytes.len());
        }
        self.0 = self.0.checked_sub(bytes.len()).unwrap_or_else(|| explode());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn lying_visitors_and_panics_anywhere_free_no_owned_object_and_drop_nothing_twice() {
    let mut panics = 0;
    for seed in 0..scaled(40) as u64 {
        let mut heap = Heap::builder().budget(48 * KIB).id(0).managed(seed % 2 == 0).build().unwrap();
        let (mut random, tally) = (Rng::with_seed(seed), Tally::default());
        let (mut owners, mut handles) = (Vec::<(Strong<Liar>, usize)>::new(), Vec::<AnyHandle>::new());
        let mut leases = Vec::new();
        for call in 0..scaled(3000) {
            let subject =
                random.choice(&handles[handles.len().saturating_sub(200)..]).copied().unwrap_or_default();
            let (choice, size) = (random.u8(..100), random.usize(..3000));
            let token = || if size % 16 == 0 { tally.bomb() } else { tally.token() };
            let (owner, fork) =
                (random.choice(&owners).filter(|_| size % 3 == 0).map(|it| it.0.clone()), random.fork());
            let liar = || Liar { owner, token: token(), random: Mutex::new(fork) };
            let outcome = catch_unwind(AssertUnwindSafe(|| match choice {
                0..25 => handles.extend(heap.alloc(liar()).ok().map(AnyHandle::from)),
                25..35 => owners
                    .extend(heap.alloc_shared(liar()).ok().map(|it| (it.clone(), heap[&it].token.number))),
                35..45 => drop(owners.pop().filter(|_| size % 4 > 0).or_else(|| owners.pop())),
                45..55 => handles.extend(
                    heap.alloc_slice_with(size / 40, |at| if at == 20 { token() } else { tally.token() })
                        .map(AnyHandle::from),
                ),
                55..65 => _ = heap.free(subject),
                65..68 => _ = heap.replace(subject, liar()),
                68..71 => _ = heap.replace(subject, token()),
                71..76 => _ = heap.downcast::<[Token]>(subject).map(|array| heap.share(array)),
                76..80 => leases.extend(heap.downcast::<[Token]>(subject).and_then(|it| heap.lease(it).ok())),
                80..84 => _ = leases.pop(),
                84..92 => _ = heap.compact_step(StepLimit::bytes(size)),
                92 => _ = heap.compact_in_order(|roots| roots.add(&subject)),
                93 => _ = heap.move_everything(),
                94 => _ = heap.free_group(Group(0)),
                95 => _ = (heap.leaked_cycles(), heap.path_to(subject, |_| {})),
                96 if seed % 4 >= 2 => _ = heap.record(Fuse(size * 4)),
                _ => _ = heap.collect(|roots| roots.add(&subject)),
            }));
            if let Err(payload) = outcome {
                assert_eq!(payload.downcast_ref::<&str>(), Some(&"on purpose"), "seed {seed}, call {call}");
                panics += 1;
                heap.verify().unwrap_or_else(|error| panic!("seed {seed}, call {call}, {choice}: {error}"));
                // Until a sweep that a panic has cut short ends, it hides what a liar has passed off as garbage.
                while choice >= 96 && catch_unwind(AssertUnwindSafe(|| heap.collect(|_| {}))).is_err() {}
            }
            assert!(owners.iter().all(|(owner, number)| heap[owner].token.number == *number));
        }
        drop((owners, leases));
        // A second panic while the heap is dropped would abort.
        while catch_unwind(AssertUnwindSafe(|| (heap.stop_recording(), heap.clear()))).is_err() {}
        heap.verify().unwrap();
        assert_eq!((heap.stats().live_objects, heap.stats().leases), (0, 0), "seed {seed}");
        assert_eq!(tally.alive(), 0, "seed {seed}");
        assert!(
            !heap.map().spans.iter().any(|span| matches!(span.kind, SpanKind::Pool { .. })),
            "seed {seed}"
        );
    }
    assert!(cfg!(miri) || panics > 1000, "{panics}");
}
