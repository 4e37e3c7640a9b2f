//! Describes one field of a derived type.

use core::any::{TypeId, type_name};
use core::fmt;

/// Describes one field of a derived [`Object`](crate::Object). Every method takes constant time.
///
/// ```
/// use core::any::TypeId;
/// use snugheap::Object;
///
/// #[derive(Object)]
/// #[repr(C)]
/// struct Enemy {
///     health: u32,
///     speed: f32,
/// }
///
/// let speed = &Enemy::FIELDS[1];
/// assert_eq!((speed.name(), speed.size(), speed.offset()), ("speed", 4, Some(4)));
/// assert_eq!((speed.type_name(), speed.type_id()), ("f32", TypeId::of::<f32>()));
///
/// #[derive(Object)]
/// enum Order {
///     Wait(u16),
/// }
///
/// let ticks = &Order::FIELDS[0];
/// assert_eq!((ticks.variant(), ticks.name(), ticks.offset()), (Some("Wait"), "0", None));
/// assert!(!ticks.is_opaque());
/// ```
#[derive(Clone, Copy)]
pub struct Field {
    name: &'static str,
    variant: Option<&'static str>,
    offset: Option<usize>,
    size: usize,
    type_id: TypeId,
    type_name: fn() -> &'static str,
    opaque: bool,
}

impl Field {
    /// The name without any `r#`, or the position of a tuple field: `"0"`, `"1"` and so on.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The enum variant that the field belongs to; `None` in a struct.
    pub const fn variant(&self) -> Option<&'static str> {
        self.variant
    }

    /// The distance in bytes from the start of the struct; `None` in an enum.
    pub const fn offset(&self) -> Option<usize> {
        self.offset
    }

    /// The size of the field's type in bytes.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// The field's type, with generic arguments filled in.
    pub const fn type_id(&self) -> TypeId {
        self.type_id
    }

    /// The name of that type, as [`core::any::type_name`] gives it.
    pub fn type_name(&self) -> &'static str {
        (self.type_name)()
    }

    /// Whether the field is marked `#[object(opaque)]`.
    pub const fn is_opaque(&self) -> bool {
        self.opaque
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Field")
            .field("name", &self.name)
            .field("variant", &self.variant)
            .field("offset", &self.offset)
            .field("size", &self.size)
            .field("type_name", &self.type_name())
            .field("opaque", &self.opaque)
            .finish()
    }
}

/// Describes a field of type `T`.
pub const fn field<T: 'static>(
    name: &'static str,
    variant: Option<&'static str>,
    offset: Option<usize>,
    opaque: bool,
) -> Field {
    let (size, type_id) = (size_of::<T>(), TypeId::of::<T>());
    Field { name, variant, offset, size, type_id, type_name: type_name::<T>, opaque }
}

/// `Copy`, under a name whose error explains why a packed struct needs it.
#[diagnostic::on_unimplemented(
    message = "a field of a packed struct must be `Copy` to derive `Object`, and `{Self}` is not",
    label = "this may be misaligned, so it can only be visited through a copy",
    note = "remove `packed`, or mark the field `#[object(opaque)]` if it holds no references"
)]
pub trait PackedField: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> PackedField for T {}

/// Passes on an aligned copy of a packed field.
#[inline]
pub fn copy_packed<T: PackedField>(field: T) -> T {
    field
}
