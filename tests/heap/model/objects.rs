//! The types in the model test, their plain values, and the calls that need to know the type.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use snugheap::{AnyHandle, Cloned, Error, Heap, Lease, Link, Object, Saved, Schema, Storable, Strong, Weak};

/// Something with a `Drop`. The count of its `Arc` tells how many there are.
#[derive(Clone, Default, Object)]
pub struct Token(#[object(opaque)] pub Arc<()>);

thread_local! {
    /// What a load makes its tokens from.
    pub static LOADED_TOKEN: RefCell<Option<Token>> = const { RefCell::new(None) };
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <()>::deserialize(deserializer).map(|()| LOADED_TOKEN.with_borrow(Clone::clone).unwrap())
    }
}

#[derive(Clone, Object, Serialize, Deserialize)]
pub struct Node {
    pub stamp: u64,
    pub child: Option<Strong<Node>>,
    pub peer: Option<Link<Node>>,
    pub watched: Option<Weak<Node>>,
    pub token: Token,
}

/// `BYTES` bytes with the alignment of `A`. There are many such types, so the index of types has to grow.
#[derive(Clone, Copy)]
#[repr(C)]
struct Plain<A, const BYTES: usize>([A; 0], [u8; BYTES]);

impl<A: Send + Sync + 'static, const BYTES: usize> Object for Plain<A, BYTES> {
    const LEAF: bool = true;
}

impl<A, const BYTES: usize> Plain<A, BYTES> {
    fn new(stamp: u8) -> Self {
        Self([], std::array::from_fn(|position| stamp.wrapping_add(position as u8)))
    }
}

impl<A, const BYTES: usize> Serialize for Plain<A, BYTES> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.1[..].serialize(serializer)
    }
}

impl<'de, A, const BYTES: usize> Deserialize<'de> for Plain<A, BYTES> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(|bytes| Self([], bytes.try_into().unwrap()))
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine;

#[derive(Clone, Copy)]
#[repr(align(1024))]
struct Kibibyte;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Node { stamp: u64, child: Option<AnyHandle>, peer: Option<AnyHandle> },
    Plain { bytes: Vec<u8>, align: usize },
    Bytes(Vec<u8>),
    Words(Vec<u128>),
    Text(String),
    Links(Vec<AnyHandle>),
    Owners(Vec<AnyHandle>),
    Tokens(usize),
    Units(usize),
}

impl Value {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Node { .. } => size_of::<Node>(),
            Self::Plain { bytes, .. } | Self::Bytes(bytes) => bytes.len(),
            Self::Words(items) => size_of_val(&items[..]),
            Self::Text(text) => text.len(),
            Self::Links(items) => items.len() * size_of::<Link<Node>>(),
            Self::Owners(items) => items.len() * size_of::<Strong<Node>>(),
            Self::Tokens(len) => len * size_of::<Token>(),
            Self::Units(_) => 0,
        }
    }

    pub fn tokens(&self) -> usize {
        match *self {
            Self::Node { .. } => 1,
            Self::Tokens(len) => len,
            _ => 0,
        }
    }

    pub fn holds_references(&self) -> bool {
        matches!(self, Self::Node { .. } | Self::Links(_) | Self::Owners(_))
    }

    /// What this object owns.
    pub fn children(&self) -> &[AnyHandle] {
        match self {
            Self::Node { child, .. } => child.as_slice(),
            Self::Owners(children) => children,
            _ => &[],
        }
    }

    /// What the collector follows from this object.
    pub fn targets(&self) -> impl Iterator<Item = AnyHandle> {
        let links = match self {
            Self::Node { peer, .. } => peer.as_slice(),
            Self::Links(links) => links,
            _ => &[],
        };
        links.iter().chain(self.children()).copied()
    }
}

trait Modelled: Storable {
    fn value(&self) -> Value;

    fn links(&self) -> &[Link<Node>] {
        &[]
    }
}

impl Modelled for Node {
    fn value(&self) -> Value {
        let (child, peer) = (self.child.as_ref().map(Into::into), self.peer.map(Into::into));
        Value::Node { stamp: self.stamp, child, peer }
    }

    fn links(&self) -> &[Link<Node>] {
        self.peer.as_slice()
    }
}

impl Modelled for [Link<Node>] {
    fn value(&self) -> Value {
        Value::Links(self.iter().map(|&link| link.into()).collect())
    }

    fn links(&self) -> &[Link<Node>] {
        self
    }
}

impl<A: Send + Sync + 'static, const BYTES: usize> Modelled for Plain<A, BYTES> {
    fn value(&self) -> Value {
        Value::Plain { bytes: self.1.to_vec(), align: align_of::<A>() }
    }
}

macro_rules! modelled_arrays {
    ($($array:ty: |$items:ident| $value:expr,)*) => {$(
        impl Modelled for $array {
            fn value(&self) -> Value {
                let $items = self;
                $value
            }
        }
    )*};
}

modelled_arrays! {
    [u8]: |items| Value::Bytes(items.to_vec()),
    [u128]: |items| Value::Words(items.to_vec()),
    str: |text| Value::Text(text.into()),
    [Strong<Node>]: |items| Value::Owners(items.iter().map(Into::into).collect()),
    [Token]: |items| Value::Tokens(items.len()),
    [()]: |items| Value::Units(items.len()),
}

/// A lease of any type.
pub trait AnyLease: Any {
    fn address(&self) -> usize;
    fn value(&self) -> Value;
}

impl<T: Modelled + ?Sized> AnyLease for Lease<T> {
    fn address(&self) -> usize {
        (&raw const **self).addr()
    }

    fn value(&self) -> Value {
        T::value(self)
    }
}

