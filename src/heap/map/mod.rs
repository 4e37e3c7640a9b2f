//! Hash maps that grow and shrink behind the same handle.

mod key;

pub use key::{ByContent, MapKey, Reader};
use key::{Lookup, NoObjects};

use super::Heap;
use super::reach::sealed::Untyped;
use crate::error::{AllocError, Error};
use crate::map::{Map, Secret};
use crate::reference::{Handle, Reference};
use crate::reflect::Object;
use crate::store::Request;

/// Growing rebuilds the index. So even in a full heap an insert makes room for so many entries, or fails.
fn least_growth(len: usize) -> usize {
    (len / 64).max(4)
}

impl Heap {
    /// Makes an empty [`Map`], which takes 48 bytes, rounded up to the size of an entry. See there for an example.
    ///
    /// # Errors
    /// If the heap is full.
    pub fn alloc_map<K: Object + MapKey, V: Object>(&mut self) -> Result<Handle<Map<K, V>>, Error> {
        let (items, secret) = (Map::<K, V>::items_for(0)?, Secret::draw());
        // SAFETY: the vacancy has the items of an empty map, and is filled at once.
        unsafe {
            let vacancy = self.store.claim(Request::new::<Map<K, V>>(items), &mut self.room)?;
            Map::<K, V>::lay_out(vacancy.first_item(), items, 0, secret);
            Ok(vacancy.filled().typed())
        }
    }

