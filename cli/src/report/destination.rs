//! Where the report goes: checked before the run, and replaced in one step after it.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::history::History;

pub struct Destination(PathBuf);

impl Destination {
    pub fn new(path: &Path, history: &History) -> Result<Self> {
        let check = || {
            // A link is followed, so that its target is replaced and the link stays.
            let destination = Self(path.canonicalize().or_else(|_| std::path::absolute(path))?);
            let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            ensure!(
                !names_folder && (destination.0.is_file() || !destination.0.exists()),
                "it is not a file"
            );
            if let History::Trace(trace) = history {
                ensure!(
                    Path::new(trace).canonicalize().ok().as_ref() != Some(&destination.0),
                    "it is the trace"
                );
            }
            ensure!(destination.0.parent().is_some_and(Path::is_dir), "its folder does not exist");
            destination.draft().map_err(|error| io::Error::from(error.kind()))?;
            Ok(destination)
        };
        check().with_context(|| cannot_write(path))
    }

    pub fn write(&self, page: &str) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut draft = self.draft()?;
            draft.write_all(page.as_bytes())?;
            draft.as_file().sync_all()?;
            draft.persist(&self.0)?;
            Ok(())
        };
        write().with_context(|| cannot_write(&self.0))
    }

    /// A file beside the report, which is removed unless it is persisted.
    fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().unwrap_or(&self.0);
        // Created as any other file is, not private as temporary files are.
        let draft = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        if let Ok(existing) = self.0.metadata() {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        Ok(draft)
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report to {}", path.display())
}
