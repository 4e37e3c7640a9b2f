//! Decides when a game's heap compacts, so that the player never notices.

use core::fmt;
use core::time::Duration;

use crate::compact::{Compaction, StepLimit};
use crate::heap::Heap;

/// Waste is worth a cycle of steps once it is this part of the used bytes. A cycle's work follows the
/// used bytes, so this bounds the work for each byte gained.
const TOLERATED_PART: usize = 16;
/// When the budget is running out, a smaller part is worth it.
const TOLERATED_PART_WHEN_TIGHT: usize = 256;
/// Unless the budget is running out, less waste than this never starts a cycle.
const NEGLIGIBLE_BYTES: usize = 256 << 10;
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
    /// The waste that the last cycle left. Another would not get it either, unless a lease ends.
    stubborn_bytes: usize,
    /// The leases that were out at the last frame.
    leases: usize,
    /// A lease has ended since the stubborn bytes were counted.
    lease_ended: bool,
    /// The frames to go until that may start a cycle.
    rest_frames: u32,
    /// A frame has skipped an object, which a checkpoint's limit may cover.
    skipped: bool,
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

    /// Call once for each frame outside a cycle.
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
    /// Steps of 512 KiB in frames and 16 MiB at checkpoints, and a full compaction after 10 s without input.
    fn default() -> Self {
        Self {
            frame_limit: StepLimit::bytes(512 << 10),
            checkpoint_limit: StepLimit::bytes(16 << 20),
            idle_after: Duration::from_secs(10),
            idle_for: Some(Duration::ZERO),
            cycle: None,
            stubborn_bytes: 0,
            leases: 0,
            lease_ended: false,
            rest_frames: 0,
            skipped: false,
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
    /// player is [idle](Self::idle_after).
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
        let waste = self.new_waste(heap);
        if !had_input && self.idle_for.is_some_and(|idle| idle >= self.idle_after) && wasted_bytes(heap) > 0 {
            self.idle_for = None;
            return Some(self.compact(heap, Reason::Idle));
        }
        let reason = if heap.is_compacting() {
            self.cycle.unwrap_or(Reason::Upkeep)
        } else if let Some(reason) = self.reason_for_cycle(heap, waste) {
            reason
        } else {
            let compaction = heap.has_chores().then(|| heap.do_chores(self.frame_limit))?;
            return Some(Scheduled { reason: Reason::Upkeep, compaction });
        };
        self.cycle = Some(reason);
        Some(self.step(heap, self.frame_limit, reason))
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
        let is_worth_it =
            self.new_waste(heap) > 0 || self.skipped || heap.is_compacting() || heap.has_chores();
        is_worth_it.then(|| self.step(heap, self.checkpoint_limit, Reason::Checkpoint))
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
        Some(self.compact(heap, Reason::LevelLoad))
    }

    /// The waste beyond what the last cycle had to leave.
    fn new_waste(&mut self, heap: &Heap) -> usize {
        let (waste, leases) = (wasted_bytes(heap), heap.store.leases());
        self.lease_ended |= leases < core::mem::replace(&mut self.leases, leases);
        if self.lease_ended && self.rest_frames == 0 {
            (self.stubborn_bytes, self.lease_ended, self.rest_frames) = (0, false, REST_FRAMES);
        }
        self.stubborn_bytes = self.stubborn_bytes.min(waste);
        waste - self.stubborn_bytes
    }

    fn reason_for_cycle(&mut self, heap: &Heap, waste: usize) -> Option<Reason> {
        let (used, room) = (heap.store.used_bytes(), heap.store.room_above_top());
        if waste > room && waste > used / TOLERATED_PART_WHEN_TIGHT {
            return Some(Reason::Pressure);
        }
        self.patience.runs_out(waste > (used / TOLERATED_PART).max(NEGLIGIBLE_BYTES)).then_some(Reason::Waste)
    }

    fn compact(&mut self, heap: &mut Heap, reason: Reason) -> Scheduled {
        let compaction = heap.compact();
        self.conclude(heap, reason, compaction)
    }

    fn step(&mut self, heap: &mut Heap, limit: StepLimit, reason: Reason) -> Scheduled {
        let compaction = heap.compact_step(limit);
        self.conclude(heap, reason, compaction)
    }

    fn conclude(&mut self, heap: &Heap, reason: Reason, compaction: Compaction) -> Scheduled {
        let is_small = matches!(reason, Reason::Waste | Reason::Pressure | Reason::Upkeep);
        self.skipped = is_small && (self.skipped || compaction.skipped_objects > 0);
        if compaction.done {
            (self.cycle, self.leases) = (None, heap.store.leases());
            self.stubborn_bytes = heap.stranded_bytes();
        }
        Scheduled { reason, compaction }
    }
}

fn wasted_bytes(heap: &Heap) -> usize {
    let forecast = heap.forecast();
    forecast.reclaimed_bytes + forecast.surplus_bytes
}
