//! Whole records from one input, and their parsing, which any thread can do.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::parquet::copy::DecodedCopy;
use super::parquet::reader::EncodedBatch;
use super::parquet::rows::BatchConverter;
use super::table::{self, RecordKind, Table};
use super::{fasttext, kept_cells, libsvm, typed, vw, warnings};
use crate::io::arrays::ArrayChunk;
use crate::io::block_shuffler::{ReadOrder, Start};
use crate::io::breaks::{Breaks, all_records};
use crate::io::encoding::{Charset, not_utf8};
use crate::io::input::Input;
use crate::io::line_ends::{count_lines, is_line_end};
use crate::io::parcel::{Parcel, Unended};
use crate::model::error::{Error, Result};
use crate::model::json::fields::Renames;
use crate::model::kernels::{TEXT_PADDING, as_ascii, vectorised};
use crate::model::options::RowFormat;
use crate::model::records::convert::RowConverter;
use crate::model::records::examples::Examples;
use crate::model::records::numbers::{self, MAX_VALUE};
use crate::model::records::rows::{Finding, Rows};
use crate::model::records::syntax::{Syntax, put_indexed};
use crate::model::records::total_rows::{TotalsJudge, is_total_word};

/// Follows the text, so that a parser can read whole vectors and words at any place in it.
const PADDING: [u8; TEXT_PADDING] = [b'\n'; TEXT_PADDING];

impl Syntax {
    /// A record as text, in composed form if the model asks for that.
    #[inline]
    pub fn text<'a>(&self, record: &'a [u8]) -> Result<Cow<'a, str>> {
        str::from_utf8(record).map(|text| self.composed(text)).map_err(|_| not_utf8(0))
    }
}

/// The padded text of a chunk.
#[derive(Clone, Copy)]
struct Padded<'a> {
    bytes: &'a [u8],
    /// The same, if it is all ASCII, so that no record needs checking or composing.
    ascii: Option<&'a str>,
}

impl Padded<'_> {
    /// Calls `parse` with a record as [`Syntax::text`] gives it, and with padded bytes that start
    /// with that.
    #[inline]
    fn with_record(
        self,
        syntax: &Syntax,
        record: &Range<usize>,
        mut parse: impl FnMut((&str, &[u8])) -> Result<()>,
    ) -> Result<()> {
        let text = match self.ascii {
            Some(ascii) => Cow::Borrowed(&ascii[record.clone()]),
            None => syntax.text(&self.bytes[record.clone()])?,
        };
        match text {
            Cow::Borrowed(text) => parse((text, &self.bytes[record.start..])),
            Cow::Owned(text) => parse((&text, &[text.as_bytes(), &PADDING].concat())),
        }
    }
}

/// Everything that is known about one input of rows.
pub(crate) struct RowSource {
    pub syntax: Arc<Syntax>,
    pub input: Input,
    pub plan: ReadOrder,
    pub charset: Charset,
    pub table: Option<Table>,
    /// The places of the table's columns that the input keeps.
    pub kept_places: Vec<usize>,
    pub is_array: bool,
    pub typed: Option<TypedFormat>,
    pub totals: Mutex<TotalsJudge>,
}

/// A format whose rows are typed records, with what reads them.
pub(crate) enum TypedFormat {
    JsonLines(Arc<RowConverter>, Renames),
    Parquet(Arc<BatchConverter>),
}

/// Rows of Parquet that have yet to be read.
pub(crate) enum ParquetRows {
    Encoded(EncodedBatch),
    /// A block of the temporary copy.
    Copied(Arc<DecodedCopy>, usize),
}

impl RowSource {
    /// The source of an input of UTF-8 text that is read in order, and is not a table.
    pub fn new(syntax: Arc<Syntax>, input: &Input) -> Self {
        Self {
            syntax,
            input: input.clone(),
            plan: ReadOrder::default(),
            charset: Charset::default(),
            table: None,
            kept_places: Vec::new(),
            is_array: false,
            typed: None,
            totals: Mutex::default(),
        }
    }

    fn is_parquet(&self) -> bool {
        matches!(self.typed, Some(TypedFormat::Parquet(_)))
    }

    pub fn breaks(&self) -> Breaks {
        self.table.as_ref().map_or(Breaks::Lines, Table::breaks)
    }
}

