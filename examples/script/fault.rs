//! Why a script stopped.

use std::fmt;

use snugheap::{AllocError, Error};

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// The heap refused a request.
    Heap(Error),
    /// The script has a mistake in it.
    Script(String),
}

impl Fault {
    pub fn script(problem: impl Into<String>) -> Self {
        Self::Script(problem.into())
    }

    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Heap(error) if error.is_out_of_memory())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heap(error) => error.fmt(f),
            Self::Script(problem) => f.write_str(problem),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Heap(error)
    }
}

impl<T> From<AllocError<T>> for Fault {
    fn from(refusal: AllocError<T>) -> Self {
        Self::Heap(refusal.into())
    }
}
