//! The text layer under every reader: encodings, line ends and line numbers.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Opening;
use super::breaks::Breaks;
use super::encoding::{Charset, TOLD_FROM, not_utf8};
use super::input::{Bytes, Input, Stream, unreadable};
use super::scatter::{Plan, Scatter, Start};
use crate::error::{Error, Result};

const MAX_LINE_BYTES: usize = 64 << 20;

/// Lines that end in LF, CRLF or CR. UTF-16 becomes UTF-8 at once, and other text by its [`Charset`].
pub(crate) struct Lines {
    stream: Stream,
    /// The bytes taken from it, and whether they are those of the file.
    taken: u64,
    plain: bool,
    /// Present if it need not be told from the text.
    pub(super) known: Option<Charset>,
    /// Present once it is read out of order.
    scatter: Option<Scatter>,
    buffer: Vec<u8>,
    /// The unread bytes, and the start of the line last given.
    start: usize,
    end: usize,
    previous: usize,
    /// The last line ended in CR, so an LF that follows belongs to it.
    after_cr: bool,
    number: u64,
    /// Whether the line last given has no line end in its file.
    is_unended: bool,
}

impl Lines {
    pub fn new(bytes: Bytes, opening: &Opening) -> Self {
        let wide = bytes.wide_encoding(&opening.input);
        let stream: Stream = match (wide, &bytes.magic[..]) {
            (None, _) => bytes.stream,
            (_, [0xfe, 0xff] | [0xff, 0xfe]) => Box::new(io::empty()),
            _ => Box::new(DecodeReaderBytesBuilder::new().encoding(wide).build(bytes.stream)),
        };
        Self {
            stream,
            taken: 0,
            plain: wide.is_none() && !bytes.compressed,
            known: wide.or(opening.input.encoding).map(Charset::named),
            scatter: None,
            buffer: vec![0; opening.block_bytes],
            start: 0,
            end: 0,
            previous: 0,
            after_cr: false,
            number: 0,
            is_unended: false,
        }
    }

    /// To be asked before any line is read. Unless it `waits`, it judges by what is at hand.
    pub(super) fn charset(&mut self, waits: bool) -> Result<Charset> {
        match self.known {
            Some(known) => Ok(known),
            None if waits => self.peek(TOLD_FROM).map(Charset::of),
            None => self.first_line().map(|start| Charset::of(&start)),
        }
    }

    /// From here on, reads blocks of whole records from all over the file, if the opening asks for
    /// that and the file allows it. The plan turns the numbers of lines back into the true ones.
    pub fn scatter(&mut self, opening: &Opening, breaks: Breaks, record_bytes: usize) -> Plan {
        // What has been read ahead is given up. As one run, it would bring its own class too early.
        let unread = (self.end - self.start) as u64;
        let mut head = self.taken - unread;
        if opening.input.is_share() && matches!(breaks, Breaks::Sentences) {
            // So are the sentences that told the layout, which belong to other shares.
            (head, self.number, self.after_cr) = (0, 0, false);
        }
        let plan = Plan::new(opening, self.plain.then_some(head), breaks, record_bytes);
        self.scatter = plan.start();
        if self.scatter.is_some() {
            (self.stream, self.end) = (Box::new(io::empty()), self.start);
            opening.count.take_back(unread);
        }
        plan
    }

    /// The number of the line last given, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether the line last given is the last of its file, and has no line end.
    pub fn is_unended(&self) -> bool {
        self.is_unended
    }

