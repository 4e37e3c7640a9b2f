//! The tracing collector: marks the managed objects that are reachable, and frees the others, in steps.
//!
//! While it marks, the store's barrier makes each marked object grey again when it is borrowed mutably. New
//! managed objects start unmarked. So marking is complete when one step has taken up the roots and left
//! nothing grey.

mod mark;
mod pace;
mod tally;

use crate::reference::RowId;
use crate::step::{DROPPED_BYTE, LOOKUP, RELEASE, StepLimit};
use crate::store::{Frontier, Roots, Stage, Store, Tracer};
use mark::Marker;
use pace::{Allowance, Pace};

/// What one [`collect`](crate::Heap::collect) or [`collect_step`](crate::Heap::collect_step) freed.
///
/// ```
/// let mut heap = snugheap::Heap::builder().budget(1 << 20).managed(true).build()?;
/// heap.alloc_str("garbage")?;
/// let collection = heap.collect(|_| {});
/// assert_eq!((collection.freed_objects, collection.freed_bytes), (1, 7));
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collection {
    /// The managed objects that nothing reached.
    pub freed_objects: usize,
    /// The size of those objects.
    pub freed_bytes: usize,
    /// The counted objects that were dropped along the way, because their last owner was gone.
    pub reclaimed_objects: usize,
    /// Whether the cycle has ended. The next step starts another.
    pub done: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Idle,
    /// Drops what has lost its last owner.
    Reclaim,
    /// From this row on, clears the marks and shades the manual objects.
    Seed(u32),
    /// Traces, until one step has taken up the roots and left nothing grey.
    Mark,
    /// Frees the condemned objects.
    Sweep,
    /// Drops what the sweep has left without an owner.
    Finish,
}

pub(crate) struct Collector {
    phase: Phase,
    pace: Pace,
    frontier: Frontier,
}

impl Collector {
    pub(crate) fn new(store: &Store) -> Self {
        Self { phase: Phase::Idle, pace: Pace::after_cycle(store), frontier: Frontier::EMPTY }
    }

    #[inline]
    pub(crate) fn is_due(&self, store: &Store) -> bool {
        self.pace.is_due(store)
    }

    #[inline]
    pub(crate) fn count_outside(&mut self, bytes: usize) {
        self.pace.count_outside(bytes);
    }

    /// A whole cycle, which keeps nothing for having been reachable earlier.
    pub(crate) fn collect(
        &mut self,
        store: &mut Store,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Collection {
        let earlier = self.settle(store);
        let own = self.step(store, StepLimit::NONE, name_roots);
        Collection {
            freed_objects: earlier.freed_objects + own.freed_objects,
            freed_bytes: earlier.freed_bytes + own.freed_bytes,
            reclaimed_objects: earlier.reclaimed_objects + own.reclaimed_objects,
            done: own.done,
        }
    }

    /// Leaves no cycle under way: it finishes a sweep, and gives up marking.
    pub(crate) fn settle(&mut self, store: &mut Store) -> Collection {
        match store.stage() {
            Stage::Sweeping => return self.step(store, StepLimit::NONE, |_| {}),
            Stage::Marking => store.enter_stage(Stage::Idle),
            Stage::Idle => {}
        }
        self.phase = Phase::Idle;
        Collection::default()
    }

    pub(crate) fn step(
        &mut self,
        store: &mut Store,
        limit: StepLimit,
        name_roots: impl FnOnce(&mut Roots<'_>),
    ) -> Collection {
        let mut name_roots = Some(name_roots);
        self.run(store, limit, &mut |roots| {
            if let Some(name_roots) = name_roots.take() {
                name_roots(roots);
            }
        })
    }

    /// [`Self::step`], compiled once. It calls `name_roots` at most once.
    fn run(
        &mut self,
        store: &mut Store,
        limit: StepLimit,
        name_roots: &mut dyn FnMut(&mut Roots<'_>),
    ) -> Collection {
        if self.phase == Phase::Idle {
            (self.phase, self.pace) = (Phase::Reclaim, Pace::of_dropping(store));
        }
        let (mut allowance, mut report) = (self.pace.allow(limit), Collection::default());
        let was_marking = self.phase == Phase::Mark;
        while allowance.goes_on() {
            self.phase = match self.phase {
                Phase::Reclaim if reclaim(store, &mut allowance, &mut report) => {
                    store.enter_stage(Stage::Marking);
                    self.frontier = Frontier::EMPTY;
                    self.pace = Pace::of_marking(store);
                    Phase::Seed(0)
                }
                Phase::Seed(next) => seed(store, next, &mut allowance).map_or(Phase::Mark, Phase::Seed),
                Phase::Mark => {
                    // A panic leaves marked objects that were never scanned, so the cycle must then start again.
                    self.phase = Phase::Idle;
                    let tracer = Tracer::new(store, &mut self.frontier);
                    let marker = Marker::new(tracer, &mut allowance, &mut self.pace, was_marking);
                    if !marker.finishes(name_roots) {
                        self.phase = Phase::Mark;
                        break;
                    }
                    store.enter_stage(Stage::Sweeping);
                    self.pace = Pace::of_dropping(store);
                    allowance.restore_limit();
                    Phase::Sweep
                }
                Phase::Sweep if sweep(store, &mut allowance, &mut report) => Phase::Finish,
                Phase::Finish if reclaim(store, &mut allowance, &mut report) => {
                    store.enter_stage(Stage::Idle);
                    (self.phase, self.pace) = (Phase::Idle, Pace::after_cycle(store));
                    return Collection { done: true, ..report };
                }
                unfinished => unfinished,
            };
        }
        self.pace.note_step(&allowance, store);
        report
    }
}

/// Drops released objects as far as the allowance goes. Returns whether none is left.
fn reclaim(store: &mut Store, allowance: &mut Allowance, report: &mut Collection) -> bool {
    while allowance.goes_on() {
        let Some(piece) = store.reclaim_next(allowance.piece() / DROPPED_BYTE) else { return true };
        report.reclaimed_objects += piece.objects;
        allowance.spend(2 * piece.objects.max(1) * RELEASE + piece.dropped_item_bytes * DROPPED_BYTE);
    }
    false
}

/// Clears the marks and shades the manual objects, from the row `next` on and as far as the allowance goes.
/// Returns the row to go on from, unless it has done the last.
fn seed(store: &mut Store, next: u32, allowance: &mut Allowance) -> Option<u32> {
    for id in (next..store.rows().len() as u32).map(RowId::numbered) {
        if !allowance.goes_on() {
            return Some(id.number());
        }
        store.unmark(id);
        let manual = store.manual_slots(id);
        if manual != 0 {
            store.shade(id, manual);
        }
        allowance.spend(LOOKUP);
    }
    None
}

/// Frees condemned objects as far as the allowance goes. Returns whether it has swept the last row.
fn sweep(store: &mut Store, allowance: &mut Allowance, report: &mut Collection) -> bool {
    while allowance.goes_on() {
        let Some(swept) = store.sweep_next(allowance.piece()) else { return true };
        report.freed_objects += swept.objects;
        report.freed_bytes += swept.bytes;
        allowance.spend(swept.price);
    }
    false
}
