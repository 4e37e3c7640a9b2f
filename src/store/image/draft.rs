//! Builds an image from a save, which may hold anything. Whatever passes the checks here is FAITHFUL.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ptr::NonNull;

use super::contents::{BodyCopy, BodyState, Contents};
use super::outline::{Note, Outline, RowOutline};
use super::{Image, RowImage, position};
use crate::error::{BrokenRule, Error, require};
use crate::pools::{Format, Lodging, Order, Plan, Reason, Word};
use crate::reference::{AnyHandle, RowId, SLOTS, SlotId, slots_in};
use crate::store::groups::GroupsImage;
use crate::store::{Request, Store};
use crate::table::TableDraft;
use crate::types::{Kind, TypeInfo, TypeState, Types};

/// What a draft needs to know of a type.
#[derive(Clone, Copy)]
pub(crate) struct Shell {
    pub(crate) info: &'static TypeInfo,
    /// The length that all its objects start with, which then decides the size of their slots.
    pub(crate) first_len: Option<usize>,
}

/// Stands for all the types that have no name. Their rows stay for as long as something else uses a slot.
#[derive(crate::Object)]
struct Unnamed;

/// An object whose value is yet to be read.
#[derive(Clone, Copy)]
struct Awaited {
    handle: AnyHandle,
    /// The position of its type in the outline.
    listed_type: u16,
    capacity: Option<usize>,
    align: u16,
    lodging: Option<Lodging>,
}

pub(crate) struct Draft {
    image: Image,
    /// The kind of each type in the outline.
    kinds: Vec<Kind>,
    awaited: Vec<Awaited>,
    read: usize,
    /// Empty rows that are not spares, because sizes differ here or their type has no name.
    surplus_rows: Vec<RowId>,
    budget: usize,
    /// Counts each empty item as a byte, so that the budget also limits the time that they take.
    body_bytes: usize,
}

/// The proxies that each row has, with the type that the row must be of, and the lodger.
type Proxies = BTreeMap<SlotId, (Kind, AnyHandle)>;

impl Draft {
    /// `shells` has an entry for each of the outline's types, which is `None` for one without a name.
    pub(crate) fn new(
        outline: &Outline,
        shells: &[Option<Shell>],
        budget: usize,
    ) -> Result<Self, BrokenRule> {
        require("there are no more types than a heap holds", shells.len() <= Types::LIMIT)?;
        let mut table = TableDraft::new(outline.id, &outline.next_generations)?;
        let (image, awaited, surplus_rows) = (Image::new(), Vec::new(), Vec::new());
        let mut draft =
            Self { image, kinds: Vec::new(), awaited, read: 0, surplus_rows, budget, body_bytes: 0 };
        draft.image.groups = GroupsImage::new(outline.group, &outline.caps)
            .ok_or(BrokenRule("the caps are in the order of their groups"))?;
        draft.image.rows.resize_with(table.end() as usize, || RowImage::NONE);
        draft.add_types(shells)?;
        let proxies = draft.find_proxies(outline, shells)?;
        let mut placed_proxies = 0;
        for (listed_type, (listed, &shell)) in outline.types.iter().zip(shells).enumerate() {
            for row in &listed.rows {
                placed_proxies += draft.add_row(&mut table, row, listed_type, shell, &proxies)?;
            }
            let kind = draft.kinds[listed_type];
            for id in listed.open_rows.iter().rev().map(|&number| RowId::numbered(number)) {
                let row = draft
                    .image
                    .rows
                    .get(id.number() as usize)
                    .ok_or(BrokenRule("an open row is in the table"))?;
                let state = &mut draft.image.types.0[position(kind)];
                let shelf = state.shelves.get_mut(row.contents.pool.view().format().shelf(state.info));
                let shelf = shelf.ok_or(BrokenRule("an open row is of its type"))?;
                shelf.open = table.push(shelf.open, id, Some(kind))?;
            }
        }
        require("each proxy is in a row", placed_proxies == proxies.len())?;
        draft.image.totals.lodgers = proxies.len();
        draft.image.table = table.finish(&outline.free_rows, &outline.absent_pages)?;
        draft.image.released = [&outline.released.0, &outline.released.1]
            .map(|numbers| numbers.iter().map(|&number| SlotId::numbered(number)).collect());
        let is_counted = |slot: &SlotId| draft.image.counted(slot.row()) & slot.bit() != 0;
        require("a released slot is counted", draft.image.released.iter().flatten().all(is_counted))?;
        Ok(draft)
    }

