//! Turns a store back to a snapshot. All that can fail or panic comes before the first change, or after the last.

use alloc::vec::Vec;

use super::contents::{BodyCopy, Contents};
use super::install::Change;
use super::journal::Scratch;
use super::owners::for_each_owner;
use super::{Image, position};
use crate::error::Error;
use crate::reference::{AnyStrong, SlotId, slots_in};
use crate::store::Store;

impl Store {
    /// Returns whether any row had to change.
    pub(crate) fn restore(&mut self, image: &Image) -> Result<bool, Error> {
        if !image.is_whole {
            return Err(Error::EmptySnapshot);
        }
        if image.origin != self.journal.origin {
            return Err(Error::ForeignSnapshot);
        }
        self.close_parked_rows();
        self.finish_departures()?;
        let mut scratch = core::mem::take(&mut self.journal.scratch);
        let outcome = self.restore_with(image, &mut scratch);
        for mut change in scratch.changes.drain(..) {
            for mut contents in [change.incoming.take(), change.outgoing.take()].into_iter().flatten() {
                contents.clear();
                scratch.spare.push(contents);
            }
        }
        self.journal.scratch = scratch;
        outcome
    }

    /// Leaves the objects that were replaced in the changes, for the caller to drop.
    fn restore_with(
        &mut self,
        image: &Image,
        Scratch { changes, spare }: &mut Scratch,
    ) -> Result<bool, Error> {
        self.spread_written_types();
        self.list_changes(image, changes);
        let closing = self.counts_to_close(image, changes);
        self.prepare_room(image, changes, &closing)?;
        for change in changes.iter_mut() {
            change.incoming = clone_row(image, change, spare);
        }
        let mut holds = self.take_owners(changes, &closing)?;
        holds.retain(|owner| {
            !(self.is_counting(owner) && closing.binary_search(&owner.handle().slot()).is_ok())
        });
        let closing = self.hold_targets(changes, closing, &mut holds);
        let freed = self.replaced_slots(changes);

        // SAFETY: the image is whole and of this store, the room is there, and no lease is out. Each count that
        // the image lacks is closed first, and `install` opens the others again.
        unsafe {
            self.close_released_counts();
            // A last owner that another thread has just dropped takes a moment to reach the queue.
            while closing.iter().any(|&slot| self.count_of(slot).is_some()) {
                core::hint::spin_loop();
                self.close_released_counts();
            }
            self.install(image, changes, spare, &mut holds);
        }
        self.journal.retain(|id| image.row(id).is_some());
        for change in changes.iter() {
            if let Some(row) = image.row(change.id) {
                self.journal.record(change.id, image.table.row(change.id), &row.contents);
            }
        }
        changes.iter().for_each(|change| self.bind_owners(change.id, !change.kept_bodies));
        let released = self.hold_released(&image.released);
        drop(holds);
        self.queue_released(released);

        freed.into_iter().for_each(|slot| self.report_freed(slot));
        for slot in self.replaced_slots(changes) {
            self.report_allocated(slot, self.at(slot).map_or(0, |found| found.bytes()));
        }
        Ok(!changes.is_empty())
    }

    /// Drops the objects that have left their slots, and closes every loan.
    pub(super) fn finish_departures(&mut self) -> Result<(), Error> {
        loop {
            self.refuse_leases()?;
            if self.dying.is_some() {
                self.drop_some_remains(usize::MAX);
            } else if self.close_a_loan().is_none() {
                // A lease that another thread is ending takes a moment to reach the queue.
                match self.counts.loan_after(None) {
                    Some(_) => core::hint::spin_loop(),
                    None => return Ok(()),
                }
            }
        }
    }

    /// The objects that the changes replace, or have replaced, if anyone observes the store.
    fn replaced_slots(&self, changes: &[Change]) -> Vec<SlotId> {
        let changes = if self.is_observed() { changes } else { &[] };
        let slots =
            changes.iter().flat_map(|change| slots_in(!change.kept_bodies).map(|slot| change.id.slot(slot)));
        slots.filter(|&slot| self.at(slot).is_some()).collect()
    }

