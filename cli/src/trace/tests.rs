//! Each format, compression and kind of damage, through the public reader.

use std::{collections::HashMap, fmt::Write as _, io::Write as _};

use super::*;
use crate::ledger::Totals;

const NATIVE: &str = "# snugheap trace 1\nt 7 64 Vec<Enemy, 2>\na 0 100\na 1 28 7\nf 0\nc\na 0 0\n";

/// `operator new` is called by `load_level`; `main` allocates by itself. 0x10 must not be read as ten.
const HEAPTRACK: &str = "v 10400 3\nX ./game --fast\nI 1000 5e26b8\ns 6 ./game\ns 4 main\ns f load_level(a b)\n\
    s 1b operator new(unsigned long)\ni 401000 1 2\nt 1 0\ni 402000 1 3 1 2a\nt 2 1\ni 403000 1 4\nt 3 2\n\
    a 10 1\n+ 0\n+ 0\na 100 3\n+ 1\nc 5\nR 200\n- 0\n- 1\n- 1\n+ 1\nZ from the future\n\n# strings: 4\n";

const HEAPTRACK_RAW: &str = "v 10400 3\nx 6 ./game\nm 1 -\nt 7f01 0\n- dead\n+ 10 1 5000\n+ 20 1 6000\n\
    - 5000\n+ 8 1 6000\n";

const MTRACE: &str = "= Start\n@ ./game:[0x10] - 0x99\n@ /opt/my game + 1/g:(load+4e)[0x13] + 0x1000 0x64\n\
    @ ./game:[0x14] + 0x2000 0\n@ ./game:[0x15] + (nil) 0x7fffffffffffffff\n@ ./game:[0x16] < 0x2000\n\
    @ ./game:[0x16] > 0x2000 0x10\n@ ./game:[0x17] ! 0x1000 0x7fffffffffffffff\n+ 0x3000 0x8\n- 0x3000\n= End\n";

#[derive(Debug, PartialEq)]
struct Outcome {
    events: Vec<Event>,
    totals: Totals,
    live_by_name: Vec<(String, u64)>,
    damage: Damage,
    format: Format,
}

fn read_from(input: impl Read) -> Result<Outcome, Error> {
    let mut reader = Reader::new(input)?;
    let mut events = Vec::new();
    while reader.read(|event| events.push(event))? {}
    let live_by_name =
        reader.ledger().origins()[1..].iter().map(|of| (of.name.clone(), of.live_bytes)).collect();
    let (totals, format) = (*reader.ledger().totals(), reader.format().unwrap());
    Ok(Outcome { events, totals, live_by_name, damage: reader.damage(), format })
}

fn read(input: impl AsRef<[u8]>) -> Outcome {
    read_from(input.as_ref()).unwrap()
}

fn refusal(input: impl AsRef<[u8]>) -> String {
    read_from(input.as_ref()).unwrap_err().to_string()
}

/// Allocations, peak bytes and leaked bytes.
fn figures(outcome: &Outcome) -> [u64; 3] {
    [outcome.totals.allocations, outcome.totals.peak_live_bytes, outcome.totals.leaked_bytes]
}

