//! Reads sentences from a list of inputs.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::any_file::{AnyFile, ReadOptions};
use super::file::{Gold, Next};
use super::fit::Expected;
use super::sample::Sample;
use super::{foreign, layout};
use crate::io::block_shuffler::ReadOrder;
use crate::io::breaks::Breaks;
use crate::io::corpus::detect::{self, is_json_lines};
use crate::io::corpus::file::{LineKind, Purpose, Reading};
use crate::io::corpus::pieces::pieces;
use crate::io::input::Input;
use crate::io::interleaver::{Interleaver, Opening};
use crate::io::lines::Lines;
use crate::io::parcel::{Parcel, Reader, Unended};
use crate::learn::crf::sample::SentenceSample;
use crate::model::crf::model::Crf;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::key::Key;
use crate::model::options::{CorpusFormat, Format, Settings};
use crate::model::params::NO_ROW;
use crate::model::records::examples::{CheckedSentence, Examples};
use crate::model::records::joint_label::values_by_column;
use crate::model::records::layout::{Corpus, Layout};
use crate::model::records::sentence::Sentence;

/// The most that a sample of records takes. A head is far shorter, unless one record is that long.
const SAMPLE_BYTES: usize = crate::io::breaks::MAX_LINE_BYTES - 1;

/// An input, and the order in which it is read.
type Origin = Arc<(Input, ReadOrder)>;

fn locate(origin: &Option<Origin>, error: Error) -> Error {
    match origin.as_deref() {
        Some((input, plan)) => input.locate(plan.locate(error)),
        None => error,
    }
}

/// Where a sentence is, in data that is read in order.
#[derive(Default)]
pub(crate) struct SentencePlace {
    origin: Option<Origin>,
    number: u64,
}

impl SentencePlace {
    /// Adds the file and the true line to an error, and the sentence's number as its row.
    pub fn locate(&self, error: Error) -> Error {
        locate(&self.origin, error.at_row(self.number))
    }
}

/// One sentence, one malformed sentence, or the text between sentences.
#[derive(Default)]
pub(crate) struct SentenceParcel {
    checked: CheckedSentence,
    /// The examples that a long text has been cut into.
    pieces: Vec<CheckedSentence>,
    label_column: usize,
    origin: Option<Origin>,
}

impl Parcel for SentenceParcel {
    fn examples(&self) -> Examples<'_> {
        if !self.pieces.is_empty() {
            return Examples::Sentences(&self.pieces);
        }
        let is_example = self.checked.error.is_some() || self.checked.sentence.len() > 0;
        Examples::Sentences(if is_example { std::slice::from_ref(&self.checked) } else { &[] })
    }

    fn locate(&self, error: Error, _: usize) -> Error {
        locate(&self.origin, error)
    }

    fn unended(&self) -> Option<Unended<'_>> {
        let CheckedSentence { sentence, error } = &self.checked;
        let last =
            sentence.len().checked_sub(1).filter(|_| sentence.is_unended && error.is_none())?;
        let (label, line) = (sentence.cell(last, self.label_column), sentence.line_of(last));
        Some(Unended { label, line, is_piped: self.origin.as_ref()?.0.is_pipe() })
    }

    fn digest(&self, seed: u64) -> u64 {
        xxh3_64_with_seed(self.checked.sentence.text.as_bytes(), seed)
    }
}

pub(crate) struct SentenceReader {
    files: Interleaver<AnyFile>,
    inputs: usize,
    pub layout: Layout,
    gold: Gold,
    purpose: Purpose,
    /// Whether each line is a text.
    pub is_raw: bool,
    /// Whether long texts are cut into several examples.
    cuts_texts: bool,
    /// The labels of the model that the data is for.
    known: Vec<String>,
    /// Whether a line of spaces is a token, and not the end of a sentence.
    space_tokens: bool,
    normalize: bool,
    /// The file of the last sentence read, and its place in the list.
    origin: Option<Origin>,
    origin_index: usize,
    /// The sentences that have been read since that file got its turn, the malformed included.
    sentences: u64,
}

impl Reader for SentenceReader {
    type Parcel = SentenceParcel;

    fn read(&mut self, parcel: &mut SentenceParcel) -> Result<bool> {
        parcel.checked.error = match self.next(&mut parcel.checked.sentence)? {
            Next::Sentence => None,
            Next::Bad(error) => Some(error),
            Next::End => return Ok(false),
        };
        parcel.pieces.clear();
        if self.cuts_texts && parcel.checked.error.is_none() {
            let pieces = pieces(&parcel.checked.sentence, &self.layout).into_iter();
            parcel.pieces.extend(pieces.map(|sentence| CheckedSentence { sentence, error: None }));
        }
        (parcel.origin, parcel.label_column) = (self.origin.clone(), self.layout.label);
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        self.files.fraction()
    }
}

impl SentenceReader {
    /// A reader of data in a known layout. With a seed, large data is read out of order.
    pub fn new(
        inputs: &[Input],
        layout: Layout,
        gold: Gold,
        normalize: bool,
        seed: Option<u64>,
    ) -> Self {
        Self {
            files: Interleaver::new(inputs, seed),
            inputs: inputs.len(),
            layout,
            gold,
            purpose: match gold {
                Gold::Required => Purpose::Scoring,
                Gold::Partial => Purpose::Completion,
                Gold::Optional => Purpose::Prediction,
            },
            is_raw: false,
            cuts_texts: false,
            known: Vec::new(),
            space_tokens: false,
            normalize,
            origin: None,
            origin_index: usize::MAX,
            sentences: 0,
        }
    }

