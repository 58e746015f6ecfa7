//! Where records end in text: seen from the start of one, and guessed from the middle of a file.

use memchr::{memchr, memchr2, memrchr2};

/// What ends a record.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Breaks {
    Lines,
    /// A blank line.
    Sentences,
    /// The end of a line that is not within a quoted cell.
    Rows {
        delimiter: u8,
        /// How many cells a row has.
        columns: usize,
        /// So many bytes with no quote in them are taken to lie outside any quoted cell.
        trust: usize,
    },
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The offset after the line end at `at`.
fn past(bytes: &[u8], at: usize) -> usize {
    at + 1 + usize::from(bytes[at..].starts_with(b"\r\n"))
}

fn line_end(bytes: &[u8], from: usize) -> Option<usize> {
    memchr2(b'\n', b'\r', &bytes[from..]).map(|at| past(bytes, from + at))
}

/// Whether a quote at `at` has nothing but spaces before it in its cell.
fn starts_cell(bytes: &[u8], at: usize, delimiter: u8) -> bool {
    let before = &bytes[..at];
    let last = before.iter().rfind(|&&byte| byte != b' ');
    last.is_none_or(|&byte| byte == delimiter || is_line_end(byte))
        || before.ends_with("\u{feff}".as_bytes())
}

/// The offset after the quote that closes the cell opened at `at`. Two quotes stand for one.
pub(super) fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += 2 + memchr(b'"', &bytes[at + 1..])?;
        if bytes.get(at) != Some(&b'"') {
            return Some(at);
        }
    }
}

/// The end of the row that goes on at `at`, outside any quoted cell.
fn row_end(bytes: &[u8], mut at: usize, delimiter: u8) -> Option<usize> {
    loop {
        at += memchr::memchr3(b'\n', b'\r', b'"', &bytes[at..])?;
        match bytes[at] {
            b'"' if starts_cell(bytes, at, delimiter) => at = closing_quote(bytes, at)?,
            b'"' => at += 1,
            _ => return Some(past(bytes, at)),
        }
    }
}

impl Breaks {
    /// The end of the record that starts at `from`, with its line end.
    #[inline]
    pub(super) fn next(self, bytes: &[u8], from: usize) -> Option<usize> {
        match self {
            Self::Lines => line_end(bytes, from),
            Self::Rows { delimiter, .. } => row_end(bytes, from, delimiter),
            Self::Sentences => {
                let mut start = line_end(bytes, from)?;
                loop {
                    let end = line_end(bytes, start)?;
                    if bytes[start..end].iter().all(|byte| b" \t\r\n".contains(byte)) {
                        return Some(end);
                    }
                    start = end;
                }
            }
        }
    }

    /// The end of the last whole record.
    pub(super) fn last(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Rows { .. } if memchr(b'"', bytes).is_none() => Self::Lines.last(bytes),
            Self::Lines => memrchr2(b'\n', b'\r', bytes).map(|at| at + 1),
            _ => std::iter::successors(self.next(bytes, 0), |&end| self.next(bytes, end)).last(),
        }
    }

    /// The end of a record, in bytes that start anywhere in a file. `None` asks for more of them,
    /// and with `must` is given only if no record ends in them.
    pub(super) fn guess(self, bytes: &[u8], must: bool) -> Option<usize> {
        let end = match self {
            Self::Rows { delimiter, columns, trust } => match quote_clue(bytes, delimiter) {
                Clue::OutsideAt(at) => row_end(bytes, at, delimiter),
                Clue::OutsideUpTo(at) => {
                    line_end(&bytes[..at], 0).or(row_end(bytes, at, delimiter))
                }
                Clue::None => line_end(bytes, 0).filter(|&start| {
                    let line = line_end(bytes, start).map(|end| &bytes[start..end]);
                    let cells = |line| memchr::memchr_iter(delimiter, line).count() + 1;
                    must || (bytes.len() >= trust && line.map(cells) == Some(columns))
                }),
            },
            _ => self.next(bytes, 0),
        };
        // At the very end, a CR may yet be followed by its LF.
        end.filter(|&end| end < bytes.len())
    }
}

/// What the quotes in a stretch of CSV say about where its quoted cells lie.
enum Clue {
    None,
    /// No quoted cell is open at this offset.
    OutsideAt(usize),
    /// Nor is one anywhere before it.
    OutsideUpTo(usize),
}

/// Within a cell, quotes come in pairs, so only an odd run of them opens or closes one. After
/// other text it cannot open a cell, and before other text it cannot close one.
fn quote_clue(bytes: &[u8], delimiter: u8) -> Clue {
    let is_text = |byte: &u8| *byte != delimiter && !is_line_end(*byte);
    let mut at =
        bytes.iter().position(|byte| !b"\" \xef\xbb\xbf".contains(byte)).unwrap_or(bytes.len());
    let mut doubtful = bytes[..at].contains(&b'"');
    while let Some(start) = memchr(b'"', &bytes[at..]).map(|found| at + found) {
        at = start + bytes[start..].iter().take_while(|&&byte| byte == b'"').count();
        let Some(after) = bytes[at..].iter().find(|&&byte| byte != b' ') else { break };
        match ((at - start) % 2, starts_cell(bytes, start, delimiter), is_text(after)) {
            (0, ..) => {}
            (_, false, _) => return Clue::OutsideAt(at),
            (_, true, true) if doubtful => return Clue::OutsideAt(start),
            (_, true, true) => return Clue::OutsideUpTo(start),
            (_, true, false) => doubtful = true,
        }
    }
    Clue::None
}
