//! The one range of addresses that a heap lives in, used from both ends.
//!
//! ```text
//! | committed | reserved only: costs no memory, and will read as zero | committed |
//!             ^ gap.start                                             ^ gap.end
//! ```
//!
//! A caller's buffer and a prefaulted arena have no gap.

use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use super::system::System;
use super::{SystemError, poison};

const ALIGN: usize = 16;
const HUGE_PAGE: usize = 2 << 20;
/// The back holds little, so it is committed in smaller pieces than the front.
const BACK_STEP: usize = 64 << 10;

/// When an arena's pages take up memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Residence {
    OnUse,
    Prefaulted,
    Locked,
}

/// When an arena asks for huge pages. They make a large heap much faster, but the system may stall for
/// milliseconds to find one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HugePages {
    Never,
    /// When it is prefaulted or fully compacted, for the bytes that are in use then.
    AtStalls,
    Always,
}

/// Keeps an arena mapped.
pub(crate) struct Backing {
    /// `None` for a caller's buffer.
    system: Option<System>,
    base: NonNull<u8>,
    len: usize,
}

impl Drop for Backing {
    fn drop(&mut self) {
        poison::occupy(self.base.as_ptr(), self.len);
    }
}

pub(crate) struct Arena {
    backing: Backing,
    gap: Range<usize>,
    gap_is_zero: bool,
    /// Pages go back to the system when they fall out of use.
    elastic: bool,
    huge_pages: HugePages,
    /// The part that has asked for huge pages. The rest has declined them.
    huge: Range<usize>,
}

impl Arena {
    /// `budget` is at most `isize::MAX`.
    pub(crate) fn reserve(budget: usize, residence: Residence) -> Result<Self, SystemError> {
        let mapped = budget.next_multiple_of(System::page_size());
        let system =
            System::reserve(mapped, if budget > HUGE_PAGE { HUGE_PAGE } else { System::page_size() })?;
        let elastic = System::COMMITS_ON_USE && residence == Residence::OnUse;
        if !elastic {
            system.commit(0..mapped)?;
        }
        let backing = Backing { base: system.base(), system: Some(system), len: budget - budget % ALIGN };
        Ok(Self::new(backing, if elastic { 0..mapped } else { 0..0 }))
    }

    /// `buffer` is longer than the alignment.
    pub(crate) fn in_buffer(buffer: &'static mut [MaybeUninit<u8>]) -> Self {
        let skipped = buffer.as_ptr().addr().wrapping_neg() % ALIGN;
        let len = (buffer.len() - skipped) / ALIGN * ALIGN;
        Self::new(Backing { system: None, base: NonNull::from(&mut buffer[skipped..]).cast(), len }, 0..0)
    }

    fn new(backing: Backing, gap: Range<usize>) -> Self {
        let (elastic, huge_pages) = (!gap.is_empty(), HugePages::Never);
        Self { backing, elastic, gap, gap_is_zero: true, huge_pages, huge: 0..0 }
    }

    pub(crate) fn base(&self) -> NonNull<u8> {
        self.backing.base
    }

    pub(crate) fn len(&self) -> usize {
        self.backing.len
    }

    pub(crate) fn into_backing(self) -> Backing {
        self.backing
    }

    /// The bytes that will read as zero when they are next committed.
    pub(crate) fn untouched(&self) -> Range<usize> {
        if self.gap_is_zero { self.gap.clone() } else { 0..0 }
    }

    /// How far the committed bytes reach from the front.
    pub(crate) fn committed_front(&self) -> usize {
        if self.gap.is_empty() { self.len() } else { self.gap.start }
    }

    /// How much of the front past `end` could be decommitted, beyond what committing rounds up to.
    pub(crate) fn surplus_past(&self, end: usize) -> usize {
        if self.elastic { self.committed_front().saturating_sub(end.next_multiple_of(HUGE_PAGE)) } else { 0 }
    }

    /// Asks for the huge pages that the settings allow, when no discarded hole is left. `stalled` is how
    /// many bytes at the front are in use, if the program expects a pause now, and otherwise zero.
    pub(crate) fn ask_for_huge_pages(&mut self, stalled: usize) {
        match self.huge_pages {
            HugePages::Never => {}
            _ if !self.elastic => self.set_huge(0..self.len()),
            // The ends keep small pages, so that a heap that is hardly used costs hardly any memory.
            HugePages::Always => self.set_huge(HUGE_PAGE..self.len() - 1),
            HugePages::AtStalls => self.set_huge(0..stalled.max(self.huge.end)),
        }
    }

