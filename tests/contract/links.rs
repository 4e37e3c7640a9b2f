//! Compaction fixes links up and follows them, and a wrong link is only slower.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

use snugheap::{
    AnyHandle, AnyLink, Handle, Heap, Link, Object, ReferenceKind, StepLimit, Visitor, VisitorMut,
};

use crate::support::*;

#[derive(Object)]
struct Node {
    number: usize,
    next: Link<Node>,
}

/// A ring in shuffled order, with holes between its nodes. Returns the nodes in the ring's order.
fn shuffled_ring(heap: &mut Heap, len: usize) -> Vec<Handle<Node>> {
    let all =
        (0..2 * len).map(|_| heap.alloc_with(|own| Node { number: 0, next: own.into() }).unwrap()).collect();
    let mut ring = thin(heap, all, |at| at % 2 == 1);
    fastrand::Rng::with_seed(6).shuffle(&mut ring);
    for number in 0..len {
        heap[ring[number]] = Node { number, next: heap.link(ring[(number + 1) % len]) };
    }
    ring
}

fn unfixed(heap: &Heap) -> usize {
    heap.iter::<Node>().filter(|(_, node)| !is_fixed(heap, node.next)).count()
}

#[test]
fn every_way_to_compact_fixes_the_links() {
    let ways: [fn(&mut Heap); 5] = [
        |heap| _ = heap.compact(),
        |heap| _ = cycle(heap, StepLimit::bytes(500), |_| {}),
        |heap| _ = heap.compact_in_order(|_| {}),
        |heap| _ = heap.move_everything(),
        |heap| {
            heap.alloc_slice_zeroed::<u8>(heap.stats().available - 64).unwrap();
            cycle(heap, StepLimit::bytes(500), |_| {});
        },
    ];
    for compact in ways {
        let mut heap = heap(256 * KIB);
        let ring = shuffled_ring(&mut heap, if cfg!(miri) { 200 } else { 2000 });
        let outside: Vec<_> = ring.iter().map(|&node| heap.link(node)).collect();
        compact(&mut heap);
        assert_eq!(unfixed(&heap), 0);

        assert!(outside.iter().any(|&link| !is_fixed(&heap, link)));
        for (number, &link) in outside.iter().enumerate() {
            assert_eq!((heap[link].number, link), (number, heap.link(link)));
            assert_eq!(heap[heap[link].next].number, (number + 1) % ring.len());
        }
    }
}

#[test]
fn links_are_fixed_inside_enums_and_containers() {
    type L = Link<Stamped>;
    #[derive(Object)]
    enum Holder {
        Tuple(u8, Option<L>, [L; 2]),
        Owned { boxed: Box<L>, list: Vec<(u8, L)>, map: BTreeMap<u8, L> },
        Locked(Mutex<L>, RwLock<L>),
    }

    let mut heap = heap(256 * KIB);
    let target = *half_freed(&mut heap, 500).last().unwrap();
    let link = heap.link(target);
    let holders = [
        Holder::Tuple(0, Some(link), [link, target.into()]),
        Holder::Owned { boxed: link.into(), list: vec![(0, link)], map: [(0, link)].into() },
        Holder::Locked(link.into(), link.into()),
    ];
    let holders = heap.alloc(holders).unwrap();
    heap.compact();
    assert!(!is_fixed(&heap, link));
    let [Holder::Tuple(_, a, [b, c]), Holder::Owned { boxed, list, map }, Holder::Locked(d, e)] =
        &heap[holders]
    else {
        panic!("the variants have changed")
    };
    let links = [a.unwrap(), *b, *c, **boxed, list[0].1, map[&0], *d.lock().unwrap(), *e.read().unwrap()];
    assert_eq!(links.map(|link| is_fixed(&heap, link)), [true; 8]);
}

#[test]
#[cfg_attr(miri, ignore)]
fn fixing_a_huge_array_of_links_resumes() {
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    struct Counted(Link<Stamped>);
    impl Object for Counted {
        fn visit(&self, visitor: &mut dyn Visitor) {
            self.0.visit(visitor);
        }

        fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
            VISITS.fetch_add(1, Relaxed);
            self.0.visit_mut(visitor);
        }
    }

    let mut heap = heap(16 * MIB);
    let array = heap.alloc_slice_with(100_000, |_| Counted(Handle::default().into())).unwrap();
    let targets = half_freed(&mut heap, 2000);
    for at in 0..100_000 {
        heap[array][at].0 = heap.link(targets[at % targets.len()]);
    }
    let within_limit = |_: &mut Heap| assert!(VISITS.swap(0, Relaxed) * size_of::<Counted>() <= 16 * KIB);
    cycle(&mut heap, StepLimit::bytes(16 * KIB), within_limit);
    within_limit(&mut heap);
    assert!(heap[array].iter().all(|item| is_fixed(&heap, item.0)));
}

