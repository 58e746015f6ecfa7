//! One open file that has a sentence on each line, and the sentences read from it.

use super::spans;
use super::tags::TagReader;
use crate::io::block_shuffler::ReadOrder;
use crate::io::breaks::{Breaks, records};
use crate::io::encoding::not_utf8;
use crate::io::input::Input;
use crate::io::interleaver::Opening;
use crate::io::lines::Lines;
use crate::model::error::{Error, Result};
use crate::model::json::corpus_record::{Content, Record, no_labels};
use crate::model::json::tokens::read_tokens;
use crate::model::records::layout::{Layout, TextLayout};
use crate::model::records::sentence::{Form, Sentence};
use crate::model::records::texts::{Misalignments, SentenceBuilder};
use crate::model::records::tokenizer::is_blank;

/// What a line is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LineKind {
    Json,
    Segmented,
    /// A text, even if it is empty.
    Raw,
}

/// Why the records are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Training,
    Scoring,
    /// Prediction, with the tags that a record gives.
    Completion,
    Prediction,
}

/// What the lines must hold, to be read for a model.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub layout: &'a Layout,
    pub purpose: Purpose,
    /// The model's labels.
    pub known: &'a [String],
}

/// Turns one line into a sentence.
pub(super) struct LineParser {
    kind: LineKind,
    purpose: Purpose,
    layout: TextLayout,
    builder: SentenceBuilder,
    tags: TagReader,
}

/// What a line has turned out to be.
pub(super) enum Parsed {
    /// A sentence. A text that has no key for its spans is not `is_annotated`.
    Sentence { misalignments: Misalignments, is_annotated: bool },
    /// No example, for this reason.
    Rejected(&'static str),
}

impl LineParser {
    pub fn new(kind: LineKind, Reading { layout, purpose, known }: Reading) -> Result<Self> {
        let is_number = |label: &String| label.parse::<i64>().is_ok();
        let labels = || known.iter().filter(|label| !layout.is_unknown(label));
        let unknown = layout.unknown_label.as_deref();
        let tags = TagReader {
            names: layout.text.tag_names.clone(),
            needs_names: labels().next().is_some() && !labels().any(is_number),
            unknown: unknown.or((purpose == Purpose::Completion).then_some("?")).map(String::from),
        };
        let builder = SentenceBuilder::new(layout, known)?;
        Ok(Self { kind, purpose, layout: layout.text.clone(), builder, tags })
    }

    pub fn parse(&self, line: &str, sentence: &mut Sentence) -> Result<Parsed> {
        let read = |misalignments, is_annotated| Parsed::Sentence { misalignments, is_annotated };
        let record = match self.kind {
            LineKind::Raw => {
                return self
                    .builder
                    .read_text(line, sentence)
                    .map(|()| read(Misalignments::default(), false));
            }
            LineKind::Segmented => {
                // No feature sees a gap. In training, it only keeps two Latin words two tokens.
                let gap = if self.purpose == Purpose::Training { " " } else { "" };
                return self
                    .builder
                    .read_segmented(line, gap, sentence)
                    .map(|misalignments| read(misalignments, true));
            }
            LineKind::Json => {
                Record::parse(line, &self.layout, self.purpose != Purpose::Prediction)?
            }
        };
        if let (Some(reason), Purpose::Training | Purpose::Scoring) =
            (record.rejection, self.purpose)
        {
            return Ok(Parsed::Rejected(reason));
        }
        match record.content {
            Content::Text(..) if self.purpose == Purpose::Completion => {
                Err(Error::data("--given needs tokens and their tags, and this is raw text")
                    .remedy("leave --given out"))
            }
            Content::Text(text, spans) => {
                self.builder.read_text(&text, sentence)?;
                if self.purpose == Purpose::Prediction {
                    return Ok(read(Misalignments::default(), false));
                }
                let located = spans::locate(&text, spans.as_deref().unwrap_or_default())?;
                let located = located.iter().map(|(bytes, label)| (*bytes, &**label));
                Ok(read(self.builder.annotate(sentence, located.collect()), spans.is_some()))
            }
            Content::Tokens(tokens, tags) => {
                read_tokens(&self.builder, &tokens, sentence)?;
                match tags {
                    Some((tags, _)) => self.tags.read(&self.builder, &tags, sentence)?,
                    None if self.purpose == Purpose::Prediction => {}
                    None => return Err(no_labels(line, &self.layout)),
                }
                Ok(read(Misalignments::default(), true))
            }
        }
    }
}

/// An open input.
pub(crate) struct RecordFile {
    lines: Lines,
    input: Input,
    pub plan: ReadOrder,
    parser: LineParser,
    line: Vec<u8>,
    /// Until a record has had labels: the error for the first that has none.
    unlabelled: Option<Error>,
    has_labels: bool,
}

impl RecordFile {
    /// Takes over lines of which none has been read.
    pub fn new(
        mut lines: Lines,
        opening: &Opening,
        kind: LineKind,
        reading: Reading,
    ) -> Result<Self> {
        let count = records(lines.buffered(), Breaks::Lines).count();
        let record_bytes = lines.buffered().len() / count.max(1);
        Ok(Self {
            plan: lines.shuffle_blocks(opening, Breaks::Lines, record_bytes),
            lines,
            input: opening.input.clone(),
            parser: LineParser::new(kind, reading)?,
            line: Vec::new(),
            unlabelled: None,
            has_labels: false,
        })
    }

