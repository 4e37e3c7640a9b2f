//! Objects of any alignment and size sit where they may, wherever they move.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use snugheap::inspect::SpanKind;
use snugheap::{Error, Handle, Heap, Object, POISON, StepLimit};

use crate::support::*;

macro_rules! aligned {
    ($($name:ident $align:literal),*) => {$(
        #[derive(Object, Clone, Debug, PartialEq)]
        #[repr(align($align))]
        struct $name<T>(T);
    )*};
}
aligned!(Align16 16, Align32 32, Align64 64, Align4096 4096, Align8192 8192);

#[test]
#[cfg_attr(miri, ignore)]
fn aligned_objects_stay_aligned_and_inside_an_odd_buffer() {
    fn check<T: Object + PartialEq>(heap: &Heap, value: T, inside: &std::ops::Range<usize>) {
        let objects = heap.iter::<T>().map(|(_, object)| std::slice::from_ref(object));
        let all: Vec<_> = objects.chain(heap.iter::<[T]>().map(|(_, array)| array)).collect();
        assert!(!all.is_empty());
        for items in all {
            let start = std::hint::black_box(items.as_ptr().addr());
            assert!(start % align_of::<T>() == 0 && items.iter().all(|item| *item == value));
            assert!(inside.start <= start && start + size_of_val(items) <= inside.end);
        }
    }
    fn add<T: Object + Clone>(heap: &mut Heap, value: T, spacers: &mut Vec<Handle<[u8]>>) {
        spacers.extend([1, 300 + spacers.len()].map(|len| patterned(heap, len).unwrap()));
        heap.alloc(value.clone()).unwrap();
        let array = heap.alloc_slice(&[]).unwrap();
        heap.resize(array, spacers.len() % 5, value).unwrap();
    }

    let buffer = odd_buffer(MIB);
    let inside = buffer.as_ptr().addr()..buffer.as_ptr().addr() + MIB;
    let (mut heap, mut spacers) = (Heap::builder().buffer(buffer).build().unwrap(), Vec::new());
    for _ in 0..12 {
        add(&mut heap, Align16(1_u8), &mut spacers);
        add(&mut heap, Align32(2_u8), &mut spacers);
        add(&mut heap, Align64(3_u8), &mut spacers);
        add(&mut heap, Align4096(4_u8), &mut spacers);
    }
    let check_all = |heap: &mut Heap| {
        check(heap, Align16(1_u8), &inside);
        check(heap, Align32(2_u8), &inside);
        check(heap, Align64(3_u8), &inside);
        check(heap, Align4096(4_u8), &inside);
        heap.verify().unwrap();
    };
    let moves: [&dyn Fn(&mut Heap) -> usize; 4] = [
        &|heap| heap.compact().moved_objects,
        &|heap| {
            cycle(heap, StepLimit::bytes(32 * KIB), check_all).iter().map(|step| step.moved_objects).sum()
        },
        &|heap| heap.compact_in_order(|_| {}).moved_objects,
        &|heap| heap.move_everything().moved_objects,
    ];
    for rearrange in moves {
        spacers = thin(&mut heap, spacers, |at| at % 3 != 1);
        check_all(&mut heap);
        assert!(rearrange(&mut heap) > 0);
        check_all(&mut heap);
        assert_patterns(&heap, &spacers);
    }
}

#[test]
fn bytes_keep_a_chosen_alignment_through_every_change() {
    for align in (0..=12).map(|shift| 1 << shift) {
        let mut heap = Heap::builder().buffer(odd_buffer(128 * KIB)).build().unwrap();
        let spacer = patterned(&mut heap, 777).unwrap();
        let bytes = heap.alloc_bytes_aligned(10, align).unwrap();
        paint(&mut heap, bytes);
        let changes: [&dyn Fn(&mut Heap); 5] = [
            &|heap| heap.reserve(bytes, 50).unwrap(),
            &|heap| heap.reserve(bytes, 9000).unwrap(),
            &|heap| _ = (heap.free(spacer), heap.compact()),
            &|heap| heap.shrink_to_fit(bytes).unwrap(),
            &|heap| _ = heap.move_everything(),
        ];
        for change in changes {
            change(&mut heap);
            let copy = heap.duplicate(bytes).unwrap();
            assert_eq!([address(&heap, bytes) % align, address(&heap, copy) % align], [0; 2], "{align}");
            assert_patterns(&heap, &[bytes]);
        }
    }
}

#[test]
fn an_impossible_alignment_is_an_error() {
    let mut heap = heap(64 * KIB);
    for align in [0, 3, 8192, usize::MAX] {
        assert_eq!(heap.alloc_bytes_aligned(1, align), Err(Error::Alignment { align }));
    }
    assert_eq!(*heap.alloc(Align8192(0_u8)).unwrap_err().error(), Error::Alignment { align: 8192 });
}

