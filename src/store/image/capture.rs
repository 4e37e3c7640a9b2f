//! Brings an image up to date with its store.

use super::contents::{BodyCopy, BodyState, Contents};
use super::journal::Stamp;
use super::{Copier, Image, RowImage, position};
use crate::error::Error;
use crate::pools::{Plan, Reason, Word};
use crate::reference::{RowId, slots_in};
use crate::store::Store;
use crate::store::found::Site;
use crate::table::RowState;
use crate::types::TypeInfo;

impl Store {
    /// Copies what differs. An error that is found before the first copy leaves the image as it was. After any
    /// other, or a panic, it is not whole.
    ///
    /// # Safety
    /// `copier_of` gives copiers that are right for the type.
    pub(crate) unsafe fn capture(
        &mut self,
        image: &mut Image,
        copier_of: impl Fn(&TypeInfo) -> Option<Copier>,
    ) -> Result<(), Error> {
        self.close_parked_rows();
        self.refuse_leases()?;
        let records = || self.types.kinds().map(|kind| self.types.get(kind));
        if let Some(record) = records().find(|it| it.roster().objects > 0 && copier_of(it.info()).is_none()) {
            return Err(Error::NotInSchema { type_name: (record.info().name)() });
        }
        image.is_whole = false;
        image.copiers.clear();
        image.copiers.extend(records().map(|record| copier_of(record.info()).unwrap_or(Copier::BYTES)));
        self.spread_written_types();
        let origin = Some(self.keep_journal());
        if image.origin != origin {
            image.rows.iter_mut().for_each(|row| row.contents.clear());
            image.origin = origin;
        }

        image.rows.resize_with(image.rows.len().max(self.rows().len()), || RowImage::NONE);
        let mut copies = (0..).map(RowId::numbered).zip(&mut image.rows).peekable();
        while let Some((id, copy)) = copies.next() {
            let Some(row) = self.table.row(id).filter(|row| row.kind().is_some()) else {
                copy.contents.clear();
                continue;
            };
            copy.order = self.order(row);
            (copy.flipped, copy.counted) = (self.pool(row).flipped(), self.lifetimes(row).counted);
            if !copy.contents.stamp.matches(self.journal.of_row(id, row)) {
                if let Some((_, next)) = copies.peek() {
                    next.contents.pool.view().prefetch_all();
                }
                // SAFETY: the caller's promise. A type without objects needs no copier.
                unsafe { self.capture_row(id, &mut copy.contents, &image.copiers) }
                    .inspect_err(|_| copy.contents.clear())?;
            }
        }
        self.table.capture(&mut image.table);
        self.types.capture(&mut image.types);
        self.groups.capture(&mut image.groups);
        self.counts.list_released(&mut image.released);
        image.totals = self.totals;
        for (_, _, bytes, _) in self.departing() {
            image.totals.remove_objects(1, bytes);
        }
        image.is_whole = true;
        Ok(())
    }

    /// A leased object can change at any time, and its body cannot move.
    pub(super) fn refuse_leases(&self) -> Result<(), Error> {
        if self.leases() == 0 {
            return Ok(());
        }
        let live = self.objects().filter(|found| found.is_lent()).map(|found| found.info());
        let freed = self.remains().filter(|it| it.is_lent).map(|it| self.describe_remains(&it).0);
        live.chain(freed).next().map_or(Ok(()), |info| Err(Error::StillLeased { type_name: (info.name)() }))
    }

    /// `None` for an object that is at home or is a guest.
    pub(super) fn body_state(&self, site: &Site) -> Option<BodyState> {
        let away = site.away.filter(|away| !away.body.shape().is_guest())?;
        let (lodging, is_large) =
            (away.body.lodging(), self.row(site.slot().row()).pool().format().is_large());
        // SAFETY: LIVE.
        let capacity_bytes = away.body.capacity_bytes(unsafe { self.region.size(away.block) });
        let reason = if lodging.is_some() { Reason::Type } else { Reason::Size };
        let plan = Plan::new(site.info, capacity_bytes, away.body.shape().align(), is_large, reason);
        Some(BodyState { handle: site.handle, info: site.info, len: site.items.len, plan, lodging })
    }

    /// # Safety
    /// There is a right copier for each type that has objects, and none of them is leased.
    unsafe fn capture_row(
        &mut self,
        id: RowId,
        contents: &mut Contents,
        copiers: &[Copier],
    ) -> Result<(), Error> {
        let (live, kind) = (self.row(id).live(), self.row(id).kind().expect("the row is in use"));
        let (record, copier) = (self.types.get(kind), copiers[position(kind)]);
        let (pool, mut changes_unseen) = (self.pool(self.row(id)), copier.changes_unseen);
        // SAFETY: LIVE.
        unsafe { contents.copy_pool(record.info(), pool, live) };
        let has_body = |slot| self.site(slot).is_some_and(|site| self.body_state(&site).is_some());
        contents.bodies.retain(|body| has_body(body.state.handle.slot()));

        let needs_more = pool.has_strays() || copier.clone.is_some();
        for slot in slots_in(if needs_more { live } else { 0 }).map(|slot| id.slot(slot)) {
            let Some(site) = self.site(slot) else { continue };
            let copier = copiers[position(site.kind)];
            changes_unseen |= copier.changes_unseen;
            // SAFETY: LIVE, and the caller's promise. A guest fits its slot.
            unsafe {
                let Some(state) = self.body_state(&site) else {
                    if site.away.is_some() {
                        contents.make_home(site.handle, site.items.len);
                    }
                    self.unbind_owners(site.kind, contents.fill(slot.in_row(), site.items, copier.clone))?;
                    continue;
                };
                contents.pool.view_mut().set_word(slot, Word::HOLLOW);
                let at = contents.position(slot).unwrap_or_else(|at| {
                    contents.bodies.insert(at, BodyCopy::new(state));
                    at
                });
                let (body, stamp) = (&mut contents.bodies[at], self.journal.of_body(site.handle));
                if !body.stamp.matches(stamp) {
                    body.reset(state);
                    body.fill(site.items, copier.clone);
                    self.unbind_owners(site.kind, body.items())?;
                    body.stamp = if copier.changes_unseen { Stamp::NONE } else { self.journal.or_new(stamp) };
                }
            }
        }
        if !changes_unseen {
            let stamp = self.journal.of_row(id, self.row(id));
            contents.stamp = self.journal.or_new(stamp);
        }
        if cfg!(feature = "asan") {
            self.pool_mut(id).poison_dead_slots(live);
        }
        let state = RowState::of(self.row(id));
        self.journal.record(id, state, contents);
        Ok(())
    }
}
