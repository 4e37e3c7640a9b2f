//! Why the system refused an arena's memory.

use core::fmt;

use super::system::Cause;

/// The system refused memory. The message names the call and the reason.
///
/// ```
/// fn cause(error: &snugheap::Error) -> &(dyn std::error::Error + 'static) {
///     if let snugheap::Error::System(refusal) = error { refusal } else { error }
/// }
/// let error = snugheap::Heap::new(0).unwrap_err();
/// assert!(!cause(&error).is::<snugheap::SystemError>());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemError(pub(super) Cause);

impl fmt::Display for SystemError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl core::error::Error for SystemError {}
