//! A run of training, of any kind of model, from its inputs to its file.
//!
//! A run goes in *legs*. Within one, a feed and a learner work on their own threads. Between two,
//! all that was given out has been learned, so the state can be saved, rows can be dropped and
//! predictions printed. Where the legs end never changes the model.

mod driver;
mod journal;
mod legs;
mod log;
mod predictions;
mod reading;
mod schedule;
mod session;
mod stage;
#[cfg(test)]
mod tests;
mod trainer;

pub use journal::RestorePoint;
pub use reading::read_alone;
pub use schedule::Interval;
pub use session::Session;
pub use trainer::Trainer;

use crate::error::{Error, Result};
use crate::features::Template;
use crate::model::AnyModel;
use crate::options::Settings;
use crate::tape::Tape;
use crate::train::{Course, Event, Flow, Position, Totals};
use crate::{Input, Kind, Model, ModelFile, Options, cnn, crf, linear};

pub(crate) type Observer<'a> = &'a mut dyn FnMut(Event);

/// What every kind of run has.
pub(crate) struct Parts<'a> {
    pub settings: &'a mut Settings,
    pub totals: &'a Totals,
    pub course: &'a mut Course,
    pub flow: &'a mut Flow,
    /// The examples that have been read and not yet learned from.
    pub held: usize,
}

/// A model in training.
pub(crate) trait Run: Send {
    fn parts(&mut self) -> Parts<'_>;

    /// Takes new inputs. Any examples that it holds stay.
    fn open(&mut self, inputs: &[Input], from: Position) -> Result<()>;

    /// Fails on the faults in labelled data that are quickly found.
    fn check(&self, input: &Input) -> Result<()>;

    /// Learns until the gate closes or the feed has no example.
    fn learn(&mut self, observe: Observer) -> Result<()>;

    /// Makes room within `--max-memory`. Returns whether features were dropped.
    fn trim(&mut self) -> Result<bool>;

    /// Hands over the text of each prediction of the last leg.
    fn take_predictions(&mut self, each: &mut dyn FnMut(&[u8]));

    /// All that changes in training, but for the labels, which the model's file has.
    fn keep(&mut self, tape: &mut Tape);

    /// Once the course has closed.
    fn file(&mut self) -> Result<ModelFile>;

    /// How the data is read, in words.
    fn input(&self) -> String;

    /// Signs that the data was not what the user meant it to be. Some need the `whole` of it.
    fn doubts(&self, whole: bool) -> Vec<String>;

    /// The error for data with no good example.
    fn starved(&self) -> Error;

    /// Whether it is a CRF whose tokens are words.
    fn reads_words(&self) -> bool {
        false
    }
}

/// What a run is made from, besides data.
#[derive(Clone)]
pub(crate) struct Setup {
    pub kind: Kind,
    pub options: Options,
    pub template: Option<Template>,
}

impl Setup {
    /// The settings of a new model.
    fn settings(&self) -> Result<Settings> {
        self.options.resolve(self.kind, None)
    }

    /// A new model, with the inputs open. It tells how to read them from the sample, if there is one.
    fn start(
        &self,
        sample: Option<Input>,
        inputs: &[Input],
        observe: Observer,
    ) -> Result<Box<dyn Run>> {
        let settings = self.settings()?;
        Ok(match self.kind {
            Kind::Crf => Box::new(crf::Training::start(self, settings, sample, inputs)?),
            Kind::Linear => Box::new(linear::Training::start(settings, sample, inputs, observe)?),
            Kind::Cnn => Box::new(cnn::Training::start(self, settings, inputs, observe)?),
        })
    }

    /// Goes on from a model, with its settings wherever the options are silent.
    fn resume(&self, model: Model) -> Result<Box<dyn Run>> {
        model.kind().expect(self.kind)?;
        let old = Settings { restart_after: 0, ..model.settings().clone() };
        let settings = self.options.resolve(self.kind, Some(&old))?;
        Ok(match model.0 {
            AnyModel::Crf(crf) => Box::new(crf::Training::resume(*crf, settings, &self.template)?),
            AnyModel::Linear(linear) => Box::new(linear::Training::resume(*linear, settings)?),
            AnyModel::Cnn(net) => Box::new(cnn::Training::resume(*net, settings)?),
        })
    }

    fn check_inputs<'a>(&self, inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
        match self.kind {
            Kind::Cnn => crate::data::images::check_images(inputs),
            _ => crate::data::check_inputs(inputs),
        }
    }
}
