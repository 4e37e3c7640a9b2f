//! How a request sets memory aside, and asks for room when it lacks some.
//!
//! A request takes all that it needs before it takes a row, a slot or a generation. If it fails, it gives
//! that back, so it leaves no trace on the handles or on `available`.

use super::blocks::Role;
use super::{Lane, Store};
use crate::counts::Counts;
use crate::error::Error;
use crate::pools::Plan;
use crate::region::Block;

/// Whoever may refuse a request, or make room for it.
pub(crate) trait Room {
    /// Called once for each request for an object's bytes that leaves the fast path.
    fn admit(&mut self, store: &mut Store, requested: usize) -> Result<(), Error>;

    /// Does something about the plea, after which the request is tried again, or gives up on it.
    fn make(&mut self, store: &mut Store, plea: &mut Plea) -> Result<(), Error>;
}

/// Where a request needs its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Want {
    /// In one piece anywhere.
    Hole,
    /// Above the last block.
    Top,
    /// Anywhere, or else as the new size of the block at [`Lane::Growing`], which `has` so many.
    Growth { has: usize },
}

/// A request that has failed so far.
pub(crate) struct Plea {
    /// The bytes that the program asked for.
    pub(crate) requested: usize,
    pub(crate) want: Want,
    pub(crate) bytes: usize,
    /// The least by which the spare bytes must fall. Any more is capacity for later.
    pub(crate) least: usize,
    /// How often room has been made for it, and what came of that. These are the [`Room`]'s to use.
    pub(crate) rounds: u8,
    pub(crate) has_moved_blocks: bool,
    pub(crate) has_closed_all_holes: bool,
    pub(crate) is_hopeless: bool,
}

impl Plea {
    /// The bytes that the request adds to the heap, with its capacity for later.
    pub(crate) fn added_bytes(&self) -> usize {
        match self.want {
            Want::Growth { has } => self.bytes.saturating_sub(has),
            Want::Hole | Want::Top => self.bytes,
        }
    }
}

/// Why an attempt failed.
pub(super) enum Shortage {
    Lacks {
        want: Want,
        bytes: usize,
        least: usize,
    },
    /// A group is at its cap. Reclaiming may help, and nothing else does.
    Capped(Error),
    Refused(Error),
}

impl Shortage {
    pub(super) fn hole(bytes: usize) -> Self {
        Self::Lacks { want: Want::Hole, bytes, least: bytes }
    }
}

impl From<Error> for Shortage {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// Gives back what a request still holds, also if making room panics.
struct Holding<'store>(&'store mut Store);

impl Drop for Holding<'_> {
    #[inline]
    fn drop(&mut self) {
        let store = &mut *self.0;
        if let Some(block) = store.held_body.take() {
            // SAFETY: TAGGED: nothing else refers to it.
            unsafe {
                store.totals.packed_bytes -= store.region.size(block);
                store.free_block(block);
            }
        }
        if let Some(rack) = store.held_rack.take() {
            store.counts.give_back(rack);
            store.update_region_limit();
        }
    }
}

impl Store {
    /// Repeats `attempt` until it succeeds or `room` gives up. Making room can move and reclaim objects, so
    /// each attempt looks its own up anew.
    #[inline]
    pub(super) fn with_room<R>(
        &mut self,
        requested: usize,
        room: &mut dyn Room,
        mut attempt: impl FnMut(&mut Self) -> Result<R, Shortage>,
    ) -> Result<R, Error> {
        let (holding, mut earlier) = (Holding(self), None::<Plea>);
        loop {
            let (want, bytes, least) = match attempt(holding.0) {
                Ok(served) => return Ok(served),
                Err(Shortage::Capped(_)) if holding.0.has_objects_to_drop() => {
                    holding.0.reclaim();
                    continue;
                }
                Err(Shortage::Capped(error) | Shortage::Refused(error)) => return Err(error),
                Err(Shortage::Lacks { want, bytes, least }) => (want, bytes, least),
            };
            let (has_moved_blocks, has_closed_all_holes, is_hopeless) = (false, false, false);
            let plea = earlier.get_or_insert(Plea {
                requested,
                want,
                bytes,
                least,
                rounds: 0,
                has_moved_blocks,
                has_closed_all_holes,
                is_hopeless,
            });
            (plea.want, plea.bytes, plea.least) = (want, bytes, least);
            room.make(holding.0, plea)?;
        }
    }

