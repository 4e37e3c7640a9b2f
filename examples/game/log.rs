//! Prints what the schedule did and why, a line for each cycle of steps.

use snugheap::{Compaction, Reason, Scheduled};

#[derive(Default)]
pub struct Log {
    reasons: Vec<Reason>,
    cycle: Cycle,
}

#[derive(Default)]
struct Cycle {
    steps: usize,
    total: Compaction,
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
        self.cycle.total += compaction;
        if compaction.done {
            let Cycle { steps, total } = std::mem::take(&mut self.cycle);
            let (moves, kib) = (total.moved_objects, total.reclaimed_bytes >> 10);
            println!(
                "  frame {frame:3}  {reason:<10}  steps {steps}  moves {moves:5}  reclaimed {kib:4} KiB"
            );
        }
    }

    pub fn count(&self, reason: Reason) -> usize {
        self.reasons.iter().filter(|&&other| other == reason).count()
    }
}