    /// The position in the outline of the type of the next object.
    pub(crate) fn next(&self) -> Option<usize> {
        self.awaited.get(self.read).map(|awaited| awaited.listed_type.into())
    }

    /// Refuses an array whose first `len` items cannot fit.
    pub(crate) fn check_len(&self, len: usize, item_bytes: usize) -> Result<(), Error> {
        let requested = len.saturating_mul(item_bytes.max(1)).saturating_add(self.body_bytes);
        let Self { budget, .. } = *self;
        // A short array may be in its slot.
        match requested > budget + Format::MAX_SLOT_BYTES {
            true => Err(Error::Full { requested, available: budget, budget }),
            false => Ok(()),
        }
    }

    /// Adds the next object, whose items `write` puts in place.
    ///
    /// # Safety
    /// It writes `len` items of that object's type, which make a valid value, and does not panic.
    pub(crate) unsafe fn add_object(
        &mut self,
        len: usize,
        write: impl FnOnce(NonNull<u8>),
    ) -> Result<(), Error> {
        let Awaited { handle, listed_type, capacity, align, lodging } = self.awaited[self.read];
        let (slot, kind) = (handle.slot(), self.kinds[usize::from(listed_type)]);
        let (info, at) = (self.image.types.0[position(kind)].info, slot.row().number() as usize);
        let pool = self.image.rows[at].contents.pool.view();
        let (is_large, cell) =
            (pool.format().is_large(), pool.cell(slot.in_row()).expect("the slot is present"));
        let capacity = capacity.filter(|_| info.is_array);
        if !is_large && lodging.is_none() && capacity.is_none() && len <= cell.capacity(info) {
            let contents = &mut self.image.rows[at].contents;
            // SAFETY: the slot has room, and the caller's promise.
            unsafe {
                write(contents.make_home(handle, len).first);
                contents.adopt(slot.bit());
            }
        } else {
            let (capacity, align) = (capacity.unwrap_or(0).max(len), info.align.max(align.into()));
            self.check_len(capacity, info.item_bytes)?;
            let bytes = Request { info, len: capacity, align, is_counted: false }.bytes()?;
            let reason = if lodging.is_some() { Reason::Type } else { Reason::Size };
            let plan = Plan::new(info, bytes, align, is_large, reason);
            let mut body = BodyCopy::new(BodyState { handle, info, len, plan, lodging });
            write(body.items().first);
            // SAFETY: the caller's promise.
            unsafe { body.adopt() };
            self.image.rows[at].contents.bodies.push(body);
            self.body_bytes = self.body_bytes.saturating_add(bytes.max(capacity));
        }
        self.image.types.0[position(kind)].roster.objects += 1;
        self.image.totals.add_objects(1, len * info.item_bytes);
        self.read += 1;
        Ok(())
    }

    fn add_types(&mut self, shells: &[Option<Shell>]) -> Result<(), BrokenRule> {
        let mut known = BTreeMap::new();
        for shell in shells {
            let info = shell.map_or(TypeInfo::of::<Unnamed>(), |shell| shell.info);
            require("each type is listed once", shell.is_none() || !known.contains_key(&info.id))?;
            self.kinds.push(*known.entry(info.id).or_insert_with(|| {
                self.image.types.0.push(TypeState::new(info));
                Kind::numbered(self.image.types.0.len() as u16).expect("the number of types has been checked")
            }));
        }
        Ok(())
    }

    fn find_proxies(&self, outline: &Outline, shells: &[Option<Shell>]) -> Result<Proxies, BrokenRule> {
        let mut proxies = Proxies::new();
        for (host, row) in
            outline.types.iter().enumerate().flat_map(|(at, it)| it.rows.iter().map(move |row| (at, row)))
        {
            for &(slot, note) in &row.notes {
                let Note::Lodger(listed_type, proxy) = note else { continue };
                let listed_type = usize::from(listed_type);
                let is_sized =
                    shells.get(listed_type).is_some_and(|it| it.is_some_and(|it| !it.info.is_array));
                require("a lodger is of a sized type other than its row's", is_sized && listed_type != host)?;
                let object = row.objects.iter().take(SLOTS).find(|object| object.0 == slot);
                let &(_, generation) = object.ok_or(BrokenRule("a lodger is an object"))?;
                let handle = AnyHandle::new(RowId::numbered(row.number).slot(slot.into()), generation);
                let other = proxies.insert(SlotId::numbered(proxy), (self.kinds[listed_type], handle));
                require("each lodger has a proxy of its own", other.is_none())?;
            }
        }
        Ok(proxies)
    }