    /// Whether all that has been read from the stream has been given out.
    pub fn is_drained(&self) -> bool {
        self.lines.is_drained()
    }

    /// Reads the next sentence, or its error. Returns `None` at the end of the file.
    pub fn read(&mut self, sentence: &mut Sentence) -> Result<Option<Result<()>>> {
        let (kind, purpose) = (self.parser.kind, self.parser.purpose);
        let is_labelled = matches!(purpose, Purpose::Training | Purpose::Scoring);
        while let Some(line) = self.lines.next()? {
            line.clone_into(&mut self.line);
            self.lines.charset.decode(&mut self.line);
            sentence.line = self.lines.number();
            if matches!(sentence.form, Form::Lines) {
                sentence.form = Form::List;
            }
            let Ok(line) = str::from_utf8(&self.line) else {
                return Ok(Some(Err(not_utf8(sentence.line))));
            };
            if (kind == LineKind::Json || is_labelled) && line.chars().all(is_blank) {
                continue;
            }
            match self.parser.parse(line, sentence) {
                Ok(Parsed::Rejected(reason)) => self.warn(reason, None, sentence.line),
                Ok(Parsed::Sentence { misalignments, is_annotated }) => {
                    self.has_labels |= is_annotated;
                    if is_labelled && !self.has_labels && self.unlabelled.is_none() {
                        let error = no_labels(line, &self.parser.layout);
                        self.unlabelled = Some(error.at_line(sentence.line));
                    }
                    if is_labelled && !is_annotated {
                        let remedy = "remove it if it has not been annotated, and else give it an empty list";
                        let cause = "a text has no key for its spans, and is taken to have none";
                        self.warn(cause, Some(remedy), sentence.line);
                    }
                    if purpose == Purpose::Training {
                        self.warn_of(misalignments, sentence.line);
                    }
                    return Ok(Some(Ok(())));
                }
                Err(error) => {
                    self.has_labels = true;
                    return Ok(Some(Err(error.at_line(sentence.line))));
                }
            }
        }
        // A text without the key has no spans, unless no text has that key.
        let is_unlabelled =
            !self.has_labels && !self.input.is_share() && self.input.selection.is_none();
        self.unlabelled.take().filter(|_| is_unlabelled).map_or(Ok(None), Err)
    }

    fn warn_of(&self, misalignments: Misalignments, line: u64) {
        let Misalignments { widened, overlapping, empty } = misalignments;
        let finer = Some("a finer --tokenizer could find it exactly");
        for (count, cause, remedy) in [
            (widened, "a span cuts a token, and is widened to whole tokens", finer),
            (overlapping, "a span overlaps one that is no shorter, and is left out", None),
            (empty, "a span holds no token, and is left out", None),
        ] {
            (0..count).for_each(|_| self.warn(cause, remedy, line));
        }
    }

    fn warn(&self, cause: &str, remedy: Option<&str>, line: u64) {
        let warning = remedy.into_iter().fold(Error::data(cause), Error::remedy);
        self.input.warn_at(warning, |own| self.input.locate(self.plan.locate(own.at_line(line))));
    }
}
