//! Training as the Python estimators drive it.

use crate::io::input::Input;
use crate::learn::encoder::SourceFacts;
use crate::learn::engine::Engine;
use crate::learn::journal::RestorePoint;
use crate::learn::learner::Learner;
use crate::learn::report::{Event, Observer, Report};
use crate::learn::setup::{Setup, learning_order};
use crate::learn::tally::Tally;
use crate::model::any::{Model, ModelRef};
use crate::model::error::Result;
use crate::model::features::Template;
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::options::{Options, Stop};
use crate::model::records::block::Block;
use crate::model::view::{Scratch, View};

/// A [`Learner`] that takes blocks and files, reports on each call, and can undo calls.
pub struct Session {
    learner: Learner,
    /// The examples and the skipped records before the present call, and its blank rows.
    before: (u64, u64),
    blank: u64,
    /// Whether the options that do nothing have been reported.
    has_checked_options: bool,
    has_warned_of_cut_off: bool,
}

impl Session {
    /// With `is_open_ended`, it learns as `partial_fit` does. Without, it learns as a
    /// [`Trainer`](crate::Trainer) does, until [`Self::finish`].
    pub fn new(
        (kind, options, template): (Kind, Options, Option<Template>),
        model: Option<Model>,
        is_open_ended: bool,
    ) -> Result<Self> {
        let setup = Setup { template, ..Setup::new(kind, options) };
        let learner = if is_open_ended {
            Learner::open_ended(setup, model)
        } else {
            Learner::of(setup, model)
        };
        let learner = learner?;
        let examples = learner.engine.as_ref().map_or(0, |engine| engine.taken());
        Ok(Self {
            learner,
            before: (examples, 0),
            blank: 0,
            has_checked_options: false,
            has_warned_of_cut_off: false,
        })
    }

    /// The learner, for its snapshots and states.
    pub fn learner(&mut self) -> &mut Learner {
        &mut self.learner
    }

    /// The model as it is now, with memory to score in. There is none before the first example.
    pub fn view(&mut self) -> Result<Option<(View<'_>, &mut Scratch)>> {
        self.learner.view()
    }

    /// The labels so far, and whether it is a CRF whose tokens are words.
    pub fn describe(&self) -> Option<(&[String], bool)> {
        let view = View { model: self.learner.engine.as_ref()?.model(), live: None };
        Some((view.labels(), view.reads_words()))
    }

    /// The order in which to push so many examples, which may be a table of so many `columns`.
    pub fn order(&self, count: usize, columns: Option<usize>) -> Result<Vec<usize>> {
        Ok(match &self.learner.engine {
            Some(engine) => learning_order(engine.model().settings(), count, columns),
            None => learning_order(&self.learner.setup.settings(None)?, count, columns),
        })
    }

    /// Starts a call, which `stop` can end.
    pub fn begin_call(&mut self, stop: Stop) -> Result<()> {
        self.learner.sync(&mut drop)?;
        self.stop_on(stop);
        (self.before, self.blank) = ((0, self.learner.skipped.0), 0);
        if let Some(engine) = &mut self.learner.engine {
            (self.before.0, *engine.tally()) = (engine.taken(), Tally::default());
            engine.begin_source(SourceFacts::default())?;
        }
        Ok(())
    }

    /// Replaces the flag that ends its work.
    pub fn stop_on(&mut self, stop: Stop) {
        self.learner.engine.iter_mut().for_each(|engine| engine.stop_on(stop.clone()));
        self.learner.setup.options.stop_on(stop);
    }

    /// Takes a block of examples.
    pub fn push(&mut self, block: Block, observe: &mut dyn FnMut(Event)) -> Result<()> {
        self.learner.push(block, observe)
    }

    /// Learns from files.
    pub fn push_inputs(
        &mut self,
        inputs: Vec<Input>,
        observe: &mut dyn FnMut(Event),
    ) -> Result<()> {
        self.learner.push_inputs(inputs, observe).map(|blank| self.blank += blank)
    }

    /// Learns from a block of one example, outside any call.
    pub fn learn_one(&mut self, block: Block, observe: &mut dyn FnMut(Event)) -> Result<()> {
        self.learner.learn_one(block, observe)?;
        self.warn_of_cut_off(observe);
        Ok(())
    }

    /// Warns once if the classes so far leave a cut-off without its class.
    fn warn_of_cut_off(&mut self, observe: Observer) {
        if !self.has_warned_of_cut_off
            && let Some(ModelRef::Linear(model)) =
                self.learner.engine.as_ref().map(|own| own.model())
            && let Some(text) = model.positive_class_warning()
        {
            self.has_warned_of_cut_off = true;
            observe(Event::Warning(text));
        }
    }

    /// Waits for the examples of the call, and reports on them.
    pub fn end_call(&mut self, observe: &mut dyn FnMut(Event)) -> Result<Report> {
        self.require_examples(observe)?;
        self.warn_of_cut_off(observe);
        // The cut-off is chosen only when the model is asked for.
        Ok(Report { cut_off: None, ..self.report(false, observe)? })
    }

    /// Ends the training.
    pub fn finish(mut self, observe: &mut dyn FnMut(Event)) -> Result<(ModelFile, Report)> {
        let engine = self.require_examples(observe)?;
        engine.drain(observe)?;
        Ok((engine.finish(observe)?, self.report(true, observe)?))
    }

    fn require_examples(&mut self, observe: Observer) -> Result<&mut (dyn Engine + 'static)> {
        if self.learner.engine.is_none() {
            self.learner.start(observe).map_err(|error| error.in_file("X"))?;
        }
        self.learner.sync(observe)?;
        let engine = self.learner.require_engine()?;
        if engine.taken() == 0 { Err(engine.empty_data_error().in_file("X")) } else { Ok(engine) }
    }

    fn report(&mut self, is_complete: bool, observe: Observer) -> Result<Report> {
        let skipped = self.learner.skipped.0.saturating_sub(self.before.1);
        if let Some(engine) = self.learner.engine.as_ref().filter(|_| !self.has_checked_options) {
            let Setup { options, kind, .. } = &self.learner.setup;
            let unused = options.unused(*kind, engine.model().settings());
            unused.into_iter().map(Event::Warning).for_each(&mut *observe);
            self.has_checked_options = true;
        }
        let engine = self.learner.require_engine()?;
        engine.warnings(is_complete).into_iter().map(Event::Warning).for_each(observe);
        let examples = engine.taken().saturating_sub(self.before.0);
        Ok(Report { examples, skipped, blank: self.blank, ..engine.report() })
    }

    /// The present moment. Most calls cost nothing, and a few as much as a snapshot.
    pub fn restore_point(&mut self) -> Result<RestorePoint> {
        self.learner.restore_point()
    }

    /// Becomes exactly what a session of the same options was at that moment.
    pub fn restore(&mut self, point: &RestorePoint) -> Result<()> {
        self.stop_on(Stop::default());
        self.learner.restore(point)
    }
}
