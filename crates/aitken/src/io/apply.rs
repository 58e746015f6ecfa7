//! Applies a model to files and pipes: to print its answers, or to evaluate it.

use std::io::Write;
use std::sync::Arc;

use super::evaluate_options::EvaluateOptions;
use super::images::reader::{ImageReader, check_images};
use super::images::thumbnail;
use super::input::Input;
use super::kept_columns::{KeptColumns, no_table};
use super::mismatch_watch::{MismatchWatch, warn_of_all};
use super::parcel::{Parcel, Reader};
use super::parts::with_parts;
use super::pipeline::in_order;
use super::print::PredictOptions;
use super::print::rows::RowPrinter;
use super::rows::reader::RowReader;
use super::tagging;
use crate::model::any::{Model, ModelRef};
use crate::model::error::{Error, Result};
use crate::model::evaluator::{Evaluator, Judgement};
use crate::model::explainer::Explainer;
use crate::model::kind::Kind;
use crate::model::metrics::{Evaluation, WorstMistakes};
use crate::model::records::examples::Examples;
use crate::model::view::{Failure, Scorer, View};

/// A parcel, and the results for its examples.
#[derive(Default)]
struct Job<P, T> {
    parcel: P,
    kept: T,
    /// The bad examples. Unless those are skipped, the results end before the first.
    failures: Vec<Failure>,
}

/// A worker's callback for the scores of one example. It also gets a scratch list of floats.
pub(crate) type Keep<'a, T> =
    &'a (dyn Fn(&dyn Parcel, usize, &mut [f32], &mut Vec<f32>, &mut Vec<T>) + Sync);

/// A worker's callback for one bad example, whose error has no place yet.
type KeepBad<'a, T> = &'a (dyn Fn(&dyn Parcel, &Failure, &mut Vec<T>) + Sync);

/// The callback that receives all the results of a parcel, on the caller's thread.
type Consume<'a, T> = &'a mut dyn FnMut(&dyn Parcel, &[T]) -> Result<()>;

/// The scoring of every row or image of some inputs.
pub(crate) struct Scoring<'a, T> {
    pub view: View<'a>,
    pub inputs: &'a [Input],
    pub labelled: bool,
    pub threads: usize,
    pub keep: Keep<'a, T>,
    /// Without this, the first bad example is an error.
    pub keep_bad: Option<KeepBad<'a, T>>,
}

impl<T: Send + 'static> Scoring<'_, T> {
    /// Returns the number of bad examples that were skipped.
    pub fn run(&self, consume: Consume<T>) -> Result<u64> {
        let &Self { inputs, labelled, .. } = self;
        match self.view.model {
            ModelRef::Linear(linear) => {
                let inputs = &with_parts(inputs)?;
                self.run_on(RowReader::for_model(linear, inputs, labelled, None), consume)
            }
            ModelRef::Cnn(net) => {
                check_images(inputs)?;
                self.run_on(
                    ImageReader::new(inputs, Some(net.plan.input), labelled, None)?,
                    consume,
                )
            }
            ModelRef::Crf(_) => Err(Error::usage("a CRF reads sequences, and these are rows")),
        }
    }

    fn run_on<R: Reader>(&self, mut reader: R, consume: Consume<T>) -> Result<u64> {
        let &Self { view, keep, keep_bad, .. } = self;
        let new_worker = || {
            let (mut scorer, mut spare) = (Scorer::default(), Vec::new());
            move |Job { parcel, kept, failures }: &mut Job<R::Parcel, Vec<T>>| {
                parcel.parse();
                kept.clear();
                let examples = parcel.examples();
                let Some(keep_bad) = keep_bad else {
                    let mut keep =
                        |index, scores: &mut [f32]| keep(parcel, index, scores, &mut spare, kept);
                    return failures.extend(view.score(examples, &mut scorer, &mut keep).err());
                };
                view.score_each(examples, &mut scorer, &mut |index, scores| match scores {
                    Ok(scores) => keep(parcel, index, scores, &mut spare, kept),
                    Err(error) => {
                        let failure = (index, error);
                        keep_bad(parcel, &failure, kept);
                        failures.push(failure);
                    }
                });
            }
        };
        let (mut skipped, mut watch) = (0, MismatchWatch::new(view.model, self.inputs));
        let produce = move |job: &mut Job<_, _>| reader.read(&mut job.parcel);
        in_order(self.threads, produce, new_worker, |Job { parcel, kept, failures }| {
            parcel.check_read()?;
            if keep_bad.is_some() {
                for (index, error) in failures.drain(..) {
                    let noun = parcel.examples().noun();
                    self.inputs[0].warn_of_skipped(noun, || parcel.locate(error, index));
                    skipped += 1;
                }
            }
            watch.add(parcel.examples());
            consume(parcel, kept)?;
            failures.pop().map_or(Ok(()), |(index, error)| Err(parcel.locate(error, index)))
        })?;
        watch.judge();
        Ok(skipped)
    }
}

impl Model {
    /// Labels the inputs, and prints the result as `aitken predict` does.
    pub fn predict(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        out: &mut impl Write,
    ) -> Result<()> {
        self.print_answers(inputs, options, &mut |text| {
            let written = out.write_all(text).and_then(|()| out.flush());
            written.map_err(|error| Error::io("write the predictions", &error))
        })
    }

