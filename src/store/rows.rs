//! Opens, widens and closes rows with their pools, and takes and frees their slots.

use super::Store;
use super::blocks::Role;
use super::room::Shortage;
use crate::error::Error;
use crate::hint::ones;
use crate::memory::poison;
use crate::pools::{Format, Pool, Word};
use crate::reference::{AnyHandle, RowId, SLOTS, SlotId};
use crate::region::{Block, HEADER, block_bytes};
use crate::table::{Row, RowMut, Table};
use crate::types::{Kind, Shelf, TypeInfo, Types};

/// A pool that needs one more slot takes at most this part of the spare bytes for further ones.
const WIDENING_PART: usize = 128;
const LEAST_WIDENING: usize = 3;

/// The live slots of one row, by what keeps their objects alive.
#[derive(Clone, Copy)]
pub(crate) struct Lifetimes {
    pub(crate) live: u64,
    pub(crate) managed: u64,
    pub(crate) counted: u64,
    /// Those that the last walk reached.
    pub(crate) marked: u64,
}

impl Store {
    /// One more than the highest slot number.
    pub(crate) fn slot_count(&self) -> usize {
        self.table.end() as usize * SLOTS
    }

    #[inline(always)]
    pub(super) fn lifetimes(&self, row: &Row) -> Lifetimes {
        let counted = self.pool(row).rack().map_or(0, |rack| self.counts.open_in(rack));
        Lifetimes { live: row.live(), managed: self.managed(row), counted, marked: row.marked() }
    }

    #[inline(always)]
    pub(super) fn managed(&self, row: &Row) -> u64 {
        if self.starts_managed { row.live() & !self.pool(row).flipped() } else { self.pool(row).flipped() }
    }

    #[inline]
    pub(super) fn is_managed(&self, slot: SlotId) -> bool {
        self.managed(self.row(slot.row())) & slot.bit() != 0
    }

    #[inline]
    pub(super) fn set_managed(&mut self, slot: SlotId, is_managed: bool) {
        let bit = if is_managed == self.starts_managed { 0 } else { slot.bit() };
        let mut pool = self.pool_mut(slot.row());
        pool.set_flipped(pool.flipped() & !slot.bit() | bit);
    }

    /// The row that the next object of this type and format goes to, if one is open.
    #[inline]
    pub(super) fn open_row_for(&self, info: &TypeInfo, format: Format) -> Option<(Kind, RowId)> {
        let kind = self.types.find(info.id)?;
        Some((kind, self.types.shelves(kind)[format.shelf(info)].open)).filter(|&(_, row)| row != RowId::NONE)
    }

    /// Makes a slot live, or changes nothing logical. The caller sets the slot's word at once. Without a
    /// `group`, the slot joins that of its row.
    #[inline]
    pub(super) fn take_slot(
        &mut self,
        info: &'static TypeInfo,
        format: Format,
        group: Option<u16>,
    ) -> Result<(Kind, AnyHandle), Shortage> {
        let (kind, id) = match self.open_row_for(info, format) {
            Some(open) => open,
            None => self.open_row(info, format)?,
        };
        let row = self.row(id);
        let (slot, group) = (id.slot(row.first_free()), group.unwrap_or(row.group()));
        let is_same_group = row.group() == group && !row.pool().format().is_grouped();
        if !is_same_group || row.pool().present() & slot.bit() == 0 {
            self.allow_group(slot, group)?;
            self.widen(slot, false)?;
            self.put_in_group(slot, group);
        }
        let mut row = self.table.row_mut(id).expect("the row is in use");
        let before = packed_bytes(&row);
        let handle = row.take_slot(&mut self.types.ledger(kind).shelves[format.shelf(info)]);
        self.totals.repack(before, packed_bytes(&row));
        Ok((kind, handle))
    }

    /// Frees live slots of one row, whose objects are gone and whose counts are closed.
    ///
    /// # Safety
    /// Nothing refers to those slots any more.
    #[inline]
    pub(super) unsafe fn free_slots(&mut self, id: RowId, slots: u64) {
        let (mut row, shelf) = self.row_and_shelf(id);
        let (before, is_emptied) = (packed_bytes(&row), row.live() == slots);
        // SAFETY: only the table changes shelves.
        unsafe { row.free_slots(slots, shelf) };
        let (after, is_leaving) = (packed_bytes(&row), is_emptied && !row.try_keep(shelf));
        self.totals.repack(before, after);
        if is_leaving && !self.parks_rows() {
            // The pool goes whole, so its words can stay as they are.
            return self.close_row(id);
        }
        let mut pool = self.pool_mut(id);
        pool.kill(slots);
        if pool.flipped() & slots != 0 {
            pool.set_flipped(pool.flipped() & !slots);
        }
        if is_emptied {
            pool.forget_groups();
        }
        if is_leaving {
            self.park_row(id);
        }
    }

