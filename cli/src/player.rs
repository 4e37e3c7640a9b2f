//! Plays a history on an allocator: checks the blocks' contents, times the work and samples the memory.

use std::{ops::ControlFlow, time::Duration};

use serde::{Deserialize, Serialize};
use snugheap_cli::ledger::BlockId;

use crate::{
    allocator::{
        Allocator, Fault,
        contents::{Check, Pattern},
    },
    clock::Stopwatch,
    history::{FIELD_BYTES, History, Moment, Step, words},
    timeline::{Point, Timeline},
};

/// The steps between two readings of the clock.
const STRETCH_STEPS: usize = 1024;
/// What an allocation or a free counts for towards the next sample, besides its size.
const TURNOVER_PER_STEP: u64 = 16;

/// Where and why a run ended early.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    #[serde(flatten)]
    pub fault: Fault,
    /// Counted from 1.
    pub event: u64,
    /// The frames finished before it.
    pub frame: u64,
    pub live_bytes: u64,
    /// The most that was live before it.
    pub peak_live_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub failure: Option<Failure>,
    pub events: u64,
    pub frames: u64,
    pub live_bytes: u64,
    pub peak_live_bytes: u64,
    /// Spent in the allocator and on the blocks' contents; not on making or reading the steps.
    pub busy: Duration,
    pub timeline: Timeline,
    /// The sample at which a compaction would have had most to show.
    pub most_fragmented_sample: u64,
}

struct Held<B> {
    block: B,
    size: u64,
    /// Tables have none: `Step::Store` checks them.
    pattern: Option<Pattern>,
}

/// Of one size for every allocator, so that the player's own memory is the same in each comparison.
#[repr(align(32))]
struct Slot<B>(Option<Held<B>>);

pub struct Player<A: Allocator> {
    pub allocator: A,
    slots: Vec<Slot<A::Block>>,
    run: Run,
    has_frames: bool,
    check: Check,
    /// Bytes allocated and freed so far. Sampling by it follows the history and nothing else.
    turnover: u64,
    next_sample: u64,
    samples: u64,
    most_fragmentation: u64,
    last_sample: Option<u64>,
    resident_bytes: Option<fn() -> u64>,
}

impl<A: Allocator> Player<A> {
    pub fn new(allocator: A, history: &History) -> Self {
        const { assert!(size_of::<Slot<A::Block>>() == 32) };
        Self {
            allocator,
            slots: Vec::new(),
            run: Run::default(),
            has_frames: history.has_frames(),
            check: if history.has_frames() { Check::EveryWord } else { Check::Ends },
            turnover: 0,
            next_sample: 0,
            samples: 0,
            most_fragmentation: 0,
            last_sample: None,
            resident_bytes: None,
        }
    }

    /// Takes the timeline's used bytes from `gauge`, not from the allocator.
    pub fn with_gauge(self, gauge: fn() -> u64) -> Self {
        Self { resident_bytes: Some(gauge), ..self }
    }

    pub fn until_sample(self, sample: u64) -> Self {
        Self { last_sample: Some(sample), ..self }
    }

    /// Does nothing once a step has failed.
    pub fn play(&mut self, mut steps: &[Step]) -> ControlFlow<()> {
        while self.run.failure.is_none() && self.last_sample.is_none_or(|last| self.samples < last) {
            if steps.is_empty() {
                return ControlFlow::Continue(());
            }
            let stretch = &steps[..steps.len().min(STRETCH_STEPS)];
            self.warm_slots(stretch);
            let start = Stopwatch::start();
            self.allocator.start_stretch(start);
            let played = self.play_stretch(stretch);
            let took = start.elapsed();
            self.run.busy += took;
            self.allocator.end_stretch(took);
            match played {
                Ok(count) => steps = &steps[count..],
                Err(fault) => self.fail(fault),
            }
            if self.turnover >= self.next_sample {
                self.sample();
            }
        }
        ControlFlow::Break(())
    }

