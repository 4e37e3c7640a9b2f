//! All that a save holds but the objects' values. No size in bytes appears in it, apart from the caps.
//!
//! These types are version 1 of the format, which docs/rollback-and-saves.md describes. To change one is to
//! make a new version.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::owners::for_all_owners;
use super::position;
use crate::counts::Released;
use crate::error::Error;
use crate::reference::{AnyHandle, RowId, slots_in};
use crate::store::Store;
use crate::store::order::RowsOfType;
use crate::types::{Kind, TypeInfo};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Outline {
    pub(crate) id: u32,
    pub(crate) managed: bool,
    pub(super) group: u16,
    pub(super) caps: Vec<(u16, u64)>,
    pub(super) next_generations: Vec<u32>,
    pub(super) free_rows: Vec<u32>,
    pub(super) absent_pages: Vec<u32>,
    pub(super) released: (Vec<u32>, Vec<u32>),
    pub(super) types: Vec<TypeOutline>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TypeOutline {
    /// `None` for a type that has no objects and is not in the schema.
    pub(super) name: Option<String>,
    pub(super) rows: Vec<RowOutline>,
    pub(super) open_rows: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RowOutline {
    pub(super) number: u32,
    /// How many items a slot holds, or `None` if each object has a body.
    pub(super) room: Option<u16>,
    pub(super) spare: bool,
    pub(super) group: u16,
    /// The slot and the generation of each, the lowest slot first.
    pub(super) objects: Vec<(u8, u32)>,
    pub(super) notes: Vec<(u8, Note)>,
}

/// What is unusual about a slot.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Note {
    Group(u16),
    Flipped,
    Counted,
    Hollow,
    /// An array in a body, with room for so many items.
    Capacity(u64),
    Align(u16),
    /// The position of the object's type, and the number of its proxy's slot.
    Lodger(u16, u32),
}

impl Outline {
    /// The name of each type, in the order of their kinds.
    pub(crate) fn names(&self) -> impl Iterator<Item = Option<&str>> {
        self.types.iter().map(|outline| outline.name.as_deref())
    }

    /// Each object, in the order in which their values are saved.
    pub(crate) fn handles(&self) -> impl Iterator<Item = AnyHandle> {
        self.types.iter().flat_map(|outline| &outline.rows).flat_map(|row| {
            let id = RowId::numbered(row.number);
            row.objects
                .iter()
                .map(move |&(slot, generation)| AnyHandle::new(id.slot(slot.into()), generation))
        })
    }
}

impl Store {
    pub(crate) fn outline<'name>(
        &mut self,
        id: u32,
        name_of: impl Fn(&TypeInfo) -> Option<&'name str>,
    ) -> Result<Outline, Error> {
        self.close_parked_rows();
        // What a dying array owns would otherwise seem to have owners outside the heap.
        self.finish_departures()?;
        let mut types = Vec::new();
        for kind in self.types.kinds() {
            let (info, roster) = (self.types.get(kind).info(), *self.types.get(kind).roster());
            let name = name_of(info).map(String::from);
            if name.is_none() && roster.objects > 0 {
                return Err(Error::NotInSchema { type_name: (info.name)() });
            }
            let (mut rows, mut of_type) = (Vec::new(), RowsOfType::of(&roster));
            while let Some((id, _)) = of_type.next(self) {
                rows.push(self.outline_row(id, kind)?);
            }
            let open_rows =
                self.types.shelves(kind).iter().flat_map(|shelf| self.table.list(shelf.open)).collect();
            types.push(TypeOutline { name, rows, open_rows });
        }
        let mut released = Released::default();
        self.counts.list_released(&mut released);
        Ok(Outline {
            id,
            managed: self.starts_managed,
            group: self.group(),
            caps: self.groups.limits().collect(),
            next_generations: self.table.next_generations().collect(),
            free_rows: self.table.free_rows().collect(),
            absent_pages: self.table.absent_pages().collect(),
            released: released.map(|slots| slots.iter().map(|slot| slot.number()).collect()).into(),
            types,
        })
    }

    /// It is an error if an object has an owner that a load could not bind.
    fn outline_row(&mut self, id: RowId, kind: Kind) -> Result<RowOutline, Error> {
        let (row, info) = (self.row(id), self.types.get(kind).info());
        let (format, counted) = (row.pool().format(), self.lifetimes(row).counted);
        let room = if info.is_array { format.slot_bytes() / info.item_bytes.max(1) } else { 1 };
        let mut outline = RowOutline {
            number: id.number(),
            room: (!format.is_large()).then_some(room as u16),
            spare: self.types.shelves(kind)[format.shelf(info)].spare == id,
            group: row.group(),
            objects: Vec::new(),
            notes: Vec::new(),
        };
        for slot in slots_in(row.live()).map(|slot| id.slot(slot)) {
            let (number, is_counted) = (slot.in_row() as u8, counted & slot.bit() != 0);
            let Some(found) = self.at(slot) else {
                outline.notes.extend(is_counted.then_some((number, Note::Hollow)));
                continue;
            };
            if self.may_own(found.kind()) {
                // SAFETY: LIVE, and the store is borrowed mutably. Such an object is never leased.
                unsafe { for_all_owners(found.info(), found.site.items, |_| {}) }?;
            }
            let body = self.body_state(&found.site);
            let notes = [
                Some(Note::Group(found.group())).filter(|_| found.group() != row.group()),
                Some(Note::Flipped).filter(|_| self.pool(row).flipped() & slot.bit() != 0),
                Some(Note::Counted).filter(|_| is_counted),
                body.filter(|_| found.info().is_array && found.info().item_bytes > 0)
                    .map(|_| Note::Capacity(found.capacity() as u64)),
                Some(Note::Align(found.align() as u16)).filter(|_| found.align() > found.info().align),
                body.and_then(|body| body.lodging)
                    .map(|it| Note::Lodger(position(it.kind) as u16, it.proxy.number())),
            ];
            outline.objects.push((number, found.handle().generation()));
            outline.notes.extend(notes.into_iter().flatten().map(|note| (number, note)));
        }
        Ok(outline)
    }
}
