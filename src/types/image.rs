//! The types' logical state, kept outside a heap, and the calls that put it back.

use alloc::vec::Vec;
use core::ptr::NonNull;

use super::{Kind, Recent, Roster, Shelf, TypeInfo, Types};
use crate::reference::RowId;

#[derive(Clone, Copy)]
pub(crate) struct TypeState {
    pub(crate) info: &'static TypeInfo,
    pub(crate) roster: Roster,
    /// A sized type uses only the first few.
    pub(crate) shelves: [Shelf; Types::ARRAY_SHELVES],
}

impl TypeState {
    /// A type without rows.
    pub(crate) fn new(info: &'static TypeInfo) -> Self {
        Self {
            info,
            roster: Roster::EMPTY,
            shelves: [Shelf { open: RowId::NONE, spare: RowId::NONE }; Types::ARRAY_SHELVES],
        }
    }
}

/// Distinct types, in the order of their kinds.
#[derive(Default)]
pub(crate) struct TypesImage(pub(crate) Vec<TypeState>);

impl TypesImage {
    pub(crate) fn index_bytes(&self) -> usize {
        Types::index_bytes_for(self.capacity())
    }

    /// That of an index which has grown to hold the types.
    fn capacity(&self) -> usize {
        if self.0.is_empty() { 0 } else { self.0.len().next_power_of_two().max(super::FIRST_CAPACITY) }
    }
}

impl Types {
    pub(crate) fn capture(&self, image: &mut TypesImage) {
        image.0.clear();
        image.0.extend(self.kinds().map(|kind| {
            let mut state =
                TypeState { roster: self.get(kind).roster, ..TypeState::new(self.get(kind).info) };
            state.shelves[..self.shelves(kind).len()].copy_from_slice(self.shelves(kind));
            state
        }));
    }

    pub(crate) fn index_bytes(&self) -> usize {
        Self::index_bytes_for(self.capacity)
    }

    /// How many types, from the first on, have the same kind in the image.
    pub(crate) fn in_common_with(&self, image: &TypesImage) -> usize {
        self.kinds().zip(&image.0).take_while(|&(kind, state)| self.get(kind).id == state.info.id).count()
    }

    /// Forgets the last type, and returns the memory of its record.
    ///
    /// # Safety
    /// No object or row has its kind, and [`Self::refit_index`] follows before any type is looked for.
    pub(crate) unsafe fn remove_last(&mut self) -> NonNull<u8> {
        let kind = Kind::numbered(self.len as u16).expect("there is a type");
        let memory = self.memory_of(Some(kind));
        self.recent.iter_mut().filter(|recent| recent.kind == kind).for_each(|recent| *recent = Recent::NONE);
        self.len -= 1;
        memory
    }

    /// Moves the index to `memory`, and gives it the image's capacity.
    ///
    /// # Safety
    /// As for [`Self::move_index`].
    pub(crate) unsafe fn refit_index(&mut self, memory: NonNull<u8>, image: &TypesImage) {
        // SAFETY: the caller's promise.
        unsafe { self.move_index(memory, image.capacity()) }
    }

    /// Takes the rosters and the shelves from the image.
    ///
    /// # Safety
    /// The types are the image's, and the table's lists become those that go with it.
    pub(crate) unsafe fn copy_ledgers(&mut self, image: &TypesImage) {
        for (kind, state) in self.kinds().zip(&image.0) {
            let ledger = self.ledger(kind);
            *ledger.roster = state.roster;
            ledger.shelves.copy_from_slice(&state.shelves[..ledger.shelves.len()]);
        }
    }
}
