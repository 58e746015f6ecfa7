//! Builds an engine, for a new model from a sample of its data or for a resumed model.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use super::cnn::encoder::{ImageEncoder, RunFacts};
use super::cnn::sample::ImageSample;
use super::crf::encoder::SentenceEncoder;
use super::crf::sample::SentenceSample;
use super::encoder::{Mode, SourceFacts};
use super::engine::Engine;
use super::linear::inference::role_rows;
use super::linear::record_schema::{Study, sample_rows};
use super::linear::sample::RowSample;
use super::shuffle::shuffled;
use super::small_data::may_repeat;
use super::training::Training;
use super::{crf, linear};
use crate::model::any::{AnyModel, Model};
use crate::model::error::{Error, Result};
use crate::model::features::Template;
use crate::model::kind::Kind;
use crate::model::options::{Options, Settings, refuse_changes};
use crate::model::records::block::Block;
use crate::model::records::images::image_rows;
use crate::model::records::schema::Spelling;

/// A sample of data in memory has this many examples.
const SAMPLE_EXAMPLES: usize = 256;

/// A table of up to this many cells fits in the shuffle buffer, and in one block of Newton's method.
const SMALL_TABLE_CELLS: usize = 1 << 19;

/// The facts that a new model takes from the start of the training data.
pub(crate) enum Sample {
    Rows(Box<RowSample>),
    Sentences(Box<SentenceSample>),
    Images(ImageSample),
}

/// What an engine is made from, besides data.
#[derive(Clone)]
pub(crate) struct Setup {
    pub kind: Kind,
    pub options: Options,
    pub template: Option<Template>,
    pub mode: Mode,
    /// Whether the run saves or resumes a state, or predicts as it goes, all of which take one pass.
    pub is_streamed: bool,
}

impl Setup {
    pub fn new(kind: Kind, options: Options) -> Self {
        Self { kind, options, template: None, mode: Mode::default(), is_streamed: false }
    }

    /// The settings of a new model, or of one that is resumed from `old`.
    pub fn settings(&self, old: Option<&Settings>) -> Result<Settings> {
        if self.template.is_some() && self.kind != Kind::Crf {
            return Err(Error::usage("only a CRF has a template").remedy("leave it out"));
        }
        let resources = &self.options.resources;
        if !resources.lexicons.is_empty() && self.kind != Kind::Crf {
            return Err(Error::usage("only a CRF takes a lexicon").remedy("leave it out"));
        } else if resources.vectors.is_some() && self.kind == Kind::Cnn {
            return Err(Error::usage("a net takes no word vectors").remedy("leave them out"));
        }
        let old = old.map(|old| Settings { restart_after: 0, ..old.clone() });
        let settings = self.options.resolve(self.kind, old.as_ref())?;
        if self.mode.is_open_ended && !settings.is_one_pass() {
            return Err(Error::usage("these options need all the data at once").remedy(
                "use `fit`, or give an online --optimizer and leave out --restart-after and any choice of weights",
            ));
        }
        Ok(settings)
    }

    /// How many examples the sample has, if they start with this block. A learner that must answer
    /// at any moment starts over for each of them, and so takes few.
    pub fn sample_size(&self, first: &Block) -> usize {
        let is_patient = self.kind == Kind::Linear && !self.mode.is_open_ended;
        first.records().ok().filter(|_| is_patient).and_then(sample_rows).unwrap_or(SAMPLE_EXAMPLES)
    }

