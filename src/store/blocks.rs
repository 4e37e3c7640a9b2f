//! What the region's blocks hold, and how the store gets them.

use core::ptr::NonNull;

use super::Store;
use super::entry::{Entry, EntryIndex, Housing, MAX_SHORT_LEN};
use super::pools::Pool;
use super::request::Request;
use super::size_class::SizeClass;
use super::storable::Body;
use crate::error::Error;
use crate::reference::Place;
use crate::region::{Block, GRANULE, HEADER, block_bytes};

/// Why the store could not serve a request as it is laid out now.
#[derive(Debug)]
pub(crate) enum Shortage {
    /// It needs a hole of this size.
    Hole(usize),
    /// It needs this much room between the last block and the count pages.
    AboveTop(usize),
    /// No compaction can help.
    Refused(Error),
}

impl<E: Into<Error>> From<E> for Shortage {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

/// What a used block holds. It is kept in the block's tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Object(EntryIndex),
    TablePage(usize),
    Pool(SizeClass),
    Types,
}

const PAGE_TAGS: u32 = EntryIndex::LIMIT;
const POOL_TAGS: u32 = PAGE_TAGS + (1 << 29);
const TYPES_TAG: u32 = POOL_TAGS + SizeClass::ROUNDED_COUNT as u32;

impl Role {
    #[inline]
    pub(super) fn tag(self) -> u32 {
        match self {
            Self::Object(index) => index.0,
            Self::TablePage(row) => PAGE_TAGS + row as u32,
            Self::Pool(class) => POOL_TAGS + class.index() as u32,
            Self::Types => TYPES_TAG,
        }
    }

    #[inline]
    fn from_tag(tag: u32) -> Self {
        match tag {
            ..PAGE_TAGS => Self::Object(EntryIndex(tag)),
            PAGE_TAGS..POOL_TAGS => Self::TablePage((tag - PAGE_TAGS) as usize),
            POOL_TAGS..TYPES_TAG => Self::Pool(SizeClass::from_index(tag - POOL_TAGS)),
            _ => Self::Types,
        }
    }
}

/// Sits right before an object that is too long for its entry, or more aligned than a block.
///
/// Its block has [`spare_bytes`], which hold the prefix and the padding wherever the block moves.
/// So the block's size never depends on its place, and `available` can be exact.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(super) struct Prefix {
    pub(super) len: usize,
    /// What the object can grow to, in units of a place.
    room: u32,
    /// How far into the block's payload the object starts.
    offset: u16,
    pub(super) align: u16,
}

impl Prefix {
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.room as usize * Place::UNIT
    }
}

pub(crate) const PREFIX_BYTES: usize = size_of::<Prefix>();

/// The size and form of the block for one object.
#[derive(Clone, Copy)]
pub(crate) struct BlockPlan {
    pub(crate) bytes: usize,
    /// The alignment, if the object needs a prefix.
    pub(super) prefixed: Option<usize>,
}

impl BlockPlan {
    /// `bytes` is from [`Request::bytes`]. A prefix also remembers an alignment that was chosen.
    #[inline]
    pub(super) fn new(request: &Request, bytes: usize, keep_prefix: bool) -> Self {
        let unusual = request.capacity > MAX_SHORT_LEN || request.align > request.info.align.min(GRANULE);
        let prefixed = (keep_prefix || unusual).then_some(request.align);
        Self { bytes: block_bytes(bytes + prefixed.map_or(0, spare_bytes)), prefixed }
    }
}

/// What a prefixed block spends on its prefix and padding.
#[inline]
fn spare_bytes(align: usize) -> usize {
    align.max(size_of::<Prefix>())
}

impl Store {
    #[inline]
    pub(crate) fn address(&self, place: Place) -> NonNull<u8> {
        // SAFETY: an offset of less than the budget from a mapped address does not wrap to null.
        unsafe { NonNull::new_unchecked(self.table.base().as_ptr().wrapping_add(place.offset())) }
    }

    /// The items of a live entry's object.
    #[inline]
    pub(crate) fn body(&self, entry: &Entry) -> Body {
        Body { first: self.address(entry.place), len: self.len(entry) }
    }

