//! Prints what the schedule did and why, a line for each cycle of steps.

use snugheap::{Reason, Scheduled};

#[derive(Default)]
pub struct Log {
    reasons: Vec<Reason>,
    cycle: Cycle,
}

#[derive(Default)]
struct Cycle {
    steps: usize,
    moved_objects: usize,
    reclaimed_bytes: usize,
}

impl Log {
    pub fn record(&mut self, frame: usize, report: Option<Scheduled>) {
        let Some(Scheduled { reason, compaction, .. }) = report else { return };
        self.reasons.push(reason);
        // Upkeep follows nearly every frame that drops a last owner, so it is only counted.
        if reason == Reason::Upkeep {
            return;
        }
        self.cycle.steps += 1;
        self.cycle.moved_objects += compaction.moved_objects;
        self.cycle.reclaimed_bytes += compaction.reclaimed_bytes;
        if compaction.done {
            let Cycle { steps, moved_objects, reclaimed_bytes } = std::mem::take(&mut self.cycle);
            let (reason, kib) = (format!("{reason:?}"), reclaimed_bytes >> 10);
            println!(
                "  frame {frame:3}  {reason:<10}  steps {steps}  moves {moved_objects:5}  reclaimed {kib:4} KiB"
            );
        }
    }

    pub fn count(&self, reason: Reason) -> usize {
        self.reasons.iter().filter(|&&other| other == reason).count()
    }
}
