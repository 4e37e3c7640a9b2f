//! Saves: a whole heap in any serde format. docs/rollback-and-saves.md describes what they hold.

mod codec;
mod error;
mod read;
mod write;

pub(super) use codec::Codec;
pub use codec::Saved;
pub use error::SaveError;

/// The version that this release writes. It reads every earlier one too.
const VERSION: u32 = 1;
const STRUCT_NAME: &str = "SnugheapSave";
/// Each is needed to read the next. That is also their alphabetical order, so sorting keys does no harm.
const FIELDS: [&str; 3] = ["format", "heap", "objects"];