#[derive(Default)]
pub(crate) struct Chunk {
    pub(crate) source: Option<Arc<RowSource>>,
    pub(crate) text: Vec<u8>,
    pub(crate) start: Option<Start>,
    pub(crate) array: ArrayChunk,
    pub(crate) parquet: Option<ParquetRows>,
    /// The kept cells of each row of Parquet. Those of other rows are still in `text`.
    kept_of_parquet: Vec<Vec<String>>,
    scratch: libsvm::Scratch,
    pub rows: Rows,
    /// The error from reading the chunk's block, if that failed.
    failure: Option<Error>,
    /// The rows of labelled data that are empty, have no label or repeat the header, and so are not in `rows`.
    blank: u64,
    /// The warnings, each with the offset of its record.
    warnings: Vec<(usize, Error)>,
    /// The offset of a last line that has no line end.
    unended: Option<usize>,
}

impl Parcel for Chunk {
    /// Fills in the rows. A malformed one holds its error.
    fn parse(&mut self) {
        (self.blank, self.unended) = (0, None);
        self.warnings.clear();
        let Some(source) = self.source.as_deref() else { return self.rows.clear(0) };
        let (syntax, rows) = (&*source.syntax, &mut self.rows);
        rows.clear(syntax.schema.width());
        if syntax.schema.format == RowFormat::Array {
            return decode(syntax, &self.array, rows);
        } else if source.is_array {
            self.start = None;
            return decode_sparse(syntax, &self.array, rows);
        } else if let Some(TypedFormat::Parquet(converter)) = &source.typed {
            let records = match self.parquet.take() {
                Some(ParquetRows::Encoded(batch)) => batch.decode_with_kept_cells(),
                Some(ParquetRows::Copied(copy, block)) => {
                    copy.read(block).map(|own| (own, Vec::new()))
                }
                None => return,
            };
            let converted = records.and_then(|(own, kept)| {
                self.kept_of_parquet = kept;
                converter.convert(&own, rows)
            });
            return self.failure = converted.err().map(|error| error.in_file(&source.input));
        }
        match self.start.map(|start| source.plan.load(start, &mut self.text)).transpose() {
            Ok(start) => self.start = start,
            Err(error) => return self.failure = Some(error.in_file(&source.input)),
        }
        let is_unended =
            self.start.is_some_and(|start| source.plan.lacks_line_end(start, &self.text));
        source.charset.decode(&mut self.text);
        if let Some(TypedFormat::JsonLines(converter, renames)) = &source.typed {
            let before = rows_before(self.start, &self.text, 0);
            return typed::convert_json(converter, &self.text, renames, before, rows);
        }
        let has_quotes = source.table.is_some() && memchr::memchr(b'"', &self.text).is_some();
        let is_libsvm = syntax.schema.format == RowFormat::Libsvm;
        self.scratch.has_comments = is_libsvm && memchr::memchr(b'#', &self.text).is_some();
        let length = self.text.len();
        self.text.extend_from_slice(&PADDING);
        let (text, records) = (&self.text[..], all_records(&self.text[..length], source.breaks()));
        let start = self.start;
        let mut finish = |at: usize, parse: &mut dyn FnMut(&mut Rows) -> Result<()>| {
            rows.begin(at);
            let error = parse(rows).err();
            if error.is_some()
                && source.table.is_some()
                && syntax.schema.screen.is_some()
                && starts_with_total(&text[at..])
            {
                return end_total(source, at, rows);
            }
            syntax.end_row(rows, error, || rows_before(start, &text[..length], at));
        };
        let (mut scratch, mut plain_text) = (vw::Scratch::default(), String::new());
        let mut cells = table::Scratch::default();
        let padded = Padded { bytes: text, ascii: (!is_libsvm).then(|| as_ascii(text)).flatten() };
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
                        self.warnings.push((record.start, warnings::repeated_header()));
                        finish(record.start, &mut |rows| table.parse_empty(syntax, rows));
                    }
                    RecordKind::Header | RecordKind::Row => {
                        let more_lines = if has_quotes { count_lines(line) } else { 0 };
                        if more_lines > 0 && table.may_hide_rows(line) {
                            self.warnings.push((record.start, warnings::hidden_rows(more_lines)));
                        } else if has_quotes
                            && more_lines == 0
                            && table.may_split_cell(&text[record.start..length], line.len())
                        {
                            self.warnings.push((record.start, warnings::split_cell()));
                        }
                        finish(record.start, &mut |rows| {
                            let parsed = padded.with_record(syntax, &record, |record| {
                                table.parse(syntax, record, &mut cells, rows)
                            });
                            parsed.map_err(|error| match more_lines {
                                0 => error,
                                _ => error.noting(format_args!(
                                    "the row runs on over {more_lines} more lines"
                                )),
                            })
                        })
                    }
                },
                (None, RowFormat::Fasttext) if syntax.labelled && fasttext::is_unlabelled(line) => {
                    self.blank += u64::from(!line.trim_ascii().is_empty())
                }
                (None, RowFormat::Fasttext) => finish(record.start, &mut |rows| {
                    fasttext::parse(syntax, &syntax.text(line)?, &mut plain_text, rows)
                }),
                _ if line.trim_ascii().is_empty() => {}
                (None, RowFormat::Vw) if syntax.labelled && vw::is_unlabelled(syntax, line) => {
                    self.blank += 1
                }
                (None, RowFormat::Vw) => finish(record.start, &mut |rows| {
                    padded.with_record(syntax, &record, |line| {
                        vw::parse(syntax, line, &mut scratch, rows)
                    })
                }),
                (
                    None,
                    RowFormat::Csv
                    | RowFormat::Tsv
                    | RowFormat::Jsonl
                    | RowFormat::Parquet
                    | RowFormat::Array,
                ) => {
                    unreachable!("these are read above")
                }
                (None, RowFormat::Libsvm) if line.trim_ascii_start().starts_with(b"#") => {}
                (None, RowFormat::Libsvm) => finish(
                    record.start,
                    &mut |rows| vectorised!(simd => libsvm::parse(simd, syntax, (&text[record.start..], line.len()), &mut self.scratch, rows)),
                ),
            }
        }
        self.text.truncate(length);
    }

    fn leave_out_totals(&mut self) {
        if let Some(source) = &self.source {
            let mut judge = source.totals.lock().unwrap_or_else(PoisonError::into_inner);
            self.rows.leave_out_totals(&mut judge);
        }
    }

    fn check_read(&mut self) -> Result<()> {
        for (at, warning) in std::mem::take(&mut self.warnings) {
            if let Some(source) = &self.source {
                source.input.warn_at(warning, |own| self.locate_at(own, at));
            }
        }
        if let Some(source) = self.source.as_ref().filter(|source| source.syntax.labelled) {
            let Syntax { schema, screener, .. } = &*source.syntax;
            for &(at, finding) in self.rows.findings.iter().filter(|own| screener.is_news(own.1)) {
                source.input.warn_at(finding.warning(schema), |own| self.locate_at(own, at));
            }
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn blank(&self) -> u64 {
        self.blank + self.rows.left_out
    }

    fn examples(&self) -> Examples<'_> {
        Examples::Rows(&self.rows)
    }

    fn locate(&self, error: Error, index: usize) -> Error {
        self.locate_at(error, self.rows.heads[index].at)
    }

    fn unended(&self) -> Option<Unended<'_>> {
        let last = self
            .rows
            .heads
            .last()
            .filter(|last| Some(last.at) == self.unended && last.error.is_none());
        let is_piped = last.and(self.source.as_ref())?.input.is_pipe();
        Some(Unended { label: self.rows.row(self.rows.len() - 1).label, line: 0, is_piped })
    }

    fn tag(&self, index: usize) -> Cow<'_, str> {
        self.rows.row(index).tag.into()
    }

    fn kept_cells(&self, index: usize) -> Vec<String> {
        let Some(source) = self.source.as_deref().filter(|source| !source.is_parquet()) else {
            return self.kept_of_parquet[index].clone();
        };
        let text = &self.text[self.rows.heads[index].at..];
        let record = all_records(text, source.breaks()).next().unwrap_or_default();
        let record = String::from_utf8_lossy(&text[record]);
        match (&source.table, &source.input.kept) {
            (Some(table), _) => table.cells_at(&record, &source.kept_places),
            (None, Some(kept)) => kept_cells::of_json(&record, &kept.names()),
            (None, None) => Vec::new(),
        }
    }

    fn digest(&self, seed: u64) -> u64 {
        if self.source.as_ref().is_some_and(|source| source.is_parquet()) {
            return digest_of_rows(&self.rows, seed);
        }
        xxh3_64_with_seed(&self.text, self.array.digest(seed))
    }
}

