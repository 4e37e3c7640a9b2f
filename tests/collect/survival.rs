//! Whatever the roots reach when the marking ends survives, however and whenever it got there.

use std::sync::{Mutex, OnceLock, RwLock};

use snugheap::{AnyHandle, DynObject, Group, Handle, Heap, Map, Object, Storable, Strong, Visitor, Weak};

use crate::fixtures::*;
use crate::support::*;

type Slot = Option<AnyHandle>;

#[derive(Clone, Copy, Debug, Default, Object)]
#[object(implements(dyn Keeper))]
struct Holder(Slot);

trait Keeper: DynObject {
    fn keep(&mut self, prize: Slot);
}
snugheap::dyn_object!(dyn Keeper);

impl Keeper for Holder {
    fn keep(&mut self, prize: Slot) {
        self.0 = prize;
    }
}

/// After each number of steps in turn, moves the only reference to a prize from the far end of a list to
/// wherever `keep` puts it, given the root that `make` has made.
#[track_caller]
fn survives<R: Object>(make: impl Fn(&mut Heap) -> R, keep: impl Fn(&mut Heap, &mut R, Slot)) {
    for is_managed in [true, false] {
        at_every_step(is_managed, |heap, steps| {
            let gem = heap.alloc(7_u32).unwrap();
            heap.manage(gem).unwrap();
            let [prize, _] = chain(heap, 1, Some(gem.into()));
            let [first, last] = chain(heap, 20, Some(prize.into()));
            let mut roots = (first, make(heap));
            let has_ended = advance(heap, steps, &roots);
            let moved = heap[last].0.take();
            keep(heap, &mut roots.1, moved);
            finish(heap, TINY, |it| it.add(&roots));
            assert!(heap.contains(prize) && heap.contains(gem), "lost after {steps} steps");
            has_ended
        });
    }
}

#[track_caller]
fn survives_in<T: Object + Default>(keep: impl Fn(&mut Heap, Handle<T>, Slot)) {
    survives(
        |heap| heap.alloc(T::default()).ok().unwrap(),
        |heap, &mut holder, prize| keep(heap, holder, prize),
    );
}

/// In an array that is in its slot, in a body, and scanned in pieces.
#[track_caller]
fn survives_in_an_array(keep: impl Fn(&mut Heap, Handle<[Slot]>, Slot)) {
    for len in [2, 50, 400] {
        survives(
            |heap| heap.alloc_slice_with(len, |_| None).unwrap(),
            |heap, &mut array, prize| keep(heap, array, prize),
        );
    }
}

#[track_caller]
fn survives_in_a_map(keep: impl Fn(&mut Heap, Handle<Map<u32, Slot>>, Slot)) {
    for len in [1, 100] {
        let make = |heap: &mut Heap| {
            let map = heap.alloc_map().unwrap();
            (0..len).for_each(|key| _ = heap.map_insert(map, key, None).unwrap());
            map
        };
        survives(make, |heap, &mut map, prize| keep(heap, map, prize));
    }
}

/// Makes a new object unreachable unless something refers to it.
fn manage<T: Storable + ?Sized>(heap: &mut Heap, object: Handle<T>) -> Handle<T> {
    heap.manage(object).map(|()| object).unwrap()
}

#[test]
fn a_reference_moved_by_a_mutable_borrow() {
    survives_in::<Holder>(|heap, holder, prize| heap[holder].0 = prize);
    survives_in::<Holder>(|heap, holder, prize| heap.get_mut(holder).unwrap().0 = prize);
    survives_in::<Holder>(|heap, holder, prize| heap.try_get_mut(heap.link(holder)).unwrap().0 = prize);
    survives_in::<Holder>(|heap, holder, prize| heap.get_disjoint_mut([holder]).unwrap()[0].0 = prize);
    survives_in::<Holder>(|heap, holder, prize| heap.get_disjoint_mut((holder,)).unwrap().0.0 = prize);
    survives_in::<Holder>(|heap, holder, prize| heap[holder.upcast::<dyn Keeper>()].keep(prize));
    survives_in::<Vec<Slot>>(|heap, holder, prize| heap[holder].push(prize));
    survives_in::<[[Slot; 20]; 20]>(|heap, holder, prize| heap[holder][0][0] = prize);
}

#[test]
fn a_reference_moved_by_iteration_or_a_view() {
    survives_in::<Holder>(|heap, _, prize| heap.iter_mut::<Holder>().for_each(|(_, it)| it.0 = prize));
    survives_in::<Holder>(|heap, holder, prize| heap.split_mut::<Holder>().0[holder].0 = prize);
    survives_in::<Holder>(|heap, _, prize| {
        heap.split_mut::<u8>().1.split_mut::<Holder>().0.iter_mut().for_each(|(_, it)| it.0 = prize);
    });
    survives_in::<Holder>(|heap, _, prize| {
        heap.split_mut::<Holder>().0.retain(|_, it| std::mem::replace(&mut it.0, prize).is_none());
    });
    survives_in_an_array(|heap, _, prize| heap.iter_mut::<[Slot]>().for_each(|(_, it)| it[0] = prize));
}

