//! How a map is traced, dropped and lent.

use snugheap::{AnyLink, Error, Holds, Link, Map, Object, StepLimit, Strong};

use crate::{Token, Tokens, heap, panics};

#[test]
fn compaction_fixes_up_the_links_in_keys_and_values() -> Result<(), Error> {
    let mut heap = heap(256 << 10);
    let (gap, map) = (heap.alloc_slice_zeroed::<u8>(4000)?, heap.alloc_map::<Link<u32>, Link<u32>>()?);
    for number in 0..100 {
        let link = heap.alloc(number).map(|number| heap.link(number))?;
        heap.map_insert(map, link, link)?;
    }
    heap.free(gap)?;
    heap.compact();
    let place = |mut link: Link<u32>| format!("{:?}", link.as_any_mut());
    for (&key, &value) in heap[map].iter() {
        assert_eq!([place(key), place(value)], [(); 2].map(|()| place(heap.link(key))));
        assert_eq!(heap[map].get(&key), Some(&value));
    }
    let mut links = 0;
    heap[map].visit_mut(&mut |_: &mut AnyLink| links += 1);
    assert_eq!(links, 200);
    Ok(())
}

#[test]
fn a_map_owns_the_strongs_in_it_and_may_be_a_field() -> Result<(), Error> {
    #[derive(Object)]
    #[object(acyclic)]
    struct Assets(Strong<Map<u8, Strong<str>>>);

    let mut heap = heap(64 << 10);
    let (map, text) = (heap.alloc_map()?, heap.alloc_shared_str("mesh")?);
    heap.map_insert(map, 1, text)?;
    let assets = Assets(heap.share(map)?);
    assert_eq!((heap.reclaim(), heap[&assets.0].len()), (0, 1));
    drop(assets);
    assert_eq!(heap.reclaim(), 2);
    Ok(())
}

#[test]
fn steps_drop_a_long_map_piece_by_piece() -> Result<(), Error> {
    let (mut heap, tokens, len) = (heap(4 << 20), Tokens::default(), if cfg!(miri) { 600 } else { 10_000 });
    let map = heap.alloc_map()?;
    for key in 0..len {
        heap.map_insert(map, key, tokens.make(key))?;
    }
    drop(heap.share(map)?);
    heap.compact_step(StepLimit::bytes(4096));
    assert!((1..len as usize).contains(&tokens.alive()));
    for _ in 0..10_000 {
        heap.compact_step(StepLimit::bytes(4096));
    }
    assert_eq!((tokens.alive(), heap.stats().live_objects), (0, 0));
    heap.verify()
}

#[test]
fn a_panic_in_drop_or_retain_leaves_the_other_entries() -> Result<(), Error> {
    let (mut heap, tokens) = (heap(64 << 10), Tokens::default());
    let map = heap.alloc_map()?;
    for (key, number) in [0, Token::PANICS_IN_DROP, 2, Token::PANICS_IN_DROP, 4, 5].into_iter().enumerate() {
        heap.map_insert(map, key, tokens.make(number))?;
    }
    assert!(panics(|| heap.map_retain(map, |_, &key, _| key.checked_sub(5).unwrap() > 0)));
    assert_eq!((heap[map].len(), tokens.alive()), (5, 5));
    assert!(panics(|| heap[map].clear()));
    assert_eq!((heap[map].len(), tokens.alive(), heap[map].get(&2).unwrap().number), (3, 3, 2));
    assert!(panics(|| heap.free(map)));
    assert_eq!((heap.contains(map), tokens.alive()), (false, 0));
    heap.verify()
}

#[test]
fn a_plain_map_can_be_leased_and_refuses_every_call_meanwhile() -> Result<(), Error> {
    assert!(!Holds::of::<Map<u32, String>>().references());
    let mut heap = heap(64 << 10);
    let map = heap.alloc_map::<u32, u32>()?;
    heap.map_insert(map, 1, 10)?;
    let mut lease = heap.lease(map)?;
    *lease.get_mut(&1).unwrap() += 1;
    assert_every_call_fails(&mut heap, map, &Error::Leased);
    drop(lease);
    for key in 2..40 {
        heap.map_insert(map, key, key)?;
    }
    assert_eq!(heap[map].get(&1), Some(&11));
    heap.free(map)?;
    assert_every_call_fails(&mut heap, map, &Error::Stale);
    assert_every_call_fails(&mut heap, Default::default(), &Error::Foreign);
    heap.verify()
}

fn assert_every_call_fails(heap: &mut snugheap::Heap, map: snugheap::Handle<Map<u32, u32>>, error: &Error) {
    let refusal = heap.map_insert(map, 2, 20).unwrap_err();
    assert_eq!((refusal.error().clone(), refusal.into_inner()), (error.clone(), (2, 20)));
    let errors = [
        heap.map_get(map, &1).err(),
        heap.map_get_mut(map, &1).err(),
        heap.map_remove(map, &1).err(),
        heap.map_retain(map, |_, _, _| false).err(),
        heap.map_reserve(map, 1).err(),
        heap.map_shrink_to_fit(map).err(),
    ];
    assert!(errors.iter().all(|found| found.as_ref() == Some(error)), "{errors:?}");
}
