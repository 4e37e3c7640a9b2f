//! What is known of one object without its type.

use core::any::TypeId;
use core::fmt;

use crate::reference::AnyHandle;
use crate::reflect::Field;
use crate::store::{Found, Store};
use crate::types::TypeInfo;

/// What ends an object's life. See [`Description::lifetime`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lifetime {
    /// The program frees it.
    Manual,
    /// It is dropped after its last [`Strong`](crate::Strong), or is managed from then on if it was before.
    Counted {
        /// How many there are, inside the heap and outside. At zero it awaits `reclaim`.
        owners: usize,
    },
    /// The collector frees it once it is unreachable.
    Managed,
}

impl Lifetime {
    pub(super) fn of(object: Found<&Store>) -> Self {
        match object.count().map(|count| count.owners()) {
            None | Some(0) if object.is_managed() => Self::Managed,
            Some(owners) => Self::Counted { owners },
            None => Self::Manual,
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
    capacity: usize,
    lifetime: Lifetime,
    leased: bool,
}

impl Description {
    pub(crate) fn of(object: Found<&Store>) -> Self {
        Self {
            handle: object.handle(),
            info: object.info(),
            len: object.len(),
            capacity: object.capacity(),
            lifetime: Lifetime::of(object),
            leased: object.is_lent(),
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

    /// The bytes of an array's capacity that its items do not fill.
    pub fn spare_bytes(&self) -> usize {
        (self.capacity - self.len) * self.info.item_bytes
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
            .field("spare_bytes", &self.spare_bytes())
            .field("lifetime", &self.lifetime)
            .field("leased", &self.leased)
            .finish_non_exhaustive()
    }
}
