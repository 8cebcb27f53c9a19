//! Plain, gzip or bgzip text, parsed in blocks of whole lines on every core.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use memchr::memchr;

use crate::error::{Error, Result};
use crate::fields::Parsed;
use crate::parallel::map_in_order;

/// Small enough to stay in a core's cache between reading and parsing. Fuzzing needs blocks to end within its inputs.
const BLOCK_BYTES: usize = if cfg!(fuzzing) { 256 } else { 1 << 20 };
const LONGEST_LINE: usize = 1 << 24;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What one block of lines parses into. Blocks are parsed apart, so a line cannot depend on an earlier one.
pub trait Block: Send {
    /// The file's records ended within this block, and the rest is to be left unread.
    fn is_last(&self) -> bool {
        false
    }
}

/// The lines of a block that are not blank, without their endings.
pub struct Lines<'a> {
    rest: &'a [u8],
    taken: u64,
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        while !self.rest.is_empty() {
            let end = memchr(b'\n', self.rest).map_or(self.rest.len(), |at| at + 1);
            let line = self.rest[..end].trim_ascii_end();
            // Files that were joined keep their marks.
            let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
            self.rest = &self.rest[end..];
            self.taken += 1;
            if !line.is_empty() {
                return Some(line);
            }
        }
        None
    }
}

pub struct Text<'a> {
    source: Box<dyn BufRead + Send + 'a>,
    /// Lines that were looked at but not consumed.
    ahead: Vec<u8>,
    lines_skipped: u64,
}

impl<'a> Text<'a> {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(open_whole(path)?)
    }

    pub fn new(bytes: impl Read + Send + 'a) -> Result<Self> {
        let mut bytes = BufReader::with_capacity(1 << 15, bytes);
        let mut source: Box<dyn BufRead + Send> = if bytes.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            Box::new(BufReader::new(MultiGzDecoder::new(bytes)))
        } else {
            Box::new(bytes)
        };
        if source.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            source.consume(BYTE_ORDER_MARK.len());
        }
        let start = source.fill_buf()?.trim_ascii_end();
        if start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
            return Err(Error::in_file("it is UTF-16; save it as UTF-8 text"));
        }
        if start.contains(&b'\r') && !start.contains(&b'\n') {
            return Err(Error::on_line(
                1,
                "it ends in a bare carriage return; save the file with Unix or Windows line endings",
            ));
        }
        Ok(Self { source, ahead: Vec::new(), lines_skipped: 0 })
    }

    /// The next line that is not blank, and its number. It stays unconsumed.
    pub fn peek(&mut self) -> Result<Option<(u64, &[u8])>> {
        while self.ahead.trim_ascii_end().is_empty() {
            self.skip();
            finish_line(&mut self.source, &mut self.ahead)?;
            if self.ahead.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some((self.lines_skipped + 1, self.ahead.trim_ascii_end())))
    }

    /// Consumes the line that `peek` gave.
    pub fn skip(&mut self) {
        self.lines_skipped += u64::from(!self.ahead.is_empty());
        self.ahead.clear();
    }

    /// Parses the remaining lines. `merge` gets the blocks in order, and the error returned is the file's first.
    pub fn parse<B: Block>(
        mut self,
        parse: impl Fn(&mut Lines) -> Parsed<B> + Sync,
        mut merge: impl FnMut(B) -> Result<()> + Send,
    ) -> Result<()> {
        let mut lines_before = self.lines_skipped;
        let next =
            |buffer: &mut Vec<u8>| Some(self.fill(buffer)).filter(|filled| filled.is_err() || !buffer.is_empty());
        let work = |filled: Result<()>, buffer: &mut Vec<u8>| {
            let mut lines = Lines { rest: buffer, taken: 0 };
            filled.map(|()| (parse(&mut lines), lines.taken))
        };
        let mut is_last = |done: Result<(Parsed<B>, u64)>| {
            let (block, lines) = done?;
            lines_before += lines;
            let block = block.map_err(|problem| Error::on_line(lines_before, problem))?;
            let is_last = block.is_last();
            merge(block).map(|()| is_last)
        };
        let end = map_in_order(next, work, |done| match is_last(done) {
            Ok(false) => ControlFlow::Continue(()),
            end => ControlFlow::Break(end.map(drop)),
        });
        end.unwrap_or(Ok(()))
    }

    /// Replaces the buffer's contents with the next block, which is empty at the end of the text.
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        if !self.ahead.is_empty() {
            *buffer = std::mem::take(&mut self.ahead);
            return Ok(());
        }
        buffer.resize(BLOCK_BYTES, 0);
        let mut filled = 0;
        while filled < BLOCK_BYTES {
            match self.source.read(&mut buffer[filled..])? {
                0 => break,
                count => filled += count,
            }
        }
        buffer.truncate(filled);
        finish_line(&mut self.source, buffer)
    }
}

/// Opens a file, unless it is bgzip that was cut off between two blocks, which gzip alone takes for the end.
pub fn open_whole(path: &Path) -> Result<File> {
    const SUBFIELD: &[u8] = b"BC\x02\0";
    const EMPTY_BLOCK_TAIL: &[u8; 16] = b"BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";
    let mut file = File::open(path)?;
    let mut bytes = [0; 16];
    if file.read_exact(&mut bytes).is_ok() && bytes.starts_with(b"\x1f\x8b\x08\x04") && bytes.ends_with(SUBFIELD) {
        file.seek(SeekFrom::End(-16))?;
        file.read_exact(&mut bytes)?;
        if &bytes != EMPTY_BLOCK_TAIL {
            return Err(Error::in_file("the bgzip stream is cut off: it has no closing block; fetch the file again"));
        }
    }
    file.rewind()?;
    Ok(file)
}

fn finish_line(source: &mut impl BufRead, buffer: &mut Vec<u8>) -> Result<()> {
    if source.take(LONGEST_LINE as u64).read_until(b'\n', buffer)? == LONGEST_LINE {
        let limit = LONGEST_LINE >> 20;
        return Err(Error::in_file(format!("a line is longer than the limit of {limit} MiB; give a text file")));
    }
    Ok(())
}
