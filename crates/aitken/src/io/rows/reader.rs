//! Cuts a list of inputs into chunks of whole records.

use std::sync::{Arc, OnceLock};

use unicode_normalization::UnicodeNormalization;

use super::cells::Dialect;
use super::chunk::{Chunk, ParquetRows, RowSource, TypedFormat};
use super::parquet::copy::DecodedCopy;
use super::parquet::reader::{BATCH_ROWS, ParquetReader};
use super::parquet::rows::BatchConverter;
use super::table::Table;
use super::{
    columns, detect, fasttext, json, kept_cells, libsvm, parquet, sample_memory, typed, vw,
    warnings,
};
use crate::io::arrays::{ArrayFile, is_array};
use crate::io::blocks::BlockOrder;
use crate::io::breaks::{Breaks, records};
use crate::io::encoding::Charset;
use crate::io::input::{Bytes, Input};
use crate::io::interleaver::{Interleaver, Opening};
use crate::io::kept_columns::no_table;
use crate::io::line_ends::count_lines;
use crate::io::lines::Lines;
use crate::io::parcel::{Parcel, Reader};
use crate::io::seekable::{is_parquet, is_parquet_file, seekable};
use crate::learn::linear::inference::ROLE_ROWS;
use crate::learn::linear::roles::role_options;
use crate::learn::linear::sample::RowSample;
use crate::model::error::{Error, Result, counted};
use crate::model::linear::model::Linear;
use crate::model::options::{RowFormat, Settings};
use crate::model::records::convert::RowConverter;
use crate::model::records::schema::{Schema, Spelling};
use crate::model::records::syntax::Syntax;

/// The program and the sample of a new model may take this many bytes, before any weight.
const LEAST_MEMORY: u64 = 24 << 20;

/// If the usual sample has fewer rows than this, the schema is inferred from 16 times as much text.
const HEAD_LINES: u64 = 64;

/// A header is looked for in this much of a later file.
const NAME_BYTES: usize = 4 << 10;

enum Contents {
    Text(Box<Lines>),
    Array(Box<ArrayFile>),
}

struct RowFile {
    source: Arc<RowSource>,
    reader: FileReader,
}

enum FileReader {
    Stream(Contents),
    Parquet(ParquetReader),
}

/// What the files of one reader share.
pub(super) struct Reading {
    pub syntax: Arc<Syntax>,
    /// The converters of typed records and of Parquet, once a file has needed them.
    converter: OnceLock<Arc<RowConverter>>,
    batch_converter: OnceLock<Arc<BatchConverter>>,
}

impl Reading {
    fn converter(&self, input: &Input) -> Arc<RowConverter> {
        let Syntax { schema, labelled, normalize, .. } = &*self.syntax;
        let new =
            || RowConverter::new(&schema.spelled(input.spelling()), *labelled, *normalize).into();
        shared(&self.converter, input, new)
    }

    fn parquet_source(&self, input: &Input) -> Arc<RowSource> {
        let new = || BatchConverter::new(self.converter(input)).into();
        let typed = Some(TypedFormat::Parquet(shared(&self.batch_converter, input, new)));
        Arc::new(RowSource { typed, ..RowSource::new(self.syntax.clone(), input) })
    }
}

/// The converter that all inputs share, unless this one has a spelling of its own.
fn shared<T>(cell: &OnceLock<Arc<T>>, input: &Input, new: impl FnOnce() -> Arc<T>) -> Arc<T> {
    if input.spelling() == Spelling::default() { cell.get_or_init(new).clone() } else { new() }
}

fn no_rows() -> Error {
    Error::data("there are no rows in it").remedy("give one example a line")
}

/// The whole lines among the first `limit` bytes, or the first line if it is longer.
fn head(lines: &mut Lines, mut limit: usize) -> Result<Vec<u8>> {
    loop {
        let text = lines.peek(limit + 1)?;
        match Breaks::Lines.last(&text[..limit.min(text.len())]) {
            _ if text.len() <= limit => return Ok(text.to_vec()),
            Some(end) if records(&text[..end], Breaks::Lines).next().is_some() => {
                return Ok(text[..end].to_vec());
            }
            _ => limit *= 2,
        }
    }
}

