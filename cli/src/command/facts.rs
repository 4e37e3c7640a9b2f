//! The lines that several commands print.

use std::{ffi::OsStr, time::Duration};

use crate::{
    allocator::{Fault, heap::HeapSummary, pauses::Cause},
    findings::Played,
    player::Failure,
    units::{self, bytes, counted},
};

pub type Fact = (&'static str, String);

pub fn cause(failure: &Failure) -> Fact {
    let (Fault::OutOfMemory(message) | Fault::FailedCheck(message)) = &failure.fault;
    ("Cause", message.clone())
}

/// The heap's own figures, which end at a failure.
pub fn heap(played: &Played) -> Vec<Fact> {
    let until = if played.run.failure.is_some() { " before the failure" } else { "" };
    let used = format!("{}{until}, holes and bookkeeping included", bytes(played.heap.peak_used_bytes));
    let figures = [peak_live(played), ("Peak used", used), compactions(&played.heap)];
    figures.into_iter().chain(pauses(&played.heap)).collect()
}

pub fn peak_live(played: &Played) -> Fact {
    let text = match played.run.failure {
        Some(_) => format!("{} before the failure", bytes(played.run.peak_live_bytes)),
        None => history_peak(played),
    };
    ("Peak live", text)
}

/// The most that the history holds, whether the heap got that far or not.
pub fn history_peak(played: &Played) -> String {
    let totals = played.account.ledger.totals();
    format!("{}; {}", bytes(totals.peak_live_bytes), counted(totals.peak_live_objects, "object"))
}

/// What the history holds at its end, and who holds most of it.
pub fn still_live(played: &Played) -> String {
    let ledger = &played.account.ledger;
    let totals = ledger.totals();
    let largest = ledger.origins()[1..].iter().filter(|of| of.live_bytes > 0).max_by_key(|of| of.live_bytes);
    let largest =
        largest.map(|of| format!("; {} from {}", bytes(of.live_bytes), of.name)).unwrap_or_default();
    format!("{} in {}{largest}", bytes(totals.leaked_bytes), counted(totals.leaked_objects, "object"))
}

pub fn compactions(heap: &HeapSummary) -> Fact {
    let [all, forced] = [heap.compactions, heap.forced_compactions].map(units::count);
    ("Compactions", format!("{all}; {forced} forced by a request that did not fit"))
}

/// A line for each cause.
fn pauses(heap: &HeapSummary) -> impl Iterator<Item = Fact> {
    heap.pauses.iter().enumerate().map(|(index, of)| {
        let [p99, longest] =
            [of.p99_nanos, of.longest_nanos].map(|ns| units::duration(Duration::from_nanos(ns)));
        let usual = if of.cause == Cause::FrameStep { format!("99% within {p99}, ") } else { String::new() };
        let text = format!("{} × {}: {usual}longest {longest}", units::count(of.count), of.cause.name());
        (if index == 0 { "Pauses" } else { "" }, text)
    })
}

pub fn replay_command(trace: &OsStr, budget: Option<u64>) -> String {
    let path = trace.to_string_lossy();
    let path = shlex::try_quote(&path).expect("an argument holds no NUL");
    let budget = budget.map(|budget| format!(" --budget {}", units::exact_bytes(budget)));
    format!("snugheap replay {path}{}", budget.unwrap_or_default())
}
