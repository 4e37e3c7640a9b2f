//! A reference is small, and names one object or none.

use std::collections::HashSet;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};

use slotmap::{Key, KeyData, SecondaryMap};
use snugheap::{AnyHandle, Error, Group, Handle, Heap, Lease, Link, Storable, Strong, Weak};

use crate::support::*;

#[test]
fn references_have_their_sizes_and_traits() {
    fn plain<R: Copy + Eq + Hash + Send + Sync + 'static>() -> [usize; 2] {
        [size_of::<R>(), size_of::<Option<R>>()]
    }
    fn owner<R: Clone + Send + Sync + 'static>() -> usize {
        size_of::<R>()
    }
    fn sendable<T: Send + Sync + 'static>() {}
    fn check<T: Storable + Send + Sync + ?Sized + 'static>() {
        assert_eq!([plain::<Handle<T>>(), plain::<Weak<T>>(), plain::<AnyHandle>()], [[8; 2]; 3]);
        assert!(plain::<Link<T>>().iter().all(|&bytes| bytes <= 12));
        assert!(owner::<Strong<T>>() <= 16);
        sendable::<(Heap, Lease<T>, Error)>();
    }
    check::<u8>();
    check::<[u64]>();
    check::<str>();
}

#[test]
fn every_kind_of_reference_reaches_the_same_object() {
    let mut heap = heap(64 * KIB);
    let handle = heap.alloc(1_u32).unwrap();
    let (link, weak, owner) = (heap.link(handle), Weak::from(handle), heap.share(handle).unwrap());
    heap[link] += 1;
    heap[weak] += 1;
    *heap.get_mut(&owner).unwrap() += 1;
    assert_eq!([heap[handle], heap[link], heap[weak], heap[&owner]], [4; 4]);
    assert_eq!([link.handle(), weak.handle(), owner.handle()], [handle; 3]);

    let any = AnyHandle::from_bits(AnyHandle::from(handle).to_bits()).unwrap();
    assert!(heap.contains(any));
    assert_eq!((heap.downcast::<u32>(any), heap.downcast::<i32>(any)), (Some(handle), None));
}

#[test]
fn a_handle_is_a_slotmap_key() {
    let mut heap = heap(64 * KIB);
    let mut names = SecondaryMap::new();
    let old = heap.alloc(1_u8).unwrap();
    names.insert(old, "old");
    assert_eq!(names[old], "old");
    heap.free(old).unwrap();
    assert_eq!(names.get(heap.alloc(2_u8).unwrap()), None);
    assert_eq!(heap.try_get(Handle::<u8>::null()), Err(Error::Foreign));
}

#[test]
fn a_stale_handle_is_refused_by_every_call() {
    let mut heap = heap(64 * KIB);
    let (object, array) = (heap.alloc(1_u32).unwrap(), heap.alloc_slice(&[1_u32]).unwrap());
    heap.free(object).unwrap();
    heap.free(array).unwrap();
    let (new_object, new_array) = (heap.alloc(2_u32).unwrap(), heap.alloc_slice(&[2_u32]).unwrap());
    let before = heap.stats();
    let errors = [
        heap.try_get(object).err(),
        heap.free(object).err(),
        heap.take(object).err(),
        heap.share(object).err(),
        heap.lease(object).err(),
        heap.manage(object).err(),
        heap.regroup(object, Group(1)).err(),
        heap.duplicate(object).err(),
        heap.replace(object, 0_u8).err().map(Error::from),
        heap.push(array, 0).err().map(Error::from),
        heap.insert(array, 0, 0).err().map(Error::from),
        heap.resize(array, 9, 0).err().map(Error::from),
        heap.pop(array).err(),
        heap.remove(array, 0).err(),
        heap.swap_remove(array, 0).err(),
        heap.retain(array, |_| false).err(),
        heap.extend_from_slice(array, &[0]).err(),
        heap.truncate(array, 0).err(),
        heap.reserve(array, 9).err(),
        heap.shrink_to_fit(array).err(),
        heap.append(array, new_array).err(),
        heap.append(new_array, array).err(),
    ];
    assert!(errors.iter().all(|error| *error == Some(Error::Stale)), "{errors:?}");
    assert!(heap.get(heap.link(object)).is_none() && heap.upgrade(object).is_none());
    assert_eq!((heap[new_object], &heap[new_array], heap.stats()), (2, &[2][..], before));
}

#[test]
fn indexing_panics_with_the_message_of_the_error() {
    let mut heap = heap(64 * KIB);
    let [stale, leased, retyped] = [1_u8; 3].map(|value| heap.alloc(value).unwrap());
    heap.replace(retyped, 1_u16).unwrap();
    heap.free(stale).unwrap();
    let _lease = heap.lease(leased).unwrap();
    for (handle, cause) in
        [(stale, "stale"), (leased, "leased"), (retyped, "u16"), (Handle::null(), "foreign")]
    {
        let message = heap.try_get(handle).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        let read = catch_unwind(AssertUnwindSafe(|| heap[handle])).unwrap_err();
        let write = catch_unwind(AssertUnwindSafe(|| heap[handle] = 0)).unwrap_err();
        assert_eq!([read.downcast_ref(), write.downcast_ref()], [Some(&message); 2]);
    }
}