impl Chunk {
    fn locate_at(&self, error: Error, at: usize) -> Error {
        let Some(source) = &self.source else { return error };
        if source.is_parquet() {
            return error.map_line(|_| None).at_row(at as u64 + 1).in_file(&source.input);
        }
        source.input.locate(match self.start {
            Some(start) => source.plan.place(error, start, count_lines(&self.text[..at])),
            None => self.array.locate(error, at),
        })
    }
}

/// A hash of rows whose bytes are not at hand.
fn digest_of_rows(rows: &Rows, seed: u64) -> u64 {
    let good = (0..rows.len()).filter(|&index| rows.heads[index].error.is_none());
    let seed = if rows.texts.is_empty() { seed } else { xxh3_64_with_seed(&rows.texts, seed) };
    good.map(|index| rows.row(index)).fold(
        xxh3_64_with_seed(bytemuck::cast_slice(&rows.hashes), seed),
        |hash, row| {
            let hash = xxh3_64_with_seed(row.label.as_bytes(), hash);
            xxh3_64_with_seed(bytemuck::cast_slice(row.dense), hash)
        },
    )
}

/// About how many rows of its input precede the record at `at` in a chunk's text.
fn rows_before(start: Option<Start>, text: &[u8], at: usize) -> u64 {
    let before_chunk = match start {
        Some(Start::Line(line)) => line - 1,
        Some(Start::Offset(offset)) => offset / (text.len() as u64 / count_lines(text).max(1) + 1),
        Some(Start::Block(_)) | None => 0,
    };
    before_chunk + count_lines(&text[..at])
}

