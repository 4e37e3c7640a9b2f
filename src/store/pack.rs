//! Moves objects between slots, and frees the pools and table pages that this empties.
//!
//! Each [`Pool`] given to a method here is a good view, and [`Survivors`] are those of its latest survey.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::slots::{CHUNK, Slots};
use super::{Entry, EntryIndex, Flags, Pool, Role, SizeClass, Store};
use crate::memory::poison;
use crate::reference::Place;
use crate::region::Block;

/// A survey fetches the entries of this many slots ahead.
const LOOKAHEAD: usize = 64;

/// What a survey found in a pool.
pub(crate) struct Survivors {
    /// The slots whose objects have not been moved yet.
    live: Slots,
    paired: Slots,
    pub(crate) lent: usize,
}

impl Survivors {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.live.len
    }
}

impl Store {
    /// Sorts a pool's slots into those with objects and those paired with free entries.
    pub(crate) fn survey(&mut self, pool: Pool) -> Survivors {
        let mut survivors = Survivors { live: Slots::NONE, paired: Slots::NONE, lent: 0 };
        let used = pool.used();
        // In an aged heap each slot's entry is a cache miss.
        (0..used.min(LOOKAHEAD)).for_each(|number| self.table.prefetch(pool.owner(number)));
        for word in 0..used.div_ceil(CHUNK) {
            // No branch on the entries: which slots are live is as good as random.
            let (mut held, mut live, mut bit) = (0_u64, 0_u64, 1_u64);
            for number in word * CHUNK..used.min(word * CHUNK + CHUNK) {
                if number + LOOKAHEAD < used {
                    self.table.prefetch(pool.owner(number + LOOKAHEAD));
                }
                let entry = self.table.entry(pool.owner(number));
                held |= core::hint::select_unpredictable(entry.place == pool.slot(number), bit, 0);
                live |= core::hint::select_unpredictable(entry.has(Flags::LIVE), bit, 0);
                bit <<= 1;
            }
            survivors.live.add(word, held & live);
            survivors.paired.add(word, held & !live);
        }
        if self.counts.leased > 0 {
            let mut settle = |number| survivors.lent += usize::from(!self.settle_lease(pool.owner(number)));
            survivors.live.clone().take(usize::MAX, &mut settle);
        }
        survivors
    }

    /// Parts a surveyed pool's free entries from their slots, which then lie idle. Taking a pair off its
    /// list has no bound on its cost, so with `keep_listed` such pairs join the survivors instead.
    pub(crate) fn unpair(&mut self, pool: Pool, survivors: &mut Survivors, keep_listed: bool) {
        survivors.paired.take(usize::MAX, |number| {
            let index = pool.owner(number);
            if !self.free_lists.is_listed(self.table.entry(index)) {
                self.table.add_bare(index);
            } else if keep_listed {
                poison::occupy(self.address(pool.slot(number)).as_ptr(), pool.class.bytes());
                survivors.live.add(number / CHUNK, 1 << (number % CHUNK));
            } else {
                self.free_lists.unpair(&mut self.table, pool.class, index);
            }
        });
    }

    /// Puts a surveyed pool's orphans back on their list, when the pool stays as it is.
    pub(crate) fn relist(&mut self, pool: Pool, survivors: &mut Survivors) {
        survivors.paired.take(usize::MAX, |number| {
            if !self.free_lists.is_listed(self.table.entry(pool.owner(number))) {
                self.free_lists.push(&mut self.table, pool.class, pool.owner(number));
            }
        });
    }

    /// Moves up to `most` survivors of an unpaired pool with nothing lent into the unused slots of another
    /// pool of its class. Returns how many.
    pub(crate) fn drain_into(
        &mut self,
        pool: Pool,
        survivors: &mut Survivors,
        target: Pool,
        most: usize,
    ) -> usize {
        let used = target.used();
        let moved =
            self.move_slots(pool, &mut survivors.live, (target, used), most.min(target.capacity - used));
        target.set_used(used + moved);
        moved
    }

    /// As [`Self::drain_into`], into the slots of the class's listed pairs, which all lie in other pools.
    pub(crate) fn drain_into_listed(&mut self, pool: Pool, survivors: &mut Survivors) -> usize {
        let before = survivors.len();
        while let Some(free) = self.free_lists.head(pool.class).filter(|_| survivors.len() > 0) {
            let slot = self.table.entry(free).place;
            self.free_lists.unpair(&mut self.table, pool.class, free);
            let target = self.pool_of(slot);
            self.move_slots(pool, &mut survivors.live, (target, target.slot_number(slot)), 1);
        }
        before - survivors.len()
    }

    /// Moves the survivors of an unpaired pool with nothing lent to its front, `most` of them at a time.
    /// Returns how many moved. When none is left the pool's other slots are unused, and it is the open one.
    pub(crate) fn pack(&mut self, pool: Pool, survivors: &mut Survivors, most: usize) -> usize {
        let total = survivors.len();
        let in_place = survivors.live.take(survivors.live.unbroken(), |_| {});
        let moved = self.move_slots(pool, &mut survivors.live, (pool, in_place), most);
        if survivors.len() == 0 {
            pool.set_used(total);
            if total < pool.capacity {
                self.pools.set_open(pool.class, Some(pool.block));
            }
        }
        moved
    }

