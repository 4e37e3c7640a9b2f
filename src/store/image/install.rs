//! Makes a store what an image describes. Once it has begun it cannot fail, and runs no code of the program's.
//!
//! It first takes out all that differs, and then adds what is missing. In between the lists are wrong, but
//! TAGGED holds, so the blocks can be slid together whenever one does not fit.

use alloc::vec::Vec;
use core::ptr::NonNull;

use super::contents::{BodyCopy, Contents};
use super::owners::stand_in;
use super::{Image, position};
use crate::counts::{Counts, RackId};
use crate::error::Error;
use crate::hint::ones;
use crate::pools::Pool;
use crate::reference::{AnyStrong, RowId, SlotId, slots_in};
use crate::region::{Block, block_bytes};
use crate::store::blocks::Role;
use crate::store::rows::packed_bytes;
use crate::store::{Cargo, Lane, Store};
use crate::table::Table;
use crate::types::Types;

/// The blocks whose size follows the number of pages, of types and of caps.
const LISTS: [Role; 3] = [Role::Directory, Role::TypeIndex, Role::Caps];

/// A row whose contents differ from the image's.
pub(super) struct Change {
    pub(super) id: RowId,
    /// The slots whose bodies are the same in both, and stay.
    pub(super) kept_bodies: u64,
    /// The objects that move in. Without them, the image's are copied as bytes.
    pub(super) incoming: Option<Contents>,
    /// Those of the objects that have moved out which need a drop.
    pub(super) outgoing: Option<Contents>,
    /// Whether the pool can take the image's slots as it is.
    keeps_pool: bool,
    /// The row's rack, while it has no pool.
    rack: Option<RackId>,
}

impl Change {
    pub(super) fn keeps(&self, body: &BodyCopy) -> bool {
        self.kept_bodies & body.state.handle.slot().bit() != 0
    }

    /// `None` if the row is free in the image.
    fn source<'a>(&'a self, image: &'a Image) -> Option<&'a Contents> {
        image.row(self.id).map(|row| self.incoming.as_ref().unwrap_or(&row.contents))
    }
}

impl Store {
    /// Lists the rows that differ, in their order.
    pub(super) fn list_changes(&self, image: &Image, changes: &mut Vec<Change>) {
        let common_types = self.types.in_common_with(&image.types);
        for id in (0..self.table.end().max(image.table.end())).map(RowId::numbered) {
            let (state, now) = (image.table.row(id), self.table.row(id).filter(|row| row.kind().is_some()));
            let (mut keeps_pool, mut kept_bodies) = (false, 0);
            match (now, image.row(id)) {
                (None, None) => continue,
                (Some(row), Some(then))
                    if row.kind() == state.kind
                        && state.kind.is_some_and(|it| position(it) < common_types) =>
                {
                    if then.contents.stamp.matches(self.journal.of_row(id, row)) && state.matches(row) {
                        continue;
                    }
                    keeps_pool = row.pool().format().without_notes() == then.contents.pool.view().format()
                        && state.live & !row.pool().present() == 0;
                    let kept = then.contents.bodies.iter().filter(|body| keeps_pool && self.still_has(body));
                    kept_bodies = kept.map(|body| body.state.handle.slot().bit()).sum();
                }
                _ => {}
            }
            changes.push(Change { id, kept_bodies, incoming: None, outgoing: None, keeps_pool, rack: None });
        }
    }

    /// Checks that the image fits, and has the system commit the memory that it needs. The counts of the
    /// `closing` slots, which are in order, will be gone by then.
    pub(super) fn prepare_room(
        &mut self,
        image: &Image,
        changes: &[Change],
        closing: &[SlotId],
    ) -> Result<(), Error> {
        let (mut needed, mut racks) = (bookkeeping_bytes(image), 0);
        for (id, row) in image.used_rows() {
            needed = needed.saturating_add(packed_bytes_of(&row.contents, image.table.row(id).live));
            racks += usize::from(row.counted != 0);
        }
        let (mut late, mut taken) = (0_usize, bookkeeping_bytes(image));
        for (change, contents) in changes.iter().filter_map(|change| Some((change, change.source(image)?))) {
            let packed = packed_bytes_of(contents, image.table.row(change.id).live);
            late = late.saturating_add(if change.keeps_pool { 0 } else { packed });
            taken = taken.saturating_add(packed_bytes_of(contents, contents.pool.view().present()));
        }
        // A list that grows has two blocks for a moment, before the new pools take their room.
        let outgrown = LISTS
            .map(|role| self.list_bytes(role, image))
            .map(|[has, needs]| if needs > has { has } else { 0 });
        needed = needed.saturating_add(outgrown.iter().sum::<usize>().saturating_sub(late));

        let may_stay = |&id: &RowId| {
            let counted = self.lifetimes_of(id).map_or(0, |row| row.counted);
            slots_in(counted).any(|slot| closing.binary_search(&id.slot(slot)).is_err())
        };
        let pinned = self
            .rows()
            .filter(|_| racks > 0)
            .filter(may_stay)
            .filter_map(|id| self.pool(self.row(id)).rack());
        let counts = Counts::bytes_for(racks, pinned);
        let (requested, available) = (needed.saturating_add(counts), self.arena.len() - self.blocks_start());
        if requested > available || needed > self.region_ceiling_below(counts) - self.blocks_start() {
            return Err(Error::Full { requested, available, budget: self.budget });
        }
        let end = self.arena.len();
        self.arena.commit_back(end - counts)?;
        self.arena.commit_front(self.region.end().saturating_add(taken).min(end))?;
        self.update_region_limit();
        Ok(())
    }

