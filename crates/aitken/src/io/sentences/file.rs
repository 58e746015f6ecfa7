//! One open file of sentences, and the sentences read from it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::columns::ColumnParser;
use super::fit::Expected;
pub(crate) use super::fit::Gold;
use super::foreign::{self, no_tokens};
use super::sample::{LAYOUT_BYTES, Sample, is_document_mark};
use super::{conllu, crfsuite, ragged};
use crate::io::block_shuffler::ReadOrder;
use crate::io::breaks::{Breaks, MAX_SENTENCE_LINES, too_long};
use crate::io::encoding::not_utf8;
use crate::io::interleaver::Opening;
use crate::io::lines::Lines;
use crate::io::selection::Selection;
use crate::io::sentence_column::{SentenceColumn, is_empty_row};
use crate::model::error::{Error, Result};
use crate::model::options::Format;
use crate::model::records::joint_label;
use crate::model::records::layout::{CONLLU_UPOS, Layout};
use crate::model::records::sentence::{Form, Sentence};

/// About what a sentence takes in a table of tokens, for choosing the size of its blocks.
const TABLE_SENTENCE_BYTES: usize = 256;

const MAX_SENTENCE_BYTES: usize = 256 << 20;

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

impl Paragraph {
    /// The lines with their numbers, and an empty one at the end.
    fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        (self.line..).zip(self.bytes.split(|&byte| byte == b'\n'))
    }
}

/// An open input.
pub(crate) struct SentenceFile {
    lines: Lines,
    is_pipe: bool,
    pub plan: ReadOrder,
    /// Paragraphs that were read ahead to see how the file is written.
    head: VecDeque<Paragraph>,
    parser: ColumnParser,
    /// The column that numbers the sentences, and its value in the sentence being read.
    sentence_column: Option<SentenceColumn>,
    sentence_id: Vec<u8>,
    /// Present if only a part of the file is read.
    selection: Option<Arc<Selection>>,
    has_labels: bool,
    has_tokens: bool,
    /// Whether a line of spaces is a token, and not the end of a sentence.
    space_tokens: bool,
}

impl SentenceFile {
    /// With `prompt`, reads ahead only as far as a pipe has already delivered. With
    /// `space_tokens`, a line of spaces is a token until a tab shows that the file has labels.
    pub(super) fn new(
        mut lines: Lines,
        opening: &Opening,
        expected: Expected,
        prompt: bool,
        space_tokens: bool,
    ) -> Result<Self> {
        let waits = !prompt || opening.input.size().is_some();
        let start = Sample::peek(&mut lines, waits)?;
        foreign::check_format(&start)?;
        let mut file = Self {
            lines,
            is_pipe: opening.input.size().is_none(),
            plan: ReadOrder::default(),
            head: VecDeque::new(),
            parser: ColumnParser::default(),
            sentence_column: None,
            sentence_id: Vec::new(),
            selection: opening.input.selection.clone(),
            has_labels: true,
            has_tokens: false,
            space_tokens,
        };
        let layout = expected.layout;
        let table = (layout.format == Format::Columns).then(|| expected.table(&start)).flatten();
        // Where the sentences of a table end is known only once its columns are.
        let (sample, sentence_bytes) = match table.is_some() || layout.sentence.is_some() {
            true => (start, TABLE_SENTENCE_BYTES),
            false => file.read_head(prompt)?,
        };
        match layout.format {
            Format::Columns => {
                file.parser = expected.fit_columns(&sample, table)?;
                file.sentence_column = file.parser.sentence_column();
                file.has_labels = file.parser.label.is_some();
                file.space_tokens &= !file.has_labels || sample.paragraphs.is_empty();
            }
            Format::Conllu => {}
            Format::Crfsuite => file.has_labels = expected.fit_attributes(&sample)?,
        }
        let breaks = file.sentence_column.map_or(Breaks::Sentences, Breaks::Numbered);
        file.plan = file.lines.shuffle_blocks(opening, breaks, sentence_bytes);
        if opening.input.is_share() {
            // A share of the file may not contain the sentences that were read ahead.
            file.head.clear();
            file.has_tokens = true;
        }
        Ok(file)
    }

    /// Reads the first paragraphs ahead. Returns their sample, and the usual size of one.
    fn read_head(&mut self, prompt: bool) -> Result<(Sample, usize)> {
        let (mut bytes, mut block) = (0, Paragraph::default());
        while !(bytes >= LAYOUT_BYTES || (prompt && bytes > 0 && self.lines.is_drained()))
            && self.read_block(&mut block)?
        {
            bytes += if is_document_mark(&block.bytes) { 0 } else { block.bytes.len() };
            self.head.push_back(std::mem::take(&mut block));
        }
        let sample = Sample::new(self.head.iter().flat_map(Paragraph::lines))?;
        Ok((sample, bytes / self.head.len().max(1)))
    }

    fn read_block(&mut self, block: &mut Paragraph) -> Result<bool> {
        self.read_lines(block).inspect(|_| self.lines.charset.decode(&mut block.bytes))
    }

