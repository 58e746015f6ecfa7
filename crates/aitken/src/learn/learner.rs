//! The learner of examples in memory. They are pushed to it, and it can answer at any moment.

use std::collections::HashSet;
use std::io::Cursor;

use super::batch::{Batch, Skipped};
use super::engine::Engine;
use super::journal::{RestorePoint, SharedJournal};
use super::report::{Event, Observer};
use super::saved_state::State;
use super::setup::{Sample, Setup};
use crate::model::any::Model;
use crate::model::converter::Converter;
use crate::model::error::{Error, Result};
use crate::model::features::Template;
use crate::model::file::ModelFile;
use crate::model::kind::Kind;
use crate::model::options::Options;
use crate::model::predictor::{Answer, Record};
use crate::model::records::block::{Block, Cells};
use crate::model::records::label_sets::set_of;
use crate::model::view::{Scratch, View};
use crate::model::warning_groups::grouped;

/// The right answer for a [`Record`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Target<'a> {
    /// The class of a row or an image.
    Class(&'a str),
    /// The labels of a row that may have any number of them.
    Set(&'a [&'a str]),
    /// The value of a row, for regression.
    Number(f64),
    /// The label of each token of a sentence.
    Labels(&'a [&'a str]),
}

/// Learns from each example once, in the order given. The [crate's page](crate) has an example.
///
/// How to read the data is inferred from the first 256 examples. Until there are that many, the
/// learner keeps them and starts over for each new one, so a model does not depend on when it was
/// asked for answers.
pub struct Learner {
    pub(crate) setup: Setup,
    /// The engine, or `None` while it has yet to be built from `first_blocks`.
    pub(crate) engine: Option<Box<dyn Engine>>,
    /// All blocks so far, until they are enough for a sample.
    pub(crate) first_blocks: Option<Vec<Block>>,
    /// The warnings about the first blocks that have been given.
    warned: HashSet<String>,
    converter: Converter,
    scratch: Scratch,
    /// A snapshot that predicts when the engine has no live view, until more is learned.
    loaded: Option<Model>,
    pub(crate) skipped: Skipped,
    /// Present once a restore point has been asked for, and for as long as it has room.
    pub(crate) journal: Option<SharedJournal>,
}

impl Learner {
    /// A learner of a new model. Options that need all the data at once are refused.
    pub fn new(kind: Kind, options: Options) -> Result<Self> {
        Self::open_ended(Setup::new(kind, options), None)
    }

    /// A learner of a new CRF, with a template in place of the built-in features.
    pub fn with_template(template: Template, options: Options) -> Result<Self> {
        Self::open_ended(Setup { template: Some(template), ..Setup::new(Kind::Crf, options) }, None)
    }

    /// Resumes from a model, and keeps its settings wherever the options do not set them.
    pub fn resume(model: Model, options: Options) -> Result<Self> {
        Self::open_ended(Setup::new(model.kind(), options), Some(model))
    }

    pub(crate) fn open_ended(mut setup: Setup, model: Option<Model>) -> Result<Self> {
        setup.mode.is_open_ended = true;
        setup.options.set_default("shuffle", "off");
        setup.options.set_default("passes", "1");
        Self::of(setup, model)
    }

    pub(crate) fn of(setup: Setup, model: Option<Model>) -> Result<Self> {
        setup.settings(model.as_ref().map(Model::settings))?;
        let engine = model.map(|model| setup.resume(model)).transpose()?;
        Ok(Self {
            first_blocks: engine.is_none().then(Vec::new),
            engine,
            setup,
            warned: HashSet::new(),
            converter: Converter::default(),
            scratch: Scratch::default(),
            loaded: None,
            skipped: Skipped::default(),
            journal: None,
        })
    }

    /// Learns from one example. A record that is refused leaves the learner as it was.
    pub fn learn(&mut self, record: Record, target: Target) -> Result<()> {
        let mut block = record.to_block()?;
        match (&mut block, target) {
            (Block::Records(records), Target::Class(label)) => {
                records.labels =
                    Some((Cells::Words(vec![0], [label.to_owned()].into()), "label".into()));
            }
            (Block::Records(records), Target::Set(labels)) if self.setup.kind == Kind::Linear => {
                records.labels =
                    Some((Cells::Words(vec![0], [set_of(labels)].into()), "label".into()));
            }
            (Block::Records(records), Target::Number(value)) if self.setup.kind == Kind::Linear => {
                if self.first_blocks.as_ref().is_some_and(Vec::is_empty) {
                    self.setup.options.set_default("loss", "squared");
                }
                records.labels = Some((Cells::Numbers(vec![value]), "label".into()));
            }
            (Block::Sentences(all), Target::Labels(labels)) if all[0].count() == labels.len() => {
                labels.iter().enumerate().for_each(|(token, label)| all[0].relabel(token, label));
            }
            _ => {
                return Err(Error::usage("this target does not fit its record").remedy(
                    "give a sentence one label for each token, an image a class, and a row a class or a number",
                ));
            }
        }
        self.learn_one(block, &mut drop)
    }

