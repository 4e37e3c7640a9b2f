//! One piece of work, as snugheap and its peers do it. Criterion and the scoreboard both run these.

use std::hint::black_box;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// What a [`Watch`] reads.
#[derive(Clone, Copy)]
pub enum Clock {
    Wall,
    /// The thread's processor time, page faults included. It leaves out the turns of other programs.
    Processor,
}

impl Clock {
    fn now(self, start: Instant) -> Duration {
        match self {
            Self::Wall => start.elapsed(),
            Self::Processor => ThreadTime::now().as_duration(),
        }
    }
}

/// Times the parts of a round that count. The rest of the round is free.
pub struct Watch {
    clock: Clock,
    laps: Vec<Duration>,
}

impl Watch {
    /// Never inlined, so that a profiler can collect inside it alone.
    #[inline(never)]
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let before = self.clock.now(start);
        let result = black_box(black_box(work)());
        self.laps.push(self.clock.now(start) - before);
        result
    }

    /// For work that other threads do.
    pub fn time_on_the_wall<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.clock = Clock::Wall;
        self.time(work)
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

/// Makes `calls` calls a round, numbered from zero, and sums what they give.
pub fn repeat<S: 'static>(
    mut state: S,
    calls: usize,
    call: impl Fn(&mut S, usize) -> u64 + 'static,
) -> impl Work {
    move |watch| watch.time(|| (0..calls).map(|number| call(black_box(&mut state), number)).sum())
}

/// Makes `calls` calls a round, going through `items` again and again, and sums what they give.
pub fn each<S: 'static, I: 'static>(
    (mut state, items): (S, Vec<I>),
    calls: usize,
    call: impl Fn(&mut S, &I) -> u64 + 'static,
) -> impl Work {
    move |watch| {
        let mut pass = || black_box(&items).iter().map(|item| call(&mut state, item)).sum::<u64>();
        watch.time(|| (0..calls / items.len()).map(|_| pass()).sum())
    }
}

/// Times one call a round, on a state that is built anew for it.
pub fn once<S>(build: impl Fn() -> S + 'static, call: impl Fn(&mut S) -> u64 + 'static) -> impl Work {
    move |watch| {
        let mut state = build();
        watch.time(|| call(&mut state))
    }
}

/// Drops a value that the optimiser must have built, and counts one.
pub fn consume<T>(value: T) -> u64 {
    drop(black_box(value));
    1
}

/// A side that has been set up.
pub struct Prepared(Box<dyn Work>);

impl Prepared {
    pub fn round(&mut self, clock: Clock) -> Round {
        let mut watch = Watch { clock, laps: Vec::new() };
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

/// Makes further rows out of snugheap's rounds and those of the peer, if there is one.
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
    pub compares_resident_memory: bool,
}

impl Case {
    pub fn new<W: Work>(
        name: impl Into<String>,
        operations: usize,
        set_up: impl Fn() -> W + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            operations,
            sides: Vec::new(),
            target: None,
            mean: None,
            analysis: None,
            compares_resident_memory: false,
        }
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

    pub fn with_resident_memory(self) -> Self {
        Self { compares_resident_memory: true, ..self }
    }

    pub fn analysis(self, analysis: Analysis) -> Self {
        Self { analysis: Some(analysis), ..self }
    }
}
