//! Scores with no second file: on the end of the data, or by cross-validation.
//!
//! Each part of the data is an ordinary input that lacks the other records. So nothing that
//! training fits, from the roles of the columns to the weights, can see what is held out.

use super::assignment::{Owner, Run, deal, hold_out_last, training_records};
use super::driver::Driver;
use super::source::{check_paths, sample_of_text};
use crate::io::corpus::documents::files_as_lines;
use crate::io::division::{Division, TextFormat, copies};
use crate::io::evaluate_options::EvaluateOptions;
use crate::io::head::{Head, SharedHead};
use crate::io::input::Input;
use crate::learn::report::Event;
use crate::learn::setup::{Sample, Setup};
use crate::model::any::{Model, ModelRef};
use crate::model::error::{Error, ErrorKind, Result, counted, quoted};
use crate::model::evaluator::Evaluator;
use crate::model::kind::Kind;
use crate::model::metrics::{CrossValidation, Evaluation};

/// More folds than this would each take a whole training run for next to no gain.
const MAX_FOLDS: usize = 1000;

/// What [`Trainer::hold_out`](crate::Trainer::hold_out) sets aside. With both, the folds divide
/// the data that comes before the end.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct HoldOutOptions {
    /// The share of the data, above 0 and below 1, that is held out at its end.
    pub test_last: Option<f64>,
    /// The number of folds for cross-validation, from 2 to 1,000.
    pub folds: Option<usize>,
    /// How many of its worst mistakes each evaluation lists.
    pub errors: usize,
}

impl HoldOutOptions {
    fn check(self, is_resumed: bool) -> Result<()> {
        if self.test_last.is_some_and(|share| !(share > 0.0 && share < 1.0)) {
            Err(Error::usage("--test-last must be above 0 and below 1")
                .remedy("give a share, such as 0.2 for the last fifth"))
        } else if self.folds.is_some_and(|folds| !(2..=MAX_FOLDS).contains(&folds)) {
            Err(Error::usage(format!("--folds must be from 2 to {MAX_FOLDS}"))
                .remedy("5 and 10 are usual"))
        } else if self.folds.is_some() && is_resumed {
            Err(Error::usage(
                "--folds cannot go with --resume, whose model may have learned from any fold",
            )
            .remedy("score the resumed model on new data, with --test or --test-last"))
        } else {
            Ok(())
        }
    }
}

/// Training data, some of which is set aside for scoring.
pub struct HeldOut {
    setup: Setup,
    options: HoldOutOptions,
    evaluate_options: EvaluateOptions,
    is_resumed: bool,
    /// The inputs as they were given, with each pipe replaced by a recording of it.
    whole: Vec<Input>,
    divisions: Vec<Division>,
    runs: Vec<Vec<Run>>,
}

/// What a record is in the inputs. Only its extent is taken from this, and no role of a column.
fn text_format(setup: &Setup, resumed: Option<&Model>, inputs: &[Input]) -> Result<TextFormat> {
    let normalize = setup.settings(resumed.map(Model::settings))?.normalize;
    Ok(match (setup.kind, resumed.map(Model::borrowed)) {
        (Kind::Cnn, _) => TextFormat::Images,
        (_, Some(ModelRef::Linear(linear))) => {
            TextFormat::Rows(linear.schema.clone().into(), normalize)
        }
        (_, Some(ModelRef::Crf(crf))) => TextFormat::Sentences(Box::new(crf.layout.clone())),
        _ => {
            let head = SharedHead::new(Head::new(setup.kind));
            let inputs = head.fill(inputs.iter().map(Input::without_warnings).collect(), &|| {})?;
            match sample_of_text(setup, &head.get(), &inputs, &mut drop)? {
                Sample::Rows(sample) => TextFormat::Rows(sample.schema.into(), normalize),
                Sample::Sentences(sample) => TextFormat::Sentences(Box::new(sample.layout)),
                Sample::Images(_) => TextFormat::Images,
            }
        }
    })
}

impl HeldOut {
    pub(super) fn new(
        setup: Setup,
        resumed: Option<&Model>,
        inputs: &[Input],
        options: HoldOutOptions,
    ) -> Result<Self> {
        options.check(resumed.is_some())?;
        let settings = setup.settings(resumed.map(Model::settings))?;
        let inputs = check_paths(setup.kind, inputs)?;
        let inputs = inputs.iter().map(copies::repeatable).collect::<Result<Vec<_>>>()?;
        let plain = inputs.iter().map(copies::plain).collect::<Result<Vec<_>>>()?;
        let plain = if setup.kind == Kind::Crf { files_as_lines(&plain)? } else { plain };
        let format = text_format(&setup, resumed, &plain)?;
        let divisions = plain.iter().map(|input| Division::new(input, &format));
        let mut divisions = divisions.collect::<Result<Vec<_>>>()?;

        let mut runs = hold_out_last(&divisions, options.test_last.unwrap_or(0.0));
        let all: u64 = divisions.iter().map(Division::records).sum();
        let kept = training_records(&runs);
        let too_few = |count: u64, purpose: String, remedy: &str| {
            let cause = format!("{} are too few {purpose}", counted(count as usize, "example"));
            Error::data(cause.replace("example are", "example is"))
                .in_file(&inputs[0])
                .remedy(remedy)
        };
        if let Some(share) = options.test_last.filter(|_| kept == all) {
            let remedy = "give more data, or a larger share";
            return Err(too_few(all, format!("to hold out a share of {share}"), remedy));
        } else if let Some(folds) = options.folds.filter(|&folds| kept < folds as u64) {
            return Err(too_few(
                kept,
                format!("for {folds} folds"),
                "give more data, or fewer folds",
            ));
        }
        options.folds.into_iter().for_each(|folds| deal(&mut runs, folds));
        for (division, runs) in divisions.iter_mut().zip(&runs) {
            division.cut_at(&Vec::from_iter(runs.iter().map(|run| run.records.start)))?;
        }
        let evaluate_options = EvaluateOptions {
            threads: settings.threads,
            skip_bad_lines: settings.skip_bad_lines,
            errors: options.errors,
        };
        let whole = inputs.iter().map(Input::replayed).collect();
        Ok(Self {
            setup,
            options,
            evaluate_options,
            is_resumed: resumed.is_some(),
            whole,
            divisions,
            runs,
        })
    }

