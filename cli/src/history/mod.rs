//! A history: the steps of a trace or a workload, the same whichever allocator takes them.

pub mod decoded;
pub mod trend;
pub mod workload;

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    path::Path,
    sync::mpsc,
    thread,
};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use snugheap_cli::{
    ledger::{BlockId, Ledger},
    trace::{Damage, Event, Format, Reader},
};

use self::{trend::Trend, workload::Recipe};

/// A point at which an allocator may tidy up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Frame {
        had_input: bool,
    },
    Checkpoint,
    LevelLoad,
    /// The program asked for a full compaction.
    Compact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Alloc {
        block: BlockId,
        size: u64,
        align: u16,
    },
    Free(BlockId),
    Pause(Moment),
    /// Allocates a block of empty references.
    AllocTable {
        block: BlockId,
        fields: u32,
    },
    /// Puts `new` in a field that should hold `old`.
    Store {
        table: BlockId,
        field: u16,
        old: Option<BlockId>,
        new: BlockId,
    },
    /// Leaves a block to the collector.
    Manage(BlockId),
    /// The `Collect` that follows should find this block unreachable.
    Garbage(BlockId),
    Collect,
}

/// The bytes of one field of a table.
pub const FIELD_BYTES: u64 = 8;

/// The words of a block. A size that the machine cannot address becomes one that every allocator refuses.
#[inline]
pub fn words(size: u64) -> usize {
    usize::try_from(size.div_ceil(8)).unwrap_or(usize::MAX)
}

impl From<Event> for Step {
    #[inline]
    fn from(event: Event) -> Self {
        match event {
            Event::Alloc { block, size, align } => Self::Alloc { block, size, align },
            Event::Free(block) => Self::Free(block),
            Event::Compact => Self::Pause(Moment::Compact),
        }
    }
}

/// Takes the next steps of a history, and says whether it wants more.
pub type Sink<'a> = &'a mut dyn FnMut(&[Step]) -> ControlFlow<()>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum History {
    /// A file, or standard input for `-`.
    Trace(OsString),
    Workload(Recipe),
}

/// What is known of a history once it has been played.
#[derive(Default)]
pub struct Account {
    pub ledger: Ledger,
    pub format: Option<Format>,
    pub damage: Damage,
    /// The traced process's, if the trace says.
    pub peak_resident_bytes: Option<u64>,
    pub trend: Option<Trend>,
}

impl History {
    pub fn has_frames(&self) -> bool {
        matches!(self, Self::Workload(_))
    }

    /// Refuses a pipe, for a job that plays the history more than once.
    pub fn ensure_repeatable(&self) -> Result<()> {
        if let Self::Trace(path) = self {
            let path = Path::new(path);
            let is_pipe = path == "-" || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
            ensure!(
                !is_pipe,
                "{}: fit, --report and --against read the trace more than once, so save it to a file first",
                path.display()
            );
        }
        Ok(())
    }

    pub fn play(&self, progress: &ProgressBar, sink: Sink) -> Result<Account> {
        match self {
            Self::Workload(recipe) => Ok(recipe.play(progress, sink)),
            Self::Trace(path) => {
                play_trace(path.as_ref(), progress, sink).with_context(|| path.display().to_string())
            }
        }
    }

    /// Like `play`, while another thread prepares the steps. If `sink` stops early, the account runs
    /// past that point by a distance that varies.
    pub fn play_reading_ahead(&self, progress: &ProgressBar, sink: Sink) -> Result<Account> {
        /// Enough to make waking the other thread cheap.
        const HANDOVER_STEPS: usize = 16 << 10;
        let (sender, batches) = mpsc::sync_channel(4);
        thread::scope(|scope| {
            let reader = scope.spawn(move || {
                let mut batch = Vec::new();
                let account = self.play(progress, &mut |steps| {
                    batch.extend_from_slice(steps);
                    if batch.len() < HANDOVER_STEPS {
                        return ControlFlow::Continue(());
                    }
                    let full = std::mem::replace(&mut batch, Vec::with_capacity(2 * HANDOVER_STEPS));
                    sender.send(full).map_or(ControlFlow::Break(()), ControlFlow::Continue)
                });
                _ = sender.send(batch);
                account
            });
            _ = batches.into_iter().try_for_each(|steps| sink(&steps));
            join(reader)
        })
    }
}

/// Waits for a thread, and passes its panic on.
pub fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn play_trace(path: &Path, progress: &ProgressBar, sink: Sink) -> Result<Account> {
    let input: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(path).context("cannot be opened")?;
        progress.set_length(file.metadata()?.len());
        Box::new(file)
    };
    progress.set_position(0);
    let mut reader = Reader::new(progress.wrap_read(input))?;
    let mut steps = Vec::new();
    loop {
        steps.clear();
        let more = reader.read(|event| steps.push(event.into()))?;
        if sink(&steps).is_break() || !more {
            let (format, damage, peak_resident_bytes) =
                (reader.format(), reader.damage(), reader.peak_resident_bytes());
            return Ok(Account {
                ledger: reader.into_ledger(),
                format,
                damage,
                peak_resident_bytes,
                trend: None,
            });
        }
    }
}
