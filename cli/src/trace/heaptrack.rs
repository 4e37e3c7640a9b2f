//! Parses heaptrack's output, interpreted and raw. All its numbers are hexadecimal.

use super::{
    Blocks, Fields, MAX_LINE_BYTES, Problem, addresses::Addresses, blocks::NO_BLOCK, callers::Callers,
};
use crate::ledger::{BlockId, Origin};

const NEWEST_VERSION: u64 = 3;
/// From this version on, a string follows its length.
const SIZED_STRINGS: u64 = 3;
const SIZE: &str = "a size in hexadecimal";
pub(super) const NUMBER: &str = "a number in hexadecimal";

/// A size and a call stack, which many live blocks may share.
struct Row {
    size: u64,
    origin: Origin,
    newest_block: BlockId,
}

#[derive(Default)]
pub(super) struct Heaptrack {
    /// The file format's, once its line has been read.
    version: Option<u64>,
    /// Settled by the first line that only one kind of file has.
    raw: Option<bool>,
    /// The bytes skipped since the `X` line, until the `I` line comes.
    command_bytes: Option<usize>,
    page_bytes: u64,
    peak_resident_pages: u64,
    callers: Callers,
    addresses: Addresses,
    rows: Vec<Row>,
    /// For each live block, the next older one of its row.
    older_block: Vec<BlockId>,
}

impl Heaptrack {
    pub fn is_raw(&self) -> bool {
        self.raw == Some(true)
    }

    pub fn peak_resident_bytes(&self) -> Option<u64> {
        Some(self.peak_resident_pages.saturating_mul(self.page_bytes)).filter(|&bytes| bytes > 0)
    }

    /// Call it after the last line.
    pub fn finish(&mut self, blocks: &mut Blocks) -> Result<(), Problem> {
        self.addresses.settle(blocks);
        blocks.damage.may_lack_frees = self.callers.has_threads && blocks.ledger.totals().leaked_objects > 0;
        if self.command_bytes > Some(0) { Err(Problem::EndlessCommand) } else { Ok(()) }
    }

    #[inline]
    pub fn parse(&mut self, kind: &[u8], mut fields: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        if let Some(skipped) = self.command_bytes {
            return self.skip_command(kind, fields, skipped);
        }
        match kind {
            b"+" => self.alloc(fields, blocks),
            b"-" => {
                let key = fields.hex(NUMBER)?;
                fields.end()?;
                if self.raw == Some(false) {
                    blocks.close(self.take_newest(key))
                } else {
                    self.addresses.free(key, blocks)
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
            return self.addresses.alloc(address, first, blocks);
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

    /// heaptrack writes the command as it is, newlines and all. Only the `I` line after it marks its end.
    #[cold]
    fn skip_command(&mut self, kind: &[u8], mut fields: Fields, skipped: usize) -> Result<(), Problem> {
        let skipped = skipped + kind.len() + fields.rest().len();
        if kind == b"I"
            && let (Ok(page_bytes), Ok(_pages)) = (fields.hex(NUMBER), fields.hex(NUMBER))
            && fields.is_empty()
            && page_bytes >= 1024
            && page_bytes.is_power_of_two()
        {
            (self.command_bytes, self.page_bytes) = (None, page_bytes);
            return Ok(());
        }
        self.command_bytes = Some(skipped);
        if skipped > MAX_LINE_BYTES { Err(Problem::EndlessCommand) } else { Ok(()) }
    }

    /// Reads a line that is no event. Kinds that are of no use here are skipped.
    fn define(&mut self, kind: &[u8], mut fields: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        match kind {
            b"v" if self.version.is_some() => return Err(Problem::SecondRecording),
            b"v" => {
                fields.hex("heaptrack's version in hexadecimal")?;
                let found = if fields.is_empty() { 0 } else { fields.hex("the file format's version")? };
                if found > NEWEST_VERSION {
                    return Err(Problem::Version { format: "heaptrack", found, newest: NEWEST_VERSION });
                }
                self.version = Some(found);
            }
            b"X" => self.command_bytes = Some(0),
            b"R" => self.peak_resident_pages = self.peak_resident_pages.max(fields.hex(NUMBER)?),
            b"s" => {
                if self.version >= Some(SIZED_STRINGS) {
                    fields.word();
                }
                self.callers.add_string(fields.rest())?;
            }
            b"i" => self.callers.add_location(fields)?,
            b"t" => self.callers.add_stack(fields)?,
            b"a" => {
                self.raw.get_or_insert(false);
                let size = fields.hex(SIZE)?;
                let origin = self.callers.origin(fields.hex(NUMBER)?, &mut blocks.ledger);
                let row = Row { size, origin, newest_block: NO_BLOCK };
                Problem::append(&mut self.rows, row, "kinds of allocation")?;
            }
            _ => {}
        }
        Ok(())
    }
}
