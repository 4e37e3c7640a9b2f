//! `Roots::reached` and `Roots::get`, in `collect` and in steps.

use std::sync::Mutex;

use snugheap::{AnyHandle, Handle, Roots, Strong};

use crate::fixtures::*;
use crate::support::*;

/// Adds the value of each key that is reached, until that reaches no more.
fn add_values(roots: &mut Roots<'_>, entries: &[(Handle<u8>, Handle<Probe>)]) {
    while let Some((_, value)) =
        entries.iter().find(|&&(key, value)| roots.reached(key) && !roots.reached(value))
    {
        roots.add(value);
    }
}

#[test]
fn a_weak_map_keeps_just_the_entries_whose_keys_are_reached() {
    in_every_way(|collect| {
        let mut heap = managed(MIB);
        let keys = [(); 6].map(|()| heap.alloc(0_u8).unwrap());
        // The values name these keys: 3 leads to 2 and on to 1, which names itself. So does 0, and 4 and 5 name each other.
        let named = [0, 1, 1, 2, 5, 4].map(|at| Some(keys[at].into()));
        let entries = Vec::from_iter(keys.into_iter().zip(named.map(|key| chain(&mut heap, 30, key)[0])));
        let [root, _] = chain(&mut heap, 100, Some(keys[3].into()));
        collect(&mut heap, &mut |roots| {
            roots.add(&root);
            add_values(roots, &entries);
        });
        assert_eq!(keys.map(|key| heap.contains(key)), [false, true, true, true, false, false]);
        assert_eq!(heap.count::<Probe>(), 100 + 3 * 30);
    });
}

#[test]
fn the_heaps_own_roots_count_as_reached() {
    in_every_way(|collect| {
        let mut heap = heap(MIB);
        let ends = [(); 4].map(|()| heap.alloc(0_u8).unwrap());
        ends.iter().for_each(|&end| heap.manage(end).unwrap());
        let [of_manual, of_counted] = [0, 1].map(|at| chain(&mut heap, 30, Some(ends[at].into()))[0]);
        let manual = heap.alloc(of_manual).unwrap();
        let (owner, _lease) = (heap.alloc_shared(of_counted).unwrap(), heap.lease(ends[2]).unwrap());
        let (leaf, stale) = (heap.alloc_shared(0_u8).unwrap(), heap.alloc(0_u8).unwrap());
        heap.free(stale).unwrap();
        let mut answers = [true; 4];
        collect(&mut heap, &mut |roots| {
            assert!(roots.reached(manual) && roots.reached(&owner) && roots.reached(&leaf));
            assert!(!roots.reached(stale) && roots.get(stale).is_none() && roots.get(ends[2]).is_none());
            answers = ends.map(|end| roots.reached(end));
        });
        assert_eq!(answers, [true, true, true, false]);
        assert_eq!(ends.map(|end| heap.contains(end)), answers);
    });
}

/// Otherwise the program could act on the answer, and then put the object to use again.
#[test]
fn the_step_that_says_no_condemns() {
    let mut heap = managed(MIB);
    let [kept, garbage, revived] = [(); 3].map(|()| chain(&mut heap, 100, None)[0]);
    let (mut is_reached, mut guesses) = (true, 0);
    while is_reached {
        assert!(heap.contains(garbage) && guesses < 100);
        heap.collect_step(TINY, |roots| {
            roots.add(&kept);
            is_reached = roots.reached(garbage);
            guesses += usize::from(is_reached);
            roots.add(&revived);
        });
    }
    assert!(guesses > 0 && !heap.contains(garbage));
    finish(&mut heap, TINY, |_| {});
    assert_eq!(heap.count::<Probe>(), 200);
}

#[test]
fn a_finalizer_reads_and_revives_its_object_once() {
    in_every_way(|collect| {
        let mut heap = managed(MIB);
        let name = AnyHandle::from(heap.alloc_str("save.dat").unwrap());
        let ([file, last], [kept, _]) = (chain(&mut heap, 50, Some(name)), chain(&mut heap, 50, None));
        let (mut watched, mut pending) = (vec![file, kept], Vec::new());
        collect(&mut heap, &mut |roots| {
            roots.add(&kept);
            pending.extend(watched.extract_if(.., |&mut it| !roots.reached(it)));
            assert_eq!(roots.get(last).unwrap().0, Some(name));
            roots.add(&pending);
        });
        assert!(pending == [file] && heap.contains(name));
        collect(&mut heap, &mut |roots| assert!(roots.get(file).is_some()));
        assert_eq!(heap.stats().live_objects, 0);
    });
}

#[test]
fn what_name_roots_stores_through_a_lock_survives() {
    in_every_way(|collect| {
        let mut heap = managed(MIB);
        let (lock, [garbage, _]) = (heap.alloc(Mutex::new(None)).unwrap(), chain(&mut heap, 30, None));
        collect(&mut heap, &mut |roots| {
            roots.add(&lock);
            if !roots.reached(garbage) {
                *roots.get(lock).unwrap().lock().unwrap() = Some(garbage);
            }
        });
        assert_eq!(heap.count::<Probe>(), 30);
    });
}

#[test]
fn an_owner_that_name_roots_takes_from_garbage_is_a_root() {
    in_every_way(|collect| {
        let mut heap = managed(MIB);
        let [behind, _] = chain(&mut heap, 30, None);
        let owner = heap.alloc_shared(behind).unwrap();
        let (garbage, mut taken) = (heap.alloc(owner).unwrap(), None::<Strong<Handle<Probe>>>);
        collect(&mut heap, &mut |roots| {
            if !roots.reached(garbage) {
                taken = roots.get(garbage).cloned();
            }
        });
        assert!(!heap.contains(garbage) && heap[&taken.unwrap()] == behind);
        assert_eq!(heap.count::<Probe>(), 30);
    });
}

#[test]
fn outside_a_collection_everything_is_reached() {
    let mut heap = managed(MIB);
    let object = heap.alloc(7_u8).unwrap();
    heap.path_to(object, |roots| assert!(roots.reached(object) && roots.get(object) == Some(&7))).unwrap();
    heap.compact_in_order(|roots| assert!(roots.reached(object) && roots.get(object).is_none()));
}