#[test]
fn a_reference_moved_into_an_array() {
    survives_in_an_array(|heap, array, prize| heap[array][0] = prize);
    survives_in_an_array(|heap, array, prize| heap.push(array, prize).unwrap());
    survives_in_an_array(|heap, array, prize| heap.insert(array, 0, prize).unwrap());
    survives_in_an_array(|heap, array, prize| heap.extend(array, [prize]).unwrap());
    survives_in_an_array(|heap, array, prize| heap.extend_from_slice(array, &[prize]).unwrap());
    survives_in_an_array(|heap, array, prize| heap.resize(array, 401, prize).unwrap());
    survives_in_an_array(|heap, array, prize| {
        let other = heap.alloc_slice(&[prize]).unwrap();
        heap.append(array, other).unwrap();
        heap.free(other).unwrap();
        heap.shrink_to_fit(array).unwrap();
    });
}

#[test]
fn a_reference_that_slides_into_the_scanned_part_of_an_array() {
    let edits: [Call<Handle<[Slot]>>; 3] = [
        |heap, array| _ = heap.swap_remove(array, 0).unwrap(),
        |heap, array| (0..390).for_each(|_| _ = heap.remove(array, 0).unwrap()),
        |heap, array| heap.retain(array, Option::is_some).unwrap(),
    ];
    for edit in edits {
        at_every_step(true, |heap, steps| {
            let prize = AnyHandle::from(heap.alloc(7_u32).unwrap());
            let array = heap.alloc_slice_with(400, |at| (at == 399).then_some(prize)).unwrap();
            let has_ended = advance(heap, steps, &array);
            edit(heap, array);
            finish(heap, TINY, |roots| roots.add(&array));
            assert!(heap.contains(prize));
            has_ended
        });
    }
}

#[test]
fn a_reference_moved_into_a_map() {
    survives_in_a_map(|heap, map, prize| _ = heap.map_insert(map, 0, prize).unwrap());
    survives_in_a_map(|heap, map, prize| _ = heap.map_insert(map, 1000, prize).unwrap());
    survives_in_a_map(|heap, map, prize| *heap.map_get_mut(map, &0).unwrap().unwrap() = prize);
    survives_in_a_map(|heap, map, prize| *heap[map].get_mut(&0).unwrap() = prize);
}

#[test]
fn a_reference_that_slides_into_the_scanned_part_of_a_map() {
    let edits: [Call<Handle<Map<u32, Slot>>>; 2] = [
        |heap, map| _ = heap.map_remove(map, &0).unwrap(),
        |heap, map| {
            heap.map_retain(map, |_, &key, _| key == 199).unwrap();
            heap.map_shrink_to_fit(map).unwrap();
        },
    ];
    for edit in edits {
        at_every_step(true, |heap, steps| {
            let (prize, map) = (AnyHandle::from(heap.alloc(7_u32).unwrap()), heap.alloc_map().unwrap());
            (0..200).for_each(|key| _ = heap.map_insert(map, key, (key == 199).then_some(prize)).unwrap());
            let has_ended = advance(heap, steps, &map);
            edit(heap, map);
            finish(heap, TINY, |roots| roots.add(&map));
            assert!(heap.contains(prize));
            has_ended
        });
    }
}

#[test]
fn a_reference_moved_by_replace() {
    survives_in::<Holder>(|heap, holder, prize| _ = heap.replace(holder, Holder(prize)).unwrap());
    survives_in::<Holder>(|heap, holder, prize| _ = heap.replace(holder, [prize; 200]).unwrap());
    survives_in::<u8>(|heap, leaf, prize| _ = heap.replace(leaf, Holder(prize)).unwrap());
}

/// An object in a row of a type that holds no references.
fn lodger<T: Object + Default>(heap: &mut Heap) -> Handle<T> {
    let leaf = heap.alloc(0_u8).unwrap();
    heap.replace(leaf, T::default()).ok().unwrap()
}

#[test]
fn a_reference_moved_into_an_object_that_has_changed_its_type() {
    survives(lodger::<Holder>, |heap, holder, prize| heap[*holder].0 = prize);
    survives(lodger::<Holder>, |heap, _, prize| heap.iter_mut::<Holder>().for_each(|(_, it)| it.0 = prize));
    survives(lodger::<Mutex<Slot>>, |heap, lock, prize| *heap[*lock].lock().unwrap() = prize);
}

#[test]
fn a_reference_moved_just_before_everything_else_moves() {
    let moves: [fn(&mut Heap); 3] = [
        |heap| _ = heap.compact(),
        |heap| _ = heap.move_everything(),
        |heap| _ = heap.compact_in_order(|_| {}),
    ];
    for move_all in moves {
        survives_in::<Holder>(|heap, holder, prize| {
            heap[holder].0 = prize;
            move_all(heap);
        });
    }
}

