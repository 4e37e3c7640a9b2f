//! No object can be reached from two sides of a split, and a refusal gives the reason.

use snugheap::{DynObject, Error, Handle, Object};

use crate::{heap, lodger, numbers, panic_of};

const U64_IS_SPLIT_OFF: Error = Error::SplitOff { type_name: "u64" };

#[test]
fn a_type_cannot_be_split_off_twice() {
    for count in [0, 3] {
        let mut heap = heap();
        numbers(&mut heap, count);
        let message = panic_of(|| _ = heap.split_mut::<u64>().1.split_mut::<u8>().1.split_mut::<u64>());
        assert_eq!(message, "u64 has been split off: reach it through its view");
        assert_eq!(heap.split_mut::<u64>().0.iter().count(), count);
    }
}

#[test]
fn the_rest_cannot_reach_a_type_that_is_split_off() {
    for has_lodger in [false, true] {
        let mut heap = heap();
        let mut handles = numbers(&mut heap, 2);
        handles.extend(has_lodger.then(|| lodger(&mut heap, 2_u64).0));
        let (view, rest) = heap.split_mut::<u64>();
        for (number, &handle) in (0..).zip(&handles) {
            assert_eq!((view[handle], rest.get(handle)), (number, None));
            assert_eq!(rest.try_get(handle), Err(U64_IS_SPLIT_OFF));
            assert_eq!(panic_of(|| rest[handle]), U64_IS_SPLIT_OFF.to_string());
        }
        assert_eq!(panic_of(|| rest.iter::<u64>()), U64_IS_SPLIT_OFF.to_string());
    }
}

#[test]
fn a_lodger_belongs_to_its_own_type_and_not_to_its_rows() {
    let mut heap = heap();
    let ((lodger, old), byte) = (lodger(&mut heap, 7_u64), heap.alloc(1_u8).unwrap());
    let wrong_type = Error::WrongType { expected: "u8", found: "u64" };

    let (mut bytes, rest) = heap.split_mut::<u8>();
    assert_eq!((bytes.get_mut(old), rest[lodger]), (None, 7));
    assert_eq!(panic_of(|| bytes[old]), wrong_type.to_string());
    assert!(bytes.iter_mut().map(|(handle, _)| handle).eq([byte]));

    let (mut numbers, rest) = heap.split_mut::<u64>();
    numbers[lodger] += 1;
    assert_eq!(rest.try_get(old), Err(wrong_type));
    assert!(rest.iter::<u8>().eq([(byte, &1)]) && numbers.iter().eq([(lodger, &8)]));
}

trait Animal: DynObject {
    fn legs(&self) -> u8;
}

snugheap::dyn_object!(dyn Animal);

#[derive(Object)]
#[object(implements(dyn Animal))]
struct Legged<const LEGS: u8>;

impl<const LEGS: u8> Animal for Legged<LEGS> {
    fn legs(&self) -> u8 {
        LEGS
    }
}

#[test]
fn a_trait_object_is_refused_if_its_type_is_split_off() {
    for has_lodger in [false, true] {
        let mut heap = heap();
        let hen: Handle<dyn Animal> = heap.alloc(Legged::<2>).unwrap().upcast();
        let fox =
            if has_lodger { lodger(&mut heap, Legged::<4>).0 } else { heap.alloc(Legged::<4>).unwrap() };
        let fox: Handle<dyn Animal> = fox.upcast();
        let (_, rest) = heap.split_mut::<Legged<4>>();
        assert_eq!(rest[hen].legs(), 2);
        assert_eq!(
            rest.try_get(fox).err(),
            Some(Error::SplitOff { type_name: std::any::type_name::<Legged<4>>() })
        );
    }
}

#[test]
fn types_whose_numbers_are_64_apart_are_told_apart() {
    let mut heap = heap();
    let first = heap.alloc(1_u64).unwrap();
    macro_rules! add_types {
        ($($len:literal)*) => { $(add_types!($len: u8 i8 u16 i16 u32 i32 f32);)* };
        ($len:literal: $($item:ty)*) => { $(heap.alloc([<$item>::default(); $len]).unwrap();)* };
    }
    add_types!(1 2 3 4 5 6 7 8 9);
    let sixty_fifth = heap.alloc(2_i64).unwrap();
    let (_, rest) = heap.split_mut::<u64>();
    assert_eq!((rest.get(first), rest.get(sixty_fifth)), (None, Some(&2)));
}

#[test]
fn other_refusals_are_those_of_the_heap() {
    let mut heap = heap();
    let [stale, leased, returned] = numbers(&mut heap, 3)[..] else { unreachable!() };
    heap.free(stale).unwrap();
    let _lease = heap.lease(leased).unwrap();
    drop(heap.lease(returned).unwrap());
    for (handle, reason) in
        [(stale, Error::Stale), (leased, Error::Leased), (Handle::default(), Error::Foreign)]
    {
        assert_eq!(panic_of(|| heap.split_mut::<u64>().0[handle] = 1), reason.to_string());
        assert_eq!(heap.split_mut::<u8>().1.try_get(handle), Err(reason));
    }
    assert_eq!(heap.split_mut::<u64>().0[returned], 2);
    assert_eq!(heap.split_mut::<u8>().1[returned], 2);
}