fn zstd(text: &[u8]) -> Vec<u8> {
    zstd::encode_all(text, 1).unwrap()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn native_traces_carry_types_and_compactions() {
    let outcome = read(NATIVE);
    let alloc = |block, size, align| Event::Alloc { block, size, align };
    assert_eq!(
        outcome.events,
        [alloc(0, 100, 1), alloc(1, 28, 64), Event::Free(0), Event::Compact, alloc(0, 0, 1)]
    );
    assert_eq!(outcome.live_by_name, [("Vec<Enemy, 2>".into(), 28)]);
    assert_eq!((outcome.format, outcome.damage), (Format::Snugheap, Damage::default()));
    assert_eq!(read("# snugheap trace 1\n").events, []);
}

#[test]
fn interpreted_heaptrack_counts_blocks_under_their_callers() {
    let outcome = read(HEAPTRACK);
    assert_eq!((outcome.format, figures(&outcome)), (Format::Heaptrack, [4, 288, 272]));
    assert_eq!(outcome.live_by_name, [("main".into(), 16), ("load_level(a b)".into(), 256)]);
    assert_eq!(outcome.damage, Damage { unknown_frees: 1, ..Damage::default() });
    assert_eq!(
        read("v 10100 2\ns ./game\ns main\ni 1 1 2\nt 1 0\na 8 1\n+ 0\n").live_by_name,
        [("main".into(), 8)]
    );
}

#[test]
fn raw_heaptrack_keeps_a_block_whose_free_was_missed() {
    let outcome = read(HEAPTRACK_RAW);
    assert_eq!((outcome.format, figures(&outcome)), (Format::HeaptrackRaw, [3, 48, 40]));
    assert_eq!(outcome.damage, Damage { unknown_frees: 1, missed_frees: 1, ..Damage::default() });
}

#[test]
fn a_realloc_that_is_logged_after_its_address_was_reused_frees_the_older_block() {
    // 0x500 B at `a0` move to `b0`. Meanwhile another thread gets `a0`, and frees it before or after.
    let (start, realloc) = ("v 10400 3\n+ 500 1 a0\n+ 8 2 a0\n", "- a0\nt 7f01 0\n+ 1000 1 b0\n");
    let kept = read(format!("{start}{realloc}"));
    assert_eq!((figures(&kept), kept.damage), ([3, 0x1008, 0x1008], Damage::default()));
    for rest in [format!("{realloc}- a0\n- b0\n"), format!("- a0\n{realloc}- b0\n")] {
        let outcome = read(format!("{start}{rest}"));
        assert_eq!((outcome.totals.leaked_objects, outcome.damage), (0, Damage::default()), "{rest}");
    }
    // With no allocation after it, a free is no `realloc`'s.
    let plain = read(format!("{start}- a0\n"));
    assert_eq!((plain.totals.leaked_bytes, plain.damage.missed_frees), (0x500, 1));
}

#[test]
fn an_interpreted_file_of_threads_may_lack_frees() {
    let leaky = "v 10400 3\ns e pthread_create\na 8 0\n+ 0\n";
    assert!(read(leaky).damage.may_lack_frees && !read(format!("{leaky}- 0\n")).damage.may_lack_frees);
}

#[test]
fn a_command_of_several_lines_is_skipped_whatever_it_holds() {
    let command = "python3 -c import os\nprint(1)\n+ 1\n\nv = 2\na b\nI 1 2\ns 1 x\n- 0";
    assert_eq!(read(HEAPTRACK.replace("./game --fast", command)), read(HEAPTRACK));
    assert!(refusal("v 10400 3\nX ./game\na 8 0\n+ 0\n").contains("`I` line after the command"));
}

#[test]
fn two_recordings_in_one_file_are_refused() {
    for text in [NATIVE, HEAPTRACK, HEAPTRACK_RAW, MTRACE] {
        let expected = format!("line {}: a second recording starts here", text.lines().count() + 1);
        assert!(refusal(text.repeat(2)).starts_with(&expected), "{}", refusal(text.repeat(2)));
    }
}

/// heaptrack 1.4 recorded these from two small programs that fill vectors, maps and strings: one in Rust,
/// unoptimised, and one in C++ at `-O2`, with and without its symbols.
#[test]
fn real_recordings_name_the_programs_own_functions() {
    let live = |file: &[u8]| {
        let mut live = read(file).live_by_name;
        live.retain(|(_, bytes)| *bytes > 0);
        live
    };
    let rust = live(include_bytes!("../../tests/recordings/rust.zst"));
    assert!(rust.contains(&("<level::Mesh as core::clone::Clone>::clone".into(), 8004)), "{rust:?}");
    assert!(rust.iter().all(|(name, _)| name.contains("level::") || name == "main"), "{rust:?}");

    let cpp = live(include_bytes!("../../tests/recordings/cpp.zst"));
    let expected = [
        ("main", 82),
        ("game::Level::load_tiles()", 4096),
        ("game::Level::name_units()", 173),
        ("std::vector<float, std::allocator<float> >* game::spawn<float>(int)", 2024),
    ];
    assert_eq!(cpp, expected.map(|(name, bytes)| (name.into(), bytes)));
    let stripped = live(include_bytes!("../../tests/recordings/cpp-stripped.zst"));
    assert_eq!(stripped, [("level (no symbols)".into(), 6377)]);
}

#[test]
fn a_library_without_symbols_counts_under_its_nearest_named_caller() {
    let text =
        "v 10400 3\ns 6 ./game\ns 4 load\ns e /lib/libpng.so\ni 1 1 2\nt 1 0\ni 2 3\nt 2 1\na 8 2\n+ 0\n";
    assert_eq!(read(text).live_by_name, [("load".into(), 8)]);
}

#[test]
fn mtrace_names_are_demangled() {
    let outcome = read("= Start\n@ ./game:(_ZN4game4loadEi+18)[0x1171] + 0x10 0x64\n");
    assert_eq!(outcome.live_by_name, [("game::load(int)".into(), 100)]);
}

#[test]
fn mtrace_skips_failed_calls() {
    let outcome = read(MTRACE);
    assert_eq!((outcome.format, figures(&outcome)), (Format::Mtrace, [4, 124, 116]));
    assert_eq!(outcome.live_by_name[0], ("load".into(), 100));
    assert_eq!(outcome.damage, Damage { unknown_frees: 1, failed_calls: 2, ..Damage::default() });
}

#[test]
fn however_a_trace_is_saved_it_reads_the_same() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.by_ref().take(1).read(buffer)
        }
    }

    for text in [NATIVE, HEAPTRACK, HEAPTRACK_RAW, MTRACE] {
        let (head, tail) = text.as_bytes().split_at(text.len() / 2);
        let saved = [
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', " \n\n\t").into_bytes(),
            text.replace(" 1", "\t1").into_bytes(),
            format!("\u{feff}{text}").into_bytes(),
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [zstd(head), zstd(tail)].concat(),
            [gzip(head), gzip(tail)].concat(),
        ];
        for (index, bytes) in saved.iter().enumerate() {
            assert_eq!(read(bytes), read(text), "form {index}");
            assert_eq!(read_from(Trickle(bytes)).unwrap(), read(text), "form {index}, a byte at a time");
        }
    }
}

