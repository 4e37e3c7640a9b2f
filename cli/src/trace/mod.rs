//! Streams allocation traces: snugheap's own, heaptrack's and mtrace's; plain, zstd or gzip.
//!
//! The content tells the format and the compression. Memory follows the live blocks and the names in
//! the trace, not its length.

mod addresses;
mod blocks;
mod callers;
mod error;
mod fields;
mod heaptrack;
mod lines;
mod mtrace;
mod native;
mod symbols;
#[cfg(test)]
mod tests;

use std::io::Read;

use serde::Serialize;

pub use self::error::{Error, Problem};
use self::{blocks::Blocks, fields::Fields, lines::Lines};
use crate::ledger::{BlockId, Ledger, printable};

/// The longest line, in bytes.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// The largest block, in bytes.
pub const MAX_BLOCK_BYTES: u64 = 16 << 30;
/// The most blocks live at once, and the most rows in each table of types, names or call stacks.
pub const MAX_OBJECTS: u64 = 100_000_000;
/// The strictest alignment.
pub const MAX_ALIGN: u16 = 4096;

/// One thing that the traced program did. Every `Free` names a live block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It allocated a block.
    Alloc {
        /// The block's number until it is freed.
        block: BlockId,
        /// Its size in bytes.
        size: u64,
        /// Its alignment, a power of two; 1 if the trace does not say.
        align: u16,
    },
    /// It freed a block.
    Free(BlockId),
    /// It ran a full compaction.
    Compact,
}

/// The format that a trace turned out to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// What snugheap's recorder writes.
    Snugheap,
    /// heaptrack's usual, interpreted output.
    Heaptrack,
    /// The output of `heaptrack --raw`.
    HeaptrackRaw,
    /// The log of glibc's `mtrace()`.
    Mtrace,
}

/// What was wrong with a trace that could still be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Damage {
    /// Frees of blocks that were not live. They are skipped.
    pub unknown_frees: u64,
    /// Allocations at an ID or address that was still live, and whose older block was never freed. It stays,
    /// as a leak.
    pub missed_frees: u64,
    /// An interpreted heaptrack file of a program with threads has live blocks at its end. Some may have been
    /// freed by a `realloc` that was logged late, which only a raw file shows.
    pub may_lack_frees: bool,
    /// Calls that failed in the traced program. They are skipped.
    pub failed_calls: u64,
    /// The last line was cut short, and was dropped.
    pub cut_last_line: bool,
    /// The last line of a snugheap trace had no newline but made sense, and was used.
    pub unterminated_last_line: bool,
    /// The compressed stream ended early.
    pub cut_stream: bool,
}

/// Reads a trace in pieces, in time linear in its length.
///
/// ```
/// use snugheap_cli::trace::{Event, Reader};
///
/// let mut reader = Reader::new(&b"a 70 24\nf 70\nf 9\n"[..])?;
/// let mut events = Vec::new();
/// while reader.read(|event| events.push(event))? {}
/// assert_eq!(events, [Event::Alloc { block: 0, size: 24, align: 1 }, Event::Free(0)]);
/// assert_eq!(reader.ledger().totals().peak_live_bytes, 24);
/// assert_eq!(reader.damage().unknown_frees, 1);
/// # Ok::<(), snugheap_cli::trace::Error>(())
/// ```
pub struct Reader<'a> {
    lines: Lines<'a>,
    parser: Parser,
}

impl<'a> Reader<'a> {
    /// Starts on `input`, which needs no buffering.
    ///
    /// # Errors
    /// If its first bytes cannot be read.
    pub fn new(input: impl Read + 'a) -> Result<Self, Error> {
        Ok(Self { lines: Lines::new(input)?, parser: Parser::default() })
    }

    /// Hands the next few thousand events to `emit`. Returns whether there may be more.
    ///
    /// # Errors
    /// If the input cannot be read, is no trace, has a bad line or passes a limit of this module. The
    /// events before that point are handed over first, so they always add up to the ledger.
    pub fn read(&mut self, emit: impl FnMut(Event)) -> Result<bool, Error> {
        let parser = &mut self.parser;
        let more = self.lines.read(|line| parser.parse(line)).and_then(|more| {
            if !more {
                parser.blocks.damage.cut_stream = self.lines.was_cut();
                parser
                    .parse_unterminated(&self.lines.take_rest())
                    .and_then(|()| parser.finish())
                    .map_err(|problem| self.lines.at_line(problem))?;
            }
            Ok(more)
        });
        parser.blocks.take_events().for_each(emit);
        let more = more?;
        match parser.syntax {
            None if self.lines.was_cut() => Err(Error::CutBeforeStart),
            None if !more => Err(Error::Empty),
            _ => Ok(more),
        }
    }

