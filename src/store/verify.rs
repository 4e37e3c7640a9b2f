//! Checks that the store's parts agree with each other and with its figures.

use super::Store;
use super::blocks::Role;
use super::rows::packed_bytes;
use super::usage::Totals;
use crate::error::{Error, check, recount};
use crate::hint::ones;
use crate::pools::{Pool, Shape, State};
use crate::reference::{RowId, slots_in};
use crate::region::{Block, HEADER};
use crate::table::Row;
use crate::types::Kind;

/// What the walk of the blocks finds, to be set against the walk of the rows.
#[derive(Default)]
struct Recount {
    totals: Totals,
    pages: usize,
    types: usize,
    pools: usize,
    bodies: usize,
    remains: usize,
}

impl Store {
    /// Each record is checked against a block before anything is read through it.
    pub(crate) fn verify(&self) -> Result<(), Error> {
        self.region.verify()?;
        self.types.verify()?;
        let mut found = Recount::default();
        let mut lanes = self.lanes.iter().flatten().count();
        // Bodies come last, since they are read through pools.
        for is_body_pass in [false, true] {
            for block in self.region.blocks() {
                // SAFETY: the walk gives current blocks.
                let (bytes, role) = unsafe { (self.region.size(block), self.role(block)) };
                if let Some(role) = role.filter(|role| matches!(role, Role::Body(_)) == is_body_pass) {
                    lanes -= self.lanes.iter().filter(|&&lane| lane == Some(block)).count();
                    self.verify_block(block, bytes, role, &mut found)?;
                }
            }
            let used_rows =
                self.rows().filter(|&id| self.table.row(id).is_some_and(|row| row.kind().is_some()));
            recount("pools", used_rows.count(), found.pools)?;
        }
        check("each lane names a used block", lanes == 0)?;
        check("nothing is held between requests", self.held_body.is_none() && self.held_rack.is_none())?;
        recount("table pages", self.table.verify()?, found.pages)?;
        recount("types", self.types.len(), found.types)?;
        self.verify_rows(&mut found)?;
        self.verify_parked()?;
        self.verify_remains(&mut found)?;
        self.verify_groups()?;
        self.verify_open_arrays()?;

        let (cached, counted) = (self.totals, found.totals);
        recount("live objects", cached.objects, counted.objects)?;
        recount("lodgers", cached.lodgers, counted.lodgers)?;
        recount("live bytes", cached.live_bytes, counted.live_bytes)?;
        recount("packed bytes", cached.packed_bytes, counted.packed_bytes)?;
        recount("bytes of guests", cached.guest_bytes, counted.guest_bytes)?;
        recount("bytes of bookkeeping", cached.fixed_bytes, counted.fixed_bytes)
    }

    fn verify_block(&self, block: Block, bytes: usize, role: Role, found: &mut Recount) -> Result<(), Error> {
        let is_known = |kind: Kind| usize::from(kind.number()) <= self.types.len();
        let memory = match role {
            Role::Directory => Some(self.table.directory()),
            Role::TypeIndex => Some(self.types.memory_of(None)),
            Role::Caps => Some(self.groups.memory()),
            Role::Page(page) => self.table.page(page).inspect(|_| found.pages += 1),
            Role::Type(kind) => {
                is_known(kind).then(|| self.types.memory_of(Some(kind))).inspect(|_| found.types += 1)
            }
            Role::Pool(id) => {
                let row = self
                    .table
                    .row(id)
                    .filter(|row| row.kind().is_some_and(is_known) && row.pool().is_in(block, bytes));
                let row =
                    row.ok_or(Error::Corrupt { rule: "a pool and its row name each other", figures: None })?;
                found.pools += 1;
                found.totals.packed_bytes += packed_bytes(row);
                found.totals.fixed_bytes += Pool::FIXED_BYTES;
                return self.pool(row).verify(row.live());
            }
            Role::Body(slot) => {
                let cell = self.table.row(slot.row()).and_then(|row| self.pool(row).cell(slot.in_row()));
                check(
                    "a body and its slot name each other",
                    cell.is_some_and(|it| it.word().body() == Some(block)),
                )?;
                let site = self.site(slot).expect("the slot names a body");
                let end = site
                    .items
                    .first
                    .addr()
                    .get()
                    .saturating_add(site.items.len.saturating_mul(site.info.item_bytes));
                check(
                    "an object lies in its body",
                    end <= self.region.payload(block).addr().get() + bytes - HEADER,
                )?;
                found.bodies += 1;
                site.away.into_iter().for_each(|away| found.add_body(bytes, away.body.shape()));
                return Ok(());
            }
            Role::Remains => {
                found.remains += 1;
                return Ok(());
            }
            Role::Held => None,
        };
        found.totals.packed_bytes += bytes;
        found.totals.fixed_bytes += bytes;
        check("a block of bookkeeping is in use", memory == Some(self.region.payload(block)))
    }

