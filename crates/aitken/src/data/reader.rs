//! Reads sentences from a list of inputs.

use std::sync::Arc;

use unicode_segmentation::UnicodeSegmentation;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::memory::Tokens;
use super::scatter::Plan;
use super::sentence_file::{Gold, Next, no_tokens};
use super::sentence_source::SentenceSource;
use super::{Input, Layout, Mixer, Opening, Parcel, Reader, Sentence};
use crate::error::{Error, Result};
use crate::options::Settings;

/// An input, and how it is read if it is a file.
#[derive(Clone, Default)]
struct Source(Option<Arc<(Input, Option<Plan>)>>);

impl Source {
    fn locate(&self, error: Error) -> Error {
        match self.0.as_deref() {
            Some((input, Some(plan))) => plan.locate(error).in_file(input),
            Some((input, None)) => Tokens::locate(error, input),
            None => error,
        }
    }
}

/// One sentence, or one malformed, or what lies between them.
#[derive(Default)]
pub(crate) struct SentenceParcel {
    pub sentence: Sentence,
    /// It has yet to pass [`Self::locate`].
    pub fault: Option<Error>,
    len: usize,
    source: Source,
}

impl SentenceParcel {
    pub fn locate(&self, error: Error) -> Error {
        self.source.locate(error)
    }

    /// The input of a sentence whose last line has no line end.
    pub fn unended(&self) -> Option<&Input> {
        self.source.0.as_deref().filter(|_| self.sentence.is_unended).map(|source| &source.0)
    }
}

impl Parcel for SentenceParcel {
    fn len(&self) -> usize {
        self.len
    }

    fn digest(&self, seed: u64) -> u64 {
        xxh3_64_with_seed(self.sentence.text.as_bytes(), seed)
    }
}

impl Reader for SentenceReader {
    type Parcel = SentenceParcel;

    fn read(&mut self, parcel: &mut SentenceParcel) -> Result<bool> {
        parcel.fault = match self.next(&mut parcel.sentence)? {
            Next::Sentence => None,
            Next::Bad(error) => Some(error),
            Next::End => return Ok(false),
        };
        parcel.len = usize::from(parcel.fault.is_some() || parcel.sentence.len() > 0);
        parcel.source = self.source.clone();
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        self.files.fraction()
    }
}

pub(crate) struct SentenceReader {
    files: Mixer<SentenceSource>,
    layout: Layout,
    gold: Gold,
    /// The labels of the model that the data is for.
    known: Vec<String>,
    /// Whether that model has learned from tokens that are spaces.
    space_tokens: bool,
    normalize: bool,
    inputs: usize,
    /// The file of the last sentence read.
    source: Source,
    source_index: usize,
}

impl SentenceReader {
    /// A reader of data in a known layout. With a seed, large data is read out of order.
    pub fn new(
        inputs: &[Input],
        layout: Layout,
        gold: Gold,
        known: &[String],
        normalize: bool,
        seed: Option<u64>,
    ) -> Self {
        let reader = Self::of(Mixer::new(inputs, seed), inputs.len(), layout, gold, normalize);
        Self { known: known.to_vec(), ..reader }
    }

    /// Takes a line of spaces for a token, in data that has neither labels nor further columns.
    pub fn with_space_tokens(self) -> Self {
        let space_tokens = self.gold == Gold::Optional && self.layout.columns == 2;
        Self { space_tokens, ..self }
    }

    fn of(
        files: Mixer<SentenceSource>,
        inputs: usize,
        layout: Layout,
        gold: Gold,
        normalize: bool,
    ) -> Self {
        let (known, source, source_index) = (Vec::new(), Source::default(), usize::MAX);
        Self {
            files,
            layout,
            gold,
            known,
            space_tokens: false,
            normalize,
            inputs,
            source,
            source_index,
        }
    }

    /// A reader of training data, whose layout is told from the first input.
    pub fn detect(inputs: &[Input], settings: &Settings) -> Result<Self> {
        let (mut files, mut found) = (Mixer::new(inputs, settings.shuffle_seed()), None);
        files.next(|opening| {
            let (source, layout) = SentenceSource::detect(opening, settings)?;
            found = Some(layout);
            Ok(source)
        })?;
        let layout = found.ok_or_else(no_tokens)?;
        Ok(Self::of(files, inputs.len(), layout, Gold::Required, settings.normalize))
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether nearly every token read ahead is one character, as in text written without spaces.
    pub fn has_character_tokens(&self) -> bool {
        let (Some(file), Some(&column)) = (self.files.current(), self.layout.inputs().first())
        else {
            return false;
        };
        let words = file.words(column);
        let single = words.iter().filter(|word| word.graphemes(true).nth(1).is_none()).count();
        10 * single >= 9 * words.len()
    }

    /// Names the file of the sentence last read in an error about it, and makes its line true.
    pub fn locate(&self, error: Error) -> Error {
        self.source.locate(error)
    }

    /// Whether the next sentence may have to wait for the stream.
    pub fn is_drained(&self) -> bool {
        self.files.current().is_none_or(SentenceSource::is_drained)
    }

    /// Reads the next sentence, and takes a malformed one for an error.
    pub fn read_strictly(&mut self, sentence: &mut Sentence) -> Result<bool> {
        match self.next(sentence)? {
            Next::Sentence => Ok(true),
            Next::Bad(error) => Err(self.locate(error)),
            Next::End => Ok(false),
        }
    }

    /// Reads the next sentence. The error of a bad one has yet to pass [`Self::locate`].
    fn next(&mut self, sentence: &mut Sentence) -> Result<Next> {
        loop {
            let open = |opening: &Opening| {
                SentenceSource::open(
                    opening,
                    &self.layout,
                    self.gold,
                    &self.known,
                    self.space_tokens,
                )
            };
            let Some((opening, file)) = self.files.next(open)? else { return Ok(Next::End) };
            if std::mem::replace(&mut self.source_index, opening.index) != opening.index {
                self.source = Source(Some(Arc::new((opening.input.clone(), file.plan()))));
            }
            match file.read(sentence, &self.layout, self.gold) {
                Ok(Next::End) => self.files.close(),
                Ok(Next::Sentence) => {
                    // The end of a file that another follows is a sentence break too.
                    sentence.closed |= opening.index + 1 < self.inputs && file.is_drained();
                    if self.normalize {
                        sentence.normalize();
                    }
                    return Ok(Next::Sentence);
                }
                other => return other.map_err(|error| self.locate(error)),
            }
        }
    }
}
