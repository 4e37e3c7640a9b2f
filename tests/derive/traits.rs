//! Trait objects, behind references and in boxes.

use snugheap::{AnyHandle, DynObject, Error, Handle, Heap, Holds, Link, Object, Strong, Weak};

use crate::{handle, link, links, targets};

trait Brain: DynObject {
    fn think(&mut self) -> u64;
}
snugheap::dyn_object!(dyn Brain: u8, [u64; 100]);

trait Named<Name>: DynObject {
    fn name(&self) -> Name;
}
snugheap::dyn_object!(dyn Named<&'static str>);

#[derive(Object)]
#[object(implements(dyn Brain, dyn Named<&'static str>))]
struct Wolf {
    hunger: u64,
    prey: Option<Link<dyn Brain>>,
}

/// Stands for any number of brains, one of each type.
#[derive(Object)]
#[object(implements(dyn Brain), bound = "B: Brain + Object")]
struct Twice<B>(B);

impl Brain for Wolf {
    fn think(&mut self) -> u64 {
        self.hunger += 1;
        self.hunger
    }
}

impl Named<&'static str> for Wolf {
    fn name(&self) -> &'static str {
        "wolf"
    }
}

impl<B: Brain + Object> Brain for Twice<B> {
    fn think(&mut self) -> u64 {
        self.0.think() + self.0.think()
    }
}

impl Brain for u8 {
    fn think(&mut self) -> u64 {
        u64::from(*self)
    }
}

impl Brain for [u64; 100] {
    fn think(&mut self) -> u64 {
        self.iter().sum()
    }
}

fn heap() -> Heap {
    Heap::new(256 << 10).unwrap()
}

fn wolf(hunger: u64) -> Wolf {
    Wolf { hunger, prey: None }
}

#[test]
fn one_reference_type_calls_every_stored_type_wherever_it_moves() -> Result<(), Error> {
    let mut heap = heap();
    let brains: [Handle<dyn Brain>; 4] = [
        heap.alloc(wolf(10))?.upcast(),
        heap.alloc(Twice(wolf(0)))?.upcast(),
        heap.alloc(7_u8)?.upcast(),
        heap.alloc([2_u64; 100])?.upcast(),
    ];
    assert_eq!(brains.map(|brain| heap[brain].think()), [11, 3, 7, 200]);
    let links = brains.map(|brain| heap.link(brain));
    heap.move_everything();
    assert_eq!(links.map(|brain| heap[brain].think()), [12, 7, 7, 200]);
    assert_eq!(size_of::<Option<Handle<dyn Brain>>>(), 8);
    Ok(())
}

#[test]
fn downcast_leads_to_the_type_and_to_its_other_traits() -> Result<(), Error> {
    let mut heap = heap();
    let (wolf, byte) = (heap.alloc(wolf(0))?, heap.alloc(7_u8)?);
    assert_eq!(heap.downcast(wolf.upcast::<dyn Brain>().into()), Some(wolf));
    let named = heap.downcast::<dyn Named<&str>>(wolf.into()).unwrap();
    assert_eq!(heap[named].name(), "wolf");
    assert_eq!(heap.downcast::<dyn Named<&str>>(byte.into()), None);
    Ok(())
}

#[test]
fn bad_references_are_refused_with_the_reason() -> Result<(), Error> {
    let (mut heap, mut other) = (heap(), heap());
    let stale = heap.alloc(wolf(0))?.upcast::<dyn Brain>();
    heap.free(stale)?;
    let text = heap.alloc_str("no brain")?;
    let forged = Handle::<dyn Brain>::from(slotmap::Key::data(&text));
    let wrong_type = Error::WrongType { expected: std::any::type_name::<dyn Brain>(), found: "str" };
    let foreign = other.alloc(wolf(0))?.upcast();
    for (brain, error) in [
        (stale, Error::Stale),
        (foreign, Error::Foreign),
        (Handle::default(), Error::Foreign),
        (forged, wrong_type),
    ] {
        assert!(!heap.contains(brain) && heap.get(brain).is_none() && heap.get_mut(brain).is_none());
        assert_eq!(heap.try_get(brain).err().as_ref(), Some(&error));
        assert_eq!(heap.try_get_mut(brain).err().as_ref(), Some(&error));
        assert_eq!(heap.free(brain), Err(error));
    }
    assert_eq!(&heap[text], "no brain");
    Ok(())
}

