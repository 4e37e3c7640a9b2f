//! `Holds` is exact, whatever the graph of types.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use snugheap::{AnyHandle, Handle, Holds, Link, Object, ReferenceKind, Strong, Visitor, Weak};

use crate::{handle, targets};

fn kinds<T: Object + ?Sized>() -> String {
    format!("{:?}", Holds::of::<T>())
}

#[test]
fn each_reference_has_its_kind_whatever_it_refers_to() {
    assert_eq!(kinds::<AnyHandle>(), "{Handle}");
    assert_eq!(kinds::<Handle<Link<u8>>>(), "{Handle}");
    assert_eq!(kinds::<Link<str>>(), "{Link}");
    assert_eq!(kinds::<Strong<[Link<u8>]>>(), "{Strong}");
    assert_eq!(kinds::<Weak<u8>>(), "{Weak}");
    assert!(Holds::of::<Weak<u8>>().references() && !Holds::of::<Weak<u8>>().links());
}

#[test]
fn collections_hold_what_their_items_do() {
    #[derive(Object)]
    struct Samples(Vec<f32>, HashMap<String, Box<[Mutex<Vec<u8>>]>>);

    assert_eq!(kinds::<Samples>(), "{}");
    assert_eq!(kinds::<[BTreeMap<Weak<u8>, Vec<Box<Link<u8>>>>]>(), "{Link, Weak}");
    assert_eq!(kinds::<(u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, Link<u8>)>(), "{Link}");
}

#[test]
fn recursion_neither_adds_nor_hides_a_reference() {
    #[derive(Object)]
    struct Expression<T>(Vec<Self>, Option<Box<Statement<T>>>);
    #[derive(Object)]
    struct Statement<T>(BTreeMap<String, Expression<T>>, Vec<T>);

    assert_eq!(kinds::<Expression<u8>>(), "{}");
    assert_eq!(kinds::<Expression<Link<u8>>>(), "{Link}");
}

/// Defines types that each hold all the others, so that the paths between them are past counting.
macro_rules! clique {
    ($all:tt $($name:ident)*) => {$(
        #[derive(Object)]
        struct $name<T> $all;
    )*};
}

#[test]
fn a_dense_graph_is_searched_to_its_last_field() {
    clique! {
        (
            Vec<A<T>>, Vec<B<T>>, Vec<C<T>>, Vec<D<T>>, Vec<E<T>>, Vec<F<T>>, Vec<G<T>>, Vec<H<T>>,
            Vec<I<T>>, Vec<J<T>>, Vec<K<T>>, Vec<L<T>>, Vec<M<T>>, Vec<N<T>>, Vec<O<T>>, Vec<P<T>>,
            Vec<Last<T>>,
        )
        A B C D E F G H I J K L M N O P
    }
    #[derive(Object)]
    struct Last<T>(Vec<Vec<Vec<T>>>);

    assert_eq!(kinds::<A<u8>>(), "{}");
    assert_eq!(kinds::<A<Weak<u8>>>(), "{Weak}");
}

#[test]
fn a_long_chain_is_searched_to_its_end() {
    type Four<T> = Vec<Box<Option<Vec<T>>>>;
    type Twenty<T> = Four<Four<Four<Four<Four<T>>>>>;

    assert_eq!(kinds::<Twenty<Twenty<u8>>>(), "{}");
    assert_eq!(kinds::<(Weak<u8>, Twenty<Twenty<Link<u8>>>)>(), "{Link, Weak}");
}

#[test]
fn a_hand_written_impl_holds_everything_unless_it_is_a_leaf() {
    struct OnlyVisits(Handle<u8>);
    impl Object for OnlyVisits {
        fn visit(&self, visitor: &mut dyn Visitor) {
            visitor.reference(ReferenceKind::Handle, self.0.into());
        }
    }
    struct Leaf;
    impl Object for Leaf {
        const LEAF: bool = true;
    }

    assert_eq!(kinds::<Vec<OnlyVisits>>(), "{Handle, Link, Strong, Weak}");
    assert_eq!(targets(&vec![OnlyVisits(handle(1))]), [1]);
    assert_eq!(kinds::<Vec<Leaf>>(), "{}");
}