#[test]
fn a_reference_stored_behind_a_shared_borrow() {
    /// It makes no promise about its references.
    #[derive(Default)]
    struct ByHand(Mutex<Slot>);

    impl Object for ByHand {
        fn visit(&self, visitor: &mut dyn Visitor) {
            self.0.visit(visitor);
        }
    }

    #[derive(Default, Object)]
    struct Nested(Vec<u8>, Box<RwLock<Slot>>);

    survives_in::<Mutex<Slot>>(|heap, lock, prize| *heap[lock].lock().unwrap() = prize);
    survives_in::<OnceLock<Slot>>(|heap, once, prize| heap[once].set(prize).unwrap());
    survives_in::<Nested>(|heap, it, prize| *heap[it].1.write().unwrap() = prize);
    survives_in::<ByHand>(|heap, it, prize| *heap[it].0.lock().unwrap() = prize);
    survives(
        |heap| heap.alloc_slice_with(200, |_| Mutex::new(None)).unwrap(),
        |heap, locks, prize| *heap[*locks][0].lock().unwrap() = prize,
    );
}

#[test]
fn a_reference_held_in_a_variable_or_a_new_object() {
    survives(|_| None, |_, variable, prize| *variable = prize);
    survives(
        |_| None,
        |heap, variable, prize| {
            let new = heap.alloc(Holder(prize)).unwrap();
            *variable = Some(manage(heap, new));
        },
    );
}

#[test]
fn a_counted_object_made_during_a_cycle_is_a_root() {
    /// Keeps an owner where the collector does not see it.
    #[derive(Default, Object)]
    struct Hidden(#[object(opaque)] Option<Strong<Holder>>);

    survives(|_| Hidden(None), |heap, hidden, prize| hidden.0 = heap.alloc_shared(Holder(prize)).ok());
    survives(
        |_| Hidden(None),
        |heap, hidden, prize| {
            let new = heap.alloc(Holder(prize)).unwrap();
            let new = manage(heap, new);
            hidden.0 = heap.share(new).ok();
        },
    );
}

#[test]
fn a_manual_object_made_during_a_cycle_is_a_root() {
    let ways: [fn(&mut Heap, Slot) -> AnyHandle; 5] = [
        |heap, prize| heap.alloc(Holder(prize)).unwrap().into(),
        |heap, prize| heap.alloc_with(|_| Holder(prize)).unwrap().into(),
        |heap, prize| heap.alloc_in(Group(3), Holder(prize)).unwrap().into(),
        |heap, prize| heap.alloc_slice(&[prize; 300]).unwrap().into(),
        |heap, prize| {
            heap.limit_group(Group(0), usize::MAX).unwrap();
            heap.alloc_slice(&[prize]).unwrap().into()
        },
    ];
    for allocate in ways {
        at_every_step(false, |heap, steps| {
            // This opens the rows, so that the second allocation can take the fast path.
            (0..3).for_each(|_| _ = allocate(heap, None));
            let prize = heap.alloc(7_u32).unwrap();
            let prize = manage(heap, prize);
            let [first, last] = chain(heap, 20, Some(prize.into()));
            let has_ended = advance(heap, steps, &first);
            let moved = heap[last].0.take();
            let new = allocate(heap, moved);
            assert!(heap.contains(new));
            finish(heap, TINY, |roots| roots.add(&first));
            assert!(heap.contains(prize) && heap.contains(new));
            has_ended
        });
    }
}

#[test]
fn garbage_that_the_program_can_still_find_can_be_put_to_use() {
    type Way = fn(&mut Heap, Weak<[u8]>) -> Option<Handle<[u8]>>;
    let ways: [Way; 4] = [
        |heap, weak| heap.contains(weak).then(|| weak.handle()),
        |heap, _| heap.iter::<[u8]>().next().map(|(handle, _)| handle),
        |heap, _| heap.cursor::<[u8]>().next(heap),
        |heap, weak| heap.downcast(AnyHandle::from_bits(AnyHandle::from(weak).to_bits())?),
    ];
    for (find, keeping) in ways.into_iter().flat_map(|way| [0, 1, 2].map(|keeping| (way, keeping))) {
        let mut outcomes = [0; 2];
        at_every_step(true, |heap, steps| {
            let (weak, [first, _]) = (heap.alloc_slice(&[7]).unwrap().into(), chain(heap, 20, None));
            let has_ended = advance(heap, steps, &first);
            let found = find(heap, weak);
            let root = found.filter(|_| keeping == 0);
            let owner = found.filter(|_| keeping == 1).map(|it| heap.share(it).unwrap());
            let lease = found.filter(|_| keeping == 2).map(|it| heap.lease(it).unwrap());
            finish(heap, TINY, |roots| roots.add(&(first, root)));
            drop((owner, lease));
            assert_eq!(heap.get(weak), found.map(|_| &[7][..]));
            outcomes[usize::from(found.is_some())] += 1;
            has_ended
        });
        assert!(!outcomes.contains(&0));
    }
}
