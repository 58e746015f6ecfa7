//! Compares a model's answers with the true labels, as the examples stream past.

use super::any::{Model, ModelRef};
use super::classes::Classes;
use super::cnn::loss::Loss;
use super::crf::decoder::{Decoded, Wanted};
use super::crf::model::Crf;
use super::crf::span_mistakes::offer_wrong_spans;
use super::crf::spans::SpanTags;
use super::error::Result;
use super::linear::targets::number;
use super::metrics::{
    ClassScorer, ColumnScorer, Diagnostics, Evaluation, LossScorer, Mistake, NumberScorer,
    SequenceScorer, SetScorer, SetVerdict, Verdict, WorstMistakes,
};
use super::options::{Format, NetLoss};
use super::records::block::Block;
use super::records::label_sets::members;
use super::records::sentence::Sentence;
use super::view::{Scratch, View};

/// A CRF's mistake is shown with this many words on either side.
const CONTEXT_WORDS: usize = 3;

/// The part of one row's or image's scores that evaluation needs. Any thread can compute it.
#[derive(Clone)]
pub(crate) enum Judgement {
    /// A classifier's verdict and, for a net, Σ (output − target)² with targets of 1 and −1.
    Class(Verdict, f32),
    Set(SetVerdict),
    Score(f32),
}

impl View<'_> {
    /// Compares the scores with the label. Overwrites `spare`, and may overwrite the scores.
    pub(crate) fn judge(self, label: &str, scores: &mut [f32], spare: &mut Vec<f32>) -> Judgement {
        let Some(classes) = self.model.classes() else { return Judgement::Score(scores[0]) };
        let mut squares = 0.0;
        if let ModelRef::Cnn(_) = self.model {
            let class = classes.find_for_scoring(label).map_or(usize::MAX, |class| class as usize);
            spare.resize(scores.len(), 0.0);
            squares = 2.0 * Loss::Squared.error(scores, class, spare);
        }
        self.probabilities(scores, spare);
        if let Some(threshold) = self.model.label_threshold() {
            return Judgement::Set(SetVerdict::new(classes, label, spare, threshold));
        }
        Judgement::Class(Verdict::new(classes, label, spare, self.model.rule()), squares)
    }

    /// Overwrites `out` with the label and the judgement of each row or image in memory.
    pub(crate) fn judge_block(
        self,
        block: &Block,
        scratch: &mut Scratch,
        out: &mut Vec<(String, Judgement)>,
    ) -> Result<()> {
        let Scratch { converter, scorer, probabilities, .. } = scratch;
        let examples = converter.convert(self.model, block, true)?;
        out.clear();
        let mut keep = |index, scores: &mut [f32]| {
            let label = examples.label(index);
            out.push((label.to_owned(), self.judge(label, scores, probabilities)));
        };
        self.score(examples, scorer, &mut keep).map_err(|(at, error)| block.locate(error, at))
    }
}

/// The counts from which an [`Evaluation`] follows.
pub struct Evaluator<'a> {
    pub(crate) view: View<'a>,
    classes: ClassScorer,
    /// Present for a model of sets of labels.
    sets: Option<SetScorer>,
    numbers: NumberScorer,
    sequences: SequenceScorer,
    columns: ColumnScorer,
    span_tags: SpanTags,
    /// The calibration of a CRF's tokens.
    tokens: Diagnostics,
    pub(crate) mistakes: WorstMistakes,
    squares: f64,
    own_loss: Option<LossScorer>,
    scratch: Scratch,
}

fn class_scorer(view: View, positive: Option<&str>) -> ClassScorer {
    ClassScorer::new(view.model.classes().unwrap_or(&Classes::default()), positive)
}

/// A token's word in square brackets, among its neighbours. CRFsuite's attributes have no words.
fn context(crf: &Crf, sentence: &Sentence, token: usize) -> Option<String> {
    let column = (crf.layout.format != Format::Crfsuite).then(|| crf.layout.inputs()[0])?;
    let near = token.saturating_sub(CONTEXT_WORDS)..sentence.len().min(token + CONTEXT_WORDS + 1);
    let word = |at| match sentence.cell(at, column) {
        word if at == token => format!("[{word}]"),
        word => word.to_owned(),
    };
    Some(near.map(word).collect::<Vec<_>>().join(" "))
}