pub type AnyCursor = Box<dyn FnMut(&Heap) -> Option<AnyHandle>>;
type Call<R> = fn(&mut Heap, AnyHandle) -> Result<R, Error>;

/// The typed calls on one type. Those that take a handle need a live object of that type.
pub struct Type {
    pub is: fn(&Heap, AnyHandle) -> bool,
    pub read: fn(&Heap, AnyHandle) -> Value,
    pub count: fn(&Heap) -> usize,
    /// What `iter` gives, once `iter_mut` and `get` have agreed with it.
    pub iterate: fn(&mut Heap) -> Vec<AnyHandle>,
    pub cursor: fn(&Heap) -> AnyCursor,
    pub free: Call<()>,
    pub share: Call<Box<dyn Any>>,
    pub lease: Call<Box<dyn AnyLease>>,
    /// Adds the type to a schema, for snapshots and for saves.
    list: fn(Schema) -> Schema,
}

impl Type {
    const fn of<T: Modelled + Cloned + Saved + ?Sized>() -> Self {
        Self {
            list: |schema| schema.cloned::<T>().saved::<T>(std::any::type_name::<T>()),
            is: |heap, handle| heap.downcast::<T>(handle).is_some(),
            read: |heap, handle| {
                let object = &heap[heap.downcast::<T>(handle).unwrap()];
                assert!((&raw const *object).addr().is_multiple_of(align_of_val(object)));
                for &link in object.links() {
                    assert_eq!(heap.get(link).map(address), heap.get(link.handle()).map(address));
                }
                object.value()
            },
            count: Heap::count::<T>,
            iterate: |heap| {
                let mut found = Vec::new();
                heap.iter_mut::<T>().for_each(|(handle, object)| found.push((handle, address(object))));
                assert!(heap.iter::<T>().map(|(handle, it)| (handle, address(it))).eq(found.iter().copied()));
                assert!(found.iter().all(|&(handle, place)| address(&heap[handle]) == place));
                found.into_iter().map(|(handle, _)| handle.into()).collect()
            },
            cursor: |heap| {
                let mut cursor = heap.cursor::<T>();
                Box::new(move |heap| cursor.next(heap).map(Into::into))
            },
            free: |heap, handle| heap.free(heap.downcast::<T>(handle).unwrap()),
            share: |heap, handle| Ok(Box::new(heap.share(heap.downcast::<T>(handle).unwrap())?)),
            lease: |heap, handle| Ok(Box::new(heap.lease(heap.downcast::<T>(handle).unwrap())?)),
        }
    }
}

fn address<T: ?Sized>(object: &T) -> usize {
    (&raw const *object).addr()
}

/// The further calls on a sized type, which make its value from a stamp.
pub struct PlainType {
    pub of: Type,
    pub value: fn(u8) -> Value,
    pub alloc: fn(&mut Heap, u8) -> Result<AnyHandle, Error>,
    pub replace: fn(&mut Heap, AnyHandle, u8) -> Result<AnyHandle, Error>,
    pub take: Call<Value>,
}

impl PlainType {
    const fn of<A: Copy + Send + Sync + 'static, const BYTES: usize>() -> Self {
        Self {
            of: Type {
                list: |schema| (Type::of::<Plain<A, BYTES>>().list)(schema).copied::<Plain<A, BYTES>>(),
                ..Type::of::<Plain<A, BYTES>>()
            },
            value: |stamp| Plain::<A, BYTES>::new(stamp).value(),
            alloc: |heap, stamp| Ok(heap.alloc(Plain::<A, BYTES>::new(stamp))?.into()),
            replace: |heap, handle, stamp| Ok(heap.replace(handle, Plain::<A, BYTES>::new(stamp))?.into()),
            take: |heap, handle| Ok(heap.take(heap.downcast::<Plain<A, BYTES>>(handle).unwrap())?.value()),
        }
    }
}

macro_rules! plain_types {
    ($($align:ty: $($bytes:literal)*,)*) => { &[$($(PlainType::of::<$align, $bytes>(),)*)*] };
}

pub static PLAIN_TYPES: &[PlainType] = plain_types! {
    u8: 0 1 3 13 255 257 610,
    u16: 6,
    u32: 4 100,
    u64: 8 256,
    u128: 0 48,
    CacheLine: 0 64,
    Kibibyte: 1024,
};

static OTHER_TYPES: &[Type] = &[
    Type::of::<Node>(),
    Type::of::<[u8]>(),
    Type::of::<[u128]>(),
    Type::of::<str>(),
    Type::of::<[Link<Node>]>(),
    Type::of::<[Strong<Node>]>(),
    Type::of::<[Token]>(),
    Type::of::<[()]>(),
];

/// The position of a type in [`types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeNumber(usize);

impl TypeNumber {
    pub fn of(heap: &Heap, handle: AnyHandle) -> Self {
        types().find(|it| (it.calls().is)(heap, handle)).expect("the object has one of the model's types")
    }

    pub fn plain(self) -> Option<&'static PlainType> {
        PLAIN_TYPES.get(self.0.checked_sub(OTHER_TYPES.len())?)
    }

    pub fn calls(self) -> &'static Type {
        self.plain().map_or_else(|| &OTHER_TYPES[self.0], |plain| &plain.of)
    }
}

pub fn types() -> impl ExactSizeIterator<Item = TypeNumber> {
    (0..OTHER_TYPES.len() + PLAIN_TYPES.len()).map(TypeNumber)
}

pub fn schema() -> Schema {
    types().fold(Schema::new(), |schema, of| (of.calls().list)(schema)).copied::<[u8]>().copied::<[()]>()
}
