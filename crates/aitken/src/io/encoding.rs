//! Text that is not UTF-8. Its encoding is that of a byte-order mark, or else the one that the user
//! has named. Nothing is guessed.

use encoding_rs::{Encoding, UTF_8};

use crate::model::error::Error;

/// The encoding of text that is decoded after it has been cut into records, so that its file can
/// still be read at any offset. It is absent for UTF-8. Line ends are ASCII in every such encoding.
#[derive(Clone, Copy, Default)]
pub(crate) struct Charset(Option<&'static Encoding>);

/// The error for a line that is not UTF-8 after [`Charset::decode`].
pub(crate) fn not_utf8(line: u64) -> Error {
    Error::data("this line is not UTF-8, or not in the encoding that was named").at_line(line).remedy(
        "give --encoding, as in windows-1252, windows-1250 or shift_jis; if the file mixes two, convert this line",
    )
}

impl Charset {
    /// The charset for a named encoding. UTF-16 has none: it is decoded before lines are split.
    pub fn named(encoding: Option<&'static Encoding>) -> Self {
        Self(encoding.filter(|&encoding| encoding != UTF_8 && encoding.is_ascii_compatible()))
    }

    /// Converts whole lines to UTF-8. A malformed line is left invalid, for its parser to reject.
    #[inline]
    pub fn decode(self, text: &mut Vec<u8>) {
        let Some(encoding) = self.0.filter(|_| !text.is_ascii()) else { return };
        let decode = |line| match encoding.decode_without_bom_handling_and_without_replacement(line)
        {
            Some(line) => line.into_owned().into_bytes(),
            None => [b"\xff", line].concat(),
        };
        *text = text.split_inclusive(|byte| b"\r\n".contains(byte)).flat_map(decode).collect();
    }
}
