//! Decides when a game's heap compacts, so that long pauses fall where the player expects one.

use core::fmt;
use core::time::Duration;

use crate::compact::{Compaction, Pace};
use crate::heap::{Heap, Outlook};
use crate::step::StepLimit;

/// Waste is worth a cycle of steps once it is this part of the used bytes. A cycle's work follows the
/// used bytes, so this bounds the work for each byte gained.
const TOLERATED_PART: usize = 16;
/// When the budget is running out, a smaller part is worth it.
const TOLERATED_PART_WHEN_TIGHT: usize = 256;
/// Unless the budget is running out, less waste than this never starts a cycle.
const NEGLIGIBLE_BYTES: usize = 256 << 10;
/// Less waste than this is not worth even a checkpoint's step. A heap that only grows has about so much.
const TRIFLING_BYTES: usize = 8 << 10;
/// Leases that come and go start a cycle only after this many frames of rest from the last such one.
const REST_FRAMES: u32 = 60;

/// Why a [`Schedule`] compacted. See [`Schedule::frame`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Reason {
    /// A full compaction, behind a loading screen.
    LevelLoad,
    /// A larger step, at a checkpoint.
    Checkpoint,
    /// A full compaction, because there has been no input for a while.
    Idle,
    /// A small step, because a sixteenth of the used bytes could go back to the system. Waste that comes and
    /// goes has to last longer each time.
    Waste,
    /// A small step, because the holes have grown larger than the room that is left.
    Pressure,
    /// A small step, to drop objects whose last owner is gone, fix links, or finish a cycle.
    Upkeep,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LevelLoad => "level load",
            Self::Checkpoint => "checkpoint",
            Self::Idle => "idle",
            Self::Waste => "waste",
            Self::Pressure => "pressure",
            Self::Upkeep => "upkeep",
        })
    }
}

/// What a [`Schedule`] did, and why. See [`Schedule::frame`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Scheduled {
    /// Why it compacted.
    pub reason: Reason,
    /// What that achieved.
    pub compaction: Compaction,
}

/// Compacts one heap at the right moments: call it each frame, at each checkpoint and at each level load.
///
/// It reads no clock, and by default limits its steps in bytes, so the same calls give the same layout.
///
/// ```
/// use snugheap::{Heap, Reason, Schedule};
/// use std::time::Duration;
///
/// let (mut heap, mut schedule) = (Heap::new(8 << 20)?, Schedule::default());
/// let frame = Duration::from_micros(16_667);
/// assert!(schedule.frame(&mut heap, frame, true).is_none());
///
/// let all: Vec<_> = (0..20_000).map(|i| heap.alloc([i; 32]).unwrap()).collect();
/// all.iter().step_by(2).try_for_each(|&handle| heap.free(handle))?;
/// assert_eq!(schedule.frame(&mut heap, frame, true).unwrap().reason, Reason::Waste);
/// # Ok::<(), snugheap::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schedule {
    frame_limit: StepLimit,
    checkpoint_limit: StepLimit,
    idle_after: Duration,
    /// How long there has been no input. `None` once that stretch has had its compaction.
    idle_for: Option<Duration>,
    /// Why the cycle that is under way began.
    cycle: Option<Reason>,
    /// The frames to go until the end of a lease may start a cycle.
    rest_frames: u32,
    patience: Patience,
}

/// Holds back cycles whose only gain is memory for the system, when the program keeps needing it again.
///
/// Each such cycle doubles the frames that waste must last before the next, and a long calm halves them.
#[derive(Clone, Debug, Default)]
struct Patience {
    needed_frames: u32,
    wasteful_frames: u32,
    calm_frames: u32,
}

impl Patience {
    const MOST_FRAMES: u32 = 1024;

    /// Whether the waste has lasted long enough for a cycle. Call it once for each frame outside a cycle.
    fn runs_out(&mut self, is_wasteful: bool) -> bool {
        self.wasteful_frames = if is_wasteful { self.wasteful_frames + 1 } else { 0 };
        self.calm_frames += 1;
        if self.wasteful_frames > self.needed_frames {
            *self = Self {
                needed_frames: (2 * self.needed_frames + 1).min(Self::MOST_FRAMES),
                ..Self::default()
            };
            return true;
        }
        if self.calm_frames > Self::MOST_FRAMES {
            (self.needed_frames, self.calm_frames) = (self.needed_frames / 2, 0);
        }
        false
    }
}

impl Default for Schedule {
    /// Steps of 512 KiB, or of one array of up to 4 MiB, in frames. Steps of 16 MiB at checkpoints, and a full
    /// compaction after 10 s without input.
    fn default() -> Self {
        Self {
            frame_limit: StepLimit::bytes(512 << 10).or_one_array_of(4 << 20),
            checkpoint_limit: StepLimit::bytes(16 << 20),
            idle_after: Duration::from_secs(10),
            idle_for: Some(Duration::ZERO),
            cycle: None,
            rest_frames: 0,
            patience: Patience::default(),
        }
    }
}

impl Schedule {
    /// Sets what one frame may spend on compaction.
    ///
    /// ```
    /// use snugheap::{Heap, Schedule, StepLimit};
    /// use std::time::Duration;
    ///
    /// let mut schedule = Schedule::default()
    ///     .frame_limit(StepLimit::time(Duration::from_micros(100)))
    ///     .checkpoint_limit(StepLimit::time(Duration::from_millis(8)))
    ///     .idle_after(Duration::MAX);
    /// assert!(schedule.checkpoint(&mut Heap::new(1 << 20)?).is_none());
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    #[must_use]
    pub fn frame_limit(self, frame_limit: StepLimit) -> Self {
        Self { frame_limit, ..self }
    }

