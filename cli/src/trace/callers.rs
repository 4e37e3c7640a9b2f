//! Names each call stack of an interpreted heaptrack file by the program's nearest own function.

use super::{Fields, Problem, heaptrack::NUMBER, symbols};
use crate::ledger::{Ledger, Origin, shorten};

/// A function, a module or a source file.
struct Text {
    shown: Box<[u8]>,
    is_library_function: bool,
    is_library_module: bool,
}

/// How much a frame tells about who allocated, the most first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    OwnFunction,
    OwnModule,
    Library,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Default)]
struct Caller {
    rank: Rank,
    /// The number of a function's string, or of a module's if there are no symbols.
    name: u32,
    has_symbol: bool,
}

/// Strings, locations and stacks count from 1, with 0 for none.
#[derive(Default)]
pub(super) struct Callers {
    /// Starting a thread allocates, so it shows among the functions.
    pub has_threads: bool,
    strings: Vec<Text>,
    locations: Vec<Caller>,
    stacks: Vec<Caller>,
}

impl Callers {
    pub fn add_string(&mut self, text: &[u8]) -> Result<(), Problem> {
        let name = symbols::demangle(text);
        self.has_threads |= name.contains("pthread_create");
        let text = Text {
            shown: shorten(name.as_bytes()).into(),
            is_library_function: symbols::is_library_function(&name),
            is_library_module: symbols::is_library_module(&name),
        };
        Problem::append(&mut self.strings, text, "strings")
    }

    /// Reads `ADDRESS MODULE [FUNCTION [FILE LINE]]...`. The functions after the first are inlined ones.
    pub fn add_location(&mut self, mut fields: Fields) -> Result<(), Problem> {
        fields.hex(NUMBER)?;
        let module = fields.hex(NUMBER)?;
        let in_library = look_up(&self.strings, module).is_some_and(|text| text.is_library_module);
        let mut best = Caller::default();
        while !fields.is_empty() {
            let function = fields.hex(NUMBER)?;
            let (_file, _line) = (fields.word(), fields.word());
            if let Some(text) = look_up(&self.strings, function) {
                let rank =
                    if in_library || text.is_library_function { Rank::Library } else { Rank::OwnFunction };
                best = best.or_better(Caller { rank, name: function as u32, has_symbol: true });
            }
        }
        if !best.has_symbol && look_up(&self.strings, module).is_some() {
            let rank = if in_library { Rank::Library } else { Rank::OwnModule };
            best = Caller { rank, name: module as u32, has_symbol: false };
        }
        Problem::append(&mut self.locations, best, "code locations")
    }

    /// Reads `LOCATION PARENT`. A raw file has no locations, and so no names.
    pub fn add_stack(&mut self, mut fields: Fields) -> Result<(), Problem> {
        if self.locations.is_empty() {
            return Ok(());
        }
        let own = look_up(&self.locations, fields.hex(NUMBER)?).copied().unwrap_or_default();
        let parent = look_up(&self.stacks, fields.hex(NUMBER)?).copied().unwrap_or_default();
        Problem::append(&mut self.stacks, own.or_better(parent), "call stacks")
    }

    pub fn origin(&self, stack: u64, ledger: &mut Ledger) -> Origin {
        let caller = look_up(&self.stacks, stack).copied().unwrap_or_default();
        match look_up(&self.strings, caller.name.into()) {
            Some(function) if caller.has_symbol => ledger.origin(&function.shown),
            Some(module) => {
                let path = String::from_utf8_lossy(&module.shown);
                ledger.origin(format!("{} (no symbols)", symbols::file_name(&path)).as_bytes())
            }
            None => Origin::UNNAMED,
        }
    }
}

impl Caller {
    fn or_better(self, other: Self) -> Self {
        if other.rank < self.rank { other } else { self }
    }
}

fn look_up<T>(table: &[T], number: u64) -> Option<&T> {
    table.get(usize::try_from(number).ok()?.checked_sub(1)?)
}
