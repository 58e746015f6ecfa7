//! One open file of sentences: how it separates its columns, and the sentences read from it.

use std::collections::VecDeque;

use super::columns::{self, is_document_mark};
use super::layout::detect_format;
use super::{conllu, crfsuite};
use crate::io::block_shuffler::ReadOrder;
use crate::io::breaks::{Breaks, MAX_SENTENCE_LINES, too_long};
use crate::io::encoding::not_utf8;
use crate::io::interleaver::Opening;
use crate::io::lines::Lines;
use crate::model::error::{Error, Result, counted};
use crate::model::options::Format;
use crate::model::records::layout::{CONLLU_UPOS, Layout, Separator};
use crate::model::records::sentence::Sentence;

/// The layout of a file is detected from this many bytes, and from at most this many lines.
pub(crate) const LAYOUT_BYTES: usize = 1 << 16;
const LAYOUT_LINES: usize = 1000;
const MAX_SENTENCE_BYTES: usize = 256 << 20;

/// Whether the data must have its labels.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gold {
    Required,
    /// The label column must be present, but some labels may be missing.
    Partial,
    Optional,
}

/// The result of an attempt to read a sentence.
pub(crate) enum Next {
    Sentence,
    /// A malformed sentence. Reading can go on after it.
    Bad(Error),
    End,
}

/// Lines up to a blank one, not yet checked.
#[derive(Default)]
struct Paragraph {
    bytes: Vec<u8>,
    line: u64,
    closed: bool,
    is_unended: bool,
}

/// An open input.
pub(crate) struct SentenceFile {
    lines: Lines,
    /// The file's first line, if that names the columns.
    header: Option<String>,
    pub plan: ReadOrder,
    /// Paragraphs that were read ahead to detect the layout.
    head: VecDeque<Paragraph>,
    separator: Separator,
    uses_spaces: bool,
    has_labels: bool,
    has_tokens: bool,
    /// Whether a line of spaces is a token, and not the end of a sentence.
    space_tokens: bool,
}

impl SentenceFile {
    /// With `prompt`, reads ahead only as far as a pipe has already delivered. With
    /// `space_tokens`, a line of spaces is a token until a tab shows that the file has labels.
    pub fn open(opening: &Opening, prompt: bool, space_tokens: bool) -> Result<Self> {
        opening.input.refuse_labels()?;
        let mut lines = Lines::new(opening.bytes()?, opening);
        lines.read_ahead(!prompt || opening.input.size().is_some())?;
        let (head, separator) = (VecDeque::new(), Separator::default());
        let mut file = Self {
            lines,
            header: None,
            plan: ReadOrder::default(),
            head,
            separator,
            uses_spaces: false,
            has_labels: true,
            has_tokens: false,
            space_tokens,
        };
        let (mut bytes, mut block) = (0, Paragraph::default());
        while !(bytes >= LAYOUT_BYTES || (prompt && bytes > 0 && file.lines.is_drained()))
            && file.read_block(&mut block)?
        {
            bytes += if is_document_mark(&block.bytes) { 0 } else { block.bytes.len() };
            file.head.push_back(std::mem::take(&mut block));
        }
        file.header = file.sample().ok().and_then(|(lines, _)| columns::header(&lines));
        let sentence_bytes = bytes / file.head.len().max(1);
        file.plan = file.lines.shuffle_blocks(opening, Breaks::Sentences, sentence_bytes);
        Ok(file)
    }

