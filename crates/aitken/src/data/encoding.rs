//! Text that is not UTF-8. It is converted after it has been cut into lines, so that a file can still
//! be read at any offset. In every encoding here, a line end is a line end.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::error::Error;

/// The encoding is told from this much of a file.
pub(super) const TOLD_FROM: usize = 64 << 10;

/// How the lines of one file become UTF-8.
#[derive(Clone, Copy, Default)]
pub(super) enum Charset {
    #[default]
    Utf8,
    /// The start is ASCII, so each later line speaks for itself.
    Undecided,
    /// Windows-1252, which takes in Latin-1. A line of sound UTF-8 is taken as that.
    Western,
    Named(&'static Encoding),
}

/// The error for a line that [`Charset::mend`] has given up on.
pub(super) fn not_utf8(line: u64) -> Error {
    Error::data("this line is not UTF-8, or not in the encoding of the others").at_line(line).remedy(
        "give --encoding, as in windows-1251 or shift_jis; if the file mixes two, convert this line",
    )
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| b"\r\n".contains(byte))
}

/// Whether a line holds UTF-8 that Windows-1252 would not spell by chance, as it does with `ß“`.
fn holds_utf8(line: &[u8]) -> bool {
    let mut characters = line.utf8_chunks().flat_map(|chunk| chunk.valid().chars());
    characters.any(|character| !matches!(character, '\0'..='\x7f' | '\u{180}'..='\u{7ff}'))
}

/// Western letters with accents mostly stand alone. In other scripts, high bytes come in runs.
fn looks_western(text: &[u8]) -> bool {
    let runs = || text.split(u8::is_ascii).map(<[u8]>::len);
    let (all, joined): (usize, usize) = (runs().sum(), runs().filter(|&run| run > 1).sum());
    let is_other = 2 * joined > all && (joined >= 64 || runs().any(|run| run >= 4));
    !is_other && !text.iter().any(|byte| [0x81, 0x8d, 0x8f, 0x90, 0x9d].contains(byte))
}

/// One line says little, so three letters with accents in a row count against it.
fn is_surely_western(line: &[u8]) -> bool {
    looks_western(line) && line.split(|&byte| byte < 0xc0).all(|letters| letters.len() < 3)
}

impl Charset {
    pub fn named(encoding: &'static Encoding) -> Self {
        // Lines cannot be found in the others, so they are converted as a stream.
        let is_raw = encoding != UTF_8 && encoding.is_ascii_compatible();
        if is_raw { Self::Named(encoding) } else { Self::Utf8 }
    }

    /// That of a file that starts so.
    pub fn of(start: &[u8]) -> Self {
        let start = &start[..start.len().min(TOLD_FROM)];
        let start = memchr::memrchr2(b'\n', b'\r', start).map_or(start, |end| &start[..end]);
        match str::from_utf8(start) {
            _ if start.is_ascii() => Self::Undecided,
            Err(_) if looks_western(start) => {
                let is_mixed =
                    lines(start).any(|line| str::from_utf8(line).is_ok() && holds_utf8(line));
                if is_mixed { Self::Utf8 } else { Self::Western }
            }
            _ => Self::Utf8,
        }
    }

    /// Brings whole lines to UTF-8. One that cannot be is left invalid, for its parser to refuse.
    #[inline]
    pub fn mend(self, text: &mut Vec<u8>) {
        let is_sound = match self {
            Self::Utf8 => true,
            Self::Named(_) => text.is_ascii(),
            _ => Encoding::utf8_valid_up_to(text) == text.len(),
        };
        if !is_sound {
            *text = lines(text).map(|line| self.convert(line)).collect::<Vec<_>>().concat();
        }
    }

    fn convert(self, line: &[u8]) -> Cow<'_, [u8]> {
        let encoding = match self {
            Self::Named(encoding) => encoding,
            _ if str::from_utf8(line).is_ok() => return line.into(),
            Self::Undecided if holds_utf8(line) || !is_surely_western(line) => return line.into(),
            _ => WINDOWS_1252,
        };
        match encoding.decode_without_bom_handling_and_without_replacement(line) {
            Some(text) => text.into_owned().into_bytes().into(),
            None => [b"\xff", line].concat().into(),
        }
    }
}
