//! Puts a new object behind an existing handle.
//!
//! An object of another type than its row's is a *lodger*. It lives in a body, and a *proxy* slot stands for
//! it among the rows of its own type, so that iteration and counts need to know nothing of it.

use super::found::Site;
use super::groups::charge;
use super::{Request, Room, Store};
use crate::error::{AllocError, Error};
use crate::memory::poison;
use crate::pools::{Format, Lodging, Plan, Reason, Word};
use crate::reference::AnyHandle;
use crate::reflect::Object;
use crate::region::Block;
use crate::types::TypeInfo;

/// Where the new object goes, if not into the slot.
type NewBody = Option<(Block, Plan, Option<Lodging>)>;

/// Frees the body of the old object after its `Drop`, even if that panics.
struct Replaced<'store>(&'store mut Store, Site);

impl Drop for Replaced<'_> {
    fn drop(&mut self) {
        if let Some(away) = self.1.away {
            // SAFETY: the slot no longer refers to the body.
            unsafe { self.0.free_body(away.block, away.body.shape()) };
        }
    }
}

impl Store {
    /// Drops the old object after the new one is in its place.
    pub(crate) fn replace<U: Object>(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
        value: U,
        room: &mut dyn Room,
    ) -> Result<(), AllocError<U>> {
        let info = TypeInfo::of::<U>();
        let (old, body) = match self.prepare_replacement(handle, expected, info, room) {
            Ok(prepared) => prepared,
            Err(error) => return Err(AllocError::new(error, value)),
        };
        self.note_write(handle.slot());
        if old.info.id == info.id {
            // SAFETY: LIVE puts a `U` there.
            drop(unsafe { old.items.typed::<U>().replace(value) });
            return Ok(());
        }
        // SAFETY: the new object goes to a body of its own, or to a slot that the old one, a lodger, is not in.
        // So the old one is whole until it is dropped, when nothing refers to it any more.
        unsafe {
            self.switch_to(old, info, body).cast().write(value);
            // The old object may have held no references.
            self.note_write(handle.slot());
            let replaced = Replaced(self, old);
            replaced.0.report_resized(handle.slot(), info.item_bytes);
            old.info.drop(old.items);
        }
        Ok(())
    }

    fn prepare_replacement(
        &mut self,
        handle: AnyHandle,
        expected: Option<&TypeInfo>,
        info: &'static TypeInfo,
        room: &mut dyn Room,
    ) -> Result<(Site, NewBody), Error> {
        let is_same_type = self.reach_uncounted(handle, expected)?.info().id == info.id;
        let bytes = Request { info, len: 1, align: info.align, is_counted: false }.bytes()?;
        room.admit(self, bytes)?;
        let row = self.row(handle.slot().row());
        let (is_native, is_large) = (self.types.is(row.kind(), info.id), row.pool().format().is_large());
        let mut body = None;
        if !is_same_type && (is_large || !is_native) {
            let plan = Plan::new(
                info,
                bytes,
                info.align,
                is_large,
                if is_native { Reason::Size } else { Reason::Type },
            );
            body = Some(self.with_room(bytes, room, |store| {
                let site = store.find(handle, None)?.site;
                let more =
                    charge(site.cell.slot_bytes(), plan.block_bytes()).saturating_sub(store.charge_of(&site));
                store.check_cap(store.group_of(site.slot()), more)?;
                store.hold_body(plan)?;
                let proxy =
                    if is_native { None } else { Some(store.take_slot(info, Format::LARGE, None)?) };
                let lodging = proxy.map(|(kind, proxy)| Lodging { kind, proxy: proxy.slot() });
                Ok((store.held_body.take().expect("a body is held"), plan, lodging))
            })?);
        }
        // Making room reclaims only counted objects, so this one is still there.
        Ok((self.site(handle.slot()).expect("the slot is live"), body))
    }

    /// Makes the slot of `old` name a new object of another type, and returns where to write that.
    ///
    /// # Safety
    /// `body` is from [`Self::prepare_replacement`]. The caller writes the object, and drops the old one.
    unsafe fn switch_to(&mut self, old: Site, info: &TypeInfo, body: NewBody) -> core::ptr::NonNull<u8> {
        let kind = self.types.find(info.id).expect("the type has a row");
        self.types.ledger(old.kind).roster.objects -= 1;
        self.types.ledger(kind).roster.objects += 1;
        self.totals.live_bytes = self.totals.live_bytes - old.bytes() + info.item_bytes;
        let body_bytes = body.map_or(0, |(_, plan, _)| plan.block_bytes());
        self.recharge(old.slot(), self.charge_of(&old), charge(old.cell.slot_bytes(), body_bytes));
        // SAFETY: the caller's promise. A proxy's slot has room for a handle.
        unsafe {
            if let Some(Lodging { proxy, .. }) = old.away.and_then(|away| away.body.lodging()) {
                self.totals.lodgers -= 1;
                self.free_slots(proxy.row(), proxy.bit());
            }
            let Some((block, plan, lodging)) = body else {
                poison::occupy(old.cell.slot().as_ptr(), old.cell.slot_bytes());
                self.set_word(old.slot(), Word::DEAD);
                old.cell.set_home(old.handle.generation(), 1, info);
                return old.cell.slot();
            };
            if let Some(Lodging { proxy, .. }) = lodging {
                // A bookmark may take the proxy's row to have none.
                self.table.next_epoch();
                self.totals.lodgers += 1;
                self.set_word(proxy, Word::PROXY);
                let cell =
                    self.pool(self.row(proxy.row())).cell(proxy.in_row()).expect("a live slot is present");
                poison::occupy(cell.slot().as_ptr(), cell.slot_bytes());
                cell.slot().cast().write(old.handle);
            }
            self.house(old.handle, block, plan, 1, lodging);
            plan.first_in(self.region.payload(block))
        }
    }
}