    /// The first lines that are text and may be tokens, and the number of the first.
    pub fn sample(&self) -> Result<(Vec<&str>, u64)> {
        let blocks =
            || self.head.iter().filter(|b| !b.bytes.is_empty() && !is_document_mark(&b.bytes));
        let lines = || blocks().flat_map(|block| block.bytes.split(|&byte| byte == b'\n'));
        let first = blocks().next().map_or(1, |block| block.line);
        if lines().next().is_some_and(|line| line.contains(&0)) {
            return Err(Error::data("this is not a text file: it holds zero bytes")
                .at_line(first)
                .remedy("give text, and --encoding utf-16le if it is UTF-16 with no byte-order mark; arrays and pictures go to `train linear` or `train cnn`"));
        }
        let text = lines().filter_map(|line| str::from_utf8(line).ok());
        let text = text.filter(|&line| !line.is_empty() && Some(line) != self.header.as_deref());
        match text.take(LAYOUT_LINES).collect::<Vec<_>>() {
            sample if sample.is_empty() && self.header.is_none() && lines().next().is_some() => {
                Err(not_utf8(first))
            }
            sample => Ok((sample, first)),
        }
    }

    /// Detects how this file separates its columns, and whether it has labels. The model's `known`
    /// labels distinguish `York LOC` from the token `New York`.
    pub fn fit(&mut self, layout: &Layout, gold: Gold, known: &[String]) -> Result<()> {
        let (mut lines, first) = self.sample()?;
        lines.retain(|line| !line.trim_ascii().is_empty());
        if layout.format == Format::Conllu || lines.is_empty() {
            self.has_labels = !self.space_tokens;
            return Ok(());
        }
        let mismatch = |found: String| {
            Error::data(format!("the data has {found}, but the model reads {layout}"))
                .at_line(first)
                .remedy("give data in the form that the model was trained on")
        };
        let is_label = |cell: &str| known.iter().any(|label| label == cell);
        let end_in_labels = lines
            .iter()
            .all(|line| line.split_ascii_whitespace().next_back().is_some_and(is_label));
        if layout.format == Format::Crfsuite {
            let spaced = |line: &&str| line.trim().contains(' ') && !line.contains('\t');
            let firsts = || lines.iter().filter_map(|line| line.split('\t').next());
            let no_label = !firsts().any(is_label);
            if lines.iter().all(spaced) {
                return Err(mismatch("no tabs".into()));
            } else if detect_format(&lines) == Format::Conllu {
                return Err(mismatch("the fields of CoNLL-U".into()));
            } else if no_label && end_in_labels && firsts().any(|first| first.len() > 1) {
                return Err(mismatch("its labels last".into()));
            }
            let attributes = firsts().filter(|first| crfsuite::looks_like_attribute(first)).count();
            let bare = gold == Gold::Optional && no_label && 2 * attributes > lines.len();
            self.has_labels = !bare;
            return Ok(());
        }
        let mut separator = Separator::detect(&lines);
        let (mut found, agreeing) = separator.usual_count(&lines);
        // Cells with spaces can mislead the detection on a few lines, or on a list of bare tokens.
        let by_tabs = Separator::Tabs.usual_count(&lines);
        let fits = (found, agreeing) == (layout.columns, lines.len());
        let labelled =
            |line: &&str| line.split_ascii_whitespace().nth(layout.label).is_some_and(is_label);
        let is_bare = layout.separator == Separator::Tabs
            && gold == Gold::Optional
            && by_tabs == (layout.columns - 1, lines.len())
            && !(found == layout.columns && lines.iter().any(labelled));
        if is_bare
            || (layout.separator != Separator::Blanks && !fits && by_tabs.0 == layout.columns)
        {
            (separator, found) = (Separator::Tabs, by_tabs.0);
        }
        let has_labels = found == layout.columns;
        if !has_labels && (gold != Gold::Optional || found + 1 != layout.columns) {
            return Err(mismatch(match detect_format(&lines) {
                Format::Conllu => "the fields of CoNLL-U".into(),
                Format::Crfsuite => "CRFsuite attributes".into(),
                Format::Columns => counted(found, "column"),
            }));
        }
        if !has_labels && found > 1 && layout.label == found && end_in_labels {
            let found = format!("{}, and the last holds labels", counted(found, "column"));
            return Err(mismatch(found).remedy(
                "add the input column that is missing; if none is, add a last column of ?",
            ));
        }
        self.uses_spaces = found > 1 && !lines[0].trim_ascii().contains('\t');
        (self.separator, self.has_labels) = (separator, has_labels);
        self.space_tokens &= !has_labels;
        Ok(())
    }

