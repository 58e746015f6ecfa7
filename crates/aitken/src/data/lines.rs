//! The text layer under every reader: byte-order marks, line ends and line numbers.

use std::io::{self, Read};

use super::input::{ByteCount, Input, Stream, peek};
use crate::error::{Error, Result};

const BUFFER_BYTES: usize = 1 << 18;
const MAX_LINE_BYTES: usize = 64 << 20;

/// Lines that end in LF, CRLF or CR. Text with a UTF-16 byte-order mark becomes UTF-8.
pub(crate) struct Lines {
    stream: Stream,
    buffer: Vec<u8>,
    /// The unread bytes, and the start of the line last given.
    start: usize,
    end: usize,
    previous: usize,
    /// The last line ended in CR, so an LF that follows belongs to it.
    after_cr: bool,
    number: u64,
}

fn unreadable(error: &io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::io("read it", error),
        None => Error::data(format!("the compressed data is damaged or cut short ({error})"))
            .remedy("copy or download the file again"),
    }
}

/// The error for bytes that are not UTF-8.
pub(super) fn not_utf8(line: u64) -> Error {
    Error::data("this line is not UTF-8 text")
        .at_line(line)
        .remedy("convert the file, for example with `iconv -f windows-1252 -t utf-8`")
}

impl Lines {
    pub fn open(input: &Input, count: &ByteCount) -> Result<Self> {
        Self::new(input.open(count)?).map_err(|error| error.in_file(input))
    }

    pub(super) fn new(stream: Stream) -> Result<Self> {
        let (head, stream) = peek(stream, 3).map_err(|error| unreadable(&error))?;
        let stream: Stream = match head[..] {
            [0xff, 0xfe] | [0xfe, 0xff] => Box::new(io::empty()),
            [0xff, 0xfe, _] | [0xfe, 0xff, _] => {
                Box::new(encoding_rs_io::DecodeReaderBytes::new(stream))
            }
            _ => stream,
        };
        let buffer = vec![0; BUFFER_BYTES];
        Ok(Self { stream, buffer, start: 0, end: 0, previous: 0, after_cr: false, number: 0 })
    }

    /// The number of the line last given, from 1.
    pub fn number(&self) -> u64 {
        self.number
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
            if self.after_cr && self.start < self.end {
                self.start += usize::from(self.buffer[self.start] == b'\n');
                self.after_cr = false;
            }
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
        self.number += 1;
        let line = &self.buffer[self.previous..][..length];
        Ok(Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)))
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
                    .remedy("check that the file is text, with one record a line"));
            }
            self.buffer.resize(2 * self.end, 0);
        }
        loop {
            match self.stream.read(&mut self.buffer[self.end..]) {
                Ok(count) => {
                    self.end += count;
                    return Ok(count > 0);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(unreadable(&error).at_line(self.number + 1)),
            }
        }
    }
}

/// A small text file, whole, with LF line ends.
pub(crate) fn read_text(input: &Input) -> Result<String> {
    super::check_inputs([input])?;
    let mut lines = Lines::open(input, &ByteCount::default())?;
    let mut text = String::new();
    for number in 1.. {
        let Some(line) = lines.next().map_err(|error| error.in_file(input))? else { break };
        text.push_str(str::from_utf8(line).map_err(|_| not_utf8(number).in_file(input))?);
        text.push('\n');
    }
    Ok(text)
}
