//! What a user of the library sets up and starts.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Setup;
use super::driver::{Checkpoint, Driver, Resumed};
use super::log::Log;
use super::predictions::{self, Predictions};
use super::schedule::{Interval, Schedule};
use super::stage::Stage;
use crate::error::{Error, Result};
use crate::features::Template;
use crate::output::{Earlier, LineOutput, Output, OutputKind, OutputLock};
use crate::store;
use crate::{Event, Input, Kind, Model, ModelFile, Options, Report};

/// Trains a model of any kind. The [crate's page](crate) has an example of each.
pub struct Trainer<'a> {
    setup: Setup,
    resumed: Option<Resumed>,
    tests: Vec<Input>,
    checkpoints: Option<(PathBuf, Interval)>,
    predictions: Option<Destination<'a>>,
    log: Option<Destination<'a>>,
}

/// Where the user wants lines to go.
enum Destination<'a> {
    Writer(Box<dyn Write + 'a>),
    Output(Output),
}

impl<'a> Destination<'a> {
    fn open(self, earlier: Option<Earlier>, is_live: bool) -> Result<LineOutput<'a>> {
        match self {
            Self::Writer(writer) => Ok(LineOutput::Stream(writer)),
            Self::Output(output) => LineOutput::open(output, earlier, is_live),
        }
    }
}

impl<'a> Trainer<'a> {
    /// A trainer of this kind of model.
    pub fn new(kind: Kind, options: Options) -> Self {
        let (setup, tests) = (Setup { kind, options, template: None }, Vec::new());
        Self { setup, resumed: None, tests, checkpoints: None, predictions: None, log: None }
    }

    /// Gives a CRF a template in place of the built-in features.
    pub fn template(mut self, template: Template) -> Self {
        self.setup.template = Some(template);
        self
    }

    /// Goes on from a model, with its settings wherever the options are silent.
    pub fn resume(mut self, model: Model) -> Self {
        self.resumed = Some(Resumed { model, checkpoint: None });
        self
    }

    /// The same from a file. From a checkpoint it goes on exactly, and at the place in its inputs
    /// where that stopped.
    pub fn resume_from(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let (path, kind) = (path.as_ref(), self.setup.kind);
        let (model, state) = store::open_with_state(path, |bytes| {
            store::kind(bytes)?.expect(kind).and_then(|()| Model::from_bytes(bytes))
        })?;
        let checkpoint = state.map(|mut state| {
            let stage = Stage::read(&mut state).map_err(|error| error.in_file(path.display()))?;
            Ok(Checkpoint { path: path.to_owned(), stage, state })
        });
        self.resumed = Some(Resumed { model, checkpoint: checkpoint.transpose()? });
        Ok(self)
    }

    /// Names data that the model will be scored on, so that a misfit is found before training.
    pub fn expect_test(mut self, input: Input) -> Self {
        self.tests.push(input);
        self
    }

    /// Saves the model with its whole training state, this often and at the end. A
    /// [`Stop`](crate::Stop) is then no error: the run saves and ends. A checkpoint that is at
    /// `path` already must be the one that the run goes on from.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>, every: Interval) -> Self {
        self.checkpoints = Some((path.into(), every));
        self
    }

    /// Writes what the model makes of each example before it learns from it, as `predict` would.
    pub fn predictions(mut self, out: impl Write + 'a) -> Self {
        self.predictions = Some(Destination::Writer(Box::new(out)));
        self
    }

    /// The same to a file, or to standard output for `-`. A resumed run goes on where the
    /// predictions of its checkpoint end, so the file has one answer for each example.
    pub fn predictions_to(mut self, path: impl AsRef<Path>) -> Self {
        self.predictions = Some(Destination::Output(Output::new(path, OutputKind::Predictions)));
        self
    }

    /// Writes the loss, the checkpoints and the warnings as lines of JSON.
    pub fn log(mut self, out: impl Write + 'a) -> Self {
        self.log = Some(Destination::Writer(Box::new(out)));
        self
    }

    /// The same to a file, or to standard output for `-`. A resumed run adds to the file.
    pub fn log_to(mut self, path: impl AsRef<Path>) -> Self {
        self.log = Some(Destination::Output(Output::new(path, OutputKind::Log)));
        self
    }

    /// Learns from the inputs, and tells `observe` how it goes. A net's input is an array
    /// [with labels](Input::with_labels), or a folder with a subfolder of images for each class.
    pub fn train(
        self,
        inputs: &[Input],
        mut observe: impl FnMut(Event),
    ) -> Result<(ModelFile, Report)> {
        let Self { mut setup, resumed, tests, checkpoints, predictions, log } = self;
        if setup.template.is_some() && setup.kind != Kind::Crf {
            return Err(Error::usage("only a CRF has a template").remedy("leave it out"));
        }
        let watch = &mut setup.options.watch;
        (watch.saves, watch.predicts) = (checkpoints.is_some(), predictions.is_some());
        let is_watched = watch.saves || watch.predicts || log.is_some();
        let old = resumed.as_ref().map(|resumed| resumed.model.settings());
        let is_one_pass = setup.options.resolve(setup.kind, old)?.is_one_pass();
        setup.check_inputs(inputs)?;
        setup.check_inputs(inputs.iter().chain(&tests))?;
        let inputs: Vec<_> =
            inputs.iter().map(|input| input.prompt(is_watched && is_one_pass)).collect();
        let is_live = inputs.iter().any(Input::is_live);

        let checkpoint = resumed.as_ref().and_then(|resumed| resumed.checkpoint.as_ref());
        let resumed_path = checkpoint.map(|checkpoint| checkpoint.path.clone());
        let saver = checkpoints.map(|(path, every)| {
            let output = Output::new(path, OutputKind::Model).resumed_from(resumed_path.as_deref());
            Ok((OutputLock::new(output)?, Schedule::new(every)))
        });
        let saver = saver.transpose()?;
        let predictions = predictions.map(|destination| {
            let mark = checkpoint.and_then(|checkpoint| checkpoint.stage.predictions);
            let test = resumed.as_ref().map(|resumed| predictions::line_test(&resumed.model));
            let earlier = test.as_ref().map(|test| Earlier { mark, is_own_line: test });
            destination.open(earlier, is_live).map(Predictions::new)
        });
        let predictions = predictions.transpose()?;
        let log = log.map(|destination| {
            let earlier = Earlier { mark: None, is_own_line: &|_| false };
            destination.open(resumed.as_ref().map(|_| earlier), is_live).map(Log::new)
        });
        let mut log = log.transpose()?;
        let driver = Driver {
            saver,
            predictions,
            inputs: inputs.clone(),
            observe: &mut |event| {
                log.iter_mut().for_each(|log| log.note(&event));
                observe(event);
            },
            setup,
            tests,
            fault: None,
        };
        let trained = driver.train(resumed, inputs);
        if let Some(Err(error)) = log.map(|log| log.finish(trained.is_ok())) {
            observe(Event::Warning(format!("the log lacks some lines: {error}")));
        }
        trained.map(|(file, report)| (ModelFile { resumed: resumed_path, ..file }, report))
    }
}