    fn print_answers(
        &self,
        inputs: &[Input],
        options: PredictOptions,
        write: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let view = self.view();
        if let ModelRef::Crf(crf) = view.model {
            options.check_for_sentences()?;
            return tagging::print_labels(crf, inputs, options, write);
        } else if options.raw {
            return Err(Error::usage("--raw applies only to a CRF")
                .remedy("leave it out: a classifier of texts reads one text a line without it"));
        } else if options.keep.is_some() && self.kind() != Kind::Linear {
            return Err(no_table());
        }
        let kept = options.keep.map(|list| Arc::new(KeptColumns::new(list)));
        let inputs =
            &Vec::from_iter(inputs.iter().map(|input| input.clone().keeping(kept.clone())));
        let printer = RowPrinter::new(view, options, kept.as_deref())?;
        if let Some(cause) = printer.explainer.as_ref().and_then(Explainer::warning) {
            inputs.iter().take(1).for_each(|input| input.warn(|| Error::data(cause)));
        }
        let keep: Keep<u8> = &|parcel, index, scores, probabilities, text| {
            printer.print((parcel, index), scores, probabilities, text);
        };
        let keep_bad: KeepBad<u8> =
            &|parcel, (index, error), text| printer.print_bad((parcel, *index), error, text);
        let keep_bad = options.skip_bad_lines.then_some(keep_bad);
        let threads = options.threads;
        // The header waits for the first answer, by when an input has shown the names of its columns.
        let mut header = std::iter::once_with(|| printer.header());
        Scoring { view, inputs, labelled: false, threads, keep, keep_bad }.run(
            &mut |_, text| {
                if !text.is_empty() {
                    header.try_for_each(|line| write(&line))?;
                }
                write(text)
            },
        )?;
        header.try_for_each(|line| write(&line))
    }

    /// Scores the model on labelled data. `threads` may be 0, for one on each core.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        self.evaluate_with(inputs, EvaluateOptions { threads, ..EvaluateOptions::default() })
    }

    /// Scores the model on labelled data, as `aitken eval` does.
    pub fn evaluate_with(&self, inputs: &[Input], options: EvaluateOptions) -> Result<Evaluation> {
        self.evaluate_by(Evaluator::new(self), inputs, options)
    }

    /// Scores the model with a new evaluator of its own.
    pub(crate) fn evaluate_by(
        &self,
        mut evaluator: Evaluator,
        inputs: &[Input],
        options: EvaluateOptions,
    ) -> Result<Evaluation> {
        evaluator.mistakes = WorstMistakes::new(options.errors);
        let mut blank = 0;
        let malformed = match self.borrowed() {
            ModelRef::Crf(crf) => tagging::evaluate(crf, inputs, options, &mut evaluator)?,
            ModelRef::Linear(_) | ModelRef::Cnn(_) => {
                evaluate_rows(inputs, options, &mut evaluator, &mut blank)?
            }
        };
        let evaluation = Evaluation { skipped: blank + malformed, malformed, ..evaluator.finish() };
        if evaluation.examples == 0 && malformed > 0 {
            let error = Error::data("every record is malformed").in_file(&inputs[0]);
            return Err(error.remedy("leave --skip-bad-lines out, to see the first fault"));
        } else if evaluation.examples == 0 && blank > 0 {
            let error = Error::data("no row has a label to score it by").in_file(&inputs[0]);
            return Err(error.remedy("give labelled rows, or use `aitken predict`"));
        } else if evaluation.examples == 0 && self.kind() == Kind::Cnn {
            let error = Error::data("there are no images to score").in_file(&inputs[0]);
            return Err(error.remedy("check the step that wrote this data"));
        }
        if evaluation.examples == 0 && self.kind() == Kind::Crf {
            let error = Error::data("there are no sentences to score").in_file(&inputs[0]);
            return Err(error.remedy("give examples that have been annotated and accepted"));
        }
        if let Some(warning) = evaluation.unknown_labels(self.labels()) {
            warn_of_all(inputs, warning);
        }
        Ok(evaluation)
    }
}

/// Lets the evaluator count rows or images. Adds the empty records to `blank`, and returns the
/// number of malformed ones that were skipped.
fn evaluate_rows(
    inputs: &[Input],
    options: EvaluateOptions,
    evaluator: &mut Evaluator,
    blank: &mut u64,
) -> Result<u64> {
    let (view, threads) = (evaluator.view, options.threads);
    let keep: Keep<(usize, Judgement)> = &|parcel, index, scores, spare, kept| {
        kept.push((index, view.judge(parcel.examples().label(index), scores, spare)));
    };
    let keep_bad = options.skip_bad_lines.then_some::<KeepBad<_>>(&|_, _, _| {});
    Scoring { view, inputs, labelled: true, threads, keep, keep_bad }.run(&mut |parcel, judged| {
        let examples = parcel.examples();
        *blank += parcel.blank();
        for &(index, ref judgement) in judged {
            let added = evaluator.add(index, examples.label(index), judgement);
            added.map_err(|error| parcel.locate(error, index))?;
        }
        let draw = |index| match (view.model, examples) {
            (ModelRef::Cnn(net), Examples::Images(images)) => {
                thumbnail::png(net.plan.input, images.pixels(index).ok()?)
            }
            _ => None,
        };
        evaluator.mistakes.settle_with_pictures(|error, index| parcel.locate(error, index), draw);
        Ok(())
    })
}
