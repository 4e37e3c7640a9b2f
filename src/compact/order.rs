//! Lays pooled objects out in the order that a walk from the roots reaches them.
//!
//! Each object swaps with the occupant of its class's next slot, so this needs no free memory.

use super::{Compaction, Compactor};
use crate::store::{EntryIndex, Flags, Housing, Pool, Role, SizeClass, Store};
use crate::walk::{Purpose, Roots, Walk};

/// For each class, the slot that its next object goes to. Every movable object before it is marked.
struct Placement {
    next: [Option<(Pool, usize)>; SizeClass::COUNT],
    report: Compaction,
}

impl Purpose for Placement {
    const REQUIRED: Flags = Flags::NONE;
    const IN_FIELD_ORDER: bool = true;

    fn reached(&mut self, store: &mut Store, index: EntryIndex) {
        let entry = store.table.entry(index);
        let (Housing::Slot(class), true) = (entry.housing(), entry.is_visible()) else { return };
        let Some((pool, slot)) = self.take_slot(store, class) else { return };
        if pool.owner(slot) != index {
            // SAFETY: both are visible, so neither is lent. The walk is inside only a marked object, and
            // one of these is unmarked and the other has just been reached.
            unsafe { store.swap_slots(index, pool, slot) };
            self.report.count_moves(2, 2 * class.bytes());
        }
    }
}

impl Placement {
    /// The class's next slot that holds a visible object. No block moves during the walk.
    fn take_slot(&mut self, store: &Store, class: SizeClass) -> Option<(Pool, usize)> {
        let next = &mut self.next[class.index()];
        loop {
            let Some((pool, slot)) = next.filter(|&(pool, slot)| slot < pool.used()) else {
                *next = Some((pool_after(store, class, next.map(|(pool, _)| pool))?, 0));
                continue;
            };
            *next = Some((pool, slot + 1));
            if pool.object(&store.table, slot).is_some_and(|index| store.table.entry(index).is_visible()) {
                return Some((pool, slot));
            }
        }
    }
}

fn pool_after(store: &Store, class: SizeClass, previous: Option<Pool>) -> Option<Pool> {
    // SAFETY: the previous pool is a current block, the walk gives current blocks, and a tag says what one is.
    unsafe {
        let start = previous.map_or(store.region.first(), |pool| store.region.after(pool.block));
        let block =
            store.region.blocks_from(start).find(|&block| store.role(block) == Some(Role::Pool(class)))?;
        Some(store.pool(block, class))
    }
}

impl Compactor {
    pub(crate) fn compact_in_order(
        &mut self,
        store: &mut Store,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Compaction {
        self.compact_with(
            store,
            Some(|store: &mut Store, report: &mut Compaction| {
                let mut walk =
                    Walk::new(store, Placement { next: [None; SizeClass::COUNT], report: *report });
                walk.follow_roots(name_roots);
                *report = walk.into_purpose().report;
                store.clear_marks();
            }),
        )
    }
}
