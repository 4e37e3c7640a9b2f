//! A trace that is decoded once and kept, eight bytes an event, to be tried in many sizes.

use std::ops::ControlFlow;

use anyhow::Result;
use indicatif::ProgressBar;
use snugheap_cli::ledger::Totals;

use super::{History, Moment, Step};

/// Few enough to stay in the processor's cache until they are played.
const BATCH_STEPS: usize = 256;

/// A step of a trace: from the top, 32 bits of size in words, 28 of block number and 4 of kind.
#[derive(Clone, Copy)]
struct Packed(u64);

impl Packed {
    /// The kinds below these are allocations, by the logarithm of their alignment.
    const FREE: u64 = 14;
    const COMPACT: u64 = 15;

    /// The reader's limits keep each field within its bits.
    #[inline]
    fn new(step: Step) -> Self {
        Self(match step {
            Step::Alloc { block, size, align } => {
                size.div_ceil(8) << 32 | u64::from(block) << 4 | u64::from(align.ilog2())
            }
            Step::Free(block) => u64::from(block) << 4 | Self::FREE,
            Step::Pause(Moment::Compact) => Self::COMPACT,
            _ => unreachable!("a trace has no other steps"),
        })
    }

    #[inline(always)]
    fn step(self) -> Step {
        let block = self.0 as u32 >> 4;
        match self.0 & 15 {
            Self::FREE => Step::Free(block),
            Self::COMPACT => Step::Pause(Moment::Compact),
            shift => Step::Alloc { block, size: (self.0 >> 32) * 8, align: 1 << shift },
        }
    }
}

pub struct Decoded<'a> {
    pub totals: Totals,
    history: &'a History,
    /// `None` for a trace that is too long to keep, and is read again each time.
    steps: Option<Vec<Packed>>,
}

impl<'a> Decoded<'a> {
    /// Keeps the steps of a trace if they take no more than `most_bytes`.
    pub fn new(history: &'a History, most_bytes: u64, progress: &ProgressBar) -> Result<Self> {
        let mut kept = Some(Vec::new());
        let account = history.play(progress, &mut |steps| {
            kept.take_if(|kept| {
                ((kept.len() + steps.len()) * size_of::<Packed>()) as u64 > most_bytes
                    || kept.try_reserve(steps.len()).is_err()
            });
            if let Some(kept) = &mut kept {
                kept.extend(steps.iter().copied().map(Packed::new));
            }
            ControlFlow::Continue(())
        })?;
        Ok(Self { totals: *account.ledger.totals(), history, steps: kept })
    }

    /// Hands over steps until `take` fails. Sizes may come rounded up to whole words.
    #[inline]
    pub fn try_each<E>(&self, mut take: impl FnMut(&[Step]) -> Result<(), E>) -> Result<Result<(), E>> {
        if let Some(steps) = &self.steps {
            let mut batch = Vec::new();
            return Ok(steps.chunks(BATCH_STEPS).try_for_each(|packed| {
                batch.clear();
                batch.extend(packed.iter().map(|packed| packed.step()));
                take(&batch)
            }));
        }
        let mut outcome = Ok(());
        self.history.play(&ProgressBar::hidden(), &mut |steps| {
            outcome = take(steps);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use snugheap_cli::trace::{MAX_ALIGN, MAX_BLOCK_BYTES, MAX_OBJECTS};

    use super::*;

    #[test]
    fn the_largest_step_of_a_trace_survives_packing() {
        let block = MAX_OBJECTS as u32;
        for step in [Step::Alloc { block, size: MAX_BLOCK_BYTES, align: MAX_ALIGN }, Step::Free(block)] {
            assert_eq!(Packed::new(step).step(), step);
        }
    }

    #[test]
    fn a_trace_too_long_to_keep_gives_the_same_steps() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "t 0 64 Mesh\na 0 16 0\na 1 0\nf 0\nc\na 2 8\n").unwrap();
        let history = History::Trace(file.path().into());
        let [kept, read_again] = [40, 39].map(|most_bytes| {
            let decoded = Decoded::new(&history, most_bytes, &ProgressBar::hidden()).unwrap();
            assert_eq!(decoded.steps.is_some(), most_bytes == 40);
            let mut steps = Vec::new();
            let outcome = decoded.try_each(|batch| {
                steps.extend_from_slice(batch);
                if batch.contains(&Step::Pause(Moment::Compact)) { Err("stopped") } else { Ok(()) }
            });
            assert_eq!(outcome.unwrap(), Err("stopped"));
            steps
        });
        assert_eq!((kept.len(), kept), (5, read_again));
    }
}
