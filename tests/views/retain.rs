//! What `retain` frees, what it leaves, and what it gives back.

use std::sync::Arc;

use snugheap::{Group, Object};

use crate::{heap, lodger, numbers, panic_of, scaled};

#[test]
fn counted_and_leased_objects_stay() {
    let mut heap = heap();
    let [counted, leased, managed, plain] = numbers(&mut heap, 4)[..] else { unreachable!() };
    let (_owner, _lease) = (heap.share(counted).unwrap(), heap.lease(leased).unwrap());
    heap.manage(managed).unwrap();
    let mut shown = Vec::new();
    let freed = heap.split_mut::<u64>().0.retain(|handle, _| {
        shown.push(handle);
        false
    });
    assert_eq!((freed, shown), (2, vec![counted, managed, plain]));
    assert_eq!([counted, leased, managed, plain].map(|it| heap.contains(it)), [true, true, false, false]);
    heap.verify().unwrap();
}

#[test]
fn it_gives_back_what_freeing_does() {
    let [mut retained, mut freed] = [heap(), heap()];
    for heap in [&mut retained, &mut freed] {
        heap.limit_group(Group(0), 4 << 20).unwrap();
    }
    numbers(&mut retained, scaled(10_000));
    numbers(&mut freed, scaled(10_000)).into_iter().for_each(|handle| freed.free(handle).unwrap());
    retained.split_mut::<u64>().0.retain(|_, _| false);
    assert_eq!((retained.stats().live_objects, retained.count::<u64>()), (0, 0));
    assert_eq!(retained.group_bytes(Group(0)), freed.group_bytes(Group(0)));
    retained.verify().unwrap();
    assert_eq!(retained.reclaim(), 0);
    assert_eq!(retained.stats().available, freed.stats().available);
}

#[test]
fn a_request_gets_the_bytes_of_emptied_rows() {
    let mut heap = snugheap::Heap::new(64 << 10).unwrap();
    let array = heap.alloc_slice_zeroed::<u8>(1000).unwrap();
    heap.alloc(()).unwrap();
    let room = heap.stats().available;
    while heap.alloc(()).is_ok() {}
    heap.split_mut::<()>().0.retain(|_, _| false);
    assert!(heap.stats().available < room - 4000, "the rows are still there");
    heap.reserve(array, room - 4000).unwrap();
    heap.verify().unwrap();
}

#[derive(Object)]
struct Token {
    #[object(opaque)]
    _alive: Arc<()>,
    explodes: bool,
}

impl Drop for Token {
    fn drop(&mut self) {
        assert!(!self.explodes, "a drop explodes");
    }
}

#[test]
fn a_panic_drops_no_object_twice_and_leaves_the_view_usable() {
    let (mut heap, alive) = (heap(), Arc::new(()));
    for number in 0..200 {
        heap.alloc(Token { _alive: alive.clone(), explodes: number == 100 }).unwrap();
    }
    let (mut tokens, _) = heap.split_mut::<Token>();
    let in_keep = panic_of(|| tokens.retain(|_, token| token.explodes && panic!("a test explodes")));
    assert_eq!((in_keep.as_str(), tokens.iter().count()), ("a test explodes", Arc::strong_count(&alive) - 1));
    assert_eq!(panic_of(|| tokens.retain(|_, _| false)), "a drop explodes");
    assert_eq!((tokens.retain(|_, _| false), Arc::strong_count(&alive)), (99, 1));
    heap.verify().unwrap();
}

#[test]
fn what_the_rest_has_lent_outlasts_it() {
    let mut heap = heap();
    // The first row of bytes is all lodgers, and the second has some.
    (0..70).for_each(|number| _ = lodger::<u64>(&mut heap, number));
    let bytes: Vec<_> = (0..100_u8).map(|byte| heap.alloc(byte).unwrap()).collect();
    let (mut numbers, rest) = heap.split_mut::<u64>();
    let (first, mut begun, unbegun) = (&rest[bytes[0]], rest.iter::<u8>(), rest.iter::<u8>());
    begun.next();
    assert_eq!(numbers.retain(|_, _| false), 70);
    assert_eq!(*first, 0);
    assert!(begun.map(|(_, byte)| *byte).eq(1..100) && unbegun.map(|(handle, _)| handle).eq(bytes));
    heap.verify().unwrap();
}
