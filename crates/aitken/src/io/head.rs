//! The head: the start of the training data, from which a new model infers the data's format.
//!
//! The head may span several inputs, so it does not matter where each ends. Until the head is
//! full, a checkpoint holds it in place of any state, and a resumed run starts over with it.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::arrays::{ArrayChunk, ArrayFile, is_array, npy_header};
use super::blocks::{BLOCK_BYTES, BLOCK_RECORDS};
use super::breaks::Breaks;
use super::corpus::detect::is_json_lines;
use super::corpus::documents;
use super::encoding::Charset;
use super::input::{ByteCount, Bytes, Input};
use super::interleaver::Opening;
use super::line_ends::count_lines;
use super::lines::Lines;
use super::rows::json;
use super::rows::reader::RowReader;
use super::seekable::{is_parquet, is_parquet_file, seekable};
use super::sentences::sample::LAYOUT_BYTES;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::kind::Kind;
use crate::model::options::Settings;
use crate::model::state_stream::StateStream;

/// What has been read of one input.
#[derive(Clone, Default, Serialize, Deserialize)]
struct HeadPart {
    name: String,
    /// Text or rows. The text of a part that has been cut is UTF-8.
    #[serde(skip)]
    bytes: Vec<u8>,
    #[serde(skip)]
    charset: Charset,
    #[serde(default)]
    decimal_commas: Option<bool>,
    #[serde(default)]
    day_first: Option<bool>,
    array: Option<Array>,
    is_whole: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Array {
    /// NumPy's name for the type, and the shape of a row.
    form: (String, Vec<usize>),
    rows: usize,
    labels: Option<String>,
}

fn first_line(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (line, rest) = text.split_at(Breaks::Lines.next(text, 0).unwrap_or(text.len()));
    (line.trim_ascii(), rest)
}

/// Whether most words of a line are those of a header, or the other way round.
fn resembles(line: &[u8], header: &[u8]) -> bool {
    let words = |line: &[u8]| -> HashSet<_> {
        let words = line.split(|byte| b",;\t \"".contains(byte)).filter(|word| !word.is_empty());
        words.map(<[u8]>::to_ascii_lowercase).collect()
    };
    let (own, names) = (words(line), words(header));
    2 * own.intersection(&names).count() > own.len().min(names.len())
}

impl HeadPart {
    /// A copy of this part without any incomplete last record.
    fn cut(&self, breaks: Breaks) -> Self {
        let mut part = self.clone();
        if self.array.is_none() {
            if !self.is_whole {
                part.bytes.truncate(breaks.last(&self.bytes).unwrap_or(0));
            }
            self.charset.decode(&mut part.bytes);
        }
        Self { is_whole: true, charset: Charset::default(), ..part }
    }

    fn input(&self) -> Input {
        let Some(Array { form, rows, labels }) = &self.array else {
            let mut text = Input::memory(&self.name, self.bytes.clone());
            (text.encoding, text.decimal_commas) = (Some(encoding_rs::UTF_8), self.decimal_commas);
            text.day_first = self.day_first;
            return text;
        };
        let bytes = [&npy_header(form, *rows as u64)[..], &self.bytes].concat();
        let labels = labels.iter().map(|labels| Input::memory(&self.name, labels.clone()));
        labels.fold(Input::memory(&self.name, bytes), Input::with_labels)
    }

    fn add_rows(&mut self, bytes: &[u8], rows: usize, labels: &str) {
        self.bytes.extend_from_slice(bytes);
        if let Some(array) = &mut self.array {
            array.rows += rows;
            array.labels.iter_mut().for_each(|own| own.push_str(labels));
        }
    }
}

#[derive(Clone)]
pub(crate) struct Head {
    kind: Kind,
    parts: Vec<HeadPart>,
    /// Whether an input of another format has followed, which ends the head.
    is_closed: bool,
    /// Whether the data is known to be segmented text, in which each line is a sentence.
    pub is_segmented: bool,
    /// If the data starts with Parquet: all of its Parquet files, which can be read again.
    parquet_files: Vec<Input>,
}

/// A head that one thread fills while another looks at it.
pub(crate) struct SharedHead(Mutex<Head>);

impl SharedHead {
    pub fn new(head: Head) -> Self {
        Self(head.into())
    }

    pub fn get(&self) -> MutexGuard<'_, Head> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads until the head is full. Returns the inputs, with each pipe rewound to its start.
    /// `on_growth` is called whenever more has arrived.
    pub fn fill(&self, mut inputs: Vec<Input>, on_growth: &dyn Fn()) -> Result<Vec<Input>> {
        for input in inputs.iter_mut().take_while(|_| !self.get().is_full()) {
            *input = input.recorded();
            self.read_any(input, on_growth).map_err(|error| error.in_file(&*input))?;
        }
        if self.get().starts_with_parquet() {
            let bytes = inputs[0].open(&ByteCount::default())?;
            inputs[0] = seekable(&inputs[0], bytes).map_err(|error| error.in_file(&inputs[0]))?;
            let files = inputs.iter().filter(|input| is_parquet_file(input));
            self.get().parquet_files = files.map(Input::whole).collect();
        }
        Ok(inputs)
    }

