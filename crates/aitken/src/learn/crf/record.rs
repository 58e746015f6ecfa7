//! A sequence in the cache. States that come later in the data give every edge attribute more
//! rows, so a record names an attribute by its first row alone.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::learn::cache_record::{CacheRecord, RecordWriter, Unpack};
use crate::learn::copies::Portion;
use crate::model::crf::encoder::{edge_name, split_name};
use crate::model::crf::sequence::Sequence;
use crate::model::crf::states::{Chain, StateId};
use crate::model::features::Vocabulary;
use crate::model::key::Key;
use crate::model::params::{Feature, RowId};

/// Packs a sequence whose values are not scaled.
pub(crate) fn pack(sequence: &Sequence, mut out: RecordWriter) {
    out.word(sequence.weight.to_bits());
    out.word(sequence.edge_attributes as u32);
    out.word(sequence.edges_vary.into());
    out.words(sequence.gold.iter().map(|&state| state.into()));
    out.words(sequence.starts.iter().map(|&start| start as u32));
    let steps = sequence.edges.chunks((sequence.chain.states * sequence.edge_attributes).max(1));
    out.words(steps.flat_map(|step| &step[..sequence.edge_attributes]).map(|edge| edge.row));
    out.features(&sequence.features);
}

pub(crate) fn divide(sequence: &mut Sequence, portion: Portion) {
    sequence.weight *= portion.share;
    sequence.is_repeat = portion.is_repeat;
}

pub(crate) struct Unpacker<'a> {
    chain: Arc<Chain>,
    vocabulary: &'a Vocabulary,
    /// By an edge attribute's first row, where its rows start in `edges`.
    places: HashMap<RowId, usize>,
    edges: Vec<RowId>,
}

impl<'a> Unpacker<'a> {
    /// Gives each edge attribute a row for every state.
    pub fn new(chain: Arc<Chain>, vocabulary: &'a mut Vocabulary) -> Self {
        let (mut places, mut edges) = (HashMap::new(), Vec::new());
        for row in 0..vocabulary.len() as RowId {
            let (attribute, Some(0)) = split_name(vocabulary.name(row)) else { continue };
            let attribute = attribute.to_vec();
            places.insert(row, edges.len());
            edges.extend((0..chain.states).map(|from| {
                let name = edge_name(&attribute, from);
                vocabulary.intern(Key::of(&name).hash, |out| out.extend_from_slice(&name))
            }));
        }
        Self { chain, vocabulary, places, edges }
    }
}

impl Unpack for Unpacker<'_> {
    type Example = Sequence;

    fn weight(&self, mut record: CacheRecord) -> f32 {
        f32::from_bits(record.word())
    }

    fn divide(&self, sequence: &mut Sequence, _: usize, portion: Portion) {
        divide(sequence, portion);
    }

    fn unpack(&self, records: &[CacheRecord], out: &mut Sequence) {
        let mut record = records[0];
        if !Arc::ptr_eq(&out.chain, &self.chain) {
            out.chain = self.chain.clone();
        }
        (out.weight, out.is_repeat) = (f32::from_bits(record.word()), false);
        (out.edge_attributes, out.edges_vary) = (record.word() as usize, record.word() != 0);
        out.gold.clear();
        out.gold.extend(record.words().iter().map(|&state| state as StateId));
        out.starts.clear();
        out.starts.extend(record.words().iter().map(|&start| start as usize));
        let (firsts, states, attributes) = (record.words(), self.chain.states, out.edge_attributes);
        out.edges.resize(firsts.len() * states, Feature { row: 0, value: 1.0 });
        for (at, first) in firsts.iter().enumerate() {
            let (step, attribute) = (at / attributes, at % attributes);
            let edges = out.edges[step * states * attributes + attribute..].iter_mut();
            let rows = &self.edges[self.places[first]..][..states];
            edges.step_by(attributes).zip(rows).for_each(|(edge, &row)| edge.row = row);
        }
        record.features(&mut out.features);
        if self.vocabulary.has_scales() {
            out.features.iter_mut().for_each(|f| f.value /= self.vocabulary.scale(f.row));
        }
        out.input_norm = crate::model::params::squared_length(&out.features).into();
    }
}
