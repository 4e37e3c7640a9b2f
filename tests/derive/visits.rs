//! Visits of the standard types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::mem::ManuallyDrop;
use std::ops::Bound;
use std::sync::{Mutex, OnceLock, RwLock, mpsc};
use std::thread;

use slotmap::{DenseSlotMap, SecondaryMap, SlotMap};
use snugheap::{AnyHandle, Link, Object, ReferenceKind, Visitor, VisitorMut, Weak};

use crate::{handle, index, links, references, targets};

fn link(index: u32) -> Link<u8> {
    crate::link(index)
}

#[track_caller]
fn assert_visits(mut object: impl Object, shared: &[u32], mutable: &[u32]) {
    assert_eq!(targets(&object), shared);
    assert_eq!(links(&mut object), mutable);
    assert!(holds_links(&object));
}

fn holds_links<T: Object>(_: &T) -> bool {
    snugheap::Holds::of::<T>().links()
}

#[test]
fn each_reference_reports_its_kind() {
    use ReferenceKind as Kind;
    let mut all = (handle::<u8>(1), AnyHandle::from(handle::<u8>(2)), link(3), Weak::from(handle::<u8>(4)));
    assert_eq!(references(&all), [(Kind::Handle, 1), (Kind::Handle, 2), (Kind::Link, 3), (Kind::Weak, 4)]);
    assert_eq!(links(&mut all), [3]);
}

#[test]
fn containers_show_every_value_to_both_visitors() {
    let two = [link(1), link(2)];
    assert_visits(two, &[1, 2], &[1, 2]);
    assert_visits(Vec::from(two), &[1, 2], &[1, 2]);
    assert_visits(Box::<[_]>::from(two), &[1, 2], &[1, 2]);
    assert_visits(VecDeque::from(two), &[1, 2], &[1, 2]);
    assert_visits(LinkedList::from(two), &[1, 2], &[1, 2]);
    assert_visits([Ok(link(1)), Err(link(2))], &[1, 2], &[1, 2]);
    assert_visits([None, Some(link(1))], &[1], &[1]);
    assert_visits((link(1)..link(2), link(3).., ..link(4), ..=link(5)), &[1, 2, 3, 4, 5], &[1, 2, 3, 4, 5]);
    assert_visits([Bound::Included(link(1)), Bound::Unbounded, Bound::Excluded(link(2))], &[1, 2], &[1, 2]);
    assert_visits((Reverse(link(1)), ManuallyDrop::new(link(2))), &[1, 2], &[1, 2]);
    assert_visits((Mutex::new(link(1)), RwLock::new(link(2))), &[1, 2], &[1, 2]);
    assert_visits([OnceLock::new(), OnceLock::from(link(1))], &[1], &[1]);

    let mut maps = (SlotMap::new(), DenseSlotMap::new());
    maps.0.insert(link(1));
    maps.1.insert(link(2));
    assert_visits(maps, &[1, 2], &[1, 2]);
}

#[test]
fn keys_are_shown_only_to_the_shared_visitor() {
    let pair = [(link(1), link(2))];
    assert_visits(BTreeMap::from(pair), &[1, 2], &[2]);
    assert_visits(HashMap::from(pair), &[1, 2], &[2]);
    assert_visits(indexmap::IndexMap::<_, _, std::hash::RandomState>::from_iter(pair), &[1, 2], &[2]);
    assert_visits(SecondaryMap::from_iter([(handle::<u8>(1), link(2))]), &[1, 2], &[2]);
    assert_visits(BTreeMap::from([(link(1), 0)]), &[1], &[]);
    assert_visits(BTreeSet::from([link(1)]), &[1], &[]);
    assert_visits(HashSet::from([link(1)]), &[1], &[]);
    assert_visits(BinaryHeap::from([link(1)]), &[1], &[]);
    assert_visits(link(1)..=link(2), &[1, 2], &[]);
}

#[test]
fn collections_of_leaves_are_not_looped_over() {
    #[derive(Clone, Copy)]
    struct Tripwire;
    impl Object for Tripwire {
        const LEAF: bool = true;
        fn visit(&self, _: &mut dyn Visitor) {
            panic!("visited");
        }
        fn visit_mut(&mut self, _: &mut dyn VisitorMut) {
            panic!("visited");
        }
    }
    #[derive(Object, Clone, Copy)]
    struct Vertex(f32, Option<Tripwire>);

    let vertex = Vertex(0.0, Some(Tripwire));
    assert_visits((vec![vertex], [[vertex; 4]; 4], HashMap::from([(0, vertex)]), link(1)), &[1], &[1]);
}

/// Waits for locks, and says so on a channel when it is asked.
struct Patient(Vec<u32>, mpsc::Sender<()>);

impl Visitor for Patient {
    fn reference(&mut self, _: ReferenceKind, target: AnyHandle) {
        self.0.push(index(target));
    }

    fn waits_for_locks(&self) -> bool {
        self.1.send(()).is_ok()
    }
}

#[test]
fn a_held_lock_is_skipped_or_awaited_as_the_visitor_asks() {
    let locks = (Mutex::new(link(1)), RwLock::new(link(2)));
    let guards = (locks.0.lock().unwrap(), locks.1.write().unwrap());
    assert!(targets(&locks).is_empty());

    let (asked, was_asked) = mpsc::channel();
    let mut patient = Patient(Vec::new(), asked);
    thread::scope(|scope| {
        scope.spawn(|| locks.visit(&mut patient));
        was_asked.recv().unwrap();
        drop(guards.0);
        was_asked.recv().unwrap();
        drop(guards.1);
    });
    assert_eq!(patient.0, [1, 2]);
}

#[test]
fn a_lock_without_references_is_never_awaited() {
    let lock = Mutex::new(vec![0_u8]);
    let _guard = lock.lock().unwrap();
    let (asked, _was_asked) = mpsc::channel();
    let mut patient = Patient(Vec::new(), asked);
    lock.visit(&mut patient);
    assert!(patient.0.is_empty());
}

#[test]
fn a_poisoned_lock_is_still_visited() {
    let locks = (Mutex::new(link(1)), RwLock::new(link(2)));
    let poison = || {
        let _guards = (locks.0.lock(), locks.1.write());
        panic!("poison");
    };
    assert!(std::panic::catch_unwind(poison).is_err());
    assert!(locks.0.is_poisoned() && locks.1.is_poisoned());
    assert_visits(locks, &[1, 2], &[1, 2]);
}

#[cfg(feature = "glam")]
#[test]
fn glam_types_are_leaves() {
    #[derive(Object)]
    struct Transform(glam::Vec3A, glam::Quat, glam::Mat4, glam::IVec2);

    const { assert!(Transform::LEAF) };
}