    /// A reader of data for a model.
    pub fn for_model(crf: &Crf, inputs: &[Input], gold: Gold, seed: Option<u64>) -> Self {
        // A tagger of characters has learned from tokens that are one space.
        let is_known = |name: String| crf.vocabulary.find(Key::of(name.as_bytes()).hash) != NO_ROW;
        let space_tokens = gold == Gold::Optional
            && crf.layout.format == Format::Columns
            && !crf.layout.is_ragged
            && crf.layout.inputs().len() == 1
            && crf.template.iter().flat_map(|template| template.attributes_of(" ")).any(is_known);
        let reader = Self::new(inputs, crf.layout.clone(), gold, crf.settings.normalize, seed);
        let mut known = values_by_column(crf.labels(), crf.layout.label_count()).concat();
        known.extend(crf.layout.unknown_label.clone());
        Self { known, space_tokens, ..reader }
    }

    /// A reader of data for a model to learn from.
    pub fn for_training(crf: &Crf, inputs: &[Input]) -> Self {
        let seed = crf.settings.shuffle_seed();
        // A stream that is learned in its order has one example, and one prediction, for each record.
        let cuts_texts = seed.is_some()
            && !inputs.iter().any(Input::is_live)
            && crf.layout.text.corpus != Corpus::Segmented;
        let reader = Self::for_model(crf, inputs, Gold::Required, seed);
        Self { purpose: Purpose::Training, cuts_texts, ..reader }
    }

    /// Detects the layout of training data from its start. Any warnings are added to the list.
    pub fn sample(
        input: &Input,
        settings: &Settings,
        has_template: bool,
        warnings: &mut Vec<String>,
    ) -> Result<SentenceSample> {
        let mut detect = || {
            input.refuse_labels()?;
            let opening = Opening::of(input);
            let mut lines = Lines::new(opening.bytes()?, &opening);
            let sample = Sample::peek(&mut lines, true)?;
            if sample.paragraphs.is_empty() {
                return Err(foreign::no_tokens());
            }
            let is_json = input.class_names.is_some() || is_json_lines(lines.buffered(), false);
            let kind = match settings.format {
                Some(CorpusFormat::Segmented) if !is_json => Some(LineKind::Segmented),
                Some(format) if format.has_records() => Some(LineKind::Json),
                Some(_) if is_json => return Err(foreign::json_in_place_of_lines()),
                _ => is_json.then_some(LineKind::Json),
            };
            if let Some(kind) = kind {
                let mut text = lines.peek(SAMPLE_BYTES)?.to_vec();
                if text.len() >= SAMPLE_BYTES {
                    text.truncate(Breaks::Lines.last(&text).unwrap_or(0));
                }
                lines.charset.decode(&mut text);
                return detect::sample(
                    &text,
                    (kind, input.class_names.as_deref()),
                    settings,
                    warnings,
                );
            } else if settings.tag_names.is_some() {
                return Err(Error::usage("--tag-names applies only to JSON lines and Parquet")
                    .remedy("leave it out, and write the names in the column of labels"));
            }
            foreign::check_format(&sample)?;
            layout::detect(&sample, settings, has_template, warnings).map_err(|error| {
                if error.kind() == ErrorKind::Usage { error } else { error.at_line(sample.first) }
            })
        };
        detect().map_err(|error| input.locate(error))
    }

    /// Adds the file name and the true line number to an error about the sentence last read.
    pub fn locate(&self, error: Error) -> Error {
        locate(&self.origin, error)
    }

    /// The place of the sentence last read.
    pub fn place(&self) -> SentencePlace {
        SentencePlace { origin: self.origin.clone(), number: self.sentences }
    }

    /// Whether the next sentence may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        self.files.current().is_none_or(AnyFile::may_wait)
    }

    /// Reads the next sentence, and fails on a malformed one.
    #[cfg(test)]
    pub fn read_strictly(&mut self, sentence: &mut Sentence) -> Result<bool> {
        match self.next(sentence)? {
            Next::Sentence => Ok(true),
            Next::Bad(error) => Err(self.locate(error)),
            Next::End => Ok(false),
        }
    }

    /// Reads the next sentence. The error of a bad one has yet to pass [`Self::locate`].
    pub fn next(&mut self, sentence: &mut Sentence) -> Result<Next> {
        loop {
            let (layout, known) = (&self.layout, &self.known[..]);
            let tokens = Expected { layout, gold: self.gold, known };
            let open = |opening: &Opening| {
                let options = ReadOptions {
                    tokens,
                    records: Reading { layout, purpose: self.purpose, known },
                    is_raw: self.is_raw,
                    is_prompt: self.gold == Gold::Optional || opening.input.is_live(),
                    space_tokens: self.space_tokens,
                };
                AnyFile::open(opening, options)
            };
            let Some((opening, file)) = self.files.next(open)? else { return Ok(Next::End) };
            if std::mem::replace(&mut self.origin_index, opening.index) != opening.index {
                self.origin = Some(Arc::new((file.input.clone(), file.plan().clone())));
                self.sentences = 0;
            }
            match file.read(sentence, tokens) {
                Ok(Next::End) => self.files.close(),
                Ok(Next::Sentence) => {
                    // The end of a file that another follows is a sentence break too.
                    sentence.closed |= opening.index + 1 < self.inputs && file.is_drained();
                    if self.normalize {
                        sentence.normalize();
                    }
                    self.sentences += u64::from(sentence.len() > 0);
                    return Ok(Next::Sentence);
                }
                other => {
                    self.sentences += 1;
                    return other.map_err(|error| self.locate(error));
                }
            }
        }
    }
}
