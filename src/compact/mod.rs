//! Compaction: passes over the store that close its holes.

mod cycle;
mod futility;
mod links;
mod order;
mod report;
mod room;
mod scramble;
mod search;
mod slide;

pub(crate) use cycle::Pace;
use cycle::{Backlog, Phase};
use futility::{Refusals, Settled};
pub use report::{Compaction, Forecast};
use room::Credit;
use slide::Stranded;

/// What compaction remembers between calls.
pub(crate) struct Compactor {
    phase: Phase,
    stranded: Stranded,
    /// A cycle begins only once the released objects are dropped. This is how many more drops it waits for.
    awaited: Option<usize>,
    backlog: Option<Backlog>,
    /// Objects have moved since the links were last fixed.
    links_are_stale: bool,
    /// The step in hand gives no pages back.
    keeps_pages: bool,
    settled: Settled,
    refusals: Refusals,
    credit: Credit,
    /// The last search without a limit failed, which only leases can cause.
    was_blocked: bool,
    compacts_on_failure: bool,
    tally: Tally,
}

/// How much compaction there has been.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) compactions: usize,
    pub(crate) forced_compactions: usize,
    pub(crate) forced_bytes: u64,
}

impl Compactor {
    pub(crate) fn new(compacts_on_failure: bool) -> Self {
        Self {
            phase: Phase::Idle,
            stranded: Stranded::default(),
            awaited: None,
            backlog: None,
            links_are_stale: false,
            keeps_pages: false,
            settled: Settled::default(),
            refusals: Refusals::default(),
            credit: Credit::default(),
            was_blocked: false,
            compacts_on_failure,
            tally: Tally::default(),
        }
    }

    /// Notes that objects, or the places in their links, have changed outside a compaction.
    pub(crate) fn outdate_links(&mut self) {
        self.links_are_stale = true;
    }

    pub(crate) fn tally(&self) -> Tally {
        self.tally
    }
}
