//! The reader of heaptrack's files, interpreted and raw.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use snugheap_cli::trace::Format;

fuzz_target!(|input: &[u8]| -> Corpus {
    snugheap_fuzz::check_trace(input, &[Format::Heaptrack, Format::HeaptrackRaw])
});
