//! The headers of NumPy's `.npy` and of IDX, and the numbers that follow them.

use std::io::Read;

use crate::io::input::unreadable;
use crate::model::error::{Error, Result, quoted};
use crate::model::kernels::vectorised;

const MAX_HEADER_BYTES: u64 = 1 << 16;
const MAX_ROW_VALUES: usize = 1 << 26;

/// Whether a file that starts with these four bytes is an array.
pub(crate) fn is_array(magic: &[u8]) -> bool {
    matches!(magic, b"\x93NUM" | [0, 0, 0x08 | 0x09 | 0x0b..=0x0e, 1..=8])
}

/// The type of an array's values, by NumPy's letter for it and its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Element {
    pub letter: u8,
    pub size: usize,
    pub big_endian: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub rows: u64,
    /// The shape of one row: the dimensions after the first.
    pub shape: Vec<usize>,
    pub(crate) element: Element,
    /// Whether the values are stored in column-major order.
    pub(crate) fortran: bool,
    /// The offset of the first value in the file.
    pub(crate) offset: u64,
}

fn malformed(detail: &str) -> Error {
    Error::data(format!("the array's header is malformed: {detail}"))
        .remedy("write the file again, with numpy.save or as IDX")
}

fn take(stream: &mut impl Read, count: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(count).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if bytes.len() as u64 == count { Ok(bytes) } else { Err(malformed("it is cut short")) }
}

/// The text between the next `open` and `close` after a key of the header's dictionary.
fn entry<'a>(text: &'a str, key: &str, open: &[char], close: &[char]) -> Option<&'a str> {
    let value = text.split_once(key)?.1.split_once(':')?.1.trim_start();
    value.strip_prefix(open)?.split_once(close).map(|pair| pair.0)
}

impl Header {
    pub(crate) fn read(stream: &mut impl Read) -> Result<Self> {
        match take(stream, 4).as_deref() {
            Ok(b"\x93NUM") => Self::npy(stream),
            Ok(magic) if is_array(magic) => Self::idx(stream, magic[2], magic[3]),
            _ => Err(Error::data("this is not an IDX or .npy array")
                .remedy("give one array in one file, as numpy.save writes it")),
        }
    }

    fn idx(stream: &mut impl Read, code: u8, dimensions: u8) -> Result<Self> {
        let (letter, size) = match code {
            0x08 => (b'u', 1),
            0x09 => (b'i', 1),
            0x0b => (b'i', 2),
            0x0c => (b'i', 4),
            0x0d => (b'f', 4),
            _ => (b'f', 8),
        };
        let bytes = take(stream, 4 * u64::from(dimensions))?;
        let sizes = bytes.as_chunks().0.iter().map(|size| u64::from(u32::from_be_bytes(*size)));
        let element = Element { letter, size, big_endian: true };
        Self::new(&sizes.collect::<Vec<_>>(), element, false, 4 + bytes.len() as u64)
    }

    fn npy(stream: &mut impl Read) -> Result<Self> {
        let width = if take(stream, 4)?[2] == 1 { 2 } else { 4 };
        let length = take(stream, width)?.iter().rev().fold(0, |sum, &b| sum << 8 | u64::from(b));
        let text = take(stream, length.min(MAX_HEADER_BYTES))?;
        let text = str::from_utf8(&text).ok().filter(|_| length <= MAX_HEADER_BYTES);
        let text = text.ok_or_else(|| malformed("it is not a short text"))?;
        let name = entry(text, "descr", &['\'', '"'], &['\'', '"']).unwrap_or("a record");
        let element = Element::parse(name).ok_or_else(|| {
            Error::data(format!("the array's type is {}, which cannot be read", quoted(name)))
                .remedy("convert it first: astype(\"float32\") for numbers, astype(str) for labels")
        })?;
        let sizes: Option<Vec<u64>> = entry(text, "shape", &['('], &[')']).and_then(|sizes| {
            let sizes = sizes.split(',').map(|size| size.trim().trim_end_matches('L'));
            sizes.filter(|size| !size.is_empty()).map(|size| size.parse().ok()).collect()
        });
        let fortran = entry(text, "fortran_order", &['T'], &['e']).is_some();
        let sizes = sizes.ok_or_else(|| malformed("it has no shape"))?;
        Self::new(&sizes, element, fortran, 8 + width + length)
    }

    fn new(sizes: &[u64], element: Element, fortran: bool, offset: u64) -> Result<Self> {
        let (&rows, shape) = sizes.split_first().ok_or_else(|| malformed("it has no rows"))?;
        let values = shape.iter().fold(1, |product: u64, &size| product.saturating_mul(size));
        if !(1..=MAX_ROW_VALUES as u64).contains(&values) || rows >= 1 << 48 {
            return Err(Error::data(format!("an array of shape {sizes:?} cannot be read"))
                .remedy(format!("give rows of 1 to {MAX_ROW_VALUES} values")));
        }
        let shape = shape.iter().map(|&size| size as usize).collect();
        Ok(Self { rows, shape, element, fortran: fortran && values > 1 && rows > 1, offset })
    }