    /// Adds a row after the others of its type, with hollow slots for its objects. Returns how many proxies it has.
    fn add_row(
        &mut self,
        table: &mut TableDraft,
        row: &RowOutline,
        listed_type: usize,
        shell: Option<Shell>,
        proxies: &Proxies,
    ) -> Result<usize, BrokenRule> {
        let (id, kind) = (RowId::numbered(row.number), self.kinds[listed_type]);
        require("each row is in the table", row.number < table.end())?;
        let first_awaited = self.awaited.len();
        let Slots { objects, hollow, counted, flipped, groups } = self.read_slots(table, row, listed_type)?;
        let awaited = &self.awaited[first_awaited..];
        require(
            "an object's type has a name",
            shell.is_some() || awaited.iter().all(|it| it.lodging.is_some()),
        )?;
        let (proxies, mut live) = (proxies.range(id.slot(0)..=id.slot(SLOTS as u32 - 1)), objects | hollow);
        for (slot, &(wanted, _)) in proxies.clone() {
            require(
                "a proxy has a slot of its own, in a row of its type",
                live & slot.bit() == 0 && wanted == kind,
            )?;
            live |= slot.bit();
        }
        table.use_row(id, kind, row.group, live)?;

        let format = format_here(row, shell, live == objects | hollow, live == 0);
        require("only a large row has proxies", format.is_large() || live == objects | hollow)?;
        require(
            "only a large row's objects choose their alignment",
            format.is_large() || awaited.iter().all(|it| it.align == 1),
        )?;
        let is_grouped = groups.iter().any(|&group| group != row.group);
        let (state, mut contents) = (&mut self.image.types.0[position(kind)], Contents::NONE);
        contents.reset_pool(state.info, if is_grouped { format.grouped() } else { format }, live);
        let mut pool = contents.pool.view_mut();
        for slot in slots_in(live) {
            pool.set_word(id.slot(slot), Word::HOLLOW);
            if is_grouped {
                pool.set_group(slot, groups[slot as usize]);
            }
        }
        for (&slot, &(_, lodger)) in proxies.clone() {
            pool.set_word(slot, Word::PROXY);
            // SAFETY: the slot of a large row has room for a handle.
            unsafe {
                pool.shared().cell(slot.in_row()).expect("the slot is present").slot().cast().write(lodger)
            };
        }

        let shelf = &mut state.shelves[format.shelf(state.info)];
        require("a spare row has not retired", !(row.spare && table.has_retired(id)))?;
        if row.spare && shelf.spare == RowId::NONE && shell.is_some() {
            shelf.spare = id;
        } else if live == 0 {
            self.surplus_rows.push(id);
        }
        let (earlier, serial) = (core::mem::replace(&mut state.roster.last, id), state.roster.rows_opened);
        state.roster.rows_opened += 1;
        match self.image.rows.get_mut(earlier.number() as usize) {
            Some(earlier) => earlier.order.later = id,
            None => state.roster.first = id,
        }
        self.image.rows[row.number as usize] =
            RowImage { order: Order { serial, earlier, later: RowId::NONE }, flipped, counted, contents };
        Ok(proxies.count())
    }

