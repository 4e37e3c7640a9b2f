//! Keys that hash and compare by what they refer to.

use core::borrow::Borrow;
use core::hash::{Hash, Hasher};

use crate::heap::Heap;
use crate::map::Map;
use crate::reference::{AnyHandle, Handle, Link, Reference, Strong, Weak};
use crate::store::Referent;

/// Whatever objects can be read through: a [`Heap`], or a view of a part of one.
///
/// See [`MapKey`] for an example.
pub trait Reader {
    /// The object, or `None` if it is out of reach. See [`Heap::get`].
    fn get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<&T>;
}

impl Reader for Heap {
    #[inline(always)]
    fn get<T: Referent + ?Sized>(&self, reference: impl Reference<Target = T>) -> Option<&T> {
        Heap::get(self, reference)
    }
}

/// For keys that read no object.
pub(super) struct NoObjects;

impl Reader for NoObjects {
    fn get<T: Referent + ?Sized>(&self, _: impl Reference<Target = T>) -> Option<&T> {
        None
    }
}

/// What can be looked up in a [`Map`] whose keys are `K`: like `Hash` and `Eq`, but able to read the heap.
///
/// Every `Hash + Eq` type is one already, for itself and for the keys that borrow as it. So is [`ByContent`].
/// Implement it for a type that mixes the two, such as a script's value.
///
/// Keys that match must hash alike, and a stored key must not change its hash. If one does, or panics, the
/// map may fail to find that key. It never corrupts memory, and it can still remove the entry with
/// [`map_retain`](Heap::map_retain).
///
/// ```
/// use std::hash::{Hash, Hasher};
/// use snugheap::{Handle, Heap, MapKey, Object, Reader};
///
/// /// A name in which case does not matter.
/// #[derive(Object)]
/// struct Command(Handle<str>);
///
/// impl MapKey for Command {
///     fn hash_key(&self, objects: &impl Reader, state: &mut impl Hasher) {
///         objects.get(self.0).unwrap().bytes().for_each(|byte| byte.to_ascii_lowercase().hash(state));
///     }
///
///     fn matches(&self, stored: &Self, objects: &impl Reader) -> bool {
///         objects.get(self.0).unwrap().eq_ignore_ascii_case(objects.get(stored.0).unwrap())
///     }
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let (commands, quit, shout) = (heap.alloc_map()?, heap.alloc_str("quit")?, heap.alloc_str("QUIT")?);
/// heap.map_insert(commands, Command(quit), 1)?;
/// assert_eq!(heap.map_get(commands, &Command(shout))?, Some(&1));
/// # Ok::<(), snugheap::Error>(())
/// ```
pub trait MapKey<K = Self> {
    /// Whether hashing or comparing reads the heap. If not, a change to the map reaches the map only once.
    #[doc(hidden)]
    const READS_OBJECTS: bool = true;

    /// Feeds the key to `state`.
    fn hash_key(&self, objects: &impl Reader, state: &mut impl Hasher);

    /// Whether this names the same entry as `stored`.
    fn matches(&self, stored: &K, objects: &impl Reader) -> bool;
}

impl<Q: Hash + Eq + ?Sized, K: Borrow<Q>> MapKey<K> for Q {
    const READS_OBJECTS: bool = false;

    #[inline(always)]
    fn hash_key(&self, _: &impl Reader, state: &mut impl Hasher) {
        self.hash(state);
    }

    #[inline(always)]
    fn matches(&self, stored: &K, _: &impl Reader) -> bool {
        self == stored.borrow()
    }
}

/// A reference as a key that hashes and compares by its object. A bare reference does so by identity.
///
/// It takes a [`Handle`], [`Link`], [`Strong`] or [`Weak`]. A map whose keys lead to `str` or `[T]` can be looked
/// up by `&str` or `&[T]`, so it serves for names and for interning. The object must not change or be leased
/// while it is a key. Once it is freed, no look-up finds its entry, and [`map_retain`](Heap::map_retain) can
/// remove that.
///
/// ```
/// use snugheap::{ByContent, Heap};
///
/// let mut heap = Heap::new(1 << 20)?;
/// let (prices, name) = (heap.alloc_map()?, heap.alloc_str("wood")?);
/// heap.map_insert(prices, ByContent(name), 3)?;
/// assert_eq!(heap.map_get(prices, "wood")?, Some(&3));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, crate::Object)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct ByContent<R>(pub R);

