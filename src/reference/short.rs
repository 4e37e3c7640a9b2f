//! The 48-bit form of a handle.

use super::{AnyHandle, Handle, SlotId};

const SLOT_BITS: u32 = 30;
const GENERATION_BITS: u32 = 18;
const LAST_SLOT: u32 = (1 << SLOT_BITS) - 1;

/// A handle in 48 bits, to fit a NaN box. The collector traces it, and [`Heap::widen`](crate::Heap::widen)
/// gives the whole handle back.
///
/// It keeps 18 bits of the generation. So a stale one names an object again only if that took its slot an exact
/// multiple of 262,144 allocations later, counted among the 64 slots of its row. One that is always traced
/// never goes stale. It tells another heap's handles apart with about the same odds.
///
/// ```
/// use snugheap::{Heap, Object, ShortHandle, Visitor};
///
/// const OBJECT_TAG: u64 = 0xFFFC << 48;
///
/// #[derive(Clone, Copy)]
/// struct Value(u64);
///
/// impl Value {
///     fn object(self) -> Option<ShortHandle> {
///         ShortHandle::from_bits(self.0 ^ OBJECT_TAG)
///     }
/// }
///
/// impl Object for Value {
///     const CHANGES_WHILE_SHARED: bool = false;
///
///     fn visit(&self, visitor: &mut dyn Visitor) {
///         self.object().visit(visitor);
///     }
/// }
///
/// let mut heap = Heap::builder().budget(1 << 20).managed(true).build()?;
/// let name = heap.alloc_str("Tux")?;
/// let stack = [Value(1.5_f64.to_bits()), Value(ShortHandle::from(name).to_bits() | OBJECT_TAG)];
/// heap.collect(|roots| roots.add(&stack));
/// assert_eq!(stack[1].object().and_then(|short| heap.widen(short)), Some(name.into()));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortHandle(u64);

impl ShortHandle {
    /// A number below 2^48. See [`ShortHandle`] for an example.
    #[inline]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// `None` from 2^48 on. Any other bits are safe. See [`ShortHandle`] for an example.
    #[inline]
    pub fn from_bits(bits: u64) -> Option<Self> {
        (bits >> (SLOT_BITS + GENERATION_BITS) == 0).then_some(Self(bits))
    }

    /// What it shows to a visitor: a handle that only a walk follows.
    #[inline]
    pub(crate) fn shown(self) -> AnyHandle {
        let generation = ((self.0 >> SLOT_BITS) as u32) << 2;
        AnyHandle::new(SlotId::numbered(self.0 as u32 & LAST_SLOT), shown_generation(generation))
    }
}

/// What a short handle keeps of a generation. It ends in the bits 01, where every object's ends in 11, so an
/// ordinary access refuses it.
#[inline(always)]
pub(super) fn shown_generation(generation: u32) -> u32 {
    const KEPT_BITS: u32 = ((1 << GENERATION_BITS) - 1) << 2;
    (generation & KEPT_BITS) | 1
}

impl From<AnyHandle> for ShortHandle {
    #[inline]
    fn from(handle: AnyHandle) -> Self {
        let generation = shown_generation(handle.generation()) >> 2;
        Self(u64::from(generation) << SLOT_BITS | u64::from(handle.slot().number().min(LAST_SLOT)))
    }
}

impl<T: ?Sized> From<Handle<T>> for ShortHandle {
    #[inline]
    fn from(handle: Handle<T>) -> Self {
        AnyHandle::from(handle).into()
    }
}
