//! What a new object asks for.

use super::TypeInfo;
use super::entry::MAX_SHORT_LEN;
use super::{MAX_ALIGN, SizeClass, Storable};
use crate::error::Error;

/// Room for `len` items of a type.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) info: &'static TypeInfo,
    pub(crate) len: usize,
    /// At least `len`.
    pub(crate) capacity: usize,
    /// At least the type's own.
    pub(crate) align: usize,
}

impl Request {
    #[inline]
    pub(crate) fn new<T: Storable + ?Sized>(len: usize) -> Self {
        Self { info: TypeInfo::of::<T>(), len, capacity: len, align: align_of::<T::Item>() }
    }

    /// The size of the capacity, if the request is one that some heap could serve.
    #[inline]
    pub(crate) fn bytes(&self) -> Result<usize, Error> {
        if self.align > MAX_ALIGN || !self.align.is_power_of_two() {
            return Err(Error::Alignment { align: self.align });
        }
        let bytes =
            self.capacity.checked_mul(self.info.item_bytes).filter(|&bytes| bytes <= isize::MAX as usize);
        bytes.ok_or(Error::SizeOverflow { len: self.capacity, item_bytes: self.info.item_bytes })
    }

    /// A slot cannot remember an alignment other than its type's.
    #[inline]
    pub(super) fn class(&self) -> Option<SizeClass> {
        // Both bounds keep the product from overflowing.
        let is_small = self.capacity <= MAX_SHORT_LEN && self.info.item_bytes <= SizeClass::MAX_BYTES;
        if !is_small || self.align != self.info.align {
            return None;
        }
        SizeClass::of(self.capacity * self.info.item_bytes, self.align)
    }
}
