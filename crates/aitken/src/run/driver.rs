//! Takes a run from its start, or from a checkpoint, to its model.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use super::checkpoint::{Finished, Saver};
use super::checkpoint_header::{CheckpointHeader, Position, Restart};
use super::feed::{Feed, finish};
use super::first_data::{FirstData, Waited, head_state};
use super::predictions::Predictions;
use super::source::{Source, check_paths, check_test};
use crate::io::head::{Head, SharedHead};
use crate::io::input::Input;
use crate::learn::engine::Engine;
use crate::learn::learner::Learner;
use crate::learn::report::{Event, Observer, Report};
use crate::learn::saved_state::State;
use crate::learn::setup::Setup;
use crate::learn::tally::Tally;
use crate::model::any::Model;
use crate::model::error::{Error, Result};
use crate::model::features::Template;
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::options::CorpusFormat;

pub(crate) struct Resumed {
    pub model: Model,
    pub checkpoint: Option<Checkpoint>,
}

/// What a checkpoint holds besides its model.
pub(crate) struct Checkpoint {
    pub path: PathBuf,
    pub header: CheckpointHeader,
    pub state: State,
}

pub(crate) struct Driver<'a, 'b> {
    pub setup: Setup,
    pub tests: Vec<Input>,
    pub saver: Option<Saver>,
    pub predictions: Option<Predictions<'b>>,
    pub observe: Observer<'a>,
}

enum Origin {
    /// A new model, with the data that an earlier run has left for it.
    Head(Head),
    Engine(Box<dyn Engine>),
}

/// An engine with the data that it has yet to read.
struct Started {
    engine: Box<dyn Engine>,
    source: Option<Source>,
    /// The head, if all the data so far is too little to infer its format from.
    short_head: Option<Head>,
    /// The error that ended the wait for a live pipe's head, if any.
    fault: Option<Error>,
}

impl Driver<'_, '_> {
    pub fn train(
        mut self,
        resumed: Option<Resumed>,
        inputs: Vec<Input>,
    ) -> Result<(ModelFile, Report)> {
        let before = resumed.as_ref().map_or(0, |resumed| resumed.model.examples());
        let (origin, old) = self.origin(resumed)?;
        let is_tracked = self.saver.is_some() || old.is_some();
        let is_share = inputs.iter().any(Input::is_share);
        let (may_gain_nothing, old) = (old.is_some() || is_share, old.unwrap_or_default());
        let (inputs, files) =
            if is_tracked { old.recognise(inputs)? } else { (inputs, Vec::new()) };
        let from = old.start_in(&inputs, &files, self.observe)?;
        let (name, inputs) =
            (inputs[0].to_string(), if from.is_some() { inputs } else { Vec::new() });
        let is_live = inputs.iter().any(Input::is_live);
        if let Some(predictions) = &mut self.predictions {
            predictions.printed = before;
        }
        if let Some(saver) = &mut self.saver {
            saver.schedule.restart(before);
            saver.header = old.followed_by(files);
        }

        let Started { mut engine, source, short_head, fault } = match origin {
            Origin::Head(head) => self.start(head, inputs)?,
            Origin::Engine(mut engine) => {
                let source =
                    from.map(|_| Source::open(&mut *engine, &inputs, self.observe)).transpose()?;
                Started { engine, source, short_head: None, fault: None }
            }
        };
        let unused = self.setup.options.unused(self.setup.kind, engine.model().settings());
        unused.into_iter().map(Event::Warning).for_each(&mut *self.observe);
        for test in self.tests.iter().filter(|test| test.is_repeatable()) {
            check_test(engine.model(), test)?;
        }

        let is_prompt = is_live && self.predictions.is_some();
        let mut feed = Feed::new(&mut *engine, self.observe, self.predictions.as_mut());
        (feed.saver, feed.is_live, feed.is_prompt) = (self.saver.as_mut(), is_live, is_prompt);
        let mut flow = ControlFlow::Continue(());
        if let Some(source) = source {
            flow = feed.read(source, from.unwrap_or_default())?;
        }
        if flow.is_continue() {
            flow = feed.drain()?;
        }
        let (position, blank) = (flow.is_break().then_some(feed.position), feed.blank);
        let skipped = feed.skipped.0 + blank;
        let stopped = self.saver.as_ref().is_some_and(Saver::is_stopping);
        if engine.taken() <= before && (before == 0 || !(may_gain_nothing || stopped)) {
            return Err(if stopped {
                Error::interrupted()
            } else {
                engine.empty_data_error().in_file(name)
            });
        }

        let model = self.conclude(&mut *engine, position, short_head, is_live)?;
        fault.map_or(Ok(()), Err)?;
        self.predictions.as_mut().map(Predictions::finish).transpose()?;
        if is_live && self.predictions.as_ref().is_some_and(|own| own.is_closed) {
            (self.observe)(Event::Warning(format!(
                "the reader of the predictions has closed its pipe, so training ends after {} \
                 examples, and any further data is left unread",
                model.examples
            )));
        }
        engine
            .warnings(!stopped && !is_share)
            .into_iter()
            .map(Event::Warning)
            .for_each(self.observe);
        let examples = model.examples.saturating_sub(before);
        Ok((model.file, Report { examples, skipped, blank, stopped, ..engine.report() }))
    }