#[test]
fn an_array_of_links_may_shrink_or_go_while_it_is_being_fixed() {
    for frees in [false, true] {
        for steps in (0..200).step_by(if cfg!(miri) { 100 } else { 5 }) {
            let mut heap = heap(256 * KIB);
            let targets = half_freed(&mut heap, 200);
            let array = heap.alloc_slice_with(5000, |at| Link::from(targets[at % 50])).unwrap();
            (0..steps).for_each(|_| _ = heap.compact_step(StepLimit::bytes(KIB)));
            heap.truncate(array, 3).and_then(|()| heap.shrink_to_fit(array)).unwrap();
            if frees {
                heap.free(array).unwrap();
            }
            let newcomer = patterned(&mut heap, 50_000).unwrap();
            cycle(&mut heap, StepLimit::bytes(KIB), |_| {});
            assert_patterns(&heap, &[newcomer]);
        }
    }
}

#[test]
fn a_stale_link_does_not_reach_what_took_its_place() {
    let mut heap = heap(64 * KIB);
    let old = heap.alloc(1_u32).unwrap();
    let (link, place) = (heap.link(old), address(&heap, old));
    let holder = heap.alloc(link).unwrap();
    heap.free(old).unwrap();
    let new = heap.alloc(2_u32).unwrap();
    assert_eq!((address(&heap, new), heap.get(link)), (place, None));
    heap.move_everything();
    assert_eq!(heap.get(heap[holder]), None);
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_link_whose_place_lies_outside_the_arena_reads_nothing_there() {
    let [mut large, mut small] =
        [1 << 30, 64 * KIB].map(|bytes| Heap::builder().budget(bytes).id(7).build().unwrap());
    large.alloc_slice_zeroed::<u8>(900 * MIB).unwrap();
    let far = large.alloc([1_u8; 2000]).unwrap();
    let mut link = large.link(far);
    assert_eq!(small.get(link), None);

    // The same place, under a handle that is good here.
    small.alloc_slice_zeroed::<u8>(2000).unwrap();
    let near = (0..300).map(|_| small.alloc(2_u8).unwrap()).find(|&near| AnyHandle::from(near) == far.into());
    let near = small.replace(near.unwrap(), [2_u8; 2000]).unwrap();
    assert_eq!((near, link.as_any_mut().handle(), small[link]), (far, far.into(), [2; 2000]));
}

#[test]
fn ordered_compaction_lays_a_ring_out_in_sequence_as_far_as_there_is_room() {
    for is_full in [false, true] {
        let mut heap = heap(if cfg!(miri) { 64 * KIB } else { MIB });
        let ring = shuffled_ring(&mut heap, scaled(10_000));
        if is_full {
            fill_to_the_brim(&mut heap);
        }
        let available = heap.stats().available;
        heap.compact_in_order(|roots| roots.add(&ring[0]));
        let is_next = |pair: &&[_]| address(&heap, pair[1]).wrapping_sub(address(&heap, pair[0])) <= 48;
        assert_eq!(ring.windows(2).filter(is_next).count() == ring.len() - 1, !is_full);
        assert_eq!(heap.stats().available, available);
        assert!(ring.iter().enumerate().all(|(number, &node)| heap[node].number == number));
        assert_eq!((unfixed(&heap), heap.verify()), (0, Ok(())));
    }
}

#[test]
fn a_lying_object_corrupts_nothing() {
    /// Claims to hold random references, and swaps its links for others.
    struct Liar(Vec<AnyHandle>, Link<Stamped>, AnyLink);
    impl Object for Liar {
        fn visit(&self, visitor: &mut dyn Visitor) {
            for (at, &target) in self.0.iter().enumerate() {
                visitor.reference([ReferenceKind::Strong, ReferenceKind::Link][at % 2], target);
                let near = AnyHandle::from_bits(target.to_bits() ^ 1 << (at % 64));
                visitor.reference(ReferenceKind::Handle, near.unwrap_or_default());
            }
        }
        fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
            visitor.link(&mut self.2);
            *self.1.as_any_mut() = self.2;
        }
    }

    let mut heap = heap(256 * KIB);
    let live = half_freed(&mut heap, 300);
    let other_type = patterned(&mut heap, 1).unwrap();
    let claimed = live.iter().map(|&handle| handle.into()).cycle().take(400).collect();
    let liar = heap.alloc(Liar(claimed, heap.link(live[0]), *heap.link(other_type).as_any_mut())).unwrap();
    live.iter().for_each(|&handle| heap.manage(handle).unwrap());
    heap.free(live[1]).unwrap();
    heap.collect(|_| {});
    heap.compact_in_order(|roots| roots.add(&[liar, liar]));
    assert_eq!(heap.get(heap[liar].1), None);
    assert_stamps(&heap, &live[2..]);
}
