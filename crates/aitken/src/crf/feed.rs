//! The training stream: read, number the labels, shuffle, encode.

use std::sync::Arc;

use super::encoder::{Encoder, Names};
use super::record::{self, Unpacker};
use super::sequence::Sequence;
use super::states::{Chain, StateId, States};
use crate::classes::{MAX_UNREPEATED, unrepeated};
use crate::data::{Sentence, SentenceReader, ShuffleBuffer};
use crate::error::{Error, Result};
use crate::features::Vocabulary;
use crate::kernels::padded;
use crate::options::Settings;
use crate::tape::Tape;
use crate::train::{Feed, Intake, Pack, RecordWriter, Unpack};

/// What a row takes besides its name and its weights: its slot, its scale, and for eviction.
pub(super) const ROW_BYTES: usize = 24;

const LONE_TOKENS: &str = "the first 200 sentences have one token each: blank lines end \
    sentences, and so do line ends that are doubled, as in CR CR LF";

/// What a feed keeps from one leg to the next.
pub(super) struct Stream {
    pub intake: Intake<SentenceReader>,
    pub encoder: Encoder,
    /// Sentences are shuffled as text, which is a tenth the size of their features.
    buffer: Option<ShuffleBuffer<(Sentence, Vec<StateId>)>>,
    /// The sentences that await their predictions, if those are wanted.
    pub echo: Option<Vec<Sentence>>,
    chain: Arc<Chain>,
    /// The one being packed.
    sequence: Sequence,
    given_out: usize,
    is_bounded: bool,
    /// How many tokens in a row have brought a new state.
    new_labels: usize,
    /// How many sentences have come, while each has had one token.
    lone_tokens: Option<usize>,
}

impl Stream {
    pub fn new(encoder: Encoder, settings: &Settings) -> Self {
        Self {
            intake: Intake::default(),
            encoder,
            buffer: ShuffleBuffer::of(settings),
            echo: settings.watch.predicts.then(Vec::new),
            chain: Arc::default(),
            sequence: Sequence::default(),
            given_out: 0,
            is_bounded: settings.max_memory.is_some(),
            new_labels: 0,
            lone_tokens: Some(0),
        }
    }

    pub fn held(&self) -> usize {
        self.buffer.as_ref().map_or(0, ShuffleBuffer::len)
    }

    pub fn keep(&mut self, tape: &mut Tape, columns: usize, states: usize) {
        tape.number(&mut self.given_out);
        if let Some(buffer) = &mut self.buffer {
            buffer.keep(tape, |(sentence, gold), tape| {
                sentence.keep(tape, columns);
                tape.list(gold);
                tape.require(gold.len() == sentence.len());
                tape.require(gold.iter().all(|&state| usize::from(state) < states));
            });
        }
    }
}

pub(super) struct SequenceFeed<'a> {
    pub stream: &'a mut Stream,
    pub states: &'a mut States,
    pub vocabulary: &'a mut Vocabulary,
    /// The column of the labels.
    pub label: usize,
}

impl SequenceFeed<'_> {
    /// Leaves the next good sentence in the intake's parcel, and its states in `gold`.
    fn read(&mut self, gold: &mut Vec<StateId>, warnings: &mut Vec<String>) -> Result<bool> {
        let intake = &mut self.stream.intake;
        while intake.advance()?.is_some() {
            if let Some(fault) = intake.parcel.fault.take() {
                intake.flow.reject("sentence", || intake.parcel.locate(fault), warnings)?;
                continue;
            }
            let (sentence, before) = (&intake.parcel.sentence, self.states.list().len());
            if let Some(input) = intake.parcel.unended() {
                let last = sentence.len() - 1;
                let (label, known) = (sentence.cell(last, self.label), self.states.labels());
                let locate =
                    |error: Error| intake.parcel.locate(error.at_line(sentence.line_of(last)));
                if !intake.flow.accepts_unended(input, label, known, locate, warnings) {
                    continue;
                }
            }
            let labels = (0..sentence.len()).map(|token| sentence.cell(token, self.label));
            self.states.encode(labels, gold).map_err(|(token, error)| {
                intake.parcel.locate(error.at_line(sentence.line_of(token)))
            })?;
            let (new, gained) = (&mut self.stream.new_labels, self.states.list().len() - before);
            *new = if gained >= sentence.len() { *new + sentence.len() } else { 0 };
            if *new >= MAX_UNREPEATED {
                let error = unrepeated().at_line(sentence.line);
                return Err(intake.parcel.locate(error.remedy("choose the labels with --label")));
            }
            let lone = &mut self.stream.lone_tokens;
            *lone = lone.filter(|_| sentence.len() == 1).map(|count| count + 1);
            if *lone == Some(200) {
                warnings.push(LONE_TOKENS.into());
            }
            if !self.stream.is_bounded || self.states.list().len() <= padded(before) {
                return Ok(true);
            }
            intake.halt_to_widen();
        }
        Ok(false)
    }

    /// Encodes a sentence from the buffer, or else the one last read.
    fn encode(&mut self, held: Option<&Sentence>, out: &mut Sequence) {
        let Stream { intake, encoder, chain, echo, .. } = self.stream;
        if chain.states != self.states.list().len() {
            *chain = Arc::new(self.states.chain());
        }
        let sentence = held.unwrap_or(&intake.parcel.sentence);
        encoder.encode(sentence, chain, &mut Names::Growing(self.vocabulary), out);
        echo.iter_mut().for_each(|echo| echo.push(sentence.clone()));
    }
}

impl Feed for SequenceFeed<'_> {
    type Example = Sequence;

    fn next(&mut self, out: &mut Sequence, warnings: &mut Vec<String>) -> Result<bool> {
        while self.stream.buffer.as_ref().is_none_or(|buffer| !buffer.is_full())
            && self.read(&mut out.gold, warnings)?
        {
            let Some(buffer) = &mut self.stream.buffer else {
                self.encode(None, out);
                self.stream.given_out += 1;
                return Ok(true);
            };
            let sentence = &self.stream.intake.parcel.sentence;
            let bytes = sentence.bytes() + size_of_val(&out.gold[..]) + 64;
            buffer.push((sentence.clone(), out.gold.clone()), bytes);
        }
        let buffer = self.stream.buffer.as_mut().filter(|_| self.stream.intake.flow.halt.is_none());
        let Some((sentence, gold)) = buffer.and_then(ShuffleBuffer::pop) else { return Ok(false) };
        out.gold.clone_from(&gold);
        self.encode(Some(&sentence), out);
        self.stream.given_out += 1;
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        let Stream { intake, buffer, given_out, .. } = &*self.stream;
        Some(intake.fraction()? * ShuffleBuffer::share_given(buffer.as_ref(), *given_out))
    }

    fn footprint(&self) -> usize {
        self.vocabulary.footprint(ROW_BYTES)
    }
}

impl Pack for SequenceFeed<'_> {
    fn pack(&mut self, out: RecordWriter, warnings: &mut Vec<String>) -> Result<bool> {
        let mut sequence = std::mem::take(&mut self.stream.sequence);
        if !self.read(&mut sequence.gold, warnings)? {
            return Ok(false);
        }
        self.stream.encoder.defers_scales = true;
        self.encode(None, &mut sequence);
        record::pack(&sequence, out);
        self.stream.sequence = sequence;
        Ok(true)
    }

    fn seal(&mut self) -> impl Unpack<Example = Sequence> {
        Unpacker::new(self.stream.chain.clone(), self.vocabulary)
    }
}
