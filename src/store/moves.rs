//! Moves blocks. Compaction decides which and where, through lanes that always name a current block.

use core::ops::Range;
use core::ptr::NonNull;

use super::Store;
use super::blocks::Role;
use super::rows::packed_bytes;
use crate::hint::{ones, prefetch};
use crate::memory::poison;
use crate::pools::{View, Word};
use crate::region::{Block, HEADER};

/// A position among the used blocks. When its block is freed or moves, it goes on to the next.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// That of the running cycle.
    Cycle,
    /// Where the search for room goes on.
    Rover,
    /// For a look ahead within one call.
    Scout,
    /// The block that a request wants to enlarge.
    Growing,
}

impl Lane {
    pub(super) const COUNT: usize = 4;
}

/// What a block holds, as far as moving it goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// It cannot move: its object is leased, or is being dropped.
    Pinned,
    /// An object that could go back to its slot.
    Guest,
    /// An object that has to have a body.
    Body,
    /// A pool, or bookkeeping.
    Shared,
}

/// The block at a lane. Each way to leave it takes the lane to the next.
pub(crate) struct Stop<'store> {
    store: &'store mut Store,
    lane: Lane,
    block: Block,
    gap: Option<Block>,
    bytes: usize,
    packed_bytes: usize,
    cargo: Cargo,
    objects: usize,
    object_bytes: usize,
}

impl Store {
    /// The offset of a lane's block, or `None` if it is past the last.
    #[inline]
    pub(crate) fn position(&self, lane: Lane) -> Option<usize> {
        self.lanes[lane as usize].map(Block::offset)
    }

    /// The offset that a new last block would have.
    #[inline]
    pub(crate) fn top(&self) -> usize {
        self.region.top().offset()
    }

    /// Takes a lane to the first used block.
    pub(crate) fn rewind(&mut self, lane: Lane) {
        // SAFETY: the first block is current, or is the top.
        self.lanes[lane as usize] = unsafe { self.region.used_from(self.region.first()) };
    }

    /// Takes a lane to where another is.
    pub(crate) fn follow(&mut self, lane: Lane, leader: Lane) {
        self.lanes[lane as usize] = self.lanes[leader as usize];
    }

    /// Takes a lane to a block below `offset`, and as near to that as is known without a search.
    pub(crate) fn approach(&mut self, lane: Lane, offset: usize) {
        // SAFETY: the region names current holes.
        let after_holes = self.region.large_holes().map(|hole| unsafe { self.region.after(hole) });
        match after_holes
            .chain(self.lanes.into_iter().flatten())
            .filter(|block| block.offset() <= offset)
            .max()
        {
            Some(block) => self.lanes[lane as usize] = Some(block),
            None => self.rewind(lane),
        }
    }

