//! Applies a model to files and pipes: to print its answers, or to evaluate it.

use std::io::Write;

use super::images::reader::{ImageReader, check_images};
use super::input::{Input, check_inputs};
use super::parcel::{Parcel, Reader};
use super::pipeline::in_order;
use super::print::PredictOptions;
use super::print::rows::{print_class, print_number};
use super::rows::reader::RowReader;
use super::tagging;
use crate::model::any::{Model, ModelRef};
use crate::model::error::{Error, Result};
use crate::model::evaluator::{Evaluator, Judgement};
use crate::model::kind::Kind;
use crate::model::metrics::Evaluation;
use crate::model::view::{Failure, Scorer, View};

/// A parcel, and the results for its examples up to the first bad one.
#[derive(Default)]
struct Job<P, T> {
    parcel: P,
    kept: T,
    failure: Option<Failure>,
}

/// A worker's callback for the scores of one example. It also gets a scratch list of floats.
pub(crate) type Keep<'a, T> =
    &'a (dyn Fn(&dyn Parcel, usize, &mut [f32], &mut Vec<f32>, &mut Vec<T>) + Sync);

/// The callback that receives all the results of a parcel, on the caller's thread.
type Consume<'a, T> = &'a mut dyn FnMut(&dyn Parcel, &[T]) -> Result<()>;

/// Scores every row or image of the inputs, and stops at the first bad one.
pub(crate) fn score_inputs<T: Send + 'static>(
    view: View,
    (inputs, labelled): (&[Input], bool),
    threads: usize,
    keep: Keep<T>,
    consume: Consume<T>,
) -> Result<()> {
    match view.model {
        ModelRef::Linear(linear) => {
            check_inputs(inputs)?;
            score_all(
                view,
                RowReader::for_model(linear, inputs, labelled, None),
                threads,
                keep,
                consume,
            )
        }
        ModelRef::Cnn(net) => {
            check_images(inputs)?;
            let reader = ImageReader::new(inputs, Some(net.plan.input), labelled, None)?;
            score_all(view, reader, threads, keep, consume)
        }
        ModelRef::Crf(_) => Err(Error::usage("a CRF reads sequences, and these are rows")),
    }
}

fn score_all<R: Reader, T: Send + 'static>(
    view: View,
    mut reader: R,
    threads: usize,
    keep: Keep<T>,
    consume: Consume<T>,
) -> Result<()> {
    let new_worker = || {
        let (mut scorer, mut spare) = (Scorer::default(), Vec::new());
        move |Job { parcel, kept, failure }: &mut Job<R::Parcel, Vec<T>>| {
            parcel.parse();
            kept.clear();
            let mut keep =
                |index, scores: &mut [f32]| keep(parcel, index, scores, &mut spare, kept);
            *failure = view.score(parcel.examples(), &mut scorer, &mut keep).err();
        }
    };
    in_order(
        threads,
        move |job: &mut Job<_, _>| reader.read(&mut job.parcel),
        new_worker,
        |job| {
            job.parcel.check_read()?;
            consume(&job.parcel, &job.kept)?;
            job.failure.take().map_or(Ok(()), |(index, error)| Err(job.parcel.locate(error, index)))
        },
    )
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
            return tagging::print_labels(crf, inputs, options, write);
        } else if options.nbest > 0 || options.given {
            return Err(Error::usage("--nbest and --given apply only to a CRF")
                .remedy("give --probabilities --json for the probability of every class"));
        } else if options.probabilities && view.model.origin().is_some() {
            return Err(Error::usage("a regressor has no probabilities")
                .remedy("leave --probabilities out"));
        }
        let keep: Keep<u8> = &|parcel, index, scores, probabilities, text| {
            let tag = if options.json { parcel.tag(index) } else { "".into() };
            if let Some(origin) = view.model.origin() {
                return print_number(origin, scores[0], &tag, options, text);
            }
            view.probabilities(scores, probabilities);
            print_class(view.labels(), probabilities, &tag, options, text);
        };
        score_inputs(view, (inputs, false), options.threads, keep, &mut |_, text| write(text))
    }

    /// Scores the model on labelled data. `threads` may be 0, for one on each core.
    pub fn evaluate(&self, inputs: &[Input], threads: usize) -> Result<Evaluation> {
        let (view, mut evaluator, mut skipped) = (self.view(), Evaluator::new(self), 0);
        if let ModelRef::Crf(crf) = view.model {
            return tagging::evaluate(crf, inputs, threads, &mut evaluator)
                .map(|()| evaluator.finish());
        }
        let keep: Keep<Judgement> = &|parcel, index, scores, spare, kept| {
            kept.push(view.judge(parcel.examples().label(index), scores, spare));
        };
        score_inputs(view, (inputs, true), threads, keep, &mut |parcel, judgements| {
            let examples = parcel.examples();
            skipped += parcel.blank();
            judgements.iter().enumerate().try_for_each(|(index, &judgement)| {
                evaluator
                    .add(examples.label(index), judgement)
                    .map_err(|error| parcel.locate(error, index))
            })
        })?;
        let evaluation = Evaluation { skipped, ..evaluator.finish() };
        if evaluation.examples == 0 && self.kind() == Kind::Cnn {
            let error = Error::data("there are no images to score").in_file(&inputs[0]);
            return Err(error.remedy("check the step that wrote this data"));
        }
        Ok(evaluation)
    }
}