    /// Sets what one checkpoint may spend on compaction. See [`frame_limit`](Self::frame_limit) for an
    /// example.
    #[must_use]
    pub fn checkpoint_limit(self, checkpoint_limit: StepLimit) -> Self {
        Self { checkpoint_limit, ..self }
    }

    /// Sets how long the player must be away before a frame may take a full compaction. See
    /// [`frame`](Self::frame) for an example.
    #[must_use]
    pub fn idle_after(self, idle_after: Duration) -> Self {
        Self { idle_after, ..self }
    }

    /// Call once a frame, with the time since the last one. Most frames do nothing, in constant time.
    ///
    /// The others take one step within the [frame's limit](Self::frame_limit), or a full compaction once the
    /// player is [idle](Self::idle_after). If the program releases counted objects faster than such steps drop
    /// them, a step also drops as many as have been allocated since the last.
    ///
    /// ```
    /// use snugheap::{Heap, Reason, Schedule};
    /// use std::time::Duration;
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let (map, _hero) = (heap.alloc([0_u8; 9000])?, heap.alloc([0_u8; 9000])?);
    /// heap.free(map)?;
    ///
    /// let second = Duration::from_secs(1);
    /// let mut schedule = Schedule::default().idle_after(2 * second);
    /// assert!(schedule.frame(&mut heap, second, false).is_none());
    /// let scheduled = schedule.frame(&mut heap, second, false).unwrap();
    /// assert!(scheduled.reason == Reason::Idle && scheduled.compaction.done);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn frame(&mut self, heap: &mut Heap, elapsed: Duration, had_input: bool) -> Option<Scheduled> {
        self.idle_for = if had_input {
            Some(Duration::ZERO)
        } else {
            self.idle_for.map(|idle| idle.saturating_add(elapsed))
        };
        self.rest_frames = self.rest_frames.saturating_sub((!heap.is_compacting()).into());
        self.heed_ended_leases(heap);
        if !had_input
            && self.idle_for.is_some_and(|idle| idle >= self.idle_after)
            && heap.outlook(StepLimit::NONE).waste > TRIFLING_BYTES
        {
            self.idle_for = None;
            return Some(self.conclude(Reason::Idle, heap.compact()));
        }
        let outlook = heap.outlook(self.frame_limit);
        let reason = if heap.is_compacting() {
            self.cycle.unwrap_or(Reason::Upkeep)
        } else if let Some(reason) = self.reason_for_cycle(&outlook) {
            reason
        } else {
            let compaction =
                outlook.has_chores.then(|| heap.scheduled_step(self.frame_limit, Pace::Chores))?;
            return Some(Scheduled { reason: Reason::Upkeep, compaction });
        };
        self.cycle = Some(reason);
        let pace = if reason == Reason::Pressure { Pace::Pressed } else { Pace::Scheduled };
        Some(self.conclude(reason, heap.scheduled_step(self.frame_limit, pace)))
    }

    /// Call at a moment that can take a few milliseconds, such as a door or a save. It takes one step
    /// within the [checkpoint's limit](Self::checkpoint_limit), or gives `None` if there is nothing to gain.
    ///
    /// ```
    /// use snugheap::{Heap, Reason, Schedule};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// let (map, _hero) = (heap.alloc([0_u8; 9000])?, heap.alloc([0_u8; 9000])?);
    /// heap.free(map)?;
    /// assert_eq!(Schedule::default().checkpoint(&mut heap).unwrap().reason, Reason::Checkpoint);
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn checkpoint(&mut self, heap: &mut Heap) -> Option<Scheduled> {
        self.rest_frames = 0;
        self.heed_ended_leases(heap);
        let outlook = heap.outlook(self.checkpoint_limit);
        let is_worth_it = outlook.waste > TRIFLING_BYTES || outlook.has_chores || heap.is_compacting();
        is_worth_it.then(|| {
            self.conclude(Reason::Checkpoint, heap.scheduled_step(self.checkpoint_limit, Pace::Scheduled))
        })
    }

    /// Call between unloading one level and loading the next. It always [compacts fully](Heap::compact).
    ///
    /// ```
    /// use snugheap::{Heap, Schedule};
    ///
    /// let mut heap = Heap::new(1 << 20)?;
    /// assert!(Schedule::default().level_load(&mut heap).is_some_and(|it| it.compaction.done));
    /// # Ok::<(), snugheap::Error>(())
    /// ```
    pub fn level_load(&mut self, heap: &mut Heap) -> Option<Scheduled> {
        Some(self.conclude(Reason::LevelLoad, heap.compact()))
    }

    fn heed_ended_leases(&mut self, heap: &mut Heap) {
        if self.rest_frames == 0 && heap.heed_ended_leases() {
            self.rest_frames = REST_FRAMES;
        }
    }

    fn reason_for_cycle(&mut self, &Outlook { waste, used, room, .. }: &Outlook) -> Option<Reason> {
        if waste > room && waste > used / TOLERATED_PART_WHEN_TIGHT {
            return Some(Reason::Pressure);
        }
        self.patience.runs_out(waste > (used / TOLERATED_PART).max(NEGLIGIBLE_BYTES)).then_some(Reason::Waste)
    }

    fn conclude(&mut self, reason: Reason, compaction: Compaction) -> Scheduled {
        if compaction.done {
            self.cycle = None;
        }
        Scheduled { reason, compaction }
    }
}
