//! The `snugheap` program: soak tests, trace replay and budget sizing.

mod allocator;
mod args;
mod clock;
mod command;
mod findings;
mod history;
#[cfg(unix)]
mod own_memory;
mod player;
mod report;
mod search;
mod timeline;
mod trial;
mod units;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

fn main() -> ExitCode {
    match command::run(args::Args::parse().command) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::from(2)
        }
    }
}