impl<'a> Evaluator<'a> {
    /// An evaluator that has seen no example.
    pub fn new(model: &'a Model) -> Self {
        let view = model.view();
        Self {
            view,
            classes: class_scorer(view, view.model.positive_of_two()),
            sets: view.model.label_threshold().and(view.model.classes()).map(SetScorer::new),
            numbers: NumberScorer::default(),
            sequences: SequenceScorer::new(model.as_crf().and_then(Crf::tag_scheme)),
            columns: model
                .as_crf()
                .map(|crf| ColumnScorer::new(&crf.layout, crf.labels()))
                .unwrap_or_default(),
            span_tags: model.as_crf().map(SpanTags::of).unwrap_or_default(),
            tokens: Diagnostics::default(),
            mistakes: WorstMistakes::default(),
            squares: 0.0,
            own_loss: view
                .model
                .origin()
                .and_then(|origin| LossScorer::new(view.model.settings(), origin.value(0.0))),
            scratch: Scratch::default(),
        }
    }

    /// Names the positive class in place of the model's own choice, before any example is added.
    pub(crate) fn with_positive(self, positive: Option<&str>) -> Self {
        Self { classes: class_scorer(self.view, positive), ..self }
    }

    /// Counts a row or an image, which has this index in its batch.
    pub(crate) fn add(&mut self, index: usize, label: &str, judgement: &Judgement) -> Result<()> {
        match *judgement {
            Judgement::Set(ref verdict) => {
                if let Some(sets) = &mut self.sets {
                    sets.add((index, label), verdict, &mut self.mistakes)?;
                }
            }
            Judgement::Class(verdict, squares) => {
                self.squares += f64::from(squares);
                if !self.classes.add(label, verdict)? {
                    let label_probability = Some(verdict.probability);
                    let mistake = Mistake { label_probability, ..Mistake::default() };
                    self.mistakes.offer(index, mistake, |mistake| {
                        mistake.label = members(label).next().unwrap_or(label).into();
                        mistake.predicted =
                            (*self.view.labels()[verdict.predicted as usize]).into();
                        mistake.probability = Some(verdict.confidence);
                    });
                }
            }
            Judgement::Score(score) => {
                let (model, actual) = (self.view.model, number(label)?);
                let predicted = model.origin().map_or(score.into(), |origin| origin.value(score));
                if let Some(own_loss) = &mut self.own_loss {
                    own_loss.add(actual, predicted);
                }
                let centre = model.origin().map_or(0.0, |origin| origin.value(0.0));
                self.numbers.add(actual - centre, predicted - centre);
                let error = predicted - actual;
                if self.mistakes.is_wanted() && error != 0.0 {
                    let mistake = Mistake { error: Some(error), ..Mistake::default() };
                    self.mistakes.offer(index, mistake, |mistake| {
                        mistake.label = actual.into();
                        mistake.predicted = predicted.into();
                    });
                }
            }
        }
        Ok(())
    }