    /// Checks the blocks that are still live, and the allocator. They stay allocated.
    pub fn finish(&mut self) -> Run {
        if self.run.failure.is_none() {
            let mut live = self.slots.iter().filter_map(|slot| slot.0.as_ref());
            if let Err(fault) =
                live.try_for_each(|held| self.check(held)).and_then(|()| self.allocator.verify())
            {
                self.fail(fault);
            }
        }
        self.sample();
        self.run.clone()
    }

    /// The frames played, or the events if the history has no frames.
    pub fn position(&self) -> u64 {
        if self.has_frames { self.run.frames } else { self.run.events }
    }

    fn fail(&mut self, fault: Fault) {
        let Run { events, frames, live_bytes, peak_live_bytes, .. } = self.run;
        self.run.failure = Some(Failure { fault, event: events, frame: frames, live_bytes, peak_live_bytes });
    }

    /// Lets the player's own cache misses overlap, and keeps them out of the allocator's time.
    fn warm_slots(&self, steps: &[Step]) {
        let is_held = |step: &&Step| {
            let id = if let Step::Free(id) | Step::Garbage(id) = **step { id } else { 0 };
            self.slots.get(id as usize).is_some_and(|slot| slot.0.is_some())
        };
        std::hint::black_box(steps.iter().filter(is_held).count());
    }

    /// Stops early when a sample is due. Returns the count of steps played.
    fn play_stretch(&mut self, steps: &[Step]) -> Result<usize, Fault> {
        for (index, step) in steps.iter().enumerate() {
            self.run.events += 1;
            self.step(step)?;
            if self.turnover >= self.next_sample {
                return Ok(index + 1);
            }
        }
        Ok(steps.len())
    }

    #[inline]
    fn step(&mut self, step: &Step) -> Result<(), Fault> {
        match *step {
            Step::Alloc { block: id, size, align } => {
                let pattern = Pattern(self.run.events as u32);
                let block = self.allocator.alloc(words(size), align, pattern)?;
                self.hold(id, Held { block, size, pattern: Some(pattern) });
            }
            Step::Free(id) => {
                let block = self.release(id)?;
                self.allocator.free(block)?;
            }
            Step::Pause(moment) => {
                self.allocator.pause(moment);
                match moment {
                    Moment::Frame { .. } => self.run.frames += 1,
                    Moment::LevelLoad => self.next_sample = 0,
                    Moment::Checkpoint | Moment::Compact => {}
                }
            }
            Step::AllocTable { block: id, fields } => {
                let block = self.allocator.alloc_table(fields as usize)?;
                self.hold(id, Held { block, size: u64::from(fields) * FIELD_BYTES, pattern: None });
            }
            Step::Store { table, field, old, new } => {
                let block = |id| live_block(&self.slots, id);
                if !self.allocator.store(block(table), field.into(), old.map(block), block(new)) {
                    return Err(Fault::FailedCheck(
                        "a table no longer holds the reference stored in it".into(),
                    ));
                }
            }
            Step::Manage(id) => self.allocator.manage(live_block(&self.slots, id))?,
            Step::Garbage(id) => {
                let block = self.release(id)?;
                self.allocator.discard(block)?;
            }
            Step::Collect => self.allocator.collect()?,
        }
        Ok(())
    }

    #[inline]
    fn hold(&mut self, id: BlockId, held: Held<A::Block>) {
        self.turnover += held.size + TURNOVER_PER_STEP;
        self.run.live_bytes += held.size;
        self.run.peak_live_bytes = self.run.peak_live_bytes.max(self.run.live_bytes);
        match self.slots.get_mut(id as usize) {
            Some(slot) => *slot = Slot(Some(held)),
            // A ledger numbers new blocks in order.
            None => self.slots.push(Slot(Some(held))),
        }
    }

    #[inline(always)]
    fn release(&mut self, id: BlockId) -> Result<A::Block, Fault> {
        let held = self.slots[id as usize].0.take().expect("a history frees only live blocks");
        self.check(&held)?;
        self.turnover += held.size + TURNOVER_PER_STEP;
        self.run.live_bytes -= held.size;
        Ok(held.block)
    }

