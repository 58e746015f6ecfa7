//! What the text models of Wapiti and CRF++ have in common: their contents, and reading by lines.

use std::fmt::Display;
use std::str::FromStr;

use crate::model::error::{Error, Result, quoted};

/// No trained weight comes near this, and sums of larger ones could overflow 32-bit scores.
const MAX_WEIGHT: f64 = 1e9;

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A CRF whose attributes come from a template.
pub(crate) struct TextModel<'a> {
    pub tool: Tool,
    pub labels: Vec<&'a str>,
    pub template: Vec<&'a str>,
    /// The number of the line at which the template starts.
    pub template_line: u64,
    /// The attributes, in the order of their weights.
    pub attributes: Vec<Attribute<'a>>,
    /// The weights that are not zero, in the order of their indices.
    pub weights: Vec<(u64, f32)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tool {
    Wapiti,
    Crfpp,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Wapiti => "Wapiti",
            Self::Crfpp => "CRF++",
        }
    }
}

/// An attribute has a weight for each label, or one for each pair of labels, or both in that order.
/// Pairs are in the order of the previous label.
pub(crate) struct Attribute<'a> {
    pub name: &'a [u8],
    pub line: u64,
    /// The index of its first weight, and that of its first weight for a pair.
    pub start: u64,
    pub pairs_start: u64,
}

/// The lines of a model's file, which may end in LF or CRLF.
pub(super) struct Lines<'a> {
    tool: Tool,
    rest: &'a [u8],
    /// The number of the line last read.
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(tool: Tool, bytes: &'a [u8]) -> Self {
        Self { tool, rest: bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes), number: 0 }
    }

    /// The error for the line last read.
    pub fn damaged(&self, detail: impl Display) -> Error {
        Error::data(format!("this {} model is damaged: {detail}", self.tool.name()))
            .at_line(self.number)
            .remedy("restore it from a copy, or train it again")
    }

    /// The error for a line that is not what had to come.
    pub fn unexpected(&self, line: &[u8], wanted: &str) -> Error {
        self.damaged(format!("{} is not {wanted}", quoted(&String::from_utf8_lossy(line))))
    }

    /// The next line. It must have its line end, since a number that is cut short is still a number.
    pub fn next(&mut self) -> Result<&'a [u8]> {
        self.number += 1;
        let end =
            memchr::memchr(b'\n', self.rest).ok_or_else(|| self.damaged("it is cut short"))?;
        let line = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Ok(line.strip_suffix(b"\r").unwrap_or(line))
    }

    /// A label or a line of the template, from the line last read.
    pub fn text(&self, bytes: &'a [u8]) -> Result<&'a str> {
        str::from_utf8(bytes).map_err(|_| not_utf8(bytes).at_line(self.number))
    }

    /// A weight from the line last read, in 32 bits.
    pub fn weight(&self, value: f64) -> Result<f32> {
        if value.abs() <= MAX_WEIGHT {
            return Ok(value as f32);
        }
        Err(self.damaged(format!("the weight {value:e} is out of range")))
    }

    /// Checks that nothing follows the last weight.
    pub fn finish(mut self) -> Result<()> {
        self.number += 1;
        if self.rest.trim_ascii().is_empty() {
            return Ok(());
        }
        Err(self.damaged("it has more weights than its header says"))
    }
}

/// Data is read as UTF-8, so a name in another encoding would never be found.
pub(crate) fn not_utf8(name: &[u8]) -> Error {
    Error::data(format!("{} in this model is not UTF-8", quoted(&String::from_utf8_lossy(name))))
        .remedy("convert the data and the template to UTF-8, and train again")
}

pub(super) fn number<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// The bytes before and after the first `mark`.
pub(super) fn split_at(bytes: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(mark, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}
