//! Turns sentences into sequences of rows.
//!
//! An edge attribute, one of a `B` line, has a row for each previous state. That row is named by
//! the attribute, the byte 0xFF, which no UTF-8 text holds, and the state in two bytes. So the
//! table, the optimisers and the model file know only one kind of row.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::resource_features::ResourceFeatures;
use super::sequence::Sequence;
use super::states::{Chain, StateId};
use crate::model::features::{Attributes, Expander, Template, Vocabulary};
use crate::model::key::Key;
use crate::model::params::{Feature, NO_ROW, RowId};
use crate::model::records::sentence::Sentence;

const EDGE_MARK: u8 = 0xff;

fn edge_suffix(from: usize) -> [u8; 3] {
    let [low, high] = (from as StateId).to_le_bytes();
    [EDGE_MARK, low, high]
}

/// The name of an edge attribute's row for a previous state.
pub(crate) fn edge_name(attribute: &[u8], from: usize) -> Vec<u8> {
    [attribute, &edge_suffix(from)].concat()
}

/// The only edge attribute of data that is given as attributes.
const PLAIN_EDGE: &str = "B";

pub(crate) fn plain_edge_name(from: usize) -> Vec<u8> {
    edge_name(PLAIN_EDGE.as_bytes(), from)
}

/// Splits a row's name into its attribute and, for an edge row, the previous state.
pub(crate) fn split_name(name: &[u8]) -> (&[u8], Option<usize>) {
    match name {
        [attribute @ .., EDGE_MARK, low, high] => {
            (attribute, Some(usize::from(StateId::from_le_bytes([*low, *high]))))
        }
        _ => (name, None),
    }
}

/// The usual value of each attribute whose values lie far from zero, as Unix times do. Divided by
/// its scale, such an attribute is nearly constant, and serves as the intercept of a second
/// attribute: its distance from that value.
pub(crate) type Centres = BTreeMap<String, f32>;

/// A centred attribute is scaled to lie within this distance of zero, which gives it a standard
/// deviation of about 1.
pub(crate) const CENTRED_REACH: f32 = 2.0;

/// The name of the attribute that holds another's distance from its centre.
pub(crate) fn centred_name(attribute: &str) -> String {
    format!("{attribute} (centred)")
}

/// The table of names: training adds to it, and prediction only reads it.
pub(crate) enum Names<'a> {
    Growing(&'a mut Vocabulary),
    Frozen(&'a Vocabulary),
}

impl Names<'_> {
    fn vocabulary(&self) -> &Vocabulary {
        match self {
            Self::Growing(vocabulary) => vocabulary,
            Self::Frozen(vocabulary) => vocabulary,
        }
    }

    #[inline]
    fn row(&mut self, hash: u64, write: impl FnOnce(&mut Vec<u8>)) -> RowId {
        match self {
            Self::Growing(vocabulary) => vocabulary.intern(hash, write),
            Self::Frozen(vocabulary) => vocabulary.find(hash),
        }
    }
}

pub(crate) struct FeatureEncoder {
    /// The template's expander. `None` for data that is given as attributes.
    expander: Option<Expander>,
    /// Whether each attribute's values are divided by the largest so far, or by its first scale.
    scale_values: bool,
    /// Whether the division by scales is deferred until the scales are final.
    pub defers_scales: bool,
    /// Present if the model has word vectors or lexicons.
    pub resources: Option<ResourceFeatures>,
    fixed_names: Vec<String>,
    /// The rows of `fixed_names`, by previous state.
    fixed_edges: Vec<Feature>,
    attributes: Attributes,
    rows: Vec<RowId>,
}

impl FeatureEncoder {
    pub fn new(template: Option<&Template>, scale_values: bool) -> Self {
        let fixed_names =
            template.map(|template| template.fixed_edges().map(str::to_owned).collect());
        Self {
            expander: template.map(Expander::new),
            scale_values,
            defers_scales: false,
            resources: None,
            fixed_names: fixed_names.unwrap_or_else(|| vec![PLAIN_EDGE.to_owned()]),
            fixed_edges: Vec::new(),
            attributes: Attributes::default(),
            rows: Vec::new(),
        }
    }

    pub fn limit_caches(&mut self, bytes: usize) {
        self.expander.iter_mut().for_each(|expander| expander.limit_caches(bytes));
    }

    /// Call this when rows may have been added or renumbered by someone else.
    pub fn forget_rows(&mut self) {
        self.fixed_edges.clear();
    }

    /// The edge attributes that are the same at every token.
    pub fn fixed_names(&self) -> &[String] {
        &self.fixed_names
    }

