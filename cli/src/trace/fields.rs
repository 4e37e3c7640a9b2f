//! Takes a line apart into words and numbers.

use super::Problem;
use crate::ledger::printable;

/// Each byte's value as a digit. Telling figures from letters by a branch would be a guess at every digit.
const DIGITS: [u8; 256] = {
    let mut digits = [u8::MAX; 256];
    let mut byte = 0;
    while byte < digits.len() {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            digits[byte] = digit as u8;
        }
        byte += 1;
    }
    digits
};

/// The rest of a line. Spaces, tabs and a carriage return all separate fields.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(line: &'a [u8]) -> Self {
        Self(line.trim_ascii_start())
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn rest(self) -> &'a [u8] {
        self.0.trim_ascii_end()
    }

    /// The next field, which is empty at the end of the line.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let length = self.0.iter().position(u8::is_ascii_whitespace).unwrap_or(self.0.len());
        let (word, rest) = self.0.split_at(length);
        *self = Self::new(rest);
        word
    }

    #[inline]
    pub fn decimal(&mut self, expected: &'static str) -> Result<u64, Problem> {
        self.number::<10>(self.0, expected)
    }

    /// A hexadecimal number, with or without `0x`.
    #[inline]
    pub fn hex(&mut self, expected: &'static str) -> Result<u64, Problem> {
        self.number::<16>(self.0.strip_prefix(b"0x").unwrap_or(self.0), expected)
    }

    #[inline]
    fn number<const RADIX: u8>(
        &mut self,
        mut rest: &'a [u8],
        expected: &'static str,
    ) -> Result<u64, Problem> {
        let length = rest.len();
        let mut value = 0u64;
        while let [byte, tail @ ..] = rest
            && let digit = DIGITS[usize::from(*byte)]
            && digit < RADIX
            && let Some(longer) = value.checked_mul(RADIX.into()).and_then(|v| v.checked_add(digit.into()))
        {
            (value, rest) = (longer, tail);
        }
        if rest.len() == length || rest.first().is_some_and(|byte| !byte.is_ascii_whitespace()) {
            return Err(self.refuse(expected));
        }
        *self = Self::new(rest);
        Ok(value)
    }

    #[inline]
    pub fn end(self) -> Result<(), Problem> {
        if self.is_empty() { Ok(()) } else { Err(self.refuse("the end of the line")) }
    }

    /// Says that the next field is not what was `expected`.
    #[cold]
    pub fn refuse(mut self, expected: &'static str) -> Problem {
        match self.word() {
            [] => Problem::Missing { expected },
            word => Problem::Unexpected { expected, found: printable(word, 40) },
        }
    }
}
