//! `Object` for arrays, sequences, sets and maps.

use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use alloc::vec::Vec;

use indexmap::{IndexMap, IndexSet};
use slotmap::{DenseSlotMap, Key, SecondaryMap, SlotMap};

use crate::reflect::{Object, Visitor, VisitorMut};

/// How often a mutable visit asks whether to go on.
const ITEMS_PER_QUESTION: usize = 32;

#[inline]
fn visit_each<'a, T: Object>(items: impl Iterator<Item = &'a T>, visitor: &mut dyn Visitor) {
    if !T::LEAF {
        items.for_each(|item| item.visit(visitor));
    }
}

#[inline]
fn visit_each_mut<'a, T: Object>(items: impl Iterator<Item = &'a mut T>, visitor: &mut dyn VisitorMut) {
    if !T::LEAF {
        for (number, item) in (1_usize..).zip(items) {
            if number % ITEMS_PER_QUESTION == 0 && !visitor.goes_on(ITEMS_PER_QUESTION) {
                return;
            }
            item.visit_mut(visitor);
        }
    }
}

/// Implements `Object` for a collection of `T`, given its methods that iterate. One that orders or hashes
/// its items has no mutable method.
macro_rules! collection {
    ([$($generics:tt)*] $type:ty, $items:ident $(, $items_mut:ident $(, leaf: $leaf:expr)?)?) => {
        impl<T: Object, $($generics)*> Object for $type {
            $($(const LEAF: bool = $leaf;)?)?

            #[inline]
            fn visit(&self, visitor: &mut dyn Visitor) {
                visit_each(self.$items(), visitor);
            }

            $(
                #[inline]
                fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
                    visit_each_mut(self.$items_mut(), visitor);
                }
            )?

            parts!(T);
        }
    };
}

collection!([] [T], iter, iter_mut, leaf: T::LEAF);
collection!([const N: usize] [T; N], iter, iter_mut, leaf: T::LEAF);
collection!([] Vec<T>, iter, iter_mut);
collection!([] VecDeque<T>, iter, iter_mut);
collection!([] LinkedList<T>, iter, iter_mut);
collection!([] BinaryHeap<T>, iter);
collection!([] BTreeSet<T>, iter);
collection!([S: Send + Sync + 'static] IndexSet<T, S>, iter);
#[cfg(feature = "std")]
collection!([S: Send + Sync + 'static] std::collections::HashSet<T, S>, iter);

// These two make their own keys, which therefore refer to nothing in a heap.
collection!([K: Key + Send + Sync + 'static] SlotMap<K, T>, values, values_mut);
collection!([K: Key + Send + Sync + 'static] DenseSlotMap<K, T>, values, values_mut);

/// Implements `Object` for a map from `K` to `V`.
macro_rules! map {
    ([$($generics:tt)*] $type:ty) => {
        impl<V: Object, $($generics)*> Object for $type {
            fn visit(&self, visitor: &mut dyn Visitor) {
                if !(K::LEAF && V::LEAF) {
                    for (key, value) in self {
                        key.visit(visitor);
                        value.visit(visitor);
                    }
                }
            }

            fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
                visit_each_mut(self.values_mut(), visitor);
            }

            parts!(K, V);
        }
    };
}

map!([K: Object] BTreeMap<K, V>);
map!([K: Object, S: Send + Sync + 'static] IndexMap<K, V, S>);
map!([K: Object + Key] SecondaryMap<K, V>);
#[cfg(feature = "std")]
map!([K: Object, S: Send + Sync + 'static] std::collections::HashMap<K, V, S>);
