//! Opens a file with the reader that its content calls for: of one token a line, or of records.

use super::file::{Next, SentenceFile};
use super::fit::Expected;
use crate::io::block_shuffler::ReadOrder;
use crate::io::corpus::detect::is_json_lines;
use crate::io::corpus::documents;
use crate::io::corpus::file::{LineKind, Reading, RecordFile};
use crate::io::input::Input;
use crate::io::interleaver::Opening;
use crate::io::lines::Lines;
use crate::model::error::{Error, Result};
use crate::model::records::layout::Corpus;
use crate::model::records::sentence::Sentence;

/// How the files are to be read.
#[derive(Clone, Copy)]
pub(super) struct ReadOptions<'a> {
    pub tokens: Expected<'a>,
    pub records: Reading<'a>,
    /// Whether each line is a text.
    pub is_raw: bool,
    /// Whether to read ahead only as far as a pipe has already delivered.
    pub is_prompt: bool,
    /// Whether a line of spaces is a token, and not the end of a sentence.
    pub space_tokens: bool,
}

enum Content {
    Tokens(Box<SentenceFile>),
    Records(Box<RecordFile>),
}

pub(super) struct AnyFile {
    /// The input, or the JSON lines that it has been turned into.
    pub input: Input,
    content: Content,
}

impl AnyFile {
    pub fn open(opening: &Opening, options: ReadOptions) -> Result<Self> {
        let input = opening.input.clone();
        input.refuse_labels()?;
        let (mut bytes, corpus) = (opening.bytes()?, options.records.layout.text.corpus);
        if !options.is_raw
            && let Some(document) = documents::detect(&mut bytes)?
        {
            let input = documents::as_lines(&input, bytes, document)?;
            return Self::open(&Opening { input, ..opening.clone() }, options);
        }
        let mut lines = Lines::new(bytes, opening);
        let waits = !options.is_prompt || input.size().is_some();
        // An empty first line is a text, which a pipe may want an answer to.
        if waits || !options.is_raw {
            lines.read_ahead(waits)?;
        }
        let is_json =
            is_json_lines(lines.buffered(), matches!(corpus, Corpus::Tags | Corpus::Spans));
        let kind = if options.is_raw {
            if is_json {
                input.warn(|| {
                    Error::data("this looks like JSON lines, but with --raw each line is a text")
                        .remedy("leave --raw out, to read the text in each record")
                });
            }
            Some(LineKind::Raw)
        } else if is_json || input.class_names.is_some() {
            Some(LineKind::Json)
        } else {
            (corpus == Corpus::Segmented).then_some(LineKind::Segmented)
        };
        let content = match kind {
            Some(kind) => {
                Content::Records(Box::new(RecordFile::new(lines, opening, kind, options.records)?))
            }
            None => {
                let (tokens, is_prompt) = (options.tokens, options.is_prompt);
                Content::Tokens(Box::new(SentenceFile::new(
                    lines,
                    opening,
                    tokens,
                    is_prompt,
                    options.space_tokens,
                )?))
            }
        };
        Ok(Self { input, content })
    }

    pub fn plan(&self) -> &ReadOrder {
        match &self.content {
            Content::Tokens(file) => &file.plan,
            Content::Records(file) => &file.plan,
        }
    }

    /// Whether all that has been read from the stream has been given out.
    pub fn is_drained(&self) -> bool {
        match &self.content {
            Content::Tokens(file) => file.is_drained(),
            Content::Records(file) => file.is_drained(),
        }
    }

    /// Whether the next sentence may have to wait for the stream.
    pub fn may_wait(&self) -> bool {
        match &self.content {
            Content::Tokens(file) => file.may_wait(),
            Content::Records(file) => file.is_drained(),
        }
    }

    /// Reads the next sentence, and reuses the memory of the one given.
    pub fn read(&mut self, sentence: &mut Sentence, expected: Expected) -> Result<Next> {
        match &mut self.content {
            Content::Tokens(file) => file.read(sentence, expected.layout, expected.gold),
            Content::Records(file) => Ok(match file.read(sentence)? {
                Some(Ok(())) => Next::Sentence,
                Some(Err(error)) => Next::Bad(error),
                None => Next::End,
            }),
        }
    }
}
