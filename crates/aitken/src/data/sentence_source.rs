//! One open input of sentences: a file, or what another program supplies.

use std::collections::VecDeque;

use super::memory::{HEAD_EXAMPLES, Pass, Tokens};
use super::scatter::Plan;
use super::sentence_file::{Gold, Next, SentenceFile, no_tokens};
use super::{Layout, Opening, Sentence};
use crate::error::{Error, Result};
use crate::options::Settings;

pub(super) enum SentenceSource {
    File(Box<SentenceFile>),
    /// With the sentences that have been fetched and not yet read.
    Supplied(Box<Pass>, VecDeque<Tokens>),
}

impl SentenceSource {
    /// Opens data in a known layout, for a model with the labels `known`.
    pub fn open(
        opening: &Opening,
        layout: &Layout,
        gold: Gold,
        known: &[String],
        space_tokens: bool,
    ) -> Result<Self> {
        if let Some(pass) = Pass::open(opening) {
            return Ok(Self::Supplied(Box::new(pass), VecDeque::new()));
        }
        let prompt = gold == Gold::Optional || opening.input.is_live();
        let mut file = SentenceFile::open(opening, prompt, space_tokens)?;
        file.fit(layout, gold, known)?;
        if opening.input.is_share() {
            file.drop_head();
        }
        Ok(Self::File(Box::new(file)))
    }

    /// Opens training data, and tells its layout.
    pub fn detect(opening: &Opening, settings: &Settings) -> Result<(Self, Layout)> {
        if let Some(mut pass) = Pass::open(opening) {
            if settings.label.is_some() || settings.format.is_some() {
                return Err(Error::usage("--label and --format apply only to files")
                    .remedy("leave them out"));
            }
            let mut head = VecDeque::new();
            while head.len() < HEAD_EXAMPLES
                && let Some(sentences) = pass.sentences()?
            {
                head.extend(sentences.into_iter().filter(|tokens| tokens.count() > 0));
            }
            let empty = || no_tokens().remedy("give at least one sequence that is not empty");
            let layout = head.front().ok_or_else(empty)?.layout();
            return Ok((Self::Supplied(Box::new(pass), head), layout));
        }
        let mut file = SentenceFile::open(opening, false, false)?;
        let mut layout = match file.sample()? {
            (lines, _) if lines.is_empty() => return Err(no_tokens()),
            (lines, first) => {
                Layout::detect(&lines, settings.format).map_err(|error| error.at_line(first))?
            }
        };
        if let Some(label) = &settings.label {
            layout.label = layout.column(label)?;
        }
        file.fit(&layout, Gold::Required, &[])?;
        Ok((Self::File(Box::new(file)), layout))
    }

    /// The words that have been read ahead, which a file has in this column.
    pub fn words(&self, column: usize) -> Vec<&str> {
        match self {
            Self::File(file) => {
                let lines = file.sample().map(|sample| sample.0).unwrap_or_default();
                let cells = lines.into_iter().map(|line| line.split(['\t', ' ']));
                cells
                    .filter_map(|cells| cells.filter(|cell| !cell.is_empty()).nth(column))
                    .collect()
            }
            Self::Supplied(_, head) => {
                head.iter().take(HEAD_EXAMPLES).flat_map(Tokens::words).collect()
            }
        }
    }

    /// How a file's lines are read.
    pub fn plan(&self) -> Option<Plan> {
        if let Self::File(file) = self { Some(file.plan.clone()) } else { None }
    }

    /// Whether the next sentence may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        match self {
            Self::File(file) => file.is_drained(),
            Self::Supplied(_, waiting) => waiting.is_empty(),
        }
    }

    pub fn read(&mut self, sentence: &mut Sentence, layout: &Layout, gold: Gold) -> Result<Next> {
        let (pass, waiting) = match self {
            Self::File(file) => return file.read(sentence, layout, gold),
            Self::Supplied(pass, waiting) => (pass, waiting),
        };
        while waiting.is_empty()
            && let Some(sentences) = pass.sentences()?
        {
            waiting.extend(sentences);
        }
        let Some(mut tokens) = waiting.pop_front() else { return Ok(Next::End) };
        let arranged = tokens.arrange(layout, false);
        *sentence = tokens.sentence;
        Ok(arranged
            .map_or_else(|error| Next::Bad(error.at_line(sentence.line)), |()| Next::Sentence))
    }
}