/// The start of a file of text.
#[derive(Default)]
struct Start {
    raw: Vec<u8>,
    charset: Charset,
    /// The first lines, decoded to UTF-8.
    text: Vec<u8>,
}

impl Start {
    fn new(raw: Vec<u8>, charset: Charset) -> Self {
        let mut text = raw.clone();
        charset.decode(&mut text);
        Self { raw, charset, text }
    }

    /// The bytes of the first `count` records.
    fn length(&self, count: usize, breaks: Breaks) -> usize {
        let last = records(&self.raw, breaks).take(count).last();
        last.map_or(0, |record| {
            breaks.next_in_whole(&self.raw, record.start).unwrap_or(self.raw.len())
        })
    }
}

impl Contents {
    fn open(opening: &Opening, labelled: bool) -> Result<Self> {
        Self::new(opening.bytes()?, opening, labelled)
    }

    fn new(bytes: Bytes, opening: &Opening, labelled: bool) -> Result<Self> {
        if !is_array(&bytes.magic) {
            opening.input.refuse_labels()?;
            return Ok(Self::Text(Box::new(Lines::new(bytes, opening))));
        }
        if labelled && opening.input.labels().is_none() {
            return Err(Error::usage("an array holds no labels")
                .remedy("give them with --labels, or with --test-labels for the array of --test"));
        }
        Ok(Self::Array(Box::new(ArrayFile::open(bytes, opening)?)))
    }
}

impl RowFile {
    /// Creates the reader of one text file, which skips the first `top` records.
    fn new(
        mut source: RowSource,
        mut records: Contents,
        opening: &Opening,
        start: &Start,
        top: usize,
    ) -> Self {
        if let Contents::Text(lines) = &mut records {
            let (breaks, raw) = (source.breaks(), &start.raw);
            lines.skip(start.length(top, breaks));
            if source.table.as_ref().is_some_and(|table| table.has_doubtful_title) {
                opening.input.warn(|| warnings::title().at_line(lines.number()));
            }
            source.plan =
                lines.shuffle_blocks(opening, breaks, raw.len() / (count_lines(raw) as usize + 1));
        }
        Self { source: Arc::new(source), reader: FileReader::Stream(records) }
    }

    /// Opens data that must suit a schema.
    fn open(opening: &Opening, reading: &Reading) -> Result<Self> {
        let (syntax, mut bytes) = (&reading.syntax, opening.bytes()?);
        if is_parquet(&mut bytes)? {
            opening.input.refuse_labels()?;
            let opening = Opening { input: seekable(&opening.input, bytes)?, ..opening.clone() };
            let reader =
                ParquetReader::open(&opening, &reading.converter(&opening.input), BATCH_ROWS)?;
            let source = reading.parquet_source(&opening.input);
            return Ok(Self { source, reader: FileReader::Parquet(reader) });
        }
        let (schema, mut records) =
            (&syntax.schema, Contents::new(bytes, opening, syntax.labelled)?);
        let mismatch = |found: &str| schema.mismatch(found);
        let (mut start, mut table, mut typed, mut top) = (Start::default(), None, None, 0);
        match &mut records {
            Contents::Array(array) => {
                let width = array.header().width();
                let fits = schema.format == RowFormat::Array && width == schema.width();
                if !fits && schema.format != RowFormat::Libsvm {
                    return Err(mismatch(&format!("an array of {}", counted(width, "column"))));
                }
            }
            Contents::Text(_) if schema.format == RowFormat::Array => return Err(mismatch("text")),
            Contents::Text(lines) => {
                // A pipe that is being answered is not kept waiting for more than its first line.
                let is_live = opening.input.is_live() || !syntax.labelled;
                let waits = !is_live || opening.input.size().is_some();
                lines.read_ahead(waits)?;
                if schema.format != RowFormat::Fasttext {
                    json::refuse_document(lines.peek(0)?)?;
                }
                let raw =
                    if waits { head(lines, opening.block_bytes / 2) } else { lines.first_line() };
                start = Start::new(raw?, lines.charset);
                match self::records(&start.text, Breaks::Lines).next() {
                    Some(line) => detect::refuse_binary(&start.text[line])?,
                    None if syntax.labelled && !opening.input.is_share() => return Err(no_rows()),
                    None => {}
                }
                if json::is_json_lines(&start.text) {
                    let renames = typed::match_keys(&start.text, syntax, &opening.input)?;
                    typed =
                        Some(TypedFormat::JsonLines(reading.converter(&opening.input), renames));
                } else if schema.is_table() {
                    let fitted;
                    (fitted, top) = Table::fit(syntax, &start.text).map_err(|e| e.at_line(1))?;
                    table = Some(fitted.study(&start.text, top, &opening.input));
                }
            }
        }
        let mut kept_places = Vec::new();
        match (&opening.input.kept, &table) {
            (None, _) => {}
            // An input with no lines has no columns either.
            (Some(_), _) if schema.is_table() && start.text.trim_ascii().is_empty() => {}
            (Some(kept), Some(table)) => kept_places = kept.places(&table.column_names())?,
            (Some(kept), None) if typed.is_some() => {
                kept_cells::choose_keys(kept, &start.text, schema)?
            }
            (Some(_), None) => return Err(no_table()),
        }
        let syntax = libsvm::syntax_for(syntax, &start.text);
        let source = RowSource {
            charset: start.charset,
            table,
            kept_places,
            is_array: matches!(records, Contents::Array(_)),
            typed,
            ..RowSource::new(syntax, &opening.input)
        };
        Ok(Self::new(source, records, opening, &start, top))
    }