    /// Whether the next line may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        self.end - self.start <= usize::from(self.after_cr)
    }

    /// The next line, without its end. A byte-order mark is dropped from any line, since joining
    /// files with `cat` leaves one at each seam.
    #[inline]
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        let mut searched = 0;
        let (length, next) = loop {
            self.skip_lf();
            let rest = &self.buffer[self.start + searched..self.end];
            if let Some(found) = memchr::memchr2(b'\n', b'\r', rest) {
                self.after_cr = rest[found] == b'\r';
                break (searched + found, self.start + searched + found + 1);
            }
            searched = self.end - self.start;
            if !self.refill()? {
                if searched == 0 {
                    return Ok(None);
                }
                break (searched, self.end);
            }
        };
        self.previous = std::mem::replace(&mut self.start, next);
        let after_line = self.end - self.previous - length;
        let after_unended = self.scatter.as_ref().and_then(Scatter::given_after_unended_line);
        self.is_unended = after_line == after_unended.unwrap_or(0);
        self.number += 1;
        let line = &self.buffer[self.previous..][..length];
        Ok(Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)))
    }

    /// The unread bytes: at least `count` of them, unless the text ends first.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        while self.end - self.start < count && self.refill()? {}
        Ok(&self.buffer[self.start..self.end])
    }

    /// The whole lines that are at hand, once one of them is not blank. They stay unread.
    pub fn first_line(&mut self) -> Result<Vec<u8>> {
        loop {
            let text = &self.buffer[self.start..self.end];
            let whole = &text[..Breaks::Lines.last(text).unwrap_or(0)];
            if !whole.trim_ascii().is_empty() {
                return Ok(whole.to_vec());
            } else if !self.refill()? {
                return Ok(self.buffer[self.start..self.end].to_vec());
            }
        }
    }

    /// Passes over whole lines that have been peeked at.
    pub fn skip(&mut self, length: usize) {
        let lines = &self.buffer[self.start..][..length];
        self.number += count_lines(lines);
        (self.start, self.after_cr) = (self.start + length, lines.ends_with(b"\r"));
    }

    /// Overwrites `out` with as many whole records as are at hand, and at least one, unless the text
    /// has ended. A block is left for the caller to read, and its lines are not counted.
    pub(super) fn take(&mut self, breaks: Breaks, out: &mut Vec<u8>) -> Result<Option<Start>> {
        if let Some(scatter) = &mut self.scatter
            && self.start == self.end
            && scatter.is_between_blocks()
        {
            return Ok(scatter.take());
        }
        let start = Start::Line(self.number + 1);
        out.clear();
        let length = loop {
            self.skip_lf();
            match breaks.last(&self.buffer[self.start..self.end]) {
                Some(length) => break length,
                None if self.refill()? => {}
                None => break self.end - self.start,
            }
        };
        out.extend_from_slice(&self.buffer[self.start..][..length]);
        self.skip(length);
        Ok((length > 0).then_some(start))
    }

    #[inline]
    fn skip_lf(&mut self) {
        if self.after_cr && self.start < self.end {
            self.start += usize::from(self.buffer[self.start] == b'\n');
            self.after_cr = false;
        }
    }

    /// Puts back the line last given.
    pub fn unread(&mut self) {
        (self.start, self.after_cr) = (self.previous, false);
        self.number -= 1;
    }

    #[cold]
    fn refill(&mut self) -> Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.buffer.len() {
            if self.end >= MAX_LINE_BYTES {
                return Err(Error::data("this line is longer than 64 MiB")
                    .at_line(self.number + 1)
                    .remedy(
                        "check that the file is text, with one record a line and no open quote",
                    ));
            }
            self.buffer.resize(2 * self.end, 0);
        }
        let room = &mut self.buffer[self.end..];
        let count = loop {
            if let Some(scatter) = &mut self.scatter {
                break scatter.read(room).map_err(|error| error.at_line(self.number + 1))?;
            }
            match self.stream.read(room) {
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(unreadable(&error).at_line(self.number + 1)),
            }
        };
        (self.end, self.taken) = (self.end + count, self.taken + count as u64);
        Ok(count > 0)
    }
}

/// The number of line ends.
pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    let lone = |&at: &usize| bytes.get(at + 1) != Some(&b'\n');
    let count = memchr::memchr_iter(b'\n', bytes).count();
    (count + memchr::memchr_iter(b'\r', bytes).filter(lone).count()) as u64
}

/// A small text file with LF line ends: whole, or else more than `limit` bytes of it. An encoding
/// that was named for it counts only if it is not Unicode, since the name may be meant for the data.
pub(crate) fn read_text(input: &Input, limit: usize) -> Result<String> {
    super::check_inputs([input])?;
    let mut unnamed = input.clone();
    let named = unnamed.encoding.take().map(Charset::named);
    let opening = Opening::of(&unnamed);
    let mut lines = Lines::new(opening.bytes()?, &opening);
    let mut read = || {
        let is_utf8 = str::from_utf8(lines.peek(limit)?).is_ok();
        let (charset, mut text) = (lines.charset(true)?, String::new());
        let charset = named.filter(|_| !is_utf8).unwrap_or(charset);
        while text.len() <= limit
            && let Some(line) = lines.next()?
        {
            let mut line = [line, b"\n"].concat();
            charset.mend(&mut line);
            text.push_str(str::from_utf8(&line).map_err(|_| not_utf8(lines.number()))?);
        }
        Ok(text)
    };
    read().map_err(|error: Error| error.in_file(input))
}
