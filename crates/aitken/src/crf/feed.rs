//! The training stream: read, number the labels, shuffle, encode.

use std::sync::Arc;

use super::encoder::{Encoder, Names};
use super::record::{self, Unpacker};
use super::sequence::Sequence;
use super::states::{Chain, StateId, States};
use crate::data::{Next, Sentence, SentenceReader, ShuffleBuffer};
use crate::error::Result;
use crate::features::Vocabulary;
use crate::train::{Feed, Pack, RecordWriter, Skips, Unpack};

/// The sentences that have tokens, each with its gold states.
pub(super) struct LabelledReader<'a> {
    pub reader: SentenceReader,
    pub states: &'a mut States,
    pub skips: Skips,
}

impl LabelledReader<'_> {
    fn read(
        &mut self,
        sentence: &mut Sentence,
        gold: &mut Vec<StateId>,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        loop {
            match self.reader.read(sentence)? {
                Next::End => return Ok(false),
                Next::Sentence if sentence.len() > 0 => break,
                Next::Sentence => {}
                Next::Bad(error) => self.skips.take(|| self.reader.locate(error), warnings)?,
            }
        }
        let column = self.reader.layout().label;
        let labels = (0..sentence.len()).map(|token| sentence.cell(token, column));
        let encoded = self.states.encode(labels, gold);
        encoded
            .map(|()| true)
            .map_err(|(token, error)| self.reader.locate(error.at_line(sentence.line_of(token))))
    }
}

pub(super) struct SequenceFeed<'a> {
    pub source: LabelledReader<'a>,
    vocabulary: &'a mut Vocabulary,
    encoder: Encoder,
    /// Sentences are shuffled as text, which is a tenth the size of their features.
    buffer: Option<ShuffleBuffer<(Sentence, Vec<StateId>)>>,
    sentence: Sentence,
    chain: Arc<Chain>,
    /// The one being packed.
    sequence: Sequence,
    given_out: usize,
}

impl<'a> SequenceFeed<'a> {
    /// With a `seed`, sentences are shuffled.
    pub fn new(
        source: LabelledReader<'a>,
        vocabulary: &'a mut Vocabulary,
        encoder: Encoder,
        seed: Option<u64>,
    ) -> Self {
        let (buffer, sentence, chain) =
            (seed.map(ShuffleBuffer::new), Sentence::default(), Arc::default());
        Self {
            source,
            vocabulary,
            encoder,
            buffer,
            sentence,
            chain,
            sequence: Sequence::default(),
            given_out: 0,
        }
    }
}

impl Feed for SequenceFeed<'_> {
    type Example = Sequence;

    fn next(&mut self, out: &mut Sequence, warnings: &mut Vec<String>) -> Result<bool> {
        let popped;
        let sentence = match &mut self.buffer {
            Some(buffer) => {
                while !buffer.is_full()
                    && self.source.read(&mut self.sentence, &mut out.gold, warnings)?
                {
                    let bytes = self.sentence.bytes() + size_of_val(&out.gold[..]) + 64;
                    buffer.push((self.sentence.clone(), out.gold.clone()), bytes);
                }
                let Some(record) = buffer.pop() else { return Ok(false) };
                popped = record;
                out.gold.clone_from(&popped.1);
                &popped.0
            }
            None if self.source.read(&mut self.sentence, &mut out.gold, warnings)? => {
                &self.sentence
            }
            None => return Ok(false),
        };
        refresh(&mut self.chain, self.source.states);
        self.encoder.encode(sentence, &self.chain, &mut Names::Growing(self.vocabulary), out);
        self.given_out += 1;
        Ok(true)
    }

    fn fraction(&self) -> Option<f64> {
        let fraction = self.source.reader.fraction()?;
        Some(fraction * ShuffleBuffer::share_given(self.buffer.as_ref(), self.given_out))
    }
}

impl Pack for SequenceFeed<'_> {
    fn pack(&mut self, out: RecordWriter, warnings: &mut Vec<String>) -> Result<bool> {
        let Self { source, vocabulary, encoder, sentence, chain, sequence, .. } = self;
        if !source.read(sentence, &mut sequence.gold, warnings)? {
            return Ok(false);
        }
        refresh(chain, source.states);
        encoder.defers_scales = true;
        encoder.encode(sentence, chain, &mut Names::Growing(vocabulary), sequence);
        record::pack(sequence, out);
        Ok(true)
    }

    fn seal(&mut self) -> impl Unpack<Example = Sequence> {
        Unpacker::new(self.chain.clone(), self.vocabulary)
    }
}

/// Makes the chain take in any new states.
fn refresh(chain: &mut Arc<Chain>, states: &States) {
    if chain.states != states.list().len() {
        *chain = Arc::new(states.chain());
    }
}