    /// NumPy's name for the type of its numbers, and the shape of a row.
    pub(crate) fn form(&self) -> (String, Vec<usize>) {
        let Element { letter, size, big_endian } = self.element;
        let order = if big_endian { '>' } else { '<' };
        let size = if letter == b'U' { size / 4 } else { size };
        (format!("{order}{}{size}", char::from(letter)), self.shape.clone())
    }

    /// Fails unless a file of this size holds exactly the rows that the header claims.
    pub(crate) fn check_size(&self, size: u64) -> Result<()> {
        let claimed = u128::from(self.rows) * self.row_bytes() as u128;
        let held = u128::from(size.saturating_sub(self.offset));
        if held == claimed { Ok(()) } else { Err(self.wrong_length(held < claimed)) }
    }

    pub(super) fn wrong_length(&self, short: bool) -> Error {
        let claim = format!("{} rows of {} bytes", self.rows, self.row_bytes());
        match short {
            true => Error::data(format!("the file is cut short: its header claims {claim}"))
                .remedy("copy or write the file again"),
            false => {
                Error::data(format!("the file holds more than the {claim} that its header claims"))
                    .remedy("give one array in each file")
            }
        }
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.width() * self.element.size
    }
}

/// The header of an `.npy` file in row order, whose rows have a [`Header::form`].
pub(crate) fn npy_header((kind, shape): &(String, Vec<usize>), rows: u64) -> Vec<u8> {
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let text = format!("{{'descr':'{kind}','shape':({rows},{shape})}}");
    [&b"\x93NUMPY\x01\x00"[..], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}

/// The value of a float of 16 bits.
#[inline(always)]
fn widen(half: u16) -> f32 {
    // Moved into the places of a 32-bit float, the exponent is 127 − 15 too small.
    const SCALE: f32 = (1_u128 << 112) as f32;
    let (sign, rest) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff) << 13);
    match half & 0x7c00 {
        0x7c00 => f32::from_bits(sign | rest | f32::INFINITY.to_bits()),
        _ => f32::from_bits(sign | rest) * SCALE,
    }
}

/// Evaluates an expression with `$values` bound to an iterator over the numbers in some bytes.
macro_rules! numbers {
    ($element:expr, $bytes:expr, $values:ident => $body:expr) => {
        numbers!($element, $bytes, $values => $body; b'b' u8, b'u' u8, b'u' u16, b'u' u32, b'u' u64,
            b'i' i8, b'i' i16, b'i' i32, b'i' i64, b'f' f32, b'f' f64)
    };
    ($element:expr, $bytes:expr, $values:ident => $body:expr; $($letter:literal $type:ty),*) => {
        match $element {
            $(Element { letter: $letter, size, big_endian } if size == size_of::<$type>() => {
                let $values = $bytes.as_chunks().0.iter().map(|&bytes| match big_endian {
                    true => <$type>::from_be_bytes(bytes),
                    false => <$type>::from_le_bytes(bytes),
                });
                $body
            })*
            Element { letter: b'f', size: 2, big_endian } => {
                let bits = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let $values = $bytes.as_chunks().0.iter().map(|&bytes| widen(bits(bytes)));
                $body
            }
            _ => {}
        }
    };
}

impl Element {
    fn parse(name: &str) -> Option<Self> {
        let (&order, &letter) = (name.as_bytes().first()?, name.as_bytes().get(1)?);
        let (letter, size) = match (letter, name.get(2..)?.parse().ok()?) {
            (b'b', 1) => (letter, 1),
            (b'u' | b'i', size @ (1 | 2 | 4 | 8)) | (b'f', size @ (2 | 4 | 8)) => (letter, size),
            (b'S', size @ 1..=4096) => (letter, size),
            (b'U', size @ 1..=4096) => (letter, 4 * size),
            _ => return None,
        };
        Some(Self { letter, size, big_endian: order == b'>' })
    }

    pub fn is_text(self) -> bool {
        matches!(self.letter, b'S' | b'U')
    }

    pub fn is_bool(self) -> bool {
        self.letter == b'b'
    }

    /// out = values − origins. The difference is taken in 64 bits, so a large offset costs no digits.
    #[allow(clippy::unnecessary_cast, clippy::cast_lossless)]
    pub fn decode(self, bytes: &[u8], origins: &[f64], out: &mut [f32]) {
        vectorised!(_simd => numbers!(self, bytes, values => {
            for ((out, origin), value) in out.iter_mut().zip(origins).zip(values) {
                *out = (value as f64 - origin) as f32;
            }
        }));
    }

    /// Formats one value as text. Invalid characters become U+FFFD.
    pub fn spell(self, bytes: &[u8]) -> String {
        let mut text = String::new();
        match self.letter {
            b'S' => text = String::from_utf8_lossy(bytes).into_owned(),
            b'U' => {
                let code = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
                let codes = bytes.as_chunks().0.iter().map(|&bytes| code(bytes));
                text.extend(codes.map(|code| char::from_u32(code).unwrap_or('\u{fffd}')));
            }
            _ => numbers!(self, bytes, values => text.extend(values.map(|v| v.to_string()))),
        }
        text.truncate(text.trim_end_matches('\0').len());
        text
    }
}