    /// A row that is in use, and the shelf of its type and format.
    #[inline(always)]
    pub(super) fn row_and_shelf(&mut self, id: RowId) -> (RowMut<'_>, &mut Shelf) {
        let row = self.table.row_mut(id).expect("the row is in use");
        let kind = row.kind().expect("the row is in use");
        let shelf = row.pool().format().shelf(self.types.get(kind).info());
        (row, &mut self.types.ledger(kind).shelves[shelf])
    }

    /// Closes the empty rows that are kept against thrashing.
    pub(super) fn close_spare_rows(&mut self) {
        for kind in self.types.kinds() {
            for shelf in 0..self.types.shelves(kind).len() {
                let spare = self.types.shelves(kind)[shelf].spare;
                if self.table.row(spare).is_some_and(|row| row.live() == 0) {
                    self.close_row(spare);
                }
            }
        }
    }

    /// Leaves out a pool's dead slots, and frees the end of its block.
    pub(super) fn pack(&mut self, id: RowId) {
        let (live, block, bytes) =
            (self.row(id).live(), self.row(id).pool().block(), packed_bytes(self.row(id)));
        // SAFETY: the pool stays in its block and only loses slots, so it needs no more than `bytes` of it.
        unsafe {
            self.unpoison(block);
            self.pool_mut(id).rebuild(block, live, live, None);
            self.region.resize(block, bytes);
        }
    }

    /// Lets the pool be read and written whole, dead slots and all.
    ///
    /// # Safety
    /// `block` is used.
    #[inline]
    pub(super) unsafe fn unpoison(&self, block: Block) {
        // SAFETY: the caller's promise.
        poison::occupy(self.region.payload(block).as_ptr(), unsafe { self.region.size(block) } - HEADER);
    }

    /// Makes sure that [`Self::put_in_group`] needs no memory.
    pub(super) fn allow_group(&mut self, slot: SlotId, group: u16) -> Result<(), Shortage> {
        let row = self.row(slot.row());
        let is_alone = row.live() & !slot.bit() == 0;
        if is_alone || row.group() == group { Ok(()) } else { self.widen(slot, true) }
    }

    pub(super) fn put_in_group(&mut self, slot: SlotId, group: u16) {
        match self.row(slot.row()).pool().format().is_grouped() {
            true => self.pool_mut(slot.row()).set_group(slot.in_row(), group),
            false => self.table.row_mut(slot.row()).expect("the row is in use").set_group(group),
        }
    }

    /// Makes `slot` present, and if it `needs_groups` gives each slot of its pool a group.
    fn widen(&mut self, slot: SlotId, needs_groups: bool) -> Result<(), Shortage> {
        let (id, row) = (slot.row(), self.row(slot.row()));
        let (pool, live, kind) = (*row.pool(), row.live(), row.kind());
        let group = Some(row.group()).filter(|_| needs_groups && !pool.format().is_grouped());
        let is_present = pool.present() & slot.bit() != 0;
        if is_present && group.is_none() {
            return Ok(());
        }
        let format = if group.is_some() { pool.format().grouped() } else { pool.format() };
        let extra = if is_present { 0 } else { self.extra_slots(kind, format) };
        let needed = pool.present() | slot.bit();
        if self.try_widen(id, with_more(needed, extra), format, group)?
            || self.try_widen(id, needed, format, group)?
        {
            return Ok(());
        }
        self.pack(id);
        let needed = live | slot.bit();
        if self.try_widen(id, needed, format, group)? {
            return Ok(());
        }
        let [bytes, least] =
            [with_more(needed, extra), needed].map(|present| format.block_bytes(ones(present)));
        // SAFETY: TAGGED.
        Err(unsafe { self.lack_growth(self.row(id).pool().block(), bytes, least) })
    }

    /// `present` includes all the slots that are present now.
    fn try_widen(
        &mut self,
        id: RowId,
        present: u64,
        format: Format,
        group: Option<u16>,
    ) -> Result<bool, Error> {
        let (live, before) = (self.row(id).live(), packed_bytes(self.row(id)));
        // SAFETY: TAGGED. The pool only gains slots, in its own block or in a separate one.
        unsafe {
            let Some((from, to)) =
                self.enlarge(self.row(id).pool().block(), format.block_bytes(ones(present)))?
            else {
                return Ok(false);
            };
            self.unpoison(to);
            self.pool_mut(id).rebuild(to, present, live, group);
            if from != to {
                self.free_block(from);
            }
        }
        self.totals.repack(before, packed_bytes(self.row(id)));
        Ok(true)
    }

    /// How many slots a pool takes beyond the one that it needs: about as many as its type has objects.
    fn extra_slots(&self, kind: Option<Kind>, format: Format) -> usize {
        let objects = kind.map_or(0, |kind| self.types.get(kind).roster().objects);
        objects
            .clamp(LEAST_WIDENING, SLOTS - 1)
            .min(self.spare_bytes() / WIDENING_PART / format.bytes_per_slot())
    }

