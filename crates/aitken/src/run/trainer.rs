//! What a user of the library sets up and starts.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Setup;
use super::driver::{Driver, Resumed};
use super::legs::Predictions;
use super::log::Log;
use super::schedule::{Interval, Schedule};
use crate::error::{Error, Result};
use crate::features::Template;
use crate::store::{self, Claim};
use crate::{Event, Input, Kind, Model, ModelFile, Options, Report};

/// Trains a model of any kind. The [crate's page](crate) has an example of each.
pub struct Trainer<'a> {
    setup: Setup,
    resumed: Option<Resumed>,
    tests: Vec<Input>,
    checkpoints: Option<(PathBuf, Interval)>,
    predictions: Option<Box<dyn Write + 'a>>,
    log: Option<Box<dyn Write + 'a>>,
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
        self.resumed = Some(Resumed { model, state: None });
        self
    }

    /// The same from a file. From a checkpoint it goes on exactly, and at the place in its inputs
    /// where that stopped.
    pub fn resume_from(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let (path, kind) = (path.as_ref(), self.setup.kind);
        let (model, state) = store::open_with_state(path, |bytes| {
            store::kind(bytes)?.expect(kind).and_then(|()| Model::from_bytes(bytes))
        })?;
        let state = state.map(|state| (state, path.display().to_string()));
        self.resumed = Some(Resumed { model, state });
        Ok(self)
    }

    /// Names data that the model will be scored on, so that a misfit is found before training.
    pub fn expect_test(mut self, input: Input) -> Self {
        self.tests.push(input);
        self
    }

    /// Saves the model with its whole training state, this often and at the end. A
    /// [`Stop`](crate::Stop) is then no error: the run saves and ends.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>, every: Interval) -> Self {
        self.checkpoints = Some((path.into(), every));
        self
    }

    /// Writes what the model makes of each example before it learns from it, as `predict` would.
    pub fn predictions(mut self, out: impl Write + 'a) -> Self {
        self.predictions = Some(Box::new(out));
        self
    }

    /// Writes the loss, the checkpoints and the warnings as lines of JSON.
    pub fn log(mut self, out: impl Write + 'a) -> Self {
        self.log = Some(Box::new(out));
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
        let inputs = inputs.iter().map(|input| input.prompt(is_watched && is_one_pass)).collect();

        let claim = |(path, every): (PathBuf, _)| Ok((Claim::new(&path)?, Schedule::new(every)));
        let mut log = log.map(Log::new);
        let driver = Driver {
            saver: checkpoints.map(claim).transpose()?,
            predictions: predictions.map(|out| Predictions { out, printed: 0 }),
            observe: &mut |event| {
                log.iter_mut().for_each(|log| log.note(&event));
                observe(event);
            },
            setup,
            tests,
            fault: None,
        };
        let trained = driver.train(resumed, inputs);
        if let Some(Err(error)) = log.map(Log::finish) {
            observe(Event::Warning(format!("the log lacks some lines: {error}")));
        }
        trained
    }
}
