//! Why a save could not be written or loaded.

use alloc::string::String;
use core::fmt;

use crate::error::{BrokenRule, Error};

/// Why [`Heap::save`](crate::Heap::save) or [`HeapBuilder::load`](crate::HeapBuilder::load) failed. `E` is the
/// error of the serde format.
///
/// ```
/// use snugheap::{Heap, SaveError, Schema};
///
/// let mut json = serde_json::Deserializer::from_str(r#"{"format": 99}"#);
/// let error = Heap::builder().budget(1 << 20).load(&Schema::new(), &mut json).unwrap_err();
/// assert!(matches!(error, SaveError::Version { found: 99, .. }));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text explains its fields")]
pub enum SaveError<E> {
    /// The heap cannot be saved as it is, or cannot be made, or has no room for the save.
    Heap(Error),
    /// The format could not write, or could not read: the save is cut short, or is something else.
    Format(E),
    /// The save has the format version `found`, and this release reads those from 1 to `newest`.
    Version { found: u32, newest: u32 },
    /// The save has a type of this `name`, and the schema has none.
    UnknownType { name: String },
    /// An object of the type of this `name` could not be written or read, because of `problem`.
    Object { name: String, problem: String },
    /// The save has been damaged or edited, so that `rule` does not hold.
    Invalid { rule: &'static str },
}

impl<E: fmt::Display> fmt::Display for SaveError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heap(error) => error.fmt(f),
            Self::Format(error) => write!(f, "the save could not be written or read: {error}"),
            Self::Version { found, newest } => {
                write!(
                    f,
                    "the save has format version {found}, and this release reads versions 1 to {newest}"
                )
            }
            Self::UnknownType { name } => {
                write!(f, "the save has a type named {name:?}, which the schema lacks")
            }
            Self::Object { name, problem } => write!(f, "in an object of the type named {name:?}: {problem}"),
            Self::Invalid { rule } => write!(f, "the save is damaged: expected that {rule}"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> core::error::Error for SaveError<E> {}

impl<E> From<Error> for SaveError<E> {
    fn from(error: Error) -> Self {
        Self::Heap(error)
    }
}

impl<E> From<BrokenRule> for SaveError<E> {
    fn from(BrokenRule(rule): BrokenRule) -> Self {
        Self::Invalid { rule }
    }
}

/// Carries an error past the format, which can pass on only its own and may not keep even a message.
pub(super) struct Aside<E>(core::cell::Cell<Option<SaveError<E>>>);

impl<E> Aside<E> {
    pub(super) fn new() -> Self {
        Self(None.into())
    }

    /// Keeps `error`, and returns a message for the format to stop with.
    pub(super) fn put(&self, error: impl Into<SaveError<E>>) -> &'static str {
        self.0.set(Some(error.into()));
        "the heap has stopped"
    }

    /// The reason why the format has stopped with `error`.
    pub(super) fn or(&self, error: E) -> SaveError<E> {
        self.0.take().unwrap_or(SaveError::Format(error))
    }
}