    /// Reads from a recorded input. One that a CRF reads as JSON lines is replaced by those.
    fn read_any(&self, input: &mut Input, on_growth: &dyn Fn()) -> Result<()> {
        let (count, is_crf) = (input.byte_count(), self.get().kind == Kind::Crf);
        let mut bytes = input.open(&count)?;
        if is_crf && let Some(document) = documents::detect(&mut bytes)? {
            *input = documents::as_lines(input, input.open(&count)?, document)?;
            bytes = input.open(&count)?;
        }
        self.read(&input.whole(), bytes, on_growth)
    }

    fn read(&self, input: &Input, mut bytes: Bytes, on_growth: &dyn Fn()) -> Result<()> {
        let (opening, name) = (Opening::of(input), input.to_string());
        let is_linear = self.get().kind == Kind::Linear;
        if is_linear && is_parquet(&mut bytes)? {
            self.get().is_closed = true;
            return Ok(());
        } else if !is_array(&bytes.magic) {
            input.refuse_labels()?;
            let (mut lines, mut have) = (Lines::new(bytes, &opening), 0);
            let (charset, decimal_commas) = (lines.charset, input.decimal_commas);
            let part = HeadPart { name, charset, decimal_commas, ..HeadPart::default() };
            let mut wanted = self.get().begin(HeadPart { day_first: input.day_first, ..part });
            while wanted {
                let new = &lines.peek_past_line_end(have)?[have..];
                have += new.len();
                wanted = self.get().add(new.is_empty(), |part| part.bytes.extend_from_slice(new));
                if is_linear {
                    json::refuse_document(lines.peek(have)?)?;
                }
                on_growth();
            }
            return Ok(());
        }
        let (mut file, mut chunk) = (ArrayFile::open(bytes, &opening)?, ArrayChunk::default());
        let labels = input.labels().map(|_| String::new());
        let array = Some(Array { form: file.header().form(), rows: 0, labels });
        let mut wanted = self.get().begin(HeadPart { name, array, ..HeadPart::default() });
        while wanted {
            let ended = !file.read(&mut chunk)?;
            let (bytes, labels) = chunk.contents();
            wanted = self.get().add(ended, |part| part.add_rows(bytes, chunk.len(), labels));
            on_growth();
        }
        Ok(())
    }
}

impl Head {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            parts: Vec::new(),
            is_closed: false,
            is_segmented: false,
            parquet_files: Vec::new(),
        }
    }

    /// Whether the first input is Parquet, which closes the head before it has any part.
    fn starts_with_parquet(&self) -> bool {
        self.is_closed && self.parts.is_empty()
    }

    /// The files to take the sample from in place of [`Self::sample`], if there are any.
    pub fn parquet_files(&self) -> &[Input] {
        &self.parquet_files
    }

    /// A head like this one, of other parts.
    fn with_parts(&self, parts: Vec<HeadPart>) -> Self {
        Self { parts, parquet_files: self.parquet_files.clone(), ..*self }
    }

    pub fn save_or_load(&mut self, stream: &mut StateStream) {
        stream.json(&mut self.parts);
        self.parts.iter_mut().for_each(|part| stream.list(&mut part.bytes));
    }

    /// Starts the part for a new input. Returns whether the head needs that part.
    fn begin(&mut self, part: HeadPart) -> bool {
        let form = |part: &HeadPart| part.array.as_ref().map(|array| array.form.clone());
        self.is_closed = self.parts.first().is_some_and(|first| form(first) != form(&part));
        self.parts.extend((!self.is_closed).then_some(part));
        !self.is_closed
    }

    /// Adds data to the last part. Returns whether the head needs more of it.
    fn add(&mut self, ended: bool, add: impl FnOnce(&mut HeadPart)) -> bool {
        if let Some(part) = self.parts.last_mut() {
            part.is_whole = ended;
            add(part);
        }
        !ended && !self.is_full()
    }

    pub fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes.len()).sum()
    }

    /// The number of lines of text in the head.
    pub fn lines(&self) -> u64 {
        let texts = self.parts.iter().filter(|part| part.array.is_none());
        texts.map(|part| count_lines(&part.bytes)).sum()
    }

    pub fn is_full(&self) -> bool {
        let rows = self.parts.iter().map(|part| Some(part.array.as_ref()?.rows));
        match (self.kind, rows.sum::<Option<usize>>()) {
            _ if self.is_closed => true,
            (Kind::Cnn, _) => self.bytes() > 0,
            (_, Some(rows)) => rows >= BLOCK_RECORDS || self.bytes() >= BLOCK_BYTES,
            // Line ends and document marks do not count there.
            (Kind::Crf, None) => {
                let has_line = |part: &HeadPart| {
                    Breaks::Lines.next(part.bytes.trim_ascii_start(), 0).is_some()
                };
                self.bytes() > 2 * LAYOUT_BYTES && self.parts.iter().any(has_line)
            }
            (Kind::Linear, None) => {
                self.bytes() > RowReader::HEAD_BYTES && RowReader::suffices(&self.text(true))
            }
        }
    }

    /// The whole lines of all parts. With a `header`, its repeats are left out.
    fn text(&self, header: bool) -> Vec<u8> {
        let mut all = Vec::new();
        for part in &self.parts {
            let own = part.cut(Breaks::Lines).bytes;
            let ((line, rest), names) = (first_line(&own), first_line(&all).0);
            let is_repeat = header && !all.is_empty() && line == names;
            all.extend_from_slice(if is_repeat { rest } else { &own });
            if !all.is_empty() && !all.ends_with(b"\n") && !all.ends_with(b"\r") {
                all.push(b'\n');
            }
            all.extend_from_slice(if self.kind == Kind::Crf { b"\r\n" } else { b"" });
        }
        all
    }

    /// The whole head as one input, named after its first input.
    pub fn sample(&self, settings: &Settings) -> Option<Input> {
        let (first, rest) = self.parts.split_first()?;
        let mut all = first.cut(Breaks::Lines);
        if all.array.is_some() {
            for HeadPart { bytes, array, .. } in rest {
                let Array { rows, labels, .. } = array.as_ref()?;
                all.add_rows(bytes, *rows, labels.as_deref().unwrap_or_default());
            }
        } else if !rest.is_empty() {
            let alone = || RowReader::sample(&[all.input()], settings, &mut Vec::new());
            let is_json = |part: &HeadPart| {
                self.kind == Kind::Linear && json::is_json_lines(&part.cut(Breaks::Lines).bytes)
            };
            let has_json = is_json(first);
            // An option that names no column of the first input may name one of a later header.
            let names_column = |error: Error| error.kind() == ErrorKind::Usage;
            let header = self.kind == Kind::Linear
                && !has_json
                && alone().map_or_else(names_column, |found| found.schema.header);
            // A header in another order would mix the columns.
            let names = first_line(&first.bytes).0;
            let fits = |part: &&HeadPart| {
                let line = first_line(&part.bytes).0;
                let has_format = names.is_empty() || line.is_empty() || is_json(part) == has_json;
                has_format && (!header || line == names || !resembles(line, names))
            };
            let parts = self.parts.iter().take_while(fits).cloned().collect();
            all.bytes = self.with_parts(parts).text(header);
        }
        Some(all.input())
    }

    fn breaks(&self) -> Breaks {
        let is_json = || self.parts.last().is_some_and(|part| is_json_lines(&part.bytes, false));
        let has_token_lines = self.kind == Kind::Crf && !self.is_segmented && !is_json();
        if has_token_lines { Breaks::Sentences } else { Breaks::Lines }
    }

    /// Where the head's complete records end: the number of parts, and the offset in the last.
    pub fn end(&self) -> (usize, usize) {
        let whole = self.parts.last().and_then(|part| self.breaks().last(&part.bytes));
        (self.parts.len(), whole.unwrap_or(0))
    }

    /// The complete records that have arrived after position `end`, which is moved past them.
    /// `None` if they cannot be read apart from what came before.
    pub fn records_after(&self, end: &mut (usize, usize)) -> Option<Vec<Input>> {
        let last =
            self.parts.last().filter(|last| self.parts.len() == end.0 && last.array.is_none())?;
        let bytes = last.bytes[end.1..].to_vec();
        let length = self.breaks().last(&bytes).unwrap_or(0);
        end.1 += length;
        let new =
            HeadPart { name: last.name.clone(), bytes, array: None, is_whole: false, ..*last }
                .cut(self.breaks());
        Some(if new.bytes.trim_ascii().is_empty() { Vec::new() } else { vec![new.input()] })
    }

    /// A copy of the complete records so far, which a longer head can start from.
    pub fn so_far(&self) -> Self {
        let parts = self.parts.iter().map(|part| part.cut(self.breaks()));
        let holds = |part: &HeadPart| part.array.is_some() || !part.bytes.trim_ascii().is_empty();
        self.with_parts(parts.filter(holds).collect())
    }

    pub fn inputs(&self) -> Vec<Input> {
        self.parts.iter().map(HeadPart::input).collect()
    }
}