    /// Each count that it opens has one owner, which it adds to `holds`. Owners in the new objects stay unbound.
    ///
    /// # Safety
    /// The image is whole, and is of a store with this id and default lifetime. The changes are current, and
    /// [`Self::prepare_room`] has passed them. Each has incoming objects unless the image's are `Copy`. There
    /// is no loan, no parked row and nothing dying, and no count is open that the image lacks.
    pub(super) unsafe fn install(
        &mut self,
        image: &Image,
        changes: &mut [Change],
        spare: &mut Vec<Contents>,
        holds: &mut Vec<AnyStrong>,
    ) {
        /// Only a fault of the heap's own can panic here, and nothing could use or drop the store after it.
        struct AbortOnPanic;

        impl Drop for AbortOnPanic {
            fn drop(&mut self) {
                panic!("a heap was left half restored");
            }
        }

        let guard = AbortOnPanic;
        self.close_arrays();
        // SAFETY: the caller's promise, FAITHFUL, and this order.
        unsafe {
            for at in 0..changes.len() {
                if let Some(next) = changes.get(at + 1).and_then(|change| change.source(image)) {
                    next.pool.view().prefetch_all();
                }
                self.clear_row(&mut changes[at], image, spare);
            }
            self.fit_bookkeeping(image);
            for change in changes.iter_mut() {
                self.add_row(change, image);
                change.incoming.iter_mut().for_each(Contents::disown);
            }
            for (id, row) in image.used_rows() {
                let mut pool = self.pool_mut(id);
                pool.header_mut().order = row.order;
                pool.set_flipped(row.flipped);
                if row.counted != 0 {
                    self.open_counts(id, row.counted, holds);
                }
            }
            self.table.copy_lists(&image.table);
            self.types.copy_ledgers(&image.types);
        }
        self.copy_groups(&image.groups);
        (self.totals.objects, self.totals.live_bytes) = (image.totals.objects, image.totals.live_bytes);
        self.totals.lodgers = image.totals.lodgers;
        core::mem::forget(guard);
    }

    /// Whether the store has a body that is just as this copy says.
    fn still_has(&self, copy: &BodyCopy) -> bool {
        let now = || self.body_state(&self.alive(copy.state.handle, Some(copy.state.info))?.site);
        copy.stamp.matches(self.journal.of_body(copy.state.handle))
            && now().is_some_and(|now| {
                (now.len, now.plan, now.lodging) == (copy.state.len, copy.state.plan, copy.state.lodging)
            })
    }

    /// Moves a row's objects out. If it keeps its pool, that gets the image's slots; otherwise the row is freed.
    ///
    /// # Safety
    /// As for [`Self::install`].
    unsafe fn clear_row(&mut self, change: &mut Change, image: &Image, spare: &mut Vec<Contents>) {
        let id = change.id;
        let Some(kind) = self.table.row(id).and_then(|row| row.kind()) else { return };
        let (info, live) = (self.types.get(kind).info(), self.row(id).live());
        let strays = if self.row(id).pool().has_strays() { live } else { 0 };
        slots_in(strays).for_each(|slot| _ = self.at_mut(id.slot(slot)).map(|found| found.end_visit()));
        let mut new_outgoing = || spare.pop().unwrap_or(Contents::NONE);
        let mut kept = Vec::new();
        // SAFETY: LIVE. Each object that needs a drop moves to the outgoing contents before its place is reused.
        unsafe {
            if info.needs_drop() {
                let outgoing = change.outgoing.insert(new_outgoing());
                outgoing.copy_pool(info, self.pool(self.row(id)), live);
                outgoing.adopt(live);
            }
            for slot in slots_in(strays).map(|slot| id.slot(slot)) {
                let Some(site) = self.site(slot) else { continue };
                let Some((away, state)) = site.away.zip(self.body_state(&site)) else { continue };
                if change.kept_bodies & slot.bit() != 0 {
                    kept.push((away.block, state));
                    continue;
                }
                if site.info.needs_drop() {
                    let mut copy = BodyCopy::new(state);
                    copy.fill(site.items, None);
                    change.outgoing.get_or_insert_with(&mut new_outgoing).bodies.push(copy);
                }
                self.free_body(away.block, away.body.shape());
            }

            let pool = *self.row(id).pool();
            self.totals.packed_bytes -= packed_bytes(self.row(id));
            self.totals.fixed_bytes -= Pool::FIXED_BYTES;
            if change.keeps_pool {
                self.fill_pool(change, image, pool);
                for (block, state) in kept {
                    self.house(state.handle, block, state.plan, state.len, state.lodging);
                }
            } else {
                change.rack = self.pool(self.row(id)).rack();
                self.table.set_row(id, None);
                self.free_block(pool.block());
            }
        }
    }