    /// The sample of the first examples in memory.
    pub fn sample(&self, blocks: &[Block]) -> Result<Sample> {
        let settings = self.settings(None)?;
        let records = || blocks.iter().map(Block::records).collect::<Result<Vec<_>>>();
        Ok(match self.kind {
            Kind::Linear => {
                let rows = blocks.first().map_or(0, |first| self.sample_size(first));
                let study = Study { rows, spelling: Spelling::default() };
                Sample::Rows(RowSample::of_records(&records()?, study, &settings)?.into())
            }
            Kind::Crf => {
                let all = blocks.iter().map(Block::sentences).collect::<Result<Vec<_>>>()?;
                let filled = all.into_iter().flatten().filter(|tokens| tokens.count() > 0);
                let first: Vec<_> = filled.take(SAMPLE_EXAMPLES).collect();
                Sample::Sentences(Box::new(SentenceSample::of_tokens(&first, &settings)?))
            }
            Kind::Cnn => {
                let records = records()?;
                let empty =
                    || Error::data("there are no images to learn from").remedy("give at least one");
                let first = records.first().ok_or_else(empty)?;
                let known = 0..if settings.is_cached() { first.len() } else { 0 };
                let labels = known.map(|row| first.label(row).into_owned()).collect();
                Sample::Images(ImageSample {
                    shape: image_rows(first)?.0,
                    source: SourceFacts { labels, is_shuffled: false },
                    count: None,
                    extent: None,
                    may_wait: true,
                })
            }
        })
    }

    /// The engine of a new model.
    pub fn start(&self, sample: Sample) -> Result<Box<dyn Engine>> {
        let (settings, mode) = (self.settings(None)?, self.mode);
        let is_free = !self.is_streamed && !self.options.gives("passes");
        let repeats = (is_free && may_repeat(&settings)).then_some(self.kind);
        let engine = match sample {
            Sample::Rows(sample) => {
                linear::setup::start(settings, *sample, (&self.options, mode), repeats)
            }
            Sample::Sentences(sample) => {
                let features = (self.template.as_ref(), &self.options.resources);
                let model = crf::setup::new_model(settings, *sample, features)?;
                Training::repeating(SentenceEncoder::new(model, mode), repeats)
            }
            Sample::Images(mut sample) => {
                let cached_passes = repeats.and_then(|_| sample.prepare_passes(&settings));
                let facts = RunFacts {
                    is_batch_size_given: self.options.gives("batch-size"),
                    is_single_pass: repeats.is_none() && settings.is_one_pass(),
                };
                let encoder = ImageEncoder::start(settings, sample, facts, mode)?;
                Training::repeating(encoder.with_cached_passes(cached_passes), repeats)
            }
        };
        engine.map(|engine| self.stoppable(engine))
    }

    /// Resumes from a model, and keeps its settings wherever the options do not set them.
    pub fn resume(&self, model: Model) -> Result<Box<dyn Engine>> {
        model.kind().expect(self.kind)?;
        let (settings, mode) = (self.settings(Some(model.settings()))?, self.mode);
        refuse_changes(&self.options.resources.changes(&model.resources()))?;
        let engine = match model.0 {
            AnyModel::Linear(linear) => {
                linear::setup::resume(*linear, settings, (&self.options, mode))
            }
            AnyModel::Crf(model) => {
                let model = crf::setup::resumed_model(*model, settings, self.template.as_ref())?;
                Training::boxed(SentenceEncoder::new(model, mode))
            }
            AnyModel::Cnn(net) => Training::boxed(ImageEncoder::resume(*net, settings, mode)?),
        };
        engine.map(|engine| self.stoppable(engine))
    }

    fn stoppable(&self, mut engine: Box<dyn Engine>) -> Box<dyn Engine> {
        engine.stop_on(self.options.stop.clone());
        engine
    }
}

/// The order in which to learn from this many examples in memory. A table of so many `columns`
/// starts as its file would, so that both get the same roles, and a small one is read as its file is.
pub(crate) fn learning_order(
    settings: &Settings,
    examples: usize,
    columns: Option<usize>,
) -> Vec<usize> {
    let unshuffled = match columns {
        Some(columns) if examples.saturating_mul(columns + 1) <= SMALL_TABLE_CELLS => examples,
        Some(columns) => role_rows(columns).min(examples),
        None => 0,
    };
    let rest = match settings.shuffle_seed() {
        Some(seed) => shuffled(unshuffled..examples, Pcg64Mcg::seed_from_u64(seed).next_u64()),
        None => (unshuffled..examples).collect(),
    };
    (0..unshuffled).chain(rest).collect()
}
