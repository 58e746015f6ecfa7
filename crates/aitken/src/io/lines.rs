//! The text layer under every reader: encodings, line ends and line numbers.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::block_shuffler::{BlockShuffler, ReadOrder, Start};
use super::breaks::{Breaks, EndSearch, MAX_LINE_BYTES};
use super::encoding::Charset;
use super::foreign::{START_BYTES, refuse_as_text};
use super::input::{Bytes, unreadable};
use super::interleaver::Opening;
use super::line_ends::count_lines;
use super::recording::Stream;
use super::selection::Ranges;
use crate::model::error::{Error, Result};

/// A file that is opened reads this far ahead. That decides where its first chunks end, and a
/// checkpoint knows its place by counting chunks, so it must not change.
const READ_AHEAD: usize = 64 << 10;

/// Lines that end in LF, CRLF or CR. UTF-16 becomes UTF-8 at once, and other text by its [`Charset`].
pub(crate) struct Lines {
    stream: Stream,
    /// The number of bytes read from the stream, and whether they are the file's raw bytes.
    taken: u64,
    plain: bool,
    pub charset: Charset,
    /// The block shuffler, once the file is read out of order.
    shuffler: Option<BlockShuffler>,
    buffer: Vec<u8>,
    /// The range of unread bytes, and the start of the line that was returned last.
    start: usize,
    end: usize,
    previous: usize,
    /// The last line ended in CR, so an LF that follows belongs to it.
    after_cr: bool,
    number: u64,
    /// Whether the line that was returned last has no line end in its file.
    is_unended: bool,
}

impl Lines {
    pub fn new(bytes: Bytes, opening: &Opening) -> Self {
        let wide = bytes.wide_encoding(&opening.input);
        let charset = Charset::named(bytes.encoding(&opening.input));
        let stream: Stream = match (wide, &bytes.magic[..]) {
            (None, _) => bytes.stream,
            (_, [0xfe, 0xff] | [0xff, 0xfe]) => Box::new(io::empty()),
            _ => Box::new(DecodeReaderBytesBuilder::new().encoding(wide).build(bytes.stream)),
        };
        Self {
            stream,
            taken: 0,
            plain: wide.is_none() && !bytes.compressed,
            charset,
            shuffler: None,
            buffer: vec![0; opening.block_bytes],
            start: 0,
            end: 0,
            previous: 0,
            after_cr: false,
            number: 0,
            is_unended: false,
        }
    }

    /// Fills the buffer before the first line is read. Unless it `waits`, one line is enough.
    pub fn read_ahead(&mut self, waits: bool) -> Result<()> {
        if waits { self.peek(READ_AHEAD).map(drop) } else { self.first_line().map(drop) }
    }

    /// From here on, reads blocks of whole records from all over the file, if the opening asks for
    /// that and the file allows it. The read order maps line numbers back to the true ones.
    pub fn shuffle_blocks(
        &mut self,
        opening: &Opening,
        breaks: Breaks,
        record_bytes: usize,
    ) -> ReadOrder {
        // Discard the read-ahead: as one run of records, it would bring its class too early.
        let unread = (self.end - self.start) as u64;
        let mut head = self.taken - unread;
        if opening.input.is_share() && breaks.are_of_sentences() {
            // Also discard the sentences used to detect the layout; other shares own them.
            (head, self.number, self.after_cr) = (0, 0, false);
        }
        let plan = ReadOrder::new(opening, self.plain.then_some(head), breaks, record_bytes);
        self.shuffler = plan.start();
        if self.shuffler.is_some() {
            (self.stream, self.end) = (Box::new(io::empty()), self.start);
            opening.count.take_back(unread);
        }
        plan
    }

    /// The number of the line that was returned last, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether the line that was returned last ends its file without a line end.
    pub fn is_unended(&self) -> bool {
        self.is_unended
    }

    /// Whether the next line may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        self.end - self.start <= usize::from(self.after_cr)
    }

    /// Whether the next line starts a block from elsewhere in the file.
    pub fn is_between_blocks(&self) -> bool {
        self.is_drained() && self.shuffler.as_ref().is_some_and(BlockShuffler::is_between_blocks)
    }

    /// In a text that is made of these pieces of a file, whether the last line ends a piece.
    pub fn is_at_gap(&self, pieces: &Ranges) -> bool {
        let buffered_to = self.shuffler.as_ref().map_or(self.taken, BlockShuffler::offset);
        let offset = buffered_to.saturating_sub((self.end - self.start) as u64);
        pieces.has_gap_after(offset) || (self.after_cr && pieces.has_gap_after(offset + 1))
    }

    /// The unread bytes that have arrived.
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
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
        let after_unended =
            self.shuffler.as_ref().and_then(BlockShuffler::given_after_unended_line);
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

    /// The unread bytes, once those after the first `count` have a line end or the text has ended.
    pub fn peek_past_line_end(&mut self, mut count: usize) -> Result<&[u8]> {
        while Breaks::Lines.last(&self.buffer[self.start + count..self.end]).is_none() {
            count = self.end - self.start;
            if !self.refill()? {
                break;
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// The complete lines in the buffer, once one of them is not blank. They stay unread.
    pub fn first_line(&mut self) -> Result<Vec<u8>> {
        let mut search = EndSearch::default();
        loop {
            let text = &self.buffer[self.start..self.end];
            let whole = &text[..search.last(Breaks::Lines, text).unwrap_or(0)];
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
    pub(crate) fn take(&mut self, breaks: Breaks, out: &mut Vec<u8>) -> Result<Option<Start>> {
        if let Some(shuffler) = &mut self.shuffler
            && self.start == self.end
            && shuffler.is_between_blocks()
        {
            return Ok(shuffler.take());
        }
        let start = Start::Line(self.number + 1);
        out.clear();
        let mut search = EndSearch::default();
        let length = loop {
            self.skip_lf();
            let text = &self.buffer[self.start..self.end];
            // A quote that is still open after so much text is never closed.
            let at_limit =
                || (text.len() >= MAX_LINE_BYTES).then(|| breaks.next_in_whole(text, 0))?;
            match search.last(breaks, text).or_else(at_limit) {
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

    /// Puts back the line that was returned last.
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
            if let Some(shuffler) = &mut self.shuffler {
                break shuffler.read(room, self.number + 1)?;
            }
            match self.stream.read(room) {
                Ok(count) => break count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(unreadable(&error).at_line(self.number + 1)),
            }
        };
        let is_start = self.number == 0 && self.shuffler.is_none() && self.end < START_BYTES;
        (self.end, self.taken) = (self.end + count, self.taken + count as u64);
        if is_start {
            refuse_as_text(&self.buffer[..self.end.min(START_BYTES)])?;
        }
        Ok(count > 0)
    }
}
