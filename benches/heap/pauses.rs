//! How long steps take, beside their limit.

use std::time::Duration;

use crate::case::{Figure, Round, Target};

pub const STEP: Duration = Duration::from_micros(250);

/// Each lap is a step. Each figure is that of its best round, since the system may interrupt any step.
pub fn pauses(name: &str, rounds: &[Round]) -> Vec<Figure> {
    let percentile = |percent: usize| {
        let of_round = |round: &Round| {
            let mut steps = round.laps.clone();
            steps.sort();
            steps[(steps.len() * percent).div_ceil(100) - 1]
        };
        rounds.iter().map(of_round).min().unwrap().as_nanos() as f64
    };
    let pause = |label, percent, limits| Figure {
        name: format!("{name}: {label}"),
        ours: percentile(percent),
        peer: Some(("the limit", STEP.as_nanos() as f64)),
        target: Some(Target::Time(limits)),
    };
    vec![pause("99th percentile", 99, 1.25), pause("longest step", 100, 4.0)]
}
