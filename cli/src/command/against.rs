//! `--against`: the same history on other allocators, each in a process of its own, one after another.
//!
//! A first process plays the history on no allocator at all. Its resident memory is the program's own,
//! and is taken off the others', moment by moment.

use std::{
    alloc::System,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{fit::smallest_sizes, progress_bar};
use crate::{
    allocator::{
        Allocator,
        arena::{Arena, ArenaKind},
        heap::{HeapAllocator, Settings},
        in_most_room,
        peer::{self, Nothing, Peer},
    },
    args::{PeerName, name_of},
    findings::{Comparison, PeerFigures, PeerRow},
    history::{History, Moment},
    player::{Player, Run},
    search::Contender,
    units::bytes_rounded_up,
};

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Subject {
    Nothing,
    Heap(Settings),
    Peer(PeerName),
}

impl Subject {
    fn name(self) -> String {
        match self {
            Self::Nothing => "baseline".into(),
            Self::Heap(_) => "snugheap".into(),
            Self::Peer(peer) => name_of(peer),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Measurement {
    run: Run,
    trimmed_bytes: u64,
}

pub fn ensure_built_in(peers: &[PeerName]) -> Result<()> {
    match peers.iter().find(|peer| matches!(peer, PeerName::Mimalloc | PeerName::Jemalloc)) {
        Some(&peer) if !cfg!(feature = "c-allocators") => {
            bail!("{} is not in this build; build again with `--features c-allocators`", name_of(peer))
        }
        _ => Ok(()),
    }
}

/// Without a `budget`, the heap gets the smallest that survives: in a loose one it has no cause to compact.
pub fn compare(history: &History, budget: Option<u64>, peers: &[PeerName]) -> Result<Comparison> {
    let (budget, remark) = match budget {
        Some(budget) => (Some(budget), ""),
        None => (smallest_sizes(history, [Contender::Heap])?[0], ", the smallest that survives"),
    };
    let held = match budget {
        Some(budget) => format!("Only snugheap is held to a budget: {}{remark}.", bytes_rounded_up(budget)),
        None => "None is held to a budget.".into(),
    };
    let note = format!("The same history, each in a process of its own. {held}");
    Ok(Comparison { note, rows: rows(budget, peers, |subject| spawn(history, subject)) })
}

/// A process that fails costs only its own row.
fn rows(
    budget: Option<u64>,
    peers: &[PeerName],
    measure: impl Fn(Subject) -> Result<Measurement>,
) -> Vec<PeerRow> {
    let baseline = measure(Subject::Nothing);
    let row = |subject: Subject, budget| {
        let measured = match &baseline {
            Ok(baseline) => measure(subject).map(|measurement| figures(measurement, baseline)),
            Err(error) => Err(anyhow!("{error:#}")),
        };
        let error = measured.as_ref().err().map(|error| format!("{error:#}"));
        PeerRow { allocator: subject.name(), budget, figures: measured.ok(), error }
    };
    let distinct = peers.iter().enumerate().filter(|(index, peer)| !peers[..*index].contains(peer));
    let heap = row(Subject::Heap(Settings::compacting(budget)), budget);
    [heap].into_iter().chain(distinct.map(|(_, &peer)| row(Subject::Peer(peer), None))).collect()
}

fn figures(Measurement { run, trimmed_bytes }: Measurement, baseline: &Measurement) -> PeerFigures {
    let own = baseline.run.timeline.points();
    let own_bytes =
        |at| own.get(own.partition_point(|point| point.at < at)).map_or(0, |point| point.used_bytes);
    let resident =
        run.timeline.points().iter().map(|point| point.used_bytes.saturating_sub(own_bytes(point.at)));
    PeerFigures {
        peak_live_bytes: run.peak_live_bytes,
        peak_resident_bytes: resident.max().unwrap_or(0),
        final_live_bytes: run.live_bytes,
        final_resident_bytes: trimmed_bytes.saturating_sub(baseline.trimmed_bytes),
        seconds: run.busy.as_secs_f64(),
        failure: run.failure,
    }
}

fn spawn(history: &History, subject: Subject) -> Result<Measurement> {
    let job = serde_json::to_string(&(history, subject))?;
    let program = std::env::current_exe().context("cannot find this program to start it again")?;
    let mut command = Command::new(program);
    // mimalloc does not notice `refuse_huge_pages`, and would still give memory back only 2 MiB at a time.
    command.args(["measure", &job]).env("MIMALLOC_ALLOW_THP", "0");
    // A trace may be named `/dev/stdin`.
    let output = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start the process for {}", subject.name()))?;
    ensure!(output.status.success(), "the process for {} ended with {}", subject.name(), output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The work of the process that `spawn` starts.
pub fn measure(job: &str) -> Result<String> {
    #[cfg(unix)]
    crate::own_memory::keep_apart();
    let (history, subject): (History, Subject) = serde_json::from_str(job)?;
    ensure!(resident_bytes() > 0, "this system does not tell a process's resident memory");
    refuse_huge_pages();
    let job = (&history, subject);
    let in_arena = |kind| play(job, Peer::new(in_most_room(|bytes| Arena::new(kind, bytes))?));
    let measurement = match subject {
        Subject::Nothing => play(job, Nothing),
        Subject::Heap(settings) => play(job, HeapAllocator::new(settings)?),
        Subject::Peer(PeerName::Dlmalloc) => in_arena(ArenaKind::Dlmalloc),
        Subject::Peer(PeerName::Talc) => in_arena(ArenaKind::Talc),
        Subject::Peer(PeerName::Rlsf) => in_arena(ArenaKind::Rlsf),
        Subject::Peer(PeerName::System) => play(job, Peer::new(System)),
        #[cfg(feature = "c-allocators")]
        Subject::Peer(PeerName::Mimalloc) => play(job, Peer::new(peer::Mimalloc)),
        #[cfg(feature = "c-allocators")]
        Subject::Peer(PeerName::Jemalloc) => play(job, Peer::new(peer::Jemalloc)),
        #[cfg(not(feature = "c-allocators"))]
        Subject::Peer(peer) => bail!("{} is not in this build", name_of(peer)),
    };
    Ok(serde_json::to_string(&measurement?)?)
}

fn play((history, subject): (&History, Subject), allocator: impl Allocator) -> Result<Measurement> {
    let mut player = Player::new(allocator, history).with_gauge(resident_bytes);
    let account = history.play(&progress_bar(subject.name()), &mut |steps| player.play(steps))?;
    let run = player.finish();
    drop(account);
    player.allocator.pause(Moment::Compact);
    // Or only the system allocator would be rid of what the program itself has freed.
    peer::Malloc::trim(&mut System);
    Ok(Measurement { run, trimmed_bytes: resident_bytes() })
}

/// Transparent huge pages would round an allocator's memory up, by a setting of the machine.
fn refuse_huge_pages() {
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes only numbers, and changes only the size of this process's future pages.
    unsafe {
        let [on, unused]: [libc::c_ulong; 2] = [1, 0];
        libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused);
    }
}

fn resident_bytes() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_fails_costs_only_its_own_row() {
        let rows = rows(Some(1 << 20), &[PeerName::Talc, PeerName::System], |subject| match subject {
            Subject::Peer(PeerName::Talc) => bail!("killed"),
            _ => Ok(Measurement { run: Run::default(), trimmed_bytes: 0 }),
        });
        let outcomes = rows.iter().map(|row| (&*row.allocator, row.figures.is_some(), row.error.as_deref()));
        assert!(outcomes.eq([
            ("snugheap", true, None),
            ("talc", false, Some("killed")),
            ("system", true, None)
        ]));
    }
}
