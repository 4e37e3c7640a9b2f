//! The table of fields, and the shapes of type that the derive accepts.

use std::any::TypeId;
use std::mem::offset_of;

use snugheap::{AnyLink, Field, Handle, Holds, Link, Object};

use crate::{handle, link, links, targets};

fn names<T: Object>() -> Vec<(Option<&'static str>, &'static str)> {
    T::FIELDS.iter().map(|field| (field.variant(), field.name())).collect()
}

#[test]
fn a_struct_lists_its_fields_as_the_compiler_laid_them_out() {
    #[derive(Object)]
    struct Mixed<T> {
        small: u8,
        r#type: T,
        #[cfg(any())]
        absent: u8,
        #[object(opaque)]
        file: Option<std::fs::File>,
    }
    type Wide = Mixed<u128>;

    assert_eq!(names::<Wide>(), [(None, "small"), (None, "type"), (None, "file")]);
    let offsets = [offset_of!(Wide, small), offset_of!(Wide, r#type), offset_of!(Wide, file)];
    assert_eq!(Wide::FIELDS.iter().map(Field::offset).collect::<Vec<_>>(), offsets.map(Some));
    assert_eq!(Wide::FIELDS.iter().map(Field::is_opaque).collect::<Vec<_>>(), [false, false, true]);
    let generic = Wide::FIELDS[1];
    assert_eq!((generic.size(), generic.type_name(), generic.type_id()), (16, "u128", TypeId::of::<u128>()));
    assert_eq!(Mixed::<u16>::FIELDS[1].size(), 2);
    assert!(Wide { small: 0, r#type: 0, file: None }.file.is_none());
}

#[test]
fn an_enum_lists_every_variant_and_visits_the_current_one() {
    #[derive(Object)]
    #[repr(u8)]
    enum Order {
        Idle = 3,
        Follow(u8, Link<u8>),
        Trade { with: Handle<u8>, item: Link<str> },
    }

    let (follow, trade) = (Some("Follow"), Some("Trade"));
    assert_eq!(names::<Order>(), [(follow, "0"), (follow, "1"), (trade, "with"), (trade, "item")]);
    assert!(Order::FIELDS.iter().all(|field| field.offset().is_none()));
    let mut orders =
        [Order::Idle, Order::Follow(0, link(1)), Order::Trade { with: handle(2), item: link(3) }];
    assert_eq!(targets(&orders), [1, 2, 3]);
    assert_eq!(links(&mut orders), [1, 3]);
}

#[test]
fn types_without_fields_are_leaves() {
    #[derive(Object)]
    struct Unit;
    #[derive(Object)]
    enum Never {}

    const { assert!(Unit::LEAF && Unit::FIELDS.is_empty() && Never::LEAF) };
    assert!(targets(&(Unit, None::<Never>)).is_empty());
}

#[test]
fn an_array_length_may_be_any_expression() {
    #[derive(Object)]
    struct Pixel([u8; if cfg!(test) { 4 } else { 3 }]);

    assert_eq!(Pixel::FIELDS[0].size(), 4);
}

#[test]
fn an_opaque_field_is_not_visited() {
    #[derive(Object)]
    struct Hidden(#[object(opaque)] Link<u8>);

    let mut hidden = Hidden(link(1));
    assert_eq!((targets(&hidden), links(&mut hidden)), (vec![], vec![]));
    assert!(!Holds::of::<Hidden>().references());
    assert_eq!(hidden.0, link(1));
}

#[test]
fn a_function_pointer_may_borrow_its_arguments() {
    #[derive(Object)]
    struct Native(fn(&str) -> usize, Option<fn(u8, u8)>);

    const { assert!(Native::LEAF) };
    assert_eq!(Native(str::len, None).0("four"), 4);
}

#[test]
fn a_packed_link_is_visited_and_written_back() {
    #[derive(Object)]
    #[repr(C, packed)]
    struct Packed<T> {
        tag: u8,
        next: Link<u8>,
        extra: T,
    }

    let mut packed = Packed { tag: 0, next: link(1), extra: Some(link::<u8>(2)) };
    assert_eq!(Packed::<u8>::FIELDS[1].offset(), Some(1));
    assert_eq!(targets(&packed), [1, 2]);
    packed.visit_mut(&mut |found: &mut AnyLink| *found = *link::<u8>(9).as_any_mut());
    assert_eq!(targets(&packed), [9, 9]);
}

#[test]
fn a_type_written_by_a_macro_derives() {
    macro_rules! listed {
        ($item:ty) => { Vec<$item> };
    }
    macro_rules! define {
        ($name:ident, $field:ident: $ty:ty, $callback:ty) => {
            #[derive(Object)]
            struct $name<T> {
                $field: $ty,
                list: listed!(T),
                _callback: $callback,
            }
        };
    }
    define!(Made, visitor: Link<T>, fn(&u8));

    assert_eq!(targets(&Made { visitor: link(1), list: vec![handle::<u8>(2)], _callback: |_| () }), [1, 2]);
}

/// Derived code names nothing from the prelude or `std`, and finds a library that is re-exported.
#[allow(non_camel_case_types, dead_code)]
#[forbid(unsafe_code, unused_imports)]
mod hygiene {
    mod engine {
        pub use ::snugheap as heap;
    }

    #[no_implicit_prelude]
    mod bare {
        struct bool;
        struct u64;
        mod core {}

        #[derive(::snugheap::Object)]
        #[object(acyclic, crate = "super::engine::heap")]
        pub struct Bare<T, const N: usize>(pub [T; N]);
    }

    #[test]
    fn derived_code_stands_alone() {
        assert_eq!(crate::targets(&bare::Bare([crate::handle::<u8>(1)])), [1]);
    }
}
