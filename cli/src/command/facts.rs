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

pub fn peak_live(played: &Played) -> Fact {
    let totals = played.account.ledger.totals();
    let objects = counted(totals.peak_live_objects, "object");
    ("Peak live", format!("{}; {objects}", bytes(totals.peak_live_bytes)))
}

pub fn peak_used(heap: &HeapSummary) -> Fact {
    ("Peak used", format!("{}, holes and bookkeeping included", bytes(heap.peak_used_bytes)))
}

pub fn compactions(heap: &HeapSummary) -> Fact {
    let [all, forced] = [heap.compactions, heap.forced_compactions].map(units::count);
    ("Compactions", format!("{all}; {forced} forced by a request that did not fit"))
}

/// A line for each cause.
pub fn pauses(heap: &HeapSummary) -> impl Iterator<Item = Fact> {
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
