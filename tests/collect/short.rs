//! Handles in 48 bits.

use snugheap::{AnyHandle, Handle, Heap, Object, ReferenceKind, ShortHandle};

use crate::fixtures::*;
use crate::support::*;

#[derive(Debug, Object)]
struct Cell(Option<ShortHandle>);

/// A list whose head is its newest cell. Returns its cells from the head on.
fn list(heap: &mut Heap, len: usize) -> Vec<Handle<Cell>> {
    let mut cells = Vec::new();
    for _ in 0..len {
        let next = cells.first().copied().map(ShortHandle::from);
        cells.insert(0, heap.alloc(Cell(next)).unwrap());
    }
    cells
}

#[test]
fn it_fits_48_bits_and_widens_to_its_handle() {
    for id in [0, 1, u32::MAX] {
        let mut heap = Heap::builder().budget(MIB).id(id).build().unwrap();
        let long = heap.alloc_slice_zeroed::<u8>(3000).unwrap();
        let _lease = heap.lease(long).unwrap();
        for handle in list(&mut heap, 100).into_iter().map(AnyHandle::from).chain([long.into()]) {
            let bits = ShortHandle::from(handle).to_bits();
            assert!(bits < 1 << 48);
            assert_eq!(heap.widen(ShortHandle::from_bits(bits).unwrap()), Some(handle));
        }
        assert_eq!(heap.widen(AnyHandle::default().into()), None);
    }
    assert_eq!(ShortHandle::from_bits(1 << 48), None);
}

#[test]
fn the_collector_traces_it() {
    in_every_way(|collect| {
        let mut heap = managed(MIB);
        let [kept, _garbage] = [(); 2].map(|()| list(&mut heap, 50));
        // There are more of these than the collector's stack holds, and each has a body.
        let wide = Vec::from_iter((0..300).map(|_| ShortHandle::from(heap.alloc([0_u8; 300]).unwrap())));
        let root = ShortHandle::from(heap.alloc((ShortHandle::from(kept[0]), wide)).unwrap());
        collect(&mut heap, &mut |roots| roots.add(&root));
        assert!(kept.iter().all(|&cell| heap.contains(cell)));
        assert_eq!(heap.stats().live_objects, 50 + 300 + 1);
    });
}

#[test]
fn a_stale_one_or_any_other_bits_keep_nothing_alive() {
    let (mut heap, mut random) = (managed(MIB), fastrand::Rng::with_seed(1));
    let old = heap.alloc(1_u8).unwrap();
    heap.free(old).unwrap();
    heap.alloc(2_u8).unwrap();
    let noise =
        (0..scaled(10_000)).filter_map(|_| ShortHandle::from_bits(random.u64(..) >> random.u32(16..64)));
    let shorts = Vec::from_iter(noise.chain([old.into()]));
    assert!(shorts.iter().all(|&short| heap.widen(short).is_none()));
    assert_eq!(heap.collect(|roots| roots.add(&shorts)).freed_objects, 1);
}

#[test]
#[cfg_attr(miri, ignore = "it allocates too often")]
fn a_stale_one_is_caught_for_as_many_allocations_as_documented() {
    let mut heap = heap(MIB);
    let first = heap.alloc(0_u8).unwrap();
    heap.free(first).unwrap();
    let is_confused = |_: &usize| {
        let new = heap.alloc(0_u8).unwrap();
        let found = heap.widen(first.into());
        heap.free(new).unwrap();
        found.is_some()
    };
    assert_eq!((1..300_000).find(is_confused), Some(262_144));
}

#[test]
fn the_tools_show_it_as_a_whole_handle() {
    let mut heap = managed(MIB);
    let cells = list(&mut heap, 3);
    assert_eq!(heap.references(cells[0]).unwrap(), [(ReferenceKind::Handle, cells[1].into())]);
    assert!(heap.referrers(cells[1]).iter().map(|(_, it)| it.handle()).eq([cells[0].into()]));
    let path = heap.path_to(cells[2], |roots| roots.add(&ShortHandle::from(cells[0]))).unwrap().unwrap();
    assert!(path.hops.iter().map(|(_, it)| it.handle()).eq(cells[1..].iter().map(|&it| it.into())));
}

#[test]
fn compact_in_order_follows_it() {
    let mut heap = managed(MIB);
    let [one, other] = [(); 2].map(|()| list(&mut heap, 50));
    heap.compact_in_order(|roots| {
        [other[0], one[0]].iter().for_each(|&it| roots.add(&ShortHandle::from(it)))
    });
    assert!(other.iter().chain(&one).map(|&cell| address(&heap, cell)).is_sorted());
}