    /// The block at a lane. If it has a lease that has ended, that is cleared up first.
    #[inline]
    pub(crate) fn stop(&mut self, lane: Lane) -> Option<Stop<'_>> {
        loop {
            let block = self.lanes[lane as usize]?;
            // SAFETY: TAGGED.
            let (role, bytes, gap) =
                unsafe { (self.role(block), self.region.size(block), self.region.hole_before(block)) };
            prefetch(self.base.as_ptr().wrapping_add(block.offset() + bytes - HEADER));
            let (cargo, packed_bytes, objects, object_bytes) = match role.expect("a lane names a used block")
            {
                Role::Pool(id) => {
                    let row = self.row(id);
                    let objects = ones(row.live()) - row.pool().strays();
                    (Cargo::Shared, packed_bytes(row), objects, objects * row.pool().format().slot_bytes())
                }
                Role::Body(slot) => {
                    let found = self.at_mut(slot).expect("a body's slot is live");
                    let (site, is_lent) = (found.site, found.is_lent());
                    let cargo = match site.away.is_some_and(|away| away.body.shape().is_guest()) {
                        _ if is_lent => Cargo::Pinned,
                        _ if site.loan.is_some() => {
                            let _ = found.settle();
                            continue;
                        }
                        true => Cargo::Guest,
                        false => Cargo::Body,
                    };
                    (cargo, bytes, 1, site.bytes())
                }
                Role::Remains => (Cargo::Pinned, bytes, 1, 0),
                Role::Directory
                | Role::TypeIndex
                | Role::Caps
                | Role::Page(_)
                | Role::Type(_)
                | Role::Held => (Cargo::Shared, bytes, 0, 0),
            };
            return Some(Stop {
                store: self,
                lane,
                block,
                gap,
                bytes,
                packed_bytes,
                cargo,
                objects,
                object_bytes,
            });
        }
    }

    /// Slides the blocks from a lane up to the next hole or the top up by `bytes`. Returns false, and does
    /// nothing, if that has too little room, one of them is pinned, or a hole lies before the first.
    pub(crate) fn open_gap(&mut self, lane: Lane, bytes: usize) -> bool {
        let Some(first) = self.lanes[lane as usize] else { return bytes <= self.room_above_top() };
        let is_pinned = |store: &Self, role| match role {
            Role::Body(slot) => store.site(slot).is_some_and(|site| site.loan.is_some()),
            role => role == Role::Remains,
        };
        // SAFETY: the walks go from one current block to the next. Each block is told of its move after those
        // that lead to it, so every record that is read on the way is current.
        unsafe {
            let mut end = first;
            while let Some(role) = (end < self.region.top()).then(|| self.role(end)).flatten() {
                if is_pinned(self, role) {
                    return false;
                }
                end = self.region.after(end);
            }
            let has_room = match end == self.region.top() {
                true => self.prepare_top(bytes) == Ok(true),
                false => self.region.size(end) >= bytes,
            };
            if !has_room
                || bytes == 0
                || !bytes.is_multiple_of(crate::region::GRANULE)
                || self.region.hole_before(first).is_some()
            {
                return false;
            }
            self.close_arrays();
            self.region.slide_up(first, end, bytes);
            let shifted = |block: Block| Block::at(block.offset() + bytes);
            for lane in self.lanes.iter_mut().flatten().filter(|lane| (first..end).contains(*lane)) {
                *lane = shifted(*lane);
            }
            let depth = |role| match role {
                Role::Directory | Role::TypeIndex => 0,
                Role::Page(_) | Role::Type(_) => 1,
                Role::Pool(_) => 2,
                _ => 3,
            };
            for turn in 0..4 {
                let mut block = shifted(first);
                while block < shifted(end) {
                    if let Some(role) = self.role(block).filter(|&role| depth(role) == turn) {
                        self.arrive(block, role, self.region.payload(block).sub(bytes));
                    }
                    block = self.region.after(block);
                }
            }
        }
        true
    }

    /// Overwrites every free byte that has been in use with [`poison::POISON`].
    pub(crate) fn poison_free_space(&mut self) {
        let touched = self.region.high_water().min(self.region.end() + self.region.untouched_bytes());
        // SAFETY: the inside of a hole and the committed bytes above the top hold nothing.
        unsafe {
            let holes = self.region.blocks().filter(|&block| self.role(block).is_none());
            for free in
                holes.map(|hole| self.inside_of(hole)).chain(core::iter::once(self.region.end()..touched))
            {
                if !free.is_empty() {
                    poison::fill(self.base.add(free.start), free.len());
                }
            }
        }
    }

    /// # Safety
    /// `block` is used.
    #[inline]
    pub(super) unsafe fn step_lanes_past(&mut self, block: Block) {
        if self.lanes.contains(&Some(block)) {
            // SAFETY: the caller's promise.
            let next = unsafe { self.region.used_from(self.region.after(block)) };
            self.lanes.iter_mut().filter(|lane| **lane == Some(block)).for_each(|lane| *lane = next);
        }
    }

    /// Moves a block to a hole, or with `None` above the top, and leaves out a pool's dead slots.
    ///
    /// # Safety
    /// `block` is used and not pinned. The hole lies right before it, or that place has room for it.
    #[inline]
    pub(super) unsafe fn relocate(&mut self, block: Block, hole: Option<Block>) -> Block {
        self.close_arrays();
        // SAFETY: the caller's promise. The copy covers all that the block holds, and whatever refers to it
        // learns its new place at once.
        unsafe {
            let (role, from) = (self.role(block).expect("the block is used"), self.region.payload(block));
            let mut bytes = self.region.size(block);
            let (mut kept, mut packing) = (bytes - HEADER, None);
            match role {
                Role::Pool(id) => {
                    self.unpoison(block);
                    let row = self.table.row_mut(id).expect("a pool's row is in use");
                    (bytes, kept) = (packed_bytes(&row), packed_bytes(&row) - HEADER);
                    if row.live() != row.pool().present() {
                        packing = Some((row.live(), NonNull::from(row.into_pool())));
                    }
                }
                Role::Body(slot) => {
                    let site = self.site(slot).expect("a body's slot is live");
                    kept = site.items.first.offset_from_unsigned(from) + site.bytes();
                }
                Role::Held => kept = 0,
                _ => {}
            }
            let (base, to) = (self.base, hole.unwrap_or(self.region.top()));
            let copy = |payload: NonNull<u8>| match packing {
                Some((live, mut pool)) => View::new(pool.as_mut(), base).rebuild(to, live, live, None),
                None => from.copy_to(payload, kept),
            };
            self.step_lanes_past(block);
            if hole.is_some() && hole == self.region.hole_before(block) {
                self.region.slide_down(block, to, bytes, copy);
            } else {
                match hole {
                    Some(hole) => self.region.carve(hole, bytes, role.tag()),
                    None => self.region.extend(bytes, role.tag()).expect("there is room above the top"),
                };
                copy(self.region.payload(to));
                self.region.free(block);
            }
            if packing.is_none() {
                self.arrive(to, role, from);
            }
            to
        }
    }

    /// Tells whatever refers to a block that it has been copied here from `old_payload`.
    ///
    /// # Safety
    /// It has.
    #[inline]
    unsafe fn arrive(&mut self, block: Block, role: Role, old_payload: NonNull<u8>) {
        let payload = self.region.payload(block);
        // SAFETY: the caller's promise, and TAGGED.
        unsafe {
            match role {
                Role::Directory => self.table.directory_moved(payload),
                Role::TypeIndex => self.types.index_moved(payload),
                Role::Caps => self.groups.moved(payload),
                Role::Page(page) => self.table.page_moved(page, payload),
                Role::Type(kind) => self.types.record_moved(kind, payload),
                Role::Pool(id) => {
                    self.table.row_mut(id).expect("a pool's row is in use").pool_mut().moved_to(block)
                }
                Role::Body(slot) => {
                    self.set_word(slot, Word::away(block));
                    let site = self.site(slot).expect("a body's slot is live");
                    site.away
                        .into_iter()
                        .for_each(|away| away.body.realign(old_payload, site.info.item_bytes));
                }
                Role::Held => self.held_body = Some(block),
                Role::Remains => unreachable!("remains do not move"),
            }
        }
    }
}

