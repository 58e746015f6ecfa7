//! Cuts a list of inputs into chunks of whole records.

use std::collections::VecDeque;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::cells::Dialect;
use super::chunk::{Chunk, Source, Syntax, records};
use super::detect::{self, FirstRows};
use super::table::Table;
use super::{Schema, columns, doubts, supplied, vw};
use crate::data::arrays::is_array;
use crate::data::breaks::Breaks;
use crate::data::encoding::Charset;
use crate::data::lines::{Lines, count_lines};
use crate::data::memory::{self, HEAD_EXAMPLES, Pass};
use crate::data::scatter::Plan;
use crate::data::{ArrayFile, Input, Mixer, Opening, Parcel, Reader};
use crate::error::{Error, Result, counted};
use crate::options::{RowFormat, Settings, refuse_changes};

/// A schema is drawn from 16 times the usual text where that holds fewer rows than this.
const HEAD_LINES: u64 = 64;

enum Records {
    Text(Box<Lines>),
    /// With its first chunk, if that has been read already.
    Array(Box<(ArrayFile, Option<crate::data::ArrayChunk>)>),
    /// With the blocks that have been fetched already.
    Supplied(Box<Pass>, VecDeque<memory::Records>),
}

struct RowFile {
    source: Arc<Source>,
    records: Records,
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
    /// In UTF-8.
    text: Vec<u8>,
}

