//! The one path of prediction. The command, Python and the typed API all score through a [`View`].

use super::any::{Model, ModelRef};
use super::classes::argmax;
use super::cnn::loss::softmax;
use super::cnn::scorer::ImageScorer;
use super::converter::Converter;
use super::crf::decoder::{Decoded, Decoder, LabelId, Wanted};
use super::crf::spans::{TextSpan, given_by_blanks};
use super::error::{Error, Result};
use super::linear::scorer::RowScorer;
use super::live::LiveWeights;
use super::options::Format;
use super::records::block::Block;
use super::records::examples::Examples;
use super::records::sentence::Sentence;
use super::records::texts::SentenceBuilder;
use super::records::tokens::Tokens;

/// A model that can be asked for predictions: a loaded one, or one in training.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) model: ModelRef<'a>,
    /// Present for a model in training, whose own tables are empty.
    pub(crate) live: Option<&'a dyn LiveWeights>,
}

/// The memory that one thread reuses to score examples. It serves only one model.
#[derive(Default)]
pub(crate) struct Scorer {
    rows: RowScorer,
    images: ImageScorer,
    decoder: Option<Decoder>,
}

/// The memory that one thread reuses to convert and then score examples in memory.
#[derive(Default)]
pub struct Scratch {
    pub(crate) converter: Converter,
    pub(crate) scorer: Scorer,
    pub(crate) probabilities: Vec<f32>,
    pub(crate) sentence: Sentence,
    pub(crate) builder: Option<SentenceBuilder>,
}

/// The output wanted from a classifier for each example. A regressor always gives its value.
#[derive(Clone, Copy, PartialEq)]
pub enum AnswerKind {
    /// The number of the predicted class.
    Best,
    /// The score of each class.
    Scores,
    /// The probability of each class.
    Probabilities,
}

/// An error, with the number of the example in its batch.
pub(crate) type Failure = (usize, Error);

impl Model {
    pub(crate) fn view(&self) -> View<'_> {
        View { model: self.borrowed(), live: None }
    }
}

