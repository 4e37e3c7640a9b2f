//! The free entries that are paired with a slot, listed by size class.
//!
//! Allocation pops a list, and freeing never touches the object. A cycle of compaction abandons the lists at
//! once. Emptying a single pool instead takes its pairs out of the middle, for which the links back are
//! filled in on demand: keeping them up to date would slow every free.
//!
//! Following a list is a chain of cache misses. So each class deals its pairs round several *lanes*, by its
//! count of objects. That is still last in, first out, but each pair is known, and fetched, several turns early.
//!
//! LISTED: an entry is in a lane of its slot's class exactly when it is paired and carries the current epoch. An
//! *orphan*, which carries the other, exists only in a pool that the running cycle has yet to visit.
//! BACKED: after an entry that is linked back, every entry of its lane is.

use super::entry::{Entry, EntryIndex, Epoch, Flags, GroupBits, Stamp};
use super::size_class::SizeClass;
use super::table::Table;
use crate::error::{Error, check};
use crate::hint::cold;
use crate::reference::{AnyHandle, Place};

const LANES: usize = 8;
/// How many slots are paired at a time: enough to spread the cost, few enough to stay in the cache.
const PAIRING_BATCH: usize = 128;
const NO_HEADS: [[EntryIndex; LANES]; SizeClass::ROUNDED_COUNT] = [[EntryIndex::NONE; LANES]; _];

pub(super) struct FreeLists {
    heads: [[EntryIndex; LANES]; SizeClass::ROUNDED_COUNT],
    /// How many objects each class holds.
    live: [u32; SizeClass::ROUNDED_COUNT],
    epoch: Epoch,
}

impl FreeLists {
    pub(super) fn new() -> Self {
        Self { heads: NO_HEADS, live: [0; SizeClass::ROUNDED_COUNT], epoch: Epoch::default() }
    }

    /// Some listed pair of the class.
    #[inline]
    pub(super) fn head(&self, class: SizeClass) -> Option<EntryIndex> {
        self.heads[class.index()].into_iter().find(|&head| head != EntryIndex::NONE)
    }

    /// Makes sure that the lane whose turn it is has a pair, if any lane has.
    #[inline]
    pub(super) fn make_ready(&mut self, class: SizeClass) -> bool {
        let (turn, heads) = (self.live(class) % LANES, &mut self.heads[class.index()]);
        let mut lanes = (turn..turn + LANES).map(|lane| lane % LANES);
        lanes.find(|&lane| heads[lane] != EntryIndex::NONE).map(|lane| heads.swap(turn, lane)).is_some()
    }

    #[inline]
    pub(super) fn live(&self, class: SizeClass) -> usize {
        self.live[class.index()] as usize
    }

    #[inline]
    pub(super) fn total_live(&self) -> usize {
        self.live.iter().sum::<u32>() as usize
    }

    /// Makes the class's next pair live, unless the lane whose turn it is has none. Returns its handle and
    /// its slot.
    #[inline(always)]
    pub(super) fn revive_next(
        &mut self,
        table: &mut Table,
        class: SizeClass,
        (stamp, group, len): (Stamp, GroupBits, usize),
    ) -> Option<(AnyHandle, Place)> {
        let live = self.live[class.index()];
        let coming = self.heads[class.index()][(live as usize + LANES / 2) % LANES];
        let head = &mut self.heads[class.index()][live as usize % LANES];
        let index = *head;
        if index == EntryIndex::NONE {
            cold();
            return None;
        }
        // An entry is fetched a whole round ahead, and its slot half a round.
        table.prefetch(table.entry(index).next());
        table.prefetch_place(table.entry(coming).place);
        let (mut row, mut entry) = table.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        let (row, entry) = unsafe { (row.as_mut(), entry.as_mut()) };
        let claimed = (AnyHandle::new(index.0, entry.handle_generation()), entry.place);
        *head = entry.next();
        self.live[class.index()] = live + 1;
        entry.revive(stamp, group, len);
        table.count_birth(row);
        Some(claimed)
    }

    /// Ends the life of an entry whose object was in a slot of `class`, and lists the pair. It works from
    /// the entry's own handle, so that nothing here waits for the entry to arrive from memory.
    #[inline(always)]
    pub(super) fn recycle(&mut self, table: &mut Table, class: SizeClass, handle: AnyHandle) {
        let (index, live) = (EntryIndex(handle.index()), self.live[class.index()] - 1);
        let head = &mut self.heads[class.index()][live as usize % LANES];
        let (mut row, mut entry) = table.locate(index);
        // SAFETY: `locate` gives a row and an entry, which do not overlap.
        let (row, entry) = unsafe { (row.as_mut(), entry.as_mut()) };
        if table.end_life(row, entry, (handle.generation(), *head)) {
            entry.set_listed(self.epoch);
            *head = index;
        }
        self.live[class.index()] = live;
    }

