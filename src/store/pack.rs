//! Moves objects between slots, and frees the pools and table pages that this empties.
//!
//! Each [`Pool`] given to a method here is a good view, and [`Survivors`] are those of its latest survey.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::geometry::MAX_POOL_SLOTS;
use super::{EntryIndex, Flags, Pool, Role, SizeClass, Store};
use crate::memory::poison;
use crate::reference::Place;
use crate::region::Block;

/// Slot numbers in rising order. Pushing takes no branch, since liveness is as good as random.
struct SlotList {
    numbers: [MaybeUninit<u16>; MAX_POOL_SLOTS + 1],
    len: usize,
}

impl SlotList {
    #[inline]
    fn new() -> Self {
        Self { numbers: [const { MaybeUninit::uninit() }; _], len: 0 }
    }

    #[inline]
    fn as_slice(&self) -> &[u16] {
        // SAFETY: `survey` writes each number before it counts it.
        unsafe { core::slice::from_raw_parts(self.numbers.as_ptr().cast(), self.len) }
    }
}

/// The slots of a pool that hold objects which have not been moved yet.
pub(crate) struct Survivors {
    live: SlotList,
    paired: SlotList,
    moved: usize,
}

impl Survivors {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { live: SlotList::new(), paired: SlotList::new(), moved: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.live.len - self.moved
    }

    /// Takes the next `most`, or all that are left.
    #[inline]
    fn take(&mut self, most: usize) -> &[u16] {
        let taken = self.moved..self.moved + most.min(self.len());
        self.moved = taken.end;
        &self.live.as_slice()[taken]
    }
}

impl Store {
    /// Sorts a pool's slots into those with objects and those paired with free entries. Returns how many
    /// of the objects are lent.
    pub(crate) fn survey(&mut self, pool: Pool, survivors: &mut Survivors) -> usize {
        let (mut live, mut paired, mut any_leased) = (0, 0, false);
        for number in 0..pool.used().min(MAX_POOL_SLOTS) {
            let entry = self.table.entry(pool.owner(number));
            let is_held = entry.place == pool.slot(number);
            let is_live = is_held & entry.has(Flags::LIVE);
            survivors.live.numbers[live].write(number as u16);
            survivors.paired.numbers[paired].write(number as u16);
            live += usize::from(is_live);
            paired += usize::from(is_held ^ is_live);
            any_leased |= is_live & entry.has(Flags::LEASED);
        }
        (survivors.live.len, survivors.paired.len, survivors.moved) = (live, paired, 0);
        let suspects = if any_leased { survivors.live.as_slice() } else { &[] };
        suspects.iter().filter(|&&number| !self.settle_lease(pool.owner(number.into()))).count()
    }

    /// Parts a surveyed pool's free entries from their slots, which then lie idle.
    pub(crate) fn unpair(&mut self, pool: Pool, survivors: &Survivors) {
        for &number in survivors.paired.as_slice() {
            self.free_lists.unpair(&mut self.table, pool.class, pool.owner(number.into()));
        }
    }

    /// Puts a surveyed pool's orphans back on their list, when the pool stays as it is.
    pub(crate) fn relist(&mut self, pool: Pool, survivors: &Survivors) {
        for index in survivors.paired.as_slice().iter().map(|&number| pool.owner(number.into())) {
            if !self.free_lists.is_listed(self.table.entry(index)) {
                self.free_lists.push(&mut self.table, pool.class, index);
            }
        }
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
        let numbers = survivors.take(most.min(target.capacity - used));
        self.move_slots(pool, numbers, target, used);
        target.set_used(used + numbers.len());
        numbers.len()
    }

    /// As [`Self::drain_into`], into the slots of the class's listed pairs, which all lie in other pools.
    pub(crate) fn drain_into_listed(&mut self, pool: Pool, survivors: &mut Survivors) -> usize {
        let before = survivors.len();
        while let Some(free) = self.free_lists.head(pool.class).filter(|_| survivors.len() > 0) {
            let slot = self.table.entry(free).place;
            self.free_lists.unpair(&mut self.table, pool.class, free);
            let target = self.pool_of(slot);
            self.move_slots(pool, survivors.take(1), target, target.slot_number(slot));
        }
        before - survivors.len()
    }

    /// Moves the survivors of an unpaired pool with nothing lent to its front, `most` of them at a time.
    /// Returns how many moved. When none is left the pool's other slots are unused, and it is the open one.
    pub(crate) fn pack(&mut self, pool: Pool, survivors: &mut Survivors, most: usize) -> usize {
        let total = survivors.len();
        let numbers = &survivors.live.as_slice()[survivors.moved..];
        let in_place =
            numbers.iter().enumerate().take_while(|&(slot, &number)| slot == number.into()).count();
        survivors.take(in_place);
        let numbers = survivors.take(most);
        let moved = numbers.len();
        self.move_slots(pool, numbers, pool, in_place);
        if survivors.len() == 0 {
            pool.set_used(total);
            if total < pool.capacity {
                self.pools.set_open(pool.class, Some(pool.block));
            }
        }
        moved
    }

    /// Moves the objects in the slots `numbers` to consecutive slots of `target`, which hold nothing.
    #[inline]
    fn move_slots(&mut self, pool: Pool, numbers: &[u16], target: Pool, first: usize) {
        // Two overlapping copies of a fixed size beat a call to `memcpy` for a small slot.
        match pool.class.bytes() {
            ..=16 => self.move_slots_in_halves::<8>(pool, numbers, target, first),
            17..=32 => self.move_slots_in_halves::<16>(pool, numbers, target, first),
            33..=64 => self.move_slots_in_halves::<32>(pool, numbers, target, first),
            65..=128 => self.move_slots_in_halves::<64>(pool, numbers, target, first),
            _ => self.move_slots_in_halves::<0>(pool, numbers, target, first),
        }
    }

    #[inline(always)]
    fn move_slots_in_halves<const HALF: usize>(
        &mut self,
        pool: Pool,
        numbers: &[u16],
        target: Pool,
        first: usize,
    ) {
        let bytes = pool.class.bytes();
        for (slot, &number) in (first..).zip(numbers) {
            let (owner, place) = (pool.owner(number.into()), target.slot(slot));
            let (from, to) = (self.address(pool.slot(number.into())), self.address(place));
            poison::occupy(to.as_ptr(), bytes);
            // SAFETY: two different slots of one class; the entry follows its object below (LIVE, OWNER).
            unsafe {
                from.copy_to_nonoverlapping(to, if HALF == 0 { bytes } else { HALF });
                from.add(bytes - HALF).copy_to_nonoverlapping(to.add(bytes - HALF), HALF);
                poison::vacate(from, bytes);
            }
            target.set_owner(slot, owner);
            self.table.entry_mut(owner).place = place;
        }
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
        self.adopt_slot(other);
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

    /// Frees a table page that has no live entry. The slots of its paired entries become idle.
    ///
    /// # Safety
    /// `block` is the page of `row`.
    pub(crate) unsafe fn free_table_page(&mut self, block: Block, row: usize) {
        debug_assert_eq!(self.table.live_in(row), 0);
        let is_listed = |store: &Self, entry: &super::Entry| {
            entry.place != Place::NONE && store.free_lists.is_listed(entry)
        };
        if self.table.entries(row).iter().any(|entry| is_listed(self, entry)) {
            for index in self.table.indices(row) {
                let entry = self.table.entry(index);
                if is_listed(self, entry) {
                    let class = self.pool_of(entry.place).class;
                    self.free_lists.unlink(&mut self.table, class, index);
                }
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
