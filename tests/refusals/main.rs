//! Programs that must not compile: mistakes with the derive, and borrows of a split heap that would alias.
//!
//! Under each faulty line, `//~ at:` gives the text that an error must point at, and each `//~ says:` an error
//! code or a part of our own message. The compiler's wording is left out, so that the test holds on every Rust.
//! The programs go through `cargo check`, which shows that no refusal waits for code generation.

#![cfg(not(miri))]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, iter};

use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug)]
struct Refusal {
    line: usize,
    at: String,
    says: Vec<String>,
}

impl Refusal {
    /// Reads one of the compiler's errors in JSON. An error without a span only sums up the others.
    fn reported(error: &Value) -> Option<Self> {
        let primary = error["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
        // An error inside a macro of another crate is shown where the program calls that macro.
        let span = iter::successors(Some(primary), |span| span["expansion"].get("span"))
            .find(|span| span["file_name"].as_str().is_some_and(|file| file.contains("refusals")))
            .unwrap_or(primary);
        let source = &span["text"][0];
        let column = |name: &str| source[name].as_u64().unwrap() as usize - 1;
        let at =
            source["text"].as_str()?.chars().take(column("highlight_end")).skip(column("highlight_start"));
        let notes = error["children"].as_array()?.iter().map(|note| &note["message"]);
        let texts = [&error["code"]["code"], &error["message"], &primary["label"]].into_iter().chain(notes);
        Some(Self {
            line: span["line_start"].as_u64()? as usize,
            at: at.collect(),
            says: texts.filter_map(Value::as_str).map(String::from).collect(),
        })
    }

    fn has_place_of(&self, other: &Self) -> bool {
        (self.line, &self.at) == (other.line, &other.at)
    }

    fn fulfils(&self, expected: &Self) -> bool {
        let is_said = |part: &String| self.says.iter().any(|text| text.contains(part));
        self.has_place_of(expected) && expected.says.iter().all(is_said)
    }
}

fn expected_in(program: &Path) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    // Counting from zero gives the number of the line above.
    for (line, text) in fs::read_to_string(program).unwrap().lines().map(str::trim).enumerate() {
        if let Some(at) = text.strip_prefix("//~ at: ") {
            refusals.push(Refusal { line, at: at.into(), says: Vec::new() });
        } else if let Some(part) = text.strip_prefix("//~ says: ") {
            refusals.last_mut().unwrap().says.push(part.into());
        }
    }
    refusals
}

fn name_of(program: &Path) -> &str {
    program.file_stem().unwrap().to_str().unwrap()
}

/// Checks the programs as one package, and returns cargo's messages in JSON and what else it printed.
fn check(programs: &[PathBuf]) -> (Vec<Value>, String) {
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("refusals");
    let mut manifest = format!(
        "[package]\nname = 'refusals'\nedition = '2024'\n[workspace]\n[dependencies]\nsnugheap.path = {ROOT:?}\n"
    );
    for program in programs {
        manifest += &format!("[[bin]]\nname = {:?}\npath = {program:?}\n", name_of(program));
    }
    fs::create_dir_all(&package).unwrap();
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(ROOT).join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
    let output = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--keep-going", "--message-format=json", "--target-dir=target"])
        .current_dir(package)
        .output()
        .unwrap();
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    (messages.collect(), String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn each_mistake_is_refused_where_it_is_made_and_with_our_advice() {
    let folders = ["derive", "views"].map(|folder| Path::new(ROOT).join("tests/refusals").join(folder));
    let files = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let programs: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    let (messages, log) = check(&programs);

    for program in &programs {
        let (name, expected) = (name_of(program), expected_in(program));
        let reported: Vec<_> = messages
            .iter()
            .filter(|message| message["target"]["name"] == name && message["message"]["level"] == "error")
            .filter_map(|message| Refusal::reported(&message["message"]))
            .collect();
        assert!(!reported.is_empty(), "{name} got no error. Cargo printed:\n{log}");
        let all_are_reported =
            expected.iter().all(|wanted| reported.iter().any(|error| error.fulfils(wanted)));
        let all_are_expected =
            reported.iter().all(|error| expected.iter().any(|wanted| error.has_place_of(wanted)));
        assert!(all_are_reported && all_are_expected, "{name}: expected {expected:#?}, found {reported:#?}");
    }
}