    fn verify_rows(&self, found: &mut Recount) -> Result<(), Error> {
        let (mut rows, mut racks, mut bodies) = (0, 0, 0);
        for kind in self.types.kinds() {
            let (info, roster) = (self.types.get(kind).info(), self.types.get(kind).roster());
            let (mut id, mut previous, mut serial) = (roster.first, RowId::NONE, 0);
            let (mut objects, mut open) = (0, 0);
            while let Some(row) = self.table.row(id) {
                check("a type's rows are its own", row.kind() == Some(kind))?;
                let order = self.order(row);
                check("a type's rows are in order", (serial..roster.rows_opened).contains(&order.serial))?;
                check("a type's rows link both ways", order.earlier == previous)?;
                bodies += slots_in(row.live())
                    .filter(|&slot| self.pool(row).cell(slot).is_some_and(|it| it.word().body().is_some()))
                    .count();
                check("each body has a block", bodies <= found.bodies)?;
                objects += self.verify_slots(id, row, found)?;
                open += usize::from(self.table.takes_objects(row) && !row.is_parked(id));
                racks += usize::from(row.pool().has_rack());
                (rows, previous, id, serial) = (rows + 1, id, order.later, order.serial + 1);
            }
            check("a type knows its last row", roster.last == previous && id == RowId::NONE)?;
            let nearby = self.table.row(roster.beside_last_closed);
            check("a type remembers one of its own rows", nearby.is_none_or(|row| row.kind() == Some(kind)))?;
            recount("a type's objects", roster.objects, objects)?;
            let mut shelved = 0;
            for (number, &shelf) in self.types.shelves(kind).iter().enumerate() {
                let belongs =
                    |row: &Row| row.kind() == Some(kind) && row.pool().format().shelf(info) == number;
                shelved += self.table.verify_shelf(shelf, belongs)?;
            }
            recount("a type's open rows", shelved, open)?;
        }
        recount("rows", rows, found.pools)?;
        recount("bodies", bodies, found.bodies)?;
        let serves = |rack, id| self.table.row(id).is_some_and(|row| self.pool(row).rack() == Some(rack));
        recount("racks", racks, self.counts.verify(serves)?)
    }

    /// Returns how many objects of the row's type its slots hold or stand for.
    fn verify_slots(&self, id: RowId, row: &Row, found: &mut Recount) -> Result<usize, Error> {
        let (pool, mut others) = (self.pool(row), 0);
        let counted = self.lifetimes(row).counted;
        check("only live slots are counted", counted & !row.live() == 0)?;
        for slot in slots_in(row.live()).map(|slot| id.slot(slot)) {
            let cell = pool.cell(slot.in_row()).expect("a live slot is present");
            let Some(object) = self.at(slot) else {
                let is_hollow = cell.word().state() == State::Hollow && counted & slot.bit() != 0;
                let lodger = self
                    .lodger_of(slot)
                    .and_then(|handle| self.at(handle.slot()).filter(|it| it.handle() == handle));
                let lodging = lodger.and_then(|lodger| lodger.site.away?.body.lodging());
                check(
                    "a slot without an object is hollow or a proxy",
                    is_hollow || lodging.is_some_and(|it| it.proxy == slot),
                )?;
                others += usize::from(is_hollow);
                continue;
            };
            check("an object's generation has been given out", self.table.has_issued(object.handle()))?;
            check("an object is within its capacity", object.len() <= object.capacity())?;
            check("a large row's objects have bodies", object.has_body() || !pool.format().is_large())?;
            if let Some(lodging) = object.site.away.and_then(|away| away.body.lodging()) {
                check("a lodger has a proxy", self.lodger_of(lodging.proxy) == Some(object.handle()))?;
                found.totals.lodgers += 1;
                others += 1;
            }
            found.totals.add_objects(1, object.bytes());
        }
        Ok(ones(row.live()) - others)
    }

    fn verify_remains(&self, found: &mut Recount) -> Result<(), Error> {
        let mut remains = 0;
        for departing in self.remains() {
            // SAFETY: TAGGED.
            found.add_body(unsafe { self.region.size(departing.block) }, departing.shape);
            found.totals.add_objects(1, self.describe_remains(&departing).1);
            remains += 1;
        }
        recount("bodies without a slot", remains, found.remains)
    }
}

impl Recount {
    fn add_body(&mut self, bytes: usize, shape: Shape) {
        *if shape.is_guest() { &mut self.totals.guest_bytes } else { &mut self.totals.packed_bytes } += bytes;
    }
}