    fn read(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let has_read = match &mut self.reader {
            FileReader::Parquet(reader) => {
                chunk.parquet = reader.next().map(ParquetRows::Encoded);
                chunk.parquet.is_some()
            }
            FileReader::Stream(Contents::Array(array)) => array.read(&mut chunk.array)?,
            FileReader::Stream(Contents::Text(lines)) => {
                let read = lines.take(self.source.breaks(), &mut chunk.text);
                let locate = |error| self.source.plan.locate(error).in_file(&self.source.input);
                chunk.start = read.map_err(locate)?;
                chunk.start.is_some()
            }
        };
        chunk.source = has_read.then(|| self.source.clone());
        Ok(has_read)
    }

    /// Whether it holds so much memory that no other file should have a turn yet.
    fn keeps_turn(&self) -> bool {
        matches!(&self.reader, FileReader::Parquet(reader) if reader.is_in_row_group())
    }
}

/// How much text a schema is inferred from, judging by the start of that text.
fn sample_bytes(text: &[u8]) -> usize {
    let start = &text[..text.len().min(RowReader::HEAD_BYTES)];
    let is_table = || matches!(detect::sparse_format(start), Ok(None));
    RowReader::HEAD_BYTES
        * match count_lines(start) {
            ..HEAD_LINES => 16,
            lines if lines < HEAD_LINES + ROLE_ROWS as u64 && is_table() => 4,
            _ => 1,
        }
}