    /// Gives a row `pool`, with the image's slots in it.
    ///
    /// # Safety
    /// As for [`Self::install`]. The pool is the row's, has the image's format, and stores its live slots.
    unsafe fn fill_pool(&mut self, change: &Change, image: &Image, pool: Pool) {
        let (id, state) = (change.id, image.table.row(change.id));
        let (kind, source) = state.kind.zip(change.source(image)).expect("the row is in use in the image");
        // SAFETY: the caller's promise, and FAITHFUL.
        unsafe {
            self.table.set_row(id, Some((kind, pool, state.live)));
            self.pool_mut(id).copy_from(source.pool.view(), state.live);
        }
        self.pool_mut(id).poison_dead_slots(state.live);
        self.totals.packed_bytes += packed_bytes(self.row(id));
        self.totals.fixed_bytes += Pool::FIXED_BYTES;
    }

    /// Gives a row the pool and the bodies that it lacks.
    ///
    /// # Safety
    /// As for [`Self::install`]. The row has been cleared, and the bookkeeping is the image's.
    unsafe fn add_row(&mut self, change: &Change, image: &Image) {
        let Some(source) = change.source(image) else { return };
        let (id, format) = (change.id, source.pool.view().format());
        // SAFETY: each block has the size that is asked for, and keeps TAGGED before the next is taken.
        unsafe {
            if !change.keeps_pool {
                // With its dead slots too, the pool need not be widened by the next allocation.
                let (mut present, role) = (source.pool.view().present(), Role::Pool(id));
                let block =
                    self.take_block(format.block_bytes(ones(present)), role).ok().flatten().unwrap_or_else(
                        || {
                            present = image.table.row(id).live;
                            self.take_promised(format.block_bytes(ones(present)), role)
                        },
                    );
                let pool = Pool::new(self.base, block, format, present);
                self.fill_pool(change, image, pool);
                self.pool_mut(id).set_rack(change.rack);
            }
            for body in source.bodies.iter().filter(|body| !change.keeps(body)) {
                let state = body.state;
                let block = self.take_promised(state.plan.block_bytes(), Role::Held);
                self.totals.packed_bytes += state.plan.block_bytes();
                let first = state.plan.first_in(self.region.payload(block));
                first.copy_from_nonoverlapping(body.items().first, state.len * state.info.item_bytes);
                self.house(state.handle, block, state.plan, state.len, state.lodging);
            }
        }
    }

    /// Gives the store the image's pages, types and caps.
    ///
    /// # Safety
    /// As for [`Self::install`]. Every row that differs has been cleared.
    unsafe fn fit_bookkeeping(&mut self, image: &Image) {
        // SAFETY: no row that is left is in a page or of a type that goes. Each block has the size that its part
        // needs, and keeps TAGGED before the next is taken.
        unsafe {
            for page in (0..self.table.page_count()).filter(|&page| !image.table.has_page(page)) {
                self.table.take_page(page).into_iter().for_each(|memory| self.free_bookkeeping(memory));
            }
            for _ in self.types.in_common_with(&image.types)..self.types.len() {
                let memory = self.types.remove_last();
                self.free_bookkeeping(memory);
            }
            let (shrinking, growing) = (false, true);
            for turn in [shrinking, growing] {
                for role in LISTS {
                    let [has, needs] = self.list_bytes(role, image);
                    if (needs > has) == turn {
                        self.fit_list(role, image);
                    }
                }
            }
            for page in image.table.pages() {
                if self.table.page(page).is_none() {
                    let memory = self.take_bookkeeping(block_bytes(Table::PAGE_BYTES), Role::Page(page));
                    self.table.put_page(page, memory);
                }
            }
            for state in &image.types.0[self.types.len()..] {
                let role =
                    Role::Type(self.types.next_kind().expect("an image has no more types than a store"));
                let memory = self.take_bookkeeping(block_bytes(Types::record_bytes(state.info)), role);
                self.types.add(state.info, memory);
            }
        }
    }