#[test]
fn another_heap_refuses_a_handle_and_stays_unchanged() {
    let with_id = |id| Heap::builder().budget(64 * KIB).id(id).build().unwrap();
    let ids = [(0, 1), (1, 0), (7, 263), (0, 1 << 16), (0, u32::MAX)];
    let pairs = ids.map(|(a, b)| (with_id(a), with_id(b)));
    for (mut a, mut b) in pairs.into_iter().chain([(heap(64 * KIB), heap(64 * KIB))]) {
        let foreign = a.alloc(1_u32).unwrap();
        for _ in 0..scaled(1000) {
            let own = b.alloc(2_u32).unwrap();
            let before = b.stats();
            assert_eq!(b.try_get(foreign), Err(Error::Foreign));
            assert!(b.get_mut(foreign).is_none() && b.get(a.link(foreign)).is_none());
            assert_eq!(b.free(foreign), Err(Error::Foreign));
            assert_eq!((b.stats(), b.take(own)), (before, Ok(2)));
        }
    }
}

#[test]
fn clear_revives_no_handle() {
    for compacts in [false, true] {
        let mut heap = heap(64 * KIB);
        let mut old = Vec::new();
        for _ in 0..5 {
            let new: Vec<_> = (0..100).map(|_| stamped(&mut heap)).collect();
            assert!(old.iter().all(|&handle| heap.try_get(handle) == Err(Error::Stale)));
            assert_stamps(&heap, &new);
            old.extend(new);
            heap.clear();
            assert_eq!((heap.stats().live_objects, heap.stats().live_bytes), (0, 0));
            if compacts {
                heap.compact();
            }
        }
    }
}

#[test]
fn no_handle_is_given_out_twice_across_reuse_and_trimming() {
    let mut heap = heap(256 * KIB);
    let (mut seen, mut random) = (HashSet::new(), fastrand::Rng::with_seed(1));
    for _ in 0..scaled(200) {
        // Uneven wear, so that a trimmed page has entries of many ages.
        for _ in 0..random.usize(..1000) {
            let array = heap.alloc_slice_zeroed::<u8>(random.usize(..200)).unwrap();
            assert!(seen.insert(array));
            if random.bool() {
                heap.free(array).unwrap();
            }
        }
        heap.clear();
        heap.compact();
    }
}

#[test]
fn forged_bits_reach_only_live_objects_of_the_right_type() {
    let mut heap = heap(64 * KIB);
    let all = (0..200).map(|_| stamped(&mut heap)).collect();
    let mut live = thin(&mut heap, all, |at| at % 2 == 0 && !(32..128).contains(&at));
    heap.compact();
    heap.free(live.pop().unwrap()).unwrap();
    let generation = AnyHandle::from(live[0]).to_bits() as u32;
    let _lease = heap.lease(live.pop().unwrap()).unwrap();
    heap.alloc([0_i64; 8]).unwrap();

    let mut reached = HashSet::new();
    for index in (0..400).chain([1 << 20, 1 << 31, u32::MAX - 1, u32::MAX]) {
        for generation in (-3..260).map(|by| generation.wrapping_add_signed(by)).chain([0, 1, u32::MAX]) {
            let bits = u64::from(generation) << 32 | u64::from(index);
            let forged = Handle::<Stamped>::from(KeyData::from_ffi(bits));
            if heap.get(forged).is_some() {
                reached.insert(forged);
            } else {
                assert!(heap.get(Link::from(forged)).is_none() && heap.get_mut(forged).is_none());
                assert!(heap.free(forged).is_err() && heap.lease(forged).is_err());
            }
            if let Some(any) = AnyHandle::from_bits(bits.rotate_left(32)).filter(|&any| !heap.contains(any)) {
                assert!(heap.free(any).is_err() && heap.manage(any).is_err());
            }
            assert!(generation % 2 == 1 || AnyHandle::from_bits(bits.rotate_left(32)).is_none());
        }
    }
    assert_eq!(reached, live.iter().copied().collect());
    assert_stamps(&heap, &live);
}

#[test]
fn hundreds_of_types_of_one_size_are_told_apart() {
    #[derive(snugheap::Object)]
    struct Kind<const A: usize, const B: usize>(usize);

    let mut heap = heap(256 * KIB);
    let mut handles = Vec::new();
    // So many that some share a bucket of the registry.
    macro_rules! for_each_kind {
        ($call:ident) => { for_each_kind!($call [0 1 2 3 4 5 6 7 8 9 10 11 12 13] [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14]) };
        ($call:ident [$($a:literal)*] $bs:tt) => { $(for_each_kind!($call $a $bs);)* };
        ($call:ident $a:literal [$($b:literal)*]) => { $($call::<$a, $b>(&mut heap, &mut handles);)* };
    }
    fn store<const A: usize, const B: usize>(heap: &mut Heap, handles: &mut Vec<AnyHandle>) {
        handles.push(heap.alloc_slice_with(1, |_| Kind::<A, B>(handles.len())).unwrap().into());
    }
    fn check<const A: usize, const B: usize>(heap: &mut Heap, handles: &mut [AnyHandle]) {
        assert_only(A * 15 + B, handles, &|any| heap.downcast::<[Kind<A, B>]>(any).map(|it| heap[it][0].0));
    }
    fn assert_only(number: usize, handles: &[AnyHandle], read: &dyn Fn(AnyHandle) -> Option<usize>) {
        assert_eq!(handles.iter().filter_map(|&any| read(any)).collect::<Vec<_>>(), [number]);
    }
    for_each_kind!(store);
    heap.compact();
    for_each_kind!(check);
}
