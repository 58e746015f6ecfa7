//! Divides inputs by their records, so that a part can be read as if it were a file of its own.
//!
//! `copies` makes every input readable at any offset, and `text` finds the records in text. No part
//! is written anywhere: it is a list of pieces of the whole.

pub(crate) mod copies;
mod text;

use std::ops::Range;

use text::Mark;
pub(crate) use text::TextFormat;

use super::arrays::{Header, is_array, npy_header};
use super::images::folder;
use super::input::{ByteCount, Input};
use super::rows::parquet::reader::count_rows;
use super::seekable::is_parquet_file;
use super::selection::{Excerpt, Selection};
use crate::model::error::{Error, Result};

/// An input whose records have been counted.
pub(crate) struct Division {
    input: Input,
    form: Form,
    labels: Option<Box<Division>>,
    records: u64,
}

enum Form {
    /// With the starts of the records at which it has been cut, in order.
    Text(TextFormat, Vec<Mark>),
    Array(Header),
    Parquet,
    /// With the number of pictures of each class.
    Pictures(Vec<u64>),
}

impl Division {
    /// Counts the records of an input that has passed [`copies::plain`].
    pub fn new(input: &Input, format: &TextFormat) -> Result<Self> {
        let (form, records) = Self::count(input, format).map_err(|error| error.in_file(input))?;
        let labels = input.labels().filter(|_| matches!(form, Form::Array(_)));
        let labels = labels.map(|labels| Self::new(labels, &TextFormat::Labels)).transpose()?;
        if let Some(labels) = labels.as_ref().filter(|labels| labels.records != records) {
            let count = labels.records.to_string();
            return Err(super::arrays::miscount(&count, input, records).in_file(&labels.input));
        }
        Ok(Self { input: input.clone(), form, labels: labels.map(Box::new), records })
    }

    fn count(input: &Input, format: &TextFormat) -> Result<(Form, u64)> {
        if let Some(path) = input.folder() {
            let entries = folder::list(&input.without_warnings(), path)?;
            let classes = entries.chunk_by(|a, b| a.label == b.label);
            let sizes = classes.map(|class| class.len() as u64).collect();
            return Ok((Form::Pictures(sizes), entries.len() as u64));
        } else if matches!(format, TextFormat::Rows(..)) && is_parquet_file(input) {
            return Ok((Form::Parquet, count_rows(input)? as u64));
        }
        let mut bytes = input.open(&ByteCount::default())?;
        if is_array(&bytes.magic) {
            let header = Header::read(&mut bytes.stream)?;
            header.check_size(input.size().unwrap_or(0))?;
            let rows = header.rows;
            return Ok((Form::Array(header), rows));
        }
        Ok((Form::Text(format.clone(), Vec::new()), format.count(input)?))
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    /// For a folder of pictures, the number of each class, in the order of their paths.
    pub fn class_sizes(&self) -> Option<&[u64]> {
        if let Form::Pictures(sizes) = &self.form { Some(sizes) } else { None }
    }

    /// Finds the records at which a part may start or end. Their numbers ascend from 0.
    pub fn cut_at(&mut self, records: &[u64]) -> Result<()> {
        if let Form::Text(format, marks) = &mut self.form {
            *marks = format.marks(&self.input, records).map_err(|e| e.in_file(&self.input))?;
            if marks.len() != records.len() + 1 || marks[records.len()].record != self.records {
                let error = Error::data("it has changed while it was read").in_file(&self.input);
                return Err(error.remedy("let the program that writes it finish first"));
            }
        }
        self.labels.iter_mut().try_for_each(|labels| labels.cut_at(records))
    }

    /// The input with only these records, which start and end at cuts. Its warnings are its own.
    pub fn part(&self, records: &[Range<u64>]) -> Input {
        let mut selection =
            Selection { records: records.iter().cloned().collect(), ..Selection::default() };
        let excerpt = match &self.form {
            Form::Text(_, marks) => {
                let mark = |record| marks[marks.partition_point(|mark| mark.record < record)];
                let header = Mark::default()..mark(0);
                let own = records.iter().map(|range| mark(range.start)..mark(range.end));
                let spans: Vec<_> = std::iter::once(header).chain(own).collect();
                selection.lines = spans.iter().map(|span| span.start.line..span.end.line).collect();
                selection.bytes =
                    spans.iter().map(|span| span.start.offset..span.end.offset).collect();
                Some(Excerpt { header: Vec::new(), pieces: selection.bytes.clone() })
            }
            Form::Array(header) => {
                let offset = |row| header.offset + row * header.row_bytes() as u64;
                let pieces = records.iter().map(|rows| offset(rows.start)..offset(rows.end));
                let header = npy_header(&header.form(), selection.records.len());
                Some(Excerpt { header, pieces: pieces.collect() })
            }
            Form::Parquet | Form::Pictures(_) => None,
        };
        let part = self.input.without_warnings().selected(selection, excerpt);
        self.labels.iter().map(|labels| labels.part(records)).fold(part, Input::with_labels)
    }
}
