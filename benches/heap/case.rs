//! One piece of work, as snugheap and its peers do it. Criterion and the scoreboard both run these.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Times the parts of a round that count. The rest of the round is free.
#[derive(Default)]
pub struct Watch {
    laps: Vec<Duration>,
}

impl Watch {
    /// Never inlined, so that a profiler can collect inside it alone.
    #[inline(never)]
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = black_box(black_box(work)());
        self.laps.push(start.elapsed());
        result
    }
}

/// One run of one side.
pub struct Round {
    pub laps: Vec<Duration>,
    /// A digest of what the side computed. Sides that do the same work agree on it, round for round.
    pub outcome: u64,
}

impl Round {
    pub fn time(&self) -> Duration {
        self.laps.iter().sum()
    }
}

/// Does one round of the work, and returns its [outcome](Round::outcome).
pub trait Work: FnMut(&mut Watch) -> u64 + 'static {}

impl<F: FnMut(&mut Watch) -> u64 + 'static> Work for F {}

/// A side that has been set up.
pub struct Prepared(Box<dyn Work>);

impl Prepared {
    pub fn round(&mut self) -> Round {
        let mut watch = Watch::default();
        let outcome = (self.0)(&mut watch);
        Round { laps: watch.laps, outcome }
    }
}

/// snugheap or a peer.
pub struct Side {
    pub name: &'static str,
    set_up: Box<dyn Fn() -> Prepared>,
}

impl Side {
    pub fn prepare(&self) -> Prepared {
        (self.set_up)()
    }
}

/// What snugheap aims for, against the peer.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// At least this many times the peer's rate.
    Rate(f64),
    /// At most this many times the peer's time.
    Time(f64),
    /// At most this many times the peer's bytes.
    Size(f64),
}

/// A geometric mean over the cases that name it.
#[derive(Clone, Copy, PartialEq)]
pub struct Mean {
    pub name: &'static str,
    pub target: Target,
}

/// One row of the scoreboard. Its amounts are nanoseconds, or bytes if the target is a size.
pub struct Figure {
    pub name: String,
    pub ours: f64,
    pub peer: Option<(&'static str, f64)>,
    pub target: Option<Target>,
}

/// Makes further rows out of snugheap's rounds and the peer's.
pub type Analysis = fn(name: &str, ours: &[Round], peer: &[Round]) -> Vec<Figure>;

pub struct Case {
    pub name: String,
    /// How many times a round does the work that the name describes.
    pub operations: usize,
    /// snugheap, then the peers. The fastest peer is the one that counts.
    pub sides: Vec<Side>,
    pub target: Option<Target>,
    pub mean: Option<Mean>,
    /// With an analysis, outcomes are its input and need not agree.
    pub analysis: Option<Analysis>,
}

impl Case {
    pub fn new<W: Work>(
        name: impl Into<String>,
        operations: usize,
        set_up: impl Fn() -> W + 'static,
    ) -> Self {
        Self { name: name.into(), operations, sides: Vec::new(), target: None, mean: None, analysis: None }
            .peer("snugheap", set_up)
    }

    pub fn peer<W: Work>(mut self, name: &'static str, set_up: impl Fn() -> W + 'static) -> Self {
        self.sides.push(Side { name, set_up: Box::new(move || Prepared(Box::new(set_up()))) });
        self
    }

    pub fn target(self, target: impl Into<Option<Target>>) -> Self {
        Self { target: target.into(), ..self }
    }

    pub fn mean(self, mean: Mean) -> Self {
        Self { mean: Some(mean), ..self }
    }

    pub fn analysis(self, analysis: Analysis) -> Self {
        Self { analysis: Some(analysis), ..self }
    }
}