    #[inline]
    pub(crate) fn len(&self, entry: &Entry) -> usize {
        if entry.housing() == Housing::PrefixedBlock { self.prefix(entry).len } else { entry.short_len() }
    }

    /// The size of a live entry's object.
    #[inline]
    pub(crate) fn object_bytes(&self, entry: &Entry) -> usize {
        self.len(entry) * self.types.get(entry.kind()).info.item_bytes
    }

    /// The bytes that a live entry's object can grow to where it is.
    #[inline]
    pub(crate) fn room(&self, entry: &Entry) -> usize {
        match entry.housing() {
            Housing::Slot(class) => class.bytes(),
            // SAFETY: HOUSED.
            Housing::Block => unsafe { self.region.size(Block::at(entry.place.offset())) - HEADER },
            Housing::PrefixedBlock => self.prefix(entry).room(),
        }
    }

    /// The block that a live entry's object has to itself.
    #[inline]
    pub(crate) fn own_block(&self, entry: &Entry) -> Option<Block> {
        match entry.housing() {
            Housing::Slot(_) => None,
            Housing::Block => Some(Block::at(entry.place.offset())),
            Housing::PrefixedBlock => {
                Some(Block::at(entry.place.offset() - usize::from(self.prefix(entry).offset)))
            }
        }
    }

    #[inline]
    pub(super) fn prefix(&self, entry: &Entry) -> Prefix {
        debug_assert_eq!(entry.housing(), Housing::PrefixedBlock);
        // SAFETY: HOUSED.
        unsafe { self.prefix_before(entry.place).read() }
    }

    #[inline]
    pub(super) fn prefix_before(&self, place: Place) -> NonNull<Prefix> {
        self.address(place.plus_units(((size_of::<Prefix>() / Place::UNIT) as u32).wrapping_neg())).cast()
    }

    /// Where the object of a prefixed block starts.
    pub(super) fn place_after_prefix(&self, block: Block, align: usize) -> Place {
        let earliest = block.offset() + size_of::<Prefix>();
        Place::at(earliest + ((self.table.base().addr().get() + earliest).wrapping_neg() & (align - 1)))
    }

    /// Points a live entry at its object of `len` items in `block`, and writes the prefix if there is one.
    ///
    /// # Safety
    /// `block` is the entry's, was sized by a plan with this `prefixed`, and the items are or will be
    /// where this puts them.
    #[inline]
    pub(super) unsafe fn house(
        &mut self,
        index: EntryIndex,
        block: Block,
        prefixed: Option<usize>,
        len: usize,
    ) {
        let Some(align) = prefixed else {
            return self.table.entry_mut(index).rehouse(Place::at(block.offset()), Housing::Block, len);
        };
        let place = self.place_after_prefix(block, align);
        let offset = (place.offset() - block.offset()) as u16;
        // SAFETY: the plan left room for the prefix.
        unsafe {
            let room = ((self.region.size(block) - HEADER - spare_bytes(align)) / Place::UNIT) as u32;
            self.prefix_before(place).write(Prefix { len, room, offset, align: align as u16 });
        }
        self.table.entry_mut(index).rehouse(place, Housing::PrefixedBlock, 0);
    }

    /// What a block holds, or `None` for a hole.
    ///
    /// # Safety
    /// `block` is a current block of the region.
    #[inline]
    pub(crate) unsafe fn role(&self, block: Block) -> Option<Role> {
        // SAFETY: the caller's promise.
        unsafe { self.region.tag(block) }.map(Role::from_tag)
    }

    /// The entries of the objects in a block.
    ///
    /// # Safety
    /// `block` is a current block of the region.
    pub(crate) unsafe fn objects_in(&self, block: Block) -> impl Iterator<Item = EntryIndex> {
        // SAFETY: the caller's promise, and the tag says what the block is.
        let (own, pool) = unsafe {
            match self.role(block) {
                Some(Role::Object(index)) => (Some(index), None),
                Some(Role::Pool(class)) => (None, Some(self.pool(block, class))),
                _ => (None, None),
            }
        };
        own.into_iter().chain(pool.into_iter().flat_map(|pool| pool.objects(&self.table)))
    }

