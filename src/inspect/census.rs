//! Objects and bytes by type and by group, and the difference between two such counts.

use alloc::vec::Vec;
use core::any::type_name;
use core::cmp::Reverse;
use core::fmt;
use core::hash::Hash;

use super::OrderedMap;
use crate::store::{Entry, Storable, Store, TypeInfo};

/// A number of objects and their size. In a [`CensusDiff`] both are signed.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// heap.alloc_str("snug")?;
/// assert_eq!(heap.census().total(), snugheap::inspect::Tally { objects: 1, bytes: 4 });
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Tally<N = usize> {
    /// How many objects.
    pub objects: N,
    /// The sum of their `size_of_val`.
    pub bytes: N,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.objects += other.objects;
        self.bytes += other.bytes;
    }

    fn since(self, earlier: Self) -> Tally<isize> {
        Tally {
            objects: self.objects.wrapping_sub(earlier.objects).cast_signed(),
            bytes: self.bytes.wrapping_sub(earlier.bytes).cast_signed(),
        }
    }
}

/// A heap's objects, counted by type and by group. It prints as a table.
///
/// Types are told apart by [`type_name`]. Each look-up takes constant time.
///
/// ```
/// use snugheap::{Group, Heap};
///
/// let mut heap = Heap::new(1 << 20)?;
/// heap.alloc(1_u16)?;
/// heap.set_group(Group(3));
/// heap.alloc_str("goblin")?;
///
/// let census = heap.census();
/// assert_eq!(census.of::<u16>().objects, 1);
/// assert_eq!(census.of_group(Group(3)).bytes, 6);
/// assert!(census.types().map(|(name, _)| name).eq(["str", "u16"]));
/// assert!(census.groups().map(|(group, _)| group).eq([Group(0), Group(3)]));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Census<N = usize> {
    total: Tally<N>,
    by_type: OrderedMap<&'static str, Tally<N>>,
    pub(crate) by_group: OrderedMap<u16, Tally<N>>,
}

/// What changed between two censuses. See [`Census::since`].
pub type CensusDiff = Census<isize>;

impl<N: Copy + Default + Ord> Census<N> {
    /// All objects together.
    pub fn total(&self) -> Tally<N> {
        self.total
    }

    /// Each type's name and figures: the most bytes first, then by name.
    pub fn types(&self) -> impl ExactSizeIterator<Item = (&'static str, Tally<N>)> {
        self.by_type.iter().map(|(&name, &tally)| (name, tally))
    }

    /// The figures of one type, which are zero if it is not listed.
    pub fn of<T: Storable + ?Sized>(&self) -> Tally<N> {
        self.named(type_name::<T>())
    }

    /// Whether it lists no type and no group: the heap was empty, or nothing changed.
    pub fn is_empty(&self) -> bool {
        self.by_type.is_empty() && self.by_group.is_empty()
    }

    pub(super) fn named(&self, type_name: &str) -> Tally<N> {
        self.by_type.get(type_name).copied().unwrap_or_default()
    }

    fn sorted(mut self) -> Self {
        self.by_type.sort_by_cached_key(|&name, tally| (Reverse(tally.bytes), name));
        self.by_group.sort_unstable_keys();
        self
    }
}

impl Census {
    pub(crate) fn of_store(store: &Store) -> Self {
        Self::of_entries(store, store.objects().map(|(_, entry)| entry))
    }

    pub(super) fn of_entries<'store>(store: &Store, objects: impl Iterator<Item = &'store Entry>) -> Self {
        // Indexed by number, so that no object costs a hash.
        let (mut types, mut groups) = (Vec::<(Option<&TypeInfo>, Tally)>::new(), Vec::<Tally>::new());
        objects.for_each(|entry| {
            let object = Tally { objects: 1, bytes: store.object_bytes(entry) };
            let (info, tally) = grown_to(&mut types, entry.kind().get());
            *info = Some(store.info(entry));
            tally.add(object);
            grown_to(&mut groups, entry.group()).add(object);
        });

        let by_group = (0..=u16::MAX).zip(groups).filter(|(_, tally)| tally.objects > 0).collect();
        let mut census = Self { by_group, ..Self::default() };
        for (name, tally) in types.into_iter().filter_map(|(info, tally)| Some(((info?.name)(), tally))) {
            census.by_type.entry(name).or_default().add(tally);
            census.total.add(tally);
        }
        census.sorted()
    }

    /// What was gained and lost since `earlier`, in time that follows the number of types and groups.
    /// Those that did not change are left out.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let (lives, _name) = (heap.alloc(3_u8)?, heap.alloc_str("Tux")?);
    /// let before = heap.census();
    /// heap.free(lives)?;
    /// heap.alloc(0_u64)?;
    ///
    /// let change = heap.census().since(&before);
    /// assert!(change.types().map(|(name, tally)| (name, tally.bytes)).eq([("u64", 8), ("u8", -1)]));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn since(&self, earlier: &Self) -> CensusDiff {
        let diff = CensusDiff {
            total: self.total.since(earlier.total),
            by_type: changes(&self.by_type, &earlier.by_type),
            by_group: changes(&self.by_group, &earlier.by_group),
        };
        diff.sorted()
    }
}

fn grown_to<T: Default>(items: &mut Vec<T>, number: u16) -> &mut T {
    let position = usize::from(number);
    if position >= items.len() {
        items.resize_with(position + 1, T::default);
    }
    &mut items[position]
}

fn changes<K: Copy + Eq + Hash>(
    later: &OrderedMap<K, Tally>,
    earlier: &OrderedMap<K, Tally>,
) -> OrderedMap<K, Tally<isize>> {
    let tally = |map: &OrderedMap<K, Tally>, key: K| map.get(&key).copied().unwrap_or_default();
    let keys = later.keys().chain(earlier.keys());
    keys.map(|&key| (key, tally(later, key).since(tally(earlier, key))))
        .filter(|(_, change)| *change != Tally::default())
        .collect()
}

impl<N: fmt::Display> Census<N> {
    fn write_table(&self, f: &mut fmt::Formatter<'_>, signed: bool) -> fmt::Result {
        write!(f, "{:>10} {:>13}", "objects", "bytes")?;
        let mut row = |Tally { objects, bytes }: &Tally<N>, label: fmt::Arguments<'_>| {
            if signed {
                write!(f, "\n{objects:>+10} {bytes:>+13}  {label}")
            } else {
                write!(f, "\n{objects:>10} {bytes:>13}  {label}")
            }
        };
        row(&self.total, format_args!("in all"))?;
        self.by_type.iter().try_for_each(|(name, tally)| row(tally, format_args!("{name}")))?;
        self.by_group.iter().try_for_each(|(group, tally)| row(tally, format_args!("in group {group}")))
    }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_table(f, false)
    }
}

impl fmt::Display for CensusDiff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_table(f, true)
    }
}
