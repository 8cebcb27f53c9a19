//! Plain, gzip or bgzip text, parsed in blocks of whole lines on every core.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flate2::bufread::MultiGzDecoder;
use memchr::memchr;

use crate::error::{Error, Result};
use crate::fields::Parsed;
use crate::parallel::{lock, on_each_core};

/// Small enough to stay in a core's cache between reading and parsing. Fuzzing needs blocks to end within its inputs.
const BLOCK_BYTES: usize = if cfg!(fuzzing) { 256 } else { 1 << 18 };
const LONGEST_LINE: usize = 1 << 24;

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
        Self::new(File::open(path)?)
    }

    pub fn new(bytes: impl Read + Send + 'a) -> Result<Self> {
        let mut bytes = BufReader::with_capacity(1 << 15, bytes);
        let mut source: Box<dyn BufRead + Send> = if bytes.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            Box::new(BufReader::new(MultiGzDecoder::new(bytes)))
        } else {
            Box::new(bytes)
        };
        let byte_order_mark = "\u{feff}".as_bytes();
        if source.fill_buf()?.starts_with(byte_order_mark) {
            source.consume(byte_order_mark.len());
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
        self,
        parse: impl Fn(&mut Lines) -> Parsed<B> + Sync,
        merge: impl FnMut(B) -> Result<()> + Send,
    ) -> Result<()> {
        let queue =
            Mutex::new(Queue { waiting: BTreeMap::new(), merged: 0, lines: self.lines_skipped, merge, end: None });
        let reader = Mutex::new((self, 0));
        let stop = AtomicBool::new(false);
        on_each_core(|| {
            let mut buffer = Vec::new();
            while !stop.load(Relaxed) {
                let (filled, index) = {
                    let (text, blocks) = &mut *lock(&reader);
                    *blocks += 1;
                    (text.fill(&mut buffer), *blocks - 1)
                };
                if filled.is_ok() && buffer.is_empty() {
                    break;
                }
                let mut lines = Lines { rest: &buffer, taken: 0 };
                let block = filled.and_then(|()| parse(&mut lines).map_err(|why| Error::on_line(lines.taken, why)));
                if lock(&queue).offer(index, block, lines.taken) {
                    stop.store(true, Relaxed);
                }
            }
        });
        lock(&queue).end.take().unwrap_or(Ok(()))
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

fn finish_line(source: &mut impl BufRead, buffer: &mut Vec<u8>) -> Result<()> {
    if source.take(LONGEST_LINE as u64).read_until(b'\n', buffer)? == LONGEST_LINE {
        let limit = LONGEST_LINE >> 20;
        return Err(Error::in_file(format!("a line is longer than the limit of {limit} MiB; give a text file")));
    }
    Ok(())
}

/// Puts parsed blocks back in the file's order.
struct Queue<B, M> {
    waiting: BTreeMap<usize, (Result<B>, u64)>,
    merged: usize,
    lines: u64,
    merge: M,
    end: Option<Result<()>>,
}

impl<B: Block, M: FnMut(B) -> Result<()>> Queue<B, M> {
    /// Returns whether later blocks are of no use.
    fn offer(&mut self, index: usize, block: Result<B>, lines: u64) -> bool {
        let is_final = block.as_ref().map_or(true, Block::is_last);
        self.waiting.insert(index, (block, lines));
        while self.end.is_none()
            && let Some((block, lines)) = self.waiting.remove(&self.merged)
        {
            self.end = match block {
                Ok(block) if block.is_last() => Some((self.merge)(block)),
                Ok(block) => (self.merge)(block).err().map(Err),
                Err(Error::Invalid { line: Some(line), problem }) => {
                    Some(Err(Error::on_line(self.lines + line, problem)))
                }
                Err(error) => Some(Err(error)),
            };
            self.merged += 1;
            self.lines += lines;
        }
        is_final || self.end.is_some()
    }
}