#[test]
fn ids_may_be_dense_sparse_or_huge() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut text, mut live, mut unknown_frees) = (String::new(), HashMap::new(), 0);
    for _ in 0..60_000 {
        let id = rng.u64(..9000) * [1, 1, 1, 1 << 50][rng.usize(..4)];
        if live.contains_key(&id) || rng.u8(..8) == 0 {
            unknown_frees += u64::from(live.remove(&id).is_none());
            writeln!(text, "f {id}").unwrap();
        } else {
            live.insert(id, rng.u64(..1000));
            writeln!(text, "a {id} {}", live[&id]).unwrap();
        }
    }
    let outcome = read(text + "a 18446744073709551615 0\n");
    assert_eq!(outcome.totals.leaked_bytes, live.values().sum::<u64>());
    assert_eq!(outcome.damage, Damage { unknown_frees, ..Damage::default() });
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_lines() {
    for text in [HEAPTRACK, HEAPTRACK_RAW, MTRACE] {
        for end in text.find('\n').unwrap() + 1..text.len() {
            let whole = text[..end].rfind('\n').unwrap() + 1;
            let outcome = read(&text[..end]);
            assert_eq!(outcome.events, read(&text[..whole]).events);
            assert_eq!(outcome.damage.cut_last_line, whole < end);
        }
    }
    for cut in ["a 0 8\na 1", "a 0 8\nf", "a 0 8\na 1 1\0\0\0"] {
        assert_eq!((figures(&read(cut)), read(cut).damage.cut_last_line), ([1, 8, 8], true), "{cut:?}");
    }
    let typed = read("a 0 8\nf 0");
    assert_eq!((figures(&typed), typed.damage.unterminated_last_line), ([1, 8, 0], true));
}