    /// Sets a new arena's use of huge pages, and makes it resident if `residence` asks for that.
    pub(crate) fn settle(&mut self, residence: Residence, huge_pages: HugePages) -> Result<(), SystemError> {
        self.huge_pages = huge_pages;
        // Some systems give huge pages to whoever does not decline them.
        self.advise(0..self.len() / HUGE_PAGE * HUGE_PAGE, false);
        self.ask_for_huge_pages(0);
        if residence != Residence::OnUse {
            for offset in (0..self.len()).step_by(System::page_size()) {
                // SAFETY: such an arena has no gap, and holds nothing yet.
                unsafe { self.base().add(offset).write_volatile(0) };
            }
        }
        match &self.backing.system {
            Some(system) if residence == Residence::Locked => {
                system.lock(0..self.len().next_multiple_of(System::page_size()))
            }
            _ => Ok(()),
        }
    }

    /// Commits everything below `end`.
    pub(crate) fn commit_front(&mut self, end: usize) -> Result<(), SystemError> {
        let end = end.next_multiple_of(HUGE_PAGE).min(self.gap.end);
        if let Some(system) = self.backing.system.as_ref().filter(|_| end > self.gap.start) {
            system.commit(self.gap.start..end)?;
            self.gap.start = end;
        }
        Ok(())
    }

    /// Commits everything from `start` on.
    pub(crate) fn commit_back(&mut self, start: usize) -> Result<(), SystemError> {
        let start = (start - start % BACK_STEP.max(System::page_size())).max(self.gap.start);
        if let Some(system) = self.backing.system.as_ref().filter(|_| start < self.gap.end) {
            system.commit(start..self.gap.end)?;
            self.gap.end = start;
        }
        Ok(())
    }

    /// Widens the gap within `unused`, which covers it, by about `most` bytes. Returns how many.
    pub(crate) fn decommit_some(&mut self, unused: Range<usize>, most: usize) -> usize {
        let reaches_end = unused.end == self.len();
        let mut unused = whole_pages(unused);
        if reaches_end {
            unused.end = self.len().next_multiple_of(System::page_size());
        }
        let Some(system) = self.backing.system.as_ref().filter(|_| self.elastic && !unused.is_empty()) else {
            return 0;
        };
        if self.gap.is_empty() {
            self.gap = unused.end..unused.end;
        }
        let most = (1_usize << most.max(System::page_size()).ilog2()).min(1 << 30);
        let piece = if unused.start < self.gap.start {
            ((self.gap.start - 1) / most * most).max(unused.start)..self.gap.start
        } else {
            self.gap.end..(self.gap.end + most).min(unused.end)
        };
        if piece.is_empty() {
            return 0;
        }
        // A refusal may have taken effect in part, so the piece joins the gap either way.
        self.gap_is_zero &= system.decommit(piece.clone()).is_ok();
        self.gap = self.gap.start.min(piece.start)..self.gap.end.max(piece.end);
        if self.huge_pages == HugePages::AtStalls {
            self.set_huge(self.huge.start..self.huge.end.min(self.gap.start));
        }
        piece.len()
    }

    /// Gives back the whole pages of a committed range whose contents no longer matter.
    pub(crate) fn discard(&mut self, range: Range<usize>) {
        let range = whole_pages(range);
        if self.elastic && !range.is_empty() {
            // The system would refill the range to make a huge page.
            self.set_huge(0..0);
            self.backing.system.iter().for_each(|system| system.discard(range.clone()));
        }
    }

    /// As [`Self::discard`], for an arena whose heap is gone, and so also for a prefaulted one.
    pub(crate) fn abandon(&mut self, range: Range<usize>) {
        self.elastic = true;
        self.discard(range.start..range.end.min(self.committed_front()));
    }

    /// Every range that is wanted starts at the same offset, so only the difference of the ends needs new advice.
    fn set_huge(&mut self, wanted: Range<usize>) {
        let wanted = wanted.start..(wanted.end / HUGE_PAGE * HUGE_PAGE).max(wanted.start);
        let before = core::mem::replace(&mut self.huge, wanted.clone());
        self.advise(wanted.end.max(before.start)..before.end, false);
        self.advise(before.end.max(wanted.start)..wanted.end, true);
    }

    fn advise(&self, range: Range<usize>, wants_huge_pages: bool) {
        if let Some(system) = self.backing.system.as_ref().filter(|_| !range.is_empty()) {
            system.advise_huge_pages(range, wants_huge_pages);
        }
    }
}

fn whole_pages(range: Range<usize>) -> Range<usize> {
    let page = System::page_size();
    range.start.next_multiple_of(page)..range.end / page * page
}