    /// Whether the next line comes from elsewhere in the file. It starts a new sentence even if it
    /// has the same number.
    fn is_at_jump(&self) -> bool {
        self.lines.is_between_blocks()
            || self.selection.as_ref().is_some_and(|own| self.lines.is_at_gap(&own.bytes))
    }

    fn read_lines(&mut self, block: &mut Paragraph) -> Result<bool> {
        block.bytes.clear();
        (block.line, block.closed, block.is_unended) = (self.lines.number() + 1, false, false);
        self.sentence_id.clear();
        let delimiter = self.parser.separator.delimiter();
        while let Some(line) = self.lines.next()? {
            if delimiter.is_some_and(|delimiter| is_empty_row(line, delimiter)) {
                block.closed = self.sentence_id.is_empty();
                // Only its number ends a numbered sentence. The row is kept, to count the lines.
                block.bytes.extend((!block.closed).then_some(b'\n'));
                if block.closed || self.is_too_long(block) || self.is_at_jump() {
                    return Ok(true);
                }
                continue;
            } else if line.iter().all(|&byte| byte == b' ' || byte == b'\t') {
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
            if let Some(id) = self.sentence_column.map(|column| column.id(line))
                && !id.is_empty()
                && id != self.sentence_id
            {
                if !block.bytes.is_empty() {
                    self.lines.unread();
                    return Ok(true);
                }
                id.clone_into(&mut self.sentence_id);
            }
            block.bytes.extend_from_slice(line);
            block.bytes.push(b'\n');
            block.is_unended = self.lines.is_unended();
            if self.is_too_long(block) {
                return Err(too_long().at_line(block.line));
            }
            if self.sentence_column.is_some() && self.is_at_jump() {
                return Ok(true);
            }
        }
        Ok(!block.bytes.is_empty())
    }

    fn is_too_long(&self, block: &Paragraph) -> bool {
        block.bytes.len() > MAX_SENTENCE_BYTES
            || self.lines.number() - block.line >= MAX_SENTENCE_LINES
    }

    /// Whether all that has been read from the stream has been given out.
    pub fn is_drained(&self) -> bool {
        self.head.is_empty() && self.lines.is_drained()
    }

    /// Whether the next sentence may have to wait for the stream. Where a column numbers the
    /// sentences, one ends only when the next has begun.
    pub fn may_wait(&self) -> bool {
        match self.sentence_column.filter(|_| self.is_pipe) {
            Some(column) => column.sentence_end(self.lines.buffered(), 0).is_none(),
            None => self.is_drained(),
        }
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
    sentence.form = Form::Lines;
    sentence.separator = file.parser.delimiter();
    sentence.text = String::from_utf8(block.bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_utf8(block.line + memchr::memchr_iter(b'\n', valid).count() as u64)
    })?;
    match layout.format {
        Format::Columns if layout.is_ragged => ragged::parse(sentence, layout, labelled)?,
        Format::Columns => file.parser.parse(sentence)?,
        Format::Conllu => conllu::parse(sentence)?,
        Format::Crfsuite => crfsuite::parse(sentence, file.has_labels.then_some(labelled))?,
    }
    // In the other fields of CoNLL-U, `_` can mean that there is nothing to say.
    let needs_upos =
        layout.format == Format::Conllu && layout.is_label(CONLLU_UPOS) && gold == Gold::Required;
    let unlabelled = |&token: &usize| {
        let mut labels = layout.label_columns().map(|column| sentence.cell(token, column));
        let lacks_upos = needs_upos && sentence.cell(token, CONLLU_UPOS) == "_";
        (lacks_upos && !layout.is_unknown("_"))
            || (layout.unknown_label.is_none() && labels.all(str::is_empty))
    };
    // Blanks cannot enclose an empty cell.
    let may_be_empty =
        layout.format != Format::Columns || file.parser.separator.delimiter().is_some();
    let checked = labelled && may_be_empty;
    if let Some(token) = (0..sentence.len()).take_while(|_| checked).find(unlabelled) {
        return Err(Error::data("this token has no label")
            .at_line(sentence.line_of(token))
            .remedy("give every token a label, or train with --unknown-label"));
    }
    if labelled && layout.has_joint_labels() {
        join_labels(sentence, layout)?;
    }
    Ok(())
}

/// Puts each token's joint label in the first column of labels. It is unknown if all its parts are.
fn join_labels(sentence: &mut Sentence, layout: &Layout) -> Result<()> {
    let mut label = String::new();
    for token in 0..sentence.len() {
        let parts = || layout.label_columns().map(|at| sentence.cell(token, at));
        if parts().all(|part| layout.is_unknown(part)) {
            continue;
        }
        // Beside a label that is given, an empty cell or `_` is a value, such as "no features".
        if parts().any(|part| layout.is_unknown(part) && !matches!(part, "" | "_")) {
            return Err(Error::data("this token's label is given only in part")
                .at_line(sentence.line_of(token))
                .remedy("give a token's labels in all of their columns, or in none"));
        }
        joint_label::join(parts(), &mut label);
        let cell = sentence.tokens[token][0] as usize + layout.label;
        sentence.cells[cell] = sentence.append(&label);
    }
    Ok(())
}