    #[inline(always)]
    fn check(&self, held: &Held<A::Block>) -> Result<(), Fault> {
        if held
            .pattern
            .is_none_or(|pattern| self.allocator.holds(&held.block, words(held.size), pattern, self.check))
        {
            return Ok(());
        }
        Err(changed(held.size))
    }

    /// Samples come whenever memory may have changed by 1% of its peak, and thin out over a long run.
    fn sample(&mut self) {
        self.samples += 1;
        self.next_sample = self.turnover + (self.run.peak_live_bytes / 128).max(self.turnover / 8192) + 1;
        let start = Stopwatch::start();
        let usage = self.allocator.sample();
        self.run.busy += start.elapsed();
        self.run.timeline.add(Point {
            at: self.position(),
            live_bytes: self.run.live_bytes,
            used_bytes: self.resident_bytes.map_or(usage.used_bytes, |gauge| gauge()),
            compactions: usage.compactions,
            forced_compactions: usage.forced_compactions,
        });
        // Holes are of interest only with objects among them. A near tie goes to the earlier sample,
        // which is quicker to reach again.
        let fragmentation = usage.hole_bytes.min(self.run.live_bytes * 2);
        if fragmentation > self.most_fragmentation + self.most_fragmentation / 8 || self.samples == 1 {
            (self.most_fragmentation, self.run.most_fragmented_sample) = (fragmentation, self.samples);
        }
    }
}

#[cold]
fn changed(size: u64) -> Fault {
    Fault::FailedCheck(format!("a block of {size} B no longer holds what was written into it"))
}

fn live_block<B>(slots: &[Slot<B>], id: BlockId) -> &B {
    &slots[id as usize].0.as_ref().expect("a history uses only live blocks").block
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::workload::{Recipe, Workload};

    /// Flips a bit in the middle of its first block at every pause.
    #[derive(Default)]
    struct Careless(Vec<Vec<u64>>);

    impl Allocator for Careless {
        type Block = usize;

        fn alloc(&mut self, words: usize, _: u16, pattern: Pattern) -> Result<usize, Fault> {
            self.0.push((0..words).map(|index| pattern.word(index)).collect());
            Ok(self.0.len() - 1)
        }

        fn holds(&self, block: &usize, _: usize, pattern: Pattern, check: Check) -> bool {
            pattern.is_in(&self.0[*block], check)
        }

        fn free(&mut self, _: usize) -> Result<(), Fault> {
            Ok(())
        }

        fn pause(&mut self, _: Moment) {
            self.0[0][2] ^= 1;
        }

        fn alloc_table(&mut self, _: usize) -> Result<usize, Fault> {
            Ok(0)
        }

        fn store(&mut self, _: &usize, _: usize, _: Option<&usize>, _: &usize) -> bool {
            false
        }
    }

    fn failed_event(steps: &[Step]) -> Option<u64> {
        let recipe = Recipe { workload: Workload::Levels, seed: 0, frames: 1, leak_bytes_per_hour: 0 };
        let mut player = Player::new(Careless::default(), &History::Workload(recipe));
        let _ = player.play(steps);
        let failure = player.finish().failure?;
        assert!(matches!(failure.fault, Fault::FailedCheck(_)));
        Some(failure.event)
    }

    #[test]
    fn changed_contents_fail_the_run_at_the_free_or_at_the_end() {
        let (alloc, pause) = (Step::Alloc { block: 0, size: 40, align: 1 }, Step::Pause(Moment::Compact));
        assert_eq!(failed_event(&[alloc, Step::Free(0), pause]), None);
        assert_eq!(failed_event(&[alloc, pause, Step::Free(0), alloc]), Some(3));
        assert_eq!(failed_event(&[alloc, pause]), Some(2));
        let store = Step::Store { table: 0, field: 0, old: None, new: 0 };
        assert_eq!(failed_event(&[Step::AllocTable { block: 0, fields: 1 }, store]), Some(2));
    }
}
