//! Parses snugheap's own trace format, which docs/trace-format.md describes.

use foldhash::HashMap;

use super::{Blocks, Fields, MAX_ALIGN, Problem};
use crate::ledger::Origin;

const NEWEST_VERSION: u64 = 1;
const ID: &str = "an ID (a decimal number below 2^64)";

#[derive(Default)]
pub(super) struct Native {
    types: HashMap<u64, (u16, Origin)>,
}

/// Whether a comment is `# snugheap trace VERSION`. A version from the future is refused.
pub(super) fn is_header(comment: &[u8]) -> Result<bool, Problem> {
    let mut fields = Fields::new(comment);
    if !["#", "snugheap", "trace"].iter().all(|word| fields.word() == word.as_bytes()) {
        return Ok(false);
    }
    match fields.decimal("a version") {
        Ok(found) if found > NEWEST_VERSION => {
            Err(Problem::Version { format: "snugheap trace", found, newest: NEWEST_VERSION })
        }
        version => Ok(version.is_ok()),
    }
}

impl Native {
    #[inline]
    pub fn parse(&mut self, kind: &[u8], mut fields: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        match kind {
            b"a" => {
                let id = fields.decimal(ID)?;
                let size = fields.decimal("a size in bytes (a decimal number, at most 16 GiB)")?;
                let (align, origin) =
                    if fields.is_empty() { (1, Origin::UNNAMED) } else { self.type_of(fields)? };
                blocks.alloc(id, size, align, origin).map(drop)
            }
            b"f" => {
                let id = fields.decimal(ID)?;
                fields.end().map(|()| blocks.free(id))
            }
            b"c" => fields.end().map(|()| blocks.compact()),
            b"t" => self.declare_type(fields, blocks),
            _ => Err(Fields::new(kind).refuse("`a ID SIZE`, `f ID`, `t NUMBER ALIGN NAME` or `c`")),
        }
    }

    fn type_of(&self, field: Fields) -> Result<(u16, Origin), Problem> {
        const EXPECTED: &str = "the end of the line, or a type number that an earlier `t` line declares";
        let mut rest = field;
        let declared = self.types.get(&rest.decimal(EXPECTED)?).ok_or_else(|| field.refuse(EXPECTED))?;
        rest.end().map(|()| *declared)
    }

    fn declare_type(&mut self, mut fields: Fields, blocks: &mut Blocks) -> Result<(), Problem> {
        const ALIGN: &str = "an alignment (a power of two up to 4096)";
        let number = fields.decimal("a type number")?;
        let align_field = fields;
        let align = u16::try_from(fields.decimal(ALIGN)?)
            .ok()
            .filter(|align| align.is_power_of_two() && *align <= MAX_ALIGN)
            .ok_or_else(|| align_field.refuse(ALIGN))?;
        Problem::check_room(self.types.len(), "types")?;
        self.types.insert(number, (align, blocks.ledger.origin(fields.rest())));
        Ok(())
    }
}