    /// # Safety
    /// `block` is a current block of the region.
    pub(crate) unsafe fn holds_lent(&self, block: Block) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.objects_in(block) }.any(|index| self.is_lent(index))
    }

    /// The pool of a live or paired entry's slot.
    #[inline]
    pub(crate) fn pool_of(&self, slot: Place) -> Pool {
        // SAFETY: by CARDED the block is a current one.
        match self.pools.block_of(slot).map(|block| (block, unsafe { self.role(block) })) {
            // SAFETY: its tag says so.
            Some((block, Some(Role::Pool(class)))) => unsafe { self.pool(block, class) },
            _ => unreachable!("a slot lies in a pool"),
        }
    }

    /// # Safety
    /// `block` is a pool of `class`, and the view is used only while that stays so.
    #[inline]
    pub(crate) unsafe fn pool(&self, block: Block, class: SizeClass) -> Pool {
        // SAFETY: the caller's promise.
        unsafe { self.pools.view(block, class) }
    }

    /// Records that a live entry's slot, of `class`, is now that entry's.
    #[inline]
    pub(super) fn adopt_slot(&mut self, index: EntryIndex, class: SizeClass) {
        let slot = self.table.entry(index).place;
        // SAFETY: by CARDED that is the slot's pool. Knowing its class spares a look at its tag.
        let pool = unsafe { self.pool(self.pools.block_of(slot).expect("a slot lies in a pool"), class) };
        pool.set_owner(pool.slot_number(slot), index);
    }

    #[inline]
    pub(super) fn allocate_block(&mut self, bytes: usize, role: Role) -> Result<Block, Shortage> {
        match self.region.allocate(bytes, role.tag()) {
            Some(block) => Ok(block),
            None => self.allocate_block_slowly(bytes, role),
        }
    }

    #[cold]
    fn allocate_block_slowly(&mut self, bytes: usize, role: Role) -> Result<Block, Shortage> {
        if self.prepare_top(bytes)? {
            return self.region.extend(bytes, role.tag()).ok_or(Shortage::Hole(bytes));
        }
        let hole = self.region.find_close_hole(bytes).ok_or(Shortage::Hole(bytes))?;
        // SAFETY: the hole fits.
        Ok(unsafe { self.region.carve(hole, bytes, role.tag()) })
    }

    /// The bytes between the last block and the count pages, committed or not.
    #[inline]
    pub(crate) fn room_above_top(&self) -> usize {
        self.region_ceiling() - self.region.end()
    }

    /// Lets the region's top rise by `bytes`, if the budget has that room.
    pub(crate) fn prepare_top(&mut self, bytes: usize) -> Result<bool, Error> {
        if bytes > self.room_above_top() {
            return Ok(false);
        }
        self.arena.commit_front(self.region.end() + bytes)?;
        self.update_region_limit();
        Ok(bytes <= self.region.untouched_bytes())
    }

    /// Call when the committed part of the arena or the count pages have changed.
    pub(super) fn update_region_limit(&mut self) {
        // SAFETY: those bytes are committed, and hold no count page. Neither ever shrinks below the top.
        unsafe { self.region.set_limit(self.arena.committed_front().min(self.region_ceiling())) }
    }

    /// The end of the last block that could fit below the count pages.
    #[inline]
    fn region_ceiling(&self) -> usize {
        let end = (self.geometry.arena_bytes - self.counts.bytes()).min(crate::region::Region::MAX_END);
        (end + HEADER) / GRANULE * GRANULE - HEADER
    }

    /// # Safety
    /// `block` is used, and nothing refers to it any more.
    #[inline]
    pub(super) unsafe fn free_block(&mut self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe {
            self.step_cursor_past(block);
            self.region.free(block);
        }
    }

    /// Keeps CURSOR when the used `block` is done with, or about to move or be freed.
    #[inline]
    pub(crate) unsafe fn step_cursor_past(&mut self, block: Block) {
        if self.cursor == Some(block) {
            // SAFETY: the block is still a current one.
            self.cursor = unsafe { self.region.used_from(self.region.after(block)) };
        }
    }
}