impl Start {
    fn new(raw: Vec<u8>, charset: Charset) -> Self {
        let mut text = raw.clone();
        charset.mend(&mut text);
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

impl Records {
    fn open(opening: &Opening, labelled: bool) -> Result<Self> {
        if let Some(pass) = Pass::open(opening) {
            return Ok(Self::Supplied(Box::new(pass), VecDeque::new()));
        }
        let bytes = opening.bytes()?;
        if !is_array(&bytes.magic) {
            opening.input.refuse_labels()?;
            return Ok(Self::Text(Box::new(Lines::new(bytes, opening))));
        }
        if labelled && opening.input.labels().is_none() {
            return Err(Error::usage("an array holds no labels")
                .remedy("give them with --labels, or with --test-labels for the array of --test"));
        }
        Ok(Self::Array(Box::new((ArrayFile::open(bytes, opening)?, None))))
    }
}

impl RowFile {
    /// The first `top` records are to be left out.
    fn new(
        mut source: Source,
        mut records: Records,
        opening: &Opening,
        start: &Start,
        top: usize,
    ) -> Self {
        if let Records::Text(lines) = &mut records {
            let (breaks, raw) = (source.breaks(), &start.raw);
            lines.skip(start.length(top, breaks));
            if source.table.as_ref().is_some_and(|table| table.has_doubtful_title) {
                opening.input.warn(|| doubts::title().at_line(lines.number()));
            }
            source.plan =
                lines.scatter(opening, breaks, raw.len() / (count_lines(raw) as usize + 1));
        }
        Self { source: Arc::new(source), records }
    }

    /// Opens data that must suit a schema.
    fn open(opening: &Opening, syntax: &Arc<Syntax>) -> Result<Self> {
        let (schema, mut records) = (&syntax.schema, Records::open(opening, syntax.labelled)?);
        let mismatch = |found: &str| schema.mismatch(found);
        let (mut start, mut table, mut top) = (Start::default(), None, 0);
        match &mut records {
            Records::Supplied(..) => {}
            Records::Array(array) => {
                let width = array.0.header().width();
                if schema.format != RowFormat::Array || width != schema.width() {
                    return Err(mismatch(&format!("an array of {}", counted(width, "column"))));
                }
            }
            Records::Text(_) if schema.format == RowFormat::Array => return Err(mismatch("text")),
            Records::Text(lines) => {
                // A pipe that is being answered is not kept waiting for more than its first line.
                let is_live = opening.input.is_live() || !syntax.labelled;
                let waits = !is_live || opening.input.size().is_some();
                let charset = lines.charset(waits)?;
                let raw =
                    if waits { head(lines, opening.block_bytes / 2) } else { lines.first_line() };
                start = Start::new(raw?, charset);
                if syntax.labelled && self::records(&start.text, Breaks::Lines).next().is_none() {
                    return Err(no_rows());
                }
                if schema.is_table() {
                    let fitted;
                    (fitted, top) = Table::fit(syntax, &start.text).map_err(|e| e.at_line(1))?;
                    table = Some(fitted.study(&start.text, top, opening.input.decimal_commas));
                }
            }
        }
        let (syntax, input, plan) = (syntax.clone(), opening.input.clone(), Plan::default());
        let source = Source { syntax, input, plan, charset: start.charset, table };
        Ok(Self::new(source, records, opening, &start, top))
    }

    /// Opens training data, and draws the schema from its start.
    fn detect(opening: &Opening, settings: &Settings) -> Result<(Self, FirstRows)> {
        let (mut records, mut chunk) = (Records::open(opening, true)?, Chunk::default());
        let (mut start, mut dialect, mut doubts) = (Start::default(), None, Vec::new());
        let (mut top, commas) = (0, opening.input.decimal_commas);
        let mut schema = match (&mut records, settings.row_format) {
            (Records::Supplied(pass, head), _) => {
                while head.iter().map(memory::Records::len).sum::<usize>() < HEAD_EXAMPLES
                    && let Some(block) = pass.records()?
                {
                    head.push_back(block);
                }
                let empty = || no_rows().remedy("give at least one");
                supplied::schema(head.front().ok_or_else(empty)?, settings)?
            }
            (Records::Array(array), _) => {
                array.0.read(&mut chunk.array)?.then_some(()).ok_or_else(no_rows)?;
                Schema {
                    origins: vec![0.0; array.0.header().width()],
                    ..Schema::new(RowFormat::Array)
                }
            }
            (Records::Text(_), Some(RowFormat::Array)) => {
                return Err(
                    Error::data("this is not an IDX or .npy array").remedy("leave --format out")
                );
            }
            (Records::Text(lines), format) => {
                let mut raw = head(lines, RowReader::HEAD_BYTES)?;
                if count_lines(&raw) < HEAD_LINES {
                    raw = head(lines, 16 * RowReader::HEAD_BYTES)?;
                }
                start = Start::new(raw, lines.charset(true)?);
                let text = &start.text;
                self::records(text, Breaks::Lines).next().ok_or_else(no_rows)?;
                match format.or(detect::sparse_format(text)?) {
                    Some(format @ (RowFormat::Libsvm | RowFormat::Vw)) => Schema::new(format),
                    _ => {
                        let composed = String::from_utf8_lossy(text);
                        let composed: String = if settings.normalize {
                            composed.nfc().collect()
                        } else {
                            composed.into()
                        };
                        let dialect = *dialect.insert(Dialect::detect(text, format));
                        let schema;
                        (schema, top) = columns::detect(
                            composed.as_bytes(),
                            (dialect, commas),
                            settings,
                            &mut doubts,
                        )?;
                        schema
                    }
                }
            }
        };
        refuse_options(&schema, settings)?;
        schema.crosses =
            settings.cross.as_deref().map(vw::crosses).transpose()?.unwrap_or_default();
        let source = |schema: &Schema| Source {
            syntax: Arc::new(Syntax::new(schema.clone(), true, settings.normalize)),
            input: opening.input.clone(),
            plan: Plan::default(),
            charset: start.charset,
            table: dialect.map(|own| Table::new(schema, own).study(&start.text, top, commas)),
        };
        let body = dialect.map_or(0, |own| start.length(top, own.breaks()));
        let mut parse = |schema: &Schema| {
            if let Records::Supplied(_, head) = &records {
                return supplied::head(&source(schema).syntax, head);
            }
            chunk.source = Some(Arc::new(source(schema)));
            start.raw[body..].clone_into(&mut chunk.text);
            chunk.parse();
            std::mem::take(&mut chunk.rows)
        };
        let mut rows = parse(&schema);
        if matches!(schema.format, RowFormat::Libsvm | RowFormat::Vw) {
            schema.dense = detect::dense_features(&rows);
            schema.origins = vec![0.0; schema.dense.len()];
            rows = parse(&schema);
        }
        if settings.scaling && settings.intercept {
            schema.origins = detect::origins(&rows, &schema);
        }
        let first_rows = detect::summarise(&rows, doubts);
        schema.numeric_labels = schema.format == RowFormat::Vw
            || (schema.format == RowFormat::Libsvm && first_rows.numeric)
            || settings.loss.map_or(first_rows.continuous, |loss| loss.is_regression());
        if let Records::Array(array) = &mut records {
            array.1 = Some(chunk.array);
        }
        Ok((Self::new(source(&schema), records, opening, &start, top), first_rows))
    }

    fn read(&mut self, chunk: &mut Chunk) -> Result<bool> {
        chunk.supplied = None;
        match &mut self.records {
            Records::Supplied(pass, head) => {
                chunk.supplied =
                    head.pop_front().map_or_else(|| pass.records(), |b| Ok(Some(b)))?;
                Ok(chunk.supplied.is_some())
            }
            Records::Array(array) => match array.1.take() {
                Some(first) => {
                    chunk.array = first;
                    Ok(true)
                }
                None => array.0.read(&mut chunk.array),
            },
            Records::Text(lines) => {
                let read = lines.take(self.source.breaks(), &mut chunk.text);
                let locate = |error| self.source.plan.locate(error).in_file(&self.source.input);
                chunk.start = read.map_err(locate)?;
                Ok(chunk.start.is_some())
            }
        }
    }
}

/// Refuses the options that belong to another format.
fn refuse_options(schema: &Schema, settings: &Settings) -> Result<()> {
    let table_flag = columns::choices(settings).next().filter(|_| !schema.is_table());
    let cross = settings.cross.as_ref().filter(|_| schema.format != RowFormat::Vw);
    match table_flag.map(|choice| choice.0).or(cross.map(|_| "--cross")) {
        Some(flag) => Err(Error::usage(format!("{flag} does not apply to {schema}"))
            .remedy(format!("leave {flag} out, or give --format"))),
        None => Ok(()),
    }
}

impl Schema {
    /// Refuses any option that would read data in another way than this.
    pub fn refuse_changes(&self, settings: &Settings) -> Result<()> {
        refuse_options(self, settings)?;
        let crosses = settings.cross.as_deref().map(vw::crosses).transpose()?;
        let mut changes = vec![
            ("--format", settings.row_format.is_some_and(|format| format != self.format)),
            ("--cross", crosses.is_some_and(|crosses| crosses != self.crosses)),
        ];
        for (flag, list, role) in columns::choices(settings) {
            let listed = columns::named(&self.columns, flag, list)?;
            changes.push((flag, listed.iter().any(|&at| self.columns[at].role != role)));
        }
        refuse_changes(&changes)
    }
}

pub(crate) struct RowReader {
    files: Mixer<RowFile>,
    syntax: Arc<Syntax>,
}

impl RowReader {
    /// A schema is drawn from this much text.
    pub const HEAD_BYTES: usize = 256 << 10;

    /// Whether more text could not change the schema.
    pub fn suffices(text: &[u8]) -> bool {
        text.len() > 16 * Self::HEAD_BYTES
            || text.len() > Self::HEAD_BYTES && count_lines(&text[..Self::HEAD_BYTES]) >= HEAD_LINES
    }

    /// A reader of data in a known schema. With a seed, large data is read out of order.
    pub fn new(
        inputs: &[Input],
        schema: &Schema,
        labelled: bool,
        normalize: bool,
        seed: Option<u64>,
    ) -> Self {
        let syntax = Arc::new(Syntax::new(schema.clone(), labelled, normalize));
        Self { files: Mixer::new(inputs, seed), syntax }
    }

    /// A reader of training data, whose schema is told from the first input.
    pub fn detect(inputs: &[Input], settings: &Settings) -> Result<(Self, FirstRows)> {
        let (mut files, mut first_rows) =
            (Mixer::new(inputs, settings.shuffle_seed()), FirstRows::default());
        let first = files.next(|opening| {
            let file;
            (file, first_rows) = RowFile::detect(opening, settings)?;
            Ok(file)
        })?;
        let syntax = first.ok_or_else(no_rows)?.1.source.syntax.clone();
        Ok((Self { files, syntax }, first_rows))
    }

    pub fn schema(&self) -> &Schema {
        &self.syntax.schema
    }
}

impl Reader for RowReader {
    type Parcel = Chunk;

    /// The records are yet to be parsed.
    fn read(&mut self, chunk: &mut Chunk) -> Result<bool> {
        chunk.source = None;
        while let Some((_, file)) =
            self.files.next(|opening| RowFile::open(opening, &self.syntax))?
        {
            if file.read(chunk)? {
                chunk.source = Some(file.source.clone());
                return Ok(true);
            }
            self.files.close();
        }
        Ok(false)
    }

    fn fraction(&self) -> Option<f64> {
        self.files.fraction()
    }
}
