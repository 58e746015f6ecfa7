//! Reads sentences from a list of inputs, one after another.

use std::collections::VecDeque;

use unicode_segmentation::UnicodeSegmentation;

use super::columns::{self, Separator, is_document_mark};
use super::layout::detect_format;
use super::lines::{Lines, not_utf8};
use super::{ByteCount, Input, Layout, Sentence, conllu, crfsuite};
use crate::error::{Error, Result, counted};
use crate::options::Format;

/// The layout of a file is told from this much of it, and from at most this many lines.
const HEAD_BYTES: usize = 1 << 16;
const HEAD_LINES: usize = 1000;
const MAX_SENTENCE_BYTES: usize = 256 << 20;

/// Whether the data must have its labels.
#[derive(Clone, PartialEq)]
pub(crate) enum Gold {
    Required,
    /// With the labels that the model knows, to tell `York LOC` from the token `New York`.
    Optional(Vec<String>),
}

/// Lines up to a blank one, not yet checked.
#[derive(Default)]
struct Block {
    bytes: Vec<u8>,
    line: u64,
    closed: bool,
}

/// An open input.
struct File {
    lines: Lines,
    /// Blocks that were read ahead to tell the layout.
    head: VecDeque<Block>,
    separator: Separator,
    uses_spaces: bool,
    has_labels: bool,
    has_tokens: bool,
}

impl File {
    /// With `prompt`, reads ahead only as far as a pipe has already delivered.
    fn open(input: &Input, count: &ByteCount, prompt: bool) -> Result<Self> {
        let lines = Lines::open(input, count)?;
        let (head, separator) = (VecDeque::new(), Separator::default());
        let mut file = Self {
            lines,
            head,
            separator,
            uses_spaces: false,
            has_labels: true,
            has_tokens: false,
        };
        let (mut bytes, mut block) = (0, Block::default());
        while !(bytes >= HEAD_BYTES || (prompt && bytes > 0 && file.lines.is_drained()))
            && file.read_block(&mut block)?
        {
            bytes += if is_document_mark(&block.bytes) { 0 } else { block.bytes.len() };
            file.head.push_back(std::mem::take(&mut block));
        }
        Ok(file)
    }

    /// The first lines that are text and may be tokens, and the number of the first.
    fn sample(&self) -> Result<(Vec<&str>, u64)> {
        let blocks =
            || self.head.iter().filter(|b| !b.bytes.is_empty() && !is_document_mark(&b.bytes));
        let lines = || blocks().flat_map(|block| block.bytes.split(|&byte| byte == b'\n'));
        let first = blocks().next().map_or(1, |block| block.line);
        if lines().next().is_some_and(|line| line.contains(&0)) {
            return Err(Error::data("this is not a text file: it holds zero bytes")
                .at_line(first)
                .remedy("give UTF-8 text, plain or compressed with gzip, zstd or bzip2"));
        }
        let text =
            lines().filter_map(|line| str::from_utf8(line).ok()).filter(|line| !line.is_empty());
        match text.take(HEAD_LINES).collect::<Vec<_>>() {
            sample if sample.is_empty() && lines().next().is_some() => Err(not_utf8(first)),
            sample => Ok((sample, first)),
        }
    }

    /// Settles how this file parts its columns, and whether it has the labels.
    fn fit(&mut self, layout: &Layout, gold: &Gold) -> Result<()> {
        let (lines, first) = self.sample()?;
        if layout.format == Format::Conllu || lines.is_empty() {
            return Ok(());
        }
        let mismatch = |found: String| {
            Error::data(format!("the data has {found}, but the model reads {layout}"))
                .at_line(first)
                .remedy("give data in the form that the model was trained on")
        };
        if layout.format == Format::Crfsuite {
            let spaced = |line: &&str| line.trim().contains(' ') && !line.contains('\t');
            return match lines.iter().all(spaced) {
                true => Err(mismatch("no tabs".into())),
                false => Ok(()),
            };
        }
        let mut separator = Separator::detect(&lines);
        let (mut found, agreeing) = separator.usual_count(&lines);
        // Cells with spaces can mislead the detection on a few lines, or on a list of bare tokens.
        let by_tabs = Separator::Tabs.usual_count(&lines);
        let fits = (found, agreeing) == (layout.columns, lines.len());
        let bare = |labels: &[String]| {
            let labelled = |line: &&str| {
                line.split_ascii_whitespace()
                    .nth(layout.label)
                    .is_some_and(|cell| labels.iter().any(|label| label == cell))
            };
            by_tabs == (layout.columns - 1, lines.len())
                && !(found == layout.columns && lines.iter().any(labelled))
        };
        let is_bare = layout.separator == Separator::Tabs
            && matches!(gold, Gold::Optional(labels) if bare(labels));
        if is_bare
            || (layout.separator != Separator::Blanks && !fits && by_tabs.0 == layout.columns)
        {
            (separator, found) = (Separator::Tabs, by_tabs.0);
        }
        let has_labels = found == layout.columns;
        if !has_labels && (*gold == Gold::Required || found + 1 != layout.columns) {
            return Err(mismatch(match detect_format(&lines) {
                Format::Conllu => "the fields of CoNLL-U".into(),
                Format::Crfsuite => "CRFsuite attributes".into(),
                Format::Columns => counted(found, "column"),
            }));
        }
        self.uses_spaces = found > 1 && !lines[0].trim_ascii().contains('\t');
        (self.separator, self.has_labels) = (separator, has_labels);
        Ok(())
    }

