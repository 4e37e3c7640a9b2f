//! Why a trace could not be read.

use super::{MAX_BLOCK_BYTES, MAX_LINE_BYTES, MAX_OBJECTS};

/// Why a trace could not be read. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Reading or decompressing failed.
    #[error("cannot be read: {0}")]
    Read(std::io::Error),
    /// There is nothing but blank lines and comments.
    #[error("not a trace: it is empty")]
    Empty,
    /// The compressed stream ends before it yields a line.
    #[error("the compressed stream is cut short before its first line")]
    CutBeforeStart,
    /// One line is at fault.
    #[error("line {number}: {problem}")]
    Line {
        /// Its number, from 1.
        number: u64,
        /// What is wrong with it.
        problem: Problem,
    },
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Read(error)
    }
}

/// What is wrong with a line.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The first line belongs to no known format.
    #[error(
        "not a trace: expected `a ID SIZE`, or the output of heaptrack or mtrace \
         (plain, zstd or gzip), found `{found}`"
    )]
    NoTrace {
        /// How the line starts.
        found: String,
    },
    /// A field is wrong.
    #[error("expected {expected}, found `{found}`")]
    Unexpected {
        /// What belongs there.
        expected: &'static str,
        /// How the field starts.
        found: String,
    },
    /// The line ends too soon.
    #[error("expected {expected}, found the end of the line")]
    Missing {
        /// What should follow.
        expected: &'static str,
    },
    /// The trace is of a later version of its format.
    #[error("this is version {found} of the {format} format, and this program reads up to version {newest}")]
    Version {
        /// The format's name.
        format: &'static str,
        /// The trace's version.
        found: u64,
        /// The newest version known here.
        newest: u64,
    },
    /// A recording starts in the middle of the file.
    #[error(
        "a second recording starts here. The blocks of two processes or runs do not add up, \
         so record each into a file of its own"
    )]
    SecondRecording,
    /// heaptrack's `I` line, which marks the end of the recorded command, does not come.
    #[error(
        "expected heaptrack's `I` line after the command on its `X` line. \
         If the command has several lines, put it in a script and record again"
    )]
    EndlessCommand,
    /// The first line holds a carriage return that no line feed follows.
    #[error("lines must end in LF or CRLF, and these end in a bare CR")]
    BareCarriageReturn,
    /// The line passes [`MAX_LINE_BYTES`].
    #[error("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    LineTooLong,
    /// A block of this size passes [`MAX_BLOCK_BYTES`].
    #[error("a size of {0} bytes is past the limit of {limit} GiB for one block", limit = MAX_BLOCK_BYTES >> 30)]
    BlockTooLarge(u64),
    /// The count of these things passes [`MAX_OBJECTS`].
    #[error("more {0} than the limit of {MAX_OBJECTS}")]
    TooMany(&'static str),
}

impl Problem {
    /// Refuses one more of `things` if there are `count` already and that is the limit.
    #[inline]
    pub(super) fn check_room(count: usize, things: &'static str) -> Result<(), Self> {
        if (count as u64) < MAX_OBJECTS { Ok(()) } else { Err(Self::TooMany(things)) }
    }

    /// Adds a row to a table of `things`, within the limit.
    pub(super) fn append<T>(table: &mut Vec<T>, row: T, things: &'static str) -> Result<(), Self> {
        Self::check_room(table.len(), things).map(|()| table.push(row))
    }
}