#[test]
fn zero_sized_objects_have_handles_alignment_and_drops() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    #[derive(Object, Clone)]
    struct Marker;
    impl Drop for Marker {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
        }
    }

    let mut heap = heap(64 * KIB);
    let [a, b] = [(); 2].map(|()| heap.alloc(Marker).unwrap());
    let aligned = heap.alloc(Align4096(())).unwrap();
    let array = heap.alloc_slice_with(1000, |_| Marker).unwrap();
    assert!(a != b && heap.get_disjoint_mut((a, b)).is_some() && heap.get_disjoint_mut((a, a)).is_none());
    heap.free(a).unwrap();
    heap.push(array, Marker).unwrap();
    heap.truncate(array, 901).unwrap();
    heap.shrink_to_fit(array).unwrap();
    heap.move_everything();
    assert_eq!((DROPS.load(Relaxed), heap[array].len(), heap.stats().live_bytes), (101, 901, 0));
    assert!(heap.get(a).is_none() && heap.lease(b).is_ok());
    assert_eq!(std::hint::black_box(address(&heap, aligned)) % 4096, 0);
    heap.verify().unwrap();
    drop(heap);
    assert_eq!(DROPS.load(Relaxed), 1003);
}

#[test]
fn an_array_of_zero_sized_items_has_any_length() {
    let mut heap = heap(64 * KIB);
    for len in [0, 255, 256, 65_535, 65_536, (u32::MAX as usize).min(usize::MAX - 1), usize::MAX - 1] {
        let array = heap.alloc_slice_zeroed::<()>(len).unwrap();
        heap.push(array, ()).unwrap();
        heap.compact();
        assert_eq!(heap[array].len(), len + 1);
        assert_eq!(heap.push(array, ()).is_ok(), len != usize::MAX - 1);
        heap.verify().unwrap();
    }
    let array = heap.alloc_slice::<()>(&[]).unwrap();
    (0..scaled(70_000)).for_each(|_| heap.push(array, ()).unwrap());
    assert_eq!(heap[array].len(), scaled(70_000));
    assert!(heap.stats().used_bytes < 8 * KIB);
}

#[test]
fn moving_everything_changes_every_address_and_poisons_what_it_leaves() {
    let buffer = odd_buffer(256 * KIB);
    let mut heap = Heap::builder().buffer(buffer).build().unwrap();
    let arrays = [1, 8, 8, 64, 64, 64, 200, 1000, 5000].map(|len| patterned(&mut heap, len).unwrap());
    for _ in 0..4 {
        let kept = arrays.map(|array| &raw const heap[array]);
        assert!(heap.move_everything().moved_objects >= arrays.len());
        for (array, old) in arrays.into_iter().zip(kept) {
            assert_ne!(address(&heap, array), old.addr());
            // Both tools rightly report this read.
            if cfg!(not(any(miri, feature = "asan"))) {
                // SAFETY: the bytes lie in the leaked buffer, and nothing writes to them meanwhile.
                let old = unsafe { &*old };
                // A hole keeps its size in its last word.
                let poisoned = if old.len() > 128 { &old[..old.len() - 8] } else { old };
                assert!(poisoned.iter().all(|&byte| byte == POISON), "{} B", old.len());
            }
        }
        assert_patterns(&heap, &arrays);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn moving_everything_works_on_a_crowded_heap() {
    let mut heap = heap(64 * KIB);
    let arrays: Vec<_> = (0..300).map(|number| patterned(&mut heap, 1 + number * 7 % 250).unwrap()).collect();
    let before: Vec<_> = arrays.iter().map(|&array| address(&heap, array)).collect();
    heap.move_everything();
    assert!(arrays.iter().zip(before).all(|(&array, old)| address(&heap, array) != old));
    fill_to_the_brim(&mut heap);
    heap.move_everything();
    assert_patterns(&heap, &arrays);
}

#[test]
fn moving_a_full_heap_does_not_mistake_an_object_for_the_last_owner_of_an_idle_slot() {
    for (room, seed) in [192, 256].into_iter().flat_map(|room| (0..8).map(move |seed| (room, seed))) {
        let mut heap = heap(64 * KIB);
        // A hole for one pool, before a pool whose slots lie idle. Their entries then serve the first.
        heap.alloc_slice(&[0_u8; 504]).unwrap();
        let mut owners: Vec<_> = (0..6).map(|_| heap.alloc_shared(Stamped::default()).unwrap()).collect();
        heap.clear();
        fastrand::Rng::with_seed(seed).shuffle(&mut owners);
        drop(owners);
        heap.reclaim();
        let objects: Vec<_> = (0..6).map(|_| stamped(&mut heap)).collect();

        let unused = heap.map().spans.into_iter().find(|span| span.kind == SpanKind::Unused).unwrap();
        heap.alloc_slice_zeroed::<u8>(unused.bytes - room - 16).unwrap();
        assert!(heap.move_everything().moved_objects > objects.len());
        assert_stamps(&heap, &objects);
    }
}
