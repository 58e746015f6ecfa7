//! Encodes sentences for a CRF: number the labels, shuffle, expand the features.

use std::sync::Arc;

use super::objective::CrfObjective;
use super::previews::LabelPreviews;
use super::pruned::Pruned;
use super::ranges::Ranges;
use super::record;
use super::warnings::data_warnings;
use crate::learn::batch::Batch;
use crate::learn::cache_record::{RecordWriter, Unpack};
use crate::learn::encoder::{Encoded, Encoder, Mode};
use crate::learn::eviction::{Evictor, Holdings};
use crate::learn::objective::Objective;
use crate::learn::previews::Previews;
use crate::learn::report::{Event, Observer};
use crate::learn::shuffle::{Rewind, ShuffleBuffer};
use crate::learn::small_data::HeldTokens;
use crate::learn::stepper::Stepper;
use crate::learn::threads::map_parts;
use crate::model::any::ModelRef;
use crate::model::classes::{MAX_UNREPEATED, unrepeated};
use crate::model::crf::encoder::{FeatureEncoder, Names, split_name};
use crate::model::crf::model::Crf;
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::{StateId, States, UNKNOWN};
use crate::model::error::{Error, Result};
use crate::model::features::Vocabulary;
use crate::model::file::{ModelFile, Packer};
use crate::model::kernels::{LANES, padded};
use crate::model::options::Share;
use crate::model::params::{Params, RowId};
use crate::model::records::examples::Examples;
use crate::model::records::sentence::Sentence;
use crate::model::state_stream::StateStream;

/// The memory of a feature besides its name and its weights: its slot, its scale, and for eviction.
const FEATURE_BYTES: usize = 24;

/// The memory that the beam takes for each state.
const BEAM_BYTES: usize = 512;

/// While dense rows become sparse, both forms take up to this many times the memory of the first.
const CONVERSION_RATIO: usize = 3;

/// Fewer rows than this are not worth a thread when the model is saved.
const ROWS_PER_THREAD: usize = 1 << 15;

/// This many one-token sentences at the start of the data are a sign of doubled line ends.
const LONE_SENTENCES: usize = 200;

pub(crate) struct SentenceEncoder {
    crf: Crf,
    features: FeatureEncoder,
    ranges: Ranges,
    /// Sentences are shuffled as text, which is a tenth the size of their features.
    buffer: Option<ShuffleBuffer<(Sentence, Vec<StateId>)>>,
    /// The sentences that await their previews, if those are wanted.
    previewed: Option<Vec<Sentence>>,
    /// The sequence that is being packed for the cache.
    sequence: Sequence,
    /// Whether the cache holds a sentence with an unknown label.
    has_packed_unknown: bool,
    given_out: usize,
    /// How many tokens in a row have brought a new state.
    new_labels: usize,
    /// The number of sentences so far, as long as every one has had a single token.
    lone_tokens: Option<usize>,
    /// A label from a sentence of weight 0. A model needs one, so it takes this one if it has none.
    spare_label: Option<String>,
}

/// Builds the feature encoder. It caches row numbers, so it is rebuilt whenever those may change.
fn feature_encoder(crf: &Crf) -> FeatureEncoder {
    let mut encoder = crf.encoder();
    encoder.limit_caches(crf.settings.memory_for(Share::Cache));
    encoder
}

impl SentenceEncoder {
    pub fn new(crf: Crf, mode: Mode) -> Self {
        Self {
            features: feature_encoder(&crf),
            ranges: Ranges::default(),
            buffer: ShuffleBuffer::of(&crf.settings),
            crf,
            previewed: mode.previews.then(Vec::new),
            sequence: Sequence::default(),
            has_packed_unknown: false,
            given_out: 0,
            new_labels: 0,
            lone_tokens: Some(0),
            spare_label: None,
        }
    }

