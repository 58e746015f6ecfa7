//! Whole records from one input, and their parsing, which any thread can do.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::numbers::{self, MAX_VALUE};
use super::table::{RecordKind, Table};
use super::{DIRECT, Rows, Schema, doubts, libsvm, supplied, vw};
use crate::data::breaks::Breaks;
use crate::data::encoding::{Charset, not_utf8};
use crate::data::lines::count_lines;
use crate::data::memory::Records;
use crate::data::scatter::{Plan, Start};
use crate::data::{ArrayChunk, Input, Parcel};
use crate::error::{Error, Result, quoted};
use crate::features::Key;
use crate::kernels::vectorised;
use crate::options::RowFormat;

/// Follows the text, so that a parser can read whole vectors and words at any place in it.
const PADDING: [u8; 128] = [b'\n'; 128];

/// A schema, ready for parsing.
pub(super) struct Syntax {
    pub schema: Schema,
    /// Whether every row must have its label.
    pub labelled: bool,
    pub normalize: bool,
    /// The place of each dense feature, by the hash of its name, and by its index in LIBSVM.
    pub dense_names: HashMap<u64, usize>,
    pub dense_indices: Vec<Option<u32>>,
    /// The dense values of a row that names none.
    pub absent: Vec<f32>,
}

impl Syntax {
    pub fn new(schema: Schema, labelled: bool, normalize: bool) -> Self {
        let names = || schema.dense.iter().enumerate();
        let dense_names = names().map(|(at, name)| (Key::of(name.as_bytes()).hash, at)).collect();
        let mut dense_indices = Vec::new();
        for (at, name) in names().filter(|_| schema.format == RowFormat::Libsvm) {
            if let Some(index) = name.parse::<usize>().ok().filter(|&index| index < DIRECT as usize)
            {
                dense_indices.resize(dense_indices.len().max(index + 1), None);
                dense_indices[index] = Some(at as u32);
            }
        }
        let absent = schema.origins.iter().map(|origin| -origin as f32).collect();
        Self { schema, labelled, normalize, dense_names, dense_indices, absent }
    }

    /// A record as text, in composed form if the model asks for that.
    #[inline]
    pub fn text<'a>(&self, record: &'a [u8]) -> Result<Cow<'a, str>> {
        let text = str::from_utf8(record).map_err(|_| not_utf8(0))?;
        let composed = !self.normalize || text.is_ascii() || is_nfc(text);
        Ok(if composed { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) })
    }

    /// Checks a row's label, and gives it to the row.
    #[inline]
    pub fn label(&self, label: &str, rows: &mut Rows) -> Result<()> {
        if !self.labelled {
            return Ok(());
        }
        match numbers::exact(label.as_bytes()) {
            Some(value) if value.abs() <= MAX_VALUE => {}
            Some(_)
                if self.schema.numeric_labels || !label.contains(|c: char| c.is_ascii_digit()) =>
            {
                return Err(Error::data(format!("the label {} is not finite", quoted(label)))
                    .remedy("give the row a label, or leave it out"));
            }
            None if label.is_empty() => {
                return Err(Error::data("this row has no label")
                    .remedy("give every row a label, or leave this one out"));
            }
            None if self.schema.numeric_labels => {
                return Err(Error::data(format!("the label {} is not a number", quoted(label)))
                    .remedy("give each row one number as its label"));
            }
            _ => {}
        }
        rows.head.label = rows.word(label);
        Ok(())
    }
}

/// All that is known about one input.
pub(super) struct Source {
    pub syntax: Arc<Syntax>,
    pub input: Input,
    pub plan: Plan,
    pub charset: Charset,
    pub table: Option<Table>,
}

impl Source {
    pub fn breaks(&self) -> Breaks {
        self.table.as_ref().map_or(Breaks::Lines, Table::breaks)
    }
}

/// Each record, without its line end or any byte-order mark.
fn all_records(text: &[u8], breaks: Breaks) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = Some(next).filter(|&start| start < text.len())?;
        next = breaks.next_in_whole(text, start).unwrap_or(text.len());
        let record = &text[start..next];
        let end = record.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1);
        Some(start + if record.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }..start + end)
    })
}

/// Each record that is not blank.
pub(super) fn records(text: &[u8], breaks: Breaks) -> impl Iterator<Item = Range<usize>> {
    all_records(text, breaks).filter(|record| !text[record.clone()].trim_ascii().is_empty())
}

#[derive(Default)]
pub(crate) struct Chunk {
    pub(super) source: Option<Arc<Source>>,
    pub(super) text: Vec<u8>,
    pub(super) start: Option<Start>,
    pub(super) array: ArrayChunk,
    /// Present in place of the others where rows are supplied.
    pub(super) supplied: Option<Records>,
    scratch: libsvm::Scratch,
    pub rows: Rows,
    /// Why its block could not be read.
    failure: Option<Error>,
    /// The rows of labelled data that are empty or repeat the header, and so are not in `rows`.
    blank: u64,
    /// Each with the offset of its record.
    warnings: Vec<(usize, Error)>,
    /// The offset of a last line that has no line end.
    unended: Option<usize>,
}

impl Parcel for Chunk {
    const IS_PARSED_APART: bool = true;

