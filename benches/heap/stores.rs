//! One face for `Heap` and the slot maps, so that all run the same code, and shared set-up.

use std::any::Any;

use fastrand::Rng;
use slotmap::{DefaultKey, DenseSlotMap, SlotMap};
use snugheap::{Handle, Heap, Object};

pub const MIB: usize = 1 << 20;
pub const BOXES: &str = "SlotMap<_, Box<dyn Any>>";
pub const DENSE: &str = "DenseSlotMap<_, T>";

/// The best safe alternative: objects of any type behind checked keys.
pub type Boxes = SlotMap<DefaultKey, Box<dyn Any>>;

#[derive(Clone, Copy, Object)]
pub struct MapKey(#[object(opaque)] DefaultKey);

pub trait Store: 'static {
    type Key<T: Object>: Copy + Object;

    fn empty() -> Self;
    fn add<T: Object>(&mut self, value: T) -> Self::Key<T>;
    fn discard<T: Object>(&mut self, key: Self::Key<T>);
    fn at<T: Object>(&self, key: Self::Key<T>) -> &T;
}

impl Store for Heap {
    type Key<T: Object> = Handle<T>;

    /// Room to spare, and huge pages, as mimalloc gives the peers.
    fn empty() -> Self {
        Heap::builder().budget(1024 * MIB).huge_pages(true).build().unwrap()
    }
    #[inline(always)]
    fn add<T: Object>(&mut self, value: T) -> Handle<T> {
        self.alloc(value).unwrap_or_else(|error| panic!("{error}"))
    }
    #[inline(always)]
    fn discard<T: Object>(&mut self, key: Handle<T>) {
        self.free(key).unwrap();
    }
    #[inline(always)]
    fn at<T: Object>(&self, key: Handle<T>) -> &T {
        &self[key]
    }
}

impl Store for Boxes {
    type Key<T: Object> = MapKey;

    fn empty() -> Self {
        Self::new()
    }
    #[inline(always)]
    fn add<T: Object>(&mut self, value: T) -> MapKey {
        MapKey(self.insert(Box::new(value)))
    }
    #[inline(always)]
    fn discard<T: Object>(&mut self, key: MapKey) {
        self.remove(key.0).unwrap();
    }
    #[inline(always)]
    fn at<T: Object>(&self, key: MapKey) -> &T {
        self[key.0].downcast_ref().unwrap()
    }
}

/// It holds one type. The casts are between equal types, and cost nothing.
impl<Only: 'static> Store for DenseSlotMap<DefaultKey, Only> {
    type Key<T: Object> = MapKey;

    fn empty() -> Self {
        Self::new()
    }
    #[inline(always)]
    fn add<T: Object>(&mut self, value: T) -> MapKey {
        MapKey((self as &mut dyn Any).downcast_mut::<DenseSlotMap<DefaultKey, T>>().unwrap().insert(value))
    }
    #[inline(always)]
    fn discard<T: Object>(&mut self, key: MapKey) {
        self.remove(key.0).unwrap();
    }
    #[inline(always)]
    fn at<T: Object>(&self, key: MapKey) -> &T {
        (&self[key.0] as &dyn Any).downcast_ref().unwrap()
    }
}

/// A case that runs one function, generic over [`Store`], on the heap and on the boxes.
macro_rules! beside_boxes {
    ($name:expr, $operations:expr, $set_up:ident $(::<$($generic:tt),*>)? ($($argument:expr),*)) => {
        $crate::case::Case::new($name, $operations, move || {
            $set_up::<snugheap::Heap $($(, $generic)*)?>($($argument),*)
        })
        .peer($crate::stores::BOXES, move || {
            $set_up::<$crate::stores::Boxes $($(, $generic)*)?>($($argument),*)
        })
    };
}
pub(crate) use beside_boxes;

/// Every side draws the same numbers.
pub fn seeded() -> Rng {
    Rng::with_seed(1)
}

pub fn shuffled<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    seeded().shuffle(&mut items);
    items
}

pub fn prefaulted(budget: usize) -> Heap {
    Heap::builder().budget(budget).prefault(true).build().unwrap()
}