    /// Sets the value of `key`, in amortised constant time, and returns the value that it had.
    ///
    /// A new key comes last in the map's order. One that is there already stays as it is, and needs no room.
    /// A full map doubles while the heap has room, and grows by at least a 64th and four entries.
    ///
    /// # Errors
    /// If the reference is stale or foreign, the map is leased, or the heap is full. The map is then as it was,
    /// and the error holds the key and the value.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_map()?;
    /// assert_eq!(heap.map_insert(scores, 'a', 1)?, None);
    /// assert_eq!(heap.map_insert(scores, 'a', 2)?, Some(1));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline(always)]
    pub fn map_insert<K: Object + MapKey, V: Object>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
        key: K,
        value: V,
    ) -> Result<Option<V>, AllocError<(K, V)>> {
        match self.look_up_mut(map, &key) {
            Ok((entries, lookup)) => match entries.put(lookup, key, value) {
                Ok(old) => Ok(old),
                Err(entry) => self.grow_and_put(map.any().typed(), lookup, entry).map(|()| None),
            },
            Err(error) => Err(AllocError::new(error, (key, value))),
        }
    }

    /// The value of `key`. Unlike [`Map::get`], it takes any [`MapKey`]. See [`ByContent`] for an example.
    ///
    /// # Errors
    /// If the reference is stale or foreign, or the map is leased.
    #[inline(always)]
    pub fn map_get<K: Object, V: Object>(
        &self,
        map: impl Reference<Target = Map<K, V>>,
        key: &(impl MapKey<K> + ?Sized),
    ) -> Result<Option<&V>, Error> {
        Ok(self.try_get(map)?.find(key, self).map(|(_, value)| value))
    }

    /// As [`map_get`](Self::map_get), to change the value.
    ///
    /// # Errors
    /// As for `map_get`.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (stock, name) = (heap.alloc_map()?, heap.alloc_str("wood")?);
    /// heap.map_insert(stock, snugheap::ByContent(name), 3)?;
    /// *heap.map_get_mut(stock, "wood")?.unwrap() += 1;
    /// assert_eq!(heap.map_get(stock, "wood")?, Some(&4));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn map_get_mut<K: Object, V: Object>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
        key: &(impl MapKey<K> + ?Sized),
    ) -> Result<Option<&mut V>, Error> {
        let (entries, lookup) = self.look_up_mut(map, key)?;
        Ok(lookup.ok().and_then(|position| entries.value_mut(position)))
    }

    /// Takes out the stored key that matches `key`, with its value, in amortised constant time. The last
    /// entry takes their place in the order. The capacity stays.
    ///
    /// # Errors
    /// As for [`map_get`](Self::map_get).
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_map()?;
    /// heap.map_insert(scores, 'a', 1)?;
    /// assert_eq!(heap.map_remove(scores, &'a')?, Some(('a', 1)));
    /// assert_eq!(heap.map_remove(scores, &'a')?, None);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[inline]
    pub fn map_remove<K: Object, V: Object>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
        key: &(impl MapKey<K> + ?Sized),
    ) -> Result<Option<(K, V)>, Error> {
        let (entries, lookup) = self.look_up_mut(map, key)?;
        Ok(lookup.ok().and_then(|position| entries.swap_remove(position)))
    }

    /// Drops the entries for which `keep` is false. It asks once about each, the last first, and lets it read
    /// the heap. Each removal moves the last entry, as [`map_remove`](Self::map_remove) does, and hashes no key.
    ///
    /// # Errors
    /// As for [`map_get`](Self::map_get).
    ///
    /// # Panics
    /// If `keep` or a `Drop` does. The entries that were not looked at stay.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (threat, wolf) = (heap.alloc_map()?, heap.alloc(0_u32)?);
    /// heap.map_insert(threat, wolf, 9)?;
    /// heap.free(wolf)?;
    /// heap.map_retain(threat, |heap, &unit, _| heap.contains(unit))?;
    /// assert!(heap[threat].is_empty());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn map_retain<K: Object, V: Object>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
        mut keep: impl FnMut(&Self, &K, &V) -> bool,
    ) -> Result<(), Error> {
        for position in (0..self.try_get(map)?.len()).rev() {
            if self[map].get_index(position).is_some_and(|(key, value)| !keep(self, key, value)) {
                self[map].swap_remove(position);
            }
        }
        Ok(())
    }

    /// Makes sure that `more` keys can be added without fail, until [`map_shrink_to_fit`](Self::map_shrink_to_fit).
    /// If the map has to grow, that costs time in proportion to its new capacity.
    ///
    /// # Errors
    /// As for [`map_insert`](Self::map_insert), and if the size overflows. A map holds up to 2^29 entries.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let scores = heap.alloc_map::<u32, u32>()?;
    /// heap.map_reserve(scores, 100)?;
    /// assert!(heap[scores].capacity() >= 100);
    /// heap.map_shrink_to_fit(scores)?;
    /// assert_eq!(heap[scores].capacity(), 0);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn map_reserve<K: Object, V: Object>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
        more: usize,
    ) -> Result<(), Error> {
        let entries = self.try_get(map)?;
        let (len, secret, items) = (entries.len(), entries.secret(), entries.items());
        if more <= entries.capacity() - len {
            return Ok(());
        }
        let needed = Map::<K, V>::items_for(len.saturating_add(more))?;
        // The store doubles the room while it can, and the map takes all of it.
        let mut run = self.store.edit::<Map<K, V>>(map.any(), needed - items, &mut self.room)?;
        // SAFETY: making room changes no entry, and the run has room for more than those.
        unsafe {
            run.set_len(run.len() + run.room());
            Map::lay_out(run.at(0), run.len(), len, secret);
        }
        Ok(())
    }

    /// Gives back a map's spare capacity, in time that follows its length. It never needs room, so it works on
    /// a full heap. See [`map_reserve`](Self::map_reserve) for an example.
    ///
    /// # Errors
    /// As for [`map_get`](Self::map_get).
    pub fn map_shrink_to_fit<K: Object, V: Object>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
    ) -> Result<(), Error> {
        let (len, secret) = self.try_get(map).map(|entries| (entries.len(), entries.secret()))?;
        let needed = Map::<K, V>::items_for(len)?;
        let mut run = self.store.edit::<Map<K, V>>(map.any(), 0, &mut self.room)?;
        // SAFETY: the run holds these entries and their index, so it has at least so many items.
        unsafe {
            run.set_len(needed);
            Map::lay_out(run.at(0), needed, len, secret);
        }
        drop(run);
        self.store.reach_mut(map.any(), None)?.shrink_to(0);
        Ok(())
    }

    /// The map, and where `key` is in it. All the user's code has run by the time that this returns.
    #[inline(always)]
    fn look_up_mut<K: Object, V: Object, Q: MapKey<K> + ?Sized>(
        &mut self,
        map: impl Reference<Target = Map<K, V>>,
        key: &Q,
    ) -> Result<(&mut Map<K, V>, Lookup), Error> {
        let early = if Q::READS_OBJECTS { Some(self.try_get(map)?.look_up(key, self)) } else { None };
        let entries = self.try_get_mut(map)?;
        let lookup = early.unwrap_or_else(|| entries.look_up(key, &NoObjects));
        Ok((entries, lookup))
    }

    #[cold]
    #[inline(never)]
    fn grow_and_put<K: Object, V: Object>(
        &mut self,
        map: Handle<Map<K, V>>,
        lookup: Lookup,
        (key, value): (K, V),
    ) -> Result<(), AllocError<(K, V)>> {
        if let Err(error) = self.map_reserve(map, least_growth(self[map].len())) {
            return Err(AllocError::new(error, (key, value)));
        }
        assert!(self[map].put(lookup, key, value).is_ok(), "the map has grown");
        Ok(())
    }
}
