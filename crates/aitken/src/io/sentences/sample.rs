//! The first lines of a file of sentences, from which its layout is detected.

use crate::io::breaks::{Breaks, all_records};
use crate::io::encoding::not_utf8;
use crate::io::lines::Lines;
use crate::model::error::{Error, Result};

/// The layout of a file is detected from about this many bytes, and from at most this many lines.
pub(crate) const LAYOUT_BYTES: usize = 1 << 16;
const LAYOUT_LINES: usize = 1000;

/// Whether a line only marks the start of a document.
#[inline]
pub(crate) fn is_document_mark(line: &[u8]) -> bool {
    line.starts_with(b"-DOCSTART-") || line.starts_with(b"###MEDLINE:")
}

/// The first lines that are text and may be tokens.
pub(super) struct Sample {
    /// The runs of lines between blank ones. None is empty.
    pub paragraphs: Vec<Vec<String>>,
    /// The number of the first line.
    pub first: u64,
}

impl Sample {
    /// Takes the sample from lines that come with their numbers.
    pub fn new<'a>(lines: impl Iterator<Item = (u64, &'a [u8])>) -> Result<Self> {
        let (mut paragraphs, mut first, mut count) = (vec![Vec::new()], None, 0);
        for (number, line) in lines {
            if line.trim_ascii().is_empty() || is_document_mark(line) {
                paragraphs.push(Vec::new());
                continue;
            }
            if *first.get_or_insert(number) == number && line.contains(&0) {
                return Err(not_text().at_line(number));
            }
            if let (Ok(line), Some(paragraph)) = (str::from_utf8(line), paragraphs.last_mut()) {
                paragraph.push(line.to_owned());
                count += 1;
            }
            if count == LAYOUT_LINES {
                break;
            }
        }
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        match first {
            Some(first) if count == 0 => Err(not_utf8(first)),
            _ => Ok(Self { paragraphs, first: first.unwrap_or(1) }),
        }
    }

    /// Takes the sample from a file of which no line has been read, and leaves the lines unread.
    /// Unless it `waits`, it takes only what a pipe has already delivered.
    pub fn peek(lines: &mut Lines, waits: bool) -> Result<Self> {
        let is_whole = waits && lines.peek(LAYOUT_BYTES)?.len() < LAYOUT_BYTES;
        let mut text = if is_whole { lines.buffered().to_vec() } else { lines.first_line()? };
        lines.charset.decode(&mut text);
        let line = |range: std::ops::Range<usize>| text.get(range).unwrap_or_default();
        Self::new((1..).zip(all_records(&text, Breaks::Lines).map(line)))
    }

    /// The lines that cannot be comments, which stand before the first token of a sentence and start
    /// with `#`. If there are no others, these are all the lines.
    pub fn sentences(&self) -> Vec<&[String]> {
        let all = || self.paragraphs.iter().map(Vec::as_slice);
        let rest = all().map(|lines| &lines[leading_marks(lines)..]);
        let rest: Vec<_> = rest.filter(|lines| !lines.is_empty()).collect();
        if rest.is_empty() { all().collect() } else { rest }
    }

    /// The lines of [`Self::sentences`], in one list.
    pub fn lines(&self) -> Vec<&str> {
        self.sentences().into_iter().flatten().map(String::as_str).collect()
    }

    /// The lines that may be comments.
    pub fn marked_lines(&self) -> impl Iterator<Item = &str> {
        let marked = self.paragraphs.iter().flat_map(|lines| &lines[..leading_marks(lines)]);
        marked.map(String::as_str)
    }
}

/// How many lines at the start of a paragraph begin with `#`.
fn leading_marks(lines: &[String]) -> usize {
    lines.iter().take_while(|line| line.starts_with('#')).count()
}

fn not_text() -> Error {
    Error::data("this is not a text file: it holds zero bytes").remedy(
        "give text, and --encoding utf-16le if it is UTF-16 with no byte-order mark; \
         arrays and pictures go to `train linear` or `train cnn`",
    )
}