    /// Finds the next good sentence that has tokens, and overwrites `gold` with its states, unless
    /// it is weightless. The sentence stays at the front of the batch.
    fn peek<'a>(
        &mut self,
        batch: &mut Batch<'a>,
        gold: &mut Vec<StateId>,
        observe: Observer,
    ) -> Result<Option<&'a Sentence>> {
        while let (Examples::Sentences(all), Some(index)) = (batch.examples, batch.peek()) {
            let sentence = &all[index].sentence;
            if sentence.len() > 0 && self.is_weightless(sentence) {
                if self.spare_label.is_none() {
                    let label = self.crf.layout.labels(sentence).flatten().next();
                    self.spare_label = label.map(String::from);
                }
                return Ok(Some(sentence));
            } else if sentence.len() > 0 {
                self.number_labels(sentence, gold, observe)
                    .map_err(|error| (batch.locate)(error, index))?;
                return Ok(Some(sentence));
            }
            batch.advance();
        }
        Ok(None)
    }

    /// Whether a sentence has nothing to teach: its weight is 0, or none of its labels is given.
    fn is_weightless(&self, sentence: &Sentence) -> bool {
        sentence.weight == 0.0 || self.crf.layout.labels(sentence).all(|label| label.is_none())
    }

    fn number_labels(
        &mut self,
        sentence: &Sentence,
        gold: &mut Vec<StateId>,
        observe: Observer,
    ) -> Result<()> {
        let Crf { states, layout, .. } = &mut self.crf;
        let before = states.list().len();
        states
            .encode_partial(layout.labels(sentence), gold)
            .map_err(|(token, error)| error.at_line(sentence.line_of(token)))?;
        let are_all_new = states.list().len() - before >= sentence.len();
        self.new_labels = if are_all_new { self.new_labels + sentence.len() } else { 0 };
        if self.new_labels >= MAX_UNREPEATED {
            return Err(unrepeated()
                .at_line(sentence.line)
                .remedy("choose the labels with --label"));
        }
        self.lone_tokens = self.lone_tokens.filter(|_| sentence.len() == 1).map(|count| count + 1);
        if self.lone_tokens == Some(LONE_SENTENCES) {
            observe(Event::Warning(format!(
                "the first {LONE_SENTENCES} sentences have one token each: blank lines end \
                 sentences, and so do line ends that are doubled, as in CR CR LF"
            )));
        }
        Ok(())
    }

    /// Fills `out` with a sentence of weight 0, which adds nothing to the model.
    fn expand_weightless(&mut self, sentence: &Sentence, out: &mut Sequence) -> Encoded {
        if let Some(previewed) = &mut self.previewed {
            previewed.push(sentence.clone());
            let Crf { chain, centres, vocabulary, .. } = &self.crf;
            self.features.encode(sentence, (chain, centres), &mut Names::Frozen(vocabulary), out);
            self.features.forget_rows();
        }
        // A sentence without any given label has a weight of its own.
        (out.weight, out.is_repeat) = (0.0, false);
        Encoded::Example
    }

    /// Brings the chain up to date with the states.
    fn update_chain(&mut self, adds_hidden: bool) {
        let Crf { chain, states, .. } = &mut self.crf;
        if adds_hidden {
            states.add_hidden();
        }
        if chain.states != states.list().len() {
            *chain = Arc::new(states.chain());
        }
    }

    /// Drops features if the memory is full, and returns whether it did. A dense row is charged for
    /// `width` weights.
    fn trim(
        &mut self,
        stepper: &mut Stepper<CrfObjective>,
        evictor: &mut Evictor,
        width: usize,
    ) -> Result<bool> {
        let Crf { states, vocabulary, resources, .. } = &mut self.crf;
        let (count, fixed) = (states.list().len(), self.features.fixed_names());
        let is_exact = stepper.objective.pruned.is_none()
            && !(states.is_large() && stepper.objective.may_convert());
        // The exact lattice has the chain's steps, and the sums of pairs that a gradient takes.
        let lattice_bytes = if is_exact { 32 * count * count } else { BEAM_BYTES * count };
        let other_bytes = lattice_bytes + resources.footprint();
        let table = Holdings { vocabulary, width, row_bytes: FEATURE_BYTES, other_bytes };
        let pin = |names: &Vocabulary, pin: &mut dyn FnMut(RowId)| {
            let is_fixed = |&row: &RowId| match split_name(names.name(row)) {
                (attribute, Some(_)) => fixed.iter().any(|name| name.as_bytes() == attribute),
                _ => false,
            };
            (0..names.len() as RowId).filter(is_fixed).for_each(pin);
        };
        let renumbered = match stepper.objective.pruned.take() {
            Some(mut pruned) => {
                let renumbered = evictor.trim_sparse((stepper, &mut pruned.rows), table, pin);
                stepper.objective.pruned = Some(pruned);
                renumbered?
            }
            None => evictor.trim(stepper, table, pin)?,
        };
        if renumbered.is_some() {
            self.features = feature_encoder(&self.crf);
        }
        Ok(renumbered.is_some())
    }

    /// Fills all of `out` but its gold states.
    fn expand(&mut self, sentence: &Sentence, out: &mut Sequence) -> Encoded {
        if self.crf.template.is_none() && self.crf.scales_values() {
            self.ranges.observe(sentence, &mut self.crf);
        }
        // Hidden states are added as late as possible, when the most labels have been seen.
        self.update_chain(!self.crf.settings.is_cached() && out.gold.contains(&UNKNOWN));
        let Crf { chain, centres, vocabulary, .. } = &mut self.crf;
        self.features.encode(sentence, (chain, centres), &mut Names::Growing(vocabulary), out);
        if let Some(previewed) = &mut self.previewed {
            previewed.push(sentence.clone());
        }
        self.given_out += 1;
        out.is_repeat = false;
        Encoded::Example
    }
}