    /// Moves up to `most` objects out of `slots`, to consecutive slots of the target, which hold nothing.
    /// Returns how many.
    fn move_slots(&mut self, pool: Pool, slots: &mut Slots, target: (Pool, usize), most: usize) -> usize {
        // Two overlapping copies of a fixed size beat a call to `memcpy` for a small slot.
        match pool.class.bytes() {
            ..=16 => self.move_slots_in_halves::<8>(pool, slots, target, most),
            17..=32 => self.move_slots_in_halves::<16>(pool, slots, target, most),
            33..=64 => self.move_slots_in_halves::<32>(pool, slots, target, most),
            65..=128 => self.move_slots_in_halves::<64>(pool, slots, target, most),
            _ => self.move_slots_in_halves::<0>(pool, slots, target, most),
        }
    }

    #[inline(always)]
    fn move_slots_in_halves<const HALF: usize>(
        &mut self,
        pool: Pool,
        slots: &mut Slots,
        (target, mut slot): (Pool, usize),
        most: usize,
    ) -> usize {
        let bytes = pool.class.bytes();
        slots.take(most, |number| {
            let (owner, place) = (pool.owner(number), target.slot(slot));
            let (from, to) = (self.address(pool.slot(number)), self.address(place));
            poison::occupy(to.as_ptr(), bytes);
            // SAFETY: two different slots of one class; the entry follows its object below (LIVE, OWNER).
            unsafe {
                from.copy_to_nonoverlapping(to, if HALF == 0 { bytes } else { HALF });
                from.add(bytes - HALF).copy_to_nonoverlapping(to.add(bytes - HALF), HALF);
                poison::vacate(from, bytes);
            }
            target.set_owner(slot, owner);
            self.table.entry_mut(owner).place = place;
            slot += 1;
        })
    }

    /// Exchanges the object of a live pooled entry with the object in another slot of its class.
    ///
    /// # Safety
    /// Both slots hold objects that are not lent, and nobody is using either.
    #[inline]
    pub(crate) unsafe fn swap_slots(&mut self, live: EntryIndex, target: Pool, slot: usize) {
        let (other, here, there) = (target.owner(slot), self.table.entry(live).place, target.slot(slot));
        let [first, second]: [NonNull<MaybeUninit<u64>>; 2] =
            [here, there].map(|place| self.address(place).cast());
        // SAFETY: two different slots of one class.
        unsafe {
            core::ptr::swap_nonoverlapping(
                first.as_ptr(),
                second.as_ptr(),
                target.class.bytes() / Place::UNIT,
            )
        };
        self.table.entry_mut(live).place = there;
        self.table.entry_mut(other).place = here;
        target.set_owner(slot, live);
        self.adopt_slot(other, target.class);
    }

    /// Opens a pool of `class` in a hole with room for it, or else wherever there is room.
    ///
    /// # Safety
    /// `hole` is a current hole.
    pub(crate) unsafe fn start_pool_in(&mut self, hole: Option<Block>, class: SizeClass) -> Option<Pool> {
        let (bytes, role) = (self.geometry.pool_bytes, Role::Pool(class));
        // SAFETY: the caller's promise; either way the block is new and tagged as a pool.
        unsafe {
            let block = match hole {
                Some(hole) => self.region.carve(hole, bytes, role.tag()),
                None => self.allocate_block(bytes, role).ok()?,
            };
            Some(self.start_pool(block, class))
        }
    }

    /// # Safety
    /// No slot of the pool is held, and the view is not used again.
    pub(crate) unsafe fn free_pool(&mut self, pool: Pool) {
        self.pools.remove(pool.block, pool.class);
        if self.pools.open(pool.class) == Some(pool.block) {
            self.pools.set_open(pool.class, None);
        }
        // SAFETY: the caller's promise.
        unsafe { self.free_block(pool.block) }
    }

    /// Whether a row's page has an entry that is listed.
    pub(crate) fn has_listed(&self, row: usize) -> bool {
        self.table.entries(row).iter().any(|entry| self.is_listed_pair(entry))
    }

    fn is_listed_pair(&self, entry: &Entry) -> bool {
        !entry.has(Flags::LIVE) && entry.place != Place::NONE && self.free_lists.is_listed(entry)
    }

    /// Frees a table page that has no live entry. The slots of its paired entries become idle.
    ///
    /// # Safety
    /// `block` is the page of `row`.
    pub(crate) unsafe fn free_table_page(&mut self, block: Block, row: usize) {
        debug_assert_eq!(self.table.live_in(row), 0);
        for index in self.table.indices(row) {
            let entry = self.table.entry(index);
            if self.is_listed_pair(entry) {
                let class = self.pool_of(entry.place).class;
                self.free_lists.unpair(&mut self.table, class, index);
            }
        }
        self.table.drop_page(row);
        // SAFETY: the row no longer leads to the block.
        unsafe { self.free_block(block) }
    }

    /// A pool of the class that has the most slots to spare, if those add up to a pool.
    pub(crate) fn pool_to_empty(&self) -> Option<Pool> {
        let spare_pools = |&class: &SizeClass| self.pools.count(class) - self.packed_pools(class);
        let with_pairs = SizeClass::all().filter(|&class| self.free_lists.head(class).is_some());
        let class = with_pairs.max_by_key(spare_pools).filter(|class| spare_pools(class) > 0)?;
        Some(self.pool_of(self.table.entry(self.free_lists.head(class)?).place))
    }
}