    /// Ends the training, and saves the last checkpoint. A run that was cut short has a `position`.
    fn conclude(
        &mut self,
        engine: &mut dyn Engine,
        position: Option<Position>,
        short_head: Option<Head>,
        is_live: bool,
    ) -> Result<Finished> {
        let state = self.saver.as_mut().map(|saver| {
            saver.header.position = position;
            match short_head.filter(|_| position.is_none()) {
                Some(head) => head_state(&self.setup, head, saver),
                None => engine.save_state(saver.lock.folder()),
            }
        });
        let state = state.transpose()?;
        // The examples that are held back stay in the state. Only the model of a run that was cut
        // short in its files goes without them.
        let model =
            finish(engine, position.is_none() || is_live, self.predictions.as_mut(), self.observe)?;
        if let Some((saver, mut state)) = self.saver.as_mut().zip(state) {
            saver.save(&model, &mut state, self.predictions.as_mut(), self.observe)?;
        }
        Ok(model)
    }

    /// Where the run starts from, and the header of any checkpoint.
    fn origin(&mut self, resumed: Option<Resumed>) -> Result<(Origin, Option<CheckpointHeader>)> {
        let mut head = Head::new(self.setup.kind);
        let Some(Resumed { model, checkpoint }) = resumed else {
            return Ok((Origin::Head(head), None));
        };
        let (old, resources) = (model.settings().clone(), model.resources());
        let mut engine = self.setup.resume(model)?;
        let Some(Checkpoint { path, mut header, mut state }) = checkpoint else {
            return Ok((Origin::Engine(engine), None));
        };
        let located = |error: Error| error.in_file(path.display());
        if let Some(flag) = engine.model().settings().differs_from(&old, self.setup.kind) {
            let cause = format!("--{flag} differs from that of the checkpoint");
            if header.position.is_some() && !header.files.is_empty() {
                let error =
                    Error::usage(format!("{cause}, which stopped in the middle of its files"));
                return Err(located(error).remedy("finish those with the same options first"));
            }
            (self.observe)(Event::Warning(format!(
                "{cause}, so training goes on from its model alone"
            )));
            return Ok((Origin::Engine(engine), Some(header.followed_by(Vec::new()))));
        }
        let Some(Restart { options, template }) = header.restart.take() else {
            engine.load_state(&mut state).map_err(located)?;
            return Ok((Origin::Engine(engine), Some(header)));
        };
        state.read(|stream| head.save_or_load(stream)).map_err(located)?;
        // Of two values for one option, the later counts.
        options.iter().rev().for_each(|(name, value)| self.setup.options.set_default(name, value));
        let template = template.map(|text| Template::parse("the model's template", &text));
        self.setup.template = template.transpose()?;
        self.setup.options.resources = resources;
        Ok((Origin::Head(head), Some(header)))
    }