#[test]
fn a_leased_object_is_out_of_reach_until_it_is_back() -> Result<(), Error> {
    let mut heap = heap();
    let byte = heap.alloc(7_u8)?;
    let (brain, mut lease) = (byte.upcast::<dyn Brain>(), heap.lease(byte)?);
    assert_eq!(heap.try_get(brain).err(), Some(Error::Leased));
    assert_eq!(heap.try_get_mut(brain).err(), Some(Error::Leased));
    *lease = 8;
    drop(lease);
    assert_eq!(heap[brain].think(), 8);
    heap.verify()
}

#[test]
fn a_reference_follows_replace_for_as_long_as_the_type_has_the_trait() -> Result<(), Error> {
    let mut heap = heap();
    let brain = heap.alloc(wolf(0))?.upcast::<dyn Brain>();
    heap.replace(brain, [3_u64; 100])?;
    assert_eq!(heap[brain].think(), 300);
    let number = heap.replace(brain, 5_u32)?;
    assert!(matches!(heap.try_get(brain), Err(Error::WrongType { found: "u32", .. })));
    assert!(heap.free(brain).is_err() && heap[number] == 5);
    Ok(())
}

#[test]
fn several_are_borrowed_at_once_but_none_twice() -> Result<(), Error> {
    let mut heap = heap();
    let (first, second) = (heap.alloc(wolf(1))?, heap.alloc(wolf(2))?.upcast::<dyn Brain>());
    let (wolf, brain) = heap.get_disjoint_mut((first, second)).unwrap();
    wolf.hunger += brain.think();
    assert_eq!(wolf.hunger, 4);
    assert!(heap.get_disjoint_mut((first, first.upcast::<dyn Brain>())).is_none());
    Ok(())
}

#[test]
fn owners_of_a_trait_object_share_the_count() -> Result<(), Error> {
    let mut heap = heap();
    let typed = heap.alloc_shared(wolf(0))?;
    let brain: Strong<dyn Brain> = typed.clone().upcast();
    let weak = Weak::from(brain.handle());
    assert_eq!((brain.owners(), heap.free(&brain)), (2, Err(Error::Counted)));
    drop(typed);
    assert_eq!((heap.reclaim(), heap[&brain].think()), (0, 1));
    assert_eq!(heap.upgrade(weak).map(|owner| owner.owners()), Some(2));
    drop(brain);
    assert_eq!((heap.reclaim(), heap.contains(weak)), (1, false));

    let brain = heap.alloc(7_u8)?.upcast::<dyn Brain>();
    let owner = heap.share(brain)?;
    assert_eq!(heap[&owner].think(), 7);
    Ok(())
}

#[test]
fn the_collector_goes_through_references_and_boxes() -> Result<(), Error> {
    #[derive(Object)]
    struct Pack {
        leader: Box<dyn Brain>,
    }

    let mut heap = Heap::builder().budget(256 << 10).managed(true).build()?;
    let mut prey = heap.alloc(7_u8)?.upcast::<dyn Brain>();
    let last = prey;
    prey = heap.alloc(Wolf { hunger: 0, prey: Some(heap.link(prey)) })?.upcast();
    let pack = heap.alloc(Pack { leader: Box::new(Wolf { hunger: 0, prey: Some(heap.link(prey)) }) })?;
    let stray = AnyHandle::from(heap.alloc(wolf(0))?);
    assert_eq!(heap.collect(|roots| roots.add(&pack)).freed_objects, 1);
    assert!(heap[last].think() == 7 && !heap.contains(stray));
    Ok(())
}

#[test]
fn a_box_shows_its_references_and_hands_over_its_links() {
    let mut boxed: Box<dyn Brain> = Box::new(Wolf { hunger: 0, prey: Some(link(4)) });
    assert_eq!((targets(&boxed), links(&mut boxed)), (vec![4], vec![4]));
    assert_eq!(targets(&handle::<dyn Brain>(5)), [5]);
    assert!(Holds::of::<Box<dyn Brain>>().links() && !Holds::of::<Handle<dyn Brain>>().links());
}
