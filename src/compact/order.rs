//! Lays small objects out in the order that a walk from the roots reaches them, as guests above the last block.

use super::{Compaction, Compactor};
use crate::store::{Lane, Roots, Store, Walk};

impl Compactor {
    pub(crate) fn compact_in_order(
        &mut self,
        store: &mut Store,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Compaction {
        let used_before = store.used_bytes();
        store.rewind(Lane::Scout);
        while store.has_guests()
            && let Some(stop) = store.stop(Lane::Scout)
        {
            self.links_are_stale = true;
            stop.send_home();
        }
        let compaction = self.compact_with(store, |store, report| {
            let mut walk = Walk::new(store);
            name_roots(&mut Roots::new(&mut walk));
            let (objects, bytes) = walk.moved();
            report.count_moves(objects, bytes);
        });
        Compaction { reclaimed_bytes: used_before.saturating_sub(store.used_bytes()), ..compaction }
    }
}
