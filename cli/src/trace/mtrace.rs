//! Parses the log of glibc's `mtrace()`.

use super::{Blocks, Fields, Problem, symbols};

const ADDRESS: &str = "an address in hexadecimal";
const OPERATION: &str = "one of mtrace's operations (`+`, `-`, `<`, `>` or `!`)";

pub(super) fn parse<'a>(
    mut kind: &'a [u8],
    mut fields: Fields<'a>,
    blocks: &mut Blocks,
) -> Result<(), Problem> {
    let mut caller = &[][..];
    if kind == b"@" {
        // A caller ends in `[ADDRESS]`. Its path may hold spaces and the signs of the operations.
        let rest = fields.rest();
        let end = memchr::memrchr(b']', rest).ok_or_else(|| fields.refuse("a caller that ends in `]`"))?;
        (caller, fields) = (&rest[..=end], Fields::new(&rest[end + 1..]));
        kind = fields.word();
    }
    match kind {
        b"=" if fields.rest() == b"Start" => blocks.start_recording(),
        b"=" => Ok(()),
        b"+" | b">" if !is_null(fields) => {
            let address = fields.hex(ADDRESS)?;
            let size = fields.hex("a size in hexadecimal")?;
            fields.end()?;
            let origin = blocks.ledger.origin_shown_as(symbol(caller).unwrap_or(caller), symbols::demangle);
            blocks.alloc(address, size, 1, origin).map(drop)
        }
        // After a failed `realloc` the old block is still live.
        b"+" | b">" | b"!" => {
            blocks.damage.failed_calls += 1;
            Ok(())
        }
        b"-" | b"<" if is_null(fields) => {
            blocks.close(None);
            Ok(())
        }
        b"-" | b"<" => {
            let address = fields.hex(ADDRESS)?;
            fields.end().map(|()| blocks.free(address))
        }
        _ => Err(Fields::new(kind).refuse(OPERATION)),
    }
}

fn is_null(fields: Fields) -> bool {
    fields.rest().starts_with(b"(nil)")
}

/// The function in `FILE:(SYMBOL+OFFSET)[ADDRESS]`. Only exported functions have one.
fn symbol(caller: &[u8]) -> Option<&[u8]> {
    let inside = &caller[memchr::memrchr(b'(', caller).filter(|&at| caller[..at].ends_with(b":"))? + 1..];
    Some(&inside[..memchr::memchr2(b'+', b'-', inside)?]).filter(|name| !name.is_empty())
}
