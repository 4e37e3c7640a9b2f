//! The references that are only a slot and a generation: `Handle`, `Weak` and `AnyHandle`.

use core::fmt;
use core::marker::PhantomData;
use core::num::NonZeroU64;

use slotmap::{Key, KeyData};

use super::{SlotId, compare_by_handle};

const ODD_GENERATION: NonZeroU64 = NonZeroU64::new(1 << 32).unwrap();

/// A handle without its type, for tools, scripts and mixed lists.
///
/// [`Heap::downcast`](crate::Heap::downcast) gives the type back. The default names nothing.
///
/// ```
/// use snugheap::AnyHandle;
///
/// let nothing = AnyHandle::default();
/// assert_eq!(AnyHandle::from_bits(nothing.to_bits()), Some(nothing));
/// ```
// `KeyData`'s bits as one word, which is one load, and aligned so that a link takes 12 bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub struct AnyHandle(NonZeroU64);

impl AnyHandle {
    /// `generation` is odd.
    #[inline]
    pub(crate) fn new(slot: SlotId, generation: u32) -> Self {
        Self(ODD_GENERATION | (u64::from(generation) << 32 | u64::from(slot.number())))
    }

    /// The handle as one number, never zero, to pass through a script or a C interface.
    ///
    /// The number is odd. So if it passes through an `f64` and is rounded, [`from_bits`](Self::from_bits)
    /// refuses it.
    ///
    /// ```
    /// assert_ne!(snugheap::AnyHandle::default().to_bits(), 0);
    /// ```
    #[inline]
    pub fn to_bits(self) -> u64 {
        self.key_bits().rotate_left(32)
    }

    /// The handle that [`to_bits`](Self::to_bits) gave, or `None` for bits that no handle has.
    ///
    /// Any bits are safe: the heap checks a handle each time it is used.
    ///
    /// ```
    /// assert_eq!(snugheap::AnyHandle::from_bits(0), None);
    /// ```
    #[inline]
    pub fn from_bits(bits: u64) -> Option<Self> {
        Some(Self(ODD_GENERATION | bits.rotate_right(32))).filter(|handle| handle.to_bits() == bits)
    }

    #[inline]
    fn key_bits(self) -> u64 {
        { self.0 }.get()
    }

    #[inline]
    pub(crate) fn slot(self) -> SlotId {
        SlotId::numbered(self.key_bits() as u32)
    }

    /// Always odd.
    #[inline]
    pub(crate) fn generation(self) -> u32 {
        (self.key_bits() >> 32) as u32
    }

    /// Whether this names the object of its slot that has `generation`. Unlike a comparison, it also accepts
    /// the handle that a [`ShortHandle`](super::ShortHandle) shows to a visitor.
    #[inline(always)]
    pub(crate) fn stands_for(self, generation: u32) -> bool {
        self.generation() == generation || self.generation() == super::short::shown_generation(generation)
    }

    /// Claims a type for the handle. Each access checks the claim.
    #[inline]
    pub(crate) fn typed<T: ?Sized>(self) -> Handle<T> {
        Handle(self, PhantomData)
    }
}

impl Default for AnyHandle {
    fn default() -> Self {
        KeyData::default().into()
    }
}

/// By slot, then generation, as `KeyData` is.
impl Ord for AnyHandle {
    #[inline]
    fn cmp(&self, other: &Self) -> core::cmp::Ordering {
        self.to_bits().cmp(&other.to_bits())
    }
}

impl PartialOrd for AnyHandle {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<core::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for AnyHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}v{}", self.slot().number(), self.generation())
    }
}

/// The name of an object: 8 bytes, also in an `Option`.
///
/// A handle survives every move of its object. It goes stale when the object is freed, and never comes
/// to name another. It is a [`slotmap::Key`], so a `SecondaryMap` can hold side data. The default
/// names nothing.
///
/// ```
/// let mut heap = snugheap::Heap::new(1 << 20)?;
/// let score = heap.alloc(7_u32)?;
/// heap.compact();
/// assert_eq!(heap[score], 7);
/// heap.free(score)?;
/// assert_eq!(heap.get(score), None);
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Handle<T: ?Sized>(AnyHandle, PhantomData<fn() -> *const T>);

impl<T: ?Sized> Handle<T> {
    #[inline]
    pub(crate) fn any(self) -> AnyHandle {
        self.0
    }
}

impl<T: ?Sized> Default for Handle<T> {
    fn default() -> Self {
        AnyHandle::default().typed()
    }
}

/// A handle that the collector does not follow: it goes stale once nothing else reaches its object.
///
/// ```
/// use snugheap::{Heap, Weak};
///
/// let mut heap = Heap::new(1 << 20)?;
/// let cached = heap.alloc(1_u8)?;
/// heap.manage(cached)?;
/// let weak = Weak::from(cached);
/// heap.collect(|roots| roots.add(&weak));
/// assert!(!heap.contains(weak));
/// # Ok::<(), snugheap::Error>(())
/// ```
pub struct Weak<T: ?Sized>(Handle<T>);

impl<T: ?Sized> Weak<T> {
    /// The handle of the same object, which the collector does follow.
    ///
    /// ```
    /// let handle = snugheap::Handle::<u8>::default();
    /// assert_eq!(snugheap::Weak::from(handle).handle(), handle);
    /// ```
    #[inline]
    pub fn handle(self) -> Handle<T> {
        self.0
    }

    #[inline]
    fn any(self) -> AnyHandle {
        self.0.any()
    }
}

impl<T: ?Sized> From<Handle<T>> for Weak<T> {
    #[inline]
    fn from(handle: Handle<T>) -> Self {
        Self(handle)
    }
}

compare_by_handle!(Handle, Copy);
compare_by_handle!(Weak, Copy);

impl From<KeyData> for AnyHandle {
    #[inline]
    fn from(data: KeyData) -> Self {
        Self(ODD_GENERATION | data.as_ffi())
    }
}

impl<T: ?Sized> From<KeyData> for Handle<T> {
    #[inline]
    fn from(data: KeyData) -> Self {
        AnyHandle::from(data).typed()
    }
}

// SAFETY: `Key` asks that every trait act on the `KeyData` alone, and a handle is nothing but its bits.
unsafe impl Key for AnyHandle {
    #[inline]
    fn data(&self) -> KeyData {
        KeyData::from_ffi(self.key_bits())
    }
}

// SAFETY: as for `AnyHandle`, which is all that a handle holds.
unsafe impl<T: ?Sized> Key for Handle<T> {
    #[inline]
    fn data(&self) -> KeyData {
        self.0.data()
    }
}