    /// The answer that a snapshot would give now, or `None` before the first example. For a linear
    /// model or a CRF, its cost does not grow with the model, unless a mini-batch is incomplete.
    pub fn answer(&mut self, record: Record) -> Result<Option<Answer<'_>>> {
        self.view()?.map(|(view, scratch)| view.answer(record, scratch)).transpose()
    }

    /// The model that would be saved if training ended now. Learning can go on.
    pub fn snapshot(&mut self) -> Result<ModelFile> {
        let engine = self.require_engine()?;
        let mut state = engine.save_state(&std::env::temp_dir())?;
        snapshot_of(engine, &mut state)
    }

    /// A snapshot, and the optimiser's state that [`Self::load_state`] goes on from. The state holds
    /// no example: it has learned from any that were held back.
    pub fn save_state(&mut self) -> Result<(ModelFile, Vec<u8>)> {
        let (engine, folder) = (self.require_engine()?, std::env::temp_dir());
        let mut exact = engine.save_state(&folder)?;
        let has_examples = engine.held() > 0
            || engine.has_pending()
            || engine.has_sample()
            || engine.model().settings().nonlinear;
        let (file, mut state) = if has_examples {
            engine.temporarily(&mut exact, |engine| {
                engine.drain(&mut drop)?;
                engine.flush()?;
                engine.drop_sample();
                let state = engine.save_state(&folder)?;
                Ok((engine.finish(&mut drop)?, state))
            })?
        } else {
            (snapshot_of(engine, &mut exact)?, exact)
        };
        // This is the header of a checkpoint that has read no files.
        let (mut bytes, mut header) =
            (Vec::new(), serde_json::json!({"files": [], "position": null, "young": null}));
        state
            .copy_to(&mut bytes, &mut header)
            .map_err(|error| Error::io("read the training state", &error))?;
        Ok((file, bytes))
    }

    /// Restores a saved model and state, which must come from a learner with the same options.
    pub fn load_state(&mut self, model: Model, state: &[u8]) -> Result<()> {
        let mut state = State::open(Box::new(Cursor::new(state.to_vec())))?;
        state.take_header::<serde_json::Value>()?;
        let mut learner = Self::of(self.setup.clone(), Some(model))?;
        learner.require_engine()?.load_state(&mut state)?;
        *self = learner;
        Ok(())
    }

    /// Learns from a block of one example, which changes nothing if it is refused.
    pub(crate) fn learn_one(&mut self, block: Block, observe: Observer) -> Result<()> {
        let before = self.first_blocks.as_ref().map(Vec::len);
        let learned = self.push(block, observe).and_then(|()| self.sync(observe));
        if learned.is_err() {
            self.journal = None;
            if let (Some(blocks), Some(before)) = (&mut self.first_blocks, before) {
                blocks.truncate(before);
                self.engine = None;
            }
        }
        learned
    }

    /// Takes a block of examples. They may still be on their way to the weights when it returns.
    pub(crate) fn push(&mut self, block: Block, observe: Observer) -> Result<()> {
        self.forget_snapshot();
        self.journal.take_if(|journal| !journal.add(&block));
        let Some(blocks) = &mut self.first_blocks else { return self.learn_block(&block, observe) };
        blocks.push(block);
        self.engine = None;
        if blocks.iter().map(Block::count).sum::<usize>() >= self.setup.sample_size(&blocks[0]) {
            self.start(observe)?;
            self.first_blocks = None;
        }
        Ok(())
    }

    pub(crate) fn forget_snapshot(&mut self) {
        if self.loaded.take().is_some() {
            self.scratch = Scratch::default();
        }
    }

    /// Makes a new engine, and lets it learn from the first blocks.
    pub(crate) fn start(&mut self, observe: Observer) -> Result<()> {
        let blocks = self.first_blocks.take().unwrap_or_default();
        (self.converter, self.scratch, self.skipped) = Default::default();
        let started = self.setup.sample(&blocks).and_then(|sample| {
            if let Sample::Rows(sample) = &sample {
                let new = sample.warnings.iter().filter(|&text| self.warned.insert(text.clone()));
                new.for_each(|text| observe(Event::Warning(text.clone())));
            }
            self.engine = Some(self.setup.start(sample)?);
            blocks.iter().try_for_each(|block| self.learn_block(block, observe))
        });
        self.first_blocks = Some(blocks);
        started.inspect_err(|_| self.engine = None)
    }

    fn learn_block(&mut self, block: &Block, observe: Observer) -> Result<()> {
        let engine = self.engine.as_mut().expect("the engine has been made");
        let mut warnings = Vec::new();
        let warn = |warning, at| warnings.push(block.locate(warning, at).on_one_line());
        let examples = self.converter.for_training(engine.model(), block, engine.taken(), warn)?;
        grouped(warnings).into_iter().map(Event::Warning).for_each(&mut *observe);
        self.skipped.0 += examples.left_out();
        let locate = |error, index| block.locate(error, examples.index_in_block(index));
        let mut batch = Batch::new(examples, &locate);
        loop {
            while engine.learn(&mut batch, u64::MAX, observe)? {}
            if batch.left.is_empty() {
                return Ok(());
            }
            self.skipped.pass_bad_example(&mut batch, engine.model().settings(), observe)?;
        }
    }

    /// Empties the shuffle buffer, and waits until the weights have seen all that was pushed.
    pub(crate) fn sync(&mut self, observe: Observer) -> Result<()> {
        let has_examples = |blocks: &Vec<Block>| blocks.iter().any(|block| block.count() > 0);
        if self.engine.is_none() && self.first_blocks.as_ref().is_some_and(has_examples) {
            self.start(observe)?;
        }
        let Some(engine) = &mut self.engine else { return Ok(()) };
        if engine.held() > 0 {
            self.journal.iter().for_each(SharedJournal::note_sync);
            while engine.learn(&mut Batch::last(), u64::MAX, observe)? {}
        }
        engine.sync(observe)
    }

    pub(crate) fn require_engine(&mut self) -> Result<&mut (dyn Engine + 'static)> {
        self.sync(&mut drop)?;
        let empty =
            || Error::usage("nothing has been learned").remedy("give at least one example first");
        self.engine.as_deref_mut().ok_or_else(empty)
    }

    /// The model as it is now, with memory to score in. There is none before the first example.
    pub(crate) fn view(&mut self) -> Result<Option<(View<'_>, &mut Scratch)>> {
        self.sync(&mut drop)?;
        let Some(engine) = &mut self.engine else { return Ok(None) };
        if engine.model().labels().is_empty() && engine.model().origin().is_none() {
            return Ok(None);
        } else if self.loaded.is_none() && engine.view().is_none() {
            self.loaded = Some(Model::from_bytes(self.snapshot()?.bytes())?);
            self.scratch = Scratch::default();
        }
        let view = match &self.loaded {
            Some(model) => Some(model.view()),
            None => self.engine.as_mut().and_then(|engine| engine.view()),
        };
        Ok(view.map(|view| (view, &mut self.scratch)))
    }

    /// Marks a point to go back to. Most calls cost nothing, and a few as much as a snapshot.
    pub(crate) fn restore_point(&mut self) -> Result<RestorePoint> {
        let journal = match (self.journal.take(), &self.first_blocks) {
            (Some(journal), _) => journal,
            (None, Some(blocks)) => SharedJournal::new(None, blocks.clone()),
            (None, None) => {
                let engine = self.require_engine()?;
                let mut state = engine.save_state(&std::env::temp_dir())?;
                SharedJournal::new(Some((snapshot_of(engine, &mut state)?, state)), Vec::new())
            }
        };
        Ok(self.journal.insert(journal).now())
    }

    /// Goes back exactly to a restore point, which must come from a learner with the same options.
    pub(crate) fn restore(&mut self, point: &RestorePoint) -> Result<()> {
        let mut journal = point.journal.lock();
        let model =
            journal.start.as_ref().map(|(file, _)| Model::from_bytes(file.bytes())).transpose()?;
        *self = Self::of(self.setup.clone(), model)?;
        if let Some((_, state)) = &mut journal.start {
            self.require_engine()?.load_state(state)?;
        }
        for (block, is_synced) in &journal.blocks[..point.blocks] {
            self.push(block.clone(), &mut drop)?;
            if *is_synced {
                self.sync(&mut drop)?;
            }
        }
        self.sync(&mut drop)
    }
}

/// The file of an engine whose present state is `state`.
fn snapshot_of(engine: &mut dyn Engine, state: &mut State) -> Result<ModelFile> {
    engine.temporarily(state, |engine| {
        engine.drain(&mut drop)?;
        engine.finish(&mut drop)
    })
}
