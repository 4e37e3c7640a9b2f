//! No call hands out an object that a cycle has condemned.

use std::collections::BTreeSet;

use snugheap::{AnyHandle, DynObject, Error, Group, Handle, Heap, Object, ShortHandle, Strong, Weak};

use crate::fixtures::*;
use crate::support::*;

trait Named: DynObject {}
snugheap::dyn_object!(dyn Named);

#[derive(Clone, Debug, Object)]
#[object(implements(dyn Named))]
struct Unit(Option<Handle<str>>);

impl Named for Unit {}

/// A heap that has condemned its garbage, and has a long way to sweep before it gets to what `make` made.
fn sweeping<R: Object, G>(make: impl FnOnce(&mut Heap) -> (R, G)) -> (Heap, R, G) {
    let mut heap = managed(MIB);
    let [first, _] = chain(&mut heap, 300, None);
    let (roots, garbage) = make(&mut heap);
    let before = heap.stats().live_objects;
    condemn(&mut heap, first, &roots);
    assert!(heap.stats().live_objects >= before - 64);
    heap.verify().unwrap();
    (heap, roots, garbage)
}

/// One unit to keep, and garbage: one in its slot, one that is owned by garbage, and one in another type's row.
fn units(heap: &mut Heap) -> (Handle<Unit>, [Handle<Unit>; 3]) {
    let name = Some(heap.alloc_str("name").unwrap());
    let [kept, plain, shared] = [(); 3].map(|()| heap.alloc(Unit(name)).unwrap());
    let (owner, leaf) = (heap.share(shared).unwrap(), heap.alloc(0_u8).unwrap());
    heap.alloc(owner).unwrap();
    (kept, [plain, shared, heap.replace(leaf, Unit(name)).unwrap()])
}

#[test]
fn no_handle_reaches_it() {
    let (mut heap, kept, garbage) = sweeping(units);
    for unit in garbage {
        assert!(!heap.contains(unit) && heap.get(unit).is_none() && heap.get_mut(unit).is_none());
        assert!(heap.get(heap.link(unit)).is_none() && heap.get(Weak::from(unit)).is_none());
        assert!(heap.get(unit.upcast::<dyn Named>()).is_none());
        assert!(heap.get_mut(unit.upcast::<dyn Named>()).is_none());
        assert!(heap.get_disjoint_mut([kept, unit]).is_none() && heap.upgrade(unit).is_none());
        assert!(heap.downcast::<Unit>(unit.into()).is_none() && heap.group_of(unit).is_none());
        assert_eq!(heap.widen(ShortHandle::from(unit)), None);
        let errors = [
            heap.try_get(unit).err(),
            heap.try_get_mut(unit).err(),
            heap.share(unit).err(),
            heap.manage(unit).err(),
            heap.regroup(unit, Group(1)).err(),
            heap.duplicate(unit).err(),
            heap.replace(unit, 0_u8).err().map(Error::from),
            heap.take(unit).err(),
            heap.free(unit).err(),
            heap.free(AnyHandle::from(unit)).err(),
        ];
        assert_eq!(errors, [const { Some(Error::Stale) }; 10]);
    }
    assert_eq!(heap.count::<Unit>(), 4);
    finish(&mut heap, TINY, |_| panic!("a sweep needs no roots"));
    assert_eq!((heap.count::<Unit>(), &heap[heap[kept].0.unwrap()]), (1, "name"));
}

#[test]
fn no_edit_of_an_array_or_a_map_reaches_it() {
    let (mut heap, kept, (arrays, map)) = sweeping(|heap| {
        let [kept, short, long] = [1, 3, 3000].map(|len| heap.alloc_slice_zeroed::<u8>(len).unwrap());
        (kept, ([short, long], heap.alloc_map::<u8, u8>().unwrap()))
    });
    for array in arrays {
        let errors = [
            heap.push(array, 1).err().map(Error::from),
            heap.pop(array).err(),
            heap.truncate(array, 0).err(),
            heap.reserve(array, 1).err(),
            heap.capacity(array).err(),
            heap.shrink_to_fit(array).err(),
            heap.append(kept, array).err(),
            heap.lease(array).err(),
            heap.free(array).err(),
        ];
        assert_eq!(errors, [const { Some(Error::Stale) }; 9]);
    }
    assert_eq!(heap.map_get(map, &1), Err(Error::Stale));
    assert_eq!(heap.map_insert(map, 1, 1).map_err(Error::from), Err(Error::Stale));
    assert_eq!(heap.count::<[u8]>(), 3);
}

