//! Numbers the live blocks of a history and keeps its totals, whatever allocator it runs on.

use foldhash::HashMap;
use serde::Serialize;

/// A live block's number. Numbers are reused, so each is below the peak count of live blocks.
pub type BlockId = u32;

/// Names are cut to this many characters: C++ symbols can run to pages.
const LONGEST_NAME: usize = 200;

/// What a block is counted under: a type, or the function that allocated it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(u16);

impl Origin {
    /// Blocks without a name, and those of every name after the first 65,535.
    pub const UNNAMED: Self = Self(0);
}

/// The totals of a whole history. Sizes are as requested, without rounding or overhead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
    /// The most blocks live at once.
    pub peak_live_objects: u64,
    /// Bytes live now: at the end of a trace, those that it never freed.
    pub leaked_bytes: u64,
    /// Blocks live now.
    pub leaked_objects: u64,
    /// The size of the largest block.
    pub largest_bytes: u64,
}

/// The totals of one [`Origin`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct OriginTotals {
    /// The type or function, with control characters replaced.
    pub name: String,
    /// Blocks allocated.
    pub allocations: u64,
    /// Bytes live now.
    pub live_bytes: u64,
    /// The most bytes live at once.
    pub peak_live_bytes: u64,
}

/// Accounts for blocks as they are allocated and freed. Each call takes amortised constant time.
///
/// ```
/// let mut ledger = snugheap_cli::ledger::Ledger::default();
/// let mesh = ledger.origin(b"Mesh");
/// let first = ledger.alloc(100, mesh);
/// ledger.alloc(20, mesh);
/// ledger.free(first);
/// assert_eq!((ledger.totals().peak_live_bytes, ledger.totals().leaked_bytes), (120, 20));
/// assert_eq!(ledger.origins()[1].name, "Mesh");
/// ```
#[derive(Clone, Debug)]
pub struct Ledger {
    blocks: Vec<(u64, Origin)>,
    vacant: Vacancies,
    totals: Totals,
    origins: Vec<OriginTotals>,
    origin_by_name: HashMap<Box<[u8]>, Origin>,
    allocations_by_size: [u64; 65],
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            vacant: Vacancies::default(),
            totals: Totals::default(),
            origins: vec![OriginTotals { name: "(unnamed)".into(), ..OriginTotals::default() }],
            origin_by_name: HashMap::default(),
            allocations_by_size: [0; 65],
        }
    }
}

impl Ledger {
    /// The origin with this name, added if it is new.
    pub fn origin(&mut self, name: &[u8]) -> Origin {
        self.origin_shown_as(name, |name| String::from_utf8_lossy(shorten(name)).into())
    }

    /// Calls `show` only for a name that is new.
    pub(crate) fn origin_shown_as(&mut self, name: &[u8], show: impl FnOnce(&[u8]) -> String) -> Origin {
        if let Some(&origin) = self.origin_by_name.get(shorten(name)) {
            return origin;
        }
        let (Ok(index), false) = (u16::try_from(self.origins.len()), name.is_empty()) else {
            return Origin::UNNAMED;
        };
        self.origin_by_name.insert(shorten(name).into(), Origin(index));
        let name = printable(show(name).as_bytes(), LONGEST_NAME);
        self.origins.push(OriginTotals { name, ..OriginTotals::default() });
        Origin(index)
    }

    /// Counts a new block and gives it a number. `origin` must come from this ledger.
    #[inline(always)]
    pub fn alloc(&mut self, size: u64, origin: Origin) -> BlockId {
        let totals = &mut self.totals;
        totals.allocations += 1;
        totals.leaked_objects += 1;
        totals.leaked_bytes += size;
        totals.peak_live_bytes = totals.peak_live_bytes.max(totals.leaked_bytes);
        totals.largest_bytes = totals.largest_bytes.max(size);
        self.allocations_by_size[(u64::BITS - size.saturating_sub(1).leading_zeros()) as usize] += 1;

        let of_origin = &mut self.origins[usize::from(origin.0)];
        of_origin.allocations += 1;
        of_origin.live_bytes += size;
        of_origin.peak_live_bytes = of_origin.peak_live_bytes.max(of_origin.live_bytes);

        if let Some(block) = self.vacant.take(self.blocks.len()) {
            self.blocks[block as usize] = (size, origin);
            return block;
        }
        totals.peak_live_objects += 1;
        self.blocks.push((size, origin));
        (self.blocks.len() - 1) as BlockId
    }

    /// Counts a block as freed. It must be live.
    #[inline]
    pub fn free(&mut self, block: BlockId) {
        let (size, origin) = self.blocks[block as usize];
        self.totals.frees += 1;
        self.totals.leaked_objects -= 1;
        self.totals.leaked_bytes -= size;
        self.origins[usize::from(origin.0)].live_bytes -= size;
        self.vacant.numbers.push(block);
    }

    /// The totals so far.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// The totals of each origin, in order of first mention, after [`Origin::UNNAMED`].
    pub fn origins(&self) -> &[OriginTotals] {
        &self.origins
    }

    /// Item `n` counts the allocations of at most 2<sup>n</sup> bytes that no earlier item counts.
    pub fn allocations_by_size(&self) -> &[u64] {
        &self.allocations_by_size
    }
}

/// The numbers of freed blocks. Handing them out in order keeps the tables that they index in the cache;
/// otherwise every wave of frees would shuffle them further, and a long trace would slow down.
#[derive(Clone, Debug, Default)]
struct Vacancies {
    numbers: Vec<BlockId>,
    /// This many of the first are in falling order.
    ordered: usize,
}

impl Vacancies {
    /// All numbers are below `bound`.
    #[inline(always)]
    fn take(&mut self, bound: usize) -> Option<BlockId> {
        if self.numbers.len() - self.ordered > bound / 16 + 1024 {
            self.order(bound);
        }
        let number = self.numbers.pop();
        self.ordered = self.ordered.min(self.numbers.len());
        number
    }

    /// Linear in `bound`, which the frees since the last call have paid for.
    #[cold]
    fn order(&mut self, bound: usize) {
        let mut bits = vec![0_u64; bound.div_ceil(64)];
        self.numbers.drain(..).for_each(|number| bits[number as usize / 64] |= 1 << (number % 64));
        for (index, mut word) in bits.into_iter().enumerate().rev() {
            while let Some(bit) = word.checked_ilog2() {
                self.numbers.push(index as BlockId * 64 + bit);
                word ^= 1 << bit;
            }
        }
        self.ordered = self.numbers.len();
    }
}

/// As much of a name as can be shown, at four bytes a character.
pub(crate) fn shorten(name: &[u8]) -> &[u8] {
    &name[..name.len().min(4 * LONGEST_NAME)]
}

/// Text from a file, cut to `longest` characters and unable to steer a terminal.
pub(crate) fn printable(text: &[u8], longest: usize) -> String {
    let harmless = |c: char| match c {
        '\t' => ' ',
        c if c.is_control() => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    String::from_utf8_lossy(text).chars().take(longest).map(harmless).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_wave_of_frees_each_number_comes_back_once_and_in_order() {
        let mut ledger = Ledger::default();
        let mut blocks: Vec<_> = (0..5000).map(|_| ledger.alloc(8, Origin::UNNAMED)).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut blocks);
        blocks.truncate(3000);
        blocks.iter().for_each(|&block| ledger.free(block));
        blocks.sort_unstable();
        blocks.push(5000);
        assert!(blocks.iter().all(|&block| ledger.alloc(8, Origin::UNNAMED) == block));
    }
}
