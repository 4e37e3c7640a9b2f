//! A hash map in one run of items, which holds no address and so moves as plain bytes.
//!
//! ```text
//! | entries, in their order | unused items, up to the capacity | index, with the header last |
//! ```
//!
//! The order of the entries owes nothing to their hashes, so it can be the same everywhere while the hash is
//! secret. Each entry keeps a *digest* of its key's hash, so no change to the map calls `Hash` or `Eq`.
//!
//! VACANT: no aligned `u32` past the last entry has the bit [`OCCUPIED`], unless it lies in the key or value
//! of an unused item. So each item says for itself whether it is an entry, and the store can drop or visit
//! any piece of the run. Only `Drop` and `Object` ever see such a piece.
//! WHOLE: every other map ends in a header, starts with `len` entries, and has one bucket for each of them.

mod copy;
mod group;
mod hasher;
mod index;
mod item;
mod table;

use core::borrow::Borrow;
use core::fmt;
use core::hash::Hash;
use core::mem::needs_drop;
use core::ptr::NonNull;

pub(crate) use hasher::Secret;
use item::Item;

use crate::reflect::derive_support::{Composite, Parts};
use crate::reflect::{Object, Visitor, VisitorMut};
use crate::types::Layout;

const OCCUPIED: u32 = 1 << 31;

/// A hash map that lives in a heap's budget, behind one handle, and moves as any object does.
///
/// [`Heap::alloc_map`](crate::Heap::alloc_map) makes one, and the heap's `map_*` calls add and remove entries.
/// References in keys and values are traced, and their links are fixed up.
///
/// Entries are in the order of their insertion, except that a removal puts the last one in the gap. So the
/// order is the same in every run, in any budget and on any platform. Each map hashes under a random secret
/// of its own, so keys cannot be chosen to collide. A look-up takes constant time on average.
///
/// Tracing a map, fixing its links and dropping it take time that follows its capacity, and not its length,
/// unless its keys and values need none of that. [Shrink](crate::Heap::map_shrink_to_fit) one that has emptied.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let stock = heap.alloc_map::<&str, u32>()?;
/// heap.map_insert(stock, "wood", 10)?;
/// heap.map_insert(stock, "iron", 2)?;
/// heap.compact();
/// *heap[stock].get_mut("iron").unwrap() += 1;
/// assert_eq!(heap[stock].get("iron"), Some(&3));
/// assert_eq!(format!("{:?}", &heap[stock]), r#"{"wood": 10, "iron": 3}"#);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[repr(transparent)]
pub struct Map<K, V>([Item<K, V>]);

impl<K, V> Map<K, V> {
    /// How many entries there are. See [`clear`](Self::clear) for an example.
    #[inline]
    pub fn len(&self) -> usize {
        self.header().len as usize
    }

    /// Whether there is no entry. See [`clear`](Self::clear) for an example.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many entries the map holds before it has to grow. See [`clear`](Self::clear) for an example.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.header().capacity as usize
    }

    /// The value of `key`. For keys that hash by what is in the heap, use [`find`](Self::find).
    ///
    /// See [`Map`] for an example.
    #[inline(always)]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(self.get_index(self.position_of(key)?)?.1)
    }

    /// As [`get`](Self::get), to change the value. See [`Map`] for an example.
    #[inline(always)]
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.value_mut(self.position_of(key)?)
    }

    /// The entry at a position in the map's order, in constant time. With it, a loop can go through the map
    /// and hold no borrow between entries.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let ranks = heap.alloc_map()?;
    /// heap.map_insert(ranks, 'a', 1)?;
    /// assert_eq!((heap[ranks].get_index(0), heap[ranks].get_index(1)), (Some((&'a', &1)), None));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn get_index(&self, position: usize) -> Option<(&K, &V)> {
        self.0.get(position)?.entry()
    }

    /// The entries in their order, which lie side by side. See [`iter_mut`](Self::iter_mut) for an example.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> + ExactSizeIterator + Clone {
        self.0[..self.len()].iter().map(|item| item.entry().expect("the entries come first"))
    }

    /// As [`iter`](Self::iter), to change the values.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let timers = heap.alloc_map()?;
    /// heap.map_insert(timers, 'a', 5)?;
    /// heap[timers].iter_mut().for_each(|(_, frames)| *frames -= 1);
    /// assert!(heap[timers].iter().eq([(&'a', &4)]));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = (&K, &mut V)> + ExactSizeIterator {
        let len = self.len();
        self.0[..len].iter_mut().map(|item| {
            let (key, value) = item.entry_mut().expect("the entries come first");
            (&*key, value)
        })
    }

    /// Drops every entry, the last first, in time that follows their number. The capacity stays.
    ///
    /// # Panics
    /// If a `Drop` does. That entry is gone, and the earlier ones stay.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let seen = heap.alloc_map()?;
    /// heap.map_insert(seen, 7, ())?;
    /// assert_eq!(heap[seen].len(), 1);
    /// heap[seen].clear();
    /// assert!(heap[seen].is_empty() && heap[seen].capacity() > 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn clear(&mut self) {
        while let Some(last) = self.len().checked_sub(1) {
            self.swap_remove(last);
        }
    }

    #[inline(always)]
    pub(crate) fn value_mut(&mut self, position: usize) -> Option<&mut V> {
        Some(self.0.get_mut(position)?.entry_mut()?.1)
    }

    #[inline(always)]
    fn position_of<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let mut hasher = self.secret().hasher();
        key.hash(&mut hasher);
        self.search(hasher.digest(), |stored| stored.borrow() == key)
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<K: Object, V: Object> Object for Map<K, V> {
    const LEAF: bool = K::LEAF && V::LEAF;

    fn visit(&self, visitor: &mut dyn Visitor) {
        self.leading_entries().visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn VisitorMut) {
        let len = self.leading_entries().len();
        self.0[..len].visit_mut(visitor);
    }

    fn parts() -> impl Parts {
        Composite::<K, V>::PARTS
    }
}

impl<K: Object, V: Object> Layout for Map<K, V> {
    type Item = Item<K, V>;
    const IS_ARRAY: bool = true;
    const NEEDS_DROP: bool = needs_drop::<(K, V)>();

    #[inline(always)]
    fn from_items(first: NonNull<u8>, len: usize) -> NonNull<Self> {
        // SAFETY: the cast keeps the address, which is not null.
        unsafe { NonNull::new_unchecked(<[Item<K, V>]>::from_items(first, len).as_ptr() as *mut Self) }
    }
}