#[test]
fn a_cut_stream_gives_what_it_holds_and_a_corrupt_one_is_refused() {
    let text: String = (0..60_000).map(|id| format!("a {id} 100\n")).collect();
    for packed in [zstd(text.as_bytes()), gzip(text.as_bytes())] {
        let Outcome { totals, damage, .. } = read(&packed[..packed.len() * 3 / 4]);
        assert!(damage.cut_stream && (20_000..60_000).contains(&totals.allocations), "{totals:?}");
        assert_eq!(totals.leaked_bytes, totals.allocations * 100);
        assert!(refusal(&packed[..8]).contains("cut short before its first line"));
        assert!(refusal([&packed[..], b"this is no frame at all"].concat()).starts_with("cannot be read"));
    }
}

#[test]
fn refusals_give_the_line_and_the_cause() {
    for (text, expected) in [
        ("", "not a trace: it is empty"),
        ("\n# notes\nid,size\n", "line 3: not a trace"),
        ("a 0 8\n\nx 1\n", "line 3: expected `a ID SIZE`, `f ID`"),
        ("a 0 8\nx 1", "line 2: expected `a ID SIZE`, `f ID`"),
        ("a 0\na 1 8\n", "line 1: expected a size in bytes"),
        ("a 0 -8\n", "found `-8`"),
        ("a 0 1e3\n", "found `1e3`"),
        ("a 0 \x1b[2J\n", "found `\u{fffd}[2J`"),
        ("a 18446744073709551616 8\n", "expected an ID"),
        ("= Start\r+ 0x10 0x8\r", "line 1: lines must end in LF or CRLF"),
        ("f 0 8\n", "expected the end of the line, found `8`"),
        ("a 0 8 3\n", "an earlier `t` line declares, found `3`"),
        ("t 0 24 Odd\n", "expected an alignment"),
        ("t 0 8192 Wide\n", "expected an alignment"),
        ("a 0 17179869185\n", "past the limit of 16 GiB"),
        ("# snugheap trace 2\n", "version 2 of the snugheap trace format"),
        ("v 20000 4\n", "version 4 of the heaptrack format"),
        ("v 10400 3\na 8 0\n+ 1\n", "line 3: expected the index of an earlier `a` line"),
        ("v 10400 3\n+ ffffffffffffffff 1 10\n", "past the limit"),
        ("= Start\n@ ./game:[0x1] ? 0x10\n", "line 2: expected one of mtrace's operations"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?} gave: {}", refusal(text));
    }
}

#[test]
fn the_line_limit_is_exact_and_stops_an_endless_line() {
    let with_comment = |length: usize| format!("a 0 8\n#{}\nf 0\n", "x".repeat(length - 1));
    assert_eq!(read(with_comment(MAX_LINE_BYTES)).events.len(), 2);
    assert_eq!(
        refusal(with_comment(MAX_LINE_BYTES + 1)),
        "line 2: the line is longer than the limit of 1 MiB"
    );
    assert!(read_from(std::io::repeat(0)).is_err());
}

#[test]
fn mangled_traces_never_panic_or_free_a_dead_block() {
    let mut rng = fastrand::Rng::with_seed(2);
    for round in 0..4000 {
        let mut bytes = [NATIVE, HEAPTRACK, HEAPTRACK_RAW, MTRACE][round % 4].as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            bytes[at] = *rng.choice(b"\n +-019aftis()]:@\xff").unwrap();
        }
        let mut live = std::collections::HashSet::new();
        for event in read_from(&bytes[..]).map_or(Vec::new(), |outcome| outcome.events) {
            match event {
                Event::Alloc { block, .. } => assert!(live.insert(block)),
                Event::Free(block) => assert!(live.remove(&block)),
                Event::Compact => {}
            }
        }
    }
}

#[test]
fn the_events_before_a_bad_line_are_handed_over() {
    let (mut reader, mut events) = (Reader::new(&b"a 0 16\nf 0\nf ?\n"[..]).unwrap(), Vec::new());
    let outcome = std::iter::repeat_with(|| reader.read(|event| events.push(event)))
        .find(|more| !matches!(more, Ok(true)));
    assert!(outcome.unwrap().is_err());
    assert_eq!((events.len(), reader.ledger().totals().allocations), (2, 1));
}