    /// Fills in the rows. A malformed one holds its error.
    fn parse(&mut self) {
        (self.blank, self.unended) = (0, None);
        self.warnings.clear();
        let Some(source) = self.source.as_deref() else { return self.rows.clear(0) };
        let (syntax, rows) = (&*source.syntax, &mut self.rows);
        rows.clear(syntax.schema.width());
        if let Some(records) = &self.supplied {
            return supplied::convert(syntax, records, usize::MAX, rows);
        } else if syntax.schema.format == RowFormat::Array {
            return decode(syntax, &self.array, rows);
        }
        match self.start.map(|start| source.plan.load(start, &mut self.text)).transpose() {
            Ok(start) => self.start = start,
            Err(error) => return self.failure = Some(error.in_file(&source.input)),
        }
        let is_unended =
            self.start.is_some_and(|start| source.plan.lacks_line_end(start, &self.text));
        source.charset.mend(&mut self.text);
        let has_quotes = source.table.is_some() && memchr::memchr(b'"', &self.text).is_some();
        let length = self.text.len();
        self.text.extend_from_slice(&PADDING);
        let (text, records) = (&self.text[..], all_records(&self.text[..length], source.breaks()));
        let mut finish = |at: usize, parse: &mut dyn FnMut(&mut Rows) -> Result<()>| {
            rows.begin(at);
            let error = parse(rows).err();
            rows.end(error);
        };
        let mut scratch = vw::Scratch::default();
        for record in records {
            let line = &text[record.clone()];
            if is_unended && !line.is_empty() {
                self.unended = Some(record.start);
            }
            match (&source.table, syntax.schema.format) {
                (Some(table), _) => match table.kind_of(line) {
                    RecordKind::Gap => {}
                    RecordKind::Empty | RecordKind::Header if syntax.labelled => self.blank += 1,
                    RecordKind::Empty => {
                        finish(record.start, &mut |rows| table.parse_empty(syntax, rows))
                    }
                    RecordKind::Header if table.has_numbers() => {
                        self.warnings.push((record.start, doubts::repeated_header()));
                        finish(record.start, &mut |rows| table.parse_empty(syntax, rows));
                    }
                    RecordKind::Header | RecordKind::Row => {
                        let more_lines = if has_quotes { count_lines(line) } else { 0 };
                        if more_lines > 0 && table.may_hide_rows(line) {
                            self.warnings.push((record.start, doubts::hidden_rows(more_lines)));
                        }
                        finish(record.start, &mut |rows| {
                            let parsed =
                                syntax.text(line).and_then(|text| table.parse(syntax, &text, rows));
                            parsed.map_err(|error| match more_lines {
                                0 => error,
                                _ => error.noting(format_args!(
                                    "the row runs on over {more_lines} more lines"
                                )),
                            })
                        })
                    }
                },
                _ if line.trim_ascii().is_empty() => {}
                (None, RowFormat::Vw) => finish(record.start, &mut |rows| {
                    vw::parse(syntax, &syntax.text(line)?, &mut scratch, rows)
                }),
                _ if line.trim_ascii_start().starts_with(b"#") => {}
                _ => finish(record.start, &mut |rows| {
                    let padded = &text[record.start..];
                    vectorised!(simd => libsvm::parse(simd, syntax, padded, line.len(), &mut self.scratch, rows))
                }),
            }
        }
        self.text.truncate(length);
    }

    fn check_read(&mut self) -> Result<()> {
        for (at, warning) in std::mem::take(&mut self.warnings) {
            if let Some(source) = &self.source {
                source.input.warn(|| self.locate_at(warning, at));
            }
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn blank(&self) -> u64 {
        self.blank
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn digest(&self, seed: u64) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.text, self.array.digest(seed))
    }
}

impl Chunk {
    /// Says in an error which file and line a row is from.
    pub fn locate(&self, error: Error, row: usize) -> Error {
        self.locate_at(error, self.rows.heads[row].at)
    }

    /// The input of a row that is its last line, and has no line end.
    #[inline]
    pub fn unended(&self, row: usize) -> Option<&Input> {
        let is_last = self.unended? == self.rows.heads[row].at;
        self.source.as_ref().filter(|_| is_last).map(|source| &source.input)
    }

    fn locate_at(&self, error: Error, at: usize) -> Error {
        let Some(source) = &self.source else { return error };
        if let Some(records) = &self.supplied {
            return records.locate(error, at, &source.input);
        }
        match self.start {
            Some(start) => source.plan.place(error, start, count_lines(&self.text[..at])),
            None => self.array.locate(error, at),
        }
        .in_file(&source.input)
    }

    /// Fails with the error of a malformed row.
    pub fn check(&mut self, row: usize) -> Result<()> {
        self.rows.take_error(row).map_or(Ok(()), |error| Err(self.locate(error, row)))
    }
}

fn decode(syntax: &Syntax, array: &ArrayChunk, rows: &mut Rows) {
    let mut labels = array.labels();
    for row in 0..array.len() {
        rows.begin(row);
        let values = rows.dense_mut();
        array.decode(row, &syntax.schema.origins, values);
        let fits = |value: &f32| value.abs() <= MAX_VALUE as f32;
        let sound = vectorised!(_simd => values.iter().fold(true, |all, value| all & fits(value)));
        let bad = if sound { None } else { values.iter().position(|value| !fits(value)) };
        let labelled = syntax.label(labels.next().unwrap_or_default(), rows);
        rows.end(match bad {
            Some(at) => Some(numbers::out_of_range(&format!(
                "{} in column {}",
                array.spell(row, at),
                at + 1
            ))),
            None => labelled.err(),
        });
    }
}
