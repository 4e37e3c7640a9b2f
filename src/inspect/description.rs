//! What is known of one object without its type.

use core::any::TypeId;
use core::fmt;

use crate::reference::AnyHandle;
use crate::reflect::Field;
use crate::store::{EntryIndex, Flags, Store, TypeInfo};

/// What ends an object's life. See [`Description::lifetime`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lifetime {
    /// The program frees it.
    Manual,
    /// It is dropped after its last [`Strong`](crate::Strong).
    Counted {
        /// How many there are, inside the heap and outside. At zero it awaits `reclaim`.
        owners: usize,
    },
    /// The collector frees it once it is unreachable.
    Managed,
}

impl Lifetime {
    pub(super) fn of(store: &Store, live: EntryIndex) -> Self {
        match store.table.entry(live) {
            entry if entry.has(Flags::COUNTED) => Self::Counted { owners: store.owners(live) },
            entry if entry.has(Flags::MANAGED) => Self::Managed,
            _ => Self::Manual,
        }
    }
}

/// An object as it was when it was described. Every method takes constant time.
///
/// ```
/// use snugheap::{AnyHandle, Heap, Object, inspect::Lifetime};
///
/// #[derive(Object)]
/// struct Enemy {
///     health: u32,
/// }
///
/// let mut heap = Heap::new(1 << 20)?;
/// let unknown = AnyHandle::from(heap.alloc(Enemy { health: 9 })?);
/// let enemy = heap.describe(unknown)?;
/// assert!(enemy.type_name().ends_with("Enemy") && enemy.type_id() == std::any::TypeId::of::<Enemy>());
/// assert_eq!((enemy.handle(), enemy.fields()[0].name()), (unknown, "health"));
/// assert_eq!((enemy.bytes(), enemy.array_len()), (4, None));
/// assert_eq!((enemy.lifetime(), enemy.is_leased()), (Lifetime::Manual, false));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Description {
    handle: AnyHandle,
    info: &'static TypeInfo,
    len: usize,
    lifetime: Lifetime,
    leased: bool,
}

impl Description {
    pub(crate) fn of(store: &Store, live: EntryIndex) -> Self {
        let entry = store.table.entry(live);
        Self {
            handle: store.handle(live),
            info: store.info(entry),
            len: store.len(entry),
            lifetime: Lifetime::of(store, live),
            leased: store.is_lent(live),
        }
    }

    /// The object's handle.
    pub fn handle(&self) -> AnyHandle {
        self.handle
    }

    /// The name of its type, as [`core::any::type_name`] gives it.
    pub fn type_name(&self) -> &'static str {
        (self.info.name)()
    }

    /// Its type.
    pub fn type_id(&self) -> TypeId {
        self.info.id
    }

    /// Its type's [`FIELDS`](crate::Object::FIELDS). A slice or a string has none.
    pub fn fields(&self) -> &'static [Field] {
        self.info.fields
    }

    /// The items of a slice or the bytes of a string; `None` for a sized object.
    pub fn array_len(&self) -> Option<usize> {
        self.info.is_array.then_some(self.len)
    }

    /// Its `size_of_val`.
    pub fn bytes(&self) -> usize {
        self.len * self.info.item_bytes
    }

    /// Whether it is manual, counted or managed.
    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    /// Whether it is out on a lease.
    pub fn is_leased(&self) -> bool {
        self.leased
    }
}

/// The type's name and the handle.
impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.type_name(), self.handle)
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Description")
            .field("handle", &self.handle)
            .field("type_name", &self.type_name())
            .field("array_len", &self.array_len())
            .field("bytes", &self.bytes())
            .field("lifetime", &self.lifetime)
            .field("leased", &self.leased)
            .finish_non_exhaustive()
    }
}