    /// The slots, in order, whose counts are open now and are not those of the same objects in the image. If none
    /// of a row's others has an owner they close too, so that its rack does not lie in the way.
    fn counts_to_close(&self, image: &Image, changes: &[Change]) -> Vec<SlotId> {
        let mut closing = Vec::new();
        for id in self.rows().filter(|_| self.counts.any_open()) {
            let counted = self.lifetimes_of(id).map_or(0, |row| row.counted);
            let mut lost = counted & !image.counted(id);
            if counted != lost && changes.binary_search_by_key(&id, |change| change.id).is_ok() {
                let contents = &image.rows[id.number() as usize].contents;
                for slot in slots_in(counted & !lost).map(|slot| id.slot(slot)) {
                    // The owners of a hollow slot get their object back.
                    let then = contents.object(slot).map(|(handle, info)| (handle, info.id));
                    if self.at(slot).is_some_and(|now| Some((now.handle(), now.info().id)) != then) {
                        lost |= slot.bit();
                    }
                }
            }
            let is_owned = |slot| self.count_of(id.slot(slot)).is_some_and(|count| count.owners() > 0);
            let lost = if slots_in(counted & !lost).any(is_owned) { lost } else { counted };
            closing.extend(slots_in(lost).map(|slot| id.slot(slot)));
        }
        closing
    }

    /// Takes the owners out of the objects that are to be replaced. If a `closing` count has any other owner,
    /// it puts them back.
    fn take_owners(&mut self, changes: &[Change], closing: &[SlotId]) -> Result<Vec<AnyStrong>, Error> {
        let (mut taken, mut tally) = (Vec::new(), alloc::vec![0; closing.len()]);
        for change in changes {
            self.visit_owners(change.id, !change.kept_bodies, |store, owner| {
                if let Some(at) =
                    closing.binary_search(&owner.handle().slot()).ok().filter(|_| store.is_counting(owner))
                {
                    tally[at] += 1;
                }
                taken.push(owner.take());
            });
        }
        let has_others =
            |&(&slot, seen): &(&SlotId, usize)| self.count_of(slot).is_some_and(|it| it.owners() > seen);
        let Some((&slot, _)) = closing.iter().zip(tally).find(has_others) else { return Ok(taken) };
        let mut taken = taken.into_iter();
        for change in changes {
            self.visit_owners(change.id, !change.kept_bodies, |_, owner| {
                taken.next().into_iter().for_each(|original| *owner = original);
            });
        }
        let kind = self.at(slot).map(|found| found.kind()).or(self.row(slot.row()).kind());
        Err(Error::StillOwned { type_name: (self.types.get(kind.expect("the row is in use")).info().name)() })
    }

    /// Holds each count that the incoming objects will be bound to, so that no other thread can release it in
    /// between. Returns the counts that have no owner left: those that were `closing`, and any more.
    fn hold_targets(
        &self,
        changes: &mut [Change],
        mut closing: Vec<SlotId>,
        holds: &mut Vec<AnyStrong>,
    ) -> Vec<SlotId> {
        let incoming =
            changes.iter().filter(|_| self.counts.any_open()).filter_map(|change| change.incoming.as_ref());
        for (info, items) in incoming.flat_map(Contents::droppable) {
            let hold = |owner: &mut AnyStrong| match self.new_owner(owner.handle()) {
                Some(hold) => holds.push(hold),
                None if self.count_of(owner.handle().slot()).is_some() => closing.push(owner.handle().slot()),
                None => {}
            };
            // SAFETY: OWNED, and the changes are borrowed mutably.
            unsafe { for_each_owner(info, items, hold) };
        }
        closing
    }
}

/// Clones of the objects that a change brings, unless their bytes will do.
fn clone_row(image: &Image, change: &Change, spare: &mut Vec<Contents>) -> Option<Contents> {
    let id = change.id;
    let (state, from) = (image.table.row(id), &image.row(id)?.contents);
    let own = image.copiers[position(state.kind?)].clone;
    let clone_of =
        |body: &BodyCopy| body.state.lodging.map_or(own, |it| image.copiers[position(it.kind)].clone);
    if own.is_none() && from.bodies.iter().all(|body| clone_of(body).is_none()) {
        return None;
    }
    let mut contents = spare.pop().unwrap_or(Contents::NONE);
    // SAFETY: FAITHFUL, and the copiers are those that the objects came by.
    unsafe {
        contents.copy_pool(from.info(), from.pool.view(), state.live);
        for (slot, items) in slots_in(state.live).filter_map(|slot| Some((slot, from.home(slot)?))) {
            contents.fill(slot, items, own);
        }
        for body in from.bodies.iter().filter(|body| !change.keeps(body)) {
            let mut copy = BodyCopy::new(body.state);
            copy.fill(body.items(), clone_of(body));
            contents.bodies.push(copy);
        }
    }
    Some(contents)
}