    /// Counts an object out of its class when its entry stays live without it.
    pub(super) fn count_departure(&mut self, class: SizeClass) {
        self.live[class.index()] -= 1;
    }

    /// Lists a free entry that has a slot of `class` and is on no list.
    #[inline]
    pub(super) fn push(&mut self, table: &mut Table, class: SizeClass, index: EntryIndex) {
        let head = &mut self.heads[class.index()][index.0 as usize % LANES];
        let entry = table.entry_mut(index);
        entry.set_next(core::mem::replace(head, index));
        entry.set_listed(self.epoch);
    }

    /// Fills a class's empty lanes with up to `most` bare entries, paired with the slots that `next_slot`
    /// gives them. They are handed out in that order.
    #[inline]
    pub(super) fn fill(
        &mut self,
        table: &mut Table,
        class: SizeClass,
        most: usize,
        mut next_slot: impl FnMut(EntryIndex) -> Place,
    ) {
        debug_assert!(self.head(class).is_none());
        // With a margin, for the next of each lane's last entry.
        let (mut taken, mut count) = ([EntryIndex::NONE; PAIRING_BATCH + LANES], 0);
        table.take_bare_run(most.min(PAIRING_BATCH), |index, entry| {
            entry.place = next_slot(index);
            entry.set_listed(self.epoch);
            taken[count] = index;
            count += 1;
        });
        let mask = table.position_mask();
        let page = table.entries_mut(table.row_of(taken[0]));
        for (index, &next) in taken[..count].iter().zip(&taken[LANES..]) {
            page[(index.0 & mask) as usize].set_next(next);
        }
        let turn = self.live(class);
        self.heads[class.index()] = core::array::from_fn(|lane| taken[lane.wrapping_sub(turn) % LANES]);
    }

    #[inline]
    pub(super) fn is_listed(&self, paired: &Entry) -> bool {
        paired.is_listed(self.epoch)
    }

    /// Takes a listed entry out of its lane of `class`, and parts it from its slot. In the middle of a
    /// lane, that costs a step for each pair that was listed since the last time.
    pub(super) fn unpair(&mut self, table: &mut Table, class: SizeClass, index: EntryIndex) {
        let next = table.entry(index).next();
        if let Some(head) = self.heads[class.index()].iter_mut().find(|head| **head == index) {
            *head = next;
        } else {
            self.link_back(table, class);
            let previous = table.entry(index).previous();
            table.entry_mut(previous).set_next(next);
            table.entry_mut(next).set_previous(previous);
        }
        table.add_bare(index);
    }

    /// Goes down all the lanes in step, so that their cache misses overlap.
    fn link_back(&self, table: &mut Table, class: SizeClass) {
        let (mut lanes, mut any_left) = (self.heads[class.index()], true);
        while core::mem::take(&mut any_left) {
            for index in &mut lanes {
                if *index != EntryIndex::NONE && !table.entry(*index).is_linked_back() {
                    let next = table.entry(*index).next();
                    table.entry_mut(*index).set_linked_back();
                    table.entry_mut(next).set_previous(*index);
                    (*index, any_left) = (next, true);
                }
            }
        }
    }

    /// Makes every listed entry an orphan. There must be no orphan yet.
    pub(super) fn abandon(&mut self) {
        self.heads = NO_HEADS;
        self.epoch = self.epoch.next();
    }

    /// Checks the links of a class's lanes, and returns their length if that is at most `most`.
    pub(super) fn verify(&self, table: &Table, class: SizeClass, most: usize) -> Result<usize, Error> {
        self.heads[class.index()].into_iter().map(|head| self.verify_lane(table, head, most)).sum()
    }

    fn verify_lane(&self, table: &Table, head: EntryIndex, most: usize) -> Result<usize, Error> {
        let (mut len, mut previous, mut index) = (0, None, head);
        while index != EntryIndex::NONE && len <= most {
            check("a free list stays in the table", table.index(index.0).is_some())?;
            let entry = table.entry(index);
            let is_paired = !entry.has(Flags::LIVE) && entry.place != Place::NONE;
            check("a free list holds listed pairs", is_paired && self.is_listed(entry))?;
            let leads_back = |previous| previous == entry.previous() && entry.is_linked_back();
            check("the links back are right", previous.is_none_or(leads_back))?;
            (len, previous, index) = (len + 1, entry.is_linked_back().then_some(index), entry.next());
        }
        Ok(len)
    }
}
