//! What a workload acts on: it turns calls into steps, keeps the ledger and counts the frames.

use fastrand::Rng;
use indicatif::ProgressBar;
use snugheap_cli::ledger::{BlockId, Ledger, Origin};

use super::Recipe;
use crate::{
    history::{Account, FIELD_BYTES, Moment, Sink, Step, trend::Watch},
    units::FRAMES_PER_HOUR,
};

/// Temporaries bring every frame up to this many allocations.
pub const FRAME_ALLOCATIONS: u64 = 100;
/// They come in bursts of one size, as particles and draw commands do.
const LONGEST_BURST: u64 = 40;
/// Few enough to stay in the processor's cache until they are played.
const BATCH_STEPS: usize = 1024;
const LEAKED_BLOCK_BYTES: u64 = 64;

/// The time is up, or the sink wants no more.
pub struct Stop;

pub struct Stage<'a> {
    pub rng: Rng,
    recipe: Recipe,
    ledger: Ledger,
    watch: Watch,
    steps: Vec<Step>,
    sink: Sink<'a>,
    sink_is_done: bool,
    progress: &'a ProgressBar,
    frames: u64,
    allocations_before_frame: u64,
    temporary: Origin,
    temporaries: Vec<BlockId>,
    /// Bytes still to leak, times `FRAMES_PER_HOUR`.
    leak_owed: u64,
}

impl<'a> Stage<'a> {
    pub fn new(recipe: Recipe, progress: &'a ProgressBar, sink: Sink<'a>) -> Self {
        progress.set_length(recipe.frames);
        let mut stage = Self {
            rng: Rng::with_seed(recipe.seed),
            recipe,
            temporary: Origin::UNNAMED,
            ledger: Ledger::default(),
            watch: Watch::default(),
            steps: Vec::with_capacity(BATCH_STEPS),
            sink,
            sink_is_done: false,
            progress,
            frames: 0,
            allocations_before_frame: 0,
            temporaries: Vec::new(),
            leak_owed: 0,
        };
        stage.temporary = stage.origin("frame temporary");
        stage
    }

    pub fn origin(&mut self, name: &'static str) -> Origin {
        self.watch.name(name);
        self.ledger.origin(name.as_bytes())
    }

    pub fn live_bytes(&self) -> u64 {
        self.ledger.totals().leaked_bytes
    }

    pub fn frame_is_full(&self) -> bool {
        self.frame_shortfall() == 0
    }

    fn frame_shortfall(&self) -> u64 {
        FRAME_ALLOCATIONS.saturating_sub(self.ledger.totals().allocations - self.allocations_before_frame)
    }

    /// A size between half of `typical` and one and a half times it.
    pub fn size_near(&mut self, typical: u64) -> u64 {
        typical / 2 + self.rng.u64(..=typical)
    }

    /// A number from `low` to `high`, as likely in one doubling as in another.
    pub fn log_uniform(&mut self, low: u64, high: u64) -> u64 {
        let doubling = low << self.rng.u32(..(high / low).ilog2());
        doubling + self.rng.u64(..=doubling)
    }

    #[inline(always)]
    pub fn alloc(&mut self, size: u64, origin: Origin) -> BlockId {
        let block = self.ledger.alloc(size, origin);
        self.push(Step::Alloc { block, size, align: 1 });
        block
    }

    pub fn alloc_table(&mut self, fields: u32, origin: Origin) -> BlockId {
        let block = self.ledger.alloc(u64::from(fields) * FIELD_BYTES, origin);
        self.push(Step::AllocTable { block, fields });
        block
    }

    #[inline(always)]
    pub fn free(&mut self, block: BlockId) {
        self.ledger.free(block);
        self.push(Step::Free(block));
    }

    /// Runs the collector, which should find exactly `garbage`.
    pub fn collect(&mut self, garbage: impl Iterator<Item = BlockId>) {
        for block in garbage {
            self.ledger.free(block);
            self.push(Step::Garbage(block));
        }
        self.push(Step::Collect);
    }

    /// Adds a step that neither allocates nor frees.
    #[inline(always)]
    pub fn push(&mut self, step: Step) {
        if self.steps.len() == BATCH_STEPS {
            self.flush();
        }
        self.steps.push(step);
    }

    #[cold]
    fn flush(&mut self) {
        self.sink_is_done = self.sink_is_done || (self.sink)(&self.steps).is_break();
        self.steps.clear();
    }

    pub fn end_frame(&mut self, had_input: bool) -> Result<(), Stop> {
        let mut temporaries = std::mem::take(&mut self.temporaries);
        while !self.frame_is_full() {
            let size = self.rng.u64(8..=128);
            for _ in 0..self.rng.u64(1..=LONGEST_BURST).min(self.frame_shortfall()) {
                temporaries.push(self.alloc(size, self.temporary));
            }
        }
        temporaries.drain(..).for_each(|block| self.free(block));
        self.temporaries = temporaries;
        self.leak();

        self.push(Step::Pause(Moment::Frame { had_input }));
        self.watch.end_frame(self.ledger.origins());
        self.allocations_before_frame = self.ledger.totals().allocations;
        self.frames += 1;
        if self.frames.is_multiple_of(256) {
            self.progress.set_position(self.frames);
        }
        if self.sink_is_done || self.frames >= self.recipe.frames { Err(Stop) } else { Ok(()) }
    }

    fn leak(&mut self) {
        self.leak_owed += self.recipe.leak_bytes_per_hour;
        while self.leak_owed >= LEAKED_BLOCK_BYTES * FRAMES_PER_HOUR {
            self.leak_owed -= LEAKED_BLOCK_BYTES * FRAMES_PER_HOUR;
            let origin = self.origin("planted leak");
            self.alloc(LEAKED_BLOCK_BYTES, origin);
        }
    }

    pub fn finish(mut self) -> Account {
        self.flush();
        let trend = self.watch.trend(self.ledger.origins(), self.recipe.workload.plan().cycle_frames);
        Account { ledger: self.ledger, trend: Some(trend), ..Account::default() }
    }
}