    /// Awaits a row's objects, and applies its notes.
    fn read_slots(
        &mut self,
        table: &TableDraft,
        row: &RowOutline,
        listed_type: usize,
    ) -> Result<Slots, BrokenRule> {
        let (id, first) = (RowId::numbered(row.number), self.awaited.len());
        let mut slots = Slots { objects: 0, hollow: 0, counted: 0, flipped: 0, groups: [row.group; SLOTS] };
        let bit_of = |slot: u8| 1_u64.checked_shl(slot.into()).ok_or(BrokenRule("a row has 64 slots"));
        for &(slot, generation) in &row.objects {
            require("a row's objects are in the order of their slots", bit_of(slot)? > slots.objects)?;
            require("an object's generation has been given out", table.has_issued(id, generation))?;
            slots.objects |= bit_of(slot)?;
            let (handle, listed_type) =
                (AnyHandle::new(id.slot(slot.into()), generation), listed_type as u16);
            self.awaited.push(Awaited { handle, listed_type, capacity: None, align: 1, lodging: None });
        }
        for &(slot, note) in &row.notes {
            let bit = bit_of(slot)?;
            let is_hollow = matches!(note, Note::Hollow);
            require(
                "a note is about an object, unless it says that there is none",
                is_hollow == (slots.objects & bit == 0),
            )?;
            let object = first + (slots.objects & (bit - 1)).count_ones() as usize;
            match note {
                Note::Hollow => (slots.hollow, slots.counted) = (slots.hollow | bit, slots.counted | bit),
                Note::Counted => slots.counted |= bit,
                Note::Flipped => slots.flipped |= bit,
                Note::Group(group) => slots.groups[usize::from(slot)] = group,
                Note::Capacity(items) => {
                    self.awaited[object].capacity = Some(items.try_into().unwrap_or(usize::MAX))
                }
                Note::Align(align) => {
                    require("an alignment is a power of two", align.is_power_of_two())?;
                    self.awaited[object].align = align;
                }
                Note::Lodger(listed_type, proxy) => {
                    let lodging = Lodging {
                        kind: self.kinds[usize::from(listed_type)],
                        proxy: SlotId::numbered(proxy),
                    };
                    require(
                        "a lodger has one proxy",
                        self.awaited[object].lodging.replace(lodging).is_none(),
                    )?;
                    self.awaited[object].listed_type = listed_type;
                }
            }
        }
        Ok(slots)
    }
}

/// What a row's outline says about its slots.
struct Slots {
    objects: u64,
    hollow: u64,
    counted: u64,
    flipped: u64,
    groups: [u16; SLOTS],
}

/// The format of a saved row with the sizes that types have here. If they are the same, so is the format.
fn format_here(row: &RowOutline, shell: Option<Shell>, has_no_proxy: bool, is_empty: bool) -> Format {
    let len = |shell: Shell| match (shell.first_len, row.room) {
        // A small type has large rows too, for the proxies of its lodgers.
        (Some(_), None) if !has_no_proxy || is_empty => None,
        (first_len, room) => first_len.or(room.map(usize::from)),
    };
    shell.and_then(|shell| Format::of(shell.info, len(shell)?)).unwrap_or(Format::LARGE)
}

impl Store {
    /// Fills a new store, which has the id and the default lifetime of the draft's outline. An object that was
    /// counted and whose owners were all outside the heap is left uncounted.
    ///
    /// # Panics
    /// If the draft awaits an object, or the store has been used.
    pub(crate) fn load(&mut self, draft: Draft) -> Result<(), Error> {
        assert!(draft.next().is_none() && self.types.len() == 0);
        let (mut image, mut changes, mut holds) = (draft.image, Vec::new(), Vec::new());
        self.list_changes(&image, &mut changes);
        self.prepare_room(&image, &changes, &[])?;
        for change in &mut changes {
            let contents = &mut image.rows[change.id.number() as usize].contents;
            change.incoming = Some(core::mem::replace(contents, Contents::NONE));
        }
        // SAFETY: the draft's checks make the image FAITHFUL, the room is there, and the store is empty.
        unsafe { self.install(&image, &mut changes, &mut Vec::new(), &mut holds) };
        for change in changes.iter().filter(|_| image.groups.caps_bytes() > 0) {
            for slot in slots_in(self.row(change.id).live()).map(|slot| change.id.slot(slot)) {
                self.recharge(slot, 0, self.site(slot).map_or(0, |site| self.charge_of(&site)));
            }
        }
        draft.surplus_rows.into_iter().for_each(|id| self.close_row(id));
        changes.iter().for_each(|change| self.bind_owners(change.id, u64::MAX));

        let released = self.hold_released(&image.released);
        let hollow: Vec<_> =
            holds.into_iter().filter(|hold| self.at(hold.handle().slot()).is_none()).collect();
        // SAFETY: the counts of the hollow slots are still held.
        unsafe { self.close_released_counts() };
        drop(hollow);
        self.queue_released(released);
        Ok(())
    }
}