impl Encoder for SentenceEncoder {
    type Objective = CrfObjective;

    fn model(&self) -> ModelRef<'_> {
        ModelRef::Crf(&self.crf)
    }

    fn stepper(&mut self) -> Result<Stepper<CrfObjective>> {
        let prune_share = self.crf.prune_share();
        let Crf { settings, states, params, sparse, totals, inverse_temperature, .. } =
            &mut self.crf;
        let mut objective = CrfObjective::new(settings, *inverse_temperature);
        objective.prune_share = settings.may_prune_tags().then_some(prune_share);
        objective.pruned = sparse.take().map(|rows| Pruned::new(rows).into());
        objective.previews =
            self.previewed.as_ref().map(|_| LabelPreviews::new(states.list().len()));
        let tables = vec![std::mem::replace(params, Params::new(1))];
        let mut stepper = Stepper::new(objective, tables, settings.clone(), *totals);
        stepper.resume_leads(&std::mem::take(&mut self.crf.stored_leads));
        Ok(stepper)
    }

    fn buffer(&mut self) -> Option<&mut dyn Rewind> {
        self.buffer.as_mut().map(|buffer| buffer as _)
    }

    fn held_tokens(&mut self) -> Option<HeldTokens> {
        let mut tokens =
            HeldTokens { has_large_tag_set: self.crf.states.is_large(), ..HeldTokens::default() };
        for (_, gold) in self.buffer.as_mut()?.records_mut() {
            tokens.all += gold.len();
            tokens.labelled += gold.iter().filter(|&&state| state != UNKNOWN).count();
        }
        Some(tokens)
    }

    fn counts(&self) -> (usize, usize) {
        (self.given_out, self.buffer.as_ref().map_or(0, ShuffleBuffer::len))
    }

    fn encode(
        &mut self,
        batch: &mut Batch,
        out: &mut Sequence,
        observe: Observer,
    ) -> Result<Encoded> {
        while self.buffer.as_ref().is_none_or(|buffer| !buffer.is_full()) {
            let shape = |states: &States| (padded(states.list().len()), states.is_large());
            let before = shape(&self.crf.states);
            let Some(sentence) = self.peek(batch, &mut out.gold, observe)? else {
                if batch.is_last { break } else { return Ok(Encoded::Nothing) }
            };
            if self.crf.settings.max_memory.is_some() && shape(&self.crf.states) != before {
                return Ok(Encoded::NeedsRoom);
            }
            batch.advance();
            if self.is_weightless(sentence) {
                return Ok(self.expand_weightless(sentence, out));
            }
            let Some(buffer) = &mut self.buffer else { return Ok(self.expand(sentence, out)) };
            let bytes = sentence.bytes() + size_of_val(&out.gold[..]) + 64;
            buffer.push((sentence.clone(), out.gold.clone()), bytes);
        }
        let popped =
            self.buffer.as_mut().and_then(|buffer| buffer.pop_portion(|held| held.0.weight));
        let Some(((sentence, gold), portion)) = popped else { return Ok(Encoded::Nothing) };
        out.gold.clone_from(&gold);
        let encoded = self.expand(&sentence, out);
        record::divide(out, portion);
        Ok(encoded)
    }

    fn pack(&mut self, batch: &mut Batch, out: RecordWriter, observe: Observer) -> Result<Encoded> {
        let (mut sequence, mut encoded) = (std::mem::take(&mut self.sequence), Encoded::Nothing);
        if let Some(sentence) = self.peek(batch, &mut sequence.gold, observe)? {
            batch.advance();
            if self.is_weightless(sentence) {
                encoded = Encoded::Weightless;
            } else {
                self.features.defers_scales = true;
                encoded = self.expand(sentence, &mut sequence);
                self.has_packed_unknown |= sequence.gold.contains(&UNKNOWN);
                record::pack(&sequence, out);
            }
        }
        self.sequence = sequence;
        Ok(encoded)
    }

    fn unpacker(&mut self) -> impl Unpack<Example = Sequence> {
        self.update_chain(self.has_packed_unknown);
        record::Unpacker::new(self.crf.chain.clone(), &mut self.crf.vocabulary)
    }

    fn name_bytes(&self) -> usize {
        self.crf.vocabulary.footprint(FEATURE_BYTES)
    }

    fn make_room(
        &mut self,
        stepper: &mut Stepper<CrfObjective>,
        evictor: &mut Evictor,
    ) -> Result<bool> {
        let count = self.crf.states.list().len();
        if !(self.crf.states.is_large() && stepper.objective.may_convert()) {
            return self.trim(stepper, evictor, padded(count));
        }
        let width = CONVERSION_RATIO * stepper.tables[0].width();
        let has_dropped = self.trim(stepper, evictor, width)?;
        stepper.convert()?;
        Ok(self.trim(stepper, evictor, LANES)? || has_dropped)
    }

    fn take_previews(&mut self, objective: &mut CrfObjective) -> Previews {
        let sentences = self.previewed.iter_mut().flat_map(|all| all.drain(..));
        let labels = objective.previews.iter_mut().flat_map(|own| own.labels.drain(..));
        Previews::Sentences(sentences.zip(labels).collect())
    }

    fn prepare_view(&mut self, objective: &CrfObjective) -> bool {
        self.crf.inverse_temperature =
            objective.calibration.as_ref().map_or(1.0, |own| own.inverse_temperature());
        true
    }

    fn save_or_load(
        &mut self,
        stepper: &mut Stepper<CrfObjective>,
        evictor: &mut Evictor,
        stream: &mut StateStream,
    ) {
        let Crf { settings, layout, states, vocabulary, centres, .. } = &mut self.crf;
        vocabulary.save_or_load(stream);
        let pruned = &mut stepper.objective.pruned;
        if stream.version >= 2 && stream.pass(u8::from(pruned.is_some())) == 1 {
            let is_column = |column| states.parts().has_column(column);
            pruned.get_or_insert_default().rows.save_or_load(vocabulary.len(), is_column, stream);
        } else {
            *pruned = None;
        }
        let blocks = stepper.objective.sparse_rows().map(|rows| rows.block_count());
        stepper.save_or_load(blocks.unwrap_or(vocabulary.len()), stream);
        stream.require(
            blocks.is_none() || settings.may_prune_tags() && stepper.tables[0].width() == LANES,
        );
        evictor.save_or_load(settings, stream);
        stream.json(&mut stepper.objective.calibration);
        stream.number(&mut self.given_out);
        if stream.version >= 2 {
            stream.json(&mut self.ranges);
            stream.json(centres);
        }
        if let Some(buffer) = &mut self.buffer {
            buffer.save_or_load(stream, |(sentence, gold), stream| {
                sentence.save_or_load(stream, layout.columns);
                stream.list(gold);
                stream.require(gold.len() == sentence.len());
                let is_state = |&state: &StateId| usize::from(state) < states.list().len();
                stream.require(gold.iter().all(|state| is_state(state) || *state == UNKNOWN));
                stream.require(gold.iter().any(is_state) || gold.is_empty());
            });
        }
        if stream.is_reading() {
            self.features = feature_encoder(&self.crf);
        }
    }

    fn file(&mut self, stepper: &mut Stepper<CrfObjective>) -> Result<ModelFile> {
        if let Some(label) = self.spare_label.as_deref().filter(|_| self.crf.labels().is_empty()) {
            let labels = std::iter::once(label);
            self.crf.states.encode(labels, &mut Vec::new()).map_err(|(_, error)| error)?;
        }
        if self.crf.labels().is_empty() && stepper.totals.weightless > 0 {
            return Err(Error::data("every label is unknown, so there is nothing to learn from")
                .remedy("label some tokens, or choose their column with --label"));
        }
        self.prepare_view(&stepper.objective);
        self.crf.totals = stepper.totals;
        std::mem::swap(&mut self.crf.params, &mut stepper.tables[0]);
        let mut pruned = stepper.objective.pruned.as_mut();
        self.crf.sparse = pruned.as_mut().map(|pruned| std::mem::take(&mut pruned.rows));
        // The parts of a file would take memory besides the whole.
        let threads =
            if stepper.settings.max_memory.is_some() { 1 } else { stepper.settings.threads };
        let divide =
            |rows: &[RowId], pack: Packer| map_parts(rows, (threads, ROWS_PER_THREAD), pack);
        let file = self.crf.to_file_with(&std::mem::take(&mut stepper.leads), &divide);
        if let Some((pruned, rows)) = pruned.zip(self.crf.sparse.take()) {
            pruned.rows = rows;
        }
        std::mem::swap(&mut self.crf.params, &mut stepper.tables[0]);
        file
    }

    fn warnings(&self, stepper: &Stepper<CrfObjective>, is_complete: bool) -> Vec<String> {
        if is_complete {
            data_warnings(&self.crf, &stepper.totals, &stepper.tables[0])
        } else {
            Vec::new()
        }
    }

    fn empty_data_error(&self) -> Error {
        Error::data("every sentence was skipped, so there is nothing to learn from")
            .remedy("fix the errors above, or give --format")
    }
}