    fn read_block(&mut self, block: &mut Block) -> Result<bool> {
        block.bytes.clear();
        (block.line, block.closed) = (self.lines.number() + 1, false);
        while let Some(line) = self.lines.next()? {
            if line.iter().all(|&byte| byte == b' ' || byte == b'\t') {
                block.closed = true;
                return Ok(true);
            }
            // A document mark stands alone, even where the blank lines around it are missing.
            if !block.bytes.is_empty() && (is_document_mark(line) || is_document_mark(&block.bytes))
            {
                self.lines.unread();
                return Ok(true);
            }
            block.bytes.extend_from_slice(line);
            block.bytes.push(b'\n');
            if block.bytes.len() > MAX_SENTENCE_BYTES {
                return Err(Error::data("this sentence is longer than 256 MiB")
                    .at_line(block.line)
                    .remedy("put a blank line after each sentence"));
            }
        }
        Ok(!block.bytes.is_empty())
    }
}

/// What came of an attempt to read a sentence.
pub(crate) enum Next {
    Sentence,
    /// A malformed sentence. Reading can go on after it.
    Bad(Error),
    End,
}

pub(crate) struct SentenceReader {
    inputs: Vec<Input>,
    layout: Layout,
    gold: Gold,
    normalize: bool,
    /// The input being read, which is opened when it is reached.
    index: usize,
    file: Option<File>,
    count: ByteCount,
    total_bytes: Option<u64>,
}

fn no_tokens() -> Error {
    Error::data("there are no tokens in it")
        .remedy("give one token a line, and a blank line after each sentence")
}

impl SentenceReader {
    /// A reader of data in a known layout.
    pub fn new(inputs: &[Input], layout: Layout, gold: Gold, normalize: bool) -> Self {
        let (inputs, count) = (inputs.to_vec(), ByteCount::default());
        let total_bytes = inputs.iter().map(Input::size).sum();
        Self { inputs, layout, gold, normalize, index: 0, file: None, count, total_bytes }
    }

    /// A reader of training data, whose layout is told from the first input.
    pub fn detect(
        inputs: &[Input],
        format: Option<Format>,
        label: Option<&str>,
        normalize: bool,
    ) -> Result<Self> {
        let count = ByteCount::default();
        let open = || {
            let mut file = File::open(&inputs[0], &count, false)?;
            let layout = match file.sample()? {
                (lines, _) if lines.is_empty() => return Err(no_tokens()),
                (lines, first) => {
                    Layout::detect(&lines, format, label).map_err(|e| e.at_line(first))?
                }
            };
            file.fit(&layout, &Gold::Required).map(|()| (file, layout))
        };
        let (file, layout) = open().map_err(|error| error.in_file(&inputs[0]))?;
        Ok(Self { file: Some(file), count, ..Self::new(inputs, layout, Gold::Required, normalize) })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether nearly every token read ahead is one character, as in text written without spaces.
    pub fn has_character_tokens(&self) -> bool {
        let (Some(file), Some(&column)) = (&self.file, self.layout.inputs().first()) else {
            return false;
        };
        let lines = file.sample().map(|sample| sample.0).unwrap_or_default();
        let words: Vec<_> = lines
            .iter()
            .filter_map(|line| line.split(['\t', ' ']).filter(|cell| !cell.is_empty()).nth(column))
            .collect();
        let single = words.iter().filter(|word| word.graphemes(true).nth(1).is_none()).count();
        10 * single >= 9 * words.len()
    }

    /// Gives an error the place of a token.
    pub fn locate(&self, error: Error, sentence: &Sentence, token: usize) -> Error {
        error.in_file(&self.inputs[sentence.input]).at_line(sentence.line_of(token))
    }

    /// The share of the inputs that has been read, unless one is a pipe.
    pub fn fraction(&self) -> Option<f64> {
        self.total_bytes.map(|total| self.count.get() as f64 / total.max(1) as f64)
    }

    /// Whether the next sentence may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        self.file.as_ref().is_none_or(|file| file.head.is_empty() && file.lines.is_drained())
    }

