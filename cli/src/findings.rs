//! What a command found, in the forms that the terminal, the JSON and the report share.

use std::{
    cmp::Reverse,
    fmt::{self, Display},
    time::Duration,
};

use serde::Serialize;
use snugheap_cli::{ledger::OriginTotals, trace::Damage};

use crate::{
    allocator::{Fault, heap::HeapSummary},
    history::Account,
    player::{Failure, Run},
    units,
};

const TYPES_LISTED: usize = 20;

/// One history, played on the heap.
pub struct Played {
    pub account: Account,
    pub run: Run,
    pub heap: HeapSummary,
}

/// What `--against` found.
pub struct Comparison {
    /// Under what terms.
    pub note: String,
    pub rows: Vec<PeerRow>,
}

#[derive(Serialize)]
pub struct PeerRow {
    pub allocator: String,
    pub budget: Option<u64>,
    #[serde(flatten)]
    pub figures: Option<PeerFigures>,
    /// Why there are no figures.
    pub error: Option<String>,
}

/// Memory is resident memory, less the program's own.
#[derive(Serialize)]
pub struct PeerFigures {
    pub failure: Option<Failure>,
    pub peak_live_bytes: u64,
    pub peak_resident_bytes: u64,
    pub final_live_bytes: u64,
    /// After the allocator's own call for giving memory back.
    pub final_resident_bytes: u64,
    pub seconds: f64,
}

pub struct Findings {
    pub headline: String,
    /// Labels and their text.
    pub facts: Vec<(&'static str, String)>,
    /// A command that plays the same history on the same heap.
    pub reproduce: String,
    /// The command's own members of the JSON object.
    pub extra_json: serde_json::Value,
    pub played: Played,
    pub comparison: Option<Comparison>,
}

/// Its first column is text, and the others are figures.
pub struct Table {
    pub heads: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

impl Findings {
    pub fn survived(&self) -> bool {
        self.played.run.failure.is_none()
    }

    pub fn warnings(&self) -> Vec<String> {
        let Damage {
            unknown_frees,
            missed_frees,
            may_lack_frees,
            failed_calls,
            cut_last_line,
            unterminated_last_line,
            cut_stream,
        } = self.played.account.damage;
        [
            (cut_stream, "the compressed stream is cut short; what it holds was used".into()),
            (cut_last_line, "the last line is cut short and was dropped".into()),
            (
                unterminated_last_line,
                "the last line has no newline, so it may be cut; it was used as it is".into(),
            ),
            (unknown_frees > 0, format!("skipped {}", units::counted(unknown_frees, "unknown free"))),
            (
                may_lack_frees,
                "the program has threads, so blocks that realloc freed may look live; \
                 a file from heaptrack --raw has them right"
                    .into(),
            ),
            (failed_calls > 0, format!("skipped {}", units::counted(failed_calls, "failed call"))),
            (
                missed_frees > 0,
                format!(
                    "kept {} whose ID or address was allocated again without a free",
                    units::counted(missed_frees, "block")
                ),
            ),
        ]
        .into_iter()
        .filter_map(|(applies, text)| applies.then_some(text))
        .chain(self.unexplained_memory())
        .chain(self.peers().iter().filter_map(|peer| {
            peer.error.as_ref().map(|error| format!("{} could not be measured: {error}", peer.allocator))
        }))
        .collect()
    }

    fn unexplained_memory(&self) -> Option<String> {
        let totals = self.played.account.ledger.totals();
        // Room for the traced allocator's headers and holes, and for code, stacks and the profiler.
        let explained = 2 * (totals.peak_live_bytes + 16 * totals.peak_live_objects) + (32 << 20);
        let resident = self.played.account.peak_resident_bytes.filter(|&resident| resident > explained)?;
        Some(format!(
            "the recorded process held {}, and its blocks only {}; heaptrack does not see memalign, mmap or a \
             program's own allocator, so the program may need far more than this trace does",
            units::bytes(resident),
            units::bytes(totals.peak_live_bytes)
        ))
    }

    pub fn largest_types(&self) -> Vec<&OriginTotals> {
        let mut types: Vec<_> =
            self.played.account.ledger.origins().iter().filter(|of| of.allocations > 0).collect();
        types.sort_by_key(|of| Reverse(of.peak_live_bytes));
        types.truncate(TYPES_LISTED);
        types
    }

    fn peers(&self) -> &[PeerRow] {
        self.comparison.as_ref().map_or(&[], |comparison| &comparison.rows)
    }

    pub fn json(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Json<'a> {
            survived: bool,
            verdict: &'a str,
            #[serde(flatten)]
            extra: &'a serde_json::Value,
            #[serde(flatten)]
            totals: &'a snugheap_cli::ledger::Totals,
            #[serde(flatten)]
            heap: &'a HeapSummary,
            seconds: f64,
            failure: &'a Option<Failure>,
            reproduce: &'a str,
            warnings: Vec<String>,
            types: Vec<&'a OriginTotals>,
            peers: &'a [PeerRow],
        }
        serde_json::to_string_pretty(&Json {
            survived: self.survived(),
            verdict: &self.headline,
            extra: &self.extra_json,
            totals: self.played.account.ledger.totals(),
            heap: &self.played.heap,
            seconds: self.played.run.busy.as_secs_f64(),
            failure: &self.played.run.failure,
            reproduce: &self.reproduce,
            warnings: self.warnings(),
            types: self.largest_types(),
            peers: self.peers(),
        })
    }
}

impl Comparison {
    pub fn table(&self) -> Table {
        let row = |peer: &PeerRow| {
            let cells = match &peer.figures {
                None => vec!["not measured".into()],
                Some(PeerFigures { failure: Some(failure), .. }) => {
                    vec![fault_name(&failure.fault).to_lowercase()]
                }
                Some(of) => vec![
                    units::bytes(of.peak_resident_bytes),
                    units::excess(of.peak_resident_bytes, of.peak_live_bytes),
                    units::bytes(of.final_resident_bytes),
                    units::duration(Duration::from_secs_f64(of.seconds)),
                ],
            };
            [vec![peer.allocator.clone()], cells].concat()
        };
        let whole = self.rows.iter().filter_map(|peer| peer.figures.as_ref()).find(|of| of.failure.is_none());
        let live = whole.map(|of| {
            let [peak, end] = [of.peak_live_bytes, of.final_live_bytes].map(units::bytes);
            vec!["(live data)".into(), peak, String::new(), end]
        });
        Table {
            heads: &["Allocator", "Peak resident", "Over live", "At end, trimmed", "Time"],
            rows: self.rows.iter().map(row).chain(live).collect(),
        }
    }
}

pub fn fault_name(fault: &Fault) -> &'static str {
    match fault {
        Fault::OutOfMemory(_) => "Out of memory",
        Fault::FailedCheck(_) => "Failed a check",
    }
}

/// The text for the terminal.
impl Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.headline)?;
        let width = self.facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, text) in &self.facts {
            writeln!(out, "  {label:width$}  {text}")?;
        }
        for warning in self.warnings() {
            writeln!(out, "Note: {warning}.")?;
        }
        self.comparison.as_ref().map_or(Ok(()), |peers| write!(out, "\n{}\n{}", peers.note, peers.table()))
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let heads = self.heads.iter().map(|&head| head.into()).collect();
        let rows = || [&heads].into_iter().chain(&self.rows);
        let width =
            |column| rows().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
        for row in rows() {
            for (column, cell) in row.iter().enumerate() {
                let width = width(column).unwrap_or(0);
                if column == 0 { write!(out, "  {cell:width$}")? } else { write!(out, "  {cell:>width$}")? }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