    /// Drops the sentences read ahead, since a share of the file may not contain them.
    pub fn drop_head(&mut self) {
        self.head.clear();
        self.has_tokens = true;
    }

    fn read_block(&mut self, block: &mut Paragraph) -> Result<bool> {
        self.read_lines(block).inspect(|_| self.lines.charset.decode(&mut block.bytes))
    }

    fn read_lines(&mut self, block: &mut Paragraph) -> Result<bool> {
        block.bytes.clear();
        (block.line, block.closed, block.is_unended) = (self.lines.number() + 1, false, false);
        while let Some(line) = self.lines.next()? {
            if line.iter().all(|&byte| byte == b' ' || byte == b'\t') {
                if !self.space_tokens || line.is_empty() || line.contains(&b'\t') {
                    block.closed = true;
                    return Ok(true);
                }
            } else if self.space_tokens && line.trim_ascii_end().contains(&b'\t') {
                self.space_tokens = false;
            }
            // A document mark stands alone, even where the blank lines around it are missing.
            if !block.bytes.is_empty() && (is_document_mark(line) || is_document_mark(&block.bytes))
            {
                self.lines.unread();
                return Ok(true);
            }
            block.bytes.extend_from_slice(line);
            block.bytes.push(b'\n');
            block.is_unended = self.lines.is_unended();
            if block.bytes.len() > MAX_SENTENCE_BYTES
                || self.lines.number() - block.line >= MAX_SENTENCE_LINES
            {
                return Err(too_long().at_line(block.line));
            }
        }
        Ok(!block.bytes.is_empty())
    }

    /// Whether the next sentence may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        self.head.is_empty() && self.lines.is_drained()
    }

    /// Reads the next sentence, and reuses the memory of the one given.
    pub fn read(&mut self, sentence: &mut Sentence, layout: &Layout, gold: Gold) -> Result<Next> {
        let mut block = Paragraph {
            bytes: std::mem::take(&mut sentence.text).into_bytes(),
            ..Paragraph::default()
        };
        match self.head.pop_front() {
            Some(ahead) => block = ahead,
            None if self.read_block(&mut block)? => {}
            None if gold != Gold::Optional && !self.has_tokens => return Err(no_tokens()),
            None => return Ok(Next::End),
        }
        (sentence.closed, sentence.is_unended) = (block.closed, block.is_unended);
        let parsed = parse(block, sentence, layout, self, gold);
        self.has_tokens |= parsed.is_err() || sentence.len() > 0;
        Ok(parsed.map_or_else(Next::Bad, |()| Next::Sentence))
    }
}

pub(crate) fn no_tokens() -> Error {
    Error::data("there are no tokens in it")
        .remedy("give one token a line, and a blank line after each sentence")
}

fn parse(
    block: Paragraph,
    sentence: &mut Sentence,
    layout: &Layout,
    file: &SentenceFile,
    gold: Gold,
) -> Result<()> {
    let labelled = gold != Gold::Optional;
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
            columns::parse(sentence, (file.separator, file.header.as_deref()), columns, missing)?;
        }
        Format::Conllu => conllu::parse(sentence)?,
        Format::Crfsuite => crfsuite::parse(sentence, file.has_labels.then_some(labelled))?,
    }
    // In the other fields of CoNLL-U, `_` can mean that there is nothing to say.
    let upos = layout.format == Format::Conllu && layout.label == CONLLU_UPOS;
    let unlabelled = |&token: &usize| match sentence.cell(token, layout.label) {
        "_" => upos && gold == Gold::Required,
        label => label.is_empty(),
    };
    let checked = labelled && layout.format != Format::Columns;
    match (0..sentence.len()).take_while(|_| checked).find(unlabelled) {
        Some(token) => Err(Error::data("this token has no label")
            .at_line(sentence.line_of(token))
            .remedy("give every token a label")),
        None => Ok(()),
    }
}