    /// Makes the engine of a new model, which first learns from any data of an earlier run.
    fn start(&mut self, mut old: Head, inputs: Vec<Input>) -> Result<Started> {
        old.is_segmented = self.setup.settings(None)?.format == Some(CorpusFormat::Segmented);
        let is_live = inputs.iter().any(Input::is_live);
        let (earlier, shared) = (old.inputs(), Arc::new(SharedHead::new(old)));
        let waited = match self.setup.kind {
            // A net needs no head, only a first image that is there when it asks.
            Kind::Cnn if !is_live || inputs[0].folder().is_some() => Waited::Filled(inputs),
            _ if is_live => {
                let (saver, predictions) = (self.saver.as_mut(), self.predictions.as_mut());
                FirstData {
                    setup: &self.setup,
                    head: shared.clone(),
                    saver,
                    predictions,
                    observe: self.observe,
                }
                .wait(inputs)?
            }
            _ => Waited::Filled(shared.fill(inputs, &|| {})?),
        };
        let mut head = shared.get().clone();
        let is_short = !matches!(waited, Waited::Filled(_)) || !head.is_full();
        let fault = if let Waited::Failed(fault) = &waited { Some(fault.clone()) } else { None };
        let inputs = match waited {
            Waited::Filled(inputs) => inputs,
            Waited::Stopped | Waited::Failed(_) => {
                head = head.so_far();
                head.inputs().split_off(earlier.len())
            }
        };
        let first = if earlier.is_empty() { &inputs } else { &earlier };
        if first.is_empty() {
            return Err(fault.unwrap_or_else(Error::interrupted));
        }
        let (mut engine, source) = Source::start(&self.setup, &head, first, self.observe)?;
        let mut source = Some(source);
        if let Some(source_of_earlier) = source.take_if(|_| !earlier.is_empty()) {
            let _ = Feed::new(&mut *engine, &mut drop, self.predictions.as_mut())
                .read(source_of_earlier, Position::default())?;
            *engine.tally() = Tally::default();
            source = (!inputs.is_empty())
                .then(|| Source::open(&mut *engine, &inputs, self.observe))
                .transpose()?;
        }
        // A shuffled run need not give the same model wherever it is interrupted.
        let holds_head = is_short
            && self.setup.kind != Kind::Cnn
            && engine.model().settings().shuffle_seed().is_none();
        Ok(Started { engine, source, short_head: holds_head.then(|| head.so_far()), fault })
    }
}

impl Learner {
    /// Learns from files, whose examples a restore point cannot replay. A new model infers the
    /// data's format from them.
    pub(crate) fn push_inputs(&mut self, inputs: Vec<Input>, observe: Observer) -> Result<u64> {
        let inputs = check_paths(self.setup.kind, &inputs)?;
        self.sync(observe)?;
        self.forget_snapshot();
        (self.journal, self.first_blocks) = (None, None);
        let (engine, source) = match &mut self.engine {
            Some(engine) => {
                let source = Source::open(&mut **engine, &inputs, observe)?;
                (engine, source)
            }
            None => {
                let head = SharedHead::new(Head::new(self.setup.kind));
                let inputs =
                    if self.setup.kind == Kind::Cnn { inputs } else { head.fill(inputs, &|| {})? };
                let (engine, source) = Source::start(&self.setup, &head.get(), &inputs, observe)?;
                (self.engine.insert(engine), source)
            }
        };
        let mut feed = Feed::new(&mut **engine, observe, None);
        let _ = feed.read(source, Position::default())?;
        self.skipped.0 += feed.skipped.0 + feed.blank;
        Ok(feed.blank)
    }
}
