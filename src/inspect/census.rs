//! Objects and bytes by type and by group, and the difference between two such counts.

use alloc::vec::Vec;
use core::any::type_name;
use core::cmp::Reverse;
use core::fmt;
use core::hash::Hash;

use super::OrderedMap;
use crate::store::{Found, Store};
use crate::types::{Kind, Storable, TypeInfo};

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
    pub(super) fn add(&mut self, other: Self) {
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
    /// Only the types that have any.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "OrderedMap::is_empty"))]
    spare_bytes: OrderedMap<&'static str, N>,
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

    /// The capacity that the arrays of one type hold beyond their [`bytes`](Tally::bytes). It leaves out
    /// the rounding of each to 8 B.
    ///
    /// ```
    /// let mut heap = snugheap::Heap::new(1 << 20)?;
    /// let log = heap.alloc_str("")?;
    /// heap.reserve(log, 4096)?;
    /// assert_eq!((heap.census().of::<str>().bytes, heap.census().spare_bytes_of::<str>()), (0, 4096));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn spare_bytes_of<T: Storable + ?Sized>(&self) -> N {
        self.spare_bytes.get(type_name::<T>()).copied().unwrap_or_default()
    }

    /// Whether it lists no type and no group: the heap was empty, or nothing changed.
    pub fn is_empty(&self) -> bool {
        self.by_type.is_empty() && self.spare_bytes.is_empty() && self.by_group.is_empty()
    }

    pub(super) fn named(&self, type_name: &str) -> Tally<N> {
        self.by_type.get(type_name).copied().unwrap_or_default()
    }

    fn sorted(mut self) -> Self {
        self.by_type.sort_by_cached_key(|&name, tally| (Reverse(tally.bytes), name));
        self.by_group.sort_unstable_keys();
        self.spare_bytes.sort_by_cached_key(|&name, &bytes| (Reverse(bytes), name));
        self
    }
}

/// What a census needs of one object.
struct ObjectFigures {
    kind: Kind,
    info: &'static TypeInfo,
    bytes: usize,
    spare_bytes: usize,
    group: u16,
}

impl ObjectFigures {
    fn of(object: Found<&Store>) -> Self {
        let (info, bytes) = (object.info(), object.bytes());
        let spare_bytes = (object.capacity() * info.item_bytes).saturating_sub(bytes.next_multiple_of(8));
        Self { kind: object.kind(), info, bytes, spare_bytes, group: object.group() }
    }
}

impl Census {
    pub(crate) fn of_store(store: &Store) -> Self {
        let departing = store.departing().map(|(kind, info, bytes, group)| ObjectFigures {
            kind,
            info,
            bytes,
            spare_bytes: 0,
            group,
        });
        Self::of_figures(store.objects().map(ObjectFigures::of).chain(departing))
    }

    pub(super) fn of_objects<'store>(objects: impl Iterator<Item = Found<&'store Store>>) -> Self {
        Self::of_figures(objects.map(ObjectFigures::of))
    }

    fn of_figures(objects: impl Iterator<Item = ObjectFigures>) -> Self {
        // Indexed by number, so that no object costs a hash.
        let (mut types, mut groups) = (Vec::<(Option<&TypeInfo>, Tally, usize)>::new(), Vec::<Tally>::new());
        objects.for_each(|figures| {
            let object = Tally { objects: 1, bytes: figures.bytes };
            let (info, tally, spare_bytes) = grown_to(&mut types, figures.kind.number());
            *info = Some(figures.info);
            *spare_bytes += figures.spare_bytes;
            tally.add(object);
            grown_to(&mut groups, figures.group).add(object);
        });

        let by_group = (0..=u16::MAX).zip(groups).filter(|(_, tally)| tally.objects > 0).collect();
        let mut census = Self { by_group, ..Self::default() };
        for (info, tally, spare_bytes) in types {
            let Some(name) = info.map(|info| (info.name)()) else { continue };
            census.by_type.entry(name).or_default().add(tally);
            census.total.add(tally);
            if spare_bytes > 0 {
                *census.spare_bytes.entry(name).or_default() += spare_bytes;
            }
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
            by_type: changes(&self.by_type, &earlier.by_type, Tally::since),
            by_group: changes(&self.by_group, &earlier.by_group, Tally::since),
            spare_bytes: changes(&self.spare_bytes, &earlier.spare_bytes, |later, earlier| {
                later.wrapping_sub(earlier).cast_signed()
            }),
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

fn changes<K: Copy + Eq + Hash, V: Copy + Default, D: Default + PartialEq>(
    later: &OrderedMap<K, V>,
    earlier: &OrderedMap<K, V>,
    since: impl Fn(V, V) -> D,
) -> OrderedMap<K, D> {
    let figure = |map: &OrderedMap<K, V>, key: K| map.get(&key).copied().unwrap_or_default();
    let keys = later.keys().chain(earlier.keys());
    keys.map(|&key| (key, since(figure(later, key), figure(earlier, key))))
        .filter(|(_, change)| *change != D::default())
        .collect()
}

impl<N: fmt::Display> Census<N> {
    fn write_table(&self, f: &mut fmt::Formatter<'_>, signed: bool) -> fmt::Result {
        write!(f, "{:>10} {:>13}", "objects", "bytes")?;
        let mut line = |Tally { objects, bytes }: &Tally<N>, label: fmt::Arguments<'_>| {
            if signed {
                write!(f, "\n{objects:>+10} {bytes:>+13}  {label}")
            } else {
                write!(f, "\n{objects:>10} {bytes:>13}  {label}")
            }
        };
        line(&self.total, format_args!("in all"))?;
        self.by_type.iter().try_for_each(|(name, tally)| line(tally, format_args!("{name}")))?;
        self.by_group.iter().try_for_each(|(group, tally)| line(tally, format_args!("in group {group}")))?;
        self.spare_bytes.iter().try_for_each(|(name, bytes)| match signed {
            true => write!(f, "\n{bytes:>+24}  spare capacity of {name}"),
            false => write!(f, "\n{bytes:>24}  spare capacity of {name}"),
        })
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