#[test]
fn no_iteration_or_view_gives_it() {
    let (mut heap, kept, garbage) = sweeping(units);
    assert!(heap.iter::<Unit>().map(|(it, _)| it).eq([kept]));
    assert!(heap.iter_mut::<Unit>().map(|(it, _)| it).eq([kept]));
    assert_eq!(heap.iter::<Unit>().count(), 1);
    let mut cursor = heap.cursor::<Unit>();
    assert_eq!([cursor.next(&heap), cursor.next(&heap)], [Some(kept), None]);

    let (_, rest) = heap.split_mut::<u8>();
    assert!(rest.iter::<Unit>().map(|(it, _)| it).eq([kept]));
    assert!(garbage.iter().all(|&it| rest.get(it).is_none() && rest.get(it.upcast::<dyn Named>()).is_none()));
    let (mut view, _) = rest.split_mut::<Unit>();
    assert!(garbage.iter().all(|&it| view.get(it).is_none() && view.get_mut(it).is_none()));
    assert!(view.iter_mut().map(|(it, _)| it).eq([kept]));
    assert_eq!(view.retain(|it, _| it != kept), 1);
    assert_eq!(heap.free_group(Group(0)), 1, "only the name is left");
    heap.verify().unwrap();
}

#[test]
fn a_cursor_that_began_earlier_passes_it_over() {
    let mut heap = managed(MIB);
    let [first, _] = chain(&mut heap, 300, None);
    let all = [(); 10].map(|()| heap.alloc(Unit(None)).unwrap());
    let mut cursor = heap.cursor::<Unit>();
    assert_eq!(cursor.next(&heap), Some(all[0]));
    condemn(&mut heap, first, &all[5]);
    assert_eq!([cursor.next(&heap), cursor.next(&heap)], [Some(all[5]), None]);
}

#[test]
fn no_tool_names_it() {
    let (heap, kept, garbage) = sweeping(units);
    let name = heap[kept].0.unwrap();
    let listed = BTreeSet::from_iter(heap.objects().map(|it| it.handle()));
    assert_eq!(listed, BTreeSet::from([kept.into(), name.into()]));
    assert!(heap.referrers(name).iter().map(|(_, it)| it.handle()).eq([kept.into()]));
    assert!(heap.path_to(name, |roots| roots.add(&garbage)).unwrap().is_none());
    for unit in garbage {
        assert!(heap.describe(unit).is_err() && heap.references(unit).is_err());
        assert!(heap.path_to(unit, |_| {}).is_err());
        heap.path_to(kept, |roots| assert!(roots.get(unit).is_none())).unwrap();
    }
}

#[test]
fn naming_it_as_a_root_does_not_bring_it_back() {
    let ways: [Call<[Handle<Unit>; 3]>; 3] = [
        |heap, garbage| _ = finish(heap, TINY, |roots| roots.add(&garbage)),
        |heap, garbage| _ = heap.collect(|roots| roots.add(&garbage)),
        |heap, garbage| _ = heap.compact_in_order(|roots| roots.add(&garbage)),
    ];
    for way in ways {
        let (mut heap, _, garbage) = sweeping(units);
        way(&mut heap, garbage);
        assert!(!garbage.iter().any(|&unit| heap.contains(unit)) && heap.count::<Unit>() <= 1);
    }
}

#[test]
fn what_is_made_during_a_sweep_is_not_swept() {
    let (mut heap, _, _) = sweeping(units);
    let mut new = Vec::<AnyHandle>::new();
    while !heap.collect_step(TINY, |_| {}).done {
        new.push(heap.alloc(Unit(None)).unwrap().into());
        new.push(heap.alloc(Probe(None)).unwrap().into());
        new.push(heap.alloc_str("name").unwrap().into());
    }
    assert!(new.len() > 20 && new.iter().all(|&it| heap.contains(it)));
}

#[derive(Debug, Object)]
struct Ring(Option<Strong<Ring>>, Strong<str>);

/// A cycle of owners is never freed, so the tool that finds it has to work in a sweep too.
#[test]
fn a_leaked_cycle_is_reported_during_a_sweep() {
    let (mut heap, (), ring) = sweeping(|heap| {
        let name = heap.alloc_shared_str("ring").unwrap();
        let ring = heap.alloc_shared(Ring(None, name)).unwrap();
        heap[&ring].0 = Some(ring.clone());
        ((), ring.handle())
    });
    assert!(heap.leaked_cycles().objects.iter().any(|it| it.handle() == ring.into()));
}
