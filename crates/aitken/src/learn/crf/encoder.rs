//! Encodes sentences for a CRF: number the labels, shuffle, expand the features.

use std::sync::Arc;

use super::objective::CrfObjective;
use super::previews::LabelPreviews;
use super::ranges::Ranges;
use super::record;
use super::roles::check_unchanged_roles;
use super::sample::SentenceSample;
use super::warnings::data_warnings;
use crate::learn::batch::Batch;
use crate::learn::cache_record::{RecordWriter, Unpack};
use crate::learn::encoder::{Encoded, Encoder, Mode};
use crate::learn::eviction::{Evictor, Holdings};
use crate::learn::previews::Previews;
use crate::learn::report::{Event, Observer};
use crate::learn::shuffle::{Rewind, ShuffleBuffer};
use crate::learn::small_data::HeldTokens;
use crate::learn::stepper::Stepper;
use crate::model::any::ModelRef;
use crate::model::classes::{MAX_UNREPEATED, unrepeated};
use crate::model::crf::encoder::{Centres, FeatureEncoder, Names, split_name};
use crate::model::crf::model::{Crf, state_scheme};
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::{StateId, States, UNKNOWN};
use crate::model::error::{Error, Result, quoted};
use crate::model::features::{Template, Vocabulary};
use crate::model::file::ModelFile;
use crate::model::kernels::{LANES, padded};
use crate::model::options::{Format, Settings, Share, TagScheme, refuse_changes};
use crate::model::params::{Params, RowId};
use crate::model::records::examples::Examples;
use crate::model::records::sentence::Sentence;
use crate::model::records::tokenizer::Tokenizer;
use crate::model::resources::Resources;
use crate::model::state_stream::StateStream;
use crate::model::totals::Totals;

/// The memory of a feature besides its name and its weights: its slot, its scale, and for eviction.
const FEATURE_BYTES: usize = 24;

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
    /// The encoder of a new model.
    pub fn start(
        mut settings: Settings,
        sample: SentenceSample,
        (template, resources): (Option<&Template>, &Resources),
        mode: Mode,
    ) -> Result<Self> {
        let SentenceSample { mut layout, has_character_tokens, labels } = sample;
        let has_attributes = layout.format == Format::Crfsuite;
        if let Some(flag) = resources.flag().filter(|_| has_attributes) {
            return Err(Error::usage(format!(
                "{flag} needs words, and these tokens are attributes"
            ))
            .remedy(format!("give each token as a word or as columns, or leave {flag} out")));
        }
        let template = match template {
            Some(_) if has_attributes => {
                return Err(Error::usage(
                    "a template needs columns, and this is CRFsuite's attribute format",
                )
                .remedy("leave --template out, or give --format columns"));
            }
            Some(_) if settings.word.is_some() && resources.flag().is_none() => {
                return Err(Error::usage(
                    "--word is for the built-in features, and a template names its own columns",
                )
                .remedy("leave out --word or --template"));
            }
            Some(template) => {
                template.check(&layout)?;
                Some(template.clone())
            }
            None if has_attributes => None,
            None => Some(Template::builtin(&layout.inputs(), has_character_tokens)?),
        };
        // Without span states, a model of attributes is one that CRFsuite could hold too.
        let spans = *settings.span_states.get_or_insert(!has_attributes);
        layout.unknown_label.clone_from(&settings.unknown_label);
        let known = labels.into_iter().filter(|label| !layout.is_unknown(label));
        // Training takes tags to be prefixes, unless the sample shows one of these schemes.
        let tags = TagScheme::detect(&Vec::from_iter(known))
            .filter(|scheme| matches!(scheme, TagScheme::Suffix | TagScheme::Grobid));
        layout.tags = settings.tags.or(tags.filter(|_| spans && !layout.has_joint_labels()));
        if let Some(name) = &settings.tokenizer {
            layout.text.tokenizer = Some(Tokenizer::parse(name)?);
        } else if has_character_tokens && !has_attributes {
            layout.text.tokenizer.get_or_insert(Tokenizer::Characters);
        }
        let states = States::new(state_scheme(&settings, &layout));
        let crf = Crf {
            settings,
            layout,
            template,
            states,
            chain: Arc::default(),
            vocabulary: Vocabulary::default(),
            params: Params::new(LANES),
            totals: Totals::default(),
            inverse_temperature: 1.0,
            has_raw_values: false,
            centres: Centres::new(),
            resources: resources.clone(),
            stored_leads: Vec::new(),
        };
        Ok(Self::new(crf, mode))
    }

    pub fn resume(
        mut crf: Crf,
        mut settings: Settings,
        template: Option<&Template>,
        mode: Mode,
    ) -> Result<Self> {
        let old = &crf.settings;
        settings.span_states = settings.span_states.or(old.span_states);
        check_unchanged_roles(&crf.layout, &settings)?;
        let is_other_template =
            |new: &Template| crf.template.as_ref().is_none_or(|old| !old.has_lines_of(new));
        refuse_changes(&[
            ("--preset", settings.preset != old.preset),
            ("--span-states", settings.span_states != old.span_states),
            ("--normalize", settings.normalize != old.normalize),
            ("--format", settings.format.is_some_and(|format| !crf.layout.has_format(format))),
            (
                "--tags",
                settings.tags.is_some()
                    && ![crf.layout.tags, crf.tag_scheme()].contains(&settings.tags),
            ),
            ("--template", template.is_some_and(is_other_template)),
        ])?;
        if let Some(label) = &settings.unknown_label {
            if crf.states.label_id(label).is_some() {
                let cause = format!("--unknown-label {} is a label of the model", quoted(label));
                return Err(Error::usage(cause).remedy("mark the unknown labels with other text"));
            }
            crf.layout.unknown_label = Some(label.clone());
        }
        crf.settings = settings;
        Ok(Self::new(crf, mode))
    }

    fn new(crf: Crf, mode: Mode) -> Self {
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
        let Crf { settings, states, params, totals, inverse_temperature, .. } = &mut self.crf;
        let mut objective = CrfObjective::new(settings, *inverse_temperature);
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
        let mut tokens = HeldTokens::default();
        for (sentence, _) in self.buffer.as_mut()?.records_mut() {
            tokens.all += sentence.len();
            tokens.labelled += self.crf.layout.labels(sentence).flatten().count();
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
            let width = padded(self.crf.states.list().len());
            let Some(sentence) = self.peek(batch, &mut out.gold, observe)? else {
                if batch.is_last { break } else { return Ok(Encoded::Nothing) }
            };
            if self.crf.settings.max_memory.is_some() && self.crf.states.list().len() > width {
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
        let Crf { states, vocabulary, resources, .. } = &mut self.crf;
        let (count, fixed) = (states.list().len(), self.features.fixed_names());
        // The chain's steps, and the sums of pairs that a gradient takes.
        let other_bytes = 32 * count * count + resources.footprint();
        let table =
            Holdings { vocabulary, width: padded(count), row_bytes: FEATURE_BYTES, other_bytes };
        let renumbered = evictor.trim(stepper, table, |names, pin| {
            let is_fixed = |&row: &RowId| match split_name(names.name(row)) {
                (attribute, Some(_)) => fixed.iter().any(|name| name.as_bytes() == attribute),
                _ => false,
            };
            (0..names.len() as RowId).filter(is_fixed).for_each(pin);
        })?;
        if renumbered.is_some() {
            self.features = feature_encoder(&self.crf);
        }
        Ok(renumbered.is_some())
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
        stepper.save_or_load(vocabulary.len(), stream);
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
        let file = self.crf.to_file_with(&std::mem::take(&mut stepper.leads));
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
