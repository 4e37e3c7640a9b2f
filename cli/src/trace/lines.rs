//! Decompresses a stream and splits it into numbered lines of bounded length.

use std::io::{self, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Error, MAX_LINE_BYTES, Problem};

const READ_BYTES: usize = 64 << 10;

pub(super) struct Lines<'a> {
    text: Box<dyn Read + 'a>,
    /// Starts with the `unfinished` bytes of a line whose end has not come yet.
    buffer: Vec<u8>,
    unfinished: usize,
    next_number: u64,
    ended: bool,
    cut: bool,
}

impl<'a> Lines<'a> {
    pub fn new(input: impl Read + 'a) -> io::Result<Self> {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(decompress(input)?);
        Ok(Self {
            text: Box::new(text),
            buffer: vec![0; READ_BYTES],
            unfinished: 0,
            next_number: 1,
            ended: false,
            cut: false,
        })
    }

    /// Reads once and hands over each line that is now whole. Returns false at the end of the stream.
    #[inline]
    pub fn read(&mut self, mut parse: impl FnMut(&[u8]) -> Result<(), Problem>) -> Result<bool, Error> {
        let filled = self.unfinished + self.fill()?;
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', &self.buffer[self.unfinished..filled]) {
            let end = self.unfinished + newline;
            parse(&self.buffer[start..end]).map_err(|problem| self.at_line(problem))?;
            self.next_number += 1;
            start = end + 1;
        }
        if start > 0 {
            self.buffer.copy_within(start..filled, 0);
        }
        self.unfinished = filled - start;
        if self.unfinished > MAX_LINE_BYTES {
            return Err(self.at_line(Problem::LineTooLong));
        }
        Ok(!self.ended)
    }

    /// Reads no further than one byte past the longest line, so that no whole line passes the limit.
    fn fill(&mut self) -> io::Result<usize> {
        let end = (self.unfinished + READ_BYTES).min(MAX_LINE_BYTES + 1);
        self.buffer.resize(end.max(self.buffer.len()), 0);
        while !self.ended {
            match self.text.read(&mut self.buffer[self.unfinished..end]) {
                Ok(0) => self.ended = true,
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    (self.ended, self.cut) = (true, true)
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(0)
    }

    /// What follows the last newline.
    pub fn take_rest(&mut self) -> Vec<u8> {
        self.buffer[..std::mem::take(&mut self.unfinished)].to_vec()
    }

    /// Whether the compressed stream ended early.
    pub fn was_cut(&self) -> bool {
        self.cut
    }

    pub fn at_line(&self, problem: Problem) -> Error {
        Error::Line { number: self.next_number, problem }
    }
}

fn decompress<'a>(mut input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    input.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = io::Cursor::new(magic.clone()).chain(input);
    Ok(match magic[..] {
        // A zstd frame, or the skippable frame that pzstd starts with.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(whole)?),
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        _ => Box::new(whole),
    })
}
