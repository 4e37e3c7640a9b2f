//! Parses heaptrack's output, interpreted and raw. All its numbers are hexadecimal.

use super::{Blocks, Fields, Problem, blocks::NO_BLOCK};
use crate::ledger::{BlockId, Origin, shorten};

const NEWEST_VERSION: u64 = 3;
/// From this version on, a string follows its length.
const SIZED_STRINGS: u64 = 3;
const SIZE: &str = "a size in hexadecimal";
const NUMBER: &str = "a number in hexadecimal";

/// Functions that allocate for others. A block is counted under the nearest caller that is none of them.
const MIDDLEMEN: [&str; 9] = [
    "operator new",
    "std::",
    "__gnu_cxx::",
    "alloc::",
    "<alloc::",
    "core::",
    "__rdl_",
    "__rust",
    "hashbrown::",
];

/// A size and a call stack, which many live blocks may share.
struct Row {
    size: u64,
    origin: Origin,
    newest_block: BlockId,
}

/// The number of a string. Strings, locations and stacks count from 1, with 0 for none.
type Name = u32;

#[derive(Default)]
pub(super) struct Heaptrack {
    version: u64,
    /// Settled by the first line that only one kind of file has.
    raw: Option<bool>,
    strings: Vec<Box<[u8]>>,
    location_names: Vec<Name>,
    stack_names: Vec<Name>,
    rows: Vec<Row>,
    /// For each live block, the next older one of its row.
    older_block: Vec<BlockId>,
}

impl Heaptrack {
    pub fn is_raw(&self) -> bool {
        self.raw == Some(true)
    }

    #[inline]
    pub fn parse(&mut self, kind: &[u8], mut fields: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        match kind {
            b"+" => self.alloc(fields, blocks),
            b"-" => {
                let key = fields.hex(NUMBER)?;
                fields.end()?;
                if self.raw == Some(false) {
                    blocks.close(self.take_newest(key))
                } else {
                    blocks.free(key)
                }
                Ok(())
            }
            _ => self.define(kind, fields, blocks),
        }
    }

    #[inline]
    fn alloc(&mut self, field: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        let mut fields = field;
        let first = fields.hex(NUMBER)?;
        if *self.raw.get_or_insert(!fields.is_empty()) {
            fields.hex("a call stack's number in hexadecimal")?;
            let address = fields.hex("an address in hexadecimal")?;
            fields.end()?;
            return blocks.alloc(address, first, 1, Origin::UNNAMED);
        }
        fields.end()?;
        let row = usize::try_from(first).ok().and_then(|index| self.rows.get_mut(index));
        let row = row.ok_or_else(|| field.refuse("the index of an earlier `a` line"))?;
        let block = blocks.open(row.size, 1, row.origin)?;
        self.older_block.resize(self.older_block.len().max(block as usize + 1), NO_BLOCK);
        self.older_block[block as usize] = std::mem::replace(&mut row.newest_block, block);
        Ok(())
    }

    /// The file does not say which block of a row is freed. Most blocks die young, so take the newest.
    #[inline]
    fn take_newest(&mut self, row: u64) -> Option<BlockId> {
        let row = self.rows.get_mut(usize::try_from(row).ok()?).filter(|row| row.newest_block != NO_BLOCK)?;
        let older = self.older_block[row.newest_block as usize];
        Some(std::mem::replace(&mut row.newest_block, older))
    }

    /// Reads a line that is no event. Kinds that are of no use here are skipped.
    fn define(&mut self, kind: &[u8], mut fields: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        match kind {
            b"v" => {
                fields.hex("heaptrack's version in hexadecimal")?;
                self.version = if fields.is_empty() { 0 } else { fields.hex("the file format's version")? };
                if self.version > NEWEST_VERSION {
                    return Err(Problem::Version {
                        format: "heaptrack",
                        found: self.version,
                        newest: NEWEST_VERSION,
                    });
                }
            }
            b"s" => {
                if self.version >= SIZED_STRINGS {
                    fields.word();
                }
                append(&mut self.strings, shorten(fields.rest()).into(), "strings")?;
            }
            b"i" => {
                let name = self.name_location(fields)?;
                append(&mut self.location_names, name, "code locations")?;
            }
            // A raw file has no locations, and so no names.
            b"t" if !self.location_names.is_empty() => {
                let own = look_up(&self.location_names, fields.hex(NUMBER)?).filter(|&&name| name != 0);
                let callers = look_up(&self.stack_names, fields.hex(NUMBER)?);
                let name = own.or(callers).copied().unwrap_or(0);
                append(&mut self.stack_names, name, "call stacks")?;
            }
            b"a" => {
                self.raw.get_or_insert(false);
                let size = fields.hex(SIZE)?;
                let name = look_up(&self.stack_names, fields.hex(NUMBER)?).copied().unwrap_or(0);
                let origin = blocks.ledger.origin(self.string(name.into()));
                append(&mut self.rows, Row { size, origin, newest_block: NO_BLOCK }, "kinds of allocation")?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Names `ADDRESS MODULE [FUNCTION [FILE LINE]]...` by its first function that is no middleman, or
    /// by its module if it has no symbols.
    fn name_location(&self, mut fields: Fields) -> Result<Name, Problem> {
        fields.hex(NUMBER)?;
        let module = fields.hex(NUMBER)?;
        let mut name = if fields.is_empty() { module } else { 0 };
        while name == 0 && !fields.is_empty() {
            let function = fields.hex(NUMBER)?;
            let (_file, _line) = (fields.word(), fields.word());
            if !MIDDLEMEN.iter().any(|prefix| self.string(function).starts_with(prefix.as_bytes())) {
                name = if function == 0 { module } else { function };
            }
        }
        Ok(Name::try_from(name).unwrap_or(0))
    }

    fn string(&self, number: u64) -> &[u8] {
        look_up(&self.strings, number).map_or(&[], |string| string)
    }
}

fn look_up<T>(table: &[T], number: u64) -> Option<&T> {
    table.get(usize::try_from(number).ok()?.checked_sub(1)?)
}

fn append<T>(table: &mut Vec<T>, row: T, things: &'static str) -> Result<(), Problem> {
    Problem::check_room(table.len(), things).map(|()| table.push(row))
}