/// Infers the schema of training data from its start.
fn infer(head: &[Input], settings: &Settings, warnings: &mut Vec<String>) -> Result<RowSample> {
    if settings.max_memory.is_some_and(|size| size.0 < LEAST_MEMORY) {
        return Err(Error::usage("--max-memory is too small to study the first rows of a file")
            .remedy(format!("give {}M or more", LEAST_MEMORY >> 20)));
    }
    let input = &head[0];
    if is_parquet_file(input) {
        return typed::sample_parquet(head, settings, warnings);
    }
    let (mut chunk, mut start) = (Chunk::default(), Start::default());
    let (mut dialect, mut top) = (None, 0);
    let schema = match (Contents::open(&Opening::of(input), true)?, settings.row_format) {
        (Contents::Array(mut array), _) => {
            array.read(&mut chunk.array)?.then_some(()).ok_or_else(no_rows)?;
            Schema { origins: vec![0.0; array.header().width()], ..Schema::new(RowFormat::Array) }
        }
        (Contents::Text(_), Some(RowFormat::Array)) => {
            return Err(
                Error::data("this is not an IDX or .npy array").remedy("leave --format out")
            );
        }
        (Contents::Text(mut lines), format) => {
            let bytes = sample_bytes(lines.peek(RowReader::HEAD_BYTES)?);
            let mut raw = self::head(&mut lines, bytes)?;
            if let Err(too_small) = sample_memory::check(&raw, settings) {
                // The least sample fits within any bound, but it may have too few rows.
                raw = self::head(&mut lines, RowReader::HEAD_BYTES)?;
                if bytes > RowReader::HEAD_BYTES && count_lines(&raw) < HEAD_LINES {
                    return Err(too_small);
                }
            }
            let is_whole = lines.peek(raw.len() + 1)?.len() == raw.len();
            start = Start::new(raw, lines.charset);
            records(&start.text, Breaks::Lines).next().ok_or_else(no_rows)?;
            let is_json = format.is_none() && json::is_json_lines(&start.text);
            let format = format.or(is_json.then_some(RowFormat::Jsonl));
            let names_columns = role_options(settings).next().is_some();
            let is_fasttext = || fasttext::is_fasttext(&start.text, names_columns);
            let format = format.or_else(|| is_fasttext().then_some(RowFormat::Fasttext));
            match detect::format_unless_given(format, &start.text)? {
                Some(RowFormat::Jsonl) => {
                    return typed::sample_json(&start.text, (input, is_whole), settings, warnings);
                }
                Some(RowFormat::Parquet) => {
                    return Err(
                        Error::data("this is not a Parquet file").remedy("leave --format out")
                    );
                }
                Some(format @ (RowFormat::Libsvm | RowFormat::Vw | RowFormat::Fasttext)) => {
                    Schema::new(format)
                }
                Some(RowFormat::Csv | RowFormat::Tsv | RowFormat::Array) | None => {
                    let text = String::from_utf8_lossy(&start.text);
                    let text: String =
                        if settings.normalize { text.nfc().collect() } else { text.into() };
                    let found =
                        (*dialect.insert(Dialect::detect(&start.text, format)), input, is_whole);
                    let schema;
                    (schema, top) = columns::detect(text.as_bytes(), found, settings, warnings)?;
                    schema
                }
            }
        }
    };
    let last = top + columns::sample_rows(schema.columns.len());
    let body = dialect.map_or(0..start.raw.len(), |own| {
        start.length(top, own.breaks())..start.length(last, own.breaks())
    });
    let mut sample = RowSample::new(schema, settings, |schema| {
        let syntax = Arc::new(Syntax::new(schema.clone(), true, settings.normalize));
        chunk.source = Some(Arc::new(RowSource {
            charset: start.charset,
            is_array: schema.format == RowFormat::Array,
            table: dialect.map(|own| Table::new(schema, own).study(&start.text, top, input)),
            ..RowSource::new(syntax, input)
        }));
        start.raw[body.clone()].clone_into(&mut chunk.text);
        chunk.parse();
        std::mem::take(&mut chunk.rows)
    })?;
    sample.schema.numeric_labels |=
        sample.schema.format == RowFormat::Vw && vw::has_numeric_labels(&start.text);
    Ok(sample)
}

pub(crate) struct RowReader {
    files: Interleaver<RowFile>,
    pub(super) reading: Reading,
    /// If present, this is read in place of the files.
    copied: Option<Copied>,
}

/// The temporary copy of some Parquet files.
struct Copied {
    copy: Arc<DecodedCopy>,
    /// The source of each file.
    sources: Vec<Arc<RowSource>>,
    order: BlockOrder,
    blocks_read: usize,
}

impl Copied {
    fn read(&mut self, chunk: &mut Chunk) -> bool {
        let Some(block) = self.order.next().map(|block| block as usize) else { return false };
        chunk.source = Some(self.sources[self.copy.input_of(block)].clone());
        chunk.parquet = Some(ParquetRows::Copied(self.copy.clone(), block));
        self.blocks_read += 1;
        true
    }
}

