//! `Trainer`, the public entry point for training from files and pipes.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::checkpoint::Saver;
use super::checkpoint_header::CheckpointHeader;
use super::driver::{Checkpoint, Driver, Resumed};
use super::held_out::{HeldOut, HoldOutOptions};
use super::log::Log;
use super::predictions::{self, Predictions};
use super::schedule::{Interval, Schedule};
use super::source::check_paths;
use crate::io::input::Input;
use crate::io::output::{Earlier, LineOutput, Output, OutputKind, OutputLock};
use crate::learn::report::{Event, Report};
use crate::learn::saved_state::State;
use crate::learn::setup::Setup;
use crate::model::any::Model;
use crate::model::error::{Error, Result};
use crate::model::features::Template;
use crate::model::file::{self, ModelFile};
use crate::model::kind::Kind;
use crate::model::options::Options;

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
        let (setup, tests) = (Setup::new(kind, options), Vec::new());
        Self { setup, resumed: None, tests, checkpoints: None, predictions: None, log: None }
    }

    /// Gives a CRF a template in place of the built-in features.
    pub fn template(mut self, template: Template) -> Self {
        self.setup.template = Some(template);
        self
    }

    /// Resumes from a model, and keeps its settings wherever the options do not set them.
    pub fn resume(mut self, model: Model) -> Self {
        self.resumed = Some(Resumed { model, checkpoint: None });
        self
    }

    /// Resumes from a model file. From a checkpoint, training continues exactly, at the place in
    /// the inputs where it stopped.
    pub fn resume_from(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let (path, kind) = (path.as_ref(), self.setup.kind);
        let (model, state) = file::open(path, |bytes| {
            file::kind(bytes)?.expect(kind).and_then(|()| Model::from_bytes(bytes))
        })?;
        let checkpoint = state.map(|source| {
            let located = |error: Error| error.in_file(path.display());
            let mut state = State::open(source).map_err(located)?;
            let header = state.take_header().map_err(located)?;
            Ok(Checkpoint { path: path.to_owned(), header, state })
        });
        self.resumed = Some(Resumed { model, checkpoint: checkpoint.transpose()? });
        Ok(self)
    }

    /// Whether the options or the resumed model set `max-memory`.
    pub fn has_memory_bound(&self) -> bool {
        let old = self.resumed.as_ref().map(|resumed| resumed.model.settings());
        self.setup.settings(old).is_ok_and(|settings| settings.max_memory.is_some())
    }

    /// Names data that the model will be scored on, so that a mismatch is found before training.
    pub fn expect_test(mut self, input: Input) -> Self {
        self.tests.push(input);
        self
    }

    /// Saves the model with its whole training state, this often and at the end. A
    /// [`Stop`](crate::Stop) is then no error: the run saves and ends. A checkpoint that is at
    /// `path` already must be the one that the run resumes from.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>, every: Interval) -> Self {
        self.checkpoints = Some((path.into(), every));
        self
    }

    /// Writes the prediction for each example before it is learned, as `predict` would print it.
    pub fn predictions(mut self, out: impl Write + 'a) -> Self {
        self.predictions = Some(Destination::Writer(Box::new(out)));
        self
    }

    /// Writes predictions to a file, or to standard output for `-`. A resumed run starts where the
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

    /// Writes the log to a file, or to standard output for `-`. A resumed run appends to the file.
    pub fn log_to(mut self, path: impl AsRef<Path>) -> Self {
        self.log = Some(Destination::Output(Output::new(path, OutputKind::Log)));
        self
    }

    /// Sets some of the data aside for scoring. Call this after the other settings, and then train
    /// on [`HeldOut::training`]. Pipes and compressed files are copied to temporary files first.
    pub fn hold_out(&self, inputs: &[Input], options: HoldOutOptions) -> Result<HeldOut> {
        let resumed = self.resumed.as_ref().map(|resumed| &resumed.model);
        HeldOut::new(self.final_setup(), resumed, inputs, options)
    }

    /// The setup, with the defaults that follow from the rest of the trainer.
    fn final_setup(&self) -> Setup {
        let mut setup = self.setup.clone();
        setup.is_streamed =
            self.checkpoints.is_some() || self.predictions.is_some() || self.resumed.is_some();
        if self.predictions.is_some() {
            setup.options.set_default("shuffle", "off");
        }
        setup
    }

    /// Learns from the inputs, and reports progress to `observe`. A net's input is an array
    /// [with labels](Input::with_labels), or a folder with a subfolder of images for each class.
    pub fn train(
        self,
        inputs: &[Input],
        mut observe: impl FnMut(Event),
    ) -> Result<(ModelFile, Report)> {
        let mut setup = self.final_setup();
        let Self { resumed, tests, checkpoints, predictions, log, .. } = self;
        setup.mode.previews = predictions.is_some();
        let settings = setup.settings(resumed.as_ref().map(|resumed| resumed.model.settings()))?;
        if checkpoints.is_some() {
            settings.require_one_pass("--checkpoint-every")?;
        }
        if predictions.is_some() {
            settings.require_one_pass("--predictions")?;
            if settings.shuffle_seed().is_some() {
                return Err(Error::usage("--predictions come in the order of the data")
                    .remedy("leave --shuffle out"));
            }
        }
        let inputs = check_paths(setup.kind, inputs)?;
        check_paths(setup.kind, &[&inputs[..], &tests].concat())?;
        let is_watched = checkpoints.is_some() || predictions.is_some() || log.is_some();
        let is_one_pass = settings.is_one_pass();
        let inputs: Vec<_> =
            inputs.iter().map(|input| input.prompt(is_watched && is_one_pass)).collect();
        let is_live = inputs.iter().any(Input::is_live);

        let checkpoint = resumed.as_ref().and_then(|resumed| resumed.checkpoint.as_ref());
        let resumed_path = checkpoint.map(|checkpoint| checkpoint.path.clone());
        let saver = checkpoints.map(|(path, every)| {
            let output = Output::new(path, OutputKind::Model).resumed_from(resumed_path.as_deref());
            let stop = std::mem::take(&mut setup.options.stop);
            Ok(Saver {
                lock: OutputLock::new(output)?,
                schedule: Schedule::new(every),
                header: CheckpointHeader::default(),
                stop,
            })
        });
        let saver = saver.transpose()?;
        let predictions = predictions.map(|destination| {
            let mark = checkpoint.and_then(|checkpoint| checkpoint.header.predictions);
            let test = resumed.as_ref().map(|resumed| predictions::line_test(&resumed.model));
            let examples = resumed.as_ref().map_or(0, |resumed| resumed.model.examples());
            let earlier = test.as_ref().map(|test| Earlier { mark, examples, is_own_line: test });
            let out = destination.open(earlier, is_live)?;
            if out.cuts_finished_run() {
                let text = "the file of predictions goes on beyond this checkpoint, and that part is replaced";
                observe(Event::Warning(text.into()));
            }
            Ok(Predictions::new(out))
        });
        let predictions = predictions.transpose()?;
        let log = log.map(|destination| {
            let earlier = Earlier { mark: None, examples: 0, is_own_line: &|_| false };
            destination.open(resumed.as_ref().map(|_| earlier), is_live).map(Log::new)
        });
        let mut log = log.transpose()?;
        let driver = Driver {
            saver,
            predictions,
            observe: &mut |event| {
                log.iter_mut().for_each(|log| log.note(&event));
                observe(event);
            },
            setup,
            tests,
        };
        let trained = driver.train(resumed, inputs);
        if let Some(Err(error)) = log.map(|log| log.finish(trained.is_ok())) {
            observe(Event::Warning(format!("the log lacks some lines: {error}")));
        }
        trained.map(|(file, report)| (ModelFile { resumed: resumed_path, ..file }, report))
    }
}
