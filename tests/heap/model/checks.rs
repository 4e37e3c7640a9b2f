//! Compares the whole heap with the model.

use std::collections::BTreeMap;

use snugheap::inspect::SpanKind;

use super::World;
use super::coverage::Case;
use super::objects::{Value, types};

/// Over a run, requests may move so many bytes for each that they ask for, beyond one lap of the heap.
const MOVED_PER_REQUESTED: u64 = 64;

impl World<'_> {
    pub fn check_everything(&mut self) {
        self.heap.verify().unwrap();
        self.reclaim();
        self.check_objects();
        self.check_iteration();
        self.check_figures();
        self.note_storage();
    }

    fn check_objects(&self) {
        for &handle in &self.handles {
            assert_eq!(self.heap.contains(handle), self.records.contains_key(&handle));
        }
        for (&handle, record) in &self.records {
            assert_eq!(self.heap.group_of(handle), Some(record.group));
            assert!(self.is_leased(handle) || (record.of.calls().read)(&self.heap, handle) == record.value);
        }
        self.leases.iter().for_each(|loan| loan.check());
    }

    fn check_iteration(&mut self) {
        for of in types() {
            let calls = of.calls();
            let mut expected: Vec<_> =
                self.records.iter().filter(|(_, record)| record.of == of).map(|(&it, _)| it).collect();
            let condemned = self.cycle.condemned.values().filter(|record| record.of == of).count();
            let counts = expected.len()..=expected.len() + condemned;
            assert!(counts.contains(&(calls.count)(&self.heap)), "{of:?}");
            expected.retain(|&handle| !self.is_leased(handle));
            let (mut found, mut cursor) = ((calls.iterate)(&mut self.heap), (calls.cursor)(&self.heap));
            assert!(std::iter::from_fn(|| cursor(&self.heap)).eq(found.iter().copied()), "{of:?}");
            found.sort();
            assert_eq!(found, expected, "{of:?}");
        }
    }

    fn check_figures(&self) {
        let stats = self.heap.stats();
        assert!(
            stats.used_bytes <= stats.peak_used_bytes && stats.peak_used_bytes <= stats.budget,
            "{stats:?}"
        );
        let values = || self.records.values().map(|it| &it.value).chain(self.doomed().map(|it| &it.value));
        assert_eq!(stats.leases, self.leases.len());
        let check = |figure: usize, measure: fn(&Value) -> usize| {
            let least: usize = values().map(measure).sum();
            let condemned: usize = self.cycle.condemned.values().map(|it| measure(&it.value)).sum();
            assert!((least..=least + condemned).contains(&figure), "{figure} for {least} + {condemned}");
        };
        check(stats.live_objects, |_| 1);
        check(stats.live_bytes, Value::bytes);
        check(std::sync::Arc::strong_count(&self.token.0) - 1 - self.tokens_in_snapshots(), Value::tokens);
        assert!(
            stats.forced_bytes <= stats.budget as u64 + MOVED_PER_REQUESTED * self.requested_bytes,
            "{} B were requested: {stats:?}",
            self.requested_bytes
        );
    }

    fn note_storage(&mut self) {
        for span in self.heap.map().spans {
            match span.kind {
                SpanKind::Pool { slot_bytes } => self.coverage.note(Case::Pool(slot_bytes), span.objects > 0),
                SpanKind::Object { .. } => {
                    self.coverage.note(Case::LargeBody, span.live_bytes > 256);
                    self.coverage.note(Case::ArrayOverFourMebibytes, span.live_bytes > 4 << 20);
                }
                _ => {}
            }
        }
        let mut group_of_row = BTreeMap::new();
        for (handle, record) in &self.records {
            let first_group = *group_of_row.entry(handle.to_bits() >> 38).or_insert(record.group);
            self.coverage.note(Case::RowOfMixedGroups, first_group != record.group);
            self.coverage
                .note(Case::LongArrayOfEmptyItems, matches!(record.value, Value::Units(1_000_000..)));
        }
        self.coverage.note(Case::CheckedDuringASweep, !self.cycle.condemned.is_empty());
        let is_hollow = self.owned_from_outside().any(|handle| !self.records.contains_key(&handle));
        self.coverage.note(Case::HollowSlot, is_hollow);
        let is_doomed = self.doomed().next().is_some();
        self.coverage.note(Case::DoomedLease, is_doomed);
    }
}
