//! What must hold for any bytes given to the trace reader.

use std::collections::BTreeMap;
use std::io::{self, Read};

use libfuzzer_sys::Corpus;
use snugheap_cli::trace::{Damage, Event, Format, MAX_ALIGN, MAX_BLOCK_BYTES, Reader};

/// Checks the reader on `input`, and keeps the input only if it is a trace in one of `formats`.
pub fn check_trace(input: &[u8], formats: &[Format]) -> Corpus {
    let whole = read(input);
    // A decompressor may notice damage sooner or later, so only plain text must read the same in any pieces.
    if input.first().is_some_and(|&byte| b"#=@+-<acftv\r\n\t ".contains(&byte)) {
        assert_eq!(whole, read(InPieces(input)));
    }
    if whole.format.is_some_and(|format| formats.contains(&format)) { Corpus::Keep } else { Corpus::Reject }
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    events: Vec<Event>,
    format: Option<Format>,
    damage: Damage,
    error: Option<String>,
}

fn read(input: impl Read) -> Outcome {
    let mut reader = match Reader::new(input) {
        Ok(reader) => reader,
        Err(error) => return Outcome { error: Some(error.to_string()), ..Outcome::default() },
    };
    let mut events = Vec::new();
    let error = loop {
        match reader.read(|event| events.push(event)) {
            Ok(true) => {}
            end => break end.err().map(|error| error.to_string()),
        }
    };
    recount(&events, &reader);
    Outcome { events, format: reader.format(), damage: reader.damage(), error }
}

/// Fails unless the events can be played, and add up to the reader's ledger.
fn recount(events: &[Event], reader: &Reader) {
    let mut live = BTreeMap::new();
    let (mut allocations, mut bytes, mut peak) = (0, 0, 0);
    for &event in events {
        match event {
            Event::Alloc { block, size, align } => {
                assert!(size <= MAX_BLOCK_BYTES && align.is_power_of_two() && align <= MAX_ALIGN);
                assert_eq!(live.insert(block, size), None, "a live block's number was given out again");
                allocations += 1;
                bytes += size;
                peak = peak.max(bytes);
            }
            Event::Free(block) => bytes -= live.remove(&block).expect("a free names a live block"),
            Event::Compact => {}
        }
    }
    let totals = reader.ledger().totals();
    assert_eq!(
        (totals.allocations, totals.peak_live_bytes, totals.leaked_bytes, totals.leaked_objects),
        (allocations, peak, bytes, live.len() as u64)
    );
    assert_eq!(reader.ledger().origins().iter().map(|origin| origin.live_bytes).sum::<u64>(), bytes);
}

/// Gives a few bytes at a time, as a pipe may.
struct InPieces<'a>(&'a [u8]);

impl Read for InPieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let piece = buffer.len().min(1 + self.0.len() % 61);
        self.0.read(&mut buffer[..piece])
    }
}