    /// Opens a row whose first slot is present, and adds its type if that is new. It does all or nothing.
    #[inline(never)]
    fn open_row(&mut self, info: &'static TypeInfo, format: Format) -> Result<(Kind, RowId), Shortage> {
        self.close_parked_rows();
        let (known, needs) = (self.types.find(info.id), self.table.needs()?);
        let kind = known.or(self.types.next_kind()).ok_or(Error::TooManyTypes { limit: Types::LIMIT })?;
        let bookkeeping = [
            self.types.next_index_bytes().filter(|_| known.is_none()).map(|bytes| (bytes, Role::TypeIndex)),
            known.is_none().then(|| (Types::record_bytes(info), Role::Type(kind))),
            needs.directory_bytes.map(|bytes| (bytes, Role::Directory)),
            needs.page.map(|page| (Table::PAGE_BYTES, Role::Page(page))),
        ]
        .map(|need| need.map(|(payload, role)| (block_bytes(payload), role)));
        let fixed_bytes: usize = bookkeeping.iter().flatten().map(|(bytes, _)| bytes).sum();

        let mut blocks = [None; 4];
        let mut take_all = || -> Result<_, Error> {
            for (block, (bytes, role)) in
                blocks.iter_mut().zip(bookkeeping).filter_map(|(block, need)| Some((block, need?)))
            {
                *block = self.take_block(bytes, role)?;
                if block.is_none() {
                    return Ok(None);
                }
            }
            for slots in [1 + self.extra_slots(known, format), 1] {
                if let Some(block) = self.take_block(format.block_bytes(slots), Role::Held)? {
                    return Ok(Some((block, u64::MAX >> (SLOTS - slots))));
                }
            }
            Ok(None)
        };
        let taken = take_all();
        let Ok(Some((block, present))) = taken else {
            // SAFETY: nothing refers to them yet.
            blocks.into_iter().flatten().for_each(|block| unsafe { self.free_block(block) });
            taken?;
            return Err(Shortage::hole(fixed_bytes + format.block_bytes(1)));
        };
        self.totals.packed_bytes += fixed_bytes + format.block_bytes(0);
        self.totals.fixed_bytes += fixed_bytes + Pool::FIXED_BYTES;

        let [index, record, directory, page] =
            blocks.map(|block| block.map(|block| self.region.payload(block)));
        // SAFETY: each block has the size that its part asked for, and keeps TAGGED by going to that part.
        unsafe {
            let old_index = index.and_then(|memory| self.types.grow_index(memory));
            let old_directory = directory.and_then(|memory| self.table.grow_directory(memory));
            old_index.into_iter().chain(old_directory).for_each(|memory| self.free_bookkeeping(memory));
            if let Some(memory) = record {
                self.types.add(info, memory);
            }
            if let Some(memory) = page {
                self.table.add_page(memory);
            }
            let (id, pool) = (self.table.next_row(), Pool::new(self.base, block, format, present));
            self.table.open_row(kind, pool, &mut self.types.ledger(kind).shelves[format.shelf(info)]);
            self.append_row(kind, id);
            self.region.set_tag(block, Role::Pool(id).tag());
            Ok((kind, id))
        }
    }

    /// Gives an empty row back for any type.
    #[inline(never)]
    pub(super) fn close_row(&mut self, id: RowId) {
        let row = self.row(id);
        let (order, pool) = (self.order(row), *row.pool());
        let kind = row.kind().filter(|_| row.live() == 0).expect("the row is in use, and empty");
        self.close_arrays();
        self.note_closing(id, order.later);
        self.unlist_row(kind, order);
        self.totals.packed_bytes -= pool.format().block_bytes(0);
        self.totals.fixed_bytes -= Pool::FIXED_BYTES;
        let (row, shelf) = self.row_and_shelf(id);
        let page = row.close(shelf);
        // SAFETY: TAGGED: only the row referred to its pool, and only the directory to the page.
        unsafe {
            self.free_block(pool.block());
            page.into_iter().for_each(|memory| self.free_bookkeeping(memory));
        }
    }

    /// Sets the word of a slot.
    ///
    /// # Safety
    /// That keeps LIVE.
    #[inline]
    pub(super) unsafe fn set_word(&mut self, slot: SlotId, word: Word) {
        self.pool_mut(slot.row()).set_word(slot, word);
    }
}

/// The size of a row's pool without its dead slots.
#[inline(always)]
pub(super) fn packed_bytes(row: &Row) -> usize {
    row.pool().format().block_bytes(ones(row.live()))
}

/// `slots`, and the lowest `more` of the others.
fn with_more(slots: u64, more: usize) -> u64 {
    if ones(slots) + more >= SLOTS { u64::MAX } else { (0..more).fold(slots, |slots, _| slots | (slots + 1)) }
}
