//! Recounts what the store caches, and checks that its parts agree.

use super::types::Types;
use super::{Entry, Flags, Housing, Pool, Role, SizeClass, Store};
use crate::error::{Error, check, recount};
use crate::reference::Place;
use crate::region::Block;

/// What a walk of the blocks finds in the pools of one class.
#[derive(Clone, Copy, Default)]
struct ClassTally {
    pools: usize,
    live: usize,
    listed: usize,
    has_open_pool: bool,
}

#[derive(Default)]
struct Tally {
    pages: usize,
    block_objects: usize,
    object_block_bytes: usize,
    /// The entries whose storage was found.
    placed: usize,
}

impl Store {
    pub(crate) fn verify(&self) -> Result<(), Error> {
        self.region.verify()?;
        self.table.verify()?;
        let (mut tally, mut classes) = (Tally::default(), [ClassTally::default(); SizeClass::COUNT]);
        let mut found_cursor = self.cursor.is_none();
        for block in self.region.blocks() {
            // SAFETY: the walk gives current blocks.
            let (Some(role), size) = (unsafe { self.role(block) }, unsafe { self.region.size(block) }) else {
                continue;
            };
            found_cursor |= self.cursor == Some(block);
            if let Role::Pool(class) = role {
                check("a pool has a pool's size", size == self.geometry.pool_bytes)?;
                // SAFETY: its tag says so.
                tally.placed +=
                    self.verify_pool(unsafe { self.pool(block, class) }, &mut classes[class.index()])?;
            } else {
                self.verify_block(block, role, size, &mut tally)?;
            }
        }
        check("the cycle's cursor is a used block", found_cursor)?;
        for (class, counted) in SizeClass::all().zip(classes) {
            recount("pools of a class", self.pools.count(class), counted.pools)?;
            recount("objects of a class", self.free_lists.live(class), counted.live)?;
            recount(
                "listed pairs",
                self.free_lists.verify(&self.table, class, counted.listed)?,
                counted.listed,
            )?;
            check("the open pool is a pool", self.pools.open(class).is_some() == counted.has_open_pool)?;
        }
        recount("objects in blocks", self.block_objects, tally.block_objects)?;
        recount("bytes of objects' blocks", self.object_block_bytes, tally.object_block_bytes)?;
        self.verify_entries(&tally)
    }

    fn verify_block(&self, block: Block, role: Role, size: usize, tally: &mut Tally) -> Result<(), Error> {
        match role {
            Role::Object(index) => {
                check("a block's entry is in the table", self.table.index(index.get()).is_some())?;
                let entry = self.table.entry(index);
                check(
                    "a block's entry leads to it",
                    entry.holds_object() && self.own_block(entry) == Some(block),
                )?;
                tally.block_objects += 1;
                tally.object_block_bytes += size;
                tally.placed += 1;
                Ok(())
            }
            Role::TablePage(row) => {
                tally.pages += 1;
                let is_its_page =
                    row < self.table.row_count() && self.table.page(row) == Some(Place::at(block.offset()));
                check("a page's row leads to it", is_its_page)
            }
            _ => check(
                "the types are in their block",
                block == self.types.block && size == Types::block_bytes(self.types.capacity()),
            ),
        }
    }

    /// Returns how many of the pool's slots are held.
    fn verify_pool(&self, pool: Pool, tally: &mut ClassTally) -> Result<usize, Error> {
        check("a pool uses no more slots than it has", pool.used() <= pool.capacity)?;
        let ends = [pool.slot(0), pool.slot(pool.capacity - 1)];
        check(
            "the cards lead to a pool",
            ends.map(|slot| self.pools.block_of(slot)) == [Some(pool.block); 2],
        )?;
        tally.pools += 1;
        tally.has_open_pool |= self.pools.open(pool.class) == Some(pool.block);
        let mut held = 0;
        for number in 0..pool.used() {
            check("a slot's owner is in the table", self.table.index(pool.owner(number).get()).is_some())?;
            let entry = self.table.entry(pool.owner(number));
            if entry.place != pool.slot(number) {
                continue;
            }
            held += 1;
            if entry.has(Flags::LIVE) {
                check("an object knows its class", entry.housing() == Housing::Slot(pool.class))?;
                tally.live += 1;
            } else if self.free_lists.is_listed(entry) {
                tally.listed += 1;
            } else {
                check(
                    "the cycle has yet to visit an orphan",
                    self.cursor.is_some_and(|cursor| cursor <= pool.block),
                )?;
            }
        }
        Ok(held)
    }

    fn verify_entries(&self, tally: &Tally) -> Result<(), Error> {
        let (mut pages, mut placed, mut live_bytes, mut open_counts, mut leased) = (0, 0, 0, 0, 0);
        for row in 0..self.table.row_count() {
            let entries = self.table.entries(row);
            pages += usize::from(self.table.page(row).is_some());
            placed += entries.iter().filter(|entry| entry.place != Place::NONE).count();
            for entry in entries.iter().filter(|entry| entry.holds_object()) {
                live_bytes += self.verify_object(entry)?;
            }
            let has_count =
                |entry: &&Entry| entry.has(Flags::LIVE) && entry.has(Flags::COUNTED | Flags::LEASED);
            recount(
                "open counts of a row",
                self.open_counts_in(row),
                entries.iter().filter(has_count).count(),
            )?;
            open_counts += self.open_counts_in(row);
            leased += entries.iter().filter(has_count).filter(|entry| entry.has(Flags::LEASED)).count();
        }
        recount("table pages", pages, tally.pages)?;
        recount("entries with storage", placed, tally.placed)?;
        recount("open counts", self.counts.open, open_counts)?;
        recount("leased entries", self.counts.leased, leased)?;
        recount("live bytes", self.live_bytes, live_bytes)
    }

    /// Returns the object's size.
    fn verify_object(&self, entry: &Entry) -> Result<usize, Error> {
        check("an object's type is known", (1..self.types.len()).contains(&entry.kind().0.into()))?;
        let (align, bytes) = (self.request_for(entry, 0).align, self.object_bytes(entry));
        check("an object is aligned", self.address(entry.place).addr().get().is_multiple_of(align))?;
        check("an object fits its storage", bytes <= self.room(entry))?;
        Ok(bytes)
    }
}
