//! The kinds of object in the model test, and their plain values.

use std::sync::Arc;

use snugheap::{AnyHandle, Heap, Link, Object, Strong, Weak};

#[derive(Object)]
pub struct Node {
    pub stamp: u64,
    pub child: Option<Strong<Node>>,
    pub peer: Option<Link<Node>>,
    pub watched: Option<Weak<Node>>,
    #[object(opaque)]
    pub _alive: Arc<()>,
}

#[derive(Object)]
pub struct Nothing;

#[derive(Object)]
#[repr(align(64))]
pub struct CacheLine(pub u64);

#[derive(Object)]
#[repr(align(1024))]
pub struct Aligned(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Node {
        stamp: u64,
        child: Option<AnyHandle>,
        peer: Option<AnyHandle>,
    },
    Bytes(Vec<u8>),
    Words(Vec<u128>),
    Text(String),
    Links(Vec<Link<Node>>),
    Nothing,
    CacheLine(u64),
    Aligned(u64),
    /// One of many array types, so that the heap's table of types has to grow.
    Numbered(usize, u8),
}

/// Calls `$action::<N>` for the `N` that `$number` names.
macro_rules! with_numbered_type {
    ($number:expr, $action:ident $arguments:tt) => {
        with_numbered_type!($number, $action $arguments, 1 2 3 5 8 13 21 34 55 89 144 233 377 610)
    };
    ($number:expr, $action:ident $arguments:tt, $($n:literal)*) => {
        match $number {
            $($n => $action::<$n> $arguments,)*
            _ => unreachable!(),
        }
    };
}
pub(super) use with_numbered_type;

pub const NUMBERS: [usize; 14] = [1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610];

fn get<T: snugheap::Storable + ?Sized>(heap: &Heap, handle: AnyHandle) -> Option<&T> {
    let object = &heap[heap.downcast::<T>(handle)?];
    assert!((&raw const *object).addr().is_multiple_of(align_of_val(object)));
    Some(object)
}

fn read_numbered<const N: usize>(heap: &Heap, handle: AnyHandle) -> Option<Value> {
    get::<[u8; N]>(heap, handle)
        .filter(|bytes| **bytes == [bytes[0]; N])
        .map(|bytes| Value::Numbered(N, bytes[0]))
}

impl Value {
    pub fn read(heap: &Heap, handle: AnyHandle) -> Self {
        let read_node = |node: &Node| {
            let through_link = node.peer.and_then(|peer| heap.get(peer)).map(|peer| peer.stamp);
            assert_eq!(
                through_link,
                node.peer.and_then(|peer| heap.get(peer.handle())).map(|peer| peer.stamp)
            );
            Self::Node {
                stamp: node.stamp,
                child: node.child.as_ref().map(Into::into),
                peer: node.peer.map(Into::into),
            }
        };
        None.or_else(|| get(heap, handle).map(read_node))
            .or_else(|| get::<[u8]>(heap, handle).map(|it| Self::Bytes(it.to_vec())))
            .or_else(|| get::<[u128]>(heap, handle).map(|it| Self::Words(it.to_vec())))
            .or_else(|| get::<str>(heap, handle).map(|it| Self::Text(it.into())))
            .or_else(|| get::<[Link<Node>]>(heap, handle).map(|it| Self::Links(it.to_vec())))
            .or_else(|| get::<Nothing>(heap, handle).map(|_| Self::Nothing))
            .or_else(|| get::<CacheLine>(heap, handle).map(|it| Self::CacheLine(it.0)))
            .or_else(|| get::<Aligned>(heap, handle).map(|it| Self::Aligned(it.0)))
            .or_else(|| {
                NUMBERS.iter().find_map(|number| with_numbered_type!(number, read_numbered(heap, handle)))
            })
            .expect("the object has one of the model's types")
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Node { .. } => size_of::<Node>(),
            Self::Bytes(items) => items.len(),
            Self::Words(items) => size_of_val(&items[..]),
            Self::Text(text) => text.len(),
            Self::Links(items) => size_of_val(&items[..]),
            Self::Nothing => 0,
            Self::CacheLine(_) => size_of::<CacheLine>(),
            Self::Aligned(_) => size_of::<Aligned>(),
            Self::Numbered(bytes, _) => *bytes,
        }
    }

    pub fn child(&self) -> Option<AnyHandle> {
        if let Self::Node { child, .. } = self { *child } else { None }
    }

    /// What the collector follows from this object.
    pub fn targets(&self) -> Vec<AnyHandle> {
        match self {
            Self::Node { child, peer, .. } => child.iter().chain(peer).copied().collect(),
            Self::Links(links) => links.iter().map(|&link| link.into()).collect(),
            _ => Vec::new(),
        }
    }
}
