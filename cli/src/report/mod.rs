//! `--report`: fills templates/report.html with a command's findings.

mod chart;
mod destination;
pub mod map;

use std::time::Duration;

use anyhow::Result;
use askama::Template;

pub use self::destination::Destination;
use self::{
    chart::{Axis, Chart, Zone},
    map::Maps,
};
use crate::{
    findings::{Findings, Played, Table, fault_name},
    history::History,
    timeline::Point,
    units::{self, FRAMES_PER_HOUR, FRAMES_PER_SECOND, bytes, clock_time, count, counted},
};

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    findings: &'a Findings,
    has_frames: bool,
    memory: Chart,
    maps: &'a Maps,
    mapped_at: String,
    /// What the sizes and the types cover, if that is more than the heap played.
    extent: &'static str,
    pauses: Option<Chart>,
    pause_table: Table,
    sizes: Option<Chart>,
    types: Table,
}

pub fn render(findings: &Findings, history: &History, maps: &Maps) -> Result<String> {
    let played = &findings.played;
    let micros = |power: usize| units::duration(Duration::from_micros(1 << power));
    let page = Page {
        findings,
        has_frames: history.has_frames(),
        memory: memory_chart(played, history.has_frames())?,
        maps,
        mapped_at: if history.has_frames() { units::game_time(maps.at) } else { counted(maps.at, "event") },
        extent: match (findings.survived(), history.has_frames()) {
            (true, _) => "",
            (false, true) => ", to the end of the frame that failed",
            (false, false) => ", in the whole trace, past the failure",
        },
        pauses: histogram(&played.heap.pauses_by_length, "pause", &micros)?,
        pause_table: pause_table(played),
        sizes: histogram(played.account.ledger.allocations_by_size(), "allocation", &|power| {
            bytes(1 << power)
        })?,
        types: type_table(findings),
    };
    Ok(page.render()?)
}

fn memory_chart(played: &Played, has_frames: bool) -> Result<Chart> {
    let points = played.run.timeline.points();
    let end = points.last().map_or(0, |point| point.at);
    let (unit, suffix) = match end {
        _ if !has_frames => count_unit(end),
        _ if end >= 3 * FRAMES_PER_HOUR => (FRAMES_PER_HOUR, " h"),
        _ if end >= 180 * FRAMES_PER_SECOND => (60 * FRAMES_PER_SECOND, " min"),
        _ => (FRAMES_PER_SECOND, " s"),
    };
    let x = Axis { end, unit, label: &|value| tick(value, suffix) };

    let top = points.iter().map(|point| point.used_bytes).chain(played.heap.budget).max().unwrap_or(0);
    let unit = 1 << ((top / 4).max(1).ilog2() / 10 * 10);
    let y = Axis { end: top, unit, label: &|value| bytes((value * unit as f64) as u64) };

    let start = Point::default();
    let zone = |(before, point): (&Point, &Point)| {
        let (live, used) = (bytes(point.live_bytes), bytes(point.used_bytes));
        let when = match has_frames {
            true => format!("From {} to {}", clock_time(before.at), clock_time(point.at)),
            false => format!("Events {} to {}", count(point.at.min(before.at + 1)), count(point.at)),
        };
        let mut tip = format!("{when}\nPeak live: {live}\nPeak used: {used}");
        let forced = point.forced_compactions - before.forced_compactions;
        if point.compactions > before.compactions || forced > 0 {
            tip += &format!(
                "\nCompactions: {}; {} forced",
                count(point.compactions - before.compactions),
                count(forced)
            );
        }
        if let Some(failure) = played.run.failure.as_ref().filter(|_| point.at == end) {
            tip += &format!("\n{} here", fault_name(&failure.fault));
        }
        Zone { weight: point.at - before.at, tip }
    };
    Ok(Chart {
        drawings: chart::memory(points, played.heap.budget, played.run.failure.is_some(), &x, &y)?,
        zones: [&start].into_iter().chain(points).zip(points).map(zone).collect(),
    })
}

/// Item `n` of `counts` is for things up to `bound(n)`. Empty items at both ends are left out.
fn histogram(counts: &[u64], thing: &str, bound: &dyn Fn(usize) -> String) -> Result<Option<Chart>> {
    let occupied = |count: &u64| *count > 0;
    let Some((first, last)) = counts.iter().position(occupied).zip(counts.iter().rposition(occupied)) else {
        return Ok(None);
    };
    let counts = &counts[first..=last];
    let end = counts.iter().copied().max().unwrap_or(0);
    let (unit, suffix) = count_unit(end);
    let y = Axis { end: end.max(4), unit, label: &|value| tick(value, suffix) };
    let zone = |(power, &count): (usize, &u64)| {
        let from = if power == 0 { "Up".into() } else { format!("Over {}, up", bound(power - 1)) };
        Zone { weight: 1, tip: format!("{from} to {}\n{}", bound(power), counted(count, thing)) }
    };
    Ok(Some(Chart {
        drawings: chart::bars(counts, &|index| bound(first + index), &y)?,
        zones: (first..).zip(counts).map(zone).collect(),
    }))
}

fn count_unit(largest: u64) -> (u64, &'static str) {
    let units = [(1_000_000_000, "G"), (1_000_000, "M"), (1000, "k")];
    units.into_iter().find(|(unit, _)| largest >= 2 * unit).unwrap_or((1, ""))
}

fn tick(value: f64, suffix: &str) -> String {
    if value == 0.0 { "0".into() } else { format!("{}{suffix}", (value * 1000.0).round() / 1000.0) }
}

fn pause_table(played: &Played) -> Table {
    let time = |nanos| units::duration(Duration::from_nanos(nanos));
    let rows = played.heap.pauses.iter().map(|of| {
        vec![
            of.cause.name().into(),
            count(of.count),
            time(of.median_nanos),
            time(of.p99_nanos),
            time(of.longest_nanos),
        ]
    });
    Table { heads: &["Cause", "Count", "Median", "99%", "Longest"], rows: rows.collect() }
}

fn type_table(findings: &Findings) -> Table {
    let rows = findings.largest_types().into_iter().map(|of| {
        vec![of.name.clone(), bytes(of.peak_live_bytes), bytes(of.live_bytes), count(of.allocations)]
    });
    Table { heads: &["Type or caller", "Peak live", "Live at end", "Allocations"], rows: rows.collect() }
}
