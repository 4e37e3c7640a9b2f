//! The peak resident memory of one side, each in a process of its own. It reads Linux's `/proc`.

use std::process::Command;

use crate::case::{Case, Clock, Figure, Target};

/// Followed by the name of a case and the number of a side.
pub const FLAG: &str = "--resident-memory-of";
const ROUNDS: usize = 2;

pub fn figure(case: &Case, peer: usize) -> Option<Figure> {
    let of_side = |side: usize| {
        let arguments = ["--bench", FLAG, &case.name, &side.to_string()];
        let output = Command::new(std::env::current_exe().ok()?).args(arguments).output().ok()?;
        String::from_utf8(output.stdout).ok()?.trim().parse::<f64>().ok().map(|kib| kib * 1024.0)
    };
    Some(Figure {
        name: format!("{}: peak resident", case.name),
        ours: of_side(0)?,
        peer: Some((case.sides[peer].name, of_side(peer)?)),
        target: Some(Target::Size(1.0)),
    })
}

/// The other process's part.
pub fn print_peak(cases: &[Case], name: &str, side: &str) {
    let case = cases.iter().find(|case| case.name == name).expect("the case exists");
    let mut prepared = case.sides[side.parse::<usize>().expect("the side is a number")].prepare();
    (0..ROUNDS).for_each(|_| drop(prepared.round(Clock::Wall)));
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    println!("{}", peak.unwrap_or_default());
}