impl Stop<'_> {
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.block.offset()
    }

    /// The block's size now, and once it has moved or been packed.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(crate) fn packed_bytes(&self) -> usize {
        self.packed_bytes
    }

    /// The size of the hole right before the block, or zero.
    #[inline]
    pub(crate) fn gap_bytes(&self) -> usize {
        self.gap.map_or(0, |gap| self.block.offset() - gap.offset())
    }

    #[inline]
    pub(crate) fn cargo(&self) -> Cargo {
        self.cargo
    }

    /// The objects that move with the block, and their bytes.
    #[inline]
    pub(crate) fn objects(&self) -> (usize, usize) {
        (self.objects, self.object_bytes)
    }

    /// Leaves the block as it is.
    #[inline]
    pub(crate) fn pass(self) {
        // SAFETY: the block is current.
        self.store.lanes[self.lane as usize] =
            unsafe { self.store.region.used_from(self.store.region.after(self.block)) };
    }

    /// Moves the block down into the hole before it, if there is one, and packs it. A pinned one stays.
    #[inline]
    pub(crate) fn slide(self) {
        // SAFETY: the block is current, and moves only if it is not pinned.
        unsafe {
            match (self.gap, self.store.role(self.block)) {
                _ if self.cargo == Cargo::Pinned => self.pass(),
                (Some(gap), _) => _ = self.store.relocate(self.block, Some(gap)),
                (None, Some(Role::Pool(id))) if self.packed_bytes < self.bytes || self.has_dead_slots(id) => {
                    self.store.pack(id);
                    self.pass();
                }
                (None, _) => self.pass(),
            }
        }
    }

    /// Moves the block into the best of a few holes whose offset is `accepted`, or gives the stop back.
    pub(crate) fn move_to_hole(self, is_accepted: impl Fn(usize) -> bool) -> Result<(), Self> {
        let hole = self
            .store
            .region
            .some_holes_for(self.packed_bytes)
            .find(|&hole| self.is_apart(hole) && is_accepted(hole.offset()));
        self.move_to(hole)
    }

    /// Moves the block into the lowest of the `candidates` largest holes whose offset is accepted.
    pub(crate) fn move_to_large_hole(
        self,
        candidates: usize,
        is_accepted: impl Fn(usize) -> bool,
    ) -> Result<(), Self> {
        let region = &self.store.region;
        // SAFETY: the region names current holes.
        let fitting =
            region.large_holes().take_while(|&hole| unsafe { region.size(hole) } >= self.packed_bytes);
        let hole =
            fitting.take(candidates).filter(|&hole| self.is_apart(hole) && is_accepted(hole.offset())).min();
        self.move_to(hole)
    }

    pub(crate) fn move_above_top(self) -> Result<(), Self> {
        if self.cargo == Cargo::Pinned || self.store.prepare_top(self.packed_bytes) != Ok(true) {
            return Err(self);
        }
        // SAFETY: the block is current and not pinned, and there is room.
        unsafe { self.store.relocate(self.block, None) };
        Ok(())
    }

    /// Frees the block if it is a guest's, and otherwise leaves it.
    pub(crate) fn send_home(self) {
        // SAFETY: the block is current.
        match unsafe { self.store.role(self.block) } {
            Some(Role::Body(slot)) if self.cargo == Cargo::Guest => {
                _ = self.store.at_mut(slot).map(|guest| guest.go_home())
            }
            _ => self.pass(),
        }
    }

    /// The offsets of the hole before the block whose contents do not matter.
    pub(crate) fn inside_of_gap(&self) -> Range<usize> {
        // SAFETY: the hole is current.
        self.gap.map_or(0..0, |gap| unsafe { self.store.inside_of(gap) })
    }

    /// Gives the system the whole pages of that hole that lie in `range`.
    pub(crate) fn discard(&mut self, range: Range<usize>) {
        let inside = self.inside_of_gap();
        self.store.arena.discard(range.start.max(inside.start)..range.end.min(inside.end));
    }

    fn move_to(self, hole: Option<Block>) -> Result<(), Self> {
        if hole.is_none() || self.cargo == Cargo::Pinned {
            return Err(self);
        }
        // SAFETY: the block is current and not pinned, and the hole has room for it.
        unsafe { self.store.relocate(self.block, hole) };
        Ok(())
    }

    /// Whether a hole does not touch the block.
    fn is_apart(&self, hole: Block) -> bool {
        Some(hole) != self.gap && hole.offset() != self.block.offset() + self.bytes
    }

    fn has_dead_slots(&self, id: crate::reference::RowId) -> bool {
        self.store.row(id).live() != self.store.row(id).pool().present()
    }
}