    /// Counts a labelled sentence. With marginals, its wrong tokens are offered as mistakes.
    pub(crate) fn add_sentence(&mut self, sentence: &Sentence, decoded: &Decoded) {
        let ModelRef::Crf(crf) = self.view.model else { return };
        let label_of = |token| sentence.cell(token, crf.layout.label);
        let actual: Vec<_> = (0..sentence.len()).map(label_of).collect();
        let predicted: Vec<_> =
            decoded.labels.iter().map(|&id| &*crf.labels()[usize::from(id)]).collect();
        let given_pairs = || -> (Vec<&str>, Vec<&str>) {
            let pairs = actual.iter().copied().zip(predicted.iter().copied());
            pairs.filter(|(label, _)| !crf.layout.is_unknown(label)).unzip()
        };
        if let Some(text @ (_, passage)) = sentence.passage() {
            let labels = (&decoded.labels[..], &decoded.span_probabilities[..]);
            let mut found = Vec::from_iter(self.span_tags.in_text(crf.labels(), text, labels));
            // A span among unknown labels is neither right nor wrong.
            found.retain(|span| {
                !actual[passage.tokens_of(&span.bytes)].iter().any(|tag| crf.layout.is_unknown(tag))
            });
            let truth = passage.spans.iter().map(|span| {
                (span.bytes[0] as usize, span.bytes[1] as usize, sentence.slice(span.label))
            });
            let places = found.iter().map(|span| (span.bytes.start, span.bytes.end, span.label));
            let spans = [&Vec::from_iter(truth)[..], &Vec::from_iter(places)];
            let (actual, predicted) = given_pairs();
            self.sequences.add_text([&actual, &predicted], spans);
            if self.mistakes.is_wanted() {
                let probabilities = Vec::from_iter(found.iter().map(|span| span.probability));
                let answer = (&decoded.marginals[..], &probabilities[..]);
                offer_wrong_spans(crf, sentence, answer, spans, &mut self.mistakes);
            }
        } else if actual.iter().any(|label| crf.layout.is_unknown(label)) {
            self.sequences.add_partial(&Vec::from_iter(crf.layout.labels(sentence)), &predicted);
            let (actual, predicted) = given_pairs();
            self.columns.add(&actual, &predicted);
        } else if !actual.is_empty() {
            self.sequences.add(&actual, &predicted);
            self.columns.add(&actual, &predicted);
        }
        for (token, marginals) in decoded.marginals.chunks(crf.labels().len()).enumerate() {
            if crf.layout.is_unknown(actual[token]) {
                continue;
            }
            let confidence = marginals[usize::from(decoded.labels[token])];
            self.tokens.calibrate(confidence, actual[token] == predicted[token]);
            if actual[token] == predicted[token] || sentence.passage().is_some() {
                continue;
            }
            let known = crf.states.label_id(actual[token]);
            let label_probability = Some(known.map_or(0.0, |id| marginals[usize::from(id)]));
            let mistake = Mistake { label_probability, ..Mistake::default() };
            self.mistakes.offer(token, mistake, |mistake| {
                (mistake.label, mistake.predicted) =
                    (actual[token].into(), predicted[token].into());
                mistake.token = Some(token as u64 + 1);
                mistake.context = context(crf, sentence, token);
                mistake.probability = Some(confidence);
            });
        }
    }

    /// Labels and counts some sentences in memory.
    pub fn add_sentences(&mut self, block: &Block) -> Result<()> {
        let (mut scratch, mut decoded) = (std::mem::take(&mut self.scratch), Decoded::default());
        for (index, tokens) in block.sentences()?.iter().enumerate() {
            let labelled =
                self.view.label(tokens, (&[], Wanted::default()), &mut scratch, &mut decoded);
            labelled.map_err(|error| block.locate(error, index))?;
            self.add_sentence(&scratch.sentence, &decoded);
        }
        self.scratch = scratch;
        Ok(())
    }

    /// The scores of all examples so far.
    pub fn finish(self) -> Evaluation {
        let evaluation = match self.view.model {
            ModelRef::Crf(_) => Evaluation {
                diagnostics: self.tokens,
                columns: self.columns.finish(),
                ..self.sequences.finish()
            },
            ModelRef::Linear(linear) => match linear.origin() {
                Some(origin) => {
                    let mut evaluation = self.numbers.finish(origin.value(0.0));
                    if let Some(own_loss) = self.own_loss {
                        own_loss.finish(&mut evaluation);
                    }
                    evaluation
                }
                None => self.sets.map_or_else(|| self.classes.finish(), SetScorer::finish),
            },
            ModelRef::Cnn(net) => {
                let evaluation = self.classes.finish();
                let mse = self.squares / evaluation.examples.max(1) as f64;
                let mse = (net.settings.net_loss == NetLoss::Squared).then_some(mse);
                Evaluation { mse, ..evaluation }
            }
        };
        Evaluation { errors: self.mistakes.finish(), ..evaluation }
    }
}