/// Whether the first filled cell of a record is a word such as `Total`.
fn starts_with_total(record: &[u8]) -> bool {
    let line = record.split(|&byte| is_line_end(byte)).next().unwrap_or_default();
    let mut cells = line.split(|byte| b",;\t\"".contains(byte)).map(<[u8]>::trim_ascii);
    cells.find(|cell| !cell.is_empty()).is_some_and(is_total_word)
}

/// Ends a row of totals that cannot be parsed, as where `Total` stands in a column of numbers.
#[cold]
fn end_total(source: &RowSource, at: usize, rows: &mut Rows) {
    rows.leave_out(Finding::Totals);
    if let Some(table) = source.table.as_ref().filter(|_| !source.syntax.labelled) {
        rows.begin(at);
        let error = table.parse_empty(&source.syntax, rows).err();
        rows.end(error);
    }
}

/// Reads an array for a model of LIBSVM rows. Its first column is the index 1.
fn decode_sparse(syntax: &Syntax, array: &ArrayChunk, rows: &mut Rows) {
    let (mut labels, origins) = (array.labels(), vec![0.0; array.width()]);
    let mut values = vec![0.0; origins.len()];
    for row in 0..array.len() {
        rows.begin(row);
        rows.dense_mut().copy_from_slice(&syntax.absent);
        array.decode(row, &origins, &mut values);
        let labelled = syntax.label(labels.next().unwrap_or_default(), rows);
        let filled = (1..).zip(&values).try_for_each(|(index, &value)| {
            let place = || format!("{} in column {index}", array.spell(row, index as usize - 1));
            numbers::checked(value.into(), place)
                .map(|value| put_indexed(index, value, syntax, rows))
        });
        syntax.end_row(rows, filled.and(labelled).err(), || array.rows_before(row));
    }
}

fn decode(syntax: &Syntax, array: &ArrayChunk, rows: &mut Rows) {
    let mut labels = array.labels();
    for row in 0..array.len() {
        rows.begin(row);
        let values = rows.dense_mut();
        array.decode(row, &syntax.schema.origins, values);
        let fits = |value: &f32| value.abs() <= MAX_VALUE as f32;
        let is_ordinary = vectorised!(_simd => syntax.screener.are_ordinary(values));
        let bad = if is_ordinary { None } else { values.iter().position(|value| !fits(value)) };
        let labelled = syntax.label(labels.next().unwrap_or_default(), rows);
        let error = match bad {
            Some(at) => Some(numbers::out_of_range(&format!(
                "{} in column {}",
                array.spell(row, at),
                at + 1
            ))),
            None => labelled.err(),
        };
        if is_ordinary && !syntax.screener.has_wild_label(rows) {
            rows.end(error);
        } else {
            syntax.end_row(rows, error, || array.rows_before(row));
        }
    }
}
