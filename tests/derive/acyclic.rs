//! What `#[object(acyclic)]` accepts, and the verdicts of its search. Its messages are under refused/.

use std::collections::BTreeMap;
use std::sync::Mutex;

use snugheap::derive_support::lies_on_strong_cycle;
use snugheap::{Handle, Holds, Link, Object, ReferenceKind, Strong, Weak};

fn is_cyclic<T: Object>() -> bool {
    const { lies_on_strong_cycle::<T>() }
}

/// Also makes the compiler run the type's own assertion, if it has one.
fn owns_without_cycle<T: Object>() -> bool {
    Holds::of::<T>().contains(ReferenceKind::Strong) && !is_cyclic::<T>()
}

#[test]
fn references_that_do_not_own_break_a_cycle() {
    #[derive(Object)]
    #[object(acyclic)]
    struct Squad(Vec<Strong<Soldier>>, Strong<[Soldier]>, Strong<str>);
    #[derive(Object)]
    struct Soldier(Handle<Squad>, Link<Squad>, Weak<Squad>);

    assert!(owns_without_cycle::<Squad>());
}

#[test]
fn recursion_without_strong_is_no_cycle() {
    #[derive(Object)]
    #[object(acyclic)]
    struct Tree(Vec<Tree>, Strong<Json>);
    #[derive(Object)]
    struct Json(BTreeMap<String, Json>, Option<Box<Json>>);

    assert!(owns_without_cycle::<Tree>());
}

#[test]
fn a_cycle_elsewhere_does_not_pass_through_its_owner() {
    #[derive(Object)]
    #[object(acyclic)]
    struct Owner(Strong<Ring>);
    #[derive(Object)]
    struct Ring(Option<Strong<Ring>>);

    assert!(owns_without_cycle::<Owner>());
    assert!(is_cyclic::<Ring>());
}

#[test]
fn a_cycle_is_found_through_every_container() {
    macro_rules! assert_cyclic {
        ($($field:ty),*) => {$({
            #[derive(Object)]
            struct Node(u8, u16, u32, u64, i8, $field);
            assert!(is_cyclic::<Node>(), stringify!($field));
        })*};
    }
    #[derive(Object)]
    struct Wrapper<T>(T);

    assert_cyclic!(
        Strong<[Node]>,
        [Box<Strong<Node>>; 2],
        Strong<Vec<Node>>,
        Mutex<Result<u8, Strong<Node>>>,
        BTreeMap<Strong<Node>, u8>,
        (u8, u8, u8, u8, Strong<Node>),
        Wrapper<Strong<Wrapper<Node>>>,
        (Vec<Wrapper<Node>>, Strong<Wrapper<Node>>)
    );
}

#[test]
fn instances_of_a_generic_type_are_told_apart() {
    #[derive(Object)]
    #[object(acyclic)]
    struct Owner<T: ?Sized>(Strong<T>);
    assert!(owns_without_cycle::<Owner<Owner<Owner<[u8]>>>>());

    #[derive(Object)]
    struct Shared<T>(Strong<T>);
    #[derive(Object)]
    struct Node(Shared<Option<u8>>, Shared<Option<Node>>);
    assert!(is_cyclic::<Node>() && is_cyclic::<Shared<Option<Node>>>());
    assert!(!is_cyclic::<Shared<Node>>());
}

#[test]
fn instances_are_told_apart_by_associated_types_and_written_bounds() {
    trait Config {
        type Item;
    }
    struct Plain;
    struct Looping;
    impl Config for Plain {
        type Item = u8;
    }
    impl Config for Looping {
        type Item = Node;
    }
    #[derive(Object)]
    struct Bag<C: Config>(Strong<C::Item>);
    #[derive(Object)]
    struct Node(Bag<Plain>, Bag<Looping>);
    assert!(is_cyclic::<Node>());

    #[derive(Object)]
    #[object(bound = "C::Item: Object")]
    struct Cart<C: Config>(Bag<C>);
    struct Carted;
    impl Config for Carted {
        type Item = Shop;
    }
    #[derive(Object)]
    struct Shop(Cart<Plain>, Cart<Carted>);
    assert!(is_cyclic::<Shop>());

    trait Component: Object {}
    impl<T: Object> Component for T {}
    #[derive(Object)]
    #[object(bound = "")]
    struct Slot<T: Component>(Strong<T>);
    #[derive(Object)]
    struct Entity(Slot<u8>, Slot<Entity>);
    assert!(is_cyclic::<Entity>());
}

#[test]
fn types_of_one_name_are_told_apart() {
    mod inner {
        #[derive(snugheap::Object)]
        pub struct Node(u8);
    }
    #[derive(Object)]
    #[object(acyclic)]
    struct Node(Strong<inner::Node>);

    assert!(owns_without_cycle::<Node>());
}

#[test]
fn opaque_fields_and_hand_written_impls_are_trusted() {
    struct ByHand(#[allow(dead_code)] Strong<Node>);
    impl Object for ByHand {}
    #[derive(Object)]
    #[object(acyclic)]
    struct Node(
        #[object(opaque)]
        #[allow(dead_code)]
        Option<Strong<Node>>,
        Strong<ByHand>,
    );

    assert!(owns_without_cycle::<Node>());
}

#[test]
fn a_ring_of_thirty_types_is_within_the_default_recursion_limit() {
    macro_rules! ring {
        ($last:ident) => {};
        ($name:ident $next:ident $($rest:ident)*) => {
            #[derive(Object)]
            struct $name(Option<Strong<$next>>);
            ring!($next $($rest)*);
        };
    }
    ring!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A2 B2 C2 D2 A);

    assert!(is_cyclic::<A>());
}