impl RowReader {
    /// A schema is inferred from at least this much text.
    pub const HEAD_BYTES: usize = 256 << 10;

    /// Whether more text could not change the schema.
    pub fn suffices(text: &[u8]) -> bool {
        text.len() > sample_bytes(text)
    }

    /// The cells of the row that would be a table's header, if the input is a file that can be read again.
    pub fn column_names(input: &Input) -> Option<Vec<String>> {
        let input = input.is_repeatable().then(|| input.without_warnings().whole())?;
        if is_parquet_file(&input) {
            return parquet::sample::column_names(&input).ok();
        }
        let Contents::Text(mut lines) = Contents::open(&Opening::of(&input), false).ok()? else {
            return None;
        };
        let text = Start::new(head(&mut lines, NAME_BYTES).ok()?, lines.charset).text;
        // JSON lines may bring a new key in any line, and it is learned from then on.
        (detect::sparse_format(&text).ok()?.is_none() && !json::is_json_lines(&text))
            .then_some(())?;
        let dialect = Dialect::detect(&text, None);
        dialect.rows(&text).nth(dialect.title_rows(&text))?.ok()
    }

    /// A reader of data in a known schema. With a seed, large data is read out of order.
    pub fn new(
        inputs: &[Input],
        schema: &Schema,
        labelled: bool,
        normalize: bool,
        seed: Option<u64>,
    ) -> Self {
        Self::with_syntax(inputs, Syntax::new(schema.clone(), labelled, normalize), seed)
    }

    fn with_syntax(inputs: &[Input], syntax: Syntax, seed: Option<u64>) -> Self {
        let syntax = Arc::new(syntax);
        let reading =
            Reading { syntax, converter: OnceLock::new(), batch_converter: OnceLock::new() };
        Self { files: Interleaver::new(inputs, seed), reading, copied: None }
    }

    /// Makes it read a copy of its Parquet inputs, in the order that the seed gives.
    pub fn with_copy(self, copy: DecodedCopy, inputs: &[Input], seed: Option<u64>) -> Self {
        let sources = inputs.iter().map(|input| self.reading.parquet_source(input)).collect();
        let order = BlockOrder::new(copy.len() as u64, seed);
        Self { copied: Some(Copied { copy: copy.into(), sources, order, blocks_read: 0 }), ..self }
    }

    /// A reader of data for a model.
    pub fn for_model(model: &Linear, inputs: &[Input], labelled: bool, seed: Option<u64>) -> Self {
        let mut syntax = Syntax::new(model.schema.clone(), labelled, model.settings.normalize);
        if !labelled {
            syntax.classes = model.labels().to_vec();
        }
        Self::with_syntax(inputs, syntax, seed)
    }

    /// Infers the schema of training data from its start, which is one input or a list of Parquet
    /// files. Any doubts about it become warnings.
    pub fn sample(
        head: &[Input],
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<RowSample> {
        infer(head, settings, warnings).map_err(|error| error.in_file(&head[0]))
    }
}

impl Reader for RowReader {
    type Parcel = Chunk;
    const IS_PARSED_APART: bool = true;

    /// Reads the next records into the chunk, without parsing them.
    fn read(&mut self, chunk: &mut Chunk) -> Result<bool> {
        chunk.source = None;
        if let Some(copied) = &mut self.copied {
            return Ok(copied.read(chunk));
        } else if let Some(file) = self.files.current_mut().filter(|file| file.keeps_turn()) {
            return file.read(chunk);
        }
        while let Some((_, file)) =
            self.files.next(|opening| RowFile::open(opening, &self.reading))?
        {
            if file.read(chunk)? {
                return Ok(true);
            }
            self.files.close();
        }
        Ok(false)
    }

    fn fraction(&self) -> Option<f64> {
        let of_copy = |own: &Copied| own.blocks_read as f64 / own.copy.len().max(1) as f64;
        self.copied.as_ref().map(of_copy).or_else(|| self.files.fraction())
    }
}