    /// Sets the block of a planned body aside, unless an earlier attempt has.
    #[inline]
    pub(super) fn hold_body(&mut self, plan: Plan) -> Result<(), Shortage> {
        if self.held_body.is_none() {
            let bytes = plan.block_bytes();
            self.held_body = Some(self.take_block(bytes, Role::Held)?.ok_or(Shortage::hole(bytes))?);
            self.totals.packed_bytes += bytes;
        }
        Ok(())
    }

    /// Sets a rack aside, unless an earlier attempt has.
    pub(super) fn hold_rack(&mut self) -> Result<(), Shortage> {
        self.held_rack = self.held_rack.take().or_else(|| self.counts.take_vacant());
        if self.held_rack.is_none() {
            let bytes = Counts::RACK_BYTES;
            if bytes > self.room_above_top() {
                return Err(Shortage::Lacks { want: Want::Top, bytes, least: bytes });
            }
            let start = self.arena.len() - self.counts.bytes() - bytes;
            self.arena.commit_back(start).map_err(Error::from)?;
            // SAFETY: the bytes are committed and above the last block, and leave the region's limit below.
            self.held_rack = Some(unsafe { self.counts.grow() }.ok_or(Error::OutOfHandles)?);
            self.update_region_limit();
        }
        Ok(())
    }

    /// Finds `bytes` for what is in `block`, without moving anything else. Returns where that is now, and the
    /// block that has the bytes, which is the same one unless the caller is to copy and free the first.
    ///
    /// # Safety
    /// `block` is used and may move. What it holds needs no more than `bytes`.
    pub(super) unsafe fn enlarge(
        &mut self,
        block: Block,
        bytes: usize,
    ) -> Result<Option<(Block, Block)>, Error> {
        // SAFETY: the caller's promise, and the region leads from one current block to the next.
        unsafe {
            let (has, next) = (self.region.size(block), self.region.after(block));
            let room_after = match next == self.region.top() {
                true => self.room_above_top(),
                false => self.role(next).map_or_else(|| self.region.size(next), |_| 0),
            };
            let mut block = block;
            if bytes > has + room_after {
                let role = self.role(block).expect("the block is used");
                if let Some(other) = self.take_block(bytes, role)? {
                    return Ok(Some((block, other)));
                }
                match self.region.hole_before(block) {
                    Some(gap) if bytes <= self.region.size(gap) + has + room_after => {
                        block = self.relocate(block, Some(gap))
                    }
                    _ => return Ok(None),
                }
            }
            let more = bytes.saturating_sub(self.region.size(block));
            if self.region.after(block) == self.region.top() {
                self.prepare_top(more)?;
            }
            assert!(self.region.resize(block, bytes), "the room lies right after the block");
            self.totals.taken_bytes = self.totals.taken_bytes.wrapping_add(more);
            Ok(Some((block, block)))
        }
    }

    /// The shortage of a block that cannot be enlarged to `bytes`, and needs at least `least`.
    ///
    /// # Safety
    /// `block` is used.
    pub(super) unsafe fn lack_growth(&mut self, block: Block, bytes: usize, least: usize) -> Shortage {
        self.lanes[Lane::Growing as usize] = Some(block);
        // SAFETY: the caller's promise.
        let has = unsafe { self.region.size(block) };
        Shortage::Lacks { want: Want::Growth { has }, bytes, least: least.saturating_sub(has) }
    }
}
