//! The reader of snugheap's own traces.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use snugheap_cli::trace::Format;

fuzz_target!(|input: &[u8]| -> Corpus { snugheap_fuzz::check_trace(input, &[Format::Snugheap]) });