    pub fn rewind(&mut self) {
        (self.index, self.file, self.count) = (0, None, ByteCount::default());
    }

    /// Reads the next sentence, and takes a malformed one for an error.
    pub fn read_strictly(&mut self, sentence: &mut Sentence) -> Result<bool> {
        match self.read(sentence)? {
            Next::Sentence => Ok(true),
            Next::Bad(error) => Err(error),
            Next::End => Ok(false),
        }
    }

    /// Reads the next sentence, and reuses the memory of the one given.
    pub fn read(&mut self, sentence: &mut Sentence) -> Result<Next> {
        while self.index < self.inputs.len() {
            match self.read_current(sentence) {
                Ok(Next::End) => (self.index, self.file) = (self.index + 1, None),
                Ok(Next::Sentence) => return Ok(Next::Sentence),
                Ok(Next::Bad(error)) => {
                    return Ok(Next::Bad(error.in_file(&self.inputs[self.index])));
                }
                Err(error) => return Err(error.in_file(&self.inputs[self.index])),
            }
        }
        Ok(Next::End)
    }

    fn read_current(&mut self, sentence: &mut Sentence) -> Result<Next> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let prompt = self.gold != Gold::Required;
                let mut file = File::open(&self.inputs[self.index], &self.count, prompt)?;
                file.fit(&self.layout, &self.gold)?;
                self.file.insert(file)
            }
        };
        let mut block =
            Block { bytes: std::mem::take(&mut sentence.text).into_bytes(), ..Block::default() };
        match file.head.pop_front() {
            Some(ahead) => block = ahead,
            None if file.read_block(&mut block)? => {}
            None if self.gold == Gold::Required && !file.has_tokens => return Err(no_tokens()),
            None => return Ok(Next::End),
        }
        // The end of a file that another follows is a sentence break too.
        let at_seam =
            self.index + 1 < self.inputs.len() && file.head.is_empty() && file.lines.is_drained();
        (sentence.input, sentence.closed) = (self.index, block.closed || at_seam);
        let parsed = parse(block, sentence, &self.layout, file, self.gold == Gold::Required);
        file.has_tokens |= parsed.is_err() || sentence.len() > 0;
        if let Err(error) = parsed {
            return Ok(Next::Bad(error));
        }
        if self.normalize {
            sentence.normalize();
        }
        Ok(Next::Sentence)
    }
}

fn parse(
    block: Block,
    sentence: &mut Sentence,
    layout: &Layout,
    file: &File,
    labelled: bool,
) -> Result<()> {
    sentence.cells.clear();
    sentence.tokens.clear();
    sentence.values.clear();
    (sentence.line, sentence.raw_len, sentence.weight) = (block.line, block.bytes.len(), 1.0);
    sentence.separator = if file.uses_spaces { b' ' } else { b'\t' };
    sentence.text = String::from_utf8(block.bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_utf8(block.line + memchr::memchr_iter(b'\n', valid).count() as u64)
    })?;
    match layout.format {
        Format::Columns => {
            let missing = (!file.has_labels).then_some(layout.label);
            let columns = layout.columns - usize::from(missing.is_some());
            columns::parse(sentence, file.separator, columns, missing)?;
        }
        Format::Conllu => conllu::parse(sentence)?,
        Format::Crfsuite => crfsuite::parse(sentence, labelled)?,
    }
    let unlabelled = |&token: &usize| sentence.cell(token, layout.label).is_empty();
    let checked = labelled && layout.format != Format::Columns;
    match (0..sentence.len()).take_while(|_| checked).find(unlabelled) {
        Some(token) => Err(Error::data("this token has no label")
            .at_line(sentence.line_of(token))
            .remedy("give every token a label")),
        None => Ok(()),
    }
}