    /// The format, once enough has been read to tell.
    pub fn format(&self) -> Option<Format> {
        self.parser.syntax.as_ref().map(|syntax| match syntax {
            Syntax::Native(_) => Format::Snugheap,
            Syntax::Heaptrack(heaptrack) if heaptrack.is_raw() => Format::HeaptrackRaw,
            Syntax::Heaptrack(_) => Format::Heaptrack,
            Syntax::Mtrace => Format::Mtrace,
        })
    }

    /// What the events so far add up to.
    pub fn ledger(&self) -> &Ledger {
        &self.parser.blocks.ledger
    }

    /// Ends the reading and keeps the ledger.
    pub fn into_ledger(self) -> Ledger {
        self.parser.blocks.ledger
    }

    /// The most resident memory that the profiler saw its process hold, if it says. Far more than the live
    /// bytes means that the trace lacks blocks, or that the process has other uses for memory.
    pub fn peak_resident_bytes(&self) -> Option<u64> {
        match &self.parser.syntax {
            Some(Syntax::Heaptrack(heaptrack)) => heaptrack.peak_resident_bytes(),
            _ => None,
        }
    }

    /// The damage met so far.
    pub fn damage(&self) -> Damage {
        self.parser.blocks.damage
    }
}

enum Syntax {
    Native(native::Native),
    Heaptrack(Box<heaptrack::Heaptrack>),
    Mtrace,
}

impl Syntax {
    /// Tells the format from the first line that is neither blank nor a comment.
    fn of(line: &[u8]) -> Result<Self, Problem> {
        match Fields::new(line).word() {
            b"a" | b"f" | b"t" | b"c" => Ok(Self::Native(native::Native::default())),
            b"v" => Ok(Self::Heaptrack(Box::default())),
            b"=" | b"@" | b"+" | b"-" | b"<" => Ok(Self::Mtrace),
            _ => Err(Problem::NoTrace { found: printable(line.trim_ascii(), 24) }),
        }
    }
}

#[derive(Default)]
struct Parser {
    syntax: Option<Syntax>,
    blocks: Blocks,
}

impl Parser {
    #[inline]
    fn parse(&mut self, line: &[u8]) -> Result<(), Problem> {
        // A file whose lines end in bare carriage returns would pass for one line of a kind to skip.
        if self.syntax.is_none() && line.trim_ascii().contains(&b'\r') {
            return Err(Problem::BareCarriageReturn);
        }
        let mut fields = Fields::new(line);
        let kind = fields.word();
        match kind.first() {
            None => return Ok(()),
            Some(b'#') => return self.parse_comment(line),
            Some(_) => {}
        }
        let syntax = match &mut self.syntax {
            Some(syntax) => syntax,
            unknown => unknown.insert(Syntax::of(line)?),
        };
        match syntax {
            Syntax::Native(native) => native.parse(kind, fields, &mut self.blocks),
            Syntax::Heaptrack(heaptrack) => heaptrack.parse(kind, fields, &mut self.blocks),
            Syntax::Mtrace => mtrace::parse(kind, fields, &mut self.blocks),
        }
    }

    #[cold]
    fn parse_comment(&mut self, line: &[u8]) -> Result<(), Problem> {
        if native::is_header(line)? {
            self.blocks.start_recording()?;
            self.syntax.get_or_insert_with(|| Syntax::Native(native::Native::default()));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Problem> {
        match &mut self.syntax {
            Some(Syntax::Heaptrack(heaptrack)) => heaptrack.finish(&mut self.blocks),
            _ => Ok(()),
        }
    }

    /// A profiler ends every line, so there a missing newline means a cut, even if the fragment parses.
    /// People also write snugheap traces in editors, which may leave the last newline out.
    fn parse_unterminated(&mut self, line: &[u8]) -> Result<(), Problem> {
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let may_be_whole = !self.blocks.damage.cut_stream;
        let is_only_line = self.syntax.is_none();
        if may_be_whole && matches!(self.syntax, None | Some(Syntax::Native(_))) {
            match self.parse(line) {
                Ok(()) => {
                    self.blocks.damage.unterminated_last_line = true;
                    return Ok(());
                }
                Err(Problem::Missing { .. }) if !is_only_line => {}
                // What a crash leaves where a file's last block was never written.
                Err(_) if line.ends_with(b"\0") && !is_only_line => {}
                Err(problem) => return Err(problem),
            }
        }
        self.blocks.damage.cut_last_line = true;
        Ok(())
    }
}