    /// Gives one of the [`LISTS`] the size that it has in the image.
    ///
    /// # Safety
    /// As for [`Self::fit_bookkeeping`]. The pages and types that the image lacks are gone.
    unsafe fn fit_list(&mut self, role: Role, image: &Image) {
        let [has, needs] = self.list_bytes(role, image);
        let larger = (needs > has).then(|| self.take_bookkeeping(needs, role));
        // SAFETY: the caller's promise. The list has left the part of its old block that is freed.
        unsafe {
            let old = match role {
                Role::Directory => self.table.directory(),
                Role::TypeIndex => self.types.memory_of(None),
                _ => self.groups.memory(),
            };
            match role {
                Role::Directory => self.table.refit_directory(larger.unwrap_or(old), &image.table),
                Role::TypeIndex => self.types.refit_index(larger.unwrap_or(old), &image.types),
                _ => self.groups.refit_caps(larger.unwrap_or(old), &image.groups),
            }
            if has > 0 && (needs > has || needs == 0) {
                self.free_bookkeeping(old);
            } else if needs < has {
                self.region.resize(self.region.block_at(old), needs);
                self.totals.packed_bytes -= has - needs;
                self.totals.fixed_bytes -= has - needs;
            }
        }
    }

    /// The size of the block of one of the [`LISTS`], now and in the image.
    fn list_bytes(&self, role: Role, image: &Image) -> [usize; 2] {
        let payloads = match role {
            Role::Directory => [self.table.directory_bytes(), image.table.directory_bytes()],
            Role::TypeIndex => [self.types.index_bytes(), image.types.index_bytes()],
            _ => [self.groups.caps_bytes(), image.groups.caps_bytes()],
        };
        payloads.map(list_block_bytes)
    }

    /// Opens those of a row's `counted` slots that are not open.
    fn open_counts(&mut self, id: RowId, counted: u64, holds: &mut Vec<AnyStrong>) {
        if !self.row(id).pool().has_rack() && self.hold_rack().is_err() {
            self.gather_free_bytes();
            assert!(self.hold_rack().is_ok(), "the room has been checked");
        }
        for slot in slots_in(counted & !self.lifetimes(self.row(id)).counted).map(|slot| id.slot(slot)) {
            // SAFETY: a count opens at one owner.
            holds.push(unsafe { AnyStrong::new(stand_in(slot), self.open_count(slot)) });
        }
    }

    fn take_bookkeeping(&mut self, bytes: usize, role: Role) -> NonNull<u8> {
        self.totals.packed_bytes += bytes;
        self.totals.fixed_bytes += bytes;
        let block = self.take_promised(bytes, role);
        self.region.payload(block)
    }

    /// A block that [`Self::prepare_room`] has counted.
    fn take_promised(&mut self, bytes: usize, role: Role) -> Block {
        self.take_block(bytes, role).ok().flatten().unwrap_or_else(|| {
            self.gather_free_bytes();
            self.take_block(bytes, role).ok().flatten().expect("the room has been checked")
        })
    }

    /// Brings the guests home, and slides all the blocks together.
    #[cold]
    fn gather_free_bytes(&mut self) {
        self.rewind(Lane::Scout);
        while let Some(stop) = self.stop(Lane::Scout) {
            if stop.cargo() == Cargo::Guest { stop.send_home() } else { stop.slide() }
        }
    }
}

/// An empty list has no block.
fn list_block_bytes(payload: usize) -> usize {
    if payload == 0 { 0 } else { block_bytes(payload) }
}

/// The size of all the blocks that an image needs, but for pools and bodies.
fn bookkeeping_bytes(image: &Image) -> usize {
    let lists = [image.table.directory_bytes(), image.types.index_bytes(), image.groups.caps_bytes()];
    let records = image.types.0.iter().map(|state| block_bytes(Types::record_bytes(state.info)));
    lists.map(list_block_bytes).into_iter().chain(records).sum::<usize>()
        + image.table.pages().count() * block_bytes(Table::PAGE_BYTES)
}

/// The size of a row's bodies, and of its pool with these slots present.
#[inline]
fn packed_bytes_of(contents: &Contents, present: u64) -> usize {
    let bodies = contents.bodies.iter().map(|body| body.state.plan.block_bytes());
    bodies.fold(contents.pool.view().format().block_bytes(ones(present)), usize::saturating_add)
}