    /// The inputs with only the records of some owners. An input that has none is left out.
    fn part(&self, is_in: impl Fn(Owner) -> bool) -> Vec<Input> {
        let part = |(division, runs): (&Division, &Vec<Run>)| {
            let chosen = runs.iter().filter(|run| is_in(run.owner));
            let records: Vec<_> = chosen.map(|run| run.records.clone()).collect();
            (!records.is_empty()).then(|| division.part(&records))
        };
        self.divisions.iter().zip(&self.runs).filter_map(part).collect()
    }

    /// The data to give to [`Trainer::train`](crate::Trainer::train): all but the held-out end.
    /// Pipes have been read by now, so this takes their place.
    pub fn training(&self) -> Vec<Input> {
        match self.options.test_last {
            Some(_) => self.part(|owner| owner != Owner::Test),
            None => self.whole.clone(),
        }
    }

    /// Scores a model on the held-out end, if there is one. `observe` gets the warnings.
    pub fn test(
        &self,
        model: &Model,
        mut observe: impl FnMut(Event),
    ) -> Result<Option<Evaluation>> {
        let inputs = self.part(|owner| owner == Owner::Test);
        if inputs.is_empty() {
            return Ok(None);
        }
        let evaluation = model.evaluate_with(&inputs, self.evaluate_options);
        let mut warnings = Input::take_all_warnings(&self.whole);
        warnings.extend(Input::take_all_warnings(&inputs));
        let classes = evaluation.iter().flat_map(|own| own.confusion.keys());
        if let [only] = &classes.collect::<Vec<_>>()[..]
            && model.labels().len() > 1
        {
            warnings.push(format!(
                "every held-out label is {}, so the scores say little: if the data is sorted by \
                 its labels, give --folds in place of --test-last",
                quoted(only)
            ));
        }
        if self.is_resumed {
            let text =
                "the held-out scores are too high if the resumed model had learned from that data";
            warnings.push(text.into());
        }
        warnings.into_iter().for_each(|text| observe(Event::Warning(text)));
        evaluation.map(Some)
    }

    /// Trains a model without each fold, and scores it on that fold, if there are any folds.
    ///
    /// `model` has learned from [`Self::training`]. It only names the question, so that all folds
    /// answer the same one: classes or amounts, and which class is positive. It is dropped before
    /// any training starts.
    pub fn cross_validate(
        &self,
        model: Model,
        mut observe: impl FnMut(Event),
    ) -> Result<Option<CrossValidation>> {
        let Some(folds) = self.options.folds else { return Ok(None) };
        let (mut setup, positive) =
            (self.setup.clone(), model.borrowed().positive_of_two().map(str::to_owned));
        if setup.kind == Kind::Linear {
            let is_regression = model.borrowed().origin().is_some();
            let task = if is_regression { "regression" } else { "classification" };
            setup.options.prefer("task", task);
        }
        if let Some(label) = &positive
            && setup.options.gives("threshold")
        {
            setup.options.prefer("positive-class", label);
        }
        if model.label_threshold().is_some() {
            setup.options.prefer("multi-label", "on");
        }
        drop(model);
        let (mut each, mut unseen) = (Vec::new(), Vec::new());
        for fold in 0..folds {
            let located = |error: Error| match error.kind() {
                ErrorKind::Interrupted => error,
                _ => error.noting(format_args!("this is in fold {} of {folds}", fold + 1)),
            };
            let model = self.train_without(fold, &setup, &mut observe).map_err(located)?;
            let evaluator = Evaluator::new(&model).with_positive(positive.as_deref());
            let inputs = self.part(|owner| owner == Owner::Fold(fold));
            let scores = model.evaluate_by(evaluator, &inputs, self.evaluate_options);
            let scores = scores.map_err(located)?;
            let labels = scores.confusion.keys();
            unseen.extend(labels.filter(|label| !model.labels().contains(label)).cloned());
            each.push(scores);
        }
        if let Some(first) = unseen.first() {
            observe(Event::Warning(format!(
                "the training data of some folds lacks {}, such as {}, so those examples count as \
                 mistakes and raise any log loss",
                counted(unseen.len(), "rare label"),
                quoted(first)
            )));
        }
        Ok(Some(CrossValidation::new(each, self.evaluate_options.errors)))
    }

    fn train_without(
        &self,
        fold: usize,
        setup: &Setup,
        observe: &mut impl FnMut(Event),
    ) -> Result<Model> {
        let inputs = self.part(|owner| ![Owner::Test, Owner::Fold(fold)].contains(&owner));
        // The run on all the data has given the warnings already.
        let observe = &mut |event| {
            if !matches!(event, Event::Warning(_)) {
                observe(event);
            }
        };
        let (setup, tests) = (setup.clone(), Vec::new());
        let driver = Driver { setup, tests, saver: None, predictions: None, observe };
        Model::from_bytes(driver.train(None, inputs)?.0.bytes())
    }
}