    /// Fills `out`, except for its gold states. The sentence must have a token.
    pub fn encode(
        &mut self,
        sentence: &Sentence,
        (chain, centres): (&Arc<Chain>, &Centres),
        names: &mut Names,
        out: &mut Sequence,
    ) {
        if !Arc::ptr_eq(&out.chain, chain) {
            out.chain = chain.clone();
        }
        out.weight = sentence.weight;
        match &mut self.expander {
            Some(expander) => expander.expand(sentence, &mut self.attributes),
            None => hash_attributes(sentence, &mut self.attributes),
        }
        names.vocabulary().find_all(&self.attributes.hashes, &mut self.rows);
        out.starts.clone_from(&self.attributes.starts);
        out.features.clear();
        match &self.expander {
            Some(expander) => {
                if let Names::Growing(vocabulary) = names {
                    add_new_names(sentence, expander, &self.attributes, vocabulary, &mut self.rows);
                }
                out.features.extend(self.rows.iter().map(|&row| Feature { row, value: 1.0 }));
                out.input_norm = out.features.len() as f64;
            }
            None => {
                self.valued_features(sentence, names, &mut out.features);
                if !centres.is_empty() {
                    self.add_centred(sentence, centres, names, out);
                }
                // Only now are the scales final for this sentence.
                if !self.defers_scales {
                    let vocabulary = names.vocabulary();
                    out.features.iter_mut().for_each(|f| f.value /= vocabulary.scale(f.row));
                }
                out.input_norm = out.features.iter().map(|f| f64::from(f.value).powi(2)).sum();
            }
        }
        if let Some(resources) = &mut self.resources {
            let row = |hash, parts: [&str; 2]| {
                names.row(hash, |name| parts.iter().for_each(|part| name.extend(part.bytes())))
            };
            resources.add(sentence, row, out);
        }
        self.edges(sentence, chain.states, names, out);
    }

    fn valued_features(&self, sentence: &Sentence, names: &mut Names, out: &mut Vec<Feature>) {
        let attributes = (0..sentence.len()).flat_map(|token| sentence.attributes(token));
        for (((name, value), &hash), &row) in
            attributes.zip(&self.attributes.hashes).zip(&self.rows)
        {
            let write = |out: &mut Vec<u8>| out.extend_from_slice(name.as_bytes());
            let row = if row == NO_ROW { names.row(hash, write) } else { row };
            if let Names::Growing(vocabulary) = names
                && self.scale_values
            {
                vocabulary.cover(row, value);
            }
            out.push(Feature { row, value });
        }
    }

    /// Adds to each token the distances of its attributes from their centres.
    fn add_centred(
        &self,
        sentence: &Sentence,
        centres: &Centres,
        names: &mut Names,
        out: &mut Sequence,
    ) {
        let plain = std::mem::take(&mut out.features);
        for (token, bounds) in self.attributes.starts.windows(2).enumerate() {
            out.features.extend_from_slice(&plain[bounds[0]..bounds[1]]);
            // A centre lies beyond ±1, so a value of 0 or 1 is a placeholder.
            for (name, value) in sentence.attributes(token).filter(|pair| pair.1.abs() > 1.0) {
                let Some(centre) = centres.get(name) else { continue };
                let (name, value) = (centred_name(name).into_bytes(), value - centre);
                let row = names.row(Key::of(&name).hash, |out| out.extend_from_slice(&name));
                if let Names::Growing(vocabulary) = names
                    && self.scale_values
                {
                    vocabulary.cover(row, value / CENTRED_REACH);
                }
                out.features.push(Feature { row, value });
            }
            out.starts[token + 1] = out.features.len();
        }
    }

    fn edges(&mut self, sentence: &Sentence, states: usize, names: &mut Names, out: &mut Sequence) {
        let fixed = self.fixed_names.len();
        for from in self.fixed_edges.len().checked_div(fixed).unwrap_or(states)..states {
            for name in &self.fixed_names {
                let name = edge_name(name.as_bytes(), from);
                let row = names.row(Key::of(&name).hash, |out| out.extend_from_slice(&name));
                self.fixed_edges.push(Feature { row, value: 1.0 });
            }
        }
        let tokens = sentence.len();
        let varying = self.attributes.edges.len() / tokens;
        (out.edge_attributes, out.edges_vary) = (fixed + varying, varying > 0);
        let Some(expander) = self.expander.as_ref().filter(|_| varying > 0) else {
            return out.edges.clone_from(&self.fixed_edges);
        };
        out.edges.clear();
        for token in 1..tokens {
            for from in 0..states {
                out.edges.extend_from_slice(&self.fixed_edges[from * fixed..][..fixed]);
                for line in 0..varying {
                    let suffix = edge_suffix(from);
                    let hash = Key::of(&suffix).after(self.attributes.edges[line * tokens + token]);
                    let row = names.row(hash, |name| {
                        expander.write_edge(sentence, token, line, name);
                        name.extend_from_slice(&suffix);
                    });
                    out.edges.push(Feature { row, value: 1.0 });
                }
            }
        }
    }
}

fn hash_attributes(sentence: &Sentence, out: &mut Attributes) {
    out.hashes.clear();
    out.starts.clear();
    for token in 0..sentence.len() {
        out.starts.push(out.hashes.len());
        out.hashes
            .extend(sentence.attributes(token).map(|(name, _)| Key::of(name.as_bytes()).hash));
    }
    out.starts.push(out.hashes.len());
}

fn add_new_names(
    sentence: &Sentence,
    expander: &Expander,
    attributes: &Attributes,
    vocabulary: &mut Vocabulary,
    rows: &mut [RowId],
) {
    for (token, bounds) in attributes.starts.windows(2).enumerate() {
        for (index, row) in rows[bounds[0]..bounds[1]].iter_mut().enumerate() {
            if *row == NO_ROW {
                let write = |name: &mut Vec<u8>| expander.write_name(sentence, token, index, name);
                *row = vocabulary.intern(attributes.hashes[bounds[0] + index], write);
            }
        }
    }
}