macro_rules! keys_by_content {
    ($($reference:ident),*) => {$(
        impl<T: Referent + Hash + Eq + ?Sized> MapKey for ByContent<$reference<T>> {
            #[inline]
            fn hash_key(&self, objects: &impl Reader, state: &mut impl Hasher) {
                match objects.get(&self.0) {
                    Some(content) => content.hash(state),
                    // Keys without an object would otherwise all collide.
                    None => AnyHandle::from(self.0.to_link().0).hash(state),
                }
            }

            #[inline]
            fn matches(&self, stored: &Self, objects: &impl Reader) -> bool {
                self.0 == stored.0 || objects.get(&self.0).is_some_and(|own| objects.get(&stored.0) == Some(own))
            }
        }

        keys_by_content!([] str, $reference);
        keys_by_content!([T: crate::Object + Hash + Eq] [T], $reference);
    )*};
    ([$($generics:tt)*] $content:ty, $reference:ident) => {
        impl<$($generics)*> MapKey<ByContent<$reference<$content>>> for $content {
            #[inline]
            fn hash_key(&self, _: &impl Reader, state: &mut impl Hasher) {
                self.hash(state);
            }

            #[inline]
            fn matches(&self, stored: &ByContent<$reference<$content>>, objects: &impl Reader) -> bool {
                objects.get(&stored.0) == Some(self)
            }
        }
    };
}

keys_by_content!(Handle, Link, Strong, Weak);

/// The position of a key's entry, or else the digest that a new one would have.
pub(super) type Lookup = Result<usize, u32>;

impl<K, V> Map<K, V> {
    /// The stored key that matches `key`, and its value. `objects` is the map's heap, or a view of it.
    ///
    /// ```
    /// use snugheap::{ByContent, Heap};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let (interned, name) = (heap.alloc_map()?, heap.alloc_str("wood")?);
    /// heap.map_insert(interned, ByContent(name), ())?;
    /// assert_eq!(heap[interned].find("wood", &heap).map(|(key, ())| key.0), Some(name));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn find<Q: MapKey<K> + ?Sized>(&self, key: &Q, objects: &impl Reader) -> Option<(&K, &V)> {
        self.get_index(self.look_up(key, objects).ok()?)
    }

    /// As [`Heap::map_insert`] for a `Hash + Eq` key, but the map cannot grow. So it needs no heap: it works
    /// through a view or a lease, and a loop of them looks the map up only once.
    ///
    /// # Errors
    /// If the key is new and the map is at its capacity. The error is the key and the value.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_map()?;
    /// assert_eq!(heap[scores].insert_within_capacity('a', 1), Err(('a', 1)));
    /// heap.map_reserve(scores, 1)?;
    /// assert_eq!(heap[scores].insert_within_capacity('a', 1), Ok(None));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn insert_within_capacity(&mut self, key: K, value: V) -> Result<Option<V>, (K, V)>
    where
        K: Hash + Eq,
    {
        self.put(self.look_up(&key, &NoObjects), key, value)
    }

    /// Sets the value of a key that has been looked up, or hands both back if the map is full.
    #[inline(always)]
    pub(super) fn put(&mut self, lookup: Lookup, key: K, value: V) -> Result<Option<V>, (K, V)> {
        match lookup {
            Ok(position) => Ok(self.value_mut(position).map(|old| core::mem::replace(old, value))),
            Err(digest) => self.push(digest, key, value).map(|()| None),
        }
    }

    #[inline(always)]
    pub(super) fn look_up<Q: MapKey<K> + ?Sized>(&self, key: &Q, objects: &impl Reader) -> Lookup {
        let digest = self.digest_of(key, objects);
        self.search(digest, |stored| key.matches(stored, objects)).ok_or(digest)
    }

    /// The hash of `key` under this map's secret, as an entry keeps it.
    #[inline(always)]
    pub(in crate::heap) fn digest_of<Q: MapKey<K> + ?Sized>(&self, key: &Q, objects: &impl Reader) -> u32 {
        let mut hasher = self.secret().hasher();
        key.hash_key(objects, &mut hasher);
        hasher.digest()
    }
}
