//! Generic types derive with the bounds they need, and no others.

use std::marker::PhantomData;

use snugheap::{Handle, Holds, Link, Object, Strong, Weak};

use crate::{handle, link, links, targets};

/// Implements nothing.
struct Marker;

#[test]
fn types_that_refer_to_each_other_and_to_themselves_need_no_bounds() {
    #[derive(Object)]
    struct Room<T> {
        item: T,
        doors: Vec<Door<T>>,
        itself: Handle<Self>,
        owned: Option<Strong<Room<T>>>,
    }
    #[derive(Object)]
    struct Door<T> {
        to: Link<Room<T>>,
        closet: Option<Box<Room<T>>>,
    }

    let room = |item, doors| Room { item: handle::<u8>(item), doors, itself: handle(item + 1), owned: None };
    let mut hall = room(1, vec![Door { to: link(10), closet: Some(Box::new(room(20, vec![]))) }]);
    assert_eq!(targets(&hall), [1, 10, 20, 21, 2]);
    assert_eq!(links(&mut hall), [10]);
}

#[test]
fn a_parameter_that_is_never_held_need_not_be_an_object() {
    #[derive(Object)]
    struct Tagged<M: ?Sized, O = Marker> {
        tag: PhantomData<M>,
        references: (Handle<M>, Option<snugheap::Link<M>>, Vec<Weak<M>>),
        make: Option<fn() -> Box<M>>,
        next: Option<Box<Tagged<M, O>>>,
        #[object(opaque)]
        _foreign: O,
    }

    let references = (handle(1), None, vec![]);
    let tagged = Tagged::<Marker> { tag: PhantomData, references, make: None, next: None, _foreign: Marker };
    assert_eq!(targets(&tagged), [1]);
    assert!(Holds::of::<Tagged<[Marker]>>().links());
}

#[test]
fn a_phantom_behind_a_function_need_not_be_send() {
    #[derive(Object)]
    struct Id<M>(u32, PhantomData<fn() -> M>);

    const { assert!(Id::<std::rc::Rc<u8>>::LEAF) };
}

#[test]
fn an_associated_type_is_bounded_in_place_of_its_parameter() {
    trait Config {
        type Item;
        type Other;
    }
    impl Config for Marker {
        type Item = Link<u8>;
        type Other = Handle<u8>;
    }
    #[derive(Object)]
    struct Bag<C>(C::Item, Vec<<C as Config>::Other>)
    where
        C: Config;

    assert_eq!(targets(&Bag::<Marker>(link(1), vec![handle(2)])), [1, 2]);
}

#[test]
fn a_written_bound_replaces_the_inferred_ones() {
    #[derive(Object)]
    struct Id<M>(PhantomData<fn() -> M>);
    #[derive(Object)]
    #[object(bound = "T: Object")]
    struct Entry<M, T>(Id<M>, T);

    assert_eq!(targets(&Entry::<Marker, _>(Id(PhantomData), handle::<u8>(1))), [1]);
}

#[test]
fn constants_and_unsized_parameters_derive() {
    #[derive(Object)]
    struct Grid<T: ?Sized, const N: usize, const WRAPS: bool = true>([Box<T>; N]);

    let mut grid = Grid::<[Link<u8>], 2>([Box::new([link(1)]), Box::new([link(2), link(3)])]);
    assert_eq!(links(&mut grid), [1, 2, 3]);
}