impl<'a> View<'a> {
    /// The labels that the model can predict.
    pub fn labels(self) -> &'a [String] {
        self.model.labels()
    }

    /// Whether the model is a CRF whose tokens are words in columns, and not attributes.
    pub fn reads_words(self) -> bool {
        matches!(self.model, ModelRef::Crf(crf) if crf.layout.format != Format::Crfsuite)
    }

    /// Calls `keep` with the index and the scores of each row or image, up to the first bad one.
    pub(crate) fn score(
        self,
        examples: Examples,
        scorer: &mut Scorer,
        keep: &mut dyn FnMut(usize, &mut [f32]),
    ) -> std::result::Result<(), Failure> {
        match (self.model, examples) {
            (ModelRef::Linear(linear), Examples::Rows(rows)) => {
                scorer.rows.score(linear, self.live, rows, 0..rows.leading_good(), keep);
                examples.first_error().map_or(Ok(()), Err)
            }
            (ModelRef::Cnn(net), Examples::Images(images)) => {
                scorer.images.score(net, images, 0, keep)
            }
            _ => Err((0, Error::usage("a CRF gives labels, and no scores"))),
        }
    }

    /// Calls `keep` with the index of each row or image, in order, and with its scores or its error.
    pub(crate) fn score_each(
        self,
        examples: Examples,
        scorer: &mut Scorer,
        keep: &mut dyn FnMut(usize, Result<&mut [f32]>),
    ) {
        let mut next = 0;
        if let (ModelRef::Cnn(net), Examples::Images(images)) = (self.model, examples) {
            while let Err((bad, error)) =
                scorer.images.score(net, images, next, &mut |at, scores| keep(at, Ok(scores)))
            {
                keep(bad, Err(error));
                next = bad + 1;
            }
        } else if let (ModelRef::Linear(linear), Examples::Rows(rows)) = (self.model, examples) {
            let errors = |from, to| (from..to).filter_map(|at| Some((at, examples.error(at)?)));
            let good = (0..rows.len()).filter(|&at| examples.error(at).is_none());
            scorer.rows.score(linear, self.live, rows, good, &mut |at, scores| {
                errors(next, at).for_each(|(bad, error)| keep(bad, Err(error.clone())));
                keep(at, Ok(scores));
                next = at + 1;
            });
            errors(next, rows.len()).for_each(|(bad, error)| keep(bad, Err(error.clone())));
        }
    }

    /// Overwrites `out` with the probability of each class, and may overwrite their scores.
    pub(crate) fn probabilities(self, scores: &mut [f32], out: &mut Vec<f32>) {
        match self.model {
            ModelRef::Linear(linear) => linear.probabilities(scores, out),
            ModelRef::Cnn(net) => {
                out.resize(scores.len(), 0.0);
                softmax(scores, net.calibration.inverse_temperature, out);
            }
            ModelRef::Crf(_) => out.clear(),
        }
    }

    /// The number of the predicted class, or 0 for a regressor. Overwrites `spare`, and may
    /// overwrite the scores.
    pub(crate) fn decide(self, scores: &mut [f32], spare: &mut Vec<f32>) -> usize {
        if self.model.cut_off().is_none() {
            return argmax(scores);
        }
        self.probabilities(scores, spare);
        self.model.rule().pick(spare)
    }

    /// Labels a sentence with a CRF. `given` holds any known labels, and may be empty.
    pub(crate) fn decode(
        self,
        sentence: &Sentence,
        (given, wanted): (&[Option<LabelId>], Wanted),
        scorer: &mut Scorer,
        out: &mut Decoded,
    ) {
        if let ModelRef::Crf(crf) = self.model {
            let decoder = scorer.decoder.get_or_insert_with(|| Decoder::new(crf));
            decoder.decode((crf, self.live), sentence, given, wanted, out);
        }
    }

    /// Labels a sentence in memory. `given` holds the places in [`Self::labels`] of any labels that
    /// are known, and may be empty.
    pub fn label(
        self,
        tokens: &Tokens,
        (given, wanted): (&[Option<u16>], Wanted),
        scratch: &mut Scratch,
        out: &mut Decoded,
    ) -> Result<()> {
        let ModelRef::Crf(crf) = self.model else {
            return Err(Error::usage("only a CRF reads sequences"));
        };
        tokens.arrange(&crf.layout, crf.settings.normalize, &mut scratch.sentence)?;
        self.decode(&scratch.sentence, (given, wanted), &mut scratch.scorer, out);
        Ok(())
    }

    /// The spans that a CRF finds in a raw text.
    pub fn spans(self, text: &str, scratch: &mut Scratch) -> Result<Vec<TextSpan<'a>>> {
        let ModelRef::Crf(crf) = self.model else {
            return Err(Error::usage("only a CRF finds spans"));
        };
        let Scratch { scorer, sentence, builder, .. } = scratch;
        let builder = match builder {
            Some(builder) => builder,
            None => builder.insert(SentenceBuilder::new(&crf.layout, &[])?),
        };
        builder.read_text(text, sentence)?;
        if crf.settings.normalize {
            sentence.normalize();
        }
        let (mut given, mut decoded) = (Vec::new(), Decoded::default());
        given_by_blanks(crf, sentence, &mut given);
        let decoder = scorer.decoder.get_or_insert_with(|| Decoder::new(crf));
        let wanted = Wanted { spans: true, ..Wanted::default() };
        decoder.decode((crf, self.live), sentence, &given, wanted, &mut decoded);
        Ok(decoder.spans(crf, sentence, &decoded))
    }

    /// Appends the answers for some rows or images in memory to `out`, one after another.
    pub fn answers(
        self,
        block: &Block,
        kind: AnswerKind,
        scratch: &mut Scratch,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        let Scratch { converter, scorer, probabilities, .. } = scratch;
        let examples = converter.convert(self.model, block, false)?;
        let mut keep = |_, scores: &mut [f32]| self.push_answer(scores, kind, probabilities, out);
        self.score(examples, scorer, &mut keep).map_err(|(at, error)| block.locate(error, at))
    }

    /// Appends the answer for one example to `out`. `spare` is overwritten.
    pub(crate) fn push_answer(
        self,
        scores: &mut [f32],
        kind: AnswerKind,
        spare: &mut Vec<f32>,
        out: &mut Vec<f64>,
    ) {
        match (self.model.origin(), kind) {
            (Some(origin), _) => out.push(origin.value(scores[0])),
            (None, AnswerKind::Best) => out.push(self.decide(scores, spare) as f64),
            (None, AnswerKind::Scores) => out.extend(scores.iter().copied().map(f64::from)),
            (None, AnswerKind::Probabilities) => {
                self.probabilities(scores, spare);
                out.extend(spare.iter().copied().map(f64::from));
            }
        }
    }
}
