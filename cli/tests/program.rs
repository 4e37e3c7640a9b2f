//! Runs the built program as a user would.

use std::{
    fmt::Write as _,
    fs,
    io::Write as _,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run in, which holds `game.trace`.
struct Scratch(TempDir);

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Scratch {
    /// The trace leaves small holes all over 1.3 MB, then asks for blocks that fit none of them.
    fn new() -> Self {
        let mut trace = String::from("t 0 64 <b>Mesh</b>\na 9000 100 0\n");
        (0..2000).for_each(|id| writeln!(trace, "a {id} {}", 600 + id % 100).unwrap());
        (0..2000).step_by(2).for_each(|id| writeln!(trace, "f {id}").unwrap());
        (0..60).for_each(|id| writeln!(trace, "a {} 10000", 3000 + id).unwrap());
        let scratch = Self(TempDir::new().unwrap());
        scratch.write("game.trace", &(trace + "f 7777\n"));
        scratch
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run_with_input(&self, line: &str, input: &str) -> Outcome {
        let mut child = Command::new(env!("CARGO_BIN_EXE_snugheap"))
            .args(shlex::split(line.trim_start_matches("snugheap ")).unwrap())
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().unwrap(), stdout, stderr }
    }

    fn run(&self, line: &str) -> Outcome {
        self.run_with_input(line, "")
    }

    fn json(&self, line: &str, status: i32) -> Value {
        let outcome = self.run(&format!("{line} --json"));
        assert_eq!((outcome.status, &*outcome.stderr), (status, ""), "{line}: {}", outcome.stdout);
        serde_json::from_str(&outcome.stdout).unwrap()
    }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn replay_gives_the_figures_and_reports_damage() {
    let scratch = Scratch::new();
    let found = scratch.json("replay game.trace", 0);
    let figures = ["allocations", "peak_live_bytes", "leaked_bytes"].map(|key| number(&found[key]));
    assert_eq!(figures, [2061, 1_299_100, 1_250_100]);
    assert!(number(&found["peak_used_bytes"]) > 1_299_100);
    assert_eq!(found["damage"]["unknown_frees"], 1);

    let text = scratch.run("replay game.trace --budget '1.5 mb'").stdout;
    assert!(text.starts_with("Survived 2,061 allocations in a budget of 1.5 MiB.\n"), "{text}");
    assert!(text.contains("skipped 1 unknown free"), "{text}");
}

#[test]
fn a_process_far_larger_than_its_blocks_gets_a_warning() {
    let scratch = Scratch::new();
    let replay = |resident_pages: u64| {
        let text = format!("v 10400 3\nX ./game\nI 1000 5000\n+ 100000 1 a0\nR {resident_pages:x}\nR 1\n");
        scratch.write("game.raw", &text);
        scratch.json("replay game.raw", 0)
    };
    assert_eq!(replay(2000)["warnings"], serde_json::json!([]));
    let found = replay(51_200);
    assert_eq!(found["recorded_resident_bytes"], 200 << 20);
    let warning = found["warnings"][0].as_str().unwrap();
    assert!(
        warning.contains("held 200 MiB, and its blocks only 1 MiB") && warning.contains("memalign"),
        "{warning}"
    );
}

#[test]
fn replay_reads_a_pipe_and_compacts_where_the_trace_says() {
    let outcome = Scratch::new().run_with_input("replay - --json", "a 0 8\na 1 0\nf 0\nc\nf 1\n");
    let found: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!([&found["events"], &found["compactions"], &found["forced_compactions"]], [4, 1, 0]);
}

#[test]
fn replay_reads_what_the_librarys_recorder_writes() {
    let mut heap = snugheap::Heap::new(1 << 20).unwrap();
    let recording = heap.record(Vec::new());
    let (numbers, buffer) =
        (heap.alloc_slice(&[1_u32; 10]).unwrap(), heap.alloc_bytes_aligned(99, 256).unwrap());
    heap.alloc(7_u16).unwrap();
    heap.extend_from_slice(numbers, &[2; 1000]).unwrap();
    heap.free(buffer).unwrap();
    heap.compact();
    heap.stop_recording();

    let scratch = Scratch::new();
    scratch.write("recorded.trace", &String::from_utf8(recording.finish().unwrap()).unwrap());
    let found = scratch.json("replay recorded.trace", 0);
    assert_eq!([&found["leaked_bytes"], &found["compactions"]], [heap.stats().live_bytes, 1]);
    assert_eq!((&found["types"][0]["name"], &found["warnings"]), (&"[u32]".into(), &serde_json::json!([])));
}

#[test]
fn a_full_heap_exits_1_with_the_figures_of_the_whole_trace() {
    let scratch = Scratch::new();
    let found = scratch.json("replay game.trace --budget 1M", 1);
    assert_eq!(found["failure"]["kind"], "out-of-memory");
    assert_eq!(found["allocations"], 2061);
    assert!(number(&found["failure"]["peak_live_bytes"]) < 1 << 20);

    let text = scratch.run("replay game.trace --budget 1M").stdout;
    let fact = |label| text.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim();
    assert!(fact("Peak live").ends_with(" KiB before the failure"), "{text}");
    assert!(fact("Peak used").contains("before the failure"), "{text}");
    assert_eq!(fact("Whole trace"), "peak live 1.24 MiB; 2,001 objects");

    scratch.write("huge.trace", "a 0 17179869184\na 1 17179869184\na 2 17179869184\n");
    assert_eq!(scratch.json("replay huge.trace --budget 1M", 1)["failure"]["event"], 1);
}

#[test]
fn fit_agrees_with_replay_and_beats_allocators_that_cannot_move() {
    let scratch = Scratch::new();
    let found = scratch.json("fit game.trace", 0);
    let smallest = number(&found["smallest_budget"]);
    assert_eq!(scratch.json(found["reproduce"].as_str().unwrap(), 0)["budget"], smallest);
    scratch.json(&format!("replay game.trace --budget {}", smallest - smallest / 5000), 1);
    assert!(smallest < 1_600_000 && number(&found["smallest_budget_without_compaction"]) > 1_899_000);
    // None can use a hole, so each needs all the blocks end to end, and under 48 B for each of them.
    for name in ["dlmalloc", "talc", "rlsf"] {
        let arena = number(&found["smallest_arenas"][name]);
        assert!((1_899_000..1_899_100 + 48 * 2061).contains(&arena), "{name} needs {arena}");
    }
}

#[test]
fn fit_names_each_crate_and_lists_the_strongest_first() {
    let scratch = Scratch::new();
    // With its header, such a block takes 48 B in dlmalloc, and 64 B in the others.
    scratch.write("small.trace", &(0..9000).map(|id| format!("a {id} 40\n")).collect::<String>());
    let text = scratch.run("fit small.trace").stdout;
    let named = Vec::from_iter(text.lines().filter(|line| line.contains(" needs ")).map(str::trim));
    assert!(named[0].starts_with("dlmalloc") && named[0].contains("(+20."), "{text}");
    assert!(text.contains("\n  talc ") && text.contains("\n  rlsf ") && !text.contains("TLSF"), "{text}");
}

#[test]
fn every_workload_survives_its_default_budget() {
    let scratch = Scratch::new();
    for (workload, length) in [
        ("levels", "--hours 0.1"),
        ("cache", ""),
        ("sparse", ""),
        ("script", "--hours 0.02"),
        ("streaming", "--hours 0.007"),
    ] {
        let found = scratch.json(&format!("soak --workload {workload} {length}"), 0);
        assert!(number(&found["allocations"]) >= 100 * number(&found["frames"]), "{workload}");
        if length.is_empty() {
            assert_eq!(found["without_compaction"]["failure"]["kind"], "out-of-memory", "{workload}");
        }
    }
}

#[test]
fn soak_gives_other_allocators_the_same_budget() {
    let scratch = Scratch::new();
    let text = scratch.run("soak --workload script --hours 0.002 --budget 64M").stdout;
    let survivors = text.lines().filter(|line| line.contains("survived, using"));
    let mut survivors = Vec::from_iter(survivors.filter_map(|line| line.split_whitespace().next()));
    survivors.sort_unstable();
    assert_eq!(survivors, ["Without", "dlmalloc", "rlsf", "talc"], "{text}");

    // The cache gains 100 values of 240 B a frame, and each takes 256 B in all three.
    let found = scratch.json("soak --workload cache --budget 2560000", 1);
    for arena in found["arenas"].as_array().unwrap() {
        assert_eq!(
            (&arena["failure"]["kind"], &arena["frames"]),
            (&"out-of-memory".into(), &99.into()),
            "{arena}"
        );
    }
}

#[test]
fn soak_tells_a_leak_from_a_plateau() {
    let scratch = Scratch::new();
    assert_eq!(scratch.json("soak --workload script", 0)["trend"]["verdict"], "plateau");
    let trend = &scratch.json("soak --workload script --leak 100K", 0)["trend"];
    assert_eq!(trend["types"], serde_json::json!(["planted leak"]));
    assert!(number(&trend["bytes_per_hour"]).abs_diff(100 << 10) < 2048, "{trend}");
}

#[test]
fn a_soak_that_dies_early_is_judged_on_the_time_that_it_played() {
    let found = Scratch::new().json("soak --workload script --leak 4M --hours 24", 1);
    assert!(found["hours"].as_f64().unwrap() < 2.0, "{found:#}");
    assert_eq!(found["trend"]["types"], serde_json::json!(["planted leak"]));
    assert!(number(&found["trend"]["bytes_per_hour"]).abs_diff(4 << 20) < 2048, "{found:#}");
}

#[test]
fn a_failed_soak_prints_the_command_that_fails_in_the_same_way() {
    let scratch = Scratch::new();
    let line = "soak --workload script --seed 9 --hours 0.0777 --leak 1G";
    let text = scratch.run(line).stdout;
    assert!(text.starts_with("Out of memory after"), "{text}");
    let command = text.split_once("Reproduce").unwrap().1.trim();
    assert_eq!(scratch.json(command, 1)["failure"], scratch.json(line, 1)["failure"]);
}

#[test]
fn peers_are_measured_without_the_programs_own_memory() {
    let scratch = Scratch::new();
    // The program keeps about 50 bytes for each of these blocks, which must not be counted.
    let small: String = (0..200_000).map(|id| format!("a {id} 48\n")).collect();
    scratch.write("peers.trace", &(small + "a 300000 30000000\nf 300000\n"));
    let in_c = if cfg!(feature = "c-allocators") { ",mimalloc,jemalloc" } else { "" };
    let peers = format!("dlmalloc,talc,rlsf,system{in_c}");
    let found = scratch.json(&format!("replay peers.trace --against {peers},tlsf"), 0);
    let rows = found["peers"].as_array().unwrap();
    let names: Vec<_> = rows.iter().map(|row| row["allocator"].as_str().unwrap()).collect();
    assert_eq!(names.join(","), format!("snugheap,{peers}"));
    if cfg!(target_os = "linux") {
        for row in rows {
            assert!((38_000_000..51_000_000).contains(&number(&row["peak_resident_bytes"])), "{row}");
            assert_eq!(
                number(&row["final_resident_bytes"]) > 30_000_000,
                ["dlmalloc", "talc", "rlsf"].contains(&row["allocator"].as_str().unwrap()),
                "{row}"
            );
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
fn the_programs_own_tables_do_not_disturb_the_figure_for_glibc() {
    const BLOCKS: u64 = 530_000;
    let scratch = Scratch::new();
    let mut trace: String = (0..BLOCKS).map(|id| format!("a {id} 24\n")).collect();
    (0..BLOCKS).for_each(|id| writeln!(trace, "f {id}").unwrap());
    (0..BLOCKS).for_each(|id| writeln!(trace, "a {id} 40").unwrap());
    scratch.write("waves.trace", &trace);
    let row = &scratch.json("replay waves.trace --budget 64M --against system", 0)["peers"][1];
    // glibc spends 48 B on a block of 40 B.
    assert!(number(&row["peak_resident_bytes"]).abs_diff(48 * BLOCKS) < 1 << 20, "{row}");
}

#[test]
fn without_a_budget_the_heap_is_compared_in_the_one_that_fit_finds() {
    let scratch = Scratch::new();
    let smallest = scratch.json("fit game.trace", 0)["smallest_budget"].take();
    let found = scratch.json("replay game.trace --against talc", 0);
    assert_eq!([&found["budget"], &found["peers"][0]["budget"]], [&Value::Null, &smallest]);
    assert_eq!(found["reproduce"], "snugheap replay game.trace --against talc");
    assert!(scratch.run("replay game.trace --against talc").stdout.contains("the smallest that survives"));
    let text = scratch.run("replay game.trace --against talc --budget 2M").stdout;
    assert!(text.contains("Only snugheap is held to a budget: 2 MiB.\n"), "{text}");
}

#[test]
#[cfg(target_os = "linux")]
fn arenas_are_measured_under_a_limit_on_address_space() {
    let scratch = Scratch::new();
    let script = r#"ulimit -v 4194304 && exec "$0" replay game.trace --against rlsf,talc,dlmalloc --json"#;
    let mut shell = Command::new("sh");
    let output =
        shell.args(["-c", script, env!("CARGO_BIN_EXE_snugheap")]).current_dir(&scratch.0).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    let rows = found["peers"].as_array().unwrap();
    assert!(rows.len() == 4 && rows.iter().all(|row| row["final_live_bytes"] == 1_250_100), "{found:#}");
}

#[test]
#[cfg(all(target_os = "linux", feature = "c-allocators"))]
fn mimalloc_gives_back_pieces_smaller_than_a_huge_page() {
    let scratch = Scratch::new();
    let mut trace: String = (0..100).map(|id| format!("a {id} 1000000\n")).collect();
    (0..100).step_by(2).for_each(|id| writeln!(trace, "f {id}").unwrap());
    scratch.write("holes.trace", &trace);
    let row = &scratch.json("replay holes.trace --against mimalloc", 0)["peers"][1];
    assert!(number(&row["final_resident_bytes"]) < 60_000_000, "{row}");
}

#[test]
fn bad_input_exits_2_and_names_the_cause() {
    let scratch = Scratch::new();
    scratch.write("bad.trace", "a 0 8\n\na 1 lots\n");
    for (line, cause) in [
        ("replay bad.trace", "bad.trace: line 3: expected a size"),
        ("fit bad.trace --json", "bad.trace: line 3: expected a size"),
        ("replay missing.trace", "missing.trace: cannot be opened"),
        ("fit -", "save it to a file first"),
        ("replay game.trace --budget 64", "that is 64 B, and a budget is from"),
        ("replay game.trace --budget 1T", "a budget is from"),
        ("soak --budget lots", "expected a size such as"),
        ("soak --hours -1", "expected a number of hours"),
        ("soak --hours nan", "expected a number of hours"),
        ("soak --against tcmalloc", "possible values"),
        ("soak --hours 9999 --report nowhere/out.html", "to nowhere/out.html: its folder does not exist"),
        ("soak --hours 9999 --report .", "it is not a file"),
        ("replay game.trace --report ./game.trace", "it is the trace"),
    ] {
        let outcome = scratch.run(line);
        assert_eq!((outcome.status, &*outcome.stdout), (2, ""), "{line}");
        assert!(outcome.stderr.contains(cause), "{line}: {}", outcome.stderr);
    }
}

#[test]
fn a_report_is_whole_or_untouched_and_changes_no_figure() {
    let scratch = Scratch::new();
    let plain = scratch.json("replay game.trace --budget 1.5M", 0);
    let reported = scratch.json("replay game.trace --budget 1.5M --report out.html", 0);
    for key in ["peak_used_bytes", "compactions"] {
        assert_eq!(plain[key], reported[key]);
    }
    let page = scratch.read("out.html");
    assert!(page.trim_end().ends_with("</html>") && page.contains("Mesh") && !page.contains("<b>Mesh"));

    scratch.write("bad.trace", "a 0 8\noops\n");
    assert_eq!(scratch.run("replay bad.trace --report out.html").status, 2);
    assert_eq!(scratch.read("out.html"), page);
    assert_eq!(fs::read_dir(scratch.0.path()).unwrap().count(), 3, "no draft is left behind");
}
